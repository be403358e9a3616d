"""Each kind of parameter: its maps, its normalised prior, and its exact moments under a function that returns 0."""

import math
import re

import numpy as np
import pytest
from scipy import integrate, special, stats
from support import assert_mean, assert_moments

import hastings as hs
from hastings import params
from hastings.model.starts import read_named

pytestmark = pytest.mark.filterwarnings("error::hastings.ConvergenceWarning", "error::hastings.SlowWarning")


def prior_run(init, **options):
    run = hs.sample(lambda p: 0.0, init, seed=1, threads=1, search=0.01, ess=3000, **options)
    assert run.compiled
    return run


def test_reals_have_their_priors_moments():
    init = {
        "far": params.Real(prior=stats.norm(), low=8),
        "cut": params.Real(prior=stats.gamma(3), low=1, high=2),
        "grid": params.Real(prior=stats.norm([0, 5], 2), shape=(2, 2)),
        "joint": stats.multivariate_normal([0, 1], [[1, 0.6], [0.6, 1]]),
        "newer": stats.Normal(mu=1, sigma=3),
        "box": params.Real(low=-1, high=3),
    }
    run, far = prior_run(init), stats.truncnorm(8, np.inf)
    assert_moments(run["far"], far.mean(), far.var())
    assert_mean(run["cut"], stats.gamma(3).expect(lb=1, ub=2, conditional=True))
    assert_moments(run["grid"][..., 0, 1], 5, 4)
    assert_mean(run["joint"][..., 0] * run["joint"][..., 1], 0.6)
    assert_moments(run["newer"], 1, 9)
    assert_moments(run["box"], 1, 16 / 12)
    p = run.best
    expected = far.logpdf(p["far"]) + stats.gamma.logpdf(p["cut"], 3) - np.log(np.diff(stats.gamma.cdf([1, 2], 3))[0])
    expected += stats.norm.logpdf(p["grid"], [0, 5], 2).sum() + init["joint"].logpdf(p["joint"])
    assert run.log_density.max() == pytest.approx(expected + stats.norm.logpdf(p["newer"], 1, 3))


def test_integers_have_their_priors_moments():
    run = prior_run(
        {
            "k": stats.poisson(400),
            "cut": params.Integer(prior=stats.geom(0.2), low=30),
            "n": params.Integer(low=-2, high=3),
        }
    )
    assert_moments(run["k"], 400, 400)
    assert_moments(run["cut"], 34, 20)
    assert_moments(run["n"], 0.5, 35 / 12)
    assert (run["n"].min(), run["n"].max()) == (-2, 3)


@pytest.mark.parametrize("alpha", [[0.1] * 4, [0.5, 2, 7]])
def test_a_simplex_has_dirichlets_moments_even_in_its_logs(alpha):
    law = stats.dirichlet(alpha)
    run = prior_run({"w": law})
    assert np.allclose(run["w"].sum(axis=-1), 1)
    for j, each in enumerate(alpha):
        assert_moments(run["w"][..., j], law.mean()[j], law.var()[j])
        assert_mean(np.log(run["w"][..., j]), special.digamma(each) - special.digamma(sum(alpha)))
    assert run.log_density[0, 0] == pytest.approx(law.logpdf(run["w"][0, 0]))


def test_ordered_numbers_are_order_statistics():
    run = prior_run(
        {
            "open": params.Ordered(2, prior=stats.norm()),
            "above": params.Ordered(2, prior=stats.expon()),
            "below": params.Ordered(2, prior=stats.laplace(), high=0),
            "between": params.Ordered(3, low=0, high=1),
        }
    )
    assert_moments(run["open"][..., 1], math.pi**-0.5, 1 - 1 / math.pi)
    assert_moments(run["above"][..., 1], 1.5, 1.25)
    assert_moments(run["below"][..., 1], -0.5, 0.25)
    for j in range(3):
        assert_moments(run["between"][..., j], *stats.beta(j + 1, 3 - j).stats())


@pytest.mark.parametrize("eta", [0.7, 3])
def test_each_correlation_has_its_lkj_marginal(eta):
    run = prior_run({"R": params.Correlation(4, eta)})
    assert run.names[:4] == ["R[0,1]", "R[0,2]", "R[0,3]", "R[1,2]"] and np.linalg.eigvalsh(run["R"]).min() > 0
    for i, j in zip(*np.triu_indices(4, 1), strict=True):
        assert_moments(run["R"][..., j, i], 0, 1 / (2 * eta + 3))


