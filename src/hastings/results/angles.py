"""Summaries of a periodic quantity, whose draws lie in one turn from ``low``."""

import math
from dataclasses import replace

import numpy as np

from hastings.diagnostics.estimates import Estimate
from hastings.params.variables import wrap


def unwrapped(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Each within half a turn of their circular mean, where ranks and quantiles mean what they do on a line."""
    return wrap(values, turn_about_mean(values, low, high)[0], high - low) if values.size else values


def turn_about_mean(values: np.ndarray, low: float, high: float) -> tuple[float, float]:
    start = _resultant(values, low, high - low)[0] - (high - low) / 2
    return start, start + (high - low)


def circular(found: Estimate, values: np.ndarray, low: float, high: float) -> Estimate:
    """With the circular mean and sd (Mardia and Jupp, 2000), and their errors by the delta method.

    ``found`` is the estimate from the ``unwrapped`` values.
    """
    if not found.sd > 0:
        return found
    period = high - low
    (mean, length), radian = _resultant(values, low, period), period / (2 * math.pi)
    offsets = (values - mean) / radian
    falls = 2 * np.sin(offsets / 2) ** 2  # 1 - cos, without its rounding
    sd = radian * math.sqrt(-2 * math.log1p(-falls.mean())) if falls.mean() < 1 else math.inf
    mcse_mean = radian * np.sin(offsets).std() / length * found.mcse_mean / found.sd
    mcse_sd = radian**2 * falls.std() / (length * sd) * 2 * found.sd * found.mcse_sd / ((radian * offsets) ** 2).std()
    note = found.note or f"it wraps at {low:.4g} and {high:.4g}, so its figures are circular"
    return replace(found, mean=mean, sd=sd, mcse_mean=float(min(mcse_mean, period)), mcse_sd=float(mcse_sd), note=note)


def _resultant(values: np.ndarray, low: float, period: float) -> tuple[float, float]:
    """The direction and the length of the mean of the unit vectors."""
    angles = (values - low) * (2 * math.pi / period)
    cos, sin = np.cos(angles).mean(), np.sin(angles).mean()
    return low + period * (math.atan2(sin, cos) / (2 * math.pi) % 1 % 1), max(math.hypot(sin, cos), 1e-300)
