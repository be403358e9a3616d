"""Whether a run is long enough to enter the regions where its move is slow. Draws cannot show one that it missed."""

import math
from collections.abc import Sequence
from typing import NamedTuple

ENTRIES = 4
"""A region that a run should enter so often is seldom missed, and then shows in the run's own errors."""
USUAL_ESS = 1000
_HARMLESS = 5 * 0.004**2
"""A missed region shifts a share by its mass, and is the likelier missed the longer walkers stay. At the usual ESS,
0.4% is about the error of a 1% tail, and may hold a walker five times as long as an ordinary place does."""
_LONGEST_ORDINARY = 32
"""Where even ordinary stays are longer, the probe was too short to find all that is slow, and they excuse no more."""
_WORTHLESS = 0.004
"""That same error. A section that is worth less may be missed altogether."""


class Stratum(NamedTuple):
    mass: float
    stay: float
    """The mean number of steps that a walker takes to leave it."""
    place: str
    worth: float = 0.0
    """Of a section of a neck, whose mass is measured: that, or more if it is so far out as to weigh on a variance.
    It is 0 for a stratum that walkers found, beyond which there may be far more mass."""

    @property
    def steps(self) -> float:
        """Of all walkers together, for ``ENTRIES``."""
        return ENTRIES * self.stay / self.mass

    def describe(self) -> str:
        return (
            f"{100 * self.mass:.2g}% of the mass or more, near {self.place}, holds a walker for {self.stay:,.0f} steps"
        )


def slowest(strata: Sequence[Stratum], ess: float = USUAL_ESS) -> Stratum | None:
    """Of nested strata, the first of which is ordinary, the one that needs the longest run. A larger ESS claims smaller
    errors, and so makes more of them count."""
    strictness = math.sqrt(ess / USUAL_ESS) if ess > USUAL_ESS else 1.0
    harmful = [
        each
        for each in strata
        if max(each.mass, each.worth) ** 2 * each.stay * strictness > _HARMLESS * min(strata[0].stay, _LONGEST_ORDINARY)
        and not 0 < each.worth * strictness < _WORTHLESS
    ]
    return max(harmful, key=lambda each: each.steps, default=None)
