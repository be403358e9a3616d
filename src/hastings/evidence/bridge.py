"""From log weights to log Z and its error.

A weight is w = π/q, or its product along a path from q to π. ``forward`` has those of independent draws from q, and
``reverse`` those of the walkers' draws, as ``(draws, walkers)``. For any function h,

    Z = E_forward[w h(w)] / E_reverse[h(w)]      (Meng and Wong, 1996; along a path, Crooks, 2000).

A forward weight is 0 where π is, and a reverse weight is infinite where q is 0.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, gammaincinv, log_expit

BATCHES = 32
"""The error on the walkers' side is the scatter of at least so many independent means."""
_UNLUCKY = 0.005
"""The chance that a lower bound is too high."""
_FAR = 50.0
"""In log units, beyond every weight: the root lies within that."""


@dataclass(frozen=True)
class Ratio:
    """log Z, and the parts of its variance that come from each side."""

    value: float = math.nan
    forward_variance: float = math.inf
    reverse_variance: float = math.inf

    @property
    def error(self) -> float:
        return math.sqrt(self.forward_variance + self.reverse_variance)


def bridge(forward: np.ndarray, reverse: np.ndarray) -> Ratio:
    """With the h of least variance, 1 / (n w + m Z) for n effective reverse weights and m forward ones (Bennett, 1976).

    Both means are then of bounded terms, so their errors can be trusted whatever the tails of w.
    """
    if not _have_weights(forward, reverse):
        return Ratio()
    level = _level(forward, reverse, len(forward) / reverse.size)
    terms = expit(level - reverse)
    spread = _variance_of_mean(terms)
    effective = min(terms.var() / spread, terms.size) if spread > 0 else terms.size
    level = _level(forward, reverse, len(forward) / effective)
    return _ratio(log_expit(forward - level) + level, log_expit(level - reverse))


def importance(forward: np.ndarray, reverse: np.ndarray) -> Ratio:
    """The mean of the m forward weights, with the largest √m cut down to the least of them.

    The walkers tell only what share of the mass was cut off, so faults in their draws have little effect on it.
    """
    cap = np.sort(forward)[-math.isqrt(len(forward))]
    if not _have_weights(np.array([cap]), reverse):
        return Ratio()
    return _ratio(np.minimum(forward, cap), np.minimum(cap - reverse, 0.0))


def overlap(forward: np.ndarray, reverse: np.ndarray) -> float:
    """From 0 to 1. With n independent weights on each side, the bridge's variance is 2 (1/overlap - 1) / n."""
    if not _have_weights(forward, reverse):
        return 0.0
    return float(2 * expit(forward - _level(forward, reverse, 1.0)).mean())


def tilt(forward: np.ndarray, reverse: np.ndarray) -> Ratio:
    """log Z from the high weights less log Z from the low ones. It is 0 if the walkers' draws follow the target.

    A reference that was fitted to wrong draws makes both sides alike, and this sees that sooner than a bias shows.
    """
    level = _level(forward, reverse, 1.0)
    ahead, back = expit(forward - level), expit(reverse - level)
    terms = ahead**2, ahead * (1 - ahead), back * (1 - back), (1 - back) ** 2
    a, b, c, d = (each / each.mean() for each in terms)
    value = np.log([each.mean() for each in terms]) @ [1, -1, -1, 1]
    return Ratio(float(value), float((a - b).var(ddof=1) / len(a)), _variance_of_mean(c - d))


def log_unvisited(forward: np.ndarray, reverse: np.ndarray) -> float:
    """A lower bound on the log of the integral over the places whose weight is above any that the walkers saw.

    If k of m forward weights reach w, then q gives such places a chance of about Gamma(k) / m.
    """
    beyond = np.sort(forward[forward > reverse[reverse < np.inf].max(initial=-np.inf)])[::-1]
    chances = gammaincinv(np.arange(1, len(beyond) + 1), _UNLUCKY) / len(forward)
    return float((beyond + np.log(chances)).max(initial=-np.inf))


def _have_weights(forward: np.ndarray, reverse: np.ndarray) -> bool:
    return bool(np.isfinite(forward).any() and np.isfinite(reverse).any())


def _level(forward: np.ndarray, reverse: np.ndarray, odds: float) -> float:
    """log(odds Z), with the Z that the bridge gives back when it is built with that Z."""

    def imbalance(level: float) -> float:
        return _log_mean(log_expit(forward - level)) - _log_mean(log_expit(level - reverse)) + math.log(odds)

    seen = reverse[np.isfinite(reverse)]
    low, high = min(forward.max(), seen.min()) - _FAR, max(forward.max(), seen.min()) + _FAR
    return float(brentq(imbalance, low, high, xtol=1e-6, disp=False)) if low < high else float(low)


def _log_mean(logs: np.ndarray) -> float:
    top = logs.max()
    return float(top + np.log(np.exp(logs - top).mean()))


def _ratio(above: np.ndarray, below: np.ndarray) -> Ratio:
    """Of the means of two sets of terms, which are given as logs."""
    top, bottom = _log_mean(above), _log_mean(below)
    return Ratio(
        top - bottom, float(np.exp(above - top).var(ddof=1) / len(above)), _variance_of_mean(np.exp(below - bottom))
    )


def _variance_of_mean(terms: np.ndarray) -> float:
    """From the walkers' own means. If there are few walkers, each is cut into stretches."""
    stretches = np.array_split(terms, min(math.ceil(BATCHES / terms.shape[1]), len(terms)))
    means = np.concatenate([stretch.mean(axis=0) for stretch in stretches])
    return float(means.var(ddof=1) / len(means))
