"""Tuples, lists and dicts, and what a loop can run over."""

import dataclasses
import functools
import itertools
import operator
import types
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from hastings.compile.library import budget, purity
from hastings.compile.library.calls import call, fold
from hastings.compile.library.rules import primitive, rewrite
from hastings.compile.symbolic import arrays, dtypes, indexing, objects, scalars
from hastings.compile.symbolic.arrays import Array
from hastings.compile.symbolic.objects import (
    Box,
    Entries,
    Row,
    Sequence,
    as_array,
    is_box,
    is_known,
    new_dict,
    new_list,
    own,
)
from hastings.compile.symbolic.scalars import Scalar, kind_of
from hastings.compile.symbolic.trace import Refusal, SideEffect, Symbol, current, throw_if

_SHORT_LIST = 32
QUIET = Symbol()  # a context that only silences warnings


@primitive("warnings", "simplefilter filterwarnings", always=True)
def nothing(action: Any = None, *_args: Any, **_kwargs: Any) -> None:
    if action == "error":
        raise Refusal("it turns warnings into errors", "test the result with np.isfinite")


@primitive("warnings", "catch_warnings", always=True)
@primitive("numpy", always=True)
def errstate(**settings: Any) -> Symbol:
    if any(setting not in ("ignore", "warn") for setting in settings.values()):
        raise SideEffect("it turns warnings into errors", "test the result with np.isfinite")
    return QUIET


def python_bool(value: Any) -> Any:
    return scalars.cast(value, "b", python=True) if isinstance(value, Scalar) else bool(value)


def truth(value: Any) -> Any:
    if method := purity.users_method(value, "bool") or purity.users_method(value, "len"):
        return truth(call(method, value))
    if isinstance(value, Array):
        throw_if(objects.is_labelled(value) or scalars.unequal(value.size, 1), None)
        value = value.read((0,) * value.ndim)
    is_range = isinstance(value, Sequence) and value.uses_left is None
    if isinstance(value, tuple | Row) or is_box(value, list) or is_box(value, dict) or is_range:
        value = sequence(value).length
    if isinstance(value, Scalar):
        return scalars.truth(value)
    if value is objects.TEXT:
        raise Refusal("it tests a string that depends on the parameters", "test the numbers instead")
    return isinstance(value, Symbol) or fold(bool, value)


def pick(items: Any, position: Any) -> Any:
    """An item of a Python sequence. At a run-time position, the items must be alike."""
    if not isinstance(position, Scalar):
        return items[position]
    first = items[0]
    if all(item is first for item in items):
        return first
    alike = all(type(item) is type(first) for item in items)
    if alike and isinstance(first, tuple | list) and all(len(item) == len(first) for item in items):
        columns = [pick(column, position) for column in zip(*items, strict=True)]
        return objects.retuple(type(first), columns) if isinstance(first, tuple) else _locked(new_list(columns))
    if alike and isinstance(first, dict) and all(item.keys() == first.keys() for item in items):
        return _locked(new_dict((key, pick([item[key] for item in items], position)) for key in first))
    if alike and dataclasses.is_dataclass(first) and not isinstance(first, Symbol):
        names = [field.name for field in dataclasses.fields(first)]
        if getattr(first, "__dict__", {}).keys() == set(names):
            return _locked(objects.new_box(type(first), pick(list(map(vars, items)), position).contents))
    if all(map(kind_of, items)):
        array = as_array(items if isinstance(items, tuple) else tuple(items))
        return dtypes.typed_as(array.read((position,)), frozenset().union(*map(dtypes.types_of, items)), array.kind)
    plain = all(type(item) in (Array, np.ndarray) and not objects.is_labelled(item) for item in items)
    if plain and len({(item.shape, dtypes.dtype_of(item)) for item in items}) == 1:
        array = as_array(tuple(items))
        for item in items:
            if isinstance(item, Array) or arrays.made_at(item):
                objects.lock(as_array(item).store)
        objects.lock(array.store)
        return indexing.get(array, (position,))
    raise Refusal("it picks among unlike things at a position that depends on the parameters", "put them in an array")


def _locked(box: Box) -> Box:
    box.locked = SideEffect("it changes an item that outlives the call", "use a local variable")
    return box


def iterator(iterable: Any, reads: tuple[Any, ...] = ()) -> Sequence:
    values = sequence(iterable)
    return Sequence(values.length, values.item, (values,), uses_left=1, reads=reads)


