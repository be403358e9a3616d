"""From the fields of a request to the target and the move that they name."""

import math

from hastings.errors import InputError
from hastings.explorer.fields import Fields
from hastings.explorer.gallery import GALLERY
from hastings.explorer.setup import WALKS, Setup, proposals_for, usual_width
from hastings.explorer.subject import Subject, from_formula, within
from hastings.formula import parse
from hastings.proposals.walk import BOUNDARIES

Bounds = dict[str, tuple[float, float]]


def read_target(fields: Fields, model: Subject | None) -> Subject | None:
    """The model or a ready target, as it comes. None stands for a formula."""
    name = fields.choice("target", [*GALLERY, "formula", *["model"] * bool(model)])
    return model if name == "model" else GALLERY.get(name)


def usual_bounds(fields: Fields, model: Subject | None) -> Bounds:
    """Each variable whose bounds the page may set, with those that it has otherwise."""
    subject = read_target(fields, model)
    if subject is None:
        names = parse(fields.text("formula"), log=fields.flag("log")).names
        if len(names) > 2:
            raise InputError(
                f"The formula has {len(names)} variables ({', '.join(names[:4]):.60}), but the page draws one or two. "
                "Put numbers in place of constants, or use a model file."
            )
        return dict.fromkeys(names, (-math.inf, math.inf))
    if subject.from_file or subject.discrete:
        return {}
    space = subject.space
    return {name: (float(a), float(b)) for name, a, b in zip(space.names, space.low, space.high, strict=True)}


def read_subject(fields: Fields, model: Subject | None) -> Subject:
    """``bounds`` may give a variable its ``low`` and ``high``. A side that it leaves out is open."""
    subject, usual = read_target(fields, model), usual_bounds(fields, model)
    given = fields.part("bounds") if fields.has("bounds") else Fields({})
    bounds = tuple(_sides(given.part(name)) if given.has(name) else sides for name, sides in usual.items())
    if subject is None:
        return from_formula(fields.text("formula"), fields.flag("log"), bounds)
    return subject if bounds == tuple(usual.values()) else within(subject, bounds)


def _sides(fields: Fields) -> tuple[float, float]:
    low = fields.number("low") if fields.has("low") else -math.inf
    return low, fields.number("high") if fields.has("high") else math.inf


def read_setup(fields: Fields, model: Subject | None) -> Setup:
    subject = read_subject(fields, model)
    proposal = fields.choice("proposal", proposals_for(subject))
    usual = usual_width(subject, proposal)
    return Setup(
        subject,
        proposal,
        fields.number("width", usual / 1000, usual * 100),
        fields.choice("boundary", BOUNDARIES) if proposal in WALKS else "reject",
        fields.choice("rule", ("metropolis", "barker")),
        one_by_one=fields.flag("one_by_one"),
    )


def read_axes(fields: Fields, subject: Subject) -> list[int]:
    """The one or two coordinates to draw."""
    dim = subject.space.dim
    axes = [fields.whole(key, 0, dim - 1) for key in ("across", "up")] if dim > 2 else list(range(dim))
    if len(set(axes)) < len(axes):
        raise InputError("The two parameters to draw must differ.")
    return axes


def read_seed(fields: Fields) -> int:
    return fields.whole("seed", 0, 2**32)
