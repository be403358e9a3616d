"""NumPy's functions that make, convert and rearrange arrays."""

import functools
import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from hastings.compile.library import containers
from hastings.compile.library.calls import call
from hastings.compile.library.rules import known, primitive, rewrite, unsupported
from hastings.compile.library.ufuncs import elementwise
from hastings.compile.symbolic import arrays, indexing, scalars
from hastings.compile.symbolic.arrays import Array, Index, simplest
from hastings.compile.symbolic.objects import as_array, is_box, thaw
from hastings.compile.symbolic.scalars import DTYPES, Scalar, kind_of
from hastings.compile.symbolic.trace import Refusal, Symbol, throw_if


def _kind(dtype: Any) -> str:
    if np.dtype(dtype) not in DTYPES.values():
        raise Refusal(f"it computes in {np.dtype(dtype)}", "use float64 or int64")
    return np.dtype(dtype).kind


def shape_from(value: Any) -> Index:
    lengths = (value,) if kind_of(value) else containers.items_of(value)
    return tuple(map(indexing.integer, lengths))


@primitive("numpy", "asarray ascontiguousarray asfortranarray")
def asarray(a: Any, dtype: Any = None, order: Any = None, copy: Any = None) -> Any:
    array = replace(as_array(a), labels=None)
    kind = array.kind if dtype is None else _kind(dtype)
    if kind != array.kind or copy or (is_box(a, list) and a.pile):
        return elementwise(lambda value: scalars.cast(value, kind), array)
    return simplest(array)


@primitive("numpy", "array copy")
def _array(
    a: Any, dtype: Any = None, *, copy: Any = True, ndmin: int = 0, subok: bool = False, order: Any = None
) -> Any:
    array = as_array(asarray(a, dtype, copy=copy))
    return simplest(arrays.reshape(array, (1,) * (ndmin - array.ndim) + array.shape) if ndmin > array.ndim else array)


primitive("numpy", "asanyarray")(lambda a, dtype=None: asarray(a, dtype))
primitive("numpy", "astype")(lambda x, dtype, copy=True: asarray(x, dtype, copy=copy))
for _type in ("float64", "int64", "bool"):
    primitive("numpy", _type)(functools.partial(asarray, dtype=_type))
primitive("numpy", "shape")(lambda a: tuple(map(_python_length, as_array(a).shape)))
primitive("numpy", "ndim")(lambda a: as_array(a).ndim)
primitive("numpy", "size")(
    lambda a, axis=None: _python_length(as_array(a).size if axis is None else as_array(a).shape[axis])
)
primitive("numpy", "isscalar")(lambda a: isinstance(a, Scalar))
primitive("numpy", "iterable")(lambda a: not isinstance(a, Scalar))
primitive("numpy", "real")(lambda a: a)
primitive("numpy", "iscomplexobj")(lambda a: False)
primitive("numpy", "nonzero")(lambda a: indexing.nonzero(as_array(a)))
primitive("numpy", "result_type")(
    lambda *values: np.result_type(*(DTYPES[as_array(v).kind] if isinstance(v, Symbol) else v for v in values))
)


def _python_length(length: Any) -> Any:
    return scalars.cast(length, "i", python=True) if isinstance(length, Scalar) else length


@primitive("numpy")
def full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = None) -> Any:
    lengths = shape_from(shape)
    for length in lengths:
        throw_if(length < 0, ValueError)
    return asarray(arrays.broadcast_to(as_array(fill_value), lengths), dtype, copy=True)


def _filled(value: int, shape: Any, dtype: Any = float, order: Any = None) -> Any:
    return call(np.full, shape, value, dtype or float)


@primitive("numpy")
def full_like(a: Any, fill_value: Any, dtype: Any = None, shape: Any = None) -> Any:
    like = a if isinstance(a, np.ndarray) else as_array(a)
    dtype = dtype or (DTYPES[like.kind] if isinstance(like, Array) else like.dtype)
    return call(np.full, like.shape if shape is None else shape, fill_value, dtype)


