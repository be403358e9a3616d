"""The chart of a model whose named arrays describe classes that can be exchanged, as in a mixture.

The search may meet only some of the labellings, since exchanging the shares of a simplex is no exchange of its
coordinates. So the classes of each draw are sorted, and the integral over sorted states counts once for each labelling.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from hastings.adaptation.trials import Trials
from hastings.evidence.reference import Chart
from hastings.params.layout import Layout
from hastings.params.variables import Shares

APART = 2.5
"""Two neighbouring classes are apart if their gap is so many times its sd. Within one mode it is at most 1.3 times."""
TOLERANCE, TESTED_DRAWS = 1e-4, 4
"""In log units: an exchange that changes the density by more at any of so many draws is no symmetry."""
MOST_SUBSETS = 64
"""Of the arrays with an axis of one length, since some of those may have nothing to do with the classes."""


@dataclass(frozen=True, eq=False)
class Classes:
    layout: Layout
    count: int
    axes: dict[str, int]
    """For each array that an exchange acts on, the axis along which the classes lie."""

    @property
    def log_labellings(self) -> float:
        return math.lgamma(self.count + 1)

    def traits(self, states: np.ndarray) -> np.ndarray:
        """``(n, classes, traits)``: all the numbers of each class."""
        point = self.layout.point(states)
        arrays = (np.moveaxis(point[name], 1 + axis, 1) for name, axis in self.axes.items())
        return np.concatenate([each.reshape(len(states), self.count, -1) for each in arrays], axis=2)

    def gaps(self, states: np.ndarray) -> np.ndarray:
        """``(classes - 1, traits)``: between neighbours when they are sorted by each trait, in sds."""
        gaps = np.diff(np.sort(self.traits(states), axis=1), axis=1)
        return np.nan_to_num(gaps.mean(axis=0) / gaps.std(axis=0))

    def reordered(self, states: np.ndarray, orders: np.ndarray) -> np.ndarray:
        """With the classes of each state in its own order."""
        point, states = self.layout.point(states), states.copy()
        for each in (each for each in self.layout.free if each.name in self.axes):
            axis, place = 1 + self.axes[each.name], self.layout.places[each.name]
            if isinstance(each, Shares):
                states[:, place] = each.reordered(states[:, place], orders)
            else:
                values = np.moveaxis(point[each.name], axis, 1)[np.arange(len(states))[:, None], orders]
                states[:, place] = each.coordinates(np.moveaxis(values, 1, axis))
        return states

    def are_exchangeable(self, draws: np.ndarray, trials: Trials) -> bool:
        """A rotation and one exchange make every relabelling."""
        places = np.arange(self.count)
        for draw, order in itertools.product(draws, (np.roll(places, 1), np.r_[1, 0, places[2:]])):
            if not abs(trials.log_density(self.reordered(draw[None, :-1], order[None]))[0] - draw[-1]) < TOLERANCE:
                return False
        return True


@dataclass(frozen=True, eq=False)
class Sorting:
    classes: Classes
    trait: int

    def orders(self, states: np.ndarray) -> np.ndarray:
        return self.classes.traits(states)[..., self.trait].argsort(axis=1)

    def __call__(self, states: np.ndarray) -> np.ndarray:
        return self.classes.reordered(states, self.orders(states))


@dataclass(frozen=True, eq=False)
class Sorted:
    """Another chart, of the sorted states alone."""

    sorting: Sorting
    chart: Chart

    def points(self, states: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        points, log_factor = self.chart.points(self.sorting(states), rng)
        return points, log_factor + self.sorting.classes.log_labellings

    def states(self, points: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        states, log_factor = self.chart.states(points, rng)
        in_order = (np.diff(self.sorting.orders(states), axis=1) > 0).all(axis=1)
        return states, np.where(in_order, log_factor + self.sorting.classes.log_labellings, -np.inf)


def find_sorting(draws: np.ndarray, trials: Trials) -> Sorting | None:
    """From ``(n, dim + 1)`` draws. None unless there are exchangeable classes, and some are too far apart to mix."""
    if not (layout := trials.model.space.layout):
        return None
    arrays = [each for each in layout.free if each.form in ("real", "simplex", "periodic")]
    tested = draws[np.linspace(0, len(draws) - 1, TESTED_DRAWS).astype(int)]
    for count in sorted({length for each in arrays for length in each.shape} - {1}, reverse=True):
        axes = [(each.name, each.shape.index(count)) for each in arrays if count in each.shape]
        subsets = (subset for size in range(len(axes), 0, -1) for subset in itertools.combinations(axes, size))
        for subset in itertools.islice(subsets, MOST_SUBSETS):
            classes = Classes(layout, count, dict(subset))
            gaps = classes.gaps(draws[:, :-1])
            if gaps.max() > APART and classes.are_exchangeable(tested, trials):
                return Sorting(classes, int(np.minimum(gaps, 2 * APART).sum(axis=0).argmax()))
    return None
