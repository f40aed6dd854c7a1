"""Copies an array that is read in tiles to row-major order, in memory or in a file."""

from __future__ import annotations

import collections
import contextlib
import errno
import functools
import itertools
import math
import mmap
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Callable

import numpy as np

from brim import _native
from brim._data.tables import Array

_SHORT_RUN_BYTES = 16 << 10  # quicker to copy through a mapping than with a system call
_HUGE_PAGE_BYTES = 2 << 20
_MOST_BANDS = 2  # of rows that are filled at once, each of which stays mapped meanwhile

Tile = tuple[slice, ...]
Piece = tuple[Tile, Array]  # where some values of a tile belong in the whole array, and the values


def cover(like: Any, unit: Sequence[int], tile_bytes: int, threads: int) -> Iterator[Tile]:
    """Tiles of whole `unit`s, each as long on its last axes as `tile_bytes` allows.

    For several `threads` they take two bands of rows in turn, so that those that are written at
    once seldom share a page of the copy.
    """
    lengths = [max(min(pair), 1) for pair in zip(unit, like.shape)]
    for axis in reversed(range(len(lengths))):
        times = max(tile_bytes // max(math.prod(lengths) * like.dtype.itemsize, 1), 1)
        lengths[axis] = max(min(lengths[axis] * times, like.shape[axis]), 1)
    cuts = [
        [slice(start, min(start + step, whole)) for start in range(0, whole, step)]
        for whole, step in zip(like.shape, lengths)
    ]
    bands = min(threads, _MOST_BANDS)
    for first in range(0, len(cuts[0]), bands):
        for *inner, rows in itertools.product(*cuts[1:], cuts[0][first : first + bands]):
            yield rows, *inner


def copy_all(tiles: Iterable[Tile], copy: Callable[[Tile], None], threads: int) -> None:
    """Raises the error of the first tile that fails. No thread outlasts the call."""
    if threads == 1:
        for tile in tiles:
            copy(tile)
        return
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(threads, "brim-feed")
    try:
        jobs = (pool.submit(copy, tile) for tile in tiles)
        started = collections.deque(itertools.islice(jobs, 2 * threads))
        while started:
            started.popleft().result()
            started.extend(itertools.islice(jobs, 1))
    finally:
        pool.shutdown(cancel_futures=True)


def _map(descriptor: int, start: int, stop: int) -> memoryview:
    """In whole huge pages. In one that is cut, each small page faults, and dirties all of it."""
    lead = start % _HUGE_PAGE_BYTES
    end = min(stop + -stop % _HUGE_PAGE_BYTES, os.fstat(descriptor).st_size)
    mapping = mmap.mmap(descriptor, lead + end - start, offset=start - lead)
    with contextlib.suppress(OSError):  # of a kernel with no huge pages
        mapping.madvise(mmap.MADV_HUGEPAGE)
    return memoryview(mapping)[lead:]


def write_to_array(array: Array, _: Tile, pieces: Iterable[Piece]) -> None:
    for place, values in pieces:
        array[place] = values


class TileWriter:
    """Fills a file that has room for the array. Several threads may write, each its own tile."""

    def __init__(self, descriptor: int, shape: Sequence[int], strides: Sequence[int]) -> None:
        self._descriptor, self._shape, self._strides = descriptor, shape, strides
        # Tiles of the same rows share a mapping, since each would fault all its pages in again.
        self._map = functools.lru_cache(_MOST_BANDS)(functools.partial(_map, descriptor))

    def write(self, tile: Tile, pieces: Iterable[Piece]) -> None:
        """Values are row-major. They go in runs, each of which is in one place in the file."""
        strides = self._strides
        band = tile[0].start * strides[0], tile[0].stop * strides[0]
        scattered: list[tuple[object, object, int]] = []
        for place, values in pieces:
            partial = (axis for axis, whole in enumerate(self._shape) if values.shape[axis] < whole)
            outer = max(partial, default=0)
            counts, run_bytes = values.shape[:outer], values.shape[outer] * strides[outer]
            first = sum(part.start * stride for part, stride in zip(place, strides))
            if outer and run_bytes < _SHORT_RUN_BYTES:
                rows, run = self._map(*band), f"V{run_bytes}"
                target = np.ndarray(counts, run, rows, first - band[0], strides[:outer])
                scattered.append((target, values, run_bytes))
            else:
                self._write_runs(first, counts, values.view(np.uint8).reshape(-1, run_bytes))
        if not _native.scatter(scattered):
            raise OSError(
                errno.ENOSPC, "a copy cannot be written: set TMPDIR to a folder with room"
            )

    def _write_runs(self, first: int, counts: Sequence[int], runs: Array) -> None:
        starts = np.array([first])
        for length, stride in zip(counts, self._strides):
            starts = np.add.outer(starts, np.arange(length) * stride).ravel()
        for start, data in zip(starts.tolist(), runs):
            done = 0
            while done < len(data):
                done += os.pwrite(self._descriptor, data[done:], start + done)
