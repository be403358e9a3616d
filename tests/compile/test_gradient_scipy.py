"""The derivatives of SciPy's laws, special functions, linear algebra, interpolation and integration."""

import math

import numpy as np
import pytest
from compile.slopes import assert_gradient, summed
from scipy import integrate, interpolate, linalg, special, stats
from scipy.special import _ufuncs

from hastings.compile.gradient.function import gradient
from hastings.compile.gradient.partials import PARTIALS

RNG = np.random.default_rng(0)

# A point inside each law's support, and its shape parameters. A shape of 1 or 2 makes a factor of a formula zero.
CONTINUOUS = {
    **dict.fromkeys(("norm", "halfnorm", "cauchy", "halfcauchy", "laplace", "logistic", "uniform", "expon"), (0.6,)),
    **dict.fromkeys(("lognorm", "t", "gamma", "invgamma", "weibull_min", "pareto", "skewnorm", "vonmises"), (1.7, 1)),
    **dict.fromkeys(("genextreme", "genpareto", "triang"), (0.6, 0.3)),
    "chi2": (1.7, 2),
    "gumbel_r": (0.6,),
    "truncnorm": (0.6, -1, 2),
    "loguniform": (0.6, 0.2, 3),
    "beta": (0.6, 1, 1),
}
DISCRETE = {"poisson": (2.5,), "bernoulli": (0.4,), "geom": (0.4,), "nbinom": (2.5, 0.4)}


def around(centre, count=3, spread=0.05):
    """The centre itself, and some points near it."""
    return np.vstack([centre, centre + spread * np.random.default_rng(1).uniform(-1, 1, (count, len(centre)))])


@pytest.mark.parametrize("name", CONTINUOUS)
def test_continuous_law(name):
    law = getattr(stats, name)
    assert_gradient(summed(lambda p: (law.logpdf(*p), law.logsf(*p))), around([*CONTINUOUS[name], 0, 1]))


def test_discrete_laws():
    counts = np.array([0, 1, 1, 4, 7])
    for name, shapes in DISCRETE.items():
        law = getattr(stats, name)
        assert_gradient(summed(lambda p, law=law: [law.logpmf(counts, *p)]), around(shapes))

    def others(p):
        return stats.binom.logpmf(counts, 7, p[0]), stats.betabinom.logpmf(counts, 7, *p), stats.poisson.logcdf(3, p[1])

    assert_gradient(summed(others), around([0.4, 1.0]))


def test_laws_of_vectors():
    rows, shares = RNG.normal(size=(4, 3)), RNG.dirichlet(np.ones(3))

    def function(p):
        covariance = np.diag(np.exp(p)) + 0.3 * np.outer(p, p)
        return (
            stats.multivariate_normal.logpdf(rows, p, covariance),
            stats.dirichlet.logpdf(shares, np.exp(p)),
            stats.multinomial.logpmf([1, 0, 3], 4, special.softmax(p)),
            special.logsumexp(rows * p, axis=1),
        )

    assert_gradient(summed(function), around([0.0, 0.0, 0.0], spread=1))


# Where a function is not smooth about 0.7, 0.45, 0.3 and 0.2.
CENTRES = {"arccosh": [1.5], "_zeta": [2.5, 1.2], "_riemann_zeta": [2.5], "ndtri_exp": [-0.7], "huber": [0.3, 0.6]}
NOT_UFUNCS = {"lgamma", "tgamma", "digamma"}


@pytest.mark.parametrize("part", range(4))
def test_every_listed_partial_derivative(part):
    """Each function has a row of the parameters to itself, so that one compiled function serves many."""
    names = [name for name in sorted(PARTIALS.keys() - NOT_UFUNCS) if hasattr(_ufuncs, name) or hasattr(np, name)][
        part::4
    ]
    ufuncs = [getattr(_ufuncs, name, None) or getattr(np, name) for name in names]
    centres = np.array([[*CENTRES.get(name, ()), 0.7, 0.45, 0.3, 0.2][:4] for name in names])
    counts = [[partial is None for partial in PARTIALS[name]] for name in names]

    def function(p):
        return sum([f(*[2 + j if counts[k][j] else p[k, j] for j in range(f.nin)]) for k, f in enumerate(ufuncs)])

    assert_gradient(function, [centres, centres + 0.01])


def test_the_math_module():
    def function(p):
        return math.lgamma(p[0]) + math.gamma(p[1]) * math.erf(p[0]) - math.erfc(p[1]) + math.pow(p[0], p[1])

    assert_gradient(function, around([1.3, 0.6]))


def test_far_tails_keep_their_slopes():
    def function(p):
        return special.log_ndtr(p[0]) + special.log_expit(p[1]) + np.log(special.expit(p[2])) + np.logaddexp(0, p[3])

    assert_gradient(function, [[-60, -900, -300, 900], [40, 900, 30, -900], [0, 0, 0, 0]])


def test_log_gamma_in_lanes_holds_over_its_whole_range():
    x = np.concatenate([10.0 ** np.linspace(-300, 300, 601), np.linspace(-6.01, 20, 999)])
    values, slopes = gradient(special.gammaln, 1.0)(x)
    np.testing.assert_allclose(values, special.gammaln(x), rtol=1e-14, atol=2e-14)
    np.testing.assert_allclose(slopes, special.psi(x), rtol=1e-14, atol=2e-14)


def test_sines_in_lanes_hold_near_their_zeros_and_far_out():
    x = np.concatenate([np.arange(-999, 999) * np.pi / 2, RNG.normal(size=999) * 10.0 ** RNG.uniform(-9, 20, 999)])
    values, slopes = gradient(np.sin, 1.0)(x)
    np.testing.assert_array_max_ulp(values, np.sin(x), 3)
    np.testing.assert_array_max_ulp(slopes, np.cos(x), 3)


def test_linear_algebra():
    square, y = RNG.normal(size=(17, 17)), RNG.normal(size=17)

    def function(p):
        general, kernel = square + np.diag(p), square @ square.T * np.exp(p[0]) + np.diag(np.exp(p))
        return (
            *(np.linalg.solve(general, y * p), np.linalg.slogdet(kernel)[1], np.linalg.norm(general @ p)),
            linalg.cho_solve(linalg.cho_factor(kernel), y),
        )

    assert_gradient(summed(function), RNG.normal(size=(3, 17)), rtol=1e-5)


def test_interpolation():
    grid, t = np.linspace(-3, 3, 30), RNG.uniform(-1, 1, 12)
    spline = interpolate.CubicSpline(grid, np.sin(grid))

    def function(p):
        return np.interp(t * p[0], grid + p[1], np.cos(grid * p[2])), spline(t * p[1]), np.sort(t * t + p[0] * t)

    assert_gradient(summed(function), RNG.normal(size=(9, 3)))


def test_solve_ivp():
    times = np.linspace(0, 4, 9)

    def predator_prey(t, state, a, b):
        return [state[0] * (a - state[1]), state[1] * (state[0] - b)]

    def function(p):
        path = integrate.solve_ivp(predator_prey, (0, 4), [p[2], 1], t_eval=times, args=(p[0], p[1]), rtol=1e-7).y
        return np.sum(path * times)

    assert_gradient(function, RNG.uniform(0.5, 2, (3, 3)), rtol=1e-5)
