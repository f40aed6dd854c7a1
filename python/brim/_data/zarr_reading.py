"""Runs zarr's reader on several threads.

zarr 3 passes every chunk from its one event loop to a pool and back, twice, and copies it into the
result on that loop. A store on a disk is read faster by a loop for each thread, with no pool.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import threading
from collections.abc import Iterator
from typing import Any, Callable

import numpy as np

from brim._data import files
from brim._data.libraries import is_instance

_THREADS_PER_PROCESSOR = 4  # where most wait for zarr's own, or for a network
_THREADS_FOR_DISK = 2  # beyond the processors, which stay busy while these wait
_MOST_THREADS = 16


class _InlineLoop(asyncio.SelectorEventLoop):
    def run_in_executor(self, executor: Any, func: Any, *args: Any) -> Any:  # type: ignore[override]
        future = self.create_future()
        future.set_result(func(*args))
        return future


@contextlib.contextmanager
def reader(array: Any) -> Iterator[tuple[Callable[[Any], Any], int]]:
    """Gives what stands for `array.__getitem__`, and how many threads should call it."""
    # Once it has freed a block this large, glibc reuses the smaller ones that zarr takes for each
    # chunk, and does not have the system clear them anew. See M_MMAP_THRESHOLD.
    np.empty(files.BLOCK_BYTES, np.uint8)
    processors = len(os.sched_getaffinity(0))
    # Other stores may be bound to zarr's own loop.
    if not (
        hasattr(array, "async_array") and is_instance(array.store, "zarr.storage", "LocalStore")
    ):
        yield array.__getitem__, min(_THREADS_PER_PROCESSOR * processors, _MOST_THREADS)
        return
    loops: dict[int, _InlineLoop] = {}
    caller = threading.get_ident()

    def get(selection: Any) -> Any:
        thread = threading.get_ident()
        if thread == caller:  # which may be running a loop, as a notebook's does
            return array[selection]
        if thread not in loops:
            loops[thread] = _InlineLoop()
        return loops[thread].run_until_complete(array.async_array.getitem(selection))

    try:
        yield get, min(processors + _THREADS_FOR_DISK, _MOST_THREADS)
    finally:
        for loop in loops.values():
            loop.close()
