"""PyTorch's account, from its global hooks on modules and optimizers.

Hooks on single modules would be pickled with them. A step is an optimizer's step, or else a call of
a module that is within no other.
"""

from __future__ import annotations

import atexit
import collections
import functools
import gc
import importlib
import sys
import threading
import warnings
import weakref
from collections.abc import Iterable, Iterator
from types import FrameType, ModuleType
from typing import Any

from brim import _native
from brim._frameworks.accounts import account
from brim._frameworks.accounts.account import Figure, Role
from brim._frameworks.accounts.torch_demand import Demand
from brim._frameworks.torch import offload

_MOST_MODULES = 1 << 16
_FEW_MODELS = 64  # a survey takes in all of them


def follow(torch: ModuleType) -> None:
    """Takes PyTorch once it is imported. Nothing here starts CUDA."""
    if getattr(getattr(torch, "version", None), "cuda", None):
        start = functools.partial(_Account, torch)
        account.when_wanted(lambda: torch.cuda._lazy_call(account.guarded(lambda: start().hook())))
        # An import alone says nothing: the job may be CuPy's or JAX's.
        torch.cuda._lazy_call(_native.expect_steps)


def _named_modules(module: Any, name: str, seen: set[int]) -> Iterator[tuple[str, Any]]:
    """The like layers of a stack share a name, with * for their number."""
    if id(module) in seen:
        return
    seen.add(id(module))
    yield name, module
    children = list(module.named_children())
    is_stack = len(children) > 1 and len({type(child) for _, child in children}) == 1
    for key, child in children:
        shown = "*" if is_stack and key.isdigit() else key
        yield from _named_modules(child, f"{name}.{shown}", seen)


def _keras_variables(owner: Any, kind: str) -> list[tuple[Any, str]]:
    """Keras keeps tensors in variables of its own, and its optimizers are none of PyTorch's."""
    return [(variable.value, variable.path) for variable in getattr(owner, kind, ())]


def _is_keras(model: Any) -> bool:
    return hasattr(type(model), "stateless_call")


def _callers(frame: FrameType | None) -> Iterator[Any]:
    while frame is not None:
        yield frame.f_code
        frame = frame.f_back


class _Scopes(threading.local):
    def __init__(self) -> None:
        self.open: list[tuple[int, int]] = []  # the ids of modules and optimizers, and their labels


