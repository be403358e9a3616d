"""The annealer against optima that are known or can be listed."""

import itertools
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import optimize, stats

import hastings as hs
from hastings import moves, params
from hastings.proposals import Custom, Flip, Gaussian, Reverse, Swap, Table

pytestmark = pytest.mark.filterwarnings("error::hastings.ConvergenceWarning", "error::hastings.SlowWarning")
QUICK = {"seed": 1, "threads": 1}

TOWNS = np.random.default_rng(0).random((9, 2))
DISTANCES = np.linalg.norm(TOWNS[:, None] - TOWNS, axis=2)
TOURS = np.array([(0, *rest) for rest in itertools.permutations(range(1, 9))])
SHORTEST = DISTANCES[TOURS, np.roll(TOURS, 1, axis=1)].sum(axis=1).min()


def length(order, unit=1.0):
    return unit * np.sum(DISTANCES[order, np.roll(order, 1)])


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
def test_the_schedule_suits_any_unit_of_energy(unit):
    result = hs.anneal(lambda p: length(p["order"], unit), {"order": params.Permutation(9)}, **QUICK)
    assert result.energy == length(result.best["order"], unit) == pytest.approx(unit * SHORTEST, rel=1e-12)
    assert result.compiled and result.finds == 16 and "16 of 16 walkers" in repr(result)
    assert result.temperatures[0] > 0.1 * unit > result.temperatures[-1] > 1e-5 * unit


def test_an_assignment_equals_the_hungarian_methods():
    costs = np.random.default_rng(0).random((20, 20))
    result = hs.anneal(lambda p: costs[np.arange(20), p["job"]].sum(), {"job": params.Permutation(20)}, **QUICK)
    assert np.array_equal(result.best["job"], optimize.linear_sum_assignment(costs)[1])


def test_a_knapsack_whose_limit_is_an_infinite_energy():
    weights, worth = np.random.default_rng(0).uniform(1, 10, (2, 14))
    init = {"take": params.Integer(prior=stats.bernoulli(0.1), shape=14)}
    result = hs.anneal(lambda p: -worth @ p["take"] if weights @ p["take"] <= 30 else np.inf, init, **QUICK)
    sets = np.array(list(itertools.product([0, 1], repeat=14)))
    assert result.energy == pytest.approx(-(sets @ worth)[sets @ weights <= 30].max())


def rastrigin(x):
    return np.sum(x**2 + 10 - 10 * np.cos(2 * np.pi * x))


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


@pytest.mark.parametrize(
    ("energy", "init", "bounds", "best"),
    [
        (rastrigin, np.full(6, 4.0), (-5.12, 5.12), 0),
        (rosenbrock, [-1.2, 1, 0], None, 1),
        (lambda x: (x - 1e6) ** 2, 0.0, None, 1e6),
        (lambda x: -np.exp(-np.sum((x - 0.5) ** 2)), [0.0, 0.0], None, 0.5),
        (rastrigin, [3.0, 2.0, 1.0], [None, (2, 2), None], [0, 2, 0]),
    ],
)
def test_reals_end_at_the_minimum(energy, init, bounds, best):
    result = hs.anneal(energy, init, bounds=bounds, **QUICK)
    assert result.best == pytest.approx(np.broadcast_to(best, np.shape(init)), abs=1e-3)


def test_priors_give_only_the_support_and_the_start():
    def energy(p):
        return (p["a"] - 4) ** 2 + p["b"] + (p["k"] - 700) ** 2 + np.sum((p["w"] - [0.7, 0.2, 0.1]) ** 2) + p["c"]

    init = {"a": stats.norm(), "b": stats.uniform(2, 1), "k": stats.poisson(3), "w": params.Simplex(3, 50)}
    result = hs.anneal(energy, init | {"c": params.Fixed(5)}, **QUICK)
    assert result.energy == pytest.approx(7, abs=1e-6) and result.best["k"] == 700 and type(result.best["k"]) is int


def exchange(rng, x):
    i, j, y = rng.integers(9), rng.integers(9), x.copy()
    y[i], y[j] = x[j], x[i]
    return y


