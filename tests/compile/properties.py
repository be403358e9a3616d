"""Holds a rule to the library that it stands for, on random operands.

A template is an expression. ``«a¦b»`` picks one of its parts, and a capital after ``$`` is an operand:

    S a number, I a small integer, V four numbers, W a number of them that varies, T five in order,
    M a 3 by 4 matrix, Q a 3 by 3 one, P a positive definite one, A any of S, V, W and M.

Each operand is run-time or data, of any real dtype, and may be strided, a list or a Series. Its values have ties,
and at half of the points NaN, infinities and the ends of the integers' ranges.
"""

import collections
import copy
import functools
import itertools
import math
import operator
import random
import re
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from compile.blocks import evaluate
from scipy import integrate, interpolate, linalg, sparse, special, stats

from hastings.compile.call import Call, NotCompiled, Port
from hastings.compile.native import compile_call

CHOICES, TAME = 96, 12  # a point is so many places in the tables, whose first values are tame
_FLOATS = [0.3, 1.7, -0.6, 2.0, 1.0, 0.5, -1.25, 3.0, 0.85, 2.5, -2.0, 0.1]
_FLOATS += [0.0, 0.0, -1.0, 1.0, np.nan, np.inf, -np.inf, -np.inf, 800.0, -800.0, 1e-9, 2.675]


def _integers(dtype):
    low, high = (max(np.iinfo(dtype).min, -(2**31)), min(np.iinfo(dtype).max, 2**31 - 1))
    return [1, 2, 3, 4, 5, 2, 1, 3, 7, 6, 2, 1, 0, 0, 0, high, high - 1, low, max(low, -1), max(low, -3), 9, 20, 100, 1]


TABLES = {
    **{name: np.array(_FLOATS, name) for name in ("float64", "float32")},
    **{name: np.array(_integers(name), name) for name in ("int64", "int32", "int8", "uint8", "uint32")},
    "bool_": np.arange(24) % 3 > 0,
}
_MOST_ATTEMPTS = 30  # to write a function for which Python does not always raise
_ODDS = {"float64": 9, "float32": 3, "int64": 2, "int32": 2, "int8": 1, "uint8": 2, "uint32": 0.5, "bool_": 1}
_CAUGHT = "np.linalg.LinAlgError", "ValueError", "ZeroDivisionError", "OverflowError", "LookupError", "TypeError"
SCOPE = {
    **{module.__name__.split(".")[-1]: module for module in (copy, functools, itertools, math, operator)},
    **{module.__name__.split(".")[-1]: module for module in (integrate, interpolate, linalg, sparse, special, stats)},
    **{"np": np, "pd": pd, "COUNTER": collections.Counter([0, 0, 2]), **TABLES},
    **{f"{name}_column": pd.Series(np.zeros(4, table.dtype), [3, 1, 0, 2]) for name, table in TABLES.items()},
}


def describe(result):
    """A result's numbers, after those of its shape and type. The precision of floats is a matter of rounding."""
    if isinstance(result, tuple | list) and not isinstance(result, np.ndarray):
        return [each for item in result for each in describe(item)]
    if not isinstance(result, np.ndarray | pd.Series) or not result.ndim:
        return [result]
    dtype = 0 if result.dtype.kind == "f" else ord(result.dtype.kind) * result.dtype.itemsize
    return [isinstance(result, pd.Series), dtype, result.ndim, *result.shape, np.asarray(result)]


def padded(result, size):
    pieces = describe(result)
    return [0, *pieces, np.zeros(size - sum([np.size(piece) for piece in pieces]))]


