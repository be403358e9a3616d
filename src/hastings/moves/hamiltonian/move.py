"""The Hamiltonian move, as the rest of the library sees it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hastings.adaptation.adapter import Adapter, Remarks, Tuning
from hastings.compile.python import Function
from hastings.engine.plan import Update
from hastings.errors import InputError
from hastings.moves.base import ElementaryMove
from hastings.moves.hamiltonian import dynamics
from hastings.moves.hamiltonian.adapter import HamiltonianAdapter
from hastings.moves.hamiltonian.chart import Chart
from hastings.moves.hamiltonian.kernel import DIVERGED
from hastings.proposals.base import Site

HARMLESS_SHARE, FEWEST_DIVERGENCES = 5e-4, 3
"""About as many trajectories reach a place as there is mass near it, so fewer divergences hide none that matters."""
PLACED = 0.5
"""A place is named if this share of the divergences were there."""


@dataclass(frozen=True, eq=False)
class Hamiltonian(ElementaryMove):
    """Follows the gradient along a trajectory in the real coordinates ``on``. It tunes its step, length and metric."""

    on: Any = None

    def functions(self, site: Site) -> tuple[Function, ...]:
        if site.gradient is None or not site.gradient.wanted:
            raise InputError("moves.Hamiltonian needs a gradient, so it cannot be used with gradient=False.")
        return (site.gradient,)

    def adapter(self, site: Site) -> Adapter:
        return HamiltonianAdapter(site)

    def operations(self, site: Site, functions: tuple[Function, ...], tuning: Tuning) -> list[Update]:
        return [dynamics.update(site, tuning)]

    def remarks(self, site: Site, tuning: Tuning, tally: np.ndarray) -> Remarks:
        settings = dynamics.settings_of(tuning)
        facts = {"step": float(settings["step"]), "leapfrog steps": dynamics.mean_steps(settings)}
        facts |= {name: int(settings[name]) for name in ("rank", "drivers", "followers")}
        places, total = tally[DIVERGED:, 0], tally[:, 0].sum()
        if not (count := places.sum()):
            return Remarks(facts=facts)
        found = f"{count:,} of {total:,} trajectories diverged even at the shortest step{_place(site, tuning, places)}"
        if count < max(HARMLESS_SHARE * total, FEWEST_DIVERGENCES):
            return Remarks(
                notes=(f"{found}. They were rejected, and are too few to hide mass that matters.",), facts=facts
            )
        problem = (
            f"{found}: the walkers may be missing mass there. If it is the neck of a funnel, write the group as its "
            "centre plus its scale times standard normal parameters. If the density is infinite at an edge, declare "
            "that edge in bounds. Otherwise check that the density has a finite integral there."
        )
        return Remarks(problems=(problem,), facts=facts)


def _place(site: Site, tuning: Tuning, places: np.ndarray) -> str:
    if not len(tuning["suspects"]) or places.max() < PLACED * places.sum():
        return ", in no one place"
    suspect, above = divmod(int(places.argmax()), 2)
    j, centre, spread = tuning["suspects"][suspect]
    chart = Chart(site)
    edge = chart.transforms.select([int(j)]).invert(np.array([[centre + (spread if above else -spread)]])).item()
    return f", mostly where {chart.space.names[int(j)]} is {'above' if above else 'below'} {edge:.3g}"
