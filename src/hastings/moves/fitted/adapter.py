"""The fitted move's adapters, for the cold rung and for a hot one."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hastings.adaptation.adapter import Adapter, PilotRun, Remarks, Tuning, Window
from hastings.errors import TooLargeError
from hastings.moves.fitted.bulk import fit_modes, held_out, stalled_gain
from hastings.moves.fitted.fit import Fit
from hastings.moves.fitted.start import first_fit
from hastings.moves.fitted.tails import fit_tails, probe_tails, tail_remarks, time_stays
from hastings.proposals.base import Site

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
                f"The fitted move, which is the default without a gradient, works in at most {MOST_DIMENSIONS} "
                f"dimensions, but has {self.site.size}. Let the function compile, give gradient=, or Cycle over blocks."
            )
        if not self.site.whole:
            found = pilot.searcher.find_modes(
                pilot.points[[pilot.crowd.state[self.site.space.dim].argmax()]], self.site.on
            )
            return replace(self, fit=first_fit(found), remarks=Remarks(found.problems))
        found = pilot.searcher.find_modes(self.site.start)
        if pilot.steps == 0 or found.improper:
            return replace(self, fit=first_fit(found), remarks=pilot.searcher.remarks(found))
        found, bulk = fit_modes(pilot, found, self.site.start[0], lambda: True)
        remarks = pilot.searcher.remarks(found) + Remarks(bulk.problems)
        if remarks.problems:
            return replace(self, fit=bulk.fit, frozen=True, remarks=remarks)
        tails = probe_tails(pilot, bulk)
        tails = time_stays(pilot, tails if pilot.steps else fit_tails(pilot, tails))
        return replace(self, fit=tails.bulk.fit, frozen=True, remarks=remarks + tail_remarks(pilot, tails))

    def after_round(self, tally: np.ndarray) -> Adapter:
        assert self.fit
        return replace(self, fit=self.fit.with_tally(tally))

    def after_window(self, window: Window) -> Adapter:
        assert self.fit
        x, space = self.fit.domain.fold(window.draws[:, self.site.on]), self.site.space.block(self.site.on)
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
        radius2 = np.median(
            (self.fit.standardise(self.fit.domain.fold(window.draws.take(self.on, axis=1))) ** 2).sum(axis=1)
        )
        width = math.sqrt(radius2 / (len(self.on) - 0.6))
        return HotFitAdapter(replace(self.fit, width=width), self.on, abs(math.log(width / self.fit.width)) < 0.3)

    def heated(self, factor: float) -> Adapter:
        return HotFitAdapter(replace(self.fit, width=self.fit.width * factor), self.on)
