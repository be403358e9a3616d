"""Looks for mass that the walkers missed because it differs from theirs by the names of two classes.

The search for symmetries exchanges real coordinates only. Where integers assign things to classes, no small step goes
from one labelling to another, and the draws of any one look converged.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from hastings.adaptation.searching import Searcher
from hastings.adaptation.trials import Trials
from hastings.model.space import Space
from hastings.params.layout import Vector
from hastings.results.run import Run

MOST_CLASSES, MOST_EXCHANGES = 16, 16
MOST_DRAWS = 8192
NEGLIGIBLE = 3.0
"""In log units below the mass about a typical draw. A run that mixes would have gone to any more than that."""
MOST_CLIMBED = 100
"""Real coordinates that follow the labels. With more, a climb without a gradient would cost more than the run."""


def missed_labelling(run: Run, state: np.ndarray, trials: Trials) -> list[str]:
    """The problem, if an exchange leads from a walker's ``state`` to as much mass, and no draw is half way there."""
    space, rng = trials.model.space, np.random.default_rng([run.seed, 5])
    reals = tuple(np.flatnonzero(~space.discrete).tolist())
    if len(reals) > MOST_CLIMBED or (space.layout and space.layout.sets):
        return []

    def log_mass(start: np.ndarray) -> float:
        """Given the discrete coordinates."""
        value = float(trials.log_density(start))
        if not reals or value == -np.inf:
            return value
        return max(peak.log_mass for peak in Searcher(trials, 0, rng).find_modes(start[None], reals).peaks)

    own = None
    for name, members, draws, a, b in itertools.islice(_exchanges(run, space), MOST_EXCHANGES):
        labels, image = state[members], state.copy()
        image[members] = np.select([labels == a, labels == b], [b, a], labels)
        if ((draws == image[members]).sum(axis=1) >= (draws == labels).sum(axis=1)).any():
            continue
        own = log_mass(state) if own is None else own
        if log_mass(image) > own - NEGLIGIBLE:
            return [
                f"The walkers miss a relabelling: exchanging the values {a:g} and {b:g} of {name} leads to as much "
                "mass, and none went there. Keep one labelling on purpose, as by giving the classes' means as "
                "params.Ordered or by fixing one label, or sum the labels out."
            ]
    return []


def _exchanges(run: Run, space: Space) -> Iterator[tuple[str, np.ndarray, np.ndarray, float, float]]:
    """Of neighbouring values in each array of integers: its name, its coordinates, their draws, and the two values."""
    layout, places, arrays = space.layout, np.arange(space.dim), [("the state", slice(None))]
    if layout and not isinstance(layout, Vector):
        arrays = [(each.name, layout.places[each.name]) for each in layout.free if each.form == "integer"]
    for name, place in arrays:
        if len(members := places[place][space.discrete[place]]) < 2:
            continue
        length, _, walkers = run.record.shape
        stride = -(-length * walkers // MOST_DRAWS)
        draws = np.stack([run.column(space.names[j])[::stride].ravel() for j in members], axis=1)
        low, high = space.low[members].min(), space.high[members].max()
        few = high - low < MOST_CLASSES and space.integer[members].all()
        if len(values := np.arange(np.ceil(low), high + 0.5) if few else np.unique(draws)) <= MOST_CLASSES:
            yield from ((name, members, draws, a, b) for a, b in itertools.pairwise(values))
