"""Fits the terms and the skews of a component, where an ellipse is not enough.

Each coordinate is regressed on those before it, with a spread that varies too. Terms are chosen stepwise, by tests that
allow for the draws being correlated, and so worth fewer than their number.
"""

import math
from dataclasses import replace

import numpy as np

from hastings.moves.fitted.component import Component, Term
from hastings.moves.fitted.transport import features

MOST_TERMS = 24
ROUNDS = 5
_SKEWS = np.linspace(-0.75, 0.75, 21)

Factors = tuple[int, ...]


def regress(plain: Component, x: np.ndarray, effective: float, with_terms: bool) -> Component:
    """``plain`` is the ellipse of the points' own mean and covariance, and ``effective`` is their ESS."""
    whitened = np.ascontiguousarray(plain.standardise(x).T)
    direct = (
        None if plain.units is None else ((plain.transforms.apply(x)[0][:, plain.order] - plain.centre) / plain.units).T
    )
    worth = min(effective / len(x), 1.0)
    seen, mixing = np.empty((3 * plain.dim * with_terms, len(x))), np.eye(plain.dim)
    shift, log_spread, skew, terms = plain.shift.copy(), plain.log_spread.copy(), plain.skew.copy(), {}
    for i, residual in enumerate(whitened):
        if with_terms and i and (found := _regress_one(residual, whitened[:i], seen[: 3 * i], worth)):
            residual, (constant, *slopes), log_scale, terms[i] = found
            unit = math.exp(plain.log_spread[i])
            mixing[i, :i], shift[i], log_spread[i] = np.negative(slopes), constant * unit, log_spread[i] + log_scale
        skew[:, i] = _fit_skew(residual, effective)
        if with_terms:
            seen[3 * i : 3 * i + 3] = features(residual if direct is None else direct[i])
    spread = np.exp(plain.log_spread)
    linear = np.tril(-(spread[:, None] * mixing / spread) @ (np.eye(plain.dim) - plain.linear), -1)
    return replace(plain, linear=linear, shift=shift, log_spread=log_spread, skew=skew, terms=terms)


