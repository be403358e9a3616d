"""Gathers weights until the error is small enough, and then puts the estimate to the test."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hastings.adaptation.trials import Trials
from hastings.adaptation.tunings import Tunings
from hastings.engine.crowd import Crowd
from hastings.evidence.bridge import Ratio, bridge, importance, log_unvisited, tilt
from hastings.evidence.choice import FEWEST_WEIGHTS, Piloted, choose_path
from hastings.evidence.path import Path
from hastings.evidence.supply import Supply
from hastings.moves.program import Program
from hastings.results.evidence import LogEvidence
from hastings.results.run import Run

MOST_CALLS = {True: 20_000_000, False: 2_000_000}
"""The budget, by whether the log-density is compiled."""
CALLS_FOR_A_CALL = 4
"""It is at least so many times what the run itself took. If the run failed, it is no more than the run took."""
SPARE, MOST_SPARE = 0.04, 8192
"""This share of the run's calls goes on up to so many draws from the reference, even if fewer would do."""
LARGEST_ERROR = 0.2
"""An error is worked out to first order, which holds only while it is small."""
AIM, MOST_GROWTH = 0.9, 4
"""Each round aims at this share of the error that is wanted, but makes no side more than so many times as large."""
CHECK_SHARE = 1 / 3
"""The second estimate has this many weights for each of the first one's."""
FEWEST_DRAWS = 64
"""In the whole run."""
DISAGREEMENT = 4.5
"""In errors of the difference between the two estimates."""
SURPRISE = 10
"""The mass beyond n independent draws is more than this over n only with a chance of e to the minus this."""


@dataclass(frozen=True, eq=False)
class _Weights:
    forward: np.ndarray
    reverse: np.ndarray

    @staticmethod
    def drawn(path: Path, supply: Supply, forward: float, reverse: float, rng: np.random.Generator) -> "_Weights":
        none = _Weights(np.empty(0), np.empty((0, supply.walkers)))
        return none.grown(path, supply, max(forward, FEWEST_WEIGHTS), max(reverse, FEWEST_WEIGHTS), rng)

    def grown(self, path: Path, supply: Supply, forward: float, reverse: float, rng: np.random.Generator) -> "_Weights":
        """By so many on each side."""
        ahead, back = [self.forward], [self.reverse]
        if forward > 0:
            ahead.append(path.forward(math.ceil(forward), rng))
        back += [path.reverse(draws, rng) for draws in supply.batches(reverse, _stride(path, supply))]
        return _Weights(np.concatenate(ahead), np.concatenate(back))


@np.errstate(all="ignore")
def find_evidence(
    run: Run, program: Program, tunings: Tunings, crowd: Crowd, trials: Trials, error: float
) -> LogEvidence:
    """``crowd`` is where the run ended. The result depends on the run's seed and draws alone."""
    trials.stage = "finding the evidence"
    found = _find(run, program, tunings, crowd, trials, min(error, LARGEST_ERROR))
    space, layout = program.space, program.space.layout
    if layout:
        bare = [
            (each.name, each.form == "real" and each.bounded.all())
            for each in layout.free
            if each.name not in layout.priors
        ]
    else:
        bare = list(zip(space.names, np.isfinite(space.high - space.low) & ~space.discrete, strict=True))
    without_prior, with_limits = tuple(name for name, _ in bare), tuple(name for name, limited in bare if limited)
    found = replace(found, evaluations=trials.ledger.evaluations, converged=run.converged)
    return replace(found, without_prior=without_prior, with_limits=with_limits)


def _find(run: Run, program: Program, tunings: Tunings, crowd: Crowd, trials: Trials, error: float) -> LogEvidence:
    rng, (length, _, walkers) = np.random.default_rng([run.seed, 4]), run.record.shape
    if length < 4 or length * walkers < FEWEST_DRAWS:
        return _failed("the run has too few draws to fit a reference to. Take more")
    supply = Supply(run, trials, program.plan(tunings), crowd)
    states = supply.kept[..., :-1].reshape(-1, program.space.dim)
    spreads = states.std(axis=0)[~program.space.discrete]
    if not ((spreads > 0) & (spreads < np.inf)).all():
        return _failed("some real parameter never moved, or ran away, so the draws fill no volume. Mend that first")
    budget = max(MOST_CALLS[run.compiled], CALLS_FOR_A_CALL * run.evaluations) if run.converged else run.evaluations
    own = (tunings.parts.get((part.number, 0), {}) for part in program.parts if part.site.whole and part.move.built_in)
    fit = next((tuning for tuning in own if "domain" in tuning and "block" not in tuning), None)
    try:
        chosen = choose_path(program.site, fit, supply, trials, error, budget, rng)
    except np.linalg.LinAlgError:
        return _failed("the draws fill no volume. If the move keeps to a surface, give that coordinates of its own")

    path, (weights, first) = chosen.path, _gather(chosen, supply, error, budget, SPARE * run.evaluations, rng)
    others = _Weights.drawn(path, supply, CHECK_SHARE * len(weights.forward), CHECK_SHARE * weights.reverse.size, rng)
    second = importance(others.forward, others.reverse)
    problems = _doubts(first, second, weights, others, error, supply.correlation / _stride(path, supply))
    return LogEvidence(first.value, first.error, second.value, second.error, path.steps, problems=tuple(problems))


