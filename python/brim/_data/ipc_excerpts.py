"""Cuts some columns out of compressed record batches, and has pyarrow read only those.

Asked for a column, pyarrow takes memory for the whole batch, and inflates the column in one piece.
Feather's default batch of 65,536 rows can have gigabytes.
"""

from __future__ import annotations

import collections
import io
import struct
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Callable, NamedTuple

from brim._data.ipc_messages import Batch, BufferCounts

_PREFIX = struct.Struct("<q")  # of a compressed buffer: its inflated size,
_NOT_COMPRESSED = -1  # or this
_PIECE_BYTES = 1 << 20  # inflated at a time


class _Buffer(NamedTuple):
    number: int
    stored: memoryview
    inflated_size: int | None  # if it is compressed


class Excerpt:
    """Some columns of a record batch. `metadata` describes the last body that it gave."""

    def __init__(self, message: Any, counts: BufferCounts, columns: Sequence[int]) -> None:
        self._batch, body = Batch(message), memoryview(message.body or b"")
        self.rows, self.metadata = self._batch.rows, self._batch.metadata
        self._buffers = []
        numbers = counts.numbers(self._batch, columns)
        for number, (offset, length) in zip(numbers, self._batch.buffers[numbers].tolist()):
            stored = body[offset : offset + length]
            if length:
                if offset < 0 or len(stored) != length or (self._batch.codec and length < 8):
                    raise OSError(f"a record batch has no buffer of {length} bytes at {offset}")
                size = _PREFIX.unpack_from(stored)[0] if self._batch.codec else _NOT_COMPRESSED
                self._buffers.append(_Buffer(number, stored, size if size >= 0 else None))
        self.size = sum(max(each.inflated_size or 0, len(each.stored)) for each in self._buffers)

    def copied_body(self) -> Any:
        """Still compressed, in pyarrow's pool, which unlike malloc keeps its pages for the next."""
        arrow, pieces = sys.modules["pyarrow"], list(self._laid_out(lambda each: [each.stored]))
        body = arrow.allocate_buffer(sum(map(len, pieces)))
        arrow.FixedSizeBufferWriter(body).writelines(pieces)
        return body

    def inflated_body(self) -> Iterator[Any]:
        """In pieces, each of which lasts until the next."""
        return self._laid_out(self._inflated)

    def _laid_out(self, pieces_of: Callable[[_Buffer], Iterable[Any]]) -> Iterator[Any]:
        end = 0
        self._batch.buffers[:] = 0
        for buffer in self._buffers:
            start = end
            for piece in pieces_of(buffer):
                end += len(piece)
                yield piece
            self._batch.buffers[buffer.number] = start, end - start
            if end % 8:
                yield bytes(-end % 8)
                end += -end % 8
        self._batch.set_body_length(end)

    def _inflated(self, buffer: _Buffer) -> Iterator[Any]:
        arrow = sys.modules["pyarrow"]
        if buffer.inflated_size is None:
            source, left = arrow.BufferReader(buffer.stored), len(buffer.stored)
        else:
            frame, left = arrow.BufferReader(buffer.stored[_PREFIX.size :]), buffer.inflated_size
            source = arrow.CompressedInputStream(frame, self._batch.codec)
            yield _PREFIX.pack(_NOT_COMPRESSED)
        piece = memoryview(bytearray(min(left + 1, _PIECE_BYTES)))
        while left >= 0 and (count := source.readinto(piece)):
            left -= count
            yield piece[:count]
        if left:
            raise OSError(f"a buffer does not inflate to its {buffer.inflated_size} bytes")


class Pipe(io.RawIOBase):
    """Hands pyarrow the pieces of a stream without copying them. No read may span two."""

    def __init__(self) -> None:
        self._pieces: collections.deque[memoryview] = collections.deque()

    def put(self, *pieces: Any) -> None:
        self._pieces.extend(memoryview(piece) for piece in pieces if len(piece))

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> Any:
        piece = self._pieces.popleft() if self._pieces else memoryview(b"")
        if len(piece) > size:
            self._pieces.appendleft(piece[size:])
        return piece[:size]
