"""A log-density from typed text, such as ``exp(-x - exp(-x))``.

The text is never run. Its syntax tree is checked against a list and written out anew, one operation to a line, so the
result holds only our own names and float literals. A density is carried as a sign and a logarithm through products,
quotients, powers and sums of exponentials, so that it underflows only where its logarithm would.
"""

import ast
import functools
import hashlib
import linecache
import math
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hastings.errors import InputError

MAX_LENGTH, MAX_DEPTH, MAX_VARIABLES = 2000, 100, 50

CONSTANTS = {"pi": "np.pi", "e": "np.e", "inf": "np.inf"}
_NUMPY = "exp expm1 log log1p log2 log10 sqrt abs sign floor ceil sin cos tan sinh cosh tanh arcsin arccos arctan"
FUNCTIONS = {name: f"np.{name}({{}})" for name in _NUMPY.split()} | {
    "asin": "np.arcsin({})",
    "acos": "np.arccos({})",
    "atan": "np.arctan({})",
    "atan2": "np.arctan2({}, {})",
    "hypot": "np.hypot({}, {})",
    "logaddexp": "np.logaddexp({}, {})",
    "min": "np.minimum({}, {})",
    "max": "np.maximum({}, {})",
    "erf": "np.float64(math.erf({}))",
    "erfc": "np.float64(math.erfc({}))",
    "lgamma": "_log_gamma({})",
    "gamma": "_gamma_sign({0}) * np.exp(_log_gamma({0}))",
}
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Mod: "%", ast.Pow: "**"}
_COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_POSITIVE = "1.0"


@dataclass(frozen=True)
class Formula:
    """``log_density`` takes a scalar if there is one variable, and else an array in the order of ``names``."""

    log_density: Callable[[Any], float]
    names: tuple[str, ...]


@functools.lru_cache(maxsize=64)
def parse(text: str, *, log: bool) -> Formula:
    """``text`` is a log-density if ``log``, and else a density. Its variables are taken in alphabetical order."""
    tree, writer = _tree(text), _Writer()
    result = writer.value(tree) if log else writer.logarithm(tree)
    variables = sorted(writer.variables) or [("x", -1)]
    names = tuple(name if index < 0 else f"{name}[{index}]" for name, index in variables)
    if len(names) > MAX_VARIABLES:
        raise InputError(f"The formula has {len(names)} variables, and the limit is {MAX_VARIABLES}: use a model file.")
    reads = [
        f"{writer.variables.get(variable, 'unused')} = np.float64(point{f'[{j}]' if len(names) > 1 else ''})"
        for j, variable in enumerate(variables)
    ]
    source = "\n    ".join(["def log_density(point):", *reads, *writer.lines, f"return {result}\n"])
    return Formula(_define(source), names)


