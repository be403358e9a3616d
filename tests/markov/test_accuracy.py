"""Every method of solution, on the structure that selects it, entry by entry against exact answers."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special

import hastings as hs
from hastings.markov.limits import ResolutionError


def stochastic(rows, columns, weights):
    size = max(rows) + 1
    matrix = sparse.csr_array((weights, (rows, columns)), shape=(size, size))
    return sparse.diags_array(1 / matrix.sum(axis=1)) @ matrix


def circulation(rng, size, loops, length):
    """Flows that are a sum of loops are balanced, so the law is each state's total flow, and nothing is reversible."""
    rings = [np.arange(size), *(rng.choice(size, length, replace=False) for _ in range(loops))]
    rows, columns = np.concatenate(rings), np.concatenate([np.roll(ring, 1) for ring in rings])
    flows = np.concatenate([np.full(len(ring), rng.uniform(0.1, 1)) for ring in rings])
    return stochastic(rows, columns, flows), np.bincount(rows, flows) / flows.sum()


@pytest.mark.parametrize("seed", range(40))
def test_random_stiff_chains_agree_with_fractions(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(2, 9)
    weights = 10 ** (-150 * rng.random((size, size)) ** 2) * (rng.random((size, size)) < 0.4)
    weights += np.roll(np.diag(10 ** (-150 * rng.random(size))), 1, axis=1)
    if seed % 2:
        weights += weights.T
    fractions = np.frompyfunc(Fraction, 1, 1)(weights)
    exact = hs.MarkovChain(fractions / fractions.sum(axis=1, keepdims=True))
    law = exact.stationary
    assert (law @ exact.matrix == law).all()
    chain = hs.MarkovChain(weights / weights.sum(axis=1, keepdims=True))
    logs = [math.log(p.numerator) - math.log(p.denominator) for p in law]
    assert_allclose(chain.log_stationary, logs, rtol=0, atol=5e-12)
    assert chain.is_reversible == exact.is_reversible
    # Kac: the mean time to return is 1/π.
    likeliest = int(np.argmax(logs))
    assert 1 + chain.matrix[likeliest] @ chain.hitting_times(likeliest) == pytest.approx(1 / law[likeliest], rel=1e-12)


def test_the_dense_lattice_gaussian_is_right_in_its_tails():
    x = np.linspace(-8, 8, 2001)
    up, down = np.exp(np.minimum(-np.diff(x**2) / 2, 0)) / 2, np.exp(np.minimum(np.diff(x**2) / 2, 0)) / 2
    P = np.diag(up, 1) + np.diag(down, -1)
    P += np.diag(1 - P.sum(axis=1))
    assert_allclose(hs.MarkovChain(P).stationary, special.softmax(-(x**2) / 2), rtol=1e-12)


@pytest.mark.parametrize(
    ("size", "loops", "length"), [(300, 300, 100), (3000, 20, 3), (9000, 9000, 3)], ids=["dense", "sparse", "iterated"]
)
def test_chains_that_are_not_reversible(size, loops, length):
    P, law = circulation(np.random.default_rng(0), size, loops, length)
    chain = hs.MarkovChain(P)
    assert not chain.is_reversible
    assert_allclose(chain.stationary, law, rtol=1e-11)
    assert 1 + (P @ chain.hitting_times(0))[0] == pytest.approx(1 / law[0], rel=1e-9)


@pytest.mark.parametrize("size", [1000, 20_000])
def test_a_chain_with_resets_goes_far_below_the_smallest_float(size):
    k = np.arange(size)
    chain = hs.MarkovChain(stochastic(np.tile(k, 2), np.append((k + 1) % size, 0 * k), np.repeat([1.0, 9.0], size)))
    assert_allclose(chain.log_stationary, math.log(0.9) + k * math.log(0.1), rtol=1e-13)


def test_wells_of_equal_weight_behind_a_barrier_that_underflows():
    x = np.linspace(-1.2, 1.2, 241)
    step = hs.moves.Cycle(hs.proposals.Lattice(0.01), hs.proposals.Lattice(0.02))
    chain = hs.transition_matrix(lambda x: -2000 * (x * x - 1) ** 2, x, move=step)
    assert not chain.is_reversible
    assert_allclose(chain.log_stationary, chain.log_target, rtol=0, atol=1e-10)
    with pytest.raises(ResolutionError, match="below resolution"):
        _ = chain.spectral_gap


def test_entries_that_underflow_one_way_leave_a_chain_reversible():
    x = np.linspace(-6.8, 15, 150)
    built = hs.transition_matrix(hs.targets.Gumbel(), x, move=hs.proposals.Gaussian(3.0))
    chain = hs.MarkovChain(built.matrix)
    assert ((built.matrix == 0) != (built.matrix.T == 0)).any()
    assert chain.is_reversible and chain.balance(built.log_target, log=True).detailed
    assert_allclose(chain.stationary, built.target, rtol=1e-11, atol=1e-310)


@pytest.mark.parametrize("reversible", [True, False])
@pytest.mark.parametrize("size", [3, 60])
def test_a_gap_far_below_rounding(reversible, size):
    """Two halves that mix at once, with a chance e of crossing from any state: the gap is 2e."""
    e = 1e-40
    inner = np.full((size, size), 1 / size)
    if not reversible:
        inner = (inner + np.roll(np.eye(size), 1, axis=1)) / 2
    chain = hs.MarkovChain(np.block([[inner, e * np.eye(size)], [e * np.eye(size), inner]]))
    assert chain.is_reversible == reversible
    assert_allclose([chain.spectral_gap, chain.absolute_gap], 2 * e, rtol=1e-10)
    assert chain.autocorrelation_time(np.repeat([0, 1], size)) == pytest.approx(1 / e, rel=1e-10)


def test_a_nearly_periodic_chain():
    e = 1e-30
    assert_allclose(hs.MarkovChain([[e, 1], [1, e]]).absolute_gap, 2 * e, rtol=1e-10)
    with pytest.raises(ResolutionError, match="nearly periodic"):
        _ = hs.MarkovChain([[e, 1, 0], [0, 0, 1], [1, 0, 0]]).absolute_gap


def test_the_hypercube_is_solved_by_iteration():
    bits = 14
    corners = np.array(list(itertools.product([0, 1], repeat=bits)))
    chain = hs.transition_matrix(lambda x: 0.0, corners, move=hs.proposals.Lattice())
    assert_allclose([chain.spectral_gap, chain.absolute_gap], 1 / bits, rtol=1e-10)
    assert chain.autocorrelation_time(corners.sum(axis=1)) == pytest.approx(2 * bits - 1, rel=1e-9)


def test_a_long_lazy_cycle():
    size, k = 5000, np.arange(5000)
    chain = hs.MarkovChain(stochastic(np.tile(k, 2), np.append((k + 1) % size, k), np.ones(2 * size)))
    assert_allclose(chain.spectral_gap, math.sin(math.pi / size) ** 2, rtol=1e-8)
    assert_allclose(chain.absolute_gap, 2 * math.sin(math.pi / size / 2) ** 2, rtol=1e-8)


def test_a_long_odd_ring_is_nearly_periodic():
    size, k = 2001, np.arange(2001)
    chain = hs.MarkovChain(stochastic(np.tile(k, 2), np.append(k + 1, k - 1) % size, np.ones(2 * size)))
    assert_allclose(chain.spectral_gap, 2 * math.sin(math.pi / size) ** 2, rtol=1e-10)
    assert_allclose(chain.absolute_gap, 2 * math.sin(math.pi / size / 2) ** 2, rtol=1e-8)


def test_the_gap_of_a_drifting_walk_that_is_absorbed():
    size, k = 3000, np.arange(1, 3000)
    P = stochastic(np.r_[0, k, k], np.r_[0, k - 1, (k + 1) % size], np.r_[1, np.repeat([2.0, 1.0], size - 1)])
    assert_allclose(hs.MarkovChain(P).spectral_gap, 1 - 2 * math.sqrt(2 / 9) * math.cos(math.pi / size), rtol=1e-11)


def test_the_mixing_time_of_a_large_chain_needs_a_start():
    chain = hs.transition_matrix(hs.targets.PlanckMode(1), range(5000), move=hs.proposals.Lattice())
    with pytest.raises(MemoryError, match="start="):
        chain.mixing_time()
    time = chain.mixing_time(start=50)
    assert chain.distance(50, time)[-1] <= 0.25 < chain.distance(50, time)[-2]
