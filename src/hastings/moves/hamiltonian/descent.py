"""The way from a cold start towards the mass: scatter the walkers, and let each climb by L-BFGS while that pays.

A climb must stop well short of the top. The mass lies about dim / 2 below it, and in a hierarchy the top is infinitely
far down the neck of a funnel.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

Objective = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From ``(size, n)`` positions, and which walkers they are, to the log-densities and their gradients."""

STAYING = 8
"""One walker in so many stays at the start, which the user may have put in a narrow mode."""
NUDGE = 1e-9
"""In widths. Even those go so far, since a start often lies on a step of the density, from where no move is taken."""
SCATTER_TRIES, SHRINKAGE = 16, 4
MEMORY = 5
MOST_ITERATIONS = 300
PATIENCE, LEAST_GAIN = 4, 2.0
"""A climb ends once so many steps together gain less than so many log units for each coordinate."""
MOST_BACKTRACKS = 20
LONGEST_LOG_STEP = 2.0
"""For a coordinate whose bounds are mapped away, where the gradient of a far point says little."""
FIRST_STEP = 0.3
ARMIJO = 1e-4


def scatter(objective: Objective, positions: np.ndarray, widths: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each walker goes about one width in each coordinate, or less far if that leaves the support."""
    result, waiting = positions.copy(), np.arange(positions.shape[1])
    for attempt in range(SCATTER_TRIES):
        if not len(waiting):
            break
        reach = np.where(waiting % STAYING, 1.0, NUDGE) / SHRINKAGE ** (attempt // 2)
        offsets = widths[:, None] * rng.uniform(-1.5, 1.5, (len(widths), len(waiting))) * reach
        finite = objective(tried := positions[:, waiting] + offsets, waiting)[0] > -np.inf
        result[:, waiting[finite]], waiting = tried[:, finite], waiting[~finite]
    return result


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("jw,jw->w", a, b)


def climb(
    objective: Objective,
    start: np.ndarray,
    walkers: np.ndarray,
    widths: np.ndarray,
    mapped: np.ndarray,
    goal: float = np.inf,
) -> tuple[np.ndarray, np.ndarray]:
    """Where the walkers end, and the scales that their steps showed. One that gained little stays where it was.

    Where the mass is known to lie at a log-density of ``goal``, a climb goes on to that, however little it gains.
    """
    size, n = start.shape
    x, (value, gradient) = start.copy(), objective(start, walkers)
    first, recent, enough = value.copy(), np.full((PATIENCE, n), -np.inf), LEAST_GAIN * (size + 2)
    enough = enough if goal == np.inf else LEAST_GAIN
    variances = widths**2  # the walkers share the shape of the first inverse Hessian, and each has a factor of its own
    factor = FIRST_STEP * np.sqrt(size / _dot(gradient, variances[:, None] * gradient))
    active, reach, history = np.isfinite(factor) & (value > -np.inf), np.ones(n), deque[tuple](maxlen=MEMORY)
    for _ in range(MOST_ITERATIONS):
        if not active.any():
            break
        step = _direction(gradient, history, variances[:, None] * factor)
        step *= reach / np.maximum(np.abs(step[mapped]).max(axis=0, initial=0) / LONGEST_LOG_STEP, 1)
        new_value, new_gradient = value.copy(), gradient.copy()
        new_value[active], new_gradient[:, active] = objective((x + step)[:, active], walkers[active])
        better = active & (new_value - value > ARMIJO * np.abs(_dot(step, gradient)))
        step, change = np.where(better, step, 0.0), np.where(better, gradient - new_gradient, 0.0)
        curvature = _dot(step, change)
        if (convex := curvature > 0).any():
            history.append((step, change, np.where(convex, 1 / curvature, 0.0)))
            variances = _rebalanced(variances, step[:, convex], change[:, convex])
        factor = np.where(convex, curvature / _dot(change, variances[:, None] * change), factor * (1 + 3 * better))
        recent[:, better] = np.vstack([recent[1:], value])[:, better]
        x, value, gradient = x + step, np.where(better, new_value, value), np.where(better, new_gradient, gradient)
        reach = np.where(better, 1.0, reach / SHRINKAGE)
        active &= (value - recent[0] > enough) & (reach > float(SHRINKAGE) ** -MOST_BACKTRACKS) & np.isfinite(factor)
        active &= value < goal
    gained = value - first > enough
    known = np.isfinite(factor) & (factor > 0) & gained
    scales = np.sqrt(variances * np.median(factor[known])) if known.any() and history else widths
    return np.where(gained, x, start), scales


def _direction(gradient: np.ndarray, history: deque[tuple], first: np.ndarray) -> np.ndarray:
    """The two loops of L-BFGS."""
    direction, weights = gradient.copy(), []
    for step, change, inverse in reversed(history):
        weights.append(inverse * _dot(step, direction))
        direction -= weights[-1] * change
    direction *= first
    for (step, change, inverse), weight in zip(history, reversed(weights), strict=True):
        direction += (weight - inverse * _dot(change, direction)) * step
    return direction


def _rebalanced(variances: np.ndarray, steps: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Halfway to the variances under which the walkers' steps and their changes of gradient have the same shape."""
    shares = [
        squares @ (1 / squares.sum(axis=0))
        for squares in (steps**2 / variances[:, None], changes**2 * variances[:, None])
    ]
    return variances * np.nan_to_num(shares[0] / shares[1], nan=1.0).clip(1e-4, 1e4) ** 0.25
