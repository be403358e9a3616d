"""Run-time numbers, and the instructions on them.

A number has a *kind*: "b", "i" or "f", for a bool, an int64 or a float64. The functions here take run-time and known
numbers alike, and follow NumPy: nothing raises.
"""

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hastings.compile.ir import form
from hastings.compile.ir.form import COMPARISONS, Callee, Instruction, Slot, constant
from hastings.compile.symbolic.trace import Refusal, Symbol, code, current

DTYPES = form.DTYPES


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


def ref(value: Any, kind: str) -> Instruction:
    """The operand for a number, as the given kind."""
    if isinstance(value, Scalar):
        return value.ref if value.kind == kind else code().emit("cast", kind, value.ref)
    if kind == "i" and not -(2**63) <= int(value) < 2**63:
        raise Refusal(f"the integer {value} needs more than 64 bits", "write it as a float")
    return constant(kind, value)


def emit(op: str, kind: str, *operands: Instruction, detail: Any = None) -> "Scalar":
    return Scalar(kind, code().emit(op, kind, *operands, detail=detail))


def cast(value: Any, kind: str, python: bool = False) -> "Scalar":
    return Scalar(kind, ref(value, kind), python)


def as_datum(value: Any) -> Any:
    """Move a known number into the table, unless it is written in the code."""
    if isinstance(value, Scalar | bool | np.bool_) or id(value) in current().literals or not math.isfinite(value):
        return value
    if kind_of(value) == "i" and abs(int(value)) < 2**63:
        return Scalar("i", code().datum("i", value), is_python(value))
    return Scalar("f", code().datum("f", value), is_python(value))


def _known(*values: Any) -> bool:
    return not any(isinstance(value, Scalar) for value in values)


def _instruction(fold: Callable[..., Any], **by_kind: str) -> Callable[[Any, Any], Any]:
    """An operation in the narrowest of the listed kinds that holds both operands."""

    def write(a: Any, b: Any) -> Any:
        if _known(a, b):
            return fold(a, b)
        kind = widest(kind_of(a), kind_of(b), next(iter(by_kind)))
        if kind not in by_kind:
            raise Refusal("a bitwise operator is applied to a float", "put each comparison in parentheses")
        op = by_kind[kind]
        return emit(op, "b" if op in COMPARISONS else kind, ref(a, kind), ref(b, kind))

    return write


add = _instruction(operator.add, b="or", i="add", f="add")
subtract = _instruction(operator.sub, i="sub", f="sub")
multiply = _instruction(operator.mul, b="and", i="mul", f="mul")
divide = _instruction(np.divide, f="div")
both = _instruction(operator.and_, b="and", i="and")
either = _instruction(operator.or_, b="or", i="or")
differ = _instruction(operator.xor, b="xor", i="xor")
less = _instruction(operator.lt, i="lt", f="lt")
less_equal = _instruction(operator.le, i="le", f="le")
equal = _instruction(operator.eq, i="eq", f="eq")
unequal = _instruction(operator.ne, i="ne", f="ne")
quotient = _instruction(operator.floordiv, i="quotient")  # these two only for a divisor > 0 and a dividend >= 0
residue = _instruction(operator.mod, i="residue")


def _swapped(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda a, b: function(b, a)


@dataclass(eq=False)
class Scalar(Symbol):
    kind: str
    ref: Instruction
    python: bool = False  # a Python number, not a NumPy one: it raises on division by zero and never wraps

    __array_ufunc__ = None
    __add__ = __radd__ = add
    __mul__ = __rmul__ = multiply
    __and__ = __rand__ = both
    __or__ = __ror__ = either
    __xor__ = __rxor__ = differ
    __sub__, __rsub__ = subtract, _swapped(subtract)
    __truediv__, __rtruediv__ = divide, _swapped(divide)
    __lt__, __gt__ = less, _swapped(less)
    __le__, __ge__ = less_equal, _swapped(less_equal)

    def __neg__(self) -> "Scalar":
        return emit("neg", "f", self.ref) if self.kind == "f" else 0 - self


def truth(value: Any) -> Any:
    return cast(value, "b") if isinstance(value, Scalar) else bool(value)


def negate(value: Any) -> Any:
    return differ(truth(value), True)


def select(condition: Any, a: Any, b: Any) -> Any:
    kind = widest(kind_of(a), kind_of(b))
    if isinstance(condition, Scalar):
        return emit("select", kind, ref(condition, "b"), ref(a, kind), ref(b, kind))
    chosen = a if condition else b
    return chosen if kind_of(chosen) == kind else cast(chosen, kind)


def intrinsic(name: str, *values: Any, flags: str = "") -> Scalar:
    """One of LLVM's functions of floats."""
    return emit(name, "f", *(ref(value, "f") for value in values), detail=flags)


def fma(a: Any, b: Any, c: Any) -> Scalar:
    """``a * b + c``, in one instruction where the processor has it."""
    return intrinsic("fmuladd", a, b, c)


def reinterpret(value: Scalar) -> Scalar:
    """The bits of a float as an integer, or the other way round."""
    return emit("reinterpret", "i" if value.kind == "f" else "f", value.ref)


def shift(bits: Scalar, places: int) -> Scalar:
    """To the left, or with zeros coming in to the right."""
    return emit("shl" if places > 0 else "lshr", "i", bits.ref, constant("i", abs(places)))


def maximum(a: Any, b: Any) -> Any:
    return select(either(b < a, unequal(a, a)), a, b)


def minimum(a: Any, b: Any) -> Any:
    return select(either(a < b, unequal(a, a)), a, b)


def absolute(value: Any) -> Any:
    return intrinsic("fabs", value) if kind_of(value) == "f" else select(value < 0, -value, value)


def overflowing(name: str, a: Any, b: Any) -> tuple[Scalar, Scalar]:
    """The "add", "sub" or "mul" of two integers, and whether it passed 64 bits."""
    operands = ref(a, "i"), ref(b, "i")
    return emit(name, "i", *operands), emit("overflows", "b", *operands, detail=name)


def undefined(kind: str) -> Scalar:
    """Some run-time number, for a dry run."""
    return Scalar(kind, constant(kind, 0))


def callee(name: str, result: str = "") -> Callee:
    """A function that the present instruction calls."""
    frames = tuple((frame.function, frame.flow.instructions[frame.at]) for frame in current().frames)
    return Callee(name, frames, result)


def differentiable(name: str, compute: Callable[..., Scalar], *inputs: Any) -> Scalar:
    """``compute(*inputs)``, whose derivative is that which the gradient knows by this name, not that of its steps."""
    out = code()
    partials = out.partials
    with out.without_partials():
        result = compute(*inputs)
        return partials(name, result, *inputs) if partials and result.kind == "f" else result


def with_derivative(compute: Callable[..., Scalar]) -> Callable[..., Scalar]:
    """Makes a function of floats ``differentiable`` by its own name."""

    @functools.wraps(compute)
    def function(*inputs: Any) -> Scalar:
        return differentiable(compute.__name__.lstrip("_"), compute, *(cast(each, "f") for each in inputs))

    return function


class Variable:
    """A number that can be assigned."""

    def __init__(self, kind: str) -> None:
        self.kind, self.slot = kind, Slot(kind)

    def set(self, value: Any) -> None:
        code().set(self.slot, ref(value, self.kind))

    def get(self, python: bool = False) -> Scalar:
        return Scalar(self.kind, code().get(self.slot), python)
