"""``hs.gradient``: a log-density's value and gradient, as a function that Python calls."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hastings.compile.call import BLOCK_FUNCTION, Call, Native, NotCompiled, Port
from hastings.compile.native import compile_gradient
from hastings.errors import DensityError, InputError

_AGREEMENT = 1e-6  # with Python's value, relative and absolute


def gradient(
    log_density: Callable[..., Any],
    example: Any,
    args: tuple[Any, ...] = (),
    *,
    kwargs: Mapping[str, Any] | None = None,
) -> "Gradient":
    """A compiled function of a point like ``example``, which returns the log-density's ``(value, gradient)``.

    A point is a number or an array, and the gradient has its shape. Given a stack of points, along a new first axis,
    the function returns a stack of each, which is several times faster than calling it for each in turn.

    Raises a ``HastingsError`` that names the line, if the log-density does not compile or a call has no derivative.
    """
    if not callable(log_density):
        raise InputError(f"log_density must be a function, not {log_density!r}.")
    if not isinstance(args, tuple | list):
        raise InputError(f"args must be a tuple, not a {type(args).__name__}. For one argument, write args=(data,).")
    point = _as_points(example, "example")
    if not point.size or not np.isfinite(point).all():
        raise InputError("example must hold at least one number, and no NaN or infinity.")
    function = log_density if point.ndim < 2 else _reshaping(log_density, point.shape)
    call = Call(function, (Port(point.size, scalar=not point.ndim),), args=tuple(args), kwargs=dict(kwargs or {}))
    expected = _in_python(call, point.ravel())
    try:
        compiled = Gradient(call, compile_gradient(call), point.shape)
    except NotCompiled as reason:
        raise NotCompiled(f"The log-density has no gradient: {reason}") from None
    if not np.isclose(value := compiled(point)[0], expected, _AGREEMENT, _AGREEMENT, equal_nan=True):
        raise NotCompiled(f"The log-density has no gradient: compiled, it gives {value!r}, and in Python {expected!r}.")
    return compiled


@dataclass(frozen=True, eq=False, repr=False)
class Gradient:
    call: Call
    native: Native
    shape: tuple[int, ...]

    def __repr__(self) -> str:
        return f"<value and gradient of a log-density, at points of shape {self.shape}>"

    def __call__(self, point: Any) -> tuple[Any, Any]:
        points = _as_points(point, "A point")
        stacked = points.shape != self.shape
        if stacked and points.shape[1:] != self.shape:
            raise InputError(f"A point must have the example's shape {self.shape}, not {points.shape}.")
        first = np.ascontiguousarray(points.reshape(-1, self.call.inputs[0].size).T)
        out, n = np.empty((1 + len(first), first.shape[1])), first.shape[1]
        run = BLOCK_FUNCTION(self.native.address)
        if failed := run(first.ctypes.data, None, out.ctypes.data, None, n, n, self.native.data):
            _in_python(self.call, first[:, failed - 1])  # for its own exception
            raise DensityError(
                f"At {first[:, failed - 1]} only Python can compute the log-density, so it has no gradient."
            )
        gradients = np.ascontiguousarray(out[1:].T).reshape(points.shape)
        return (out[0], gradients) if stacked else (float(out[0, 0]), gradients[()])


def _as_points(given: Any, name: str) -> np.ndarray:
    try:
        return np.asarray(given).astype(float, casting="same_kind", copy=False)
    except (TypeError, ValueError):
        raise InputError(
            f"{name} must be a real number or an array of them, not this {type(given).__name__}."
        ) from None


def _reshaping(function: Callable[..., Any], shape: tuple[int, ...]) -> Callable[..., Any]:
    return lambda flat, /, *args, **kwargs: function(flat.reshape(shape), *args, **kwargs)


def _in_python(call: Call, point: np.ndarray) -> float:
    with np.errstate(all="ignore"):
        result = call.function(call.inputs[0].present(point), *call.args, **call.kwargs)
    value = np.asarray(result[0] if isinstance(result, tuple) and result else result)
    if value.size != 1 or value.dtype.kind not in "fiub":
        got = f"an array of shape {value.shape}" if value.ndim else repr(result)
        raise DensityError(f"The log-density must return one number, but returned {got}.")
    return float(value.item())
