"""The default move, from bad starts and on awkward targets."""

import hard_targets
import numpy as np
import pytest
from scipy import stats
from support import assert_mean, assert_moments, posteriors

import hastings as hs
from hastings.proposals import Gaussian

POSTERIORS = ["kidiq", "sblrc", "arK", "mesquite", "eight_schools", "hudson_lynx_hare", "low_dim", "gp_pois", "nes2000"]


@pytest.mark.parametrize("name", POSTERIORS)
def test_reference_posteriors(name):
    model = next(model for key, model in posteriors().items() if key.startswith(name))
    bounds = list(zip(model.lower, model.upper, strict=True))
    run = hs.sample(model.logp, model.start, model.load(), bounds=bounds, names=model.names, seed=1)
    assert run.compiled and run.converged and run.ess >= 1000
    summary = run.summary()
    for parameter, known in model.reference()["parameters"].items():
        ours = summary[parameter]
        assert abs(ours["mean"] - known["mean"]) < 4.5 * np.hypot(ours["mcse_mean"], known["mcse_mean"])
        assert ours["sd"] == pytest.approx(known["sd"], rel=0.15)


@pytest.mark.parametrize("move", [None, Gaussian()])
def test_scales_from_1e_minus_8_to_1e8(move):
    sd = np.array([1e-8, 1, 1e8])
    run = hs.sample(hard_targets.normal, np.zeros(3), (np.zeros(3), np.diag(sd**-2)), move=move, seed=1)
    for j in range(3):
        assert_moments(run.draws[..., j] / sd[j], 0, 1)


@pytest.mark.parametrize("bounds", [None, (-1e30, 1e30)])
def test_a_start_a_hundred_million_widths_away(bounds):
    mean, sd = np.array([1e6, 1e-3, 1e10]), np.array([1e-2, 1e-6, 1e8])
    run = hs.sample(hard_targets.normal, np.zeros(3), (mean, np.diag(sd**-2)), bounds=bounds, seed=1)
    assert_moments((run.draws - mean) / sd, 0, 1)


def test_a_correlated_normal_in_100_dimensions():
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(100, 100)))[0]
    sd = np.geomspace(0.1, 10, 100)
    run = hs.sample(hard_targets.normal, np.zeros(100), (np.full(100, 5.0), axes / sd**2 @ axes.T), seed=1)
    assert run.converged
    z = (run.draws - 5) @ axes / sd
    for j in (0, 50, 99):
        assert_moments(z[..., j], 0, 1)


@pytest.mark.parametrize("move", [None, Gaussian(), Gaussian(1.0)])
@pytest.mark.parametrize(
    ("log_density", "bounds"),
    [
        (lambda x: -(x[0] ** 2) / 2, None),
        (lambda x: -(x[0] ** 2) / 2, [None, (0, None)]),
        (lambda x: -((x[0] + x[1]) ** 2) / 2, None),
        (lambda x: 0.0, None),
    ],
)
def test_an_improper_target_stops_and_names_the_parameter(log_density, bounds, move):
    with pytest.warns(hs.ConvergenceWarning):
        run = hs.sample(
            log_density, [1, 1], bounds=bounds, names=["a", "loose"], move=move, draws=5000, ess=1000, seed=1
        )
    assert any("loose" in problem and " away" in problem for problem in run.problems)


def test_a_density_that_rises_without_end_runs_away():
    with pytest.warns(hs.ConvergenceWarning, match="x runs away"):
        hs.sample(lambda x: x, 1e4, seed=1)


@pytest.mark.parametrize("seed", range(3))
def test_the_cauchy(seed):
    run = hs.sample(lambda x: -np.log1p(x * x), 0.0, ess=10_000, seed=seed)
    assert run.converged
    for edge, chance in ((-1, 0.25), (0, 0.5), (1, 0.75)):
        assert_mean(run.draws < edge, chance)
    assert_mean(np.abs(run.draws) > 10, 0.063451)
    assert run.summary().to_dict()["x"]["mean"] is None


def banana(x):
    return -(x[0] ** 2) / 200 - (x[1] + 0.1 * x[0] ** 2 - 10) ** 2 / 2


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_banana(seed):
    run = hs.sample(banana, [0, 0], ess=20_000, seed=seed)
    assert_moments(run.draws[..., 0], 0, 100)
    assert_moments(run.draws[..., 1], 0, 201)


def test_a_banana_is_one_mode():
    assert [len(hs.sample(banana, [0, 0], seed=seed).modes) for seed in (1, 2, 3)] == [1, 1, 1]


