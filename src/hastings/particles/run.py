"""Runs of physical models, with their observables."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from hastings.errors import InputError
from hastings.particles.configuration import Configuration
from hastings.particles.measured import Measured
from hastings.particles.potentials import ball
from hastings.particles.xyz import write_xyz
from hastings.results.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class RadialDistribution:
    """g at the middle ``r`` of each bin, with its standard error. It is 1 in an ideal gas of any size."""

    r: np.ndarray
    g: np.ndarray
    error: np.ndarray

    def plot(self) -> "Figure":
        from hastings.plots.particles import radial_distribution

        return radial_distribution(self.r, self.g, self.error)


class _ThermalRun(Run):
    @property
    def temperature(self) -> float:
        return self.facts.extras["temperature"]

    def mean(self, name: str) -> Measured:
        """The average of a recorded or derived quantity."""
        values = self.column(name)
        if name in self.facts.extras.get("constant", ()):
            return Measured(float(values.mean()), 0.0)
        estimate = self.summary()[name]
        return Measured(estimate.mean, estimate.mcse_mean)

    @property
    def heat_capacity(self) -> Measured:
        """Per particle or site, in units of k, from the variance of the energy. It leaves out any kinetic part."""
        if self.names[0] in self.facts.extras.get("constant", ()):
            return Measured(0.0, 0.0)
        energy, factor = self.summary()[self.names[0]], self.facts.extras["size"] / self.temperature**2
        return Measured(factor * energy.sd**2, factor * 2 * energy.sd * energy.mcse_sd)

    def details(self) -> list[str]:
        return [f"Heat capacity: {self.heat_capacity}", *super().details()]


class LocalRun(_ThermalRun):
    """A run of ``sample_local``."""

    @property
    def states(self) -> np.ndarray:
        """The last state of each walker."""
        return self.facts.extras["states"]


class ParticleRun(_ThermalRun):
    """A run of ``particles.sample``: ``"energy"`` per particle and ``"pressure"`` after each sweep."""

    @property
    def step(self) -> np.ndarray:
        """The largest displacement along an axis, for each walker."""
        return self.facts.extras["step"]

    @property
    def order(self) -> np.ndarray:
        """The mean bond order of each walker: Q₆ in space and |ψ₆| in a plane."""
        return self.facts.extras["order"]

    @property
    def configurations(self) -> list[Configuration]:
        """The last one of each walker."""
        return [Configuration(positions, self.facts.extras["box"]) for positions in self.facts.extras["positions"]]

    def write_xyz(self, path: str | os.PathLike) -> None:
        """The last configuration of each walker, as a frame of extended XYZ."""
        write_xyz(path, *self.configurations)

    @cached_property
    def radial_distribution(self) -> RadialDistribution:
        """From every twentieth sweep. The error is from the spread of 8 to 16 batches of each walker."""
        extras, last = self.facts.extras, self.configurations[0]
        filled = extras["surveys"] > 0
        surveys, counts = extras["surveys"][filled], extras["pair_counts"][filled]
        if not len(surveys):
            raise InputError("The run ended in warm-up, so it has no radial distribution: sample again.")
        edges = extras["bin_width"] * np.arange(counts.shape[1] + 1)
        ideal = max(last.n - 1, 1) * last.density / 2 * np.diff(ball(edges, last.dimensions))
        mean = counts.sum(axis=0) / surveys.sum()
        scatter = ((counts - np.outer(surveys, mean)) ** 2 / surveys[:, None]).sum(axis=0)
        with np.errstate(invalid="ignore"):
            error = np.sqrt(scatter / (len(surveys) - 1) / surveys.sum())
        return RadialDistribution((edges[:-1] + edges[1:]) / 2, mean / ideal, error / ideal)
