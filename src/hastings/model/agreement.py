"""The check of compiled code against Python. ``probes.py`` chooses where a log-density is checked."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hastings import interrupts
from hastings.compile.call import BLOCK_FUNCTION, Native, NotCompiled
from hastings.compile.library import budget
from hastings.compile.python import ErrorLog, Pointwise
from hastings.engine.streams import seed_streams

MOST_TURNS = 2**20
"""Of the loops in one call. Python would take seconds over more, so such a point is not compared."""
NUDGES = 1e-12 * np.arange(-5, 6)
"""Relative changes in a point, so small that any roughness in the values along them is rounding."""
ROUNDING_MARGIN = 5
"""So few nudges may understate it, and another order of summation may round more."""

Tolerance = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From the compiled values and Python's, ``(outputs, n)``, to the differences allowed. Infinity allows anything."""


class Disagreement(NotCompiled):
    """Compiled code gave another value than Python."""

    which = 0
    """The function's number in its model."""

    def __init__(self, role: str, what: str, where: str, compiled: object, python: object) -> None:
        self.role = role
        outcome = f"raises {python!r}" if isinstance(python, Exception) else f"gives {python}"
        super().__init__(
            f"when compiled, {what} gave {compiled} {where}, where Python {outcome}. If it depends on its "
            "arguments alone, that is a fault in hastings: please report it."
        )


def differ(got: np.ndarray, expected: np.ndarray, allowed: np.ndarray | float) -> np.ndarray:
    with np.errstate(all="ignore"):
        same = (got == expected) | (np.isnan(got) & np.isnan(expected)) | (allowed == np.inf)
        return ~(same | (np.abs(got - expected) <= allowed))


def size(values: np.ndarray) -> np.ndarray:
    """For a relative tolerance, which must not grow infinite with the value."""
    return np.abs(np.nan_to_num(values, posinf=0, neginf=0))


def in_python(function: Pointwise, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, dict[int, Exception]]:
    """The values at ``(rows, n)`` inputs, with NaN where the function raised, and what it raised there."""
    out, raised = np.empty((function.rows[2], first.shape[1])), {}
    streams = _streams(first)
    with function.float_errors.in_force(), warnings.catch_warnings(action="ignore"):
        for w in range(out.shape[1]):
            try:
                function(first[:, w, None], second[:, w, None], out[:, w, None], streams[:, w, None], ErrorLog())
            except Exception as error:
                out[:, w], raised[w] = np.nan, error
    return out, raised


def _streams(first: np.ndarray) -> np.ndarray:
    return seed_streams(np.random.SeedSequence(0), first.shape[1])


@dataclass(frozen=True, eq=False)
class BothWays:
    """A function and its machine code. Inputs are ``(rows, n)``, and a function of one input ignores the second."""

    function: Pointwise
    native: Native
    most_turns: int = MOST_TURNS

    def compiled(self, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values, and where there is one: not where the call was cut short, or failed and so is left to Python."""
        streams = _streams(first) if self.function.call.random else first[:0]
        out, whole, _ = self._call(first, second, streams)
        answered = np.full(out.shape[1], whole)
        for w in np.flatnonzero(~answered):
            out[:, [w]], answered[w], _ = self._call(first[:, [w]], second[:, [w]], streams[:, [w]])
        return out, answered

    def longest(self, points: np.ndarray) -> int:
        """About the most turns that the loops of a log-density take at these points."""
        return self._call(points, points, points[:0])[2]

    def _call(self, first: np.ndarray, second: np.ndarray, streams: np.ndarray) -> tuple[np.ndarray, bool, int]:
        interrupts.check()
        n = first.shape[1]
        out = np.empty((self.function.rows[2], n))
        arrays = (np.ascontiguousarray(first, float), np.ascontiguousarray(second, float), out, streams.copy())
        with budget.limit(self.most_turns) as spent:
            failed = BLOCK_FUNCTION(self.native.address)(*(a.ctypes.data for a in arrays), n, n, self.native.data)
        return out, not failed and not spent.skipped, spent.longest

    @np.errstate(all="ignore")
    def require_agreement(self, first: np.ndarray, second: np.ndarray, tolerance: Tolerance) -> None:
        """Raise ``Disagreement`` at the first point where the two differ by more than rounding explains."""
        got, answered = self.compiled(first, second)
        if not answered.all():  # the rest are called again, since a point's stream goes by its place
            return self.require_agreement(first[:, answered], second[:, answered], tolerance)
        expected, raised = in_python(self.function, first, second)
        wrong = differ(got, expected, tolerance(got, expected))
        for w, row in np.argwhere(wrong.T).tolist():
            if isinstance(raised.get(w), OverflowError):  # compiled code goes on with infinity
                continue
            if not self._is_rounding(first[:, [w]], second[:, [w]], row, got[row, w], expected[row, w]):
                point = (second if self.function.rows[1] else first)[:, w]
                what = "it" if len(got) == 1 else f"number {row} of its result"
                python = raised.get(w, expected[row, w])
                raise Disagreement(self.function.role, what, f"at {self.function.show(point)}", got[row, w], python)
        return None

    def _is_rounding(self, first: np.ndarray, second: np.ndarray, row: int, got: float, expected: float) -> bool:
        """Whether Python's own values are as rough around the point. Whole numbers may be indices, and stay put."""
        if self.function.call.random or not np.isfinite([got, expected]).any():
            return False
        near = in_python(self.function, *(x * (1 + NUDGES * (x != np.rint(x))) for x in (first, second)))[0][row]
        if differ(near[NUDGES == 0], np.array(expected), 0):  # it is noisy, and compiled code is not
            return False
        if not np.isfinite([got, expected]).all():  # as where a matrix is only just positive definite
            return bool((np.isfinite(near) == np.isfinite(got)).any())
        # Third differences are blind to slope and curvature, and those of each side to a step at the point itself.
        roughness = size(np.diff([near[NUDGES < 0], near[NUDGES > 0]], 3)).max()
        return bool(abs(got - expected) <= ROUNDING_MARGIN * roughness)
