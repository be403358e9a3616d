"""A pair potential behind a C address: built in, compiled from the user's function, or called back in Python."""

import ctypes
import functools
import warnings
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numba import types
from numba.core.ccallback import CFunc

from hastings import interrupts
from hastings.compile.call import BLOCK_FUNCTION, Call, Native, NotCompiled, Port
from hastings.compile.native import compile_call
from hastings.compile.python import ErrorLog, Pointwise, callback
from hastings.errors import DensityError, SlowWarning
from hastings.jit import inline, keep_on_disk
from hastings.model.agreement import BothWays, size
from hastings.particles.potentials import Pair, hard_core, lennard_jones
from hastings.particles.profile import distances
from hastings.particles.sweep import Field

_lennard_jones, _hard_core = inline(lennard_jones), inline(hard_core)


def _lennard_jones_block(r: Any, _second: Any, out: Any, _streams: Any, _stride: int, n: int, data: Any) -> int:
    epsilon, sigma = data[0], data[1]
    for k in range(n):
        out[k] = _lennard_jones(r[k], epsilon, sigma)
    return 0


def _hard_core_block(r: Any, _second: Any, out: Any, _streams: Any, _stride: int, n: int, data: Any) -> int:
    diameter = data[0]
    for k in range(n):
        out[k] = _hard_core(r[k], diameter)
    return 0


_BUILT_IN = ((lennard_jones, _lennard_jones_block), (hard_core, _hard_core_block))


@functools.cache
def _load(block: Any) -> Any:
    doubles = types.CPointer(types.float64)
    signature = (*[doubles] * 4, types.int64, types.int64, doubles), types.int64
    compiled = keep_on_disk(CFunc(block, signature, {}, {"error_model": "numpy"}), block)
    compiled.compile()
    return compiled


class _InPython(Pointwise):
    def __call__(self, first: np.ndarray, second: np.ndarray, out: np.ndarray, streams: Any, errors: ErrorLog) -> None:
        interrupts.check()
        function, args = self.call.function, self.call.args
        out[0] = [float(function(r, *args)) for r in first[0]]


@dataclass(frozen=True)
class Evaluator:
    potential: Pair
    native: Native
    errors: ErrorLog | None = None
    """Only for a potential that Python runs."""

    @property
    def compiled(self) -> bool:
        return self.errors is None

    @functools.cached_property
    def offset(self) -> float:
        if not self.potential.shift:
            return 0.0
        (value,) = self._raw(distances(self.potential.cutoff, 1))
        if value == np.inf:
            raise DensityError(f"The potential is infinite at its cutoff {self.potential.cutoff:g}: give shift=False.")
        return float(value)

    def field(self, jumps: np.ndarray | None) -> Field:
        jumps = np.empty((0, 3)) if jumps is None else jumps
        reach = max([self.potential.cutoff, *(jumps[:, 0] + jumps[:, 1]).tolist()])
        return Field(self.native.address, self.native.data, self.potential.cutoff, self.offset, reach, jumps)

    def __call__(self, r: np.ndarray) -> np.ndarray:
        """The shifted energies at distances inside the cutoff."""
        return self._raw(r) - self.offset

    def fail(self, r: np.ndarray) -> NoReturn:
        """Raise the error for a loop that stopped on these distances."""
        if self.errors and isinstance(self.errors.error, KeyboardInterrupt):
            raise self.errors.error
        infinite = r[np.isinf(self._raw(r))]
        if len(infinite):
            raise Overlap(float(infinite.min()))
        raise DensityError("The potential failed in the run and not when called again: make it a function of r alone.")

    def _raw(self, r: np.ndarray) -> np.ndarray:
        r, out = np.ascontiguousarray(r, float), np.empty(len(r))
        block = BLOCK_FUNCTION(self.native.address)
        if len(r) and block(r.ctypes.data, 0, out.ctypes.data, 0, len(r), len(r), self.native.data):
            for distance in r:
                _in_python(self.potential, distance)
            raise (self.errors and self.errors.error) or NotCompiled("The potential raised only when compiled.")
        if len(wrong := np.flatnonzero(~(out > -np.inf))):
            k = wrong[len(wrong) // 2]
            raise DensityError(
                f"The potential returned {'NaN' if np.isnan(out[k]) else '-inf'} at distance {r[k]:.6g}: return a "
                "number, or inf where particles cannot be."
            )
        return out


class Overlap(DensityError):
    """Two particles are so close that their energy is infinite."""

    def __init__(self, distance: float) -> None:
        super().__init__(distance)
        self.distance = distance

    def __str__(self) -> str:
        return f"Two particles overlap: they are {self.distance:.10g} apart, where the potential is infinite."


def evaluator_for(potential: Pair) -> Evaluator:
    for function, block in _BUILT_IN:
        if potential.function is function:
            data = np.array(potential.args, float)
            return Evaluator(potential, Native(_load(block).address, data.ctypes.data, data))
    _in_python(potential, np.nextafter(potential.cutoff, 0))
    try:
        evaluator = Evaluator(potential, compile_call(_pointwise(potential).call))
        _compare(evaluator)
    except NotCompiled as reason:
        warnings.warn(f"The potential runs in Python, some hundreds of times slower. {reason}", SlowWarning, 3)
        block = callback(_pointwise(potential), errors := ErrorLog())
        return Evaluator(potential, Native(ctypes.cast(block, ctypes.c_void_p).value or 0, 0, block), errors)
    return evaluator


def _pointwise(potential: Pair) -> Pointwise:
    call = Call(potential.function, (Port(1, scalar=True),), args=tuple(potential.args))
    return _InPython(call, "The potential", lambda r: f"distance {r[0]:.6g}")


def _in_python(potential: Pair, r: float) -> float:
    function, point = _pointwise(potential), np.array([r])
    return function.numbers(function.raw(point), point)[0]


def _compare(evaluator: Evaluator) -> None:
    """Energies may be in any unit, so the tolerance goes by their usual size."""
    r = distances(evaluator.potential.cutoff)
    energies = evaluator._raw(r)
    usual = np.median(np.abs(energies[np.isfinite(energies)])) if np.isfinite(energies).any() else 0.0
    both, some = BothWays(_pointwise(evaluator.potential), evaluator.native), r[None, ::-16]
    both.require_agreement(some, some, lambda _, expected: 1e-9 * (size(expected) + usual))
