"""What Parquet and Arrow files have in common."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from brim._data.arrow_chunks import Chunk, Sections
from brim._data.files import Store
from brim._data.libraries import require


class TableFile:
    schema: Any
    rows: int
    is_copied = True  # whatever its columns are
    most_threads = 4  # that have room to decode it
    reason: str  # why a column may have to be copied

    def __init__(self, source: str, path: str, store: Store) -> None:
        """`source` is what the user gave: the path, or a pattern."""
        self._source, self.path, self._store = source, path, store
        self._arrow = require("pyarrow", path)
        with open(path, "rb") as file, self._reading():
            store.watch(path, file.fileno())
            self._open(file.fileno())

    def _open(self, descriptor: int) -> None:
        raise NotImplementedError

    def sections(self, fields: Sequence[str]) -> Sections:
        """Of record batches that have at least these fields."""
        raise NotImplementedError

    def _checked(
        self, fields: Sequence[str], chunks: Iterator[Chunk], expected: int
    ) -> Iterator[Chunk]:
        rows = 0
        with self._reading():
            for chunk in chunks:
                rows += len(chunk.array)
                yield chunk
        if rows != expected:
            raise ValueError(f"{self.path} is damaged: {fields[0]!r} has {rows} of {expected} rows")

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
