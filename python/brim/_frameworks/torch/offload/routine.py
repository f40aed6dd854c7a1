"""One kind of step, and when what is known of it no longer holds."""

from __future__ import annotations

from dataclasses import dataclass, field

from brim._frameworks.torch.offload.plan import Plan, Profile
from brim._frameworks.torch.offload.weights import Use


@dataclass
class Routine:
    """What is known of the steps that begin with one module, with gradients or without."""

    gradients: int = 0
    """The bytes of the weights that learn."""
    profile: Profile | None = None
    plan: Plan = field(default_factory=Plan)
    weights: dict[Use, None] = field(default_factory=dict)
    """The large ones, in the order of their first use."""
    backward_uses: list[Use] = field(default_factory=list)
    nodes: int = 0
    """Of its latest step, if that was watched."""
    smaller_steps: int = 0
    patience: int = 100
    """The profile is forgotten after so many much smaller steps in a row. That grows each time,
    since a large one may come again, as a prompt does between tokens."""
    is_provisional: bool = False
    """Its plan was made for a fuller heap than it will find, as under another model's graph."""
    is_suspect: bool = False
    """Its only step was the first after the overflow, which may have been the end of another."""

    def has_lengthened(self) -> bool:
        known = self.profile
        return known is not None and self.nodes > max(known.nodes, known.most_nodes)

    def is_outgrown(self, in_use: int, elements: int, budget: int) -> bool:
        """Whether the step that begins must be measured. `in_use` includes what is parked."""
        if self.profile is None:
            return True
        growth = in_use - self.profile.base
        is_smaller = elements < self.profile.elements * 7 // 8 or growth < -budget // 16
        self.smaller_steps = self.smaller_steps + 1 if is_smaller else 0
        if self.smaller_steps > self.patience:
            self.profile, self.smaller_steps, self.patience = None, 0, 8 * self.patience
            return True
        return self.has_lengthened() or elements > self.profile.elements or growth > budget // 256