@pytest.mark.parametrize(
    "move", [Reverse(), moves.Mixture(Swap(), Reverse()), Custom(exchange, symmetric=True, discrete=True)]
)
def test_moves_of_the_users_choice_in_the_flat_form(move):
    result = hs.anneal(length, np.arange(9), move=move, **QUICK)
    assert result.energy == pytest.approx(SHORTEST) and result.best.dtype == np.int64


@pytest.mark.parametrize("move", [Gaussian(), Gaussian(0.05), moves.Fitted()], ids=["tuned", "given", "Fitted"])
def test_moves_of_the_users_choice_on_reals(move):
    assert hs.anneal(lambda x: np.sum((x - 3) ** 2), [0, 0], move=move, **QUICK).best == pytest.approx([3, 3], abs=0.01)


def test_labelled_states():
    levels = {"high": 2.0, "low": -1.0, "middle": 0.0}
    assert (
        hs.anneal(levels.get, "high", move=Table(np.full((3, 3), 1 / 3), list(levels)), steps=20, **QUICK).best == "low"
    )


def test_the_best_is_the_lowest_of_all_states_even_in_the_middle_of_a_step():
    seen, table = [], np.random.default_rng(0).normal(size=2**16)

    def energy(x):
        seen.append(table[x @ 2 ** np.arange(16)])
        return seen[-1]

    options = {"move": moves.Cycle(*[Flip()] * 20), "bounds": (0, 1), "walkers": 2, "compile": False}
    result = hs.anneal(energy, np.zeros(16), temperatures=[100.0, 50.0], steps=7, **options, **QUICK)
    assert result.energy == min(seen) == energy(result.best) and result.evaluations == 2 + 2 * 7 * 20
    assert result.temperatures.tolist() == [100, 50] and not result.compiled


def test_a_given_temperature_has_boltzmanns_mean_energy_and_zero_only_descends():
    options = {"move": Flip(), "bounds": (0, 1), "walkers": 4000, **QUICK}
    means = hs.anneal(np.sum, [1, 1, 1], temperatures=[2, 0.5, 0], steps=300, **options).mean_energies
    chance = 1 / (1 + np.exp(1 / np.array([2, 0.5])))
    assert (np.abs(means[:2] - 3 * chance) < 4.5 * np.sqrt(3 * chance * (1 - chance) / 4000)).all() and means[2] == 0


def test_a_seed_gives_the_same_result_on_an_executor():
    options = {"move": Reverse(), "steps": 30, "temperatures": [1, 0.5], "seed": 3}
    with ThreadPoolExecutor(2) as executor:
        first, second = (hs.anneal(length, np.arange(9), executor=each, **options) for each in (None, executor))
    assert np.array_equal(first.energies, second.energies) and len(set(first.energies)) > 1


def test_ctrl_c_returns_the_best_so_far():
    seen = []

    def energy(x):
        seen.append(length(x))
        if len(seen) == 3000:
            os.kill(os.getpid(), signal.SIGINT)
        return seen[-1]

    with pytest.warns(hs.ConvergenceWarning, match="interrupted"):
        result = hs.anneal(energy, np.arange(9), move=Reverse(), compile=False, **QUICK)
    assert result.interrupted and result.energy == length(result.best) < seen[0]


@pytest.mark.parametrize(
    ("energy", "options", "message"),
    [
        (3.0, {}, "energy must be a function"),
        (np.sum, {"temperatures": [1, -1]}, "none of them negative"),
        (np.sum, {"temperatures": []}, "must be a list"),
        (np.sum, {"temperatures": "hot"}, "must be a list"),
        (np.sum, {"temperatures": [3, 2, 1], "steps": 2}, "too few to share among 3"),
        (np.sum, {"steps": 0}, "steps must be"),
        (np.sum, {"move": moves.Tempering(Gaussian())}, "cannot use a Tempering"),
        (np.sum, {"move": moves.Step(lambda rng, x: x)}, "knows no temperature"),
        (lambda x: np.inf, {}, "the log-density here is minus the energy"),
        (lambda x: None, {}, "Is a return statement missing?"),
    ],
)
def test_bad_input(energy, options, message):
    with pytest.raises(hs.HastingsError, match=re.escape(message)):
        hs.anneal(energy, [1.0, 2.0], **options)
