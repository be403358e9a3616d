"""NumPy's reductions, searches and other functions of whole arrays."""

import functools
from typing import Any

import numpy as np

from hastings.compile.library.calls import call
from hastings.compile.library.rules import primitive, rewrite
from hastings.compile.symbolic import reductions
from hastings.compile.symbolic.objects import as_array, is_labelled


@primitive()
def _without_gaps(a: Any, filler: Any = None) -> Any:
    """pandas leaves NaN out of a reduction, whether it was in the data or has just been computed."""
    if not is_labelled(a):
        return call(np.asarray, a)
    return call(_drop_nan, call(np.asarray, a), filler)


def _drop_nan(a: Any, filler: Any) -> Any:
    return a[~np.isnan(a)] if filler is None else np.where(np.isnan(a), filler, a)


def _reduction(
    ufunc: np.ufunc,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: Any = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    values = call(np.asarray, _without_gaps(a, ufunc.identity), dtype)
    if where is not True:
        values = call(np.where, where, values, initial if ufunc.identity is None else ufunc.identity)
    result = reductions.reduce(ufunc.__name__, as_array(values), axis, keepdims is True)
    return result if initial is None else call(ufunc, result, initial)


for _names, _ufunc in {
    "sum": np.add,
    "prod": np.multiply,
    "max amax": np.maximum,
    "min amin": np.minimum,
    "all": np.logical_and,
    "any": np.logical_or,
}.items():
    primitive("numpy", _names)(functools.partial(_reduction, _ufunc))


@rewrite("numpy")
def mean(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    a = _without_gaps(a)
    total = np.sum(a, axis, keepdims=keepdims)
    return total / (a.size / np.size(total))


@rewrite("numpy")
def var(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: bool = False) -> Any:
    a = _without_gaps(a)
    total = np.sum((a - np.mean(a, axis, keepdims=True)) ** 2, axis, keepdims=keepdims)
    return total / np.maximum(a.size / np.size(total) - ddof, 0)


rewrite("numpy", "std")(lambda a, axis=None, **options: np.sqrt(np.var(a, axis, **options)))
rewrite("numpy", "nansum")(lambda a, axis=None, **options: np.sum(np.where(np.isnan(a), 0, a), axis, **options))
rewrite("numpy", "nanmean")(lambda a, axis=None: np.nansum(a, axis) / np.sum(~np.isnan(a), axis))
rewrite("numpy", "nanmax")(lambda a, axis=None: np.fmax.reduce(a, axis))
rewrite("numpy", "nanmin")(lambda a, axis=None: np.fmin.reduce(a, axis))
rewrite("numpy", "isin")(lambda element, among: np.any(np.equal.outer(element, np.ravel(among)), -1))
rewrite("numpy", "ptp")(lambda a, axis=None: np.max(a, axis) - np.min(a, axis))
rewrite("numpy", "correlate")(lambda a, v: np.convolve(a, np.flip(v), "valid"))
rewrite("numpy", "logspace")(lambda start, stop, num=50, base=10.0: base ** np.linspace(start, stop, num))
rewrite("numpy", "poly1d")(lambda coefficients: functools.partial(np.polyval, np.array(coefficients)))
rewrite("numpy.polynomial", "Polynomial")(lambda coef: functools.partial(np.polyval, np.array(coef)[::-1]))
rewrite("numpy", "count_nonzero")(lambda a, axis=None: np.sum(np.asarray(a) != 0, axis))
rewrite("numpy", "cumsum")(lambda a, axis=None: np.add.accumulate(a, axis))
rewrite("numpy", "cumprod")(lambda a, axis=None: np.multiply.accumulate(a, axis))
rewrite("numpy", "trace")(lambda a, offset=0: np.sum(np.diagonal(a, offset), -1))
rewrite("numpy", "argmax")(lambda a, axis=None: _first(a, axis, np.max(a, axis, keepdims=True)))
rewrite("numpy", "argmin")(lambda a, axis=None: _first(a, axis, np.min(a, axis, keepdims=True)))
rewrite("numpy", "isneginf")(lambda x: np.equal(x, -np.inf))
rewrite("numpy", "isposinf")(lambda x: np.equal(x, np.inf))
rewrite("numpy", "array_equal")(lambda a, b: np.shape(a) == np.shape(b) and bool(np.all(np.equal(a, b))))
rewrite("numpy", "round around")(lambda a, decimals=0: _round(np.asarray(a), decimals))


@rewrite("numpy")
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    near = (np.abs(np.subtract(a, b)) <= atol + rtol * np.abs(b)) & np.isfinite(b)
    return near | np.equal(a, b) | (np.isnan(a) & np.isnan(b) & equal_nan)


def _round(a: Any, decimals: int) -> Any:
    return a if a.dtype.kind != "f" and decimals >= 0 else np.rint(a * 10.0**decimals) / 10.0**decimals


def _first(a: Any, axis: Any, best: Any) -> Any:
    found = (np.asarray(a) == best) | np.isnan(a)
    found = np.ravel(found) if axis is None else np.moveaxis(found, axis, -1)
    return np.min(np.where(found, np.arange(found.shape[-1]), found.shape[-1]), -1)


@rewrite("numpy")
def average(a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return np.mean(np.asarray(a), axis)
    if np.shape(weights) != np.shape(a):
        a, axis = np.moveaxis(a, axis, -1), -1
    total = np.sum(weights, axis)
    if np.any(total == 0):
        raise ZeroDivisionError
    return np.sum(np.asarray(a) * weights, axis) / total


@rewrite("numpy")
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    a = a if low is None else np.maximum(a, low)
    return a if high is None else np.minimum(a, high)


@rewrite("numpy")
def nan_to_num(x: Any, *, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    largest = np.finfo(float).max
    finite = np.where(np.isneginf(x), -largest if neginf is None else neginf, x)
    return np.where(np.isnan(x), nan, np.where(np.isposinf(x), largest if posinf is None else posinf, finite))


@rewrite("numpy")
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in zip(condlist[::-1], choicelist[::-1], strict=True):
        default = np.where(condition, choice, default)
    return default


@rewrite("numpy")
def linspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True) -> Any:
    steps = np.reshape(np.arange(num), (num,) + (1,) * np.ndim(stop - start))
    values = steps * ((stop - start) / max(num - endpoint, 1)) + start
    return np.where(steps == num - 1, stop, values) if endpoint and num > 1 else values


@rewrite("numpy")
def argsort(a: Any, axis: Any = -1, kind: Any = None) -> Any:
    """Shell's sort, with Knuth's gaps. Ties keep their order, and NaN comes last."""
    a = np.ravel(a) if axis is None else np.asarray(a)
    if a.ndim > 1:
        return np.moveaxis(np.array([argsort(row) for row in np.moveaxis(a, axis, -1)]), -1, axis)
    order, gap = np.arange(len(a)), 1
    while gap < len(a) // 3:
        gap = 3 * gap + 1
    while gap > 0:
        for i in range(gap, len(a)):
            moving, j = order[i], i
            while j >= gap and _before(a[moving], a[order[j - gap]], moving < order[j - gap]):
                order[j], j = order[j - gap], j - gap
            order[j] = moving
        gap //= 3
    return order


def _before(a: Any, b: Any, earlier: Any) -> Any:
    return (a < b) | ((a == b) & earlier) | (np.isnan(b) & (earlier | ~np.isnan(a)))


@rewrite("numpy")
def sort(a: Any, axis: Any = -1, kind: Any = None) -> Any:
    if axis is None or np.ndim(a) == 1:
        return np.ravel(a)[argsort(a, None)]
    return np.moveaxis(np.array([sort(row) for row in np.moveaxis(a, axis, -1)]), -1, axis)


@rewrite("numpy")
def median(a: Any, axis: Any = None) -> Any:
    ranked = sort(a, None) if axis is None else np.moveaxis(sort(a, axis), axis, 0)
    middle = (ranked[(len(ranked) - 1) // 2] + ranked[len(ranked) // 2]) / 2
    return np.where(np.isnan(ranked[-1]), np.nan, middle)


@rewrite("numpy")
def quantile(a: Any, q: Any) -> Any:
    if np.any(np.less(q, 0) | np.greater(q, 1)):
        raise ValueError
    ranked = sort(a, None)
    return np.where(
        np.isnan(ranked[-1]), np.nan, np.interp(np.multiply(q, len(ranked) - 1), np.arange(len(ranked)), ranked)
    )


rewrite("numpy", "percentile")(lambda a, q: quantile(a, np.divide(q, 100)))


def _bisect(a: Any, value: Any, right: bool) -> int:
    """The range halves whatever the comparison gives, so the branch is a select. NaN sorts last."""
    low, size = 0, len(a)
    while size > 0:
        half = size // 2
        beyond = (value < a[low + half]) if right else (value <= a[low + half])
        low, size = low if beyond else low + size - half, half
    return low


@rewrite("numpy")
def searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    a = np.asarray(a)
    places = np.zeros(np.size(v), int)
    for k, value in enumerate(np.ravel(v)):
        places[k] = _bisect(a, value, side == "right")
    return places.reshape(np.shape(v))


@rewrite("numpy")
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    x, xp, fp = np.asarray(x), np.asarray(xp), np.asarray(fp)
    k = np.clip(np.searchsorted(xp, x, "right") - 1, 0, len(xp) - 2)
    inside = np.where(x == xp[k], fp[k], (np.diff(fp) / np.diff(xp))[k] * (x - xp[k]) + fp[k])
    inside = np.where(x == xp[-1], fp[-1], inside)
    below = np.where(x < xp[0], fp[0] if left is None else left, inside)
    return np.where(x > xp[-1], fp[-1] if right is None else right, below)


@rewrite("numpy")
def convolve(a: Any, v: Any, mode: str = "full") -> Any:
    a, v = (np.asarray(a), np.asarray(v)) if len(a) >= len(v) else (np.asarray(v), np.asarray(a))
    full = np.zeros(len(a) + len(v) - 1, np.result_type(a, v))
    for k in range(len(v)):
        full[k : k + len(a)] += v[k] * a
    start, length = {
        "full": (0, len(full)),
        "same": ((len(v) - 1) // 2, len(a)),
        "valid": (len(v) - 1, len(a) - len(v) + 1),
    }[mode]
    return full[start : start + length]


@rewrite("numpy")
def bincount(x: Any, weights: Any = None, minlength: int = 0) -> Any:
    if np.any(np.asarray(x) < 0):
        raise ValueError
    counts = np.zeros(max(np.max(x) + 1, minlength), int if weights is None else float)
    np.add.at(counts, x, 1 if weights is None else weights)
    return counts
