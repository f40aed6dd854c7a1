"""One forward and backward pass: it follows a plan, and may be measured for the next one."""

from __future__ import annotations

import functools
import threading
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any

import torch

from brim._frameworks.torch.offload.arena import Arena
from brim._frameworks.torch.offload.compiler import is_tracing, never_compiled
from brim._frameworks.torch.offload.history import Recorder
from brim._frameworks.torch.offload.link import Link, is_plain
from brim._frameworks.torch.offload.plan import Action, Key, Lifetime, Plan, Profile, mirror
from brim._frameworks.torch.offload.saved import Saved, saved_by

_ACCUMULATOR = torch._C._functions.AccumulateGrad
# A function that is written in C++ does not show what it saves.
_CUSTOM = torch.autograd.function.BackwardCFunction


class Gauge:
    """Measures a step without resetting the peak that the job itself may be watching.

    The most in use between two readings is at most the first of them plus what was allocated since,
    which is close for a single operator. For many, as in a loss outside the model, the allocator's
    history gives a closer bound.
    """

    def __init__(
        self, link: Link, recorder: Recorder | None, parked_bytes: Callable[[], int], elements: int
    ) -> None:
        self._link, self._recorder = link, recorder
        if recorder is not None:
            recorder.begin()
        self._parked_bytes = parked_bytes
        self._elements = elements
        self._away = 0  # the bytes of saved tensors that are off the card
        self._off_card = parked_bytes()
        self._usage, self._own = link.usage(), link.allocated
        self._base = self._usage.now + self._off_card
        # By node, and by its negative in backward.
        self._demand: dict[int, int] = defaultdict(int)
        self._readings: dict[int, int] = defaultdict(int)  # the highest, likewise
        self._starts = {0: self._base}
        self._at = 0
        self._lifetimes: dict[Key, Lifetime] = {}
        self._due: dict[int, list[tuple[Saved, Lifetime]]] = defaultdict(list)
        self._keys: dict[Saved, Key] = {}

    def read(self, then_at: int | None = None) -> None:
        usage, own = self._link.usage(), self._link.allocated
        taken = max(usage.ever - self._usage.ever - (own - self._own), 0)
        most = min(self._usage.now + taken, usage.peak) + self._off_card
        self._demand[self._at] = max(self._demand[self._at], most)
        self._usage, self._own, self._off_card = usage, own, self._parked_bytes() + self._away
        now = usage.now + self._off_card
        self._readings[self._at] = max(self._readings[self._at], now)
        if then_at is not None:
            self._at, self._starts[then_at] = then_at, now
            if self._recorder is not None:
                self._recorder.note_tick(usage.events, then_at)

    def in_use(self) -> int:
        """At the latest reading."""
        return self._usage.now

    def note(self, key: Key, saved: Saved, node: int) -> None:
        if key not in self._lifetimes:
            self._lifetimes[key], self._keys[saved] = Lifetime(saved.size, []), key
            self._due[node + 1].append((saved, self._lifetimes[key]))
            self._note_block(saved)
        self._lifetimes[key].savers.append(node)

    def note_move(self, saved: Saved, was_off_card: int) -> None:
        if saved.bytes_off_card() != was_off_card:
            self._away += saved.bytes_off_card() - was_off_card
            self.read()
            self._note_block(saved)

    def _note_block(self, saved: Saved) -> None:
        if self._recorder is not None:
            self._recorder.note_saved(
                self._usage.events, self._keys[saved], saved.address_on_card()
            )

    def find_idle(self, tick: int, among_all: bool = False) -> list[Key]:
        """The longer a storage has been in use, the less often it is looked at."""
        found = []
        for due in list(self._due) if among_all else (tick,):
            for saved, life in self._due.pop(due, ()):
                if saved.is_idle():
                    life.idle_from = tick
                    found.append(self._keys[saved])
                elif not among_all and saved.storage() is not None:
                    self._due[tick + 1 + (tick - life.savers[-1]) // 8].append((saved, life))
        return found

    def profile(self, nodes: int) -> Profile:
        self.read()
        order = (*range(nodes + 1), *range(-nodes, 0))
        demand = [self._demand.get(at, 0) for at in order]
        requests = None if self._recorder is None else self._recorder.end(nodes)
        for tick, rise in requests.rises().items() if requests else ():
            at = order[tick]
            # The history leaves out small blocks and other streams, so only a large gain counts.
            closer = max(self._starts[at] + rise, self._readings[at])
            demand[tick] = closer if closer < demand[tick] * 15 // 16 else demand[tick]
        return Profile(demand, self._lifetimes, self._base, self._elements, requests)


class Step:
    def __init__(
        self, link: Link, arena: Arena, plan: Plan, gauge: Gauge | None, trusts_functions: bool
    ) -> None:
        """Without `trusts_functions`, only what PyTorch's own operators save may leave."""
        self.gauge = gauge
        self.in_backward = False
        self._link, self._arena, self._plan = link, arena, plan
        self._trusts_functions = trusts_functions
        self._unplanned = plan.unplanned
        self._idle: deque[Key] = deque()  # and not in the plan
        self._nodes = 0
        self._done = 0  # actions
        self._saved: dict[Key, Saved] = {}
        self._keys: dict[int, Key] = {}  # by the storage's identity in C++
        self._first_hooks: list[Any] = []  # on the nodes of the first module's call
        self._calls = 0
        self._is_open = True
        # Backward runs the nodes of the CPU and of the card on different threads.
        self._lock = threading.RLock()

    def watches_nodes(self) -> bool:
        return self.gauge is not None or bool(self._plan.actions)

    def awaits_backward(self) -> bool:
        """Whether the graph that the step began with is still alive."""
        if not self._first_hooks:
            return 0 < self._nodes < self._plan.nodes
        return any(hook.hooks_dict_ref() is not None for hook in self._first_hooks)

    def nodes(self) -> int:
        """So far, in a step that watches them."""
        return self._nodes

    def count_call(self) -> None:
        self._calls += 1

    @never_compiled
    def on_node(self, node: Any) -> None:
        """An accumulator may be left from an earlier step, so accumulators are not counted."""
        if node.__class__ is _ACCUMULATOR or self.in_backward or is_tracing():
            return
        self._nodes = number = self._nodes + 1
        plan, gauge = self._plan, self.gauge
        if gauge is not None:
            gauge.read(number)
        needs = self._note(node, number) if gauge is not None or number in plan.savers else []
        if gauge is not None or number in plan.alarms:
            hook = node.register_prehook(functools.partial(self._before_backward, number, needs))
            if self._calls == 1 or not self._first_hooks:
                self._first_hooks.append(hook)
        if gauge is not None:
            self._idle.extend(key for key in gauge.find_idle(number) if key not in plan.keys)
            self._improvise(gauge)
        if number <= plan.nodes:
            self._advance(number)

    def _improvise(self, gauge: Gauge) -> None:
        ceiling = self._plan.ceiling
        while self._idle and self._link.is_usable():
            if self._unplanned <= 0 and (ceiling is None or gauge.in_use() <= ceiling):
                return
            saved = self._saved[self._idle.popleft()]
            self._unplanned -= saved.size
            self._take(Action.DROP, saved)

    def _note(self, node: Any, number: int) -> list[Saved]:
        """A storage that any unnoted node has saved never looks idle, and so stays."""
        link, needs = self._link, []
        is_trusted = self._trusts_functions or not isinstance(node, _CUSTOM)
        for place, tensor in enumerate(saved_by(node) if is_trusted and link.is_usable() else ()):
            if tensor.__class__ is not torch.Tensor or not is_plain(tensor, link):
                continue
            storage = tensor.untyped_storage()
            if (key := self._key_of(storage)) is None:
                key = number, place
                if not self._may_leave(key, tensor, storage):
                    continue
                self._keys[storage._cdata], self._saved[key] = key, Saved(storage, link)
            saved = self._saved[key]
            saved.add_holder(tensor)
            needs.append(saved)
            if self.gauge is not None:
                self.gauge.note(key, saved, number)
        return needs

    def _key_of(self, storage: Any) -> Key | None:
        """By identity. A later storage may have an earlier one's address, on the card or in C++."""
        key = self._keys.get(storage._cdata)
        return key if key is not None and self._saved[key].storage() is storage else None

    def _may_leave(self, key: Key, tensor: Any, storage: Any) -> bool:
        """Memory that PyTorch has from elsewhere is not resizable."""
        return (
            (self.gauge is not None or key in self._plan.keys)
            and storage.nbytes() >= self._link.smallest
            and storage.resizable()
            and not isinstance(tensor._base, torch.nn.Parameter)
        )

    def _advance(self, tick: int) -> None:
        actions = self._plan.actions
        while self._done < len(actions) and actions[self._done][0] <= tick:
            if not self._link.is_usable():
                return
            _, action, key = actions[self._done]
            self._done += 1
            if (saved := self._saved.get(key)) is not None:
                self._take(action, saved)

    def _take(self, action: Action, saved: Saved) -> None:
        before = saved.bytes_off_card() if self.gauge is not None else 0
        if action is Action.FETCH:
            saved.fetch()
        else:
            saved.send(self._arena)
            if action is Action.DROP:
                saved.drop()
        if self.gauge is not None:
            self.gauge.note_move(saved, before)

    def begin_backward(self) -> None:
        self.in_backward = True
        if self.gauge is not None:
            self.gauge.find_idle(self._nodes + 1, among_all=True)

    @never_compiled
    def _before_backward(self, number: int, needs: list[Saved], _: object) -> None:
        if is_tracing():
            return
        with self._lock:
            if self._is_open and self.in_backward:
                if self.gauge is not None:
                    self.gauge.read(-number)
                self._advance(mirror(self._plan.nodes, min(number, self._plan.nodes)))
            for saved in needs if self._link.is_usable() else ():
                self._take(Action.FETCH, saved)
                saved.land()

    def end(self) -> Profile | None:
        """What is away by now stays so, until its node's turn comes."""
        with self._lock:
            self._is_open = False
            for saved in self._saved.values():
                saved.land()
            self._saved.clear()
            self._keys.clear()
            self._first_hooks.clear()
            self._arena.end_step()
            gauge, self.gauge = self.gauge, None
            return None if gauge is None else gauge.profile(self._nodes)
