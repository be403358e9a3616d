"""``gradient=``: the compiler's, none, or the user's; and how it reaches workers and resumed runs."""

import itertools
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from saving import assert_same, normal, unconverged
from scipy import special
from support import assert_moments

import hastings as hs
from hastings.adaptation import trials
from hastings.execution.runner import Local
from hastings.model import gradient as module


def sample(log_density=normal, init=(0.5, -0.5, 0.1), args=(), **options):
    usual = {"move": hs.moves.Hamiltonian(), "search": False, "seed": 1, "threads": 1}
    return hs.sample(log_density, init, args, **usual | options)


def test_a_move_that_needs_no_gradient_compiles_none(monkeypatch):
    monkeypatch.setattr(module, "compile_gradient", None)
    assert sample(move=hs.proposals.Gaussian()).gradient_evaluations == 0


@unconverged
def test_the_users_gradient_gets_the_data_and_every_call_is_counted():
    calls = itertools.count()

    def gradient(x, centre):
        next(calls)
        return centre - x

    run = sample(args=(3.0,), gradient=gradient, compile=False, warmup=50, draws=40)
    assert run.gradient_evaluations == next(calls) < run.evaluations
    assert run.acceptance_rate > 0.6
    assert_moments(run.draws, 3, 1)


def test_a_vectorized_gradient_is_called_only_inside_the_support():
    def gradient(x):
        assert x.ndim == 2 and (x > 0).all()
        return -x

    run = sample(
        lambda x: np.where((x > 0).all(1), -0.5 * (x**2).sum(1), -np.inf), [1, 1], vectorized=True, gradient=gradient
    )
    assert run.converged
    assert_moments(run.draws, np.sqrt(2 / np.pi), 1 - 2 / np.pi)


def test_jax_sees_few_shapes():
    jax = pytest.importorskip("jax")
    shapes = set()

    def one(x):
        return -0.5 * jax.numpy.sum(x**2)

    def gradient(x, compiled=jax.jit(jax.vmap(jax.grad(one)))):  # noqa: B008
        shapes.add(x.shape)
        return compiled(x)

    run = sample(jax.jit(jax.vmap(one)), vectorized=True, gradient=gradient)
    assert run.converged and len(shapes) <= 3
    assert_moments(run.draws, 0, 1)


@pytest.mark.parametrize("wrong", [lambda x: x, lambda x: 3 - 4 * x, lambda x: 0 * x])
@pytest.mark.filterwarnings("ignore::hastings.SlowWarning")
def test_a_wrong_gradient_is_named_and_left_out(wrong):
    with pytest.warns(UserWarning, match="looks wrong.*without it"):
        run = sample(lambda x: -0.5 * (x**2).sum(axis=1), [0.0, 0.0], vectorized=True, gradient=wrong)
    assert run.converged and run.gradient_evaluations < 100 and any("looks wrong" in note for note in run.notes)
    assert_moments(run.draws, 0, 1)


def test_a_rough_gradient_is_named_and_biases_nothing():
    with pytest.warns(UserWarning, match="looks wrong.*still exact"):
        run = sample(lambda x: -0.5 * (x**2).sum(axis=1), vectorized=True, gradient=lambda x: -0.9 * x, ess=50_000)
    assert run.converged and run.gradient_evaluations > run.ess
    assert_moments(run.draws, 0, 1)


def test_a_call_without_a_derivative_is_named_and_the_run_goes_on():
    def log_density(x):
        return 1e-12 * special.struve(1, x[0]) - 0.5 * np.sum(x**2)

    with pytest.warns(hs.SlowWarning, match=r"no derivative, at test_gradient_argument.py:\d+"):
        run = sample(log_density, [0.5, 0.5])
    assert run.converged and run.gradient_evaluations == 0
    assert_moments(run.draws, 0, 1)


@pytest.mark.parametrize(
    ("gradient", "match"),
    [
        (False, "needs a gradient"),
        ("auto", "must be a function"),
        (lambda x: x[:2], r"shape \(3,\) of its argument, but returned shape \(2,\)"),
        (lambda x: (normal(x), -x), "the slopes alone"),
        (lambda x: None, "returned None"),
    ],
)
def test_bad_gradients_are_refused(gradient, match):
    with pytest.raises(hs.HastingsError, match=match):
        sample(gradient=gradient)


def test_an_error_in_the_users_gradient_is_raised():
    with pytest.raises(ValueError, match="broadcast"):
        sample(gradient=lambda x: x + np.ones(2))


def funnel(x):
    return -(x[0] ** 2) / 18 - x[0] - 0.5 * np.sum(x[1:] ** 2) * np.exp(-x[0])


@unconverged
def test_threads_workers_and_cuts_change_no_draw_and_no_count(monkeypatch):
    options = {"walkers": 43, "warmup": 60, "draws": 20}
    run = sample(funnel, **options)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        others = [sample(funnel, **options, executor=pool, threads=2)]
    monkeypatch.setattr(Local, "span", 1e-5)
    monkeypatch.setattr(Local, "overhead", 1e-9)
    for other in (*others, sample(funnel, **options, threads=3)):
        assert_same(other, run)
        assert other.gradient_evaluations == run.gradient_evaluations


@unconverged
@pytest.mark.parametrize("journalled", [trials.MOST_JOURNALLED, 20_000])
def test_a_run_resumes_in_warm_up_and_after_it(tmp_path, monkeypatch, journalled):
    monkeypatch.setattr(trials, "MOST_JOURNALLED", journalled)
    whole, answer, count = sample(funnel, draws=30), trials.Trials._answer, itertools.count()

    def interrupted(self, *args):
        if "-gradient-" in args[0] and next(count) == 12:
            raise KeyboardInterrupt
        return answer(self, *args)

    monkeypatch.setattr(trials.Trials, "_answer", interrupted)
    with pytest.raises(KeyboardInterrupt):
        sample(funnel, draws=30, path=tmp_path)
    sample(funnel, draws=10, path=tmp_path)
    assert_same(sample(funnel, draws=30, path=tmp_path), whole)
    assert hs.load(tmp_path).gradient_evaluations == whole.gradient_evaluations
