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
import re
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
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Mod: "%"}
_COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_POSITIVE = "1.0"

_TOKEN = re.compile(
    r"(?:if|else|and|or|not)\b|(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)|(?P<name>[^\W\d²³][^\W²³]*)|[<>=!]=|\S"
)
_DEFINITION = re.compile(r"\s*(log\s*)?\w+\s*(\([\w\s,;|]*\))?\s*")  # what stands left of = in "f(x) = ..."
_SPELLINGS = {
    "=": "a comparison is written ==",
    "|": "an absolute value is written abs(x)",
    "!": "a factorial is written gamma(x + 1)",
    "ln": "the natural logarithm is written log",
    "√": "a root is written sqrt(x)",
    **dict.fromkeys("²³", "a power is written x^2"),
    **dict.fromkeys("×·⋅", "a product is written with *"),
    **dict.fromkeys("−–", "write the minus sign of the keyboard, -"),
    **dict.fromkeys("{\\", "write no LaTeX, and group with round brackets, as in e^(-x)"),
}


@dataclass(frozen=True)
class Formula:
    """``log_density`` takes a scalar if there is one variable, and else an array in the order of ``names``."""

    log_density: Callable[[Any], float]
    names: tuple[str, ...]


@functools.lru_cache(maxsize=64)
def parse(text: str, *, log: bool) -> Formula:
    """``text`` is a log-density if ``log``, and else a density. Its variables are taken in alphabetical order."""
    tree, writer = _tree(text), _Writer()
    try:
        result = writer.value(tree) if log else writer.logarithm(tree)
    except _NotListed as refused:
        raise _slip(text) or _refusal(text, refused.args[0]) from None
    variables = sorted(writer.variables) or [("x", -1)]
    names = tuple(name if index < 0 else f"{name}[{index}]" for name, index in variables)
    if len(names) > MAX_VARIABLES:
        raise InputError(f"The formula has {len(names)} variables, and the limit is {MAX_VARIABLES}: use a model file.")
    reads = [
        f"{writer.variables.get(variable, 'unused')} = np.float64(point{f'[{j}]' if len(names) > 1 else ''})"
        for j, variable in enumerate(variables)
    ]
    source = "\n    ".join(["def log_density(point):", *reads, *writer.lines, f"return {result}\n"])
    function = _define(source)
    vars(function)["__formula__"] = f"The {'log-' * log}density {text}"  # for the report
    return Formula(function, names)