primitive("builtins", "iter", always=True)(lambda iterable: iterator(iterable))


def _use_up(values: Sequence) -> Sequence:
    if not values.uses_left or any(start > values.born for start in current().loops):
        raise Refusal("it uses an iterator or a generator twice", "make a list of it first")
    objects.require_fresh(values)
    values.uses_left = 0
    return dataclasses.replace(values, uses_left=None)


@primitive()
def sequence(value: Any) -> Sequence:
    if isinstance(value, Sequence):
        return value if value.uses_left is None else _use_up(value)
    if method := purity.users_method(value, "iter"):
        return sequence(call(method, value))
    if isinstance(value, Row):
        return Sequence(
            value.array.shape[0], functools.partial(objects.from_pile, value.box, value.array, value.form), (value,)
        )
    if isinstance(value, range):
        return range_(value.start, value.stop, value.step)
    if objects.is_series(value) and (isinstance(value, Array) or value.dtype.kind in "biuf"):
        column = as_array(value)  # its items are Python's numbers
        return Sequence(column.shape[0], lambda k: scalars.cast(column.read((k,)), column.kind, True), (column,))
    if type(value) is np.ndarray and value.ndim:
        return Sequence(len(value), lambda k: call(operator.getitem, value, k), (value,))
    if isinstance(value, Array):
        return Sequence(value.shape[0], functools.partial(_row, value), (value,))
    if is_box(value, list) and value.pile:
        return Sequence(value.contents, functools.partial(_live_pile_item, value, value.contents), (value,))
    if isinstance(value, Iterator):
        raise SideEffect("it uses up an iterator that outlives the call", "make a list of it first")
    if is_box(value, list):
        return Sequence(len(value.contents), functools.partial(_live_item, value, len(value.contents)), (value,))
    if is_box(value, dict):
        items = tuple(value.contents)
    elif isinstance(value, Symbol):
        throw_if(isinstance(value, Scalar), TypeError)
        raise Refusal("it loops over an object that it made", "loop over a list or an array")
    else:
        items = value if isinstance(value, tuple) else fold(tuple, value)
    return Sequence(len(items), functools.partial(pick, items), items if isinstance(value, Box | tuple) else ())


def _live_item(box: Box, length: int, position: Any) -> Any:
    if len(box.contents) != length:
        raise Refusal("it changes the length of a list while it loops over it", "build a second list")
    return pick(box.contents, position)


def _live_pile_item(box: Box, length: Any, position: Any) -> Any:
    assert box.pile
    throw_if(box.contents is not length and scalars.unequal(box.contents, length), None)
    return objects.from_pile(box, as_array(box), box.pile.form, position)


def _row(array: Array, position: Any) -> Any:
    return dtypes.simplest(array.view(array.shape[1:], lambda index: (position, *index)))


@primitive("builtins", "tuple", always=True)
def items_of(value: Any = ()) -> tuple[Any, ...]:
    values = sequence(value)
    if isinstance(values.length, Scalar):
        refusal = Refusal("it unpacks a sequence whose length depends on the parameters", "keep it as an array")
        current().unroll_growing_loops(refusal)
        raise refusal
    return tuple(values.item(k) for k in range(values.length))


def range_(*args: Any) -> Any:
    start, stop, step = map(indexing.integer, (0, *args, 1) if len(args) == 1 else (*args, 1)[:3])

    def item(position: Any) -> Any:
        value = position * step + start
        return scalars.cast(value, "i", python=True) if isinstance(value, Scalar) else value

    return Sequence(indexing.count(start, stop, step), item)


@primitive("numba", "prange", always=True)
@primitive("builtins", "range", always=True)
def _range(*args: Any) -> Any:
    if is_known(args):
        return fold(range, *args)
    values = range_(*args)
    budget.spend_for_user(values.length)
    return values


@primitive("builtins", always=True)
def zip_(*iterables: Any, strict: bool = False) -> Sequence:
    each = tuple(map(sequence, iterables))
    for other in each[1:] if strict else ():
        throw_if(scalars.unequal(other.length, each[0].length), ValueError)
    length = functools.reduce(scalars.minimum, (values.length for values in each))
    return Sequence(length, lambda k: tuple(values.item(k) for values in each), each, uses_left=1)


