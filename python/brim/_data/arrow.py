"""Opens Parquet and Arrow files, pyarrow's tables and Hugging Face data sets as dicts of columns.

A column is read only if it is asked for, and the libraries are not called again after that.
"""

from __future__ import annotations

import collections
import functools
import importlib
import os
from collections.abc import Iterator, Sequence
from typing import Any, Callable

from brim._data import formats
from brim._data.arrow_arrays import meaning
from brim._data.arrow_chunks import (
    ArrowColumn,
    Chunk,
    Decoding,
    Sections,
    nested,
    numbered,
    rows_in_block,
)
from brim._data.column_groups import MOST_FIELDS
from brim._data.files import Store
from brim._data.ipc_files import IpcFile
from brim._data.libraries import is_instance
from brim._data.memory_maps import MemoryMaps
from brim._data.parquet_files import ParquetFile

_PACKED = IpcFile.reason
_FEWEST_THREADED_BYTES = 256 << 10  # of the columns that are decoded together, on average


def _columns(
    source: str,
    reason: str,
    schema: Any,
    sections: Callable[[str], Sections],
    decoding: Decoding | None = None,
) -> dict[str, Any]:
    if len(set(schema.names)) < len(schema.names):
        raise ValueError(f"{source} has several columns of one name: {schema.names}")
    return {
        field.name: nested(
            ArrowColumn(
                source,
                reason,
                field.type,
                functools.partial(sections, field.name),
                field.name,
                decoding,
            )
        )
        for field in schema
        if not field.name.startswith("__index_level_")  # pandas saves its row labels so
    }


def open_files(source: str, paths: Sequence[str], store: Store) -> tuple[dict[str, Any], list[int]]:
    """Their columns, and the rows of each file. An empty file may have any schema."""
    kind = formats.of_path(paths[0])
    opened = [
        (ParquetFile if kind == formats.PARQUET else IpcFile)(source, p, store) for p in paths
    ]
    full = [file for file in opened if file.rows]
    first = (full or opened)[0]

    def batches(fields: Sequence[str]) -> Sections:
        for field in fields:
            expected = first.schema.field(field).type
            for file in full:
                found = file.schema.field(field).type
                if found != expected and meaning(found) != meaning(expected):
                    raise ValueError(
                        f"{field!r} is {found} in {file.path}, but {expected} in {first.path}"
                    )
        return (section for file in full for section in file.sections(fields))

    def sections(field: str) -> Sections:
        return ((chunk.column(field) for chunk in section) for section in batches([field]))

    for file in full:
        if sorted(file.schema.names) != sorted(first.schema.names):
            raise ValueError(
                f"{file.path} has the columns {file.schema.names}, "
                f"but {first.path} has {first.schema.names}"
            )
    rows, decoding = [file.rows for file in opened], None
    if full and all(file.is_copied for file in full):
        size = sum(map(os.path.getsize, paths)) // -(-len(first.schema) // MOST_FIELDS)
        threads = min(file.most_threads for file in full) if size > _FEWEST_THREADED_BYTES else 1
        decoding = Decoding(sum(rows), threads, batches)
    return _columns(source, first.reason, first.schema, sections, decoding), rows


def _watch_chunks(name: str, column: Any, maps: MemoryMaps) -> Iterator[Chunk]:
    """Those of a column that the user has opened, whose file may have shrunk since."""
    with open(os.memfd_create("probe"), "wb", buffering=0) as probe:
        for chunk in numbered(name, getattr(column, "chunks", [column])):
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
        rows = min(rows_in_block(len(table), table[column].nbytes), 4096)
        blocks = dataset.with_format("arrow").select_columns([column]).iter(rows)
        return [numbered(name, (block[column].combine_chunks() for block in blocks))]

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
