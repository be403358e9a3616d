"""The job that gives values and gradients at points."""

from dataclasses import dataclass

import numpy as np

from hastings.compile.python import ErrorLog
from hastings.execution.runner import Runner
from hastings.model.model import Model

JOB_WORK, GRAIN = 3e8, 32
"""A job of compiled calls takes about so many cycles. Any job has a multiple of so many points."""


@dataclass(frozen=True, eq=False)
class Differentiate:
    """``(1 + dim, n)``, the value and then the gradient, at ``(dim, n)`` points inside the bounds."""

    points: np.ndarray

    def run(self, model: Model) -> np.ndarray:
        assert model.gradient
        wanted = np.ones((1, self.points.shape[1]))
        return model.call(model.functions.index(model.gradient), self.points, wanted, np.empty(0), ErrorLog())


def differentiate_some(runner: Runner, points: np.ndarray) -> np.ndarray:
    """At as many of the first points as make one job for each worker."""
    gradient, slots = runner.model.gradient, runner.backend.slots
    assert gradient
    each = max(int(JOB_WORK / max(gradient.compile().work, 1) / GRAIN), 1) * GRAIN if gradient.given is None else GRAIN
    jobs = [Differentiate(points[:, low : low + each]) for low in range(0, min(points.shape[1], each * slots), each)]
    return np.hstack(runner.backend.map(jobs)[0])
