"""Turns a column of Arrow arrays into what the C feed reads."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
import operator
import sys
from collections.abc import Iterable, Iterator
from typing import Any, Callable, NamedTuple

import numpy as np

from brim._data import files, read_ahead
from brim._data.files import Store
from brim._data.parts import Joined, Joiner, Part, Ragged, borrowed
from brim._data.tables import Array

_FEWEST_BORROWED_BYTES = 4096  # shorter chunks are quicker to find once they are copied together
_BLOCK_ROWS = 1 << 20  # of a chunk at a time, so that their lengths and offsets stay small


class Chunk(NamedTuple):
    array: Any  # pyarrow's
    place: str  # for messages: the file or table
    first_row: int  # in that
    owner: Any = None  # keeps the array's buffers for good, if anything does
    mapping: range | None = None  # of the file in which those buffers are


@dataclasses.dataclass(frozen=True)
class ArrowColumn:
    source: str
    reason: str  # why it may have to be copied
    type: Any
    sections: Callable[[], Iterable[Iterator[Chunk]]]  # its chunks, in runs
    is_slow: bool = False  # to decode, so that its sections are worth a thread each
    copied_rows: int = 0  # if it is known that all must be


@functools.cache
def _tests(names: tuple[str, ...]) -> list[Callable[[Any], bool]]:
    """Those that this version of pyarrow has."""
    types = sys.modules["pyarrow"].types
    return [getattr(types, f"is_{name}") for name in names if hasattr(types, f"is_{name}")]


def _is(kind: Any, *names: str) -> bool:
    return any(test(kind) for test in _tests(names))


def _is_list(kind: Any) -> bool:
    return _is(kind, "list", "large_list", "fixed_size_list")


def _is_text(kind: Any) -> bool:
    return _is(kind, "string", "large_string", "string_view") or _is(
        kind, "binary", "large_binary", "binary_view", "fixed_size_binary"
    )


def meaning(kind: Any) -> object:
    """Equal for types that give the same batches. Writers choose among those for each file."""
    if _is(kind, "dictionary"):
        return meaning(kind.value_type)
    if _is_list(kind):
        return getattr(kind, "list_size", None), meaning(kind.value_type)
    if _is(kind, "struct"):
        return [(field.name, meaning(field.type)) for field in kind]
    return "text" if _is_text(kind) else kind


def nested(column: ArrowColumn) -> Any:
    """The column, or for a struct a dict of its fields."""

    def sections(index: int) -> Iterator[Iterator[Chunk]]:
        for section in column.sections():
            yield (chunk._replace(array=chunk.array.flatten()[index]) for chunk in section)

    if not _is(column.type, "struct"):
        return column
    return {
        field.name: nested(
            dataclasses.replace(
                column, type=field.type, sections=functools.partial(sections, index)
            )
        )
        for index, field in enumerate(column.type)
    }


def _plain(array: Any) -> Any:
    """Without an extension type or a dictionary."""
    array = getattr(array, "storage", array)
    return array.dictionary_decode() if _is(array.type, "dictionary") else array


def _numbers(array: Any) -> Array:
    """As `to_numpy`, for integers or floats with no null. That imports pandas, which is slow."""
    kind = "f" if _is(array.type, "floating") else "i" if _is(array.type, "signed_integer") else "u"
    size = array.type.bit_width // 8
    data = array.buffers()[1].slice(array.offset * size) if len(array) else b""
    return np.frombuffer(data, f"{kind}{size}", len(array))


def _lengths(lists: Any) -> Array:
    if _is(lists.type, "fixed_size_list") or not len(lists):
        return np.full(len(lists), getattr(lists.type, "list_size", 0), np.int64)
    return np.diff(_numbers(lists.offsets)).astype(np.int64, copy=False)


def _items(lists: Any) -> Any:
    """As `flatten`, for lists with no null. That imports pyarrow.compute, which is slow."""
    if _is(lists.type, "fixed_size_list") or not len(lists):
        size = getattr(lists.type, "list_size", 0)
        return lists.values.slice(lists.offset * size, len(lists) * size)
    offsets = lists.offsets
    return lists.values[offsets[0].as_py() : offsets[-1].as_py()]


def _first_null(array: Any) -> int | None:
    """A row that is null, or that has a null in it."""
    array = _plain(array)
    if array.null_count:
        return int(array.is_null().index(True).as_py())
    inner = _first_null(_items(array)) if _is_list(array.type) else None
    return None if inner is None else int(np.searchsorted(_lengths(array).cumsum(), inner, "right"))


def _text(array: Any) -> tuple[Array, Array]:
    """The bytes of all the strings, and the length of each."""
    array = array.cast(sys.modules["pyarrow"].large_binary())
    _, offsets, data = array.buffers()
    bounds = np.frombuffer(offsets, np.int64)[array.offset : array.offset + len(array) + 1]
    return np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]], np.diff(bounds)


class _Block(NamedTuple):
    """What is kept of a chunk."""

    rows: int
    items: Part
    like: Array  # no items, but of their type and shape
    lengths: Array | None


class _Reader:
    def __init__(self, name: str, column: ArrowColumn, store: Store) -> None:
        self._name, self._type, self._copied_rows = name, column.type, column.copied_rows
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
        row = _first_null(chunk.array)
        if row is not None:
            raise ValueError(
                f"{self._name} has a null in row {chunk.first_row + row} of {chunk.place}: fill "
                "or drop the nulls, or pick other columns with brim.Column(data, key=...)"
            )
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
            # What is bound for a file would only pass through memory, and use up the room there.
            may_load = items.nbytes * self._copied_rows <= files.LOADED_BYTES * len(chunk.array)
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
        array = _plain(given)
        if _is_text(array.type):
            self._is_text = True
            return _text(array)
        if _is(array.type, "list", "large_list"):
            return self._dense(_items(array)), _lengths(array)
        return self._dense(given), None

    def _dense(self, array: Any) -> Array:
        if hasattr(array, "to_numpy_ndarray") and len(array):  # a tensor of fixed shape
            return array.to_numpy_ndarray()
        array = _plain(array)
        if _is_list(array.type):
            items = self._dense(_items(array))
            length = len(items) // max(len(array), 1)
            if not _is(array.type, "fixed_size_list") and (_lengths(array) != length).any():
                raise self._uneven()
            return items.reshape(len(array), length, *items.shape[1:])
        if _is(array.type, "integer", "floating"):
            return _numbers(array)
        if not _is(array.type, "boolean", "timestamp", "date", "duration"):
            raise TypeError(
                f"{self._name} has the type {self._type}, and a feed takes numbers, dates, lists "
                "of those, and strings: pick other columns with brim.Column(data, key=...)"
            )
        return array.to_numpy(zero_copy_only=False)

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

    def finish(self) -> Joined | Ragged:
        if self._like is None:  # with no rows, only the type matters
            empty = _plain(sys.modules["pyarrow"].array([], self._type))
            self._like = np.empty(0, np.uint8) if _is_text(empty.type) else self._dense(empty)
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
    reader: _Reader
    chunk: Chunk

    @property
    def rows(self) -> int:
        return len(self.chunk.array)

    def run(self) -> tuple[_Reader, _Block]:
        return self.reader, self.reader.keep(self.chunk)


def _tasks(reader: _Reader, section: Iterator[Chunk]) -> Iterator[_Task]:
    for chunk in section:
        for start in range(0, len(chunk.array), _BLOCK_ROWS):
            block = chunk.array.slice(start, _BLOCK_ROWS)
            yield _Task(reader, chunk._replace(array=block, first_row=chunk.first_row + start))


def read_columns(columns: dict[str, ArrowColumn], store: Store) -> list[Joined | Ragged]:
    """Takes them by name. Lists of one length make an axis of the array, and others are ragged."""
    readers = {_Reader(name, column, store): column for name, column in columns.items()}
    sections = (_tasks(reader, each) for reader in readers for each in readers[reader].sections())
    if all(column.is_slow for column in columns.values()):
        blocks = read_ahead.results(sections)
    else:
        blocks = (task.run() for section in sections for task in section)
    finished = {}  # as soon as possible, since each holds open files until then
    with contextlib.closing(blocks):
        for reader, group in itertools.groupby(blocks, operator.itemgetter(0)):
            for _, block in group:
                reader.add(block)
            finished[reader] = reader.finish()
    return [finished.get(reader) or reader.finish() for reader in readers]
