"""The Hamiltonian move's adapter."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hastings.adaptation.adapter import Adapter, PilotRun, Remarks, Tuning, Window
from hastings.adaptation.trials import Trials
from hastings.errors import SlowWarning
from hastings.moves.hamiltonian.chart import Chart
from hastings.moves.hamiltonian.dynamics import Dynamics, Geometry
from hastings.moves.hamiltonian.metric import Metric
from hastings.moves.hamiltonian.pace import step_factor
from hastings.moves.hamiltonian.pilot import STEADY, tune
from hastings.moves.hamiltonian.survey import Survey
from hastings.proposals.base import Site


@dataclass(frozen=True, eq=False)
class HamiltonianAdapter(Adapter):
    """On the whole state, all is tuned in a pilot run.

    A block's law shows only once the other parts move too, and a hot rung's only on that rung. So there the step and
    the metric go on being tuned in the windows.
    """

    site: Site
    cold: bool | None = None
    """Whether the walkers may be far from the mass. Left out, they may if they have not yet taken a step."""
    tuned: Dynamics | None = None
    trials: Trials | None = None
    frozen: bool = False
    settled: bool = False
    remarks: Remarks = Remarks()
    slow: bool = False
    """Whether trajectories mix slowly, as they do in heavy tails or among many jumps of the density."""

    explores = True

    @cached_property
    def dynamics(self) -> Dynamics:
        """At first, a coordinate is taken to be 1 wide, unless it has no bounds and starts nearer than that to 0."""
        if self.tuned:
            return self.tuned
        chart = Chart(self.site)
        sizes = np.abs(chart.start)
        widths = np.where((chart.transforms.kind == 0) & (sizes > 0), np.minimum(sizes, 1), 1.0)
        return Dynamics(Geometry(chart, Metric.diagonal(widths)))

    def tuning(self) -> Tuning:
        return self.dynamics.tuning()

    def start(self, pilot: PilotRun) -> "HamiltonianAdapter":
        gradient = pilot.gradient
        if not gradient:
            warnings.warn(f"{gradient.note} Until then, Hamiltonian is a random walk.", SlowWarning, stacklevel=2)
        pilot.trials.stage = "warming up"
        cold = pilot.crowd.step == 0 if self.cold is None else self.cold
        untuned = replace(self.dynamics, gradient_work=max(gradient.work, bool(gradient)))
        dynamics, remarks, slow = tune(pilot, untuned, cold)
        remarks += Remarks(notes=(gradient.note,) if gradient.note else ())
        frozen = self.site.size == self.site.space.dim and pilot.steps != 0
        tuned = replace(self, tuned=dynamics, trials=pilot.trials, remarks=remarks, slow=slow)
        return replace(tuned, frozen=frozen, settled=frozen)

    def log_mass(self, pilot: PilotRun) -> float:
        """Of the region that the walkers are in, by Laplace's formula and on the scale of a ``Peak``'s."""
        chart, states = self.dynamics.geometry.chart, pilot.points.T
        heights = chart.differentiate(pilot.trials, states)[0] + self.site.size / 2
        return float(np.median(heights + self.dynamics.metric.log_volume(chart.positions(states))))

    def after_round(self, tally: np.ndarray) -> Adapter:
        if not tally.any():
            return self
        return replace(self, tuned=self.dynamics.with_step(self.dynamics.step * step_factor(tally, False) ** 0.5))

    def after_window(self, window: Window) -> Adapter:
        assert self.trials
        walkers = int(window.walker.max()) + 1
        draws = window.draws[len(window.draws) % walkers :]
        if not len(draws):
            return self
        states = draws.reshape(-1, walkers, draws.shape[1]).transpose(2, 0, 1)
        tuned = Survey.of(self.trials, self.dynamics, states).refit(self.dynamics)
        return replace(self, tuned=tuned, settled=tuned.step < STEADY * self.dynamics.step)

    def heated(self, factor: float) -> Adapter:
        now = self.dynamics
        geometry = replace(now.geometry, metric=replace(now.metric, scales=now.metric.scales * factor))
        tuned = replace(now, geometry=geometry, beta=now.beta / factor**2)
        return replace(self, tuned=tuned, frozen=False, remarks=Remarks())
