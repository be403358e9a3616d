"""What warm-up reads from a window of the crowd's draws, which are ``(draws, rows, walkers)``."""

import numpy as np

from hastings.model.space import Space
from hastings.search.optimiser import Heights, widths
from hastings.search.rays import list_names

RUNAWAY = 1e9
"""Walkers that spread to so many times their usual size are not merely leaving a poor start."""
DRAGGED = 1e4
"""A coordinate that has spread so far is named beside one that has run away."""
HUGE = 1e100
"""Not far beyond this, or its inverse, a square leaves the range of a float."""
LEAST_GAP, LOST_SHARE = 1e-280, 0.002
"""If so many draws are this near a bound, as many more would lie beyond the smallest float."""
DEEP, DEEP_SHARE, MOST_MEASURED = 1e-5, 0.07, 1000
"""A crowd is lost in a neck if this share of it is where that is so narrow beside the crowd. It is measured in up to so
many coordinates."""
QUARTILE_POINTS = 512
"""Enough for an interquartile range to about 5%."""


def points(window: np.ndarray) -> np.ndarray:
    """``(draws * walkers, rows)``, with the walkers of one draw together."""
    return window.transpose(0, 2, 1).reshape(-1, window.shape[1])


def effective_draws(window: np.ndarray, pieces: int = 2, pooled: bool = True) -> np.ndarray:
    """A rough ESS for each row, from how the means of pieces of each walker's path vary.

    If ``pooled``, walkers that disagree count against it. Otherwise it says only whether each has settled.
    """
    length = len(window) // pieces
    if length < 2:
        return np.zeros(window.shape[1])
    series = window[-length * pieces :].reshape(pieces, length, *window.shape[1:])
    series = series - series.mean(axis=(0, 1, 3) if pooled else (0, 1), keepdims=True)
    between = (series.mean(axis=1) ** 2).mean(axis=(0, 2)) * (1 if pooled else pieces / (pieces - 1))
    ratio = np.nan_to_num((series**2).mean(axis=(0, 1, 3)) / between, nan=length if not pooled else 1.0)
    return ratio.clip(1, length) * pieces * window.shape[2]


def spread(x: np.ndarray) -> np.ndarray:
    """The interquartile range of each column of ``(n, dim)`` points."""
    return np.ptp(np.quantile(x[:: -(-len(x) // QUARTILE_POINTS)], [0.25, 0.75], axis=0), axis=0)


def runaway(space: Space, x: np.ndarray, usual: np.ndarray) -> str | None:
    """The problem, if the ``(n, dim)`` points have spread far beyond their usual size, or sunk into a bound."""
    gone = ~(spread(x) < RUNAWAY * usual) | ~(np.abs(x).max(axis=0) < HUGE)
    if gone.any():
        return describe_runaway(space, gone | (spread(x) > DRAGGED * usual))
    gaps = np.minimum(x - space.low, space.high - x)
    sunk = (np.median(gaps, axis=0) < usual / HUGE) | (np.mean(gaps < LEAST_GAP, axis=0) > LOST_SHARE)
    if not (sunk := sunk & ~space.discrete).any():
        return None
    return (
        f"The walkers sink into a bound of {list_names(space, sunk)}, nearer than floating point can follow. Sample "
        "the logarithm of the distance from that bound, and check that the density has a finite integral there."
    )


def lost_in_neck(space: Space, x: np.ndarray, heights: np.ndarray, log_density: Heights) -> str | None:
    """The problem, if many of the ``(n, dim)`` points with these log-densities lie far down a funnel."""
    order = np.argsort(heights)
    low, deep = order[int(DEEP_SHARE * len(x))], order[int((1 - DEEP_SHARE) * (len(x) - 1))]
    if space.dim > MOST_MEASURED or not heights[deep] - heights[low] > space.dim - 2 * np.log(DEEP):
        return None
    narrow = widths(log_density, x[deep], heights[deep], np.diag(spread(x) * ~space.discrete)) < DEEP
    if narrow.sum() < 2:
        return None
    ranks = np.argsort(np.argsort(np.column_stack([x, heights]), axis=0), axis=0) - (len(x) - 1) / 2
    scale = space.names[np.abs(ranks[:, -1] @ ranks[:, :-1]).argmax()]
    return (
        f"{scale} runs away down the neck of a funnel, to where {list_names(space, narrow)} are over {1 / DEEP:,.0f} "
        "times narrower than their spread. A prior of 1/scale, or a flat one on its logarithm, has no finite integral "
        "there. Give the scale a prior such as a half-normal, or write the group in non-centred form."
    )


def describe_runaway(space: Space, gone: np.ndarray) -> str:
    return (
        f"{list_names(space, gone)} {'runs' if gone.sum() == 1 else 'run'} away: the density does not fall off in that "
        "direction, so there is no law to sample. Give a proper prior or bounds. Check that the function returns a "
        "logarithm, uses each parameter, and does not level off at a floor such as log(p + 1e-12)."
    )
