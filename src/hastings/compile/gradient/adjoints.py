"""The chain rule for each operation of the typed form."""

from collections.abc import Callable, Iterator
from typing import Any

from hastings.compile.ir.form import Callee, Instruction, Routine, constant, is_finite

ZERO, ONE = constant("f", 0.0), constant("f", 1.0)
FREELY = "nsz"  # the sign of a zero adjoint means nothing
Share = tuple[Instruction, Callable[[], Instruction]]  # an operand, and how to write its share of the adjoint


class NoDerivative(Exception):
    def __init__(self, callee: Callee) -> None:
        super().__init__(callee.name)
        self.callee = callee


class ChainRule:
    def __init__(self, routine: Routine) -> None:
        self.out = routine

    def times(self, adjoint: Instruction, partial: Instruction) -> Instruction:
        """Zero where the adjoint is zero, even if the partial is NaN or infinite.

        So a value that does not reach the result, such as the side of ``np.where`` that is not taken, adds nothing.
        """
        if not is_finite(partial):
            partial = self.out.select(self.out.apply("eq", adjoint, 0), ZERO, partial)
        return self.out.apply("mul", adjoint, partial, detail=FREELY)

    def plus(self, a: Instruction, b: Instruction) -> Instruction:
        """A product is fused here, and not where LLVM sees fit, so that all its copies of a loop round alike."""
        for product, other in ((b, a), (a, b)):
            if product.op == "mul":
                return self.out.apply("fmuladd", *product.operands, other, detail=FREELY)
        return self.out.apply("add", a, b, detail=FREELY)

    def _sign(self, x: Instruction) -> Instruction:
        out = self.out
        return out.select(out.apply("eq", x, 0), ZERO, out.apply("copysign", ONE, x))

    def shares(self, y: Instruction, adjoint: Instruction) -> Iterator[Share]:
        """At a kink or a cusp, such as those of ``abs`` and ``sqrt`` at 0, the slope is taken as 0."""
        out, times = self.out, self.times

        def either(condition: Instruction, a: Instruction, b: Instruction) -> Iterator[Share]:
            yield a, lambda: out.select(condition, adjoint, ZERO)
            yield b, lambda: out.select(condition, ZERO, adjoint)

        pattern: Any = y.op, *y.operands
        match pattern:
            case "add", a, b:
                yield from ((a, lambda: adjoint), (b, lambda: adjoint))
            case "sub", a, b:
                yield from ((a, lambda: adjoint), (b, lambda: out.apply("neg", adjoint)))
            case "neg", a:
                yield a, lambda: out.apply("neg", adjoint)
            case "mul", a, b if a is b:
                yield a, lambda: times(out.apply("add", adjoint, adjoint), a)
            case "mul" | "fmuladd", a, b, *addend:
                yield from ((a, lambda: times(adjoint, b)), (b, lambda: times(adjoint, a)))
                yield from ((each, lambda: adjoint) for each in addend)
            case "div", a, b:
                known = b.op == "constant" and b.detail  # any divisor that is fixed in a loop is inverted once
                share = times(adjoint, constant("f", 1 / b.detail) if known else out.apply("div", ONE, b))
                yield from ((a, lambda: share), (b, lambda: out.apply("neg", times(share, y))))
            case "select", condition, a, b:
                yield from either(condition, a, b)
            case "maximum" | "minimum", a, b:
                yield from either(out.apply("le", *((b, a) if y.op == "maximum" else (a, b))), a, b)
            case "fabs", a:
                yield a, lambda: times(adjoint, self._sign(a))
            case "copysign", a, _:
                yield a, lambda: times(adjoint, out.apply("mul", self._sign(a), self._sign(y)))
            case "sqrt", a:
                slope = out.select(out.apply("eq", y, 0), ZERO, out.apply("div", constant("f", 0.5), y))
                yield a, lambda: times(adjoint, slope)
            case "linear", _, *pairs:
                for operand, partial in zip(pairs[::2], pairs[1::2], strict=True):
                    yield operand, lambda partial=partial: times(adjoint, partial)  # type: ignore[misc]
            case _:
                raise NoDerivative(y.detail if isinstance(y.detail, Callee) else Callee(y.op))
