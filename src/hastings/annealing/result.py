"""What ``anneal`` returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

SAME_ENERGY = 1e-6
"""Of the whole fall in energy. Walkers that end so near each other have found the same minimum."""


@dataclass(frozen=True, eq=False, repr=False)
class Annealed:
    best: Any
    """The state of lowest energy that any walker visited, in the form that the function receives."""
    energy: float
    """The function's own value there."""
    energies: np.ndarray
    """Each walker's lowest. The more of them agree with the best, the less likely it is that a lower one was missed."""
    temperatures: np.ndarray
    """The schedule, which another call can be given."""
    mean_energies: np.ndarray
    """Of the walkers, at the end of each temperature."""
    steps: int
    """Of each walker, over the schedule."""
    evaluations: int
    compiled: bool
    seed: int
    interrupted: bool = False
    shown: str = field(default="", repr=False)

    @property
    def finds(self) -> int:
        """How many walkers reached the lowest energy."""
        lowest = self.energies.min()
        fall = np.median(self.mean_energies[len(self.mean_energies) // 2 :]) - lowest if len(self.mean_energies) else 0
        return int(np.sum(self.energies - lowest <= 1e-12 * abs(lowest) + SAME_ENERGY * fall))

    def __repr__(self) -> str:
        count, how = len(self.energies), "compiled" if self.compiled else "not compiled"
        lines = [
            f"Lowest energy {self.energy:.10g}, at {self.shown}",
            f"{self.finds} of {count} walkers reached it, in {self.steps:,} steps each, {how}, seed {self.seed}",
        ]
        if self.interrupted:
            lines.append("The annealing was interrupted before it finished.")
        elif self.finds == 1 < count:
            lines.append("No other walker confirms it, so there may be a lower one. Give more steps=.")
        return "\n".join(lines)
