"""The laws of ``scipy.stats``.

Each law's formulas (``_logpdf``, ``_cdf`` and so on, the methods that a subclass defines) are SciPy's own, compiled
like the user's code. Only the shared front is rewritten, which shifts, scales and masks by the support, and the few
formulas that rest on complex numbers, quadrature or arrays edited in place.
"""

import math
from typing import Any

import numpy as np

from hastings.compile.library.budget import leave_long_work_to_python, spend
from hastings.compile.library.calls import call
from hastings.compile.library.rules import known, leave_to_python, primitive, require, rewrite, unsupported
from hastings.compile.symbolic import objects
from hastings.compile.symbolic.objects import Entries, Generator
from hastings.compile.symbolic.trace import SideEffect

_STATS, _BASE, _LAWS = "scipy.stats", "scipy.stats._distn_infrastructure", "scipy.stats._continuous_distns"
_LOG_TWO_PI = math.log(2 * math.pi)


@rewrite(_LAWS, "xpx.apply_where", always=True)
def _apply_where(cond: Any, args: Any, f1: Any, f2: Any = None, *, fill_value: Any = None, xp: Any = None) -> Any:
    args = args if isinstance(args, tuple) else (args,)
    if known(cond) and np.ndim(cond) == 0 and (cond or f2):
        return np.asarray((f1 if cond else f2)(*args))
    return np.where(cond, f1(*args), fill_value if f2 is None else f2(*args))


@rewrite(_LAWS, "_lazywhere", always=True)
def _lazy_where(cond: Any, arrays: Any, f: Any, fillvalue: Any = None, f2: Any = None) -> Any:
    return _apply_where(cond, tuple(arrays), f, f2, fill_value=fillvalue)


rewrite(_LAWS, "_lazyselect", always=True)(
    lambda conditions, choices, arrays, default=0: np.select(conditions, [f(*arrays) for f in choices], default)
)


def _standardise(law: Any, x: Any, args: Any, kwds: Any) -> tuple[Any, Any, Any, Any]:
    """The standard variable, the shape parameters, the scale, and where these are valid."""
    shapes, loc, scale = law._parse_args(*args, **kwds)
    shapes, scale = tuple([np.asarray(shape) for shape in shapes]), np.asarray(scale)
    z = np.asarray((np.asarray(x) - np.asarray(loc)) / scale, float)
    return z, shapes, scale, np.logical_and(law._argcheck(*shapes), scale > 0)


def _density(law: Any, x: Any, args: Any, kwds: Any, name: str) -> Any:
    z, shapes, scale, valid = _standardise(law, x, args, kwds)
    value, inside = getattr(law, f"_{name}")(z, *shapes), law._support_mask(z, *shapes)
    if name.endswith("pmf"):
        inside = inside & law._nonzero(z, *shapes)
        value = np.clip(value, 0, 1) if name == "pmf" else value
    else:
        value = value / scale if name == "pdf" else value - np.log(scale)
    outside = np.where(np.isnan(z), np.nan, -np.inf if name.startswith("log") else 0.0)
    return np.where(valid, np.where(inside, value, outside), np.nan)


def _tail(law: Any, x: Any, args: Any, kwds: Any, name: str) -> Any:
    z, shapes, _, valid = _standardise(law, x, args, kwds)
    low, high = law._get_support(*shapes)
    value, discrete = getattr(law, f"_{name}")(z, *shapes), hasattr(law, "pmf")
    none, whole = (-np.inf, 0.0) if name.startswith("log") else (0.0, 1.0)
    left, right = (none, whole) if name.endswith("cdf") else (whole, none)
    value = np.clip(value, none, whole) if discrete and name in ("cdf", "sf") else value
    value = np.where(z >= high, right, np.where(z < low if discrete else z <= low, left, value))
    value = np.where(valid & ~np.isnan(z), value, np.nan)
    return np.where(z >= high, 0.0, value) if discrete and name == "logcdf" else value  # as SciPy, valid or not


def _front(name: str) -> Any:
    shared = _density if name.endswith(("pdf", "pmf")) else _tail
    return lambda law, /, *args, **kwds: shared(
        law, args[0] if args else kwds.pop("x" if "x" in kwds else "k"), args[1:], kwds, name
    )


for _name in ("pdf", "logpdf", "pmf", "logpmf", "cdf", "logcdf", "sf", "logsf"):
    rewrite(_STATS, f"rv_continuous.{_name} rv_discrete.{_name}")(_front(_name))


