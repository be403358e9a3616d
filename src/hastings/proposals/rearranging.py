"""Proposals that put a block's values in another order. Each picks two different places, with every pair as likely.

Making the same step again undoes it, so the Hastings term is 1.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hastings.compile.python import Function
from hastings.engine.block import OK, Block, Kernel, copy_row
from hastings.engine.plan import Update
from hastings.engine.streams import uniform
from hastings.errors import InputError
from hastings.jit import inline
from hastings.model.kinds import Values
from hastings.proposals.base import Proposal, Site


@inline
def copy_block(block: Block) -> None:
    """Start each candidate as the current state."""
    for j in block.on:
        copy_row(block.x[j], block.y[j], block.n)


@inline
def two_places(streams: np.ndarray, size: int, w: int) -> tuple[int, int]:
    """The lower comes first."""
    i, j = int(size * uniform(streams, w)), int((size - 1) * uniform(streams, w))
    return (i, j + 1) if j >= i else (j, i)


@Kernel
def _swap(block: Block) -> int:
    x, y, on = block.x, block.y, block.on
    copy_block(block)
    for w in range(block.n):
        i, j = two_places(block.streams, len(on), w)
        y[on[i], w], y[on[j], w] = x[on[j], w], x[on[i], w]
    return OK


@Kernel
def _reverse(block: Block) -> int:
    x, y, on = block.x, block.y, block.on
    copy_block(block)
    for w in range(block.n):
        i, j = two_places(block.streams, len(on), w)
        for k in range(i, j + 1):
            y[np.uint64(on[np.uint64(k)]), w] = x[np.uint64(on[np.uint64(i + j - k)]), w]
    return OK


class Rearrangement(Proposal):
    def values(self, site: Site) -> list[Values]:
        name, layout = type(self).__name__, site.space.layout
        if site.size < 2:
            raise InputError(f"{name} needs at least two places, but acts on {site.space.names[site.on[0]]} alone.")
        owners = layout.owners(site.on) if layout else []
        forms = {each.form for each in owners}
        if len(forms) > 1 or (len(owners) > 1 and "permutation" in forms):
            raise InputError(
                f"{name} cannot exchange values among {', '.join(each.name for each in owners)}. Give it one "
                f"parameter, as in moves.Metropolis(proposals.{name}(), on={owners[0].name!r})."
            )
        return [Values("rearranged")] * site.size

    def functions(self, site: Site) -> tuple[Function, ...]:
        if len(set(site.space.discrete[list(site.on)])) > 1:
            raise InputError(f"{type(self).__name__} would exchange reals with discrete values. Give on= one kind.")
        return ()


@dataclass(frozen=True, eq=False)
class Swap(Rearrangement):
    """Two places exchange their values."""

    def offer(self, site: Site, functions: tuple[Function, ...], scale: Any) -> Update:
        return Update(_swap, np.empty(0))


@dataclass(frozen=True, eq=False)
class Reverse(Rearrangement):
    """The stretch from one place to another is reversed. On a tour, that is the 2-opt step."""

    def offer(self, site: Site, functions: tuple[Function, ...], scale: Any) -> Update:
        return Update(_reverse, np.empty(0))
