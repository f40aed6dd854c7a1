"""Follows a job through its module calls, backward passes and optimizer updates.

A step begins with an outermost call of a module, and ends with the backward pass that follows, or
once there is no graph left for one.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import torch

from brim._frameworks.torch.offload import addresses, history, optimizers
from brim._frameworks.torch.offload.arena import Arena
from brim._frameworks.torch.offload.compiler import frame_hook, is_tracing, transparent
from brim._frameworks.torch.offload.heap import Heap
from brim._frameworks.torch.offload.layout import Layout
from brim._frameworks.torch.offload.link import Link, is_plain
from brim._frameworks.torch.offload.parking import Lot
from brim._frameworks.torch.offload.routine import Routine
from brim._frameworks.torch.offload.step import Gauge, Step
from brim._frameworks.torch.offload.weights import Streamer, Use, large_weights

Function = Callable[..., Any]


def _elements_in(value: Any, depth: int = 3) -> int:
    if isinstance(value, torch.Tensor):
        return int(value.numel())
    parts = value.values() if isinstance(value, dict) else value
    if depth == 0 or not isinstance(value, (dict, list, tuple)):
        return 0
    return sum(_elements_in(part, depth - 1) for part in parts)


class Offloader:
    def __init__(self, link: Link, heap: Heap | None = None) -> None:
        """With no `heap`, plans leave a fixed share of the card for the allocator's gaps."""
        self.link = link
        self.arena = Arena(link)
        self.lot = Lot(link)
        self.layout = Layout(link, heap, self.lot, self.arena)
        self.watch = addresses.Watch(link)
        self._recorder = None if heap is None else heap.recorder
        self._streamer = Streamer(link, self.lot)
        self._forward_uses: weakref.WeakKeyDictionary[Any, list[Use]] = weakref.WeakKeyDictionary()
        self._step: Step | None = None
        self._routine = Routine()
        self._owner: int | None = None  # the thread whose outermost call is being served
        self._visitors = 0  # outermost calls of other threads
        self._in_backward = False
        self._has_seen_outermost = False
        self._originals: list[tuple[Any, str, Function]] = []

    def attach(self) -> None:
        self._wrap(torch.nn.Module, "__call__", self._call_module)
        self._wrap(torch.autograd, "_engine_run_backward", self._run_backward)
        self._wrap(torch.cuda.CUDAGraph, "capture_begin", self._begin_pool)
        self._wrap(torch.cuda.MemPool, "__init__", self._begin_pool)
        for (module, name), counts in optimizers.FUNCTIONS.items():
            self._wrap(sys.modules[module], name, functools.partial(self._update, *counts))
        for owner, name in addresses.READERS:
            self._wrap(owner, name, self._read_address)
        for name in history.SWITCHES:
            self._wrap(torch._C, name, self._switch_history)
        os.register_at_fork(after_in_child=self.detach)

    def detach(self) -> None:
        """What is parked stays so, and is used in place."""
        while self._originals:
            setattr(*self._originals.pop())

    def _wrap(self, owner: Any, name: str, around: Function) -> None:
        """The compiler must see through this wrapper, as it could not through `patching`'s."""
        original = getattr(owner, name)

        @transparent
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if torch.compiler.is_compiling() or frame_hook() is not None or is_tracing():
                return original(*args, **kwargs)
            return around(original, args, kwargs)

        setattr(owner, name, functools.wraps(original)(wrapper))
        self._originals.append((owner, name, original))

    def _read_address(self, original: Function, args: Any, kwargs: Any) -> Any:
        self.watch.note_read(args[0], sys._getframe(1).f_back)
        return original(*args, **kwargs)

    def _switch_history(self, original: Function, args: Any, kwargs: Any) -> Any:
        if self._recorder is not None:
            self._recorder.give_way()
        return original(*args, **kwargs)

    def _is_inside(self) -> bool:
        """Whether this thread is within the call being served, as autograd's may be."""
        return self._owner == threading.get_ident() or (
            self._in_backward and torch._C._current_graph_task_id() >= 0
        )

    @contextlib.contextmanager
    def _turn(self) -> Iterator[bool]:
        """Gives whether this thread has the card to itself. If not, it must offload nothing."""
        lot, is_owner = self.lot, False
        with lot.lock:
            if self._owner is None and not self._visitors and not self.link.is_capturing():
                self._owner, is_owner = threading.get_ident(), True
            else:
                self._visitors += 1
                lot.contend()
        try:
            yield is_owner
        finally:
            with lot.lock:
                try:
                    if is_owner:
                        self._streamer.end()
                        lot.close()
                finally:
                    self._owner = None if is_owner else self._owner
                    self._visitors -= not is_owner
                    lot.is_contended &= self._owner is not None or self._visitors > 0

    def _call_module(self, original: Function, args: Any, kwargs: Any) -> Any:
        module = args[0]
        call = functools.partial(original, *args, **kwargs)
        if self._is_inside():
            return self._call_inner(module, call)
        routine = self.layout.routine_of(module)
        if routine is None or self._began_unseen(original):
            return call()
        with self._turn() as is_owner:
            if not is_owner:
                return call()
            step = self._step_for(routine, _elements_in((args[1:], kwargs)))
            step.count_call()
            self.lot.open(self.layout.weight_window)
            if self.link.is_usable():
                self._streamer.begin(self._forward_uses.setdefault(module, []))
            watching = torch.autograd.graph.node_creation_hook(step.on_node)
            with watching if step.watches_nodes() else contextlib.nullcontext():
                result = self._call_inner(module, call)
            if step is self._step and not step.awaits_backward():
                self._end_step()
            return result

    def _began_unseen(self, original: Function) -> bool:
        """The first overflow comes in mid-step, under calls that were made before `attach`."""
        frame = None if self._has_seen_outermost else inspect.currentframe()
        while frame is not None:
            if frame.f_code is inspect.unwrap(original).__code__:
                return True
            frame = frame.f_back
        if torch._C._current_graph_task_id() >= 0:
            return True
        self._has_seen_outermost = True
        return False

    def _call_inner(self, module: Any, call: Callable[[], Any]) -> Any:
        gauge = None if self._step is None else self._step.gauge
        if gauge is not None:
            gauge.read()
            self._routine.weights.update((use, None) for use, _ in large_weights(module, self.link))
        result = self._streamer.call(module, call) if self.layout.weight_window else call()
        if gauge is not None:
            gauge.read()
        return result

    def _step_for(self, routine: Routine, elements: int) -> Step:
        if self._step is not None and self._step.awaits_backward():
            self.layout.note_call_within(routine)
            return self._step
        self._end_step()
        with self.lot.lock:
            self.link.follow_stream()
            self.watch.look_around()
            self.lot.is_frozen = self.watch.has_unknown_extension
            is_new = not self.lot.is_contended and self.layout.prepare(routine, elements)
        parked, gauge = self.lot.parked_bytes(), None
        if is_new:
            recorder = self._recorder if torch.is_grad_enabled() else None
            gauge = Gauge(self.link, recorder, lambda: parked - self.lot.held, elements)
        self._routine = routine
        self._step = Step(self.link, self.arena, routine.plan, gauge, not self.lot.is_frozen)
        return self._step

    def _end_step(self) -> None:
        step, self._step = self._step, None
        if step is None:
            return
        self._routine.nodes = step.nodes()
        if (profile := step.end()) is not None:
            self.layout.learn(self._routine, profile)

    def _begin_pool(self, original: Function, args: Any, kwargs: Any) -> Any:
        """A graph would record the address of a weight on loan, which must therefore keep it. And
        private pools get the kind of segment that they would have had without brim."""
        self.link.set_expandable(False)
        if self._is_inside():
            self.lot.contend()
        return original(*args, **kwargs)

    def _run_backward(self, original: Function, args: Any, kwargs: Any) -> Any:
        if self._is_inside():
            return original(*args, **kwargs)
        with self._turn() as is_owner:
            if not is_owner:
                return original(*args, **kwargs)
            self.lot.open(self.layout.weight_window)
            if self.link.is_usable():
                self._streamer.begin(self._routine.backward_uses)
            try:
                self._in_backward = True
                if self._step is not None:
                    self._step.begin_backward()
                return original(*args, **kwargs)
            finally:
                self._in_backward = False
                if self._step is None:
                    self.layout.note_unmeasured_backward()
                self._end_step()

    def _update(self, lists: int, shaped: int, original: Function, args: Any, kwargs: Any) -> Any:
        rows = optimizers.rows_of(args[:shaped], self.link) if len(args) == lists else None
        if self._is_inside():
            weights = args[0] if args else kwargs.get("params", ())
            optimizers.expose([(each,) for each in weights if is_plain(each, self.link)])
            return original(*args, **kwargs)
        with self._turn() as is_owner:
            if not is_owner or rows is None or kwargs.get("differentiable"):
                return original(*args, **kwargs)
            self._end_step()
            self.link.follow_stream()
            self.layout.note_update(rows, optimizers.temporaries(rows, kwargs))
            self.lot.open(self.layout.optimizer_window)
            return optimizers.run_in_pieces(
                lambda piece: original(*(each[piece] for each in args), **kwargs),
                rows,
                self.layout.piece,
                self.lot,
            )
