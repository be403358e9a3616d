"""Where walkers on discrete states came to rest: which places matter, and whether others may still be unseen."""

from dataclasses import dataclass, fields

import numpy as np
from scipy.special import entr

from hastings.adaptation.scouts import LIGHT

HELD = 0.9
"""A walker that keeps one value in so many of its draws holds it."""
APART = 3.0
"""In standard deviations of the log-density. Walkers whose means differ by more are in different places."""
SAME_HEIGHT = 1e-6
"""What rounding may add to that, as when a tour is summed from another city."""
FEWEST_FINDS = 3
"""A place that fewer scouts found was found by luck, and stands for others that none found (Good and Turing)."""


@dataclass(frozen=True, eq=False)
class Rests:
    """A row for each walker, from a stretch of its draws at β = 1."""

    states: np.ndarray
    """The last, with its log-density and blobs."""
    is_scout: np.ndarray
    height: np.ndarray
    scatter: np.ndarray
    """The mean and the sd of the log-density."""
    usual: np.ndarray
    shares: np.ndarray
    """Each discrete coordinate's median, and the share of the draws that have it."""
    entropy: np.ndarray
    """Of the discrete coordinates, as if they were independent. That is the most that it can be."""
    log_volume: np.ndarray
    """Of the other coordinates."""

    @staticmethod
    def of(draws: np.ndarray, dim: int, discrete: np.ndarray, is_scout: bool) -> "Rests":
        """``draws`` is ``(draws, rows, walkers)``."""
        values, heights = draws[:, discrete], draws[:, dim]
        usual = np.sort(values, axis=0)[len(draws) // 2]
        shares = (values == usual).mean(axis=0)
        entropy = entr(shares) + entr(1 - shares) + (1 - shares) * np.log(np.ptp(values, axis=0).clip(min=1))
        widths = np.delete(draws[:, :dim], discrete, axis=1).std(axis=0).clip(min=1e-300)
        marks, log_volume = np.full(draws.shape[2], is_scout), np.log(widths).sum(axis=0)
        return Rests(
            draws[-1].T,
            marks,
            heights.mean(axis=0),
            heights.std(axis=0),
            usual.T,
            shares.T,
            entropy.sum(axis=0),
            log_volume,
        )

    def __add__(self, other: "Rests") -> "Rests":
        return Rests(*(np.concatenate([getattr(self, f.name), getattr(other, f.name)]) for f in fields(self)))

    @property
    def heavy(self) -> np.ndarray:
        """False where a place has next to none of the best one's mass, even if it is as wide as it can be.

        Also for a scout whose reals are still on their way back from the heat.
        """
        best = self.height.argmax()
        width = self.entropy + (self.log_volume - self.log_volume[best]).clip(min=0)
        at_rest = self.scatter < APART * (1 + np.median(self.scatter[~self.is_scout]) + self.scatter[best])
        return at_rest & (self.height + width > self.height[best] - 2 * self.scatter[best] - LIGHT)

    def beside(self, w: int) -> np.ndarray:
        """The walkers in the same place as walker w: none holds another value than it does, or another height."""
        held = (self.shares >= HELD) & (self.shares[w] >= HELD)
        # A walker that is still on its way has a large scatter, which must not put it beside every other.
        scatter = np.minimum(np.hypot(self.scatter, self.scatter[w]), 1 + 2 * np.minimum(self.scatter, self.scatter[w]))
        level = np.abs(self.height - self.height[w]) <= APART * scatter + SAME_HEIGHT
        return level & ~(held & (self.usual != self.usual[w])).any(axis=1)

    @property
    def in_one_place(self) -> bool:
        return bool(self.beside(int(self.height.argmax()))[self.heavy].all())

    @property
    def unseen(self) -> float:
        """The share of the mass that lies in places found by luck, or by no scout."""
        together = np.array([self.beside(w) for w in range(len(self.height))])
        masses = np.exp(self.height - self.height.max()) / together.sum(axis=1)
        return float(masses[together[:, self.is_scout].sum(axis=1) < FEWEST_FINDS].sum() / masses.sum())
