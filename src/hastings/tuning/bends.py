"""Fits the terms and the leans of a component, where an ellipse is not enough.

Each coordinate is regressed on those before it, with a spread that varies too. Terms are added greedily by score tests
and dropped by Wald tests. Both allow for the draws being correlated, and so worth fewer than their number.
"""

import math
from dataclasses import replace

import numpy as np

from hastings.proposals.transport import CLIP
from hastings.tuning.component import Component, Term, leaned

MOST_TERMS = 24
ROUNDS = 5
_LEANS = np.linspace(-0.75, 0.75, 21)

Factors = tuple[int, ...]


def bend(plain: Component, x: np.ndarray, effective: float, with_terms: bool) -> Component:
    """``plain`` is the ellipse of the points' own mean and covariance, and ``effective`` is what the points are worth."""
    whitened = np.ascontiguousarray(plain.forward(x)[0].T)
    worth = min(effective / len(x), 1.0)
    clipped, mixing = np.empty_like(whitened), np.eye(plain.dim)
    shift, log_spread, lean, terms = plain.shift.copy(), plain.log_spread.copy(), plain.lean.copy(), {}
    for i, residual in enumerate(whitened):
        if with_terms and i and (found := _regress(residual, whitened[:i], clipped[:i], worth)):
            residual, (constant, *slopes), log_scale, found_terms = found
            unit = math.exp(plain.log_spread[i])
            mixing[i, :i], shift[i], log_spread[i] = np.negative(slopes), constant * unit, log_spread[i] + log_scale
            terms[i] = [t if t.of_spread else replace(t, coefficient=t.coefficient * unit) for t in found_terms]
        lean[:, i] = _fit_lean(residual, effective)
        clipped[i] = leaned(residual, *lean[:, i])[0].clip(-CLIP, CLIP)
    spread = np.exp(plain.log_spread)
    linear = np.tril(-(spread[:, None] * mixing / spread) @ (np.eye(plain.dim) - plain.linear), -1)
    return replace(plain, linear=linear, shift=shift, log_spread=log_spread, lean=lean, terms=terms)


