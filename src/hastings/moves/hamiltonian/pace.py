"""The step, from how trajectories fared, and their length, from how far they took the slowest quantities."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from hastings.moves.hamiltonian.dynamics import SHORTEST, Dynamics
from hastings.moves.hamiltonian.kernel import CORNERED, DIVERGED, REFINED, ROUGH_RUN, SMOOTH_RUN

REJECTED = 0.2
"""The share of trajectories that the step may cost. Theory allows 0.35, at almost the same speed and less safety."""
RETRIED, RETRIED_EARLY = 0.015, 0.1
"""The share that may need a shorter step, at several times the cost: in an exact chain, and on the way to the mass."""
MOST_GROWTH, MOST_SHRINKAGE = 2.0, 4.0
SLOWEST = 32
"""So many coordinates are looked at closely."""
JUDGED = 2
"""A length is judged by the geometric mean of so many of the slowest quantities, since the slowest is mostly luck."""
DRAW_WORK = 200
"""About the cycles that it takes to draw, keep and judge one coordinate of one draw."""
SLOW_JUMP, LONG_JUMP = 0.5, 1.2
"""Mean squared jumps of a quantity with an sd of 1. Independent draws make 2."""
GOOD_ENOUGH = {False: 0.9, True: 0.65}
"""The longest length with this share of the best rate is taken, by whether jumps are slow. Short trajectories then show
mostly a quick wobble, and flatter themselves."""
LAGS, FORGOTTEN, FORGOTTEN_ENERGY = 8, 0.75, 0.6
"""A window is long enough if, in an eighth of it, walkers get such a share of the squared distance that they ever do.
The energy needs less, since even on a normal target it takes a few trajectories."""


def step_factor(tally: np.ndarray, loose: bool) -> float:
    """An error in the energy goes with the square of the step, and a normal one of sd s rejects 2 Φ(s / 2) - 1.

    A wall or a point of infinite density spoils a trajectory at any step, so those that meet one have no say.
    """
    counts = tally[:, 0]
    retries = counts[REFINED] + counts[CORNERED]
    if retries + counts[DIVERGED:].sum() > counts.sum() / 2:
        return 1 / MOST_SHRINKAGE
    total = counts[SMOOTH_RUN] + counts[ROUGH_RUN] + retries + 1
    rejected = (counts[ROUGH_RUN] - tally[ROUGH_RUN, 1] + REJECTED) / total
    retried = retries / counts.sum()
    by_error = (NormalDist().inv_cdf(0.5 + REJECTED / 2) / NormalDist().inv_cdf(0.5 + rejected / 2)) ** 0.5
    allowed, doubt = RETRIED_EARLY if loose else RETRIED, 1 / counts.sum()
    by_failure = ((allowed + doubt) / (retried + doubt)) ** 0.25
    return float(np.clip(min(by_error, by_failure), 1 / MOST_SHRINKAGE, MOST_GROWTH))


def _forgotten(paths: np.ndarray) -> np.ndarray:
    lag = max(paths.shape[1] // LAGS, 1)
    return ((paths[:, lag:] - paths[:, :-lag]) ** 2).mean(axis=(1, 2)) / (2 * paths.var(axis=1).mean(axis=1))


def forgets_energy(heights: np.ndarray) -> bool:
    """From ``(draws, walkers)`` log-densities. Only a fresh momentum changes the energy, so no length can hasten it."""
    return not _forgotten(heights[None])[0] < FORGOTTEN_ENERGY


@dataclass(frozen=True, eq=False)
class Travel:
    """The paths of the slowest coordinates and of their sizes, ``(quantities, draws, walkers)``, with an sd of 1."""

    paths: np.ndarray
    widths: np.ndarray
    """Of each coordinate, in one walker's path."""

    @staticmethod
    def of(positions: np.ndarray) -> "Travel":
        """From ``(size, draws, walkers)``. Tails are drawn in, so that one far excursion does not stand for all."""
        centred = positions - positions.mean(axis=(1, 2), keepdims=True)
        widths = np.abs(centred).mean(axis=(1, 2)) + 1e-300
        own = np.abs(centred - centred.mean(axis=1, keepdims=True)).mean(axis=(1, 2)) * np.sqrt(np.pi / 2)
        if len(centred) > SLOWEST:
            slowest = np.argsort(np.abs(np.diff(centred, axis=1)).mean(axis=(1, 2)) / widths, kind="stable")[:SLOWEST]
            centred, widths = centred[slowest], widths[slowest]
        tamed = np.arcsinh(centred / (2 * widths[:, None, None]))
        paths = np.concatenate([tamed, np.abs(tamed)])
        return Travel(paths / (paths.std(axis=(1, 2), keepdims=True) + 1e-300), own)

    @property
    def forgetful(self) -> bool:
        """Whether each walker has had several independent draws. They may still be in separate modes."""
        return bool(np.sort(np.nan_to_num(_forgotten(self.paths)))[:JUDGED].mean() > FORGOTTEN)

    def best_length(self, durations: np.ndarray, dynamics: Dynamics) -> float:
        """About that with the most effective draws for its work, among those tried. Twice the longest if that wins."""
        jumps = (np.diff(self.paths, axis=1) ** 2).mean(axis=2)
        if not jumps.any():
            return float(durations.min()) / MOST_SHRINKAGE
        lengths = np.sort(durations)[len(durations) // 4 :]
        within = (durations <= lengths[:, None]) & (durations >= SHORTEST * lengths[:, None])
        within = within / within.sum(axis=1, keepdims=True)
        slowest = np.sort(jumps @ within.T, axis=0)[:JUDGED].prod(axis=0).clip(max=2.0**JUDGED) ** (1 / JUDGED)
        steps = within @ np.maximum(np.ceil(durations / dynamics.step), 2)
        fixed = DRAW_WORK * dynamics.geometry.chart.site.space.dim + 2 * dynamics.gradient_work
        rates = slowest / (4 - slowest) / (steps * dynamics.step_work + fixed)  # as for an autoregression
        if slowest[-1] < slowest.max() / 2:  # long trajectories are rejected
            return float(lengths[rates.argmax()])
        best = np.flatnonzero(rates >= GOOD_ENOUGH[bool(slowest[-1] < SLOW_JUMP)] * rates.max())[-1]
        if slowest[best] > LONG_JUMP:
            return float(lengths[best])
        crossing = (self.widths / dynamics.metric.speeds).max() * np.pi / 2
        return float(MOST_GROWTH * lengths[-1] if best == len(lengths) - 1 else np.clip(crossing, *lengths[[best, -1]]))
