"""What a window of draws and the gradients at them show: the metric, and the walkers that have not reached the mass."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hastings.adaptation.trials import Trials
from hastings.moves.hamiltonian.dynamics import Dynamics, Geometry
from hastings.moves.hamiltonian.metric import Metric, fit_metric
from hastings.moves.hamiltonian.scaling import fit_scaling, hardest

MOST_POINTS, FEWEST_DRAWS = 2048, 4
"""More points would not improve the metric. Each walker gives at least so many, if the window has them."""
FITTED_WALKERS = 256
SUSPECTS = 32
STRAGGLING, STRAGGLING_SDS = 15.0, 3.0
"""A walker is far below another by so many log units, and so many for each root of the dimension."""
FLATTEST = 1e-3
DEAREST_SCALING = 0.7
"""Local scales cut their drivers out of the low rank, so they must leave at most this share of the stiffness."""


@dataclass(frozen=True, eq=False)
class Survey:
    paths: np.ndarray
    """The positions, ``(size, draws, walkers)``."""
    positions: np.ndarray
    """Of some of the draws. ``values`` and ``gradients`` are at these."""
    values: np.ndarray
    gradients: np.ndarray

    @staticmethod
    def of(trials: Trials, dynamics: Dynamics, states: np.ndarray) -> "Survey":
        """From ``(dim, draws, walkers)``."""
        chart, (dim, draws, walkers) = dynamics.geometry.chart, states.shape
        paths = chart.positions(states.reshape(dim, -1)).reshape(-1, draws, walkers)
        kept = slice(None, None, -max(min(-(-draws * walkers // MOST_POINTS), draws // FEWEST_DRAWS), 1))
        positions, some = np.ascontiguousarray(paths[:, kept]), states[:, kept].reshape(dim, -1)
        if dynamics.gradient_work:
            values, gradients = chart.differentiate(trials, some, dynamics.beta)
        else:
            values, gradients = np.zeros(some.shape[1]), np.zeros(positions.shape)
        return Survey(paths, positions, values.reshape(-1, walkers), gradients.reshape(positions.shape))

    @property
    def drifting(self) -> bool:
        """Whether the log-density rose or fell over the window, for too many of the walkers to be chance."""
        half = len(self.values) // 2
        rises = np.sign(np.nan_to_num(self.values[:half].mean(axis=0) - self.values[half:].mean(axis=0)))
        return bool(abs(rises.sum()) > max(3 * math.sqrt(len(rises)), len(rises) / 4))

    def stragglers(self) -> np.ndarray:
        """The walkers far below the best in both density and mass. A wide region is low in density alone."""
        levels = self.values.mean(axis=0)
        # As by Laplace, with 1 / |gradient| for each width. None is taken to be far beyond the crowd's.
        flattest = FLATTEST / (self.positions.std(axis=(1, 2), keepdims=True) + 1e-150)
        masses = levels - np.log(np.abs(self.gradients) + flattest).mean(axis=1).sum(axis=0)
        moved = np.ptp(self.paths[0], axis=0) > 0
        if not (candidates := moved & np.isfinite(masses)).any():
            return np.zeros(len(levels), bool)
        best = np.where(candidates, masses, -np.inf).argmax()
        margin = STRAGGLING + STRAGGLING_SDS * math.sqrt(len(self.paths))
        return (levels < levels[best] - margin) & (~moved | (masses < masses[best] - margin))

    def refit(self, dynamics: Dynamics, without: np.ndarray | bool = False) -> Dynamics:
        """With a new metric, and a step that turns trajectories as far as before. ``without`` marks walkers."""
        some = np.isfinite(self.values).all(axis=0) & (np.arange(self.values.shape[1]) < FITTED_WALKERS)
        some &= np.logical_not(without)
        if not some.any():
            return dynamics
        positions, gradients = (each if some.all() else each[:, :, some] for each in (self.positions, self.gradients))
        size, draws, _ = positions.shape
        # About each walker's own mean, so that the distance between modes does not count as width.
        axis = 1 if draws > 1 else 2
        deviations, centred = (
            (each - each.mean(axis, keepdims=True)).reshape(size, -1) for each in (positions, gradients)
        )
        fresh = np.append(np.ones(positions.shape[2], bool), positions[0, 1:] != positions[0, :-1])
        positions, gradients, old = positions.reshape(size, -1), gradients.reshape(size, -1), dynamics.metric

        def stiffness(metric: Metric) -> np.ndarray:
            return metric.stiffness(positions, centred if dynamics.slack else gradients)

        metric = fit_metric(positions, deviations, centred, old.scales, None)
        if not dynamics.slack and (scaling := fit_scaling(positions[:, fresh], gradients[:, fresh])):
            scaled = fit_metric(positions, deviations, gradients, old.scales, scaling)
            a, b = (np.quantile(stiffness(each), 0.99) for each in (scaled, metric))
            metric = scaled if a < DEAREST_SCALING * b else metric
        ratio = np.sqrt(np.median(stiffness(old)) / np.median(stiffness(metric)))
        suspects = hardest(deviations, centred, SUSPECTS)
        spreads = positions[suspects].std(axis=1) + 1e-300
        table = np.column_stack([suspects, positions[suspects].mean(axis=1), spreads])
        dynamics = replace(dynamics, geometry=Geometry(dynamics.geometry.chart, metric, table))
        step = dynamics.step * (ratio if 0 < ratio < math.inf else 1.0)
        return replace(dynamics, step=min(step, 1.0)) if dynamics.slack else dynamics.with_step(step)
