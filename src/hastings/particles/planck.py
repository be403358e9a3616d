"""Planck's law from a chain on the number of photons in each mode of a cavity.

A mode of frequency ν holds n photons with weight exp(-nx), where x = hν/kT. There are 8πν²/c³ modes per unit volume
and frequency, so the energy density is u(ν) = (8πhν³/c³) <n>.
"""

import contextlib
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from hastings.engine.accept import accepts
from hastings.engine.streams import fill_uniform, seed_streams
from hastings.errors import InputError
from hastings.execution.threads import Threads
from hastings.jit import cached
from hastings.particles.arguments import positive
from hastings.particles.measured import Measured
from hastings.sampling.loop import count

if TYPE_CHECKING:
    from matplotlib.figure import Figure

H, K, C = 6.62607015e-34, 1.380649e-23, 299792458.0  # exact in SI
WALKERS = 128
PRECISION = 0.003
"""A mode is sampled until its relative error is this small, or its steps run out."""
_WARMUP, _ROUND = 500, 4000  # steps of each walker; a walker forgets its start in about ten
_LOWEST = 1e-12  # of x: below it a count of photons is not exact in a float


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Arrays along ``frequency``, in Hz. Energy densities are in J m⁻³ Hz⁻¹."""

    temperature: float
    frequency: np.ndarray
    occupation: np.ndarray
    occupation_error: np.ndarray
    """One standard error, or NaN where the mode was never excited."""
    steps: np.ndarray
    seed: int

    @property
    def excited(self) -> np.ndarray:
        return self.occupation > 0

    @property
    def energy_density(self) -> np.ndarray:
        return self._per_photon * self.occupation

    @property
    def error(self) -> np.ndarray:
        return self._per_photon * self.occupation_error

    @property
    def upper_limit(self) -> np.ndarray:
        """At 95% confidence, for a mode that was never excited; NaN for the others.

        An empty mode gains a photon with probability <n>/2 a step, so it stays empty with exp(-<n> steps / 2).
        """
        return np.where(self.excited, np.nan, self._per_photon * -2 * math.log(0.05) / self.steps)

    @property
    def exact(self) -> np.ndarray:
        return planck_law(self.frequency, self.temperature)

    @property
    def stefan_boltzmann(self) -> Measured:
        """c / 4T⁴ times the area under the spectrum, in W m⁻² K⁻⁴."""
        widths = np.diff(np.log(self.frequency))
        weights = (np.append(widths, 0) + np.append(0, widths)) / 2 * self.frequency * C / 4 / self.temperature**4
        noise = np.where(self.excited, self.error, self.upper_limit / 2)
        exact = 2 * math.pi**5 * K**4 / (15 * H**3 * C**2)
        found = Measured(weights @ self.energy_density, math.hypot(*weights * noise))
        return _on_this_grid(found, weights @ self.exact, exact, "the Stefan-Boltzmann constant")

    @property
    def peak_frequency(self) -> Measured:
        """Where the energy per unit frequency is greatest, in Hz."""
        return self._peak(0)

    @property
    def peak_wavelength(self) -> Measured:
        """Where the energy per unit wavelength is greatest, in m. It is not c / ``peak_frequency``."""
        frequency, error = self._peak(2)
        return Measured(C / frequency, C * error / frequency**2)

    def plot(self) -> "Figure":
        from hastings.plots.particles import spectrum

        curve = np.geomspace(self.frequency[0], self.frequency[-1], 400)
        sampled = self.frequency, self.energy_density, self.error, self.upper_limit, self.exact
        return spectrum(*sampled, (curve, planck_law(curve, self.temperature)), self.temperature)

    @property
    def _per_photon(self) -> np.ndarray:
        return 8 * math.pi * H * (self.frequency / C) ** 3

    def _peak(self, power: int) -> Measured:
        """The top of a quartic in log ν through log(u ν**power), fitted within a factor of two of the highest mode."""
        heights = self.energy_density * (self.frequency / self.frequency[0]) ** power
        centre = self.frequency[np.argmax(heights)]
        t = np.log(self.frequency / centre)
        near = (np.abs(t) < 0.75) & self.excited
        if min(np.sum(t[near] < 0), np.sum(t[near] > 0)) < 2:
            raise InputError("Too few modes lie around the peak to place it: give more, or leave the frequencies out.")
        t, weights = t[near], self.occupation[near] / self.occupation_error[near]

        def top(values: np.ndarray) -> Measured:
            fit, covariance = np.polyfit(t, np.log(values[near]) + power * t, 4, w=weights, cov="unscaled")
            grid = np.linspace(t[0], t[-1], 20_001)
            at = grid[np.argmax(np.polyval(fit, grid))]
            gradient = np.append(np.arange(4, 0, -1) * at ** np.arange(3, -1, -1), 0) / np.polyval(
                np.polyder(fit, 2), at
            )
            return Measured(centre * math.exp(at), centre * math.exp(at) * math.sqrt(gradient @ covariance @ gradient))

        x = order = 3.0 + power
        for _ in range(30):
            x = -order * math.expm1(-x)
        return _on_this_grid(top(self.energy_density), top(self.exact).value, x * K * self.temperature / H, "the peak")


def _on_this_grid(found: Measured, from_law: float, exact: float, name: str) -> Measured:
    """Widen the error by what the same recipe misses on the exact law at these frequencies. The value is untouched."""
    if abs(from_law / exact - 1) > 0.02:
        raise InputError(f"These frequencies are too few or too narrow to give {name}: cover hν/kT from 0.1 to 12.")
    return Measured(float(found.value), math.hypot(found.error, from_law - exact))


def planck_law(frequency: ArrayLike, temperature: float) -> np.ndarray:
    """The exact energy density, in J m⁻³ Hz⁻¹."""
    nu = np.asarray(frequency, float)
    with np.errstate(over="ignore"):
        return 8 * math.pi * H * (nu / C) ** 3 / np.expm1(H * nu / (K * temperature))


def planck_spectrum(
    temperature: float,
    frequencies: ArrayLike | None = None,
    *,
    steps: int = 50_000_000,
    seed: int | None = None,
    threads: int | None = None,
) -> Spectrum:
    """Sample the cavity's modes at ``temperature`` in K and at ``frequencies`` in Hz, for at most ``steps`` each.

    Left out, the frequencies are 48 with hν/kT from 0.05 to 20.
    """
    temperature, steps = positive("temperature", temperature), count(steps, "steps", WALKERS)
    unit = K * temperature / H
    nu = np.geomspace(0.05, 20, 48) * unit if frequencies is None else np.array(frequencies, float, ndmin=1)
    if nu.ndim != 1 or not len(nu) or not (np.diff(nu) > 0).all() or not _LOWEST * unit <= nu[0] <= nu[-1] < np.inf:
        raise InputError(f"The frequencies are {nu}: give them in Hz, rising, and from {_LOWEST * unit:.3g} up.")
    seed = int(np.random.default_rng().integers(2**32)) if seed is None else count(seed, "seed", 0)
    seeds = np.random.SeedSequence(seed).spawn(len(nu))
    with contextlib.closing(Threads(threads)) as pool:
        modes = pool.map(lambda k: _occupation(nu.item(k) / unit, seeds[k], steps // WALKERS), range(len(nu)))
    occupation, error, taken = np.array(modes).T
    return Spectrum(temperature, nu, occupation, error, taken.astype(np.int64), seed)


def _occupation(x: float, seed: np.random.SeedSequence, most: int) -> tuple[float, float, int]:
    """The mean, its error from the spread of the walkers' means, and the steps of all walkers."""
    streams, photons, totals = seed_streams(seed, WALKERS), np.zeros(WALKERS), np.zeros(WALKERS)
    longest = float(max(1, round(4 / x)))
    _walk(streams, photons, np.zeros(WALKERS), x, longest, _WARMUP)
    taken, mean, error = 0, 0.0, math.nan
    while taken < most and not error < PRECISION * mean:
        _walk(streams, photons, totals, x, longest, more := min(_ROUND, most - taken))
        taken += more
        mean, error = totals.mean() / taken, totals.std(ddof=1) / taken / math.sqrt(WALKERS)
    # A few excitations understate the spread. Their total has a variance of three times its mean, so take at least the
    # upper error of a Poisson count in units of three, which is near 1 + sqrt(count + 3/4).
    error = max(error, 3 * (1 + math.sqrt(totals.sum() / 3 + 0.75)) / (taken * WALKERS))
    return mean, error if mean else math.nan, taken * WALKERS


@cached
def _walk(streams: np.ndarray, photons: np.ndarray, totals: np.ndarray, x: float, longest: float, steps: int) -> None:
    """Propose to add or remove 1 to ``longest`` photons. A rejection, as of a negative number, counts again."""
    jump, u = np.empty(len(photons)), np.empty(len(photons))
    for _ in range(steps):
        fill_uniform(streams, jump, len(photons))
        fill_uniform(streams, u, len(photons))
        for w in range(len(photons)):
            signed = (2 * jump[w] - 1) * longest
            change = np.ceil(signed) if signed > 0 else np.floor(signed)
            photons[w] += change if (photons[w] + change >= 0) & accepts(-x * change, u[w], False) else 0.0
            totals[w] += photons[w]
