"""A subject as the page draws it, with the choices that it allows."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from hastings.errors import InputError
from hastings.explorer.setup import PROPOSALS, WALKS, Setup, has_width, proposals_for, usual_width
from hastings.explorer.stepping import stepper_for
from hastings.explorer.subject import Subject

BINS, CELLS_IN_A_BIN, CELLS_BEYOND = 60, 4, 60
GRID = 90
GRID_DRAWS, CANDIDATE_STARTS = 4000, 40


@dataclass(frozen=True, eq=False)
class Line:
    """A target of one coordinate, on cells that reach beyond its window, or on its sites."""

    nodes: np.ndarray
    log_density: np.ndarray
    shown: np.ndarray
    """Which nodes lie in the window."""
    cell: float
    """0 for sites."""

    def heights(self, masses: np.ndarray) -> list[float]:
        """On the scale of a histogram of the window, whose bars sum to 1."""
        inside = masses[self.shown]
        return (inside / (inside.sum() or 1.0) * (CELLS_IN_A_BIN if self.cell else 1)).tolist()


@functools.lru_cache(maxsize=32)
def line_of(subject: Subject) -> Line:
    if subject.sites is not None:
        logs = log_density_at(subject, subject.sites[:, None])
        return Line(subject.sites, logs, np.ones(len(subject.sites), bool), 0)
    (low, high), count = subject.window[0], BINS * CELLS_IN_A_BIN
    cell = (high - low) / count
    nodes = low + cell * (np.arange(-CELLS_BEYOND, count + CELLS_BEYOND) + 0.5)
    nodes = nodes[subject.space.contains(nodes[:, None])]
    return Line(nodes, log_density_at(subject, nodes[:, None]), (nodes > low) & (nodes < high), cell)


def is_line(subject: Subject) -> bool:
    """Whether its chain can be solved exactly."""
    return subject.space.dim == 1 and (subject.sites is not None or not subject.discrete)


def is_bounded(subject: Subject) -> bool:
    return bool(np.isfinite([subject.space.low, subject.space.high]).any())


@functools.lru_cache(maxsize=32)
def mass_of(subject: Subject) -> np.ndarray:
    """``(draws, dim)`` from the target, in no order: those of the run that framed it, or else from its picture."""
    rng = np.random.default_rng(0)
    if subject.draws is not None:
        return rng.permutation(subject.draws)
    points = line_of(subject).nodes[:, None] if is_line(subject) else _grid(subject.window)[1]
    weights = np.exp((logs := log_density_at(subject, points)) - logs.max())
    return rng.choice(points, GRID_DRAWS, p=weights / weights.sum())


@functools.lru_cache(maxsize=32)
def typical_point(subject: Subject) -> np.ndarray:
    """A draw at the upper quartile of density: neither in a tail nor, like a mode, down the neck of a funnel."""
    points = mass_of(subject)[:CANDIDATE_STARTS]
    return points[log_density_at(subject, points).argsort(kind="stable")[3 * len(points) // 4]]


def describe(subject: Subject, axes: list[int]) -> dict[str, Any]:
    """``axes`` are the one or two coordinates to draw."""
    space = subject.space
    choices = [
        {"value": name, "label": PROPOSALS[name][0], "hint": PROPOSALS[name][1], "walk": name in WALKS}
        | {"width": usual_width(subject, name), "sized": has_width(subject, name)}
        for name in proposals_for(subject)
    ]
    return {
        "names": space.names,
        "labels": [str(label) for label in space.labels],
        "axes": axes,
        "window": subject.window[axes].tolist(),
        "bounded": is_bounded(subject),
        "wraps": is_bounded(subject) and bool((np.isfinite(space.low) == np.isfinite(space.high)).all()),
        "from_file": subject.from_file,
        "discrete": subject.discrete,
        "relative": np.ndim(subject.units) > 0,
        "companion": subject.separable,
        "gibbs": bool(subject.gibbs),
        "proposals": choices,
        "formula": subject.formula,
        "note": subject.note,
    } | (_profile(subject) if space.dim == 1 else _relief(subject, axes))


def log_density_at(subject: Subject, points: np.ndarray) -> np.ndarray:
    if not (names := proposals_for(subject)):
        raise InputError("The robot has no move for these states. Give the model file a move without Tempering.")
    name = names[0] if subject.discrete else "gaussian"
    values = stepper_for(Setup(subject, name, subject.width)).evaluate(points)[:, 0]
    if not np.isfinite(values).any():
        raise InputError("The density is zero on the whole grid of its picture. Give bounds that fit it closely.")
    return np.where(np.isnan(values), -np.inf, values)


def _profile(subject: Subject) -> dict[str, Any]:
    edges = np.linspace(subject.window[0][0], subject.window[0][1], BINS + 1)
    if not is_line(subject):
        assert subject.draws is not None
        counts = np.histogram(subject.draws, edges)[0]
        x, heights = (edges[1:] + edges[:-1]) / 2, (counts / counts.sum()).tolist()
        return {"x": x.tolist(), "heights": heights, "edges": edges.tolist(), "sites": False}
    line = line_of(subject)
    x, heights = line.nodes[line.shown], line.heights(np.exp(line.log_density - line.log_density.max()))
    if not line.cell:
        gap = np.diff(x).min(initial=max(np.ptp(x), 1.0))
        edges = np.concatenate([[x[0] - gap / 2], (x[1:] + x[:-1]) / 2, [x[-1] + gap / 2]])
    window = [[edges[0], edges[-1]]]
    return {"x": x.tolist(), "heights": heights, "edges": edges.tolist(), "sites": not line.cell, "window": window}


def _grid(window: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The edges of the cells on each of two axes, and the middle of every cell."""
    edges = np.linspace(window[:, 0], window[:, 1], GRID + 1).T
    return edges, np.stack(np.meshgrid(*(edges[:, 1:] + edges[:, :-1]) / 2), axis=-1).reshape(-1, 2)


def _relief(subject: Subject, axes: list[int]) -> dict[str, Any]:
    """The density on a grid or, where there are further coordinates to sum over, the smoothed draws of a run."""
    from scipy.ndimage import gaussian_filter

    edges, points = _grid(subject.window[axes])
    x, y = points[:GRID, 0], points[::GRID, 1]
    exact = sorted(axes) == list(range(subject.space.dim)) and not subject.discrete
    if exact:
        logs = log_density_at(subject, points[:, axes]).reshape(GRID, GRID)
        heights = np.exp(logs - logs.max())
    else:
        assert subject.draws is not None
        heights = gaussian_filter(np.histogramdd(subject.draws[:, axes], list(edges))[0].T, 3.0)
    return {"x": x.tolist(), "y": y.tolist(), "heights": (heights / heights.max()).round(4).tolist(), "exact": exact}
