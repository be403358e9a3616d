"""Ufuncs on whole arrays, with broadcasting."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hastings.compile.library.calls import call
from hastings.compile.library.rules import primitive, rewrite
from hastings.compile.symbolic import arrays, elementary, reductions, scalars
from hastings.compile.symbolic.arrays import Array
from hastings.compile.symbolic.objects import Bound, as_array, thaw
from hastings.compile.symbolic.trace import Refusal, code, throw_if

_FUSED_REDUCTIONS = "add", "multiply", "maximum", "minimum", "logical_and", "logical_or"


def _common_labels(operands: list[Array]) -> Any:
    labels = [array.labels for array in operands if array.labels is not None]
    if not all(each is labels[0] or (hasattr(each, "equals") and each.equals(labels[0])) for each in labels):
        raise Refusal("pandas would align two Series with different indexes", "use .to_numpy()")
    return labels[0] if labels else None


def elementwise(kernel: Callable[..., Any], *values: Any) -> Any:
    if any(arrays.is_pandas(value, "DataFrame") for value in values):
        raise Refusal("it computes with a whole DataFrame", "use .to_numpy()")
    operands = [as_array(value) for value in values]
    with_floats = any(array.kind == "f" for array in operands)
    operands = [
        arrays.single(scalars.as_datum(array.read(()))) if with_floats and not array.shape else array
        for array in operands
    ]
    shape = arrays.broadcast_shapes(*(array.shape for array in operands))
    if not shape:
        result = kernel(*(array.read(()) for array in operands))
        return scalars.cast(result, scalars.kind_of(result))
    with code().dry_run():
        kind = scalars.kind_of(kernel(*(scalars.undefined(a.kind) if a.shape else a.read(()) for a in operands)))
    spread = [arrays.broadcast_to(array, shape) for array in operands]
    result = arrays.lazy(shape, kind, lambda index: kernel(*(array.read(index) for array in spread)), operands)
    result.labels = _common_labels(operands)
    return result


def store_in(target: Any, result: Any) -> Any:
    """The ``out`` of a ufunc, or the left side of an operator such as ``+=``."""
    array, value = as_array(target), as_array(result)
    throw_if(scalars.widest(array.kind, value.kind) != array.kind, TypeError)
    throw_if(value.ndim > array.ndim, ValueError)
    arrays.assign(array, value)
    return target


@primitive("numpy", "ufunc.__call__", always=True)
def apply(
    ufunc: np.ufunc, *args: Any, out: Any = None, where: Any = True, dtype: Any = None, subok: bool = True
) -> Any:
    values, target = args[: ufunc.nin], args[ufunc.nin] if args[ufunc.nin :] else out
    target = target[0] if isinstance(target, tuple) else target
    if dtype is not None:
        values = tuple(call(np.asarray, value, dtype) for value in values)
    if ufunc in (np.power, np.float_power):
        result = power(call(np.asarray, values[0], float) if ufunc is np.float_power else values[0], values[1])
    else:
        result = elementwise(elementary.kernel(ufunc), *values)
    if target is None or target is ...:
        return result
    return store_in(target, result if where is True else call(np.where, where, result, target))


def power(base: Any, exponent: Any) -> Any:
    kernel = elementary.array_power if as_array(base).shape or as_array(exponent).shape else elementary.power
    if scalars.kind_of(exponent) and elementary.is_simple_exponent(exponent):
        return elementwise(lambda b: kernel(scalars.cast(b, scalars.kind_of(b)), exponent), base)
    return elementwise(lambda b, e: kernel(*(scalars.cast(v, scalars.kind_of(v)) for v in (b, e))), base, exponent)


@primitive("numpy", "ufunc.reduce")
def _reduce(ufunc: np.ufunc, array: Any, axis: Any = 0, keepdims: bool = False) -> Any:
    if ufunc.__name__ in _FUSED_REDUCTIONS:
        return reductions.reduce(ufunc.__name__, as_array(array), axis, keepdims)
    return call(_reduce_in_turn, ufunc, array, axis, keepdims)


def _reduce_in_turn(ufunc: np.ufunc, array: Any, axis: Any, keepdims: bool) -> Any:
    rows = np.ravel(array) if axis is None else np.moveaxis(np.asarray(array), axis, 0)
    total = rows[0]
    for row in rows[1:]:
        total = ufunc(total, row)
    return np.expand_dims(total, axis) if keepdims else total


@rewrite("numpy", "ufunc.accumulate")
def _accumulate(ufunc: np.ufunc, array: Any, axis: Any = 0) -> Any:
    result = np.ravel(array) * 1 if axis is None else np.asarray(array) * 1
    rows = np.swapaxes(result, axis or 0, 0)
    for k in range(1, len(rows)):
        rows[k] = ufunc(rows[k - 1], rows[k])
    return result


@rewrite("numpy", "ufunc.outer")
def _outer(ufunc: np.ufunc, a: Any, b: Any) -> Any:
    return ufunc(np.reshape(a, np.shape(a) + (1,) * np.ndim(b)), b)


@rewrite("numpy", "ufunc.at")
def _at(ufunc: np.ufunc, target: Any, positions: Any, values: Any) -> None:
    for position, value in zip(np.asarray(positions), np.broadcast_to(values, np.shape(positions)), strict=True):
        target[position] = ufunc(target[position], value)


@primitive("numpy")
def where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return call(np.nonzero, condition)
    values = [call(np.asarray, value) for value in (condition, *choices)]
    if isinstance(values[0], np.ndarray) and (values[0].all() or not values[0].any()):
        first = bool(values[0].all())  # the data alone decide, so the other side is never computed
        shape = arrays.broadcast_shapes(*(as_array(value).shape for value in values))
        kind = scalars.widest(*(as_array(value).kind for value in values[1:]))
        chosen = arrays.broadcast_to(as_array(values[1 if first else 2]), shape)
        return elementwise(lambda value: scalars.cast(value, kind), chosen)
    return elementwise(lambda test, a, b: scalars.select(scalars.truth(test), a, b), *values)


def _each(function: Any, *args: Any) -> Any:
    spread = np.broadcast_arrays(*args)
    values = [function(*items) for items in zip(*[np.ravel(array) for array in spread], strict=True)]
    return np.reshape(values, np.shape(spread[0]))


@primitive("numpy", always=True)
def vectorize(pyfunc: Any, otypes: Any = None) -> Any:
    if otypes is not None and list(thaw(otypes)) not in ([float], ["d"], [np.float64]):
        raise Refusal("np.vectorize is given otypes other than float")
    return Bound(_each, (pyfunc,))


@primitive("numpy", "vectorize.__call__", always=True)
def _call_vectorized(vectorized: Any, *args: Any) -> Any:
    if vectorized.signature or vectorized.excluded:
        raise Refusal("np.vectorize is given a signature or excluded arguments")
    return call(vectorize(vectorized.pyfunc, vectorized.otypes), *args)


@primitive("numba.np.ufunc.dufunc", "DUFunc.__call__", always=True)
def _call_numba_ufunc(ufunc: Any, *args: Any) -> Any:
    return call(_each, ufunc.__wrapped__, *args)
