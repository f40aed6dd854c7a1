"""Decodes several sections of a column at once, and gives what is made of each chunk in order."""

from __future__ import annotations

import collections
import itertools
import os
from collections.abc import Generator, Iterator, Sequence
from typing import Any, Callable, TypeVar

_MOST_THREADS = 4
_ROWS_AHEAD = 1 << 20  # of a section, for each of which a result may hold a length

Result = TypeVar("Result")


def mapped(
    function: Callable[[Any], Result], sections: Sequence[Iterator[Any]]
) -> Generator[Result, None, None]:
    """As `map` over the sections' chunks, end to end. No thread outlasts the iterator.

    The thread that decodes a chunk calls `function` too, while the chunk is in its cache. So each
    holds one chunk, however far ahead its section is.
    """
    from concurrent.futures import Future, ThreadPoolExecutor

    def advance(section: Iterator[Any], room: int) -> tuple[list[Result], Any]:
        """Results, and then what follows: a job, the section if there is no room, or None."""
        results = []
        for chunk in section:
            room -= len(chunk.array)
            job = pool.submit(advance, section, room) if has_idle_threads and room >= 0 else None
            results.append(function(chunk))
            if job or room < 0 or is_over:
                return results, job or section
        return results, None

    threads = min(len(os.sched_getaffinity(0)), _MOST_THREADS)
    has_idle_threads, is_over = len(sections) < threads, False
    pool = ThreadPoolExecutor(threads, "brim-feed")
    try:
        jobs = (pool.submit(advance, section, _ROWS_AHEAD) for section in sections)
        started = collections.deque(itertools.islice(jobs, threads + 1))
        while started:
            results, rest = started.popleft().result()
            if rest is None:
                started.extend(itertools.islice(jobs, 1))
            else:
                is_job = isinstance(rest, Future)
                started.appendleft(rest if is_job else pool.submit(advance, rest, _ROWS_AHEAD))
            yield from results
    finally:
        is_over = True
        pool.shutdown(cancel_futures=True)