@primitive("builtins", always=True)
def enumerate_(iterable: Any, start: Any = 0) -> Sequence:
    values = sequence(iterable)
    return zip_(range_(start, start + values.length), values)


@primitive("builtins", always=True)
def reversed_(iterable: Any) -> Sequence:
    if method := purity.users_method(iterable, "reversed"):
        return iterator(call(method, iterable))
    values = sequence(iterable)
    return Sequence(values.length, lambda k: values.item(values.length - 1 - k), (values,), uses_left=1)


def _rearranged(function: Any, count: int | None, *args: Any, **kwargs: Any) -> Sequence:
    """For a function that only rearranges the items of its first ``count`` arguments."""
    iterables = [items_of(iterable) for iterable in args[:count]]
    return iterator(tuple(function(*iterables, *args[len(iterables) :], **kwargs)))


for _name, _count in {"chain": None, "product": None, "combinations": 1, "permutations": 1, "pairwise": 1}.items():
    primitive("itertools", _name)(functools.partial(_rearranged, getattr(itertools, _name), _count))


@rewrite("builtins", always=True)
def map_(function: Any, *iterables: Any) -> Any:
    for items in zip(*iterables, strict=False):
        yield function(*items)


@primitive("builtins", always=True)
def list_(iterable: Any = ()) -> Any:
    values = sequence(iterable)
    if isinstance(values.length, int) and (is_known(iterable) or values.length <= _SHORT_LIST):
        return new_list(items_of(values))
    return call(_gather, values)


def _gather(values: Any) -> list[Any]:
    return [item for item in values]  # noqa: C416 - this is what list means


@primitive("builtins", "list.pop", always=True)
def _pop_item(box: Any, position: int = -1) -> Any:
    items = list(items_of(own(box)))
    value = items.pop(indexing.checked(position, len(items)))
    box.replace(tuple(items))
    return value


@rewrite("builtins", "list.insert", always=True)
def _insert(items: Any, position: int, value: Any) -> None:
    items[position:position] = [value]


@primitive("builtins")
def len_(value: Any) -> Any:
    method = purity.users_method(value, "len")
    length = indexing.integer(call(method, value)) if method else sequence(value).length
    return scalars.cast(length, "i", python=True) if isinstance(length, Scalar) else length


@primitive("builtins")
def slice_(*args: Any) -> slice:
    return slice(*args)


@primitive("builtins", "list.append", always=True)
def _append(box: Any, item: Any) -> None:
    objects.append(own(box), item)


@primitive("builtins", "list.extend", always=True)
def extend(box: Any, iterable: Any) -> None:
    for item in items_of(iterable):
        objects.append(own(box), item)


def entries(mapping: Any) -> dict[Any, Any]:
    return dict(mapping.contents if is_box(mapping, dict) else mapping)


def key_of(key: Any) -> Any:
    if not is_known(key):
        raise Refusal("a dict's key depends on the parameters", "index an array instead")
    return key


@primitive("builtins", "dict.update", always=True)
def update(box: Any, other: Any = (), **named: Any) -> None:
    mapping = is_box(other, dict) or isinstance(other, Mapping)
    pairs = entries(other).items() if mapping else map(items_of, items_of(other))
    own(box).replace(Entries(box.contents | {key_of(key): value for key, value in pairs} | named))


@primitive("builtins", "dict dict.copy", always=True)
def _dict(*args: Any, **named: Any) -> Box:
    update(box := new_dict(()), *args, **named)
    return box


@primitive("builtins", "dict.get", always=True)
def _get(mapping: Any, key: Any, default: Any = None) -> Any:
    return entries(mapping).get(key_of(key), default)


@primitive("builtins", "dict.pop", always=True)
def _pop(box: Any, key: Any, *default: Any) -> Any:
    rest = Entries(own(box).contents)
    throw_if(key_of(key) not in rest and not default, KeyError)
    value = rest.pop(key, *default)
    box.replace(rest)
    return value


for _view in ("keys", "values", "items"):
    primitive("builtins", f"dict.{_view}", always=True)(lambda mapping, v=_view: tuple(getattr(entries(mapping), v)()))
primitive("builtins", "list.copy", always=True)(lambda items: call(list, items))
primitive("builtins", "tuple.__new__", always=True)(lambda type_, items: objects.retuple(type_, items_of(items)))
primitive("types", "SimpleNamespace", always=True)(
    lambda **named: objects.new_box(types.SimpleNamespace, Entries(named))
)
