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
from hastings.explorer.fields import Fields, read_typed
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


@dataclass(frozen=True)
class Sheet:
    """The editor's cells. The first row holds the weights, and the others the proposal."""

    rows: list[list[Fraction]]
    faults: list[dict[str, Any]]
    """The ``row``, the ``columns`` and the ``message`` of each entry that cannot be used."""


def read_sheet(fields: Fields) -> Sheet:
    weights = fields.items("weights", 2, len(STATES))
    states, sheet = STATES[: len(weights)], Sheet([], [])
    for i, row in enumerate([weights, *fields.items("proposal", len(states), len(states))]):
        values = []
        for j, text in enumerate(Fields({"row": row}).items("row", len(states), len(states))):
            what = f"The proposal from {states[i - 1]} to {states[j]}" if i else f"The weight of {states[j]}"
            try:
                values.append(read_typed(text, what).value)
                if not (i or values[-1]):
                    raise InputError(f"{what} is 0. Make it positive, or remove a state.")
            except InputError as error:
                sheet.faults.append({"row": i, "columns": [j], "message": str(error)})
        if i and values == [0] * len(states):
            message = f"{states[i - 1]} proposes nothing. Put a positive number in its row, if only for staying put."
            sheet.faults.append({"row": i, "columns": list(range(len(states))), "message": message})
        sheet.rows.append(values)
    return sheet


def read_chain(fields: Fields) -> SmallChain:
    """The weights and each row of the proposal are scaled to sum to 1."""
    sheet = read_sheet(fields)
    if sheet.faults:
        raise InputError(sheet.faults[0]["message"])
    weights, *proposal = (tuple(value / sum(row) for value in row) for row in sheet.rows)
    return SmallChain(weights, tuple(proposal), fields.choice("rule", RULES))


@functools.lru_cache(maxsize=64)
def solve(small: SmallChain) -> MarkovChain:
    target, move, drop = small.engine_terms
    return transition_matrix(target, range(len(small.weights)), move=move, hastings_term="omit" if drop else "include")


def describe_chain(fields: Fields) -> dict[str, Any]:
    """Only the ``faults``, if the editor's cells have any."""
    sheet = read_sheet(fields)
    if sheet.faults:
        return {"faults": sheet.faults}
    small = read_chain(fields)
    chain, target, offers = solve(small), np.array(small.weights), np.array(small.proposal)
    matrix, laws, balance = chain.matrix, chain.stationary_laws, chain.balance(target)
    accepted = np.divide(matrix, offers, out=np.zeros_like(offers), where=offers > 0)
    return {
        "faults": [],
        "sums": [_in_full(sum(row, Fraction(0))) for row in sheet.rows],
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


def _in_full(value: Fraction) -> str:
    """Never rounded, so that a sum of 0.99999 does not pass for 1. A decimal, where one is exact."""
    decimal = str(float(value)).removesuffix(".0")
    return decimal if Fraction(decimal) == value else str(value)


@functools.lru_cache(maxsize=64)
def _stepper(small: SmallChain) -> Stepper:
    target, move, drop = small.engine_terms
    return build_stepper(Subject("", target, 0), move, drop_term=drop, walkers=WALKERS)


def step_crowd(small: SmallChain, fields: Fields) -> dict[str, Any]:
    """One step of the walkers at ``places``, and the exact law of a crowd that began on the first state."""
    places, step = fields.numbers("places", WALKERS, WALKERS), fields.whole("step", 0, 1_000_000)
    stepper = _stepper(small)
    streams = seed_streams(np.random.SeedSequence([fields.whole("seed", 0, 2**32), step]), WALKERS)
    moved = stepper.advance(stepper.state_at(places[:, None]), streams, step, 1)
    return {"places": moved.state[0].astype(int).tolist(), "law": solve(small).evolve(0, [step + 1])[0].tolist()}
