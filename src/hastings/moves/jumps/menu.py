"""The kinds of step that the jump move may take on its groups, and their tuning at one temperature."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hastings.adaptation.adapter import Tuning
from hastings.covariance import triangle
from hastings.engine.plan import Update
from hastings.moves.jumps import kernel
from hastings.moves.jumps.groups import Group
from hastings.moves.jumps.kernel import (
    BIRTH,
    EXCHANGE,
    JOINT,
    LAST,
    LEAP,
    LOCAL,
    REDRAW,
    RENEW,
    REPLACE,
    SHARE,
    SPLIT,
    STEP,
    TRADE,
)
from hastings.moves.jumps.mixture import Births, Mixture

PROPOSALS = {LEAP: 0.04, REPLACE: 0.25, LOCAL: 0.8, REDRAW: 0.2, STEP: 0.7, TRADE: 0.3, EXCHANGE: 0.2}
"""In a step, for each component of a set and one more. Those of a kind that picks a field are shared among them."""
JUMPS, PLAIN_BIRTHS = 1.8, 0.3
"""The same for all other jumps together, and the share of those that are births whatever their success."""
LEAST_JUMP_RATE = 1e-4
"""The other jumps are made in proportion to the root of their acceptance rate, plus this."""
PROPOSALS_BESIDE = {STEP: 1.5, REDRAW: 0.25, JOINT: 1.0, EXCHANGE: 1.5}
"""In a step, for each number that is in no set."""
MOST_PROPOSALS = 512
"""In a step, so that Ctrl-C is heard between two of them."""
AIM = 0.3
"""The acceptance rate that a step's scale is tuned for."""
IMAGINED_PROPOSALS = 4
"""At that rate, beside the real ones, so that a few of those change little."""
MOST_CHANGE = 30.0
"""Of a scale in one round."""
WIDEST_LOCAL = 3.0
"""Most local steps of this scale are fresh draws from their cluster."""
FIRST_STEP = 0.1
"""In widths of the prior."""
REACHES, WIDEST_GAP = (1.0, 8.0), 0.25
"""The halves of a split part by about so many of each field's own steps, up to that share of its prior's width."""
CLUSTERS_FOR_EACH, SPARE_CLUSTERS, MOST_CLUSTERS = 2, 6, 192
POINTS_FOR_EACH_CLUSTER, FEWEST_POINTS, MOST_POINTS = 24, 384, 3072
MOST_JOINT = 200
"""Of the reals beside the sets, that step together. A step costs the square of their number."""


class Entry(NamedTuple):
    kind: int
    group: int
    field: int = -1
    reach: float = 1.0