class _Account:
    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._is_traced = account.is_traced() and _native.start_trace()
        self._scopes = _Scopes()
        self._inner: dict[int, int] = {}  # the labels of modules within others, by id
        self._models: dict[int, Any] = {}  # weak references to those within none
        self._optimizers: weakref.WeakSet[Any] = weakref.WeakSet()
        self._counts: collections.Counter[int] = collections.Counter()
        self._names: dict[int, str] = {}  # of parameters
        self._awaits_batch = self._is_training = False
        self._batch = (False, 0)  # the largest, of training if there is any
        self._besides: dict[int, int] = {}  # on each card, with no role, between steps
        self._demands: dict[int, Demand] = {}

    def hook(self) -> None:
        torch = self._torch
        is_compiling = (
            getattr(getattr(torch, "compiler", None), "is_compiling", None)
            or torch._utils.is_compiling  # before PyTorch 2.3
        )
        modules = torch.nn.modules.module
        optimizers = importlib.import_module("torch.optim.optimizer")

        def outside_compiler(hook: Any) -> Any:
            guarded = account.guarded(hook)
            return lambda owner, args, *_: None if is_compiling() else guarded(owner, args)

        warnings.filterwarnings("ignore", r"Using `torch\.compile\(module\)` when there are global")
        modules.register_module_forward_pre_hook(outside_compiler(self._enter_module))
        optimizers.register_optimizer_step_pre_hook(outside_compiler(self._enter_optimizer))
        optimizers.register_optimizer_step_post_hook(outside_compiler(self._leave_optimizer))
        self._find_cards()
        if not self._is_traced:
            self._find_optimizers()
            return
        modules.register_module_forward_hook(outside_compiler(self._leave), always_call=True)
        backend = torch.cuda.get_allocator_backend()
        backward = _native.label(Role.ACTIVATIONS, "the backward pass")
        if backend not in ("native", "cudaMallocAsync") or not _native.trace_torch_tensors(
            backend == "native", backward
        ):
            _native.say("this PyTorch's allocator is not as brim expects, so a trace has no names.")
        atexit.register(_native.stop_torch_lines)

    def _find_optimizers(self) -> None:
        """The job may overflow before the first step of one."""
        kinds = [self._torch.optim.Optimizer]
        for kind in kinds:
            kinds.extend(kind.__subclasses__())
        self._optimizers.update(it for it in gc.get_referrers(*kinds) if type(it) in kinds)

    def _open(self, owner: Any, label: int) -> None:
        self._scopes.open.append((id(owner), label))
        _native.set_torch_scope(label)

    def _leave(self, owner: Any, _: Any) -> None:
        scopes = self._scopes.open
        if scopes and scopes[-1][0] == id(owner):
            scopes.pop()
            _native.set_torch_scope(scopes[-1][1] if scopes else 0)

    def _enter_module(self, module: Any, args: tuple[Any, ...]) -> None:
        label = self._inner.get(id(module))
        if label is None:
            label = self._enter_unnamed(module)
        if self._awaits_batch and args:
            self._note_input(args[0])
        if self._is_traced:
            self._open(module, label)

    def _enter_unnamed(self, module: Any) -> int:
        name = type(module).__name__
        label = _native.label(Role.ACTIVATIONS, name)
        calls = [code for code in _callers(sys._getframe()) if code.co_name == "_call_impl"]
        if len(calls) > 1 or threading.current_thread() is not threading.main_thread():
            return label
        key = id(module)
        if key not in self._models:
            self._models[key] = weakref.ref(module, functools.partial(self._forget, key))
        self._counts[key] += 1
        has_weights = next(module.parameters(), None) is not None
        self._awaits_batch, self._is_training = has_weights, bool(module.training)
        is_among_few = len(self._models) <= _FEW_MODELS or account.is_survey_due(len(self._models))
        if has_weights and is_among_few and account.is_survey_due(self._counts[key]):
            self._survey(has_gradients=False)
        if self._is_traced and _is_keras(module):
            self._label_gradients(module.parameters())  # those of the step before
        if has_weights and (offload.active or not self._optimizers):
            self._note_demand(module)
        # Between an optimizer's steps, or while text is generated, memory is meant to grow.
        is_generating = any(code.co_name == "generate" for code in _callers(sys._getframe()))
        if not (module.training and self._optimizers) and not is_generating:
            account.note_step(account.name_here(f"call of {name}"), False, self._measure)
        return label

    def _forget(self, key: int, _: object) -> None:
        """Its id, and those of its parts, may be used again."""
        self._models.pop(key, None)
        if self._counts.pop(key, 0) and key in self._names:
            self._inner.clear()
            self._names.clear()
            self._counts.clear()

    def _note_input(self, tensor: Any) -> None:
        if self._is_plain(tensor) and tensor.dim() > 1:
            self._awaits_batch = False
            if tensor.grad_fn is None and not tensor.requires_grad:
                self._count([(tensor, None)], Role.INPUTS)
            if (self._is_training, len(tensor)) > self._batch:
                self._batch = self._is_training, len(tensor)
                account.note_figures(tensor.device.index, {Figure.BATCH: len(tensor)})

    def _enter_optimizer(self, optimizer: Any, _: Any) -> None:
        self._optimizers.add(optimizer)
        if not self._is_traced:
            return
        self._label_gradients(self._parameters_of(optimizer))
        self._scopes.open.clear()
        self._open(optimizer, _native.label(Role.NONE, f"{type(optimizer).__name__}.step"))

    def _label_gradients(self, parameters: Iterable[Any]) -> None:
        for parameter in parameters:
            if (gradient := parameter.grad) is not None and self._is_plain(gradient):
                label = _native.label(Role.GRADIENTS, self._names.get(id(parameter)))
                _native.relabel(gradient.data_ptr(), label)

    def _leave_optimizer(self, optimizer: Any, _: Any) -> None:
        self._leave(optimizer, None)
        self._counts[id(optimizer)] += 1
        if account.is_survey_due(self._counts[id(optimizer)]):
            self._survey(has_gradients=True)
        self._note_demand()
        name = account.name_here(f"step of {type(optimizer).__name__}")
        account.note_step(name, True, self._measure)

    def _find_cards(self) -> None:
        cuda = self._torch.cuda
        if cuda.is_initialized() and cuda.get_allocator_backend() == "native":
            for card in set(account.cards()) - set(self._demands):
                self._demands[card] = Demand(self._torch, card)

    def _note_demand(self, model: Any = None) -> None:
        for demand in self._demands.values():
            demand.note(model)

    def _measure(self, card: int) -> tuple[int, int]:
        if self._torch.cuda.get_allocator_backend() != "native":
            return account.live_on(card), 0
        stats = self._torch.cuda.memory_stats_as_nested_dict(card)
        away = offload.sizes_of_saved_tensors_off_card()
        return (
            stats["requested_bytes"]["all"]["current"] + sum(away),
            stats["allocation"]["all"]["current"] + len(away),
        )

    @staticmethod
    def _parameters_of(optimizer: Any) -> Iterator[Any]:
        return (parameter for group in optimizer.param_groups for parameter in group["params"])

    def _is_plain(self, tensor: Any) -> bool:
        """Subclasses, sparse tensors and those of torch.func have no memory of their own."""
        torch = self._torch
        return (
            type(tensor) in (torch.Tensor, torch.nn.Parameter)
            and tensor.is_cuda
            and torch._C._has_storage(tensor)
            and not torch._C._functorch.is_functorch_wrapped_tensor(tensor)
        )

    def _count(self, named: Iterable[tuple[Any, str | None]], role: Role) -> dict[int, int]:
        """Gives each tensor the role in a trace, and returns their bytes on each card."""
        totals: dict[int, int] = collections.defaultdict(int)
        seen = set()
        for tensor, name in named:
            if self._is_plain(tensor) and (address := tensor.data_ptr()) not in seen:
                seen.add(address)
                totals[tensor.device.index] += tensor.numel() * tensor.element_size()
                start = address - tensor.storage_offset() * tensor.element_size()
                _native.relabel(start, _native.label(role, name))
        return totals

    def _name_weights(self) -> Iterator[tuple[Any, str | None]]:
        for reference in list(self._models.values()):
            if (model := reference()) is None or id(model) in self._inner:
                continue
            paths = _keras_variables(model, "weights") if _is_keras(model) else []
            own_names = {id(tensor): path for tensor, path in paths}
            for name, module in _named_modules(model, type(model).__name__, set()):
                if module is not model and len(self._inner) < _MOST_MODULES:
                    self._inner[id(module)] = _native.label(Role.ACTIVATIONS, name)
                for tensor in (*module.parameters(recurse=False), *module.buffers(recurse=False)):
                    self._names[id(tensor)] = own_names.get(id(tensor), name)
                    self._names.setdefault(id(model), name)
                    yield tensor, self._names[id(tensor)]
        for optimizer in self._optimizers:
            yield from ((parameter, None) for parameter in self._parameters_of(optimizer))

    def _count_temporaries(self, optimizer: Any) -> int:
        """Each as large as all the trained weights. Keras's Adam has three at once."""
        if not isinstance(optimizer, self._torch.optim.Optimizer):
            return 3
        is_sgd = isinstance(optimizer, self._torch.optim.SGD)
        return 0 if is_sgd or getattr(optimizer, "defaults", {}).get("fused") else 1

    def _survey(self, has_gradients: bool) -> None:
        optimizers = list(self._optimizers)
        self._find_cards()
        named = list(self._name_weights())
        weights = self._count(named, Role.WEIGHTS)
        slots = [
            (value, self._names.get(id(parameter)))
            for optimizer in optimizers
            for parameter, values in optimizer.state.items()
            if isinstance(values, dict)
            for value in values.values()
        ]
        trained = [p for each in optimizers for p in self._parameters_of(each) if p.requires_grad]
        for model in (reference() for reference in list(self._models.values())):
            if _is_keras(model) and getattr(
                optimizer := getattr(model, "optimizer", None), "built", False
            ):
                optimizers.append(optimizer)
                slots += _keras_variables(optimizer, "variables")
                trained += [tensor for tensor, _ in _keras_variables(model, "trainable_weights")]
        state = self._count(slots, Role.OPTIMIZER_STATE)
        gradients = self._count(((parameter, None) for parameter in trained), Role.NONE)
        has_keras = len(optimizers) > len(self._optimizers)
        temporaries = max(map(self._count_temporaries, optimizers), default=0)
        for card, size in weights.items():
            lasting = size + state[card]
            besides = max(self._measure(card)[0] - lasting - has_gradients * gradients[card], 0)
            earlier = self._besides.get(card, besides)
            self._besides[card] = besides if has_gradients else min(besides, earlier)
            lasting += self._besides[card]
            # Keras updates the weights while it still holds the batch and the outputs.
            beside_batch = gradients[card] * (1 + temporaries * has_keras)
            if demand := self._demands.get(card):
                lasting += demand.of_libraries
                demand.fixed = lasting + beside_batch
                demand.largest_weight = max(it.nbytes for it, _ in named if self._is_plain(it))
            figures = {
                Figure.WEIGHTS: size,
                Figure.GRADIENTS: gradients[card],
                Figure.OPTIMIZER_STATE: state[card],
                Figure.FIXED: lasting + beside_batch,
                Figure.LEAST: lasting + gradients[card] * (1 + temporaries),
            }
            account.note_figures(card, figures)
