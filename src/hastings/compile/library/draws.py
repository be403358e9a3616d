"""The methods of NumPy's ``Generator``. Most call NumPy's own C routines, and all give its draws."""

import ctypes
import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from hastings.compile.generator import GENERATOR
from hastings.compile.library.calls import call
from hastings.compile.library.rules import known, leave_to_python, primitive, unsupported
from hastings.compile.library.shapes import shape_from
from hastings.compile.library.sorting import places
from hastings.compile.symbolic import arrays, dtypes, scalars
from hastings.compile.symbolic.foreign import call_c, call_on_generator, scratch
from hastings.compile.symbolic.objects import Generator, as_array
from hastings.compile.symbolic.scalars import Scalar, cast, negate
from hastings.compile.symbolic.trace import Refusal, throw_if
from hastings.jit import cached

# For each law: its parameters with their defaults, and where they are invalid.
_LAWS: dict[str, tuple[Callable[..., Any], str]] = {
    "standard_normal": (lambda: False, "f"),
    "standard_exponential": (lambda: False, "f"),
    "standard_cauchy": (lambda: False, "f"),
    "standard_gamma": (lambda shape: shape < 0, "f"),
    "standard_t": (lambda df: df <= 0, "f"),
    "normal": (lambda loc=0.0, scale=1.0: scale < 0, "f"),
    "laplace": (lambda loc=0.0, scale=1.0: scale < 0, "f"),
    "gumbel": (lambda loc=0.0, scale=1.0: scale < 0, "f"),
    "logistic": (lambda loc=0.0, scale=1.0: scale < 0, "f"),
    "lognormal": (lambda mean=0.0, sigma=1.0: sigma < 0, "f"),
    "exponential": (lambda scale=1.0: scale < 0, "f"),
    "rayleigh": (lambda scale=1.0: scale < 0, "f"),
    "gamma": (lambda shape, scale=1.0: (shape < 0) | (scale < 0), "f"),
    "beta": (lambda a, b: (a <= 0) | (b <= 0), "f"),
    "chisquare": (lambda df: df <= 0, "f"),
    "f": (lambda dfnum, dfden: (dfnum <= 0) | (dfden <= 0), "f"),
    "pareto": (lambda a: a <= 0, "f"),
    "power": (lambda a: a <= 0, "f"),
    "weibull": (lambda a: a < 0, "f"),
    "wald": (lambda mean, scale: (mean <= 0) | (scale <= 0), "f"),
    "vonmises": (lambda mu, kappa: kappa < 0, "f"),
    "triangular": (lambda left, mode, right: (left > mode) | (mode > right) | (left >= right), "f"),
    "poisson": (lambda lam=1.0: negate((lam >= 0) & (lam < 9e18)), "i"),
    "geometric": (lambda p: negate((p > 0) & (p <= 1)), "i"),
    "negative_binomial": (lambda n, p: negate((n > 0) & (p > 0) & (p <= 1)), "i"),
    "zipf": (lambda a: negate(a > 1), "i"),
}


@functools.cache
def _address(name: str) -> int:
    """NumPy exports these for extensions: see "Extending numpy.random" in its manual."""
    routine = getattr(ctypes.CDLL(np.random._generator.__file__), f"random_{name}", None)  # type: ignore[attr-defined]
    if routine is None:
        raise Refusal(f"this build of NumPy does not export its {name} generator")
    return int(ctypes.cast(routine, ctypes.c_void_p).value or 0)


def _routine(name: str, kind: str, rng: Generator, *arguments: Any) -> Scalar:
    return cast(call_c(kind, _address(name), rng.bitgen, *arguments), kind, python=True)


@cached
def _ziggurat(rng: np.random.Generator) -> float:
    return rng.standard_normal()


def _normal(rng: Generator) -> Scalar:
    """Numba's copy of NumPy's ziggurat, which can be inlined with the stream and takes no branch on the sign."""
    return call_on_generator(_ziggurat, GENERATOR, rng)


