"""A move bound to a space, and the plan that it gives the engine for any tunings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hastings.adaptation.adapter import Adapter
from hastings.adaptation.tunings import Adapters, Tunings
from hastings.compile.python import Function
from hastings.engine.plan import Choice, Operation, Plan, Swap, Update, map_updates
from hastings.errors import InputError
from hastings.model.kinds import Claim, settle
from hastings.model.space import Space
from hastings.moves.base import ElementaryMove, Move
from hastings.moves.compositions import Cycle, Mixture, Tempering, descend
from hastings.proposals import Custom, Proposal
from hastings.proposals.base import Site
from hastings.proposals.named import NamedBlock

MOST_PARTS = 10_000


@dataclass(frozen=True, eq=False)
class BoundMove:
    """One part of a run's move: an elementary move in its place. Parts are numbered in the order of writing."""

    number: int
    name: str
    move: ElementaryMove
    site: Site
    functions: tuple[Function, ...]
    first_call: int
    """Where its functions start in the model's, whose first is the log-density."""
    adapter: Adapter
    tempered: bool

    @property
    def on(self) -> tuple[int, ...]:
        return self.site.on

    @property
    def proposal(self) -> Proposal | None:
        return getattr(self.move, "proposal", None)

    def operations(self, tunings: Tunings, rung: int = 0) -> list[Operation]:
        def placed(update: Update) -> Update:
            name = f"{self.name}: {update.name}" if update.name else self.name
            calls, beta = self.first_call + update.calls, tunings.betas[rung]
            return replace(
                update, name=name, part=self.number, on=update.on or self.on, calls=calls, replica=rung, beta=beta
            )

        tuning = tunings.parts.get((self.number, rung)) or self.adapter.tuning()
        return map_updates(placed, self.move.operations(replace(self.site, rung=rung), self.functions, tuning))


@dataclass(frozen=True, eq=False)
class Program:
    move: Move
    site: Site
    """Of every coordinate."""
    parts: tuple[BoundMove, ...]

    @property
    def space(self) -> Space:
        return self.site.space

    @property
    def start(self) -> np.ndarray:
        return self.site.start

    @property
    def functions(self) -> tuple[Function, ...]:
        return tuple(function for part in self.parts for function in part.functions)

    @property
    def adapters(self) -> Adapters:
        return {part.number: part.adapter for part in self.parts}

    @cached_property
    def tempered(self) -> list[int]:
        return [part.number for part in self.parts if part.tempered or self.tempers_itself]

    @property
    def tempers_itself(self) -> bool:
        return isinstance(self.move, ElementaryMove) and self.move.tempers_itself

    @property
    def given_betas(self) -> tuple[float, ...] | None:
        given = (move.betas for move, _ in descend(self.move) if isinstance(move, Tempering))
        return next((tuple(map(float, betas)) for betas in given if betas is not None), None)

    def plan(self, tunings: Tunings) -> Plan:
        move = Tempering(self.move) if self.tempers_itself else self.move
        return Plan(_operations(move, iter(self.parts), tunings, None))

    def plan_alone(self, parts: Sequence[int], tunings: Tunings) -> Plan:
        return Plan([operation for k in parts for operation in self.parts[k].operations(tunings)])


def _operations(move: Move, parts: Iterator[BoundMove], tunings: Tunings, rung: int | None) -> list[Operation]:
    """Those of a move whose parts come next. Every Tempering shares one ladder, so one inside another adds nothing."""
    if isinstance(move, ElementaryMove):
        return next(parts).operations(tunings, rung or 0)
    if isinstance(move, Tempering) and rung is None:
        inside = [next(parts) for inner, _ in descend(move) if isinstance(inner, ElementaryMove)]
        rungs = range(len(tunings.betas))
        on_rungs = [operation for each in rungs for operation in _operations(move, iter(inside), tunings, each)]
        return [*on_rungs, Swap.after(on_rungs, tunings.betas)] if len(rungs) > 1 else on_rungs
    children = [_operations(child, parts, tunings, rung) for child in move.children]
    if isinstance(move, Mixture):
        return [Choice(children, [weight for weight in move.weights if weight > 0])]
    return [operation for child in children for operation in child]


def bind(move: Move, site: Site) -> Program:
    """Check a move against the space and the starts of ``site``, which covers every coordinate."""
    listed = list(_list_parts(move, site.space))
    claims: list[list[Claim]] = [[] for _ in site.space.names]
    for inner, name, on, _ in listed:
        for j, values in zip(on, inner.values(replace(site, on=on)), strict=True):
            claims[j].append((name, values))
    space, start = settle(site.space, site.start, claims)
    site = replace(site, space=space, start=start)

    seeds = np.random.SeedSequence([site.seed, 1]).generate_state(len(listed), np.uint64).tolist()
    parts, first_call = list[BoundMove](), 1
    for (inner, name, on, tempered), seed in zip(listed, seeds, strict=True):
        mine = replace(site, on=on, seed=seed)
        adapter, functions = inner.adapter(mine), inner.functions(mine)
        parts.append(BoundMove(len(parts), name, inner, mine, functions, first_call, adapter, tempered))
        first_call += len(functions)
    return Program(move, site, tuple(parts))


def _list_parts(move: Move, space: Space) -> Iterator[tuple[ElementaryMove, str, tuple[int, ...], bool]]:
    """Each with its name, its block, and whether it is tempered."""
    elementary = ((inner, above) for inner, above in descend(move) if isinstance(inner, ElementaryMove))
    for number, (inner, above) in enumerate(elementary, 1):
        if number > MOST_PARTS:
            raise InputError(f"The move has more than {MOST_PARTS} parts. Move several coordinates in each.")
        name, on = inner.title, space.read_block(inner.on)
        names = _check_named(inner, NamedBlock.of(space.layout, on)) if space.layout else [space.names[j] for j in on]
        if len(on) < space.dim:
            name += " on " + ", ".join(names[:3]) + (", ..." if len(names) > 3 else "")
        if any(isinstance(outer, Cycle | Mixture) for outer in above):
            name = f"{number}. {name}"
        yield inner, name, on, any(isinstance(outer, Tempering) for outer in above)


def _check_named(move: ElementaryMove, block: NamedBlock) -> list[str]:
    """The names of the parameters that the move acts on."""
    for each in block.variables:
        if each.hidden and not move.resizes:
            raise InputError(
                f"{move.title} cannot move {each.name}, whose size is unknown. Give it an on= that leaves that out, in "
                f"a Cycle with moves.ReversibleJump(on={each.name!r})."
            )
        if each.transformed and not (move.in_any_coordinates or isinstance(getattr(move, "proposal", None), Custom)):
            raise InputError(
                f"{move.title} cannot move {each.name}, whose elements constrain each other. Use moves.Fitted, a "
                "random walk such as proposals.Gaussian, proposals.Custom or moves.Gibbs."
            )
    return [each.name for each in block.variables]
