"""Fits mixtures to the draws of a run whose move made no fit, or a poor one."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hastings.covariance import triangle
from hastings.evidence.mixture import Mixture
from hastings.model.space import Space
from hastings.model.transforms import Transforms
from hastings.moves.fitted.component import Component, ellipse
from hastings.moves.fitted.refit import refit

COUNTS = (2, 4, 8, 16, 32)
"""Of clusters, to try in turn."""
_DRAWS_EACH = 4
"""The effective draws that a cluster needs for each coordinate."""
_ROUNDS = 8
"""Of k-means, and then as many with each cluster's own covariance."""
_FIRST_DF = 10.0
"""With one more for each coordinate, until a refit finds better."""


def fit_mixtures(
    points: np.ndarray,
    held_out: np.ndarray,
    effective: float,
    space: Space,
    transforms: Transforms,
    rng: np.random.Generator,
) -> Iterator[Mixture]:
    """One bent component, and then ever more clusters. ``effective`` is how many independent draws the points are."""
    s = transforms.apply(points)[0]

    def component(mine: np.ndarray, with_terms: bool) -> np.ndarray:
        first = _ellipse(transforms, s[mine])
        return refit(first, points[mine], held_out[mine], effective * mine.mean(), space, with_terms)[0].pack(
            mine.mean()
        )

    yield Mixture([component(np.ones(len(s), bool), True)], space.dim)
    fewest = _DRAWS_EACH * (space.dim + 1) * len(s) / effective
    for count in (count for count in COUNTS if 2 * count * fewest < len(s)):
        owner = _cluster((s - s.mean(axis=0)) / s.std(axis=0), count, fewest, rng)
        yield Mixture([component(owner == k, False) for k in np.unique(owner)], space.dim)


def _ellipse(transforms: Transforms, s: np.ndarray) -> Component:
    centre = s.mean(axis=0)
    return replace(
        ellipse(transforms, centre, triangle((s - centre).T / math.sqrt(len(s)))), df=_FIRST_DF + len(centre)
    )


def _cluster(s: np.ndarray, count: int, fewest: float, rng: np.random.Generator) -> np.ndarray:
    """Each point's cluster. The seeds are spread as in k-means++, and clusters of under ``fewest`` points dissolve."""
    distances = [((s - s[rng.integers(len(s))]) ** 2).sum(axis=1)]
    while len(distances) < count and (nearest := np.min(distances, axis=0)).any():
        distances.append(((s - s[rng.choice(len(s), p=nearest / nearest.sum())]) ** 2).sum(axis=1))
    owner = np.argmin(distances, axis=0)
    for turn in range(2 * _ROUNDS):
        members = [s[owner == k] for k in np.flatnonzero(np.bincount(owner) >= fewest)]
        owner = np.argmin([_misfit(s, each, turn >= _ROUNDS) for each in members], axis=0)
    return np.where(np.bincount(owner)[owner] >= fewest, owner, np.bincount(owner).argmax())


def _misfit(s: np.ndarray, members: np.ndarray, shaped: bool) -> np.ndarray:
    gaps = s - members.mean(axis=0)
    if not shaped:
        return (gaps**2).sum(axis=1)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(members.T)))
    variances = np.maximum(variances, np.finfo(float).eps)
    return (gaps @ axes) ** 2 @ (1 / variances) + np.log(variances).sum() - 2 * math.log(len(members))
