"""Opens arrays that give their values only when they are sliced, such as zarr's and dask's.

A shuffled row would cost a whole chunk each time, so they are copied, and each chunk is read once.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any, Callable

import numpy as np

from brim._data.columns import check_array
from brim._data.files import Store
from brim._data.libraries import is_instance, require
from brim._data.masks import plain_array
from brim._data.tiles import Piece, Tile

_VIEWS = "__array_interface__", "__dlpack__"


def is_lazy(data: Any) -> bool:
    kind = type(data)
    if not hasattr(kind, "__getitem__") or any(hasattr(kind, name) for name in _VIEWS):
        return False
    return isinstance(getattr(data, "dtype", None), np.dtype) and hasattr(data, "shape")


class ZarrGroup(Mapping[str, Any]):
    def __init__(self, group: Any) -> None:
        self._group = group

    def __getitem__(self, key: str) -> Any:
        return self._group[key]

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._group.keys()))

    def __len__(self) -> int:
        return len(self._group)


def open_zarr(path: str) -> Any:
    zarr = require("zarr", path)
    try:
        return zarr.open(path, mode="r")
    except (KeyError, TypeError, ValueError) as cause:
        raise ValueError(f"{path} cannot be opened as zarr: {cause}") from cause


def _chunk_shape(data: Any) -> list[int]:
    """zarr gives a length for each axis, and dask a length for each chunk of each."""
    chunks = getattr(data, "chunks", None)
    if not isinstance(chunks, tuple) or len(chunks) != len(data.shape):
        return [1, *data.shape[1:]]
    return [int(np.max(lengths)) for lengths in chunks]


def _slice(data: Any, tile: Tile) -> list[Piece]:
    """The plainest of such arrays take only a slice of rows."""
    has_whole_rows = all(part == slice(0, whole) for part, whole in zip(tile[1:], data.shape[1:]))
    return [(tile, data[tile[0] if has_whole_rows else tile])]


def open_array(name: str, data: Any, store: Store) -> Any:
    check_array(name, data)
    if not is_instance(data, "zarr", "Array"):  # which alone is known to be safe on several threads
        return _copy(name, data, store, functools.partial(_slice, data), 1)
    from brim._data import zarr_reading  # and with it asyncio

    with zarr_reading.reader(data) as (get, threads):
        return _copy(name, data, store, get, threads)


def _copy(
    name: str, data: Any, store: Store, get: Callable[[Tile], list[Piece]], threads: int
) -> Any:
    like = SimpleNamespace(shape=tuple(map(int, data.shape)), dtype=data.dtype)

    def read(tile: Tile) -> Iterator[Piece]:
        where = f"rows {tile[0].start} to {tile[0].stop - 1} of {name}"
        try:
            pieces = get(tile)
        except MemoryError:
            raise
        except Exception as cause:  # each codec has errors of its own
            raise ValueError(f"{where} are damaged or cannot be read: {cause}") from cause
        for place, values in pieces:
            array, shape = (
                plain_array(name, values),
                tuple(part.stop - part.start for part in place),
            )
            if array.shape != shape:
                raise TypeError(f"{where} are a {type(values).__name__}, not an array of {shape}")
            yield place, array

    return store.copy(name, "is stored in chunks", like, _chunk_shape(data), read, threads)