@pytest.mark.parametrize("start", [None, 0.0, 3.0])
def test_angles_that_straddle_their_cut_are_one_mode_with_circular_figures(start):
    run = prior_run(
        {
            "angle": params.Periodic(0, 2 * np.pi, start, prior=stats.vonmises(8), shape=3),
            "hour": params.Periodic(0, 24),
        }
    )
    length, found = special.i1(8) / special.i0(8), run.summary()["angle[1]"]
    assert len(run.modes) == 1 and run.ess > 0.2 * run.log_density.size
    assert run["angle"].min() >= 0 and run["angle"].max() < 2 * np.pi
    assert_mean(np.cos(run["angle"]), length)
    assert_moments(run["hour"], 12, 48)
    assert abs(np.sin(found.mean)) < 4.5 * found.mcse_mean < 0.05
    assert abs(found.sd - np.sqrt(-2 * np.log(length))) < 4.5 * found.mcse_sd < 0.05
    assert found.sd == pytest.approx(stats.circstd(run["angle[1]"]))
    assert found.q95 - found.q5 == pytest.approx(2 * stats.vonmises.ppf(0.95, 8), rel=0.1)
    assert found.r_hat < 1.05


@pytest.mark.parametrize(
    "kind",
    [
        params.Ordered(2, prior=stats.norm(1, 2)),
        params.Ordered(2, prior=stats.norm(), low=-1, high=3),
        params.Ordered(2, prior=stats.norm(), low=1),
        params.Ordered(2, prior=stats.norm(), high=1),
        params.Simplex(3, [1, 2, 3]),
        params.Correlation(2, 2.5),
        params.Correlation(3, 1.5),
    ],
)
def test_the_density_of_the_coordinates_integrates_to_one_and_the_maps_invert(kind):
    space, points = read_named({"a": kind}, None, None, 0)
    layout, axis = space.layout, np.linspace(-14, 14, 401 if space.dim < 3 else 81)
    assert np.allclose(layout.state(layout.columns(points)), points)
    x = np.stack(np.meshgrid(*[axis] * space.dim), axis=-1).reshape(-1, space.dim)
    density = np.exp(layout.log_weight(x, layout.point(x)))
    assert density.sum() * (axis[1] - axis[0]) ** space.dim == pytest.approx(1, abs=1e-4)


def test_a_cut_angle_and_a_cut_integer_are_normalised():
    layout = read_named({"a": params.Periodic(0, 2, prior=stats.norm())}, None, None, 0)[0].layout
    assert integrate.quad(lambda a: np.exp(layout.log_weight(np.array([a]), {"a": a})), 0, 2)[0] == pytest.approx(1)
    layout = read_named({"k": params.Integer(prior=stats.poisson(2), low=20, high=22)}, None, None, 0)[0].layout
    x = np.array([[20.0], [21], [22]])
    assert np.exp(layout.log_weight(x, layout.point(x))).sum() == pytest.approx(1)


@pytest.mark.filterwarnings("ignore::hastings.SlowWarning")
def test_any_of_scipys_newer_random_variables_is_a_prior():
    law = stats.truncate(stats.Normal(), 1, 4)
    run = hs.sample(lambda p: 0.0, {"a": law, "b": params.Real(prior=law, high=2)}, seed=1, search=0.1)
    assert_moments(run["a"], *stats.truncnorm(1, 4).stats())
    assert_moments(run["b"], *stats.truncnorm(1, 2).stats())


def test_shares_sum_to_one_far_from_the_mass():
    layout = read_named({"w": params.Simplex(4)}, None, None, 0)[0].layout
    shares = layout.point(np.array([[2.78, 1e6, 0.0], [1.0, 700.0, -3.0], [-1e9, 0.5, 1e9]]))["w"]
    assert np.abs(shares.sum(axis=1) - 1).max() < 1e-15  # SciPy's multinomial allows about twice this


def test_the_search_does_not_ask_scipy_about_each_singular_correlation():
    y = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.99], [0.99, 1]], 25)
    function = lambda p: stats.multivariate_normal.logpdf(y, np.zeros(2), p["R"]).sum()  # noqa: E731
    run = hs.sample(function, {"R": params.Correlation(2)}, seed=1, threads=1, search=0.1)
    r, (xx, yy) = np.linspace(-1, 1, 20_001)[1:-1], (y**2).sum(axis=0)
    law = special.softmax(-12.5 * np.log(1 - r**2) - (xx + yy - 2 * r * (y[:, 0] @ y[:, 1])) / (2 * (1 - r**2)))
    assert_mean(run["R[0,1]"], law @ r)
    asked = re.findall(r"raised an error at ([\d,]+) points", " ".join(run.notes))
    assert sum(int(count.replace(",", "")) for count in asked) < 0.01 * run.evaluations  # those near SciPy's cutoff
