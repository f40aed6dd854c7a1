"""Turns whatever the user gives a feed into a table of arrays."""

from __future__ import annotations

import contextlib
import dataclasses
import glob
import io
import itertools
import os
import zipfile
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from brim._data import arrow, formats, frames, hdf5, indexed, lazy_arrays, npy, shards, structure
from brim._data.arrow_chunks import ArrowColumn
from brim._data.arrow_columns import read_columns
from brim._data.columns import Column, Named, converts, table_of
from brim._data.files import FileArray, Store
from brim._data.libraries import is_instance, require
from brim._data.masks import plain_array
from brim._data.memory_maps import MemoryMaps
from brim._data.parts import Joined, Ragged
from brim._data.records.features import Padded
from brim._data.tables import SourceTable, Table


def open_table(data: Any, threads: int | None = None) -> Table:
    store = Store()
    opener = _Opener(store)
    with opener.opened:
        tree = opener.open("data", Column(data))
    shards.check_lined_up(opener.shard_sets)
    leaves = [leaf.origin for _, leaf in structure.flatten(tree, "")]
    columns = [leaf for leaf in leaves if isinstance(leaf, Named)]
    build, watched = structure.builder(tree), list(store.watched.values())
    if len(columns) == len(leaves):
        return table_of(columns, build, watched)
    arrays = table_of(columns, tuple, watched) if columns else None
    return indexed.IndexedTable(leaves, arrays, build, threads)


def open_arrays(data: Any) -> SourceTable:
    """For data with no data set in it."""
    table = open_table(data)
    assert isinstance(table, SourceTable)
    return table


@dataclasses.dataclass
class _Leaf:
    """A column of a batch."""

    origin: Named | indexed.Dataset


@dataclasses.dataclass
class _Member:
    archive: zipfile.ZipFile
    info: zipfile.ZipInfo


def _members(archive: zipfile.ZipFile) -> dict[str, _Member]:
    """The arrays, without the folders, notes and resource forks that an archiver may have added."""
    return {
        info.filename.removesuffix(".npy"): _Member(archive, info)
        for info in archive.infolist()
        if info.filename.endswith(".npy") and not info.filename.startswith("__MACOSX/")
    }


