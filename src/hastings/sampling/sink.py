"""Where the loop puts draws: the contract, and the sink that keeps them in memory."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import numpy as np

from hastings.errors import TooLargeError, in_words
from hastings.model.limits import SMALL, free_memory
from hastings.results.facts import Facts
from hastings.results.record import MemoryRecord, Record
from hastings.sampling.process import Process

MOST_BYTES = 2 * 10**9
FEWEST_DRAWS = 64
"""Of each walker, before a run of open length is first judged."""


class Sink(Protocol):
    draws: int
    """Kept so far, for each walker."""
    goal: int
    """The draws that the loop is working towards, or 0. It is saved with each commit."""

    @property
    def path(self) -> Path | None:
        """The folder, if it saves the run."""

    @property
    def seed(self) -> int | None:
        """That of the saved run, if there is one."""

    @property
    def capacity(self) -> int:
        """The most draws that a run of open length may keep."""

    @property
    def due(self) -> bool:
        """Whether it is time for a commit."""

    def attach(self, process: Process, seed: int, draws: int | None) -> None:
        """Refuse draws that will not fit. Check a saved run against the process, and restore the process from it."""

    def room(self, goal: int) -> np.ndarray:
        """Space for at least one of the next draws, and for none past ``goal``."""

    def filled(self, draws: int) -> None: ...

    def commit(self, facts: Callable[[], Facts], wait: bool = True) -> None:
        """Make the draws so far and the process's state safe: before returning or, without ``wait``, soon after."""

    def record(self) -> Record: ...

    def close(self) -> None: ...


class MemorySink:
    seed, due, path = None, False, None

    def __init__(self) -> None:
        self.draws = self.goal = 0
        self._table = np.empty((0, 0, 0))

    @property
    def capacity(self) -> int:
        """Up to 2 GB. The limit is fixed, because the draws must not depend on the machine."""
        return max(MOST_BYTES // (8 * self._process.columns * self._process.walkers), FEWEST_DRAWS)

    def thin(self) -> None:
        """Keep every second draw."""
        self._table, self.draws = self._table[1 : self.draws : 2].copy(), self.draws // 2

    def require_room_for(self, ess: float) -> None:
        """Thinning makes draws independent, but no more than that."""
        if ess > self.capacity * (walkers := self._process.walkers):
            size = in_words(8 * ess * self._process.columns)
            raise TooLargeError(
                f"{ess:,.0f} effective draws would take at least {size}, and a run of open length keeps at most "
                f"{self.capacity * walkers:,} draws of this size in memory. Write to disk with path=, or lower ess=."
            )
        self._require_memory(FEWEST_DRAWS)

    def attach(self, process: Process, seed: int, draws: int | None) -> None:
        self._process = process
        self._table = np.empty((0, process.columns, process.walkers))
        self._require_memory(draws or 1)

    def _require_memory(self, draws: int) -> None:
        _, columns, walkers = self._table.shape
        size = 8 * draws * columns * walkers
        if size > SMALL and size > (free := free_memory()):
            dim = len(self._process.facts().parameters)
            raise TooLargeError(
                f"{draws:,} draws of {dim} parameters by {walkers:,} walkers need {in_words(size * dim / columns)} "
                f"({in_words(size)} with their log-densities), but {in_words(free)} of memory is free. Ask for fewer "
                "draws or walkers, keep one step in many with thin=, stop at ess=, or write to disk with path=."
            )

    def room(self, goal: int) -> np.ndarray:
        if len(self._table) < goal:
            self._require_memory(goal)
            larger = np.empty((goal, *self._table.shape[1:]))
            larger[: self.draws] = self._table[: self.draws]
            self._table = larger
        return self._table[self.draws : goal]

    def filled(self, draws: int) -> None:
        self.draws += draws

    def commit(self, facts: Callable[[], Facts], wait: bool = True) -> None:
        pass

    def record(self) -> Record:
        return MemoryRecord(self._table[: self.draws])

    def close(self) -> None:
        pass
