"""What a step was measured to need, and the plan that the planner makes of it.

A step of N autograd nodes has 2N + 1 ticks. Tick 0 is its start, tick k follows the making of the
kth node, and tick 2N + 1 - k precedes that node's turn in backward. Counting nodes rather than
bytes lets one plan serve every smaller batch or sequence.
"""

from __future__ import annotations

import enum
import struct
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from brim import _native

Key = tuple[int, int]
"""A saved storage: the first node that saves it, and its place among what that node saves."""


NO_BLOCK = (1 << 64) - 1


class Action(enum.IntEnum):
    """In the order in which they are taken within a tick."""

    SEND = enum.auto()
    DROP = enum.auto()
    FETCH = enum.auto()


class Event(enum.IntEnum):
    """As brim_step_event_kind."""

    ALLOCATE = 0
    FREE = 1
    TICK = 2


@dataclass
class Requests:
    """A step's large blocks, as it would take and free them with everything on the card.

    src/pool/offload_packing.h has the meanings.
    """

    events: list[tuple[Event, int]] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    heirs: list[int] = field(default_factory=list)
    inherited: list[int] = field(default_factory=list)
    """The blocks that the step frees, and has not made."""
    blocks: dict[Key, int] = field(default_factory=dict)

    def rises(self) -> dict[int, int]:
        """For each tick, by how much the blocks come to exceed what they were as it began."""
        rises, tick, level = {0: 0}, 0, 0
        for kind, subject in self.events:
            if kind is Event.TICK:
                tick, level = subject, 0
            else:
                level += self.sizes[subject] if kind is Event.ALLOCATE else -self.sizes[subject]
            rises[tick] = max(rises.get(tick, 0), level)
        return rises


class Vacancy(NamedTuple):
    """A heap as a step finds it. Each pair is an address and a size."""

    holes: list[tuple[int, int]]
    blocks: list[tuple[int, int]]
    """The live ones, about the oldest first."""
    limit: int

    def place(self, requests: Requests) -> list[int]:
        """Where each block lies at first. What a step inherits is likely the newest of its size."""
        by_size: dict[int, list[int]] = defaultdict(list)
        for start, size in self.blocks:
            by_size[size].append(start)
        starts = [0] * len(requests.sizes)
        for block in requests.inherited:
            if alike := by_size[requests.sizes[block]]:
                starts[block] = alike.pop()
        return starts


@dataclass
class Lifetime:
    size: int
    savers: list[int]
    idle_from: int | None = None
    """The tick from which only the graph could reach it."""


@dataclass
class Plan:
    nodes: int = 0
    actions: list[tuple[int, Action, Key]] = field(default_factory=list)
    """By tick."""
    keys: set[Key] = field(default_factory=set)
    savers: set[int] = field(default_factory=set)
    """The nodes that save a storage that leaves."""
    alarms: set[int] = field(default_factory=set)
    """The nodes before whose turn in backward there is something to do."""
    sizes: list[int] = field(default_factory=list)
    """Of the storages that leave, in that order."""
    shortfall: int = 0
    waste: int = 0
    """What the allocator's gaps take of the budget, where that has been worked out."""
    unplanned: int = 0
    """For a step that is yet to be measured: so many more bytes leave as soon as they are idle."""
    ceiling: int | None = None
    """For such a step of unknown size: the oldest leave while more than this is in use."""

    @property
    def leaving(self) -> int:
        return sum(self.sizes)


def mirror(nodes: int, node_or_tick: int) -> int:
    """A node's tick in backward, and the other way round."""
    return 2 * nodes + 1 - node_or_tick


def _words(numbers: Iterable[int]) -> bytearray:
    listed = list(numbers)
    return bytearray(struct.pack(f"{len(listed)}Q", *listed))


def spread(sizes: list[int], wanted: int) -> list[int]:
    """The indices of evenly spaced sizes that add up to at least `wanted`, or all."""
    chosen = _native.offload_spread(_words(sizes), max(wanted, 0))
    return [index for index, flag in enumerate(chosen) if flag]


