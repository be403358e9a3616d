"""The exact chain of a setup of one coordinate, on its sites or on cells."""

import numpy as np
from scipy.ndimage import binary_dilation

from hastings.errors import InputError
from hastings.exact.chain import ExactChain, transition_matrix
from hastings.explorer.picture import BINS, CELLS_BEYOND, CELLS_IN_A_BIN, is_bounded, line_of, log_density_at
from hastings.explorer.setup import Setup, build_move, has_width

CELLS_IN_A_STEP = 3
"""Beyond the picture, cells grow no wider than this share of a step, so that sums over them stand for integrals."""
CELLS_IN_A_LOPSIDED_STEP = 5
"""The two-sided step's shorter side is a third of its width, and has a sharp peak to resolve."""
CELLS_IN_AN_E_FOLD = 10
"""A log-normal step shrinks near 0, and the cells shrink with it."""


class TooNarrowError(InputError):
    """The cells cannot resolve the step."""


def lay_nodes(setup: Setup, growth: float = 1.0) -> np.ndarray:
    """The middles of the picture's cells, and of more on each side, of which each is ``growth`` times the last.

    One node lies past each bound that they reach, which makes the cell before it end on that bound.
    """
    subject, line = setup.subject, line_of(setup.subject)
    if not line.cell:
        return line.nodes
    low, knee, multiplies = subject.window[0][0], CELLS_IN_AN_E_FOLD * line.cell, setup.proposal == "log-normal"
    step = min(setup.width, 1.0) * max(low, knee) if multiplies else setup.width
    if not has_width(subject, setup.proposal):
        step = line.cell
    least = line.cell * (CELLS_IN_A_LOPSIDED_STEP if setup.proposal == "two-sided" else 1)
    if step < least:
        raise TooNarrowError(
            f"A width of {setup.width:.3g} is narrower than the cells that the exact chain is solved on. "
            f"It needs about {setup.width * least / step:.2g} or more."
        )
    beyond = np.minimum(line.cell * growth ** np.arange(CELLS_BEYOND), max(step / CELLS_IN_A_STEP, line.cell)).cumsum()
    shown = low + line.cell * (np.arange(BINS * CELLS_IN_A_BIN) + 0.5)
    nodes = np.concatenate([shown[0] - beyond[::-1], shown, shown[-1] + beyond])
    if multiplies:
        nodes = knee * np.logaddexp(0, nodes / knee)
    return nodes[binary_dilation(subject.space.contains(nodes[:, None]))]


def solve(setup: Setup, nodes: np.ndarray) -> ExactChain:
    subject, space = setup.subject, setup.subject.space
    logs, inside = np.full(len(nodes), -np.inf), space.contains(nodes[:, None])
    logs[inside] = log_density_at(subject, nodes[inside, None])
    nodes = nodes.astype(int) if space.integer[0] else nodes
    states = list(space.labels) or (nodes if space.scalar else nodes[:, None])
    table = dict(zip(space.labels or nodes.tolist(), logs, strict=True))

    def log_density(x: np.ndarray, *_args: object) -> float:
        return table[x if space.scalar else x[0]]

    bounds = (space.low[0], space.high[0]) if is_bounded(subject) and not space.labels else None
    term = "omit" if setup.drop_term else "include"
    return transition_matrix(
        log_density, states, subject.args, move=build_move(setup), bounds=bounds, hastings_term=term
    )
