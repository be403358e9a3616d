"""Python's objects while a function is followed: lists, dicts and closures that may hold run-time values."""

import functools
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

import numpy as np

from hastings.compile.symbolic import arrays, dtypes, scalars
from hastings.compile.symbolic.arrays import Array, Buffer, Index, Store
from hastings.compile.symbolic.scalars import Scalar, kind_of
from hastings.compile.symbolic.trace import Refusal, SideEffect, Site, Symbol, current, throw_if

UNBOUND = Symbol()
TEXT = Symbol()  # a string with a run-time value in it, which can serve only as an exception's message


class Entries(dict[Any, Any]):
    """What a boxed dict or object holds. It is replaced, never edited."""


# What the items of a pile are. For numbers: their types. For arrays: a dtype. For lists: ``(list, form)``, and for
# tuples: their class and a form for each place.
Form = Any
_UNLIKE = "a list that grows or is indexed at run time holds unlike things", "use an array"


@dataclass(frozen=True)
class Pile:
    """A list of like items that is kept in memory as one array, since it grows or is indexed at run time."""

    buffer: Buffer
    item_shape: Index
    form: Form
    shared: bool  # whether an item may have another name, which an edit of the pile's copy would miss


@dataclass(eq=False)
class Box(Symbol):
    """A list, dict, cell or object that the function made. The heap has its contents, or a pile's length."""

    type: type
    site: Site
    born: int
    pile: Pile | None = None
    locked: Refusal | None = None
    written: int = 0

    @property
    def contents(self) -> Any:
        return current().heap[self]

    def replace(self, contents: Any) -> None:
        if self.locked:
            raise self.locked
        current().heap[self], self.written = contents, current().tick()


@dataclass(eq=False)
class Row(Symbol):
    """A list inside a pile."""

    box: Box
    array: Array
    form: Form  # of its items


@dataclass(eq=False)
class Closure(Symbol):
    code: CodeType
    globals: dict[str, Any]
    cells: tuple[Any, ...] = ()
    defaults: tuple[Any, ...] = ()
    kwdefaults: dict[str, Any] = field(default_factory=dict)


@dataclass(eq=False)
class Bound(Symbol):
    """A function with its first arguments given: a method, or a ``functools.partial``."""

    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any] = field(default_factory=dict)


@dataclass(eq=False)
class Sequence(Symbol):
    """What a loop runs over."""

    length: Any
    item: Callable[[Any], Any]
    holds: tuple[Any, ...] = ()
    born: int = field(default_factory=lambda: current().tick())
    uses_left: int | None = None  # for an iterator, which can be used up
    reads: tuple[Any, ...] = ()  # for a generator that has run early: what must not change while it is in use


@dataclass(frozen=True)
class Thrown(Symbol):
    type: type


@dataclass(eq=False)
class Forks(Symbol):
    """The result of a call whose paths return unlike things. Each goes on alone, from its own block and heap."""

    outcomes: list[tuple[Any, dict[Any, Any], Any]]


@dataclass(eq=False)
class Generator(Symbol):
    """A NumPy ``Generator``: the address of its ``bitgen_t``, and that struct's fields."""

    bitgen: Any
    state: Any
    next_uint64: Any
    next_uint32: Any
    next_double: Any
    written: Any = 0


def new_box(type_: type, contents: Any) -> Box:
    trace = current()
    box = Box(type_, trace.site(), trace.tick())
    trace.heap[box] = contents
    if type_ is list and ("pile", box.site) in trace.hints:
        shape, form, shared = trace.hints["pile", box.site]
        dtype = _dtype_for(form)
        box.pile, trace.heap[box] = Pile(Buffer(dtypes.kind_for(dtype), None), shape, form, shared), 0
        dtypes.mark(as_array(box), dtype)
        for k, item in enumerate(contents):
            append(box, item, contents[:k] if not kind_of(item) else ())
    return box


def new_list(items: Any) -> Box:
    return new_box(list, tuple(items))


def new_dict(entries: Any) -> Box:
    return new_box(dict, Entries(entries))


def is_box(value: Any, type_: type) -> bool:
    return isinstance(value, Box) and value.type is type_


def own(value: Any) -> Box:
    """The value, if the function may change it."""
    if not isinstance(value, Box):
        raise SideEffect(f"it changes a {type(value).__name__} that outlives the call", "use a local variable").about(
            value
        )
    return value


