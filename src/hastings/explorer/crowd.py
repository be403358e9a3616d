"""A thousand walkers on a small chain, beside its exact matrix, law and flows."""

import functools
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from hastings import moves, proposals, targets
from hastings.engine.streams import seed_streams
from hastings.errors import InputError
from hastings.exact.chain import transition_matrix
from hastings.explorer.fields import Fields, fraction
from hastings.explorer.stepping import Stepper, build_stepper
from hastings.explorer.subject import Subject
from hastings.markov import MarkovChain

WALKERS, STATES = 1000, "ABCDEF"
RULES = ("metropolis", "barker", "omit", "always")


@dataclass(frozen=True)
class SmallChain:
    weights: tuple[Fraction, ...]
    proposal: tuple[tuple[Fraction, ...], ...]
    rule: str

    @property
    def engine_terms(self) -> tuple[targets.Weights, moves.Metropolis, bool]:
        """The target, the move, and whether to drop the term. With neither ratio, every candidate is accepted."""
        weights = [Fraction(1)] * len(self.weights) if self.rule == "always" else list(self.weights)
        table = proposals.Table([list(row) for row in self.proposal])
        move = moves.Metropolis(table, rule="barker" if self.rule == "barker" else "metropolis")
        return targets.Weights(weights), move, self.rule in ("omit", "always")


def read_chain(fields: Fields) -> SmallChain:
    """The weights and each row of the proposal are scaled to sum to 1."""
    texts = fields.items("weights", 2, len(STATES))
    weights = [fraction(text, f"The weight of {state}") for state, text in zip(STATES, texts, strict=False)]
    if not all(weights):
        raise InputError(
            f"The weight of {STATES[weights.index(Fraction(0))]} is 0. Make it positive, or remove a state."
        )
    rows = []
    for state, row in zip(STATES, fields.items("proposal", len(texts), len(texts)), strict=False):
        entries = Fields({"row": row}).items("row", len(texts), len(texts))
        chances = [
            fraction(text, f"The proposal from {state} to {to}") for to, text in zip(STATES, entries, strict=False)
        ]
        if not any(chances):
            raise InputError(f"{state} proposes nothing. Put a positive number in its row; {state} itself will do.")
        rows.append(_shares(chances))
    return SmallChain(_shares(weights), tuple(rows), fields.choice("rule", RULES))


def _shares(values: list[Fraction]) -> tuple[Fraction, ...]:
    return tuple(value / sum(values) for value in values)


@functools.lru_cache(maxsize=64)
def solve(small: SmallChain) -> MarkovChain:
    target, move, drop = small.engine_terms
    return transition_matrix(target, range(len(small.weights)), move=move, hastings_term="omit" if drop else "include")


def describe_chain(small: SmallChain) -> dict[str, Any]:
    chain, target, offers = solve(small), np.array(small.weights), np.array(small.proposal)
    matrix, laws, balance = chain.matrix, chain.stationary_laws, chain.balance(target)
    accepted = np.divide(matrix, offers, out=np.zeros_like(offers), where=offers > 0)
    return {
        "states": list(STATES[: len(target)]),
        "target": _exactly(target),
        "proposal": _exactly(offers),
        "offered": _exactly(target[:, None] * offers),
        "acceptance": _exactly(accepted),
        "matrix": _exactly(matrix),
        "flows": _exactly(balance.flows),
        "inflow": _exactly(target @ matrix),
        "stationary": _exactly(laws[0]) if len(laws) == 1 else None,
        "detailed": bool(balance.detailed),
        "preserved": bool(balance.stationary),
        "period": int(chain.period),
    }


def _exactly(values: Any) -> Any:
    """Each number with its text: a fraction, unless that is too long to read."""
    if np.ndim(values):
        return [_exactly(value) for value in values]
    return {"value": float(values), "text": str(values) if values.denominator < 10_000 else f"{float(values):.4g}"}


@functools.lru_cache(maxsize=64)
def _stepper(small: SmallChain) -> Stepper:
    target, move, drop = small.engine_terms
    return build_stepper(Subject("", target, 0), move, drop_term=drop)


def step_crowd(small: SmallChain, fields: Fields) -> dict[str, Any]:
    """One step of the walkers at ``places``, and the exact law of a crowd that began on the first state."""
    places, step = fields.numbers("places", WALKERS, WALKERS), fields.whole("step", 0, 1_000_000)
    stepper = _stepper(small)
    streams = seed_streams(np.random.SeedSequence([fields.whole("seed", 0, 2**32), step]), WALKERS)
    moved = stepper.advance(stepper.state_at(places[:, None]), streams, step, 1)
    return {"places": moved.state[0].astype(int).tolist(), "law": solve(small).evolve(0, [step + 1])[0].tolist()}
