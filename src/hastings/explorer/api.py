"""What the page may ask. Each answer is a function of its request alone, so tabs cannot disturb each other."""

from collections.abc import Callable
from typing import Any

from hastings.explorer import crowd, picture, predictions
from hastings.explorer.fields import Fields
from hastings.explorer.gallery import GALLERY
from hastings.explorer.questions import questions
from hastings.explorer.setup import read_setup, read_subject
from hastings.explorer.stepping import first_cursor, read_cursor, stepper_for, walk
from hastings.explorer.subject import Subject
from hastings.results.summary import plain

MOST_STEPS = 20_000
WALK_SECONDS = 0.08
"""A slow density gets fewer steps than it was asked for, so that the controls still answer."""


def _targets(_fields: Fields, model: Subject | None) -> Any:
    def entry(name: str, subject: Subject) -> dict[str, Any]:
        space = subject.space
        group = "Discrete states" if subject.discrete else "One dimension" if space.dim == 1 else "Two dimensions"
        bounds = plain([space.low[0], space.high[0]])
        return {"value": name, "label": subject.label, "group": group, "bounds": bounds, "fixed": subject.discrete}

    yours = {"group": "Your own", "bounds": [None, None]}
    files = [yours | {"value": "model", "label": model.label, "fixed": True}] if model else []
    formula = yours | {"value": "formula", "label": "A formula…", "fixed": False}
    return [*files, formula, *(entry(name, subject) for name, subject in GALLERY.items())]


def _axes(fields: Fields, subject: Subject) -> list[int]:
    dim = subject.space.dim
    return [fields.whole(key, 0, dim - 1) for key in ("across", "up")] if dim > 2 else list(range(dim))


def _seed(fields: Fields) -> int:
    return fields.whole("seed", 0, 2**32)


def _target(fields: Fields, model: Subject | None) -> Any:
    subject = read_subject(fields, model)
    return picture.describe(subject, _axes(fields, subject))


def _walk(fields: Fields, model: Subject | None) -> Any:
    setup, seed = read_setup(fields, model), _seed(fields)
    stepper, axes, dim = stepper_for(setup, seed), _axes(fields, setup.subject), setup.subject.space.dim
    cursor = read_cursor(fields.part("cursor"), dim) if fields.has("cursor") else first_cursor(stepper, seed)
    if not (steps := fields.whole("steps", 0, MOST_STEPS)):
        return {"path": [[] for _ in axes], "proposed": 0, "accepted": 0, "cursor": cursor.plain(), "last": None}
    stretch = walk(stepper, cursor, steps, WALK_SECONDS)
    counts = {"proposed": stretch.proposed, "accepted": stretch.accepted}
    return counts | {"path": stretch.path.T[axes].tolist(), "cursor": stretch.cursor.plain(), "last": stretch.last}


def _effective(fields: Fields, _model: Subject | None) -> Any:
    return {"share": predictions.effective_share(fields.numbers("draws", 20, MOST_STEPS))}


def _law(fields: Fields, model: Subject | None) -> Any:
    return predictions.settled_law(read_setup(fields, model), fields.flag("accepted_only"))


def _tuning(fields: Fields, model: Subject | None) -> Any:
    setup = read_setup(fields, model)
    return predictions.tuning(setup, _axes(fields, setup.subject)[0], _seed(fields))


ANSWERS: dict[str, Callable[[Fields, Subject | None], Any]] = {
    "targets": _targets,
    "target": _target,
    "walk": _walk,
    "effective": _effective,
    "law": _law,
    "tuning": _tuning,
    "chain": lambda fields, _: crowd.describe_chain(crowd.read_chain(fields)),
    "crowd": lambda fields, _: crowd.step_crowd(crowd.read_chain(fields), fields),
    "questions": lambda fields, _: questions(_seed(fields)),
}


def warm_up() -> None:
    """Load or compile what the first screen needs, so that the page opens on a robot that moves."""
    first = {"target": "two-peaks", "proposal": "gaussian", "width": 1, "boundary": "reject", "rule": "metropolis"}
    path = _walk(Fields(first | {"seed": 0, "steps": 200}), None)["path"][0]
    _effective(Fields({"draws": (path * 20)[:200]}), None)
