"""Opens HDF5 files and datasets. Once they are open, the library is not called again."""

from __future__ import annotations

import errno
import importlib
import sys
from types import SimpleNamespace
from typing import Any

from brim._data import files, hdf5_sources
from brim._data.columns import check_array
from brim._data.files import FileArray, OpenFile, Store


def open_file(path: str) -> Any:
    try:
        return importlib.import_module("h5py").File(path, "r")
    except OSError as cause:
        if cause.errno == errno.EAGAIN or "already open for write" in str(cause):
            raise ValueError(f"{path} is open for writing in another process") from cause
        raise ValueError(f"{path} cannot be opened as HDF5: {cause}") from cause


def _stored_part(dataset: Any) -> tuple[int, int] | None:
    """The start and size of its bytes in the file, or of its first chunk's."""
    if dataset.chunks and dataset.id.get_storage_size() and not dataset.file.userblock_size:
        # With a user block, versions of HDF5 count this offset from different places.
        chunk = dataset.id.get_chunk_info(0)
        return chunk.byte_offset, chunk.size
    offset, size = dataset.id.get_offset(), dataset.id.get_storage_size()
    return (offset, size) if size and offset is not None else None


def _watch(dataset: Any, store: Store) -> None:
    """A file that is open for writing changes at least once more, when it is closed."""
    descriptor = dataset.file.id.get_vfd_handle()
    if dataset.file.mode == "r":
        store.watch_open(descriptor)
        return
    dataset.file.flush()
    if part := _stored_part(dataset):
        store.watch_open(descriptor, part)


def open_dataset(name: str, dataset: Any, store: Store) -> Any:
    if not dataset.id.valid:
        raise ValueError(f"{name} belongs to an HDF5 file that has been closed")
    check_array(name, dataset)
    is_one_file = dataset.file.driver == "sec2"
    if is_one_file:
        _watch(dataset, store)
    for path in hdf5_sources.checked_files(name, dataset):
        with open(path, "rb") as stream:
            store.watch(path, stream.fileno())
    # An element may itself be an array, whose axes NumPy puts last.
    like = SimpleNamespace(shape=dataset.shape + dataset.dtype.shape, dtype=dataset.dtype.base)
    numpy_type = sys.modules["h5py"].h5t.py_create(dataset.dtype, logical=True)
    is_plain = (
        is_one_file
        and dataset.id.get_storage_size() == files.size_of(like)
        and dataset.id.get_offset() is not None
        and dataset.id.get_type() == numpy_type
    )
    if not is_plain or dataset.file.mode != "r":
        reason = "is open for writing" if is_plain else "is not stored as one plain array"
        # Whole chunks at a time, or each would be inflated again and again.
        unit = (dataset.chunks or (1,) * dataset.ndim) + dataset.dtype.shape
        return store.copy(
            name, reason, like, unit, lambda tile: [(tile, dataset[tile[: dataset.ndim]])]
        )
    # A new opening, since a duplicate of HDF5's descriptor would keep its lock on the file.
    with open(f"/proc/self/fd/{dataset.file.id.get_vfd_handle()}", "rb") as stream:
        file = OpenFile(stream.fileno())
    strides = files.dense_strides(like.shape, like.dtype)
    return store.place(
        name, FileArray(file, dataset.id.get_offset(), like.shape, strides, like.dtype)
    )
