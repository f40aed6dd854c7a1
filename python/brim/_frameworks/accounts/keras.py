"""The account of Keras on TensorFlow. A step is a training batch, or a call of fit, evaluate or
predict. On other backends those frameworks' own accounts serve."""

from __future__ import annotations

import ctypes
import math
import sys
import traceback
import weakref
from collections.abc import Iterable, Iterator
from functools import partial
from types import ModuleType
from typing import Any

from brim import _native
from brim._frameworks import patching
from brim._frameworks.accounts import account
from brim._frameworks.accounts.account import Figure, Role

# Grappler swaps activations out to fit the card, and differently in each run. Their peak comes out
# between a fifth lower and a seventh higher than without it.
_SWAPPING_PERCENT = 25
_followed: set[object] = set()


def follow(keras: ModuleType) -> None:
    """Takes `keras` or `tf_keras`, once imported."""

    def start() -> None:
        if keras.backend.backend() == "tensorflow" and keras.Model not in _followed:
            _followed.add(keras.Model)
            _Account(sys.modules["tensorflow"]).hook(keras)

    account.when_wanted(start)


def _uses_xla(model: Any) -> bool:
    return getattr(model, "jit_compile", None) is True


class _Account:
    def __init__(self, tf: Any) -> None:
        self._tf = tf
        self._is_traced = account.is_traced()
        self._counts: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        self._figures: dict[Figure, int] = {}
        self._most_fixed: dict[int, int] = {}
        self._note_batch = account.guarded(self._measure_batch)
        self._note_sizes = account.guarded(self._tell_gradient_sizes)
        self._note_step = account.guarded(self._end_step)

    def hook(self, keras: Any) -> None:
        batches = [
            (keras.callbacks.CallbackList, f"on_{kind}_batch_end", partial(self._end_batch, kind))
            for kind in ("train", "test", "predict")
        ]
        calls = [
            (keras.Model, name, partial(self._call, name))
            for name in ("fit", "evaluate", "predict")
        ]
        patching.apply(*batches, *calls, stage=patching.Stage.TRACE)
        if self._is_traced:
            begin = (keras.callbacks.CallbackList, "on_train_batch_begin", self._begin_batch)
            patching.apply(begin, stage=patching.Stage.TRACE)

    def _begin_batch(
        self, original: patching.Function, callbacks: Any, /, *args: Any, **kwargs: Any
    ) -> Any:
        self._note_sizes(getattr(callbacks, "model", None))
        return original(callbacks, *args, **kwargs)

    def _tell_gradient_sizes(self, model: Any) -> None:
        """Outside XLA each gradient is a block, which only its size tells from an activation."""
        if model is None or not account.is_survey_due(self._counts.get(model, 0)):
            return
        sizes = {self._count([each]) for each in model.trainable_weights} - {0}
        for card in account.cards():
            for size in [0] if _uses_xla(model) else sizes:
                _native.note_figure(card, Figure.GRADIENT_SIZE, size)

    def _end_batch(
        self, kind: str, original: patching.Function, callbacks: Any, /, *args: Any, **kwargs: Any
    ) -> Any:
        self._note_batch(getattr(callbacks, "model", None), kind == "train")
        if kind == "train":
            self._note_step("batch of fit", True)
        return original(callbacks, *args, **kwargs)

    def _call(self, name: str, original: patching.Function, /, *args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        self._note_step(f"call of {name}", False)
        return result

    @staticmethod
    def _end_step(what: str, is_update: bool) -> None:
        account.note_step(account.name_here(what), is_update)

    def _measure_batch(self, model: Any, trains: bool) -> None:
        """All that is live between batches is fixed: a data set on the card may be most of it."""
        cards = account.cards()
        if model is None or not cards:
            return
        count = self._counts[model] = self._counts.get(model, 0) + 1
        if account.is_survey_due(count) or (trains and not self._figures[Figure.GRADIENTS]):
            self._survey(model, trains)
        if self._is_traced:
            label = _native.label(Role.GRADIENTS, "the step's gradients")
            _native.note_part(trains * self._figures[Figure.GRADIENTS], label)
            _native.claim(0)
        for card in cards:
            fixed = account.live_on(card) + trains * self._figures[Figure.GRADIENTS]
            if fixed > self._most_fixed.get(card, 0):
                self._most_fixed[card] = fixed
                account.note_figures(card, {**self._figures, Figure.FIXED: fixed})

    def _survey(self, model: Any, trains: bool) -> None:
        variables = getattr(getattr(model, "optimizer", None), "variables", [])
        state = variables if isinstance(variables, list) else variables()
        uses_xla = _uses_xla(model)
        if self._is_traced:
            self._label(model.weights, Role.WEIGHTS, uses_xla)
            self._label(state, Role.OPTIMIZER_STATE, uses_xla)
        variation = max(map(account.xla_variation, account.cards()))
        self._figures = {
            Figure.BATCH: self._find_batch() if trains else 0,
            Figure.VARIATION: variation if uses_xla else _SWAPPING_PERCENT,
            Figure.WEIGHTS: self._count(model.weights),
            Figure.GRADIENTS: trains * self._count(model.trainable_weights),
            Figure.OPTIMIZER_STATE: self._count(each for each in state if len(each.shape) > 0),
        }

    def _find_batch(self) -> int:
        """Or 0. The hooks may be younger than the call of fit, so they look in its frame."""
        frames = (frame for frame, _ in traceback.walk_stack(None))
        names = next((frame.f_locals for frame in frames if frame.f_code.co_name == "fit"), {})
        spec = self._tf.nest.flatten(getattr(names.get("iterator"), "element_spec", None))[0]
        has_rows = isinstance(spec, self._tf.TensorSpec) and spec.shape.rank
        return int((has_rows and spec.shape[0]) or names.get("batch_size") or 0)

    def _floats(self, variables: Iterable[Any]) -> Iterator[tuple[str, Any]]:
        for variable in variables:
            own = getattr(variable, "_value", variable)
            if isinstance(own, self._tf.Variable) and own.dtype.is_floating:
                yield getattr(variable, "path", variable.name).removesuffix(":0"), own

    def _count(self, variables: Iterable[Any]) -> int:
        return sum(math.prod(own.shape) * own.dtype.size for _, own in self._floats(variables))

    def _label(self, variables: Iterable[Any], role: Role, uses_xla: bool) -> None:
        """Outside XLA, reading a variable that has had a sparse access would copy all of it."""
        for name, own in self._floats(variables):
            if uses_xla or "embed" not in name:
                for part in getattr(own, "values", [own]):
                    _native.relabel(self._address(part), _native.label(role, name))

    def _address(self, variable: Any) -> int:
        with self._tf.device(variable.device):
            value = self._tf.raw_ops.ReadVariableOp(resource=variable.handle, dtype=variable.dtype)
        capsule = self._tf.experimental.dlpack.to_dlpack(value)
        return ctypes.c_size_t.from_address(_capsule_pointer(capsule, b"dltensor")).value


_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