@rewrite(_STATS, "rv_continuous.ppf")
def _ppf(law: Any, q: Any, *args: Any, **kwds: Any) -> Any:
    _, shapes, scale, valid = _standardise(law, q, args, kwds)
    (low, high), q = law._get_support(*shapes), np.asarray(q)
    z = np.where(q == 0, low, np.where(q == 1, high, law._ppf(q, *shapes)))
    return np.where(valid & (q >= 0) & (q <= 1), z * scale + law._parse_args(*args, **kwds)[1], np.nan)


@primitive()
def _from_argument(random_state: Any) -> None:
    if not isinstance(random_state, Generator):
        raise SideEffect("rvs draws from a generator that outlives the call", "give it random_state=rng")


@rewrite(_BASE, "rv_generic.rvs rv_discrete.rvs", always=True)
def _rvs(law: Any, *args: Any, size: Any = None, random_state: Any = None, **kwds: Any) -> Any:
    _from_argument(random_state)
    z, shapes, scale, valid = _standardise(law, 0.0, args, kwds)
    if not np.all(valid):
        raise ValueError
    size = np.shape(z + valid) if size is None else size
    values = law._rvs(*shapes, size=size, random_state=random_state) * scale + law._parse_args(*args, **kwds)[1]
    return np.asarray(values, int if hasattr(law, "pmf") else float)


@rewrite(_BASE, "rv_frozen.rvs", always=True)
def _frozen_rvs(frozen: Any, size: Any = None, random_state: Any = None) -> Any:
    return frozen.dist.rvs(*frozen.args, size=size, random_state=random_state, **frozen.kwds)


@rewrite(_BASE, "rv_generic._rvs", always=True)
def _by_inversion(law: Any, *shapes: Any, size: Any = None, random_state: Any = None) -> Any:
    return law._ppf(random_state.uniform(size=size), *shapes)


@primitive(_BASE, "rv_generic.__call__ rv_generic.freeze")
def _freeze(law: Any, *args: Any, **kwds: Any) -> Any:
    from scipy.stats._distn_infrastructure import rv_continuous_frozen, rv_discrete_frozen

    frozen = rv_discrete_frozen if hasattr(law, "pmf") else rv_continuous_frozen
    return objects.new_box(frozen, Entries(dist=law, args=args, kwds=objects.new_dict(kwds)))


def _log_tail(this: Any, other: Any) -> Any:
    """The logarithm of one tail, from whichever of the two is the smaller."""
    return np.where(this < 0.5, np.log(this), np.log1p(-other))


rewrite(_STATS, "rv_continuous._logcdf nbinom._logcdf")(lambda law, *at: _log_tail(law._cdf(*at), law._sf(*at)))
rewrite(_STATS, "rv_continuous._logsf")(lambda law, *at: _log_tail(law._sf(*at), law._cdf(*at)))


@rewrite(_LAWS, "_log_gauss_mass")
def _log_gauss_mass(a: Any, b: Any) -> Any:
    from scipy.special import log_ndtr, ndtr

    near, far = log_ndtr(np.where(a > 0, -a, b)), log_ndtr(np.where(a > 0, -b, a))
    return np.where((b <= 0) | (a > 0), near + np.log(-np.expm1(far - near)), np.log1p(-ndtr(a) - ndtr(-b)))


def _truncated_tail(this: Any, other: Any, whole: Any) -> Any:
    return np.where(this - whole > -0.1, np.log1p(-np.exp(other - whole)), this - whole)


@rewrite(_STATS, "truncnorm._logcdf")
def _truncnorm_logcdf(_: Any, x: Any, a: Any, b: Any) -> Any:
    return _truncated_tail(_log_gauss_mass(a, x), _log_gauss_mass(x, b), _log_gauss_mass(a, b))


rewrite(_STATS, "truncnorm._logsf")(lambda law, x, a, b: _truncnorm_logcdf(law, -x, -b, -a))


@rewrite(_STATS, "genextreme._logpdf")
def _genextreme_logpdf(law: Any, x: Any, c: Any) -> Any:
    cx, log_t = np.where(c == 0, 0.0, c * x), law._loglogcdf(x, c)
    value = np.where((cx == 1) | (cx == -np.inf) | (log_t == np.inf), -np.inf, log_t - np.exp(log_t) - np.log1p(-cx))
    return np.where((c == 1) & (x == 1), 0.0, value)


