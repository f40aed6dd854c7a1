"""Makes one column of many arrays. Each stays where it is, or is copied if it would not last."""

from __future__ import annotations

import array
import collections
import dataclasses
import os
import tempfile
import threading
from typing import IO, Any, NamedTuple

import numpy as np

from brim import _native
from brim._data.files import Store, dense_strides
from brim._data.tables import Array, pack


class MappedFile:
    """All of a file that is not empty. It holds no descriptor, so there can be thousands."""

    def __init__(self, name: str, descriptor: int) -> None:
        size = os.fstat(descriptor).st_size
        try:
            address, self._mapping = _native.file_map(descriptor, size)
        except OSError as cause:
            raise OSError(cause.errno, f"{name} cannot be mapped: {cause.strerror}") from cause
        self.addresses = range(address, address + size)
        self.__array_interface__ = {"data": (address, True), "shape": (size,), "typestr": "u1"}


@dataclasses.dataclass(frozen=True)
class Joined:
    """A row-major array in parts, as src/feed/parts.h describes it."""

    dtype: Any
    shape: tuple[int, ...]
    firsts: Array
    addresses: Array
    mappings: frozenset[range]
    owners: Any  # of the memory
    offsets: Joined | None = None  # in one part
    is_text: bool = False
    pitch: int = 0  # from one item to the next, if there is more between them

    @property
    def strides(self) -> tuple[int, ...]:
        first, *others = dense_strides(self.shape, self.dtype)
        return self.pitch or first, *others

    def field(self, key: str) -> Joined:
        """Of an array of structures."""
        dtype, offset = self.dtype.fields[key]
        addresses, pitch = self.addresses + offset, self.dtype.itemsize
        return dataclasses.replace(self, dtype=dtype, addresses=addresses, pitch=pitch)

    @property
    def rows(self) -> int:
        return self.offsets.shape[0] - 1 if self.offsets else self.shape[0]

    def describe(self) -> tuple[object, ...]:
        """The parts as the binding takes them. There are a few buckets for each."""
        items = self.shape[0]
        shift = max((items // len(self.firsts)).bit_length() - 1, 0)
        bounds = np.arange((items >> shift) + 2) << shift
        buckets = np.searchsorted(self.firsts, bounds, "right") - 1
        mappings = pack([(each.start, len(each)) for each in self.mappings])
        offsets = int(self.offsets.addresses[0]) if self.offsets else 0
        parts = pack(self.firsts), pack(self.addresses), pack(buckets)
        return *parts, shift, mappings, offsets, self.rows, self.is_text


@dataclasses.dataclass(frozen=True)
class Ragged:
    """Rows of varying length."""

    values: Joined
    lengths: Joined


class Part(NamedTuple):
    """An array that will last."""

    rows: int
    place: int  # an address, or for a copy its offset in `owner`
    size: int
    owner: Any  # keeps the memory,
    mapping: range | None = None  # which may be in the mapping of a file


def borrowed(values: Array, owner: Any, mapping: range | None) -> Part:
    return Part(len(values), values.ctypes.data, values.nbytes, owner, mapping)


class Copies:
    """Bytes end to end: in memory while the store admits them, and then in a temporary file."""

    def __init__(self, source: str, reason: str, store: Store) -> None:
        self._source, self._reason, self._store = source, reason, store
        self._file: IO[bytes] | None = None
        self._loaded = bytearray()
        self.size = 0

    def add(self, data: memoryview, may_load: bool) -> int:
        """Returns the offset."""
        offset = self.size
        self.size += len(data)
        if may_load and not self._file and self._store.admits(len(data)):
            self._loaded += data
        elif data:
            self._write(offset - len(self._loaded), data)
        return offset

    def _write(self, offset: int, data: memoryview) -> None:
        """What is loaded, and then `data`."""
        folder, what = tempfile.gettempdir(), f"{self._source} {self._reason}"
        if not self._file and self._store.announced.setdefault(self._source, self) is self:
            _native.say(f"{what}, so it is read from a copy in {folder}")
        try:
            self._file = self._file or tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
            # This is quicker than for the write to find room block by block.
            os.posix_fallocate(self._file.fileno(), offset, self.size - offset)
            self._file.writelines([self._loaded, data])
            self._file.flush()
        except OSError as cause:
            message = (
                f"{what}, and {folder} has no room for a copy: set TMPDIR to a folder that has"
            )
            raise OSError(cause.errno, message) from cause
        self._loaded = bytearray()

    def finish(self) -> MappedFile | bytearray:
        if not self._file:
            return self._loaded
        with self._file:
            return MappedFile(self._source, self._file.fileno())


class Joiner:
    """Takes row-major arrays of one type and one shape of row.

    `source` and `reason` make the sentence that says why some are copied to a file.
    """

    def __init__(self, source: str, reason: str, store: Store) -> None:
        # Each thread has its own, since a file takes one write at a time.
        self._copies: dict[int, Copies] = collections.defaultdict(
            lambda: Copies(source, reason, store)
        )
        self._firsts = array.array("q", [0])
        self._places = array.array("q")
        self._owners: list[Any] = []
        self._end = 0  # of the last part
        self._mappings: set[range] = set()

    def append(self, part: Part) -> None:
        if not part.rows:
            return
        if not self._owners or part.owner is not self._owners[-1] or part.place != self._end:
            self._firsts.append(self._firsts[-1])
            self._places.append(part.place)
            self._owners.append(part.owner)
        self._firsts[-1] += part.rows
        self._end = part.place + part.size
        self._mappings.update([part.mapping] if part.mapping else [])

    def copy(self, values: Array) -> None:
        self.append(self.copied(values))

    def copied(self, values: Array, may_load: bool = True) -> Part:
        """To be appended later. Several threads may call this at once."""
        data = np.ascontiguousarray(values).reshape(-1).view(np.uint8).data
        copies = self._copies[threading.get_ident()]
        return Part(len(values), copies.add(data, may_load), len(data), copies)

    def finish(self, dtype: Any, row_shape: tuple[int, ...]) -> Joined:
        stored = {id(copies): copies.finish() for copies in self._copies.values()}
        self._mappings.update(s.addresses for s in stored.values() if isinstance(s, MappedFile))
        arrays = {key: np.asarray(each) for key, each in stored.items()}
        bases = {key: each.ctypes.data for key, each in arrays.items()}
        starts = np.array([bases.get(id(owner), 0) for owner in self._owners], np.int64)
        owners = {id(owner): arrays.get(id(owner), owner) for owner in self._owners}
        shape, firsts = (self._firsts[-1], *row_shape), np.array(self._firsts, np.int64)
        addresses = starts + np.array(self._places, np.int64)
        return Joined(dtype, shape, firsts, addresses, frozenset(self._mappings), owners)
