"""What the jump move acts on: each set, each permutation, and each other coordinate as a list of one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from hastings.model.space import Space
from hastings.moves.jumps.scores import DRAWS, ScoreMap
from hastings.params.many import SetPrior
from hastings.params.variables import Angles, Ordering, Variable, wrap
from hastings.proposals.base import Site

FEWEST_DRAWS, MOST_NUMBERS = 256, 2**22
"""A large array's prior is drawn from less often."""
WIDENING = 2.0
"""A parameter with no prior gets a normal stand-in, so many times as wide as the walkers lie."""


@dataclass(frozen=True, eq=False)
class Field:
    first: int
    """The coordinate of its first slot."""
    law: ScoreMap
    whole: bool = False
    turn: tuple[float, float] = (0.0, 0.0)
    """An angle's lowest value and its period."""
    filler: float = 0.0
    is_guess: bool = False
    """Whether its law is made up, since it has neither a prior nor two limits."""


@dataclass(frozen=True, eq=False)
class Group:
    name: str
    fields: tuple[Field, ...]
    most: int = 1
    count_at: int = -1
    log_chances: np.ndarray | None = None
    """Of the counts 0..most. Only a set has them."""

    @property
    def is_set(self) -> bool:
        return self.log_chances is not None

    @property
    def can_jump(self) -> bool:
        return self.log_chances is not None and np.isfinite(self.log_chances).sum() > 1

    def counts(self, points: np.ndarray) -> np.ndarray:
        return points[..., self.count_at].astype(int) if self.is_set else np.full(points.shape[:-1], self.most)

    def in_use(self, points: np.ndarray) -> np.ndarray:
        return np.arange(self.most) < self.counts(points)[..., None]

    def slots(self, points: np.ndarray, field: Field) -> np.ndarray:
        return points[..., field.first : field.first + self.most]

    def components(self, points: np.ndarray) -> np.ndarray:
        """``(fields, n)``: those of all the points together."""
        used = self.in_use(points)
        return np.array([self.slots(points, field)[used] for field in self.fields])

    def sum_by_point(self, points: np.ndarray, terms: np.ndarray) -> np.ndarray:
        """From a term for each of the ``components`` of ``(n, dim)`` points."""
        return np.bincount(np.repeat(np.arange(len(points)), self.counts(points)), terms, len(points))

    def log_reference(self, points: np.ndarray) -> np.ndarray:
        """Its part of the kernel's log r."""
        terms = sum(field.law.log_density(row) for field, row in zip(self.fields, self.components(points), strict=True))
        of_count = 0.0 if self.log_chances is None else self.log_chances[self.counts(points)]
        return of_count + self.sum_by_point(points, terms)  # type: ignore[arg-type]

    def guessed_from(self, points: np.ndarray) -> "Group":
        if not (field := self.fields[0]).is_guess:
            return self
        low, middle, high = np.quantile(points[:, field.first], [0.16, 0.5, 0.84])
        law = ScoreMap.normal(middle, max(WIDENING * (high - low) / 2, field.whole))
        return replace(self, fields=(replace(field, law=law),))


def groups_of(site: Site, rng: np.random.Generator) -> tuple[Group, ...]:
    return tuple(group for variable, first in variables_of(site) for group in _groups(site, variable, first, rng))


def variables_of(site: Site) -> Iterator[tuple[Variable, int]]:
    """Those that the site has a part of, each with its first coordinate."""
    layout, on = site.space.layout, set(site.on)
    assert layout
    for variable in layout.free:
        place = layout.places[variable.name]
        if not on.isdisjoint(range(place.start, place.stop)):
            yield variable, place.start


def draw_prior(space: Space, variable: Variable, first: int, rng: np.random.Generator, n: int) -> np.ndarray:
    """``(n, size)`` coordinates from its prior or else between its limits. They are NaN where it has neither."""
    assert space.layout
    low, high = (side[first : first + variable.size] for side in (space.low, space.high))
    if prior := space.layout.priors.get(variable.name):
        draws = prior.draw(rng, n)
        return wrap(draws, low, high - low) if isinstance(variable, Angles) else draws
    whole = space.integer[first : first + variable.size]
    draws = low + np.where(np.isfinite(high - low), high - low + whole, np.nan) * rng.random((n, variable.size))
    return np.where(whole, np.floor(draws), draws)


def _groups(site: Site, variable: Variable, first: int, rng: np.random.Generator) -> Iterator[Group]:
    space = site.space
    assert space.layout
    if isinstance(prior := space.layout.priors.get(variable.name), SetPrior):
        yield _set(prior, first, rng)
        return
    if isinstance(variable, Ordering):
        yield Group(variable.name, (Field(first, ScoreMap.normal(0.0, variable.size), True),), variable.size)
        return
    count, on = min(max(MOST_NUMBERS // variable.size, FEWEST_DRAWS), DRAWS), set(site.on)
    for j, draws in enumerate(draw_prior(space, variable, first, rng, count).T, first):
        if j in on:
            whole, start, is_guess = bool(space.integer[j]), site.start[0, j], bool(np.isnan(draws).all())
            law = ScoreMap.normal(start, max(abs(start), 1.0)) if is_guess else _law(draws, whole, rng)
            turn = (space.low[j], space.high[j] - space.low[j]) if isinstance(variable, Angles) else (0.0, 0.0)
            yield Group(space.names[j], (Field(j, law, whole, turn, is_guess=is_guess),))


def _set(prior: SetPrior, first: int, rng: np.random.Generator) -> Group:
    variable, fields = prior.variable, []
    for j, (field, own) in enumerate(zip(variable.fields, prior.fields, strict=True)):
        whole = field["form"] == "integer"
        turn = (field["low"], field["high"] - field["low"]) if field["form"] == "periodic" else (0.0, 0.0)
        law = _law(own.draw(rng, DRAWS).ravel(), whole, rng)
        fields.append(Field(first + 1 + j * variable.most, law, whole, turn, field["filler"]))
    return Group(variable.column_names[0], tuple(fields), variable.most, first, prior.log_chances)


def _law(draws: np.ndarray, whole: bool, rng: np.random.Generator) -> ScoreMap:
    return ScoreMap.of_draws(draws + whole * rng.uniform(-0.5, 0.5, len(draws)))
