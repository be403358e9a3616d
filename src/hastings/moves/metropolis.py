"""The moves that are made of one proposal: accepted or rejected by ``Metropolis``, and always accepted by the rest."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from hastings.adaptation.adapter import Adapter, Tuning, Untuned
from hastings.adaptation.scales import ScaleAdapter
from hastings.compile.python import Function
from hastings.engine.plan import BARKER, FORCED, METROPOLIS, Update
from hastings.errors import InputError
from hastings.model.kinds import Values
from hastings.moves.base import ElementaryMove, is_built_in
from hastings.proposals import Custom, Proposal
from hastings.proposals.base import Site
from hastings.proposals.walk import Walk

RULES = {"metropolis": METROPOLIS, "barker": BARKER}


class ProposalMove(ElementaryMove):
    proposal: Proposal

    @property
    def accept_rule(self) -> int:
        return FORCED

    @property
    def title(self) -> str:
        function = getattr(self.proposal.draw, "__name__", "<") if isinstance(self.proposal, Custom) else "<"
        return self.name if function.startswith("<") else f"{self.name}({function})"

    @property
    def built_in(self) -> bool:
        return is_built_in(self) and is_built_in(self.proposal) and not isinstance(self.proposal, Custom)

    @property
    def in_any_coordinates(self) -> bool:
        return isinstance(self.proposal, Walk)

    def values(self, site: Site) -> list[Values]:
        return self.proposal.values(site)

    def functions(self, site: Site) -> tuple[Function, ...]:
        """A draw that is always accepted needs no Hastings term, not even a Jacobian."""
        return self.proposal.functions(site)[: 1 if self.accept_rule == FORCED else None]

    def adapter(self, site: Site) -> Adapter:
        tunable = self.proposal.tunable(site)
        return ScaleAdapter.of(tunable, site.on, self.accept_rule == BARKER) if tunable else Untuned()

    def operations(self, site: Site, functions: tuple[Function, ...], tuning: Tuning) -> list[Update]:
        return [replace(self.proposal.offer(site, functions, tuning.get("scale")), rule=self.accept_rule)]


@dataclass(frozen=True, eq=False)
class Metropolis(ProposalMove):
    """Accept or reject a proposal for the coordinates ``on``: an index, a name, a slice or a list. None means all."""

    proposal: Proposal
    on: Any = None
    rule: str = "metropolis"

    def __post_init__(self) -> None:
        if not isinstance(self.proposal, Proposal):
            raise InputError(f"Metropolis needs a proposal such as proposals.Gaussian(), not {self.proposal!r}.")
        if self.rule not in tuple(RULES):
            raise InputError(f"rule must be 'metropolis' or 'barker', not {self.rule!r}.")

    @property
    def name(self) -> str:
        return type(self.proposal).__name__

    @property
    def accept_rule(self) -> int:
        return RULES[self.rule]


@dataclass(frozen=True, eq=False)
class Gibbs(ProposalMove):
    """``draw(rng, x)`` returns new values for the coordinates ``on``, from their full conditional."""

    draw: Callable[..., Any]
    on: Any
    discrete: Any = False

    @cached_property
    def proposal(self) -> Proposal:  # type: ignore[override]
        return Custom(self.draw, symmetric=True, discrete=self.discrete)


@dataclass(frozen=True, eq=False)
class Step(ProposalMove):
    """``fn(rng, x)`` returns the next state: a whole step written elsewhere, with its own accept rule."""

    fn: Callable[..., Any]
    discrete: Any = False

    on = None

    @cached_property
    def proposal(self) -> Proposal:  # type: ignore[override]
        return Custom(self.fn, symmetric=True, discrete=self.discrete)

    def operations(self, site: Site, functions: tuple[Function, ...], tuning: Tuning) -> list[Update]:
        """It rejects by returning the state, so its acceptance rate is how often it moved."""
        return [replace(update, stays=False) for update in super().operations(site, functions, tuning)]
