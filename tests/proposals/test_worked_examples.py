"""Textbook chains with exact answers: moments, acceptance rates and autocorrelation times."""

import math

import numpy as np
import pytest
from scipy import stats
from support import assert_acceptance, assert_autocorrelation_time, assert_mean, assert_moments

import hastings as hs
from hastings.moves import Metropolis
from hastings.proposals import Gaussian, Independent, Lattice, LogNormal, Student, Table, TwoSidedExponential, Uniform

GUMBEL = (np.euler_gamma, math.pi**2 / 6)
OTHERS = (1 - np.eye(3)) / 2


def run_of(target, init, move, **options):
    return hs.sample(target, init, move=move, **{"walkers": 1000, "warmup": 500, "draws": 1000, "seed": 1, **options})


@pytest.mark.parametrize(
    ("rule", "acceptance", "times"),
    [("metropolis", 0.7, (5 / 8, 1, 5 / 7)), ("barker", 1261 / 2800, (45 / 31, 63 / 31, 55 / 31))],
)
def test_three_states(rule, acceptance, times):
    run = run_of(hs.targets.Weights([2, 5, 3]), "A", Metropolis(Table(OTHERS, states="ABC"), rule=rule))
    assert_acceptance(run, acceptance)
    for state, p, time in zip("ABC", (0.2, 0.5, 0.3), times, strict=True):
        assert_mean(run.draws == state, p)
        assert_autocorrelation_time(run.draws == state, p, p * (1 - p), time)


def test_accepted_moves_have_their_own_law_and_holding_times_mend_it():
    run = run_of(hs.targets.Weights([2, 5, 3]), 0, Table(OTHERS), walkers=64, draws=5000)
    jumps = [run.jumps(w) for w in range(64)]
    assert_mean([[np.mean(states == 0)] for states, _ in jumps], 2 / 7)
    assert np.average(jumps[3].states, weights=jumps[3].holding_times) == pytest.approx(run.draws[3].mean())


def test_two_states_need_the_hastings_term():
    run = run_of(hs.targets.Weights([4, 1]), 0, Table([[0.5, 0.5], [1, 0]]))
    assert_mean(run.draws, 1 / 5)
    assert_acceptance(run, 4 / 5)  # a proposal of the current state counts
    assert_mean(np.diff(run.draws) != 0, 2 / 5)
    assert_autocorrelation_time(run.draws, 1 / 5, 4 / 25, 3 / 5)


def test_a_crowd_shows_the_law_at_each_step():
    with pytest.warns(hs.ConvergenceWarning):
        run = run_of(hs.targets.Weights([2, 5, 3]), 0, Table(OTHERS), walkers=1_000_000, warmup=0, draws=3)
    law, matrix = np.array([1.0, 0, 0]), np.array([[0, 1 / 2, 1 / 2], [1 / 5, 1 / 2, 3 / 10], [1 / 3, 1 / 2, 1 / 6]])
    for step in range(3):
        law = law @ matrix
        for state in range(3):
            assert_mean(run.draws[:, step] == state, law[state])


def test_a_cycle_that_cannot_be_undone_never_moves():
    with pytest.warns(hs.ConvergenceWarning, match="cannot reach every state"):
        run = run_of(hs.targets.Weights([1, 1, 1]), 0, Table(np.roll(np.eye(3), 1, axis=1)), walkers=4)
    assert run.acceptance_rate == 0


@pytest.mark.parametrize(
    ("target", "bounds", "spacing", "missed"),
    [
        (hs.targets.Weights([1, 1, 0, 1, 1]), None, 1, "3, 4"),
        (hs.targets.Weights([1, 1, 1, 1, 1]), None, 2, "1, 3"),
        (lambda x: -np.inf if x == 0.3 else 0.0, (-0.2, 0.5), 0.1, "0.4, 0.5"),
        (lambda n: 0.0, (0, 6), 2, None),
    ],
)
def test_sites_that_a_lattice_cannot_reach_are_named(target, bounds, spacing, missed, recwarn):
    run = hs.sample(target, 0, bounds=bounds, move=Lattice(spacing), seed=1)
    assert f"never gets to {missed}." in run.problems[0] if missed else run.converged


def test_gaussian_on_a_lattice():
    run = run_of(hs.targets.Gaussian(1), 0.0, Lattice(0.1), warmup=3000, thin=50)
    assert_moments(run.draws, 0, 1)
    assert_acceptance(run, 0.9601057720)
    # Every 50th step of a chain with τ = 416 has τ = coth(50/416) for its slowest mode, which is nearly all of x.
    assert_autocorrelation_time(run.draws, 0, 1, 1 / math.tanh(50 / 415.98486))
    assert (run.draws == np.round(run.draws * 10) / 10).all()


