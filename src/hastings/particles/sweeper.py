"""What the samplers that work in sweeps share: independent walkers on threads, as a ``Process`` for the loop."""

import time
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from hastings.engine.streams import seed_streams
from hastings.errors import TooLargeError
from hastings.execution.threads import Threads
from hastings.results.facts import Facts, Parameter, Part
from hastings.results.run import Run
from hastings.sampling.loop import count
from hastings.sampling.process import Tick

BUDGET = 100_000
"""The most sweeps of a run that is to stop by itself."""
MOST_WALKERS = 10_000
_CHUNK = 0.1  # seconds

Walker = dict[str, np.ndarray]
"""The whole state of one walker. It holds at least its ``stream``, and ``accepted``, a count of its trials."""


def lengths(sweeps: int | None, warmup: int | None, walkers: int | None) -> tuple[int | None, int, int]:
    """The three as checked whole numbers, with the defaults of the last two."""
    warmup, walkers = 2000 if warmup is None else warmup, count(walkers, "walkers", 1) or 4
    if walkers > MOST_WALKERS:
        raise TooLargeError(f"walkers is {walkers:,}, and the limit is {MOST_WALKERS:,}: give more sweeps instead.")
    return count(sweeps, "sweeps", 1), count(warmup, "warmup", 0), walkers


class Sweeper(ABC):
    """``done`` counts sweeps from the end of warm-up, so it starts below zero. A draw follows each later sweep."""

    def __init__(self, seed: int, names: list[str], trials: int, walkers: int, warmup: int, threads: Threads) -> None:
        self.seed, self.names, self.trials, self.threads = seed, names, trials, threads
        self.walkers, self.warmup = walkers, warmup
        self.columns = len(names) + 1
        self.done = -self.warmup
        streams = seed_streams(np.random.SeedSequence(seed), self.walkers)
        self.crowd: list[Walker] = [
            {"stream": streams[:, [w]], "accepted": np.zeros((), np.int64)} for w in range(self.walkers)
        ]
        self._pace = 1

    @abstractmethod
    def sweep(self, w: int, walker: Walker, done: int, out: np.ndarray) -> int:
        """Change ``walker`` by one or more sweeps, filling rows of ``out``, and return how many.

        A call never crosses the end of warm-up, and what it does must not depend on the length of ``out``.
        """

    def warm_up(self, tick: Tick) -> None:
        while self.done < 0:
            self._chunk(-self.done)
            tick("warm-up", self.warmup + self.done, self.warmup)

    def advance(self, out: np.ndarray, tick: Tick) -> int:
        table = self._chunk(len(out))
        out[: table.shape[1]] = table.transpose(1, 2, 0)
        return table.shape[1]

    def state(self) -> dict[str, np.ndarray]:
        return {"done": np.array(self.done)} | {key: self.stacked(key) for key in self.crowd[0]}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self.done = int(state["done"])
        self.crowd = [{key: np.array(state[key][w]) for key in self.crowd[0]} for w in range(self.walkers)]

    def stacked(self, key: str) -> np.ndarray:
        return np.stack([walker[key] for walker in self.crowd])

    def concluded(self, run: Run, tick: Tick) -> Run:
        return run

    def common_facts(self, move: str, compiled: bool, **more: Any) -> Facts:
        per_sweep = self.trials * self.walkers
        return Facts(
            tuple(map(Parameter, self.names)),
            self.seed,
            compiled,
            warmup=self.warmup,
            evaluations=per_sweep * (self.warmup + self.done),
            warmup_evaluations=per_sweep * (self.warmup + min(self.done, 0)),
            move=move,
            parts=(Part(move, per_sweep * max(self.done, 0), int(self.stacked("accepted").sum())),),
            **more,
        )

    def _chunk(self, most: int) -> np.ndarray:
        """About a tenth of a second of sweeps. They work on copies, so that an error leaves the state whole."""
        sweeps = min(self._pace, most)
        table = np.empty((self.walkers, sweeps, self.columns))

        def work(w: int) -> Walker:
            walker, row = {key: np.array(value) for key, value in self.crowd[w].items()}, 0
            while row < sweeps:
                row += self.sweep(w, walker, self.done + row, table[w, row:])
            return walker

        began = time.perf_counter()
        self.crowd, self.done = self.threads.map(work, range(self.walkers)), self.done + sweeps
        rate = sweeps / max(time.perf_counter() - began, 1e-6)
        self._pace = max(1, min(int(rate * _CHUNK), 8 * self._pace))
        return table
