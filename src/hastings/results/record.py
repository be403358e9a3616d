"""Where kept draws lie: a table of ``(draws, columns, walkers)`` floats.

The columns are the parameters, then the log-density, then the flattened blobs, and last the observed quantities.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np


class Record(Protocol):
    """In memory or on disk. Whoever reads one column at a time needs memory for that column alone."""

    @property
    def shape(self) -> tuple[int, ...]:
        """``(draws, columns, walkers)``."""

    def columns(self, start: int, stop: int) -> np.ndarray:
        """``(draws, stop - start, walkers)``: a view where the record is in memory."""


@dataclass(frozen=True)
class MemoryRecord:
    table: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.table.shape

    def columns(self, start: int, stop: int) -> np.ndarray:
        return self.table[:, start:stop]