def _fit_skew(e: np.ndarray, effective: float) -> tuple[float, float, float]:
    """By maximum likelihood on a grid. A skew that the draws do not demand is left at 0."""
    if abs(np.mean(e * e * e)) < 2.5 * math.sqrt(6 / effective):
        return 0.0, 1.0, 0.0
    e = e[:: -(-len(e) // 3000)]
    root = np.sqrt(1 + e * e)
    unskewed = e + _SKEWS[:, None] * root
    scores = np.log1p(_SKEWS[:, None] * (e / root)).mean(axis=1) - np.log(unskewed.std(axis=1))
    best = scores.argmax()
    if not 2 * effective * (scores[best] - scores[len(_SKEWS) // 2]) > 6:
        return 0.0, 1.0, 0.0
    return _SKEWS[best], 1 / unskewed[best].std(), -unskewed[best].mean() / unskewed[best].std()


def _regress_one(
    target: np.ndarray, earlier: np.ndarray, seen: np.ndarray, worth: float
) -> tuple[np.ndarray, np.ndarray, float, list[Term]] | None:
    """The standardised residual, the constant and slopes, the log spread's constant, and the terms, if any."""
    ones = np.ones((1, len(target)))
    base, threshold = np.vstack([ones, earlier]), (7 + 2 * math.log(len(seen))) / worth
    of_mean: list[Factors] = []
    of_spread: list[Factors] = []
    rates, log_scale, e = np.zeros(1), np.zeros(len(target)), target
    for round_ in range(ROUNDS + 1):
        weight, before = np.exp(-log_scale), (set(of_mean), set(of_spread))
        offered = _promising(seen, e, of_mean, 3, threshold) + [()] * bool(of_spread)
        of_mean, slopes, e = _select(base * weight, seen, of_mean, offered, target * weight, threshold)
        if round_ == ROUNDS or (round_ and before[0] == set(of_mean) and np.mean(e**4) < 3.5 * np.mean(e**2) ** 2):
            break
        # The logarithm of the squared residual is far less wild than the square, so it picks the terms of the spread.
        excess = 0.5 * np.log(e * e + (0.3 if round_ else 1e-24))
        excess = (excess - excess.mean()) * (1.7 if round_ else 1.0)
        offered = _promising(seen, excess, of_spread, 2, threshold)
        of_spread, rates, _ = _select(ones, seen, of_spread, offered, excess + log_scale, threshold)
        if not of_mean and not of_spread:
            return None
        design, residual = np.vstack([ones, _products(seen, of_spread)]), e / weight
        rates = _fit_spread(design, residual, rates)
        log_scale = rates @ design
        e = residual * np.exp(-log_scale)
    sd = e.std()
    terms = [Term(False, factors, c / sd) for factors, c in zip(of_mean, slopes[len(base) :], strict=True)]
    terms += [Term(True, factors, c) for factors, c in zip(of_spread, rates[1:], strict=True)]
    return e / sd, slopes[: len(base)], rates[0] + math.log(sd), terms


def _products(seen: np.ndarray, terms: list[Factors]) -> np.ndarray:
    products = np.ones((len(terms), seen.shape[1]))
    for product, factors in zip(products, terms, strict=True):
        for factor in factors:
            product *= seen[factor]
    return products


def _promising(seen: np.ndarray, e: np.ndarray, have: list[Factors], degree: int, threshold: float) -> list[Factors]:
    """Products that the residual still follows: a feature times 1, another feature, or a term of the model.

    The score is rough, since much of a product may be in the model already. So every form of a good one is offered.
    """
    plain = seen[::3].astype(np.float32)
    stems = [(), *((j,) for j in range(0, len(seen), 3)), *(factors for factors in have if 0 < len(factors) < degree)]
    weighted = (_products(seen, stems) * e).astype(np.float32)
    scores = (weighted @ plain.T) ** 2 / ((weighted * weighted) @ (plain * plain).T)
    scores[1 : len(plain) + 1] = np.tril(scores[1 : len(plain) + 1])
    offered: list[Factors] = []
    for row, j in zip(*np.unravel_index(np.argsort(-scores, axis=None)[:6], scores.shape), strict=True):
        stem = stems[row]
        if scores[row, j] > threshold / 4:
            offered += [(*stem, 3 * j + form) for form in range(3)]
            offered += [(stem[0] + form, 3 * j) for form in (1, 2) if len(stem) == 1 and stem[0] % 3 == 0]
            offered += [(3 * j + 1,)] * (stem in ((), (3 * j,)))
    offered += [(factors[0] + 1,) for factors in have if len(factors) == 1 and factors[0] % 3 == 0]
    return [tuple(sorted(map(int, factors))) for factors in offered]


def _select(
    base: np.ndarray,
    seen: np.ndarray,
    have: list[Factors],
    offered: list[Factors],
    target: np.ndarray,
    threshold: float,
) -> tuple[list[Factors], np.ndarray, np.ndarray]:
    """Stepwise least squares by sweeps: the terms that earn their place, the coefficients, and the residual."""
    terms = list(dict.fromkeys(have + offered))
    design = np.vstack([base, _products(seen, terms), target])
    table = design @ design.T
    floor, inside = 1e-9 * np.diag(table)[:-1], np.zeros(len(design) - 1, bool)

    def sweep(k: int) -> None:
        pivot, column = table[k, k], table[:, k].copy()
        table[:] -= np.outer(column, column / pivot)
        table[k] = table[:, k] = column / abs(pivot)
        table[k, k], inside[k] = -1 / pivot, not inside[k]

    for k in range(len(base) + len(have)):
        if k < len(base) or table[k, k] > floor[k]:
            sweep(k)
    for _ in range(2 * len(terms)):
        pivots = np.diag(table)[:-1]
        worth = table[:-1, -1] ** 2 / np.abs(pivots) / (threshold * table[-1, -1] / len(target))
        weak = np.where(inside, worth, np.inf)[len(base) :]
        strong = np.where(~inside & (pivots > floor), worth, 0.0)[len(base) :]
        if weak.min() < 0.8:
            sweep(len(base) + int(weak.argmin()))
        elif strong.max() > 1 and inside.sum() < len(base) + MOST_TERMS:
            sweep(len(base) + int(strong.argmax()))
        else:
            break
    coefficients = np.where(inside, table[:-1, -1], 0.0)
    kept = [factors for factors, chosen in zip(terms, inside[len(base) :], strict=True) if chosen]
    return kept, coefficients[inside], target - coefficients @ design[:-1]


def _fit_spread(design: np.ndarray, residual: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Fisher scoring for a normal residual whose log spread is ``rates @ design``."""
    projector = np.linalg.pinv(design @ design.T) @ design
    for _ in range(4 if len(design) > 1 else 1):
        squares = (residual * np.exp(-rates @ design)) ** 2
        level = squares.mean()
        rates = rates + projector @ (np.minimum(squares / level, 25.0) - 1) / 2 * (len(design) > 1)
        rates[0] += math.log(level) / 2
    return rates
