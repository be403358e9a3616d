"""SciPy's special functions that are not ufuncs."""

import math
from typing import Any

import numpy as np

from hastings.compile.library.rules import require, rewrite
from hastings.compile.library.summaries import inexact


def _peak(a: Any, axis: Any) -> Any:
    top = np.max(a, axis, keepdims=True)
    return np.where(np.isfinite(top), top, 0.0)


@rewrite("scipy.special")
def logsumexp(a: Any, axis: Any = None, b: Any = None, *, keepdims: bool = False) -> Any:
    a = np.asarray(a, float)
    require(a.ndim > 0 or not keepdims, "logsumexp of one number with keepdims")
    kept = a if b is None else np.where(np.equal(b, 0), -np.inf, a)
    top = _peak(kept, axis)
    total = np.sum(np.exp(kept - top) if b is None else np.asarray(b) * np.exp(kept - top), axis, keepdims=keepdims)
    result = np.log(total) + np.reshape(top, np.shape(total))
    if b is not None and not np.all(np.isfinite(result)):  # SciPy then sums directly, which may overflow or vanish
        in_range = (np.abs(a) < 700) | (a == -np.inf)
        require(np.all(np.isfinite(b) & (np.greater(b, 0) | in_range)), "an extreme term with no positive weight")
    return result


@rewrite("scipy.special")
def softmax(x: Any, axis: Any = None) -> Any:
    weights = np.exp(np.asarray(x) - np.max(x, axis, keepdims=True))
    return weights / np.sum(weights, axis, keepdims=True)


@rewrite("scipy.special")
def log_softmax(x: Any, axis: Any = None) -> Any:
    x = np.asarray(x)
    shifted = x - (_peak(x, axis) if x.dtype.kind == "f" else np.max(x, axis, keepdims=True))
    return shifted - np.log(np.sum(np.exp(shifted), axis, keepdims=True))


@rewrite("scipy.special")
def factorial(n: Any, exact: bool = False) -> Any:
    from scipy.special import gamma

    if exact:
        require(np.ndim(n) == 0, "an exact factorial of an array")
        return math.factorial(n) if n >= 0 else 0
    n = inexact(n)
    return np.where(n < 0, 0.0, gamma(n + 1))


@rewrite("scipy.special")
def comb(N: Any, k: Any, *, exact: bool = False) -> Any:
    from scipy.special import binom

    if exact:
        return math.comb(N, k) if N >= 0 and k >= 0 else 0
    N, k = np.asarray(N), np.asarray(k)
    return np.where((k <= N) & (k >= 0), binom(N, k), 0.0)


@rewrite("scipy.special")
def multigammaln(a: Any, d: int) -> Any:
    from scipy.special import gammaln

    require(d >= 1 and d % 1 == 0, "multigammaln in this dimension")
    if np.any(np.less_equal(a, 0.5 * (d - 1))):
        raise ValueError
    return d * (d - 1) / 4 * np.log(np.pi) + np.sum(gammaln(np.expand_dims(a, -1) - np.arange(d) / 2), -1)
