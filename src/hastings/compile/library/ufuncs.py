"""Ufuncs on whole arrays, with broadcasting. NumPy itself says which types each one takes and gives."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from hastings.compile.library import series
from hastings.compile.library.calls import call, unlabelled
from hastings.compile.library.rules import primitive, require, rewrite
from hastings.compile.symbolic import arrays, dtypes, elementary, foreign, indexing, reductions, scalars
from hastings.compile.symbolic.dtypes import dtype_of, is_narrow
from hastings.compile.symbolic.objects import as_array, is_series
from hastings.compile.symbolic.scalars import Scalar, kind_of
from hastings.compile.symbolic.trace import Refusal, code, throw_if

_FUSED_REDUCTIONS = "add", "multiply", "maximum", "minimum", "logical_and", "logical_or"
_COMPARISONS = np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal
_ARITHMETIC = np.add, np.subtract, np.multiply, np.divide, np.floor_divide, np.remainder, np.power
_OF_INTEGERS = np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.left_shift, np.right_shift, np.invert, np.gcd, np.lcm
_OF_THE_BITS = "nextafter", "spacing", "bitwise_count", "lcm"  # a narrow result is no rounding of the wide one


def elementwise(kernel: Callable[..., Any], *values: Any) -> Any:
    """In 64 bits, and with no labels."""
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
    return arrays.lazy(shape, kind, lambda index: kernel(*(array.read(index) for array in spread)), operands)


def store_in(target: Any, result: Any) -> Any:
    """The ``out`` of a ufunc, or the left side of an operator such as ``+=``."""
    array, value = as_array(target), as_array(result)
    if (is_series(target) or is_series(result)) and dtype_of(array) != dtype_of(value):
        raise Refusal("an operator such as += with a Series changes the type", "write a = a + b")
    throw_if(not np.can_cast(dtype_of(value), dtype_of(array), "same_kind"), TypeError)
    throw_if(value.ndim > array.ndim, ValueError)
    indexing.assign(array, value)
    return series.labelled(array, value.labels) if is_series(result) and not is_series(target) else target


def _operand(value: Any) -> Any:
    if arrays.is_pandas(value, "DataFrame"):
        raise Refusal("it computes with a whole DataFrame", "use .to_numpy()")
    array = value if kind_of(value) else as_array(value)
    return value[()] if type(value) is np.ndarray and not value.ndim else array


def _stand_in(value: Any, weak: bool) -> Any:
    """For ``resolve_dtypes``. A weak number takes on the precision of the other operands."""
    return dtypes.PYTHON_TYPES[kind_of(value)] if weak and kind_of(value) != "b" else dtype_of(value)


def _resolve(ufunc: np.ufunc, given: Any, dtype: Any) -> tuple[np.dtype, ...]:
    if not any(isinstance(each, np.dtype) for each in given):
        given = map(np.dtype, given)
    try:
        signature: Any = {} if dtype is None else {"signature": (None,) * ufunc.nin + (np.dtype(dtype),)}
        return ufunc.resolve_dtypes((*given, None), **signature)
    except TypeError:
        if ufunc in _OF_INTEGERS:
            raise Refusal("a bitwise operator is applied to a float", "put each comparison in parentheses") from None
        raise Refusal(f"{ufunc.__name__} has no compiled form for these types") from None


def _cast(value: Any, dtype: np.dtype, forced: bool, compared: bool) -> Any:
    """An operand as the ufunc's loop receives it."""
    if np.can_cast(dtype_of(value), dtype) and not forced:
        return value
    if dtype.kind in "iu" and kind_of(value):  # a Python integer: it is compared as it is, or else it must fit
        if not compared:
            dtypes.require_to_fit(value, dtype)
        return scalars.cast(value, "i") if kind_of(value) == "b" else value
    if kind_of(value) and not isinstance(value, Scalar):
        return dtype.type(value)
    return dtypes.narrowed(value, dtype)


