"""The prior of one parameter: its normalised log-density, and draws from it. The laws themselves are SciPy's."""

import math
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from hastings.errors import InputError
from hastings.params.variables import Correlations, Variable, log_sech2, log_shares

_LITTLE_MASS = 1e-3
"""Below this, a difference of two probabilities is taken in the tail and in logs."""


class Prior(Protocol):
    def log_density(self, x: np.ndarray, value: Any) -> Any:
        """At a parameter's coordinates and its value, which lie within its limits."""

    def draw(self, rng: np.random.Generator, n: int) -> np.ndarray:
        """``(n, size)`` coordinates. Rounding may put some out of bounds."""


@dataclass(frozen=True, eq=False)
class Law:
    """One of SciPy's laws of a single number, frozen or of the newer kind, behind one set of names."""

    given: Any
    frozen: bool
    discrete: bool

    @property
    def family(self) -> str:
        return self.given.dist.name if self.frozen else ""

    @property
    def support(self) -> list[np.ndarray]:
        return [np.asarray(side, float) for side in self.given.support()]

    def log_density(self, value: Any) -> Any:
        return self.given.logpmf(value) if self.discrete else self.given.logpdf(value)

    def log_mass(self, low: Any, high: Any) -> np.ndarray:
        """Between the limits, which are inclusive."""
        law, low = self.given, low - self.discrete
        log_above = law.logsf if self.frozen else law.logccdf
        below, mass = law.cdf(low), law.cdf(high) - law.cdf(low)
        near = np.where(below > 0.5, log_above(low), law.logcdf(high))
        far = np.where(below > 0.5, log_above(high), law.logcdf(low))
        return np.where(mass > _LITTLE_MASS, np.log(mass), near + np.log(-np.expm1(far - near)))

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        if self.frozen:
            return self.given.rvs(size=shape, random_state=rng)
        return self.given.icdf(rng.random(shape))

    def draw_between(self, rng: np.random.Generator, shape: tuple[int, ...], low: Any, high: Any) -> np.ndarray:
        law, low, u = self.given, low - self.discrete, rng.random(shape)
        above, from_above, from_below = (law.sf, law.isf, law.ppf) if self.frozen else (law.ccdf, law.iccdf, law.icdf)
        if np.all(law.cdf(low) > 0.5):
            return from_above(above(high) + u * (above(low) - above(high)))
        return from_below(law.cdf(low) + u * (law.cdf(high) - law.cdf(low)))


def is_from_scipy(value: Any) -> bool:
    kind = value if isinstance(value, type) else type(value)
    return any(base.__module__.startswith("scipy.stats") for base in kind.__mro__)


def read_law(given: Any) -> Law:
    from scipy import stats

    if isinstance(given, stats.rv_histogram) or (isinstance(given, stats.rv_discrete) and hasattr(given, "xk")):
        given = given()  # these are complete as they are
    if isinstance(given, stats.rv_continuous | stats.rv_discrete | type) or type(given).__name__.endswith("_gen"):
        family = getattr(given, "name", None) or getattr(given, "__name__", type(given).__name__.removesuffix("_gen"))
        raise InputError(f"its prior is not frozen. Call it with its numbers, as in stats.{family}(...).")
    given = _frozen_twin(given)
    if isinstance(getattr(given, "dist", None), stats.rv_continuous | stats.rv_discrete):
        law = Law(given, True, isinstance(given.dist, stats.rv_discrete))
    elif is_from_scipy(given) and hasattr(given, "icdf"):
        law = Law(given, False, any(base.__name__ == "DiscreteDistribution" for base in type(given).__mro__))
    else:
        raise InputError(
            "its prior must be a SciPy law of one number, such as stats.norm(0, 1), or else multivariate_normal or "
            f"dirichlet given by itself, not {given!r}. Add any other prior to the function."
        )
    if np.isnan(law.support).any():
        raise InputError("its prior's numbers are not valid. A scale must be positive; uniform takes (low, width).")
    if law.discrete and law.frozen and np.any(np.append(getattr(given.dist, "xk", 0), law.support[0].clip(-1e15)) % 1):
        raise InputError("its prior is discrete, but not on the integers. Sample an index, and look the value up.")
    return law


def _frozen_twin(given: Any) -> Any:
    """The frozen forms compile, and the newer random variables do not."""
    from scipy import stats

    match type(given).__name__ if type(given).__module__.startswith("scipy.stats") else "":
        case "Normal" | "StandardNormal":
            return stats.norm(given.mu, given.sigma)
        case "Uniform":
            return stats.uniform(given.a, given.b - given.a)
        case "Logistic":
            return stats.logistic()
        case "Binomial":
            return stats.binom(given.n, given.p)
    return given


