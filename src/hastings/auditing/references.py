"""Reference laws μ: they are drawn exactly, and their density is known. A poor one costs power, never validity.

Arrays of states are ``(dim, n)``. A reference draws the coordinates of a block, and takes the rest from an anchor.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hastings.auditing.evidence import NONE
from hastings.auditing.marginals import FARTHEST, Kind, Marginal, fit_marginal

WIDE_SHARE = 0.1
MOST_CORRELATED = 200
MOST_FITTED = 2**14


@dataclass(frozen=True, eq=False)
class Points:
    x: np.ndarray
    offsets: np.ndarray
    scores: np.ndarray
    """One row for each of the reference's ``owners``."""
    log_mu: np.ndarray

    def __len__(self) -> int:
        return len(self.log_mu)

    def __getitem__(self, chosen: np.ndarray) -> "Points":
        if chosen.all():
            return self
        return Points(*(array.compress(chosen, axis=-1) for array in vars(self).values()))


@dataclass(frozen=True, eq=False)
class MovedBlock:
    """The coordinates that a part moves. Those ``tied`` follow the ``free`` ones, as on a simplex."""

    free: np.ndarray
    kinds: tuple[Kind, ...]
    tied: np.ndarray
    ties: np.ndarray
    """``(tied, free)``: a change in the free coordinates times this is the change in the tied ones."""
    limits: np.ndarray
    """``(2, dim)``: the box that the reference is cut to."""

    def encloses(self, x: np.ndarray) -> np.ndarray:
        return np.logical_and.reduce((x >= self.limits[0, :, None]) & (x <= self.limits[1, :, None]))

    def holds(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Where y differs from x only as the block allows."""
        same = y == x
        same[self.free] = True
        if len(self.tied):
            step = y[self.free] - x[self.free]
            size = np.abs(self.ties) @ (np.abs(x[self.free]) + np.abs(step)) + np.abs(x[self.tied])
            same[self.tied] = np.abs(y[self.tied] - x[self.tied] - self.ties @ step) <= 1e-7 * size
        return same.all(axis=0)


@dataclass(frozen=True, eq=False)
class Copula:
    """Marginals joined by a normal law on their scores, with a share of a wider normal."""

    block: MovedBlock
    anchors: np.ndarray
    marginals: tuple[Marginal, ...]
    factor: np.ndarray | None
    """The Cholesky factor of the scores' covariance, unless they are independent."""

    @property
    def free(self) -> np.ndarray:
        return self.block.free

    @property
    def owners(self) -> np.ndarray:
        """The coordinate behind each row of scores: their own, the same decorrelated, then their radius and sum."""
        return self.free if len(self.free) == 1 else np.concatenate([self.free, self.free, [NONE, NONE]])

    @cached_property
    def _inverse(self) -> np.ndarray | None:
        return None if self.factor is None else np.linalg.inv(self.factor)

    @property
    def _wide(self) -> float:
        return 1 + 1.2 / math.sqrt(len(self.marginals))

    def draw(self, rng: np.random.Generator, n: int) -> Points:
        block = self.block
        white = rng.standard_normal((len(block.free), n))
        white *= np.where(rng.random(n) < WIDE_SHARE, self._wide, 1.0)
        z = white if self.factor is None else self.factor @ white
        x = self.anchors.take(rng.integers(self.anchors.shape[1], size=n), axis=1)
        before, offsets = x[block.free], rng.random(z.shape)
        for i, (j, marginal) in enumerate(zip(block.free, self.marginals, strict=True)):
            x[j], offsets[i] = marginal.place(z[i], offsets[i])
        x[block.tied] += block.ties @ (x[block.free] - before)
        points = self._locate(x, offsets)  # from x as it was rounded, so that a coordinate that stays keeps its score
        return points[points.log_mu > -np.inf]

    def weigh(self, y: np.ndarray, before: Points) -> Points:
        """The states that ``before`` moved to."""
        points = self._locate(y, before.offsets)
        points.log_mu[~self.block.holds(before.x, y)] = -np.inf
        return points

    def _locate(self, x: np.ndarray, offsets: np.ndarray) -> Points:
        z, log_slope = self._score(x, offsets)
        log_slope[~self.block.encloses(x)] = -np.inf
        return self._points(x, offsets, z, z if self._inverse is None else self._inverse @ z, log_slope)

    def _score(self, x: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        z, log_slope = np.empty(offsets.shape), np.zeros(x.shape[1])
        for i, (j, marginal) in enumerate(zip(self.block.free, self.marginals, strict=True)):
            z[i], slopes = marginal.score(x[j], offsets[i])
            log_slope += slopes
        return z, log_slope

    def _points(
        self, x: np.ndarray, offsets: np.ndarray, z: np.ndarray, white: np.ndarray, log_slope: np.ndarray
    ) -> Points:
        size, radius2 = len(z), np.einsum("ij,ij->j", white, white)
        wide = radius2 * (-0.5 / self._wide**2)
        log_mu = wide + np.log(WIDE_SHARE / self._wide**size + (1 - WIDE_SHARE) * np.exp(-0.5 * radius2 - wide))
        log_mu += log_slope - (0 if self.factor is None else np.log(np.diag(self.factor)).sum())
        if size > 1:
            z = np.vstack([z, white, np.sqrt(2 * radius2) - math.sqrt(2 * size - 1), white.sum(axis=0) / size**0.5])
        return Points(x, offsets, z, log_mu)


def fit_copula(
    block: MovedBlock,
    anchors: np.ndarray,
    x: np.ndarray,
    weights: np.ndarray,
    effective: float,
    rng: np.random.Generator,
) -> Copula:
    """Fit to weighted states. In several dimensions, every fourth run of them judges between a few recipes."""
    x, weights = x[:, -MOST_FITTED:], weights[-MOST_FITTED:] + 1e-300
    offsets, knots = rng.random((len(block.free), len(weights))), int(np.clip(effective**0.4, 3, 25))
    held = (np.arange(len(weights)) * 16 // len(weights) % 4 == 1) & (len(block.free) > 1)
    trained, recipes = weights[~held] / weights[~held].sum(), []
    for count in (knots, 2) if held.any() else (knots,):
        columns = zip(block.kinds, x[block.free][:, ~held], offsets[:, ~held], strict=True)
        plain = Copula(block, anchors, tuple(fit_marginal(*column, trained, count) for column in columns), None)
        if not held.any():
            return plain
        z, log_slope = plain._score(x, offsets)
        for factor in _factors(z[:, ~held].clip(-5, 5), trained):
            white = z[:, held] if factor is None else np.linalg.solve(factor, z[:, held])
            copula = Copula(block, anchors, plain.marginals, factor)
            log_mu = copula._points(x, offsets, white, white, log_slope[held]).log_mu
            recipes.append((weights[held] @ np.fmax(log_mu, np.median(log_mu) - 100 - len(z)), copula))
    return max(recipes, key=lambda recipe: recipe[0])[1]


def _factors(z: np.ndarray, weights: np.ndarray) -> list[np.ndarray | None]:
    if len(z) > MOST_CORRELATED:
        return [None]
    covariance = (z * weights) @ z.T
    spreads = np.sqrt(np.diag(covariance)) + 1e-9
    correlation = covariance / np.outer(spreads, spreads)
    return [None, *(np.linalg.cholesky((1 - part) * correlation + part * np.eye(len(z))) for part in (0.3, 0.05, 1e-9))]


@dataclass(frozen=True, eq=False)
class Listed:
    """A law on a list of states, which needs no guess at the shape of a discrete space. Offsets are states' numbers."""

    free: np.ndarray
    states: np.ndarray
    log_weights: np.ndarray

    @property
    def owners(self) -> np.ndarray:
        return self.free if len(self.free) == 1 else np.append(self.free, NONE)

    @cached_property
    def _chances(self) -> np.ndarray:
        weights = np.exp(self.log_weights - self.log_weights.max())
        return weights / weights.sum()

    @cached_property
    def _scores(self) -> np.ndarray:
        rows = self.states[self.free]
        rows = np.vstack([rows, rows.sum(axis=0)])[: len(self.owners)]
        rows = rows - (rows @ self._chances)[:, None]
        return (rows / (np.sqrt(rows**2 @ self._chances)[:, None] + 1e-300)).clip(-FARTHEST, FARTHEST)

    @cached_property
    def _keys(self) -> np.ndarray:
        return keys(self.states)

    def draw(self, rng: np.random.Generator, n: int) -> Points:
        numbers = np.searchsorted(self._chances.cumsum()[:-1], rng.random(n), side="right")
        return Points(self.states.take(numbers, 1), numbers, self._scores.take(numbers, 1), self.log_weights[numbers])

    def weigh(self, y: np.ndarray, before: Points) -> Points:
        numbers, listed = look_up(self._keys, keys(y))
        return Points(y, numbers, self._scores.take(numbers, 1), np.where(listed, self.log_weights[numbers], -np.inf))


Reference = Copula | Listed


def keys(x: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each state."""
    total = np.zeros(x.shape[1:], np.uint64)
    for row in np.add(x, 0.0, order="C").view(np.uint64):
        total += row
        for shift in (32, 29):
            total = (total ^ (total >> np.uint64(shift))) * np.uint64(0xBF58476D1CE4E5B9)
    return total


def look_up(known: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The place of each wanted key among those known, and whether it is there at all."""
    order = np.argsort(known)
    places = order[np.searchsorted(known[order[:-1]], wanted)]
    return places, known[places] == wanted


def distinct(x: np.ndarray) -> np.ndarray:
    """Each state once, in the order in which they first appear."""
    return x[:, np.sort(np.unique(keys(x), return_index=True)[1])]


def thinned(x: np.ndarray, most: int) -> np.ndarray:
    return x[:, :: -(-x.shape[1] // most)]
