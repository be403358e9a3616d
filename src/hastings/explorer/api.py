"""What the page may ask. Each answer is a function of its request alone, so tabs cannot disturb each other."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from hastings.diagnostics import diagnose
from hastings.explorer import crowd, picture
from hastings.explorer.fields import Fields
from hastings.explorer.gallery import GALLERY
from hastings.explorer.mistakes import SWITCHES, Switches, predict, with_mistakes
from hastings.explorer.questions import quiz
from hastings.explorer.reading import read_axes, read_seed, read_setup, read_subject, usual_bounds
from hastings.explorer.stepping import first_cursor, read_cursor, stepper_for, walk
from hastings.explorer.subject import Subject
from hastings.explorer.tuning import tuning
from hastings.results.summary import plain

MOST_STEPS, MOST_NUMBERS = 20_000, 100_000
WALK_SECONDS = 0.08
"""A slow density, or one of many parameters, gets fewer steps than it asks for, so that the controls still answer."""


def _targets(_fields: Fields, model: Subject | None) -> Any:
    def group(subject: Subject) -> str:
        return "Discrete states" if subject.discrete else ("One dimension", "Two dimensions")[subject.space.dim - 1]

    yours = ({"model": model.label} if model else {}) | {"formula": "A formula…"}
    return [{"value": name, "label": label, "group": "Your own"} for name, label in yours.items()] + [
        {"value": name, "label": subject.label, "group": group(subject)} for name, subject in GALLERY.items()
    ]


def _variables(fields: Fields, model: Subject | None) -> Any:
    """Asked apart from the picture, since a formula may have none until it is given bounds."""
    bounds = usual_bounds(fields, model)
    return [{"name": name, "low": plain(low), "high": plain(high)} for name, (low, high) in bounds.items()]


def _target(fields: Fields, model: Subject | None) -> Any:
    subject = read_subject(fields, model)
    return picture.describe(subject, read_axes(fields, subject))


def _switches(fields: Fields) -> Switches:
    return frozenset(filter(fields.flag, SWITCHES))


def _walk(fields: Fields, model: Subject | None) -> Any:
    """The path has every coordinate, so that the page can show it from any side."""
    setup, seed = with_mistakes(read_setup(fields, model), _switches(fields)), read_seed(fields)
    stepper, dim = stepper_for(setup, seed), setup.subject.space.dim
    if fields.has("cursor"):
        cursor = read_cursor(fields.part("cursor"), dim)
    else:
        cursor = first_cursor(stepper, seed)
        if fields.choice("start", ("init", "mass")) == "mass":
            cursor = replace(cursor, position=picture.typical_point(setup.subject))
    if not (steps := fields.whole("steps", 0, MOST_STEPS)):
        return {"path": [[]] * dim, "proposed": 0, "accepted": 0, "cursor": cursor.plain(), "last": None}
    stretch = walk(stepper, cursor, min(steps, MOST_NUMBERS // dim + 1), WALK_SECONDS)
    counts = {"proposed": stretch.proposed, "accepted": stretch.accepted}
    return counts | {"path": stretch.path.T.tolist(), "cursor": stretch.cursor.plain(), "last": stretch.last}


def _effective(fields: Fields, _model: Subject | None) -> Any:
    """Effective draws for each draw, or None where the draws cannot tell."""
    draws = fields.numbers("draws", 20, MOST_STEPS)
    ess = diagnose(draws).estimates["x"]["ess_bulk"]
    return {"share": float(ess / len(draws)) if np.isfinite(ess) else None}


def _tuning(fields: Fields, model: Subject | None) -> Any:
    setup = read_setup(fields, model)
    return tuning(setup, read_axes(fields, setup.subject)[0], read_seed(fields))


def _questions(fields: Fields, _model: Subject | None) -> Any:
    return quiz(crowd.read_chain(fields), fields.whole("turn", 0, 2**32), fields.part("answers"))


ANSWERS: dict[str, Callable[[Fields, Subject | None], Any]] = {
    "targets": _targets,
    "variables": _variables,
    "target": _target,
    "walk": _walk,
    "effective": _effective,
    "law": lambda fields, model: predict(read_setup(fields, model), _switches(fields)),
    "tuning": _tuning,
    "chain": lambda fields, _: crowd.describe_chain(fields),
    "crowd": lambda fields, _: crowd.step_crowd(crowd.read_chain(fields), fields),
    "questions": _questions,
}


def warm_up() -> None:
    """Load or compile what the first screen needs, so that the page opens on a robot that moves."""
    first = {"target": "two-peaks", "proposal": "gaussian", "width": 1, "boundary": "reject", "rule": "metropolis"}
    path = _walk(Fields(first | {"start": "init", "seed": 0, "steps": 200}), None)["path"][0]
    _effective(Fields({"draws": (path * 20)[:200]}), None)
