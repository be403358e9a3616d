"""Carries an earlier run's fit over to a target whose data have changed, for a few dozen calls.

At the earlier draws the old log-density is known, so a call gives the change Δ. Where the old target is near to N(0, I)
and Δ = b·u - u'Hu/2, the new one is near to N(A⁻¹b, A⁻¹) with A = I + H. Since Δ is smooth, a regression finds b and H
far more exactly than the same number of new draws would.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from hastings.adaptation.adapter import Tuning
from hastings.model.transforms import ASINH, Transforms
from hastings.moves.fitted import transport as packing
from hastings.moves.fitted.component import Component, Term, ellipse, factor_of
from hastings.moves.fitted.fit import Fit
from hastings.search.groups import Domain, Group

FEWEST_POINTS, _POINTS_EACH, _MOST_POINTS = 40, 3, 1500
"""Of one regression: in all, for each of its terms, and the most before the cross terms are left out."""
_THINNEST = 12
"""Among those points are the draws of highest π/q, where a change would do the most harm."""
_MOST_NARROWING, _MOST_WIDENING = 5.0, 3.0
"""Of the variance in any direction."""
_MOST_UNEXPLAINED = 1.0
"""The sd of Δ about its regression, in log units. With more, the target has another shape, or is noisy."""


class TooChanged(Exception):
    """The earlier run cannot stand in for warm-up. The message says why."""


@dataclass(frozen=True, eq=False)
class Carried:
    fit: Fit
    states: np.ndarray
    """``(n, rows)``: earlier draws, with their new values."""
    log_weights: np.ndarray
    """Of those, as draws from the new target."""
    shift: float
    """The most sd that a component moved, with the logarithm of the most that its width changed."""
    thinning: float
    """The most that log π/q rose at any of those states, above its usual change."""


def most_shift(dim: int) -> float:
    """Leaving out a share f of the data moves each coordinate by about √(f / (1 - f)) sd, so this allows for half."""
    return 2 + math.sqrt(dim)


def read_fit(tuning: Tuning) -> Fit:
    """The inverse of ``Fit.tuning``, for a fit without symmetries."""
    dim = tuning["modes"].shape[1]
    packed = [tuning[f"component {k}"] for k in range(len(tuning["modes"]))]
    weights = np.exp([each[packing.LOG_WEIGHT] for each in packed])
    domain = Domain(Group(dim), tuning["domain"][:dim], np.zeros(dim), np.ones(dim))
    return Fit(tuple(_unpack(each, dim) for each in packed), weights, tuning["modes"], domain, tuning["menu"][:, 0])


def _unpack(packed: np.ndarray, dim: int) -> Component:
    header, rows, linear, table = np.split(packed, np.cumsum([packing.HEADER, packing.ROW * dim, dim * dim]))
    of, table = rows.reshape(dim, -1).T, table.reshape(-1, packing.TERM)
    order = of[packing.COORDINATE].astype(int)
    kind, a, b = of[[packing.KIND, packing.A, packing.B]][:, np.argsort(order)]
    listed = [Term(bool(row[0]), tuple(int(f) for f in row[1:4] if f < 3 * dim), row[4]) for row in table]
    spans = enumerate(of[[packing.FIRST_TERM, packing.LAST_TERM]].astype(int).T)
    return Component(
        Transforms(kind.astype(int), a, b),
        order,
        of[packing.CENTRE],
        linear.reshape(dim, dim),
        of[packing.SHIFT],
        of[packing.LOG_SPREAD],
        of[[packing.SKEW, packing.TAIL, packing.GAIN, packing.OFFSET]],
        of[packing.CLIP],
        {i: listed[first:last] for i, (first, last) in spans if last > first},
        df=header[packing.LAWS],
        scale2=header[packing.LAWS + 1],
        heavy=kind == ASINH,
        units=of[packing.UNIT] if of[packing.UNIT].any() else None,
    )


def carry(
    fit: Fit,
    x: np.ndarray,
    old: np.ndarray,
    excess: np.ndarray,
    evaluate: Callable[[np.ndarray], np.ndarray],
    rng: np.random.Generator,
) -> Carried:
    """``x`` is the earlier draws, ``old`` their log π, and ``excess`` their log π/q. Raises ``TooChanged``."""
    dim, owners = x.shape[1], fit.log_densities(x).argmax(axis=0)
    wanted = _POINTS_EACH * math.comb(dim + 2, 2)
    wanted = max(wanted if wanted <= _MOST_POINTS else _POINTS_EACH * (2 * dim + 1), FEWEST_POINTS)
    components, modes, states, log_weights, shift = [], fit.modes.copy(), [], [], 0.0
    before = []
    for k, component in enumerate(fit.components):
        mine = np.flatnonzero(owners == k)
        distinct = np.sort(np.unique(x[mine], axis=0, return_index=True)[1])
        if len(distinct) < max(FEWEST_POINTS, _POINTS_EACH * (2 * dim + 1)):
            raise TooChanged("the earlier run has too few draws" + " in one of its modes" * (len(fit.components) > 1))
        thinnest = distinct[np.argsort(-excess[mine[distinct]])[:_THINNEST]]
        some = np.append(thinnest, rng.permutation(np.setdiff1d(distinct, thinnest)))[:wanted]
        values = evaluate(x[mine[some]])
        if not np.isfinite(change := values[:, 0] - old[mine[some]]).all():
            raise TooChanged("the density is zero at some of the earlier draws")
        u = (component if component.terms else _ellipse_of(component)).standardise(x[mine])
        centre, unit = u.mean(axis=0), u.std(axis=0)
        slope, curvature, left = _regress((u[some] - centre) / unit, change)
        mean, factor, moved = _normal(slope, np.eye(dim) + curvature, left)
        factor *= unit[:, None] / unit
        components.append(_moved(component, mean := centre + unit * mean - factor @ centre, factor))
        modes[(fit.modes == fit.modes[k]).all(axis=1)] = _displaced(component, fit.modes[k], mean)
        states.append(np.hstack([x[mine[some]], values]))
        log_weights.append(change + math.log(len(mine) / len(some)))
        before.append(excess[mine[some]])
        shift = max(shift, moved)
    fit = replace(fit, components=tuple(components), modes=modes)
    rises = [fit.log_weights(each[:, : dim + 1]) - was for each, was in zip(states, before, strict=True)]
    thinning = max(float(each.max() - np.median(each)) for each in rises)
    return Carried(fit, np.vstack(states), np.concatenate(log_weights), shift, thinning)


def distances(fit: Fit, x: np.ndarray) -> np.ndarray:
    """From the nearest component's centre, in the widths of its ellipse."""
    return np.min([np.linalg.norm(_ellipse_of(each).standardise(x), axis=1) for each in fit.components], axis=0)


