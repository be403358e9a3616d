"""Steps of integers, and of the reals that are tied to them.

Every step δ of the integers is as likely as -δ:

- a neighbour is one integer's ±1, and a pair is that of two at once, as when one flag takes over from another;
- a long step has a length that is even in the logarithm, up to the integer's span;
- a difference is that between two states in an archive from warm-up, in one integer or in all of them. It has the
  target's own scale, goes between its modes, and keeps its linear constraints (ter Braak and Vrugt, 2008).

When an integer goes from k to k', each real that is tied to it goes, in unconstrained coordinates, from s to
m(k') + (s - m(k)) w(k')/w(k). Here m and w are its centre and width given the integer, from a table. That is undone by
the step back, so the Hastings term is the Jacobian alone (Green, 1995). Several integers step in turn, in an order that
is as likely as its reverse. Some steps leave the reals where they are, in case the table is poor.
"""

import math

import numpy as np

from hastings.engine.block import OK, Block, Kernel, copy_row, fill_row
from hastings.engine.streams import normal, uniform
from hastings.jit import helper, inline
from hastings.model.transforms import invert_row, transform_row

NEIGHBOUR, PAIR, LONG, DIFFERENCE, JOINT, REAL = range(6)
KIND_NAMES = ("neighbour", "pair", "long", "difference", "joint difference", "one real")
TIED_SHARE = 0.75
_SHORTEST, _LONGEST = 0.5, 8.0
"""Of a real's step, in widths."""

HEAD = len(KIND_NAMES) + 3
"""The parameters are the menu's chances, and the counts of integers, reals and archived states. Then come:"""
INTEGER_ROW, REAL_ROW = 3, 5
"""For each integer, its coordinate, its span and where its table starts. For each real, its coordinate, the three
numbers of its transform and its width. The archive follows, and then the tables. A table has its counts of knots and
of tied reals, the knots, and for each tied real its number, its centres and the logs of its relative widths."""


@helper
def _locate(table: np.ndarray, k: float) -> tuple[int, float]:
    """The knot at or before k, and the share of the way to the next. Beyond the ends, the table is level."""
    knots = table[2 : 2 + int(table[0])]
    left = min(max(int(np.searchsorted(knots, k, side="right")) - 1, 0), len(knots) - 2)
    return left, min(max((k - knots[left]) / (knots[left + 1] - knots[left]), 0.0), 1.0)


@inline
def _between(values: np.ndarray, left: int, share: float) -> float:
    return values[left] + share * (values[left + 1] - values[left])


@helper
def _step(params: np.ndarray, j: int, length: float, tied: bool, y: np.ndarray, s: np.ndarray, w: int) -> float:
    """Move integer number j of walker w. Returns the log of the Jacobian."""
    row = params[HEAD + INTEGER_ROW * j :]
    table, k = params[int(row[2]) :], y[int(row[0]), w]
    y[int(row[0]), w] = k + length
    if not tied or length == 0 or table[1] == 0:
        return 0.0
    knots, log_jacobian = int(table[0]), 0.0
    (here, here_share), (there, there_share) = _locate(table, k), _locate(table, k + length)
    for t in range(int(table[1])):
        tie = table[2 + knots + t * (1 + 2 * knots) :]
        i, centres, log_widths = int(tie[0]), tie[1:], tie[1 + knots :]
        growth = _between(log_widths, there, there_share) - _between(log_widths, here, here_share)
        offset = s[i, w] - _between(centres, here, here_share)
        s[i, w] = _between(centres, there, there_share) + math.exp(growth) * offset
        log_jacobian += growth
    return log_jacobian


@helper
def _log_relative_width(params: np.ndarray, integers: int, i: int, x: np.ndarray, w: int) -> float:
    """Of real number i, given walker w's integers."""
    total = 0.0
    for j in range(integers):
        row = params[HEAD + INTEGER_ROW * j :]
        table = params[int(row[2]) :]
        knots = int(table[0])
        for t in range(int(table[1])):
            tie = table[2 + knots + t * (1 + 2 * knots) :]
            if tie[0] == i:
                left, share = _locate(table, x[int(row[0]), w])
                total += _between(tie[1 + knots :], left, share)
    return total


@inline
def _pick(streams: np.ndarray, count: int, w: int) -> int:
    return int(count * uniform(streams, w))


@Kernel
def propose(block: Block) -> int:
    params, streams, x, y, ratio, n = block.params, block.streams, block.x, block.y, block.ratio, block.n
    integers, reals, archived = int(params[HEAD - 3]), int(params[HEAD - 2]), int(params[HEAD - 1])
    rows = params[HEAD + INTEGER_ROW * integers :]
    archive = rows[REAL_ROW * reals :]
    before, s, back = block.work, block.work[reals:], block.work[2 * reals]
    for j in range(block.dim):
        copy_row(x[j], y[j], n)
    for i in range(reals):
        row = rows[REAL_ROW * i :]
        transform_row(row[1], row[2], row[3], 0.0, x[int(row[0])], before[i], ratio, n)
        copy_row(before[i], s[i], n)

    for w in range(n):
        kind, u = 0, uniform(streams, w)
        while u > params[kind] and kind < REAL:
            kind, u = kind + 1, u - params[kind]
        block.statistic[w] = kind
        j, tied, forwards = _pick(streams, integers, w), uniform(streams, w) < TIED_SHARE, uniform(streams, w) < 0.5
        length = 1.0 if forwards else -1.0
        one, other = (
            archive[integers * _pick(streams, archived, w) :],
            archive[integers * _pick(streams, archived, w) :],
        )
        if kind == REAL and reals:
            i = _pick(streams, reals, w)
            width = rows[REAL_ROW * i + 4] * math.exp(_log_relative_width(params, integers, i, x, w))
            s[i, w] += width * _SHORTEST * (_LONGEST / _SHORTEST) ** uniform(streams, w) * normal(streams, w)
        elif kind == JOINT:
            for turn in range(integers):
                j = turn if forwards else integers - 1 - turn
                ratio[w] += _step(params, j, one[j] - other[j], tied, y, s, w)
        else:
            if kind == LONG:
                length *= np.floor((params[HEAD + INTEGER_ROW * j + 1] + 1) ** uniform(streams, w))
            elif kind == DIFFERENCE and one[j] != other[j]:
                length = one[j] - other[j]
            ratio[w] += _step(params, j, length, tied, y, s, w)
            if kind == PAIR:
                j = (j + 1 + _pick(streams, integers - 1, w)) % integers
                ratio[w] += _step(params, j, 1.0 if uniform(streams, w) < 0.5 else -1.0, tied, y, s, w)

    fill_row(back, 0.0, n)
    for i in range(reals):
        row = rows[REAL_ROW * i :]
        old, new = x[int(row[0])], y[int(row[0])]
        invert_row(row[1], row[2], row[3], 0.0, s[i], new, n)
        for w in range(n):
            new[w] = old[w] if s[i, w] == before[i, w] else new[w]
        transform_row(row[1], row[2], row[3], 0.0, new, s[i], back, n)
    for w in range(n):
        ratio[w] -= back[w]
    return OK
