"""The audit of a local change: with the energy set aside, as much must flow from a to b as from b to a.

Take any set of values that one site can have, and propose equally often from each. Keep a proposal with probability
min(1, exp(log_ratio)), and count a step from a to b when one from a lands in a small ball about b. If the ball is as
wide as the one about a that counts the way back, a right change makes both counts alike. So no density is needed, and
the values may be whole numbers, real, or confined to an interval or a sphere: all are made by the change itself.
Where the balls are too wide to show a fault, ``wide_sites.py`` takes over.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hastings.errors import DensityError
from hastings.particles.sites import SiteModel

# A short look, and then only if it shows a hint a long one, each as (proposals, the standard errors that count). By
# Hoeffding's inequality, chance takes a count beyond 6 with probability under 2e-8.
LOOKS = ((4000, 3.2), (40_000, 6.0))
AUDITED_TRIALS = (0, 1, 31)  # one at the array's corner, and one after changes to the other sites
VALUES_PER_STEP = 4
OUT_OF_REACH = 30.0  # in kT: the run would never propose from a value that costs so much
NEIGHBOURS = 3  # a ball reaches so many other values,
WIDEST_BALL = 0.4  # but no further than this share of the step
BLUR = 0.4  # a wall that cuts the balls biases a count by less than this times their radius over the step
COARSE = 0.25  # with more blur than this, a fault of ordinary size can hide
ONE_OFF = 0.05  # values are continuous if so large a share of them came up only once,
PILED = 8  # and then one that came up more often than this is an atom
MOST_COMPONENTS = 8  # in more dimensions, the balls are too wide to show anything
WELL_RESOLVED = 5  # and in more than these, they show only gross faults
FEW_VALUES = 400  # enough to show whether all lie on a sphere
LEVELS = 4  # flows are also counted between and within the quarters of each feature


@dataclass(frozen=True)
class _Flow:
    """The steps along one feature of the value, in one part of its range."""

    score: float = 0.0
    forth: int = 0
    back: int = 0
    example: tuple[Any, Any] = (None, None)


def audit_change(model: SiteModel, start: np.ndarray, temperature: float) -> list[str]:
    """Raise if the change is not symmetric, or its ``log_ratio`` is wrong. Returns a note if that could hide."""
    components = {"f": 1, "c": 2}.get(start.dtype.kind, 0) * start.size // math.prod(model.shape)
    rng, resolved = np.random.default_rng(1), False
    trials = [(state.copy(), site) for k, (state, site, *_) in enumerate(model.trials(start)) if k in AUDITED_TRIALS]
    for state, site in trials if components <= MOST_COMPONENTS else ():
        for proposals, limit in LOOKS:
            values = _reachable(model, state.copy(), site, temperature, proposals, rng)
            flow, sharp = _worst_flow(model, state.copy(), site, values, proposals, rng)
            resolved |= sharp
            if flow.score < limit:
                break
        else:
            a, b = (np.array2string(np.asarray(value), precision=4) for value in flow.example)
            counts = f"came {flow.forth:,} times, and their reverses {flow.back:,} times"
            raise _refusal(model, f"at site {site}, steps such as {a} to {b} {counts}")
    if resolved and components <= WELL_RESOLVED:
        return []

    from hastings.particles.wide_sites import audit_site  # it loads the whole sampler

    state, site = trials[-1]
    if not len(values := _reachable(model, state.copy(), site, temperature, FEW_VALUES, rng)):
        return []
    if (check := audit_site(model, state, site, temperature, values)).finding:
        raise _refusal(model, f"at site {site}, its steps and their reverses do not balance (p ≤ {check.p_value:.0e})")
    return [] if check.outcome == "passed" else [f"change could not be audited closely. {check.message}"]


def _reachable(
    model: SiteModel, state: np.ndarray, site: Any, temperature: float, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Allowed values within two changes of a Metropolis walk of this site alone. The start may be no such value."""
    values: list[np.ndarray] = []
    for _ in range(count // VALUES_PER_STEP):
        here = following = state[site].copy()
        for turn in range(VALUES_PER_STEP):
            value, log_ratio = model.propose(rng, state, site)
            rise = model.rise(state, site, value) / temperature
            value = np.array(value, state.dtype)
            if rise < math.inf and value.tobytes() != state[site].tobytes():
                values.append(value)
            if not turn and -rng.exponential() < log_ratio - rise:
                following = value
            state[site] = value if turn == VALUES_PER_STEP - 2 and rise < OUT_OF_REACH else here
        state[site] = following
    return np.array(values)


def _worst_flow(
    model: SiteModel, state: np.ndarray, site: Any, values: np.ndarray, proposals: int, rng: np.random.Generator
) -> tuple[_Flow, bool]:
    """The flow furthest from balance, and whether the balls were small enough to show one in each coordinate."""
    if not len(values):
        return _Flow(), True
    points, firsts, repeats = np.unique(_coordinates(values), axis=0, return_index=True, return_counts=True)
    distinct = values[firsts]
    sources = np.tile(np.arange(len(points)), max(1, proposals // len(points)))
    landed, log_ratios = np.empty((len(sources), *values.shape[1:]), state.dtype), np.empty(len(sources))
    for k, source in enumerate(sources):
        state[site] = distinct[source]
        landed[k], log_ratios[k] = model.propose(rng, state, site)
    kept = np.flatnonzero((-rng.exponential(size=len(sources)) < log_ratios) & np.isfinite(_coordinates(landed)).all(1))
    continuous = state.dtype.kind in "fc" and int(np.sum(repeats == 1)) > ONE_OFF * len(values)
    resolution = max(1e-9, 64 * float(np.finfo(state.dtype).eps)) if state.dtype.kind in "fc" else 0.0
    proposal, a, b, radii, exact = _steps(points, sources[kept], _coordinates(landed)[kept], continuous, resolution)
    if continuous:  # Landing on a value itself has no density, and log_ratio may rightly allow for that.
        proposal, a, b, radii = (each[~exact | (log_ratios[kept][proposal] == 0)] for each in (proposal, a, b, radii))

    worst, sharp = _Flow(), True
    lengths = np.linalg.norm(points[b] - points[a], axis=1)
    for number, feature in enumerate(_features(points) if len(a) else ()):
        blur = BLUR * continuous * radii.mean() / max(np.abs(feature[b] - feature[a]).mean(), 1e-300)
        sharp &= number >= points.shape[1] or blur < COARSE or not np.ptp(feature)
        blurs = np.maximum(blur, BLUR * continuous * radii / lengths)
        worst = max(worst, _imbalance(feature, proposal, a, b, blurs, distinct), key=lambda flow: flow.score)
    if continuous:  # A value that comes up again and again among real ones, as when a step is clipped to a bound.
        piled = _imbalance(repeats > PILED, proposal, a, b, np.zeros(len(a)), distinct)
        worst = max(worst, piled, key=lambda flow: flow.score)
    return worst, sharp and (not continuous or len(a) > proposals / 50)


def _coordinates(values: np.ndarray) -> np.ndarray:
    flat = values.reshape(len(values), math.prod(values.shape[1:]))
    return np.hstack([flat.real, flat.imag] if flat.dtype.kind == "c" else [flat]).astype(float)


def _steps(
    points: np.ndarray, sources: np.ndarray, landed: np.ndarray, continuous: bool, resolution: float
) -> tuple[np.ndarray, ...]:
    """For each landing in a ball: the proposal, its two points, the radius, and whether it hit the centre."""
    from scipy.spatial import KDTree

    sizes = np.abs(points).max(axis=1)
    floors = resolution * (sizes + np.median(sizes))
    reach = np.maximum(floors, KDTree(points).query(points, [NEIGHBOURS + 1])[0][:, 0]) if continuous else floors
    inside = KDTree(landed).query_ball_point(points, reach)
    b = np.repeat(np.arange(len(points)), list(map(len, inside)))
    proposal = np.concatenate(list(inside)).astype(int)
    a = sources[proposal]
    radii = np.minimum(np.minimum(reach[a], reach[b]), WIDEST_BALL * np.linalg.norm(points[b] - points[a], axis=1))
    misses = np.linalg.norm(landed[proposal] - points[b], axis=1)
    hit = (misses <= radii) & (a != b)
    return proposal[hit], a[hit], b[hit], radii[hit], (misses <= floors[b])[hit]


def _features(points: np.ndarray) -> Iterator[np.ndarray]:
    """Each coordinate, which shows a drift; then distances from the middle, which show a pull in or out."""
    offsets = points - np.median(points, axis=0)
    yield from points.T
    yield from np.abs(offsets).T
    if points.shape[1] > 1:
        yield np.linalg.norm(offsets, axis=1)


def _imbalance(
    feature: np.ndarray, proposal: np.ndarray, a: np.ndarray, b: np.ndarray, blurs: np.ndarray, values: np.ndarray
) -> _Flow:
    """Steps up the feature against steps down it, in all and for each pair of levels: the worst, beyond the blur."""
    ranks = np.unique(feature, return_inverse=True)[1]
    levels, signs = ranks * LEVELS // (ranks.max() + 1), np.sign(ranks[b] - ranks[a])
    pairs = np.minimum(levels[a], levels[b]) * LEVELS + np.maximum(levels[a], levels[b])
    worst = _Flow()
    for chosen in (signs != 0, *((pairs == pair) & (signs != 0) for pair in np.unique(pairs))):
        terms = np.bincount(proposal[chosen], signs[chosen])  # the proposals are independent, and their landings not
        score = (abs(terms.sum()) - blurs[chosen].sum()) / math.sqrt(max(float(terms @ terms), 1.0))
        if score > worst.score:
            forth = np.flatnonzero(chosen & (signs == np.sign(terms.sum())))
            typical = forth[len(forth) // 2]
            worst = _Flow(score, len(forth), chosen.sum() - len(forth), (values[a[typical]], values[b[typical]]))
    return worst


def _refusal(model: SiteModel, seen: str) -> DensityError:
    term = "log q(old | new) - log q(new | old)"
    if model.weighted:
        return DensityError(f"The log_ratio of change is wrong: weighted by it, {seen}. It must be {term}.")
    return DensityError(
        f"change is not symmetric: {seen}. Propose both ways equally often, with an infinite difference for a "
        f"forbidden value, or return (value, log_ratio), where log_ratio is {term}."
    )
