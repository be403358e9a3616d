"""The log-normal step, for positive coordinates."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hastings.compile.python import Function
from hastings.engine import vmath
from hastings.engine.block import OK, Block, Kernel, fill_row
from hastings.engine.plan import Update
from hastings.engine.streams import fill_normal
from hastings.errors import InputError
from hastings.proposals.base import Proposal, Site, Tunable, fit_scale, positive
from hastings.proposals.walk import displace


@Kernel
def _propose(block: Block) -> int:
    n, ratio, live = block.n, block.ratio, block.live
    fill_normal(block.streams, block.work, len(block.on), n)
    for j in block.on:
        fill_row(block.y[j], 0.0, n)
    displace(block.y, block.y, block.on, block.work, block.params, n)
    for j in block.on:
        x, y = block.x[j], block.y[j]
        for w in range(n):
            ratio[w] += y[w]
            y[w] = x[w] * vmath.exp(y[w])
        for w in range(n):
            live[w] &= y[w] > 0.0  # no step leads back from an underflow
    return OK


@dataclass(frozen=True, eq=False)
class LogNormal(Proposal):
    """y = x exp(ε) with ε ~ N(0, scale²). The Hastings term is y/x for each coordinate."""

    scale: Any = None

    def __post_init__(self) -> None:
        positive(self.scale, "LogNormal's scale", 2)

    def tunable(self, site: Site) -> Tunable:
        if (bad := (site.start[:, site.on] <= 0).any(axis=1)).any():
            raise InputError(
                f"LogNormal multiplies, so it needs a positive start, but init has "
                f"{site.space.show(site.start[bad.argmax()])}. Start above 0, or use another proposal."
            )
        return Tunable(fit_scale(self.scale, "LogNormal's scale", site.size), correlated=True, logarithmic=True)

    def offer(self, site: Site, functions: tuple[Function, ...], scale: Any) -> Update:
        return Update(_propose, np.ravel(scale), work_rows=site.size + 1)
