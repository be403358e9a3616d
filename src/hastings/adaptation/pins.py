"""Whether the target itself holds coordinates that a move never changes, or the move merely overlooks them."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from hastings.adaptation.trials import Trials

LEAST_ODDS = 1e-3
"""A changed state with at least so much of its origin's weight shows that the target allows the change."""
MOST_JOINT = {True: 2**19, False: 2**13}
"""Joint changes of all such coordinates, by whether the log-density is compiled. With more, nothing is shown."""
MOST_NUMBERS = 2**22
ORIGINS, MOST_PARTNERS = 4, 64
"""The states from which one coordinate's changes are tried, and the most of each sort."""


def are_pinned(trials: Trials, path: np.ndarray, still: np.ndarray) -> bool:
    """Whether no change of the coordinates ``still`` has weight. ``path`` is ``(draws, dim + 1, walkers)``."""
    space = trials.model.space
    ordered = space.layout.forms()[still] == "permutation" if space.layout else np.zeros(len(still), bool)
    joint = _joint_values(trials, path[-1, still, 0], still, ordered)
    if joint is None or not space.integer[still].all():
        return False
    steps = np.diff(path[:, :-1], axis=0).transpose(0, 2, 1).reshape(-1, space.dim) * space.integer
    steps = steps[steps.any(axis=1)][:MOST_PARTNERS]

    def allowed(origin: np.ndarray, changed: np.ndarray) -> bool:
        changed = changed[(changed != origin[:-1])[:, still].any(axis=1)]
        return bool(len(changed) and trials.log_density(changed).max() > origin[-1] + math.log(LEAST_ODDS))

    origins = path[-1].T[:ORIGINS]
    for values in np.array_split(joint, -(-len(joint) * space.dim // MOST_NUMBERS)):
        changed = np.tile(origins[0, :-1], (len(values), 1))
        changed[:, still] = values
        if allowed(origins[0], changed):
            return False
    tried = itertools.product(origins, still.tolist())
    return not any(allowed(origin, np.array([*_changes(origin[:-1], j, space.integer, steps)])) for origin, j in tried)


def _joint_values(trials: Trials, values: np.ndarray, still: np.ndarray, ordered: np.ndarray) -> np.ndarray | None:
    """Every order of a permutation's values, beside every set of steps of at most 1 for the other integers."""
    low, high = trials.model.space.limits[:, still]
    near = [[k for k in (v - 1, v, v + 1) if a < k < b] for v, a, b in zip(values, low, high, strict=True)]
    near = list(itertools.compress(near, ~ordered))
    if math.factorial(ordered.sum()) * math.prod(map(len, near)) > MOST_JOINT[trials.model.compiled[0]]:
        return None
    orders, others = np.array([*itertools.permutations(values[ordered])]), np.array([*itertools.product(*near)])
    joint = np.empty((len(orders), len(others), len(still)))
    joint[..., ordered], joint[..., ~ordered] = orders[:, None], others
    return joint.reshape(-1, len(still))


def _changes(x: np.ndarray, j: int, integer: np.ndarray, steps: np.ndarray) -> Iterator[np.ndarray]:
    """Coordinate j takes another's value, or exchanges with it, or makes one of the move's steps from elsewhere.

    The last keeps a constraint that the move keeps, and so finds a move whose range of indices stops short.
    """
    partners = np.flatnonzero(integer)
    for value in {x[j] - 2, x[j] + 2, -x[j], *np.unique(x[partners])[:MOST_PARTNERS]}:
        yield np.where(np.arange(len(x)) == j, value, x)
    for k in partners[np.argsort(np.abs(partners - j), kind="stable")[:MOST_PARTNERS]]:
        exchanged = x.copy()
        exchanged[[j, k]] = x[[k, j]]
        yield exchanged
    for step in steps:
        for end in np.flatnonzero(step)[[0, -1]]:
            yield x + np.roll(step, j - end) * integer
