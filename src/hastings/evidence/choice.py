"""Chooses the reference and the length of the path, by pilots whose weights are then thrown away."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from hastings.adaptation.adapter import Tuning
from hastings.adaptation.trials import Trials
from hastings.evidence.bridge import overlap
from hastings.evidence.classes import Sorted, Sorting, find_sorting
from hastings.evidence.clusters import fit_mixtures
from hastings.evidence.images import Images
from hastings.evidence.keys import Keys
from hastings.evidence.mixture import Mixture
from hastings.evidence.normal import fit_normal
from hastings.evidence.path import Path, Trial
from hastings.evidence.reference import Reference
from hastings.evidence.steps import CrankNicolson, Trajectory
from hastings.evidence.supply import Supply
from hastings.moves.fitted.refit import MOST_NONLINEAR
from hastings.moves.hamiltonian.chart import Chart as Unbounded
from hastings.proposals.base import Site

GOOD_OVERLAP = 0.4
"""With this much, the bridge needs only a few times the draws that the run had, so nothing better is looked for."""
MEASURABLE_OVERLAP = 0.04
"""A pilot cannot tell less than this from none."""
BRIDGE_PILOT, PATH_PILOT = 256, 64
"""Particles on each side."""
FIRST_STEPS, GROWTH = 8, 4
FEWEST_WEIGHTS = 128
"""On each side, for an error that is itself known to about an eighth."""
_PATIENCE, _GAIN = 2, 0.05
"""More clusters are tried until so many mixtures in a row have gained less log-density than this on a draw."""


@dataclass(frozen=True, eq=False)
class Piloted:
    path: Path
    pilots: tuple[Trial, Trial]
    overlap: float

    @staticmethod
    def of(path: Path, draws: np.ndarray, rng: np.random.Generator) -> "Piloted":
        flat, count = draws.reshape(-1, draws.shape[-1]), PATH_PILOT if path.steps else BRIDGE_PILOT
        pilots = path.pilot(_thinned(flat, count), rng)
        return Piloted(path.tuned(pilots), pilots, overlap(pilots[0].log_weights, pilots[1].log_weights))

    @property
    def misfit(self) -> float:
        """The mean of log π/q under the target, which is log Z plus the divergence. Outliers count for less."""
        log_weights = self.pilots[1].log_weights
        return float(np.minimum(log_weights, np.quantile(log_weights, 0.9, method="lower")).mean())

    def weights_needed(self, error: float) -> float:
        return max(2 * (1 / max(self.overlap, 1e-12) - 1) / error**2, FEWEST_WEIGHTS)

    def calls_needed(self, error: float, supply: Supply) -> float:
        return self.weights_needed(error) * (1 + 2 * self.path.calls + supply.calls * supply.correlation)


def choose_path(
    site: Site,
    fit: Tuning | None,
    supply: Supply,
    trials: Trials,
    error: float,
    budget: float,
    rng: np.random.Generator,
) -> Piloted:
    """The move's own ``fit`` if it is good, or else the best of several fits; then steps, while they pay."""
    tried, dim = list[Piloted](), site.space.dim
    sorting = find_sorting(supply.kept.reshape(-1, dim + 1), trials)
    # A fit that knows of fewer images than there are labellings may lack some of them.
    if fit and not (sorting and sorting.classes.log_labellings > Images(fit["domain"], dim).log_count + 1e-9):
        law = Mixture([fit[f"component {k}"] for k in range(len(fit["modes"]))], dim)
        tried.append(Piloted.of(_walking(Reference(law, Images(fit["domain"], dim)), trials), supply.kept, rng))
        if tried[0].overlap >= GOOD_OVERLAP:
            return tried[0]
    supply.forget()
    draws, fitted = supply.take(BRIDGE_PILOT), list[Piloted]()
    for path in _fitted_paths(site, supply, sorting, trials, rng):
        fitted.append(Piloted.of(path, draws, rng))
        earlier, latest = (min((each.misfit for each in part), default=math.inf) for part in _split(fitted))
        if fitted[-1].overlap >= GOOD_OVERLAP or latest > earlier - _GAIN:
            break
    best = min(tried + fitted, key=lambda each: each.misfit)
    if best.overlap < MEASURABLE_OVERLAP and site.space.dim > 1:
        best = next((each for each in fitted if isinstance(each.path.step, Trajectory)), best)
    return _lengthen(best, draws, supply, error, budget, rng)


def _split(fitted: list[Piloted]) -> tuple[list[Piloted], list[Piloted]]:
    """The normal law, which comes first, is no rival for the mixtures' patience."""
    return fitted[1:-_PATIENCE], fitted[-_PATIENCE:]


def _lengthen(
    best: Piloted, draws: np.ndarray, supply: Supply, error: float, budget: float, rng: np.random.Generator
) -> Piloted:
    trials, latest, steps = best.path.trials, best, FIRST_STEPS
    while latest.overlap < GOOD_OVERLAP:
        # Even if it were perfect, a longer path would cost its pilot and the fewest weights.
        least = 2 * (PATH_PILOT + FEWEST_WEIGHTS) * steps * best.path.step.calls
        measured = best.overlap >= MEASURABLE_OVERLAP
        if least > budget - trials.ledger.evaluations or (measured and least > best.calls_needed(error, supply)):
            break
        latest, steps = Piloted.of(latest.path.lengthened(steps, latest.pilots), draws, rng), steps * GROWTH
        if not measured or latest.calls_needed(error, supply) < best.calls_needed(error, supply):
            best = latest
    return best


def _walking(reference: Reference, trials: Trials) -> Path:
    return Path(reference, CrankNicolson(reference, trials), trials)


def _fitted_paths(
    site: Site, supply: Supply, sorting: Sorting | None, trials: Trials, rng: np.random.Generator
) -> Iterator[Path]:
    """From the simplest reference on."""
    space, states = site.space, supply.kept[..., :-1].transpose(1, 0, 2).reshape(-1, site.space.dim)
    states = sorting(states) if sorting else states
    keys, effective = Keys.fitted(space, states), len(states) / supply.correlation
    points, held_out = keys.points(states, rng)[0], np.arange(len(states)) >= 0.7 * len(states)
    chart = Sorted(sorting, keys) if sorting else keys
    unbounded = Unbounded(replace(site, space=keys.real_space, start=points[:1]))
    # Where the move used no gradient, none is compiled for the evidence.
    if supply.has_gradient and not space.discrete.any():
        law = fit_normal(
            points, held_out, effective, unbounded.transforms, unbounded.differentiate(trials, states.T)[1].T
        )
        yield Path(Reference(law, chart), Trajectory(law, chart, unbounded, trials), trials)
    else:
        yield _walking(Reference(fit_normal(points, held_out, effective, unbounded.transforms, None), chart), trials)
    if space.dim <= MOST_NONLINEAR:
        for mixture in fit_mixtures(points, held_out, effective, keys.real_space, unbounded.transforms, rng):
            yield _walking(Reference(mixture, chart), trials)


def _thinned(rows: np.ndarray, most: int) -> np.ndarray:
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(int)]
