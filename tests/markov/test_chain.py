"""Small chains with known answers: cycles, the identity, faults seen in other libraries, and published matrices."""

import json
import math
import pickle
from fractions import Fraction

import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from support import assert_mean, reference

import hastings as hs
from hastings.errors import InputError, TooLargeError

CYCLE = np.roll(np.eye(3), 1, axis=1)
LAZY = (np.eye(3) + CYCLE) / 2
FORMS = pytest.mark.parametrize("form", [np.array, sparse.csr_array, sparse.coo_matrix, np.ndarray.tolist])


@FORMS
def test_the_directed_cycle_is_stationary_but_neither_reversible_nor_convergent(form):
    chain = hs.MarkovChain(form(CYCLE), states=[1, 2, 3])
    balance = chain.balance([1, 1, 1])
    assert balance.stationary and not balance.detailed and not chain.is_reversible
    assert balance.worst_pair == (1, 2) and balance.worst_flows == pytest.approx((1 / 3, 0))
    assert chain.is_irreducible and chain.period == 3
    assert_allclose(chain.stationary_laws, [[1 / 3] * 3])
    assert_allclose(np.sort(np.angle(chain.eigenvalues)), [-2 * np.pi / 3, 0, 2 * np.pi / 3])
    assert chain.absolute_gap == 0
    assert_allclose(chain.distance(1, 7), 2 / 3)
    assert chain.mixing_time() == chain.mixing_time(0.01) == chain.mixing_time(start=2) == math.inf
    assert chain.mixing_time(start=[1 / 3] * 3) == chain.mixing_time(0.7) == 0
    assert chain.asymptotic_variance([1, 0, 0]) == 0
    assert sparse.issparse(chain.matrix) == sparse.issparse(form(CYCLE))


def test_the_lazy_cycle_converges_without_being_reversible():
    chain = hs.MarkovChain(LAZY)
    assert not chain.is_reversible and chain.period == 1
    assert chain.balance().worst_flows == pytest.approx((1 / 6, 0))
    assert_allclose(chain.eigenvalues, [1, 0.25 + 0.25j * 3**0.5, 0.25 - 0.25j * 3**0.5])
    assert chain.absolute_gap == pytest.approx(1 / 2)
    assert_allclose(chain.distance(0, 10), 2 / 3 * 0.5 ** np.arange(11))
    assert (chain.mixing_time(), chain.mixing_time(0.01)) == (2, 7)
    assert chain.asymptotic_variance([1, 0, 0]) == pytest.approx(2 / 9)


def test_the_identity_is_reversible_for_any_law_and_never_mixes():
    chain = hs.MarkovChain(np.eye(3))
    assert_allclose(chain.stationary_laws, np.eye(3))
    assert chain.is_reversible and chain.balance([1, 5, 2]).detailed and not chain.is_irreducible
    assert [(list(each), each.closed) for each in chain.classes] == [([0], True), ([1], True), ([2], True)]
    assert_allclose(chain.eigenvalues, 1)
    assert chain.spectral_gap == chain.absolute_gap == 0
    assert_allclose(chain.distance(0, 3), 2 / 3)
    assert chain.mixing_time() == chain.mixing_time(0.01) == chain.asymptotic_variance([1, 0, 0]) == math.inf


def test_a_link_of_1e_minus_18_is_a_link():
    e = 1e-18
    chain = hs.MarkovChain([[0.5, 0.5, 0, 0], [0.5, 0.5 - e, e, 0], [0, 2 * e, 0.5 - 2 * e, 0.5], [0, 0, 0.5, 0.5]])
    assert chain.is_irreducible and chain.is_reversible
    assert_allclose(chain.stationary, [1 / 3, 1 / 3, 1 / 6, 1 / 6], rtol=1e-14)
    assert_allclose([chain.spectral_gap, chain.absolute_gap], 1.5e-18, rtol=1e-12)
    assert chain.mixing_time() == pytest.approx(math.log(8 / 3) / 1.5e-18, rel=1e-9)


def test_a_slow_one_way_cycle_is_not_reversible():
    chain = hs.MarkovChain((1 - 1e-12) * np.eye(3) + 1e-12 * CYCLE)
    assert_allclose(chain.stationary, 1 / 3, rtol=1e-14)
    assert not chain.is_reversible
    assert_allclose([chain.spectral_gap, chain.absolute_gap], 1.5e-12, rtol=1e-9)


@pytest.mark.parametrize("reverse", [False, True])
def test_the_planck_chain_reaches_below_the_smallest_float(reverse):
    up, down = np.full(999, math.exp(-1) / 2), np.full(999, 0.5)
    P = np.diag(up, 1) + np.diag(down, -1)
    P += np.diag(1 - P.sum(axis=1))
    order = slice(None, None, -1 if reverse else 1)
    chain = hs.MarkovChain(P[order, order])
    assert chain.stationary[order][0] == pytest.approx(0.6321205588, abs=1e-10)
    assert chain.log_stationary[order][999] == pytest.approx(-999.4586751, abs=1e-7)
    assert chain.spectral_gap == pytest.approx(0.0774120540, abs=1e-10)
    if not reverse:
        assert chain.mixing_time() == 3238


