"""The checks on one quantity's draws. They run inside the sampling loop, so they do only what the verdict needs."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from hastings.diagnostics import tails
from hastings.diagnostics.autocorrelation import Mixing, mixing, split, split_rhat
from hastings.diagnostics.holding import Holding, holding, period
from hastings.diagnostics.problems import SENTENCES, Problem
from hastings.diagnostics.ranks import folded_scores, normal_scores, quantile, scores_at, workspace
from hastings.diagnostics.sums import BELOW, SIZE, moments

MIN_DRAWS = 4
MIN_ESS = 400
MIN_ESS_PER_WALKER = 15
MIN_CHANGES = 100
QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
HUGE = 1e140  # no scale in nature, and squares of it can still be summed
PATIENCE = 50_000  # draws for each walker after which a chain that still drifts is given up


@dataclass(frozen=True)
class Examination:
    problems: tuple[Problem, ...]
    """In order of precedence."""
    ess_bulk: float = math.nan
    ess_tail: float = math.nan
    """Also NaN where the verdict had no need of it."""
    rhat_bulk: float = math.nan
    quantiles: tuple[float, ...] = ()
    tail: tails.Weight = tails.Weight()
    largest: float = math.nan
    """The largest absolute value."""
    split_median: float = math.nan
    """The median of the split draws, which lack the middle one of an odd count."""


def examine(values: np.ndarray, kind: str, room: np.ndarray, allowance: float = 0.0) -> Examination:
    """``values`` is ``(draws, walkers)`` and contiguous, and ``room`` is a ``workspace``.

    A finding that chance can bring about must be less likely than usual by a factor of exp(``allowance``).
    """
    if hopeless := _unusable(values):
        return Examination((hopeless,))
    halves = split(values)
    scores, ascending = normal_scores(halves, room)
    if ascending[0] == ascending[-1]:
        return Examination((Problem("rare", "it changed in one draw alone", 4),))
    split_median = quantile(ascending, 0.5)
    if len(values) % 2:
        middle = np.sort(values[len(values) // 2])
        ascending = np.insert(ascending, np.searchsorted(ascending, middle), middle)
    quantiles = tuple(quantile(ascending, share) for share in QUANTILES)
    bulk, widths = mixing(scores), mixing(scores, SIZE)
    spread = widths if widths.variance else None
    # A tail cannot mix very much more slowly than both the location and the spread, so a long run need not ask.
    ample = min(bulk.ess, (spread or bulk).ess) > 25 * MIN_ESS
    ess_tail = math.nan if ample else tail_ess(halves, quantiles[0], quantiles[-1])

    held = holding(values)
    found = [*_shortages(values, bulk.ess, ess_tail, held)]
    found += _disagreements(
        values, bulk, spread, allowance, lambda: r_hat(halves, bulk.rhat, split_median, workspace(values.size))
    )
    if held.changes == values.size - values.shape[1]:
        found += periodic(values)
    tail = tails.Weight()
    if (largest := max(-ascending.item(0), ascending.item(-1))) > HUGE:
        found.append(Problem("runaway", f"it reached a size of {largest:.2g}", math.inf))
    elif kind != "label":
        unit = 0.0 if kind == "real" else _unit(ascending)
        with np.errstate(all="ignore"):  # squares of values near 1e-300 vanish, and then nothing is found
            tail = tails.weight(ascending, bulk.ess)
            found += _drift(values, bulk)
            found += _memory_of_start(values, quantiles[2], bulk.ess, allowance)
            found += _rare(values, tails.rare_region(values, ascending, bulk.ess, not tail.has_sd, unit, allowance))
    if not ample and (tail.index > 0.45 or ess_tail < bulk.ess / 3):
        found += _far_tail(halves, ascending)
    if kind == "real":
        found += _stuck(values, ascending, held)
        found += _unresolved(ascending, quantiles)
    found.sort(key=lambda problem: list(SENTENCES).index(problem.kind))
    return Examination(tuple(found), bulk.ess, ess_tail, bulk.rhat, quantiles, tail, largest, split_median)


def r_hat(halves: np.ndarray, bulk: float, median: float, room: np.ndarray) -> float:
    """The one that is reported. That of the distance from the median sees walkers that differ in spread."""
    return max(bulk, split_rhat(folded_scores(halves, median, room)))


def periodic(states: np.ndarray) -> Iterator[Problem]:
    if (beat := period(states[:4096, :16])) > 1:
        yield Problem("periodic", f"it returns to a state only at multiples of {beat} draws", math.inf)


def rounding(log_density: np.ndarray) -> Iterator[Problem]:
    """A log-density so large that neighbouring floats are a visible factor apart in density."""
    sample = log_density[:: max(1, len(log_density) // 64), :64]
    levels = np.unique(sample[np.isfinite(sample)])
    if not len(levels):
        return
    size = float(np.median(np.abs(levels)))
    step = float(np.spacing(size))
    if size < 1e38 and np.abs(levels).max() < 1e38 and (levels.astype(np.float32) == levels).all():
        # Whole numbers fit float32 too. Rounding shows as levels on neighbouring floats, or as one that swallows all.
        single = float(np.spacing(np.float32(size)))
        if np.diff(levels).min() <= single if len(levels) > 1 else single >= 1:
            step = single
    if step > 0.05:
        yield Problem("rounding", f"near {levels[-1]:.3g} it moves in steps of {step:.3g}", math.inf)


def narrow_peak(log_density: np.ndarray) -> Iterator[Problem]:
    """A spike amid the other draws shows in no parameter, but as a cluster of log-densities far above the rest."""
    values = np.require(log_density[:: -(-log_density.size // 2**16)] if log_density.size else log_density, float, "C")
    if len(values) >= MIN_DRAWS and np.isfinite(values).all():
        yield from _rare(values, tails.high_cluster(values), "have a log-density")


def slow_density(log_density: np.ndarray) -> Iterator[Problem]:
    """Among many parameters the slowest quantity may be one that they share, such as their common size. Each then
    looks well mixed, and its tails are wrong. Trajectories change it only as fast as they change their energy."""
    values = np.require(log_density, float, ["C", "W"])
    for problem in examine(values, "real", workspace(values.size)).problems:
        if problem.kind == "scarce":
            yield Problem("scarce", f"the log-density has a {problem.detail}", problem.growth)


def _unusable(values: np.ndarray) -> Problem | None:
    if len(values) < MIN_DRAWS:
        return Problem("few", f"{len(values)} for each walker", 8 * MIN_DRAWS / max(len(values), 1))
    low, high = values.min(), values.max()
    if not (math.isfinite(low) and math.isfinite(high)):
        return Problem("not finite", f"{np.count_nonzero(~np.isfinite(values)):,} of {values.size:,}", math.inf)
    if (values[-1] == values[0]).all() and (values == values[0]).all():
        growth = math.inf if len(values) >= 1000 and values.size >= 1e6 else 8
        return Problem("constant", f"each is constant for all {len(values):,} draws", growth)
    return None


def tail_ess(halves: np.ndarray, low: float, high: float) -> float:
    """The smaller ESS of being below either level. Ties can put every draw at or below one."""
    sizes = []
    for level in (low, high):
        for limit in (level, math.nextafter(level, -math.inf)):
            if (below := mixing(halves, BELOW, limit)).variance:
                sizes.append(below.ess)
                break
    return min(sizes, default=math.nan)


def _shortages(values: np.ndarray, bulk: float, tail: float, held: Holding) -> Iterator[Problem]:
    draws, walkers = values.shape
    if bulk < MIN_ESS or tail < MIN_ESS:
        detail = f"bulk ESS {bulk:,.0f} and tail ESS {tail:,.0f}, where {MIN_ESS} are needed"
        yield Problem("scarce", detail, MIN_ESS / min(bulk, tail))
    elif held.changes < MIN_CHANGES:  # a count that is nearly always 0 has a large ESS, and a poorly known mean
        yield Problem("rare", f"its value changed only {held.changes} times", 1.2 * MIN_CHANGES / held.changes)
    if (each := min(bulk / walkers, draws)) < MIN_ESS_PER_WALKER:
        detail = f"{each:.3g} effective draws for each, where {MIN_ESS_PER_WALKER} are needed"
        yield Problem("short", detail, MIN_ESS_PER_WALKER / each)


def _sigmas(allowance: float) -> float:
    """Five standard deviations, or as many as make a normal deviate rarer by exp(``allowance``)."""
    return math.sqrt(5**2 + 2 * allowance)


def _disagreements(
    values: np.ndarray, bulk: Mixing, spread: Mixing | None, allowance: float, reported: Callable[[], float]
) -> Iterator[Problem]:
    """Even in a perfect chain the halves' means vary, by τ/length of the variance. Only more than that counts."""
    draws, walkers = values.shape
    freedom = 2 * walkers - 1
    # Twice, as short halves understate τ. Far out, the logarithm of a chi-square's tail falls by a half for each unit.
    chance = 2 * (1 + _sigmas(allowance) * math.sqrt(2 / freedom) + 2 * allowance / freedom)
    for series in (bulk, spread) if spread else (bulk,):
        expected = series.inner_time / (draws // 2)
        if series.disagreement > 0.02 + chance * expected:  # 0.02 is an R-hat of 1.01
            settled = draws > 10_000 * series.inner_time and series.ess < 4 * walkers
            detail = f"R-hat {reported():.3f}, where chance explains {math.sqrt(1 + expected):.3f}"
            yield Problem("disagree", detail, math.inf if settled else 2)
            return
    # A few walkers astray in a large crowd hardly move R-hat.
    if bulk.farthest > max(1.5, 10 * math.sqrt(bulk.inner_time / draws)):
        yield Problem("disagree", f"one walker lies {bulk.farthest:.1f} sd from the rest on average", 2)


def _drift(values: np.ndarray, bulk: Mixing) -> Iterator[Problem]:
    """A settled walker is no farther away after a long time than after a fairly long one."""
    draws, walkers = values.shape
    if bulk.ess < 5 * walkers and draws >= 64:
        near, far = (np.abs(values[lag:] - values[:-lag]).mean() for lag in (draws // 16, draws // 2))
        if far > 1.6 * near and bulk.inner_time > draws / 50:
            detail = f"they are still spreading after {draws:,} draws, from {values.min():.3g} to {values.max():.3g}"
            yield Problem("drift", detail, math.inf if draws >= PATIENCE and bulk.ess < 3 * walkers else 4)


def _memory_of_start(values: np.ndarray, median: float, ess: float, allowance: float) -> Iterator[Problem]:
    """Walkers that set out together from one place bias the first draws, however well they agree."""
    tenth = max(1, len(values) // 10)
    early, late = values[:tenth], values[tenth:]
    offset, square = moments(late, median)
    variance, share = square - offset**2, early.size / values.size
    offset, square = moments(early, median + offset)
    shift, swell = share * offset / np.sqrt(variance), share * (square / variance - 1)
    if abs(shift) > max(0.03, 3 / math.sqrt(ess)) or abs(swell) > max(0.1, 6 / math.sqrt(ess)):
        # One wild draw from a heavy tail does as much, so the start itself must be out of the ordinary.
        beyond = [np.count_nonzero(values[0] > late.max()), np.count_nonzero(values[0] < late.min())]
        lopsided = abs(np.sign(values[0] - median).sum())
        if sum(beyond) >= min(values.shape[1], 8) or lopsided > _sigmas(allowance) * math.sqrt(values.shape[1]):
            detail = f"the first tenth moves the mean by {shift:.2g} sd and the variance by {swell:.0%}"
            yield Problem("start", detail, math.inf if swell > 1000 else 2)


def _rare(values: np.ndarray, region: tails.Region | None, verb: str = "lie") -> Iterator[Problem]:
    if region:
        side = "above" if region.side > 0 else "below"
        where = f"{100 * region.mass:.2g}% of the draws {verb} {side} {region.level:.4g}"
        if region.visits:
            detail = f"{where}, from {region.visits} separate visit{'s' * (region.visits > 1)}"
            yield Problem("rare", detail, min(4, max(1.5, region.needed / region.visits)))
        else:
            yield Problem("disagree", f"{where}, where no walker went that did not start there", 2)


def _far_tail(halves: np.ndarray, ascending: np.ndarray) -> Iterator[Problem]:
    """A long or slow tail that mixes ever more slowly farther out has a part that no walker has reached yet."""
    ess = tail_ess(halves, quantile(ascending, 0.005), quantile(ascending, 0.995))
    if ess < (needed := max(MIN_ESS, MIN_ESS_PER_WALKER * halves.shape[2])):
        detail = f"its outermost 0.5% has an ESS of {ess:,.0f}, where {needed:,} are needed"
        yield Problem("rare", detail, max(1.5, needed / ess))


def _stuck(values: np.ndarray, ascending: np.ndarray, held: Holding) -> Iterator[Problem]:
    """A few states held so long, beside the typical time, that they carry real weight in the mean or the sd."""
    draws, walkers = values.shape
    suspects = (held.longest >= 25 * held.typical).nonzero()[0]
    if not len(suspects):
        return
    times, states = held.longest[suspects], held.held[suspects]
    if frozen := np.count_nonzero(times == draws):
        growth = math.inf if draws >= max(1000, 200 * held.typical) else 4
        yield Problem("stuck", f"{frozen:,} of {walkers:,} never moved", growth)
        return
    places = np.searchsorted(ascending, states) + np.searchsorted(ascending, states, "right")
    scores = scores_at((places + 1) / 2, values.size)
    weights = times / values.size * (1 + scores**2)
    blame = weights * times / held.typical  # what a state adds to the Monte Carlo variance, beside all typical ones
    few = np.argsort(blame)[-5:]
    if blame[few].sum() > 2 and weights[few].sum() > 0.005:
        worst = few[-1]
        detail = f"one stayed at {states[worst]:.4g} for {times[worst]:,.0f} draws, where {held.typical:.1f} is typical"
        yield Problem("stuck", detail, 2)


def _unresolved(ascending: np.ndarray, quantiles: tuple[float, ...]) -> Iterator[Problem]:
    median = quantiles[2]
    if (quantiles[-1] - quantiles[0] or ascending[-1] - ascending[0]) < 32 * math.ulp(median):
        yield Problem("unresolved", f"its draws lie on a few neighbouring floats at {median:.17g}", math.inf)


def _unit(ascending: np.ndarray) -> float:
    steps = np.diff(ascending)
    return float(steps[steps > 0].min())
