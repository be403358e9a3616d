"""Sums, products and the like, as loops that read their operand's elements once."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from hastings.compile.symbolic import arrays, scalars
from hastings.compile.symbolic.arrays import SHORT, Array, Index, Reader, copy, is_fixed, lazy, loop, simplest
from hastings.compile.symbolic.scalars import Scalar, Variable, ref
from hastings.compile.symbolic.trace import code, throw_if

_MOST_FUSED_FACTORS = 12  # each takes a register, and so does its adjoint
_LONGEST_STORED = 2**15  # a longer array and its adjoint would come from main memory
_CHAINS = 4  # sums that a gradient keeps side by side, since each multiply-add takes about so many cycles
_EXTREMES = ("maximum", "minimum")
_STARTS = {"add": 0.0, "multiply": 1.0, "maximum": -np.inf, "minimum": np.inf}


def accumulate(shape: Index, kind: str, start: Any, step: Callable[[Any, Index], Any]) -> Scalar:
    total = Variable(kind)
    total.set(start)
    with loop(shape) as index:
        total.set(step(total.get(), index))
    return total.get()


def _freedom(shape: Index) -> str:
    """A long sum may be reordered, to vectorise along its terms. A short one vectorises along walkers instead."""
    return "" if is_fixed(shape) and np.prod(shape) <= SHORT else "reassoc"


def total(shape: Index, kind: str, term: Callable[[Index], Any]) -> Scalar:
    if kind != "f":
        return accumulate(shape, "i", 0, lambda so_far, index: so_far + term(index))
    flags = _freedom(shape)
    return accumulate(shape, "f", 0, lambda so_far, index: scalars.intrinsic("add", term(index), so_far, flags=flags))


def inner(length: Any, kind: str, factors: Callable[[Any], tuple[Any, Any]], unroll: bool) -> Any:
    """The sum over k of the product of ``factors(k)``."""
    flags = "" if unroll or kind != "f" else _freedom((length,))

    def step(so_far: Any, index: Index) -> Any:
        a, b = factors(index[0])
        return scalars.intrinsic("fmuladd", a, b, so_far, flags=flags) if kind == "f" else a * b + so_far

    chains = _CHAINS if code().partials and isinstance(length, int) and length >= 3 * _CHAINS else 1
    if not unroll and chains == 1:
        return accumulate((length,), kind, 0, step)
    sums: list[Any] = [scalars.cast(0, kind)] * chains
    turns = 0 if unroll else length // chains
    if turns:
        variables = [Variable(kind) for _ in sums]
        for variable in variables:
            variable.set(0)
        with loop((turns,)) as (turn,):
            for k, variable in enumerate(variables):
                variable.set(step(variable.get(), (turn * chains + k,)))
        sums = [variable.get() for variable in variables]
    for k in range(turns * chains, length):
        sums[k % chains] = step(sums[k % chains], (k,))
    return functools.reduce(scalars.add, sums)


def products(length: Any, shape: Index, kind: str, element: Reader, operands: list[Array]) -> Array:
    """An array of sums of ``length`` products.

    A gradient stores it if the factors would crowd the registers of the loop that reads it, unless it is very large.
    """
    array = lazy(shape, kind, element, operands)
    crowded = isinstance(length, int) and length > _MOST_FUSED_FACTORS
    return (
        copy(array) if code().partials and crowded and is_fixed(shape) and 1 < array.size <= _LONGEST_STORED else array
    )


def is_better_across(lengths: Index, shape: Index, kind: str) -> bool:
    """Whether reductions over ``lengths``, one for each element of ``shape``, should advance side by side.

    A length that is known only at run time, such as a number of components, is seldom enough to fill a vector.
    """
    return (
        kind == "f"
        and not is_fixed(lengths)
        and is_fixed(shape)
        and max(shape, default=0) > SHORT
        and not code().partials
    )


def across(name: str, lengths: Index, shape: Index, term: Callable[[Index, Index], Any]) -> Array:
    """The reductions of floats, with the loop over the terms outside that over the results."""
    result = arrays.fill(arrays.empty(shape, "f"), lambda _: _STARTS[name])
    with loop(lengths) as index, loop(shape) as outer:
        pair = result.read(outer), scalars.cast(term(outer, index), "f")
        result.write(outer, scalars.intrinsic(name, *pair) if name in _EXTREMES else getattr(scalars, name)(*pair))
    return result


def _extreme(name: str, shape: Index, kind: str, term: Callable[[Index], Any]) -> Scalar:
    def step(so_far: Any, index: Index) -> Any:
        if kind == "f":
            return scalars.intrinsic(name, so_far, term(index))
        return getattr(scalars, name)(so_far, term(index))

    low, high = {"f": (-np.inf, np.inf), "i": (-(2**63), 2**63 - 1), "b": (False, True)}[kind]
    return accumulate(shape, kind, low if name == "maximum" else high, step)


def reduce(name: str, array: Array, axis: Any = None, keepdims: bool = False) -> Any:
    """``name`` is that of a ufunc: add, multiply, maximum, minimum, logical_and or logical_or."""
    axes = tuple(range(array.ndim)) if axis is None or not array.ndim else normalize_axis_tuple(axis, array.ndim)
    order = [k for k in range(array.ndim) if k not in axes] + sorted(axes)
    lengths = tuple(array.shape[k] for k in sorted(axes))
    kind = {"add": scalars.widest(array.kind, "i"), "maximum": array.kind, "logical_and": "b"}[
        {"multiply": "add", "minimum": "maximum", "logical_or": "logical_and"}.get(name, name)
    ]
    if name in _EXTREMES:
        for length in lengths:
            throw_if(scalars.equal(length, 0), ValueError)

    def read(outer: Index, index: Index) -> Any:
        whole = tuple(position for k, position in enumerate(outer) if not (keepdims and k in axes)) + index
        return Scalar(kind, ref(array.read(tuple(whole[order.index(k)] for k in range(array.ndim))), kind))

    def element(outer: Index) -> Any:
        term = functools.partial(read, outer)
        if name == "add":
            return total(lengths, kind, term)
        if name in _EXTREMES:
            return _extreme(name, lengths, kind, term)
        step = scalars.either if name == "logical_or" else scalars.multiply
        return accumulate(lengths, kind, name != "logical_or", lambda so_far, index: step(so_far, term(index)))

    shape = tuple(1 if k in axes else n for k, n in enumerate(array.shape) if keepdims or k not in axes)
    if is_better_across(lengths, shape, kind):
        return across(name, lengths, shape, read)
    return simplest(lazy(shape, kind, element, [array]))
