"""Log-densities as emcee's users write them, each in a style of its own.

Each entry of ``STYLES`` gives a log-density, its arguments, and the box that holds its mass. They have one or two
parameters, so that Python's own function on a grid gives the true mean and variance.
"""

import functools
import math
from collections import namedtuple
from dataclasses import dataclass, field

import numba
import numpy as np
import pandas as pd
from scipy import integrate, interpolate, linalg, special, stats

RNG = np.random.default_rng(0)
T = np.linspace(0, 1, 20)
ERR = RNG.uniform(0.2, 0.4, 20)
Y = 1 + 2 * T + ERR * RNG.normal(size=20)
COUNTS = RNG.poisson(np.exp(1 + T))
HITS = RNG.random(20) < special.expit(4 * T - 2)
WAITS = RNG.gamma(2, 1.5, 20)
COV = np.diag(ERR**2) + 0.02 * np.exp(-abs(T[:, None] - T))
FRAME = pd.DataFrame({"t": T, "y": Y, "err": ERR, "group": np.arange(20) % 2})
LINE, MEAN = [(0, 2), (0.5, 3.5)], [(0.5, 3.5)]


@dataclass(frozen=True)
class Style:
    function: object
    box: list
    args: tuple = ()
    kwargs: dict = field(default_factory=dict)
    compiles: bool = True


STYLES = {}


def style(box, *args, compiles=True, **kwargs):
    def add(function, name=None):
        STYLES[name or function.__name__] = Style(function, box, args, kwargs, compiles)
        return function

    return add


def log_prior(theta):
    b, m = theta
    if -5.0 < m < 5.5 and -10.0 < b < 10.0:
        return 0.0
    return -np.inf


def log_likelihood(theta, x, y, yerr):
    b, m = theta
    model = m * x + b
    sigma2 = yerr**2 + model**2 * np.exp(2 * -3.0)
    return -0.5 * np.sum((y - model) ** 2 / sigma2 + np.log(sigma2))


@style(LINE, T, Y, ERR)
def prior_plus_likelihood(theta, x, y, yerr):
    lp = log_prior(theta)
    if not np.isfinite(lp):
        return -np.inf
    return lp + log_likelihood(theta, x, y, yerr)


@style(LINE, T, Y, ERR)
def blobs(theta, *data):
    lp = log_prior(theta)
    if not np.isfinite(lp):
        return -np.inf, -np.inf, None
    ll = log_likelihood(theta, *data)
    return lp + ll, lp, theta.sum()


@style([(-6, 8), (-6, 8)], np.ones(2), np.array([[1.0, 0.6], [0.6, 2.0]]))
def quadratic_form(x, mu, cov):
    diff = x - mu
    return -0.5 * np.dot(diff, np.linalg.solve(cov, diff))


@style(LINE)
def globals_and_polyval(p):
    return -0.5 * (((Y - np.polyval(p[::-1], T)) / ERR) ** 2).sum()


@style(LINE, y=Y, scale=0.3)
def keyword_arguments(p, t=T, *, y, scale=1.0):
    return stats.norm.logpdf(y, loc=p[0] + p[1] * t, scale=scale).sum()


@style(LINE, {"t": T, "y": Y, "meta": {"sigma": 0.3}})
def dict_of_data(p, data):
    return -np.sum((data["y"] - p[0] - p[1] * data["t"]) ** 2) / (2 * data["meta"]["sigma"] ** 2)


@style(LINE, T.tolist(), Y.tolist())
def loop_over_lists(p, ts, ys):
    total = 0
    for t, y in zip(ts, ys, strict=True):
        total += math.pow(y - p[0] - p[1] * t, 2) / 0.09
    return -total / 2


@style(LINE)
def generator_expression(p):
    return -sum((Y[i] - p[0] - p[1] * T[i]) ** 2 / (2 * ERR[i] ** 2) for i in range(len(Y)))


@style(LINE)
def appended_list(p):
    terms = []
    for i, t in enumerate(T):
        terms.append(-(((p[0] + p[1] * t - Y[i]) / ERR[i]) ** 2) / 2)
    return np.sum(terms)


@style(LINE, FRAME)
def pandas_columns(p, df):
    return -0.5 * (((df["y"] - p[0] - p[1] * df.t) / df["err"]) ** 2).sum()


@style([(0.5, 3.5)] * 2, FRAME)
def group_index(means, df):
    return stats.norm.logpdf(df.y, means[df.group], 0.7).sum()


@style(LINE, FRAME)
def pandas_rows(p, df):
    return sum(-0.5 * ((row.y - p[0] - p[1] * row.t) / row.err) ** 2 for row in df.itertuples())


@style(LINE, np.rec.fromarrays([T, Y, ERR], names="t,y,err"))
def record_array(p, table):
    return -0.5 * np.linalg.norm((table.y - p[0] - p[1] * table["t"]) / table.err) ** 2


@style(LINE, np.column_stack([T, Y, ERR]).astype(np.float32))
def float32_columns(p, table):
    t, y, err = table.T
    return -0.5 * np.sum(np.square((y - p[0] - p[1] * t) / err))


