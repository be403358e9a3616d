"""Whole runs, with the move's own warm-up."""

import importlib

import numpy as np
import pytest
from scipy import stats
from support import assert_mean, assert_moments, hard_cases, reference_module

import hastings as hs
from hastings.moves.hamiltonian import dynamics, survey

unconverged = pytest.mark.filterwarnings("ignore::hastings.ConvergenceWarning")


def sample(log_density, init, args=(), **options):
    usual = {"move": hs.moves.Hamiltonian(), "search": False, "seed": 1, "threads": 1}
    return hs.sample(log_density, init, args, **usual | options)


def normal(x):
    return -0.5 * np.sum(x**2)


def funnel(x):
    return -(x[0] ** 2) / 18 - 0.5 * (len(x) - 1) * x[0] - 0.5 * np.sum(x[1:] ** 2) * np.exp(-x[0])


def test_a_far_and_badly_scaled_normal_takes_few_steps():
    scales = np.geomspace(1e-4, 1e4, 200)
    run = sample(lambda x: normal(x / scales - 30), np.zeros(200))
    assert run.converged and run.facts.extras["move"]["leapfrog steps"] < 16
    assert_moments(run.draws / scales, 30, 1)


@pytest.mark.parametrize("dim", [10, 100])
def test_a_funnel_has_both_its_tails(dim):
    run = sample(funnel, np.zeros(dim), ess=4000)
    v, edge = run.draws[..., 0], stats.norm(0, 3).ppf(0.99)
    assert run.converged and run.facts.extras["move"]["drivers"] == 1
    assert_moments(v, 0, 9)
    assert_mean(v < -edge, 0.01)
    assert_mean(v > edge, 0.01)


@pytest.mark.parametrize("name", ["hierarchy", "thin ridge"])
def test_a_neck_and_a_curved_ridge(name):
    case = hard_cases()[name]
    run = sample(case.logp, case.init, bounds=case.bounds, ess=3000)
    assert run.converged
    for quantity, truth in case.truths.values():
        assert_mean(quantity(run.draws), truth)


@pytest.mark.parametrize("name", ["radon", "volatility_100"])
def test_large_posteriors(name):
    model = reference_module("large").MODELS[name]
    run, known = sample(model.logp, model.start, model.data, bounds=model.bounds), model.reference
    means = model.reported(run.draws).mean(axis=1)
    errors = np.hypot(means.std(axis=0, ddof=1) / np.sqrt(len(means)), known["mcse_mean"])
    assert run.converged
    assert np.all(np.abs(means.mean(axis=0) - known["mean"]) < 5 * errors + 0.02 * known["sd"])


def test_a_step_a_kink_and_a_wall_stay_right_and_are_no_divergences():
    def log_density(x):
        if x[2] < 0:
            return -np.inf
        return -0.5 * x[0] ** 2 - 2 * (x[0] > 0) - abs(x[1]) - x[2] - 0.5 * x[3] ** 2 - 40 * (x[3] > 0)

    run = sample(log_density, [-1, 0, 1, -1], ess=3000)
    assert run.converged and not run.parts[0].statistics["divergent"]
    assert_mean(run.draws[..., 0] > 0, 1 / (1 + np.exp(2)))
    assert_moments(run.draws[..., 1], 0, 2)
    assert_moments(run.draws[..., 2], 1, 1)
    assert_mean(run.draws[..., 3], -np.sqrt(2 / np.pi))


@unconverged
def test_divergences_in_a_neck_fail_the_verdict_and_name_the_place(monkeypatch):
    """The neck is too deep for any step, and the local scales that would straighten it are taken away."""
    monkeypatch.setattr(survey, "fit_scaling", lambda *_: None)

    def log_density(x):
        log_sd = -5 * np.logaddexp(0, -3 * x[0])
        return -0.5 * x[0] ** 2 - log_sd - 0.5 * (x[1] * np.exp(-log_sd)) ** 2

    run = sample(log_density, [1.0, 0.0], names=["scale", "x"], warmup=30, draws=1000)
    assert not run.converged
    assert any("diverged" in problem and "scale is below" in problem for problem in run.problems)


def test_walkers_in_a_negligible_mode_are_rescued_and_those_in_a_wide_one_are_not():
    start = np.where(np.arange(32)[:, None] < 8, 100.0, 0.0) + np.random.default_rng(0).normal(size=(32, 20))
    run = sample(lambda x: np.logaddexp(normal(x), normal(x - 100) - 200), start)
    assert run.converged and np.abs(run.draws).max() < 10
    assert any("moved beside" in note for note in run.notes)
    start[:8] += 900
    with pytest.warns(hs.ConvergenceWarning, match="disagree"):
        sample(lambda x: np.logaddexp(normal(x), normal((x - 1000) / 20) - 20 * np.log(20)), start, warmup=80, draws=40)


