"""Redraws one integer among its other values. With n places and m values, q(y|x) = 1 / (n (m - 1)) both ways."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hastings.compile.python import Function
from hastings.engine.block import OK, Block, Kernel
from hastings.engine.plan import Update
from hastings.engine.streams import uniform
from hastings.errors import InputError
from hastings.model.kinds import Values
from hastings.proposals.base import Proposal, Site
from hastings.proposals.rearranging import copy_block

MOST_VALUES = 2**40
"""A uniform number has 52 bits, so up to here all values are equally likely to a part in 4,000."""


@Kernel
def _propose(block: Block) -> int:
    # The parameters are each coordinate's lowest value, and then its count of other values.
    size, streams = len(block.on), block.streams
    copy_block(block)
    for w in range(block.n):
        i = int(size * uniform(streams, w))
        value = block.params[i] + np.floor(block.params[size + i] * uniform(streams, w))
        block.y[block.on[i], w] = value + (value >= block.x[block.on[i], w])
    return OK


@dataclass(frozen=True, eq=False)
class Flip(Proposal):
    """One integer, picked uniformly, takes any other value between its limits. A flag changes from 0 to 1, or back."""

    def values(self, site: Site) -> list[Values]:
        for each in site.space.layout.owners(site.on) if site.space.layout else ():
            if each.form == "permutation":
                raise InputError(f"Flip cannot change one place of the permutation {each.name}. Use Swap or Reverse.")
        return [Values("integer")] * site.size

    def functions(self, site: Site) -> tuple[Function, ...]:
        if not (narrow := site.bounds[1] - site.bounds[0] < MOST_VALUES).all():
            name = site.space.names[site.on[narrow.argmin()]]
            way = "params.Integer(low=0, high=1)" if site.space.layout else "bounds=(0, 1)"
            raise InputError(
                f"Flip draws among all the values of {name}, so that needs two limits, as in {way}, under "
                f"{MOST_VALUES:.0e} apart. For an integer with an open range, use proposals.Lattice."
            )
        return ()

    def offer(self, site: Site, functions: tuple[Function, ...], scale: Any) -> Update:
        low, high = np.ceil(site.bounds[0]), np.floor(site.bounds[1])
        return Update(_propose, np.concatenate([low, high - low]))
