"""Steps the walkers at one temperature after another, tuning their moves and keeping each one's best state."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from hastings.adaptation import windows
from hastings.adaptation.adapter import Adapter, Window
from hastings.adaptation.scales import ScaleAdapter
from hastings.adaptation.trials import Trials
from hastings.adaptation.tunings import Adapters, Tunings
from hastings.engine.crowd import Crowd
from hastings.engine.plan import Choice, KeepBest, Operation, Plan, Update
from hastings.moves.program import Program

KEPT_DRAWS = 32
"""Of each walker at each temperature."""
LARGEST_BETA = 1e300
"""Stands for a temperature of 0. An infinite β would reject a step to an equal energy."""
LOST = 10
"""In units of the temperature, beside one for each coordinate."""
MOST_RESCALING = 4.0
"""Of a step's size from one temperature to the next, before its acceptance rate has had a say."""


@dataclass(eq=False)
class Furnace:
    """The crowd's second replica is each walker's best state."""

    trials: Trials
    program: Program
    adapters: Adapters
    tuned: list[int]
    """The parts whose adapters follow the temperature."""
    crowd: Crowd
    temperature: float | None = None
    """That which the adapters suit, if any."""

    @property
    def best(self) -> np.ndarray:
        width = self.trials.model.width
        return self.crowd.state[width : 2 * width]

    def plan(self, beta: float = 1.0) -> Plan:
        return self.program.plan(Tunings(betas=(beta,)).taken_from(self.adapters))

    def hold(self, temperature: float, steps: int) -> np.ndarray:
        """Returns some of the energies on the way, as ``(draws, walkers)``. At infinity nothing is tuned."""
        dim, tuned = self.trials.model.space.dim, self.tuned if temperature < np.inf else []
        if tuned and temperature:
            factor = np.sqrt(temperature / (self.temperature or temperature)).clip(1 / MOST_RESCALING, MOST_RESCALING)
            self.adapters = {**self.adapters, **{k: self.adapters[k].heated(float(factor)) for k in tuned}}
            self.temperature = temperature
        plan = Plan(_keeping_best(self.plan(1 / max(temperature, 1 / LARGEST_BETA)).step))
        self.crowd, draws, tally = self.trials.walk(plan, self.crowd, steps, KEPT_DRAWS)
        if tuned:
            tallies, window = plan.by_part(tally), _about_own_means(draws[:, :dim])
            taught = {k: self._reined(k).after_round(tallies[k]) for k in tuned}
            self.adapters = {**self.adapters, **{k: a.after_window(window) if window else a for k, a in taught.items()}}
        return -draws[:, dim]

    def _reined(self, k: int) -> Adapter:
        """On a plateau every step is accepted, and would grow for ever. It may reach as far as the best states lie."""
        adapter, first, space = self.adapters[k], self.program.adapters[k], self.trials.model.space
        if not (isinstance(adapter, ScaleAdapter) and isinstance(first, ScaleAdapter)):
            return adapter
        start, on = self.program.start[0], list(adapter.on)
        sizes = [np.abs(start), np.ones(space.dim), np.abs(self.best[: space.dim].T - start).max(axis=0)]
        sizes += [] if space.region is None else [np.ptp(space.region, axis=0)]
        widest = np.minimum(first.tunable.widest, np.fmax.reduce(sizes)[on])
        return replace(adapter, tunable=replace(adapter.tunable, widest=widest))

    def restart(self, crowd: Crowd, adapters: Adapters, temperature: float | None) -> None:
        """From earlier states and tunings, but with the best states and the streams as they are now."""
        state = np.vstack([crowd.state[: self.trials.model.width], self.best])
        self.crowd, self.adapters, self.temperature = replace(self.crowd, state=state), adapters, temperature

    def recall(self, temperature: float) -> None:
        """Walkers that lie further above their own best than this temperature explains go back to it."""
        dim, now = self.trials.model.space.dim, self.crowd.state[: self.trials.model.width]
        lost = self.best[dim] - now[dim] > (dim + LOST) * temperature
        self.crowd = replace(self.crowd, state=np.vstack([np.where(lost, self.best, now), self.best]))


def _keeping_best(operations: Iterable[Operation]) -> list[Operation]:
    kept: list[Operation] = []
    for operation in operations:
        if isinstance(operation, Update):
            kept += [replace(operation, repeats=1), KeepBest()] * operation.repeats
        elif isinstance(operation, Choice):
            kept.append(Choice([_keeping_best(branch) for branch in operation.branches], operation.weights))
    return kept


def _about_own_means(draws: np.ndarray) -> Window | None:
    """Walkers in different minima say nothing of the shape of any, so all are moved to the first one's."""
    if len(draws) < KEPT_DRAWS // 4:
        return None
    means = draws.mean(axis=0)
    x = windows.points(draws - means + means[:, :1])
    ess = float(np.median(windows.effective_draws(draws, 4, pooled=False)))
    return Window(x, np.arange(len(x)) % draws.shape[2], ess)
