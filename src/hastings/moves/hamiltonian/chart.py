"""The block's coordinates with their bounds mapped away, and the target as a density of those."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hastings.adaptation.trials import Trials
from hastings.model import transforms
from hastings.model.space import Space
from hastings.model.transforms import ABOVE, BELOW, BETWEEN, Transforms
from hastings.proposals.base import Site

REACH = 1e6
"""A bound more than so many times a coordinate's size away stays a wall, since its logarithm would round x coarsely."""


@dataclass(frozen=True, eq=False)
class Chart:
    """Positions are ``(size, n)``, and whole states are ``(dim, n)``."""

    site: Site

    @cached_property
    def on(self) -> np.ndarray | slice:
        return slice(None) if self.site.whole else np.array(self.site.on)

    @cached_property
    def space(self) -> Space:
        return self.site.space if self.site.whole else self.site.space.block(self.site.on)

    @cached_property
    def start(self) -> np.ndarray:
        return self.site.start[0, self.on]

    @cached_property
    def transforms(self) -> Transforms:
        return transforms.of_bounds(self.space, self.start, REACH * (np.abs(self.start) + 1))

    @cached_property
    def mapped(self) -> np.ndarray:
        return np.flatnonzero(self.transforms.kind)

    def positions(self, states: np.ndarray) -> np.ndarray:
        return self.transforms.apply(states[self.on].T)[0].T

    def states(self, positions: np.ndarray, others: np.ndarray) -> np.ndarray:
        """``others`` gives the coordinates outside the block."""
        block = self.transforms.invert(positions.T).T
        if self.site.whole:
            return block
        states = others.copy()
        states[self.on] = block
        return states

    def differentiate(self, trials: Trials, states: np.ndarray, beta: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """The log-density of the positions, or -inf wherever it or its gradient is not finite, and the gradient."""
        values, gradients = trials.differentiate(states.T)
        values, gradients = beta * values, gradients.T[self.on] * beta
        if len(mapped := self.mapped):
            u, log_slope = (each.T for each in self.transforms.select(mapped).apply(states[self.on][mapped].T))
            kind = self.transforms.kind[mapped, None]
            pull = np.where(kind == BETWEEN, -np.tanh(u / 2), (kind == ABOVE) * 1.0 - (kind == BELOW))
            gradients[mapped] = gradients[mapped] * np.exp(-log_slope) + pull
            values -= log_slope.sum(axis=0)
        lost = ~np.isfinite(values + np.einsum("jw,jw->w", gradients, gradients))
        values[lost], gradients[:, lost] = -np.inf, 0.0
        return values, gradients
