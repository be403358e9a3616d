"""The Metropolis-adjusted Langevin step."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hastings.compile.python import Function, Pointwise
from hastings.engine.block import ABORTED, OK, Block, Kernel
from hastings.engine.calls import call, call_live
from hastings.engine.plan import Update
from hastings.engine.streams import fill_normal
from hastings.errors import InputError
from hastings.jit import inline
from hastings.proposals.base import Proposal, Site, Tunable, fit_scale, positive
from hastings.proposals.named import NamedBlock
from hastings.proposals.walk import displace

# With y = x + L v and v = ξ + Lᵀg(x)/2, the way back needs the noise -(v + Lᵀg(y)/2). The rows of ``work`` hold v,
# then the gradient. The parameters are the gradient's length, then L.


@inline
def _add_drift(block: Block, sign: float) -> None:
    """Add ``sign`` |v|²/2 to the ratio before (+) or after (-) adding Lᵀg/2 to v."""
    size, n, scale, ratio = len(block.on), block.n, block.params[1:], block.ratio
    for j in range(size):
        v = block.work[j]
        if sign > 0:
            for w in range(n):
                ratio[w] += 0.5 * v[w] * v[w]
        for i in range(j, j + 1 if len(scale) == size else size):
            length = scale[j] if len(scale) == size else scale[i * size + j]
            gradient = block.work[size + 1 + (i if block.params[0] == size else block.on[i])]
            for w in range(n):
                v[w] += 0.5 * length * gradient[w]
        if sign < 0:
            for w in range(n):
                ratio[w] -= 0.5 * v[w] * v[w]


@Kernel
def _propose(block: Block) -> int:
    size = len(block.on)
    fill_normal(block.streams, block.work, size, block.n)
    if not call(block, 0, block.x, block.x, block.work[size + 1 :]):
        return ABORTED
    _add_drift(block, 1.0)
    displace(block.x, block.y, block.on, block.work, block.params[1:], block.n)
    return OK


@Kernel
def _correct(block: Block) -> int:
    size = len(block.on)
    gradient = block.work[size + 1 : size + 1 + int(block.params[0])]
    if call_live(block, block.calls, block.y[: block.dim], block.y[:0], gradient) < 0:
        return ABORTED
    _add_drift(block, -1.0)
    return OK


@dataclass(frozen=True, eq=False)
class Langevin(Proposal):
    """y = x + (h/2) gradient(x) + √h ξ, where ``step`` is √h: a number, one for each coordinate, or a covariance.

    The Hastings term uses the same gradient, so a wrong one costs speed and leaves the draws right.
    """

    gradient: Callable[..., Any]
    step: Any = None

    def __post_init__(self) -> None:
        if not callable(self.gradient):
            raise InputError(f"Langevin's gradient must be a function of x, not {self.gradient!r}.")
        positive(self.step, "Langevin's step", 2)

    def functions(self, site: Site) -> tuple[Function, ...]:
        space = site.space
        call = site.call(self.gradient, (space.port,), space.dim)
        if space.layout:
            call = replace(
                call, function=NamedBlock.of(space.layout, site.on).sloping(self.gradient), outputs=site.size
            )
        gradient = Pointwise(call, "Langevin's gradient", space.show)
        value = gradient.raw(site.start[0])
        if np.size(value) == site.size < space.dim:
            gradient = replace(gradient, call=replace(call, outputs=site.size))
        if not np.isfinite(gradient.numbers(value, site.start[0])).all():
            raise InputError(f"Langevin's gradient is {value} at the start, {space.show(site.start[0])}.")
        return (gradient,)

    def tunable(self, site: Site) -> Tunable:
        return Tunable(fit_scale(self.step, "Langevin's step", site.size), correlated=True, acceptance=0.574)

    def offer(self, site: Site, functions: tuple[Function, ...], scale: Any) -> Update:
        params = np.append(functions[0].rows[2], scale)
        return Update(_propose, params, work_rows=site.size + 1 + site.space.dim, correct=_correct)