def _describe(value: Any, heap: dict[Any, Any]) -> tuple[Index, Form]:
    if kind_of(value):
        return (), dtypes.types_of(value) | ({float} if kind_of(value) == "f" and dtypes.is_doubtful(value) else set())
    if isinstance(value, Row):
        return value.array.shape, (list, value.form)
    if (isinstance(value, Array) or type(value) is np.ndarray) and arrays.is_fixed(value.shape):
        if not is_labelled(value):
            return value.shape, dtypes.dtype_of(value)
    elif is_box(value, list) and value.pile:
        if isinstance(heap[value], int):
            return (heap[value], *value.pile.item_shape), (list, value.pile.form)
    elif isinstance(items := heap[value] if is_box(value, list) else value, tuple | list) and items:
        shapes, forms = zip(*(_describe(item, heap) for item in items), strict=True)
        if len(set(shapes)) == 1:
            form = (type(value), *forms) if isinstance(value, tuple) else (list, functools.reduce(_common, forms))
            return (len(items), *shapes[0]), form
    raise Refusal(*_UNLIKE)


def _common(a: Form, b: Form) -> Form:
    if isinstance(a, frozenset) and isinstance(b, frozenset):
        return a | b
    if isinstance(a, tuple) and isinstance(b, tuple):
        if a[0] is not b[0]:
            raise Refusal(*_UNLIKE)
        return (a[0], *map(_common, a[1:], b[1:]))
    each = _dtype_for(a), _dtype_for(b)
    if each[0] != each[1] and any(map(dtypes.wraps, each)):
        raise Refusal(*_UNLIKE)
    return np.result_type(*each)


def _dtype_for(form: Form) -> np.dtype:
    if isinstance(form, frozenset):
        return np.result_type(*map(np.dtype, form))
    return np.result_type(*map(_dtype_for, form[1:])) if isinstance(form, tuple) else form


def hint_pile(box: Box, items: tuple[Any, ...], heap: dict[Any, Any]) -> None:
    shape, (_, form) = _describe(list(items), heap)
    current().hint("pile", box.site, (shape[1:], form, False))


def in_use() -> set[Any]:
    """The boxes and stores that some variable can still reach."""
    return set(mutables(tuple(value for frame in current().frames for value in frame.live_values())))


def pile_item(box: Box, item: Any, depth: int = 0, beside: tuple[Any, ...] = ()) -> Array:
    """An item on its way into a pile, or into a list so deep inside one. The pile keeps a copy of it."""
    pile = box.pile
    assert pile
    shape, form = _describe(item, current().heap)
    if shape != pile.item_shape[depth:]:
        raise Refusal(*_UNLIKE)
    for _ in range(depth):
        form = list, form
    held = set(mutables(item)) if shape else set()
    named = bool(held and held & (in_use() | set(mutables(beside))))
    form, shared = _common(pile.form, form), pile.shared or named or (bool(shape) and not isinstance(item, Symbol))
    if (type(form), form, shared) != (type(pile.form), pile.form, pile.shared):
        current().hint("pile", box.site, (pile.item_shape, form, shared))
    array = as_array(item)
    if isinstance(item, np.ndarray):
        lock(array.store)
    for each in held - {box, pile.buffer.store}:
        lock(each)
    return array


def from_pile(box: Box, array: Array, form: Form, position: Any) -> Any:
    """The item at a position along the first axis of a pile, or of a part of one."""
    assert box.pile
    item = array.view(array.shape[1:], lambda index: (position, *index))
    if isinstance(form, frozenset):
        return dtypes.typed_as(item.read(()), form, "f" if int in form and item.kind == "f" else "")
    if box.pile.shared:
        item.write = _shared_write
    if not isinstance(form, tuple):
        return dtypes.narrowed(item, form)
    if form[0] is list:
        return Row(box, item, form[1])
    return retuple(form[0], [from_pile(box, item, each, k) for k, each in enumerate(form[1:])])


def _shared_write(_index: Index, _value: Any) -> None:
    raise Refusal("it edits an array or list that has two names", "edit a copy")


def append(box: Box, item: Any, beside: tuple[Any, ...] = ()) -> None:
    if not box.pile:
        box.replace((*box.contents, item))
        return
    length, array = box.contents, pile_item(box, item, beside=beside)
    whole = box.pile.buffer.reserve((length + 1, *array.shape))
    arrays.fill(whole.view(array.shape, lambda index: (length, *index)), array.read)
    box.replace(length + 1)


def lock(shared: Store | Box) -> None:
    """Forbid writes to something that compiled code has copied, where Python would have had a second name for it."""
    shared.locked = shared.locked or Refusal("it edits an array or list that has two names", "edit a copy")
    if any(shared.born < start < shared.written for start in current().loops):
        raise shared.locked


def parts(value: Any) -> Iterator[Any]:
    """The value and all that it holds, short of the contents of boxes."""
    yield value
    held: Any = ()
    if isinstance(value, tuple):
        held = value
    elif isinstance(value, slice):
        held = value.start, value.stop, value.step
    elif isinstance(value, Entries):
        held = value.values()
    elif isinstance(value, Closure):
        held = *value.cells, *value.defaults, *value.kwdefaults.values()
    elif isinstance(value, Bound):
        held = value.function, *value.args, *value.kwargs.values()
    elif isinstance(value, Sequence):
        held = value.holds
    elif isinstance(value, Row):
        held = value.box, value.array
    for item in held:
        yield from parts(item)


