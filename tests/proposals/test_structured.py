"""Swap, Reverse and Flip: their matrices by hand, the engine against those, and the audit."""

import itertools
import re

import numpy as np
import pytest
from scipy import sparse, special, stats
from support import assert_mean

import hastings as hs
from hastings import moves, params
from hastings.proposals import Flip, Gaussian, Reverse, Swap

pytestmark = pytest.mark.filterwarnings("error::hastings.SlowWarning")

SCORES = np.random.default_rng(0).normal(size=(4, 4))
ORDERINGS = np.array(list(itertools.permutations(range(4))))
WITH_REPEATS = np.unique(np.array([0, 0, 1, 3])[ORDERINGS], axis=0)
BOX = np.array(list(itertools.product(range(2), range(3), range(2), range(4))))
SIDES = [(0, 1), (0, 2), (0, 1), (0, 3)]


def score(x):
    return np.sum(SCORES[np.arange(4), x])


def matrix(*args, **options):
    return sparse.csr_array(hs.transition_matrix(*args, **options).matrix).toarray()


@pytest.mark.parametrize(
    ("move", "states", "ends"),
    [
        (Swap(), ORDERINGS, ["1023", "2103", "3120", "0213", "0321", "0132"]),
        (Reverse(), ORDERINGS, ["1023", "2103", "3210", "0213", "0321", "0132"]),
        (Flip(), list(itertools.product(range(3), repeat=2)), ["10", "20", "01", "02"]),
    ],
)
def test_on_a_flat_target_every_neighbour_is_as_likely(move, states, ends):
    row = matrix(lambda x: 0.0, states, move=move)[0]
    found = {"".join(map(str, state)): chance for state, chance in zip(states, row, strict=True) if chance > 1e-15}
    assert found == pytest.approx(dict.fromkeys(ends, 1 / len(ends)))


@pytest.mark.filterwarnings("ignore::hastings.ConvergenceWarning")
@pytest.mark.parametrize(
    ("move", "states", "bounds"),
    [
        (Swap(), ORDERINGS, None),
        (Reverse(), WITH_REPEATS, None),
        (moves.Cycle(moves.Metropolis(Reverse(), on=[3, 0, 1], rule="barker"), Swap()), ORDERINGS, None),
        (Flip(), BOX, SIDES),
        (moves.Mixture(Flip(), Swap()), BOX, SIDES),
    ],
)
def test_the_engine_steps_as_the_matrix_says(move, states, bounds):
    chain = hs.transition_matrix(score, states, move=move, bounds=bounds)
    assert np.allclose(chain.stationary, special.softmax([score(x) for x in states]), atol=1e-12)
    origins = np.repeat(np.arange(len(states)), 1000)
    ends = hs.sample(score, states[origins], move=move, bounds=bounds, warmup=0, draws=1, seed=1).draws[:, 0]
    counts, code = np.zeros((len(states),) * 2), 4 ** np.arange(4)[::-1]
    np.add.at(counts, (origins, np.searchsorted(states @ code, ends @ code)), 1)
    law = stats.binom(1000, sparse.csr_array(chain.matrix).toarray().clip(0, 1))
    assert 2 * np.minimum(law.cdf(counts), law.sf(counts - 1)).min() * counts.size > 1e-6


def test_a_flip_to_a_value_that_is_not_listed_is_rejected():
    assert matrix(lambda x: 0.0, [0, 1], move=Flip(), bounds=(0, 4)) == pytest.approx(np.array([[3, 1], [1, 3]]) / 4)


def test_the_other_moves_decide_what_is_swapped():
    move = moves.Cycle(moves.Metropolis(Gaussian(), on=0), Swap())
    run = hs.sample(lambda x: -0.5 * np.sum((x - np.array([0, 0.5])) ** 2), [0, 1], move=move, seed=1, search=False)
    assert_mean(run.draws[..., 1], 0.5)
    halves = hs.sample(lambda x: x[0], [0.5, -0.5, -0.5], move=Swap(), seed=1)
    assert_mean(halves.draws[..., 0] > 0, np.e / (np.e + 2))


@pytest.mark.parametrize(
    ("kind", "move"),
    [
        (params.Permutation(4), Swap()),
        (params.Permutation(4), Reverse()),
        (params.Permutation(4), None),
        (params.Integer(low=0, high=3, shape=4), Flip()),
    ],
)
def test_the_audit_passes_them(kind, move):
    report = hs.audit(lambda p: score(p["x"]), {"x": kind}, move=move, seed=1, search=False, effort=0.3)
    assert report.passed and not report.inconclusive


@pytest.mark.parametrize(
    ("init", "move", "message"),
    [
        ({"x": params.Permutation(3)}, Flip(), "Use Swap or Reverse"),
        ({"x": params.Permutation(3), "y": 0.0}, Swap(), "moves.Metropolis(proposals.Swap(), on='x')"),
        ({"x": params.Permutation(3), "y": params.Permutation(3)}, Reverse(), "cannot exchange values among x, y"),
        ({"x": stats.poisson(3)}, Flip(), "needs two limits"),
        ([0, 1], Flip(), "as in bounds=(0, 1)"),
        (1, Swap(), "at least two places"),
        ({"x": params.Permutation(3)}, Gaussian(), "by real steps"),
        ({"x": params.Permutation(3, [0, 1, 1])}, None, "each of 0..2 once"),
    ],
)
def test_bad_input(init, move, message):
    with pytest.raises(hs.HastingsError, match=re.escape(message)):
        hs.sample(lambda p: 0.0, init, move=move, seed=1)
