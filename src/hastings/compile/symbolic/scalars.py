"""Run-time numbers, and the instructions on them.

A number has a *kind*: "b", "i" or "f", for a bool, an int64 or a float64. The functions here take run-time and known
numbers alike, and follow NumPy: nothing raises.
"""

import math
import operator
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hastings.compile.symbolic.trace import Refusal, Symbol, code, current

TYPES = {"b": "i1", "i": "i64", "f": "double"}
DTYPES = {"b": np.dtype(bool), "i": np.dtype(np.int64), "f": np.dtype(float)}
_CASTS = {
    "bi": "zext i1 {} to i64",
    "bf": "uitofp i1 {} to double",
    "ib": "icmp ne i64 {}, 0",
    "if": "sitofp i64 {} to double",
    "fb": "fcmp une double {}, 0.0",
    "fi": "call i64 @llvm.fptosi.sat.i64.f64(double {})",
}


def kind_of(value: Any) -> str:
    """The kind of a number, and "" for anything else."""
    if isinstance(value, Scalar):
        return value.kind
    if isinstance(value, bool | np.bool_):
        return "b"
    if isinstance(value, int | np.integer):
        return "i"
    return "f" if isinstance(value, float | np.floating) else ""


def widest(*kinds: str) -> str:
    return max(kinds, key="bif".index)


def is_python(value: Any) -> bool:
    return value.python if isinstance(value, Scalar) else not isinstance(value, np.generic)


def ref(value: Any, kind: str) -> str:
    """The LLVM operand for a number, as the given kind."""
    if isinstance(value, Scalar):
        return value.ref if value.kind == kind else code().let(_CASTS[value.kind + kind].format(value.ref))
    if kind == "f":
        return "0x" + struct.pack(">d", value).hex()
    if kind == "i" and not -(2**63) <= value < 2**63:
        raise Refusal(f"the integer {value} needs more than 64 bits", "write it as a float")
    return str(int(value)) if kind == "i" else str(bool(value)).lower()


def typed(value: Any, kind: str) -> str:
    return f"{TYPES[kind]} {ref(value, kind)}"


def cast(value: Any, kind: str, python: bool = False) -> "Scalar":
    return Scalar(kind, ref(value, kind), python)


def as_datum(value: Any) -> Any:
    """Move a known number into the table, unless it is written in the code."""
    if isinstance(value, Scalar | bool | np.bool_) or id(value) in current().literals or not math.isfinite(value):
        return value
    if kind_of(value) == "i" and abs(int(value)) < 2**63:
        return Scalar("i", code().datum("i64", int(value)), is_python(value))
    return Scalar("f", code().float_datum(value), is_python(value))


def _known(*values: Any) -> bool:
    return not any(isinstance(value, Scalar) for value in values)


def _instruction(fold: Callable[..., Any], **by_kind: str) -> Callable[[Any, Any], Any]:
    """An operation in the narrowest of the listed kinds that holds both operands."""

    def emit(a: Any, b: Any) -> Any:
        if _known(a, b):
            return fold(a, b)
        kind = widest(kind_of(a), kind_of(b), next(iter(by_kind)))
        if kind not in by_kind:
            raise Refusal("a bitwise operator is applied to a float", "put each comparison in parentheses")
        result = "b" if "cmp" in by_kind[kind] else kind
        code().work += 4 * (by_kind[kind] == "fdiv")
        return Scalar(result, code().let(f"{by_kind[kind]} {typed(a, kind)}, {ref(b, kind)}"))

    return emit


add = _instruction(operator.add, b="or", i="add", f="fadd")
subtract = _instruction(operator.sub, i="sub", f="fsub")
multiply = _instruction(operator.mul, b="and", i="mul", f="fmul")
divide = _instruction(np.divide, f="fdiv")
both = _instruction(operator.and_, b="and", i="and")
either = _instruction(operator.or_, b="or", i="or")
differ = _instruction(operator.xor, b="xor", i="xor")
less = _instruction(operator.lt, i="icmp slt", f="fcmp olt")
less_equal = _instruction(operator.le, i="icmp sle", f="fcmp ole")
equal = _instruction(operator.eq, i="icmp eq", f="fcmp oeq")
unequal = _instruction(operator.ne, i="icmp ne", f="fcmp une")
quotient = _instruction(operator.floordiv, i="sdiv")  # these two only for a divisor > 0 and a dividend >= 0
residue = _instruction(operator.mod, i="srem")


def _swapped(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda a, b: function(b, a)


@dataclass(eq=False)
class Scalar(Symbol):
    kind: str
    ref: str
    python: bool = False  # a Python number, not a NumPy one: it raises on division by zero and never wraps

    __array_ufunc__ = None
    __add__ = __radd__ = add
    __mul__ = __rmul__ = multiply
    __and__ = __rand__ = both
    __or__ = __ror__ = either
    __sub__, __rsub__ = subtract, _swapped(subtract)
    __truediv__, __rtruediv__ = divide, _swapped(divide)
    __lt__, __gt__ = less, _swapped(less)
    __le__, __ge__ = less_equal, _swapped(less_equal)

    def __neg__(self) -> "Scalar":
        return Scalar("f", code().let(f"fneg double {self.ref}")) if self.kind == "f" else 0 - self


def truth(value: Any) -> Any:
    return cast(value, "b") if isinstance(value, Scalar) else bool(value)


def negate(value: Any) -> Any:
    return differ(truth(value), True)


def select(condition: Any, a: Any, b: Any) -> Any:
    kind = widest(kind_of(a), kind_of(b))
    if isinstance(condition, Scalar):
        return Scalar(kind, code().let(f"select {typed(condition, 'b')}, {typed(a, kind)}, {typed(b, kind)}"))
    chosen = a if condition else b
    return chosen if kind_of(chosen) == kind else cast(chosen, kind)


def intrinsic(name: str, *values: Any, flags: str = "") -> Scalar:
    """One of LLVM's functions of floats."""
    return Scalar("f", code().call("double", f"llvm.{name}.f64", *(typed(v, "f") for v in values), flags=flags))


def maximum(a: Any, b: Any) -> Any:
    return select(either(b < a, unequal(a, a)), a, b)


def minimum(a: Any, b: Any) -> Any:
    return select(either(a < b, unequal(a, a)), a, b)


def absolute(value: Any) -> Any:
    return intrinsic("fabs", value) if kind_of(value) == "f" else select(value < 0, -value, value)


def overflowing(name: str, a: Any, b: Any) -> tuple[Scalar, Scalar]:
    """The "add", "sub" or "mul" of two integers, and whether it passed 64 bits."""
    pair = code().call("{i64, i1}", f"llvm.s{name}.with.overflow.i64", typed(a, "i"), typed(b, "i"))
    value, flag = (code().let(f"extractvalue {{i64, i1}} {pair}, {k}") for k in (0, 1))
    return Scalar("i", value), Scalar("b", flag)


def undefined(kind: str) -> Scalar:
    """Some run-time number, for a dry run."""
    return Scalar(kind, "undef")


class Variable:
    """A number that can be assigned."""

    def __init__(self, kind: str) -> None:
        self.kind, self.slot = kind, code().slot(TYPES[kind])

    def set(self, value: Any) -> None:
        code().do(f"store {typed(value, self.kind)}, ptr {self.slot}")

    def get(self, python: bool = False) -> Scalar:
        return Scalar(self.kind, code().let(f"load {TYPES[self.kind]}, ptr {self.slot}"), python)
