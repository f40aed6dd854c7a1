"""Reads Arrow's own files and streams: in place, or inflated a few columns at a time."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from brim import _native
from brim._data import files, ipc_messages
from brim._data.arrow_chunks import Chunk, Sections, numbered
from brim._data.ipc_excerpts import Excerpt, Pipe
from brim._data.ipc_messages import RECORD_BATCH, Batch, BufferCounts, framed
from brim._data.parts import Copies, MappedFile
from brim._data.table_files import TableFile

_BLOCKS_IN_COPY = 8  # at least, since each copy takes a mapping
_LENGTH_OVER_DEFINITIONS = 16  # of a run, which repeats the schema and the dictionaries so far


class IpcFile(TableFile):
    reason = "has packed, compressed or short columns"

    def _open(self, descriptor: int) -> None:
        self._mapped = MappedFile(self.path, descriptor)
        with self._surviving_truncation():
            self._survey()

    @contextlib.contextmanager
    def _surviving_truncation(self) -> Iterator[None]:
        """On this thread. Whatever else goes wrong meanwhile comes of the zeros that were read."""
        _native.zero_fill_begin(self._mapped.addresses.start, self._mapped.addresses.stop)
        try:
            yield
        finally:
            if _native.zero_fill_end():
                raise ValueError(f"{self.path} was cut short while it was being read")

    def _survey(self) -> None:
        extent, ipc = self._mapped.addresses, self._arrow.ipc
        self._buffer = self._arrow.foreign_buffer(extent.start, len(extent), self._mapped)
        self._is_stream = self._buffer[:6].to_pybytes() != b"ARROW1"
        self.schema = (ipc.open_stream if self._is_stream else ipc.open_file)(self._buffer).schema
        messages = ipc_messages.of_stream if self._is_stream else ipc_messages.of_file
        first = next(_record_batches(messages(self._buffer)), None)
        self.is_copied = bool(first and first.codec)
        if self.is_copied:
            self._messages = list(messages(self._buffer))
            self._counts = BufferCounts(self.schema)
            rows = sum(batch.rows for batch in _record_batches(iter(self._messages)))
        else:
            rows = sum(map(len, self._batches(self.schema.names[:1])))
        self.rows = rows if self.schema.names else 0

    def _numbers(self, fields: Sequence[str]) -> list[int]:
        return [self.schema.get_all_field_indices(field)[0] for field in fields]

    def _stream_reader(self, source: Any, fields: Sequence[str]) -> Any:
        ipc = self._arrow.ipc
        options = ipc.IpcReadOptions(included_fields=self._numbers(fields), use_threads=False)
        return ipc.open_stream(source, options=options)

    def _batches(self, fields: Sequence[str]) -> Any:
        if self._is_stream:
            return self._stream_reader(self._buffer, fields)
        reader = self._arrow.ipc.open_file(self._buffer)  # which would copy chosen columns
        return map(reader.get_batch, range(reader.num_record_batches))

    def sections(self, fields: Sequence[str]) -> Sections:
        if not self.is_copied:
            yield self._checked(fields, self._in_place(fields), self.rows)
            return
        first = 0
        for run, is_large in self._runs(self._numbers(fields)):
            rows = sum(each.rows for each in run if isinstance(each, Excerpt))
            yield self._checked(fields, self._inflated(fields, run, is_large, first), rows)
            first += rows

    def _in_place(self, fields: Sequence[str]) -> Iterator[Chunk]:
        with self._surviving_truncation():  # also while the caller reads each chunk
            for chunk in numbered(self.path, self._batches(fields)):
                _validate(chunk.array, fields)
                yield chunk._replace(owner=self._mapped, mapping=self._mapped.addresses)

    def _runs(self, columns: Sequence[int]) -> Iterator[tuple[list[Any], bool]]:
        """Streams of excerpts, and whether any is too large to inflate in memory."""
        definitions: list[Any] = []
        run: list[Any] = []
        repeated = size = largest = 0
        for message in self._messages:
            with self._reading(), self._surviving_truncation():
                if message.type == RECORD_BATCH:
                    run.append(excerpt := Excerpt(message, self._counts, columns))
                    size, largest = size + excerpt.size, max(largest, excerpt.size)
                else:
                    run.append(message)
                    definitions.append(message)
                    repeated += len(message.metadata) + len(message.body or b"")
            is_large = largest > files.BLOCK_BYTES
            least = files.BLOCK_BYTES * (_BLOCKS_IN_COPY if is_large else 1)
            if (
                size >= max(least, _LENGTH_OVER_DEFINITIONS * repeated)
                or message is self._messages[-1]
            ):
                yield run, is_large
                run, size, largest = definitions.copy(), 0, 0

    def _inflated(
        self, fields: Sequence[str], run: list[Any], is_large: bool, row: int
    ) -> Iterator[Chunk]:
        excerpts = [each for each in run if isinstance(each, Excerpt)]
        copy, bodies = self._copy(excerpts) if is_large else (None, None)
        pipe, reader = Pipe(), None
        for each in run:
            with self._surviving_truncation():
                if not isinstance(each, Excerpt):
                    pipe.put(*framed(each.metadata.to_pybytes()), bytes(each.body or b""))
                    continue
                body = next(bodies) if bodies else each.copied_body()
            pipe.put(*framed(each.metadata), body)
            reader = reader or self._stream_reader(pipe, fields)
            _validate(batch := reader.read_next_batch(), fields)
            yield Chunk(batch, self.path, row, copy, copy.addresses if copy else None)
            row += len(batch)

    def _copy(self, excerpts: list[Excerpt]) -> tuple[Any, Iterator[Any]]:
        """A temporary file with their bodies inflated, and those bodies."""
        copies, ends = Copies(self._source, self.reason, self._store), []
        with self._surviving_truncation():
            for excerpt in excerpts:
                for piece in excerpt.inflated_body():
                    copies.add(piece, may_load=False)
                ends.append(copies.size)
        copy = copies.finish()
        return copy, iter(np.split(np.asarray(copy), ends))


def _record_batches(messages: Iterator[Any]) -> Iterator[Batch]:
    return (Batch(message) for message in messages if message.type == RECORD_BATCH)


def _validate(batch: Any, fields: Sequence[str]) -> None:
    for field in fields:
        batch.column(field).validate(full=True)