@style([(0, 2.5), (-0.1, 0.3)], np.column_stack([np.ones(20, int), np.arange(20)]))
def integer_design_matrix(beta, design):
    residual = Y - design @ beta
    return -residual.T @ residual / 0.18


class Model:
    bounds = [(-1, 3), (-1, 5)]

    def __init__(self, t, y):
        self.t, self.y = t, y

    @property
    def sigma(self):
        return 0.3

    def predict(self, p):
        return p[0] + p[1] * self.t

    def log_prob(self, p):
        for value, (low, high) in zip(p, self.bounds, strict=True):
            if not low <= value <= high:
                return -np.inf
        return -0.5 * np.sum((self.y - self.predict(p)) ** 2) / self.sigma**2


@dataclass
class Posterior:
    y: np.ndarray
    prior: object

    def __call__(self, p):
        return self.prior.logpdf(p[0]) + stats.t.logpdf(self.y, 4, p[0], 0.5).sum()


def make_closure(y):
    precision = 1 / np.var(y)
    return lambda p: -0.5 * precision * ((y - p) ** 2).sum()


def chi_square(model, t, y, p):
    return -0.5 * np.sum(((y - model(t, *p)) / ERR) ** 2)


style(LINE)(Model(T, Y).log_prob, "bound_method")
style(MEAN)(Posterior(Y, stats.norm(0, 5)), "callable_dataclass")
style(MEAN)(make_closure(Y), "closure")
style([(0.5, 2), (0, 2)])(functools.partial(chi_square, lambda t, a, k: a * np.exp(k * t), T, Y), "partial")
style([(-6, 6)])(lambda x: -0.5 * x**2, "array_of_one")
style([(-5, 7), (-7, 7)])(stats.multivariate_normal([1, 0], [[1, 0.5], [0.5, 2]]).logpdf, "frozen_law")
Params = namedtuple("Params", "intercept slope")


@style(LINE)
def named_tuple(theta):
    p = Params(*theta)
    return stats.laplace.logpdf(Y - p.slope * T, p.intercept, 0.25).sum()


@style(LINE, {"b": stats.uniform(-1, 4), "m": stats.norm(2, 1)})
def dict_of_priors(theta, priors):
    named = dict(zip(priors, theta, strict=True))
    lp = sum(prior.logpdf(named[name]) for name, prior in priors.items())
    return lp + np.log(stats.norm.pdf(Y, named["b"] + named["m"] * T, ERR)).sum()


@style([(-0.5, 2.5), (-1.5, 3)])
def poisson_regression(p):
    return stats.poisson.logpmf(COUNTS, mu=np.exp(p[0] + p[1] * T)).sum()


@style([(-12, 4), (-5, 22)])
def logistic_regression(p):
    return stats.bernoulli.logpmf(HITS, special.expit(p[0] + p[1] * T)).sum() + stats.norm.logpdf(p, 0, 3).sum()


@style([(-6, 3), (-4, 10)])
def probit_with_masks(p):
    z = p[0] + p[1] * T
    return special.log_ndtr(z[HITS]).sum() + special.log_ndtr(-z[~HITS]).sum() - p @ p / 8


@style([(2, 8), (0, 30)])
def negative_binomial_by_hand(p):
    mu, r = p
    if min(mu, r) <= 0 or r > 30:
        return -np.inf
    ways = special.gammaln(COUNTS + r) - special.gammaln(r) - special.gammaln(COUNTS + 1)
    return np.sum(ways + r * np.log(r / (r + mu)) + special.xlogy(COUNTS, mu / (r + mu))) - r / 3


@style([(-0.8, 2.4), (-2, 1.8)])
def gamma_on_log_scale(p):
    shape, scale = np.exp(p)
    return np.sum(stats.gamma.logpdf(WAITS, a=shape, scale=scale))


@style([(-0.6, 1.4), (0.3, 2.2)])
def censored_lifetimes(p):
    law = stats.weibull_min(np.exp(p[0]), scale=np.exp(p[1]))
    return np.where(WAITS < 5, law.logpdf(WAITS), law.logsf(5)).sum()


@style([(0.5, 4), (-0.5, 1.4)])
def extreme_values(p):
    return stats.genextreme.logpdf(WAITS, -0.1, loc=p[0], scale=math.exp(p[1])).sum()


@style([(0, 1)], 7, 20)
def beta_binomial(p, k, n):
    return stats.beta(2, 2).logpdf(p[0]) + stats.binom.logpmf(k, n, p[0]) if 0 < p[0] < 1 else -math.inf


@style([(0, 1)])
def mixture_by_logsumexp(p):
    if np.any((p <= 0) | (p >= 1)):
        return -np.inf
    parts = stats.norm.logpdf(Y[:, np.newaxis], [1.3, 2.6], 0.5) + np.log([p[0], 1 - p[0]])
    return special.logsumexp(parts, axis=1).sum()


