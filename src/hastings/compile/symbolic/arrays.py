"""Run-time arrays. An array is a function from an index to a number, so a chain of them fuses into one loop."""

import contextlib
import functools
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hastings.compile.ir.form import Memory
from hastings.compile.symbolic import scalars
from hastings.compile.symbolic.scalars import DTYPES, Scalar, Variable, kind_of, ref
from hastings.compile.symbolic.trace import Refusal, SideEffect, Site, Symbol, code, current, throw_if

Index = tuple[Any, ...]  # known or run-time integers; a shape is one too
Reader = Callable[[Index], Any]

_CHEAP = 12  # an element that takes less work than this is computed again rather than stored
_HEAVY = 30
_MOST_FUSED = 64  # arrays in one expression, which is read by recursion
SHORT = 16  # so few turns of a loop are written out
_DATA = SideEffect("it changes an array that outlives the call", "work on a copy: a = a.copy()")


@dataclass(eq=False)
class Store:
    """What an array and its views share. Times are ticks of the pass."""

    site: Site | None = None  # where to hint that it needs memory; None if it has memory, or can never have it
    sources: frozenset["Store"] = frozenset()  # the stores that its elements are computed from
    locked: Refusal | None = None  # why it must not be written
    external: bool = False  # whether the caller can see it
    repeated: bool = False  # whether each element is read many times
    born: int = field(default_factory=lambda: current().tick())
    written: int = 0

    def touch(self) -> None:
        """Note a write."""
        if self.locked:
            raise type(self.locked)(self.locked.what, self.locked.advice)
        if self.site:
            current().hint("store", self.site)
        self.written = current().tick()


@dataclass(eq=False)
class Array(Symbol):
    shape: Index
    kind: str
    read: Reader
    store: Store
    write: Callable[[Index, Any], None] = lambda index, value: None  # the pass is stale where this default is used
    flat: "Array | None" = None  # the same memory in one dimension, if it is contiguous
    labels: Any = None  # the index, if Python would have a pandas Series here

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Any:
        return math.prod(self.shape)

    def view(self, shape: Index, locate: Callable[[Index], Index]) -> "Array":
        return Array(
            shape, self.kind, lambda i: self.read(locate(i)), self.store, lambda i, v: self.write(locate(i), v)
        )

    def reads(self, store: Store) -> bool:
        return store is self.store or store in self.store.sources


def is_fixed(shape: Iterable[Any]) -> bool:
    return not any(isinstance(length, Scalar) for length in shape)


@contextlib.contextmanager
def loop(shape: Index) -> Iterator[Index]:
    """Run the body at every index of a shape, in row-major order."""
    if not shape:
        yield ()
        return
    out, counter = code(), Variable("i")
    counter.set(0)
    out.jump(head := out.new_block())
    out.block = head
    out.work += 2 * _CHEAP
    position = counter.get()
    _, done = out.branch((position < shape[0]).ref)
    work, blocks = out.work, out.block_count
    with loop(shape[1:]) as rest:
        yield (position, *rest)
    counter.set(Scalar("i", out.apply("add", position.ref, 1, detail="nuw nsw")))
    straight = out.block_count == blocks
    out.jump(head, _advice(shape[0], out.work - work) if straight else "")
    out.block = done


def _advice(length: Any, work: int) -> str:
    """For an innermost loop. LLVM's own limits are too low for a body with an inlined exp or log."""
    if isinstance(length, int) and length <= SHORT and length * work <= 1000:
        return "unroll"  # the loop over walkers vectorises only if it has no loop inside
    if work > _HEAVY and (isinstance(length, Scalar) or length >= 64):
        return "interleave"  # spilling registers costs less than waiting for each turn
    return "vectorise"


def offset(index: Index, shape: Index) -> Any:
    return functools.reduce(lambda at, k: at * shape[k] + index[k], range(1, len(shape)), index[0]) if shape else 0


def in_memory(memory: Memory, shape: Index, store: Store) -> Array:
    """A contiguous array."""
    kind = memory.kind

    def read(index: Index) -> Scalar:
        return Scalar(kind, code().load(memory, ref(index[0], "i")))

    def write(index: Index, number: Any) -> None:
        code().store(memory, ref(index[0], "i"), ref(number, kind))

    flat = Array((math.prod(shape),), kind, read, store, write)
    return replace(flat.view(shape, lambda index: (offset(index, shape),)), flat=flat)


class Buffer:
    """Memory that belongs to one place in the code, and is used again each time that place is reached."""

    def __init__(self, kind: str, size: Any) -> None:
        self.memory, self.store = code().new_memory(kind, size), Store()

    def reserve(self, shape: Index) -> Array:
        if self.memory.size is None:
            throw_if(math.prod(shape, start=1.0) > 2.0**50, None)
            throw_if(scalars.negate(scalars.emit("reserve", "b", ref(math.prod(shape), "i"), detail=self.memory)), None)
        return self.array(shape)

    def array(self, shape: Index) -> Array:
        return in_memory(self.memory, shape, self.store)


def empty(shape: Index, kind: str) -> Array:
    buffer = Buffer(kind, math.prod(shape))
    code().emit("fresh", "", detail=buffer.memory)
    return buffer.reserve(shape)


def fill(target: Array, read: Reader) -> Array:
    with loop(target.shape) as index:
        target.write(index, read(index))
    return target


def copy(array: Array) -> Array:
    return fill(empty(array.shape, array.kind), array.read)


