"""Special methods, identity and generators mean what they do in Python."""

import copy
import dataclasses
import functools
import math

import numpy as np
import pandas as pd
import pytest
from compile.blocks import assert_agrees, compiled

from hastings.compile.call import NotCompiled

POINTS = np.random.default_rng(0).normal(size=(25, 2))


class Doubled:
    def __set_name__(self, owner, name):
        self.name = f"_{name}"

    def __get__(self, instance, owner):
        return getattr(instance, self.name)

    def __set__(self, instance, value):
        setattr(instance, self.name, 2 * value)


class Span:
    width = Doubled()

    def __init__(self, low, high):
        self.low, self.high, self.width = low, high, high - low

    def __bool__(self):
        return bool(self.low < self.high)

    def __contains__(self, value):
        return self.low < value < self.high

    def __iter__(self):
        yield self.high
        yield self.low

    def __eq__(self, other):
        return NotImplemented if other is None else (self.low > 0) == (other.low > 0)

    def __lt__(self, other):
        return self.high < other

    def __add__(self, other):
        return NotImplemented if isinstance(other, Span) else Span(self.low + other, self.high)

    def __neg__(self):
        return Span(-self.high, -self.low)

    def __float__(self):
        return float(self.high - self.low)

    def __getattr__(self, name):
        return len(name) * self.low

    def __setitem__(self, key, value):
        self.low = key * value

    def __copy__(self):
        return Span(0.0, self.high)

    @functools.cached_property
    def first_low(self):
        return self.low


class Wider(Span):
    def __radd__(self, other):
        return Span(self.low, 7.0)


class Clamped:
    def __init__(self, value):
        self.value = value

    def __setattr__(self, name, value):
        super().__setattr__(name, max(value, 0.0))

    def __len__(self):
        return int(self.value > 1)


@dataclasses.dataclass(frozen=True)
class Pair:
    first: float
    second: float = 1.0


FIXED = Span(-0.5, 0.5)


def uses_a_span(x):
    span = Span(*x)
    before = span.first_low
    span[3] = x[1]
    return before, span.first_low, span.low, span.width, span.missing, copy.copy(span).low, (-span).low, [*span]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: [
            1.0 if Span(*x) else 0.0,
            not Span(*x),
            bool(Clamped(x[0])),
            len(Clamped(x[1])),
            Clamped(x[0]).value,
        ],
        lambda x: [0 in Span(*x), x[0] not in FIXED, math.exp(Span(*x)), float(Span(*x) + 1), 0.5 > Span(*x)],  # noqa: SIM300
        lambda x: [Span(*x) == FIXED, Span(*x) != FIXED, Span(*x) != None, (Span(*x) + Wider(*x)).high],  # noqa: E711
        lambda x: [Pair(x[0]) == Pair(abs(x[0])), Clamped(x[0]) == Clamped(x[0]), callable(Span(*x))],
        uses_a_span,
    ],
)
def test_special_methods(function):
    assert_agrees(function, POINTS)


def test_a_series_skips_nan_and_is_never_aligned():
    column = pd.Series([1.0, np.nan, -2, 3], [3, 2, 1, 0])

    def function(x):
        logs = np.log(column * x[0])
        return (
            logs.copy().sum(),
            logs.cumsum().sum(),
            np.cumsum(logs).max(),
            logs.iloc[1:].mean(),
            logs[column > 0].sum(),
        )

    assert_agrees(function, POINTS)
    other = column.reset_index(drop=True)
    for aligns in (lambda x: (column * x[0])[other > 0].sum(), lambda x: (column * x[0]) @ other):
        with pytest.raises(NotCompiled, match="align"):
            compiled(aligns, POINTS)


def test_any_and_all_stop_at_the_item_that_decides():
    def function(x):
        seen = []
        try:
            found = any(math.log(v) > -1 for v in (abs(x[0]), x[1], *np.linspace(0.1, 0.2, 20)))
        except ValueError:
            found = -1
        return found, all(seen.append(v) or v > 0 for v in x), len(seen)

    assert_agrees(function, POINTS)


def reads_late(x):
    terms = (x[0] * k for k in range(3))
    x[0] = 5
    return sum(terms)


def reads_as_it_goes(x):
    for term in (x[0] + k for k in range(30)):
        x[0] = term
    return x[0]


def sums_twice(x):
    pairs = zip(x, x, strict=True)
    return sum(a * b for a, b in pairs) + sum(a for a, _ in pairs)


def yields_one_array(x):
    def steps():
        state = x.copy()
        for _ in range(3):
            state += 1
            yield state

    return sum(steps())[0]


def asks_for_identity(x):
    value = np.nan if x[0] < 0 else float(x[0])
    return value is np.nan


@pytest.mark.parametrize("function", [reads_late, reads_as_it_goes, sums_twice, yields_one_array, asks_for_identity])
def test_what_compiled_code_cannot_tell_is_refused(function):
    with pytest.raises(NotCompiled, match="generator|same object"):
        compiled(function, POINTS)


def test_an_item_that_a_loop_never_reaches_raises_nothing():
    def function(x):
        try:
            for value in (math.sqrt(v) for v in (1.0, x[0])):
                return value
        except ValueError:
            return -1.0

    status, got = compiled(function, [[1.0, 0], [-1.0, 0]])
    assert (got[0, 0], status) == (1.0, 2)


def test_the_items_of_a_long_list_keep_their_types():
    def function(x):
        table = [[0] * 3 for _ in range(40)]
        pairs = [(k, x[0] * k) for k in range(40)]
        row = int(abs(x[1]) * 5)
        table[row][1] = x[0]
        return table[row] + table[0], x[pairs[row][0] % 2], (pairs[row] * 2)[2]

    assert_agrees(function, POINTS)