def _skewnorm_tail(x: float, a: float) -> float:
    """The lower tail. Where Φ(x) - 2T(x, a) cancels, the density is integrated by Gauss-Laguerre instead."""
    from scipy.special import log_ndtr, ndtr, owens_t

    direct = ndtr(x) - 2 * owens_t(x, a)
    if not (direct < 1e-6 and a > 0):
        return float(np.clip(direct, 0, 1))
    nodes, weights = np.polynomial.laguerre.laggauss(32)
    rate = a * np.exp(-0.5 * ((a * x) ** 2 + _LOG_TWO_PI) - log_ndtr(a * x)) - x
    t = x - nodes / rate
    return float(2 / rate * np.sum(weights * np.exp(nodes - 0.5 * (t**2 + _LOG_TWO_PI) + log_ndtr(a * t))))


rewrite(_STATS, "skewnorm._cdf")(lambda _, x, a: np.vectorize(_skewnorm_tail, [float])(x, a))


def _vonmises_tail(x: float, kappa: float) -> float:
    """Hill's Algorithm 518 (1977): a Fourier series by backward recursion, or a normal law for a large κ."""
    from scipy.special import i0e, ndtr

    turns = np.rint(x / (2 * np.pi))
    x = x - 2 * np.pi * turns
    if not kappa < 50:
        z = np.sqrt(2 / np.pi) / i0e(kappa) * np.sin(x / 2)
        return turns + ndtr(z)
    ratio, series = 0.0, 0.0
    for n in range(int(28 + abs(kappa) / 2 - 100 / (abs(kappa) + 5)), 0, -1):
        ratio = kappa / (2 * n + kappa * ratio)
        series = ratio * (np.sin(n * x) / n + series)
    return turns + np.clip(0.5 + x / (2 * np.pi) + series / np.pi, 0, 1)


rewrite(_STATS, "vonmises._cdf")(lambda _, x, kappa: np.vectorize(_vonmises_tail, [float])(x, kappa))


@rewrite(_STATS, "rv_discrete._cdf")
def _summed_cdf(law: Any, x: Any, *shapes: Any) -> Any:
    def total(k: float, *each: Any) -> float:
        low, high = law._get_support(*each)
        if not low <= k < high:
            return np.nan
        spend(int(min(k - low, 1e18)))
        return np.sum(law._pmf(np.arange(low, k + 1), *[np.asarray(shape) for shape in each]))

    return np.vectorize(total, [float])(np.floor(x), *shapes)


@rewrite()
def _leave_singular(allowed: Any) -> None:
    """A search meets such matrices by the ten thousand, and SciPy takes a millisecond to refuse each."""
    leave_to_python() if allowed else leave_long_work_to_python()


class _Normal:
    """A multivariate normal law. A known covariance is factorised by SciPy, once."""

    def __init__(self, mean: Any = None, cov: Any = 1, allow_singular: bool = False) -> None:
        from scipy.linalg import solve_triangular
        from scipy.stats import multivariate_normal

        size = np.size(mean) if mean is not None else len(cov) if np.ndim(cov) else 1
        require(np.ndim(mean) <= 1, "a matrix of means")
        self.mean = np.zeros(size) if mean is None else np.ravel(np.asarray(mean, float))
        if known(cov):
            self.whiten, self.log_det = _factors(multivariate_normal(np.zeros(size), cov, allow_singular))
        else:
            require(np.all(np.isfinite(cov)), "a covariance that is not finite")
            try:
                root = np.linalg.cholesky(cov if np.ndim(cov) == 2 else np.eye(size) * cov)
            except np.linalg.LinAlgError:
                _leave_singular(allow_singular)  # SciPy may allow it, or raise either of two errors
            if len(root) != size or not np.min(np.diagonal(root)) ** 2 > 1e-9 * np.sum(root**2):
                if np.min(np.diagonal(root)) ** 2 < 2e-10 * np.mean(np.sum(root**2, axis=1)):
                    _leave_singular(allow_singular)  # below SciPy's cutoff for certain
                leave_to_python()  # SciPy may count it as singular
            self.whiten = lambda rows: solve_triangular(root, rows.T, lower=True, check_finite=False).T
            self.log_det = 2 * np.sum(np.log(np.diagonal(root)))

    def logpdf(self, x: Any) -> Any:
        return _normal_logpdf(x, self.mean, self.whiten, self.log_det)

    def pdf(self, x: Any) -> Any:
        return np.exp(self.logpdf(x))


def _factors(frozen: Any) -> tuple[Any, Any]:
    if frozen.cov_object.rank < frozen.dim:
        unsupported("a singular covariance")
    matrix = frozen.cov_object.whiten(np.eye(frozen.dim))
    return lambda rows: rows @ matrix, frozen.cov_object.log_pdet


