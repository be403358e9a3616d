"""The getting and setting of items, and the test for one."""

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from hastings.compile.library import series
from hastings.compile.library.calls import call, fold
from hastings.compile.library.containers import entries, items_of, key_of, pick, sequence
from hastings.compile.library.purity import users_method
from hastings.compile.library.rules import primitive
from hastings.compile.symbolic import indexing, objects, scalars
from hastings.compile.symbolic.arrays import Array, is_pandas
from hastings.compile.symbolic.objects import (
    Box,
    Entries,
    Row,
    Sequence,
    as_array,
    is_box,
    is_known,
    is_labelled,
    is_list,
    is_series,
    new_list,
)
from hastings.compile.symbolic.scalars import Scalar, kind_of
from hastings.compile.symbolic.trace import Refusal, Symbol, current, throw_if


def _from_container(owner: Any, key: Any) -> Any:
    """Of a tuple, a list or a dict."""
    if is_box(owner, dict) or isinstance(owner, Mapping):
        table = entries(owner)
        missing = None if hasattr(owner, "__missing__") else KeyError
        if isinstance(key, Scalar) and all(map(kind_of, table)):
            matches = call(np.equal, tuple(table), key)
            throw_if(scalars.negate(call(np.any, matches)), missing)
            return pick(tuple(table.values()), call(np.argmax, matches))
        throw_if(key_of(key) not in table, missing)
        return table[key]
    if method := users_method(key, "index"):
        key = call(method, key)
    values = sequence(owner)
    if not isinstance(key, slice):
        return values.item(indexing.checked(key, values.length))
    if not is_known(key) or isinstance(values.length, Scalar):
        start, step, length = indexing.span(key, values.length)
        return call(list, Sequence(length, lambda k: values.item(k * step + start), (values,)))
    items = items_of(owner)[key]
    return items if isinstance(owner, tuple) else new_list(items)


def _set_in_pile(owner: Box | Row, key: Any, value: Any) -> None:
    box, array = owner.box if isinstance(owner, Row) else owner, as_array(owner)
    assert box.pile
    if array.ndim > 1 and array.store in objects.in_use():
        raise Refusal("it replaces an item of a list while that, or another, is in use", "use a 2-D array")
    item = objects.pile_item(box, value, len(box.pile.item_shape) + 1 - array.ndim)
    indexing.put(array, (indexing.integer(key),), item)
    box.replace(box.contents)


def _set_in_box(box: Box, key: Any, value: Any) -> None:
    if box.type is dict:
        box.replace(Entries(box.contents | {key_of(key): value}))
    elif box.type is not list:
        raise Refusal(f"a {box.type.__name__} has no items to set")
    elif box.pile:
        _set_in_pile(box, key, value)
    elif isinstance(key, Scalar):
        objects.hint_pile(box, (*box.contents, value), current().heap)
    else:
        items = list(box.contents)
        if isinstance(key, slice):
            items[key] = items_of(value)
        else:
            items[indexing.checked(key, len(items))] = value
        box.replace(tuple(items))


def _keys(key: Any) -> tuple[Any, ...]:
    def plain(part: Any) -> Any:
        if is_list(part) or isinstance(part, tuple | range) or is_series(part):
            return call(np.asarray, part)
        method = users_method(part, "index")
        return call(method, part) if method else part

    keys = tuple(map(plain, key if isinstance(key, tuple) else (key,)))
    return tuple(part[()] if isinstance(part, np.ndarray) and not part.ndim else part for part in keys)


@primitive("operator", "getitem", always=True)
def _get_item(owner: Any, key: Any) -> Any:
    if method := users_method(owner, "getitem"):
        return call(method, owner, key)
    if users_method(owner, "missing") or getattr(owner, "default_factory", None):
        return _from_container(owner, key)
    if not isinstance(owner, Symbol) and is_known(key) and not isinstance(owner, tuple):
        if type(owner) is list and isinstance(key, slice):
            return objects.new_list(owner[key])
        return fold(operator.getitem, owner, key) if isinstance(owner, np.ndarray) else fold(lambda k: owner[k], key)
    if isinstance(owner, tuple | list | range | Mapping | Box | Row):
        return _from_container(owner, key)
    if isinstance(owner, series.Positions):
        return series.get(owner.series, key, by_position=True)
    if type(owner).__name__ == "_iLocIndexer":
        if is_series(owner.obj):
            return series.get(as_array(owner.obj), key, by_position=True)
        if isinstance(key, tuple) and all(map(kind_of, key)) and owner.obj.dtypes.nunique() == 1:
            owner = owner.obj.to_numpy()
    if owner is np.r_ or owner is np.c_:
        return _join(owner, key if isinstance(key, tuple) else (key,))
    if is_pandas(owner, "DataFrame"):
        raise Refusal("it indexes a whole DataFrame by the parameters", "use .to_numpy()")
    throw_if(isinstance(owner, Scalar) and owner.python, TypeError)
    array = as_array(owner)
    return series.get(array, key, by_position=False) if is_labelled(array) else indexing.get(array, _keys(key))


def _join(joiner: Any, pieces: tuple[Any, ...]) -> Any:
    dtype = call(np.result_type, *(piece if kind_of(piece) else call(np.asarray, piece) for piece in pieces))
    given = [call(np.array, piece, dtype, ndmin=1) for piece in pieces]
    if joiner is np.c_:
        given = [call(np.expand_dims, each, 1) if each.ndim == 1 else each for each in given]
    return call(np.concatenate, tuple(given), 0 if joiner is np.r_ else -1)


@primitive("operator", "setitem", always=True)
def _set_item(owner: Any, key: Any, value: Any) -> None:
    if isinstance(owner, Box) and (method := users_method(owner, "setitem")):
        call(method, owner, key, value)
    elif is_labelled(owner):
        raise Refusal("it writes into a Series", "use .to_numpy()")
    elif isinstance(owner, Array | np.ndarray | Scalar):
        indexing.put(as_array(owner), _keys(key), as_array(value))
    elif isinstance(owner, Row):
        _set_in_pile(owner, key, value)
    else:
        _set_in_box(objects.own(owner), key, value)


@primitive("operator", "contains")
def _contains(container: Any, value: Any) -> Any:
    if method := users_method(container, "contains"):
        return call(method, container, value)
    if is_series(container) or is_pandas(container, "DataFrame") or isinstance(container, str):
        raise Refusal(f"it looks for something in a {objects.type_of(container).__name__}", "use an array or a tuple")
    if isinstance(container, Array | np.ndarray):
        return call(np.any, call(operator.eq, container, value))
    if objects.is_box(container, dict) and is_known(value):
        return objects.thaw(value) in container.contents
    return call(_search, container, value)


def _search(container: Any, value: Any) -> bool:
    for item in container:  # noqa: SIM110 - this is compiled, and needs no generator
        if matches(item, value):
            return True
    return False


@primitive()
def matches(a: Any, b: Any) -> Any:
    """How Python compares the items of containers: a thing equals itself, even if it is NaN."""
    if a is b:
        return True
    if kind_of(a) == kind_of(b) == "f":
        throw_if(scalars.unequal(a, a) & scalars.unequal(b, b), None)
    return call(operator.eq, a, b)
