"""The partial derivatives of named functions, each written with the function's value ``y`` and its inputs.

They are written as the function is traced, and those that the backward sweep has no use for are then dropped.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hastings.compile.ir.form import constant, is_fixed
from hastings.compile.symbolic import elementary, scalars
from hastings.compile.symbolic.exponentials import exp, log, log1p, odds_of_lesser
from hastings.compile.symbolic.scalars import Scalar, absolute, equal, intrinsic, select, unequal
from hastings.compile.symbolic.transcendental import digamma

Partial = Callable[..., Any]

_LN2, _LN10, _HALF_LOG_TWO_PI = math.log(2), math.log(10), math.log(2 * math.pi) / 2
_ROOT_PI, _ROOT_TWO = math.sqrt(math.pi), math.sqrt(2)
_STEP = 2.0**-10  # for a difference of fourth order: about the fifth root of the rounding error


def _ufunc(name: str, *values: Any) -> Any:
    """NumPy's or SciPy's, by its name. SciPy is loaded already if one of its functions is being differentiated."""
    if isinstance(getattr(np, name, None), np.ufunc):
        return elementary.kernel(getattr(np, name))(*values)
    from scipy.special import _ufuncs

    real = values if name in _COUNTED else (scalars.cast(value, "f") for value in values)
    return elementary.kernel(getattr(_ufuncs, name))(*real)


def psi(x: Any) -> Scalar:
    from scipy.special import psi

    return digamma(psi, scalars.cast(x, "f"))


sqrt, sin, cos, gammaln, betaln, xlogy, xlog1py = (
    functools.partial(_ufunc, name) for name in ("sqrt", "sin", "cos", "gammaln", "betaln", "xlogy", "xlog1py")
)


def _over(a: Any, b: Any) -> Any:
    """``a / b``, but 0 at a cusp, where ``b`` is 0."""
    return select(equal(b, 0.0), 0.0, a / b)


def _unless_zero(x: Any, slope: Any) -> Any:
    """For a function that is constant in its other input while ``x`` is 0."""
    return select(equal(x, 0.0), 0.0, slope)


def _share(a: Any, b: Any, second: bool = False) -> Scalar:
    """exp(a) / (exp(a) + exp(b)), or the like for b."""
    odds = odds_of_lesser(scalars.cast(a, "f"), scalars.cast(b, "f"))
    return select(a > b, *((odds, 1.0) if second else (1.0, odds))) / (1.0 + odds)


def _power_in_base(y: Scalar, x: Scalar, p: Scalar) -> Scalar:
    return select(equal(x, 0.0), select(equal(p, 1.0), 1.0, 0.0), p * y / x)


def _normal_hazard(x: Scalar) -> Scalar:
    """φ(x) / Φ(x), which does not underflow in the lower tail."""
    return _ROOT_TWO / _ROOT_PI / _ufunc("erfcx", -x / _ROOT_TWO)


def _gamma_density(a: Any, x: Any) -> Any:
    return _unless_zero(x, exp(xlogy(a - 1.0, x) - x - gammaln(a)))


def _beta_density(a: Any, b: Any, x: Any) -> Any:
    return _unless_zero(x * (1.0 - x), exp(xlogy(a - 1.0, x) + xlog1py(b - 1.0, -x) - betaln(a, b)))


def _t_density(df: Any, t: Any) -> Any:
    return exp(-(df + 1.0) / 2.0 * log1p(t * t / df) - betaln(df / 2.0, 0.5)) / sqrt(df)


def _fewer_trials(k: Any, n: Any, p: Any) -> Any:
    """The binomial chance of k in n - 1."""
    return select((k >= 0.0) & (k < n), _ufunc("_binom_pmf", k, n - 1.0, p), 0.0)


def _neighbours(name: str, sign: float, scale: float = 0.5) -> Partial:
    """The derivative of a Bessel function, from those of the orders on either side."""
    return lambda _, v, x: scale * (_ufunc(name, v - 1.0, x) + sign * _ufunc(name, v + 1.0, x))


_SCALES: dict[str, Callable[[Scalar], Any]] = {  # over which a function of such an input changes
    "real": lambda x: 1.0,
    "positive": lambda x: scalars.minimum(x, sqrt(x)),  # a law's width grows as the root of its shape
    "chance": lambda x: x * (1.0 - x),
}


def _by_differences(name: str, which: int, domain: str = "positive") -> Partial:
    """For an input in which the function is smooth but has no closed derivative. Right to about ten digits."""

    def partial(_: Scalar, *inputs: Scalar) -> Scalar:
        x = inputs[which]
        step = _STEP * _SCALES[domain](x)

        def across(k: int) -> Scalar:
            above, below = (_ufunc(name, *inputs[:which], x + side * step, *inputs[which + 1 :]) for side in (k, -k))
            return above - below

        return (8.0 * across(1) - across(2)) / (12.0 * step)

    return partial


_ELEMENTARY: dict[str, Any] = {
    "exp": lambda y, x: y,
    "exp2": lambda y, x: y * _LN2,
    "exp10": lambda y, x: y * _LN10,
    "expm1": lambda y, x: exp(x),
    "log": lambda y, x: 1.0 / x,
    "log2": lambda y, x: 1 / _LN2 / x,
    "log10": lambda y, x: 1 / _LN10 / x,
    "log1p": lambda y, x: 1.0 / (1.0 + x),
    "logaddexp": (lambda y, a, b: _share(a, b), lambda y, a, b: _share(a, b, second=True)),
    "logaddexp2": (lambda y, a, b: exp((a - y) * _LN2), lambda y, a, b: exp((b - y) * _LN2)),
    "power": (_power_in_base, lambda y, x, p: _unless_zero(x, y * log(absolute(x)))),
    "reciprocal": lambda y, x: -y * y,
    "cbrt": lambda y, x: _over(y, 3.0 * x),
    "hypot": (lambda y, a, b: _over(a, y), lambda y, a, b: _over(b, y)),
    "sin": lambda y, x: cos(x),
    "cos": lambda y, x: -sin(x),
    "tan": lambda y, x: 1.0 + y * y,
    "arcsin": lambda y, x: _over(1.0, sqrt((1.0 - x) * (1.0 + x))),
    "arccos": lambda y, x: _over(-1.0, sqrt((1.0 - x) * (1.0 + x))),
    "arctan": lambda y, x: 1.0 / (1.0 + x * x),
    "arctan2": (lambda y, a, b: _over(b, a * a + b * b), lambda y, a, b: _over(-a, a * a + b * b)),
    "sinh": lambda y, x: _ufunc("cosh", x),
    "cosh": lambda y, x: _ufunc("sinh", x),
    "tanh": lambda y, x: 4.0 * _share(2.0 * x, 0.0) * _share(2.0 * x, 0.0, second=True),
    "arcsinh": lambda y, x: 1.0 / sqrt(1.0 + x * x),
    "arccosh": lambda y, x: _over(1.0, sqrt((x - 1.0) * (x + 1.0))),
    "arctanh": lambda y, x: 1.0 / ((1.0 - x) * (1.0 + x)),
    "fmax fmin": (lambda y, a, b: equal(y, a), lambda y, a, b: unequal(y, a)),
    "fmod remainder": (lambda y, a, b: 1.0, lambda y, a, b: intrinsic("rint", (y - a) / b)),
    "floor_divide": (lambda y, a, b: 0.0, lambda y, a, b: 0.0),
    "heaviside": (lambda y, x, h: 0.0, lambda y, x, h: equal(x, 0.0)),
    "nextafter": (lambda y, a, b: 1.0, lambda y, a, b: 0.0),
    "ldexp": (lambda y, x, n: _ufunc("exp2", n), None),
    "spacing gammasgn": lambda y, x: 0.0,
}
_SPECIAL: dict[str, Any] = {
    "expit": lambda y, x: y * select(x > 0.0, y * exp(-x), 1.0 - y),
    "logit": lambda y, x: 1.0 / (x * (1.0 - x)),
    "xlogy": (lambda y, a, b: log(b), lambda y, a, b: _unless_zero(a, a / b)),
    "xlog1py": (lambda y, a, b: log1p(b), lambda y, a, b: _unless_zero(a, a / (1.0 + b))),
    "entr": lambda y, x: _unless_zero(x, -1.0 - log(x)),
    "rel_entr": (lambda y, a, b: _unless_zero(a, log(a / b) + 1.0), lambda y, a, b: _unless_zero(a, -a / b)),
    "kl_div": (lambda y, a, b: _unless_zero(a, log(a / b)), lambda y, a, b: 1.0 - _unless_zero(a, a / b)),
    "huber": (
        lambda y, d, r: scalars.maximum(absolute(r) - d, 0.0),
        lambda y, d, r: scalars.minimum(scalars.maximum(r, -d), d),
    ),
    "pseudo_huber": (
        lambda y, d, r: 2.0 * y / d - r * r / (d + y / d),
        lambda y, d, r: r / sqrt(1.0 + r * r / (d * d)),
    ),
    "exprel": _by_differences("exprel", 0, "real"),
    "cosm1": lambda y, x: -sin(x),
    "boxcox": (lambda y, x, p: exp((p - 1.0) * log(x)), _by_differences("boxcox", 1, "real")),
    "boxcox1p": (lambda y, x, p: exp((p - 1.0) * log1p(x)), _by_differences("boxcox1p", 1, "real")),
    "inv_boxcox": (lambda y, x, p: y / (1.0 + p * x), _by_differences("inv_boxcox", 1, "real")),
    "inv_boxcox1p": (lambda y, x, p: (y + 1.0) / (1.0 + p * x), _by_differences("inv_boxcox1p", 1, "real")),
    "powm1": (lambda y, x, p: _power_in_base(y + 1.0, x, p), lambda y, x, p: _unless_zero(x, (y + 1.0) * log(x))),
    # The normal law
    "erf": lambda y, x: 2 / _ROOT_PI * exp(-x * x),
    "erfc": lambda y, x: -2 / _ROOT_PI * exp(-x * x),
    "erfi": lambda y, x: 2 / _ROOT_PI * exp(x * x),
    "erfcx": lambda y, x: 2.0 * x * y - 2 / _ROOT_PI,
    "dawsn": lambda y, x: 1.0 - 2.0 * x * y,
    "erfinv": lambda y, x: _ROOT_PI / 2 * exp(y * y),
    "erfcinv": lambda y, x: -_ROOT_PI / 2 * exp(y * y),
    "ndtr": lambda y, x: exp(-0.5 * x * x - _HALF_LOG_TWO_PI),
    "log_ndtr": lambda y, x: _normal_hazard(x),
    "ndtri": lambda y, x: exp(0.5 * y * y + _HALF_LOG_TWO_PI),
    "ndtri_exp": lambda y, x: 1.0 / _normal_hazard(y),
    "owens_t": (
        lambda y, h, a: -0.5 * exp(-0.5 * h * h - _HALF_LOG_TWO_PI) * _ufunc("erf", a * h / _ROOT_TWO),
        lambda y, h, a: exp(-0.5 * h * h * (1.0 + a * a)) / (2 * math.pi * (1.0 + a * a)),
    ),
    # The gamma function and its laws
    "gammaln lgamma loggamma": lambda y, x: psi(x),
    "gamma tgamma": lambda y, x: y * psi(x),
    "rgamma": lambda y, x: -y * psi(x),
    "psi digamma": lambda y, x: _ufunc("_zeta", 2.0, x),
    "_zeta": (_by_differences("_zeta", 0), lambda y, s, q: -s * _ufunc("_zeta", s + 1.0, q)),
    "_riemann_zeta": _by_differences("_riemann_zeta", 0),
    "poch": (lambda y, z, m: y * (psi(z + m) - psi(z)), lambda y, z, m: y * psi(z + m)),
    "betaln": (lambda y, a, b: psi(a) - psi(a + b), lambda y, a, b: psi(b) - psi(a + b)),
    "beta": (lambda y, a, b: y * (psi(a) - psi(a + b)), lambda y, a, b: y * (psi(b) - psi(a + b))),
    "binom": (
        lambda y, n, k: y * (psi(n + 1.0) - psi(n - k + 1.0)),
        lambda y, n, k: y * (psi(n - k + 1.0) - psi(k + 1.0)),
    ),
    "gammainc": (_by_differences("gammainc", 0), lambda y, a, x: _gamma_density(a, x)),
    "gammaincc": (_by_differences("gammaincc", 0), lambda y, a, x: -_gamma_density(a, x)),
    "gammaincinv": (_by_differences("gammaincinv", 0), lambda y, a, p: _over(1.0, _gamma_density(a, y))),
    "gammainccinv": (_by_differences("gammainccinv", 0), lambda y, a, p: _over(-1.0, _gamma_density(a, y))),
    "chdtr": (_by_differences("chdtr", 0), lambda y, v, x: _gamma_density(v / 2.0, x / 2.0) / 2.0),
    "chdtrc": (_by_differences("chdtrc", 0), lambda y, v, x: -_gamma_density(v / 2.0, x / 2.0) / 2.0),
    "pdtr": (lambda y, k, m: 0.0, lambda y, k, m: -_gamma_density(intrinsic("floor", k) + 1.0, m)),
    "pdtrc": (lambda y, k, m: 0.0, lambda y, k, m: _gamma_density(intrinsic("floor", k) + 1.0, m)),
    "betainc": (*(_by_differences("betainc", k) for k in (0, 1)), lambda y, a, b, x: _beta_density(a, b, x)),
    "betaincc": (*(_by_differences("betaincc", k) for k in (0, 1)), lambda y, a, b, x: -_beta_density(a, b, x)),
    "betaincinv": (
        *(_by_differences("betaincinv", k) for k in (0, 1)),
        lambda y, a, b, p: _over(1.0, _beta_density(a, b, y)),
    ),
    "stdtr": (_by_differences("stdtr", 0), lambda y, df, t: _t_density(df, t)),
    "stdtrit": (_by_differences("stdtrit", 0), lambda y, df, p: 1.0 / _t_density(df, y)),
    # Bessel functions and other integrals
    "i0": lambda y, x: _ufunc("i1", x),
    "i1": lambda y, x: 0.5 * (_ufunc("i0", x) + _ufunc("iv", 2.0, x)),
    "i0e": lambda y, x: _ufunc("i1e", x) - _ufunc("sign", x) * y,
    "i1e": lambda y, x: 0.5 * (_ufunc("i0e", x) + _ufunc("ive", 2.0, x)) - _ufunc("sign", x) * y,
    "j0": lambda y, x: -_ufunc("j1", x),
    "j1": lambda y, x: 0.5 * (_ufunc("j0", x) - _ufunc("jv", 2.0, x)),
    "y0": lambda y, x: -_ufunc("y1", x),
    "y1": lambda y, x: _ufunc("y0", x) - y / x,
    "k0": lambda y, x: -_ufunc("k1", x),
    "k1": lambda y, x: -_ufunc("k0", x) - y / x,
    "k0e": lambda y, x: y - _ufunc("k1e", x),
    "k1e": lambda y, x: y - _ufunc("k0e", x) - y / x,
    **{name: (_by_differences(name, 0, "real"), _neighbours(name, -1.0)) for name in ("jv", "yv")},
    "iv": (_by_differences("iv", 0, "real"), _neighbours("iv", 1.0)),
    "kv": (_by_differences("kv", 0, "real"), _neighbours("kv", 1.0, -0.5)),
    "kn": (None, _neighbours("kv", 1.0, -0.5)),
    "ive": (
        _by_differences("ive", 0, "real"),
        lambda y, v, x: _neighbours("ive", 1.0)(y, v, x) - _ufunc("sign", x) * y,
    ),
    "kve": (_by_differences("kve", 0, "real"), lambda y, v, x: _neighbours("kve", 1.0, -0.5)(y, v, x) + y),
    "exp1": lambda y, x: -exp(-x) / x,
    "expi": lambda y, x: exp(x) / x,
    "expn": (None, lambda y, n, x: -select(n < 1.0, y * (1.0 + 1.0 / x), _ufunc("expn", n - 1.0, x))),
    "ellipk": lambda y, m: select(equal(m, 0.0), math.pi / 8, (_ufunc("ellipe", m) / (1.0 - m) - y) / (2.0 * m)),
    "ellipe": lambda y, m: select(equal(m, 0.0), -math.pi / 8, (y - _ufunc("ellipk", m)) / (2.0 * m)),
    "hyp1f1": (
        _by_differences("hyp1f1", 0, "real"),
        _by_differences("hyp1f1", 1),
        lambda y, a, b, x: a / b * _ufunc("hyp1f1", a + 1.0, b + 1.0, x),
    ),
    "hyp2f1": (
        *(_by_differences("hyp2f1", k, "positive" if k == 2 else "real") for k in range(3)),
        lambda y, a, b, c, x: a * b / c * _ufunc("hyp2f1", a + 1.0, b + 1.0, c + 1.0, x),
    ),
}
_BINOMIAL: dict[str, Any] = {
    "_binom_pmf": (
        None,
        None,
        lambda y, k, n, p: n * (_fewer_trials(k - 1.0, n, p) - _fewer_trials(k, n, p)),
    ),
    "_binom_cdf": (None, None, lambda y, k, n, p: -n * _fewer_trials(k, n, p)),
    "_binom_sf": (None, None, lambda y, k, n, p: n * _fewer_trials(k, n, p)),
    "_nbinom_pmf": (
        None,
        lambda y, k, n, p: y * (psi(k + n) - psi(n) + log(p)),
        lambda y, k, n, p: y * (n / p - _unless_zero(k, k / (1.0 - p))),
    ),
    "_beta_pdf": (
        lambda y, x, a, b: y * ((a - 1.0) / x - (b - 1.0) / (1.0 - x)),
        lambda y, x, a, b: _unless_zero(y, y * (log(x) + psi(a + b) - psi(a))),
        lambda y, x, a, b: _unless_zero(y, y * (log1p(-x) + psi(a + b) - psi(b))),
    ),
}
# Rarer functions, most of them behind SciPy's laws, with the domain of each input. Their derivatives are differences.
_RARE = {
    "_nbinom_cdf _nbinom_sf": "count positive chance",
    "fdtr fdtrc chndtr _ncx2_pdf _ncx2_sf": "positive positive positive",
    "_nct_pdf _nct_sf": "real positive real",
    "nctdtr": "positive real real",
    "_ncf_pdf _ncf_sf ncfdtr": "positive positive positive positive",
    "_landau_pdf _landau_cdf _landau_sf": "real real positive",
    "voigt_profile": "real positive positive",
    "tklmbda": "real real",
    "gdtr gdtrc hyperu": "positive positive positive",
    "bdtr bdtrc nbdtr nbdtrc": "count count chance",
    "chdtri": "positive chance",
    "hyp0f1": "positive real",
    "eval_legendre eval_chebyt eval_chebyu eval_hermite eval_hermitenorm eval_laguerre": "count real",
    "_cosine_cdf wrightomega": "real",
    "kolmogorov _kolmogc _kolmogp spence": "positive",
}
PARTIALS: dict[str, tuple[Partial | None, ...]] = {
    name: partials if isinstance(partials, tuple) else (partials,)
    for names, partials in (_ELEMENTARY | _SPECIAL | _BINOMIAL).items()
    for name in names.split()
} | {
    name: tuple(
        _by_differences(name, k, domain) if domain in _SCALES else None for k, domain in enumerate(inputs.split())
    )
    for names, inputs in _RARE.items()
    for name in names.split()
}
_COUNTED = {name for names, inputs in _RARE.items() if "count" in inputs for name in names.split()}
"""Functions with an integer argument, of which some have no loop for a float in its place."""


def attach(name: str, y: Scalar, *inputs: Any) -> Scalar:
    """``y``, marked with its partial derivatives in those inputs that might depend on the parameters."""
    floats, operands = [scalars.cast(each, "f") for each in inputs], [y.ref]
    partials = PARTIALS.get(name, [None] * len(inputs))
    counts_kept = [x if partial else given for x, given, partial in zip(floats, inputs, partials, strict=True)]
    for x, given, partial in zip(floats, inputs, partials, strict=True):
        if scalars.kind_of(given) != "f" or is_fixed(x.ref):
            continue
        if partial is None:
            operands += scalars.emit("opaque", "f", x.ref, detail=scalars.callee(name)).ref, constant("f", 1)
        else:
            operands += x.ref, scalars.ref(partial(y, *(counts_kept if name in _COUNTED else floats)), "f")
    return scalars.emit("linear", "f", *operands)
