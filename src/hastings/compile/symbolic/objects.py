"""Python's objects while a function is followed: lists, dicts and closures that may hold run-time values."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

import numpy as np

from hastings.compile.symbolic import arrays, scalars
from hastings.compile.symbolic.arrays import Array, Buffer, Index, Store
from hastings.compile.symbolic.scalars import Scalar, kind_of
from hastings.compile.symbolic.trace import Refusal, SideEffect, Site, Symbol, current, throw_if

UNBOUND = Symbol()
TEXT = Symbol()  # a string with a run-time value in it, which can serve only as an exception's message


class Entries(dict[Any, Any]):
    """What a boxed dict or object holds. It is replaced, never edited."""


@dataclass(frozen=True)
class Pile:
    """A list of numbers or of equal arrays that is kept in memory, since it grows or is indexed at run time."""

    buffer: Buffer
    kind: str
    item_shape: Index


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


def new_box(type_: type, contents: Any) -> Box:
    trace = current()
    box = Box(type_, trace.site(), trace.tick())
    trace.heap[box] = contents
    if type_ is list and ("pile", box.site) in trace.hints:
        kind, shape = trace.hints["pile", box.site]
        box.pile, trace.heap[box] = Pile(Buffer(kind, None), kind, shape), 0
        for item in contents:
            append(box, item)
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
        raise SideEffect(f"it changes a {type(value).__name__} that outlives the call", "use a local variable")
    return value


def _shape_and_kind(value: Any, heap: dict[Any, Any]) -> tuple[Index, str]:
    if is_box(value, list) and not value.pile:
        value = heap[value]
    if isinstance(value, tuple) and value:
        shapes, kinds = zip(*(_shape_and_kind(item, heap) for item in value), strict=True)
        if len(set(shapes)) == 1:
            return (len(value), *shapes[0]), scalars.widest(*kinds)
    elif kind_of(value):
        return (), kind_of(value)
    elif isinstance(value, Array | np.ndarray) and arrays.is_fixed(value.shape):
        return value.shape, as_array(value).kind
    raise Refusal("a list that grows or is indexed at run time holds unlike things", "use an array")


def hint_pile(box: Box, items: tuple[Any, ...], heap: dict[Any, Any]) -> None:
    shape, kind = _shape_and_kind(items, heap)
    current().hint("pile", box.site, (kind, shape[1:]))


def pile_item(box: Box, item: Any) -> Array:
    """An item on its way into a pile, which keeps a copy of it."""
    assert box.pile
    array = as_array(item)
    if array.shape != box.pile.item_shape:
        raise Refusal("a list that grows or is indexed at run time holds unlike things", "use an array")
    if scalars.widest(array.kind, box.pile.kind) != box.pile.kind:
        current().hint("pile", box.site, (array.kind, array.shape))
    lock(array.store)
    return array


def append(box: Box, item: Any) -> None:
    if not box.pile:
        box.replace((*box.contents, item))
        return
    length, array = box.contents, pile_item(box, item)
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
    for item in held:
        yield from parts(item)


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
        return {"b": bool, "i": int, "f": float}[value.kind] if value.python else scalars.DTYPES[value.kind].type
    if isinstance(value, Box | Thrown):
        return value.type
    if isinstance(value, Symbol) and (not isinstance(value, Array | Generator) or is_labelled(value)):
        raise Refusal("it asks for the type of a run-time object")
    return {Array: np.ndarray, Generator: np.random.Generator}.get(type(value), type(value))


def is_labelled(value: Any) -> bool:
    return isinstance(value, Array) and value.labels is not None


def as_array(value: Any) -> Array:
    """What ``np.asarray`` makes of a value, but with a Series' labels kept."""
    if isinstance(value, Array):
        return value
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    if kind_of(value):
        return arrays.single(value)
    if is_known(value):
        return arrays.from_known(thaw(value))
    if is_box(value, list) and value.pile:
        return value.pile.buffer.array((value.contents, *value.pile.item_shape))
    if isinstance(value, tuple) or is_box(value, list):
        return _stack([as_array(item) for item in (value if isinstance(value, tuple) else value.contents)])
    raise Refusal("something other than numbers is used as an array")


def _stack(rows: list[Array]) -> Array:
    throw_if(any(row.ndim != rows[0].ndim for row in rows), ValueError)
    shape = rows[0].shape
    for row in rows:
        shape = tuple(map(arrays.same_length, shape, row.shape))
    result = arrays.empty((len(rows), *shape), scalars.widest(*(row.kind for row in rows)))
    for k, row in enumerate(rows):
        with arrays.loop(shape) as index:
            result.write((k, *index), scalars.as_datum(row.read(index)))
    return result
