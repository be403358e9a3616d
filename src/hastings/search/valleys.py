"""Whether the density dips between two points, along a straight line or along the best of curved ones."""

import numpy as np

from hastings.search.optimiser import Peak, climb
from hastings.search.surface import Surface

DIP = 0.3
"""In log units. Anything shallower is no valley."""
_LINE_POINTS = 32
_RIDGE_DIP = 1.0
"""A crest may dip this far, since the climbs that trace it are short."""
_RIDGE_HALVINGS = 3
"""That makes seven points. Between separate modes, they would not all be high by chance."""
_RIDGE_ROUNDS = 25


def has_valley(surface: Surface, one: Peak, other: Peak) -> bool:
    if one.is_beside(other):
        return False
    along = np.linspace(0, 1, _LINE_POINTS + 2)[1:-1, None]
    return surface.heights(one.place + along * (other.place - one.place)).min() < min(one.height, other.height) - DIP


def on_one_ridge(surface: Surface, one: Peak, other: Peak, rng: np.random.Generator) -> bool:
    """Trace a path between them by splitting it again and again, each time climbing across it to the crest."""
    dim, floor = len(one.place), min(one.height, other.height) - _RIDGE_DIP
    if dim == 1 or not has_valley(surface, one, other):
        return not has_valley(surface, one, other)
    path, widths = np.array([one.place, other.place]), np.minimum(one.widths, other.widths)
    for _ in range(_RIDGE_HALVINGS):
        chords = np.diff(path, axis=0)
        # Off the middle, which could be a third mode of a row, and off the line, which could be a saddle of a ring.
        places = path[:-1] + rng.uniform(0.35, 0.65, (len(chords), 1)) * chords
        frames = widths[:, None] * np.linalg.qr((chords / widths)[..., None], mode="complete")[0][..., 1:]
        places += 0.01 * (frames @ rng.normal(size=(len(chords), dim - 1, 1)))[..., 0]
        tops = climb(surface.heights, places, frames, _RIDGE_ROUNDS, enough=floor)
        if len(tops) < len(places) or min(top.height for top in tops) < floor:
            return False
        path = np.insert(path, np.arange(1, len(path)), [top.place for top in tops], axis=0)
    # A path that leaps a valley has one link that no splitting shortens.
    links = np.linalg.norm(np.diff(path, axis=0) / widths, axis=1)
    return bool(links.max() < 0.5 * links.sum())


def beyond_valleys(
    surface: Surface, x: np.ndarray, values: np.ndarray, homes: np.ndarray, dip: float = DIP
) -> tuple[np.ndarray, np.ndarray]:
    """The points, on the user's scale, from which the density falls on the way home; and their values.

    Each is moved along that way to the highest place before the valley.
    """
    path = homes + np.array([1.0, 0.88, 0.7, 0.45])[:, None, None] * (x - homes)
    values = np.vstack([values, surface.log_density(path[1:])])
    lowest_ahead = np.minimum.accumulate(values[::-1], axis=0)[::-1]
    values = np.where(values > lowest_ahead + dip + 4 * surface.noise, values, -np.inf)
    best, each = values.argmax(axis=0), np.arange(len(x))
    found = values[best, each] > -np.inf
    return path[best, each][found], values[best, each][found]
