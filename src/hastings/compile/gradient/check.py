"""Holds a gradient to differences of its function."""

from collections.abc import Callable

import numpy as np

_STEPS = np.array([1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7])  # long ones beat a function's noise, short ones its curvature
TOLERANCE = 1e-3  # of the slope's typical size; an error that small would cost a trajectory next to nothing
_ROUNDING = 32 * np.finfo(float).eps


def find_wrong_slope(
    values: Callable[[np.ndarray], np.ndarray],
    points: np.ndarray,
    gradients: np.ndarray,
    scales: np.ndarray,
    tolerance: float = TOLERANCE,
) -> str:
    """Describes how the gradients differ from differences of ``values``, or gives "" if they agree.

    ``points`` and ``gradients`` are ``(dim, n)``, and ``values`` maps such points to their log-densities, with NaN or
    -inf where there is none. ``scales`` are about the widths of the density. Each point is tried along one direction,
    which is the same from call to call. A few may lie at a kink or a step, so more than a quarter have to fail.
    """
    directions = np.random.default_rng(0).normal(size=points.shape) * np.reshape(scales, (-1, 1))
    with np.errstate(all="ignore"):
        above, below = (np.array([values(points + side * h * directions) for h in _STEPS]) for side in (1, -1))
        differences = (above - below) / (2 * _STEPS[:, None])
        slopes, sizes = (gradients * directions).sum(0), np.linalg.norm(gradients * directions, axis=0)
        errors = abs(differences - slopes)
        close = np.isfinite(errors) & (errors <= tolerance * sizes + _ROUNDING * abs(above) / _STEPS[:, None])
    tried = np.isfinite(differences).any(0)
    wrong = tried & ~close.any(0)
    if 4 * wrong.sum() <= tried.sum():
        return ""
    w = np.argmax(wrong)
    measured = np.median(differences[np.isfinite(differences[:, w]), w])
    return (
        f"at {wrong.sum()} of {tried.sum()} points it does not match differences of the function: at one it gives a "
        f"slope of {slopes[w]:.6g}, where they give {measured:.6g}"
    )
