"""What the engine proposed and drew in its last update, read from the rows that it worked in."""

from dataclasses import dataclass

import numpy as np

from hastings.engine.block import DIM, view
from hastings.jit import cached


@dataclass(frozen=True, eq=False)
class Update:
    candidate: np.ndarray
    log_density: float
    """At the candidate. It is not computed for a candidate that is the current state."""
    log_hastings_term: float
    uniform: float


def read_update(frame: np.ndarray) -> Update:
    """For the first walker of a frame whose memory is still held."""
    values = np.empty(frame[DIM] + 3)
    _copy_first(frame.ctypes.data, values)
    return Update(values[:-3], *values[-3:].tolist())


@cached
def _copy_first(frame: int, values: np.ndarray) -> None:
    block = view(frame)
    for j in range(block.dim + 1):
        values[j] = block.y[j, 0]
    values[-2], values[-1] = block.ratio[0], block.u[0]
