"""The log-density's value and gradient, as one more function that a kernel can call.

It is compiled by the first call, in whichever process that is. So a run that never asks for it compiles nothing, and a
worker or a resumed run needs no word of what warm-up decided.
"""

import reprlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hastings import interrupts
from hastings.compile.call import BLOCK_FUNCTION, Call, Native, Port
from hastings.compile.native import compile_gradient
from hastings.compile.python import FORGIVEN, Density, ErrorLog, Vectorized
from hastings.errors import DensityError, HastingsError, InputError
from hastings.model.density import ROLE
from hastings.model.space import Space
from hastings.targets import Target

FEWEST_PADDED = 32
"""JAX compiles afresh for each size of batch, so it is given powers of two from this on."""


@dataclass(frozen=True, eq=False)
class Gradient:
    """Its second input marks the points that are wanted. Where the log-density would raise, the value is not finite."""

    density: Density
    given: Callable[..., Any] | None
    """The user's own. Without it, the compiler differentiates the log-density."""
    wanted: bool = True
    _found: dict[str, Any] = field(default_factory=dict, init=False, repr=False)

    role = "The gradient"

    def __reduce__(self) -> tuple[Any, ...]:
        return Gradient, (self.density, self.given, self.wanted)

    @property
    def rows(self) -> tuple[int, int, int]:
        dim = self.density.rows[0]
        return dim, 1, 1 + dim

    @property
    def native(self) -> Native | None:
        """None until it has been compiled."""
        return self._found.get("native")

    def compile(self) -> Native:
        """Raises ``NotCompiled``. Threads that race here all get the same one."""
        return self.native or self._found.setdefault("native", compile_gradient(self.density.call))

    def __call__(self, first: np.ndarray, second: np.ndarray, out: np.ndarray, streams: Any, errors: ErrorLog) -> None:
        if self.given is None:
            native, stride = self.compile(), out.strides[0] // out.itemsize
            BLOCK_FUNCTION(native.address)(first.ctypes.data, 0, out.ctypes.data, 0, stride, out.shape[1], native.data)
            return
        out[0] = -np.inf
        wanted = np.flatnonzero(second[0])
        if not len(wanted):
            return
        values = np.empty((1, len(wanted)))
        density = replace(self.density, padded=True) if self._found.get("padded") else self.density  # type: ignore[call-arg]
        density(first[:, wanted], second[:0], values, streams, ErrorLog(forgiving=True))
        finite = np.isfinite(values[0])
        inside = wanted[finite]
        out[0, inside] = values[0, finite]
        if len(inside) and isinstance(self.density, Vectorized):
            out[1:, inside] = self._together(first[:, inside].T).T
            return
        for w in inside:
            interrupts.check()
            out[1:, w] = self._call(first[:, w], self.density.call.inputs[0].present(first[:, w]))

    def _together(self, points: np.ndarray) -> np.ndarray:
        n = len(points)
        if self._found.get("padded"):
            points = points[np.arange(max(1 << (n - 1).bit_length(), FEWEST_PADDED)) % n]
        return self._call(points, np.array(points[:, 0] if self.density.call.inputs[0].scalar else points, order="C"))[
            :n
        ]

    def _call(self, points: np.ndarray, argument: Any) -> np.ndarray:
        assert self.given
        call, first = self.density.call, points.reshape(-1, points.shape[-1])[0]
        try:
            with self.density.float_errors.in_force():
                result = self.given(argument, *call.args, **call.kwargs)
        except Exception as error:
            if isinstance(error, FORGIVEN) and not isinstance(error, HastingsError) and self._found.get("works"):
                return np.full(points.shape, np.nan)
            error.add_note(f"{self.role} raised this at {self.density.show(first)}")
            raise
        slopes = np.asarray(None if isinstance(result, tuple) and np.ndim(result[-1]) else result)
        if slopes.dtype.kind not in "fiu" or slopes.shape not in (points.shape, np.shape(argument)):
            got = f"shape {slopes.shape}" if slopes.dtype.kind in "fiu" else reprlib.repr(result)
            raise DensityError(
                f"{self.role} must return the slopes alone, with the shape {np.shape(argument)} of its argument, but "
                f"returned {got} at {self.density.show(first)}."
            )
        self._found.update(works=True, padded=points.ndim > 1 and type(result).__module__.startswith("jax"))
        return slopes.reshape(points.shape)


def read_gradient(
    gradient: Any, log_density: Any, args: tuple[Any, ...], kwargs: dict[str, Any], vectorized: bool, space: Space
) -> Gradient:
    """From the argument of ``sample``. Nothing is called or compiled."""
    if gradient is not None and not isinstance(gradient, bool) and not callable(gradient):
        raise InputError(f"gradient must be a function of x, False, or left out, not {reprlib.repr(gradient)}.")
    given = gradient if callable(gradient) else None
    if isinstance(log_density, Target) and not given:
        log_density, data = log_density.function()
        args, vectorized = (*data, *args), False
    call = Call(log_density, (Port(space.dim, space.scalar),), args=args, kwargs=kwargs)
    return Gradient((Vectorized if vectorized else Density)(call, ROLE, space.show), given, gradient is not False)
