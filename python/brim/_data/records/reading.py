"""brim.TFRecords."""

from __future__ import annotations

import functools
import itertools
import operator
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from brim import _native
from brim._data.base import BaseFeed, Shard, _whole
from brim._data.patterns import Pattern, find_files
from brim._data.records.features import Feature, Padded, describe, fields_of, shape_from
from brim._data.structure import Build, builder, flatten
from brim._data.tables import SourceTable

_WINDOW_BYTES = 24 << 20  # for compressed files that are not copied, unless the user gives one


class TFRecords(BaseFeed):
    """Batches of the `Example` or `SequenceExample` records in plain, GZIP or ZLIB files.

    `pattern` is a path, a glob pattern, or a list of them. A batch is a dict of the `features`,
    which are inferred if none are given; or it has the form of `structure`, a nest of their names
    such as `("image", "label")`.

    Opening checks every file's framing, which for compressed files means a pass over them;
    `check=False` puts that off. Damage is an error unless `skip_damaged` is set. All records are
    shuffled together, compressed ones from an inflated copy under TMPDIR. With a `shuffle_window`
    there is no copy: the files are shuffled, and then the records within so many bytes.
    """

    def __init__(
        self,
        pattern: Pattern | Iterable[Pattern],
        features: Mapping[str, Feature] | None = None,
        batch_size: int = 32,
        *,
        structure: Any = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_remainder: bool = False,
        shard: Shard = None,
        device: str | None = None,
        threads: int | None = None,
        check: bool = True,
        skip_damaged: bool = False,
        shuffle_window: int | None = None,
        max_record_bytes: int = 2**30,
    ) -> None:
        if features is not None and not (isinstance(features, Mapping) and features):
            raise TypeError(f"features must map names to brim.Feature, or be None: {features!r}")
        self._files = find_files(pattern)
        if shuffle_window is not None:
            shuffle_window = _whole("shuffle_window", shuffle_window, 1)
        self._given_window = shuffle_window
        self._window = shuffle_window or (None if shuffle else _WINDOW_BYTES)
        limit = _whole("max_record_bytes", max_record_bytes, 1, 2**31)
        check = check or skip_damaged
        # Each of several ranks would copy all the records, to read only its own.
        self._tries_copy = check and not (shuffle or shuffle_window) and shard is None
        opening = functools.partial(self._open, features, structure, skip_damaged, limit, check)
        table = None
        try:
            table = opening()
        except MemoryError as error:
            # Ranks that read in different ways would not share the rows out between them.
            if self._window or shard is not None:
                raise
            _native.say(
                f"only {_WINDOW_BYTES >> 20} MiB of records are shuffled at a time: {error}"
            )
            self._window = _WINDOW_BYTES
        table = table or opening()
        self._originals = table
        if copy := _native.records_copy(table.source):
            table = SourceTable(copy, table.fields, table.build)
        super().__init__(
            table,
            batch_size,
            shuffle=shuffle,
            seed=seed,
            drop_remainder=drop_remainder,
            shard=shard,
            device=device,
            threads=threads,
        )
        messages = _listed(_native.records_skipped, table.source)
        self._skipped = [message.decode(errors="replace") for message in messages]
        if self._skipped:
            count, first = len(self._skipped), self._skipped[0]
            warnings.warn(f"skipping damage in {count} place(s), first {first}", stacklevel=2)

    @property
    def files(self) -> list[str]:
        """The absolute paths, in the order of an epoch that is not shuffled."""
        return list(self._files)

    @property
    def features(self) -> dict[str, Feature]:
        """As given, or as inferred."""
        return dict(self._features)

    @property
    def skipped(self) -> list[str]:
        """A message for each place that `skip_damaged` passes over."""
        return list(self._skipped)

    def _open(
        self,
        features: Mapping[str, Feature] | None,
        structure: Any,
        skip_damaged: bool,
        limit: int,
        check: bool,
    ) -> SourceTable:
        source = _native.records_open(
            tuple(map(os.fsencode, self._files)),
            tuple(itertools.starmap(describe, (features or {}).items())),
            skip_damaged,
            limit,
            self._window or 0,
        )
        self._is_compressed = _native.records_any_compressed(source)
        if self._tries_copy:
            _native.records_try_copy(source)
        if check and self._is_compressed and not features:
            _native.source_count(source)  # which inflates what they are inferred from
        _native.records_plan_columns(source)
        self._features = dict(features or _inferred(source))
        fields = [field for feature in self._features.values() for field in fields_of(feature)]
        table = SourceTable(source, fields, _arranger(self._features, structure))
        if check:
            table.count()
            table.is_sequential = False  # its length costs nothing now
        return table

    def _with(self, **changes: Any) -> TFRecords:
        """A copy that depends on free room must not decide the order, as in a scattered part."""
        other = super()._with(**changes)
        if other._plan.part and other._plan.part.scattered:
            other._table = self._originals
        return other

    def _settings(self) -> dict[str, Any]:
        return {**super()._settings(), "files": len(self._files)}

    def _mixing(self) -> dict[str, Any]:
        return {"shuffle_window": self._window}

    def _has_order_of(self, state: Mapping[str, Any]) -> bool:
        saved, part = state.get("shuffle_window"), self._plan.part
        is_as_stored = not (self._plan.shuffle or (part and part.scattered))
        if saved == self._window or is_as_stored or not self._is_compressed:
            return True
        if self._given_window:
            raise ValueError(
                f"the state was saved with shuffle_window={saved}, but this feed has {self._window}"
            )
        return False


def _listed(item: Any, source: object) -> list[Any]:
    items = map(functools.partial(item, source), itertools.count())
    return list(itertools.takewhile(bool, items))


def _inferred(source: object) -> dict[str, Feature]:
    features = {}
    for name, dtype, is_variable, lengths in _listed(_native.records_inferred, source):
        shape = shape_from(is_variable, lengths)
        default = None if not is_variable else b"" if dtype == "string" else 0
        features[name.decode(errors="surrogateescape")] = Feature(dtype, shape, default)
    return features


def _arranger(features: Mapping[str, Feature], structure: Any) -> Build:
    """Makes what the user gets of a batch's columns."""
    pickers: dict[str, Build] = {}
    column = 0
    for name, feature in features.items():
        count = len(fields_of(feature))
        pickers[name] = (
            functools.partial(_padded, column, count) if count > 1 else operator.itemgetter(column)
        )
        column += count
    if structure is None:
        if column == len(features):
            return lambda columns: dict(zip(pickers, columns))
        return lambda columns: {name: pick(columns) for name, pick in pickers.items()}

    leaves = flatten(structure, "structure")
    for place, name in leaves:
        if not isinstance(name, str) or name not in pickers:
            raise ValueError(f"{place} is {name!r}, but the features are {list(features)}")
    chosen, build = [pickers[name] for _, name in leaves], builder(structure)
    return lambda columns: build([pick(columns) for pick in chosen])


def _padded(first: int, count: int, columns: Sequence[Any]) -> Padded:
    lengths = columns[first + 1] if count == 2 else _padded(first + 1, count - 1, columns)
    return Padded(columns[first], lengths)
