"""Steps to a nearest neighbour on a lattice."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hastings.compile.python import Function
from hastings.engine.block import OK, Block, Kernel
from hastings.engine.plan import Update
from hastings.engine.streams import fill_uniform
from hastings.errors import InputError
from hastings.model.kinds import snap
from hastings.proposals.base import Proposal, Site, Values, positive


@Kernel
def _propose(block: Block) -> int:
    size, u = len(block.on), block.u
    fill_uniform(block.streams, u, block.n)
    for i in range(size):
        x, y = block.x[block.on[i]], block.y[block.on[i]]
        spacing, origin, unit = block.params[i], block.params[size + i], block.params[2 * size + i]
        for w in range(block.n):
            place = u[w] * size - i
            moved = x[w] + (spacing if place < 0.5 else -spacing)
            moved = snap(moved, origin, unit) if unit > 0 else moved
            y[w] = moved if 0.0 <= place < 1.0 else x[w]
    return OK


@dataclass(frozen=True, eq=False)
class Lattice(Proposal):
    """One coordinate, picked uniformly, steps by ± ``spacing``. The lattice passes through the start."""

    spacing: Any = 1

    def __post_init__(self) -> None:
        positive(np.nan if self.spacing is None else self.spacing, "Lattice's spacing", 1)

    def values(self, site: Site) -> list[Values]:
        size = site.size
        if np.ndim(self.spacing) and len(self.spacing) != size:
            raise InputError(f"Lattice's spacing is for {len(self.spacing)} coordinates, but the move acts on {size}.")
        return [Values("lattice", float(spacing)) for spacing in np.broadcast_to(self.spacing, size)]

    def offer(self, site: Site, functions: tuple[Function, ...], scale: Any) -> Update:
        on = list(site.on)
        spacings = [values.spacing for values in self.values(site)]
        return Update(_propose, np.concatenate([spacings, site.space.origin[on], site.space.unit[on]]))
