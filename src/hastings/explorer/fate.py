"""What the exact chain says of one long run: the law that its draws reach, or why they reach none.

A faulty chain's stationary law will not do for this. It may sit on states that no run ever enters, or pile up against
the last cell where the real chain walks off. So the law of the run itself is followed from its start.
"""

import functools
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hastings.exact.chain import ExactChain
from hastings.explorer.cells import lay_nodes, solve
from hastings.explorer.picture import line_of, typical_point
from hastings.explorer.setup import Setup

STEPS, DOUBLINGS = 300_000, 13
STRIDE = 2**DOUBLINGS
"""A run is some 36 strides. If it forgets its place in one, its histogram is close to the expected one."""
MOST_REMEMBERED = 0.02
"""How far in total variation, on average, the law a stride after a draw may be from the law of all draws."""
VISIBLE = 5e-4
"""The least distance between laws that shows as 0.1%. The cells' own error is below it."""
GROWTH = 1.08
"""Of the cells beyond the picture, so that they reach the tail that a wide step does."""
RIM, RIM_SHARE, RIM_EXCESS = 15, 1e-3, 2
"""A chain escapes if these last cells hold this share of its time, and that many times what the target gives them."""


@dataclass(frozen=True, eq=False)
class Fate:
    """The arrays run along ``nodes``, and each law sums to 1 over those in the picture."""

    nodes: np.ndarray
    sizes: np.ndarray
    shown: np.ndarray
    target: np.ndarray
    reached: np.ndarray
    """The expected histogram of a run."""
    moving: np.ndarray
    """The chance that a step ends on a new point."""
    keeps_target: bool
    trouble: str
    """Why a run does not show ``reached``, if it does not."""

    @property
    def law(self) -> np.ndarray | None:
        return self.target if self.keeps_target else None if self.trouble else self.reached


def distance(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.abs(first - second).sum() / 2)


def scaled(masses: np.ndarray) -> np.ndarray:
    return masses / (masses.sum() or 1.0)


@functools.lru_cache(maxsize=64)
def fate_of(setup: Setup) -> Fate:
    subject, nodes = setup.subject, lay_nodes(setup, GROWTH)
    chain, (low, high), real = solve(setup, nodes), subject.window[0], bool(line_of(subject).cell)
    matrix = np.asarray(chain.matrix.toarray() if sparse.issparse(chain.matrix) else chain.matrix, float)
    target, shown = np.asarray(chain.target, float), (nodes > low) & (nodes < high) | (not real)
    # A real candidate in the walker's own cell is a new point, which the matrix cannot tell from a refusal.
    moving = np.maximum(1 - matrix.diagonal(), real * np.asarray(chain.acceptance_by_state, float))
    stride = _stride(matrix)
    laws = [stride[np.abs(nodes - typical_point(subject)).argmin()]]
    while len(laws) < STEPS // STRIDE:
        laws.append(laws[-1] @ stride)
    reached = np.mean(laws, axis=0)
    trouble = _escape(nodes, subject.space.contains(nodes[:, None]) & real, reached, target)
    trouble = trouble or _delay(setup, nodes, reached, stride, 1 - matrix.diagonal())
    target, reached = scaled(target * shown), scaled(reached * shown)
    return Fate(nodes, chain.cell_sizes, shown, target, reached, moving, _keeps_target(chain, shown), trouble)


def _stride(matrix: np.ndarray) -> np.ndarray:
    """The matrix of a stride. It is taken at half speed for twice as long, which leaves no period."""
    power = (matrix + np.eye(len(matrix))) / 2
    for _ in range(DOUBLINGS + 1):
        power[power < 1e-100] = 0.0  # products that underflow are slow
        power = power @ power
    return power


def _keeps_target(chain: ExactChain, shown: np.ndarray) -> bool:
    if chain.balance().stationary:
        return True
    target, laws = np.asarray(chain.target, float), np.asarray(chain.stationary_laws, float)
    return len(laws) == 1 and distance(scaled(laws[0] * shown), scaled(target * shown)) < VISIBLE


def _escape(nodes: np.ndarray, open_ends: np.ndarray, reached: np.ndarray, target: np.ndarray) -> str:
    """Where the cells end and no bound does, a chain that would walk off gathers on the last of them."""
    for side, end, rim, inner in (("below", 0, slice(RIM), RIM), ("above", -1, slice(-RIM, None), -RIM - 1)):
        if open_ends[end] and reached[rim].sum() > max(RIM_SHARE, RIM_EXCESS * target[rim].sum()):
            return (
                f"The chain escapes: it drifts {side} {nodes[inner]:.2g}, and on past the last cell that is solved. "
                "It may have no law at all."
            )
    return ""


def _delay(setup: Setup, nodes: np.ndarray, reached: np.ndarray, stride: np.ndarray, leaving: np.ndarray) -> str:
    remembered = reached * np.abs(stride - reached).sum(axis=1) / 2
    stuck = reached * (leaving < 1 / STRIDE)
    if max(remembered.sum(), stuck.sum()) < MOST_REMEMBERED:
        return ""
    if stuck.sum() < remembered.sum() / 4:
        return f"The chain is too slow to settle in {STEPS:,} steps, so each run gives another histogram."
    labels, k = setup.subject.space.labels, stuck.argmax()
    place = f"on {labels[k]}" if labels else f"near {nodes[k]:.3g}"
    return f"The chain sticks: {place} it waits thousands of steps or more to leave, so a run does not settle."