for _name, _value in {"zeros": 0, "ones": 1, "empty": 0}.items():
    primitive("numpy", _name, always=True)(functools.partial(_filled, _value))
    primitive("numpy", f"{_name}_like", always=True)(
        lambda a, *args, _value=_value, **kwargs: full_like(a, _value, *args, **kwargs)
    )


@primitive("numpy")
def arange(*args: Any, dtype: Any = None) -> Any:
    start, stop, step = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
    kind = scalars.widest("i", *map(kind_of, args))
    length = call(max, call(math.ceil, scalars.divide(stop - start, step)), 0)
    return asarray(arrays.lazy((length,), kind, lambda index: index[0] * step + start), dtype)


@primitive("numpy")
def reshape(a: Any, shape: Any) -> Any:
    array, lengths = as_array(a), shape_from(shape)
    given = math.prod(length for length in lengths if length != -1)
    throw_if(-1 in lengths and scalars.equal(given, 0), ValueError)
    lengths = tuple(scalars.quotient(array.size, given) if length == -1 else length for length in lengths)
    throw_if(scalars.unequal(math.prod(lengths), array.size), ValueError)
    return simplest(arrays.reshape(array, lengths))


primitive("numpy", "ravel")(lambda a: arrays.reshape(as_array(a), (as_array(a).size,)))


@primitive("numpy")
def transpose(a: Any, axes: Any = None) -> Any:
    array = as_array(a)
    order = range(array.ndim)[::-1] if axes is None else normalize_axis_tuple(thaw(axes), array.ndim)
    return simplest(arrays.transpose(array, order))


@primitive("numpy")
def swapaxes(a: Any, axis1: int, axis2: int) -> Any:
    order = list(range(as_array(a).ndim))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return transpose(a, order)


@primitive("numpy")
def moveaxis(a: Any, source: int, destination: int) -> Any:
    order = list(range(as_array(a).ndim))
    order.insert(normalize_axis_index(destination, len(order)), order.pop(source))
    return transpose(a, order)


@primitive("numpy")
def squeeze(a: Any, axis: Any = None) -> Any:
    array = as_array(a)
    if axis is None and not arrays.is_fixed(array.shape):
        raise Refusal("it squeezes an array whose shape depends on the parameters", "give the axis")
    axes = [k for k, n in enumerate(array.shape) if n == 1] if axis is None else normalize_axis_tuple(axis, array.ndim)
    for k in axes:
        throw_if(scalars.unequal(array.shape[k], 1), ValueError)
    return indexing.get(array, tuple(0 if k in axes else slice(None) for k in range(array.ndim)))


@primitive("numpy")
def expand_dims(a: Any, axis: Any) -> Any:
    array = as_array(a)
    ndim = array.ndim + np.size(axis)
    return indexing.get(
        array, tuple(None if k in normalize_axis_tuple(axis, ndim) else slice(None) for k in range(ndim))
    )


primitive("numpy", "broadcast_to")(
    lambda array, shape: simplest(arrays.broadcast_to(as_array(array), shape_from(shape)))
)


@primitive("numpy")
def broadcast_arrays(*args: Any, subok: bool = False) -> tuple[Any, ...]:
    shape = arrays.broadcast_shapes(*(as_array(value).shape for value in args))
    return tuple(call(np.broadcast_to, value, shape) for value in args)


@primitive("numpy")
def concatenate(pieces: Any, axis: Any = 0, dtype: Any = None, casting: Any = None) -> Any:
    parts = [as_array(piece if axis is not None else call(np.ravel, piece)) for piece in containers.items_of(pieces)]
    throw_if(any(not part.ndim or part.ndim != parts[0].ndim for part in parts), ValueError)
    axis = normalize_axis_index(axis or 0, parts[0].ndim)
    lengths = enumerate(zip(*(part.shape for part in parts), strict=True))
    shape = tuple(sum(each) if k == axis else functools.reduce(arrays.same_length, each) for k, each in lengths)
    result, start = arrays.empty(shape, scalars.widest(*(part.kind for part in parts))), 0
    for part in parts:
        with arrays.loop(part.shape) as index:
            result.write((*index[:axis], index[axis] + start, *index[axis + 1 :]), part.read(index))
        start = start + part.shape[axis]
    return asarray(result, dtype)


