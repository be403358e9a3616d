"""Seeds, lengths, stopping and the refusals of ``sample``."""

import os
import signal
import threading
import tracemalloc

import numpy as np
import pytest
from scipy import stats
from support import assert_moments

import hastings as hs
from hastings.moves import Mixture, Tempering
from hastings.proposals import Custom, Gaussian, Independent, Student

pytestmark = pytest.mark.filterwarnings("ignore::hastings.ConvergenceWarning")
MOVES = [
    None,
    Gaussian(),
    Tempering(Student()),
    Mixture(Independent(stats.norm(0, 2)), Custom(lambda rng, x: x + rng.normal(size=3), symmetric=True)),
]


def normal(x):
    return -0.5 * np.sum(x * x)


@pytest.mark.parametrize("move", MOVES)
def test_a_short_run_is_a_prefix_of_a_long_one_on_any_number_of_threads(move):
    before = np.random.get_state()[1].copy()
    short = hs.sample(normal, np.zeros(3), move=move, walkers=37, draws=100, seed=5, threads=1)
    long = hs.sample(normal, np.zeros(3), move=move, walkers=37, draws=5000, seed=5, threads=3)
    assert (short.draws == long.draws[:, :100]).all()
    assert (np.random.get_state()[1] == before).all()


def test_an_unseeded_run_records_its_seed():
    first, other = (hs.sample(normal, 0.0, draws=50) for _ in range(2))
    assert (first.draws == hs.sample(normal, 0.0, draws=50, seed=first.seed).draws).all()
    assert (first.draws != other.draws).any()


def test_thinning_keeps_every_kth_step_and_no_warm_up_starts_at_init():
    options = {"move": Gaussian(50.0), "warmup": 0, "seed": 1}
    every = hs.sample(normal, 0.5, draws=3000, **options)
    assert (hs.sample(normal, 0.5, draws=1000, thin=3, **options).draws == every.draws[:, 2::3]).all()
    assert np.mean(every.draws[:, 0] == 0.5) > 0.5


@pytest.mark.parametrize("move", [None, Gaussian(), Gaussian(1.0), Tempering()])
@pytest.mark.parametrize("warmup", [0, 1, 7, 333])
def test_warm_up_takes_the_steps_asked_for(move, warmup):
    assert hs.sample(normal, np.zeros(2), move=move, warmup=warmup, draws=10, seed=1).facts.warmup == warmup


@pytest.mark.parametrize("move", [None, Gaussian()])
@pytest.mark.parametrize("walkers", [1, 4, 32, 1024])
def test_a_healthy_run_converges_with_any_crowd(move, walkers):
    run = hs.sample(normal, np.zeros(3), move=move, walkers=walkers, ess=1000, seed=1)
    assert run.converged and run.ess >= 1000 and run.draws.shape[::2] == (walkers, 3)


def test_draws_beside_ess_is_the_budget():
    with pytest.warns(hs.ConvergenceWarning, match="budget"):
        assert hs.sample(normal, 0.0, ess=1e6, draws=500, seed=1).draws.shape == (32, 500)


def test_a_window_with_nothing_accepted_shrinks_the_step():
    def log_density(x):
        """Along each axis it is wide, so the first step is far too long for the ridge that the walkers then meet."""
        return -0.5 * np.sum(x * x) - 0.5e12 * (x[0] * x[1]) ** 2

    assert 0.02 < hs.sample(log_density, [0, 0], move=Gaussian(), draws=2000, seed=1).acceptance_rate < 0.9


def test_walkers_in_two_modes_with_a_narrow_step_do_not_converge():
    start = np.repeat([[-10.0], [10.0]], 16, axis=0)
    run = hs.sample(lambda x: -0.5 * (abs(x[0]) - 10) ** 2, start, move=Gaussian(1.0), draws=5000, seed=1)
    assert not run.converged


def test_a_density_rounded_too_coarsely_does_not_converge():
    run = hs.sample(lambda x: 1e17 - x * x / 2, 0.0, seed=1)
    assert not run.converged and any("round" in problem for problem in run.problems)


def test_draws_that_cannot_fit_are_refused_at_once():
    with pytest.raises(hs.HastingsError, match=r"9\.6 TB.*thin=.*path="):
        hs.sample(normal, np.zeros(6), walkers=200, draws=10**9)


def test_memory_is_in_proportion_to_the_draws():
    hs.sample(normal, np.zeros(4), seed=1)
    tracemalloc.start()
    run = hs.sample(normal, np.zeros(4), ess=300_000, seed=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * (run.draws.nbytes + run.log_density.nbytes) + 10 * run.log_density.nbytes
    assert_moments(run.draws, 0, 1)


def test_ctrl_c_keeps_the_finished_draws_and_leaves_no_thread():
    calls = []

    def log_density(x):
        calls.append(x)
        if len(calls) == 50_000:
            os.kill(os.getpid(), signal.SIGINT)
        return -x * x / 2

    options = {"move": Gaussian(2.0), "warmup": 0, "seed": 1, "compile": False}
    run = hs.sample(log_density, 0.0, draws=10**6, threads=2, **options)
    assert len(calls) < 10**6 and not run.converged and "interrupted" in run.problems[0]
    assert (run.draws == hs.sample(log_density, 0.0, draws=run.draws.shape[1], **options).draws).all()
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("hastings")]


def test_the_progress_bar_shows_on_request_only(capsys):
    hs.sample(normal, 0.0, draws=100, seed=1, progress=True)
    assert "100/100" in capsys.readouterr().err
    hs.sample(normal, 0.0, draws=100, seed=1, progress=False)
    assert not capsys.readouterr().err
