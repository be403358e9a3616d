"""A value that the target pins passes the verdict. One that the walkers are stuck at, or the move overlooks, fails."""

import itertools

import numpy as np
import pytest
from scipy import special, stats
from support import assert_mean

import hastings as hs
from hastings import moves, params
from hastings.proposals import Custom, Flip, Reverse, Swap

pytestmark = pytest.mark.filterwarnings("ignore::hastings.ConvergenceWarning", "error::hastings.SlowWarning")
QUICK = {"seed": 1, "threads": 1, "search": 0.1}
SHORT = {**QUICK, "ess": 1000, "draws": 3000}
FIELDS = np.array([12.0, 6.0, 0.5, -1.0, -30.0])
FLAGS = {"x": params.Integer(low=0, high=1, shape=5)}


def assert_refused(run, words):
    assert not run.converged and any(words in problem for problem in run.problems), run.problems
    assert not any("prior" in problem or "bounds" in problem for problem in run.problems)


def gibbs(rng, p):
    return (rng.random(5) < special.expit(FIELDS)).astype(np.int64)


@pytest.mark.parametrize("move", [None, Flip(), moves.Gibbs(gibbs, on="x"), moves.Tempering(Flip())])
def test_flags_that_are_nearly_always_on_or_off(move):
    run = hs.sample(lambda p: FIELDS @ p["x"], FLAGS, move=move, **QUICK)
    assert run.converged, run.problems
    for j in (1, 2, 3):
        assert_mean(run["x"][..., j], special.expit(FIELDS[j]))


def test_a_flag_that_is_beyond_doubt_beside_reals():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 3))
    y = X @ [3.0, 0.25, 0.0] + rng.normal(size=60)
    init = {"on": params.Integer(low=0, high=1, shape=3), "b": params.Real(prior=stats.norm(0, 2), shape=3)}
    for move in (None, moves.Cycle(moves.Metropolis(Flip(), on="on"), moves.Fitted(on=["b", "sd"]))):
        function = lambda p: stats.norm.logpdf(y, X @ (p["on"] * p["b"]), p["sd"]).sum()  # noqa: E731
        run = hs.sample(function, init | {"sd": stats.expon()}, move=move, **QUICK)
        assert run.converged and run["on"][..., 0].all(), run.problems


def magnet(p):
    """Two states, all 0 and all 1, hold nearly all the mass, in the ratio 1 to e."""
    return 3.0 * (np.sum(p["x"]) - 6) ** 2 + np.sum(p["x"]) / 12


SPINS = {"x": params.Integer(0, low=0, high=1, shape=12)}


def test_the_default_move_weighs_two_frozen_states():
    run = hs.sample(magnet, SPINS, **QUICK)
    assert run.converged, run.problems
    assert_mean(run["x"][..., 0], special.expit(1))


def heat_bath(rng, p):
    x, j = p["x"].copy(), rng.integers(12)
    x[j] = rng.random() < special.expit(6.0 * (np.sum(x) - x[j] - 5.5) + 1 / 12)
    return x


@pytest.mark.parametrize(
    ("move", "walkers"), [(Flip(), 32), (Flip(), 1), (moves.Gibbs(heat_bath, on="x"), 32)], ids=["32", "1", "Gibbs"]
)
def test_walkers_that_agree_only_because_they_set_out_together_fail(move, walkers):
    assert_refused(hs.sample(magnet, SPINS, move=move, walkers=walkers, audit=False, **SHORT), "ever moved")


SCORES = 40.0 * np.eye(6) + 30.0 * np.roll(np.eye(6), 1, axis=1)


@pytest.mark.parametrize("move", [None, Swap()])
def test_a_start_at_a_false_optimum_is_left_for_the_true_one(move):
    init = {"x": params.Permutation(6, np.roll(np.arange(6), -1))}
    run = hs.sample(lambda p: SCORES[np.arange(6), p["x"]].sum(), init, move=move, **QUICK)
    assert run.converged and (run["x"] == np.arange(6)).all()
    near = hs.sample(lambda p: SCORES[np.arange(6), p["x"]].sum(), init, move=move, **QUICK | {"search": False})
    assert "no search for modes" in near.notes[0]


