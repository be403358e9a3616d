"""The two-sided exponential step."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hastings.compile.python import Function
from hastings.engine.block import OK, Block, Kernel
from hastings.engine.plan import Update
from hastings.engine.streams import fill_exponential, fill_uniform
from hastings.errors import InputError
from hastings.proposals.base import Proposal, Site, fit_scale, positive


@Kernel
def _propose(block: Block) -> int:
    size, params, u, length, ratio = len(block.on), block.params, block.u, block.work[0], block.ratio
    for i in range(size):
        x, y, p_up, up, down = (
            block.x[block.on[i]],
            block.y[block.on[i]],
            params[0],
            params[1 + i],
            params[1 + size + i],
        )
        log_heights, slope = math.log((1 - p_up) * up / (p_up * down)), 1 / down - 1 / up
        fill_uniform(block.streams, u, block.n)
        fill_exponential(block.streams, length, block.n)
        for w in range(block.n):
            step = length[w] * (up if u[w] < p_up else -down)
            y[w] = x[w] + step
            ratio[w] += (log_heights if u[w] < p_up else -log_heights) - step * slope
    return OK


@dataclass(frozen=True, eq=False)
class TwoSidedExponential(Proposal):
    """Each coordinate steps up by an exponential of mean ``up`` with probability ``p_up``, or else down.

    For d = y - x > 0, q(x|y)/q(y|x) = K exp(-d (1/down - 1/up)) with K = (1 - p_up) up / (p_up down). For d < 0, 1/K
    stands in place of K.
    """

    up: Any
    down: Any
    p_up: float = 0.5

    def __post_init__(self) -> None:
        for side in ("up", "down"):
            positive(np.nan if getattr(self, side) is None else getattr(self, side), f"The mean length {side}", 1)
        if not positive(self.p_up, "p_up") < 1:
            raise InputError(f"p_up must lie strictly between 0 and 1, not {self.p_up!r}: no step could be undone.")

    def offer(self, site: Site, functions: tuple[Function, ...], scale: Any) -> Update:
        lengths = [fit_scale(getattr(self, side), f"The mean length {side}", site.size) for side in ("up", "down")]
        bounded = bool(np.isfinite(site.bounds).any())
        return Update(_propose, np.append(float(self.p_up), np.array(lengths)), work_rows=1, screen=bounded)
