"""Decodes some columns of a Parquet file, a few pages at a time."""

from __future__ import annotations

import collections
import contextlib
import functools
import io
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Callable

from brim._data import files
from brim._data.arrow_chunks import Sections, numbered, rows_in_block
from brim._data.libraries import require
from brim._data.table_files import TableFile

_VALUE_BYTES = 16  # at most, with its levels and the reader's room to grow
_STRINGS_IN_PAGE = 1024  # however long: pyarrow's writer looks at a page's size no sooner
_PAGE_BYTES = 20 << 20  # on all threads at once. Its reader holds a page about four times over.

_Groups = dict[int, list[Any]]  # for the number of a row group, the metadata of the wanted columns


def _runs_of_blocks(sizes: Iterable[int]) -> list[range]:
    """Cuts things of these sizes into runs, all but the last of which have a block or more."""
    runs, size = [range(0)], 0
    for number, each in enumerate(sizes):
        if size >= files.BLOCK_BYTES:
            runs.append(range(number, number))
            size = 0
        runs[-1] = range(runs[-1].start, number + 1)
        size += each
    return runs


class _ReopenedFile(io.RawIOBase):
    """Holds no descriptor between reads, so that pyarrow can keep thousands of files open."""

    def __init__(self, path: str, size: int) -> None:
        self._path, self._size, self._position = path, size, 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        descriptor = os.open(self._path, os.O_RDONLY)
        try:
            data = os.pread(descriptor, min(size, self._size), self._position)
        finally:
            os.close(descriptor)
        self._position += len(data)
        return data


class ParquetFile(TableFile):
    """Its readers stay open, since opening takes time for each column that it has."""

    reason = "is Parquet"

    def _open(self, descriptor: int) -> None:
        self._size = os.fstat(descriptor).st_size
        file = self._reader(_ReopenedFile(self.path, self._size))
        self.schema, self._metadata, self._idle = file.schema_arrow, file.metadata, [file]
        self._groups = list(map(self._metadata.row_group, range(self._metadata.num_row_groups)))
        self.rows = self._metadata.num_rows
        if self.rows != sum(group.num_rows for group in self._groups):
            raise ValueError(f"{self.path} is damaged: its row groups lack its {self.rows} rows")
        self._leaves = collections.defaultdict(list)
        for leaf, names in enumerate(file.reader.column_paths):
            self._leaves[names[0]].append(leaf)
        self.most_threads = min(_PAGE_BYTES // self._largest_page(), self.most_threads)

    def _largest_page(self) -> int:
        """Of strings, by their average length, since the file does not say."""
        schema = self._metadata.schema
        leaves = [n for n in range(len(schema)) if schema.column(n).physical_type == "BYTE_ARRAY"]
        chunks = (group.column(leaf) for group in self._groups for leaf in leaves)
        pages = (
            each.total_uncompressed_size // max(each.num_values / _STRINGS_IN_PAGE, 1)
            for each in chunks
        )
        return int(max([1, *pages]))

    def _reader(self, source: Any, metadata: Any = None) -> Any:
        # With a buffer, pyarrow reads a page at a time, and not a whole row group.
        return require("pyarrow.parquet", self.path).ParquetFile(
            source,
            metadata=metadata,
            pre_buffer=False,
            buffer_size=1 << 16,
            page_checksum_verification=True,
        )

    def sections(self, fields: Sequence[str]) -> Sections:
        leaves = [leaf for field in fields for leaf in self._leaves[field]]
        chunks = [list(map(group.column, leaves)) for group in self._groups]
        sizes = [sum(chunk.total_uncompressed_size for chunk in each) for each in chunks]
        first, is_long = 0, sum(sizes) >= files.BLOCK_BYTES
        for run in _runs_of_blocks(sizes):
            rows = sum(self._groups[number].num_rows for number in run)
            groups = {number: chunks[number] for number in run}
            batches = self._batches(fields, groups, is_long)
            yield self._checked(fields, numbered(self.path, batches, first), rows)
            first += rows

    @contextlib.contextmanager
    def _own_reader(self, is_long: bool) -> Iterator[Any]:
        """A long section is worth opening one that reads without Python's lock."""
        if is_long:
            with self._arrow.OSFile(os.fsencode(self.path)) as source:
                yield self._reader(source, self._metadata)
            return
        try:
            file = self._idle.pop()
        except IndexError:
            file = self._reader(_ReopenedFile(self.path, self._size), self._metadata)
        yield file
        self._idle.append(file)

    def _batches(self, fields: Sequence[str], groups: _Groups, is_long: bool) -> Iterator[Any]:
        with self._own_reader(is_long) as file:
            read = functools.partial(
                file.iter_batches, row_groups=list(groups), columns=fields, use_threads=False
            )
            yield from read(self._rows_in_batch(groups, read))

    def _rows_in_batch(self, groups: _Groups, read: Callable[[int], Any]) -> int:
        """The file counts values, but says what strings take only while they are encoded."""
        limits, has_strings = [1 << 15], False
        for number, leaves in groups.items():
            rows = self._groups[number].num_rows
            size = sum(
                max(_VALUE_BYTES * leaf.num_values, leaf.total_uncompressed_size) for leaf in leaves
            )
            limits += [rows_in_block(rows, size)] if rows else []
            has_strings |= any("BYTE_ARRAY" in leaf.physical_type for leaf in leaves)
        if has_strings and (sample := next(read(16), None)):
            limits.append(rows_in_block(len(sample), 4 * sample.nbytes))
        return min(limits)
