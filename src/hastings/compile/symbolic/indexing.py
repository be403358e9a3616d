"""NumPy's indexing, with every position checked against its bounds."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hastings.compile.symbolic import arrays, dtypes, scalars
from hastings.compile.symbolic.arrays import Array, Index, from_known, lazy, loop
from hastings.compile.symbolic.reductions import reduce
from hastings.compile.symbolic.scalars import Scalar, Variable, kind_of, select
from hastings.compile.symbolic.trace import Refusal, throw, throw_if


def integer(value: Any) -> Any:
    value = dtypes.as_integer(value)
    if kind_of(value) not in ("i", "b"):
        raise Refusal("an index or a size is not an integer", "convert it with int()")
    return scalars.cast(value, "i") if kind_of(value) == "b" else value if isinstance(value, Scalar) else int(value)


def _outside(position: Any, length: Any) -> Any:
    return (position < -length) | (position >= length)


def _wrap(position: Any, length: Any) -> Any:
    return select(position < 0, position + length, position)


def checked(position: Any, length: Any) -> Any:
    position = integer(position)
    throw_if(_outside(position, length), IndexError)
    return _wrap(position, length)


def count(start: Any, stop: Any, step: Any) -> Any:
    """The length of a range."""
    throw_if(scalars.equal(step, 0), ValueError)
    reach, stride = select(step > 0, stop - start, start - stop), scalars.absolute(step)
    return scalars.quotient(scalars.maximum(reach, 0) + (stride - 1), stride)


def span(key: slice, length: Any) -> tuple[Any, int, Any]:
    """The start, step and length of a slice."""
    step = 1 if key.step is None else int(key.step)
    throw_if(step == 0, ValueError)
    if key.start is None and key.stop is None and step == 1:
        return 0, 1, length
    low, high = (0, length) if step > 0 else (-1, length - 1)

    def end(given: Any, default: Any) -> Any:
        return default if given is None else scalars.minimum(scalars.maximum(_wrap(integer(given), length), low), high)

    start, stop = end(key.start, low if step > 0 else high), end(key.stop, high if step > 0 else low)
    return start, step, count(start, stop, step)


def nonzero(mask: Array) -> tuple[Array, ...]:
    found, positions = Variable("i"), [arrays.empty((mask.size,), "i") for _ in mask.shape]
    found.set(0)
    with loop(mask.shape) as index:
        so_far = found.get()
        for column, position in zip(positions, index, strict=True):
            column.write((so_far,), position)
        found.set(so_far + scalars.truth(mask.read(index)))
    length = found.get()
    return tuple(column.view((length,), lambda index: index) for column in positions)


def _positions(key: Any, length: Any) -> Array:
    """An array of indices, checked and with the negative ones wrapped."""
    if isinstance(key, np.ndarray) and isinstance(length, int):
        throw_if(key.size and (key.dtype.kind not in "iu" or _outside(key.astype(int), length).any()), IndexError)
        return from_known(key.astype(int) % max(length, 1))
    given = key if isinstance(key, Array) else from_known(key)
    throw_if(given.kind != "i", IndexError)
    outside = lazy(given.shape, "b", lambda i: _outside(given.read(i), length), [given])
    throw_if(reduce("logical_or", outside), IndexError)
    return lazy(given.shape, "i", lambda i: _wrap(given.read(i), length), [given])


def _spell_out(keys: tuple[Any, ...], shape: Index) -> list[Any]:
    """One key for each axis, besides None and the ellipsis: masks become arrays of positions."""

    def is_mask(key: Any) -> bool:
        return key.kind == "b" if isinstance(key, Array) else isinstance(key, np.ndarray) and key.dtype == bool

    spare = len(shape) - sum(key.ndim if is_mask(key) else key is not None and key is not ... for key in keys)
    throw_if(spare < 0, IndexError)
    spelled: list[Any] = []
    for key in keys if any(key is ... for key in keys) else (*keys, ...):
        if key is ...:
            spelled += [..., *[slice(None)] * spare]
        elif is_mask(key):
            axis = sum(key is not None and key is not ... for key in spelled)
            for have, want in zip(key.shape, shape[axis:], strict=False):
                throw_if(scalars.unequal(have, want), IndexError)
            spelled += nonzero(key) if isinstance(key, Array) else key.nonzero()
        elif kind_of(key) == "b":
            raise Refusal("a single bool is used as an index", "use an if statement, or int()")
        else:
            spelled.append(key)
    return spelled


def selection(array: Array, keys: tuple[Any, ...]) -> tuple[Array, list[Array]]:
    """A view of the chosen elements, and the arrays of positions that chose them."""
    spelled = _spell_out(keys, array.shape)
    pickers: list[Array] = []
    shape: list[Any] = []
    parts: list[Callable[[Index, Index], Any]] = []  # each gives one position, from the sliced and the picked index
    places = []  # for each integer or array among the keys: its own place, and the axes of the result before it
    for place, key in enumerate(spelled):
        if key is None:
            shape.append(1)
        elif isinstance(key, slice):
            start, step, length = span(key, array.shape[len(parts)])
            parts.append(_sliced(len(shape), start, step))
            shape.append(length)
        elif key is not ...:
            places.append((place, len(shape)))
            if isinstance(key, Array | np.ndarray):
                pickers.append(_positions(key, array.shape[len(parts)]))
                parts.append(_picked(pickers, len(pickers) - 1))
            else:
                parts.append(_fixed(checked(key, array.shape[len(parts)])))
    picked = arrays.broadcast_shapes(*(picker.shape for picker in pickers))
    pickers[:] = [arrays.broadcast_to(picker, picked) for picker in pickers]
    adjacent = places and places[-1][0] - places[0][0] == len(places) - 1
    first = places[0][1] if adjacent else 0
    last = first + len(picked)

    def locate(index: Index) -> Index:
        return tuple(part(index[:first] + index[last:], index[first:last]) for part in parts)

    return array.view((*shape[:first], *picked, *shape[first:]), locate), pickers


def _sliced(axis: int, start: Any, step: int) -> Callable[[Index, Index], Any]:
    return lambda sliced, _: sliced[axis] if (start, step) == (0, 1) else sliced[axis] * step + start


def _picked(pickers: list[Array], which: int) -> Callable[[Index, Index], Any]:
    return lambda _, picked: pickers[which].read(picked)


def _fixed(position: Any) -> Callable[[Index, Index], Any]:
    return lambda _sliced, _picked: position


def get(array: Array, keys: tuple[Any, ...]) -> Any:
    chosen, pickers = selection(array, keys)
    if not pickers:
        return dtypes.simplest(chosen)
    array.store.repeated |= any(picker.size != array.size for picker in pickers)
    return dtypes.mark(lazy(chosen.shape, chosen.kind, chosen.read, [array, *pickers]), dtypes.dtype_of(array))


def put(array: Array, keys: tuple[Any, ...], value: Array) -> None:
    keys = tuple(arrays.copy(key) if isinstance(key, Array) and key.reads(array.store) else key for key in keys)
    chosen, _ = selection(array, keys)
    if value.shape and not chosen.shape:
        throw(None)  # NumPy's versions differ on an array of one element
    if array.kind == "i" and not value.shape and (value.kind == "f" or dtypes.wraps(dtypes.dtype_of(array))):
        dtypes.require_to_fit(value, dtypes.dtype_of(array))
    assign(chosen, value)


def assign(target: Array, value: Array) -> None:
    dtype = dtypes.dtype_of(target)
    arrays.assign(target, value if np.can_cast(dtypes.dtype_of(value), dtype) else dtypes.converted(value, dtype))
