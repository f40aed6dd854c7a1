"""Opens pandas frames and series. Once they are open, the library is not called again."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np

from brim._data import files
from brim._data.files import Store
from brim._data.tiles import Piece, Tile

# pandas takes its time for each column of a tile, so even the widest frame's have this many rows.
_TILE_ROWS = 1024


def _plain_dtype(name: str, series: Any) -> Any:
    dtype = getattr(series.dtype, "numpy_dtype", series.dtype)
    if not isinstance(dtype, np.dtype) or dtype.hasobject:
        raise TypeError(f"{name} has the type {series.dtype}, and a feed takes only plain values")
    if dtype is not series.dtype and dtype.kind != "f" and series.hasnans:
        raise ValueError(f"{name} has missing values, which {dtype} cannot hold")
    return dtype


def _values(table: Any, dtype: Any) -> Any:
    values = table.to_numpy() if table.ndim == 1 and table.dtype is dtype else None
    missing = {"na_value": np.nan} if dtype.kind == "f" else {}
    return table.to_numpy(dtype, **missing) if values is None else values


def open_series(name: str, series: Any) -> Any:
    return _values(series, _plain_dtype(name, series))


def _common_dtype(name: str, frame: Any) -> Any:
    """Looks at few columns, since pandas is slow to give one: one of each NumPy type, and all
    those that could have missing values."""
    places = {
        (dtype, None) if isinstance(dtype, np.dtype) else (None, place): place
        for place, dtype in enumerate(frame.dtypes)
    }
    labels = [f"{name}[{label!r}]" for label in frame.columns[list(places.values())]]
    dtypes = [_plain_dtype(label, frame.iloc[:, i]) for label, i in zip(labels, places.values())]
    if not dtypes:
        raise ValueError(f"{name} is a frame with no columns")
    for label, dtype in zip(labels, dtypes):
        if dtype != dtypes[0] and {dtype.kind, dtypes[0].kind} - set("biufc"):
            raise TypeError(f"{label} is {dtype} and {labels[0]} is {dtypes[0]}: these do not mix")
    return np.result_type(*set(dtypes))


def open_frame(name: str, frame: Any, store: Store) -> Any:
    """A frame is a matrix, in the type that all its columns can be promoted to."""
    like = SimpleNamespace(shape=frame.shape, dtype=_common_dtype(name, frame))
    is_one_array = np.may_share_memory(frame.iloc[:1].to_numpy(), frame.iloc[:1, 0].to_numpy())
    if is_one_array and files.size_of(like) > files.LOADED_BYTES:
        return frame.to_numpy()

    def read(tile: Tile) -> list[Piece]:
        rows, some = tile
        return [(tile, _values(frame.iloc[:, some].iloc[rows], like.dtype))]

    return store.copy(name, "has columns in separate arrays", like, (_TILE_ROWS, 1), read)
