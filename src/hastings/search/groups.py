"""Groups of relabellings and sign flips, and a fundamental domain for each.

An element is a signed permutation g of ``2 dim`` places. It takes the point x to ``[x, mirror - x][g][:dim]``. A group
may have billions of elements, so it is held as a stabiliser chain (Sims, 1970; Knuth, "Efficient representation of perm
groups", 1991): every element is one product t₀ t₁ ..., with tⱼ from the j-th transversal, which leaves the coordinates
before j in place. Choosing each factor at random gives a uniform element. Choosing each to bring the point nearest to a
reference gives the same point for all of its images, and so folds the space onto a fundamental domain.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hastings.engine.streams import uniform
from hastings.jit import cached, helper, inline


@dataclass(frozen=True, eq=False)
class Group:
    dim: int
    generators: tuple[np.ndarray, ...] = ()

    @cached_property
    def transversals(self) -> list[np.ndarray]:
        """``(elements, 2 dim)`` for each level that has more than the identity, which comes first."""
        identity = np.arange(2 * self.dim)
        levels = [{j: identity} for j in range(self.dim if self.generators else 0)]
        generators: list[list[np.ndarray]] = [[] for _ in levels]

        def has(g: np.ndarray, first: int) -> bool:
            while len(moved := np.flatnonzero(g[: self.dim] != identity[: self.dim])):
                if moved[0] < first or (t := levels[moved[0]].get(g[moved[0]])) is None:
                    return False
                g = np.argsort(t)[g]
            return True

        def add(g: np.ndarray, j: int) -> None:
            if has(g, j):
                return
            generators[j].append(g)
            waiting = [g[t] for t in levels[j].values()]
            while waiting:
                h = waiting.pop()
                if h[j] in levels[j]:
                    add(np.argsort(levels[j][h[j]])[h], j + 1)
                else:
                    levels[j][h[j]] = h
                    waiting += [each[h] for each in generators[j]]

        for generator in self.generators:
            add(generator, 0)
        return [np.array(list(level.values())) for level in levels if len(level) > 1]

    @property
    def order(self) -> int:
        return math.prod(map(len, self.transversals))

    def with_generator(self, sources: np.ndarray) -> "Group":
        """``sources`` is the first half of the element."""
        return Group(self.dim, (*self.generators, np.append(sources, (sources + self.dim) % (2 * self.dim))))


def act(element: np.ndarray, x: np.ndarray, mirror: np.ndarray) -> np.ndarray:
    """The images of ``(..., dim)`` points."""
    return np.concatenate([x, mirror - x], axis=-1)[..., element[..., : x.shape[-1]]]


@dataclass(frozen=True, eq=False)
class Domain:
    """The points that are nearer to ``reference``, in units of ``scale``, than their images are."""

    group: Group
    mirror: np.ndarray
    reference: np.ndarray
    scale: np.ndarray

    @cached_property
    def packed(self) -> np.ndarray:
        """The mirror, the reference, the scale and the number of levels. Then for each level: its number of elements,
        its number of coordinates that no later level moves, those coordinates, and the elements' first halves."""
        dim, levels, later = self.group.dim, list[np.ndarray](), np.zeros(self.group.dim, bool)
        for elements in reversed(self.group.transversals):
            moved = (elements[:, :dim] != np.arange(dim)).any(axis=0)
            settled, later = np.flatnonzero(moved & ~later), later | moved
            levels.insert(0, np.concatenate([[len(elements), len(settled)], settled, elements[:, :dim].ravel()]))
        # Images of a point would tie for nearest to a reference that some element leaves in place.
        apart = self.reference + 1e-3 * self.scale * np.sqrt(np.arange(1, dim + 1) / dim)
        return np.concatenate([self.mirror, apart, self.scale, [len(levels)], *levels])

    def fold(self, x: np.ndarray) -> np.ndarray:
        """The image in the domain of each of ``(n, dim)`` points."""
        if not self.group.generators:
            return x
        columns = np.array(x.T, float, order="C")
        _fold_all(self.packed, columns, np.empty_like(columns))
        return columns.T


@inline
def _source(packed: np.ndarray, x: np.ndarray, place: float, dim: int, w: int) -> float:
    k = int(place)
    return x[k, w] if k < dim else packed[k - dim] - x[k - dim, w]


@inline
def _apply(packed: np.ndarray, element: np.ndarray, x: np.ndarray, spare: np.ndarray, dim: int, w: int) -> None:
    for j in range(dim):
        spare[j, w] = _source(packed, x, element[j], dim, w)
    for j in range(dim):
        x[j, w] = spare[j, w]


@helper
def fold(packed: np.ndarray, x: np.ndarray, spare: np.ndarray, dim: int, w: int) -> bool:
    """Move walker ``w`` of ``(dim, walkers)`` points into the domain, and say whether it was outside."""
    level, outside = packed[3 * dim + 1 :], False
    for _ in range(int(packed[3 * dim])):
        count, settled = int(level[0]), int(level[1])
        elements, nearest, least = level[2 + settled :], 0, np.inf
        for t in range(count):
            distance = 0.0
            for i in range(settled):
                j = int(level[2 + i])
                gap = (_source(packed, x, elements[t * dim + j], dim, w) - packed[dim + j]) / packed[2 * dim + j]
                distance += gap * gap
            if distance < least:
                nearest, least = t, distance
        if nearest:
            _apply(packed, elements[nearest * dim :], x, spare, dim, w)
            outside = True
        level = elements[count * dim :]
    return outside


@helper
def unfold(packed: np.ndarray, x: np.ndarray, spare: np.ndarray, streams: np.ndarray, dim: int, w: int) -> None:
    """Move walker ``w`` to one of its images, each with the same chance."""
    level = packed[3 * dim + 1 :]
    for _ in range(int(packed[3 * dim])):
        count, elements = int(level[0]), level[2 + int(level[1]) :]
        _apply(packed, elements[int(count * uniform(streams, w)) * dim :], x, spare, dim, w)
        level = elements[count * dim :]


@cached
def _fold_all(packed: np.ndarray, x: np.ndarray, spare: np.ndarray) -> None:
    for w in range(x.shape[1]):
        fold(packed, x, spare, len(x), w)
