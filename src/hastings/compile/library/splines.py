"""The interpolants of ``scipy.interpolate``, in one dimension."""

from typing import Any

import numpy as np

from hastings.compile.library.rules import require, rewrite
from hastings.compile.library.sorting import places
from hastings.compile.library.summaries import inexact

_MODULE = "scipy.interpolate"


@rewrite(_MODULE, "PPoly.__call__")
def _piecewise(spline: Any, x: Any) -> Any:
    from scipy.interpolate import PPoly

    plain = isinstance(spline, PPoly) and spline.c.ndim == 2 and spline.x[0] < spline.x[-1]  # BPoly shares the method
    require(plain and spline.extrapolate != "periodic", "a periodic, descending, Bernstein or vector-valued spline")
    x = np.asarray(x, float)
    piece = np.clip(places(spline.x, x, True) - 1, 0, len(spline.x) - 2)
    step = x - spline.x[piece]
    value, power = np.where(np.isnan(x), np.nan, spline.c[-1][piece]), 1.0
    for coefficients in spline.c[-2::-1]:
        power = power * step
        value = value + coefficients[piece] * power
    return value if spline.extrapolate else np.where((x < spline.x[0]) | (x > spline.x[-1]), np.nan, value)


def _de_boor(knots: Any, coefficients: Any, degree: int, x: Any) -> Any:
    """The recurrence of Cox and de Boor for the B-splines that are not zero at x. The end pieces go on for ever."""
    count = len(knots) - degree - 1
    require(coefficients.size == len(coefficients), "a vector-valued spline")
    has_ends = knots[degree] < knots[degree + 1] and knots[count - 1] < knots[count]
    require(has_ends or not degree, "a spline with an empty end piece")
    piece = np.clip(places(knots, x, True) - 1, degree, count - 1)
    basis: list[Any] = [np.where(np.isnan(x), np.nan, 1.0)]
    for order in range(1, degree + 1):
        raised, carried = [], 0.0
        for j in range(order):
            low, high = knots[piece + (j + 1 - order)], knots[piece + (j + 1)]
            share = basis[j] / (high - low)
            raised.append(carried + share * (high - x))
            carried = share * (x - low)
        basis = [*raised, carried]
    return sum([np.ravel(coefficients)[piece + (j - degree)] * basis[j] for j in range(degree + 1)])


@rewrite(_MODULE, "BSpline.__call__")
def _basis_spline(spline: Any, x: Any) -> Any:
    require(spline.extrapolate != "periodic" and spline.c.ndim == 1, "a periodic or vector-valued spline")
    return _within_support(spline, np.asarray(x, float))


def _within_support(spline: Any, x: Any) -> Any:
    value = _de_boor(spline.t, spline.c, int(spline.k), x)
    if spline.extrapolate:
        return value
    return np.where((x < spline.t[spline.k]) | (x > spline.t[-spline.k - 1]), np.nan, value)


@rewrite(_MODULE)
def splev(x: Any, tck: Any, der: int = 0, ext: int = 0) -> Any:
    require(isinstance(tck, tuple | list) and der == 0 and ext in (0, 1, 2, 3), "this use of splev")
    (knots, coefficients, degree), x = tck, np.asarray(x, float)
    knots, coefficients = np.asarray(knots, float), np.asarray(coefficients, float)
    require(coefficients.ndim == 1 and np.size(x) > 0, "a spline of a curve")
    low, high = knots[degree], knots[-degree - 1]
    if ext == 2 and np.any((x < low) | (x > high)):
        raise ValueError
    value = _de_boor(knots, coefficients, int(degree), np.clip(x, low, high) if ext == 3 else x)
    return np.where((x < low) | (x > high), 0.0, value) if ext == 1 else value


rewrite(_MODULE, "UnivariateSpline.__call__")(lambda spline, x: splev(x, spline._eval_args, 0, spline.ext))


def _linear(knots: Any, values: Any, x: Any, extrapolate: bool) -> Any:
    """SciPy uses ``np.interp`` where it can. Its own formula differs at a step and beside an infinity."""
    if not extrapolate and all(each.dtype in (np.dtype(float), np.dtype(int)) for each in (knots, values)):
        return np.interp(x, knots, values)
    high = np.clip(np.searchsorted(knots, x), 1, len(knots) - 1)
    return (np.diff(values) / np.diff(knots))[high - 1] * (x - knots[high - 1]) + values[high - 1]


def _bounded(value: Any, x: Any, knots: Any, bounds_error: Any, below: Any, above: Any) -> Any:
    if bounds_error and np.any((x < knots[0]) | (x > knots[-1])):
        raise ValueError
    return np.where(x < knots[0], below, np.where(x > knots[-1], above, value))


@rewrite(_MODULE, "interp1d")
def _new_interp1d(x: Any, y: Any, kind: Any = "linear", *, bounds_error: Any = None, fill_value: Any = np.nan) -> Any:
    """Of values that depend on the parameters."""
    require(kind == "linear" and np.ndim(y) == 1, "interp1d of the parameters, unless it is linear,")
    require(np.shape(x) == np.shape(y) and len(x) > 1, "interp1d of a table of this shape")
    order = np.argsort(x, kind="stable")
    knots, values, extrapolate = np.asarray(x)[order], inexact(y)[order], isinstance(fill_value, str)
    require(not extrapolate or (fill_value == "extrapolate" and not bounds_error), "this fill_value")
    below, above = fill_value if isinstance(fill_value, tuple) else (fill_value, fill_value)

    def interpolate(at: Any) -> Any:
        at = inexact(at)
        value = _linear(knots, values, at, extrapolate)
        if extrapolate:
            return value
        return _bounded(value, at, knots, bounds_error is None or bounds_error, float(below), float(above))

    return interpolate


def _in_order(x: Any) -> bool:
    return bool(np.all(x[:-1] <= x[1:]))


@rewrite(_MODULE, "interp1d.__call__")
def _interp1d(table: Any, x: Any) -> Any:
    method, x = table._call.__name__, inexact(x)
    require(table.y.ndim == 1 and len(table.x) > 1 and method != "_call_nan_spline", "interp1d of vectors, or of NaN")
    require(_in_order(table.x), "interp1d of a table that is not in order")
    if method == "_call_spline":
        value = _within_support(table._spline, np.asarray(x, float))
    elif method == "_call_nearest":
        value = table.y[np.searchsorted(table.x_bds, x, table._side)]
    elif method == "_call_previousnext":
        place = np.clip(np.searchsorted(table._x_shift, x, table._side), 1 - table._ind, len(table.x) - table._ind)
        value = table.y[place + (table._ind - 1)]
    else:
        value = _linear(table.x, table.y, x, method != "_call_linear_np")
    if table._extrapolate:
        return value
    return _bounded(value, x, table.x, table.bounds_error, table._fill_value_below[0], table._fill_value_above[0])
