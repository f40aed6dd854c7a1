"""Opens Parquet and Arrow files, pyarrow's tables and Hugging Face data sets as dicts of columns.

A column is read only if it is asked for, and the libraries are not called again after that.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import importlib
import io
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Callable

from brim import _native
from brim._data import files, formats
from brim._data.arrow_columns import ArrowColumn, Chunk, meaning, nested
from brim._data.files import Store
from brim._data.libraries import is_instance, require
from brim._data.memory_maps import MemoryMaps
from brim._data.parts import MappedFile

_PACKED = "has packed, compressed or short columns"
_FEWEST_THREADED_BYTES = 256 << 10  # of a Parquet column, on average

Sections = Iterable[Iterator[Chunk]]


def _columns(
    source: str,
    reason: str,
    schema: Any,
    sections: Callable[[str], Sections],
    **traits: Any,
) -> dict[str, Any]:
    if len(set(schema.names)) < len(schema.names):
        raise ValueError(f"{source} has several columns of one name: {schema.names}")
    return {
        field.name: nested(
            ArrowColumn(
                source, reason, field.type, functools.partial(sections, field.name), **traits
            )
        )
        for field in schema
        if not field.name.startswith("__index_level_")  # pandas saves its row labels so
    }


def _numbered(place: str, arrays: Iterable[Any], row: int = 0) -> Iterator[Chunk]:
    for array in arrays:
        yield Chunk(array, place, row)
        row += len(array)


def _rows_in_block(rows: int, size: int) -> int:
    return max(files.BLOCK_BYTES * rows // max(size, 1), 1)


class _File:
    schema: Any
    rows: int

    def __init__(self, path: str, store: Store) -> None:
        self.path = path
        self._arrow = require("pyarrow", path)
        with open(path, "rb") as file, self._reading():
            store.watch(path, file.fileno())
            self._open(file.fileno())

    def _open(self, descriptor: int) -> None:
        raise NotImplementedError

    def sections(self, column: str) -> Sections:
        raise NotImplementedError

    def _checked(self, column: str, chunks: Iterator[Chunk], expected: int) -> Iterator[Chunk]:
        rows = 0
        with self._reading():
            for chunk in chunks:
                rows += len(chunk.array)
                yield chunk
        if rows != expected:
            raise ValueError(f"{self.path} is damaged: {column!r} has {rows} of {expected} rows")

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except MemoryError as cause:
            raise MemoryError(f"{self.path} is damaged, or needs more memory: {cause}") from cause
        except (self._arrow.ArrowException, OSError, UnicodeError) as cause:
            if getattr(cause, "errno", None):
                raise
            raise ValueError(f"{self.path} is cut short or damaged: {cause}") from cause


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
        with open(self._path, "rb") as file:
            file.seek(self._position)
            data = file.read(min(size, self._size))
        self._position += len(data)
        return data


class _ParquetFile(_File):
    """Its readers stay open, since opening takes time for each column that it has."""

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

    def _reader(self, source: Any, metadata: Any = None) -> Any:
        # With a buffer, pyarrow reads a page at a time, and not a whole row group.
        return require("pyarrow.parquet", self.path).ParquetFile(
            source,
            metadata=metadata,
            pre_buffer=False,
            buffer_size=1 << 16,
            page_checksum_verification=True,
        )

    def sections(self, column: str) -> Sections:
        """Runs of row groups, each with about a block of the column or more."""
        runs: list[list[int]] = [[]]
        size = 0
        for number, group in enumerate(self._groups):
            if size >= files.BLOCK_BYTES:
                runs.append([])
                size = 0
            runs[-1].append(number)
            size += sum(group.column(i).total_uncompressed_size for i in self._leaves[column])
        first = 0
        for run in runs:
            rows = sum(self._groups[number].num_rows for number in run)
            is_long = len(runs) > 1 or size >= files.BLOCK_BYTES
            chunks = _numbered(self.path, self._arrays(column, run, is_long), first)
            yield self._checked(column, chunks, rows)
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

    def _arrays(self, column: str, groups: list[int], is_long: bool) -> Iterator[Any]:
        with self._own_reader(is_long) as file:
            read = functools.partial(
                file.iter_batches, row_groups=groups, columns=[column], use_threads=False
            )
            for batch in read(self._rows_in_batch(column, groups, read)):
                yield batch.column(column)

    def _rows_in_batch(self, column: str, groups: list[int], read: Callable[[int], Any]) -> int:
        """The file counts values, but says what strings take only while they are encoded."""
        limits, has_strings = [1 << 16], False
        for group in map(self._groups.__getitem__, groups):
            leaves = list(map(group.column, self._leaves[column]))
            size = sum(max(8 * leaf.num_values, leaf.total_uncompressed_size) for leaf in leaves)
            limits += [_rows_in_block(group.num_rows, size)] if group.num_rows else []
            has_strings |= any("BYTE_ARRAY" in leaf.physical_type for leaf in leaves)
        if has_strings and (sample := next(read(16), None)):
            limits.append(_rows_in_block(len(sample), 4 * sample.nbytes))
        return min(limits)


class _ArrowFile(_File):
    def _open(self, descriptor: int) -> None:
        self._mapped = MappedFile(self.path, descriptor)
        with self._surviving_truncation():
            self._survey()

    @contextlib.contextmanager
    def _surviving_truncation(self) -> Iterator[None]:
        """Whatever else goes wrong meanwhile comes of the zeros that were read."""
        _native.zero_fill_begin(self._mapped.addresses.start, self._mapped.addresses.stop)
        try:
            yield
        finally:
            if _native.zero_fill_end():
                raise ValueError(f"{self.path} was cut short while it was being read")

    def _survey(self) -> None:
        extent = self._mapped.addresses
        self._buffer = self._arrow.foreign_buffer(extent.start, len(extent), self._mapped)
        self._is_stream = self._buffer[:6].to_pybytes() != b"ARROW1"
        self.schema = self._reader([]).schema
        first = next(self._batches([]), None)
        buffers = [each for array in getattr(first, "columns", ()) for each in array.buffers()]
        # pyarrow copies chosen columns out of a file, which pays only if it must inflate them.
        self._picks = self._is_stream or any(b.address not in extent for b in buffers if b)
        sizes = [array.get_total_buffer_size() for array in getattr(first, "columns", ())]
        self.rows = sum(map(len, self._arrays(sizes.index(min(sizes))))) if sizes else 0

    def _reader(self, fields: list[int]) -> Any:
        """With no `fields`, of all."""
        ipc = self._arrow.ipc
        options = ipc.IpcReadOptions(included_fields=fields, use_threads=False)
        return (ipc.open_stream if self._is_stream else ipc.open_file)(
            self._buffer, options=options
        )

    def _batches(self, fields: list[int]) -> Iterator[Any]:
        reader = self._reader(fields)
        if self._is_stream:
            yield from reader
        else:
            yield from map(reader.get_batch, range(reader.num_record_batches))

    def _arrays(self, field: int) -> Iterator[Any]:
        batches = self._batches([field] if self._picks else [])
        return (batch.column(0 if self._picks else field) for batch in batches)

    def sections(self, column: str) -> Sections:
        return [self._checked(column, self._chunks(column), self.rows)]

    def _chunks(self, column: str) -> Iterator[Chunk]:
        with self._surviving_truncation():  # also while the caller reads each chunk
            for chunk in _numbered(self.path, self._arrays(self.schema.get_field_index(column))):
                chunk.array.validate(full=True)
                yield chunk._replace(owner=self._mapped, mapping=self._mapped.addresses)


def open_files(source: str, paths: Sequence[str], store: Store) -> tuple[dict[str, Any], list[int]]:
    """Their columns, and the rows of each file. An empty file may have any schema."""
    kind = formats.of_path(paths[0])
    opened = [(_ParquetFile if kind == formats.PARQUET else _ArrowFile)(p, store) for p in paths]
    full = [file for file in opened if file.rows]
    first = (full or opened)[0]

    def sections(column: str) -> Sections:
        expected = first.schema.field(column).type
        for file in full:
            found = file.schema.field(column).type
            if found != expected and meaning(found) != meaning(expected):
                raise ValueError(
                    f"{column!r} is {found} in {file.path}, but {expected} in {first.path}"
                )
        return (section for file in full for section in file.sections(column))

    for file in full:
        if sorted(file.schema.names) != sorted(first.schema.names):
            raise ValueError(
                f"{file.path} has the columns {file.schema.names}, "
                f"but {first.path} has {first.schema.names}"
            )
    rows = [file.rows for file in opened]
    if kind != formats.PARQUET:
        return _columns(source, _PACKED, first.schema, sections), rows
    column_bytes = sum(map(os.path.getsize, paths)) // max(len(first.schema), 1)
    traits = {"is_slow": column_bytes > _FEWEST_THREADED_BYTES, "copied_rows": sum(rows)}
    return _columns(source, "is Parquet", first.schema, sections, **traits), rows


def _watch_chunks(name: str, column: Any, maps: MemoryMaps) -> Iterator[Chunk]:
    """Those of a column that the user has opened, whose file may have shrunk since."""
    with open(os.memfd_create("probe"), "wb", buffering=0) as probe:
        for chunk in _numbered(name, getattr(column, "chunks", [column])):
            last = next(filter(None, reversed(chunk.array.buffers())), None)  # which has the values
            mapping = maps.watch(last.address) if last else None
            try:
                if last and mapping:  # a system call fails where a read would crash
                    os.pwrite(probe.fileno(), last[-1:], 0)
            except OSError as cause:
                raise ValueError(f"{name} maps a file that has been cut short") from cause
            yield chunk._replace(owner=column, mapping=mapping)


def _chunks_in_place(name: str, column: Any, maps: MemoryMaps) -> Iterator[Chunk]:
    for chunk in _watch_chunks(name, column, maps):
        chunk.array.validate(full=True)
        yield chunk


def unpack(name: str, data: Any, maps: MemoryMaps) -> Any:
    """The columns of one of the libraries' objects. Anything else stays as it is."""
    if is_instance(data, "pyarrow", "Table", "RecordBatch"):
        return _columns(
            name, _PACKED, data.schema, lambda c: [_chunks_in_place(name, data[c], maps)]
        )
    if is_instance(data, "pyarrow", "Array", "ChunkedArray"):
        return nested(
            ArrowColumn(name, _PACKED, data.type, lambda: [_chunks_in_place(name, data, maps)])
        )
    if is_instance(data, "datasets", "Dataset") and data.format["type"] != "custom":
        return _unpack_dataset(name, data, maps)
    return data


