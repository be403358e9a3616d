"""The fitted move's mixture of bent Student's t laws, as a reference."""

from collections.abc import Sequence

import numpy as np

from hastings.engine.pointers import address_of, at
from hastings.evidence.reference import crank_nicolson
from hastings.jit import cached
from hastings.moves.fitted.transport import LAWS, LOG_WEIGHT, pull_back, push_forward, scratch_rows

_TILE = 72
"""Points that are mapped at a time."""


class Mixture:
    """Given its component and a latent variance, a point's z is normal."""

    def __init__(self, components: Sequence[np.ndarray], dim: int) -> None:
        """Each is as ``Component.pack`` gives it."""
        self._components, self._dim = [np.array(each) for each in components], dim
        self._log_weights = np.array([each[LOG_WEIGHT] for each in components])
        headers = np.array([each[LAWS : LAWS + 7] for each in components])
        # Each is ``(components, 2)``, for the t and its wide companion.
        self._df, self._scale2, self._log_constant = headers[:, :6].reshape(-1, 2, 3).transpose(2, 0, 1)
        self._wide_weight = headers[:, 6]

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        owner = _choose(np.tile(self._log_weights, (count, 1)), rng)
        law = owner, (rng.random(count) < self._wide_weight[owner]).astype(int)
        variance = self._df[law] * self._scale2[law] / rng.chisquare(self._df[law])
        return self._points(owner, np.sqrt(variance)[:, None] * rng.normal(size=(count, self._dim)))

    def log_density(self, points: np.ndarray) -> np.ndarray:
        logs = [push_forward(each, points)[1] for each in self._components]
        return np.logaddexp.reduce(logs, axis=0) - np.logaddexp.reduce(self._log_weights)

    def step(self, points: np.ndarray, refresh: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        every_z, logs = zip(*(push_forward(each, points) for each in self._components), strict=True)
        owner = _choose(np.transpose(logs), rng)
        z = np.array(every_z)[owner, np.arange(len(points))]
        radius2, df, scale2 = (z * z).sum(axis=1), self._df[owner], self._scale2[owner]
        log_laws = self._log_constant[owner] - (df + self._dim) / 2 * np.log1p(radius2[:, None] / (df * scale2))
        law = owner, _choose(log_laws, rng)
        variance = (self._df[law] * self._scale2[law] + radius2) / rng.chisquare(self._df[law] + self._dim)
        return self._points(owner, crank_nicolson(z, refresh, np.sqrt(variance)[:, None] * rng.normal(size=z.shape)))

    def _points(self, owner: np.ndarray, z: np.ndarray) -> np.ndarray:
        points, work = np.empty_like(z), np.zeros((2 * self._dim + scratch_rows(self._dim), _TILE))
        for k in np.unique(owner):
            mine = np.ascontiguousarray(z[owner == k])
            _pull_back(self._components[k], mine, np.arange(self._dim), work)
            points[owner == k] = mine
        return points


def _choose(logs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A column for each row, with chances in proportion to exp(logs)."""
    return (logs + rng.gumbel(size=logs.shape)).argmax(axis=1)


@cached
def _pull_back(component: np.ndarray, points: np.ndarray, on: np.ndarray, work: np.ndarray) -> None:
    """In place, from z to the point."""
    dim, rows = len(on), at(address_of(work), work.shape, np.float64)
    packed = at(address_of(component), len(component), np.float64)
    z, x, scratch = rows[:dim], rows[dim:], rows[2 * dim :]
    for low in range(0, len(points), _TILE):
        n = min(_TILE, len(points) - low)
        for w in range(n):
            for j in range(dim):
                z[j, w] = points[low + w, j]
        pull_back(packed, z, x, on, scratch, n)
        for w in range(n):
            for j in range(dim):
                points[low + w, j] = x[j, w]
