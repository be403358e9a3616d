"""Tunes the scale of a proposal: its shape from the crowd's spread, and its size from its acceptance rate."""

import contextlib
import math
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from hastings.adaptation.adapter import Adapter, PilotRun, Tuning, Window
from hastings.covariance import invert_triangle, shrunk, triangle
from hastings.proposals.base import Tunable
from hastings.search.optimiser import widths

RATE_IN_ONE, RATE_IN_MANY, BEST_SIZE = 0.44, 0.234, 2.38
"""For a random walk on a normal, the best acceptance rates in one dimension and in many, and the best step in units of
sd / √dim (Gelman, Roberts and Gilks, 1996)."""
BARKER_SHARE = 0.65
"""Barker's rule does best at about this share of those rates."""
LOW_RATE = 0.3
"""Below this aim, the rate follows the law for many dimensions closely enough in any."""
PRIOR_PROPOSALS = 0.5
"""So many are imagined at the rate aimed for, which keeps the estimate off 0."""
HIGHEST_RATE = 0.98
"""A higher one says only that the step is far too short."""
MOST_CHANGE = 10.0
"""Of the size in one round, since the laws of the rate hold only near a normal target."""
SETTLED_SIZE, SETTLED_SHAPE = 0.3, 3.0
"""Efficiency is flat near its best: the log size may still change by this, and lengths by this ratio to each other."""
MOST_SHRINKING = 1e-3
"""Of one length in one window, or a coordinate that was stuck would stay so."""
DRAWS_TO_REGRESS = 5
"""Effective draws for each coordinate, before the block is regressed on the rest."""
MOST_CORRELATED = 200
"""The largest block for which a whole covariance is tuned, since a step then costs the square of its size."""
LONGEST = 1e200
"""A length stays between this and its inverse, so that it can neither overflow nor vanish."""
WIDTHS_AT_ONCE = 64
"""Coordinates probed in one batch, which bounds its memory."""


@dataclass(frozen=True, eq=False)
class ScaleAdapter(Adapter):
    """``scale`` is one length for each coordinate of the block ``on``, or a lower-triangular factor."""

    scale: np.ndarray
    tunable: Tunable
    on: tuple[int, ...]
    aim: float
    frozen: bool = False
    settled: bool = False

    @staticmethod
    def of(tunable: Tunable, on: tuple[int, ...], barker: bool) -> "ScaleAdapter":
        """A scale that the user gave is frozen."""
        aim = tunable.acceptance or RATE_IN_MANY + (RATE_IN_ONE - RATE_IN_MANY) / len(on)
        scale = np.ones(len(on)) if tunable.given is None else tunable.given
        return ScaleAdapter(scale, tunable, on, aim * (BARKER_SHARE if barker else 1.0), tunable.given is not None)

    def tuning(self) -> Tuning:
        return {"scale": self.scale}

    def start(self, pilot: PilotRun) -> "ScaleAdapter":
        """Guess from the target's widths at the first walker."""
        if self.frozen:
            return self
        size, on, dim = len(self.on), list(self.on), pilot.trials.model.space.dim
        point, height = pilot.crowd.state[:dim, 0], pilot.crowd.state[dim, 0]
        lengths = np.maximum(np.abs(point[on]), 1.0)
        for first in range(0, size, WIDTHS_AT_ONCE):
            some = slice(first, first + WIDTHS_AT_ONCE)
            directions = (np.arange(dim)[:, None] == on[some]) * lengths[some]
            lengths[some] *= widths(pilot.log_density, point, height, directions)
        lengths = np.minimum(lengths / point[on], 1.0) if self.tunable.logarithmic else lengths
        # A Langevin step need shrink only as dim^(-1/6) (Roberts and Rosenthal, 1998).
        factor = size ** (-1 / 6) if self.tunable.acceptance else BEST_SIZE / size**0.5
        return self._rescaled(lengths * factor)

    def after_round(self, tally: np.ndarray) -> "ScaleAdapter":
        """For a random walk on a normal, the rate is about 2Φ(-c size). So one step of this lands near the aim."""
        proposed, accepted = tally.sum(axis=0)
        if not proposed:
            return self
        rate = min((accepted + PRIOR_PROPOSALS * self.aim) / (proposed + PRIOR_PROPOSALS), HIGHEST_RATE)
        if self.aim < LOW_RATE or len(self.on) > 2:
            change = NormalDist().inv_cdf(self.aim / 2) / NormalDist().inv_cdf(rate / 2)
        else:  # in one dimension the rate is (2/π) arctan(c / size)
            change = math.tan(math.pi / 2 * rate) / math.tan(math.pi / 2 * self.aim)
        if self.tunable.acceptance:  # a Langevin step's rate follows the cube of its size
            change **= 1 / 3
        new = self._rescaled(self.scale * min(max(change if accepted else 0.0, 1 / MOST_CHANGE), MOST_CHANGE))
        moved = np.abs(np.log(np.abs(new.scale).max() / np.abs(self.scale).max()))
        return replace(new, settled=bool(moved < SETTLED_SIZE))

    def after_window(self, window: Window) -> "ScaleAdapter":
        """Take the shape that the block has given the other coordinates, and keep the volume."""
        if len(self.on) == 1:
            return self
        with contextlib.suppress(np.linalg.LinAlgError):
            block = self._residuals(window)
            if self.tunable.correlated and len(self.on) <= MOST_CORRELATED:
                old = self.scale if self.scale.ndim == 2 else np.diag(self.scale)
                change = shrunk(block @ invert_triangle(old).T, window.ess)[1]
                lengths, shape = np.diag(change), triangle(old @ change)
            else:
                lengths = np.maximum(block.std(axis=0) / self.scale, MOST_SHRINKING)
                shape = self.scale * lengths
            if np.isfinite(shape).all():
                new = self._rescaled(shape * math.exp(-np.log(lengths).mean()))
                return replace(new, settled=self.settled and lengths.max() < SETTLED_SHAPE * lengths.min())
        return self

    def heated(self, factor: float) -> "ScaleAdapter":
        """A scale that the user gave is for the cold rung, so on a hot one it is tuned too."""
        return replace(self._rescaled(self.scale * factor), frozen=False)

    def _residuals(self, window: Window) -> np.ndarray:
        block, others = window.draws[:, self.on], np.delete(window.draws, self.on, axis=1)
        block = np.log(block) if self.tunable.logarithmic else block
        block = block - block.mean(axis=0)
        if not others.size or window.ess <= DRAWS_TO_REGRESS * window.draws.shape[1]:
            return block
        others = (others - others.mean(axis=0)) / np.maximum(others.std(axis=0), 1e-300)
        return block - others @ np.linalg.lstsq(others, block)[0]

    def _rescaled(self, scale: np.ndarray) -> "ScaleAdapter":
        """With this scale, cut to the width of the bounds."""
        lengths = np.abs(scale).max(axis=1) if scale.ndim == 2 else scale
        limit = np.minimum(self.tunable.widest, LONGEST) / lengths
        return replace(self, scale=(scale.T * np.maximum(np.minimum(limit, 1), 1 / LONGEST / lengths)).T)
