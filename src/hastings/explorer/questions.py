"""Practice questions. Their numbers come from a seed, and their answers from the exact chain."""

from fractions import Fraction
from typing import Any

import numpy as np

from hastings.explorer.crowd import SmallChain, solve


def questions(seed: int) -> list[dict[str, Any]]:
    rng = np.random.default_rng(seed)
    light = int(rng.integers(1, 4))
    heavy, chance = light * int(rng.integers(3, 6)) + 1, Fraction(1, int(rng.integers(2, 4)))
    weights, one = (Fraction(heavy, heavy + light), Fraction(light, heavy + light)), Fraction(1)
    swap, lopsided = ((0 * one, one), (one, 0 * one)), ((1 - chance, chance), (one, 0 * one))
    even = solve(SmallChain(weights, swap, "metropolis")).matrix[0, 1]
    right, wrong = (solve(SmallChain(weights, lopsided, rule)) for rule in ("metropolis", "omit"))
    accepted, flow = right.matrix[0, 1] / chance, right.balance(np.array(weights)).flows[0, 1]
    return [
        _number(
            f"State A has weight {heavy} and B has weight {light}. The proposal is symmetric. "
            "What is the chance that a proposed step from A to B is accepted?",
            even,
            f"A symmetric proposal has a Hastings term of 1, which leaves the target ratio, {light}/{heavy}. "
            "The weights need not sum to 1: their total cancels.",
        ),
        _number(
            f"Keep those weights, but let A propose B with chance {chance}, while B always proposes A. "
            "Now what is the chance that a proposed step from A to B is accepted?",
            accepted,
            f"The Hastings term is the way back over the way there, 1 ÷ {chance} = {1 / chance}. "
            f"Times the target ratio {even}, that is {accepted}. A step that is seldom offered is taken more readily.",
        ),
        _number(
            "In that chain at equilibrium, what share of all walkers goes from A to B in one step?",
            flow,
            f"π(A) q(B|A) α(A→B) = {weights[0]} × {chance} × {accepted} = {flow}. "
            f"The flow back is {weights[1]} × 1 × 1, the same: that is detailed balance.",
        ),
        _number(
            "Someone forgets the Hastings term in that chain. What share of the time does it now spend in B?",
            wrong.stationary[1],
            f"A leaves with chance {chance} × {even} = {wrong.matrix[0, 1]}, and B always leaves. The flows match when "
            f"B holds {wrong.stationary[1]}, not the {weights[1]} that was wanted. Nothing in the run looks wrong.",
        ),
        _choice(
            "A candidate is rejected. What does the chain record for that step?",
            ["Nothing", "The candidate", "The current state, again"],
            2,
            "The repeats are how likely states get their weight. Without them the law is π(x) times the chance of "
            "leaving x, which flattens the peaks.",
        ),
        _choice(
            "A chain is in detailed balance with π. Must it converge to π from any start?",
            ["Yes", "No"],
            1,
            "The chain that never moves is in balance with every law. It must also be able to reach every state, "
            "and have no period.",
        ),
    ]


def _number(text: str, answer: Fraction, reason: str) -> dict[str, Any]:
    return {"text": text, "answer": float(answer), "shown": str(answer), "reason": reason}


def _choice(text: str, options: list[str], answer: int, reason: str) -> dict[str, Any]:
    return {"text": text, "options": options, "answer": answer, "shown": options[answer], "reason": reason}
