"""Picks the temperatures: a quick descent shows where the states melt and where they freeze."""

import math

import numpy as np

from hastings.annealing.furnace import Furnace

STAGES = 200
"""Of the schedule. Its temperatures fall by equal factors."""
MOST_HALVINGS = 64
"""Of a quick descent: the range of a float's digits, and some more."""
STILL_SHARE = 0.9
"""The states have frozen once the energy of so many walkers has stopped rising."""
SETTLED = 1e-2
"""Or rises by only this share of the gaps between the best of them, which no longer changes who is best."""
ROUNDING = 1e-13
"""Of an energy."""
FEWEST_HALVINGS, RESTING_HALVINGS = 4, 2
"""The schedule spans at least so many, and the states must stay frozen for so many in a row."""


def melting_point(furnace: Furnace, steps: int) -> float:
    """The spread of the energy over a walk that accepts every step. Most steps are accepted at that temperature."""
    energies = furnace.hold(math.inf, steps)
    low, high = np.quantile(energies, [0.16, 0.84])
    return float((high - low) / 2 or np.ptp(energies) or 1.0)


def freezing_point(furnace: Furnace, hot: float, steps: int, settled: float = SETTLED) -> float:
    """Halve the temperature until the states freeze, with so many steps at each."""
    temperature, frozen_for, reals = hot, 0, np.sum(~furnace.trials.model.space.discrete)
    for halvings in range(1, MOST_HALVINGS + 1):
        temperature /= 2
        furnace.recall(temperature)
        energies = furnace.hold(temperature, steps)
        # A real's energy rises by about T, even if its step is too long as yet to show that.
        rises, last = np.diff(energies, axis=0).max(axis=0, initial=reals * temperature), energies[-1]
        gap = np.quantile(last, 0.25) - last.min()
        frozen = np.mean(rises <= settled * gap + ROUNDING * np.abs(last)) >= STILL_SHARE
        frozen_for = frozen_for + 1 if frozen else 0
        if frozen_for >= RESTING_HALVINGS and halvings >= FEWEST_HALVINGS:
            break
    return temperature * 2 ** (frozen_for - 1) if frozen_for else temperature


def pick(furnace: Furnace, steps: int, probing: int) -> np.ndarray:
    """The temperatures for so many steps. The walkers are left melted, with the tunings that they began with."""
    hot = melting_point(furnace, probing)
    melted = furnace.crowd, furnace.adapters, furnace.temperature
    cold = freezing_point(furnace, hot, probing)
    furnace.restart(*melted)
    return np.geomspace(hot, cold, min(STAGES, steps))


def polish(furnace: Furnace, temperature: float, steps: int) -> None:
    """From each walker's best state, cool until its energy no longer changes. Reals never freeze by themselves."""
    furnace.recall(0.0)
    freezing_point(furnace, temperature, steps, settled=0.0)