@primitive()
def _half_word(rng: Generator) -> Scalar:
    return call_c("u", rng.next_uint32, rng.state)


@primitive()
def _bounded(rng: Generator, largest: Any) -> Scalar:
    return _routine("bounded_uint64", "i", rng, 0, cast(largest, "i"), 0, False)


def _up_to(rng: Any, largest: int) -> Any:
    """Lemire's method, as in NumPy. The common case is spelt out, so that it is inlined."""
    if not 0 < largest < 2**31:
        return _bounded(rng, largest)
    count = largest + 1
    product = _half_word(rng) * count
    while product & 0xFFFFFFFF < count and product & 0xFFFFFFFF < 2**32 % count:
        product = _half_word(rng) * count
    return product // 2**32


def _many(kind: str, draw: Callable[..., Any], size: Any, *parameters: Any) -> Any:
    given = [as_array(parameter) for parameter in parameters]
    shape = arrays.broadcast_shapes(*(array.shape for array in given)) if size is None else shape_from(size)
    spread = [arrays.broadcast_to(array, shape) for array in given]

    def element(index: arrays.Index) -> Any:
        return draw(*(scalars.as_datum(array.read(index)) for array in spread))

    for length in shape:
        throw_if(length < 0, ValueError)
    return arrays.fill(arrays.empty(shape, kind), element) if shape else scalars.cast(element(()), kind, python=True)


def _law(name: str, rng: Generator, *args: Any, size: Any = None, **kwargs: Any) -> Any:
    invalid, kind = _LAWS[name]
    signature = inspect.signature(invalid)
    count = len(signature.parameters)
    parameters = signature.bind(*args[:count], **kwargs)
    parameters.apply_defaults()
    (size,) = args[count:] or (size,)

    def draw(*values: Any) -> Scalar:
        throw_if(invalid(*values), ValueError)
        if name == "normal":
            return _normal(rng) * values[1] + values[0]
        return _normal(rng) if name == "standard_normal" else _routine(name, kind, rng, *(cast(v, "f") for v in values))

    return _many(kind, draw, size, *parameters.args)


def _unit(rng: Generator) -> Scalar:
    return call_c("f", rng.next_double, rng.state)


@primitive()
def random(rng: Generator, size: Any = None) -> Any:
    return _many("f", lambda: _unit(rng), size)


