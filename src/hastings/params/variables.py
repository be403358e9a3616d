"""A named parameter in its three forms, and the maps between them.

Its **value** is what the user's functions see. Its **coordinates** are what the sampler moves, each within its own
bounds. Its **columns** are what a run records. Coordinates and columns are ``(count,)`` for one point, or
``(points, count)``. All is plain NumPy, so the compiler compiles and differentiates it with the user's function.
"""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

ON_SIMPLEX = 1e-6
"""How far from 1 the sum of shares may be. It allows for float32."""


@dataclass(frozen=True, eq=False)
class Variable:
    """Real numbers, which are their own coordinates and columns. ``low`` and ``high`` broadcast to the shape."""

    name: str
    shape: tuple[int, ...] = ()
    low: Any = -math.inf
    high: Any = math.inf

    form: ClassVar[str] = "real"
    """Its name in a saved run."""
    transformed: ClassVar[bool] = False
    """Whether its coordinates are other numbers than its columns."""

    @property
    def size(self) -> int:
        """How many coordinates it has."""
        return math.prod(self.shape)

    @property
    def hidden(self) -> int:
        """How many columns it has after those with names. They are recorded, but neither summarised nor judged."""
        return 0

    @cached_property
    def column_names(self) -> list[str]:
        return [self._element(index) for index in np.ndindex(self.shape)]

    @property
    def coordinate_names(self) -> list[str]:
        return [f"{name} (transformed)" if self.transformed else name for name in self.column_names[: self.size]]

    @property
    def bounds(self) -> np.ndarray:
        """``(2, size)``, of the coordinates."""
        sides = (-math.inf, math.inf) if self.transformed else (self.low, self.high)
        return np.array([np.broadcast_to(side, self.shape).ravel()[: self.size] for side in sides], float)

    @property
    def bounded(self) -> np.ndarray:
        """For each column, whether it has two limits."""
        return np.broadcast_to(np.isfinite(np.subtract(self.high, self.low)), self.shape).ravel()

    def value(self, x: np.ndarray) -> Any:
        return self.from_columns(x)

    def log_jacobian(self, x: np.ndarray) -> Any:
        """log |d value / dx|."""
        return 0.0

    def coordinates(self, value: Any) -> np.ndarray:
        """Not finite, or out of bounds, for a value that the parameter cannot take."""
        return self.columns(value)

    def columns(self, value: Any) -> np.ndarray:
        array = np.asarray(value, float)
        return array.reshape((*array.shape[: array.ndim - len(self.shape)], math.prod(self.shape)))

    def from_columns(self, columns: np.ndarray) -> Any:
        return columns.reshape(columns.shape[:-1] + self.shape) if self.shape else columns.T[0]

    def _element(self, index: tuple[int, ...]) -> str:
        return f"{self.name}[{','.join(map(str, index))}]" if index else self.name


@dataclass(frozen=True, eq=False)
class Integers(Variable):
    form = "integer"

    def from_columns(self, columns: np.ndarray) -> Any:
        value = Variable.from_columns(self, columns)
        return value.astype(np.int64) if self.shape or columns.ndim > 1 else int(value)


@dataclass(frozen=True, eq=False)
class Ordering(Integers):
    """Each of 0..size-1 once. Its prior rules out the rest of the box."""

    form = "permutation"


@dataclass(frozen=True, eq=False)
class Angles(Variable):
    """A coordinate lies within one turn above its ``cut``, which warm-up may move out of the way of the mass."""

    cut: Any = 0.0

    form = "periodic"

    @property
    def bounds(self) -> np.ndarray:
        return np.broadcast_to(self.cut, self.shape).ravel() + np.array([[0.0], [self.high - self.low]])

    def value(self, x: np.ndarray) -> Any:
        return self.from_columns(wrap(x, self.low, self.high - self.low))

    def coordinates(self, value: Any) -> np.ndarray:
        return self.columns(wrap(np.asarray(value, float), self.cut, self.high - self.low))


@dataclass(frozen=True, eq=False)
class Shares(Variable):
    """A simplex, by stick-breaking: each coordinate is the log of a share over the sum of those after it."""

    form, transformed = "simplex", True

    @property
    def size(self) -> int:
        return self.shape[0] - 1

    def value(self, x: np.ndarray) -> Any:
        return np.exp(log_shares(x))

    def log_jacobian(self, x: np.ndarray) -> Any:
        return np.sum(log_shares(x), axis=-1)

    def coordinates(self, value: Any) -> np.ndarray:
        return _log_odds(np.asarray(value, float))

    def reordered(self, x: np.ndarray, orders: np.ndarray) -> np.ndarray:
        """The coordinates of the same shares in other orders. It keeps to logs, since a share may round to 0."""
        logs = np.take_along_axis(log_shares(x), orders, axis=-1)
        return logs[..., :-1] - np.logaddexp.accumulate(logs[..., :0:-1], axis=-1)[..., ::-1]


