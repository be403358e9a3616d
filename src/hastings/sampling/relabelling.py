"""Looks for mass that the walkers missed because it differs from theirs by the names of two classes.

The search for symmetries exchanges real coordinates only. Where integers assign things to classes, no small step goes
from one labelling to another, and the evidence would lack a factor of up to the number of labellings.
"""

from collections.abc import Iterator

import numpy as np

from hastings.adaptation.searching import Searcher
from hastings.adaptation.trials import Trials
from hastings.model.space import Space

MOST_CLASSES, MOST_EXCHANGES = 16, 16
FEWEST_MEMBERS = 2
NEGLIGIBLE = 4.0
"""In log units below the mass about a typical draw."""
MOST_CLIMBED = 100
"""Real coordinates that follow the labels. With more, a climb without a gradient would cost more than the run."""


def missed_labelling(states: np.ndarray, trials: Trials, rng: np.random.Generator) -> str:
    """In words, an exchange that leads from the last of these ``(n, dim)`` states to as much mass and no draws."""
    space, state = trials.model.space, states[-1]
    reals = tuple(np.flatnonzero(~space.discrete).tolist())

    def log_mass(start: np.ndarray) -> float:
        value = float(trials.log_density(start))
        if not reals or value == -np.inf:
            return value
        return max(peak.log_mass for peak in Searcher(trials, 0, rng).find_modes(start[None], reals).peaks)

    own = None
    for _, (name, members, a, b) in zip(
        range(MOST_EXCHANGES * (len(reals) <= MOST_CLIMBED)), _exchanges(space, states), strict=False
    ):
        image = state.copy()
        image[members & (state == a)], image[members & (state == b)] = b, a
        if ((states == image).sum(axis=1, where=members) >= (states == state).sum(axis=1, where=members)).any():
            continue
        own = log_mass(state) if own is None else own
        if log_mass(image) > own - NEGLIGIBLE:
            return f"the values {a:g} and {b:g} of {name}"
    return ""


def _exchanges(space: Space, states: np.ndarray) -> Iterator[tuple[str, np.ndarray, float, float]]:
    """Of neighbouring values, in each array of integers: its name, its coordinates, and the two values."""
    layout, places = space.layout, np.arange(space.dim)
    arrays = [(each.name, layout.places[each.name]) for each in layout.free if each.form == "integer"] if layout else []
    for name, place in arrays or [("the discrete parameters", slice(None))]:
        members = np.isin(places, places[place]) & space.discrete
        if members.sum() >= FEWEST_MEMBERS:
            low, high = space.low[members].min(), space.high[members].max()
            all_listed = high - low < MOST_CLASSES and space.integer[members].all()
            values = np.arange(np.ceil(low), high + 0.5) if all_listed else np.unique(states[:, members])
            if len(values) <= MOST_CLASSES:
                yield from ((name, members, a, b) for a, b in zip(values, values[1:], strict=False))
