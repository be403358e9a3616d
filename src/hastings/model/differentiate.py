"""``hs.gradient``, for a point that is a number, an array or a dict."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hastings.compile.gradient import function as flat
from hastings.errors import InputError
from hastings.model.named import on_columns
from hastings.model.starts import read_named
from hastings.params.layout import Layout
from hastings.params.variables import Constant, Integers, Variable


def gradient(
    log_density: Callable[..., Any],
    example: Any,
    args: tuple[Any, ...] = (),
    *,
    kwargs: Mapping[str, Any] | None = None,
) -> Callable[[Any], tuple[Any, Any]]:
    """A compiled function of a point like ``example``, which returns the log-density's ``(value, gradient)``.

    A point is a number or an array, and the gradient has its shape. Given a stack of points, along a new first axis,
    the function returns a stack of each, which is several times faster than calling it for each in turn.

    ``example`` may also be a dict such as ``sample`` takes. The gradient is then a dict like the point, without its
    fixed and integer entries. It is that of the function alone, with no prior and no constraint.

    Raises a ``HastingsError`` that names the line, if the log-density does not compile or a call has no derivative.
    """
    if not isinstance(example, Mapping) or not callable(log_density):
        return flat.gradient(log_density, example, args, kwargs=kwargs)
    space, starts = read_named(example, None, None, 0)
    assert space.layout
    if sets := space.layout.sets:
        raise InputError(
            f"{sets[0].name!r} has no gradient, since its size is unknown. Give arrays of one size instead."
        )
    plain = (v if isinstance(v, Constant | Integers) else Variable(v.name, v.shape) for v in space.layout.variables)
    layout = Layout(tuple(plain))
    start = _flatten(layout, space.layout.point(starts[0]))
    return NamedGradient(layout, flat.gradient(on_columns(log_density, layout), start, args, kwargs=kwargs))


@dataclass(frozen=True, eq=False)
class NamedGradient:
    layout: Layout
    of_columns: Callable[[Any], tuple[Any, Any]]

    def __call__(self, point: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
        value, slopes = self.of_columns(_flatten(self.layout, point))
        reals = (each for each in self.layout.free if not isinstance(each, Integers))
        return value, {each.name: each.from_columns(slopes[..., self.layout.places[each.name]]) for each in reals}


def _flatten(layout: Layout, point: Any) -> np.ndarray:
    columns = []
    for each in layout.variables:
        if isinstance(each, Constant):
            if isinstance(point, Mapping) and not np.array_equal(point.get(each.name, each.held), each.held):
                raise InputError(f"{each.name!r} was fixed when the gradient was compiled, so it cannot change.")
            continue
        shape = np.shape(point[each.name]) if isinstance(point, Mapping) and each.name in point else None
        if shape is None or each.shape not in (shape, shape[1:]):
            raise InputError(f"A point must be a dict whose {each.name!r} has the shape {each.shape}.")
        columns.append(each.columns(point[each.name]))
    stack = np.broadcast_shapes(*(each.shape[:-1] for each in columns))
    return np.concatenate([np.broadcast_to(each, (*stack, each.shape[-1])) for each in columns], axis=-1)
