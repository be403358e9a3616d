"""All that decides a trajectory, and its form as the kernel's parameters."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from hastings.adaptation.adapter import Tuning
from hastings.engine.plan import Update
from hastings.moves.hamiltonian import kernel, layout
from hastings.moves.hamiltonian.chart import Chart
from hastings.moves.hamiltonian.lanes import LANES
from hastings.moves.hamiltonian.metric import Metric
from hastings.proposals.base import Site

CACHED_NUMBERS = 1024
"""Coordinates times walkers that are integrated together. Their few arrays then fit the fastest cache."""
WHOLE_CROWD = 2**30
SHORTEST = 1 / 3
"""As a share of the longest trajectory. Varied lengths keep any coordinate from coming back to where it was."""
STEP_WORK, COORDINATE_WORK, DIRECTION_WORK, FOLLOWER_WORK = 30, 2, 0.3, 12
"""About the cycles of one walker's leapfrog step, beside its gradient."""
AFFORDABLE_WORK, MOST_STEPS = 2e7, (512, 16_384)
"""A trajectory may take so many cycles, within these limits on its steps."""
STATISTICS = ("whole", "whole", "refined", "turned by a wall", "turned by a wall")
DIVERGENT = "divergent"


@dataclass(frozen=True, eq=False)
class Geometry:
    """The part that changes only from window to window."""

    chart: Chart
    metric: Metric
    suspects: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)))
    """For each coordinate that a divergence may be blamed on: its place in the block, its centre and its spread."""

    @cached_property
    def tables(self) -> tuple[dict[str, int], np.ndarray]:
        """Their sizes, and all that follows the settings in the kernel's parameters."""
        chart, metric, scaling = self.chart, self.metric, self.metric.scaling
        site, space, transforms = chart.site, chart.space, chart.transforms
        on, role = np.arange(site.space.dim)[chart.on], np.ones(site.size, int)
        if scaling:
            role[scaling.followers], role[scaling.drivers] = 0, 2
        order = np.argsort(role, kind="stable")
        slot_of = np.argsort(order)
        bounded = np.flatnonzero(np.isfinite(space.low) | np.isfinite(space.high))
        home = on.copy()
        home[bounded] = site.space.dim + np.arange(len(bounded))
        maps = transforms.kind, transforms.a, transforms.b
        slots = _table(layout.SLOT, on, home, metric.scales, *maps)[order]
        bounds = _table(layout.BOUND, on, *maps, space.low, space.high, chart.start)[bounded]
        followers = np.zeros(0, layout.FOLLOWER)
        if scaling:
            followers = _table(layout.FOLLOWER, *slot_of[scaling.pairs].T, *scaling.terms.reshape(-1, 6).T)
        suspects = _table(layout.SUSPECT, slot_of[self.suspects[:, 0].astype(int)], *self.suspects[:, 1:].T)
        padding = -len(metric.variances) % layout.RANKS_AT_ONCE
        directions = np.pad(metric.directions[order[role[order] < 2]], ((0, 0), (0, padding)))
        variances = np.pad(metric.variances, (0, padding), constant_values=1.0)
        sizes = {"followers": len(followers), "drivers": site.size - len(directions), "bounded": len(bounds)}
        sizes |= {"rank": len(variances), "suspects": len(suspects)}
        return sizes, layout.pack(slots, bounds, followers, suspects, directions, variances)


def _table(kind: np.dtype, *columns: np.ndarray) -> np.ndarray:
    table = np.empty(len(columns[0]), kind)
    for name, column in zip(kind.names or (), columns, strict=True):
        table[name] = column
    return table


@dataclass(frozen=True, eq=False)
class Dynamics:
    geometry: Geometry
    step: float = 0.5
    length: float = 2.0
    """The time that the longest trajectories last."""
    gradient_work: int = 0
    """The cycles of one gradient, or 0 if there is none, and trajectories are straight."""
    beta: float = 1.0
    slack: float = 0.0
    """Above 0, errors in the energy are forgiven, and the chain is not exact. It is for the way to the mass alone."""
    shortest: float = SHORTEST

    @property
    def metric(self) -> Metric:
        return self.geometry.metric

    @property
    def step_work(self) -> float:
        sizes, size = self.geometry.tables[0], self.geometry.chart.site.size
        own = size * (COORDINATE_WORK + DIRECTION_WORK * sizes["rank"]) + FOLLOWER_WORK * sizes["followers"]
        return STEP_WORK + own + self.gradient_work

    @property
    def longest(self) -> float:
        return min(self.length, self.step * float(np.clip(AFFORDABLE_WORK / self.step_work, *MOST_STEPS)))

    def with_step(self, step: float) -> "Dynamics":
        """A trajectory has at least two steps, so a longer step than that allows would never be put to the test."""
        return replace(self, step=min(step, self.length / 2))

    def tuning(self) -> Tuning:
        site, (sizes, tables) = self.geometry.chart.site, self.geometry.tables
        in_python = site.gradient is not None and site.gradient.given is not None
        width = WHOLE_CROWD if in_python else LANES * min(max(CACHED_NUMBERS // (LANES * site.space.dim), 1), 4)
        fields = sizes | {"width": width, "blind": not self.gradient_work, "step": self.step, "length": self.longest}
        fields |= {"shortest": self.shortest, "beta": self.beta, "slack": self.slack}
        settings = np.array([tuple(fields[name] for name in layout.SETTINGS.names or ())], layout.SETTINGS)
        return {"settings": layout.pack(settings), "tables": tables, "suspects": self.geometry.suspects}


def settings_of(tuning: Tuning) -> np.void:
    return np.ascontiguousarray(tuning["settings"]).view(layout.SETTINGS)[0]


def mean_steps(settings: np.void) -> float:
    return max(math.ceil(settings["length"] * (1 + settings["shortest"]) / 2 / settings["step"]), 2)


def update(site: Site, tuning: Tuning) -> Update:
    settings = settings_of(tuning)
    return Update(
        kernel.propose,
        np.concatenate([tuning["settings"], tuning["tables"]]),
        kernel.own_rows(site.size) + layout.group_rows(site.space.dim, site.size, settings),
        statistics=STATISTICS + (DIVERGENT,) * max(2 * len(tuning["suspects"]), 1),
        gradients=0 if settings["blind"] else mean_steps(settings),
        grain=1 if settings["width"] == WHOLE_CROWD else LANES,
    )
