"""Permutations under the default move, against laws that can be summed."""

import itertools
import math
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from scipy import special, stats
from support import assert_mean, assert_moments

import hastings as hs
from hastings import params

pytestmark = pytest.mark.filterwarnings("error::hastings.SlowWarning")


def converged(*args, **options):
    run = hs.sample(*args, seed=1, threads=1, **options)
    assert run.converged, run.problems
    return run


def orderings(size):
    return np.array(list(itertools.permutations(range(size))))


@pytest.mark.parametrize("size", [2, 3, 4])
def test_the_prior_is_uniform_and_normalised(size):
    run = converged(lambda p: 0.0, {"x": params.Permutation(size)})
    assert run.compiled and np.allclose(run.log_density, -math.lgamma(size + 1))
    for ordering in orderings(size):
        assert_mean((run["x"] == ordering).all(axis=-1), 1 / math.factorial(size))


def test_every_place_of_a_matching_has_its_exact_law():
    scores, states = 1.5 * np.random.default_rng(0).normal(size=(6, 6)), orderings(6)
    run = converged(lambda p: scores[np.arange(6), p["x"]].sum(), {"x": params.Permutation(6)}, ess=20_000)
    law = special.softmax(scores[np.arange(6), states].sum(axis=1))
    for place, value in np.ndindex(6, 6):
        if (chance := law @ (states[:, place] == value)) > 0.01:
            assert_mean(run["x"][..., place] == value, chance)


def test_a_ranking_has_mallows_number_of_inversions():
    def inversions(p):
        return np.sum(np.triu(p["x"][:, None] > p["x"]))

    run = converged(lambda p: -0.7 * inversions(p), {"x": params.Permutation(20)})
    laws = [stats.boltzmann(0.7, size) for size in range(2, 21)]
    assert_moments(run.derive("d", inversions), sum(law.mean() for law in laws), sum(law.var() for law in laws))


X, Y = np.array([-1.0, -0.3, 0.4, 1.0, 2.0]), np.array([0.9, -1.1, 2.2, 0.1, -0.2])
MIXED = {"x": params.Permutation(5), "used": params.Integer(low=0, high=1, shape=5), "slope": stats.norm(0, 2)}


def shuffled_regression(p):
    return -2 * np.sum((Y - p["slope"] * p["used"] * X[p["x"]]) ** 2)


def test_a_permutation_beside_flags_and_a_real():
    run = converged(shuffled_regression, MIXED)
    flags = np.array(list(itertools.product([0, 1], repeat=5)))
    design = flags[:, None] * X[orderings(5)]
    precision = 4 * (design**2).sum(axis=-1) + 1 / 4
    means = 4 * design @ Y / precision
    law = special.softmax((precision * means**2 - np.log(precision)) / 2)
    assert any("Flip" in part.name for part in run.parts) and any("Reverse" in part.name for part in run.parts)
    assert_mean(run["slope"], np.sum(law * means))
    assert_mean(run["used"][..., 3], law.sum(axis=1) @ flags[:, 3])
    assert_mean(run["x"][..., 2] == 4, law.sum(axis=0) @ (orderings(5)[:, 2] == 4))


@pytest.mark.filterwarnings("ignore::hastings.ConvergenceWarning")
def test_saving_resuming_and_a_process_pool_give_the_same_draws(tmp_path):
    options = {"seed": 1, "search": 0.1, "warmup": 200}
    whole = hs.sample(shuffled_regression, MIXED, draws=60, threads=1, **options)
    hs.sample(shuffled_regression, MIXED, draws=20, path=tmp_path, **options)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        function = lambda p: shuffled_regression(p)  # noqa: E731  (a worker cannot import this file)
        pooled = hs.sample(function, MIXED, draws=60, executor=pool, **options)
    hs.sample(shuffled_regression, MIXED, draws=60, path=tmp_path, **options)
    loaded = hs.load(tmp_path)
    assert np.array_equal(loaded.draws, whole.draws) and np.array_equal(pooled.draws, whole.draws)
    assert sorted(loaded.best["x"]) == list(range(5)) and loaded["x"].dtype == np.int64
