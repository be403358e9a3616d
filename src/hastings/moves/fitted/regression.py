"""Fits the terms of a component, where an ellipse is not enough.

Each coordinate is regressed on those before it, with a spread that varies too. Terms are chosen stepwise, by tests that
allow for the draws being correlated, and so worth fewer than their number.
"""

import math
from dataclasses import replace

import numpy as np

from hastings.moves.fitted.component import Component, Term
from hastings.moves.fitted.shapes import fit_shapes
from hastings.moves.fitted.transport import features

_MOST_TERMS = 24
"""For one coordinate. Each costs a product at every step."""
_ROUNDS = 5
"""Of fitting the mean and the spread in turn."""
_MEAN_DEGREE, _SPREAD_DEGREE = 3, 2
_LEAST_CLIP, _BEYOND = 6.0, 1.5
"""Features are clipped at so many times the farthest draw, and never nearer than so many sd."""
_ENTRY_DEVIANCE = 7.0
"""A term must explain this much, and twice the logarithm of the number of features that it was picked from."""
_EXIT = 0.8
"""It leaves again below this share of that. The gap keeps the selection from cycling."""
_OFFERED = 6
"""Products that each round looks at closely."""
_NORMAL_ENOUGH = 3.5
"""A residual with less kurtosis has no spread left to explain."""
_LOG_FLOOR, _FLOOR_GAIN = 0.3, 1.7
"""Once residuals are standard, the floor under their squares' logarithm, and the factor that undoes its flattening."""
_SCORING_STEPS, _MOST_SQUARE = 4, 25.0
"""Of Fisher scoring, and the standardised square beyond which a draw pulls no harder."""

Factors = tuple[int, ...]


def regress(plain: Component, x: np.ndarray, effective: float, with_terms: bool) -> Component:
    """``plain`` is the ellipse of the points' own mean and covariance, and ``effective`` is their ESS."""
    whitened = np.ascontiguousarray(plain.standardise(x).T)
    residuals = whitened.copy()
    sources = residuals
    if plain.units is not None:
        sources = ((plain.transforms.apply(x)[0][:, plain.order] - plain.centre) / plain.units).T
    worth = min(effective / len(x), 1.0)
    seen, mixing = np.empty((3 * plain.dim * with_terms, len(x))), np.eye(plain.dim)
    shift, log_spread, terms = plain.shift.copy(), plain.log_spread.copy(), {}
    for i in range(plain.dim * with_terms):
        if i and (found := _regress_one(whitened[i], whitened[:i], seen[: 3 * i], worth)):
            residuals[i], (constant, *slopes), log_scale, terms[i] = found
            unit = math.exp(plain.log_spread[i])
            mixing[i, :i], shift[i], log_spread[i] = np.negative(slopes), constant * unit, log_spread[i] + log_scale
        seen[3 * i : 3 * i + 3] = features(sources[i], np.inf)
    spread, clip = np.exp(plain.log_spread), np.maximum(_BEYOND * np.abs(sources).max(axis=1), _LEAST_CLIP)
    linear = np.tril(-(spread[:, None] * mixing / spread) @ (np.eye(plain.dim) - plain.linear), -1)
    shape = fit_shapes(residuals, effective)
    return replace(plain, linear=linear, shift=shift, log_spread=log_spread, shape=shape, clip=clip, terms=terms)


def _regress_one(
    target: np.ndarray, earlier: np.ndarray, seen: np.ndarray, worth: float
) -> tuple[np.ndarray, np.ndarray, float, list[Term]] | None:
    """The standardised residual, the constant and slopes, the log spread's constant, and the terms, if any."""
    ones = np.ones((1, len(target)))
    base, threshold = np.vstack([ones, earlier]), (_ENTRY_DEVIANCE + 2 * math.log(len(seen))) / worth
    of_mean: list[Factors] = []
    of_spread: list[Factors] = []
    rates, log_scale, e = np.zeros(1), np.zeros(len(target)), target
    for round_ in range(_ROUNDS + 1):
        weight, before = np.exp(-log_scale), set(of_mean)
        offered = _promising(seen, e, of_mean, _MEAN_DEGREE, threshold) + [()] * bool(of_spread)
        of_mean, slopes, e = _select(base * weight, seen, of_mean, offered, target * weight, threshold)
        squares = e * e
        normal = np.mean(squares * squares) < _NORMAL_ENOUGH * np.mean(squares) ** 2
        if round_ == _ROUNDS or (round_ and before == set(of_mean) and normal):
            break
        # The logarithm of the squared residual is far less wild than the square, so it picks the terms of the spread.
        excess = 0.5 * np.log(squares + (_LOG_FLOOR if round_ else 1e-24))
        excess = (excess - excess.mean()) * (_FLOOR_GAIN if round_ else 1.0)
        offered = _promising(seen, excess, of_spread, _SPREAD_DEGREE, threshold)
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
    for row, j in zip(*np.unravel_index(np.argsort(-scores, axis=None)[:_OFFERED], scores.shape), strict=True):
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
        if weak.min() < _EXIT:
            sweep(len(base) + int(weak.argmin()))
        elif strong.max() > 1 and inside.sum() < len(base) + _MOST_TERMS:
            sweep(len(base) + int(strong.argmax()))
        else:
            break
    coefficients = np.where(inside, table[:-1, -1], 0.0)
    kept = [factors for factors, chosen in zip(terms, inside[len(base) :], strict=True) if chosen]
    return kept, coefficients[inside], target - coefficients @ design[:-1]


def _fit_spread(design: np.ndarray, residual: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Fisher scoring for a normal residual whose log spread is ``rates @ design``."""
    projector = np.linalg.pinv(design @ design.T) @ design
    for _ in range(_SCORING_STEPS if len(design) > 1 else 1):
        squares = (residual * np.exp(-rates @ design)) ** 2
        level = squares.mean()
        rates = rates + projector @ (np.minimum(squares / level, _MOST_SQUARE) - 1) / 2 * (len(design) > 1)
        rates[0] += math.log(level) / 2
    return rates