@dataclass(frozen=True, eq=False)
class Increasing(Variable):
    """The coordinates are the logs of the gaps or, between two limits, those of the simplex that the gaps make."""

    form, transformed = "ordered", True

    def value(self, x: np.ndarray) -> Any:
        low, high = self.low, self.high
        if math.isfinite(high - low):
            return low + (high - low) * np.minimum(np.cumsum(np.exp(log_shares(x)[..., :-1]), axis=-1), 1.0)
        if math.isfinite(high):
            return high - np.cumsum(np.exp(x[..., ::-1]), axis=-1)[..., ::-1]
        if math.isfinite(low):
            return low + np.cumsum(np.exp(x), axis=-1)
        return np.cumsum(np.concatenate([x[..., :1], np.exp(x[..., 1:])], axis=-1), axis=-1)

    def log_jacobian(self, x: np.ndarray) -> Any:
        if math.isfinite(self.high - self.low):
            return np.sum(log_shares(x), axis=-1) + self.size * math.log(self.high - self.low)
        return np.sum(x if math.isfinite(self.low) or math.isfinite(self.high) else x[..., 1:], axis=-1)

    def coordinates(self, value: Any) -> np.ndarray:
        value, low, high = np.asarray(value, float), self.low, self.high
        first, gaps, last = value[..., :1], value[..., 1:] - value[..., :-1], value[..., -1:]
        if math.isfinite(high - low):
            return _log_odds(np.concatenate([first - low, gaps, high - last], axis=-1) / (high - low))
        if math.isfinite(high):
            return np.log(np.concatenate([gaps, high - last], axis=-1))
        return np.concatenate([np.log(first - low) if math.isfinite(low) else first, np.log(gaps)], axis=-1)


@dataclass(frozen=True, eq=False)
class Correlations(Variable):
    """A correlation matrix. Its columns are its upper triangle, and its coordinates the artanh of the partial
    correlations of a C-vine (Lewandowski, Kurowicka and Joe, 2009)."""

    form, transformed = "correlation", True

    @property
    def size(self) -> int:
        return math.comb(self.shape[0], 2)

    @cached_property
    def column_names(self) -> list[str]:
        return [self._element(index) for index in itertools.combinations(range(self.shape[0]), 2)]

    @property
    def bounded(self) -> np.ndarray:
        return np.ones(self.size, bool)

    @property
    def powers(self) -> np.ndarray:
        """Of 1 - z² in the Jacobian, for each partial correlation z."""
        return (self.shape[0] - np.triu_indices(self.shape[0], 1)[0]) / 2

    def value(self, x: np.ndarray) -> Any:
        below = np.tri(self.shape[0], k=-1)
        logs = self.from_columns(log_sech2(x)) * below
        factor = self.from_columns(np.tanh(x)) * np.tri(self.shape[0]) * np.exp((np.cumsum(logs, axis=-1) - logs) / 2)
        return self.from_columns(self.columns(factor @ np.swapaxes(factor, -1, -2)))

    def log_jacobian(self, x: np.ndarray) -> Any:
        return np.sum(self.powers * log_sech2(x), axis=-1)

    def coordinates(self, value: Any) -> np.ndarray:
        try:
            factor = np.linalg.cholesky(self.from_columns(self.columns(value)))
        except np.linalg.LinAlgError:
            return self.columns(value) * np.nan
        left = np.cumsum(factor[..., ::-1] ** 2, axis=-1)[..., ::-1] + np.tri(self.shape[0], k=-1).T
        return np.arctanh(self.columns(np.swapaxes(factor / np.sqrt(left), -1, -2)))

    def columns(self, value: Any) -> np.ndarray:
        return Variable.columns(self, value)[..., np.flatnonzero(np.tri(self.shape[0], k=-1).T)]

    def from_columns(self, columns: np.ndarray) -> Any:
        above = np.triu(np.ones(self.shape, int), 1)
        places = above * (np.cumsum(above).reshape(self.shape) - 1)
        return np.where(np.eye(self.shape[0]) > 0, 1.0, columns[..., places + places.T])


@dataclass(frozen=True, eq=False)
class Constant(Variable):
    """It has no coordinates and no columns."""

    held: Any = None

    form = "fixed"

    @property
    def size(self) -> int:
        return 0

    @cached_property
    def column_names(self) -> list[str]:
        return []

    def from_columns(self, columns: np.ndarray) -> Any:
        return self.held


FORMS = {kind.form: kind for kind in (Variable, Integers, Ordering, Angles, Shares, Increasing, Correlations, Constant)}


def wrap(x: Any, low: Any, period: float) -> Any:
    """Into the turn that starts at ``low``. A number that is there already keeps every bit."""
    return x - period * np.floor((x - low) / period)


def log_shares(x: np.ndarray) -> np.ndarray:
    """Logs throughout, since a sparse Dirichlet law gives much of its mass to shares that 1 - share would lose."""
    left, taken = np.cumsum(-np.logaddexp(0.0, x), axis=-1), -np.logaddexp(0.0, -x)  # left + x would cancel
    return np.concatenate([taken[..., :1], left[..., :-1] + taken[..., 1:], left[..., -1:]], axis=-1)


def log_sech2(x: np.ndarray) -> np.ndarray:
    """log(1 - tanh² x)."""
    return 2 * (math.log(2) - np.logaddexp(x, -x))


def _log_odds(shares: np.ndarray) -> np.ndarray:
    left = np.cumsum(shares[..., ::-1], axis=-1)[..., ::-1]
    return np.where(np.abs(left[..., :1] - 1) < ON_SIMPLEX, np.log(shares[..., :-1]) - np.log(left[..., 1:]), np.nan)
