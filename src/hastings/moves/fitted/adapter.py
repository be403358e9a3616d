"""The fitted move's adapters, for the cold rung and for a hot one."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hastings.adaptation.adapter import Adapter, PilotRun, Remarks, Tuning, Window
from hastings.errors import TooLargeError
from hastings.moves.fitted.fit import Fit
from hastings.moves.fitted.pilot import first_fit, held_out, search_and_fit, stalled_gain
from hastings.proposals.base import Site
from hastings.search.modes import find_modes

MOST_DIMENSIONS = 1000


@dataclass(frozen=True, eq=False)
class FitAdapter(Adapter):
    """On the whole state, the move can reach the target by itself, so it is fitted in a pilot run.

    A block's law shows only once the other parts move too. So it starts from the modes that it has given the best
    walker's other coordinates, and is refitted after each window.
    """

    site: Site
    fit: Fit | None = None
    frozen: bool = False
    settled: bool = False
    remarks: Remarks = Remarks()

    explores = True

    def tuning(self) -> Tuning:
        return self.fit.tuning() if self.fit else {}

    def start(self, pilot: PilotRun) -> Adapter:
        if self.site.size > MOST_DIMENSIONS:
            raise TooLargeError(
                f"The fitted move, which is the default, holds a full covariance in at most {MOST_DIMENSIONS} "
                f"dimensions, but has {self.site.size}. Use proposals.Langevin(gradient), or a Cycle over blocks."
            )
        if not self.site.whole:
            return replace(self, fit=self._conditional_fit(pilot))
        fit, problems = search_and_fit(pilot, self.site.start)
        return replace(self, fit=fit, frozen=pilot.steps != 0, remarks=Remarks(problems))

    def _conditional_fit(self, pilot: PilotRun) -> Fit:
        on, best = list(self.site.on), pilot.points[pilot.crowd.state[self.site.space.dim].argmax()]

        def conditional(block: np.ndarray) -> np.ndarray:
            points = np.tile(best, (*block.shape[:-1], 1))
            points[..., on] = block
            return pilot.log_density(points)

        pilot.trials.stage = "searching for modes"
        return first_fit(find_modes(conditional, self.site.space.block(on), best[None, on], pilot.rng))

    def after_round(self, tally: np.ndarray) -> Adapter:
        assert self.fit
        return replace(self, fit=self.fit.with_tally(tally))

    def after_window(self, window: Window) -> Adapter:
        assert self.fit
        x, space = window.draws[:, self.site.on], self.site.space.block(self.site.on)
        fit, gain = self.fit.with_draws(x, held_out(window.walker), window.ess, space, with_terms=False)
        return replace(self, fit=fit, settled=gain < stalled_gain(space.dim))

    def heated(self, factor: float) -> Adapter:
        assert self.fit
        return HotFitAdapter(self.fit, self.site.on).heated(factor)


@dataclass(frozen=True, eq=False)
class HotFitAdapter(Adapter):
    """Keeps the cold rung's fit, and tunes only its width and its menu."""

    fit: Fit
    on: tuple[int, ...]
    settled: bool = True

    def tuning(self) -> Tuning:
        return self.fit.tuning()

    def after_round(self, tally: np.ndarray) -> Adapter:
        return HotFitAdapter(self.fit.with_tally(tally), self.on)

    def after_window(self, window: Window) -> Adapter:
        radius2 = np.median((self.fit.standardise(window.draws.take(self.on, axis=1)) ** 2).sum(axis=1))
        width = math.sqrt(radius2 / (len(self.on) - 0.6))
        return HotFitAdapter(replace(self.fit, width=width), self.on, abs(math.log(width / self.fit.width)) < 0.3)

    def heated(self, factor: float) -> Adapter:
        return HotFitAdapter(replace(self.fit, width=self.fit.width * factor), self.on)
