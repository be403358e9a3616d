"""The uniform random walk."""

from dataclasses import dataclass
from typing import Any

from hastings.engine import vmath
from hastings.engine.block import OK, Block, Kernel
from hastings.engine.streams import fill_uniform
from hastings.proposals.walk import Walk, redrawn, walk


@Kernel
def _propose(block: Block) -> int:
    for i in range(len(block.on)):
        noise = block.work[i]
        fill_uniform(block.streams, noise, block.n)
        for w in range(block.n):
            noise[w] = 2.0 * noise[w] - 1.0
    walk(block)
    return OK


@Kernel
def _redraw(block: Block) -> int:
    u, ratio = block.u, block.ratio
    for i in range(len(block.on)):
        x, y, low, high, reach = redrawn(block, i)
        fill_uniform(block.streams, u, block.n)
        for w in range(block.n):
            start = max(x[w] - reach, low)
            room = min(x[w] + reach, high) - start
            y[w] = start + room * u[w]
            ratio[w] += vmath.log(room / (min(y[w] + reach, high) - max(y[w] - reach, low)))
    return OK


@dataclass(frozen=True, eq=False)
class Uniform(Walk):
    """y uniform on x ± half_width. Given a covariance matrix L Lᵀ, the step is L ξ with ξ uniform on ±1."""

    half_width: Any = None
    boundary: str = "reject"

    kernels = (_propose, _redraw)
    scale_name = "half_width"