def _fit_lean(e: np.ndarray, effective: float) -> tuple[float, float, float]:
    """By maximum likelihood on a grid. A lean that the draws do not demand is left at 0."""
    if abs(np.mean(e * e * e)) < 2.5 * math.sqrt(6 / effective):
        return 0.0, 1.0, 0.0
    e = e[:: -(-len(e) // 3000)]
    root = np.sqrt(1 + e * e)
    bent = e + _LEANS[:, None] * root
    scores = np.log1p(_LEANS[:, None] * (e / root)).mean(axis=1) - np.log(bent.std(axis=1))
    best = scores.argmax()
    if not 2 * effective * (scores[best] - scores[len(_LEANS) // 2]) > 6:
        return 0.0, 1.0, 0.0
    return _LEANS[best], 1 / bent[best].std(), -bent[best].mean() / bent[best].std()


def _regress(
    target: np.ndarray, earlier: np.ndarray, z: np.ndarray, worth: float
) -> tuple[np.ndarray, np.ndarray, float, list[Term]] | None:
    """The standardised residual, the constant and slopes, the log spread's constant, and the terms, if any."""
    ones = np.ones((1, len(target)))
    base, threshold = np.vstack([ones, earlier]), (7 + 2 * math.log(len(z))) / worth
    of_shift: list[Factors] = []
    of_spread: list[Factors] = []
    log_scale, e = np.zeros(len(target)), target
    for round_ in range(ROUNDS):
        weight = np.exp(-log_scale)
        room = MOST_TERMS - len(of_shift)
        new = _promising(z, e * weight, of_shift, 3, threshold / 4)[: min(room, 8)]
        before = (set(of_shift), set(of_spread))
        of_shift, slopes, residual = _prune(base, z, of_shift + new, target, weight, threshold)
        # The logarithm of the squared residual is far less wild than the square, so it picks the terms of the spread.
        loudness = (
            0.5 * np.log(residual**2 + 0.1 * np.exp(2 * log_scale)) if round_ else np.log(np.abs(residual) + 1e-12)
        )
        excess = loudness - log_scale
        new = _promising(z, excess - excess.mean(), of_spread, 2, threshold / 2)[:3]
        of_spread, rates, _ = _prune(ones, z, of_spread + new, loudness, ones[0], threshold)
        if not of_shift and not of_spread:
            return None
        design = np.vstack([ones, _products(z, of_spread)])
        rates = _fit_spread(design, residual, rates)
        log_scale = rates @ design
        e = residual * np.exp(-log_scale)
        if before == (set(of_shift), set(of_spread)):
            break
    terms = [Term(False, factors, c) for factors, c in zip(of_shift, slopes[len(base) :], strict=True)]
    terms += [Term(True, factors, c) for factors, c in zip(of_spread, rates[1:], strict=True)]
    return e, slopes[: len(base)], rates[0], terms


def _products(z: np.ndarray, terms: list[Factors]) -> np.ndarray:
    return np.array([z[list(factors)].prod(axis=0) for factors in terms]).reshape(len(terms), z.shape[1])


def _promising(
    z: np.ndarray, residual: np.ndarray, have: list[Factors], degree: int, threshold: float
) -> list[Factors]:
    """Products that the residual still follows, best first: each z times a z, a term of the model, or 1."""
    stems = [(j,) for j in range(len(z))] + [factors for factors in have if 1 < len(factors) < degree]
    features = _products(z, stems)
    stems, features = (
        ([(), *stems], np.vstack([np.ones(len(residual)), features])) if degree == 2 else (stems, features)
    )
    weighted = features * residual
    scores = (weighted @ z.T) ** 2 / ((weighted * weighted) @ (z * z).T)
    for row, factors in enumerate(stems):
        scores[row] *= 3.0 if len(factors) == 2 else 1.0  # much of a cube is already there as a slope
    ranked = np.column_stack(np.unravel_index(np.argsort(-scores, axis=None)[:60], scores.shape))
    found = (tuple(sorted((*stems[row], int(j)))) for row, j in ranked if scores[row, j] > threshold)
    return [factors for factors in dict.fromkeys(found) if factors not in have]


def _prune(
    base: np.ndarray, z: np.ndarray, terms: list[Factors], target: np.ndarray, weight: np.ndarray, threshold: float
) -> tuple[list[Factors], np.ndarray, np.ndarray]:
    """Weighted least squares on the base and the terms that earn their place: those, the coefficients, the residual."""
    design = np.vstack([base, _products(z, terms)])
    scaled, wanted = design * weight, target * weight
    gram, moment = scaled @ scaled.T, scaled @ wanted
    gram[np.diag_indices_from(gram)] *= 1 + 1e-10
    kept = list(range(len(design)))
    while True:
        inverse = np.linalg.inv(gram[np.ix_(kept, kept)])
        coefficients = inverse @ moment[kept]
        variance = max(wanted @ wanted - coefficients @ moment[kept], 0.0) / len(target)
        wald = (coefficients**2 / np.diag(inverse))[len(base) :]
        if not len(wald) or wald.min() > threshold * variance:
            return [terms[k - len(base)] for k in kept[len(base) :]], coefficients, target - coefficients @ design[kept]
        del kept[len(base) + wald.argmin()]


def _fit_spread(design: np.ndarray, residual: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Fisher scoring for a normal residual whose log spread is ``rates @ design``."""
    projector = np.linalg.pinv(design @ design.T) @ design
    for _ in range(4 if len(design) > 1 else 1):
        squares = (residual * np.exp(-rates @ design)) ** 2
        level = squares.mean()
        rates = rates + projector @ (np.minimum(squares / level, 25.0) - 1) / 2 * (len(design) > 1)
        rates[0] += math.log(level) / 2
    return rates