@unconverged
def test_an_improper_density_does_not_converge():
    assert not sample(lambda x: -0.5 * x[0] ** 2 + 0 * x[1], [0.0, 0.0], ess=1000, draws=200).converged


def test_no_walker_is_left_on_the_step_that_it_starts_at():
    run = sample(lambda x: normal(x) - np.sum(x > 0), np.zeros(14))
    assert run.converged
    assert_mean((run.draws > 0).mean(axis=2), 1 / (1 + np.e))


def test_a_size_that_all_coordinates_share_has_its_tails():
    run = sample(lambda x: -0.5 * (3 + 100) * np.log1p(np.sum(x**2) / 3), np.zeros(100))
    assert run.converged
    assert_mean((run.draws**2).mean(axis=2) > stats.f(100, 3).isf(0.05), 0.05)


def test_the_budget_counts_the_gradients_that_were_made_and_not_those_planned(monkeypatch):
    monkeypatch.setattr(dynamics, "mean_steps", lambda _: 1)
    home = importlib.import_module("hastings.sampling.sample")
    monkeypatch.setattr(home, "CALLS_FOR_EACH_EFFECTIVE_DRAW", {True: 2})
    with pytest.warns(hs.ConvergenceWarning, match="reached its budget"):
        run = sample(funnel, np.zeros(10), ess=100_000)
    assert run.evaluations - run.warmup_evaluations < 1.1 * 2 * 100_000 * home.GRADIENTS_FOR_A_CALL


def traded_off(x, prior_sd):
    return -np.sum((x[0] + x[1:] - np.arange(149.0)) ** 2) - 0.5 * (x[0] / prior_sd) ** 2


def test_a_level_that_only_a_vague_prior_parts_from_its_effects_takes_few_steps():
    run = sample(traded_off, np.zeros(150), (1e4,))
    assert run.converged and run.gradient_evaluations < 3e6
    assert_moments(run.draws[..., 0], 0, 1e8)


def test_a_level_that_nothing_parts_from_its_effects_soon_runs_away():
    with pytest.warns(hs.ConvergenceWarning, match=r"x\[0\], .* run away"):
        run = sample(traded_off, np.zeros(150), (np.inf,))
    assert run.gradient_evaluations < 3e6


def test_a_block_beside_an_integer():
    def log_density(x):
        return -0.5 * (x[1] - x[0]) ** 2 - 0.5 * (x[2] / 100) ** 2

    move = hs.moves.Cycle([hs.moves.Metropolis(hs.proposals.Lattice(), on=0), hs.moves.Hamiltonian(on=[2, 1])])
    run = sample(log_density, [0, 0, 0], bounds=[(0, 2), None, None], move=move)
    assert run.converged
    assert_moments(run.draws[..., 1], 1, 1 + 2 / 3)
    assert_moments(run.draws[..., 2], 0, 100**2)


def test_it_can_be_tempered():
    def log_density(x):
        return np.logaddexp(normal(x - 4), normal(x + 4) + np.log(3))

    run = sample(log_density, [4.0, 4.0], move=hs.moves.Tempering(hs.moves.Hamiltonian()))
    assert run.converged and run.acceptance_rate > 0.6
    assert_mean(run.draws[..., 0] > 0, 0.25)


@unconverged
@pytest.mark.parametrize(("walkers", "warmup"), [(1, 0), (3, 5), (45, 101)])
def test_any_crowd_and_any_warm_up(walkers, warmup):
    run = sample(lambda x: -x * x / 2, 0.5, walkers=walkers, warmup=warmup, draws=20)
    assert run.draws.shape[:2] == (walkers, 20) and run.facts.warmup == warmup and run.acceptance_rate > 0.3


@pytest.mark.parametrize(
    ("log_density", "init", "bounds"),
    [
        (funnel, np.zeros(3), None),
        (lambda x: np.log(x[0]) - x[0] - 0.5 * (x[1] - x[0]) ** 2, [1, 1], [(0, None), None]),
    ],
)
def test_the_audit_passes_it_conclusively(log_density, init, bounds):
    report = hs.audit(log_density, init, bounds=bounds, move=hs.moves.Hamiltonian(), seed=1, search=False)
    assert report.passed and not report.inconclusive, report
