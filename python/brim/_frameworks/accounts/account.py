"""What the frameworks' accounts share."""

from __future__ import annotations

import enum
import functools
import os
import sysconfig
from collections.abc import Callable
from typing import Any, TypeVar, cast

from brim import _native, _pressure
from brim._frameworks.adapting import has_shim

_Hook = TypeVar("_Hook", bound=Callable[..., None])

PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep


class Role(enum.IntEnum):
    """As brim_role."""

    NONE = 0
    WEIGHTS = 1
    GRADIENTS = 2
    OPTIMIZER_STATE = 3
    ACTIVATIONS = 4
    INPUTS = 5


class Figure(enum.IntEnum):
    """As brim_figure_kind."""

    WEIGHTS = 0
    GRADIENTS = 1
    OPTIMIZER_STATE = 2
    FIXED = 3
    LEAST = 4
    BATCH = 5
    SLACK = 6
    DEMAND = 7
    GRADIENT_SIZE = 8
    VARIATION = 9


def is_traced() -> bool:
    return bool(os.environ.get("BRIM_TRACE"))


def libraries() -> tuple[str, ...]:
    """A path with one of these in it is not the user's."""
    standard = sysconfig.get_path("stdlib") + os.sep
    generated = ("<frozen ", "<eval_with_key>", "/torchinductor_", "/__autograph_generated_file")
    return ("/site-packages/", "/dist-packages/", standard, PACKAGE, *generated)


def when_wanted(start: Callable[[], object]) -> None:
    """Calls `start` now if the job is traced, and else when it first overflows."""

    @functools.cache
    def start_once() -> None:
        try:
            _native.set_libraries(libraries(), os.path.join(os.getcwd(), ""))
            start()
        except Exception as cause:
            _give_up(cause)

    if not has_shim():
        return
    if is_traced():
        start_once()
    else:
        _pressure.subscribers.append(lambda overflows: start_once() if overflows else None)


def _give_up(cause: Exception) -> None:
    _native.say(f"brim cannot follow this job's steps, so it will say less of them: {cause!r}")


def guarded(hook: _Hook) -> _Hook:
    """A hook that fails is dropped, and the job goes on."""
    has_failed = False

    @functools.wraps(hook)
    def call(*args: Any) -> None:
        nonlocal has_failed
        if not has_failed:
            try:
                hook(*args)
            except Exception as cause:
                has_failed = True
                _give_up(cause)

    return cast(_Hook, call)


def cards() -> list[int]:
    mask = _native.cards_with_pools()
    return [card for card in range(mask.bit_length()) if mask >> card & 1]


def live_on(card: int) -> int:
    return _native.stats(card)["in_use"]


def xla_variation(card: int) -> int:
    """In percent. The further a job is from fitting, the more XLA may have recomputed that it will
    keep at a batch that fits."""
    stats = _native.stats(card)
    return min(max(round(45 * (1 - stats["limit"] / max(stats["peak"], 1))), 6), 22)


def name_here(what: str) -> str:
    """As "call of predict at serve.py:12"."""
    line = _native.user_line()
    return f"{what} at {line}" if line else what


def note_step(
    name: str,
    is_update: bool,
    measure: Callable[[int], tuple[int, int]] | None = None,
    held: tuple[int, int] = (0, 0),
) -> None:
    """Each of the last two gives live bytes and tensors. `measure` stands in for the pool's figures
    of a card, and `held` also for a trace's."""
    _native.mark_step(is_update, name, *held)
    for card in cards():
        if _native.overflow_state(card)["is_overflowing"]:
            _native.note_step(card, name, *(measure(card) if measure else held))


def note_figures(card: int, figures: dict[Figure, int]) -> None:
    for kind, value in figures.items():
        _native.note_figure(card, kind, value)


def is_survey_due(count: int) -> bool:
    """Weights and optimizer state seldom change their place, so they are looked at ever less."""
    return count & (count - 1) == 0