def lazy(shape: Index, kind: str, element: Reader, operands: Iterable[Array] = ()) -> Array:
    """A new array whose elements are computed where they are used, as long as that is right and no slower."""
    trace = current()
    site = trace.site()
    store = Store(site, frozenset().union(*({a.store, *a.store.sources} for a in operands)))
    if ("store", site) in trace.hints or len(store.sources) > _MOST_FUSED:
        return fill(empty(shape, kind), element)
    seen: dict[Any, Any] = {}

    def read(index: Index) -> Any:
        key = (trace.code.block, *(ref(position, "i") for position in index))
        if key in seen:
            return seen[key]
        overwritten = any(source.written > store.born for source in store.sources)
        in_later_loop = bool(trace.loops) and trace.loops[-1] > store.born
        wasteful = store.repeated or seen.get("work", 0) > _CHEAP
        muted, before = trace.muted, trace.code.work
        if (overwritten or in_later_loop or wasteful) and not muted:
            trace.hint("store", site)
            trace.muted = bool(seen)  # once this array is stored, its operands are not read a second time
        seen[key] = value = scalars.cast(element(index), kind)
        seen["work"], trace.muted = trace.code.work - before, muted
        return value

    return Array(shape, kind, read, store)


def single(number: Any) -> Array:
    return Array((), kind_of(number), lambda _: number, Store(locked=Refusal("it writes into a single number")))


def simplest(array: Array) -> Any:
    """An array with no dimensions counts as a number."""
    return array if array.shape else scalars.cast(array.read(()), array.kind)


def owner(array: np.ndarray) -> np.ndarray:
    return owner(array.base) if isinstance(array.base, np.ndarray) else array


def made_at(array: np.ndarray) -> Site | None:
    """Where the function made a known array. None if the array outlives the call."""
    return current().made_at.get(id(owner(array)), (None, None))[1]


def is_pandas(value: Any, *classes: str) -> bool:
    return "pandas" in sys.modules and isinstance(value, tuple(getattr(sys.modules["pandas"], c) for c in classes))


def from_known(value: Any) -> Array:
    """Data, which the compiled code reads through the table."""
    trace = current()
    if id(value) in trace.known_arrays:
        return trace.known_arrays[id(value)][1]
    plain = type(value) in (np.ndarray, np.memmap) or isinstance(value, list | tuple | range)
    if not plain and not is_pandas(value, "Series", "DataFrame", "Index"):
        raise Refusal(f"it computes with a {type(value).__name__}", "pass the numbers in as a plain NumPy array")
    data = np.asarray(value)
    kind = data.dtype.kind.replace("u", "i")
    if kind not in DTYPES:
        raise Refusal(f"it computes with an array of {data.dtype}", "use real numbers")
    site = made_at(data)
    data = np.require(data, DTYPES[kind], ["C", "A"])
    store = Store(site, locked=None if site else _DATA, external=not site)
    array = in_memory(trace.code.data_memory(data), data.shape, store)
    array.labels = value.index if is_pandas(value, "Series") else None
    trace.known_arrays[id(value)] = value, array
    return array


def adopt(result: Any) -> Any:
    """Take note of arrays that a call on known values has just made. One that is written later needs memory."""
    if type(result) is tuple:
        return tuple(map(adopt, result))
    trace = current()
    if type(result) is not np.ndarray or not result.flags.writeable or id(owner(result)) in trace.made_at:
        return result
    site = trace.site()
    if ("store", site) not in trace.hints:
        trace.made_at[id(owner(result))] = owner(result), site
        return result
    data = from_known(result)
    return fill(empty(data.shape, data.kind), data.read if result.any() else lambda _: 0)


def same_length(a: Any, b: Any) -> Any:
    """Where run-time lengths differ, Python decides: one of them might be 1, and broadcast."""
    if a is not b:
        throw_if(scalars.unequal(a, b), ValueError if is_fixed((a, b)) else None)
    return b if isinstance(a, Scalar) else a


def broadcast_shapes(*shapes: Index) -> Index:
    result = []
    for axis in range(-max(map(len, shapes), default=0), 0):
        lengths = [shape[axis] for shape in shapes if len(shape) >= -axis and shape[axis] != 1]
        result.append(functools.reduce(same_length, lengths) if lengths else 1)
    return tuple(result)


def broadcast_to(array: Array, shape: Index) -> Array:
    extra = len(shape) - array.ndim
    throw_if(any(length != 1 for length in array.shape[: max(-extra, 0)]), ValueError)
    lengths = [array.shape[k - extra] if k >= extra else 1 for k in range(len(shape))]
    for have, want in zip(lengths, shape, strict=True):
        if have != 1:
            same_length(have, want)
        elif want != 1:
            array.store.repeated = True
    return array.view(shape, lambda i: tuple(0 if n == 1 else i[k + extra] for k, n in enumerate(array.shape)))


def reshape(array: Array, shape: Index) -> Array:
    def unravel(index: Index) -> Index:
        rest, positions = index[0], []
        for length in array.shape[:0:-1]:
            positions.append(scalars.residue(rest, length))
            rest = scalars.quotient(rest, length)
        return (rest, *positions[::-1]) if array.shape else ()

    flat = array.flat if array.flat is not None else array.view((array.size,), unravel)
    result = replace(flat.view(shape, lambda index: (offset(index, shape),)), flat=flat)
    if array.flat is None and array.ndim > 1 and not array.store.site:
        result.write = flat.write = _ambiguous_write
    return result


def _ambiguous_write(_index: Index, _value: Any) -> None:
    raise Refusal("it edits a reshaped view, which NumPy may or may not have copied", "edit a copy")


def transpose(array: Array, axes: Iterable[int]) -> Array:
    order = list(axes)
    shape = tuple(array.shape[axis] for axis in order)
    return array.view(shape, lambda index: tuple(index[order.index(axis)] for axis in range(array.ndim)))


def assign(target: Array, value: Array) -> None:
    value = copy(value) if value.reads(target.store) else value
    fill(target, broadcast_to(value, target.shape).read)
    target.store.touch()
