"""Finds the coordinates whose width depends on others, as a group's does on its scale, and fits how.

The mean square of a coordinate's gradient is its precision given all the rest. So a *follower* is a coordinate whose
gradient grows or shrinks with some *driver*. Its precision is fitted as a sum of two exponentials in at most two
drivers, which is the form that a normal prior with unknown scales and a normal likelihood give it.
"""

from dataclasses import dataclass

import numpy as np

FEWEST_POINTS = 200
MOST_PAIRS, FEWEST_CANDIDATES = 2**18, 32
"""Of a coordinate and a possible driver. Beyond this, the candidates are the coordinates that are hardest to move."""
ALONE, IN_A_GROUP = 5.5, 3.0
"""In standard errors: the correlation that makes a driver, and that which makes a follower of one."""
LEAST_EFFECT = 0.1
"""A smaller standard deviation of a follower's log width is not worth its cost."""
SECOND_TERM = 4.0
"""The gain in log-likelihood for which a follower gets a second exponential."""
MOST_FITTED = 2**17
"""Followers times points at once, which bounds the memory of the fit."""
ITERATIONS = 4
PRIOR_POINTS = 2.0
"""The damping of Fisher scoring, as a number of points."""
MOST_RESIDUAL = 6.0
"""A gradient counts as no more than so many times its expected size."""
ABSENT = -1e3
"""The exponent of a term that is not there."""


@dataclass(frozen=True, eq=False)
class Scaling:
    followers: np.ndarray
    pairs: np.ndarray
    """``(followers, 2)``: the drivers of each. One may be given twice."""
    terms: np.ndarray
    """``(followers, 2, 3)``: each exponent's constant and its slopes in the drivers. The sum is typically 1."""

    @property
    def drivers(self) -> np.ndarray:
        return np.unique(self.pairs)

    def at(self, positions: np.ndarray) -> np.ndarray:
        """The followers' local scales, ``(followers, n)``."""
        exponents = self.terms[:, :, :1] + self.terms[:, :, 1:] @ positions[self.pairs]
        return np.exp(exponents.clip(-60, 60)).sum(axis=1) ** -0.5


def hardest(deviations: np.ndarray, gradients: np.ndarray, count: int) -> np.ndarray:
    """The coordinates whose spread is greatest beside their width given the rest."""
    return np.argsort(-np.abs(deviations).mean(axis=1) * np.abs(gradients).mean(axis=1), kind="stable")[:count]


