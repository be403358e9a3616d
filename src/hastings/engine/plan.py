"""What one step does, as operations of four kinds, and as the table of them that the step loop interprets."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hastings.engine.block import Kernel

METROPOLIS, BARKER, FORCED, CHOOSE, SWAP, KEEP = range(6)

ROW = np.dtype(
    [(name, np.int64) for name in ("action", "propose", "correct", "screen", "tally", "tally_rows", "replica", "calls")]
    + [(name, np.int64) for name in ("on", "size", "params", "param_count", "guard", "branch", "repeats", "stays")]
    + [("beta", np.float64)]
)


@dataclass(frozen=True, eq=False)
class Update:
    """Propose with a kernel, evaluate the target, and accept or reject."""

    propose: Kernel
    params: np.ndarray
    work_rows: int = 0
    correct: Kernel | None = None
    """Finishes the Hastings term, once it is known which candidates lie in the support."""
    screen: bool = True
    """Whether a candidate may be out of bounds, not finite, or the current state."""
    stays: bool = True
    """Whether a candidate that is the current state counts as accepted."""
    statistics: tuple[str, ...] = ()
    """Names of the kinds of step that the kernel tells apart in ``block.statistic``. Each has a row in the tally."""
    rule: int = METROPOLIS
    name: str = ""
    """Tells apart the updates of a move that has several."""
    repeats: int = 1
    """How many times in a row it is made in each step."""
    gradients: float = 0.0
    """About how many calls of the gradient it makes for one walker."""
    grain: int = 1
    """Fewer walkers than this cost its kernel as much as this many."""
    reference: Kernel | None = None
    """Puts log r(x) in ``ratio``, for an update whose target is π^β r^(1-β). Its Hastings term holds r's part."""

    # The rest is filled in when the move takes its place in a run.
    part: int = 0
    on: tuple[int, ...] = ()
    calls: int = 0
    """Where the move's functions start in the table of functions."""
    replica: int = 0
    beta: float = 1.0

    @property
    def tally_rows(self) -> int:
        return len(self.statistics) or 1


@dataclass(frozen=True, eq=False)
class Choice:
    """Each walker takes one branch, with probability in proportion to its weight."""

    branches: Sequence[Sequence["Operation"]]
    weights: Sequence[float]

    tally_rows = 0

    @property
    def params(self) -> np.ndarray:
        weights = np.array(self.weights, float)
        return weights.cumsum() / weights.sum()


@dataclass(frozen=True, eq=False)
class Swap:
    """A sweep of swaps between replicas. Its tally has a row for each pair of neighbours, and one for round trips."""

    betas: tuple[float, ...]
    referring: Update | None = None
    """An update whose ``reference`` is that of every rung."""

    @staticmethod
    def after(operations: Sequence["Operation"], betas: tuple[float, ...]) -> "Swap":
        return Swap(betas, next((each for each in operations if isinstance(each, Update) and each.reference), None))

    @property
    def params(self) -> np.ndarray:
        """Those of the reference, and then the betas."""
        return np.append(self.referring.params if self.referring else (), self.betas)

    @property
    def tally_rows(self) -> int:
        return len(self.betas)


@dataclass(frozen=True, eq=False)
class KeepBest:
    """The second replica, which makes no steps, takes the state of the first wherever that has a higher log-density."""

    params, tally_rows = np.empty(0), 0


Operation = Update | Choice | Swap | KeepBest


def map_updates(change: Callable[[Update], Update], operations: Sequence[Operation]) -> list[Operation]:
    """The same operations with each update changed, in every branch."""

    def changed(operation: Operation) -> Operation:
        if isinstance(operation, Choice):
            return Choice([map_updates(change, branch) for branch in operation.branches], operation.weights)
        return change(operation) if isinstance(operation, Update) else operation

    return [changed(operation) for operation in operations]


