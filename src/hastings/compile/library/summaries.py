"""NumPy's reductions, and other functions of whole arrays."""

import functools
from typing import Any

import numpy as np

from hastings.compile.library.rules import require, rewrite

_NOT_GIVEN = np._NoValue  # type: ignore[attr-defined]


def _reduction(
    ufunc: np.ufunc,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = _NOT_GIVEN,
    initial: Any = _NOT_GIVEN,
    where: Any = _NOT_GIVEN,
) -> Any:
    require(out is None, "a reduction with out=")
    a, keepdims = np.asarray(a, dtype), keepdims is not _NOT_GIVEN and bool(keepdims)
    seeded = initial is not _NOT_GIVEN and initial is not None
    if where is not _NOT_GIVEN:
        require(seeded or ufunc.identity is not None, "an extreme with where= and no initial=")
        filler = np.asarray(initial if ufunc.identity is None else ufunc.identity, a.dtype)
        a = np.where(np.broadcast_to(where, np.shape(a)), a, filler)
    if seeded and ufunc.identity is None and axis is None and not keepdims:  # the array may be empty
        return ufunc.reduce(np.append(a, np.asarray(initial, a.dtype)))
    result = ufunc.reduce(a, axis, dtype, keepdims=keepdims)
    return ufunc(result, np.asarray(initial, result.dtype)) if seeded else result


def _with_dtype(ufunc: np.ufunc) -> Any:
    return lambda *args, **kwargs: _reduction(ufunc, *args, **kwargs)


def _without_dtype(ufunc: np.ufunc) -> Any:
    return lambda a, axis=None, *args, **kwargs: _reduction(ufunc, a, axis, None, *args, **kwargs)


for _names, _rule in {
    "sum": _with_dtype(np.add),
    "prod": _with_dtype(np.multiply),
    "max amax": _without_dtype(np.maximum),
    "min amin": _without_dtype(np.minimum),
    "all": _without_dtype(np.logical_and),
    "any": _without_dtype(np.logical_or),
}.items():
    rewrite("numpy", _names)(_rule)


def inexact(a: Any) -> Any:
    """An array of floats. Those of any precision are left as they are."""
    a = np.asarray(a)
    return a if a.dtype.kind == "f" else np.asarray(a, float)


