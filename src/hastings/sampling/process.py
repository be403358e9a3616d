"""What the sampling loop asks of anything that it drives: a crowd of walkers, or boxes of particles."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from hastings.results.facts import Facts
from hastings.results.run import Run

Tick = Callable[[str, float, float | None], None]
"""``tick(stage, done, total)`` shows progress, saves ``state()`` when a commit is due, and raises on Ctrl-C."""


class Process(Protocol):
    walkers: int
    columns: int
    """The width of the record: parameters, log-density, blobs."""

    def identity(self) -> dict[str, Any]:
        """Plain data that must be equal for a saved run to be resumed. A key names the difference in the error."""

    def warm_up(self, tick: Tick) -> None:
        """Tune, or finish tuning after ``restore``. Call ``tick`` about every 0.1 s, with ``state()`` whole."""

    def advance(self, out: np.ndarray, tick: Tick) -> int:
        """Step on, filling ``out`` of ``(draws, columns, walkers)`` from its start, and return the draws filled.

        One call lasts about 0.1 s, or one step, and may fill none. The draws must not depend on where it stops.
        """

    def state(self) -> dict[str, np.ndarray]:
        """All that is needed to go on bit for bit. The arrays are not changed afterwards."""

    def restore(self, state: dict[str, np.ndarray]) -> None: ...

    def facts(self) -> Facts: ...

    def concluded(self, run: Run, tick: Tick) -> Run:
        """The finished run, with whatever a last look at the model adds to its facts."""