@pytest.mark.parametrize("q", [0.1, 1 / math.e, 0.5])
def test_one_planck_mode(q):
    run = run_of(hs.targets.PlanckMode(-math.log(q)), 0, Lattice(), draws=3000)
    mean, variance = q / (1 - q), q / (1 - q) ** 2
    assert run.draws.dtype == np.int64
    assert_moments(run.draws, mean, variance)
    assert_acceptance(run, q)
    assert_autocorrelation_time(run.draws, mean, variance, 4 * (1 + q) / (1 - q) ** 2 - 1)


@pytest.mark.filterwarnings("ignore::hastings.ConvergenceWarning")
@pytest.mark.parametrize(
    ("proposal", "acceptance"),
    [(Gaussian(1), 0.774781646853), (Gaussian(2.5), 0.574473897390), (Student(1, df=1), 0.636833520174)],
)
def test_cauchy(proposal, acceptance):
    """A walk has no finite burn-in here, so the walkers start in equilibrium."""
    start = np.random.default_rng(0).standard_cauchy((20_000, 1))
    run = hs.sample(hs.targets.Cauchy(), start, move=proposal, warmup=0, draws=50, seed=1)
    assert_mean(np.abs(run.draws) < 1, 0.5)
    assert_mean(np.diff(run.draws[..., 0]) != 0, acceptance)


def test_cauchy_by_an_independence_proposal():
    run = run_of(hs.targets.Cauchy(), 0.0, Independent(stats.cauchy(0, 2)), walkers=200, warmup=50)
    assert_mean(np.abs(run.draws) > 10, 0.063451)


@pytest.mark.parametrize(
    ("proposal", "time", "acceptance"),
    [
        (TwoSidedExponential(2, 1), 12.365, 0.5279),
        (TwoSidedExponential(2, 1, p_up=2 / 3), 18.083, 0.4985),
        (TwoSidedExponential(2.31, 3.22, p_up=0.34), 6.072, None),
        (Gaussian(3.24), 5.866, None),
    ],
)
def test_gumbel(proposal, time, acceptance):
    run = run_of(hs.targets.Gumbel(), 0.0, proposal, draws=2000)
    assert_moments(run.draws, *GUMBEL)
    assert_autocorrelation_time(run.draws, *GUMBEL, time)
    if acceptance:
        assert_acceptance(run, acceptance)


@pytest.mark.parametrize("scale", [0.5, None])
def test_log_normal_step(scale):
    assert_moments(run_of(lambda x: 2 * np.log(x) - x, 1.0, LogNormal(scale)).draws, 3, 3)


@pytest.mark.parametrize(
    ("proposal", "acceptance", "time"),
    [
        (Uniform(0.5), 0.75, 5.463),
        (Gaussian(0.5), 0.6095484, 4.068),
        (Uniform(0.5, "reflect"), 1, 4.449),
        (Gaussian(0.5, "reflect"), 1, 1.810),
        (Uniform(0.5, "wrap"), 1, 1),
        (Gaussian(0.5, "wrap"), 1, 1.009),
        (Uniform(0.5, "redraw"), 0.8876, 4.755),
        (Gaussian(0.5, "redraw"), 0.9433, 2.228),
    ],
)
def test_boundaries(proposal, acceptance, time):
    run = run_of(lambda x: 0.0, 0.3, proposal, bounds=(0, 1))
    assert_moments(run.draws, 1 / 2, 1 / 12)
    assert_acceptance(run, acceptance)
    assert_autocorrelation_time(run.draws, 1 / 2, 1 / 12, time)


@pytest.mark.parametrize(("scale", "time"), [(0.1574034, 179.21), (1, 8.300), (2.38, 4.399), (25.4124095, 30.886)])
def test_step_sizes(scale, time):
    run = run_of(hs.targets.Gaussian(1), 0.0, Gaussian(scale), warmup=2000, draws=8000, walkers=500)
    assert_acceptance(run, 2 / math.pi * math.atan(2 / scale))
    assert_autocorrelation_time(run.draws, 0, 1, time)


@pytest.mark.parametrize("sigma", [1e-6, 1, 1e6])
def test_a_scale_that_is_left_out_is_tuned_to_the_flat_optimum(sigma):
    run = hs.sample(hs.targets.Gaussian(sigma), 0.0, move=Gaussian(), draws=2000, seed=1)
    assert 0.38 < run.acceptance_rate < 0.5  # τ is within 4% of its least over this range
