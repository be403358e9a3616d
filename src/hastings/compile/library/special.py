"""SciPy's special functions that are not ufuncs, and its splines."""

from typing import Any

import numpy as np

from hastings.compile.library.rules import rewrite, unsupported


@rewrite("scipy.special")
def logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: bool = False) -> Any:
    a = np.asarray(a, float) if b is None else np.where(np.equal(b, 0), -np.inf, a)
    top = np.max(a, axis, keepdims=True)
    top = np.where(np.isfinite(top), top, 0.0)
    total = np.sum(np.exp(a - top) if b is None else np.asarray(b) * np.exp(a - top), axis, keepdims=keepdims)
    return np.log(total) + np.reshape(top, np.shape(total))


@rewrite("scipy.special")
def softmax(x: Any, axis: Any = None) -> Any:
    weights = np.exp(np.asarray(x) - np.max(np.asarray(x), axis, keepdims=True))
    return weights / np.sum(weights, axis, keepdims=True)


rewrite("scipy.special", "log_softmax")(lambda x, axis=None: np.asarray(x) - logsumexp(x, axis, keepdims=True))


@rewrite("scipy.special")
def factorial(n: Any, exact: bool = False) -> Any:
    from scipy.special import gamma

    return np.where(np.less(n, 0), 0.0, gamma(np.add(n, 1)))


@rewrite("scipy.special")
def comb(N: Any, k: Any, *, exact: bool = False) -> Any:
    from scipy.special import binom

    return np.where(np.less_equal(k, N) & np.greater_equal(k, 0), binom(N, k), 0.0)


@rewrite("scipy.special")
def multigammaln(a: Any, d: int) -> Any:
    from scipy.special import gammaln

    if np.any(np.less_equal(a, 0.5 * (d - 1))):
        raise ValueError
    return d * (d - 1) / 4 * np.log(np.pi) + np.sum(gammaln(np.expand_dims(a, -1) - np.arange(d) / 2), -1)


@rewrite("scipy.interpolate", "PPoly.__call__")
def _piecewise(spline: Any, x: Any) -> Any:
    if spline.c.ndim != 2 or spline.extrapolate == "periodic" or spline.x[0] > spline.x[-1]:
        unsupported("a periodic, descending or vector-valued spline")
    x = np.asarray(x)
    piece = np.clip(np.searchsorted(spline.x, x, "right") - 1, 0, len(spline.x) - 2)
    step, value = x - spline.x[piece], spline.c[0][piece]
    for coefficients in spline.c[1:]:
        value = value * step + coefficients[piece]
    return value if spline.extrapolate else np.where((x < spline.x[0]) | (x > spline.x[-1]), np.nan, value)


@rewrite("scipy.interpolate", "BSpline.__call__")
def _basis_spline(spline: Any, x: Any) -> Any:
    from scipy.interpolate import PPoly

    if spline.c.size != len(spline.c):
        unsupported("a vector-valued spline")
    pieces = PPoly.from_spline((spline.t, np.ravel(spline.c), spline.k))
    real = np.diff(pieces.x) > 0
    return PPoly(pieces.c[:, real], np.unique(pieces.x), spline.extrapolate)(x)


@rewrite("scipy.interpolate")
def splev(x: Any, tck: Any) -> Any:
    from scipy.interpolate import BSpline

    return BSpline(*tck)(x)


@rewrite("scipy.interpolate", "UnivariateSpline.__call__")
def _smoothing_spline(spline: Any, x: Any) -> Any:
    return splev(x, spline._eval_args) if spline.ext == 0 else unsupported("a spline that does not extrapolate")


@rewrite("scipy.interpolate", "interp1d")
def _new_interp1d(x: Any, y: Any, kind: Any = "linear", *, bounds_error: bool = True, fill_value: Any = np.nan) -> Any:
    """Of values that depend on the parameters."""
    if kind != "linear" or np.ndim(y) != 1 or isinstance(fill_value, str | tuple):
        unsupported("interp1d of the parameters, unless it is linear with one number to fill,")
    knots, values = np.asarray(x)[np.argsort(x)], np.asarray(y)[np.argsort(x)]

    def interpolate(at: Any) -> Any:
        if bounds_error and np.any(np.less(at, knots[0]) | np.greater(at, knots[-1])):
            raise ValueError
        return np.interp(at, knots, values, fill_value, fill_value)

    return interpolate


@rewrite("scipy.interpolate", "interp1d.__call__")
def _interp1d(table: Any, x: Any) -> Any:
    if table.y.ndim != 1 or table._kind not in ("linear", "spline"):
        unsupported(f"interp1d of kind {table._kind}, or of vectors")
    from scipy.interpolate import make_interp_spline

    x = np.asarray(x)
    value = (table._spline if table._kind == "spline" else make_interp_spline(table.x, table.y, 1))(x)
    if table._extrapolate:
        return value
    if table.bounds_error and np.any((x < table.x[0]) | (x > table.x[-1])):
        raise ValueError
    below, above = table._fill_value_below[0], table._fill_value_above[0]
    return np.where(x < table.x[0], below, np.where(x > table.x[-1], above, value))