class Writer:
    """Writes the source of a function from a template. If ``plain``, every operand is a run-time float64."""

    def __init__(self, rng, plain):
        self.rng, self.plain, self.lines, self.data, self.used = rng, plain, [], {}, 0
        self.dtypes = set()

    def places(self, count, known):
        if known:
            self.data[name := f"places{len(self.data)}"] = np.array(
                [self.rng.randrange(self.rng.choice([TAME, TAME, TAME, 24])) for _ in range(count)], int
            )
            return name
        self.used += count
        return f"k[{self.used - count}:{self.used}]"

    def operand(self, match):
        rng, letter = self.rng, match[1]
        letter = rng.choice("SVVWMM" if not self.plain else "VM") if letter == "A" else letter
        name = "float64" if self.plain else rng.choices(list(_ODDS), list(_ODDS.values()))[0]
        known = not self.plain and self.used > 0 and rng.random() < 0.35
        pick = (lambda *options: options[0]) if self.plain else (lambda *options: rng.choice(options))
        self.dtypes.add(name)

        def values(count):
            return f"{name}[{self.places(count, known)}]"

        if letter == "I":
            text = pick("int({})", "int({})", "{}", "np.int32({})").format(f"{self.places(1, known)}[0] % 7 - 2")
        elif letter == "S":
            text = values(1) + pick("[0]", "[0].item()")
        elif letter == "W":
            text = f"{values(5)}[: {self.places(1, known)}[0] % 6]"
        elif letter == "T":
            text = f"np.sort({values(5)})"
        elif letter == "V":
            form = pick("", "", "strided", "reversed", "list", "series")
            text = values(8) + "[::2]" if form == "strided" else values(4)
            text = {"reversed": f"{text}[::-1]", "list": f"{text}.tolist()", "series": f"{name}_column + {text}"}.get(
                form, text
            )
        elif letter == "M":
            text = values(12) + pick(".reshape(3, 4)", ".reshape(4, 3).T")
        else:  # which of NaN and infinity LAPACK gives varies with its build, so these are finite and far from singular
            self.dtypes.add(name := pick("float64", "float64", "float32", "int32"))
            text = f"{name}[{self.places(9, known)} % {TAME}].reshape(3, 3)" + pick("", ".T")
            self.lines.append(f"root = {text}")
            text = f"root {'@ root.T ' * (letter == 'P')}+ np.diag({name}[:3] * 0 + 23)"
        self.lines.append(f"v{len(self.lines)} = {text}")
        return f"v{len(self.lines) - 1}"

    def source(self, template):
        while match := re.search("«([^«»]*)»", template):
            parts = match[1].split("¦")
            template = template[: match.start()] + self.rng.choice(parts) + template[match.end() :]
        *steps, result = re.sub(r"\$([A-Z])", self.operand, template).split("; ")
        lines = [*steps, f"return finish(({result}))"]
        if self.rng.random() < 0.5:
            handlers = [f"except {error}: return [{n + 1}, np.zeros(SIZE)]" for n, error in enumerate(_CAUGHT)]
            lines = ["try:", *(f"    {line}" for line in lines), *handlers]
        return "def function(rng, k):\n" + "".join(f"    {line}\n" for line in self.lines + lines)


@dataclass
class Outcome:
    source: str
    verdict: str  # "agrees", "refused", "left to Python", "invalid" (Python always raises) or "WRONG"
    detail: str = ""


def _generator(point):
    return np.random.Generator(np.random.SFC64(point))


def _in_python(function, point):
    try:
        with warnings.catch_warnings(action="ignore"):
            return np.concatenate(
                [np.ravel(np.asarray(piece, float)) for piece in function(_generator(point), point.copy())]
            )
    except Exception as error:
        return error


def trial(template, seed, plain=False, count=40):
    rng, numbers = random.Random(f"{template}{seed}"), np.random.default_rng(seed)
    wild = numbers.random((count, CHOICES)) < np.repeat([0, 0, 0.15, 0.6], count // 4)[:, None]
    points = numbers.integers(TAME, size=wild.shape) + TAME * wild
    for _ in range(_MOST_ATTEMPTS):
        source = (writer := Writer(rng, plain)).source(template)
        exec(source, scope := SCOPE | writer.data | {"finish": lambda result: [0, *describe(result)], "SIZE": 0})
        function = scope["function"]
        if rows := [row for k in points if isinstance(row := _in_python(function, k), np.ndarray) and not row[0]]:
            break
    else:
        return Outcome(source, "invalid")
    size = max(map(len, rows)) - 1
    scope.update(SIZE=size, finish=lambda result: padded(result, size))
    try:
        called = function if "rng" in source.partition("\n")[2] else None
        port = Port(CHOICES, integer=True)
        native = compile_call(Call(called or (lambda k: [function(None, k)]), (port,), size + 1, random=bool(called)))
    except NotCompiled as refusal:
        return Outcome(source, "refused", str(refusal))
    half = writer.dtypes & {"int8", "uint8", "bool_"}  # NumPy takes the logarithm of such a number in float16
    rtol = 3e-3 if half else 1e-4 if "float32" in source else 1e-7
    answered = 0
    for point in points:
        stream = _generator(point).bit_generator.state["state"]["state"][:, None].copy()
        expected, (status, (got,)) = _in_python(function, point), evaluate(native, [point], size + 1, stream)
        if status:
            continue
        answered += 1
        if isinstance(expected, Exception) or not _close(got, expected, rtol):
            lines = "\n".join(line.strip() for line in source.splitlines() if re.match(r" +(v\d|root)", line))
            with warnings.catch_warnings(action="ignore"):
                exec(lines, scope, operands := {"k": point})
            shown = {name: value for name, value in operands.items() if name.startswith("v")}
            return Outcome(source, "WRONG", f"{shown}\nPython   {expected!r}\ncompiled {got!r}")
    return Outcome(source, "agrees" if answered else "left to Python")


def _close(got, expected, rtol):
    scale = min(np.max(np.abs(expected), where=np.isfinite(expected), initial=0), 100)
    return np.allclose(got, expected, rtol, rtol * scale / 10, equal_nan=True)
