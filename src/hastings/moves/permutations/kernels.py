"""The steps of a permutation besides ``Swap`` and ``Reverse``. Each is as likely as the one that undoes it."""

import numpy as np

from hastings.engine.block import OK, Block, Kernel
from hastings.engine.streams import uniform
from hastings.jit import inline
from hastings.proposals.rearranging import copy_block, two_places

WHOLE_SHARE = 0.125
"""Of the shifts. These turn the whole ordering, which costs a closed tour nothing."""
TIED_SHARE = 0.75
"""Of the jumps. The rest leave the other parameters where they are, since among many some difference will do harm."""


@inline
def _distance(streams: np.ndarray, below: int, w: int) -> int:
    """From 1 to ``below`` - 1, and even in the logarithm."""
    return min(int(float(below) ** uniform(streams, w)), below - 1)


@Kernel
def shift(block: Block) -> int:
    """A stretch is rotated, which moves one item, or a few in a row, to another place."""
    x, y, on, streams, size = block.x, block.y, block.on, block.streams, len(block.on)
    copy_block(block)
    for w in range(block.n):
        u = uniform(streams, w)
        if u < WHOLE_SHARE:  # this may be no turn at all, so the chain has no period
            first, length, by = 0, size, int(size * uniform(streams, w))
        else:
            first, last = two_places(streams, size, w)
            length = last - first + 1
            if u < 0.5:
                length = 1 + _distance(streams, size, w)
                first = int((size - length + 1) * uniform(streams, w))
            by = _distance(streams, length, w)
            by = by if uniform(streams, w) < 0.5 else length - by
        for k in range(length):
            y[on[first + k], w] = x[on[first + k + by - length * (k + by >= length)], w]
    return OK


@Kernel
def swap_near(block: Block) -> int:
    """Two values that are near each other change places, as suits a list of ranks."""
    streams, size, lower, upper = block.streams, len(block.on), block.work[0], block.work[1]
    for w in range(block.n):
        gap = _distance(streams, size, w)
        lower[w] = np.floor((size - gap) * uniform(streams, w))
        upper[w] = lower[w] + gap
    for j in block.on:
        old, new = block.x[j], block.y[j]
        for w in range(block.n):
            new[w] = upper[w] if old[w] == lower[w] else lower[w] if old[w] == upper[w] else old[w]
    return OK


@Kernel
def jump(block: Block) -> int:
    """The change that takes one archived ordering to another, of places or of values.

    From near the first, it lands near the second. This is a difference step (ter Braak and Vrugt, 2008) in a group.
    The parameters are the permutation's size and the archive. Further coordinates of the block take their own
    difference, in case they are tied to it.
    """
    x, y, on, streams, table = block.x, block.y, block.on, block.streams, block.work
    size, archive = int(block.params[0]), block.params[1:]
    archived = len(archive) // len(on)
    for w in range(block.n):
        one = archive[len(on) * int(archived * uniform(streams, w)) :]
        other = archive[len(on) * int(archived * uniform(streams, w)) :]
        by_places, tied = uniform(streams, w) < 0.5, uniform(streams, w) < TIED_SHARE
        for i in range(size):
            table[int(one[i]), w] = x[on[i], w] if by_places else other[i]
        for i in range(size):
            y[on[i], w] = table[int(other[i] if by_places else x[on[i], w]), w]
        for i in range(size, len(on)):
            y[on[i], w] = x[on[i], w] + (other[i] - one[i]) * tied
    return OK
