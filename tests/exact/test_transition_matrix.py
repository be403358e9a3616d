"""States, meshes, blocks and compositions, and what is refused."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

import hastings as hs
from hastings import moves, proposals, targets
from hastings.errors import DensityError, InputError, TooLargeError


def dense(chain):
    return chain.matrix.toarray() if sparse.issparse(chain.matrix) else chain.matrix


def grid(*axes):
    return np.array(list(itertools.product(*axes)))


def normal(x):
    return -0.5 * np.sum(x * x)


def correlated(x, rho):
    return -(x[0] ** 2 - 2 * rho * x[0] * x[1] + x[1] ** 2) / (2 * (1 - rho**2))


@pytest.mark.parametrize(
    ("states", "move"),
    [
        (np.linspace(-2, 2, 41), proposals.Lattice(0.1)),
        (np.linspace(-2, 2, 41, dtype=np.float32), proposals.Lattice(0.1)),
        (np.linspace(-2, 2, 41), proposals.TwoSidedExponential(1, 0.5)),
        (grid(np.arange(-1, 1, 0.3), range(4)), proposals.Lattice([0.3, 1])),
        (
            grid(np.linspace(-1, 1, 6), np.linspace(0, 1, 5)),
            moves.Cycle(proposals.Uniform(0.5), moves.Gibbs(lambda rng, x: rng.normal(), 1)),
        ),
    ],
)
def test_states_may_come_in_any_order(states, move):
    order = np.random.default_rng(0).permutation(len(states))
    chain, shuffled = (hs.transition_matrix(normal, each, move=move) for each in (states, states[order]))
    assert chain.is_irreducible and chain.balance().stationary
    assert_allclose(dense(shuffled), dense(chain)[np.ix_(order, order)], atol=1e-15)
    assert_allclose(dense(chain).sum(axis=1), 1, rtol=1e-13)


def test_the_function_gets_labels_integers_and_its_data():
    table = proposals.Table([[0, 0.5, 0.5], [0.5, 0, 0.5], [0.5, 0.5, 0]], states=["a", "b", "c"])
    chain = hs.transition_matrix(lambda x, w: math.log(w[x]), ["c", "a"], ({"a": 1, "c": 4},), move=table)
    assert_allclose(dense(chain), [[7 / 8, 1 / 8], [1 / 2, 1 / 2]])
    chain = hs.transition_matrix(lambda n: [0.0, -1.0][n], [0.0, 1.0], move=proposals.Lattice())
    assert chain.stationary[1] == pytest.approx(1 / (1 + math.e))
    pairs = [(0, 1), (1, 0)]
    chain = hs.transition_matrix({pairs[0]: 0.0, pairs[1]: -1.0}.get, pairs, move=proposals.Table(1 - np.eye(2), pairs))
    assert chain.hitting_times((1, 0)) == pytest.approx([math.e, 0])


def test_a_state_of_no_density_is_transient_and_changes_no_gap():
    whole = hs.transition_matrix(targets.PlanckMode(1), range(-5, 30), move=proposals.Lattice(), bounds=(None, 20))
    part = hs.transition_matrix(targets.PlanckMode(1), range(21), move=proposals.Lattice())
    assert_allclose(whole.stationary, np.pad(part.stationary, (5, 9)))
    assert (whole.spectral_gap, whole.acceptance_rate) == pytest.approx((part.spectral_gap, part.acceptance_rate))
    assert whole.balance().detailed and not whole.is_irreducible
    with pytest.warns(UserWarning, match="NaN at 2 states"):
        chain = hs.transition_matrix(np.log, range(-2, 3), move=proposals.Lattice())
    assert_allclose(chain.stationary, [0, 0, 0, 1 / 3, 2 / 3])


def test_steps_that_underflow_still_link_their_states():
    n = np.arange(-20, 21)
    for move in (proposals.Lattice(), moves.Cycle(proposals.Lattice(), proposals.Lattice(3))):
        chain = hs.transition_matrix(lambda n: -1000.0 * n * n, n, move=move)
        assert chain.is_irreducible
        assert_allclose(chain.log_stationary, -1000.0 * n * n, rtol=1e-13)


@pytest.mark.parametrize("boundary", ["reject", "reflect", "wrap", "redraw"])
@pytest.mark.parametrize("step", [proposals.Gaussian, proposals.Uniform, proposals.Student])
def test_nodes_on_the_bounds_stand_for_half_cells(step, boundary):
    def beta(x):
        assert 0 < x < 1
        return math.log(x) + 4 * math.log1p(-x)

    move = step(0.3, boundary=boundary)
    nodes = hs.transition_matrix(beta, np.linspace(0, 1, 201), move=move, bounds=(0, 1))
    middles = hs.transition_matrix(beta, np.linspace(0.0025, 0.9975, 200), move=move, bounds=(0, 1))
    assert nodes.balance().detailed and nodes.cell_sizes[:2] == pytest.approx([0.0025, 0.005])
    assert nodes.stationary @ nodes.states == pytest.approx(2 / 7, rel=1e-4)
    assert nodes.acceptance_rate == pytest.approx(middles.acceptance_rate, rel=1e-3)


@pytest.mark.parametrize("boundary", ["reflect", "wrap", "redraw"])
@pytest.mark.parametrize("step", [0.2, 30])
def test_a_cauchy_step_that_is_brought_back_is_never_lost(step, boundary):
    move = proposals.Student(step, df=1, boundary=boundary)
    chain = hs.transition_matrix(lambda x: 0, np.arange(0.005, 1, 0.01), move=move, bounds=(0, 1), hastings_term="omit")
    assert chain.acceptance_rate == pytest.approx(1, abs=2e-5)


def test_a_hole_in_a_mesh_holds_no_mass_and_a_bound_cuts_a_cell():
    x = np.arange(-2.95, 3, 0.1)
    chain = hs.transition_matrix(lambda x: 0, x[np.abs(x) > 1], move=proposals.Gaussian(2), bounds=(-2.02, 2.98))
    assert_allclose(chain.stationary * 3, [*[0] * 10, 0.12, *[0.1] * 28, 0.08])


def test_a_narrow_step_on_a_fine_mesh_is_sparse():
    x = np.arange(0.0001, 1, 0.0002)
    chain = hs.transition_matrix(lambda x: 0, x, move=proposals.Uniform(0.0009, boundary="wrap"), bounds=(0, 1))
    assert chain.matrix.nnz == 9 * len(x) and chain.matrix[0, len(x) - 4] == pytest.approx(1 / 9)
    assert_allclose(chain.spectral_gap, 1 - np.cos(2 * np.pi * np.arange(-4, 5) / len(x)).mean(), rtol=1e-6)


def test_a_gibbs_sweep_keeps_the_target_without_being_reversible():
    axis = np.linspace(-6, 6, 41)
    sweep = moves.Cycle(*(moves.Gibbs(lambda rng, x, j=j: rng.normal(0.8 * x[1 - j], 0.6), j) for j in (0, 1)))
    chain = hs.transition_matrix(correlated, grid(axis, axis), 0.8, move=sweep)
    assert chain.balance().stationary and not chain.is_reversible and chain.acceptance_rate == 1
    assert chain.autocorrelation_time(lambda x: x[0]) == pytest.approx(41 / 9, rel=1e-6)


def test_a_large_constant_in_the_density_costs_no_digits():
    move = moves.Mixture(moves.Gibbs(lambda rng, x: 0, 0), moves.Gibbs(lambda rng, x: 0, 1))
    chain = hs.transition_matrix(lambda x: -1e12 - 1e9 * x[0] - x[1], grid(range(3), range(4)), move=move)
    assert_allclose(dense(chain).sum(axis=1), 1, rtol=1e-14)


def test_a_300_by_300_lattice():
    axis = np.linspace(-6, 6, 300)
    chain = hs.transition_matrix(
        lambda x: -(x[0] ** 2 + x[1] ** 2) / 2, grid(axis, axis), move=proposals.Lattice(12 / 299)
    )
    line = hs.transition_matrix(normal, axis, move=proposals.Lattice(12 / 299))
    assert_allclose(chain.stationary, np.outer(line.stationary, line.stationary).ravel(), rtol=1e-12)
    assert_allclose(chain.spectral_gap, line.spectral_gap / 2, rtol=1e-10)
    assert_allclose(chain.step_moments().diffusion[:300, 1, 1], line.step_moments().diffusion / 2)


@pytest.mark.parametrize("number", [Fraction, float])
def test_compositions_are_products_and_sums(number):
    weights = targets.Weights([number(Fraction(k, 7)) for k in (1, 0, 4, 2)])
    one, two = proposals.Lattice(), moves.Metropolis(proposals.Lattice(2), rule="barker")
    a, b = (hs.transition_matrix(weights, [0, 2, 3], move=move) for move in (moves.Cycle(one), two))
    both = moves.Mixture(moves.Cycle(one, two), two, one, weights=[1, 3, 0])
    chain = hs.transition_matrix(weights, [0, 2, 3], move=both)
    expected = [*((dense(a) @ dense(b) + 3 * dense(b)) / 4).flat, (a.acceptance_rate + 4 * b.acceptance_rate) / 5]
    found = [*dense(chain).flat, chain.acceptance_rate]
    assert found == (expected if number is Fraction else pytest.approx(expected))
    assert all(isinstance(entry, number) for entry in found)


def test_langevin_with_no_hastings_term_halves_the_variance():
    x, move = np.linspace(-6, 6, 200), proposals.Langevin(lambda x: -x, 1.0)
    chain = hs.transition_matrix(normal, x, move=move, hastings_term="omit")
    assert chain.stationary @ x**2 == pytest.approx(4 / 7)


@pytest.mark.parametrize("constant", [0, 3, -3])
def test_the_constant_of_a_custom_proposal_is_found(constant):
    def log_q(to, given):
        return constant + {1: math.log(0.7), -1: math.log(0.3)}.get(to - given, -math.inf)

    custom = proposals.Custom(lambda rng, n: n + (1 if rng.random() < 0.7 else -1), log_q, discrete=True)
    chain = hs.transition_matrix(lambda n: -n / 4, range(6), move=custom)
    assert_allclose(dense(chain)[2], [0, 0.3, 0.7 - 0.3 * math.exp(-0.25), 0.3 * math.exp(-0.25), 0, 0])

    x = np.linspace(-5, 5, 81)
    custom = proposals.Custom(lambda rng, x: rng.normal(x / 2), lambda y, x: constant - (y - x / 2) ** 2 / 2)
    same = proposals.Conditional(lambda x: stats.norm(x / 2))
    assert_allclose(*(dense(hs.transition_matrix(normal, x, move=move)) for move in (custom, same)), atol=1e-5)


def test_a_mesh_coarser_than_the_step_is_pointed_out():
    with pytest.warns(UserWarning, match="too coarse for Gaussian"):
        chain = hs.transition_matrix(normal, np.linspace(-4, 4, 9), move=proposals.Gaussian(0.3))
    assert chain.balance().detailed


def hop(rng, n):
    return n + 2 * rng.integers(2) - 1


@pytest.mark.parametrize(
    ("states", "move", "message"),
    [
        (range(5), moves.Step(hop), "Step does not state its probabilities"),
        (range(5), moves.Tempering(proposals.Lattice()), "Tempering does not state"),
        (range(5), proposals.Custom(hop, symmetric=True, discrete=True), "Give it a log_q"),
        (range(5), proposals.Custom(hop, lambda to, given: 0.0, discrete=True), "-inf"),
        (range(2), proposals.Custom(hop, lambda to, given: 5.0 if to != given else -np.inf), "cannot be told"),
        (range(5), proposals.Gaussian(), "no step size"),
        (range(5), proposals.Gaussian(1, boundary="wrap"), "needs bounds"),
        (range(5), proposals.LogNormal(1), "cannot move x = 0"),
        (np.linspace(0, 1, 10), proposals.Lattice(0.1), "nearest are 0.1111"),
        (["a", "b"], proposals.Lattice(), "only a table can move"),
        (["a", "c"], proposals.Table(np.eye(2), "ab"), "'c' is not one of the states"),
        (np.random.default_rng(0).random((50, 2)), proposals.Gaussian(1), "scattered"),
        ([1, 2, 3], proposals.Table(np.eye(3)), "3 is not one of the states 0"),
        ([1, 2, 1], proposals.Lattice(), "1 is listed more than once"),
        ([], proposals.Lattice(), "empty"),
        (5, proposals.Lattice(), "must list the states"),
        (range(5), moves.Metropolis(proposals.Lattice(), on=3), "out of range"),
        (range(5), None, "A move must come from"),
    ],
)
def test_what_cannot_be_built_is_refused(states, move, message):
    with pytest.raises(InputError, match=message):
        hs.transition_matrix(lambda x: 0.0, states, move=move)


def test_a_bad_density_is_refused():
    with pytest.raises(DensityError, match=r"\+inf at x = 2"):
        hs.transition_matrix(lambda n: np.inf if n == 2 else 0.0, range(4), move=proposals.Lattice())
    with pytest.raises(InputError, match="finite log-density"):
        hs.transition_matrix(lambda n: -np.inf, range(4), move=proposals.Lattice())


@pytest.mark.parametrize(
    ("states", "move"), [(np.linspace(-8, 8, 10**6), proposals.Gaussian(1)), (range(10**12), proposals.Lattice())]
)
def test_what_would_not_fit_is_refused_before_the_density_is_called(states, move):
    with pytest.raises(TooLargeError, match="TB of memory"):
        hs.transition_matrix(lambda x: pytest.fail("called"), states, move=move)
