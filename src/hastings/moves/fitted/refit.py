"""Refits one component to the crowd's draws.

Several recipes are tried on three quarters of the walkers, and the rest judge them. The old fit competes too, so a
good one, such as the curvature at a mode in many dimensions, is not traded for a noisy estimate.
"""

import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from hastings.covariance import shrunk, triangle
from hastings.model.space import Space
from hastings.model.transforms import Transforms, identity, of_bounds, of_tails
from hastings.moves.fitted.component import Component, ellipse, factor_of, t_constant
from hastings.moves.fitted.regression import regress

MOST_NONLINEAR = 40
"""The most dimensions in which terms are sought. Their search grows as the cube of that."""
SMALL = 10
"""Up to so many dimensions more recipes are affordable: the reverse order, and terms in the coordinates themselves."""
_DFS = (3.0, 4.0, 6.0, 9.0, 14.0, 22.0, 40.0, 80.0, 200.0, 600.0)
_SHARED_DFS = (0.7, 1.0, 1.4, 2.0)
"""Also tried where a heavy tail is left to the t itself."""
_SHARED_DF, _SHARED_ROUNDS = 2.0, 12
"""Of the expectation-maximisation that finds the ellipse of such a t, which has no covariance."""
_DF_TOLERANCE = 0.01
"""In log-density for each draw. The heaviest tail that is this near to the best is taken."""
_FEWEST_POINTS, _MOST_TRIED, _MOST_GLANCED = 8, 3072, 2000
"""To judge by; to try a recipe on, since only the best is fitted to all; and to choose transforms or a law by."""
_ESS_FOR_TERMS = 8
"""For each coordinate. With less, terms would fit the noise."""
_NEAR_BOUND = 1e3
"""In sd. The logarithm of the gap to a bound further off changes nothing."""
_UNTRANSFORMED_GAIN, _SINGLE_GAIN, _ASINH_GAIN = 0.05, 0.03, 0.1
"""In log-density for each draw, what must be gained: by leaving all bounds unmapped, by one change, and by an asinh."""

Recipe = Callable[[np.ndarray, float], Component]


def refit(
    old: Component, x: np.ndarray, held_out: np.ndarray, effective: float, space: Space, with_terms: bool
) -> tuple[Component, float]:
    """The best fit, and the log-density that it gains on a held-out draw. ``with_terms`` allows terms."""
    train, test = _thinned(x[~held_out], _MOST_TRIED), x[held_out]
    if min(len(train), len(test)) < _FEWEST_POINTS:
        return old, 0.0
    baseline = _score(old, test)
    best, top = None, baseline
    for recipe in _recipes(old, x, effective, space, with_terms):
        with contextlib.suppress(np.linalg.LinAlgError, ValueError):  # too few distinct draws for this recipe
            score = _score(_with_tails(recipe(train, min(effective * np.mean(~held_out), len(train))), train), test)
            if score > top:
                best, top = recipe, score
    with contextlib.suppress(np.linalg.LinAlgError, ValueError):
        if best and np.isfinite((new := _with_tails(best(x, effective), x)).pack(1.0)).all():
            return replace(new, heavy=old.heavy), top - baseline
    return old, 0.0


def _thinned(x: np.ndarray, most: int) -> np.ndarray:
    """At a spacing that is no multiple of the number of walkers."""
    return x if len(x) <= most else x[np.linspace(0, len(x) - 1, most).astype(int)]


def _score(component: Component, x: np.ndarray) -> float:
    return float(component.log_density(x).mean())


def _recipes(old: Component, x: np.ndarray, effective: float, space: Space, with_terms: bool) -> Iterator[Recipe]:
    dim = old.dim
    if not old.terms:
        yield partial(_nudge, old)
    if effective < 2 * dim + 6:  # too few for a covariance of its own
        return
    natural = np.arange(dim)
    if dim > 1 and np.any(old.heavy):
        yield partial(_shared_tail, _choose_transforms(x, space, False)[0])
    plain, drawn_in = _choose_transforms(x, space, old.heavy)
    for transforms in (plain, drawn_in) if (plain.kind != drawn_in.kind).any() else (plain,):
        yield partial(_fresh, transforms, natural, False)
        if with_terms and 1 < dim <= MOST_NONLINEAR and effective > _ESS_FOR_TERMS * dim:
            with contextlib.suppress(np.linalg.LinAlgError):
                orders = [_drivers_first(transforms.apply(x)[0]), old.order]
                orders += [] if old.terms else [natural, *[natural[::-1]] * (dim <= SMALL)]
                for order in dict.fromkeys(tuple(order) for order in orders):
                    yield partial(_fresh, transforms, np.array(order), True)
                    if 2 < dim <= SMALL:
                        yield partial(_fresh, transforms, np.array(order), True, direct=True)


def _nudge(old: Component, x: np.ndarray, effective: float) -> Component:
    """Move the old ellipse only as far as the draws demand."""
    factor = factor_of(old)
    mean, change = shrunk(ellipse(old.transforms, old.centre, factor, old.order).standardise(x), effective)
    return regress(ellipse(old.transforms, old.centre + factor @ mean, factor @ change, old.order), x, effective, False)