@pytest.mark.parametrize("order", [1, -1])
def test_a_banana_on_a_banana(order):
    def log_density(x):
        a, b, c = x[::order]
        return -0.5 * (a - 1) ** 2 - 5 * (b - a**2) ** 2 - 5 * (c - b**2) ** 2

    draws = hs.sample(log_density, [0, 0, 0], ess=10_000, seed=1).draws[..., ::order]
    assert_moments(draws[..., 0], 1, 1)
    assert_moments(draws[..., 1], 2, 6.1)


@pytest.mark.parametrize(("dim", "width"), [(1, 1e-3), (2, 0.01), (5, 0.01), (10, 0.1)])
def test_a_slab_under_a_spike(dim, width):
    args = np.log([0.5, 0.5]), np.zeros((2, dim)), np.array([width, 1])
    run = hs.sample(hard_targets.mixture, np.ones(dim), args, seed=1)
    assert run.converged and len(run.modes) == 1
    inside = stats.chi2.cdf([dim / width, dim * width], dim).mean()
    assert_mean((run.draws**2).mean(axis=-1) < width, inside)


def test_a_slab_in_one_coordinate_of_six():
    def log_density(x):
        return np.logaddexp(np.log(100) - 0.5 * (100 * x[0]) ** 2, -0.5 * x[0] ** 2) - 0.5 * np.sum((x[1:] - x[0]) ** 2)

    assert_moments(hs.sample(log_density, np.ones(6), seed=1).draws[..., 0], 0, 0.50005)


@pytest.mark.parametrize("seed", range(3))
def test_a_signal_on_a_plateau(seed):
    def log_density(x):
        return np.logaddexp(stats.norm.logpdf(x, 3, 0.5).sum(), -4 * np.log(20))

    run = hs.sample(log_density, np.zeros(4), bounds=(-10, 10), seed=seed)
    assert run.converged
    assert_mean(run.draws[..., 0], 1.5)


def test_walls_that_the_bounds_do_not_declare():
    run = hs.sample(lambda x: -np.sum(x) if np.all(x > 0) else -np.inf, np.ones(3), ess=10_000, seed=1)
    assert_moments(run.draws, 1, 1)


def test_bounds_of_every_kind_get_their_jacobians():
    def log_density(x):
        return 2 * np.log(x[0] - 1) - x[0] + x[1] + np.log(x[2]) + 4 * np.log(1 - x[2])

    run = hs.sample(log_density, [2, 0, 0.5], bounds=[(1, None), (None, 3), (0, 1)], ess=100_000, seed=1)
    for j, moments in enumerate([(4, 3), (2, 1), (2 / 7, 10 / 392)]):
        assert_moments(run.draws[..., j], *moments)
    np.testing.assert_allclose(run.log_density[0], [log_density(x) for x in run.draws[0]])


def test_a_funnel():
    run = hs.sample(hard_targets.funnel, np.zeros(10), ess=10_000, seed=1)
    assert run.converged
    assert_moments(run.draws[..., 0], 0, 9)


def test_two_modes_are_found_from_the_lighter_and_reported():
    weights, centres = np.array([0.3, 0.7]), np.array([[-10.0], [10.0]])
    run = hs.sample(hard_targets.mixture, [-10], (np.log(weights), centres, np.ones(2)), ess=10_000, seed=1)
    assert_mean(run.draws > 0, 0.7)
    assert [round(mode.location[0]) for mode in run.modes] == [10, -10]
    assert run.modes[0].weight == pytest.approx(np.mean(run.draws > 0), abs=1 / run.draws.shape[1])


@pytest.mark.parametrize("tempered", [False, True])
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("dim", [1, 2, 5, 10])
def test_mixtures(dim, seed, tempered):
    weights, centres, widths = hard_targets.random_mixture(dim, seed)
    reach = np.abs(centres).max() + 10 * widths.max()
    options = {"move": hs.moves.Tempering()} if tempered else {"bounds": (-reach, reach)}
    start, args = centres[weights.argmin()], (np.log(weights), centres, widths)
    run = hs.sample(hard_targets.mixture, start, args, seed=seed, **options)
    assert run.converged
    for k, weight in enumerate(weights):
        assert_mean(hard_targets.nearest_mode(run.draws, centres) == k, weight)


def test_the_true_values_have_uniform_ranks():
    ranks = []
    for seed in range(60):
        theta, data = hard_targets.simulate_regression(seed)
        run = hs.sample(
            hard_targets.regression, [0, 0, 1], data, bounds=[None, None, (0, None)], seed=seed, search=0.01
        )
        ranks.append((run.draws < theta).mean(axis=(0, 1)))
    assert stats.kstest(ranks, "uniform").pvalue.min() > 1e-4
