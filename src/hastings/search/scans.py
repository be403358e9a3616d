"""Scans the density along each axis through a point, finely enough to see every peak.

A period, a frequency or a redshift gives thousands of peaks, and no climb from a few starts will end on the highest. So
each axis is cut into pieces, and a piece in which the values zigzag is halved until they no longer do.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hastings.search.rays import DEEP

INTERVALS = 16
"""In one piece."""
_MOST_TURNS = 4
"""In a piece that is resolved, which leaves eight points to a wave. Noise turns ten times, and seldom under five."""
_LEAST_RIPPLE = 0.5
"""In log units. Walkers pass over anything smaller."""
_MOST_DEPTH = 100.0
"""In ripples. A signal in n data points stands about √n ripples above the rest, so none can rise from deeper."""
_RUGGED_PEAKS = 12
"""An axis with more than this has too many to climb them all."""


@dataclass(frozen=True, eq=False)
class Scan:
    axis: int
    grid: np.ndarray
    values: np.ndarray
    rugged: bool
    resolved: bool

    def other_peaks(self, start: float, dip: float, height: float = np.inf) -> np.ndarray:
        """The places in the grid of the maxima that a valley so deep parts from ``start``, highest first.

        A start that is no peak gives its ``height``, or the slope that it stands on would pass for a valley.
        """
        values, middle = self.values, np.searchsorted(self.grid, start)
        lowest = np.minimum.accumulate(values[:middle][::-1])[::-1], np.minimum.accumulate(values[middle:])
        padded = np.concatenate([[-np.inf], values, [-np.inf]])
        parted = np.minimum(values, height) > np.append(*lowest) + dip
        found = np.flatnonzero((values > padded[:-2]) & (values > padded[2:]) & parted)
        return found[np.argsort(-values[found])]


def along(point: np.ndarray, axes: np.ndarray | int, places: np.ndarray) -> np.ndarray:
    """Copies of the point, ``(*places.shape, dim)``, each with one coordinate replaced."""
    return np.where(np.arange(len(point)) == np.asarray(axes)[..., None], places[..., None], point)


def first_grid(
    low: float, high: float, centre: float, width: float, pieces: int, rng: np.random.Generator
) -> np.ndarray:
    """Half of it is even. The rest is even in the logarithm: of a positive value, or else of the distance gone."""
    half = pieces * INTERVALS // 2
    even, other = ((np.arange(count) + rng.uniform(0.2, 0.8, count)) / count for count in (half + 1, half))
    if low >= 0:
        least = max(low, min(1e-3 * centre, 1e-5 * high))
        other = least * (high / least) ** other
    else:
        start, end = np.arcsinh((np.array([low, high]) - centre) / width)
        other = centre + width * np.sinh(start + (end - start) * other)
    grid = np.sort(np.append(low + (high - low) * even, other))
    grid[[0, -1]] += 0.999 * (np.array([low, high]) - grid[[0, -1]])
    return grid


def scan_axes(
    log_density: Callable[[np.ndarray], np.ndarray],
    point: np.ndarray,
    top: float,
    grids: dict[int, np.ndarray],
    noise: float,
    most_calls: float,
) -> list[Scan]:
    """``top`` is the height to compare with, and ``noise`` the sd of repeated calls. Every axis is in each batch."""
    windows = [np.lib.stride_tricks.sliding_window_view(grid, INTERVALS + 1)[::INTERVALS] for grid in grids.values()]
    axes, places = np.repeat(list(grids), [len(each) for each in windows]), np.vstack(windows)
    values, done, calls = log_density(along(point, axes[:, None], places)), [], 0
    while True:
        turns = _turns(values, top, noise)
        rough = turns > _MOST_TURNS
        calls += INTERVALS * int(rough.sum())
        if not rough.any() or calls > most_calls:
            done.append((axes, places, values, turns))
            break
        done.append((axes[~rough], places[~rough], values[~rough], turns[~rough]))
        axes, places, values = axes[rough], places[rough], values[rough]
        middles = (places[:, 1:] + places[:, :-1]) / 2
        places, values = _halve(places, middles), _halve(values, log_density(along(point, axes[:, None], middles)))
        axes = np.repeat(axes, 2)
    axes, places, values, turns = map(np.concatenate, zip(*done, strict=True))
    scans = []
    for axis in grids:
        mine = axes == axis
        grid, kept = np.unique(places[mine], return_index=True)
        shallow = values[mine].max(axis=1) > top - DEEP
        rugged = turns[mine][shallow].sum() > 2 * _RUGGED_PEAKS
        resolved = not (turns[mine][shallow] > _MOST_TURNS).any()
        scans.append(Scan(axis, grid, values[mine].ravel()[kept], rugged or not resolved, resolved))
    return scans


def _halve(ends: np.ndarray, middles: np.ndarray) -> np.ndarray:
    whole = np.insert(ends, np.arange(1, INTERVALS + 1), middles, axis=1)
    return np.stack([whole[:, : INTERVALS + 1], whole[:, INTERVALS:]], axis=1).reshape(-1, INTERVALS + 1)


def _turns(values: np.ndarray, top: float, noise: float) -> np.ndarray:
    """For each piece, how often the values turn; or 0 where the ripple is too small to matter."""
    steps = np.diff(values, axis=1)
    turning = (steps[:, 1:] * steps[:, :-1] < 0) & np.isfinite(steps[:, 1:] + steps[:, :-1])
    # The smaller side of a turn, since a steep slope may be on the other.
    sizes = np.where(turning, np.minimum(np.abs(steps[:, 1:]), np.abs(steps[:, :-1])), 0.0)
    turns = turning.sum(axis=1)
    ripple = np.take_along_axis(-np.sort(-sizes, axis=1), turns[:, None] // 2, axis=1)[:, 0]
    matters = (ripple > _LEAST_RIPPLE + 4 * noise) & (top - values.max(axis=1) < _MOST_DEPTH * ripple)
    return turns * matters
