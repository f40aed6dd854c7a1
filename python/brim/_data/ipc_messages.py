"""The messages of Arrow's files and streams, as its Message.fbs and File.fbs lay them out.

pyarrow verifies and interprets them. It cannot say where a column is stored, which this does.
"""

from __future__ import annotations

import itertools
import struct
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from brim._data.arrow_arrays import is_type
from brim._data.flatbuffers import FlatTable

_VERSION, _HEADER, _BODY_LENGTH = 0, 2, 3  # fields of a Message
_SCHEMA, _DICTIONARIES, _RECORD_BATCHES = 1, 2, 3  # of a Footer
_LENGTH, _BUFFERS, _COMPRESSION, _VARIADIC_COUNTS = 0, 2, 3, 4  # of a RecordBatch
_CODECS = "lz4", "zstd"
_WITHOUT_VALIDITY = "null", "union", "run_end_encoded"
_V5 = 4  # the version that brought compression. pyarrow ignores it in older messages.
RECORD_BATCH = "record batch"


def of_stream(data: Any) -> Iterator[Any]:
    yield from sys.modules["pyarrow"].ipc.MessageReader.open_stream(data)


def of_file(data: Any) -> Iterator[Any]:
    """As a stream would have them. The footer decides, as some writers spoil the stream inside."""
    size = int.from_bytes(data[-10:-6], "little")
    stored = data[-10 - size : -10].to_pybytes()
    footer = FlatTable(stored)
    yield from of_stream(b"".join(framed(_schema_message(stored, footer))))
    for field in (_DICTIONARIES, _RECORD_BATCHES):
        for offset in footer.vector(field, 3)[:, 0].tolist():
            message = next(of_stream(data[offset:]), None) if offset > 0 else None
            if message is None:
                raise OSError(f"it has no message at byte {offset}")
            yield message


def _schema_message(stored: bytes, footer: FlatTable) -> bytes:
    """A Message whose header is the schema in the footer, which follows it whole."""
    root = struct.pack("<I", 16)
    vtable = struct.pack("<5H2x", 10, 12, 8, 10, 4)
    table = struct.pack("<iIhB5x", 12, 12 + footer.table(_SCHEMA).start, _V5, 1)
    return root + vtable + table + stored + bytes(-len(stored) % 8)


def framed(metadata: bytes | bytearray) -> list[bytes | bytearray]:
    return [struct.pack("<iI", -1, len(metadata)), metadata]


def _nodes(kind: Any) -> Iterator[Any]:
    """The types that a column of this type is stored as, in order."""
    kind = getattr(kind, "storage_type", kind)
    yield kind
    for number in range(kind.num_fields):
        yield from _nodes(kind.field(number).type)


class BufferCounts:
    """How many buffers each column of a schema has in a record batch."""

    def __init__(self, schema: Any) -> None:
        self._counts, self._views = [0] * len(schema), []
        for column, field in enumerate(schema):
            for kind in _nodes(field.type):
                self._counts[column] += kind.num_buffers - is_type(kind, *_WITHOUT_VALIDITY)
                self._views += [column] * is_type(kind, "string_view", "binary_view")

    def numbers(self, batch: Batch, columns: Sequence[int]) -> list[int]:
        """Of the buffers that those columns have in the batch."""
        counts = self._counts.copy()
        for column, more in zip(self._views, batch.variadic_counts.tolist()):
            counts[column] += max(more, 0)
        firsts = [0, *itertools.accumulate(counts)]
        if firsts[-1] != len(batch.buffers):
            raise OSError(f"a record batch has {len(batch.buffers)} of {firsts[-1]} buffers")
        return [number for each in columns for number in range(firsts[each], firsts[each + 1])]


class Batch:
    """A copy of a record batch's metadata, whose `buffers` may be moved to another body."""

    def __init__(self, message: Any) -> None:
        self.metadata = bytearray(message.metadata)
        self._message = FlatTable(self.metadata)
        header = self._message.table(_HEADER)
        self.rows = header.number(_LENGTH, "<q")
        self.buffers = header.vector(_BUFFERS, 2)  # an offset in the body, and a length
        self.variadic_counts = header.vector(_VARIADIC_COUNTS, 1)[:, 0]
        self.codec = None
        if header.place(_COMPRESSION) and self._message.number(_VERSION, "<h") >= _V5:
            codec = header.table(_COMPRESSION).number(0, "B")
            if codec >= len(_CODECS):
                raise OSError(f"a record batch has the unknown codec {codec}")
            self.codec = _CODECS[codec]

    def set_body_length(self, length: int) -> None:
        place = self._message.place(_BODY_LENGTH)
        if place is not None:  # otherwise it was empty, and is
            struct.pack_into("<q", self.metadata, place, length)
