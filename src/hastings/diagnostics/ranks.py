"""Normal scores: each draw replaced by the normal quantile of its rank, with ties sharing their mean rank.

Ranking millions of draws scatters them over memory. So past ``MOST_RANKED`` they are put in ``BINS`` bins of equal
width in score, and each bin counts as a tie. That adds about 1e-4 to a score's variance of 1.
"""

import functools
import math
from statistics import NormalDist

import numpy as np

from hastings.diagnostics.sums import PLAIN, SIZE, formed
from hastings.jit import cached

MOST_RANKED = 2**16  # the arrays that rank so many still fit in a core's own cache
HALVINGS = 8
BINS = 2**HALVINGS
GUIDE_CELLS, OFF_GRID = 8192, 0.002  # even a Cauchy law then has at most one bin's edge in a cell
_NORMAL = NormalDist()


def scores_at(ranks: np.ndarray, size: int) -> np.ndarray:
    """Blom's scores for ranks that count from 1."""
    return np.array(list(map(_NORMAL.inv_cdf, ((ranks - 3 / 8) / (size + 1 / 4)).tolist())))


@functools.lru_cache(maxsize=1)
def _score_table(size: int) -> np.ndarray:
    """The scores of the ranks 1, 1.5, 2, ... up to the middle one. The upper half mirrors them.

    They are exact for the first few hundred and interpolated to 1e-6 beyond, and serve every parameter of a run.
    """
    exact = min(size, 400)
    knots: np.ndarray = np.concatenate(
        [np.arange(exact), np.geomspace(exact, size, int(400 * np.log(size / exact)) + 2)]
    )
    return np.interp(np.arange(size, dtype=float), knots, scores_at(knots / 2 + 1, size))


def workspace(size: int) -> np.ndarray:
    """Room to rank columns of this size in turn. Fresh memory for each would cost a fifth of a long run's verdict."""
    return np.empty((2, size))