@dataclass(frozen=True, eq=False)
class Menu:
    groups: tuple[Group, ...]
    ordered: frozenset[int] = frozenset()
    """The sets whose order the function was seen to heed."""

    @cached_property
    def entries(self) -> list[Entry]:
        found = [entry for g, group in enumerate(self.groups) for entry in _entries(g, group)]
        return found + [Entry(JOINT, 0)] * (1 < len(self.reals) <= MOST_JOINT)

    @cached_property
    def kinds(self) -> np.ndarray:
        return np.array([entry.kind for entry in self.entries])

    @cached_property
    def sets(self) -> dict[int, Group]:
        return {g: group for g, group in enumerate(self.groups) if group.is_set}

    @cached_property
    def reals(self) -> list[int]:
        """The real coordinates that are in no set."""
        return [group.fields[0].first for group in self.groups if not (group.is_set or group.fields[0].whole)]

    @cached_property
    def steps(self) -> np.ndarray:
        """For each field of each group in turn, the entry of its own step."""
        own = {(entry.group, entry.field): k for k, entry in enumerate(self.entries) if entry.kind == STEP}
        return np.array([own.get((g, j), 0) for g, group in enumerate(self.groups) for j in range(len(group.fields))])

    @cached_property
    def first_fields(self) -> np.ndarray:
        return np.cumsum([0, *(len(group.fields) for group in self.groups)])

    @cached_property
    def scale_limits(self) -> np.ndarray:
        """``(3, entries)``: the least scale of each, its first and its largest."""
        limits = np.tile([[1e-9], [0.3], [WIDEST_LOCAL]], len(self.entries))
        for k, (kind, g, j, reach) in enumerate(self.entries):
            if kind <= SPLIT:
                limits[:, k] = reach
            if kind in (STEP, TRADE):
                field = self.groups[g].fields[j]
                width = field.law.width
                limits[:, k] = 0.5 if field.whole else 1e-300, FIRST_STEP * width, 1e100 if field.is_guess else width
        return limits

    def log_reference(self, points: np.ndarray) -> np.ndarray:
        return np.sum([group.log_reference(points) for group in self.groups], axis=0)

    @cached_property
    def tables(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The kernel's rows of groups and of fields, and the arrays that they point to, as far as no tuning enters."""
        fields = [field for group in self.groups for field in group.fields]
        chances = [np.empty(0) if group.log_chances is None else group.log_chances for group in self.groups]
        arrays = [*chances, *(field.law.table() for field in fields)]
        head = kernel.HEAD + kernel.ENTRY_ROW * len(self.entries)
        head += kernel.GROUP_ROW * len(self.groups) + kernel.FIELD_ROW * len(fields)
        starts = iter(head + np.cumsum([0, *map(len, arrays)]))
        firsts = zip(self.groups, self.first_fields, strict=False)
        group_rows = [[g.count_at, g.most, first, len(g.fields), next(starts), 0] for g, first in firsts]
        field_rows = [[f.first, f.whole, *f.turn, f.filler, 0, WIDEST_GAP * f.law.width, next(starts)] for f in fields]
        return np.array(group_rows, float), np.array(field_rows, float), np.concatenate(arrays)


def _entries(g: int, group: Group) -> Iterator[Entry]:
    if not group.is_set:
        yield from [Entry(EXCHANGE, g)] if group.most > 1 else [Entry(STEP, g, 0), Entry(REDRAW, g, 0)]
        return
    yield from (Entry(kind, g) for kind in (BIRTH, LAST, LEAP, RENEW, REPLACE, LOCAL, EXCHANGE))
    yield from (Entry(SPLIT, g, -1, reach) for reach in REACHES)
    for j, field in enumerate(group.fields):
        adds_up = not field.turn[1]
        yield from (Entry(kind, g, j) for kind in (STEP, REDRAW, *(SHARE, TRADE) * adds_up))
        yield from (Entry(SPLIT, g, j, reach) for reach in REACHES if adds_up and not field.whole)


@dataclass(frozen=True, eq=False)
class Rung:
    """The tuning for one temperature."""

    menu: Menu
    scales: np.ndarray
    rates: np.ndarray
    """Of acceptance. There is a scale and a rate for each entry."""
    mixtures: Mapping[int, Births]
    sizes: Mapping[int, float]
    """The mean count of each set."""
    factor: np.ndarray
    """Of the covariance of the reals beside the sets."""
    beta: float = 1.0

    @staticmethod
    def first(menu: Menu, points: np.ndarray) -> "Rung":
        mixtures = {g: Births(Mixture.prior(len(group.fields))) for g, group in menu.sets.items()}
        sizes = {g: float(group.counts(points).mean()) for g, group in menu.sets.items()}
        widths = {group.fields[0].first: group.fields[0].law.width for group in menu.groups}
        factor = FIRST_STEP * np.diag([widths[j] for j in menu.reals if len(menu.reals) <= MOST_JOINT])
        least, scales, _ = menu.scale_limits
        return Rung(menu, np.maximum(scales, least), np.full(len(scales), AIM), mixtures, sizes, factor)

    def tuned(self, tally: np.ndarray) -> "Rung":
        """A step with such heavy tails is accepted at odds that are about in inverse proportion to its scale."""
        proposed, accepted = tally[:-1].T
        rates = (accepted + IMAGINED_PROPOSALS * AIM) / (proposed + IMAGINED_PROPOSALS)
        change = np.clip(rates / (1 - rates) * (1 - AIM) / AIM, 1 / MOST_CHANGE, MOST_CHANGE)
        least, _, largest = self.menu.scale_limits
        remembered = (accepted + IMAGINED_PROPOSALS * self.rates) / (proposed + IMAGINED_PROPOSALS)
        return replace(self, scales=np.maximum(np.minimum(self.scales * change, largest), least), rates=remembered)

    def fitted(self, points: np.ndarray, rng: np.random.Generator, care: int = 1) -> "Rung":
        """To ``(n, dim)`` draws. ``care`` multiplies the number of their components that are read."""
        sizes = {g: float(group.counts(points).mean()) for g, group in self.menu.sets.items()}
        if not care:
            return replace(self, sizes=sizes)
        mixtures = {g: self._births(g, points, sizes[g], rng, care) for g in sizes}
        factor = self.factor
        if factor.size and len(points) > 2 * len(factor):
            reals = points[:, self.menu.reals]
            sd = reals.std(axis=0)
            if ((sd > 0) & (sd < np.inf)).all():  # shrunk towards its diagonal, by as many draws as it has rows
                frame = np.hstack([(reals - reals.mean(axis=0)).T, np.diag(sd)]) / np.sqrt(len(points))
                factor = triangle(frame)
        return replace(self, mixtures=mixtures, sizes=sizes, factor=factor)

    def _births(self, g: int, points: np.ndarray, size: float, rng: np.random.Generator, care: int) -> Births:
        group, most = self.menu.groups[g], min(int(CLUSTERS_FOR_EACH * size) + SPARE_CLUSTERS, MOST_CLUSTERS)
        values = group.components(points)
        wanted = min(care * max(POINTS_FOR_EACH_CLUSTER * most, FEWEST_POINTS), MOST_POINTS)
        chosen = rng.permutation(values.shape[1])[:wanted]
        if not (values := values[:, chosen]).size:
            return self.mixtures[g]
        spread = (row + f.whole * rng.uniform(-0.5, 0.5, len(row)) for f, row in zip(group.fields, values, strict=True))
        scores, slopes = np.array([f.law(row) for f, row in zip(group.fields, spread, strict=True)]).transpose(1, 0, 2)
        steps = self.scales[self.menu.steps[self.menu.first_fields[g] : self.menu.first_fields[g + 1]]]
        units = np.clip(steps / np.median(slopes, axis=1), 1e-7 * (1 + np.abs(scores).max(axis=1)), None)
        units = np.minimum(units, np.maximum(scores.std(axis=1), 1e-6))
        shared, slots = self.mixtures[g].shared.fitted(scores, units, most, rng), np.nonzero(group.in_use(points))[1]
        own = shared.by_slot(scores, slots[chosen], units) if g in self.menu.ordered else {}
        return Births(shared, {**self.mixtures[g].own, **own})

    @cached_property
    def proposals(self) -> np.ndarray:
        """Of each entry in one step, on average."""
        menu, kinds = self.menu, self.menu.kinds
        owners = np.array([entry.group for entry in menu.entries])
        numbers = np.where(kinds == JOINT, len(menu.reals), np.array([group.most for group in menu.groups])[owners])
        found = numbers * np.array([PROPOSALS_BESIDE.get(kind, 0.0) for kind in kinds.tolist()])
        for g, group in menu.sets.items():
            own = (owners == g) & (kinds != JOINT)
            mine, is_ordered = kinds[own], g in menu.ordered
            shares = np.array([PROPOSALS.get(kind, 0.0) for kind in mine.tolist()]) / np.bincount(mine)[mine]
            shares[mine == EXCHANGE] *= is_ordered
            births = (mine == BIRTH) | (mine == LAST) & is_ordered
            merits = np.sqrt(self.rates[own] + LEAST_JUMP_RATE) * (births | np.isin(mine, (RENEW, SHARE, SPLIT)))
            shares += JUMPS * (PLAIN_BIRTHS * births / births.sum() + (1 - PLAIN_BIRTHS) * merits / merits.sum())
            found[own] = (self.sizes[g] + 1) * shares * (group.can_jump | (mine > SPLIT))
        return found

    def tuning(self, share: float = 1.0, proposals: np.ndarray | None = None) -> Tuning:
        """For a step of that share of the usual proposals, or of other numbers of them."""
        menu, (groups, fields, arrays) = self.menu, self.menu.tables
        proposals = self.proposals if proposals is None else proposals
        starts = (np.cumsum(proposals) - proposals) / proposals.sum()
        entries = np.column_stack([starts, np.array(menu.entries)[:, :3], self.scales])
        groups, fields = groups.copy(), fields.copy()
        fields[:, kernel.NEAR] = self.scales[menu.steps]
        tuned = [births.table(menu.groups[g].most) for g, births in self.mixtures.items()]
        tuned.append(np.concatenate([[len(self.factor)], menu.reals, self.factor[np.tril_indices(len(self.factor))]]))
        starts = kernel.HEAD + entries.size + groups.size + fields.size + len(arrays) + np.cumsum([0, *map(len, tuned)])
        groups[list(self.mixtures), kernel.MIXTURES_AT] = starts[:-2]
        head = [1 - self.beta, len(entries), len(groups), len(fields), starts[-2]]
        work = (births.work for births in self.mixtures.values())
        return {
            "params": np.concatenate([head, entries.ravel(), groups.ravel(), fields.ravel(), arrays, *tuned]),
            "repeats": np.clip(np.ceil(share * proposals.sum()), 1, MOST_PROPOSALS),
            "work": np.array(max([len(self.factor), *work, *(group.most for group in menu.sets.values())])),
        }


def jump_update(tuning: Tuning) -> Update:
    params = tuning["params"]
    kinds = params[kernel.HEAD + kernel.KIND :: kernel.ENTRY_ROW][: int(params[kernel.ENTRIES])]
    statistics = (*(kernel.KIND_NAMES[int(kind)] for kind in kinds), "impossible")
    reference = kernel.log_reference if params[kernel.HEAT] else None
    rows, repeats = int(tuning["work"]), int(tuning["repeats"])
    return Update(kernel.propose, params, rows, statistics=statistics, repeats=repeats, reference=reference)
