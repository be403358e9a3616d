"""``np.vectorize`` and Numba's ufuncs, which apply a function to each element."""

from typing import Any

import numpy as np

from hastings.compile.library import containers, series
from hastings.compile.library.calls import call
from hastings.compile.library.rules import primitive, require
from hastings.compile.symbolic import dtypes, objects, scalars
from hastings.compile.symbolic.objects import Bound, Sequence, as_array, thaw
from hastings.compile.symbolic.scalars import kind_of
from hastings.compile.symbolic.trace import Refusal, throw_if


def _vectorized(function: Any, dtype: Any, *args: Any) -> Any:
    """Without ``otypes``, the type of the first result is that of all. NumPy makes a call of its own to find it."""
    spread = np.broadcast_arrays(*args)
    columns = [np.ravel(array) for array in spread]
    require(dtype is not None or len(columns[0]) > 0, "np.vectorize of nothing")
    if dtype is None and _trial_matters(function, *columns):
        dtype = _dtype_of_result(function(*[column[0] for column in columns]))
    values = [function(*items) for items in zip(*[_as_objects(column) for column in columns], strict=True)]
    return np.reshape(np.array(values, _dtype_of_result(values[0]) if dtype is None else dtype), np.shape(spread[0]))


@primitive()
def _trial_matters(function: Any, *columns: Any) -> bool:
    has_effects = any(isinstance(each, objects.Generator) for each in objects.mutables(function))
    return has_effects or any(dtypes.is_narrow(dtypes.dtype_of(column)) for column in columns)


@primitive()
def _as_objects(column: Any) -> Sequence:
    if isinstance(column, np.ndarray):
        return containers.sequence(tuple(column.tolist()))
    return Sequence(column.shape[0], lambda k: scalars.cast(column.read((k,)), column.kind, python=True), (column,))


@primitive()
def _dtype_of_result(first: Any) -> np.dtype:
    first = first[()] if isinstance(first, np.ndarray) else first
    if not kind_of(first):
        raise Refusal("a vectorised function returns something other than one number")
    each = {np.dtype(type_) for type_ in dtypes.types_of(first)}
    if any(dtype.kind != "f" for dtype in each) and kind_of(first) == "f":
        throw_if(scalars.equal(scalars.intrinsic("floor", first), first), None)  # it may have been an integer
    elif len(each) > 1 and kind_of(first) != "f":
        raise Refusal("the type of a vectorised function's result depends on the parameters", "give otypes")
    return dtypes.dtype_of(first)


@primitive("numpy", always=True)
def vectorize(pyfunc: Any, otypes: Any = None) -> Any:
    (dtype,) = [None] if otypes is None else map(np.dtype, thaw(otypes))
    return Bound(_vectorized, (pyfunc, dtype))


@primitive("numpy", "vectorize.__call__", always=True)
def _call_vectorized(vectorized: Any, *args: Any) -> Any:
    if vectorized.signature or vectorized.excluded or vectorized.cache:
        raise Refusal("np.vectorize is given signature, excluded or cache")
    return call(vectorize(vectorized.pyfunc, vectorized.otypes), *args)


def _each(function: Any, dtype: Any, *args: Any) -> Any:
    spread = np.broadcast_arrays(*args)
    values = [function(*items) for items in zip(*[np.ravel(array) for array in spread], strict=True)]
    return np.reshape(np.array(values, dtype), np.shape(spread[0]))


@primitive("numba.np.ufunc.dufunc", "DUFunc.__call__", always=True)
def _call_numba_ufunc(ufunc: Any, *args: Any) -> Any:
    given = [as_array(value) for value in args]
    loop: Any = [dtypes.dtype_of(array) for array in given] + [None]
    if ufunc._frozen:  # its types were declared
        loop = ufunc.ufunc.resolve_dtypes(tuple(loop))
    if any(dtypes.wraps(dtype) for dtype in loop[:-1]):
        raise Refusal("a ufunc of Numba's is given narrow integers, which it widens in its own way", "pass int64")
    converted = [call(np.asarray, array, dtype) for array, dtype in zip(given, loop, strict=False)]
    result = call(_each, ufunc.__wrapped__, loop[-1], *converted)
    return series.labelled(result, series.common_labels(*(array.labels for array in given)))
