"""Pair potentials. Each is a function of distance, with a cutoff at and beyond which it counts as zero."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from hastings.errors import InputError
from hastings.particles.arguments import positive


@dataclass(frozen=True)
class Pair:
    """``function(r, *args)``, written in plain Python for one distance. It may return ``inf`` for a hard core.

    ``shift`` subtracts its value at the cutoff. ``tail`` adds what lies beyond the cutoff to the energy and the
    pressure, taking g(r) = 1 there.
    """

    function: Callable[..., Any]
    cutoff: float
    args: tuple[Any, ...] = ()
    _: KW_ONLY
    shift: bool = False
    tail: bool = False

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"The potential is {self.function!r}: give a function of distance, or LennardJones().")
        if not isinstance(self.args, tuple | list):
            raise InputError(f"args is {self.args!r}: give a tuple, such as (value,).")
        object.__setattr__(self, "cutoff", positive("cutoff", self.cutoff))
        if self.shift and self.tail:
            raise InputError(
                "shift and tail are both set. Tail corrections estimate the full potential from the cut one, and a "
                "shifted potential is a model of its own: choose one."
            )

    def __call__(self, r: float) -> float:
        """The function itself, neither cut nor shifted."""
        with np.errstate(all="ignore"):
            return float(self.function(np.float64(r), *self.args))


def lennard_jones(r: float, epsilon: float, sigma: float) -> float:
    sixth = (sigma / r) ** 6
    return 4 * epsilon * sixth * (sixth - 1)


def hard_core(r: float, diameter: float) -> float:
    return math.inf if r < diameter else 0.0


class LennardJones(Pair):
    """4ε((σ/r)¹² - (σ/r)⁶), cut at the length ``cutoff``, 3σ if left out, with tail corrections unless shifted."""

    def __init__(
        self,
        cutoff: float | None = None,
        *,
        epsilon: float = 1.0,
        sigma: float = 1.0,
        shift: bool = False,
        tail: bool | None = None,
    ) -> None:
        args = (positive("well depth epsilon", epsilon), positive("length sigma", sigma))
        cutoff = 3 * sigma if cutoff is None else cutoff
        super().__init__(lennard_jones, cutoff, args, shift=shift, tail=not shift if tail is None else tail)
        if cutoff < sigma:
            raise InputError(f"The cutoff {cutoff:g} is inside sigma = {sigma:g}: it is a length, such as 3 * sigma.")


class HardSpheres(Pair):
    """Spheres, or in a plane disks, that cannot overlap and do not otherwise interact."""

    def __init__(self, diameter: float = 1.0) -> None:
        diameter = positive("diameter", diameter)
        super().__init__(hard_core, diameter, (diameter,))


def ball(radius: Any, dimensions: int) -> Any:
    """The volume of a sphere, or the area of a disk."""
    return (4 / 3 if dimensions == 3 else 1) * math.pi * radius**dimensions


def tail_corrections(potential: Pair, density: float, dimensions: int) -> tuple[float, float]:
    """The energy per particle and the pressure of the pairs beyond the cutoff, or zeros if they are not wanted."""
    if not potential.tail:
        return 0.0, 0.0

    def integral(nodes: int) -> tuple[float, float]:
        """Of u(r) and |u(r)| over all space beyond the cutoff, in units of the ball inside it, with r = cutoff / t²."""
        points, weights = np.polynomial.legendre.leggauss(nodes)
        t = (points + 1) / 2
        terms = dimensions * weights * t ** (-2 * dimensions - 1) * [potential(r) for r in potential.cutoff / t**2]
        return float(terms.sum()), float(np.abs(terms).sum())

    (rough, _), (beyond, size) = integral(48), integral(128)
    if not abs(rough - beyond) <= 1e-2 * size:
        raise InputError(
            f"The potential's integral beyond the cutoff does not settle ({rough:.4g}, then {beyond:.4g}). It must be "
            f"smooth there and fall faster than r**-{dimensions}: otherwise give tail=False."
        )
    partners = density * ball(potential.cutoff, dimensions) / 2
    return partners * beyond, density * partners * (beyond + potential(potential.cutoff))