def test_two_closed_classes_and_a_transient_state():
    chain = hs.MarkovChain([[0, 0.25, 0, 0.75], [0, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
    assert_allclose(chain.stationary_laws, [[0, 0.5, 0.5, 0], [0, 0, 0, 1]])
    found = [(each.states, each.closed, each.period) for each in chain.classes]
    assert found == [((0,), False, 0), ((1, 2), True, 2), ((3,), True, 1)]
    with pytest.raises(InputError, match=r"2 closed classes.*\{1, 2\}; \{3\}"):
        _ = chain.stationary
    assert chain.hitting_times(3).tolist() == [math.inf, math.inf, math.inf, 0]
    assert chain.hitting_times([1, 3]).tolist() == [1, 0, 1, 0]
    assert chain.committor(1, 3).tolist() == [0.75, 0, 0, 1]


def test_a_periodic_chain_has_a_gap_but_no_absolute_gap():
    chain = hs.MarkovChain([[0, 1, 0], [0.5, 0, 0.5], [0, 1, 0]])
    assert_allclose(chain.stationary, [0.25, 0.5, 0.25])
    assert (chain.period, chain.absolute_gap, chain.mixing_time()) == (2, 0, math.inf)
    assert chain.spectral_gap == pytest.approx(1)


@pytest.fixture(scope="module")
def answers():
    return json.loads(reference("chains/answers.json").read_text())


def test_courtois(answers):
    chain = hs.MarkovChain.read(reference("chains/courtois.csv"))
    published = answers["courtois"]["published"]
    assert_allclose(chain.stationary, answers["courtois"]["computed_here"]["stationary"], rtol=1e-13)
    assert round(chain.stationary[6], 4) == published["stationary[6]"]
    assert round(chain.hitting_times(2)[0], 2) == published["mean_first_passage[0,2]"]
    assert round(chain.hitting_variances(2)[0]) == published["variance_first_passage[0,2]"]
    assert sum(each.closed for each in chain.classes) == published["ergodic_classes"]
    assert sum(len(each) for each in chain.classes if not each.closed) == published["transient_states"]


def test_the_land_of_oz(answers):
    chain = hs.MarkovChain.read(reference("chains/land_of_oz.csv"))
    published, law, P = answers["land_of_oz"]["published"], chain.stationary, chain.matrix
    assert_allclose(law, published["stationary"])
    means = np.column_stack([chain.hitting_times(j) for j in range(3)])
    variances = np.column_stack([chain.hitting_variances(j) for j in range(3)])
    # The published diagonals are for a return, which is one step and then a passage.
    assert_allclose(1 + P @ means, published["mean_first_passage"])
    assert_allclose(P @ (variances + means**2) - (P @ means) ** 2, published["variance_first_passage"])
    assert_allclose(75 * law * (1 + law @ means - means), published["fundamental_matrix_times_75"])


def test_credit_ratings_end_in_default():
    with pytest.warns(UserWarning, match="0.9998, which fits the printed digits"):
        chain = hs.MarkovChain.read(reference("chains/credit_jlt.csv"))
    assert chain.states.tolist() == list(range(8))
    assert [(each.states, each.closed) for each in chain.classes] == [(tuple(range(7)), False), ((7,), True)]
    Q = chain.matrix[:7, :7]
    assert_allclose(chain.hitting_times(7)[:7], np.linalg.solve(np.eye(7) - Q, np.ones(7)))
    assert chain.spectral_gap == chain.absolute_gap == pytest.approx(1 - np.linalg.eigvals(Q).real.max())


def test_fractions_stay_exact():
    third = Fraction(1, 3)
    chain = hs.MarkovChain([[third, 2 * third, 0], [0, 0.5, 0.5], [1, 0, 0]], states="abc")
    assert chain.stationary.tolist() == [third, Fraction(4, 9), Fraction(2, 9)]
    assert chain.balance().flows[0, 1] == Fraction(2, 9)
    assert chain.balance({"a": 3, "b": 4, "c": 2}).stationary and not chain.is_reversible
    assert not chain.balance([3, 4, 2 + Fraction(1, 10**30)]).stationary
    assert chain.jump_chain().stationary.tolist() == [third] * 3


def test_a_start_is_a_state_or_a_law_and_steps_may_be_listed():
    chain = hs.MarkovChain(LAZY, states=["a", "b", "c"])
    laws = chain.evolve("b", 40)
    assert_allclose(laws[:2], [[0, 1, 0], [0, 0.5, 0.5]])
    assert_allclose(chain.evolve({"b": 1}, [3, 17, 40]), laws[[3, 17, 40]])
    assert_allclose(chain.evolve([0, 1, 0], [10**30]), [[1 / 3] * 3])
    assert_allclose(chain.distance("a", 1, to="a"), [0, 0.5])


def test_the_gamblers_ruin():
    n, p = 400, 0.15
    P = np.diag(np.full(n, p), 1) + np.diag(np.full(n, 1 - p), -1)
    P[[0, n]] = np.eye(n + 1)[[0, n]]
    chain, odds, k = hs.MarkovChain(P), (1 - p) / p, np.arange(n + 1)
    wins = (odds**k - 1) / (odds**n - 1)
    assert wins[1] < 1e-300
    assert_allclose(chain.committor(0, n), wins, rtol=1e-12)
    assert_allclose(chain.hitting_times(lambda x: x in (0, n)), (k - n * wins) / (1 - 2 * p), rtol=1e-12)


def test_simulated_paths_follow_the_matrix():
    rng = np.random.default_rng(0)
    P = rng.dirichlet(np.ones(5), 5) * (1 - np.eye(5)[::-1])
    chain = hs.MarkovChain(P / P.sum(axis=1, keepdims=True))
    paths = chain.simulate(2000, walkers=200, seed=1)
    flows = chain.balance().flows
    for x, y in np.ndindex(5, 5):
        assert_mean((paths[:, :-1] == x) & (paths[:, 1:] == y), flows[x, y])
    assert np.array_equal(paths, chain.simulate(2000, walkers=200, seed=1))
    assert hs.MarkovChain(CYCLE, "abc").simulate(4, "b").tolist() == list("bcabc")


def test_a_chain_owns_its_numbers_and_can_be_pickled():
    P = LAZY.copy()
    chain = hs.MarkovChain(P)
    P[:] = 0
    chain.stationary[:] = 0
    copy = pickle.loads(pickle.dumps(chain))
    assert_allclose(copy.matrix, LAZY)
    assert_allclose(copy.stationary, 1 / 3)


def test_a_data_frame_brings_its_labels():
    frame = pandas.DataFrame([[0.25, 0.75], [0, 1]], index=["a", "b"], columns=["b", "a"])
    chain = hs.MarkovChain(frame)
    assert chain.states == ["a", "b"] and chain.stationary == pytest.approx([0.8, 0.2])


def test_one_state():
    chain = hs.MarkovChain([[1]])
    assert (chain.period, chain.spectral_gap, chain.absolute_gap, chain.mixing_time()) == (1, 1, 1, 0)
    assert chain.is_reversible and chain.asymptotic_variance([3]) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0.5, 0.5]],), "square"),
        (([[1], [0.5, 0.5]],), "differ in length"),
        (([[0.5, 0.4], [0, 1]], "ab"), "Row 'a' sums to 0.9,"),
        (([[0.9, 0.5], [0.1, 0.5]],), "columns=True"),
        (([[1, 0], [1.5, -0.5]],), "Row 1 has the entry -0.5"),
        (([[np.nan, 1], [0, 1]],), "entry nan"),
        (([[1j, 0], [0, 1]],), "real numbers"),
        ((np.eye(2), "abc"), "2 rows, but 3 states"),
        ((np.eye(2), ["a", "a"]), "'a' is listed more than once"),
    ],
)
def test_a_bad_matrix_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        hs.MarkovChain(*arguments)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda chain: chain.evolve("z", 3), "'z' is not one of the states 'a', 'b', 'c'"),
        (lambda chain: chain.evolve([0.5, 0.2, 0.2], 3), "sums to 0.9"),
        (lambda chain: chain.distance("a", -1), "whole number"),
        (lambda chain: chain.mixing_time(0), "eps"),
        (lambda chain: chain.autocorrelation_time([1, 2]), "each of the 3 states"),
        (lambda chain: chain.autocorrelation_time([0.1, 0.1, 0.1]), "constant"),
        (lambda chain: chain.balance([1, -1, 1]), "not negative"),
        (lambda chain: chain.committor("a", ["a", "b"]), "overlap"),
        (lambda chain: chain.hitting_times([]), "no state"),
        (lambda chain: chain.step_moments(), "labels"),
    ],
)
def test_a_bad_question_is_refused(ask, message):
    with pytest.raises(InputError, match=message):
        ask(hs.MarkovChain(LAZY, "abc"))


def test_a_result_that_cannot_fit_is_refused_with_its_size():
    with pytest.raises(TooLargeError, match="24.0 TB"):
        hs.MarkovChain(LAZY).evolve(0, 10**12)
    with pytest.raises(TooLargeError, match="12.0 TB"):
        hs.MarkovChain(LAZY).simulate(10**12)
