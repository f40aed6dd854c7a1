"""JAX's account, from the hook that it calls after each jitted function, for its NaN checks.

A step is a call of a function that the job has jitted. JAX has no notion of weights, so roles go by
the names of that function's arguments and of the fields within them.
"""

from __future__ import annotations

import collections
import importlib
import inspect
import re
from collections.abc import Iterator
from types import ModuleType, SimpleNamespace
from typing import Any

from brim import _native
from brim._frameworks import patching
from brim._frameworks.accounts import account, xla
from brim._frameworks.accounts.account import Figure, Role

_LIBRARIES = ("jax", "jaxlib", "optax")
# The first that matches a word of an array's path.
_ROLES = [
    (Role.OPTIMIZER_STATE, re.compile(r"\b(opt|optim|optimi[sz]er|mu|nu|momentum|velocity)\b")),
    (Role.GRADIENTS, re.compile(r"\b(grads?|gradients?)\b")),
    (Role.WEIGHTS, re.compile(r"\b(params?|parameters|weights?|variables|model|kernel|stats)\b")),
]
_UNTRAINED = re.compile(r"stats|non_trainable|frozen")
_MOST_SHAPES = 256
_MOST_ARRAYS = 4096  # past that, counting them would slow each step


def follow(jax: ModuleType) -> None:
    """Takes JAX once it is imported."""
    account.when_wanted(lambda: _Account(jax).hook())


def _role_of(path: str) -> Role:
    words = path.lower().replace("_", " ")
    return next((role for role, pattern in _ROLES if pattern.search(words)), Role.NONE)


def _keras_variables(function: Any) -> dict[str, tuple[Role, str]]:
    """Keras gives a model's steps their state as lists with no names. These are by place in it."""
    model = getattr(function, "__self__", None)
    if model is None or not hasattr(model, "stateless_call"):
        return {}
    lists = [
        (Role.WEIGHTS, model.trainable_variables, ""),
        (Role.WEIGHTS, model.non_trainable_variables, " (frozen)"),
    ]
    if function.__name__ == "train_step":
        lists.append((Role.OPTIMIZER_STATE, getattr(model.optimizer, "variables", []), ""))
    return {
        f"[{i}][{j}]": (role, variable.path + remark)
        for i, (role, variables, remark) in enumerate(lists)
        for j, variable in enumerate(variables)
    }


