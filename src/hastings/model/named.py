"""The log-density of a model with named parameters: the user's function of a point, as a function of a flat state."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hastings.compile.python import Density, ErrorLog, Vectorized
from hastings.errors import InputError
from hastings.model.space import Space
from hastings.params.layout import Layout, Vector

_TAKEN_FOR_OTHER = re.compile(r"'dict'|'str'|required positional|attribute 'value'")
"""Python's words where the dict was taken for an object, an array, several arguments, or lmfit's parameters."""


def on_states(function: Callable[..., Any], layout: Layout) -> Callable[..., Any]:
    """With the priors and the Jacobian. This is the form that is compiled."""

    def log_density(x: np.ndarray, /, *args: Any, **kwargs: Any) -> Any:
        point = layout.point(x)
        weight = layout.log_weight(x, point)
        if not abs(weight) < np.inf:
            return -np.inf
        result = function(point, *args, **kwargs)
        return (result[0] + weight, *result[1:]) if isinstance(result, tuple) else result + weight

    return log_density


def on_columns(function: Callable[..., Any], layout: Layout) -> Callable[..., Any]:
    """The user's own value, for Python to call."""

    def of_columns(columns: np.ndarray, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return function(layout.from_columns(columns), *args, **kwargs)
        except KeyError:  # only a second call can tell whether it was this dict that lacked the key
            if isinstance(point := layout.from_columns(columns), dict):
                function(_Watched(point, layout), *args, **kwargs)
            raise
        except (AttributeError, TypeError) as error:
            if not isinstance(layout, Vector) and _TAKEN_FOR_OTHER.search(str(error)):
                error.add_note(f"The function gets one dict of plain values, as in p[{layout.free[0].name!r}].")
            raise

    return of_columns


class _Watched(dict[str, Any]):
    def __init__(self, point: dict[str, Any], layout: Layout) -> None:
        super().__init__(point)
        self._layout = layout
        self.update({each.name: _WatchedFields(each.name, point[each.name]) for each in layout.sets})

    def __missing__(self, key: Any) -> Any:
        raise InputError(f"The function reads {key!r}, {self._layout.unknown(key)}") from None


class _WatchedFields(dict[str, Any]):
    def __init__(self, name: str, fields: dict[str, Any]) -> None:
        super().__init__(fields)
        self._name = name

    def __missing__(self, key: Any) -> Any:
        names = f"The fields are {', '.join(self)}, and the count is the length of any of them."
        raise InputError(f"The function reads {key!r} of {self._name!r}, which has no such field. {names}") from None


@dataclass(frozen=True, eq=False)
class NamedDensity(Density):
    """In Python a prior takes longer than many a likelihood, so each is called once for the whole block."""

    layout: Layout = field(kw_only=True)
    own: Density = field(kw_only=True)
    """The user's function, on columns."""

    def __call__(self, first: np.ndarray, second: np.ndarray, out: np.ndarray, streams: Any, errors: ErrorLog) -> None:
        x = first.T
        weight = self.layout.log_weight(x, self.layout.point(x)) + np.zeros(len(x))
        out[:] = -np.inf
        if len(inside := np.flatnonzero(np.isfinite(weight))):
            values = np.empty((len(out), len(inside)))
            self.own(self.layout.columns(x[inside]).T, second[:, inside], values, streams, errors)
            values[0] += weight[inside]
            out[:, inside] = values


@dataclass(frozen=True, eq=False)
class NamedVectorized(NamedDensity, Vectorized):
    """The function takes a dict of batches."""


def with_priors(own: Density, function: Callable[..., Any], space: Space) -> Density:
    """From the user's ``function``, which is ``own`` on columns, to the density of a state."""
    assert space.layout
    call = replace(own.call, function=on_states(function, space.layout), inputs=(space.port,))
    kind = NamedVectorized if isinstance(own, Vectorized) else NamedDensity
    return kind(call, own.role, space.show, layout=space.layout, own=own)
