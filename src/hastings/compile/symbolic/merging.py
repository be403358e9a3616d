"""Where paths meet: one value that stands for whichever of several arrived.

Numbers pass through a variable. Arrays, and lists that are not the same list on every path, are copied.
"""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hastings.compile.symbolic import arrays, dtypes, objects, scalars
from hastings.compile.symbolic.arrays import Array, Buffer
from hastings.compile.symbolic.objects import Box, Entries, Thrown, as_array
from hastings.compile.symbolic.scalars import Variable, kind_of
from hastings.compile.symbolic.trace import Refusal, current

Heap = dict[Any, Any]
Sample = tuple[Any, Heap]
Layout = tuple[Any, ...] | None  # what the values have in common; None if they are all the same


class Clash(Refusal):
    def __init__(self) -> None:
        super().__init__("a variable holds unlike things from one turn of a loop to the next", "keep its type fixed")


def _same(a: Any, b: Any) -> bool:
    return a is b or (type(a) is type(b) and isinstance(a, int | float | str | range | Thrown) and repr(a) == repr(b))


def layout_of(samples: list[Sample]) -> Layout:
    values = [value for value, _ in samples]
    first = values[0]
    if all(_same(first, value) for value in values):
        return None
    if all(map(kind_of, values)):
        return "number", scalars.widest(*map(kind_of, values)), frozenset().union(*map(dtypes.types_of, values))
    if all(type(value) is type(first) for value in values):
        if isinstance(first, tuple) and all(len(value) == len(first) for value in values):
            return "items", [layout_of([(value[k], heap) for value, heap in samples]) for k in range(len(first))]
        if isinstance(first, Entries) and all(list(value) == list(first) for value in values):
            return "items", [layout_of([(value[key], heap) for value, heap in samples]) for key in first]
        if isinstance(first, Box) and all(value.type is first.type and not value.pile for value in values):
            return "box", layout_of([(heap[value], heap) for value, heap in samples])
    if not all(isinstance(v, Array) or (type(v) is np.ndarray and v.dtype.kind in "biuf") for v in values):
        raise Clash
    if len({(value.ndim, id(getattr(value, "labels", None))) for value in values}) > 1:
        raise Clash
    each = {dtypes.dtype_of(value) for value in values}
    if len(each) > 1 and any(map(dtypes.wraps, each)):
        raise Clash
    lengths = zip(*(value.shape for value in values), strict=True)
    shape = tuple(each[0] if arrays.is_fixed(each) and len(set(each)) == 1 else None for each in lengths)
    return "array", np.result_type(*each), shape


def identity(value: Any) -> Any:
    """What two names for one mutable thing have in common."""
    if isinstance(value, np.ndarray):
        return id(arrays.owner(value))
    return value.store if isinstance(value, Array) else value if isinstance(value, Box) else None


@dataclass(frozen=True)
class Channel:
    """``send(value, names)`` reads the value, and gives the step that then writes it. So values can swap places.

    ``names`` counts the names that each mutable thing has on the sending path.
    """

    send: Callable[[Any, Counter[Any]], list[Callable[[], Any]]]
    receive: Callable[[], Any]


def open_channel(layout: Layout, example: Any, heap: Heap, in_loop: bool) -> Channel:
    match layout:
        case "number", kind, types:
            return _number_channel(kind, types)
        case "array", dtype, shape:
            return _array_channel(dtype, shape, getattr(example, "labels", None), in_loop)
        case "items", layouts:
            pairs = zip(layouts, _items(example), strict=True)
            return _items_channel([open_channel(each, item, heap, in_loop) for each, item in pairs], example)
        case "box", inner:
            return _box_channel(open_channel(inner, heap[example], heap, in_loop), example.type)
    return Channel(lambda value, names: [], lambda: example)


def _number_channel(kind: str, types: dtypes.Types) -> Channel:
    variable = Variable(kind)
    return Channel(
        lambda value, _: [lambda: variable.set(scalars.as_datum(value))],
        lambda: dtypes.typed_as(variable.get(), types, kind),
    )


def _items(value: Any) -> Any:
    return value.values() if isinstance(value, Entries) else value


def _items_channel(channels: list[Channel], example: Any) -> Channel:
    def send(value: Any, names: Counter[Any]) -> list[Callable[[], Any]]:
        return [step for c, item in zip(channels, _items(value), strict=True) for step in c.send(item, names)]

    def receive() -> Any:
        items = [channel.receive() for channel in channels]
        if isinstance(example, Entries):
            return Entries(zip(example, items, strict=True))
        return objects.retuple(type(example), items)

    return Channel(send, receive)


def _box_channel(inner: Channel, type_: type) -> Channel:
    box = Box(type_, current().site(), current().tick())

    def send(value: Box, names: Counter[Any]) -> list[Callable[[], Any]]:
        if names[value] > 1 or value.locked:
            objects.lock(value)
            objects.lock(box)
        return inner.send(value.contents, names)

    def receive() -> Box:
        current().heap[box] = inner.receive()
        return box

    return Channel(send, receive)


def _array_channel(dtype: np.dtype, shape: tuple[Any, ...], labels: Any, in_loop: bool) -> Channel:
    buffer = Buffer(dtypes.kind_for(dtype), None if None in shape else math.prod(shape))
    lengths = {axis: Variable("i") for axis, length in enumerate(shape) if length is None}

    def send(value: Any, names: Counter[Any]) -> list[Callable[[], Any]]:
        array = as_array(value)
        if names[identity(value)] > 1 or array.store.external or array.store.locked:
            objects.lock(array.store)
            objects.lock(buffer.store)
        array = arrays.copy(array) if in_loop else array

        def write() -> None:
            arrays.fill(buffer.reserve(array.shape), array.read)
            for axis, variable in lengths.items():
                variable.set(array.shape[axis])

        return [write]

    def receive() -> Any:
        array = buffer.array(tuple(lengths[axis].get() if n is None else n for axis, n in enumerate(shape)))
        array.labels = labels
        return dtypes.simplest(dtypes.mark(array, dtype))

    return Channel(send, receive)
