"""From what the user passed as ``log_density`` to the function that the engine calls."""

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hastings.compile.call import Call, Port
from hastings.compile.python import Density, Vectorized, flatten
from hastings.errors import InputError
from hastings.model.named import on_columns, with_priors
from hastings.model.space import Space
from hastings.targets import Target, look_up

ROLE = "The log-density"
MOST_TABULATED = 100_000


@dataclass(frozen=True, eq=False)
class Described:
    density: Density
    blob_shapes: tuple[tuple[int, ...], ...]
    calls: int
    """Spent in finding this out."""
    notes: tuple[str, ...] = ()

    @property
    def states(self) -> int | None:
        """How many there are, if the target is a table of weights on 0..n-1."""
        call = self.density.call
        return len(call.args[0]) if call.function is look_up else None


def describe_density(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: Mapping[str, Any],
    vectorized: bool,
    space: Space,
    point: np.ndarray,
) -> Described:
    """Call the function once, to learn of its blobs and to fail early."""
    labelled = bool(space.labels) and not (isinstance(function, Target) and function.discrete)  # that takes the row
    if isinstance(function, Target):
        function, data = function.function()
        args, vectorized = (*data, *args), False
    if layout := space.layout:
        own = own_density(function, args, kwargs, vectorized, space)
        described = _describe(own, layout.columns(point))
        return replace(described, density=with_priors(described.density, function, space))
    if labelled:
        function = _by_label(function, space.labels, vectorized)
    call = Call(function, (space.port,), args=args, kwargs=kwargs)
    density = (Vectorized if vectorized else Density)(call, ROLE, space.show)
    return _describe(density, point, len(space.labels) * labelled)


def own_density(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: Mapping[str, Any], vectorized: bool, space: Space
) -> Density:
    """The user's function alone, on the columns of named parameters."""
    assert space.layout
    port = Port(
        len(space.layout.column_names) + space.layout.hidden, integer=space.port.integer and not space.layout.hidden
    )
    call = Call(on_columns(function, space.layout), (port,), args=args, kwargs=kwargs)
    return (Vectorized if vectorized else Density)(call, ROLE, space.layout.show)


def _describe(density: Density, point: np.ndarray, labels: int = 0) -> Described:
    if isinstance(density, Vectorized):
        return _describe_vectorized(density, point)
    result = density.raw(point)
    require_finite(density, point[None], density.numbers(result, point))
    blobs = result[1:] if isinstance(result, tuple) else ()
    if not blobs and 0 < labels <= MOST_TABULATED:
        return _tabulate(density, labels)
    if flatten(blobs) is None:
        note = "The log-density's blobs are not all numbers, so none is kept."
        warnings.warn(note, stacklevel=2)
        return Described(density, (), 1, (note,))
    shapes = tuple(_shape(blob) for blob in blobs)
    return Described(_with_blobs(density, shapes), shapes, 1)


def require_finite(space: Space | Density, points: np.ndarray, values: np.ndarray) -> None:
    if (bad := ~np.isfinite(values)).any():
        raise InputError(
            f"The log-density is {values[bad][0]} at the start, {space.show(points[bad.argmax()])}. "
            "Give an init where it is finite."
        )


def _shape(blob: Any) -> tuple[int, ...]:
    try:
        return np.shape(blob)
    except ValueError:  # ragged
        return (np.size(flatten(blob)),)  # type: ignore[arg-type]


def _with_blobs(density: Any, shapes: tuple[tuple[int, ...], ...]) -> Any:
    return replace(density, call=replace(density.call, outputs=1 + sum(map(math.prod, shapes))))


def _describe_vectorized(density: Vectorized, point: np.ndarray) -> Described:
    # With as many points as parameters, a function that reads the wrong axis would pass unnoticed.
    points = np.tile(point, (len(point) + 1, 1))
    try:
        with np.errstate(all="ignore"):
            result = density.batch(points)
    except Exception as error:
        error.add_note(f"With vectorized=True, the log-density was given {len(points)} rows of {density.show(point)}")
        raise
    first, *blobs = result if isinstance(result, tuple) else (result,)
    shapes = tuple(np.shape(blob)[1:] for blob in blobs)
    # JAX compiles afresh for each size of batch.
    density = replace(density, padded=type(first).__module__.startswith("jax"))
    return Described(_with_blobs(density, shapes), shapes, len(points))


def _by_label(function: Callable[..., Any], labels: tuple[Any, ...], vectorized: bool) -> Callable[..., Any]:
    def labelled(index: Any, *args: Any, **kwargs: Any) -> Any:
        return function(np.array([labels[k] for k in index]) if vectorized else labels[index], *args, **kwargs)

    return labelled


def _tabulate(density: Density, states: int) -> Described:
    """Labels do not compile, but a table of the function's values does, unless they vary from call to call."""
    points = np.arange(states, dtype=float)[:, None]
    first, second = (np.concatenate([density.numbers(density.raw(p), p) for p in points]) for _ in range(2))
    if np.array_equal(first, second, equal_nan=True):
        density = replace(density, call=Call(look_up, density.call.inputs, args=(first,)))
    return Described(density, (), 1 + 2 * states)
