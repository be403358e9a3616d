"""A move flattened to a list of operations, which the step loop runs in order on every step."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hastings.engine.block import Kernel

METROPOLIS, BARKER, FORCED, CHOOSE, SWAP = range(5)

ROW = np.dtype(
    [(name, np.int64) for name in ("action", "propose", "correct", "screen", "kinds", "tally", "replica", "calls")]
    + [(name, np.int64) for name in ("on", "size", "params", "param_count", "guard", "branch")]
    + [("beta", np.float64)]
)


@dataclass(frozen=True, eq=False)
class Offer:
    """A proposal as the engine runs it."""

    propose: Kernel
    params: np.ndarray
    work_rows: int = 0
    correct: Kernel | None = None
    """Finishes the Hastings term, once it is known which candidates lie in the support."""
    screen: bool = True
    """Whether a candidate may be out of bounds, not finite, or the current state."""
    kinds: int = 1
    """How many kinds of step are tallied apart."""


@dataclass(frozen=True, eq=False)
class Operation:
    """One of: an offer and its accept rule; a choice of branch for each walker; a sweep of swaps between replicas."""

    action: int
    offer: Offer | None = None
    values: tuple[float, ...] = ()
    """The cumulative weights of a choice, or the inverse temperatures of the replicas to swap."""
    on: tuple[int, ...] = ()
    calls: int = 0
    """Where the offer's functions start in the table of functions."""
    replica: int = 0
    beta: float = 1.0
    guard: tuple[int, int] = (-1, 0)
    """Run only for the walkers for which the choice at this place in the plan fell on this branch."""
    part: int = -1
    """Which part of the user's move it stands for."""

    @property
    def kinds(self) -> int:
        """Its rows in the tally. A swap has one for each pair of neighbours, and a last for round trips."""
        return self.offer.kinds if self.offer else len(self.values) * (self.action == SWAP)

    @property
    def params(self) -> np.ndarray:
        return self.offer.params if self.offer else np.array(self.values, float)


@dataclass(frozen=True, eq=False)
class Plan:
    operations: tuple[Operation, ...]
    replicas: int = 1
    _arrays: list[np.ndarray] = field(default_factory=list, repr=False)

    def __reduce__(self) -> tuple:
        return Plan, (self.operations, self.replicas)  # addresses do not travel

    @cached_property
    def tally_starts(self) -> np.ndarray:
        return np.cumsum([0, *(operation.kinds for operation in self.operations)])

    def tally_of(self, tally: np.ndarray, k: int) -> np.ndarray:
        """Operation ``k``'s rows of (proposed, accepted)."""
        return tally[self.tally_starts[k] : self.tally_starts[k + 1]]

    @cached_property
    def table(self) -> np.ndarray:
        rows = []
        for operation, tally in zip(self.operations, self.tally_starts, strict=False):
            offer = operation.offer
            on, params = np.array(operation.on, np.int64), np.ascontiguousarray(operation.params, float)
            self._arrays.extend((on, params))
            kernels = (offer.propose.address, offer.correct.address if offer.correct else 0) if offer else (0, 0)
            rows.append(
                (operation.action, *kernels, bool(offer and offer.screen), operation.kinds, tally, operation.replica)
                + (operation.calls, on.ctypes.data, len(on), params.ctypes.data, len(params), *operation.guard)
                + (operation.beta,)
            )
        return np.array(rows, ROW)