def _fresh(
    transforms: Transforms, order: np.ndarray, with_terms: bool, x: np.ndarray, effective: float, direct: bool = False
) -> Component:
    s = transforms.apply(x)[0][:, order]
    centre = s.mean(axis=0)
    plain = ellipse(transforms, centre, triangle((s - centre).T / math.sqrt(len(s))), order)
    return regress(replace(plain, units=s.std(axis=0) if direct else None), x, effective, with_terms)


def _shared_tail(transforms: Transforms, x: np.ndarray, effective: float) -> Component:
    """For coordinates that go far out together, as in a multivariate t. An asinh of each would lose that."""
    s = transforms.apply(x)[0]
    centre, factor = np.median(s, axis=0), np.diag(np.ptp(np.quantile(s, [0.25, 0.75], axis=0), axis=0))
    for _ in range(_SHARED_ROUNDS):
        weights = 1 / (_SHARED_DF + (np.linalg.solve(factor, (s - centre).T) ** 2).sum(axis=0))
        centre = weights @ s / weights.sum()
        factor = triangle((s - centre).T * np.sqrt(weights / weights.sum()))
    return replace(ellipse(transforms, centre, factor), df=_SHARED_DF)


def _with_tails(component: Component, x: np.ndarray) -> Component:
    """Fit the t's scale and degrees of freedom, and then err towards the heavier tail."""
    dim = component.dim
    radius2 = (component.standardise(_thinned(x, _MOST_GLANCED)) ** 2).sum(axis=1)
    dfs = _SHARED_DFS * (component.df <= _SHARED_DF) + _DFS
    df, scale2 = np.array(dfs)[:, None], np.full((len(dfs), 1), np.median(radius2) / dim)
    for _ in range(5):  # of expectation-maximisation
        weights = (df + dim) / (df + radius2 / scale2)
        scale2 = (weights * radius2).sum(axis=1, keepdims=True) / (dim * weights.sum(axis=1, keepdims=True))
    scores = [t_constant(a, b, dim) for a, b in zip(dfs, scale2[:, 0], strict=True)]
    scores -= (df[:, 0] + dim) / 2 * np.log1p(radius2 / (df * scale2)).mean(axis=1)
    chosen = int(np.argmax(scores > np.max(scores) - _DF_TOLERANCE))
    return replace(component, df=dfs[chosen], scale2=float(scale2[chosen, 0]))


def _choose_transforms(x: np.ndarray, space: Space, heavy: np.ndarray | bool) -> tuple[Transforms, Transforms]:
    """Those that make the draws most nearly normal: with asinh only where it must be, and also where it helps."""
    x = _thinned(x, _MOST_GLANCED)
    low, middle, high = np.quantile(x, [0.25, 0.5, 0.75], axis=0)
    none, bounds = identity(space.dim), of_bounds(space, middle, _NEAR_BOUND * x.std(axis=0))
    plain = bounds
    if bounds.kind.any():
        # A narrow ridge stays straight only if no coordinate is transformed, so try that before single changes.
        start, other = (
            (bounds, none) if _normality(bounds, x) + _UNTRANSFORMED_GAIN > _normality(none, x) else (none, bounds)
        )
        plain = other.where(_gains(start, other, x) > _SINGLE_GAIN, start)
    tails = of_tails(middle, np.maximum(high - low, 1e-300) / 2)
    plain = tails.where(heavy, plain)
    return plain, tails.where(_gains(plain, tails, x) > _ASINH_GAIN, plain)


def _normality(transforms: Transforms, x: np.ndarray) -> float:
    s, log_slope = transforms.apply(x)
    return log_slope.sum(axis=1).mean() - np.log(np.diag(triangle((s - s.mean(axis=0)).T))).sum()


def _standardised(s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sd = np.maximum(s.std(axis=0), 1e-300)
    return (s - s.mean(axis=0)) / sd, sd


def _precision(standard: np.ndarray) -> np.ndarray:
    return np.linalg.inv(standard.T @ standard / len(standard) + 1e-13 * np.eye(standard.shape[1]))


def _gains(now: Transforms, other: Transforms, x: np.ndarray) -> np.ndarray:
    """The normal log-likelihood that each coordinate would gain, given the rest, by taking the other transform."""
    (s, slope), (t, new_slope) = now.apply(x), other.apply(x)
    (s, sd), (t, new_sd) = _standardised(s), _standardised(t)
    precision = _precision(s)
    cross = s.T @ t / len(x)
    slopes = precision @ cross
    left = 1 - (cross * slopes).sum(axis=0) + np.diag(slopes) ** 2 / np.diag(precision)
    shrinkage = np.log(np.maximum(left, 1e-13) * np.diag(precision)) / 2 + np.log(new_sd / sd)
    return (new_slope - slope).mean(axis=0) - shrinkage


def _drivers_first(s: np.ndarray) -> np.ndarray:
    """Order the coordinates by how far each governs the spread or the curvature of the others."""
    s = _standardised(s)[0]
    residuals = _standardised(s @ _precision(s))[0]
    loudness, squares = _standardised(np.log(residuals**2 + 0.01))[0], _standardised(s * s)[0]
    drive = (s.T @ loudness) ** 2 + (squares.T @ residuals) ** 2
    np.fill_diagonal(drive, 0.0)
    return np.argsort(-drive.sum(axis=1), kind="stable")