class Plan:
    """The operations of one step, with every branch laid out after its choice.

    A tally counts (proposed, accepted), in ``tally_rows`` rows for each operation.
    """

    def __init__(self, step: Sequence[Operation]) -> None:
        self.step = step
        self.operations: list[Operation] = []
        self._guards: list[tuple[int, int]] = []  # the place of the choice that each depends on, and the branch
        self._lay_out(step, (-1, 0))
        self._tally_starts = np.cumsum([0, *(operation.tally_rows for operation in self.operations)])
        self.updates = [operation for operation in self.operations if isinstance(operation, Update)]
        self.work_rows = max(update.work_rows for update in self.updates)
        self.grain = max(update.grain for update in self.updates)
        more = sum(update.repeats * (1 + update.gradients) - 1 for update in self.updates)
        self.calls = len(self.operations) + more  # in one walker's step

    def _lay_out(self, operations: Sequence[Operation], guard: tuple[int, int]) -> None:
        for operation in operations:
            place = len(self.operations)
            self.operations.append(operation)
            self._guards.append(guard)
            for k, branch in enumerate(operation.branches if isinstance(operation, Choice) else ()):
                self._lay_out(branch, (place, k))

    def __reduce__(self) -> tuple:
        return Plan, (self.step,)  # addresses do not travel

    def empty_tally(self) -> np.ndarray:
        return np.zeros((self._tally_starts[-1], 2), np.int64)

    def split(self, tally: np.ndarray) -> Iterator[tuple[Operation, np.ndarray]]:
        """Each operation with its rows."""
        return zip(self.operations, np.split(tally, self._tally_starts[1:-1]), strict=True)

    def by_part(self, tally: np.ndarray) -> dict[int, np.ndarray]:
        """The rows of each part's updates on the first replica."""
        rows: dict[int, list[np.ndarray]] = {}
        for operation, mine in self.split(tally):
            if isinstance(operation, Update) and operation.replica == 0:
                rows.setdefault(operation.part, []).append(mine)
        return {part: np.vstack(each) for part, each in rows.items()}

    def swaps(self, tally: np.ndarray) -> np.ndarray:
        """The rows of every ``Swap`` together. With one replica, that is one row of no round trips."""
        rows = [mine for operation, mine in self.split(tally) if isinstance(operation, Swap)]
        return np.sum(rows, axis=0) if rows else np.zeros((1, 2), np.int64)

    @cached_property
    def table(self) -> np.ndarray:
        """A row for each operation. This compiles or loads the kernels."""
        self._held: list[np.ndarray] = []  # the arrays whose addresses are in the table
        rows = []
        for operation, tally, guard in zip(self.operations, self._tally_starts, self._guards, strict=False):
            fields = dict.fromkeys(ROW.names or (), 0.0) | {"tally": tally, "tally_rows": operation.tally_rows}
            fields["guard"], fields["branch"] = guard
            fields["params"], fields["param_count"] = self._hold(operation.params, np.float64)
            if isinstance(operation, Update):
                fields["on"], fields["size"] = self._hold(operation.on, np.int64)
                fields["propose"] = operation.propose.address
                fields["correct"] = operation.correct.address if operation.correct else 0
                fields |= {"action": operation.rule, "screen": operation.screen, "calls": operation.calls}
                fields |= {"replica": operation.replica, "beta": operation.beta, "repeats": operation.repeats}
                fields["stays"] = operation.stays
            else:
                fields["action"] = {Choice: CHOOSE, Swap: SWAP, KeepBest: KEEP}[type(operation)]
            if isinstance(operation, Swap) and operation.referring and operation.referring.reference:
                fields["propose"] = operation.referring.reference.address
            rows.append(tuple(fields.values()))
        return np.array(rows, ROW)

    def _hold(self, values: object, dtype: type) -> tuple[int, int]:
        array: np.ndarray = np.ascontiguousarray(values, dtype)
        self._held.append(array)
        return array.ctypes.data, len(array)
