"""A pandas Series of run-time values: an array with labels.

Compiled code never aligns. So two Series may meet only if their labels are the same, and a reduction skips NaN.
"""

import dataclasses
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hastings.compile.library.calls import call, unlabelled
from hastings.compile.library.rules import primitive, require
from hastings.compile.symbolic import arrays, dtypes, indexing, objects
from hastings.compile.symbolic.arrays import Array
from hastings.compile.symbolic.objects import as_array, is_known, is_series
from hastings.compile.symbolic.scalars import kind_of
from hastings.compile.symbolic.trace import Refusal, Symbol, throw_if

_TO_NUMPY = "use .to_numpy()"


@dataclass(frozen=True)
class _Chosen:
    """The labels that are left by a key which depends on the parameters."""

    labels: Any
    key: Any
    written: int


@dataclass(eq=False)
class Positions(Symbol):
    """``series.iloc``."""

    series: Array


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, _Chosen) and isinstance(b, _Chosen):
        return a.key is b.key and a.written == b.written and _same(a.labels, b.labels)
    return a is b or (not isinstance(a, _Chosen) and not isinstance(b, _Chosen) and a.equals(b))


def common_labels(*each: Any) -> Any:
    labels = [one for one in each if one is not None]
    if not all(_same(labels[0], other) for other in labels[1:]):
        raise Refusal("pandas would align two Series with different indexes", _TO_NUMPY)
    return labels[0] if labels else None


def labelled(values: Any, labels: Any) -> Any:
    if labels is None:
        return values
    if not isinstance(values, Array) or values.ndim != 1:
        raise Refusal("it broadcasts a Series against a matrix", _TO_NUMPY)
    return dataclasses.replace(values, labels=labels)


@primitive()
def _like(values: Any, series: Any) -> Any:
    return labelled(as_array(values), as_array(series).labels)


def get(series: Array, key: Any, by_position: bool) -> Any:
    """``series[key]``, or ``series.iloc[key]``."""
    labels = series.labels
    plain = call(np.asarray, key) if is_series(key) or objects.is_list(key) else key
    mask = isinstance(plain, Array | np.ndarray) and as_array(plain).kind == "b"
    if mask and is_series(key):
        common_labels(labels, as_array(key).labels)
    if kind_of(key) == "i":
        if by_position:
            return indexing.get(series, (key,))
        if not isinstance(labels, _Chosen) and np.array_equal(labels, np.arange(len(labels))):
            throw_if((key < 0) | (key >= len(labels)), KeyError)
            return indexing.get(series, (key,))
    counted = isinstance(key, slice) and (isinstance(labels, _Chosen) or labels.dtype.kind != "f")
    if not (mask or counted or (by_position and isinstance(plain, Array | np.ndarray | slice))):
        raise Refusal("it looks up a Series by label", _TO_NUMPY)
    result = indexing.get(series, (plain,))
    if isinstance(key, slice):  # whether this is a view varies with the version of pandas
        result = dtypes.converted(result, dtypes.dtype_of(result))
        objects.lock(result.store)
    if is_known(plain) and not isinstance(labels, _Chosen):
        return labelled(result, labels[plain])
    return labelled(result, _Chosen(labels, key, key.store.written if isinstance(key, Array) else 0))


def product_labels(left: Any, right: Any) -> Any:
    """The labels of ``left @ right``."""

    def axes(value: Any) -> list[Any]:
        if arrays.is_pandas(value, "DataFrame"):
            return [value.index, value.columns]
        return [as_array(value).labels] if is_series(value) else [None] * call(np.ndim, value)

    if not any(is_series(value) or arrays.is_pandas(value, "DataFrame") for value in (left, right)):
        return None
    (*rows, inner), (other, *columns) = axes(left), axes(right)
    common_labels(inner, other)
    if len(rows + columns) > 1 and any(labels is not None for labels in rows + columns):
        raise Refusal("it computes a whole DataFrame", _TO_NUMPY)
    return next(iter(rows + columns), None)


def _present(series: Any) -> Any:
    values = unlabel(series)
    return values[~np.isnan(values)] if values.dtype.kind == "f" else values


def _filled(series: Any, filler: Any) -> Any:
    values = unlabel(series)
    return np.where(np.isnan(values), filler, values) if values.dtype.kind == "f" else values


unlabel = primitive()(lambda series: unlabelled(series))