def _tree(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise InputError(
            f"The formula has {len(text):,} characters, and the limit is {MAX_LENGTH:,}: use a model file."
        )
    try:
        tree = ast.parse(" ".join(text.replace("^", "**").split()), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        reason = getattr(error, "msg", "it is malformed or nested too deeply")
        raise InputError(f"The formula cannot be read ({reason}): write it like 2*x*exp(-x**2).") from None
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise InputError(f"The formula is nested more than {MAX_DEPTH} deep: simplify it, or use a model file.")
    return tree


def _define(source: str) -> Callable[[Any], float]:
    """The source is put where tracebacks and the compiler look for it, for as long as the function lives."""
    file = f"<formula {hashlib.sha256(source.encode()).hexdigest()[:12]}>"
    scope = {helper.__name__: helper for helper in (_log_gamma, _gamma_sign, _log_sum)}
    scope |= {"np": np, "math": math, "__name__": "formula"}  # type: ignore[dict-item]
    exec(compile(source, file, "exec"), scope)
    function: Any = scope.pop("log_density")
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    weakref.finalize(function, linecache.cache.pop, file, None)
    return function


class _Writer:
    """Each method writes the lines for a node, and returns the names that hold its result.

    Every value is a NumPy float, so that ``1/0`` and ``9**9**9`` are infinite at once, in Python as when compiled.
    """

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.variables: dict[tuple[str, int], str] = {}

    def let(self, expression: str) -> str:
        self.lines.append(f"t{len(self.lines)} = {expression}")
        return f"t{len(self.lines) - 1}"

    def value(self, node: ast.expr) -> str:
        match node:
            case ast.Constant(int() | float() as number):
                return self.let(f"np.float64({float(number)!r})" if number < 1e308 else "np.float64(np.inf)")
            case ast.Name() | ast.Attribute() if _name(node) in CONSTANTS:
                return self.let(f"np.float64({CONSTANTS[_name(node)]})")
            case ast.Name(name) if name not in FUNCTIONS and not name.startswith("_"):
                return self.variables.setdefault((name, -1), f"v{len(self.variables)}")
            case ast.Subscript(ast.Name(name), ast.Constant(int(index))) if index < MAX_VARIABLES:
                return self.variables.setdefault((name, int(index)), f"v{len(self.variables)}")
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.value(operand)
            case ast.UnaryOp(ast.USub(), operand):
                return self.let(f"-{self.value(operand)}")
            case ast.UnaryOp(ast.Not(), operand):
                return self.truth(f"{self.value(operand)} == 0")
            case ast.BinOp(base, ast.Pow(), ast.Constant(int(power))) if power <= 16:
                return self.let(f"{self.value(base)} ** {int(power)}")  # compiles to multiplications
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return self.let(f"{self.value(left)} {_OPERATORS[type(operator)]} {self.value(right)}")
            case ast.Compare(first, operators, rest) if all(type(operator) in _COMPARISONS for operator in operators):
                sides = [self.value(side) for side in (first, *rest)]
                tests = (f"{sides[k]} {_COMPARISONS[type(op)]} {sides[k + 1]}" for k, op in enumerate(operators))
                return self.truth(" and ".join(tests))
            case ast.BoolOp(operator, operands):
                word = " and " if isinstance(operator, ast.And) else " or "
                return self.truth(word.join(f"{self.value(operand)} != 0" for operand in operands))
            case ast.IfExp(test, yes, no):
                return self.let(f"{self.value(yes)} if {self.value(test)} != 0 else {self.value(no)}")
            case ast.Call(function, [argument], []) if _name(function) == "log":
                return self.logarithm(argument)
            case ast.Call(function, arguments, []) if _name(function) in FUNCTIONS:
                template = FUNCTIONS[_name(function)]
                if len(arguments) != (count := max(1, template.count("{}"))):
                    raise InputError(f"In a formula {_name(function)} takes {count}, not {len(arguments)} arguments.")
                return self.let(template.format(*map(self.value, arguments)))
        raise _refusal(node)

    def truth(self, condition: str) -> str:
        return self.let(f"np.float64(1.0 if {condition} else 0.0)")

    def logarithm(self, node: ast.expr) -> str:
        sign, size = self.signed(node)
        return (
            size
            if sign == _POSITIVE
            else self.let(f"{size} if {sign} > 0 or {size} == -np.inf else np.float64(np.nan)")
        )

    def signed(self, node: ast.expr) -> tuple[str, str]:
        """The sign, which is 1 for zero, and the logarithm of the absolute value."""
        match node:
            case ast.Call(function, [argument], []) if _name(function) in ("exp", "cosh", "gamma"):
                x = self.value(argument)
                if _name(function) == "gamma":
                    return self.let(f"_gamma_sign({x})"), self.let(f"_log_gamma({x})")
                return _POSITIVE, x if _name(function) == "exp" else self.let(f"np.logaddexp({x}, -{x}) - np.log(2.0)")
            case ast.Call(function, [argument], []) if _name(function) == "sqrt":
                return _POSITIVE, self.let(f"{self.logarithm(argument)} / 2")
            case ast.Call(function, [argument], []) if _name(function) == "abs":
                return _POSITIVE, self.signed(argument)[1]
            case ast.UnaryOp(ast.USub(), operand):
                sign, size = self.signed(operand)
                return self.let(f"-{sign}"), size
            case ast.BinOp(left, ast.Mult() | ast.Div() as operator, right):
                (s, a), (t, b) = self.signed(left), self.signed(right)
                sign = t if s == _POSITIVE else s if t == _POSITIVE else self.let(f"{s} * {t}")
                # A zero factor wins, so that (x > 0) * sqrt(x) is 0 and not NaN to the left.
                if isinstance(operator, ast.Div):
                    return sign, self.let(f"{a} if {a} == -np.inf else {a} - {b}")
                return sign, self.let(f"{a} if {a} == -np.inf else {b} if {b} == -np.inf else {a} + {b}")
            case ast.BinOp(base, ast.Pow(), exponent):
                (sign, size), power = self.signed(base), self.value(exponent)
                if sign != _POSITIVE:
                    sign = self.let(f"1.0 if {sign} > 0 or {size} == -np.inf else np.float64({sign}) ** {power}")
                return sign, self.let(f"{power} * {size} if {power} != 0 else {power}")
            case ast.BinOp(left, ast.Add() | ast.Sub() as operator, right) if any(map(_vast, ast.walk(node))):
                (s, a), (t, b) = self.signed(left), self.signed(right)
                t = self.let(f"-{t}") if isinstance(operator, ast.Sub) else t
                sign = s if s == t else self.let(f"{s} if {a} > {b} else {t}")
                return sign, self.let(f"_log_sum({a}, {b}, {s} * {t})")
            case ast.IfExp(test, yes, no):
                chosen, (s, a), (t, b) = self.value(test), self.signed(yes), self.signed(no)
                return self.let(f"{s} if {chosen} != 0 else {t}"), self.let(f"{a} if {chosen} != 0 else {b}")
        x = self.value(node)
        return self.let(f"-1.0 if {x} < 0 else 1.0"), self.let(f"np.log(np.abs({x}))")


def _name(node: ast.expr) -> str:
    """``exp``, also when it is written ``np.exp`` or ``math.exp``."""
    match node:
        case ast.Name(name) | ast.Attribute(ast.Name("np" | "numpy" | "math"), name):
            return name
    return ""


def _vast(node: ast.AST) -> bool:
    """Whether this can leave the range of floats at an ordinary point."""
    match node:
        case ast.BinOp(_, ast.Pow(), ast.Constant(int() | float() as power)):
            return power > 16
        case ast.BinOp(_, ast.Pow(), _):
            return True
    return isinstance(node, ast.Call) and _name(node.func) in ("exp", "cosh", "gamma")


def _refusal(node: ast.expr) -> InputError:
    return InputError(
        f"A formula cannot contain {ast.unparse(node)[:60]!r}. It may use numbers, variables, + - * / % **, "
        f"comparisons, 'a if test else b', {', '.join(CONSTANTS)} and "
        f"the functions {', '.join(sorted(FUNCTIONS))}."
    )


def _log_sum(a: float, b: float, sign: float) -> float:
    """log |exp(a) + sign · exp(b)|."""
    if sign > 0 or a == -np.inf or b == -np.inf:
        return np.logaddexp(a, b)
    return np.maximum(a, b) + np.log(sign * np.expm1(-np.abs(a - b)))


def _log_gamma(x: float) -> float:
    """Infinite at the poles and on overflow, where Python's own would raise."""
    return np.float64(np.inf if x > 1e300 or (x <= 0 and x == np.floor(x)) else math.lgamma(x))


def _gamma_sign(x: float) -> float:
    return -1.0 if x < 0 and np.floor(x) % 2 == 1 else 1.0
