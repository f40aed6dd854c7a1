"""Runs zarr's reader on several threads.

zarr 3 passes every chunk from its one event loop to a pool and back, twice, and copies it into the
result on that loop. A store on a disk is read faster by a loop for each thread, with no pool,
and with the chunks left as they were decoded.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import os
import threading
from collections.abc import Iterator
from typing import Any, Callable

import numpy as np

from brim._data import files, tiles
from brim._data.libraries import is_instance
from brim._data.tiles import Piece, Tile

_THREADS_PER_PROCESSOR = 4  # where most wait for zarr's own, or for a network
_THREADS_FOR_DISK = 1  # beyond the processors, which stay busy while one waits
_MOST_THREADS = 16


class _InlineLoop(asyncio.SelectorEventLoop):
    def run_in_executor(self, executor: Any, func: Any, *args: Any) -> Any:  # type: ignore[override]
        future = self.create_future()
        future.set_result(func(*args))
        return future


@functools.cache
def _collector_class() -> Any:
    """zarr has had this base class for as long as its arrays have had `async_array`."""
    from zarr.buffer.cpu import NDBuffer

    class Collector(NDBuffer):
        """Takes the place of a result, and keeps each chunk that zarr would copy into it."""

        def __init__(self, array: Any) -> None:
            super().__init__(array)
            self.chunks: list[Piece] = []

        def __setitem__(self, key: Any, value: Any) -> None:
            if isinstance(value, NDBuffer):
                self.chunks.append((key, value.as_ndarray_like()))
            else:
                super().__setitem__(key, value)

    return Collector


async def _pieces(array: Any, tile: Tile) -> list[Piece]:
    result = np.empty([part.stop - part.start for part in tile], array.dtype)
    collector = _collector_class()(result)
    await array.async_array.get_orthogonal_selection(tile, out=collector)
    if sum(values.size for _, values in collector.chunks) < result.size:
        # The rest is in the result: fill values, or what another codec pipeline wrote there itself.
        tiles.write_to_array(result, tile, collector.chunks)
        return [(tile, result)]
    return [(tuple(map(_within, tile, key)), values) for key, values in collector.chunks]


def _within(outer: slice, inner: slice) -> slice:
    return slice(outer.start + inner.start, outer.start + inner.stop)


@contextlib.contextmanager
def reader(array: Any) -> Iterator[tuple[Callable[[Tile], list[Piece]], int]]:
    """Gives what reads a tile of the array, and how many threads should call it."""
    # Once it has freed a block this large, glibc reuses the smaller ones that zarr takes for each
    # chunk, and does not have the system clear them anew. See M_MMAP_THRESHOLD.
    np.empty(files.TILES_UNDER_WAY_BYTES, np.uint8)
    processors = len(os.sched_getaffinity(0))
    # Other stores may be bound to zarr's own loop.
    is_local = hasattr(array, "async_array") and is_instance(
        array.store, "zarr.storage", "LocalStore"
    )
    loops: dict[int, _InlineLoop] = {}
    caller = threading.get_ident()

    def get(tile: Tile) -> list[Piece]:
        thread = threading.get_ident()
        if not is_local or thread == caller:  # which may be running a loop, as a notebook's does
            return [(tile, array[tile])]
        if thread not in loops:
            loops[thread] = _InlineLoop()
        return loops[thread].run_until_complete(_pieces(array, tile))

    threads = processors + _THREADS_FOR_DISK if is_local else _THREADS_PER_PROCESSOR * processors
    try:
        yield get, min(threads, _MOST_THREADS)
    finally:
        for loop in loops.values():
            loop.close()
