"""Break it: three mistakes, the law that they give together, and what each does to it."""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from hastings.errors import InputError
from hastings.explorer.cells import TooNarrowError
from hastings.explorer.fate import STEPS, VISIBLE, Fate, distance, fate_of, scaled
from hastings.explorer.picture import is_bounded, is_line, line_of
from hastings.explorer.setup import WALKS, Setup

SWITCHES = {
    "drop_term": ("dropping the term", "The proposal is lopsided, and nothing makes up for it."),
    "accepted_only": ("keeping only accepted moves", "Without their repeats, states that are hard to leave lose out."),
    "drop_correction": ("redrawing", "The states whose steps most often fall outside lose out."),
}
"""What each is called in a sentence, and how it does harm."""
MOST_MISSED = 0.01
"""A sound chain that misses more of its target in a run is said to."""

Switches = frozenset[str]


def with_mistakes(setup: Setup, on: Switches) -> Setup:
    """A redraw's correction is its Hastings term. Keeping only accepted moves changes the record, and not the chain."""
    if "drop_correction" in on and _can_redraw(setup):
        return replace(setup, boundary="redraw", drop_term=True)
    return replace(setup, drop_term="drop_term" in on)


def _can_redraw(setup: Setup) -> bool:
    return setup.proposal in WALKS and is_bounded(setup.subject)


def predict(setup: Setup, on: Switches) -> dict[str, Any]:
    """``wrong`` and ``blamed`` are None where the exact chain cannot tell, and ``law`` where no run would show one."""
    if not is_line(setup.subject):
        raise InputError("The exact chain is solved for targets of one coordinate. Choose one, or load an example.")
    line = line_of(setup.subject)
    target = _moments(line.nodes, scaled(np.exp(line.log_density - line.log_density.max()) * line.shown))
    answer = {"steps": STEPS, "target": target, "law": None, "wrong": None, "switches": {}}
    try:
        sound, fate = fate_of(setup), fate_of(with_mistakes(setup, on))
    except TooNarrowError as error:
        return answer | {"verdict": "No prediction", "reason": str(error)}
    switches = {switch: _judge(setup, switch, on) for switch in SWITCHES if switch in on}
    misplaced = _gap(_law(setup, on), sound.target)
    wrong = misplaced is None or misplaced >= VISIBLE
    verdict = "Wrong law" if wrong else "Right law"
    if wrong and misplaced:
        verdict += f": {misplaced:.1%} of the mass is misplaced"
    reasons = [fate.trouble]
    if not on:
        reasons.append("No switch is on. Flip one, and see whether the law changes.")
    elif not wrong and any(switch["blamed"] for switch in switches.values()):
        reasons.append("The mistakes happen to cancel here.")
    if not fate.trouble:
        answer["law"] = _drawn(setup, fate, _recorded(fate, fate.reached, on))
        if (missed := distance(sound.reached, sound.target)) > MOST_MISSED:
            reasons.append(f"Even with no mistake, a run of this length would miss {missed:.0%} of the target.")
    return answer | {"wrong": wrong, "verdict": verdict, "reason": " ".join(reasons).strip(), "switches": switches}


def _recorded(fate: Fate, law: np.ndarray, on: Switches) -> np.ndarray:
    return scaled(law * fate.moving) if "accepted_only" in on else law


def _law(setup: Setup, on: Switches) -> np.ndarray | None:
    fate = fate_of(with_mistakes(setup, on))
    return None if fate.law is None else _recorded(fate, fate.law, on)


def _gap(first: np.ndarray | None, second: np.ndarray | None) -> float | None:
    """None if just one of them is a law that a run reaches."""
    if first is None or second is None:
        return 0.0 if first is second else None
    return distance(first, second)


def _judge(setup: Setup, switch: str, on: Switches) -> dict[str, Any]:
    """A switch is blamed if it changes the law by itself or, failing that, beside some of the others that are on."""
    facts = _redraws(setup) if switch == "drop_correction" else ""
    rest = [other for other in SWITCHES if other in on - {switch}]
    for others in (frozenset(some) for count in range(len(rest) + 1) for some in combinations(rest, count)):
        moved = _gap(_law(setup, others), _law(setup, others | {switch}))
        if moved is None or moved >= VISIBLE:
            company = " and ".join(SWITCHES[other][0] for other in rest if other in others)
            when = f"Harmless by itself, but with {company} it" if others else "By itself it"
            effect = "changes the law" if moved is None else f"moves {moved:.1%} of the mass"
            return {"blamed": True, "words": f"{when} {effect}. {facts} {SWITCHES[switch][1]}".replace("  ", " ")}
    return {"blamed": False, "words": f"It leaves the law as it is. {facts or _excuse(setup, switch)}".strip()}


def _excuse(setup: Setup, switch: str) -> str:
    sound = fate_of(setup)
    if switch == "accepted_only":
        return f"Wherever the mass lies, about {sound.target @ sound.moving:.0%} of the steps move."
    if np.allclose(fate_of(replace(setup, drop_term=True)).moving, sound.moving, rtol=1e-6):
        return "This proposal is symmetric here, so its Hastings term is 1."
    return f"The term is not 1, but without it less than {VISIBLE:.2%} of the mass moves."


def _redraws(setup: Setup) -> str:
    if not _can_redraw(setup):
        if setup.subject.discrete or is_bounded(setup.subject):
            return "Nothing is drawn again: only the Gaussian, uniform and Student steps can be."
        return "This target has no bounds, so nothing is drawn again."
    once, again = (fate_of(replace(setup, boundary=rule, drop_term=True)) for rule in ("reject", "redraw"))
    # Redrawing divides the chance of every move from a state by the chance of landing inside.
    inside = np.divide(once.moving, again.moving, out=np.ones(len(once.nodes)), where=again.moving > 0)
    share = 1 - again.reached @ inside
    return f"{f'{share:.0%}' if share >= 0.01 else 'Under 1%'} of the steps are drawn again."


def _drawn(setup: Setup, fate: Fate, law: np.ndarray) -> dict[str, Any]:
    line = line_of(setup.subject)
    density = np.interp(line.nodes, fate.nodes[fate.shown], (law / fate.sizes)[fate.shown])
    return {"heights": line.heights(density), "moments": _moments(fate.nodes, law)}


def _moments(x: np.ndarray, law: np.ndarray) -> list[float]:
    return [float(law @ x), float(law @ (x - law @ x) ** 2)]
