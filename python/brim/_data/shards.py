"""Joins the files that a pattern matches into one array, or into one dict of them."""

from __future__ import annotations

import dataclasses
import errno
import glob
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from brim._data import files, patterns, structure
from brim._data.files import FileArray, Store
from brim._data.parts import Joiner, MappedFile, borrowed


class ShardSet(NamedTuple):
    pattern: str
    paths: Sequence[str]
    rows: Sequence[int]  # in each


@dataclasses.dataclass
class Leaf:
    """An array of one shard."""

    array: Any


def _words(path: str) -> list[Any]:
    """Text and numbers in turn."""
    return [int(word) if i % 2 else word for i, word in enumerate(re.split(r"([0-9]+)", path))]


def find_shards(pattern: str) -> list[str]:
    """In natural order, in which x-2 comes before x-10."""
    paths = glob.glob(pattern, recursive=True)
    if not paths:
        raise FileNotFoundError(errno.ENOENT, "no file matches", pattern)
    # A zarr array is a folder, and is a shard only where no file is.
    return sorted(patterns.find_files(pattern) or paths, key=_words)


def _numbers(paths: Sequence[str]) -> list[int]:
    """Each path's value of the first number that is not the same in all."""
    columns = zip(*(_words(path)[1::2] for path in paths))
    return next((list(column) for column in columns if len(set(column)) > 1), [])


def check_lined_up(sets: Sequence[ShardSet]) -> None:
    for one, other in zip(sets, sets[1:]):
        fault = _difference(one, other)
        if fault:
            raise ValueError(f"{one.pattern} and {other.pattern} do not line up: {fault}")


def _difference(one: ShardSet, other: ShardSet) -> str | None:
    if len(one.paths) != len(other.paths):
        return f"they match {len(one.paths)} and {len(other.paths)} files"
    numbers = _numbers(one.paths), _numbers(other.paths)
    # Sets with no number in common are named in different ways.
    if not set(numbers[0]).isdisjoint(numbers[1]):
        for path, other_path, number, other_number in zip(one.paths, other.paths, *numbers):
            if number != other_number:
                return f"{path} would go with {other_path}"
    for path, other_path, rows, other_rows in zip(one.paths, other.paths, one.rows, other.rows):
        if rows != other_rows:
            return f"{path} has {rows} rows, and {other_path} has {other_rows}"
    return None


def _outline(arrays: dict[str, Any]) -> dict[str, str]:
    return {key: f"rows of {each.dtype} {each.shape[1:]}" for key, each in sorted(arrays.items())}


def _in_words(arrays: dict[str, Any]) -> str:
    return ", ".join(f"{key} {text}".strip() for key, text in _outline(arrays).items())


def join(
    pattern: str, paths: Sequence[str], trees: Iterable[Any], store: Store
) -> tuple[Any, list[int]]:
    """Takes each shard's structure of leaves. Returns the same of columns, and each shard's rows.

    An empty shard may have any type and shape, as `np.save(path, [])` gives it.
    """
    rows: list[int] = []
    joiners: dict[str, Joiner] = {}
    for path, tree in zip(paths, trees):
        arrays = {key: leaf.array for key, leaf in structure.flatten(tree, "")}
        counts = {array.shape[0] for array in arrays.values()} or {0}
        if len(counts) > 1:
            raise ValueError(f"the arrays of {path} have {min(counts)} to {max(counts)} rows")
        if not all(isinstance(array, (np.ndarray, FileArray)) for array in arrays.values()):
            raise ValueError(f"{pattern} matches files of different formats, such as {path}")
        if not any(rows):
            first, like, build = path, arrays, structure.builder(tree)
            joiners = {key: Joiner(pattern, "is not in row-major order", store) for key in arrays}
        rows.append(counts.pop())
        if rows[-1] and _outline(arrays) != _outline(like):
            raise ValueError(f"{path} has {_in_words(arrays)}, but {first} has {_in_words(like)}")
        for key, array in arrays.items() if rows[-1] else ():
            _add(joiners[key], path, array)
    return build(
        [joiners[key].finish(each.dtype, each.shape[1:]) for key, each in like.items()]
    ), rows


def _add(joiner: Joiner, path: str, array: Any) -> None:
    mapping = None
    if isinstance(array, FileArray):
        mapped = MappedFile(path, array.file.descriptor)
        mapping = mapped.addresses
        array = np.ndarray(
            array.shape, array.dtype, np.asarray(mapped), array.offset, array.strides
        )
    if array.flags.c_contiguous:
        joiner.append(borrowed(array, array, mapping))
        return
    step = files.BLOCK_BYTES // array[:1].nbytes + 1
    for start in range(0, len(array), step):
        joiner.copy(array[start : start + step])
