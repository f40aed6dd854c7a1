"""Decides between steps what lives on the card, and keeps a plan for each kind of step.

Saved tensors leave first, since their copies hide behind the compute. About a third of them can.
Past that, optimizer state is cheaper to park, as it crosses the bus both ways at once. Weights are
parked only where nothing else is enough.
"""

from __future__ import annotations

import dataclasses
import os
import weakref
from typing import Any

import torch

from brim import _native
from brim._frameworks.torch.offload.arena import Arena
from brim._frameworks.torch.offload.heap import Heap
from brim._frameworks.torch.offload.link import Link, Room, Tensor, is_plain
from brim._frameworks.torch.offload.parking import Lot, home_of
from brim._frameworks.torch.offload.placement import Placement, window_for
from brim._frameworks.torch.offload.plan import Plan, Profile
from brim._frameworks.torch.offload.routine import Routine
from brim._frameworks.torch.offload.weights import reads_few_rows, weight_of


def _usual_waste(budget: int) -> int:
    """The allocator's gaps in a training step, where nothing more is known of them."""
    return budget // 40


def _waste_of(profile: Profile, budget: int) -> int:
    """With no graph, only the working tensors leave gaps."""
    working = budget if profile.nodes else max(profile.demand) - profile.base
    return min(_usual_waste(budget), max(working, 0) // 3)


class Layout:
    def __init__(self, link: Link, heap: Heap | None, lot: Lot, arena: Arena) -> None:
        self._link, self._heap, self._lot, self._arena = link, heap, lot, arena
        self._routines: weakref.WeakKeyDictionary[Any, dict[bool, Routine]]
        self._routines = weakref.WeakKeyDictionary()
        self._placement = Placement(link, heap, lot)
        self._process = os.getpid()
        self._largest_update = 0
        self._room = link.room()  # as of the latest plans
        self._parked = 0  # the same
        self._gaps = 0  # what the allocator has been found to waste, beyond the usual
        self._old_gaps = 0  # in segments from before they were expandable
        self._is_stale = False
        self._rise: int | None = None  # of the step that overflowed, above its end
        self._is_on_trial = False  # the latest step had a plan, and a tighter one is possible
        self._has_advised = self._has_learned = False
        self.weight_window = 0

    @property
    def piece(self) -> int:
        """The bytes of parameters that an optimizer updates at once."""
        return self._room.budget // 256

    @property
    def optimizer_window(self) -> int:
        """Holds a piece's parameters and state as they arrive, are updated, and leave."""
        return 9 * self.piece

    def routine_of(self, module: Any) -> Routine | None:
        """None for a module with nothing on the card, such as a loss or a transform of data."""
        if module not in self._routines:
            if not any(is_plain(weight, self._link) for weight in module.parameters()):
                return None
            learning = (each for each in module.parameters() if each.requires_grad)
            gradients = sum(each.nbytes for each in learning if is_plain(each, self._link))
            self._routines[module] = {False: Routine(), True: Routine(gradients)}
            weakref.finalize(module, self._note_death).atexit = False
        return self._routines[module][torch.is_grad_enabled()]

    def _note_death(self) -> None:
        """Once the last model has gone, PyTorch's allocator gets its own ways back."""
        self._is_stale = True
        if not list(self._routines) and os.getpid() == self._process:
            self._gaps = 0
            self._link.set_expandable(False)
            self._link.allow_flushes(True)

    def note_update(self, rows: list[tuple[Tensor, ...]], temporaries: int) -> None:
        """`temporaries` are the bytes that the update would make, if it ran whole."""
        for row in rows:
            self._largest_update = max(self._largest_update, row[0].nbytes)
            for state in row[2:]:
                self._is_stale |= self._placement.note_state(state)
        if self._is_stale:
            usage = self._link.usage()
            self._link.note_demand(usage.now + self._parked + temporaries)
            if self._rise is None:
                # Its backward pass has come before the overflow, and before the state.
                state_bytes = self._placement.state_bytes()
                self._rise = min(usage.peak, self._room.budget) - usage.now + state_bytes

    def note_unmeasured_backward(self) -> None:
        if self._rise is None:
            usage = self._link.usage()
            self._rise = usage.peak - usage.now

    def learn(self, routine: Routine, profile: Profile) -> None:
        self._link.note_demand(max(profile.demand))
        if routine.profile is None:
            routine.profile, routine.is_suspect = profile, not self._has_learned
            self._has_learned = True
        else:
            routine.profile.cover(profile)
        self._is_stale = True

    def note_call_within(self, routine: Routine) -> None:
        """Its module is called in a step that another began."""
        if routine.is_suspect:
            routine.profile, routine.plan, routine.is_suspect = None, Plan(), False
            self._is_stale = True

    def prepare(self, routine: Routine, elements: int) -> bool:
        """Before a step, with nothing in flight. Returns whether the step must be measured."""
        self._link.finish_frees()
        routine.is_suspect = False
        room, known = self._link.room(), self._room
        spilled = room.spilled - known.spilled
        overflowed = spilled > 0 or room.flushes > known.flushes
        is_unexplained = overflowed and self._is_on_trial and not routine.has_lengthened()
        widens = is_unexplained and self._gaps < room.budget // 2
        if widens:
            self._gaps += min(max(spilled, 0) + room.budget // 64, room.budget // 4)
        if (
            widens
            or self._is_stale
            or routine.is_provisional
            or abs(room.budget - known.budget) > room.budget // 128
            or self._lot.parked_bytes() != self._parked
        ):
            is_untidy = not self._placement.has_tidied or self._placement.has_new_state
            is_too_large = self._link.usage().reserved > room.budget
            self._plan(room, must_tidy=overflowed or is_untidy or is_too_large)
            routine.is_provisional = False
        if not self._placement.has_tidied and routine.gradients:
            self._improvise(routine)
        elif routine.profile is not None and elements > routine.profile.elements > 0:
            self._stretch(routine, routine.profile, elements)
        if self._parked or routine.plan.leaving or routine.plan.unplanned:
            self._link.set_expandable(True)
        was_known, in_use = routine.profile is not None, self._link.usage().now + self._parked
        is_new = routine.is_outgrown(in_use, elements, self._room.budget)
        if was_known and routine.profile is None:
            self._gaps = 0
        self._is_on_trial = not is_new and (
            routine.plan.shortfall == 0 or self._placement.could_park_more
        )
        return is_new

    def _improvise(self, routine: Routine) -> None:
        """Lets the step after the first overflow offload while it is measured, by a guess."""
        budget, usage = self._room.budget, self._link.usage()
        self._link.note_demand(usage.peak)
        self._placement.budget = budget
        lasting = usage.now + routine.gradients
        self._placement.rearrange(0, lasting - budget * 3 // 4, [], must_tidy=True)
        self._parked, self._room = self._lot.parked_bytes(), self._link.room()
        if self._rise is None:
            routine.plan = Plan(ceiling=budget - budget // 8)
        else:
            excess = lasting + self._rise - self._parked - budget
            routine.plan = Plan(unplanned=excess + _usual_waste(budget))

    def _stretch(self, routine: Routine, profile: Profile, elements: int) -> None:
        """A plan sends the same tensors in a larger step, which is too few. More go unplanned."""
        plan, growth = routine.plan, elements / profile.elements
        peak = profile.base + int((max(profile.demand) - profile.base) * growth)
        budget = self._room.budget - max(plan.waste, _usual_waste(self._room.budget))
        if profile.nodes and (excess := peak - self._parked - budget) > plan.leaving * growth:
            routine.plan = dataclasses.replace(plan, unplanned=excess - int(plan.leaving * growth))
            self._link.allow_flushes(False)

    def _plan(self, room: Room, must_tidy: bool) -> None:
        self._is_stale, self._room = False, room
        known = [(r, r.profile) for both in self._routines.values() for r in both.values()]
        steps = [(routine, profile) for routine, profile in known if profile is not None]
        if not steps:
            self._parked, self.weight_window = self._lot.parked_bytes(), 0
            return
        budget = room.budget - self._gaps - room.budget // 128
        self._placement.budget = room.budget
        if self._heap is not None:
            self._placement.heap_size = budget + self._gaps - self._heap.bytes_aside()
        weights = self._weights([routine for routine, _ in steps])
        needs = [self._to_park(profile, budget) for _, profile in steps]
        lacking, unhidden = map(max, zip(*needs))
        self._placement.rearrange(lacking, unhidden, weights, must_tidy)
        if shortfall := self._plan_steps(steps, weights, budget):
            # The real heap has holes that the estimate knew nothing of.
            lacking = max(lacking, self._parked - self.weight_window) + shortfall + budget // 64
            if self._placement.rearrange(lacking, unhidden, weights, must_tidy=False):
                self._plan_steps(steps, weights, budget)
        routine, profile = max(steps, key=lambda step: step[0].plan.leaving)
        self._advise(routine.plan, profile)
        self._arena.fit_to(routine.plan.sizes, room.budget)
        self._link.note_demand(max(profile.demand))
        self._link.allow_flushes(routine.plan.leaving + self._parked == 0)
        self._room = self._link.room()
        self._forget_old_gaps()

    def _forget_old_gaps(self) -> None:
        """Those that went with their segments do not come again."""
        known, self._old_gaps = self._old_gaps, self._heap.old_gaps() if self._heap else 0
        self._gaps = max(self._gaps - max(known - self._old_gaps, 0), 0)

    def _to_park(self, profile: Profile, budget: int) -> tuple[int, int]:
        """The bytes that must be parked, and those of state that had better be."""

        def with_waste(waste: int) -> tuple[int, int]:
            unhidden = max(profile.demand) - budget + waste - profile.idle_bytes() // 3
            return self._lack(profile, budget - waste), unhidden

        lacking, unhidden = with_waste(_waste_of(profile, budget))
        if not self._packs(profile):
            return lacking, unhidden
        budget_then = budget + max(lacking, min(unhidden, self._placement.state_bytes()), 0)
        return with_waste(profile.plan(budget_then, profile.tidy_heap(budget_then)).waste)

    def _packs(self, profile: Profile) -> bool:
        """Whether the step is known block by block, and comes near enough to the card's end."""
        is_known = profile.requests is not None and profile.nodes > 0
        return is_known and max(profile.demand) > self._room.budget * 7 // 8

    def _plan_steps(
        self,
        steps: list[tuple[Routine, Profile]],
        weights: list[tuple[Tensor, bool]],
        budget: int,
    ) -> int:
        """With the weights and the state where they are. Returns what a packed step still lacks."""
        self._parked = self._lot.parked_bytes()
        self.weight_window = window_for([w for w, few in weights if not few and home_of(w)])
        heap, shortfall = None, 0
        if self._heap is not None and any(self._packs(profile) for _, profile in steps):
            heap = self._heap.grow_to(self._placement.heap_size)
        budget += self._parked - self.weight_window
        for routine, profile in steps:
            if heap is not None and self._packs(profile):
                to_come = profile.base - self._parked - self._link.usage().now
                routine.is_provisional = to_come < -budget // 64
                limit = heap.limit - self._gaps - self.weight_window - max(to_come, 0)
                routine.plan = profile.plan(budget, heap._replace(limit=limit))
                shortfall = max(shortfall, 0 if routine.is_provisional else routine.plan.shortfall)
            else:
                routine.plan = profile.plan(budget - _waste_of(profile, self._room.budget))
        return shortfall

    def _lack(self, profile: Profile, budget: int) -> int:
        """What must be parked although every idle saved tensor leaves."""
        lack = profile.plan(0).shortfall - budget
        if not self._largest_update or not profile.nodes:
            return lack
        largest = max(self._largest_update, self.piece)
        updating = next((each for each in reversed(profile.demand) if each), 0) + 2 * largest
        if max(lack, updating - budget) > 0:
            updating += max(self.optimizer_window, 2 * largest)
        return max(lack, updating - budget)

    def _weights(self, routines: list[Routine]) -> list[tuple[Tensor, bool]]:
        """Each weight once, and whether all its uses are best served in place."""
        found: dict[int, tuple[Tensor, bool]] = {}
        for use in (use for routine in routines for use in routine.weights):
            if (weight := weight_of(use, self._link)) is not None:
                in_place = reads_few_rows(use[0]()) and found.get(id(weight), (None, True))[1]
                found[id(weight)] = weight, in_place
        return list(found.values())

    def _advise(self, plan: Plan, profile: Profile) -> None:
        """Recomputing costs about a third of a step, which copies exceed from about here."""
        if plan.leaving > max(profile.demand) // 5 and not self._has_advised:
            self._has_advised = True
            _native.say(
                f"{plan.leaving / 2**30:.2f} GiB of activations now leave the card in each step. "
                "Gradient checkpointing, or smaller batches with accumulation, is likely faster."
            )
