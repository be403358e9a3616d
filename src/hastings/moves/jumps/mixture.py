"""Where components are born: a mixture of normal laws in their fields' scores, fitted to the components of warm-up.

Its first cluster is the standard normal, which is the prior. That one never changes, and keeps a share of the weight.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from hastings.engine import vmath
from hastings.engine.streams import uniform
from hastings.jit import helper, inline

PRIOR_SHARE = 0.2
"""At least, so that the run goes on looking where warm-up saw nothing."""
TURNS = 4
"""Of expectation-maximisation. Each fit starts from the last, so a few are enough."""
LEAST_GAIN = 1.5
"""A new cluster goes where the points are denser than the mixture by this, in log units. Chance gives about 1."""
TRIED_SHARE = 0.25
"""Of the points, as places for a new cluster."""
FEWEST_POINTS = 2.0
"""A cluster that explains fewer is dropped."""
LEAST_SD = 0.05
"""In units of a field's own step, or a component that never moved would give a cluster of no width."""
SLOT_SHARE, MOST_SLOTS = 0.7, 64
"""Where the order matters, each of the first slots gives that weight to a cluster of its own."""
_NEGLIGIBLE = -30.0
_HALF_LOG_TWO_PI = math.log(2 * math.pi) / 2


@dataclass(frozen=True, eq=False)
class Mixture:
    weights: np.ndarray
    means: np.ndarray
    whitenings: np.ndarray
    """The inverse of each covariance's lower-triangular factor."""

    @staticmethod
    def prior(dim: int) -> "Mixture":
        return Mixture(np.ones(1), np.zeros((1, dim)), np.eye(dim)[None])

    @property
    def log_heights(self) -> np.ndarray:
        log_diagonals = np.log(np.diagonal(self.whitenings, axis1=1, axis2=2))
        return np.log(self.weights) + (log_diagonals - _HALF_LOG_TWO_PI).sum(axis=1)

    def terms(self, z: np.ndarray) -> np.ndarray:
        """``(clusters, n)``: the log of each weighted density, at ``(dim, n)`` scores."""
        standard = self.whitenings @ (z - self.means[:, :, None])
        return self.log_heights[:, None] - 0.5 * np.einsum("cjn,cjn->cn", standard, standard)

    def table(self) -> np.ndarray:
        """As the kernel reads it: the number of clusters, and for each its weight, log height, mean and whitening."""
        rows, columns = np.tril_indices(self.means.shape[1])
        clusters = np.column_stack([self.weights, self.log_heights, self.means, self.whitenings[:, rows, columns]])
        return np.append(len(clusters), clusters)

    def fitted(self, z: np.ndarray, units: np.ndarray, most: int, rng: np.random.Generator) -> "Mixture":
        """To ``(dim, n)`` scores, with at most ``most`` clusters, each about ``units`` wide or wider."""
        if z.shape[1] < 4 * _neighbours(len(z)):
            return self
        kept = np.append(0, 1 + np.argsort(-self.weights[1:])[: 2 * most // 3])
        mixture = Mixture(self.weights[kept], self.means[kept], self.whitenings[kept])._improved(z, units)
        mixture = mixture._with_new_clusters(z, units, most, rng)
        for _ in range(TURNS - 1):
            mixture = mixture._improved(z, units)
        return mixture

    def by_slot(self, z: np.ndarray, slots: np.ndarray, units: np.ndarray) -> dict[int, "Mixture"]:
        """For each slot that has enough of the scores, this mixture with a cluster of that slot's own."""
        common = np.flatnonzero(np.bincount(slots) >= _neighbours(len(z)))[:MOST_SLOTS]
        own = _clusters(z, (slots == common[:, None]).astype(float), units)
        each = (Mixture(np.ones(1), *(a[k, None] for a in (own.means, own.whitenings))) for k in range(len(common)))
        return {k: self._joined(one, 1 - SLOT_SHARE, SLOT_SHARE) for k, one in zip(common.tolist(), each, strict=True)}

    def _improved(self, z: np.ndarray, units: np.ndarray) -> "Mixture":
        terms = self.terms(z)
        shares = np.exp(np.maximum(terms - terms.max(axis=0), _NEGLIGIBLE))
        shares = (shares / shares.sum(axis=0))[1:]
        if not len(shares := shares[shares.sum(axis=1) >= FEWEST_POINTS]):
            return Mixture.prior(len(z))
        own = _clusters(z, shares, units)
        total = own.weights.sum()
        prior_share = max(1 - total, PRIOR_SHARE)
        return Mixture.prior(len(z))._joined(own, prior_share, (1 - prior_share) / total)

    def _joined(self, other: "Mixture", own_factor: float = 1.0, its_factor: float = 1.0) -> "Mixture":
        weights = np.append(own_factor * self.weights, its_factor * other.weights)
        return Mixture(weights, np.vstack([self.means, other.means]), np.vstack([self.whitenings, other.whitenings]))

    def _with_new_clusters(self, z: np.ndarray, units: np.ndarray, most: int, rng: np.random.Generator) -> "Mixture":
        """In turn, about the point whose nearest neighbours are densest beside the mixture so far.

        So a peak that a single walker has found gets a cluster, and then the others are offered it.
        """
        (dim, n), near, terms = z.shape, _neighbours(len(z)), self.terms(z)
        log_q = np.logaddexp.reduce(terms, axis=0)
        unexplained = np.logaddexp(terms[0] - log_q, math.log(0.1))
        tried = np.argsort(-unexplained - rng.gumbel(size=n))[: int(TRIED_SHARE * n)]
        squares = sum((row[tried, None] - row) ** 2 for row in z / units[:, None])
        radii2 = np.maximum(np.partition(squares, near, axis=1)[:, near], LEAST_SD**2)
        within = squares <= radii2[:, None]
        log_ball = dim / 2 * math.log(math.pi) - math.lgamma(dim / 2 + 1) + np.log(units).sum()
        log_dense = np.log((within.sum(axis=1) - 1) / n) - log_ball - dim / 2 * np.log(radii2)
        gains, mixture = log_dense - log_q[tried], self
        while len(mixture.weights) <= most and gains[best := gains.argmax()] > LEAST_GAIN:
            members = within[best]
            new = _clusters(z, members[None].astype(float), units)
            gains = np.where(members[tried], -np.inf, np.minimum(gains, log_dense - new.terms(z[:, tried])[0]))
            mixture = mixture._joined(new)
        return mixture


@dataclass(frozen=True, eq=False)
class Births:
    """The mixture for each slot of one set."""

    shared: Mixture
    own: Mapping[int, Mixture] = field(default_factory=dict)

    @property
    def work(self) -> int:
        """The numbers that the kernel needs for weighing a component."""
        return 2 * self.shared.means.shape[1] + max(len(each.weights) for each in (self.shared, *self.own.values()))

    def table(self, slots: int) -> np.ndarray:
        """Where each slot's starts, and then the mixtures."""
        tables = [each.table() for each in (self.shared, *self.own.values())]
        starts = np.full(slots, slots)
        starts[list(self.own)] = slots + np.cumsum([len(table) for table in tables])[:-1]
        return np.concatenate([starts, *tables])


def _neighbours(dim: int) -> int:
    """Enough for a rough covariance."""
    return max(2 * dim + 2, 8)


def _clusters(z: np.ndarray, shares: np.ndarray, units: np.ndarray) -> Mixture:
    """From each one's share of every point. One of few points is made wider and rounder."""
    dim, counts = len(z), shares.sum(axis=1)
    means = shares @ z.T / counts[:, None]
    offsets = z - means[:, :, None]
    covariances = (offsets * shares[:, None]) @ offsets.transpose(0, 2, 1) / counts[:, None, None]
    diagonal = np.diagonal(covariances, axis1=1, axis2=2) * (dim + 2) / counts[:, None] + (LEAST_SD * units) ** 2
    factors = np.linalg.cholesky(covariances + diagonal[:, None] * np.eye(dim))
    return Mixture(counts / z.shape[1], means, np.tril(np.linalg.inv(factors)))


@inline
def cluster_of(table: np.ndarray, k: int, dim: int) -> np.ndarray:
    return table[1 + k * (2 + dim + dim * (dim + 1) // 2) :]


@inline
def whiten(cluster: np.ndarray, z: np.ndarray, i: int) -> float:
    """Element i of the standardised scores."""
    total, row = 0.0, 2 + len(z) + i * (i + 1) // 2
    for j in range(i + 1):
        total += cluster[row + j] * (z[j] - cluster[2 + j])
    return total


@helper
def colour(cluster: np.ndarray, standard: np.ndarray, z: np.ndarray) -> None:
    """The inverse of ``whiten``, into z."""
    for i in range(len(z)):
        z[i] = cluster[2 + i]
        z[i] += (standard[i] - whiten(cluster, z, i)) / cluster[2 + len(z) + i * (i + 3) // 2]


@helper
def log_mixture(table: np.ndarray, z: np.ndarray, shares: np.ndarray) -> float:
    """The log-density at z. ``shares`` gets each cluster's share of it."""
    clusters, highest, total = int(table[0]), -np.inf, 0.0
    for k in range(clusters):
        cluster = cluster_of(table, k, len(z))
        term = cluster[1]
        for i in range(len(z)):
            term -= 0.5 * whiten(cluster, z, i) ** 2
        shares[k], highest = term, max(highest, term)
    for k in range(clusters):
        shares[k] = vmath.exp(max(shares[k] - highest, -700.0))
    for k in range(clusters):
        total += shares[k]
    for k in range(clusters):
        shares[k] /= total
    return highest + vmath.log(total)


@helper
def pick_cluster(table: np.ndarray, dim: int, shares: np.ndarray, streams: np.ndarray, w: int) -> np.ndarray:
    """By these shares or, if there are none, by the weights."""
    u = uniform(streams, w)
    for k in range(int(table[0]) - 1, 0, -1):
        u -= shares[k] if len(shares) else cluster_of(table, k, dim)[0]
        if u < 0:
            return cluster_of(table, k, dim)
    return cluster_of(table, 0, dim)