def fit_scaling(positions: np.ndarray, gradients: np.ndarray) -> Scaling | None:
    """From distinct ``(size, n)`` points."""
    size, n = positions.shape
    if size < 2 or n < FEWEST_POINTS:
        return None
    centres, spreads = positions.mean(axis=1, keepdims=True), positions.std(axis=1, keepdims=True) + 1e-300
    candidates = hardest(positions - centres, gradients, max(MOST_PAIRS // size, FEWEST_CANDIDATES))
    sizes = np.abs(gradients)
    typical = np.median(sizes[:, :: max(n // 128, 1)], axis=1, keepdims=True)
    sizes /= np.where(typical > 0, typical, np.inf)
    logs = np.log(sizes + 0.1)
    logs -= logs.mean(axis=1, keepdims=True)
    standard = (positions[candidates] - centres[candidates]) / spreads[candidates]
    errors = logs.std(axis=1) / np.sqrt(n)
    followers, pairs = _assign(logs @ standard.T / n, errors, candidates, standard @ standard.T / n)
    if not len(followers):
        return None

    terms = np.empty((len(followers), 2, 3))
    for low in range(0, len(followers), batch := max(MOST_FITTED // n, 1)):
        mine = pairs[low : low + batch]
        design = np.ones((len(mine), 3, n))
        design[:, 1:] = (positions[mine] - centres[mine]) / spreads[mine]
        design[mine[:, 0] == mine[:, 1], 2] = 0
        terms[low : low + batch] = _fit_terms(design, sizes[followers[low : low + batch]])
    terms[:, :, 0] -= np.logaddexp(terms[:, :1, 0], terms[:, 1:, 0])
    terms[:, :, 1:] /= spreads[pairs, 0][:, None]
    terms[:, :, :1] -= terms[:, :, 1:] @ centres[pairs]
    return Scaling(followers, pairs, terms) if np.isfinite(terms).all() else None


def _assign(
    slopes: np.ndarray, errors: np.ndarray, candidates: np.ndarray, correlations: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Take the driver that explains most, then what the others explain beyond it. No driver is a follower."""
    size = len(slopes)
    pairs, open_rows, open_columns = np.full((size, 2), -1), np.ones(size, bool), np.ones(len(candidates), bool)

    def evidence_of(rows: np.ndarray) -> np.ndarray:
        counted = (np.abs(slopes[rows]) > LEAST_EFFECT) & (rows[:, None] != candidates) & open_rows[rows, None]
        return np.where(counted, np.maximum((slopes[rows] / errors[rows, None]) ** 2 - IN_A_GROUP**2, 0), 0)

    evidence = evidence_of(np.arange(size))
    totals = evidence.sum(axis=0)
    # Chance gives each coordinate about 0.005.
    while (totals * open_columns)[k := (totals * open_columns).argmax()] > ALONE**2 - IN_A_GROUP**2 + size / 50:
        mine = np.flatnonzero(evidence[:, k])
        pairs[mine, (pairs[mine, 0] >= 0) * 1] = candidates[k]
        slopes[mine] -= slopes[mine, k, None] * correlations[k]
        open_rows[mine], open_rows[candidates[k]] = pairs[mine, 1] < 0, False
        open_columns &= (pairs[candidates, 0] < 0) & (candidates != candidates[k])
        changed = np.append(mine, candidates[k])
        totals -= evidence[changed].sum(axis=0)
        evidence[changed] = evidence_of(changed)
        totals += evidence[changed].sum(axis=0)
    followers = np.flatnonzero(pairs[:, 0] >= 0)
    return followers, np.where(pairs >= 0, pairs, pairs[:, :1])[followers]


def _fit_terms(design: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each |gradient| is exponential, with the root of the precision as its mean: a wrong law, but a robust one."""
    damping = PRIOR_POINTS * np.eye(3)
    gram = design @ design.mT + damping
    single = np.linalg.solve(gram, design @ (2 * np.log(sizes + 1e-3) + 0.8)[..., None])
    for _ in range(ITERATIONS):
        residuals = np.minimum(sizes * np.exp(-0.5 * (single.mT @ design)[:, 0]), MOST_RESIDUAL) - 1
        single += 2 * np.linalg.solve(gram, design @ residuals[..., None])
    one = np.concatenate([single.mT, np.broadcast_to([ABSENT, 0, 0], single.mT.shape)], axis=1)

    two = single.mT * [[1, 1.8, 0.2], [1, 0.2, 1.8]] - [np.log(2), 0, 0]
    for _ in range(ITERATIONS):
        terms = np.exp((two @ design).clip(-60, 60))
        precision = terms.sum(axis=1, keepdims=True)
        jacobian = ((0.5 * terms / precision)[:, :, None] * design[:, None]).reshape(len(design), 6, -1)
        residuals = np.minimum(sizes[:, None] / np.sqrt(precision), MOST_RESIDUAL) - 1
        change = np.linalg.solve(jacobian @ jacobian.mT + np.kron(np.eye(2), damping / 4), jacobian @ residuals.mT)
        two += change.reshape(-1, 2, 3).clip(-1, 1)
    return np.where((_loss(one, design, sizes) - _loss(two, design, sizes) > SECOND_TERM)[:, None, None], two, one)


def _loss(terms: np.ndarray, design: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    means = np.sqrt(np.exp((terms @ design).clip(-60, 60)).sum(axis=1))
    ratios = sizes / means
    return (
        np.minimum(ratios, MOST_RESIDUAL) + np.log(means * np.maximum(ratios / MOST_RESIDUAL, 1) ** MOST_RESIDUAL)
    ).sum(axis=1)
