"""Draws from the target: first those that the run kept, and then as many more as the walkers are asked for."""

import math
from collections.abc import Iterator

import numpy as np

from hastings.adaptation.trials import Trials
from hastings.engine.crowd import Crowd
from hastings.engine.plan import Plan
from hastings.evidence.bridge import BATCHES
from hastings.results.run import Run

DRAWS_IN_A_TIME = 3
"""In each autocorrelation time. Closer draws would tell little more."""
MOST_WALKERS = 64
"""That walk on. A larger crowd would make the least that can be asked of it dear."""
MOST_KEPT, FEWEST_TIMES = 8192, 4
"""How many of the run's draws are read, and the autocorrelation times that even a poor run is taken to have lasted."""
_ROUND_TRIP = 1e-6
"""How far rounding may move a kept draw, as a share of its column's sd, on its way to a state and back."""


class Supply:
    """Draws are ``(draws, walkers, dim + 1)``: states and their log-densities. None is given out twice."""

    def __init__(self, run: Run, trials: Trials, plan: Plan, crowd: Crowd) -> None:
        length, _, walkers = run.record.shape
        self._trials, self._plan, self._crowd = trials, plan, crowd.first(MOST_WALKERS)
        self.walkers = self._crowd.walkers
        self.has_gradient = any(update.gradients for update in plan.updates)
        time = np.fmin(length * walkers / run.ess, length / FEWEST_TIMES)
        stride = max(round(time / DRAWS_IN_A_TIME), 1)
        self._steps = stride * run.facts.thin
        self.correlation = max(float(time / stride), 1.0)
        """So many successive draws are worth one."""
        self.calls = max((run.evaluations - run.warmup_evaluations) * stride / (length * walkers), 1.0)
        """For one more draw."""
        rows = np.arange(length - 1, -1, -stride)[: max(MOST_KEPT // self.walkers, 1)][::-1]
        kept = self._read(run, rows)
        self.kept = self._left = self._walk(len(rows), 1) if kept is None else kept

    @property
    def left(self) -> int:
        """The draws that cost nothing."""
        return len(self._left) * self.walkers

    def take(self, count: float, stride: int = 1) -> np.ndarray:
        """At least ``count``, from every ``stride``-th."""
        rows = math.ceil(max(count, BATCHES) / self.walkers)
        old, self._left = self._left[: rows * stride][stride - 1 :: stride], self._left[rows * stride :]
        return np.concatenate([old, self._walk(rows - len(old), stride)]) if len(old) < rows else old

    def batches(self, count: float, stride: int) -> Iterator[np.ndarray]:
        """The same, a few at a time."""
        while count > 0:
            draws = self.take(min(count, MOST_KEPT), stride)
            count -= len(draws) * self.walkers
            yield draws

    def forget(self) -> None:
        """Walk away from the kept draws, since a reference that was fitted to them would flatter them."""
        self._left = self._left[:0]
        self._walk(1, math.ceil(2 * self.correlation))

    def _walk(self, rows: int, stride: int) -> np.ndarray:
        self._crowd, draws, _ = self._trials.walk(self._plan, self._crowd, rows * stride * self._steps, rows)
        return draws[:, : self._trials.model.space.dim + 1].transpose(0, 2, 1)

    def _read(self, run: Run, rows: np.ndarray) -> np.ndarray | None:
        """None if the run's columns do not tell the states, as when a share of a simplex is too small to hold."""
        read = [run.record.columns(j, j + 1)[rows, 0, : self.walkers] for j in range(len(run.names) + 1)]
        table, layout = np.stack(read, axis=-1), self._trials.model.space.layout
        if not layout:
            return table
        columns = table[..., :-1].reshape(-1, len(run.names))
        states = layout.state(columns)
        if not self._trials.model.space.contains(states).all():
            return None
        if not (np.abs(layout.columns(states) - columns) <= _ROUND_TRIP * columns.std(axis=0)).all():
            return None
        values = table[..., -1].ravel() + layout.log_jacobian(states)
        return np.column_stack([states, values]).reshape(len(rows), self.walkers, -1)
