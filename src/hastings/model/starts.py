"""From a dict of parameters to a space, and to starts that come from the priors or the limits."""

import collections
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hastings.compile.python import FORGIVEN, Density, Vectorized
from hastings.errors import HastingsError, InputError
from hastings.model.space import Space
from hastings.params.components import Components
from hastings.params.kinds import Declared, declare
from hastings.params.layout import Layout, Vector
from hastings.params.variables import Angles, Constant, Integers, Ordering, Variable

MOST_DRAWS, FEWEST_DRAWS, MOST_NUMBERS = 1024, 32, 2**20
"""From the priors. A thousand reach three sd into a normal law, and hundreds of widths into a Cauchy."""
_EVERYTHING_FIXED = "Every parameter is fixed, so there is nothing to sample. Free at least one of {}."


@dataclass(frozen=True, eq=False)
class Candidates:
    """Starts to choose among, where the user left some out. Each has those that were given."""

    points: np.ndarray
    calls: int = 0
    """Of the log-density, spent in finding one at which it is finite."""


def read_named(init: Mapping[str, Any], bounds: Any, names: Any, seed: int) -> tuple[Space, np.ndarray]:
    """The space, and ``(n, dim)`` possible starts. The first is the middle of the priors."""
    if bounds is not None:
        raise InputError("bounds= cannot go beside a dict. Give each its limits, as in params.Real(1.0, low=0).")
    if names is not None:
        raise InputError("names= cannot go beside a dict, whose keys are the names.")
    declared = [declare(name, given) for name, given in init.items()]
    layout = Layout(tuple(d.variable for d in declared), {d.variable.name: d.prior for d in declared if d.prior})
    if not layout.free:
        raise InputError(_EVERYTHING_FIXED.format(", ".join(init)) if init else "init is an empty dict.")
    taken = collections.Counter(name for each in layout.variables for name in {each.name, *each.column_names})
    if (twice := taken.most_common(1)[0])[1] > 1:
        raise InputError(f"{twice[0]!r} names both a parameter and an element of another. Rename one.")

    space, free = space_of(layout), [each for each in declared if each.variable.size]
    rng = np.random.default_rng([seed, 3])
    n = min(max(MOST_NUMBERS // space.dim, FEWEST_DRAWS), MOST_DRAWS)
    with np.errstate(all="ignore"):
        draws = [_draw(each, rng, n) for each in free]
        points = np.hstack([_starts(each, own) for each, own in zip(free, draws, strict=True)])
    region = np.hstack([_region(each, own) for each, own in zip(free, draws, strict=True)])
    return replace(space, region=region), points[: 1 if all(each.start is not None for each in free) else None]


def space_of(layout: Layout) -> Space:
    """With every coordinate still real."""
    names = tuple(name for each in layout.free for name in each.coordinate_names)
    (low, high), zeros = np.hstack([each.bounds for each in layout.free]), np.zeros(len(names))
    return Space(names, False, low, high, zeros, zeros, zeros > 0, layout=layout)


def hold_fixed(space: Space, start: np.ndarray) -> tuple[Space, np.ndarray]:
    """In the flat form, leave out the parameters whose bounds are equal."""
    if (free := space.low < space.high).all():
        return space, start
    if not free.any():
        raise InputError(_EVERYTHING_FIXED.format(", ".join(space.names)))
    variables = (
        Variable(name, (), low, high) if low < high else Constant(name, held=low)
        for name, low, high in zip(space.names, space.low.tolist(), space.high.tolist(), strict=True)
    )
    return space_of(Vector(tuple(variables))), start[:, free]


def _inside(variable: Variable, x: np.ndarray) -> np.ndarray:
    (low, high), slack = variable.bounds, 0.5 * isinstance(variable, Integers)
    return (x > low - slack) & (x < high + slack)


def _draw(declared: Declared, rng: np.random.Generator, n: int) -> np.ndarray:
    """From the prior. Where there is none, or rounding defeats it, evenly between the limits or near the only one."""
    variable = declared.variable
    (low, high), noise = variable.bounds, rng.normal(size=(n, variable.size))
    near = np.where(np.isfinite(low), low + np.exp(noise) * (1 + 1e-3 * abs(low)), noise)
    near = np.where(np.isfinite(high), high - np.exp(noise) * (1 + 1e-3 * abs(high)), near)
    x = np.where(np.isfinite(high - low), low + (high - low) * rng.random(noise.shape), near)
    x = np.rint(x) if isinstance(variable, Integers) else x
    drawn = declared.prior.draw(rng, n) if declared.prior else x
    return np.where(_inside(variable, drawn), drawn, x)


def _starts(declared: Declared, draws: np.ndarray) -> np.ndarray:
    variable, prior, start = declared
    if start is None:
        middle = draws[0] if isinstance(variable, Ordering | Components) else np.sort(draws, axis=0)[len(draws) // 2]
        return np.vstack([middle, draws])
    x = variable.coordinates(np.broadcast_to(start, variable.shape))
    if isinstance(variable, Angles):  # any number is an angle, even the one at the cut
        x = x.clip(*(variable.bounds + np.array([[1e-12], [-1e-12]]) * (variable.high - variable.low)))
    if not _inside(variable, x).all():
        between = "between" if isinstance(variable, Integers) else "strictly between"
        limits = f"{'prior' if prior else 'limits'}: it must lie {between} {variable.low} and {variable.high}"
        raise InputError(f"The start of {variable.name!r}, {start}, is outside its {limits}.")
    if prior and not np.isfinite(prior.log_density(x, variable.value(x))):
        raise InputError(f"The start of {variable.name!r}, {start}, is outside its prior, whose density there is 0.")
    return np.tile(x, (len(draws) + 1, 1))


def _region(declared: Declared, draws: np.ndarray) -> np.ndarray:
    ends = np.array([draws.min(axis=0), draws.max(axis=0)])
    return ends if declared.prior else np.full_like(ends, np.nan)


def first_finite(space: Space, points: np.ndarray, own: Density) -> Candidates:
    """The points from the first with a finite density on. ``own`` is the user's function, on columns."""
    layout, errors, calls = space.layout, [], 0
    assert layout
    for k, x in enumerate(points):
        with np.errstate(all="ignore"):
            if not np.isfinite(layout.log_weight(x, layout.point(x))):
                continue
        try:
            calls += 1
            if _is_finite(own, layout.columns(x)):
                return Candidates(points[k:], calls)
        except FORGIVEN as error:
            if isinstance(error, HastingsError):
                raise
            errors.append(error)
    if errors and len(errors) == calls:
        raise errors[0]
    raise InputError(
        f"The log-density is not finite at any of {len(points):,} starts from the priors, such as "
        f"{space.show(points[0])}. Give a start where it is finite, as in params.Real(1.0, prior=...)."
    )


@np.errstate(all="ignore")
def _is_finite(own: Density, columns: np.ndarray) -> bool:
    if not isinstance(own, Vectorized):
        return bool(np.isfinite(own.numbers(own.raw(columns), columns)[0]))
    result = own.batch(columns[None])
    return bool(np.isfinite(np.asarray(result[0] if isinstance(result, tuple) else result, float)).all())
