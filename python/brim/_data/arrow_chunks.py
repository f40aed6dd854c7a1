"""A column of Arrow data that has yet to be read."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Callable, NamedTuple

from brim._data import files
from brim._data.arrow_arrays import first_null, is_type, scratch_bytes


class Chunk(NamedTuple):
    array: Any  # pyarrow's, or a record batch of several
    place: str  # for messages: the file or table
    first_row: int  # in that
    owner: Any = None  # keeps the array's buffers for good, if anything does
    mapping: range | None = None  # of the file in which those buffers are

    def column(self, field: str) -> Chunk:
        return self._replace(array=self.array.column(field))

    def blocks(self) -> Iterator[Chunk]:
        """Its rows in order, cut so that the memory to work on each stays small."""
        rows, size = len(self.array), scratch_bytes(self.array)
        if rows == 1 or size <= files.BLOCK_BYTES:
            yield from [self] if rows else []
            return
        step = math.ceil(rows / math.ceil(size / files.BLOCK_BYTES))
        for start in range(0, rows, step):
            block = self.array.slice(start, step)
            yield from self._replace(array=block, first_row=self.first_row + start).blocks()

    def refuse_nulls(self, name: str) -> None:
        row = first_null(self.array)
        if row is not None:
            raise ValueError(
                f"{name} has a null in row {self.first_row + row} of {self.place}: fill or drop "
                "the nulls, or pick other columns with brim.Column(data, key=...)"
            )


Sections = Iterable[Iterator[Chunk]]  # runs of chunks, each of which one thread can decode


class Decoding(NamedTuple):
    """Of files that are copied whole."""

    rows: int
    threads: int  # that are worth starting, and that have room
    sections: Callable[[Sequence[str]], Sections]  # of record batches with those fields

    def may_load(self, size: int, rows: int) -> bool:
        """What is bound for a file would only pass through memory, and use up the room there."""
        return size * self.rows <= files.LOADED_BYTES * rows


@dataclasses.dataclass(frozen=True)
class ArrowColumn:
    source: str
    reason: str  # why it may have to be copied
    type: Any
    sections: Callable[[], Sections]
    field: str | None = None  # its name in the source, unless it is part of a struct
    decoding: Decoding | None = None


def numbered(place: str, arrays: Iterable[Any], row: int = 0) -> Iterator[Chunk]:
    for array in arrays:
        yield Chunk(array, place, row)
        row += len(array)


def rows_in_block(rows: int, size: int) -> int:
    return max(files.BLOCK_BYTES * rows // max(size, 1), 1)


def nested(column: ArrowColumn) -> Any:
    """The column, or for a struct a dict of its fields."""

    def sections(index: int) -> Iterator[Iterator[Chunk]]:
        for section in column.sections():
            yield (chunk._replace(array=chunk.array.flatten()[index]) for chunk in section)

    if not is_type(column.type, "struct"):
        return column
    return {
        field.name: nested(
            dataclasses.replace(
                column, type=field.type, field=None, sections=functools.partial(sections, index)
            )
        )
        for index, field in enumerate(column.type)
    }