def test_a_landscape_too_rugged_to_cover_fails():
    table = 30 * np.random.default_rng(0).normal(size=2**16)
    init = {"x": params.Integer(low=0, high=1, shape=16)}
    assert_refused(
        hs.sample(lambda p: table[np.sum(p["x"] << np.arange(16))], init, **QUICK | {"search": 0.01}), "rugged"
    )


def test_states_that_a_wall_parts_fail():
    def two_states(p):
        return np.where((p["x"] == np.arange(5)).all() | (p["x"] == np.array([2, 4, 1, 0, 3])).all(), 0.0, -np.inf)

    init = {"x": params.Permutation(5, np.arange(5)), "y": stats.norm()}
    assert_refused(hs.sample(two_states, init, **SHORT), "ever moved")


CITIES = np.random.default_rng(1).random((7, 2))
DISTANCES = np.linalg.norm(CITIES[:, None] - CITIES, axis=2)


def tour(x, first):
    if (np.sort(x) != np.arange(7)).any() or (first >= 0 and x[0] != first):
        return -np.inf
    return -2 * DISTANCES[x, np.roll(x, 1)].sum()


def swap_after_the_first(rng, x):
    i, j, y = rng.integers(1, 7), rng.integers(1, 7), x.copy()
    y[i], y[j] = x[j], x[i]
    return y


@pytest.mark.parametrize("move", [Reverse(), Custom(swap_after_the_first, symmetric=True, discrete=True)])
def test_a_place_that_the_target_pins_passes(move):
    run = hs.sample(tour, np.arange(7), 0, move=move, audit=False, **QUICK)
    assert run.converged, run.problems
    logs = np.array([tour(np.array([0, *rest]), 0) for rest in itertools.permutations(range(1, 7))])
    assert_mean(run.log_density, special.softmax(logs) @ logs)


def test_a_place_that_only_the_move_pins_fails():
    move = Custom(swap_after_the_first, symmetric=True, discrete=True)
    assert not hs.sample(tour, np.arange(7), -1, move=move, audit=False, **SHORT).converged


def test_a_row_of_a_table_that_the_move_overlooks_fails():
    def margins(x):
        table = x.reshape(3, 3)
        return np.where((table.sum(axis=0) == 6).all() & (table.sum(axis=1) == 6).all(), 0.0, -np.inf)

    def rectangle(rng, x):
        y, i, j, sign = x.copy(), rng.integers(3), rng.integers(3), 2 * rng.integers(2) - 1
        y[i], y[3 + i] = y[i] + sign, y[3 + i] - sign
        y[j], y[3 + j] = y[j] - sign, y[3 + j] + sign
        return y

    move = Custom(rectangle, symmetric=True, discrete=True)
    run = hs.sample(margins, np.full(9, 2), bounds=(0, 6), move=move, audit=False, **SHORT)
    assert_refused(run, "ever moved in x[6], x[7] and x[8]")


def test_tours_of_different_lengths_fail_although_every_place_mixes():
    cities = np.random.default_rng(2).random((30, 2))
    distances = np.linalg.norm(cities[:, None] - cities, axis=2)
    function = lambda p: -2000 * distances[p["x"], np.roll(p["x"], 1)].sum()  # noqa: E731
    turn = Custom(lambda rng, p: p["x"][(np.arange(30) + rng.integers(30)) % 30], symmetric=True)
    options = {**QUICK, "search": False, "audit": False, "draws": 600}
    run = hs.sample(function, {"x": params.Permutation(30)}, move=moves.Cycle(Reverse(), turn), **options)
    assert_refused(run, "its log-density")


def test_values_from_the_prior_that_are_only_rearranged_fail():
    assert_refused(hs.sample(lambda p: 0.0, FLAGS, move=Swap(), **QUICK), "only ever rearranged")
