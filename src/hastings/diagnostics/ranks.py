"""Normal scores: each draw replaced by the normal quantile of its rank, with ties sharing their mean rank."""

from statistics import NormalDist

import numpy as np

from hastings.jit import cached


def score_table(size: int) -> np.ndarray:
    """Blom's scores for the ranks 1, 1.5, 2, ... up to the middle one. The upper half mirrors them.

    They are exact for the first few hundred and interpolated to 1e-6 beyond, and serve every parameter of a run.
    """
    exact = min(size, 400)
    knots: np.ndarray = np.concatenate(
        [np.arange(exact), np.geomspace(exact, size, int(400 * np.log(size / exact)) + 2)]
    )
    scores = list(map(NormalDist().inv_cdf, ((knots / 2 + 5 / 8) / (size + 1 / 4)).tolist()))
    return np.interp(np.arange(size, dtype=float), knots, scores)


def normal_scores(values: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The scores of finite values, in their shape, and the values in ascending order."""
    flat = values.reshape(-1)
    # Sorting plain floats is several times as fast as argsort, so each index rides in the low bits of its value.
    mask = (1 << flat.size.bit_length()) - 1
    keys = np.empty(flat.size)
    order = keys.view(np.int64)
    _pack(flat, mask, keys, order)
    keys.sort()
    ascending = np.empty(flat.size)
    if not _unpack(flat, mask, order, ascending):
        order[:] = np.argsort(flat)
        _unpack(flat, mask, order, ascending)
    scores, firsts = np.empty(values.shape), np.empty(flat.size, np.uint32 if flat.size < 2**32 else np.uint64)
    _scatter(ascending, order, table, firsts, scores.reshape(-1))
    return scores, ascending


def quantile(ascending: np.ndarray, share: float) -> float:
    """NumPy's default quantile, of values that are already in order."""
    index, part = divmod(share * (len(ascending) - 1), 1)
    low, high = ascending[int(index)], ascending[min(int(index) + 1, len(ascending) - 1)]
    return float(low if low == high else low * (1 - part) + high * part)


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
