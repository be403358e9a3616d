"""NumPy's functions that make, convert and rearrange arrays."""

import functools
import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from hastings.compile.library import budget, containers, purity
from hastings.compile.library.calls import call
from hastings.compile.library.rules import known, primitive, require, rewrite, unsupported
from hastings.compile.symbolic import arrays, dtypes, indexing, objects, scalars
from hastings.compile.symbolic.arrays import Array, Index
from hastings.compile.symbolic.dtypes import dtype_of, simplest
from hastings.compile.symbolic.objects import Box, as_array, is_list, thaw
from hastings.compile.symbolic.scalars import Scalar, kind_of
from hastings.compile.symbolic.trace import Refusal, current, throw_if


def shape_from(value: Any) -> Index:
    lengths = (value,) if kind_of(value) else containers.items_of(value)
    return tuple(map(indexing.integer, lengths))


def _view_or_copy(view: Array) -> Array:
    """Whether NumPy copies depends on strides, which compiled code does not track. So an edit of either is refused."""
    if purity.called_by_rewrite():
        return view
    trace, store, born = current(), view.store, current().tick()
    refusal = Refusal(
        "it edits an array, or a reshaped form of it that NumPy may or may not have copied", "edit a copy"
    )

    def read(index: Index) -> Any:
        if store.written > born:
            raise refusal
        if any(start > born for start in trace.loops):
            objects.lock(store)
        return view.read(index)

    def write(_index: Index, _value: Any) -> None:
        if not store.site:  # else it is about to be given memory, which may settle the matter
            raise refusal

    return replace(view, read=read, write=write, flat=None)


def _is_contiguous(array: Array) -> bool:
    return array.flat is not None and (array.ndim <= 1 or array.store in current().row_major)


@primitive("numpy")
def asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None) -> Any:
    array = as_array(a)
    array = array if array.labels is None else replace(array, labels=None)
    wanted = dtype_of(array) if dtype is None else np.dtype(dtype)
    if dtypes.wraps(wanted) and wanted != dtype_of(array) and not isinstance(a, Array | np.ndarray):
        dtypes.require_to_fit(array, wanted)  # Python's integers raise, where an array's wrap
    if wanted != dtype_of(array) or copy or isinstance(a, objects.Row) or (is_list(a) and getattr(a, "pile", None)):
        return simplest(dtypes.converted(array, wanted))
    same = order in (None, "K", "A") or (_is_contiguous(array) and (order == "C" or array.ndim <= 1))
    return simplest(array if same else _view_or_copy(array))


@primitive("numpy", "array copy")
def _array(
    a: Any, dtype: Any = None, *, copy: Any = True, ndmin: int = 0, subok: bool = False, order: Any = None
) -> Any:
    array = as_array(asarray(a, dtype, order, copy=copy))
    return simplest(arrays.reshape(array, (1,) * (ndmin - array.ndim) + array.shape) if ndmin > array.ndim else array)


primitive("numpy", "ascontiguousarray")(lambda a, dtype=None: _array(a, dtype, copy=None, ndmin=1, order="C"))
primitive("numpy", "asfortranarray")(lambda a, dtype=None: _array(a, dtype, copy=None, ndmin=1, order="F"))
primitive("numpy", "asanyarray")(lambda a, dtype=None: asarray(a, dtype))
primitive("numpy", "astype")(lambda x, dtype, copy=True: asarray(x, dtype, copy=copy or None))
for _type in np.typecodes["AllInteger"] + "?efd":
    primitive("numpy", np.dtype(_type).name)(functools.partial(asarray, dtype=_type))
primitive("numpy", "shape")(lambda a: tuple(map(_python_length, as_array(a).shape)))
primitive("numpy", "ndim")(lambda a: as_array(a).ndim)
primitive("numpy", "size")(
    lambda a, axis=None: _python_length(as_array(a).size if axis is None else as_array(a).shape[axis])
)
primitive("numpy", "isscalar")(lambda a: isinstance(a, Scalar))
primitive("numpy", "iterable")(lambda a: hasattr(objects.type_of(a), "__iter__") or _has_items(a))
primitive("numpy", "real")(lambda a: a if kind_of(a) else asarray(a))
primitive("numpy", "iscomplexobj")(lambda a: False)
primitive("numpy", "nonzero")(lambda a: indexing.nonzero(as_array(a)))


def _has_items(value: Any) -> bool:
    return isinstance(value, Box) and hasattr(value.type, "__getitem__")


def _python_length(length: Any) -> Any:
    return scalars.cast(length, "i", python=True) if isinstance(length, Scalar) else length


@primitive("numpy")
def full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = None) -> Any:
    lengths = shape_from(shape)
    for length in lengths:
        throw_if(length < 0, ValueError)
    result = asarray(arrays.broadcast_to(as_array(fill_value), lengths), dtype, copy=True)
    if order in (None, "C") and isinstance(result, Array):
        current().row_major.add(result.store)
    return result


def _filled(value: int, shape: Any, dtype: Any = float, order: Any = None) -> Any:
    return call(np.full, shape, value, float if dtype is None else dtype, order)


@primitive("numpy")
def full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    like = a if type(a) is np.ndarray else as_array(a)
    in_order = like.ndim <= 1 or (like.flags.c_contiguous if isinstance(like, np.ndarray) else _is_contiguous(like))
    dtype = dtype_of(like) if dtype is None else dtype
    return call(np.full, like.shape if shape is None else shape, fill_value, dtype, "C" if in_order else "F")


