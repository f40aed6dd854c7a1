"""Turns columns of Arrow arrays into what the C feed reads."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import operator
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from brim._data import read_ahead
from brim._data.arrow_arrays import (
    is_list,
    is_scalar,
    is_text,
    is_type,
    items_of,
    lengths_of,
    plain,
    scalars,
    text_of,
)
from brim._data.arrow_chunks import ArrowColumn, Chunk
from brim._data.column_groups import GroupReader, group_readers
from brim._data.files import Store
from brim._data.parts import Joined, Joiner, Part, Ragged, borrowed
from brim._data.tables import Array

_FEWEST_BORROWED_BYTES = 4096  # shorter chunks are quicker to find once they are copied together
_BLOCK_ROWS = 1 << 19  # whose lengths and offsets are made at a time


class _Block(NamedTuple):
    """What is kept of a chunk."""

    rows: int
    items: Part
    like: Array  # no items, but of their type and shape
    lengths: Array | None


class _Reader:
    def __init__(self, name: str, column: ArrowColumn, store: Store) -> None:
        self.names, self.sections = [name], column.sections
        self._name, self._type, self._decoding = name, column.type, column.decoding
        self._values, self._lengths, self._offsets = (
            Joiner(column.source, column.reason, store) for _ in range(3)
        )
        self._like: Array | None = None
        self._is_text = False
        self._rows = self._items = 0
        self._length: int | None = None  # of every list so far, while they are all alike
        self._varies = False

    def keep(self, chunk: Chunk) -> _Block:
        """On any thread, and in any order."""
        chunk.refuse_nulls(self._name)
        items, lengths = self._split(chunk.array)
        address = items.ctypes.data
        if chunk.mapping:
            lasts = address in chunk.mapping
        else:
            buffers = chunk.array.buffers() if chunk.owner is not None else ()
            lasts = any(each and 0 <= address - each.address < each.size for each in buffers)
        if lasts and items.flags.c_contiguous and items.nbytes >= _FEWEST_BORROWED_BYTES:
            part = borrowed(items, chunk.owner, chunk.mapping)
        else:
            may_load = not self._decoding or self._decoding.may_load(items.nbytes, len(chunk.array))
            part = self._values.copied(items, may_load)
        return _Block(len(chunk.array), part, items[:0].copy(), lengths)

    def add(self, block: _Block) -> None:
        if self._like is None or not self._items:
            self._like = block.like
        elif block.items.rows and block.like.shape != self._like.shape:
            raise self._uneven()
        self._values.append(block.items)
        if block.lengths is not None:
            self._add_lengths(block.lengths)
        self._rows += block.rows
        self._items += block.items.rows

    def _split(self, given: Any) -> tuple[Array, Array | None]:
        """The items of all the rows, and how many each row has, unless each is one."""
        array = plain(given)
        if is_text(array.type):
            self._is_text = True
            return text_of(array)
        if is_type(array.type, "list", "large_list"):
            return self._dense(items_of(array)), lengths_of(array)
        return self._dense(given), None

    def _dense(self, array: Any) -> Array:
        if hasattr(array, "to_numpy_ndarray") and len(array):  # a tensor of fixed shape
            return array.to_numpy_ndarray()
        array = plain(array)
        if is_list(array.type):
            items = self._dense(items_of(array))
            length = len(items) // max(len(array), 1)
            if not is_type(array.type, "fixed_size_list") and (lengths_of(array) != length).any():
                raise self._uneven()
            return items.reshape(len(array), length, *items.shape[1:])
        if not is_scalar(array.type):
            raise TypeError(
                f"{self._name} has the type {self._type}, and a feed takes numbers, dates, lists "
                "of those, and strings: pick other columns with brim.Column(data, key=...)"
            )
        return scalars(array)

    def _uneven(self) -> Exception:
        return ValueError(
            f"{self._name} has inner lists of different lengths: only its own may vary"
        )

    def _add_lengths(self, lengths: Array) -> None:
        if not self._varies:
            self._length = int(lengths[0]) if self._length is None else self._length
            if not self._is_text and (lengths == self._length).all():
                return
            self._varies = True
            self._offsets.copy(np.zeros(1, np.int64))
            for start in range(0, self._rows, _BLOCK_ROWS):
                earlier = np.full(min(_BLOCK_ROWS, self._rows - start), self._length, np.int64)
                self._store_lengths(earlier, start * self._length)
        self._store_lengths(lengths, self._items)

    def _store_lengths(self, lengths: Array, items_before: int) -> None:
        self._offsets.copy(lengths.cumsum() + items_before)
        if not self._is_text:
            self._lengths.copy(lengths)

    def finish(self) -> list[Joined | Ragged]:
        return [self._joined()]

    def _joined(self) -> Joined | Ragged:
        if self._like is None:  # with no rows, only the type matters
            empty = plain(sys.modules["pyarrow"].array([], self._type))
            self._like = np.empty(0, np.uint8) if is_text(empty.type) else self._dense(empty)
        values = self._values.finish(self._like.dtype, self._like.shape[1:])
        if self._varies:
            integers = np.dtype(np.int64), ()
            offsets = self._offsets.finish(*integers)
            values = dataclasses.replace(values, offsets=offsets, is_text=self._is_text)
            return values if self._is_text else Ragged(values, self._lengths.finish(*integers))
        if self._length is None:
            return values
        shape = (self._rows, self._length, *values.shape[1:])
        firsts = values.firsts // self._length if self._length else np.array([0, self._rows])
        return dataclasses.replace(values, shape=shape, firsts=firsts)


class _Task(NamedTuple):
    reader: Any
    chunk: Chunk

    @property
    def rows(self) -> int:
        return len(self.chunk.array)

    def run(self) -> tuple[Any, Any]:
        return self.reader, self.reader.keep(self.chunk)


def _tasks(reader: _Reader | GroupReader, section: Iterator[Chunk]) -> Iterator[_Task]:
    return (_Task(reader, block) for chunk in section for block in chunk.blocks())


def read_columns(columns: dict[str, ArrowColumn], store: Store) -> list[Joined | Ragged]:
    """Takes some of one source's, by name.

    Lists of one length make an axis of the array, and others are ragged.
    """
    decoding = next(iter(columns.values())).decoding
    readers: list[_Reader | GroupReader] = []
    readers += group_readers(columns, decoding, store) if decoding else ()
    grouped = {name for reader in readers for name in reader.names}
    readers += (_Reader(name, each, store) for name, each in columns.items() if name not in grouped)
    sections = (_tasks(reader, each) for reader in readers for each in reader.sections())
    if decoding and decoding.threads > 1:
        blocks = read_ahead.results(sections, decoding.threads)
    else:
        blocks = (task.run() for section in sections for task in section)
    finished = {}  # as soon as possible, since each holds open files until then
    with contextlib.closing(blocks):
        for reader, group in itertools.groupby(blocks, operator.itemgetter(0)):
            for _, block in group:
                reader.add(block)
            finished[reader] = reader.finish()
    arrays: dict[str, Joined | Ragged] = {}
    for reader in readers:
        arrays.update(zip(reader.names, finished.get(reader) or reader.finish()))
    return [arrays[name] for name in columns]
