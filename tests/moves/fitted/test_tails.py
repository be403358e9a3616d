"""The map of a component, and what is done where a fit is thin."""

import numpy as np
import pytest
from generated_targets import errors_off, generate
from scipy import special, stats
from support import assert_mean, hard_cases

import hastings as hs
from hastings.covariance import triangle
from hastings.diagnostics.strata import Stratum, slowest
from hastings.model.transforms import identity
from hastings.moves.fitted import tails
from hastings.moves.fitted.component import ellipse
from hastings.moves.fitted.regression import regress


def fitted_to(x):
    plain = ellipse(identity(x.shape[1]), x.mean(axis=0), triangle((x - x.mean(axis=0)).T / np.sqrt(len(x))))
    return regress(plain, x, len(x), with_terms=True)


def test_a_fit_makes_a_skewed_funnel_with_heavy_tails_nearly_normal():
    rng = np.random.default_rng(0)
    a = rng.gumbel(size=6000)
    x = np.column_stack([a, a * a + rng.laplace(size=6000), np.exp(a / 2) * rng.normal(size=6000)])
    z = fitted_to(x).standardise(x)
    assert np.abs(stats.skew(z)).max() < 0.3 and np.abs(stats.kurtosis(z)).max() < 0.6
    assert np.abs(np.corrcoef(np.hstack([z, z * z]).T)[[0, 0, 3], [1, 5, 5]]).max() < 0.06


def test_a_fitted_density_integrates_to_one():
    rng = np.random.default_rng(0)
    a = rng.gumbel(size=4000)
    component = fitted_to(np.column_stack([a, 0.1 * a * a + rng.laplace(size=4000)]))
    assert component.terms and component.shape[0].any() and component.shape[1].any()
    u = np.linspace(-7, 7, 1401)
    points = np.stack(np.meshgrid(np.sinh(u), np.sinh(u)), axis=-1).reshape(-1, 2)
    cells = np.outer(np.cosh(u), np.cosh(u)).ravel() * 0.01**2
    assert np.exp(component.log_density(points)) @ cells == pytest.approx(1, abs=2e-3)


def test_a_slow_region_counts_by_its_mass_its_stay_and_the_errors_claimed():
    strata = [Stratum(0.1, 5, ""), Stratum(0.004, 15, ""), Stratum(0.0008, 100, "")]
    assert slowest(strata).steps < 1000
    assert slowest(strata, ess=100_000) == strata[2]
    assert slowest([*strata[:2], Stratum(0.0008, 1000, "")]).mass == 0.0008


def test_a_neck_that_the_fit_is_not_allowed_to_learn_fails_the_verdict(monkeypatch):
    monkeypatch.setitem(tails._MOST_REFITS, True, 0)
    monkeypatch.setattr("hastings.moves.fitted.refit.MOST_NONLINEAR", 0)
    case = hard_cases()["hierarchy"]
    with pytest.warns(hs.ConvergenceWarning, match="too short to enter"):
        hs.sample(case.logp, case.init, bounds=case.bounds, move=hs.moves.Fitted(), draws=2000, seed=1)


@pytest.mark.parametrize("seed", range(1, 6))
def test_generated_targets(seed):
    """One of each kind but the period, which the search's tests have."""
    _, case = generate(seed)
    run = hs.sample(case.logp, case.init, bounds=case.bounds, seed=1)
    assert run.converged
    for name, (gap, error) in errors_off(run, case.truths).items():
        assert abs(gap) < 4.5 * error, name


@pytest.mark.parametrize(
    "name", ["nightly", "narrow mode, 10-D", "band", "five lines", "product", "thin ridge", "hierarchy", "free phase"]
)
def test_hard_cases(name):
    case = hard_cases()[name]
    if not case.truths:
        with pytest.warns(hs.ConvergenceWarning, match=r"x\[1\] runs away"):
            hs.sample(case.logp, case.init, bounds=case.bounds, seed=1)
        return
    run = hs.sample(case.logp, case.init, bounds=case.bounds, seed=1)
    assert run.converged
    for truth, (gap, error) in errors_off(run, case.truths).items():
        assert abs(gap) < 5 * error, truth


def light_neck(y, noise=0.6):
    """A centred hierarchy in which x[0] is the log of the scale, and the mass below -3, which is about 0.2%."""
    depths = np.linspace(-25, 3, 20_001)

    def log_density(x):
        prior = x[0] - np.exp(2 * x[0]) / 2 - np.sum(x[1:] ** 2) * np.exp(-2 * x[0]) / 2 - len(y) * x[0]
        return prior - np.sum((y - x[1:]) ** 2) / (2 * noise**2)

    marginal = stats.norm.logpdf(y, 0, np.hypot(np.exp(depths[:, None]), noise)).sum(axis=1)
    return log_density, special.softmax(marginal + depths - np.exp(2 * depths) / 2)[depths < -3].sum()


def test_a_light_neck_is_sampled_in_python():
    log_density, mass = light_neck(y := np.linspace(-1.3, 1.75, 9))
    run = hs.sample(log_density, [0, *y], compile=False, ess=4000, draws=30_000, seed=1)
    assert run.converged
    assert_mean(run.draws[..., 0] < -3, mass)


def test_a_climb_to_where_a_neck_underflows_is_no_mode():
    log_density, mass = light_neck(np.resize([1.0, -1.0], 9))
    run = hs.sample(log_density, np.zeros(10), ess=10_000, seed=1)
    assert run.converged
    assert_mean(run.draws[..., 0] < -3, mass)


@pytest.mark.parametrize("dim", [13, 24])
def test_coordinates_that_go_far_out_together(dim):
    run = hs.sample(lambda x: -(1 + dim) / 2 * np.log1p(np.sum((x - 3) ** 2)), np.zeros(dim), ess=20_000, seed=1)
    assert run.converged
    for share in (0.01, 0.001):
        assert_mean(np.abs(run.draws[..., 0] - 3) > stats.cauchy.isf(share), 2 * share)


def test_a_candidate_at_which_the_fit_overflows_is_refused(monkeypatch):
    """The fit's tails are made so wide that many candidates lie beyond 1e154, where this density is still finite."""
    monkeypatch.setattr("hastings.moves.fitted.component.WIDE_SCALE2", 1e5)
    run = hs.sample(lambda x: -2 * np.log1p(abs(x)), 1.0, seed=1)
    assert run.converged and np.abs(run.draws).max() < 1e12


def test_a_thin_curved_ridge_that_the_fit_cannot_follow_fails_the_verdict():
    def log_density(x):
        return -0.5 * (x[0] ** 2 + x[1] ** 2 + ((x[2] - np.exp(0.3 * x[0]) * np.cos(0.5 * x[1])) / 1e-4) ** 2)

    with pytest.warns(hs.ConvergenceWarning, match="curved ridge"):
        hs.sample(log_density, [0, 0, 1], gradient=False, seed=1)


@pytest.mark.parametrize("groups", [4, 12])
def test_a_flat_prior_on_a_log_scale_is_named(groups):
    y = np.random.default_rng(groups).normal(0, 1.3, groups)

    def log_density(x):
        about = stats.norm.logpdf(x[2:], x[1], np.exp(x[0])) + stats.norm.logpdf(y, x[2:])
        return np.sum(about) - np.exp(x[0]) / 10 - x[1] ** 2 / 50

    with pytest.warns(hs.ConvergenceWarning, match=r"x\[0\] runs away"):
        hs.sample(log_density, np.zeros(groups + 2), seed=1)