for _name, _value in {"zeros": 0, "ones": 1, "empty": 0}.items():
    primitive("numpy", _name, always=True)(functools.partial(_filled, _value))
    primitive("numpy", f"{_name}_like", always=True)(
        lambda a, *args, _value=_value, **kwargs: full_like(a, _value, *args, **kwargs)
    )


@primitive("numpy")
def arange(*args: Any, dtype: Any = None) -> Any:
    start, stop, step = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
    kind = scalars.widest("i", *map(kind_of, args))
    if len(args) > 3 or any(dtypes.is_narrow(dtype_of(value)) and dtype_of(value) != np.int32 for value in args):
        raise Refusal("np.arange is given narrow numbers", "convert them with int() or float()")
    if kind == "f" and dtype is not None and np.dtype(dtype).kind != "f":
        raise Refusal("np.arange makes integers from floats", "convert them with int()")
    length = indexing.integer(call(max, call(math.ceil, scalars.divide(stop - start, step)), 0))
    budget.spend_for_user(length)
    stride = (start + step) - start  # as NumPy rounds it
    return asarray(arrays.lazy((length,), kind, lambda index: index[0] * stride + start), dtype)


@primitive("numpy")
def reshape(a: Any, shape: Any) -> Any:
    array, lengths = as_array(a), shape_from(shape)
    given = math.prod(length for length in lengths if length != -1)
    throw_if(sum(isinstance(length, int) and length == -1 for length in lengths) > 1, ValueError)
    for length in lengths:
        throw_if(length != -1 and length < 0, None)
    throw_if(-1 in lengths and scalars.equal(given, 0), ValueError)
    lengths = tuple(scalars.quotient(array.size, given) if length == -1 else length for length in lengths)
    throw_if(scalars.unequal(math.prod(lengths), array.size), ValueError)
    return simplest(_reshaped(array, lengths, is_view=array.ndim <= 1))


def _reshaped(array: Array, shape: Index, is_view: bool = False) -> Array:
    result = arrays.reshape(array, shape)
    if _is_contiguous(array):
        current().row_major.add(array.store)
        return result
    return replace(result, flat=None) if is_view else _view_or_copy(result)


@primitive("numpy")
def ravel(a: Any) -> Array:
    array = as_array(a)
    return _reshaped(array, (array.size,))


@primitive()
def flat(a: Any) -> Array:
    array = as_array(a)
    return arrays.reshape(array, (array.size,))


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
    common = np.result_type(*map(dtype_of, parts))
    throw_if(
        dtype is not None and not all(np.can_cast(dtype_of(p), dtype, casting or "same_kind") for p in parts), None
    )
    result, start = dtypes.mark(arrays.empty(shape, dtypes.kind_for(common)), common), 0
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


@rewrite("numpy")
def vander(x: Any, N: Any = None, increasing: bool = False) -> Any:
    x = np.asarray(x, np.promote_types(np.asarray(x).dtype, int))
    require(x.ndim == 1, "vander of a matrix")
    return np.stack([np.power(x, k) for k in range(len(x) if N is None else N)[:: 1 if increasing else -1]], 1)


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
    require(np.ndim(obj) == 0 and np.ndim(values) <= 1, "np.insert at several places")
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
    indices = np.asarray(indices)
    require(indices.dtype.kind != "b", "np.take with truth values")
    return np.array(a[(slice(None),) * range(a.ndim)[axis or 0] + (indices,)])


@rewrite("numpy")
def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    if axis is None:
        return np.reshape(roll(np.ravel(a), shift, 0), np.shape(a))
    require(np.ndim(shift) == 0, "np.roll by several shifts")
    length = np.shape(a)[axis]
    return np.take(a, (np.arange(length) - int(shift)) % length, axis)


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
    require(v.ndim == 1, "np.diag of this shape")
    result = np.zeros((len(v) + abs(k), len(v) + abs(k)), v.dtype)
    np.diagonal(result, k)[...] = v
    return result


@rewrite("numpy", always=True)
def fill_diagonal(a: Any, val: Any) -> None:
    values = np.ravel(np.array(val, a.dtype))
    require(a.ndim == 2 and len(values) > 0, "fill_diagonal of this shape")
    for k in range(min(a.shape)):
        a[k, k] = values[k % len(values)]


@rewrite("numpy", always=True)
def putmask(a: Any, mask: Any, values: Any) -> None:
    """Too few values are repeated, not broadcast."""
    require(np.isscalar(values) or np.can_cast(np.asarray(values).dtype, a.dtype), "putmask with another dtype")
    values = np.asarray(values, a.dtype)
    if values.ndim and values.shape != a.shape:
        require(values.size > 0, "putmask of nothing")
        values = np.ravel(values)[np.arange(a.size) % values.size].reshape(a.shape)
    a[...] = np.where(np.reshape(mask, a.shape), values, a)


@rewrite("numpy", always=True)
def copyto(dst: Any, src: Any, *, where: Any = True) -> None:
    given = np.result_type(dst, src) if np.isscalar(src) else np.asarray(src).dtype
    require(np.can_cast(given, dst.dtype, "same_kind"), "copyto with another kind of number")
    dst[...] = np.where(where, np.asarray(src, dst.dtype), dst)


@rewrite("numpy")
def meshgrid(*xi: Any, indexing: str = "xy") -> Any:
    grids = np.broadcast_arrays(*[np.reshape(x, (-1,) + (1,) * (len(xi) - 1 - k)) for k, x in enumerate(xi)])
    return tuple([np.array(np.swapaxes(grid, 0, 1) if indexing == "xy" and len(xi) > 1 else grid) for grid in grids])
