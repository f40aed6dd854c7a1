"""Views the values of pyarrow's arrays as NumPy's."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from brim._data.tables import Array

_SCALARS = "integer", "floating", "boolean", "timestamp", "date", "duration"
_answers: dict[tuple[int, tuple[str, ...]], bool] = {}  # which every chunk asks for again


def is_type(kind: Any, *names: str) -> bool:
    """No type has a name that this version of pyarrow lacks."""
    key = kind.id, names
    if key not in _answers:
        tests = (getattr(sys.modules["pyarrow"].types, f"is_{name}", None) for name in names)
        _answers[key] = any(test(kind) for test in tests if test)
    return _answers[key]


def is_list(kind: Any) -> bool:
    return is_type(kind, "list", "large_list", "fixed_size_list")


def is_text(kind: Any) -> bool:
    return is_type(kind, "string", "large_string", "string_view") or is_type(
        kind, "binary", "large_binary", "binary_view", "fixed_size_binary"
    )


def is_scalar(kind: Any) -> bool:
    return is_scalar(kind.value_type) if is_type(kind, "dictionary") else is_type(kind, *_SCALARS)


def meaning(kind: Any) -> object:
    """Equal for types that give the same batches. Writers choose among those for each file."""
    if is_type(kind, "dictionary"):
        return meaning(kind.value_type)
    if is_list(kind):
        return getattr(kind, "list_size", None), meaning(kind.value_type)
    if is_type(kind, "struct"):
        return [(field.name, meaning(field.type)) for field in kind]
    return "text" if is_text(kind) else kind


def plain(array: Any) -> Any:
    """Without an extension type or a dictionary."""
    array = getattr(array, "storage", array)
    if not is_type(array.type, "dictionary"):
        return array
    values = array.dictionary
    if is_type(values.type, "string_view", "binary_view"):  # of which pyarrow cannot `take`
        values = values.cast(sys.modules["pyarrow"].large_binary())
    return values.take(array.indices)


def _numbers(array: Any) -> Array:
    """As `to_numpy`, for integers or floats with no null. That imports pandas, which is slow."""
    kind = (
        "f"
        if is_type(array.type, "floating")
        else "i"
        if is_type(array.type, "signed_integer")
        else "u"
    )
    size = array.type.bit_width // 8
    data = array.buffers()[1].slice(array.offset * size) if len(array) else b""
    return np.frombuffer(data, f"{kind}{size}", len(array))


def scalars(array: Any) -> Array:
    """For a plain array of a scalar type, with no null."""
    if is_type(array.type, "integer", "floating"):
        return _numbers(array)
    return array.to_numpy(zero_copy_only=False)


def lengths_of(lists: Any) -> Array:
    if is_type(lists.type, "fixed_size_list") or not len(lists):
        return np.full(len(lists), getattr(lists.type, "list_size", 0), np.int64)
    return np.diff(_numbers(lists.offsets)).astype(np.int64, copy=False)


def items_of(lists: Any) -> Any:
    """As `flatten`, for lists with no null. That imports pyarrow.compute, which is slow."""
    if is_type(lists.type, "fixed_size_list") or not len(lists):
        size = getattr(lists.type, "list_size", 0)
        return lists.values.slice(lists.offset * size, len(lists) * size)
    offsets = lists.offsets
    return lists.values[offsets[0].as_py() : offsets[-1].as_py()]


def scratch_bytes(array: Any) -> int:
    """About what it takes to view the array, or to put a record batch's scalars side by side."""
    if hasattr(array, "num_columns"):
        return int(16 * array.num_columns * len(array))
    array = getattr(array, "storage", array)
    kind, rows = array.type, len(array)
    if is_type(kind, "integer", "floating") or not rows:
        return 0
    if is_list(kind):
        return (0 if hasattr(kind, "list_size") else 16 * rows) + scratch_bytes(items_of(array))
    if is_type(kind, "dictionary"):
        values = array.dictionary
        return int(rows * (16 + values.get_total_buffer_size() // max(len(values), 1)))
    if is_type(kind, "string_view", "binary_view"):  # each of which starts with its length
        views = np.frombuffer(array.buffers()[1], np.int32, 4 * rows, 16 * array.offset)
        return 16 * rows + int(views[::4].sum(dtype=np.int64))
    return rows if is_type(kind, "boolean") else 16 * rows


def first_null(array: Any) -> int | None:
    """A row that is null, or that has a null in it."""
    array = plain(array)
    if array.null_count:
        return int(array.is_null().index(True).as_py())
    inner = first_null(items_of(array)) if is_list(array.type) else None
    return (
        None if inner is None else int(np.searchsorted(lengths_of(array).cumsum(), inner, "right"))
    )


def text_of(array: Any) -> tuple[Array, Array]:
    """The bytes of all the strings, and the length of each."""
    array = array.cast(sys.modules["pyarrow"].large_binary())
    _, offsets, data = array.buffers()
    bounds = np.frombuffer(offsets, np.int64)[array.offset : array.offset + len(array) + 1]
    return np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]], np.diff(bounds)
