"""Ready targets. Each is a log-density, and knows its exact law or moments for comparison."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from hastings.errors import InputError

__all__ = ["Boltzmann", "Cauchy", "Gaussian", "Gumbel", "PlanckMode", "Target", "Weights"]


class Target:
    """Calling it gives the unnormalised log-density. ``law`` is the exact law, as a SciPy distribution."""

    discrete: ClassVar[bool] = False

    def function(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        """A plain function and its data, so that targets of one kind share their compiled code."""
        raise NotImplementedError

    def __call__(self, x: Any, *args: Any) -> Any:
        function, data = self.function()
        return function(x, *data, *args)

    @property
    def law(self) -> Any:
        raise NotImplementedError

    @property
    def states(self) -> int | None:
        """How many there are, if they are 0..n-1."""
        return None

    def curve(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Points that span the law, and its density or probability at each, for a plot."""
        if self.states is None:
            return None
        weights = np.exp((log_weights := self.function()[1][0]) - log_weights.max())
        return np.arange(self.states), weights / weights.sum()

    @property
    def mean(self) -> float:
        return float(self.law.mean())

    @property
    def variance(self) -> float:
        return float(self.law.var())


def _stats() -> Any:
    import scipy.stats

    return scipy.stats


def _require_positive(value: Any, what: str) -> None:
    if np.ndim(value) or not 0 < value < math.inf:
        raise InputError(f"{what} must be a positive, finite number, not {value!r}.")


def _gaussian(x: Any, sigma: float) -> Any:
    return -0.5 * np.sum((x / sigma) ** 2)


@dataclass(frozen=True)
class Gaussian(Target):
    """π(x) ∝ exp(-x² / 2σ²), independently in each coordinate."""

    sigma: float = 1.0

    def __post_init__(self) -> None:
        _require_positive(self.sigma, "sigma")

    def function(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return _gaussian, (float(self.sigma),)

    @property
    def law(self) -> Any:
        return _stats().norm(0, self.sigma)

    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        z = np.linspace(-5, 5, 201)
        return z * self.sigma, np.exp(-z * z / 2) / (self.sigma * math.sqrt(2 * math.pi))


def _cauchy(x: Any) -> Any:
    return -np.sum(np.log1p(x * x))


@dataclass(frozen=True)
class Cauchy(Target):
    """π(x) ∝ 1 / (1 + x²). It has no mean and no variance."""

    def function(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return _cauchy, ()

    @property
    def law(self) -> Any:
        return _stats().cauchy()

    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        x = np.sinh(np.linspace(-5, 5, 301))
        return x, 1 / (math.pi * (1 + x * x))


def _gumbel(x: Any) -> Any:
    return np.sum(-x - np.exp(-x))


@dataclass(frozen=True)
class Gumbel(Target):
    """π(x) = exp(-x - exp(-x))."""

    def function(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return _gumbel, ()

    @property
    def law(self) -> Any:
        return _stats().gumbel_r()

    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        x = np.linspace(-3, 12, 301)
        return x, np.exp(-x - np.exp(-x))


def _planck(n: Any, beta_h_nu: float) -> Any:
    return -beta_h_nu * np.sum(n) if np.all(n >= 0) else -np.inf


@dataclass(frozen=True)
class PlanckMode(Target):
    """The photons in one cavity mode: π(n) = (1 - q) qⁿ for n = 0, 1, 2, ..., with q = exp(-hν/kT)."""

    beta_h_nu: float

    discrete = True

    def __post_init__(self) -> None:
        _require_positive(self.beta_h_nu, "beta_h_nu")

    def function(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return _planck, (float(self.beta_h_nu),)

    @property
    def law(self) -> Any:
        return _stats().geom(-math.expm1(-self.beta_h_nu), loc=-1)

    @property
    def mean(self) -> float:
        return 1 / math.expm1(self.beta_h_nu)

    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        n = np.arange(int(min(12 / self.beta_h_nu + 2, 10_000)))
        return n, -math.expm1(-self.beta_h_nu) * np.exp(-self.beta_h_nu * n)


def look_up(state: Any, log_weights: np.ndarray) -> Any:
    """The log-density of a finite table."""
    position = np.sum(state)
    index = int(position)
    return log_weights[index] if index == position and 0 <= index < len(log_weights) else -np.inf


@dataclass(frozen=True, eq=False)
class Weights(Target):
    """π(i) ∝ w[i] on 0..n-1. The weights are floats or fractions."""

    w: Any

    discrete = True

    def __post_init__(self) -> None:
        if np.ndim(self.w) != 1 or not all(0 <= weight < math.inf for weight in self.w) or not any(self.w):
            raise InputError(f"Weights needs a list of finite numbers, none negative and not all 0, not {self.w!r}.")

    @property
    def states(self) -> int:
        return len(self.w)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """Fractions, if the weights are."""
        return np.asarray(self.w) / sum(self.w)

    @cached_property
    def _log_weights(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(np.array(self.w, float))

    def function(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return look_up, (self._log_weights,)

    @property
    def law(self) -> Any:
        return _stats().rv_discrete(values=(np.arange(len(self.w)), self.probabilities.astype(float)))


@dataclass(frozen=True, eq=False)
class Boltzmann(Target):
    """π(x) ∝ exp(-energy(x) / temperature), with k = 1. ``energy`` is a function, or the levels of states 0..n-1."""

    energy: Any
    temperature: float

    def __post_init__(self) -> None:
        _require_positive(self.temperature, "temperature")
        if not callable(self.energy) and (np.ndim(self.energy) != 1 or not np.min(self.energy) > -math.inf):
            raise InputError(f"energy must be a function or a list of levels, not {self.energy!r}.")

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return not callable(self.energy)

    @property
    def states(self) -> int | None:
        return len(self.energy) if self.discrete else None

    def function(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        energy, temperature = self.energy, float(self.temperature)
        if self.discrete:
            return look_up, (-np.array(energy, float) / temperature,)

        def boltzmann(x: Any, *args: Any) -> Any:
            return -energy(x, *args) / temperature

        return boltzmann, ()

    def probabilities(self, states: Any = None) -> np.ndarray:
        """The exact law on the given states, or on all the levels."""
        log_weights = np.array([self(state) for state in (range(len(self.energy)) if states is None else states)])
        weights = np.exp(log_weights - log_weights.max())
        return weights / weights.sum()

    @property
    def law(self) -> Any:
        if not self.discrete:
            raise InputError("An energy function has no law in closed form. Use probabilities(states) on a grid.")
        return Weights(self.probabilities()).law
