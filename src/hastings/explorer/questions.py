"""Practice questions on the chain in the editor, and the marking of their answers."""

import zlib
from dataclasses import dataclass
from fractions import Fraction
from itertools import permutations
from typing import Any

from hastings.errors import InputError
from hastings.explorer.crowd import STATES, SmallChain, solve
from hastings.explorer.fields import Fields, read_typed

ACCEPTANCE = {
    "metropolis": ("the Metropolis-Hastings rule", "min(1, r), where r is the target ratio times the Hastings term"),
    "barker": ("Barker's rule", "r / (1 + r), where r is the target ratio times the Hastings term"),
    "omit": ("the Hastings term dropped", "min(1, r), where r is the target ratio alone"),
    "always": ("no test of the candidate", "the same whatever the ratios are"),
}
MOST_TRIES = 2
"""The first wrong answer gets the hint, and the second the solution."""


@dataclass(frozen=True)
class Question:
    text: str
    answer: Fraction | str
    hint: str
    reason: str
    options: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        """What its answers are filed under, so that none is marked against another chain's question."""
        return f"{zlib.crc32(f'{self.text}{self.reason}'.encode()):08x}"


def quiz(small: SmallChain, turn: int, answers: Fields) -> dict[str, Any]:
    """``turn`` picks the step to ask about. ``answers`` has the latest tries at each question, by its key."""
    pi, q = small.weights, small.proposal
    steps = [(i, j) for i, j in permutations(range(len(pi)), 2) if q[i][j]]
    # Steps that may be refused come first, and among them those that the proof does not open on.
    steps.sort(key=lambda step: (solve(small).matrix[step] == q[step[0]][step[1]], -sum(step)))
    i, j = steps[turn % len(steps)] if steps else (0, 1)
    questions = [*(_on_a_step(small, i, j) if steps else []), _on_staying(small, i), _ON_REFUSAL, _on_settling(small)]
    return {"turns": len(steps), "questions": [_marked(question, answers) for question in questions]}


def _on_a_step(small: SmallChain, i: int, j: int) -> list[Question]:
    pi, forth, back, x, y = small.weights, small.proposal[i][j], small.proposal[j][i], STATES[i], STATES[j]
    matrix, (rule, formula) = solve(small).matrix, ACCEPTANCE[small.rule]
    accepted, flow, flow_back = matrix[i, j] / forth, pi[i] * matrix[i, j], pi[j] * matrix[j, i]
    return [
        Question(
            f"{x} proposes {y} with chance {forth}, and {y} proposes {x} with chance {back}. "
            f"What is the Hastings term of a step from {x} to {y}?",
            back / forth,
            "It compares the way back with the way there. Which goes on top?",
            f"The way back over the way there is {back} ÷ {forth} = {back / forth}.",
        ),
        Question(
            f"The target gives {x} the share {pi[i]}, and {y} {pi[j]}. With {rule}, "
            f"what is the chance that a proposed step from {x} to {y} is accepted?",
            accepted,
            f"The chance is {formula}.",
            f"The target ratio is {pi[j] / pi[i]} and the Hastings term {back / forth}. "
            f"The chance is {formula}: {accepted}.",
        ),
        Question(
            f"A crowd stands in the target's proportions. What share of it goes from {x} to {y} in one step?",
            flow,
            f"A walker must be on {x}, propose {y}, and be accepted.",
            f"π({x}) q({y}|{x}) α({x}→{y}) = {pi[i]} × {forth} × {accepted} = {flow}. The flow back is {flow_back}"
            + (", the same: this edge is in balance." if flow == flow_back else ", so this edge is out of balance."),
        ),
    ]


def _on_staying(small: SmallChain, i: int) -> Question:
    row, x, proposed = solve(small).matrix[i], STATES[i], small.proposal[i][i]
    return Question(
        f"A walker stands on {x}. What is the chance that it is still there after one step?",
        row[i],
        f"It stays if it proposes {x} itself, or if its candidate is refused.",
        f"It proposes {x} itself with chance {proposed}, and is refused with chance {row[i] - proposed}.",
    )


_ON_REFUSAL = Question(
    "A candidate is rejected. What does the chain record for that step?",
    "The current state, again",
    "A likely state is hard to leave. How does the record come to show that?",
    "The repeats are how likely states get their weight. Without them the law is π(x) times the chance of leaving x.",
    ("Nothing", "The candidate", "The current state, again"),
)


def _on_settling(small: SmallChain) -> Question:
    chain, options = solve(small), ("Yes", "No, though π is stationary", "No, since π is not stationary")
    if not chain.balance(list(small.weights)).stationary:
        answer, reason = 2, "One step takes a crowd in the target's proportions to other proportions."
    elif not chain.is_irreducible:
        answer, reason = 1, "Some states cannot reach others, so where a crowd ends depends on where it starts."
    elif chain.period > 1:
        answer, reason = 1, f"The chain has period {chain.period}, so a crowd marches in step for ever."
    else:
        answer, reason = 0, "The target is stationary, every state can reach every other, and there is no period."
    hint = "Three things are needed: the flows keep π, every state can reach every other, and there is no period."
    return Question("Does this chain converge to π from any start?", options[answer], hint, reason, options)


def _marked(question: Question, answers: Fields) -> dict[str, Any]:
    tries = answers.items(question.key, 1, MOST_TRIES) if answers.has(question.key) else []
    shown = {"key": question.key, "text": question.text, "options": question.options, "mark": None, "words": ""}
    if not tries:
        return shown
    try:
        right = _is_right(question, tries[-1])
    except InputError as error:
        return shown | {"mark": "unread", "words": str(error)}
    if right:
        return shown | {"mark": "right", "words": question.reason}
    solution = f"The answer is {f'“{question.answer}”' if question.options else question.answer}. {question.reason}"
    return shown | {"mark": "wrong", "words": solution if len(tries) == MOST_TRIES else f"Hint: {question.hint}"}


def _is_right(question: Question, text: Any) -> bool:
    """A fraction must be exact. A decimal may be rounded or cut off, after two significant digits or more."""
    if isinstance(question.answer, str):
        return text == question.answer
    typed = read_typed(text, "Your answer")
    miss = abs(typed.value - question.answer)
    if not miss or typed.last_place is None or miss >= typed.last_place:
        return not miss
    if typed.value < 10 * typed.last_place:
        raise InputError("That has too few digits to tell. Give two significant digits or more, or a fraction.")
    return True