def _tree(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise InputError(
            f"The formula has {len(text):,} characters, and the limit is {MAX_LENGTH:,}: use a model file."
        )
    try:
        tree = ast.parse(_as_python(text), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        reason = getattr(error, "msg", "it is malformed or nested too deeply")
        near = _as_python(text)[max((getattr(error, "offset", None) or len(text)) - 10, 0) :][:20]
        unread = InputError(f"The formula cannot be read near {near!r} ({reason}): write it like 2*x*exp(-x**2).")
        raise _slip(text) or unread from None
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in _operands(node)]
    if level:
        raise InputError(f"The formula is nested more than {MAX_DEPTH} deep: simplify it, or use a model file.")
    return tree


def _as_python(text: str) -> str:
    return " ".join(text.replace("^", "**").split())


def _chain(node: Any, links: Callable[[ast.BinOp], bool]) -> tuple[ast.expr, list[ast.BinOp]]:
    """``a + b - c`` as ``a`` and the operations that follow it. Its tree is as deep as it is long, so no recursion."""
    operations = []
    while isinstance(node, ast.BinOp) and links(node):
        operations.append(node)
        node = node.left
    return node, operations[::-1]


def _arithmetic(node: ast.BinOp) -> bool:
    return isinstance(node.op, ast.Add | ast.Sub | ast.Mult | ast.Div | ast.Mod)


def _in_logarithms(node: ast.BinOp) -> bool:
    is_sum = isinstance(node.op, ast.Add | ast.Sub)
    return any(map(_vast, ast.walk(node))) if is_sum else isinstance(node.op, ast.Mult | ast.Div)


def _operands(node: ast.AST) -> list[ast.AST]:
    first, operations = _chain(node, _arithmetic)
    return [first, *(operation.right for operation in operations)] if operations else list(ast.iter_child_nodes(node))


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
            case ast.BinOp(base, ast.Pow(), exponent):
                return self.let(f"{self.value(base)} ** {self.value(exponent)}")
            case ast.BinOp() if _arithmetic(node):
                start, operations = _chain(node, _arithmetic)
                total = self.value(start)
                for operation in operations:
                    total = self.let(f"{total} {_OPERATORS[type(operation.op)]} {self.value(operation.right)}")
                return total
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
        raise _NotListed(node)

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
            case ast.BinOp() if _in_logarithms(node):
                start, operations = _chain(node, _in_logarithms)
                total = self.signed(start)
                for operation in operations:
                    total = self.combined(operation.op, *total, *self.signed(operation.right))
                return total
            case ast.BinOp(base, ast.Pow(), exponent):
                (sign, size), power = self.signed(base), self.value(exponent)
                if sign != _POSITIVE:
                    sign = self.let(f"1.0 if {sign} > 0 or {size} == -np.inf else np.float64({sign}) ** {power}")
                return sign, self.let(f"{power} * {size} if {power} != 0 else {power}")
            case ast.IfExp(test, yes, no):
                chosen, (s, a), (t, b) = self.value(test), self.signed(yes), self.signed(no)
                return self.let(f"{s} if {chosen} != 0 else {t}"), self.let(f"{a} if {chosen} != 0 else {b}")
        x = self.value(node)
        return self.let(f"-1.0 if {x} < 0 else 1.0"), self.let(f"np.log(np.abs({x}))")

    def combined(self, operator: ast.operator, s: str, a: str, t: str, b: str) -> tuple[str, str]:
        """``signed`` of ``s exp(a)`` plus, minus, times or over ``t exp(b)``."""
        if isinstance(operator, ast.Add | ast.Sub):
            t = self.let(f"-{t}") if isinstance(operator, ast.Sub) else t
            sign = s if s == t else self.let(f"{s} if {a} > {b} else {t}")
            return sign, self.let(f"_log_sum({a}, {b}, {s} * {t})")
        sign = t if s == _POSITIVE else s if t == _POSITIVE else self.let(f"{s} * {t}")
        # A zero factor wins, so that (x > 0) * sqrt(x) is 0 and not NaN to the left.
        if isinstance(operator, ast.Div):
            return sign, self.let(f"{a} if {a} == -np.inf else {a} - {b}")
        return sign, self.let(f"{a} if {a} == -np.inf else {b} if {b} == -np.inf else {a} + {b}")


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


class _NotListed(Exception):
    """Its argument is a node that a formula cannot contain."""


def _slip(text: str) -> InputError | None:
    """The first habit of written mathematics in a formula that was refused, with its place and what to write."""
    tokens = list(_TOKEN.finditer(text))
    for before, token in zip([None, *tokens], tokens, strict=False):
        if advice := _advice(before, token, text):
            near = text[max(token.start() - 12, 0) : token.end() + 12].strip()
            return InputError(f"The formula cannot be read at character {token.start() + 1}, in {near!r}: {advice}.")
    return None


def _advice(before: re.Match[str] | None, token: re.Match[str], text: str) -> str:
    left, right = before[0] if before else "", token[0]
    rest = text[token.end() :].strip()
    if right == "=" and _DEFINITION.fullmatch(text[: token.start()]):
        return f"leave out {text[: token.end()].strip()!r}, and give only the right side"
    if right in _SPELLINGS:
        return _SPELLINGS[right]
    if before is None or _DEFINITION.fullmatch(text.partition("=")[0]) and "=" in rest:
        return ""
    if left in FUNCTIONS and right != "(":
        return f"a function's argument follows it in brackets, as in {left}(x)"
    if right == "(" and before["name"] and len(left) > 1:
        return ""  # a call, of a function that may be unknown
    if (before["name"] or before["number"] or left in ")]") and (token["name"] or token["number"] or right == "("):
        return f"a product needs a *, so put one between {left!r} and {right!r}"
    return ""


def _refusal(text: str, node: ast.expr) -> InputError:
    part = ast.get_source_segment(_as_python(text), node) or text
    return InputError(
        f"A formula cannot contain {part[:60]!r}. It may use numbers, variables, + - * / % **, "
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