def mutables(value: Any) -> tuple[Any, ...]:
    """The boxes, stores and random generators that can be reached from a value."""
    found: dict[Any, None] = {}
    waiting = [value]
    while waiting:
        for part in parts(waiting.pop()):
            if isinstance(part, Box) and part not in found:
                waiting.append(current().heap.get(part))
            if isinstance(part, Box | Generator | Array):
                found[part.store if isinstance(part, Array) else part] = None
    return tuple(found)


def require_fresh(value: Any) -> None:
    """Refuse if a generator in the value has run early, and Python's would now give something else."""
    for part in parts(value):
        if isinstance(part, Sequence) and any(each.written > part.born for each in part.reads):
            raise Refusal("it changes what a generator reads, while that is in use", "make a list of it first")


def is_known(value: Any) -> bool:
    for part in parts(value):
        if is_box(part, dict) or (is_box(part, list) and not part.pile):
            if not is_known(part.contents):
                return False
        elif isinstance(part, Symbol):
            return False
    return True


def thaw(value: Any) -> Any:
    """The Python object for a known value."""
    if is_box(value, dict):
        return {key: thaw(item) for key, item in value.contents.items()}
    if isinstance(value, Box):
        return [thaw(item) for item in value.contents]
    return retuple(type(value), map(thaw, value)) if isinstance(value, tuple) and _holds_box(value) else value


def _holds_box(value: tuple[Any, ...]) -> bool:
    return any(isinstance(part, Box) for part in parts(value))


def retuple(type_: type[Any], items: Any) -> tuple[Any, ...]:
    return tuple.__new__(type_, items)


def type_of(value: Any) -> type:
    """The type that Python would see."""
    if isinstance(value, Scalar):
        return dtypes.PYTHON_TYPES[value.kind] if value.python else dtypes.dtype_of(value).type
    if isinstance(value, Box | Thrown):
        return value.type
    if is_labelled(value):
        return sys.modules["pandas"].Series
    if isinstance(value, Symbol) and not isinstance(value, Array | Generator | Row):
        raise Refusal("it asks for the type of a run-time object")
    return {Array: np.ndarray, Generator: np.random.Generator, Row: list}.get(type(value), type(value))


def is_labelled(value: Any) -> bool:
    return isinstance(value, Array) and value.labels is not None


def is_series(value: Any) -> bool:
    return is_labelled(value) or arrays.is_pandas(value, "Series")


def is_list(value: Any) -> bool:
    return isinstance(value, list | Row) or is_box(value, list)


def as_array(value: Any) -> Array:
    """What ``np.asarray`` makes of a value, but with a Series' labels kept."""
    if isinstance(value, Array):
        return value
    if type(value) is np.ndarray and not value.ndim:
        value = value[()]
    if kind_of(value):
        dtypes.kind_for(dtype := dtypes.dtype_of(value))
        return dtypes.mark(arrays.single(bool(value) if isinstance(value, np.bool_) else value), dtype)
    if is_known(value):
        return _from_data(thaw(value))
    if isinstance(value, Row):
        return value.array
    if is_box(value, list) and value.pile:
        return value.pile.buffer.array((value.contents, *value.pile.item_shape))
    if isinstance(value, tuple) or is_box(value, list):
        return _stack([as_array(item) for item in (value if isinstance(value, tuple) else value.contents)])
    raise Refusal("something other than numbers is used as an array")


def _from_data(value: Any) -> Array:
    first_time = id(value) not in current().known_arrays
    try:
        array = arrays.from_known(value)
    except Refusal as refusal:
        raise refusal.about(value) from None
    if first_time:
        data = np.asarray(value)
        dtypes.kind_for(data.dtype)
        if not isinstance(getattr(value, "dtype", data.dtype), np.dtype):
            raise Refusal(f"it computes with pandas' {value.dtype}", "convert the column with .astype(float)")
        if data.dtype == np.uint64 and np.any(data >= 2**63):
            raise Refusal("its data hold an integer of 64 bits", "convert them to floats")
        dtypes.mark(array, data.dtype)
    return array


def _stack(rows: list[Array]) -> Array:
    throw_if(any(row.ndim != rows[0].ndim for row in rows), ValueError)
    shape = rows[0].shape
    for row in rows:
        shape = tuple(map(arrays.same_length, shape, row.shape))
    dtype = np.result_type(*{dtypes.dtype_of(row) for row in rows})
    result = arrays.empty((len(rows), *shape), dtypes.kind_for(dtype))
    for k, row in enumerate(rows):
        with arrays.loop(shape) as index:
            result.write((k, *index), scalars.as_datum(row.read(index)))
    return dtypes.mark(result, dtype)
