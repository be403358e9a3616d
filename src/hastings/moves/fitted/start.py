"""From the search's peaks to a first fit, and to walkers that stand in every mode."""

from dataclasses import replace

import numpy as np

from hastings.adaptation.adapter import PilotRun
from hastings.covariance import triangle
from hastings.model.transforms import IDENTITY, of_tails
from hastings.moves.fitted.component import Component, ellipse
from hastings.moves.fitted.fit import Fit
from hastings.search.modes import Found
from hastings.search.optimiser import Peak

_EVEN_WEIGHT = 0.3
"""Shared out evenly among the peaks, since Laplace's estimate of a mass may be far too low."""
HEAVY = 4.0
"""A tail with no moments from this order on is heavy. The first fit draws it in by an asinh."""
_FIRST_DF = 7.0
"""With one more for each coordinate, since a t's radius spreads with their number."""
_SHRINKS = (1.0, 0.5, 0.1, 1e-3, 0.0)
"""Of the ellipse, for walkers that have not yet landed well: a curved peak may fill little of it."""
_POOR = 20.0
"""A start further below its peak than this, and two units for each coordinate, would not be a typical draw."""


def first_fit(found: Found) -> Fit:
    """The ellipse at each peak."""
    masses = np.exp([peak.log_mass - found.peaks[0].log_mass for peak in found.peaks])
    weights = masses / masses.sum() + _EVEN_WEIGHT / len(masses)
    heaviest = {peak.mode: peak.place for peak in reversed(found.peaks)}
    modes = found.surface.points(np.array([heaviest[peak.mode] for peak in found.peaks]))
    return Fit(tuple(_component(found, peak) for peak in found.peaks), weights / weights.sum(), modes, found.domain)


def _component(found: Found, peak: Peak) -> Component:
    bounds = found.surface.transforms
    heavy = (found.tail_index < HEAVY) & (bounds.kind == IDENTITY)
    lengths = np.where(heavy, peak.widths, 1.0)
    transforms = of_tails(peak.place, lengths).where(heavy, bounds)
    component = ellipse(transforms, np.where(heavy, 0.0, peak.place), triangle(peak.frame / lengths[:, None]))
    return replace(component, df=_FIRST_DF + len(lengths), heavy=heavy)


def place_walkers(pilot: PilotRun, found: Found, weights: np.ndarray) -> None:
    """Put walkers at every peak, each at one of two draws from its ellipse, picked by their importance weights."""
    rng, state, transforms = pilot.rng, pilot.crowd.state.copy(), found.surface.transforms
    dim, walkers = found.surface.space.dim, state.shape[1]
    homes = np.searchsorted(np.cumsum(weights), (np.arange(walkers) + 0.5) / walkers)
    homes[-len(weights) :] = np.arange(len(weights))
    tops, waiting = np.array([peak.height for peak in found.peaks]), np.arange(walkers)
    for shrink in _SHRINKS:
        noise = shrink * rng.normal(size=(2, len(waiting), dim))
        places = np.empty_like(noise)
        for k, peak in enumerate(found.peaks):
            places[:, homes[waiting] == k] = peak.place + noise[:, homes[waiting] == k] @ peak.frame.T
        x = transforms.invert(places)
        values = pilot.trials.evaluate(x.reshape(-1, dim)).reshape(2, len(waiting), -1)
        heights = np.nan_to_num(values[..., 0] - transforms.apply(x)[1].sum(axis=-1), nan=-np.inf, neginf=-np.inf)
        log_weights = heights + (noise**2).sum(axis=-1) / 2
        best = (log_weights + rng.gumbel(size=heights.shape)).argmax(axis=0), np.arange(len(waiting))
        good = heights[best] > tops[homes[waiting]] - _POOR - 2 * dim
        state[:, waiting[good]] = np.hstack([x[best], values[best]])[good].T
        if not len(waiting := waiting[~good]):
            break
    pilot.crowd = replace(pilot.crowd, state=state)
