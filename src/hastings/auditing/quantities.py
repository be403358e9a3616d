"""The user's observed quantities as scores, so that a fault is sought, and its size is stated, in those too."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hastings.auditing.marginals import FARTHEST
from hastings.compile.call import NotCompiled
from hastings.model.observables import Observable

MOST_ELEMENTS = 32
"""Of one array, evenly spaced."""
SPARING, FEWEST_IN_PYTHON = 4, 512
"""In Python they are found for one step in four, since a compiled move makes many. A pilot has them all."""


@dataclass(frozen=True, eq=False)
class Observed:
    observables: tuple[Observable, ...] = ()

    @staticmethod
    def of(observables: Sequence[Observable], compile: bool) -> "Observed":
        """Any function of the state makes a valid statistic, so the compiled form needs no check against Python."""
        ready = list(observables)
        for k, observable in enumerate(ready if compile else ()):
            with contextlib.suppress(NotCompiled):
                ready[k] = observable.compiled()
        return Observed(tuple(ready))

    @property
    def compiled(self) -> bool:
        return all(observable.native for observable in self.observables)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """``(rows, n)``, with 0 where a function raises or is not finite: the audit goes where no run would."""
        rows = [_values(each, x)[:: -(-each.size // MOST_ELEMENTS)] for each in self.observables]
        return np.nan_to_num(np.vstack([x[:0], *rows]), nan=0.0, posinf=0.0, neginf=0.0)

    def at_ends(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """``(2, rows, n)`` for some steps. Functions that run in Python are spared all but the first, and give NaN."""
        n = x.shape[1]
        count = n if self.compiled else min(max(n // SPARING, FEWEST_IN_PYTHON), n)
        values = np.array([self(x[:, :count]), self(y[:, :count])])
        return np.concatenate([values, np.full((2, values.shape[1], n - count), np.nan)], axis=2)


def _values(observable: Observable, x: np.ndarray) -> np.ndarray:
    try:
        return observable(x.T).T
    except Exception:
        if x.shape[1] <= 1:
            return np.zeros((observable.size, x.shape[1]))
    return np.hstack([_values(observable, half) for half in np.array_split(x, 2, axis=1)])


@dataclass(frozen=True, eq=False)
class Scaling:
    """Makes scores of rows of values, by the mean and spread of some examples. A constant row scores 0, as NaN does."""

    centres: np.ndarray
    spreads: np.ndarray

    @staticmethod
    def of(rows: np.ndarray) -> "Scaling":
        rows = rows if rows.shape[1] else np.zeros((len(rows), 1))
        centres, spreads = rows.mean(axis=1, keepdims=True), rows.std(axis=1, keepdims=True)
        return Scaling(centres, np.where(spreads > 1e-12 * np.abs(centres), spreads, np.inf))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return np.nan_to_num((rows - self.centres) / self.spreads).clip(-FARTHEST, FARTHEST)