@primitive()
def uniform(rng: Generator, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    def draw(a: Any, b: Any) -> Scalar:
        width = scalars.cast(b, "f") - a
        throw_if(negate((width >= 0) & (width < np.inf)), None)
        return width * _unit(rng) + a

    return _many("f", draw, size, low, high)


@primitive()
def integers(
    rng: Generator, low: Any, high: Any = None, size: Any = None, dtype: Any = int, endpoint: bool = False
) -> Any:
    def draw(first: Any, limit: Any) -> Scalar:
        for end in (first, limit):
            if scalars.kind_of(end) == "f":
                dtypes.require_to_fit(end, np.dtype(int))
        first = scalars.cast(first, "i")
        last = scalars.cast(limit, "i") - int(not endpoint)
        throw_if(last < first, None)  # which error NumPy raises depends on the other elements too
        return call(_up_to, rng, last - first) + first

    if np.dtype(dtype) != np.int64:
        raise Refusal(f"it draws integers of type {np.dtype(dtype)}", "leave dtype out")
    drawn = _many("i", draw, size, *((0, low) if high is None else (low, high)))
    return call(np.asarray, drawn)


@primitive()
def binomial(rng: Generator, n: Any, p: Any, size: Any = None) -> Any:
    def draw(trials: Any, chance: Any) -> Scalar:
        throw_if(negate((trials >= 0) & (chance >= 0) & (chance <= 1)), ValueError)
        memo = scratch(32)  # a ``binomial_t``, marked as holding no earlier set-up
        return _routine("binomial", "i", rng, cast(chance, "f"), cast(trials, "i"), memo)

    return _many("i", draw, size, n, p)


@primitive()
def _interval(rng: Generator, largest: Any) -> Scalar:
    return _routine("interval", "i", rng, cast(largest, "i"))


def shuffle(rng: Any, x: Any) -> None:
    for i in range(len(x) - 1, 0, -1):
        j = _interval(rng, i)
        x[i], x[j] = np.copy(x[j]), np.copy(x[i])


def permutation(rng: Any, x: Any) -> Any:
    values = np.array(x) if np.ndim(x) else np.arange(x)
    shuffle(rng, values)
    return values


def _distinct(rng: Any, population: int, count: int) -> Any:
    """Floyd's algorithm, then a shuffle."""
    if count > population:
        raise ValueError
    if population > 10_000 and count > population // 50:
        leave_to_python()
    chosen = np.zeros(count, int)
    for k in range(count):
        last = population - count + k
        candidate = rng.integers(last + 1)
        chosen[k] = last if np.any(chosen[:k] == candidate) else candidate
    for i in range(count - 1, 0, -1):
        j = rng.integers(i + 1)
        chosen[i], chosen[j] = chosen[j], chosen[i]
    return chosen


def choice(rng: Any, a: Any, size: Any = None, replace: bool = True, p: Any = None) -> Any:
    population = len(a) if np.ndim(a) else a
    if p is not None:
        if not replace:
            unsupported("rng.choice with p and replace=False")
        totals = np.cumsum(np.asarray(p, float))
        if len(p) != population or not np.all(np.asarray(p) >= 0) or abs(totals[-1] - 1) > 2.0**-26:
            raise ValueError
        chosen = places(totals / totals[-1], rng.random(size), True)
    elif replace:
        chosen = rng.integers(population, size=size)
    else:
        shape = () if size is None else size
        chosen = _distinct(rng, population, int(np.prod(shape))).reshape(shape)
    return np.asarray(a)[chosen] if np.ndim(a) else chosen


def multivariate_normal(rng: Any, mean: Any, cov: Any, size: Any = None, *, method: str = "svd") -> Any:
    cov = np.asarray(cov, float)
    if method == "cholesky":
        factor = np.linalg.cholesky(cov)
    elif method == "svd":
        vectors, values, _ = np.linalg.svd(cov)
        factor = vectors * np.sqrt(values)
    else:
        unsupported(f"method={method}")
    shape = () if size is None else tuple(size) if np.ndim(size) else (size,)
    return np.asarray(mean) + rng.standard_normal((*shape, len(mean))) @ factor.T


def multinomial(rng: Any, n: int, pvals: Any) -> Any:
    if not np.all((np.asarray(pvals) >= 0) & (np.asarray(pvals) <= 1)) or np.sum(pvals[:-1]) > 1 + 1e-12 or n < 0:
        raise ValueError
    counts, rest = np.zeros(len(pvals), int), 1.0
    for k in range(len(pvals) - 1):
        counts[k] = rng.binomial(n, min(pvals[k] / rest, 1.0)) if n else 0
        n, rest = n - counts[k], rest - pvals[k]
    counts[-1] = n
    return counts


def dirichlet(rng: Any, alpha: Any) -> Any:
    if np.max(alpha) < 0.1:  # NumPy then breaks a stick instead
        unsupported("rng.dirichlet with every alpha below 0.1") if known(alpha) else leave_to_python()
    parts = rng.standard_gamma(alpha)
    return parts * (1.0 / np.cumsum(parts)[-1])


_METHODS: dict[str, Any] = {
    **{name: primitive()(functools.partial(_law, name)) for name in _LAWS},
    **{f.__name__: f for f in (random, uniform, integers, binomial, shuffle, permutation, choice, dirichlet)},
    **{f.__name__: f for f in (multinomial, multivariate_normal)},
}


def method(name: str) -> Any:
    if name not in _METHODS:
        raise Refusal(f"rng.{name} has no compiled form")
    return _METHODS[name]