class _Account:
    def __init__(self, jax: Any) -> None:
        self._jax = jax
        self._array = importlib.import_module("jax._src.array").ArrayImpl
        self._is_traced = account.is_traced()
        self._counts: collections.Counter[str] = collections.Counter()
        self._arguments: dict[tuple[str, Any], list[tuple[Role, str]]] = {}
        self._parts: dict[tuple[Any, ...], list[tuple[int, int]]] = {}
        self._most = (0, 0)  # the bytes of state, and the batch
        self._batches: set[int] = set()
        self._counts_arrays = True
        self._note_slow_call = account.guarded(self._after_slow_call)

    def hook(self) -> None:
        """The checks for NaNs have the hook while they are on. They clear it whenever they are set
        to off, as within jnp.var, so that must put this one back."""
        api, pjit = (importlib.import_module(f"jax._src.{name}") for name in ("api", "pjit"))
        state, ours = api._post_hook_state, account.guarded(self._after_call)
        api._post_hook_state = SimpleNamespace(  # type: ignore[attr-defined]
            set_global=lambda theirs: state.set_global(theirs or ours),
            set_local=lambda theirs: state.set_local(theirs or ours),
        )
        if state.value is None:
            state.set_global(ours)
        if state.value is None:
            state.set_local(ours)
        if hasattr(pjit, "_run_python_pjit"):
            for name in ("source_info_util", "traceback_util"):
                importlib.import_module(f"jax._src.{name}").register_exclusion(account.PACKAGE)
            patching.apply((pjit, "_run_python_pjit", self._run_slowly), stage=patching.Stage.TRACE)

    def _run_slowly(self, original: patching.Function, /, *given: Any, **more: Any) -> Any:
        """JAX skips the hook for a call that misses its fast path, as each first one does."""
        result = original(*given, **more)
        self._note_slow_call(given, result)
        return result

    def _after_slow_call(self, given: Any, result: Any) -> None:
        _, _, function, *_, args, kwargs = given
        if (executable := result[5]) is not None:
            self._after_call(function, args, kwargs, result[0], executable)

    def _arrays(self, tree: Any) -> list[Any]:
        return [leaf for leaf in self._jax.tree.leaves(tree) if type(leaf) is self._array]

    @staticmethod
    def _relabel(array: Any, label: int) -> None:
        if array.is_deleted():
            return
        is_whole = len(array.sharding.device_set) == 1
        for part in [array] if is_whole else [shard.data for shard in array.addressable_shards]:
            _native.relabel(part.unsafe_buffer_pointer(), label)

    def _after_call(
        self, jitted: Any, args: Any, kwargs: Any, output: Any, executable: Any = None
    ) -> None:
        function = getattr(jitted, "_fun", jitted)
        is_operator = str(getattr(function, "__module__", "")).partition(".")[0] in _LIBRARIES
        if (is_operator and not self._is_traced) or not _native.cards_with_pools():
            return
        outputs = self._arrays(output)
        if not outputs:  # it is being traced
            return
        name = str(getattr(getattr(function, "func", function), "__name__", "a function"))
        line = _native.user_line() if self._is_traced else None
        if self._is_traced:
            label = _native.label(Role.NONE, f"results of {name}", line)
            for array in outputs:
                self._relabel(array, label)
        if not is_operator:
            self._counts[name] += 1
            self._note_arguments(name, jitted, (args, kwargs), outputs, executable)
        if self._is_traced:
            _native.claim(_native.label(Role.ACTIVATIONS, f"temporaries of {name}", line))
        if not is_operator:
            account.note_step(account.name_here(f"call of {name}"), False, held=self._held())

    def _held(self) -> tuple[int, int]:
        """Python runs ahead of the card, and the inputs of the steps in between are no leak."""
        arrays = self._jax.live_arrays() if self._counts_arrays else []
        self._counts_arrays = 0 < len(arrays) <= _MOST_ARRAYS
        return sum(array.nbytes for array in arrays) // len(account.cards()), len(arrays)

    def _describe(self, function: Any, arguments: Any) -> Iterator[tuple[Role, str]]:
        """An argument that is one array, or a few with no telling name, is an input."""
        args, kwargs = arguments
        try:
            names = list(inspect.signature(function).parameters)
        except (TypeError, ValueError):
            names = []
        names += [f"argument {i}" for i in range(len(names), len(args))]
        tree_util = self._jax.tree_util
        for name, value in (*zip(names, args), *sorted(kwargs.items())):
            leaves = tree_util.tree_leaves_with_path(value)
            variables = _keras_variables(function) if name == "state" else {}
            for path, _ in leaves:
                keys = tree_util.keystr(path)
                text = name + re.sub(r"\['(\w+)'\]", r".\1", keys)
                role = _role_of(text) or (Role.INPUTS if len(leaves) <= 4 else Role.NONE)
                yield variables.get(keys) or (role, re.sub(r"(?<=[_.\[])\d+", "*", text))

    def _note_arguments(
        self, name: str, jitted: Any, arguments: Any, outputs: list[Any], executable: Any
    ) -> None:
        leaves, structure = self._jax.tree.flatten(arguments)
        if (name, structure) not in self._arguments:
            if len(self._arguments) == _MOST_SHAPES:
                self._arguments.clear()
            function = getattr(jitted, "_fun", jitted)
            self._arguments[name, structure] = list(self._describe(function, arguments))
        arrays = [
            (leaf, role, holder)
            for leaf, (role, holder) in zip(leaves, self._arguments[name, structure])
            if type(leaf) is self._array
        ]
        if self._is_traced:
            self._label(arrays, outputs)
            key = (name, structure, *(getattr(leaf, "shape", None) for leaf in leaves))
            if key not in self._parts and len(self._parts) < _MOST_SHAPES:
                self._parts[key] = self._find_parts(jitted, arguments, arrays, executable)
            for size, label in self._parts.get(key, ()):
                _native.note_part(size, label)
        self._survey(arrays, outputs, account.is_survey_due(self._counts[name]))

    def _find_parts(
        self, jitted: Any, arguments: Any, arrays: list[tuple[Any, Role, str]], executable: Any
    ) -> list[tuple[int, int]]:
        """The call has just filled JAX's caches. If they miss, the job's code is not run again."""
        args, kwargs = arguments
        try:
            with self._jax.no_tracing(True):
                text = (executable or jitted.lower(*args, **kwargs).compile()).as_text() or ""
        except Exception:
            return []
        weights = {array.size for array, role, _ in arrays if role == Role.WEIGHTS}
        return [
            (part.size, _native.label(part.role, part.holder, part.line))
            for part in xla.largest_parts(text, weights)
        ]

    def _label(self, arrays: list[tuple[Any, Role, str]], outputs: list[Any]) -> None:
        """XLA gives a donated argument's memory to the first free result of its shape."""
        heirs = collections.defaultdict(collections.deque)  # type: ignore[var-annotated]
        for array in outputs:
            heirs[array.shape, array.dtype].append(array)
        for array, role, holder in arrays:
            label = _native.label(role, holder)
            if not array.is_deleted():
                self._relabel(array, label)
            elif alike := heirs[array.shape, array.dtype]:
                self._relabel(alike.popleft(), label)

    def _survey(
        self, arrays: list[tuple[Any, Role, str]], outputs: list[Any], is_due: bool
    ) -> None:
        """Tells of the function with the most state, at its largest batch, on one card."""
        inputs = [array for array, role, _ in arrays if role == Role.INPUTS and array.ndim > 1]
        batch = max(inputs, key=lambda array: array.nbytes).shape[0] if inputs else 0
        if not is_due and batch in self._batches:
            return
        self._batches.add(batch)
        sizes: collections.Counter[Role] = collections.Counter()
        for array, role, _ in arrays:
            sizes[role] += array.nbytes
        state = sum(sizes.values()) - sizes[Role.INPUTS]
        cards = account.cards()
        if len(cards) != 1 or sizes[Role.WEIGHTS] == 0 or (state, batch) < self._most:
            return
        self._most = state, batch
        shapes = {array.shape for array, role, _ in arrays if role != Role.INPUTS}
        renewed = sum(array.nbytes for array in outputs if array.shape in shapes)
        donated = sum(array.nbytes for array, _, _ in arrays if array.is_deleted())
        weights = [(array, path) for array, role, path in arrays if role == Role.WEIGHTS]
        trained = sum(array.nbytes for array, path in weights if not _UNTRAINED.search(path))
        gradients = trained if 2 * renewed > trained else 0
        passing = sizes[Role.INPUTS] + sum(array.nbytes for array in outputs) - renewed
        lasting = max(state + renewed - donated, state, account.live_on(cards[0]) - passing)
        figures = {
            Figure.WEIGHTS: sizes[Role.WEIGHTS],
            Figure.GRADIENTS: gradients,
            Figure.OPTIMIZER_STATE: sizes[Role.OPTIMIZER_STATE],
            Figure.FIXED: lasting + gradients,
            Figure.LEAST: lasting,
            Figure.VARIATION: account.xla_variation(cards[0]),
            Figure.BATCH: batch,
        }
        account.note_figures(cards[0], figures)
