"""The density q(y|x) of a random walk y = x + L ξ, under each rule at the bounds."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from scipy import special

from hastings.errors import InputError
from hastings.exact.mesh import Mesh
from hastings.exact.pairs import near_pairs
from hastings.proposals import Gaussian, Student, Uniform

MOST_IMAGES = 20


@dataclass(frozen=True)
class Noise:
    """The law of one coordinate of ξ, which is symmetric."""

    log_density: Callable[[np.ndarray, Any], np.ndarray]
    """At ξ, for a cell of the given width. Only a density with jumps needs the width."""
    below: Callable[[np.ndarray], np.ndarray]
    reach: float
    """Beyond this the density is zero, or underflows."""
    bulk: float
    """Beyond this lies a mass too small to count beside 1."""


def _log_box(z: np.ndarray, width: Any) -> np.ndarray:
    share = ((1 - np.abs(z)) / width + 0.5).clip(max=1)
    return np.log(share / 2, out=np.full(share.shape, -np.inf), where=share > 1e-9)


NORMAL = Noise(lambda z, _: -0.5 * z**2 - 0.5 * math.log(2 * math.pi), special.ndtr, 39.0, 9.0)
BOX = Noise(_log_box, lambda z: (z.clip(-1, 1) + 1) / 2, 1.0, 1.0)


def _student(df: float) -> Noise:
    constant = -special.betaln(0.5, df / 2) - 0.5 * math.log(df)
    return Noise(
        lambda z, _: constant - (df + 1) / 2 * np.log1p(z**2 / df), lambda z: special.stdtr(df, z), np.inf, np.inf
    )


def log_step(noise: Noise, scale: np.ndarray, steps: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """The log-density of each row of ``steps``. ``scale`` is L's diagonal, or the whole of L."""
    if scale.ndim == 1:
        return noise.log_density(steps / scale, widths / scale).sum(axis=1) - np.log(scale).sum()
    inverse = np.linalg.inv(scale)
    return noise.log_density(steps @ inverse.T, widths @ np.abs(inverse.T)).sum(axis=1) - np.log(np.diag(scale)).sum()


def _noise(walk: Gaussian | Student | Uniform) -> Noise:
    return _student(float(walk.df)) if isinstance(walk, Student) else NORMAL if isinstance(walk, Gaussian) else BOX


def _extent(scale: np.ndarray) -> np.ndarray:
    """How far each coordinate moves at most, for noise of at most 1."""
    return scale if scale.ndim == 1 else np.abs(scale).sum(axis=1)


def walk_reach(walk: Gaussian | Student | Uniform, scale: np.ndarray, mesh: Mesh, on: tuple[int, ...]) -> np.ndarray:
    """On each coordinate of the block, the furthest state that a step can reach."""
    return _noise(walk).reach * _extent(scale) + mesh.widths[:, on].max(axis=0)


def walk_density(
    walk: Gaussian | Student | Uniform, scale: np.ndarray, mesh: Mesh, on: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pairs of states, and log q(y|x) for each."""
    noise, (low, high) = _noise(walk), mesh.site(on).bounds
    points, cells = mesh.points[:, on], mesh.widths[:, on]
    periods = np.where(np.isfinite(high - low) & (walk.boundary == "wrap"), high - low, 0.0)
    rows, columns = near_pairs(mesh, on, walk_reach(walk, scale, mesh, on), periods)
    x, y = points[rows], points[columns]
    widths = (cells[rows] + cells[columns]) / 2 if noise is BOX else cells[:1]
    if walk.boundary in ("reject", "redraw"):
        logs = log_step(noise, scale, y - x, widths)
    elif scale.ndim == 2:
        logs = _wrapped_together(noise, scale, y - x, widths, periods)
    else:
        logs = -np.log(scale).sum()
        for j, length in enumerate(scale):
            sides = (each / length for each in (x[:, j], y[:, j], widths[:, j], low[j], high[j]))
            logs = logs + _folded(noise, walk.boundary, *sides)
    if walk.boundary == "redraw":
        inside = noise.below((high - points) / scale) - noise.below((low - points) / scale)
        logs -= np.log(inside).sum(axis=1)[rows]
    return rows, columns, logs


def _folded(
    noise: Noise, boundary: str, x: np.ndarray, y: np.ndarray, widths: np.ndarray, low: float, high: float
) -> np.ndarray:
    """The density summed over the images of y, on one coordinate and in units of its scale."""
    steps, period = [y - x], high - low
    if boundary == "reflect":
        period *= 2
        steps += [(x - wall) + (y - wall) for wall in (low, high) if np.isfinite(wall)][:1]
    if np.isinf(period):
        return reduce(np.logaddexp, (noise.log_density(step, widths) for step in steps))
    return reduce(np.logaddexp, (_periodic(noise, step, widths, period) for step in steps))


def _periodic(noise: Noise, steps: np.ndarray, widths: np.ndarray, period: float) -> np.ndarray:
    """log Σₖ f(step + k period). Images beyond the nearest few are summed as an integral."""
    steps, repeats = np.abs(steps - period * np.rint(steps / period)), slice(None)
    if len(widths) == 1:  # an even mesh has few distinct steps
        steps, repeats = np.unique(steps, return_inverse=True)  # type: ignore[assignment]
    count = math.ceil(min(noise.bulk / period + 0.5, MOST_IMAGES))
    logs = reduce(np.logaddexp, (noise.log_density(steps + k * period, widths) for k in range(-count, count + 1)))
    if count == MOST_IMAGES:
        edge = (count + 0.5) * period
        with np.errstate(divide="ignore"):
            logs = np.logaddexp(logs, np.log((noise.below(steps - edge) + noise.below(-steps - edge)) / period))
    return logs[repeats]


def _wrapped_together(
    noise: Noise, scale: np.ndarray, steps: np.ndarray, widths: np.ndarray, periods: np.ndarray
) -> np.ndarray:
    counts = np.ceil(np.divide(noise.bulk * _extent(scale), periods, out=np.zeros(len(periods)), where=periods > 0))
    if np.prod(2 * counts + 1) > 1000:
        raise InputError(
            "A correlated step that is wrapped has too many images to sum if it is a Student step, or much wider than "
            "the bounds. Give one scale for each coordinate, or use a narrower Gaussian or Uniform step."
        )
    shifts = itertools.product(*(range(-int(count), int(count) + 1) for count in counts))
    return reduce(np.logaddexp, (log_step(noise, scale, steps + periods * shift, widths) for shift in shifts))
