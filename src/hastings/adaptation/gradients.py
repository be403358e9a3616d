"""Whether there is a gradient, as an adapter asks in warm-up. The first question compiles it and checks it."""

import warnings
from dataclasses import dataclass

import numpy as np

from hastings.adaptation.trials import Trials
from hastings.compile.call import NotCompiled
from hastings.compile.gradient.check import TOLERANCE, find_wrong_slope

CHECKED_POINTS = 8
NUDGE = 0.05
"""The check is made so many widths from the walkers, since a start often lies on a kink."""
ROUGHLY_RIGHT = 0.2
"""As a share of the slope. A gradient that is further off leads trajectories astray, and is worse than none."""
WORK_IN_PYTHON = 50_000
"""The cycles that a value and a gradient in Python are taken to cost."""


@dataclass(frozen=True)
class GradientCheck:
    """True if there is a gradient."""

    usable: bool
    work: int = 0
    """About the cycles of one walker's call."""
    note: str = ""
    """What the user should be told: why there is none, or that theirs looks wrong."""

    def __bool__(self) -> bool:
        return self.usable


def check_gradient(trials: Trials, points: np.ndarray) -> GradientCheck:
    """Near ``(n, dim)`` points of the support. The user's own is kept if it is roughly right: it biases nothing."""
    gradient = trials.model.gradient
    if gradient is None or not gradient.wanted:
        return GradientCheck(False)
    if gradient.given:
        return _check_given(trials, points)
    if not trials.model.compiled[0]:
        return _missing("the log-density runs in Python")
    try:
        work = gradient.compile().work
    except NotCompiled as reason:
        return _missing(str(reason))
    if fault := _compare(trials, points):
        return _missing(f"the compiler made one, but {fault}")
    return GradientCheck(True, work)


def _check_given(trials: Trials, points: np.ndarray) -> GradientCheck:
    if not (fault := _compare(trials, points)):
        return GradientCheck(True, WORK_IN_PYTHON)
    usable = not _compare(trials, points, ROUGHLY_RIGHT)
    outcome = "The draws are still exact, but slower." if usable else "The run goes on without it."
    warnings.warn(note := f"The function given as gradient= looks wrong: {fault}. {outcome}", stacklevel=3)
    return GradientCheck(usable, WORK_IN_PYTHON * usable, note)


def _missing(reason: str) -> GradientCheck:
    return GradientCheck(False, note=f"The run has no gradient: {reason.rstrip('.')}. You can give one as gradient=.")


def _compare(trials: Trials, points: np.ndarray, tolerance: float = TOLERANCE) -> str:
    space, points = trials.model.space, points[np.arange(CHECKED_POINTS) % len(points)]
    sizes = np.abs(points).max(axis=0)
    widths = np.where(np.ptp(points, axis=0) > 0, points.std(axis=0), np.where(sizes > 0, np.minimum(sizes, 1), 1))
    widths = np.minimum(widths, np.median(np.minimum(points - space.low, space.high - points), axis=0))
    points = points + NUDGE * widths * np.random.default_rng(0).uniform(-1, 1, points.shape)
    values, slopes = trials.differentiate(points)
    finite = np.isfinite(values)
    return find_wrong_slope(lambda x: trials.log_density(x.T), points[finite].T, slopes[finite].T, widths, tolerance)
