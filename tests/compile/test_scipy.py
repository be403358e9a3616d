"""Each SciPy function that compiles gives SciPy's values: inside its domain, on its edges and beyond."""

import numpy as np
import pytest
from compile.blocks import assert_agrees, compiled, in_python
from scipy import integrate, special, stats

from hastings.compile.call import NotCompiled

# The range of each shape parameter. "n" stands for a count.
POSITIVE, REAL, UNIT = (0.2, 6), (-2, 2), (0, 1)
CONTINUOUS = {
    **dict.fromkeys(("norm", "halfnorm", "cauchy", "halfcauchy", "laplace", "logistic", "uniform", "expon"), ()),
    **dict.fromkeys(("lognorm", "t", "gamma", "invgamma", "chi2", "weibull_min", "pareto"), (POSITIVE,)),
    **dict.fromkeys(("skewnorm", "genextreme", "genpareto"), (REAL,)),
    "gumbel_r": (),
    "triang": (UNIT,),
    "truncnorm": ((-4, 2), (-1, 5)),
    "loguniform": ((0.1, 1), (0.5, 9)),
    "beta": (POSITIVE, POSITIVE),
    "vonmises": ((0, 70),),
}
DISCRETE = {
    "poisson": (POSITIVE,),
    "bernoulli": (UNIT,),
    "geom": (UNIT,),
    "binom": ("n", UNIT),
    "nbinom": (POSITIVE, UNIT),
    "betabinom": ("n", POSITIVE, POSITIVE),
}


def with_edges(rng, values, edges, share=0.15):
    return np.where(rng.random(len(values)) < share, rng.choice(edges, len(values)), values)


def shapes_for(rng, ranges, count):
    return [
        with_edges(rng, rng.integers(1, 12, count) if each == "n" else rng.uniform(*each, count), [0, 1, -1, 2])
        for each in ranges
    ]


@pytest.mark.parametrize("name", [*CONTINUOUS, *DISCRETE])
def test_law(name):
    rng, law, count = np.random.default_rng(1), getattr(stats, name), 300
    shapes = shapes_for(rng, (CONTINUOUS | DISCRETE)[name], count)
    if name in DISCRETE:
        methods, x = (law.logpmf, law.pmf), with_edges(rng, rng.integers(-1, 13, count), [0.5, 2.5, -np.inf, np.nan])
        rest = [rng.integers(0, 2, count)]
    else:
        methods = law.logpdf, law.pdf
        x = with_edges(rng, rng.standard_t(3, count) * 2, [0, 1, -1, 0.5, 1e-9, 30, -30, np.nan], share=0.3)
        plain = rng.random(count) < 0.5  # so that x falls exactly on the edge of the support
        rest = [np.where(plain, 0, rng.normal(size=count)), np.where(plain, 1, rng.uniform(-0.2, 3, count))]
    methods += law.cdf, law.logcdf, law.sf, law.logsf
    points = np.column_stack([x, *shapes, *rest])
    status, got = compiled(lambda p: [method(*p) for method in methods], points, outputs=len(methods))
    assert status == 0
    for method, values in zip(methods, got.T, strict=True):
        with np.errstate(all="ignore"):
            expected = method(*points.T)
        if name == "vonmises" and method in (law.logcdf, law.logsf):  # its series has an absolute error
            values, expected = np.exp(values), np.exp(expected)
        wrong = ~np.isclose(values, expected, rtol=1e-8, atol=1e-13, equal_nan=True)
        assert not wrong.any(), f"{method.__name__}{points[wrong][0]} = {values[wrong][0]}, not {expected[wrong][0]}"


def test_keywords_broadcasting_and_frozen_laws():
    y, counts, prior = np.linspace(-1, 4, 12), np.arange(12), stats.gamma(a=2, scale=3)

    def function(x):
        return (
            stats.norm.logpdf(x=y[:, None], scale=np.exp(x), loc=x[0]),
            stats.t(df=np.exp(x[0]), loc=x[1]).logpdf(y),
            stats.beta.logpdf(0.3, np.exp(x), [[1], [2]]),
            stats.poisson(np.exp(x[0])).logpmf(k=counts),
            stats.binom.logpmf(counts, n=10, p=special.expit(x[1])),
            stats.truncnorm.logpdf(y, -x[0], np.inf, loc=x[0]),
            prior.logpdf(x),
            stats.norm.ppf(special.expit(x), 1, 2),
        )

    assert_agrees(function, np.random.default_rng(2).normal(size=(10, 2)))


def test_a_users_own_law():
    class Parabola(stats.rv_continuous):
        def _pdf(self, x):
            return 3 * x**2

    law = Parabola(a=0, b=1)
    assert_agrees(lambda x: law.logpdf(x, scale=2), np.linspace(-1, 3, 9))


