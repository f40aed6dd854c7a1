"""Copies columns of scalars side by side, so that a shuffled row of them is one cache line.

Each on its own would take a line for every value, and a file and a reader for every column.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from brim import _native
from brim._data.arrow_arrays import is_scalar, plain, scalars
from brim._data.arrow_chunks import ArrowColumn, Chunk, Decoding, Sections
from brim._data.files import Store
from brim._data.parts import Joined, Joiner, Part

MOST_FIELDS = 8  # in a group. Parquet takes up to 3 MiB to decode each, on every thread.


class GroupReader:
    def __init__(self, columns: dict[str, ArrowColumn], decoding: Decoding, store: Store) -> None:
        self.names = list(columns)
        self._fields = {name: str(column.field) for name, column in columns.items()}
        first = next(iter(columns.values()))
        self._rows, self._decoding = Joiner(first.source, first.reason, store), decoding
        self._dtype: Any = None

    def sections(self) -> Sections:
        return self._decoding.sections(list(self._fields.values()))

    def keep(self, chunk: Chunk) -> Part:
        """On any thread, and in any order."""
        columns = []
        for name, field in self._fields.items():
            column = chunk.column(field)
            column.refuse_nulls(name)
            columns.append(scalars(plain(column.array)))
        self._dtype = np.dtype([("", values.dtype) for values in columns])
        rows = np.empty(len(chunk.array), self._dtype)
        _native.scatter(
            [
                (rows[key], values, values.itemsize)
                for key, values in zip(self._dtype.names, columns)
            ]
        )
        return self._rows.copied(rows, self._decoding.may_load(rows.nbytes, len(rows)))

    def add(self, part: Part) -> None:
        self._rows.append(part)

    def finish(self) -> list[Joined]:
        rows = self._rows.finish(self._dtype, ())
        return [rows.field(key) for key in self._dtype.names]


def group_readers(
    columns: dict[str, ArrowColumn], decoding: Decoding, store: Store
) -> Iterator[GroupReader]:
    """For those of one source's columns that can be grouped."""
    names = [
        name for name, each in columns.items() if each.field is not None and is_scalar(each.type)
    ]
    for start in range(0, len(names), MOST_FIELDS):
        group = {name: columns[name] for name in names[start : start + MOST_FIELDS]}
        if len(group) > 1:
            yield GroupReader(group, decoding, store)
