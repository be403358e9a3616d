"""The walkers' state."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hastings.engine.streams import seed_streams


@dataclass(frozen=True, eq=False)
class Crowd:
    """Every walker's state, ``(rows, walkers)``, its stream, and the count of steps so far.

    The rows are the coordinates, the log-density and any blobs. A tempered walker has these for each replica, from
    cold to hot, and then a tag for each replica, which says where on the ladder its state has been.
    """

    state: np.ndarray
    streams: np.ndarray
    step: int = 0

    @staticmethod
    def seeded(state: np.ndarray, rng: np.random.Generator) -> "Crowd":
        """With streams of its own."""
        return Crowd(state, seed_streams(np.random.SeedSequence(int(rng.integers(2**63))), state.shape[1]))

    @property
    def walkers(self) -> int:
        return self.state.shape[1]

    def first(self, walkers: int) -> "Crowd":
        return Crowd(self.state[:, :walkers], self.streams[:, :walkers], self.step)

    def with_replicas(self, replicas: Sequence[np.ndarray]) -> "Crowd":
        tags = np.zeros((len(replicas) if len(replicas) > 1 else 0, self.walkers))
        return replace(self, state=np.vstack([*replicas, tags]))