def _failed(reason: str) -> LogEvidence:
    return LogEvidence(math.nan, math.inf, problems=(f"The evidence was not found: {reason}.",))


def _stride(path: Path, supply: Supply) -> int:
    """A dear path starts only from draws that are nearly independent."""
    return math.ceil(supply.correlation) if path.calls > supply.calls else 1


def _gather(
    chosen: Piloted, supply: Supply, error: float, budget: float, spare: float, rng: np.random.Generator
) -> tuple[_Weights, Ratio]:
    """Each side grows as far as it lowers the variance most for its calls (Neyman's allocation)."""
    path, trials = chosen.path, chosen.path.trials
    prices = np.array([1 + path.calls, path.calls + supply.calls * _stride(path, supply)])

    def affordable() -> float:
        return (budget - trials.ledger.evaluations) / (1 + CHECK_SHARE)

    start = min(chosen.weights_needed(error) / MOST_GROWTH, affordable() / prices.sum() / MOST_GROWTH)
    free = supply.left / (1 + CHECK_SHARE) - supply.walkers
    forward = max(start, min(spare / prices[0], MOST_SPARE))
    weights = _Weights.drawn(path, supply, forward, free if free > 0 else start, rng)
    while (found := bridge(weights.forward, weights.reverse)).error > error:
        sizes = np.array([len(weights.forward), weights.reverse.size])
        variances, costs = np.minimum([found.forward_variance, found.reverse_variance], 1), sizes * prices
        more = sizes * (np.minimum(_growth(variances, costs, (AIM * error) ** 2), MOST_GROWTH) - 1)
        if more @ prices > affordable() - CHECK_SHARE * costs.sum() / (1 + CHECK_SHARE):
            break
        weights = weights.grown(path, supply, more[0], more[1], rng)
    return weights, found


def _growth(variances: np.ndarray, costs: np.ndarray, wanted: float) -> np.ndarray:
    """The cheapest factors that bring the sum of two variances down to ``wanted``. Neither side can shrink."""
    factors = np.sqrt(variances / costs) * np.sqrt(variances * costs).sum() / wanted
    if factors.min() < 1:
        ample = factors.argmin()
        factors[ample], factors[1 - ample] = 1, variances[1 - ample] / (wanted - variances[ample])
    return factors


def _doubts(
    first: Ratio, second: Ratio, weights: _Weights, others: _Weights, error: float, correlation: float
) -> list[str]:
    if not first.error <= error:
        reached = f"{first.error:.2g}" if first.error <= LARGEST_ERROR else "a size that cannot be told"
        cure = "Ask for a larger one, as with evidence=0.1, or" if error < LARGEST_ERROR else "Try to"
        return [
            f"The evidence has an error of {reached}, where {error:g} is needed, and its budget of calls is spent. "
            f"{cure} make the posterior more nearly normal, as by non-centring a hierarchy or summing out integers."
        ]
    forward, reverse = np.append(weights.forward, others.forward), np.vstack([weights.reverse, others.reverse])
    excess, tilted = log_unvisited(forward, reverse) - first.value, tilt(forward, reverse)
    if excess > math.log(max(SURPRISE * correlation / reverse.size, first.error)):
        return [
            f"The log evidence is too low by {np.logaddexp(0, excess):.2g} or more: draws from the reference found "
            "mass where no walker went. Raise search=, or use a move that reaches all of the target."
        ]
    if not abs(first.value - second.value) <= DISAGREEMENT * math.hypot(first.error, second.error):
        how = f"{first.value:.3f} ± {first.error:.2g} and {second.value:.3f} ± {second.error:.2g}"
    elif abs(tilted.value) > max(DISAGREEMENT * tilted.error, first.error):
        how = f"those from high and from low weights differ by {abs(tilted.value):.2g} ± {tilted.error:.2g}"
    else:
        return []
    return [
        f"Two estimates of the log evidence disagree: {how}. So the draws may not follow the target: take more, and "
        "audit any move of your own."
    ]
