"""What warm-up asks of a move's adapter, and what it shows to one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hastings.adaptation.gradients import GradientCheck, check_gradient
from hastings.adaptation.remarks import Remarks
from hastings.adaptation.searching import Searcher
from hastings.adaptation.trials import Trials
from hastings.engine.crowd import Crowd
from hastings.engine.plan import Plan

Tuning = Mapping[str, np.ndarray]
"""The parameters of one move's kernel, by name. They are fixed when warm-up ends, and saved with the run."""


@dataclass(frozen=True, eq=False)
class Window:
    """The later half of a stretch of warm-up."""

    draws: np.ndarray
    """``(n, dim)``, of every coordinate."""
    walker: np.ndarray
    """Whose draw each is."""
    ess: float
    """Roughly how many independent draws they are worth."""


@dataclass(eq=False)
class PilotRun:
    """The target and the walkers, lent to one adapter before the first window."""

    trials: Trials
    searcher: Searcher
    crowd: Crowd
    steps: int | None
    """How many it may take, if the user fixed the length of warm-up."""
    rng: np.random.Generator
    plan: Callable[[Tuning], Plan]
    """Of the adapter's own move alone."""

    @property
    def points(self) -> np.ndarray:
        """Where the walkers are, as ``(walkers, dim)``."""
        return self.crowd.state[: self.trials.model.space.dim].T.copy()

    def log_density(self, points: np.ndarray) -> np.ndarray:
        return self.trials.log_density(np.asarray(points, float))

    @cached_property
    def gradient(self) -> GradientCheck:
        """True if ``trials.differentiate`` may be called. The first to ask has it compiled and checked."""
        return check_gradient(self.trials, self.points)

    def walk(self, tuning: Tuning, steps: int, most_draws: int) -> tuple[np.ndarray, np.ndarray]:
        """Step the walkers. Returns up to ``most_draws`` of their states, ``(draws, rows, walkers)``, and the tally."""
        self.crowd, draws, tally = self.trials.walk(self.plan(tuning), self.crowd, steps, most_draws)
        return draws, tally


class Adapter:
    """Tunes one move in warm-up. It is a value: each method returns the adapter to go on with, by default itself.

    What it does must depend only on what it is shown, since a killed run resumes by showing it the same again.
    """

    settled: bool = True
    """Whether its tuning has stopped changing. Warm-up goes on, within its budget, until every adapter's has."""
    remarks: Remarks = Remarks()
    frozen: bool = False
    """Whether it has nothing to learn from the windows, and so is not shown them."""
    explores: bool = False
    """Whether ``start`` may move the walkers. Such an adapter starts before the rest, and gets a full crowd."""
    jumps: bool = False
    """Whether its move will step straight between the discrete states that ``after_search`` shows it."""

    def tuning(self) -> Tuning:
        return {}

    def start(self, pilot: PilotRun) -> "Adapter":
        return self

    def after_round(self, tally: np.ndarray) -> "Adapter":
        """Several times in each window. ``tally`` has a row of (proposed, accepted) for each of its statistics."""
        return self

    def after_window(self, window: Window) -> "Adapter":
        return self

    def after_search(self, points: np.ndarray) -> "Adapter":
        """Where discrete states came to rest once they were heated and cooled again, as ``(n, dim)``."""
        return self

    def heated(self, factor: float) -> "Adapter":
        """The adapter for the next rung of a tempering ladder, where the target is about ``factor`` times as wide."""
        return self

    def ladder(self, pilot: PilotRun, betas: tuple[float, ...] | None, optional: bool) -> "dict[float, Adapter] | None":
        """A ladder of its own, for a move that is the run's only part: the adapter at each β, from cold to hot.

        It gives the pilot's crowd the replicas. If the ladder is ``optional``, one rung will do.
        """
        return None


class Untuned(Adapter):
    """For a move with nothing to tune."""

    frozen = True