class _Decoded:
    """A column that only `datasets` can decode, such as one of images."""

    def __init__(self, dataset: Any, column: str) -> None:
        self._dataset, self._column = dataset.select_columns([column]), column

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, row: int) -> Any:
        return self._dataset[row][self._column]


def _unpack_dataset(name: str, dataset: Any, maps: MemoryMaps) -> dict[str, Any]:
    table = dataset.data.table

    def selected(column: str) -> Sections:
        collections.deque(_watch_chunks(name, table[column], maps), 0)
        rows = min(_rows_in_block(len(table), table[column].nbytes), 4096)
        blocks = dataset.with_format("arrow").select_columns([column]).iter(rows)
        return [_numbered(name, (block[column].combine_chunks() for block in blocks))]

    # `shuffle`, `select` and `filter` leave the table as it is, and keep a list of its rows.
    if getattr(dataset, "_indices", True) is None:
        columns = unpack(name, table, maps)
    else:
        columns = _columns(name, "is a selection of rows", table.schema, selected)
    is_decoded = importlib.import_module("datasets.features.features").require_decoding
    shown = columns if dataset.format["output_all_columns"] else dataset.format["columns"]
    return {
        key: _Decoded(dataset, key) if is_decoded(dataset.features[key]) else column
        for key, column in columns.items()
        if key in shown
    }