def _at_least(ndim: int, *values: Any) -> Any:
    results = tuple(call(np.array, value, copy=None, ndmin=ndim) for value in values)
    return results[0] if len(results) == 1 else results


primitive("numpy", "atleast_1d")(functools.partial(_at_least, 1))
primitive("numpy", "atleast_2d")(functools.partial(_at_least, 2))


rewrite("numpy", "vander")(
    lambda x, N, increasing=False: np.stack([np.power(x, k) for k in range(N)[:: 1 if increasing else -1]], 1)
)
rewrite("numpy", "fromiter", always=True)(lambda values, dtype: np.array(list(values), dtype))
rewrite("numpy", "delete")(lambda a, obj, axis=None: np.take(a, _kept(np.size(a, axis), obj), axis))


def _kept(length: int, dropped: Any) -> Any:
    if known(length, dropped):
        return np.delete(np.arange(length), dropped)
    keep = np.ones(length, bool)
    keep[dropped] = False
    return np.flatnonzero(keep)


@rewrite("numpy")
def insert(a: Any, obj: int, values: Any) -> Any:
    a = np.ravel(a)
    if not -len(a) <= obj <= len(a):
        raise IndexError
    return np.concatenate((a[:obj], np.ravel(np.asarray(values, a.dtype)), a[obj:]))


@rewrite("numpy")
def stack(arrays: Any, axis: int = 0) -> Any:
    return np.moveaxis(np.array(arrays), 0, axis)


@rewrite("numpy")
def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    if not known(np.size(a, axis), repeats):
        unsupported("np.repeat with a count that depends on the parameters")
    return np.take(a, np.repeat(np.arange(np.size(a, axis)), repeats), axis)


@rewrite("numpy")
def take(a: Any, indices: Any, axis: Any = None) -> Any:
    a = np.ravel(a) if axis is None else np.asarray(a)
    return a[(slice(None),) * ((axis or 0) % a.ndim) + (indices,)]


@rewrite("numpy")
def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    if axis is None:
        return np.reshape(roll(np.ravel(a), shift, 0), np.shape(a))
    length = np.shape(a)[axis]
    return np.take(a, (np.arange(length) - shift) % length, axis)


@primitive("numpy")
def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    array = as_array(a)
    axes = normalize_axis_tuple((axis1, axis2), array.ndim)
    array = arrays.transpose(array, [*(k for k in range(array.ndim) if k not in axes), *axes])
    down, right = max(-offset, 0), max(offset, 0)
    length = scalars.maximum(scalars.minimum(array.shape[-2] - down, array.shape[-1] - right), 0)
    return array.view((*array.shape[:-2], length), lambda i: (*i[:-1], i[-1] + down, i[-1] + right))


@rewrite("numpy")
def diag(v: Any, k: int = 0) -> Any:
    v = np.asarray(v)
    if v.ndim == 2:
        return np.diagonal(v, k)
    result = np.zeros((len(v) + abs(k), len(v) + abs(k)), v.dtype)
    np.diagonal(result, k)[...] = v
    return result


@rewrite("numpy", always=True)
def fill_diagonal(a: Any, val: Any) -> None:
    for k in range(min(a.shape)):
        a[k, k] = val[k] if np.ndim(val) else val


@rewrite("numpy", always=True)
def putmask(a: Any, mask: Any, values: Any) -> None:
    a[...] = np.where(mask, values, a)


@rewrite("numpy", always=True)
def copyto(dst: Any, src: Any, where: Any = True) -> None:
    dst[...] = np.where(where, src, dst)


@rewrite("numpy")
def meshgrid(*xi: Any, indexing: str = "xy") -> Any:
    grids = np.broadcast_arrays(*[np.reshape(x, (-1,) + (1,) * (len(xi) - 1 - k)) for k, x in enumerate(xi)])
    return tuple([np.array(np.swapaxes(grid, 0, 1) if indexing == "xy" and len(xi) > 1 else grid) for grid in grids])
