"""A move bound to a space, and its flattening to the plan that the engine runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from hastings.compile.python import Function
from hastings.engine.plan import CHOOSE, SWAP, Operation, Plan
from hastings.moves.kinds import Cycle, Mixture, Move, Tempering
from hastings.moves.parts import Part, children, descend, list_parts
from hastings.moves.states import settle
from hastings.proposals.base import Site, Tunable
from hastings.space import Space


@dataclass(frozen=True, eq=False)
class Tuning:
    """All that warm-up decides: a scale for each (part, rung) that needs one, and the ladder."""

    scales: Mapping[tuple[int, int], np.ndarray] = field(default_factory=dict)
    betas: tuple[float, ...] = (1.0,)

    def with_scales(self, scales: Mapping[tuple[int, int], np.ndarray]) -> "Tuning":
        return replace(self, scales={**self.scales, **scales})


@dataclass(frozen=True, eq=False)
class Program:
    move: Move
    parts: tuple[Part, ...]
    sites: tuple[Site, ...]
    functions: tuple[tuple[Function, ...], ...]
    tunables: tuple[Tunable | None, ...]

    @property
    def space(self) -> Space:
        return self.sites[0].space

    @property
    def start(self) -> np.ndarray:
        return self.sites[0].start

    @cached_property
    def temperings(self) -> list[Tempering]:
        return [move for move, _ in descend(self.move) if isinstance(move, Tempering)]

    @cached_property
    def first_calls(self) -> list[int]:
        """Where each part's functions start in the table of functions, whose first is the log-density."""
        return np.cumsum([1, *map(len, self.functions)]).tolist()

    def operation(self, k: int, tuning: Tuning, rung: int = 0) -> Operation:
        part, tunable = self.parts[k], self.tunables[k]
        scale = tuning.scales.get((k, rung), tunable.given if tunable else None)
        offer = part.proposal.offer(replace(self.sites[k], rung=rung), self.functions[k], scale)
        beta = tuning.betas[rung]
        return Operation(part.action, offer, on=part.on, calls=self.first_calls[k], replica=rung, beta=beta, part=k)

    def plan(self, tuning: Tuning) -> Plan:
        """Every Tempering shares the run's one ladder, so one inside another adds nothing to its move."""
        operations: list[Operation] = []

        def emit(move: Move, k: int, rung: int | None, guard: tuple[int, int]) -> int:
            """Append the operations of a move whose first part is k, and return the next part."""
            inner = children(move)
            if isinstance(move, Tempering) and rung is None:
                after = [emit(inner[0], k, each, guard) for each in range(len(tuning.betas))][0]
                if len(tuning.betas) > 1:
                    operations.append(Operation(SWAP, values=tuning.betas, guard=guard))
                return after
            if isinstance(move, Mixture):
                weights, slot = np.array([weight for weight in move.weights if weight > 0], float), len(operations)
                operations.append(Operation(CHOOSE, values=tuple(weights.cumsum() / weights.sum()), guard=guard))
                for branch, child in enumerate(inner):
                    k = emit(child, k, rung, (slot, branch))
                return k
            if isinstance(move, Cycle | Tempering):
                for child in inner:
                    k = emit(child, k, rung, guard)
                return k
            operations.append(replace(self.operation(k, tuning, rung or 0), guard=guard))
            return k + 1

        emit(self.move, 0, None, (-1, 0))
        return Plan(tuple(operations), len(tuning.betas))


def bind(move: Move, site: Site) -> Program:
    """Check a move against the space and the starts of ``site``, which covers every coordinate."""
    parts = list_parts(move, site.space.names)
    space, start = settle(site, parts)
    seeds = np.random.SeedSequence([site.seed, 1]).generate_state(len(parts), np.uint64).tolist()
    sites = tuple(replace(site, space=space, start=start, on=p.on, seed=s) for p, s in zip(parts, seeds, strict=True))
    pairs = [(part.proposal, place) for part, place in zip(parts, sites, strict=True)]
    tunables = tuple(proposal.tunable(place) for proposal, place in pairs)
    return Program(move, parts, sites, tuple(proposal.functions(place) for proposal, place in pairs), tunables)
