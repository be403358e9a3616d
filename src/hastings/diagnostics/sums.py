"""Sums over all the draws, with no temporary array of their size."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from hastings.jit import OPTIONS, cached, inline, keep_on_disk

# The forms of a series, of y = scale * x - centre: y itself, |y|, y squared, and whether y <= 0.
PLAIN, SIZE, SQUARE, BELOW = range(4)
TILE = 4096  # values that stay in the fastest cache while each lag's products are summed


def _reordered(function: Callable[..., Any]) -> Any:
    """A sum vectorises only if it may be reordered. BLAS does that too, but in an order that depends on its threads."""
    return keep_on_disk(numba.njit(function, fastmath={"reassoc", "contract"}, **OPTIONS), function)


@inline
def formed(x: float, form: int, centre: float, scale: float) -> float:
    y = scale * x - centre
    return y if form == PLAIN else abs(y) if form == SIZE else y * y if form == SQUARE else 1.0 if y <= 0 else 0.0


@cached
def deviations(rows: np.ndarray, form: int, centre: float, scale: float, origin: np.ndarray, out: np.ndarray) -> None:
    """Fill the flat ``out`` with the series less a value for each walker, and then with zeros."""
    walkers = len(origin)
    for t in range(len(rows)):
        now, row = rows[t], out[t * walkers :]
        for w in range(walkers):
            row[w] = formed(now[w], form, centre, scale) - origin[w]
    rest = out[rows.size :]
    for i in range(len(rest)):
        rest[i] = 0.0


def covariances_of(halves: np.ndarray, form: int, centre: float, scale: float, lags: int) -> tuple[np.ndarray, ...]:
    """The autocovariance within halves at the first ``lags`` lags that there are, and the halves' means."""
    _, length, walkers = halves.shape
    lags = min(lags, length)
    sums, rows = np.zeros(-(-lags // 4) * 4), min(max(TILE // walkers, 4 * lags), length)
    means, tile = np.zeros((2, walkers)), np.empty((rows + len(sums)) * walkers)
    _sum_tiles(halves, form, centre, scale, lags, np.empty(walkers), tile, sums, means)
    return sums[:lags], means


@cached
def _sum_tiles(
    halves: np.ndarray,
    form: int,
    centre: float,
    scale: float,
    lags: int,
    origin: np.ndarray,
    tile: np.ndarray,
    sums: np.ndarray,
    means: np.ndarray,
) -> None:
    """One pass. Products are taken about each walker's first value, so a constant half gives exactly zero."""
    _, length, walkers = halves.shape
    reach = len(tile) // walkers
    rows = reach - len(sums)
    for h in range(len(halves)):
        half, mean = halves[h], means[h]
        for w in range(walkers):
            origin[w] = formed(half[0, w], form, centre, scale)
        for start in range(0, length, rows):
            count = min(rows, length - start)
            deviations(half[start : start + reach], form, centre, scale, origin, tile)
            _add_products(tile, count * walkers, walkers, sums)
            for t in range(count):
                row = tile[t * walkers :]
                for w in range(walkers):
                    mean[w] += row[w]
        # About the mean m, lag k gains m (the sum of the first k and last k values) - (length + k) m².
        square = ends = 0.0
        for w in range(walkers):
            mean[w] /= length
            square += mean[w] ** 2
        for k in range(lags):
            sums[k] += ends - (length + k) * square
            for w in range(walkers):
                first, last = formed(half[k, w], form, centre, scale), formed(half[-1 - k, w], form, centre, scale)
                ends += mean[w] * ((first - origin[w]) + (last - origin[w]))
        for w in range(walkers):
            mean[w] += origin[w]
    for k in range(lags):
        sums[k] /= halves.size


@_reordered
def _add_products(tile: np.ndarray, count: int, walkers: int, sums: np.ndarray) -> None:
    """A lag is a dot product of the flat tile with itself. Four at a time share their loads."""
    for k in range(0, len(sums), 4):
        a, b = tile[k * walkers :], tile[(k + 1) * walkers :]
        c, d = tile[(k + 2) * walkers :], tile[(k + 3) * walkers :]
        first = second = third = fourth = 0.0
        for i in range(count):
            first += tile[i] * a[i]
            second += tile[i] * b[i]
            third += tile[i] * c[i]
            fourth += tile[i] * d[i]
        sums[k] += first
        sums[k + 1] += second
        sums[k + 2] += third
        sums[k + 3] += fourth


def moments(values: np.ndarray, centre: float, scale: float = 1.0) -> tuple[np.float64, np.float64]:
    """The mean of ``scale * values - centre``, and of its square."""
    first, second = _powers(values.reshape(-1), float(centre), scale)
    return np.float64(first / values.size), np.float64(second / values.size)


@_reordered
def _powers(flat: np.ndarray, centre: float, scale: float) -> tuple[float, float]:
    first = second = 0.0
    for i in range(len(flat)):
        deviation = _difference(flat[i], centre, scale)
        first += deviation
        second += deviation * deviation
    return first, second


@numba.njit(fastmath=False, **OPTIONS)
def _difference(x: float, centre: float, scale: float) -> float:
    """Kept out of the reordering, which could otherwise sum the values first and lose their small differences."""
    return scale * x - centre