def _reduction(skipping: Any, plain: Any) -> Any:
    def method(series: Any, axis: Any = None, skipna: bool = True, **options: Any) -> Any:
        require(axis is None or axis == 0, "this axis of a Series")
        return skipping(series, **options) if skipna else plain(unlabel(series), **options)

    return method


def _extreme(function: Any) -> Any:
    def extreme(series: Any) -> Any:
        values = _present(series)
        require(len(values) > 0, "the extreme of an empty Series")
        return function(values)

    return extreme


def _place(function: Any, filler: float) -> Any:
    def place(series: Any) -> Any:
        values = _filled(series, filler)
        found = function(values)
        require(values[found] != filler, "the place of an infinite extreme")
        return found

    return place


def _running(function: Any, filler: float) -> Any:
    def method(series: Any, axis: Any = None) -> Any:
        require(axis is None or axis == 0, "this axis of a Series")
        totals = function(_filled(series, filler))
        return _like(
            np.where(np.isnan(unlabel(series)), np.nan, totals) if totals.dtype.kind == "f" else totals, series
        )

    return method


def _clip(series: Any, lower: Any = None, upper: Any = None) -> Any:
    """pandas ignores a limit of NaN, swaps two in the wrong order, and keeps integers where it can."""
    low, high = -np.inf if lower is None else lower, np.inf if upper is None else upper
    require(series.dtype == np.float64 and np.ndim(low) + np.ndim(high) == 0, "this clip of a Series")
    require(low <= high, "a clip of a Series whose limits are not in order")
    return _like(np.clip(unlabel(series), low, high), series)


def _fill_gaps(series: Any, value: Any) -> Any:
    require(series.dtype == np.float64 and np.ndim(value) == 0, "this fillna")
    return _like(_filled(series, value), series)


def _spread(function: Any) -> Any:
    def of_values(values: Any, ddof: int = 1) -> Any:
        return function(values, ddof=ddof) if len(values) > ddof else np.nan

    return _reduction(lambda series, ddof=1: of_values(_present(series), ddof), of_values)


def _not_given(_: Any) -> None:
    require(False, "skipna=False here")


_OPERATORS = {"add": "add", "sub": "sub", "mul": "mul", "div": "truediv", "truediv": "truediv", "pow": "pow"}
METHODS: dict[str, Any] = {
    **{name: getattr(operator, function) for name, function in _OPERATORS.items()},
    "abs": np.abs,
    "all": _reduction(lambda series: np.all(unlabel(series)), np.all),
    "any": _reduction(lambda series: np.any(_filled(series, 0)), np.any),
    "argmax": _reduction(_place(np.argmax, -np.inf), _not_given),
    "argmin": _reduction(_place(np.argmin, np.inf), _not_given),
    "astype": lambda series, dtype: _like(_as_type(unlabel(series), dtype), series),
    "clip": _clip,
    "copy": lambda series: _like(np.copy(series), series),
    "cumprod": _running(np.cumprod, 1.0),
    "cumsum": _running(np.cumsum, 0.0),
    "dot": operator.matmul,
    "dropna": lambda series: series[~np.isnan(series)],
    "fillna": _fill_gaps,
    "isna": np.isnan,
    "item": lambda series: unlabel(series).item(),
    "max": _reduction(_extreme(np.max), np.max),
    "mean": _reduction(lambda series: np.mean(_present(series)), np.mean),
    "median": _reduction(_extreme(np.median), np.median),
    "min": _reduction(_extreme(np.min), np.min),
    "notna": lambda series: ~np.isnan(series),
    "prod": _reduction(lambda series: np.prod(_filled(series, 1)), np.prod),
    "round": lambda series, decimals=0: _like(np.round(unlabel(series), decimals), series),
    "std": _spread(np.std),
    "sum": _reduction(lambda series: np.sum(_filled(series, 0)), np.sum),
    "to_numpy": lambda series, dtype=None: np.asarray(series, dtype),
    "tolist": list,
    "var": _spread(np.var),
}


def _as_type(values: Any, dtype: Any) -> Any:
    require(np.dtype(dtype).kind != "u" or np.all(values >= 0), "a negative number as unsigned")
    return values.astype(dtype)


def attribute(series: Array, name: str) -> Any:
    if name in METHODS:
        return objects.Bound(METHODS[name], (series,))
    if name in ("dtype", "ndim", "shape", "size"):
        return call(getattr, unlabelled(series), name)
    if name not in ("values", "iloc"):
        raise Refusal(f"the attribute {name} of a Series has no compiled form", _TO_NUMPY)
    return Positions(series) if name == "iloc" else unlabelled(series)