def test_multivariate_normal():
    rng = np.random.default_rng(3)
    root, rows = rng.normal(size=(3, 3)), rng.normal(size=(5, 3))
    cov, normal = root @ root.T + np.eye(3), stats.multivariate_normal
    frozen = normal(rows[0], cov)

    def function(x):
        return (
            *(frozen.logpdf(x), frozen.pdf(rows * x), normal.logpdf(x), normal.logpdf(rows, mean=x, cov=cov)),
            *(normal.pdf(x, cov=cov), normal.logpdf(x, rows[1], [1, 2, 3]), normal.logpdf(x, rows[1], 2.0)),
            *(normal(x, cov + np.diag(x**2)).logpdf(rows), normal.logpdf(rows[0], x, np.exp(x))),
        )

    assert_agrees(function, rng.normal(size=(20, 3)))
    assert compiled(lambda x: normal.logpdf(rows[0], cov=cov * x), [1.0, -1.0])[0] == 2


def test_kernel_density_estimate():
    rng = np.random.default_rng(7)
    line, plane = stats.gaussian_kde(rng.normal(size=50)), stats.gaussian_kde(rng.normal(size=(2, 50)))
    assert_agrees(lambda x: [line(x[0]), line.logpdf(x), plane.pdf(x)], rng.normal(size=(10, 2)))


def test_multinomial():
    counts = np.array([[1, 2, 3], [0, 6, 0], [1, 1, 1]])
    assert_agrees(lambda p: stats.multinomial.pmf(counts, 6, p), np.random.default_rng(10).dirichlet(np.ones(3), 9))


def test_a_law_whose_formula_needs_real_arrays_is_refused():
    with pytest.raises(NotCompiled):
        compiled(lambda x: stats.pearson3.logpdf(x, 0.5), [0.0])


def test_dirichlet():
    rng = np.random.default_rng(4)
    frozen, shares = stats.dirichlet([1, 2, 3]), rng.dirichlet(np.ones(3), 4).T

    def function(x):
        return frozen.logpdf(x), frozen.pdf(x[:2]), stats.dirichlet.logpdf(shares, 5 * x), stats.dirichlet(x).pdf(x)

    assert_agrees(function, rng.dirichlet(np.ones(3), 20))
    assert compiled(frozen.logpdf, [[0.2, 0.3, 0.5], [0.2, 0.3, 0.6]])[0] == 2


ONE_ARGUMENT = """gamma gammaln loggamma rgamma digamma erf erfc erfcx erfinv ndtr log_ndtr ndtri expit log_expit logit
    log1p expm1 exprel i0 i0e i1 i1e k0 k0e k1 j0 j1 y0 y1 factorial zeta"""
TWO_ARGUMENTS = "xlogy xlog1py beta betaln gammainc gammaincc iv ive kv kve jv yv binom comb poch boxcox rel_entr"


def test_special_functions():
    rng = np.random.default_rng(5)
    edges = [0, 1, -1, 0.5, 2, 1e-300, 800, -800, np.inf, -np.inf, np.nan]
    points = np.column_stack([with_edges(rng, rng.standard_t(2, 400) * 2, edges, share=0.4) for _ in range(3)])
    functions = [(getattr(special, name), 1) for name in ONE_ARGUMENT.split()]
    functions += [(getattr(special, name), 2) for name in TWO_ARGUMENTS.split()] + [(special.betainc, 3)]

    def every(x):
        return [function(*x[:count]) for function, count in functions]

    status, got = compiled(every, points, outputs=len(functions))
    assert status == 0
    np.testing.assert_allclose(got, in_python(every, points), rtol=1e-13, atol=1e-300)


def test_logsumexp_and_its_kin():
    rng = np.random.default_rng(6)
    points = with_edges(rng, rng.normal(size=600) * 300, [-np.inf, 0], share=0.3).reshape(100, 2, 3)
    weights = np.array([0.0, 0.3, 2.0])

    def function(x):
        table, tame = x.reshape(2, 3), np.tanh(x)
        return (
            *(special.logsumexp(x), special.logsumexp(table, axis=0), special.logsumexp([x[0], x[1]])),
            *(special.logsumexp(table, 1, b=weights, keepdims=True), special.softmax(tame), special.log_softmax(tame)),
            *(special.multigammaln(3 + tame, 3), special.polygamma(1, 2 + tame)),
        )

    assert_agrees(function, points.reshape(100, 6))


def test_quad():
    def function(x):
        return (
            integrate.quad(lambda t, rate: np.exp(-rate * t) * np.cos(5 * t), x[1], 4, args=(x[0],))[0],
            integrate.quad(lambda t: t ** (x[0] - 0.4) * np.exp(-t), 0, np.inf)[0],
            integrate.quad(stats.norm(x[0], x[1]).pdf, -np.inf, 1)[0],
        )

    assert_agrees(function, np.random.default_rng(8).uniform(0.5, 3, (10, 2)), rtol=1e-8)


def test_solve_ivp_takes_scipys_steps():
    def predator_prey(t, state, a, b):
        prey, predators = state
        return [prey * (a - predators), predators * (prey - b) + 0.1 * np.sin(t)]

    def function(x):
        times = np.linspace(0, 12, 25)
        solution = integrate.solve_ivp(predator_prey, (0, 12), [x[2], 1], t_eval=times, args=(x[0], x[1]))
        return solution.y, solution.success

    # The steps follow a difference of nearly equal numbers: SciPy's own result moves by 1e-7 with the last bit of x.
    assert_agrees(function, np.random.default_rng(9).uniform(0.5, 3, (10, 3)), rtol=1e-6)