@dataclass
class Profile:
    demand: list[int]
    """For each tick, the most memory in use until the next, if nothing had left the card."""
    lifetimes: dict[Key, Lifetime]
    base: int
    """The same before the step."""
    elements: int
    """In the step's inputs."""
    requests: Requests | None = None
    most_nodes: int = 0
    """In any other step that it covers."""

    @property
    def nodes(self) -> int:
        return len(self.demand) // 2

    def idle_bytes(self) -> int:
        return sum(life.size for life in self.lifetimes.values() if life.idle_from is not None)

    def cover(self, other: Profile) -> None:
        """Grows to hold another step too, as far as that has the same graph.

        Of two graphs the larger counts, or the longer if it is about as large: the first that is
        measured may be only the end of one.
        """
        self.base = max(self.base, other.base)
        self.elements = max(self.elements, other.elements)
        self.most_nodes = max(self.most_nodes, other.nodes)
        if self.nodes == other.nodes:
            if max(other.demand) > max(self.demand):
                self.lifetimes, self.requests = other.lifetimes, other.requests
            self.demand = list(map(max, self.demand, other.demand))
        elif max(other.demand) > max(self.demand) * (15 if other.nodes > self.nodes else 16) // 16:
            self.demand, self.lifetimes = other.demand, other.lifetimes
            self.requests, self.base = other.requests, other.base

    def tidy_heap(self, budget: int) -> Vacancy:
        """A heap with no gaps at all as the step begins."""
        requests = self.requests or Requests()
        inherited = sum(requests.sizes[block] for block in requests.inherited)
        return Vacancy([(1, 0)], [], 1 + budget - self.base + inherited)

    def plan(self, budget: int, heap: Vacancy | None = None) -> Plan:
        """Given a heap, the plan is one with which the recorded step packs into it."""
        idle = sorted(
            (life.idle_from, key, until)
            for key, life in self.lifetimes.items()
            if life.idle_from is not None
            and life.idle_from < (until := mirror(self.nodes, life.savers[-1]))
        )
        spans = _words(n for at, key, until in idle for n in (self.lifetimes[key].size, at, until))
        plan = Plan(self.nodes)
        # Gaps are about the size of the storage that the average idle byte lies in.
        sizes = [self.lifetimes[key].size for _, key, _ in idle]
        large = 4 * sum(size * size for size in sizes) // sum(sizes) if sizes else max(self.demand)
        demand, budget = _words(self.demand), max(budget, 0)
        _native.offload_keep_clear(demand, large)
        if heap is None or (requests := self.requests) is None:
            plan.shortfall = _native.offload_plan(demand, spans, budget)
        else:
            blocks = zip(heap.place(requests), requests.sizes, requests.heirs)
            plan.waste, plan.shortfall = _native.offload_pack(
                demand,
                spans,
                budget,
                _words(chain(*requests.events)),
                _words(chain(*blocks)),
                _words(chain(*heap.holes)),
                _words(requests.blocks.get(key, NO_BLOCK) for _, key, _ in idle),
                max(heap.limit, 0),
            )
        actions: list[tuple[int, Action, tuple[int, int], Key]] = []
        for age, (size, gone, back) in enumerate(struct.iter_unpack("3Q", spans)):
            sent, key, needed = idle[age]
            if gone < back:
                # What is needed first is fetched first.
                ranks = (age, 0), (age, 0), (needed, -age)
                actions += zip((sent, gone, back), Action, ranks, [key] * 3)
                plan.keys.add(key)
                plan.savers.update(self.lifetimes[key].savers)
                plan.sizes.append(size)
        plan.actions = [(tick, action, key) for tick, action, _, key in sorted(actions)]
        late = (mirror(self.nodes, tick) for tick, _, _ in plan.actions if tick > self.nodes)
        plan.alarms = {*plan.savers, *late}
        return plan
