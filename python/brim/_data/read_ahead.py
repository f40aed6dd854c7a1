"""Decodes several sections of columns at once, and gives what is made of each chunk in order."""

from __future__ import annotations

import collections
import itertools
import os
from collections.abc import Generator, Iterator
from typing import Any, Protocol, TypeVar

_ROWS_AHEAD = 1 << 20  # of a section, for each of which a result may hold a length

Result = TypeVar("Result", covariant=True)


class Task(Protocol[Result]):
    """A decoded chunk, and what is to be done with it."""

    @property
    def rows(self) -> int: ...

    def run(self) -> Result: ...


def results(
    sections: Iterator[Iterator[Task[Result]]], most_threads: int
) -> Generator[Result, None, None]:
    """Those of the sections' tasks, end to end. No thread outlasts the generator.

    The thread that decodes a chunk runs its task too, while the chunk is in its cache. So each
    holds one chunk, however far ahead its section is. An idle thread decodes the next meanwhile.
    """
    from concurrent.futures import Future, ThreadPoolExecutor

    def advance(section: Iterator[Task[Result]], room: int) -> tuple[list[Result], Any]:
        """Results, and then what follows: a job, the section if there is no room, or None."""
        done = []
        for task in section:
            room -= task.rows
            job = submit(section, room) if len(unfinished) < threads and room >= 0 else None
            done.append(task.run())
            if job or room < 0 or is_over:
                return done, job or section
        return done, None

    def submit(section: Iterator[Task[Result]], room: int = _ROWS_AHEAD) -> Future[Any]:
        unfinished.add(job := pool.submit(advance, section, room))
        job.add_done_callback(unfinished.discard)
        return job

    threads = min(len(os.sched_getaffinity(0)), most_threads)
    unfinished: set[Future[Any]] = set()
    is_over = False
    pool = ThreadPoolExecutor(threads, "brim-feed")
    try:
        jobs = map(submit, sections)
        started = collections.deque(itertools.islice(jobs, threads + 1))
        while started:
            done, rest = started.popleft().result()
            if rest is None:
                started.extend(itertools.islice(jobs, 1))
            else:
                started.appendleft(rest if isinstance(rest, Future) else submit(rest))
            yield from done
    finally:
        is_over = True
        pool.shutdown(cancel_futures=True)
