"""The kinds of parameter as the user declares them. Each is checked when it gets its name."""

import math
import numbers
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np

from hastings.errors import InputError
from hastings.params import variables
from hastings.params.priors import LKJ, Dirichlet, Independent, Joint, Law, Prior, Shuffled, is_from_scipy, read_law
from hastings.params.variables import Variable

MOST_ELEMENTS = 1_000_000


class Declared(NamedTuple):
    variable: Variable
    prior: Prior | None = None
    start: np.ndarray | None = None
    """Its value, if the user gave one."""


class Kind:
    def declare(self, name: str) -> Declared:
        """An ``InputError`` raised here goes on to follow the parameter's name."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Real(Kind):
    """Real numbers. Limits alone add nothing to the target. A prior is cut to them, and normalised again."""

    start: Any = None
    _: KW_ONLY
    low: Any = None
    high: Any = None
    prior: Any = None
    shape: Any = None

    def declare(self, name: str) -> Declared:
        start, law = _numbers(self.start, "start"), _law(self.prior, discrete=False)
        low, high = _limits(self.low, self.high, law)
        shape = _shape(self.shape, start=start, limits=low if law is None else None, prior=law and low)
        if joint := type(self.prior).__name__ == "multivariate_normal_frozen":
            if np.isfinite([low, high]).any() or shape not in ((), (self.prior.dim,)):
                raise InputError(f"a multivariate normal prior has the shape ({self.prior.dim},), and takes no limits.")
            shape = (self.prior.dim,)
        variable = Variable(name, shape, low, high)
        return Declared(variable, Joint(self.prior) if joint else _prior(variable, law), start)


@dataclass(frozen=True, eq=False)
class Integer(Real):
    """Integers, which can index an array. The limits are inclusive."""

    def declare(self, name: str) -> Declared:
        start, law = _numbers(self.start, "start"), _law(self.prior, discrete=True)
        low, high = _limits(self.low, self.high, law, whole=True)
        if start is not None and np.any(start % 1):
            raise InputError(f"its start, {self.start}, is not a whole number.")
        shape = _shape(self.shape, start=start, limits=low if law is None else None, prior=law and low)
        variable = variables.Integers(name, shape, low, high)
        return Declared(variable, _prior(variable, law), start)


@dataclass(frozen=True, eq=False)
class Periodic(Kind):
    """An angle or a phase, for which ``high`` is ``low`` again. It is uniform unless a prior is given."""

    low: float
    high: float
    start: Any = None
    _: KW_ONLY
    prior: Any = None
    shape: Any = None

    def declare(self, name: str) -> Declared:
        from scipy import stats

        low, high = _single(*_limits(self.low, self.high, None))
        if not math.isfinite(high - low):
            raise InputError("it needs two finite limits, one turn apart.")
        start, law = _numbers(self.start, "start"), read_law(self.prior or stats.uniform(low, high - low))
        _require_type(law, discrete=False)
        variable = variables.Angles(name, _shape(self.shape, start=start, prior=law.support[0]), low, high, low)
        return Declared(variable, Independent.of(variable, law), start)


@dataclass(frozen=True, eq=False)
class Ordered(Kind):
    """``size`` increasing numbers. A prior is that of so many draws from it, sorted."""

    size: int
    start: Any = None
    _: KW_ONLY
    low: float | None = None
    high: float | None = None
    prior: Any = None

    def declare(self, name: str) -> Declared:
        start, law = _numbers(self.start, "start"), None if self.prior is None else read_law(self.prior)
        _require_type(law, discrete=False)
        shape = _shape(_size(self.size, 1), start=start)
        variable = variables.Increasing(name, shape, *_single(*_limits(self.low, self.high, law)))
        if start is not None and not (np.diff(np.broadcast_to(start, shape)) > 0).all():
            raise InputError(f"its start, {self.start}, does not increase.")
        return Declared(variable, _prior(variable, law), start)


@dataclass(frozen=True, eq=False)
class Simplex(Kind):
    """``size`` positive shares that sum to 1, with a Dirichlet prior."""

    size: int
    concentration: Any = 1

    def declare(self, name: str) -> Declared:
        alpha = _positive(self.concentration)
        shape = _shape(_size(self.size, 2), concentration=alpha)
        return Declared(variables.Shares(name, shape, 0.0, 1.0), Dirichlet(alpha * np.ones(shape)))


@dataclass(frozen=True, eq=False)
class Correlation(Kind):
    """A ``size`` by ``size`` correlation matrix, with an LKJ prior."""

    size: int
    concentration: float = 1

    def declare(self, name: str) -> Declared:
        variable = variables.Correlations(name, _shape((_size(self.size, 2),) * 2), -1.0, 1.0)
        if (eta := _positive(self.concentration)).ndim:
            raise InputError(f"its concentration must be one number, not {self.concentration}.")
        return Declared(variable, LKJ(variable, float(eta)))


@dataclass(frozen=True, eq=False)
class Permutation(Kind):
    """An ordering of ``0..size-1``, with a uniform prior."""

    size: int
    start: Any = None

    def declare(self, name: str) -> Declared:
        shape, start = _shape(_size(self.size, 2)), _numbers(self.start, "start")
        if start is not None and (start.shape != shape or (np.sort(start) != np.arange(self.size)).any()):
            raise InputError(f"its start must hold each of 0..{self.size - 1} once, but is {self.start}.")
        return Declared(variables.Ordering(name, shape, 0.0, self.size - 1.0), Shuffled.of(self.size), start)


@dataclass(frozen=True, eq=False)
class Fixed(Kind):
    """Is passed to the function as it is."""

    value: Any

    def declare(self, name: str) -> Declared:
        shape = self.value.shape if isinstance(self.value, np.ndarray) else ()
        return Declared(variables.Constant(name, shape, held=self.value))


def declare(name: Any, given: Any) -> Declared:
    """For any value of the dict."""
    if not isinstance(name, str) or not name:
        raise InputError(f"A parameter's name must be a string, not {name!r}.")
    try:
        return kind_of(given).declare(name)
    except InputError as error:
        raise InputError(f"The parameter {name!r} cannot be used: {error}") from None


def kind_of(given: Any) -> Kind:
    if isinstance(given, Kind):
        return given
    if isinstance(given, type) and issubclass(given, Kind):
        raise InputError(f"it is a class. Call it, as in params.{given.__name__}(...).")
    if type(given).__module__ == "lmfit.parameter" and hasattr(given, "vary"):
        return _from_lmfit(given)
    if not is_from_scipy(given):
        if given is None:
            raise InputError("it is None. Give a start, a prior, or one of hastings.params.")
        return Real(given)
    match type(given).__name__:
        case "dirichlet_frozen":
            return Simplex(len(given.alpha), given.alpha)
        case "multivariate_normal_frozen":
            return Real(prior=given)
    law = read_law(given)
    if law.family == "vonmises":  # SciPy repeats its density along the whole line
        half_turn = math.pi * float(np.max(law.given.dist._parse_args(*law.given.args, **law.given.kwds)[2]))
        return Periodic(-half_turn, half_turn, prior=given)
    return (Integer if law.discrete else Real)(prior=given)


def _from_lmfit(given: Any) -> Kind:
    if given.expr:
        raise InputError(
            f"it is tied by expr={given.expr!r}. Work that out in the function, and record it by observe=."
        )
    if not given.vary:
        return Fixed(given.value)
    is_inside = given.min < given.value < given.max  # lmfit puts one without a value on its lower limit
    return Real(given.value if is_inside else None, low=given.min, high=given.max)


def _law(prior: Any, discrete: bool) -> Law | None:
    if prior is None or (not discrete and type(prior).__name__ == "multivariate_normal_frozen"):
        return None
    _require_type(law := read_law(prior), discrete)
    return law


def _prior(variable: Variable, law: Law | None) -> Prior | None:
    return Independent.of(variable, law) if law else None


def _require_type(law: Law | None, discrete: bool) -> None:
    if law and law.discrete != discrete:
        cure = "a discrete one, such as stats.randint" if discrete else "a continuous one, or use params.Integer"
        raise InputError(f"its prior is {'continuous' if discrete else 'discrete'}. Give it {cure}.")


def _numbers(value: Any, what: str, infinite: bool = False) -> Any:
    if value is None:
        return None
    if is_from_scipy(value):
        raise InputError(f"its {what} is a distribution. Give that as prior=.")
    try:
        if isinstance(value, str | bytes) or np.iscomplexobj(value):
            raise TypeError
        array = np.array(value, float)
    except (TypeError, ValueError):
        raise InputError(f"its {what} must be real numbers, not {value!r}. For a constant, use params.Fixed.") from None
    if not array.size or np.isnan(array).any() or (np.isinf(array).any() and not infinite):
        raise InputError(f"its {what} must be finite numbers, not {value!r}.")
    return array


def _positive(concentration: Any) -> np.ndarray:
    array = _numbers(concentration, "concentration")
    if array is None or not (array > 0).all():
        raise InputError(f"its concentration must be positive, not {concentration}.")
    return array


def _size(size: Any, least: int) -> int:
    if not isinstance(size, numbers.Integral) or int(size) < least:
        raise InputError(f"its size must be a whole number of at least {least}, not {size!r}.")
    return int(size)


def _limits(low: Any, high: Any, law: Law | None, whole: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Within the prior's support, and of one shape."""
    least, most = law.support if law else (-np.inf, np.inf)
    a = _numbers(-np.inf if low is None else low, "low", infinite=True)
    b = _numbers(np.inf if high is None else high, "high", infinite=True)
    _shape(None, low=a, high=b, prior=np.asarray(least))
    a, b = np.broadcast_arrays(np.maximum(a, least), np.minimum(b, most))
    a, b = (np.ceil(a), np.floor(b)) if whole else (a, b)
    if not (a < b).all():
        within = " within its prior's support" * bool(law)
        raise InputError(
            f"its limits{within} are {a} and {b}, but low must be below high. To hold it, use params.Fixed."
        )
    return np.array(a), np.array(b)


def _single(low: np.ndarray, high: np.ndarray) -> tuple[float, float]:
    if low.ndim:
        raise InputError("its limits and its prior must be the same for all of its elements.")
    return float(low), float(high)


def _shape(shape: Any, **parts: Any) -> tuple[int, ...]:
    """That given, or else the one to which all the parts broadcast."""
    shapes = {what: part.shape for what, part in parts.items() if part is not None and part.shape}
    if shape is not None:
        shapes["shape"] = tuple(_size(length, 1) for length in (shape if np.iterable(shape) else [shape]))
    try:
        found = np.broadcast_shapes(*shapes.values())
        if shapes.get("shape", found) != found:
            raise ValueError
    except ValueError:
        listed = ", ".join(f"{what} {each}" for what, each in shapes.items())
        raise InputError(f"its shapes disagree: {listed}.") from None
    if math.prod(found) > MOST_ELEMENTS:
        raise InputError(f"its shape, {found}, has more than {MOST_ELEMENTS:,} elements.")
    return found