def normal_scores(values: np.ndarray, room: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The scores of finite values, in their shape, and the values in ascending order. Both lie in the workspace."""
    flat, scores, ascending = values.reshape(-1), room[0, : values.size].reshape(values.shape), room[1, : values.size]
    if flat.size > MOST_RANKED:
        ascending[:] = flat
        ascending.sort()
        _look_up(flat, (PLAIN, 0.0, 1.0), ascending, scores.reshape(-1))
        return scores, ascending
    # Sorting plain floats is several times as fast as argsort, so each index rides in the low bits of its value.
    mask = (1 << flat.size.bit_length()) - 1
    keys = np.empty(flat.size)
    order = keys.view(np.int64)
    _pack(flat, mask, keys, order)
    keys.sort()
    if not _unpack(flat, mask, order, ascending):
        order[:] = np.argsort(flat)
        _unpack(flat, mask, order, ascending)
    _scatter(ascending, order, _score_table(flat.size), np.empty(flat.size, np.uint32), scores.reshape(-1))
    return scores, ascending


def folded_scores(values: np.ndarray, median: float, room: np.ndarray) -> np.ndarray:
    """The scores of the distances from the median. Only R-hat is taken of them, so a sample can place the bins."""
    stride = max(1, values.size // MOST_RANKED)
    while math.gcd(stride, values.shape[-1]) > 1:  # or it would take a few walkers alone
        stride += 1
    flat = values.reshape(-1)
    distances = np.abs(flat[::stride] / 2 - median / 2)  # halves cannot overflow
    if stride == 1:
        return normal_scores(distances.reshape(values.shape), room)[0]
    scores = room[0, : values.size]
    _look_up(flat, (SIZE, median / 2, 0.5), np.sort(distances), scores)
    return scores.reshape(values.shape)


def _bins(ascending: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least value in each bin, and its score. A tie that spans bins becomes one bin, with nothing else in it."""
    size = len(ascending)
    lowest = scores_at(np.ones(1), size)[0]
    shares = np.array(list(map(_NORMAL.cdf, np.linspace(lowest, -lowest, BINS).tolist())))
    edges = ascending[(shares * size).astype(int)]
    repeated = np.searchsorted(ascending, edges[1:][edges[1:] == edges[:-1]], "right")
    edges = np.unique(np.concatenate([edges, ascending[repeated[repeated < size]]]))
    starts = np.append(np.searchsorted(ascending, edges), size)
    scores = scores_at((starts[:-1] + starts[1:] + 1) / 2, size)
    return edges, scores


def quantile(ascending: np.ndarray, share: float) -> float:
    """NumPy's default quantile, of values that are already in order."""
    index, part = divmod(share * (len(ascending) - 1), 1)
    low, high = ascending.item(int(index)), ascending.item(min(int(index) + 1, len(ascending) - 1))
    return low if low == high else low * (1 - part) + high * part


def _look_up(flat: np.ndarray, series: tuple[int, float, float], ascending: np.ndarray, scores: np.ndarray) -> None:
    """A guide table (Chen and Asau, 1974): each cell of an even grid over the bulk names the bin that it starts in."""
    edges, table = _bins(ascending)
    low, high = quantile(ascending, OFF_GRID), quantile(ascending, 1 - OFF_GRID)
    rate = GUIDE_CELLS / (high - low) if high > low else 0.0
    with np.errstate(all="ignore"):
        cells = np.fmin(np.fmax((edges - low) * rate, 0), GUIDE_CELLS).astype(int)
    guide = np.maximum(cells.searchsorted(np.arange(GUIDE_CELLS + 1)) - 1, 0).astype(np.uint8)
    _search(flat, *series, low, rate, guide, np.append(edges, np.full(BINS + 1 - len(edges), np.inf)), table, scores)


@cached
def _search(
    flat: np.ndarray,
    form: int,
    centre: float,
    scale: float,
    low: float,
    rate: float,
    guide: np.ndarray,
    edges: np.ndarray,
    table: np.ndarray,
    scores: np.ndarray,
) -> None:
    one = np.uint64(1)
    for i in range(len(flat)):
        x = formed(flat[i], form, centre, scale)
        cell = (x - low) * rate
        place = np.uint64(guide[np.uint32(min(cell, GUIDE_CELLS) if cell > 0 else 0.0)])
        place += np.uint64(edges[place + one] <= x)
        if edges[place + one] <= x:  # a cell of several bins, so bisect
            place = np.uint64(0)
            for halving in range(HALVINGS - 1, -1, -1):
                place |= np.uint64(edges[place | np.uint64(1 << halving)] <= x) << np.uint64(halving)
        scores[i] = table[place]


@cached
def _pack(flat: np.ndarray, mask: int, keys: np.ndarray, bits: np.ndarray) -> None:
    pivot = flat[len(flat) - 1] / 2  # an offset would use up the high bits; halves cannot overflow
    for i in range(len(flat)):
        keys[i] = flat[i] / 2 - pivot
    for i in range(len(flat)):
        bits[i] = bits[i] & ~mask | i


@cached
def _unpack(flat: np.ndarray, mask: int, order: np.ndarray, ascending: np.ndarray) -> bool:
    """Mend by insertion the order of values that differ in their low bits alone. False if there are too many."""
    budget = 8 * len(flat)
    for i in range(len(flat)):
        order[i] &= mask
        ascending[i] = flat[np.uint64(order[i])]
    for i in range(1, len(flat)):
        if ascending[i] < ascending[i - 1]:
            value, index, j = ascending[i], order[i], i
            while j > 0 and value < ascending[j - 1]:
                ascending[j], order[j] = ascending[j - 1], order[j - 1]
                j -= 1
            ascending[j], order[j] = value, index
            budget -= i - j
            if budget < 0:
                return False
    return True


@cached
def _scatter(
    ascending: np.ndarray, order: np.ndarray, table: np.ndarray, firsts: np.ndarray, scores: np.ndarray
) -> None:
    """Rejections make ties unpredictable, so two sweeps without branches find each tie's first and last place."""
    size = len(ascending)
    first, previous = 0, ascending[0]
    for i in range(size):
        first = max(first, i * (ascending[i] != previous))
        previous = ascending[i]
        firsts[i] = first
    above = 0
    for done in range(size):
        k = np.uint64(size - 1 - done)
        above = max(above, done * (ascending[k] != previous))
        previous = ascending[k]
        offset = np.int64(firsts[k]) - above
        scores[np.uint64(order[k])] = table[np.uint64(size - 1 - abs(offset))] * (1 - 2 * (offset > 0))
