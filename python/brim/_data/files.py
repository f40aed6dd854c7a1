"""Arrays that stay in their files, and copies of those that cannot be read a row at a time."""

from __future__ import annotations

import functools
import math
import os
import tempfile
from collections.abc import Iterable, Sequence
from typing import Any, Callable, NamedTuple

import numpy as np

from brim import _native
from brim._data import tiles

# The most that one feed loads. What is loaded needs no open file, nor a look at it for each batch.
LOADED_BYTES = 32 << 20

BLOCK_BYTES = 8 << 20  # copied at a time
TILES_UNDER_WAY_BYTES = 24 << 20  # a reader may need three times that to decode them


class OpenFile:
    """A descriptor of its own, closed with the last reference.

    It is read only at given offsets, so threads and forked processes can share it.
    """

    def __init__(self, descriptor: int) -> None:
        self.descriptor = os.dup(descriptor)

    def __del__(self, close: Any = os.close) -> None:
        if hasattr(self, "descriptor"):
            close(self.descriptor)


class FileArray(NamedTuple):
    file: OpenFile
    offset: int  # of the element at index 0 on every axis
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: Any


class WatchedFile(NamedTuple):
    """A file that a feed's rows come from, however they are read. A change to it is an error."""

    path: bytes
    version: bytes
    mapped: OpenFile | None  # if a column is read through its mapping


def size_of(array: Any) -> int:
    return int(math.prod(array.shape) * array.dtype.itemsize)


def dense_strides(shape: tuple[int, ...], dtype: Any, fortran: bool = False) -> tuple[int, ...]:
    inner = (shape[:axis] if fortran else shape[axis + 1 :] for axis in range(len(shape)))
    return tuple(math.prod(lengths) * dtype.itemsize for lengths in inner)


class Store:
    """Decides for each of a feed's files whether it is loaded, read in place or copied."""

    def __init__(self) -> None:
        self._room = LOADED_BYTES
        self.watched: dict[object, WatchedFile] = {}
        self.announced: dict[str, object] = {}  # for each source, the copy that was mentioned

    def watch(
        self, path: str | bytes, descriptor: int, part: Sequence[int] = (), is_mapped: bool = False
    ) -> None:
        """Comes before the file is read. With a `part`, a start and a size, the rest may change."""
        path = os.fsencode(os.path.abspath(path))
        key = path, *part, is_mapped
        if key not in self.watched:
            version = _native.file_version(descriptor, *part)
            self.watched[key] = WatchedFile(
                path, version, OpenFile(descriptor) if is_mapped else None
            )

    def watch_open(self, descriptor: int, part: Sequence[int] = ()) -> None:
        """For a file that the user opened, perhaps by a path from another folder."""
        self.watch(os.readlink(f"/proc/self/fd/{descriptor}"), descriptor, part)

    def admits(self, size: int) -> bool:
        """Whether an array may be loaded, in which case it is counted."""
        fits = size <= self._room
        self._room -= size if fits else 0
        return fits

    def place(self, name: str, array: FileArray) -> Any:
        """Takes a contiguous array in either order, and gives one whose rows are quick to read."""
        size = size_of(array)
        missing = array.offset + size - os.fstat(array.file.descriptor).st_size
        if missing > 0:
            raise ValueError(f"{name} is cut short: {missing} of its {size} bytes are missing")
        if self.admits(size):
            data = _read(name, array, 0, size)
            return np.ndarray(array.shape, array.dtype, data, strides=array.strides)
        if size == array.shape[0] * array.strides[0] or array.shape[0] == 1:
            return array
        return _transposed(name, array)

    def copy(
        self,
        name: str,
        reason: str,
        like: Any,
        unit: Sequence[int],
        read: Callable[[tiles.Tile], Iterable[tiles.Piece]],
        threads: int = 1,
    ) -> Any:
        """An array with the shape and type of `like`, read in tiles of whole `unit`s.

        Up to `threads` call `read` at once, or fewer if the units are large.
        """
        shape, dtype = like.shape, like.dtype
        unit_bytes = max(math.prod(map(min, unit, shape)) * dtype.itemsize, 1)
        threads = max(min(threads, TILES_UNDER_WAY_BYTES // unit_bytes), 1)
        write: Callable[[tiles.Tile, list[tiles.Piece]], None]
        if self.admits(size_of(like)):
            copy: Any = np.empty(shape, dtype)
            write = functools.partial(tiles.write_to_array, copy)
        else:
            strides = dense_strides(shape, dtype)
            copy = FileArray(spool(name, reason, size_of(like)), 0, shape, strides, dtype)
            write = tiles.TileWriter(copy.file.descriptor, shape, strides).write

        def copy_tile(tile: tiles.Tile) -> None:
            write(tile, [(place, np.ascontiguousarray(each, dtype)) for place, each in read(tile)])

        tile_bytes = min(BLOCK_BYTES, TILES_UNDER_WAY_BYTES // threads)
        tiles.copy_all(tiles.cover(like, unit, tile_bytes, threads), copy_tile, threads)
        return copy


def spool(name: str, reason: str, size: int, parts: Iterable[Any] = ()) -> OpenFile:
    """A temporary file of `size` bytes, with no name, that starts with the given buffers."""
    folder = tempfile.gettempdir()
    with tempfile.TemporaryFile(dir=folder) as file:
        try:
            os.posix_fallocate(file.fileno(), 0, size)
        except OSError as cause:
            raise OSError(
                cause.errno,
                f"{name} {reason}, and {folder} has no room for a copy of {size} bytes: "
                "set TMPDIR to a folder that has",
            ) from cause
        _native.say(f"{name} {reason}, so it is read from a copy of {size >> 20} MiB in {folder}")
        file.writelines(parts)
        return OpenFile(file.fileno())


def _read(name: str, array: FileArray, start: int, size: int) -> bytes:
    data = os.pread(array.file.descriptor, size, array.offset + start)
    if len(data) < size:
        raise ValueError(f"{name} was cut short while it was being read")
    return data


def _transposed(name: str, array: FileArray) -> FileArray:
    """A copy of a column-major array with each row in one place, its elements in their old order.

    It goes in tiles, so that reads and writes are both long whatever the shape.
    """
    rows, item = array.shape[0], array.dtype.itemsize
    width = math.prod(array.shape[1:])
    tile_width = min(width, max(math.isqrt(BLOCK_BYTES // item), 1))
    tile_rows = max(BLOCK_BYTES // item // tile_width, 1)
    file = spool(name, "is in Fortran order", size_of(array))
    with open(file.descriptor, "wb", closefd=False) as copy:
        for top in range(0, rows, tile_rows):
            height = min(tile_rows, rows - top)
            for left in range(0, width, tile_width):
                columns = range(left, min(left + tile_width, width))
                data = b"".join(
                    _read(name, array, (i * rows + top) * item, height * item) for i in columns
                )
                tile = np.frombuffer(data, f"V{item}").reshape(-1, height).T.copy().view(np.uint8)
                for row, run in enumerate([tile] if tile_width == width else tile, top):
                    copy.seek((row * width + left) * item)
                    copy.write(run.data)
    strides = (width * item, *dense_strides(array.shape[1:], array.dtype, fortran=True))
    return FileArray(file, 0, array.shape, strides, array.dtype)