@style(LINE)
def outliers_by_logaddexp(p):
    good = -0.5 * ((Y - p[0] - p[1] * T) / ERR) ** 2 - np.log(ERR)
    return np.logaddexp(np.log(0.99) + good, np.log(0.01) - 0.5 * (Y / 5) ** 2 - np.log(5)).sum() - p @ p / 8


@style(LINE)
def correlated_errors(p):
    r = Y - np.vander(T, 2, increasing=True).dot(p)
    return -0.5 * (np.einsum("i,ij,j->", r, np.linalg.inv(COV), r) + np.linalg.slogdet(COV)[1])


@style([(-3, 3)])
def gaussian_process(p):
    kernel = np.exp(2 * p[0]) * np.exp(-0.5 * np.subtract.outer(T, T) ** 2)
    kernel[np.diag_indices_from(kernel)] += ERR**2
    try:
        factor = linalg.cho_factor(kernel, lower=True)
    except linalg.LinAlgError:
        return -np.inf
    return -0.5 * Y @ linalg.cho_solve(factor, Y) - np.log(np.diag(factor[0])).sum() - 2 * p[0] ** 2


@style([(-1, 1)])
def autoregression(p):
    r = Y - 1 - 2 * T
    if abs(p[0]) >= 1:
        return -np.inf
    return 0.5 * np.log1p(-(p[0] ** 2)) - np.sum((r[1:] - p[0] * r[:-1]) ** 2) / 0.18


@style([(-4, 1)])
def kalman_filter(p):
    level, variance, total = Y[0], 1.0, 0.0
    for y, err in zip(Y[1:], ERR[1:], strict=True):
        variance += math.exp(2 * p[0])
        spread = variance + err**2
        total -= 0.5 * (math.log(spread) + (y - level) ** 2 / spread)
        level, variance = level + variance / spread * (y - level), variance * err**2 / spread
    return total - 0.5 * (p[0] + 1.5) ** 2 * 4


@style([(0, 1)])
def hidden_markov_chain(p):
    if not 0 < p[0] < 1:
        return -np.inf
    moves, belief, total = np.array([[p[0], 1 - p[0]], [1 - p[0], p[0]]]), np.full(2, 0.5), 0
    for hit in HITS:
        belief = (belief @ moves) * np.array([[0.8, 0.3], [0.2, 0.7]])[int(hit)]
        total += np.log(belief.sum())
        belief /= belief.sum()
    return total


@style([(0.6, 1.7)])
def euler_steps(p):
    path = np.empty_like(T)
    path[0] = 1
    for i in range(1, len(T)):
        path[i] = path[i - 1] * (1 + p[0] * (T[i] - T[i - 1]))
    return -0.5 * np.sum(((Y - path) / ERR) ** 2)


@style([(0, 0.99)])
def newton_iteration(p):
    if p[0] < 0 or p[0] >= 0.99:
        return -np.inf
    mean = 3 * T + 0.1
    anomaly, step = mean + p[0] * np.sin(mean), np.inf
    while np.max(np.abs(step)) > 1e-12:
        step = (anomaly - p[0] * np.sin(anomaly) - mean) / (1 - p[0] * np.cos(anomaly))
        anomaly = anomaly - step
    return -np.sum((anomaly - Y) ** 2)


@style([(0, 1)])
def change_point(p):
    if not 0 <= p[0] <= 1:
        return -np.inf
    model = np.zeros(len(T))
    model[p[0] > T] = 1.5
    model[p[0] <= T] = 2.0 + p[0]
    return -0.5 * np.sum((Y - model) ** 2)


@style([(-0.3, 0.3)], np.linspace(-1, 2, 60))
def shifted_template(p, grid):
    return -0.5 * np.sum(((Y - np.interp(T + p[0], grid, 1 + 2 * grid)) / ERR) ** 2)


@style([(0.7, 1.4)], interpolate.CubicSpline(T, 1 + 2 * T))
def spline_model(p, spline):
    return -0.5 * np.sum(((Y - spline(T * p[0])) / ERR) ** 2)


@style([(-0.2, 1.0)])
def normalised_on_a_grid(p):
    grid = np.linspace(0, 12, 200)
    with np.errstate(over="ignore"):
        return -p[0] * WAITS.sum() - WAITS.size * np.log(integrate.trapezoid(np.exp(-p[0] * grid), grid))


@style([(0, 1)])
def distance_by_quadrature(p):
    if not 0 < p[0] < 1:
        return -np.inf
    distances = [integrate.quad(lambda z, m: (m * (1 + z) ** 3 + 1 - m) ** -0.5, 0, t, args=(p[0],))[0] for t in (1, 2)]
    return -np.sum((np.array(distances) - [0.77, 1.21]) ** 2) / 0.005


@numba.njit
def jitted_line(t, b, m):
    return b + m * t


@style(LINE)
def jitted_helper(p):
    return -0.5 * np.mean(((Y - jitted_line(T, p[0], p[1])) / ERR) ** 2) * len(Y)


@style([(0.6, 1.7)], compiles=False)
def library_ode_solver(p):
    path = integrate.odeint(lambda y, t: p[0] * y, 1.0, T)[:, 0]
    return -0.5 * np.sum(((Y - path) / ERR) ** 2)