def _apply(ufunc: np.ufunc, values: list[Any], dtype: Any) -> Any:
    labels = series.common_labels(*(getattr(value, "labels", None) for value in values))
    by_pandas = labels is not None and ufunc in _ARITHMETIC  # which first makes a NumPy number into Python's
    weak = [bool(kind_of(value)) and (by_pandas or scalars.is_python(value)) for value in values]
    *inputs, output = _resolve(ufunc, list(map(_stand_in, values, weak)), dtype)
    dtypes.kind_for(output)
    if ufunc.__name__ in _OF_THE_BITS and is_narrow(inputs[0]):
        raise Refusal(f"{ufunc.__name__} has no compiled form for {inputs[0]}", "use float64 or int64")
    if by_pandas and ufunc in (np.floor_divide, np.remainder) and output.kind != "f":
        throw_if(scalars.truth(call(np.any, call(np.equal, unlabelled(values[1]), 0))), None)  # pandas gives floats
    operands = [
        _cast(v, each, dtype is not None, ufunc in _COMPARISONS) for v, each in zip(values, inputs, strict=True)
    ]
    if ufunc in (np.power, np.float_power):
        result = _power(operands[0], operands[1], output)
    else:
        result = elementwise(elementary.kernel(ufunc), *operands)
    result = dtypes.narrowed(result, output)
    if any(kind_of(value) and len(dtypes.types_of(value)) > 1 for value in values):
        _rule_out_wrapping(ufunc, values, dtype, result)
    return series.labelled(result, labels)


def _rule_out_wrapping(ufunc: np.ufunc, values: list[Any], dtype: Any, result: Any) -> None:
    """The type of an operand depends on the path taken."""

    def stand_ins(value: Any) -> list[Any]:
        if not kind_of(value):
            return [dtype_of(value)]
        return [type_ if type_ in (int, float) else np.dtype(type_) for type_ in dtypes.types_of(value)]

    outputs = {_resolve(ufunc, given, dtype)[-1] for given in itertools.product(*map(stand_ins, values))}
    for output in sorted(filter(dtypes.wraps, outputs - {dtype_of(result)}), key=str):
        dtypes.require_to_fit(result, output)


@primitive("numpy", "ufunc.__call__", always=True)
def apply(
    ufunc: np.ufunc, *args: Any, out: Any = None, where: Any = True, dtype: Any = None, subok: bool = True
) -> Any:
    if ufunc.nout != 1 or ufunc.signature:
        raise Refusal(f"{ufunc.__name__} has no compiled form")
    values, target = [_operand(value) for value in args[: ufunc.nin]], args[ufunc.nin] if args[ufunc.nin :] else out
    target = target[0] if isinstance(target, tuple) else target
    result = _apply(ufunc, list(map(dtypes.as_integer, values)) if ufunc in _OF_INTEGERS else values, dtype)
    if target is None or target is ...:
        return result
    if is_series(result):
        raise Refusal("a ufunc is given both a Series and out=", "use .to_numpy()")
    return store_in(target, result if where is True else call(np.where, where, result, target))


def _power(base: Any, exponent: Any, dtype: np.dtype) -> Any:
    kind = dtypes.kind_for(dtype)
    if kind != "f":
        negative = call(np.any, call(np.less, unlabelled(exponent), 0))
        throw_if(scalars.truth(negative), None)
    kernel = elementary.array_power if as_array(base).shape or as_array(exponent).shape else elementary.power
    if kind_of(exponent) and elementary.is_simple_exponent(exponent):
        return elementwise(lambda b: kernel(scalars.cast(b, kind), exponent), base)
    if kind != "f":
        return elementwise(
            lambda *pair: foreign.call_ufunc(np.power, *(scalars.cast(v, "i") for v in pair)), base, exponent
        )
    return elementwise(lambda b, e: kernel(*(scalars.cast(v, kind_of(v)) for v in (b, e))), base, exponent)