@dataclass(frozen=True, eq=False)
class Independent:
    """Each element has the law, cut to the variable's limits."""

    variable: Variable
    law: Law
    constant: float
    is_cut: bool

    @staticmethod
    def of(variable: Variable, law: Law) -> "Independent":
        (least, most), low, high = law.support, variable.low, variable.high
        is_cut = bool(np.any(low > least) or np.any(high < most))
        with np.errstate(all="ignore"):
            constant = -np.broadcast_to(law.log_mass(low, high) if is_cut else 0.0, variable.shape).sum()
        if not np.isfinite(constant):
            raise InputError(f"its prior has no mass between its limits, {low} and {high}.")
        if variable.form == "ordered":
            constant += math.lgamma(variable.size + 1)
        return Independent(variable, law, float(constant), is_cut and law.family != "vonmises")

    def log_density(self, x: np.ndarray, value: Any) -> Any:
        each = self.law.log_density(value)
        return self.constant + (np.sum(each.reshape(x.shape), axis=-1) if self.variable.shape else each)

    def draw(self, rng: np.random.Generator, n: int) -> np.ndarray:
        variable, shape = self.variable, (n, *self.variable.shape)
        values = (
            self.law.draw_between(rng, shape, variable.low, variable.high) if self.is_cut else self.law.draw(rng, shape)
        )
        return variable.coordinates(np.sort(values) if variable.form == "ordered" else values)


@dataclass(frozen=True, eq=False)
class Joint:
    """A multivariate normal law."""

    law: Any

    def log_density(self, x: np.ndarray, value: Any) -> Any:
        return self.law.logpdf(x)

    def draw(self, rng: np.random.Generator, n: int) -> np.ndarray:
        return self.law.rvs(n, random_state=rng).reshape(n, -1)


@dataclass(frozen=True, eq=False)
class Dirichlet:
    """Written in the coordinates, since a share may be too small to hold."""

    concentration: np.ndarray

    def log_density(self, x: np.ndarray, value: Any) -> Any:
        from scipy.special import gammaln

        alpha = self.concentration
        return gammaln(alpha.sum()) - gammaln(alpha).sum() + np.sum((alpha - 1) * log_shares(x), axis=-1)

    def draw(self, rng: np.random.Generator, n: int) -> np.ndarray:
        return _log_ratios(rng, n, self.concentration[:-1], np.cumsum(self.concentration[::-1])[-2::-1])


@dataclass(frozen=True, eq=False)
class LKJ:
    """In proportion to det^(concentration - 1), which gives the partial correlations independent beta laws."""

    variable: Correlations
    concentration: float

    @property
    def _betas(self) -> np.ndarray:
        return self.concentration - 1 + self.variable.powers

    def log_density(self, x: np.ndarray, value: Any) -> Any:
        from scipy.special import betaln

        constant = np.sum((2 * self._betas - 1) * math.log(2) + betaln(self._betas, self._betas))
        return (self.concentration - 1) * np.sum(log_sech2(x), axis=-1) - constant

    def draw(self, rng: np.random.Generator, n: int) -> np.ndarray:
        return _log_ratios(rng, n, self._betas, self._betas) / 2


@dataclass(frozen=True, eq=False)
class Shuffled:
    """Uniform on the orderings of 0..size-1.

    Each number has a random tag, and an ordering is known by the sum of its tags, which is quicker than sorting it.
    """

    tags: np.ndarray
    total: int

    @staticmethod
    def of(size: int) -> "Shuffled":
        tags = np.random.default_rng(0).integers(2**62 // size, size=size)
        return Shuffled(tags, int(tags.sum()))

    def log_density(self, x: np.ndarray, value: Any) -> Any:
        return np.where(np.sum(self.tags[value], axis=-1) == self.total, -math.lgamma(len(self.tags) + 1), -np.inf)

    def draw(self, rng: np.random.Generator, n: int) -> np.ndarray:
        return rng.permuted(np.tile(np.arange(len(self.tags), dtype=float), (n, 1)), axis=1)


def _log_ratios(rng: np.random.Generator, n: int, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Logits of beta variables."""
    from scipy.stats import loggamma

    return loggamma.rvs(a, size=(n, len(a)), random_state=rng) - loggamma.rvs(b, size=(n, len(b)), random_state=rng)
