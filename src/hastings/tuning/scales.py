"""Tunes the scale of a proposal: its shape from the crowd's spread, and its size from its acceptance rate."""

import contextlib
import math
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from hastings.backends.trials import Trials
from hastings.engine.plan import BARKER
from hastings.moves.program import Program
from hastings.proposals.base import Tunable
from hastings.tuning.climbing import widths
from hastings.tuning.component import invert_triangle, triangle
from hastings.tuning.fitting import shrunk
from hastings.tuning.mixture import Fit

MOST_CORRELATED = 200
"""The largest block for which a whole covariance is tuned."""


@dataclass(frozen=True, eq=False)
class Scale:
    """A scale under tuning. ``value`` is one length for each coordinate, or a lower-triangular factor."""

    value: np.ndarray
    tunable: Tunable
    on: tuple[int, ...]
    aim: float
    settled: bool = False

    def pack(self) -> np.ndarray:
        return self.value

    def widened(self, factor: float) -> "Scale":
        value = self.value * factor
        lengths = np.abs(value).max(axis=1) if value.ndim == 2 else value
        limit = np.minimum(self.tunable.widest, 1e200) / lengths
        return replace(self, value=(value.T * np.maximum(np.minimum(limit, 1), 1e-200 / lengths)).T)

    def with_tally(self, tally: np.ndarray) -> "Scale":
        """For a random walk on a normal, the rate is about 2Φ(-c size). So one step of this lands near the aim."""
        proposed, accepted = tally[0]
        if not proposed:
            return self
        rate, quantile = (accepted + 0.5 * self.aim) / (proposed + 0.5), NormalDist().inv_cdf
        if self.aim < 0.3 or len(self.on) > 2:
            change = quantile(self.aim / 2) / quantile(min(rate, 0.98) / 2)
        else:  # in one dimension the rate is (2/π) arctan(c / size)
            change = math.tan(math.pi / 2 * min(rate, 0.98)) / math.tan(math.pi / 2 * self.aim)
        change = change ** (1 / 3 if self.tunable.acceptance else 1) if accepted else 0.1
        new = self.widened(min(max(change, 0.1), 10.0))
        return replace(new, settled=bool(np.abs(np.log(np.abs(new.value).max() / np.abs(self.value).max())) < 0.3))

    def with_draws(self, x: np.ndarray, effective: float) -> "Scale":
        """Take the shape that the block has given the other coordinates, and keep the volume."""
        size = len(self.on)
        if size == 1:
            return self
        block, others = x[:, self.on], np.delete(x, self.on, axis=1)
        block = np.log(block) if self.tunable.logarithmic else block
        block = block - block.mean(axis=0)
        with contextlib.suppress(np.linalg.LinAlgError):
            if others.size and effective > 5 * x.shape[1]:
                others = (others - others.mean(axis=0)) / np.maximum(others.std(axis=0), 1e-300)
                block = block - others @ np.linalg.lstsq(others, block)[0]
            correlated = self.tunable.correlated and size <= MOST_CORRELATED
            if correlated:
                old = self.value if self.value.ndim == 2 else np.diag(self.value)
                change = shrunk(block @ invert_triangle(old).T, effective)[1]
                lengths, new = np.diag(change), triangle(old @ change)
            else:
                lengths = np.maximum(block.std(axis=0) / self.value, 1e-3)
                new = self.value * lengths
            if np.isfinite(new).all():
                reshaped = replace(self, value=new).widened(math.exp(-np.log(lengths).mean()))
                return replace(reshaped, settled=self.settled and lengths.max() < 3 * lengths.min())
        return self


@dataclass(frozen=True, eq=False)
class HotFit:
    """The default move's fit, widened for a hot rung."""

    fit: Fit
    settled: bool = True

    def pack(self) -> np.ndarray:
        return self.fit.pack()

    def widened(self, factor: float) -> "HotFit":
        return HotFit(replace(self.fit, width=self.fit.width * factor))

    def with_tally(self, tally: np.ndarray) -> "HotFit":
        return HotFit(self.fit.with_tally(tally))

    def with_draws(self, x: np.ndarray, effective: float) -> "HotFit":
        radius2 = np.median((self.fit.standardise(x) ** 2).sum(axis=1))
        width = math.sqrt(radius2 / (x.shape[1] - 0.6))
        return HotFit(replace(self.fit, width=width), abs(math.log(width / self.fit.width)) < 0.3)


Knob = Scale | HotFit


def first_scale(trials: Trials, program: Program, k: int, state: np.ndarray) -> Scale | None:
    """Part k's given scale, or else a guess from the target's widths at one walker's ``state``. None if it has none."""
    part, tunable, dim = program.parts[k], program.tunables[k], program.space.dim
    if tunable is None:
        return None
    size, on = len(part.on), list(part.on)
    # The best rates of Gelman, Roberts and Gilks (1996). Barker's rule does best at two thirds of them.
    aim = (tunable.acceptance or 0.234 + 0.206 / size) * (0.65 if part.action == BARKER else 1.0)
    if tunable.given is not None:
        return Scale(tunable.given, tunable, part.on, aim)
    lengths = np.maximum(np.abs(state[on]), 1.0)
    for first in range(0, size, 64):
        some = slice(first, first + 64)
        directions = (np.arange(dim)[:, None] == on[some]) * lengths[some]
        lengths[some] *= widths(trials.log_density, state[:dim], state[dim], directions)
    lengths = np.minimum(lengths / state[on], 1.0) if tunable.logarithmic else lengths
    return Scale(lengths, tunable, part.on, aim).widened(size ** (-1 / 6) if tunable.acceptance else 2.38 / size**0.5)
