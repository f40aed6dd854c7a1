"""Finds the fields of a FlatBuffer that something else has verified."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np

from brim._data.tables import Array


class FlatTable:
    """Fields are numbered as in their schema, where a union counts twice. Absent ones are zero."""

    def __init__(self, data: Any, pointer: int | None = 0) -> None:
        self._data, self.start = data, 0
        self._places: tuple[int, ...] = ()
        if pointer is not None:
            self.start = pointer + self._read("<I", pointer)
            vtable = self.start - self._read("<i", self.start)
            count = max(self._read("<H", vtable) // 2 - 2, 0)
            self._places = struct.unpack_from(f"<{count}H", data, vtable + 4)

    def _read(self, code: str, place: int) -> int:
        return int(struct.unpack_from(code, self._data, place)[0])

    def place(self, field: int) -> int | None:
        distance = self._places[field] if field < len(self._places) else 0
        return self.start + distance if distance else None

    def number(self, field: int, code: str) -> int:
        place = self.place(field)
        return 0 if place is None else self._read(code, place)

    def table(self, field: int) -> FlatTable:
        return FlatTable(self._data, self.place(field))

    def vector(self, field: int, width: int) -> Array:
        """A view of its elements, each as `width` int64s."""
        place = self.place(field)
        if place is None:
            return np.empty((0, width), "<i8")
        start = place + self._read("<I", place)
        return np.ndarray((self._read("<I", start), width), "<i8", self._data, start + 4)