def _ellipse_of(component: Component) -> Component:
    return ellipse(component.transforms, component.centre, factor_of(component), component.order)


def _regress(u: np.ndarray, change: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """b, H and the sd of what is left. Generalised cross-validation picks a plane, squares too, or all products."""
    n, dim = u.shape
    best: tuple[float, np.ndarray, np.ndarray] | None = None
    for i, j in ((np.arange(0),) * 2, np.diag_indices(dim), np.tril_indices(dim)):
        if 1 + dim + len(i) <= n / 2:
            design = np.column_stack([np.ones(n), u, u[:, i] * u[:, j]])
            found = np.linalg.lstsq(design, change - np.median(change))[0]
            left = np.std(change - design @ found) / (1 - design.shape[1] / n)
            if best is None or left < best[0]:
                half = np.zeros((dim, dim))
                half[i, j] = -found[1 + dim :]
                best = left, found[1 : 1 + dim], half + half.T
    assert best
    return best[1], best[2], float(best[0])


def _normal(slope: np.ndarray, precision: np.ndarray, unexplained: float) -> tuple[np.ndarray, np.ndarray, float]:
    """The new mean, the factor of the new covariance, and the size of the change."""
    values = np.linalg.eigvalsh(precision)
    if unexplained > _MOST_UNEXPLAINED or not 1 / _MOST_WIDENING < values[0] <= values[-1] < _MOST_NARROWING:
        raise TooChanged("the posterior has changed its place or its shape too much")
    mean = np.linalg.solve(precision, slope)
    if (distance := float(np.linalg.norm(mean))) > most_shift(len(mean)):
        raise TooChanged(f"the posterior has moved by about {distance:,.0f} sd")
    return mean, np.linalg.cholesky(np.linalg.inv(precision)), distance + float(np.abs(np.log(values)).max()) / 2


def _moved(component: Component, mean: np.ndarray, factor: np.ndarray) -> Component:
    """For coordinates that are now ``mean + factor u``. A bent one can take only a change in each z by itself."""
    if component.terms:
        skew, tail, gain, offset = component.shape
        tail = np.maximum(tail, np.finfo(float).eps)  # a shape with neither skew nor tail is skipped
        shape = np.array([skew, tail, gain / np.linalg.norm(factor, axis=1), offset - mean / gain])
        return replace(component, shape=shape)
    old = factor_of(component)
    new = ellipse(component.transforms, component.centre + old @ mean, old @ factor, component.order)
    return replace(component, centre=new.centre, linear=new.linear, log_spread=new.log_spread)


def _displaced(component: Component, point: np.ndarray, mean: np.ndarray) -> np.ndarray:
    s = component.transforms.apply(point)[0]
    s[component.order] += factor_of(component) @ mean
    return component.transforms.invert(s)