class _Opener:
    def __init__(self, store: Store) -> None:
        self.opened = contextlib.ExitStack()
        self.shard_sets: list[shards.ShardSet] = []
        self._store = store
        self._maps = MemoryMaps(store)

    def open(self, name: str, column: Column) -> Any:
        """The structure of the column's data, with its conversion on every leaf."""
        data, key = column.data, column.key
        if isinstance(data, (str, os.PathLike)):
            name = os.fsdecode(data)
            if glob.has_magic(name) and not os.path.exists(name):
                data, key = self._open_pattern(name, key)
            else:
                data = self._open_path(name)
        data = self._unpack(name, data)
        if key is not None:
            if not isinstance(data, Mapping) or key not in data:
                keys = list(data) if isinstance(data, Mapping) else "only one array"
                raise ValueError(f"{name} has no array named {key!r}: it has {keys}")
            name = f"{name}[{key!r}]"
            data = self._unpack(name, data[key])

        def inner(key: Any, item: Any) -> Any:
            return self.open(f"{name}[{key!r}]", dataclasses.replace(column, data=item, key=None))

        if isinstance(data, Column):
            if converts(column):
                raise ValueError(f"{name} is a Column inside a Column: give one conversion")
            return self.open(name, data)
        if isinstance(data, tuple) and not isinstance(data, FileArray):
            return getattr(data, "_make", tuple)(inner(*item) for item in enumerate(data))
        if isinstance(data, Mapping):
            return {key: inner(key, item) for key, item in self._decode_together(name, data)}
        return self._open_leaf(name, dataclasses.replace(column, data=data))

    def _decode_together(self, name: str, data: Mapping[Any, Any]) -> Iterator[tuple[Any, Any]]:
        """Its items. A run of Arrow columns is read at once, so that threads can share them."""
        for is_arrow, run in itertools.groupby(
            data.items(), lambda item: isinstance(item[1], ArrowColumn)
        ):
            if is_arrow:
                columns = dict(run)
                named = {f"{name}[{key!r}]": column for key, column in columns.items()}
                yield from zip(columns, read_columns(named, self._store))
            else:
                yield from run

    def _open_leaf(self, name: str, column: Column) -> Any:
        if indexed.is_dataset(column.data):
            if converts(column):
                raise TypeError(f"{name} is a data set: convert its samples in __getitem__")
            dataset = indexed.Dataset(name, column.data)
            return dataset.layout.build([_Leaf(dataset)] * len(dataset.layout.columns))
        array = self._open_array(name, column.data)
        if isinstance(array, Ragged):
            values = dataclasses.replace(column, data=array.values)
            return Padded(_Leaf(Named(name, values)), _Leaf(Named(name, Column(array.lengths))))
        return _Leaf(Named(name, dataclasses.replace(column, data=array)))

    def _unpack(self, name: str, data: Any) -> Any:
        """A library's container of arrays as a mapping. Anything else stays as it is."""
        if isinstance(data, np.lib.npyio.NpzFile):
            if data.zip is None:
                raise ValueError(f"{name} is an .npz file that has been closed")
            stream: Any = data.zip.fp
            with contextlib.suppress(AttributeError, io.UnsupportedOperation):  # of no real file
                self._store.watch_open(stream.fileno())
            return _members(data.zip)
        if is_instance(data, "zarr", "Group"):
            return lazy_arrays.ZarrGroup(data)
        return arrow.unpack(name, data, self._maps)

    def _open_pattern(self, pattern: str, key: str | None) -> tuple[Any, str | None]:
        """The shards as one, and the key if it has yet to be looked up."""
        paths = shards.find_shards(pattern)
        if formats.of_path(paths[0]) in (formats.PARQUET, formats.ARROW):
            data, rows = arrow.open_files(pattern, paths, self._store)
        else:
            trees = (self._open_shard(path, key) for path in paths)
            (data, rows), key = shards.join(pattern, paths, trees, self._store), None
        self.shard_sets.append(shards.ShardSet(pattern, paths, rows))
        return data, key

    def _open_shard(self, path: str, key: str | None) -> Any:
        """Its arrays. The library's own file is closed, since there may be thousands."""
        opener = _Opener(self._store)
        with opener.opened:
            tree = opener.open(path, Column(path, key=key))
        leaves = structure.flatten(tree, "")
        return structure.builder(tree)([shards.Leaf(leaf.origin.column.data) for _, leaf in leaves])

    def _open_path(self, path: str) -> Any:
        kind = formats.of_path(path)
        if kind == formats.ZARR:
            return lazy_arrays.open_zarr(path)
        if kind == formats.HDF5:
            require("h5py", path)
            return self.opened.enter_context(hdf5.open_file(path))
        if kind in (formats.PARQUET, formats.ARROW):
            return arrow.open_files(path, [path], self._store)[0]
        stream = self.opened.enter_context(open(path, "rb"))  # noqa: SIM115
        self._store.watch(path, stream.fileno())
        if kind == formats.NPY:
            return npy.open_npy(path, stream, self._store)
        try:
            members = _members(self.opened.enter_context(zipfile.ZipFile(stream)))
        except zipfile.BadZipFile as cause:
            raise ValueError(f"{path} is cut short or damaged: {cause}") from cause
        if not members:
            raise ValueError(
                f"{path} is a zip archive with no .npy file: give what its own library opens"
            )
        return members

    def _open_array(self, name: str, data: Any) -> Any:
        if isinstance(data, (FileArray, Joined, Ragged)):
            return data
        if isinstance(data, ArrowColumn):
            return read_columns({name: data}, self._store)[0]
        if isinstance(data, _Member):
            return npy.open_member(name, data.archive, data.info, self._store)
        if is_instance(data, "h5py", "Dataset"):
            return hdf5.open_dataset(name, data, self._store)
        if is_instance(data, "pandas", "DataFrame"):
            return frames.open_frame(name, data, self._store)
        if is_instance(data, "pandas", "Series"):
            return frames.open_series(name, data)
        if lazy_arrays.is_lazy(data):
            return lazy_arrays.open_array(name, data, self._store)
        if isinstance(data, list):
            raise TypeError(
                f"{name} is a list: give a tuple for several columns, an array for several rows, "
                "or a pattern for several files"
            )
        if isinstance(data, io.IOBase):
            raise TypeError(f"{name} is an open file: give its path")
        if hasattr(data, "__next__"):
            raise TypeError(
                f"{name} is an iterator, which would last one epoch: give a function that makes it"
            )
        array = plain_array(name, data)
        if array.dtype.hasobject and array.ndim == 0:
            raise TypeError(
                f"{name} is a {type(data).__name__}, which NumPy cannot view as an array: "
                "give a path, a table, or a function that returns an iterator"
            )
        return self._maps.open(name, array)