@primitive("numpy", "ufunc.reduce")
def reduce(ufunc: np.ufunc, array: Any, axis: Any = 0, dtype: Any = None, *, keepdims: bool = False) -> Any:
    values = as_array(call(np.asarray, array, dtype))
    output = ufunc.reduce(np.ones(1, dtype_of(values)), dtype=dtype).dtype
    if ufunc.__name__ in _FUSED_REDUCTIONS:
        return dtypes.narrowed(reductions.reduce(ufunc.__name__, values, axis, bool(keepdims)), output)
    return call(_reduce_in_turn, ufunc, call(np.asarray, values, output), axis, keepdims)


def _reduce_in_turn(ufunc: np.ufunc, array: Any, axis: Any, keepdims: bool) -> Any:
    rows = np.ravel(array) if axis is None else np.moveaxis(array, axis, 0)
    require(len(rows) > 0, "a reduction of nothing")
    total = np.array(rows[0] if ufunc.identity is None else ufunc(array.dtype.type(ufunc.identity), rows[0]))
    for row in rows[1:]:
        total = ufunc(total, row)
    return np.expand_dims(total, tuple(range(array.ndim)) if axis is None else axis) if keepdims else total


@rewrite("numpy", "ufunc.accumulate")
def accumulate(ufunc: np.ufunc, array: Any, axis: int = 0, dtype: Any = None) -> Any:
    require(not _is_series(array), "a ufunc's accumulate of a Series")
    array = np.asarray(array, dtype)
    result = _to_write(np.array(array, ufunc.accumulate(np.ones(1, array.dtype), dtype=dtype).dtype))
    rows = np.swapaxes(result, axis, 0)
    for k in range(1, len(rows)):
        rows[k] = ufunc(rows[k - 1], rows[k])
    return result


@primitive()
def _to_write(array: Any) -> Any:
    """Give a new array its memory at once. To learn that from its first write would cost a whole further pass."""
    return arrays.copy(array) if isinstance(array, arrays.Array) and dtype_of(array) == np.float64 else array


_is_series = primitive()(lambda value: is_series(value))


@rewrite("numpy", "ufunc.outer")
def _outer(ufunc: np.ufunc, a: Any, b: Any) -> Any:
    return ufunc(np.reshape(a, np.shape(a) + (1,) * np.ndim(b)), np.asarray(b))


@rewrite("numpy", "ufunc.at")
def _at(ufunc: np.ufunc, target: Any, positions: Any, values: Any) -> None:
    keys = np.broadcast_arrays(*(positions if isinstance(positions, tuple) else (positions,)))
    require(
        all(key.dtype.kind in "iu" and key.ndim == 1 for key in keys), "ufunc.at with anything but rows of integers"
    )
    spread = np.broadcast_to(np.array(values), keys[0].shape + target.shape[len(keys) :])
    for place, value in zip(zip(*keys, strict=True), spread, strict=True):
        target[place] = ufunc(target[place], value)


@primitive("numpy")
def result_type(*values: Any) -> np.dtype:
    def stand_in(value: Any) -> Any:
        if isinstance(value, Scalar) and value.python:
            return dtypes.PYTHON_TYPES[value.kind](0)
        return dtype_of(value) if isinstance(value, Scalar | arrays.Array) else value

    return np.result_type(*map(stand_in, values))


@primitive("numpy")
def where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return call(np.nonzero, condition)
    test, a, b = (value if kind_of(value) else call(np.asarray, value) for value in (condition, *choices))
    dtype = result_type(a, b)
    if isinstance(test, np.ndarray | np.generic | bool) and (np.all(test) or not np.any(test)):
        shape = arrays.broadcast_shapes(*(as_array(value).shape for value in (test, a, b)))
        chosen = as_array(a if np.all(test) else b)  # the data alone decide, so the other side is never computed
        result = elementwise(
            functools.partial(scalars.cast, kind=dtypes.kind_for(dtype)), arrays.broadcast_to(chosen, shape)
        )
    else:
        result = elementwise(lambda test, a, b: scalars.select(scalars.truth(test), a, b), test, a, b)
    fits = all(np.can_cast(dtype_of(value), dtype) for value in (a, b)) and result.kind == dtypes.kind_for(dtype)
    return dtypes.mark(result, dtype) if fits else dtypes.narrowed(result, dtype)
