"""Python's control flow, containers and objects mean what they mean in Python."""

import copy
import functools
import itertools
import math
import operator
import warnings
from collections import namedtuple
from dataclasses import dataclass
from types import SimpleNamespace

import numba
import numpy as np
import pytest
from compile.blocks import assert_agrees

POINTS = np.random.default_rng(0).normal(size=(9, 3))
DATA = np.linspace(-2, 2, 50)
RECORDS = [{"time": float(k), "count": k % 3} for k in range(40)]
RAGGED = [np.arange(k) for k in range(12)]
CASES = []
case = CASES.append


@case
def branches(x):
    a, b, c = x
    if a > 0 and not b > 0:
        kind = 1
    elif -1 < a < c or b > 1:
        kind = 2.5
    elif a <= 0 or b > 0:
        kind = a if c > 0 else b
    return kind, (a > 0 and b) or c, a is None, a in (b, a), 3 not in [b, c]


@case
def loops_with_exits(x):
    total, n = 0, 0
    for k, value in enumerate(DATA):
        if value < x[0]:
            continue
        if value > x[1] + 2:
            break
        total += k * value
    else:
        total = -total
    while n < 100:
        n += 1
        if n % 3 == 0:
            continue
        if n * abs(x[2]) > 5:
            return total, n, value
    return total, -1, value


@case
def first_turn_differs(x):
    best = None
    for k in range(20):
        for j in range(k):
            value = math.sin(x[0] * k + j)
            if best is None or value > best:
                best = value
    return best


@case
def lists_that_grow(x):
    kept, rows, table = [], [x], [0.0] * 30
    for value in DATA:
        if value > x[0]:
            kept.append(value * x[1])
        rows.append(rows[-1] * 0.9 + value)
    for k in range(1, 30):
        table[k] = table[k - 1] + x[2]
    return len(kept), sum(kept), np.array(rows), table


@case
def comprehensions(x):
    named = {f"p{k}": value for k, value in enumerate(x)}
    first, *rest = x
    return (
        sum((value - first) ** 2 for value in DATA),
        [a * b for a, b in zip(rest, reversed(rest), strict=True)],
        np.sum([[named["p1"] * i * j for i in range(3)] for j in range(12)]),
        all(value > -1 for value in named.values()),
        any(v > 1 for v in x),
        list(map(abs, x)),
        [x[i] * x[j] for i, j in itertools.combinations(range(3), 2)],
    )


@case
def data_in_containers(x):
    total = sum(record["time"] * x[record["count"]] for record in RECORDS)
    for group in RAGGED:
        total += np.sum(group * x[0])
    return total + (1.5, 2, 3)[int(x[0] > 0)] + {0: 1.0, 1: 7.0}[int(x[1] > 0)]


@case
def builtins(x):
    a, b, _ = x
    return (
        *(min(x), max(a, b, 0), round(a), round(b, 1), int(a * 3), float(b), bool(a > 0), divmod(a, 0.3), pow(a, 2)),
        *(sorted(x), math.prod(x), functools.reduce(operator.sub, x), math.fsum(x), max(x, key=abs), len(x)),
        *(isinstance(x, np.ndarray), isinstance(a, float), hasattr(a, "__len__"), (float(a) > 0) + (float(b) > 0)),
    )


@case
def math_module(x):
    a, n = abs(x[0]), int(abs(x[1]) * 5)
    return (
        *(math.log(a, 2), math.lgamma(a), math.gamma(a), math.erf(a), math.erfc(a), math.pow(a, x[1]), math.atan(a)),
        *(math.floor(x[2]), math.ceil(x[2]), math.factorial(n), math.comb(12, n), math.hypot(a, 1), math.isnan(a)),
        *(n // -2, -n % 3, 2**-n, 1 << n, n / 4, (-1) ** n),
    )


def checked_root(value):
    if value < 0:
        raise ValueError(f"{value:.2f} is negative")
    if value >= 1:
        raise AssertionError("too large: " + str(value))
    return math.sqrt(value)


@case
def exceptions(x):
    results = []
    for value in x:
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                root = checked_root(value)
        except (KeyError, ValueError):
            root = -1
        except AssertionError:
            root = -2
        else:
            root += 1
        finally:
            results.append(value)
        results.append(root)
    try:
        return results, math.exp(1000 * x[0]), 1 / int(x[1]), DATA[int(40 * x[2])]
    except ArithmeticError:
        return results, 0, 0, 1
    except IndexError:
        return results, 0, 0, 2


def model_or_none(x):
    if x[0] > 0:
        return None
    return x * 2 if x[1] > 0 else 1.0


@case
def unlike_results(x):
    model = model_or_none(x)
    return -np.inf if model is None else np.sum(model)


@case
def keywords_on_paths_that_stay_apart(x):
    model = model_or_none(x)
    return np.sum(x[None], axis=1, keepdims=True), model is None


@case
def loops_that_leave_at_once_or_edit_their_list(x):
    values, total = list(x), 0
    for k, value in enumerate(values):
        values[(k + 1) % 3] += value
        for first in x:
            total += first
            break
    return values, total


@case
def lists_that_are_unpacked(x):
    columns = [DATA**k * x[0] for k in range(12)]
    pieces = []
    for k in range(10):
        for j in range(10):
            pieces.append(x * k + j)
    return np.column_stack(columns), np.concatenate(pieces), max(*[k * x[1] for k in range(11)])


@case
def many_terms(x):
    model = 0
    for name in map(str, range(150)):
        model = model + x * len(name)
    return model


@case
def closures(x):
    total = 0.0

    def add(value, *more, weight=x[0], **named):
        nonlocal total
        total += weight * (value + sum(more) + named.get("extra", 0))

    def countdown(n):
        return x[1] if n == 0 else n * countdown(n - 1)

    for value in DATA:
        add(value, 1, 2)
    functools.partial(add, weight=2)(*x, **{"extra": x[2]})
    return total, countdown(4)


Pair = namedtuple("Pair", "left right")


@dataclass(frozen=True)
class Line:
    slope: float
    intercept: float = 1.0

    @property
    def root(self):
        return -self.intercept / self.slope

    @classmethod
    def through_origin(cls, slope):
        return cls(slope, 0.0)

    def __call__(self, t):
        return self.slope * t + self.intercept


class Shifted(Line):
    def __call__(self, t):
        return super().__call__(t - 1)


@case
def objects(x):
    pair, space, options = Pair(*x[:2]), SimpleNamespace(a=x[0]), copy.deepcopy({"b": [1.0, 2.0]})
    space.a += 1
    options["b"][0] = x[2]
    options.update(zip("cd", x, strict=False))
    line = Shifted(intercept=pair.right, slope=pair[0])
    return line(DATA), line.root, Line.through_origin(x[2])(2), space.a, options["b"], options.pop("d")


@numba.njit
def jitted_helper(x):
    total = 0.0
    for k in numba.prange(len(x)):
        total += x[k] ** 2
    return total


@functools.cache
def remembered(n):
    return np.arange(n)


@case
@np.errstate(all="ignore")
def wrapped_helpers(x):
    from math import cos

    step = np.vectorize(lambda v: cos(v) if v > 0 else 0.0)
    return jitted_helper(x), remembered(3) @ x, step(x), numba_ufunc(x, 2.0)


@numba.vectorize
def numba_ufunc(a, b):
    return a * b if a > 0 else b


@pytest.mark.parametrize("function", CASES)
def test_agrees_with_python(function):
    assert_agrees(function, POINTS)
