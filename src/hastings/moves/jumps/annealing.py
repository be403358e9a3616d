"""Brings the walkers from the priors to the target through falling temperatures, each by itself.

None is dropped or copied on the way, so walkers that end in different modes still show it.
"""

from dataclasses import dataclass, replace

import numpy as np

from hastings.adaptation import windows
from hastings.adaptation.adapter import PilotRun, Tuning
from hastings.engine.crowd import Crowd
from hastings.engine.plan import Plan, Swap
from hastings.moves.jumps.groups import draw_prior, variables_of
from hastings.moves.jumps.menu import Menu, Rung, jump_update
from hastings.proposals.base import Site

TRIED_FOR_EACH = 8
"""Batches of draws from the priors, before a walker that has found no finite density stays where it is."""
STAGE_STEPS = {True: 6, False: 2}
"""In each of a stage's two rounds, by whether the log-density is compiled."""
GAP, LEAST_RATIO, MOST_STAGES = 1.5, 2.0, 40
"""Each stage raises β by so many inverse sd of the energy, and at least by this ratio."""
FINAL_CARE = 3
"""A fit that the run may keep reads so many times as many components as one on the way."""
KEPT_DRAWS = 64
"""For each walker, of one round."""


@dataclass(frozen=True, eq=False)
class Stage:
    rung: Rung
    state: np.ndarray


@dataclass(frozen=True, eq=False)
class Walks:
    """Steps a pilot run's walkers, at any temperatures."""

    pilot: PilotRun
    site: Site

    @property
    def compiled(self) -> bool:
        return self.pilot.trials.model.compiled[0]

    def walk(self, betas: list[float], tunings: list[Tuning], steps: int) -> tuple[np.ndarray, list[np.ndarray]]:
        """``(draws, rows, walkers)`` of every replica; the tally of each, and then that of any swaps."""
        pilot, on = self.pilot, self.site.on
        rungs = enumerate(zip(betas, map(jump_update, tunings), strict=True))
        updates = [replace(update, on=on, replica=k, beta=beta) for k, (beta, update) in rungs]
        plan = Plan([*updates, Swap.after(updates, tuple(betas))] if len(betas) > 1 else updates)
        pilot.crowd, draws, tally = pilot.trials.walk(plan, pilot.crowd, steps, KEPT_DRAWS, seen=False)
        return draws, [rows for _, rows in plan.split(tally)]

    def tune(self, rung: Rung, steps: int, rounds: int = 2, care: int = 1) -> tuple[Rung, np.ndarray]:
        """Rounds that tune the scales, and then a fit to the last one's draws."""
        for _ in range(rounds):
            draws, (tally,) = self.walk([rung.beta], [rung.tuning()], steps)
            rung = rung.tuned(tally)
        return rung.fitted(self.points(draws), self.pilot.rng, care), draws

    def points(self, draws: np.ndarray) -> np.ndarray:
        return windows.points(draws[:, : self.site.space.dim])

    def scatter(self) -> None:
        """Put each walker at its own draw from the priors, where the density is finite."""
        pilot, site, state = self.pilot, self.site, self.pilot.crowd.state.copy()
        waiting, on = np.arange(pilot.crowd.walkers), list(site.on)
        for _ in range(TRIED_FOR_EACH):
            x = state[: site.space.dim, waiting].T.copy()
            drawn = np.full_like(x, np.nan)
            for variable, first in variables_of(site):
                drawn[:, first : first + variable.size] = draw_prior(site.space, variable, first, pilot.rng, len(x))
            x[:, on] = np.where(np.isnan(drawn), x, drawn)[:, on]
            values = pilot.trials.evaluate(x)
            finite = np.isfinite(values[:, 0])
            state[:, waiting[finite]] = np.hstack([x, values])[finite].T
            if not len(waiting := waiting[~finite]):
                break
        pilot.crowd = replace(pilot.crowd, state=state)

    def with_order_tried(self, rung: Rung) -> Rung:
        """See which sets change the log-density when the first and the last of their components change places."""
        points, ordered = self.pilot.points, set(rung.menu.ordered)
        heights = self.pilot.crowd.state[self.site.space.dim]
        for g, group in rung.menu.sets.items():
            rows = np.flatnonzero(group.counts(points) > 1)
            turned, last = points[rows], group.counts(points[rows]) - 1
            for field in group.fields:
                slots, each = group.slots(turned, field), np.arange(len(rows))
                slots[:, 0], slots[each, last] = slots[each, last], slots[:, 0].copy()
            if len(rows) and not np.allclose(self.pilot.log_density(turned), heights[rows], rtol=1e-9, atol=1e-6):
                ordered.add(g)
        return replace(rung, menu=Menu(rung.menu.groups, frozenset(ordered)))


def anneal(walks: Walks, rung: Rung) -> list[Stage]:
    """From β = 0 to 1. The walkers are left at the last stage, and their steps are not counted."""
    pilot, dim, first = walks.pilot, walks.site.space.dim, walks.pilot.crowd.step
    steps = max(round(STAGE_STEPS[walks.compiled] * pilot.searcher.effort), 1)
    rung, stages = replace(rung, beta=0.0), list[Stage]()
    while True:
        rung, draws = walks.tune(rung, steps)
        stages.append(Stage(rung, pilot.crowd.state))
        if rung.beta == 1:
            pilot.crowd = Crowd(pilot.crowd.state, pilot.crowd.streams, first)
            return stages
        energies = draws[:, dim].ravel() - rung.menu.log_reference(walks.points(draws))
        sd = np.ptp(np.quantile(energies, [0.16, 0.84])) / 2
        least_ratio = max(LEAST_RATIO, (rung.beta or 1.0) ** (-1 / max(MOST_STAGES - len(stages), 1)))
        rung = replace(rung, beta=float(min(max(rung.beta + GAP / max(sd, GAP), least_ratio * rung.beta), 1.0)))