def _normal_logpdf(x: Any, mean: Any, whiten: Any, log_det: Any) -> Any:
    x = np.asarray(x)
    x = x[..., None] if x.ndim == 0 or (x.ndim == 1 and len(mean) == 1) else x
    rows = x - mean if x.ndim == 1 else np.reshape(x - mean, (-1, len(mean)))
    squares = np.sum(whiten(rows) ** 2, -1).reshape(x.shape[:-1])
    return np.squeeze(-0.5 * (len(mean) * _LOG_TWO_PI + log_det + squares))


_MULTIVARIATE = "scipy.stats._multivariate"
primitive(_MULTIVARIATE, "multivariate_normal_gen.__call__")(lambda _, *args, **kwds: call(_Normal, *args, **kwds))
rewrite(_STATS, "multivariate_normal.logpdf")(lambda _, x, *args, **kwds: _Normal(*args, **kwds).logpdf(x))
rewrite(_STATS, "multivariate_normal.pdf")(lambda _, x, *args, **kwds: _Normal(*args, **kwds).pdf(x))
rewrite(_MULTIVARIATE, "multivariate_normal_frozen.logpdf")(lambda law, x: _normal_logpdf(x, law.mean, *_factors(law)))


@rewrite(_STATS, "gaussian_kde.logpdf")
def _kde_logpdf(kde: Any, x: Any) -> Any:
    from scipy.special import logsumexp

    x = np.atleast_2d(x)
    if not np.all(np.isfinite(x)):
        raise ValueError
    rows = x.T if len(x) == kde.d else x.reshape(1, kde.d)
    whiten = np.linalg.inv(np.linalg.cholesky(kde.covariance)).T
    squares = np.sum(((rows @ whiten)[:, None] - kde.dataset.T @ whiten) ** 2, -1)
    constant = np.sum(np.log(np.diagonal(whiten))) - 0.5 * kde.d * _LOG_TWO_PI
    return logsumexp(np.log(kde.weights) - 0.5 * squares, -1) + constant


rewrite(_STATS, "gaussian_kde.evaluate")(lambda kde, points: np.exp(_kde_logpdf(kde, points)))


class _Dirichlet:
    def __init__(self, alpha: Any) -> None:
        self.alpha = np.asarray(alpha)
        if np.min(self.alpha) <= 0 or self.alpha.ndim != 1:
            raise ValueError

    def logpdf(self, x: Any) -> Any:
        from scipy.special import gammaln, xlogy

        alpha, x = self.alpha, np.asarray(x)
        x = x if len(x) == len(alpha) else np.concatenate((x, 1 - np.sum(x, 0, keepdims=True)))
        if np.min(x) < 0 or np.max(x) > 1 or np.any((x.T == 0) & (alpha < 1)) or np.any(abs(np.sum(x, 0) - 1) > 1e-9):
            raise ValueError
        return np.squeeze(gammaln(np.sum(alpha)) - np.sum(gammaln(alpha)) + np.sum(xlogy(alpha - 1, x.T), -1))

    def pdf(self, x: Any) -> Any:
        return np.exp(self.logpdf(x))


primitive(_MULTIVARIATE, "dirichlet_gen.__call__")(lambda _, alpha: call(_Dirichlet, alpha))
rewrite(_STATS, "dirichlet.logpdf")(lambda _, x, alpha: _Dirichlet(alpha).logpdf(x))
rewrite(_STATS, "dirichlet.pdf")(lambda _, x, alpha: _Dirichlet(alpha).pdf(x))


@rewrite(_STATS, "multinomial.logpmf")
def _multinomial_logpmf(_: Any, x: Any, n: Any, p: Any) -> Any:
    from scipy.special import gammaln, xlogy

    x, p = np.asarray(x), np.asarray(p)
    if np.any(abs(np.sum(p, -1) - 1) > 1e-12) or np.any((p < 0) | (p > 1)) or np.any(np.less(n, 0)):
        leave_to_python()  # SciPy's versions differ here
    require(np.all(np.isfinite(x)), "a count that is not finite")
    value = gammaln(np.add(n, 1)) + np.sum(xlogy(x, p) - gammaln(x + 1), -1)
    return np.where(np.all((x >= 0) & (x % 1 == 0), -1) & (np.sum(x, -1) == n), value, -np.inf)


rewrite(_STATS, "multinomial.pmf")(lambda law, x, n, p: np.exp(law.logpmf(x, n, p)))