@rewrite("numpy")
def mean(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    a = inexact(a)
    total = np.sum(np.asarray(a, float), axis, keepdims=keepdims)
    return np.asarray(total / (a.size / np.size(total)), a.dtype)


@rewrite("numpy")
def var(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: bool = False) -> Any:
    a = inexact(a)
    total = np.sum((a - np.mean(a, axis, keepdims=True)) ** 2, axis, keepdims=keepdims)
    return np.asarray(total / np.maximum(a.size / np.size(total) - ddof, 0), a.dtype)


@rewrite("numpy")
def nansum(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.sum(_filled(a, 0), axis, keepdims=keepdims)


@rewrite("numpy")
def nanmean(a: Any, axis: Any = None) -> Any:
    a = inexact(a)
    return np.asarray(np.nansum(a, axis) / np.sum(~np.isnan(a), axis), a.dtype)


@rewrite("numpy")
def nanvar(a: Any, axis: Any = None, *, ddof: Any = 0) -> Any:
    a = inexact(a)
    present = ~np.isnan(a)
    centre = np.nansum(a, axis, keepdims=True) / np.sum(present, axis, keepdims=True)
    freedom = np.sum(present, axis) - ddof
    return np.where(freedom > 0, np.sum(np.where(present, a - centre, 0) ** 2, axis) / freedom, np.nan)


def _filled(a: Any, filler: Any) -> Any:
    a = np.asarray(a)
    return np.where(np.isnan(a), filler, a) if a.dtype.kind == "f" else a


def _place_among_numbers(function: Any, filler: float) -> Any:
    def place(a: Any, axis: Any = None) -> Any:
        if np.any(np.all(np.isnan(a), axis)):
            raise ValueError
        return function(_filled(a, filler), axis)

    return place


def _running(ufunc: np.ufunc) -> Any:
    return lambda a, axis=None, dtype=None: ufunc.accumulate(np.ravel(a) if axis is None else a, axis or 0, dtype)


rewrite("numpy", "std")(lambda a, axis=None, **options: np.sqrt(np.var(a, axis, **options)))
rewrite("numpy", "nanstd")(lambda a, axis=None, **options: np.sqrt(np.nanvar(a, axis, **options)))
rewrite("numpy", "nanprod")(lambda a, axis=None: np.prod(_filled(a, 1), axis))
rewrite("numpy", "nancumsum")(lambda a, axis=None: np.cumsum(_filled(a, 0), axis))
rewrite("numpy", "nancumprod")(lambda a, axis=None: np.cumprod(_filled(a, 1), axis))
rewrite("numpy", "nanargmax")(_place_among_numbers(np.argmax, -np.inf))
rewrite("numpy", "nanargmin")(_place_among_numbers(np.argmin, np.inf))
rewrite("numpy", "nanmax")(lambda a, axis=None: np.fmax.reduce(a, axis))
rewrite("numpy", "nanmin")(lambda a, axis=None: np.fmin.reduce(a, axis))
rewrite("numpy", "isin")(lambda element, among: np.any(np.equal.outer(element, np.ravel(among)), -1))
rewrite("numpy", "ptp")(lambda a, axis=None: np.subtract(np.max(a, axis), np.min(a, axis)))
rewrite("numpy", "correlate")(lambda a, v, mode="valid": _correlate(np.asarray(a), np.asarray(v), mode))
rewrite("numpy", "poly1d")(lambda coefficients: functools.partial(np.polyval, np.array(coefficients)))
rewrite("numpy.polynomial", "Polynomial")(lambda coef: functools.partial(np.polyval, np.array(coef, float)[::-1]))
rewrite("numpy", "count_nonzero")(lambda a, axis=None: np.sum(np.asarray(a) != 0, axis))
rewrite("numpy", "cumsum")(_running(np.add))
rewrite("numpy", "cumprod")(_running(np.multiply))
rewrite("numpy", "trace")(lambda a, offset=0: np.sum(np.diagonal(a, offset), -1))
rewrite("numpy", "argmax")(lambda a, axis=None: _first(a, axis, np.max(a, axis, keepdims=True)))
rewrite("numpy", "argmin")(lambda a, axis=None: _first(a, axis, np.min(a, axis, keepdims=True)))
rewrite("numpy", "isneginf")(lambda x: np.equal(x, -np.inf))
rewrite("numpy", "isposinf")(lambda x: np.equal(x, np.inf))
rewrite("numpy", "array_equal")(
    lambda a, b: np.shape(a) == np.shape(b) and bool(np.all(np.asarray(a) == np.asarray(b)))
)


@rewrite("numpy")
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    b = b if isinstance(b, float) else float(b) if isinstance(b, int) else inexact(b)
    near = (np.abs(np.subtract(a, b)) <= atol + rtol * np.abs(b)) & np.isfinite(b)
    return near | np.equal(a, b) | (np.isnan(a) & np.isnan(b) & bool(equal_nan))


@rewrite("numpy", "round around")
def _round(a: Any, decimals: int = 0) -> Any:
    a = np.asarray(a)
    require(a.dtype.kind != "b", "the rounding of truth values")
    if a.dtype.kind != "f" and decimals >= 0:
        return np.array(a)
    scale = 10.0 ** abs(decimals)
    return np.asarray(np.rint(a * scale) / scale if decimals >= 0 else np.rint(a / scale) * scale, a.dtype)


def _first(a: Any, axis: Any, best: Any) -> Any:
    found = (np.asarray(a) == best) | np.isnan(a)
    found = np.ravel(found) if axis is None else np.moveaxis(found, axis, -1)
    return np.min(np.where(found, np.arange(found.shape[-1]), found.shape[-1]), -1)


@rewrite("numpy")
def average(a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return np.mean(a, axis)
    a, weights = inexact(a), np.asarray(weights)
    weights = np.asarray(weights, np.result_type(a, weights))
    if np.shape(weights) != np.shape(a):
        a, axis = np.moveaxis(a, axis, -1), -1
        require(weights.shape == a.shape[-1:], "weights of this shape")
    total = np.sum(weights, axis)
    if np.any(total == 0):
        raise ZeroDivisionError
    return np.sum(a * weights, axis) / total


@rewrite("numpy")
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    a = np.array(a) if low is None else np.maximum(np.asarray(a), low)
    return a if high is None else np.minimum(a, high)


@rewrite("numpy")
def nan_to_num(x: Any, *, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    x = np.asarray(x)
    if x.dtype.kind != "f":
        return np.array(x)
    largest = np.finfo(x.dtype).max
    finite = np.where(np.isneginf(x), -largest if neginf is None else neginf, x)
    finite = np.where(np.isposinf(x), largest if posinf is None else posinf, finite)
    return np.asarray(np.where(np.isnan(x), nan, finite), x.dtype)


@rewrite("numpy")
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    dtype = np.result_type(*[each if np.isscalar(each) else np.asarray(each) for each in (*choicelist, default)])
    result = np.asarray(default, dtype)
    for condition, choice in zip(condlist[::-1], choicelist[::-1], strict=True):
        result = np.where(condition, np.asarray(choice, dtype), result)
    return result


@rewrite("numpy")
def linspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True) -> Any:
    require(num >= 0, "a negative number of points")
    dtype = np.result_type(*[each if np.isscalar(each) else np.asarray(each) for each in (start, stop)], 1.0)
    start, stop = np.asarray(start, dtype), np.asarray(stop, dtype)
    steps = np.reshape(np.arange(num), (num,) + (1,) * np.ndim(stop - start))
    values = np.asarray(steps, dtype) * ((stop - start) / max(int(num) - bool(endpoint), 1)) + start
    return np.where(steps == num - 1, stop, values) if endpoint and num > 1 else values


@rewrite("numpy")
def logspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True, base: Any = 10.0) -> Any:
    require(np.ndim(base) == 0, "logspace with several bases")
    return np.power(base, np.linspace(start, stop, num, endpoint))


@rewrite("numpy")
def convolve(a: Any, v: Any, mode: str = "full") -> Any:
    a, v = (np.asarray(a), np.asarray(v)) if len(a) >= len(v) else (np.asarray(v), np.asarray(a))
    require(len(v) > 0 and a.ndim == v.ndim == 1, "this convolution")
    full = np.zeros(len(a) + len(v) - 1, np.result_type(a, v))
    for k in range(len(v)):
        full[k : k + len(a)] += v[k] * a
    start, length = {
        "full": (0, len(full)),
        "same": ((len(v) - 1) // 2, len(a)),
        "valid": (len(v) - 1, len(a) - len(v) + 1),
    }[mode]
    return full[start : start + length]


def _correlate(a: Any, v: Any, mode: str) -> Any:
    return convolve(a, v[::-1], mode) if len(a) >= len(v) else convolve(v, a[::-1], mode)[::-1]


@rewrite("numpy")
def bincount(x: Any, weights: Any = None, minlength: int = 0) -> Any:
    require(np.asarray(x).dtype.kind != "f" and minlength >= 0, "this bincount")
    require(weights is None or np.shape(weights) == np.shape(x), "weights of this shape")
    x = np.asarray(x, int)
    if np.any(x < 0):
        raise ValueError
    counts = np.zeros(max(np.max(x, initial=-1) + 1, minlength), int if weights is None else float)
    np.add.at(counts, x, 1 if weights is None else weights)
    return counts
