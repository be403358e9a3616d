"""Textbook chains, against closed forms and tabulated values. A quoted figure is checked to its last digit."""

import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse, stats

import hastings as hs
from hastings import moves, proposals, targets


def assert_digits(value, quoted, units=0.5):
    """Values from a discretised kernel are quoted to two units in the last digit."""
    assert abs(value - float(quoted)) <= units * 10.0 ** Decimal(quoted).as_tuple().exponent * (1 + 1e-6), value


def fractions(text):
    rows = [[Fraction(cell) for cell in row.split()] for row in text.split(";")]
    return rows if len(rows) > 1 else rows[0]


def cells(low, high, count):
    return low + (high - low) * (np.arange(count) + 0.5) / count


def extrapolated(figures, count):
    """The error of a mesh falls as the square of its width."""
    return (4 * np.array(figures(2 * count)) - np.array(figures(count))) / 3


def moments(chain):
    mean = chain.stationary @ chain.states
    return mean, chain.stationary @ (chain.states - mean) ** 2


def three_states(rule):
    table = proposals.Table(fractions("0 1/2 1/2; 1/2 0 1/2; 1/2 1/2 0"), states=["A", "B", "C"])
    weights = targets.Weights(fractions("1/5 1/2 3/10"))
    return hs.transition_matrix(weights, ["A", "B", "C"], move=moves.Metropolis(table, rule=rule))


@pytest.mark.parametrize(
    ("rule", "matrix", "flows", "variances", "times", "acceptance", "jumps"),
    [
        ("metropolis", "0 1/2 1/2; 1/5 1/2 3/10; 1/3 1/2 1/6", "1/10 1/10 3/20", "1/10 1/4 3/20", "5/8 1 5/7", "7/10",
         "2/7 5/14 5/14"),
        ("barker", "12/35 5/14 3/10; 1/7 75/112 3/16; 1/5 5/16 39/80", "1/14 3/50 3/32", "36/155 63/124 231/620",
         "45/31 63/31 55/31", "1261/2800", "368/1261 925/2522 861/2522"),
    ],
)  # fmt: skip
def test_three_states(rule, matrix, flows, variances, times, acceptance, jumps):
    chain = three_states(rule)
    assert chain.matrix.tolist() == fractions(matrix)
    assert chain.stationary.tolist() == fractions("1/5 1/2 3/10")
    balance = chain.balance()
    assert balance.detailed and balance.stationary
    assert balance.flows[[0, 0, 1], [1, 2, 2]].tolist() == balance.flows[[1, 2, 2], [0, 0, 1]].tolist()
    assert balance.flows[[0, 0, 1], [1, 2, 2]].tolist() == fractions(flows)
    assert_allclose([chain.asymptotic_variance(f) for f in np.eye(3)], np.array(fractions(variances), float))
    assert_allclose([chain.autocorrelation_time(f) for f in np.eye(3)], np.array(fractions(times), float))
    assert chain.acceptance_rate == Fraction(acceptance)
    assert chain.jump_chain().stationary.tolist() == fractions(jumps)
    assert [chain.mixing_time(eps, start) for start in (None, "A") for eps in (0.25, 0.01)] == [1, 4, 1, 4]


def test_how_three_states_converge():
    chain, t = three_states("metropolis"), np.arange(1, 6)
    assert_allclose(chain.eigenvalues, [1, 0, -1 / 3], atol=1e-15)
    assert_allclose([chain.spectral_gap, chain.absolute_gap], [1, 2 / 3])
    assert_allclose(chain.distance("A", 5), [4 / 5, *(3.0 ** (1 - t) / 5)])
    assert_allclose(chain.distance("B", 5)[1:], 0, atol=1e-15)
    assert_allclose(chain.distance("C", 5)[1:], 2 / 15 * 3.0 ** (1 - t))
    chain, root = three_states("barker"), math.sqrt(7) / 28
    assert_allclose(chain.eigenvalues, [1, 1 / 4 + root, 1 / 4 - root])
    assert_allclose([chain.spectral_gap, chain.absolute_gap], 3 / 4 - root)
    assert_allclose(chain.distance("A", 5), [4 / 5, 1 / 7, 5 / 112, 0.0146684, 0.0049426, 0.0016855], atol=5e-8)


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(
    ("term", "leave", "flow", "law"),
    [("include", "1/4", "1/5", "1/5"), ("omit", "1/8", "1/10", "1/9"), ("invert", "1/16", "1/20", "1/17")],
)
def test_two_states(term, leave, flow, law, exact):
    leave, flow, law = map(Fraction, (leave, flow, law))
    weights = targets.Weights(fractions("4/5 1/5") if exact else [0.8, 0.2])
    chain = hs.transition_matrix(weights, [0, 1], move=proposals.Table([[0.5, 0.5], [1, 0]]), hastings_term=term)
    balance = chain.balance()
    found = [*chain.matrix.flat, *chain.stationary, balance.flows[0, 1], balance.flows[1, 0]]
    expected = [1 - leave, leave, 1, 0, 1 - law, law, flow, Fraction(1, 5)]
    assert found == (expected if exact else pytest.approx(expected))
    assert_allclose(chain.eigenvalues, [1, -float(leave)])
    assert chain.is_reversible and balance.detailed == balance.stationary == (term == "include")
    if term == "include":
        assert_allclose([chain.autocorrelation_time([0, 1]), chain.asymptotic_variance([0, 1])], [3 / 5, 12 / 125])
        assert [*chain.jump_chain().stationary, chain.acceptance_rate] == pytest.approx([1 / 2, 1 / 2, 4 / 5])


def test_a_cycle_as_a_proposal_gives_the_identity():
    chain = hs.transition_matrix(lambda x: 0.0, range(3), move=proposals.Table(np.roll(np.eye(3), 1, axis=1)))
    assert chain.matrix.diagonal().tolist() == [1, 1, 1] and len(chain.classes) == 3 and chain.acceptance_rate == 0


def lattice(spacing):
    x = np.linspace(-8, 8, round(16 / spacing) + 1)
    return hs.transition_matrix(lambda x: -x * x / 2, x, move=proposals.Lattice(spacing))


def test_the_lattice_gaussian():
    chain = lattice(0.1)
    first, second = chain.step_moments()
    assert sparse.issparse(chain.matrix) and chain.matrix.nnz == 3 * 161 - 2 and chain.period == 1
    assert_digits(2 * chain.matrix[90, 91], "0.9003245226")
    assert_digits(first[90], "-0.00498377387")
    assert_digits(second[90], "0.00950162261")
    assert_allclose([first[80], second[80]], [0, 0.01 * math.exp(-0.005)], atol=1e-15)
    assert_digits(chain.spectral_gap, "0.004794278726")
    assert_digits(1 / chain.spectral_gap, "208.58195")
    assert_digits(chain.autocorrelation_time(chain.states), "415.98486")
    assert_digits(chain.acceptance_rate, "0.9601057720")
    assert_digits(chain.eigenvalues[-1], "-0.9603537")
    assert chain.acceptance_rate == pytest.approx(1 - chain.stationary[80], rel=1e-12)
    for spacing, gap in [(0.2, "0.01831071762"), (0.05, "0.001224663092"), (0.025, "0.0003093576934")]:
        assert_digits(lattice(spacing).spectral_gap, gap)


@pytest.mark.parametrize("spacing", [1e-1, 1e-2, 1e-3, 1.6e-4])
def test_the_lattice_tends_to_fokker_planck(spacing):
    chain = lattice(spacing)
    near, moments = np.abs(chain.states) <= 2, chain.step_moments()
    assert_allclose(moments.drift[near] / spacing**2, -chain.states[near] / 2, rtol=0, atol=spacing)
    assert_allclose(moments.diffusion[near] / spacing**2, 1 / 2, rtol=0, atol=0.6 * spacing)
    assert_allclose(chain.spectral_gap, spacing**2 / 2 * (1 - spacing / math.sqrt(2 * math.pi)), rtol=spacing**2)


@pytest.mark.parametrize(
    ("q", "mean", "gap", "time", "faulty_zero", "faulty_mean"),
    [
        (0.1, "0.11111111", "0.2337722", "4.43209877", "0.81818182", "0.20202020"),
        (1 / math.e, "0.5819767", "0.0774091", "12.693296", "0.4621172", "0.8509181"),
        (0.5, "1.00000000", "0.0428932", "23.0000000", "0.33333333", "1.33333333"),
        (0.9, "9.00000000", "0.00131670", "759.000000", "0.05263158", "9.47368421"),
    ],
)
def test_the_planck_mode(q, mean, gap, time, faulty_zero, faulty_mean):
    top, mode = 400, targets.PlanckMode(-math.log(q))
    chain = hs.transition_matrix(mode, range(top + 1), move=proposals.Lattice())
    assert_allclose(chain.matrix[:2, :3].toarray(), [[1 - q / 2, q / 2, 0], [1 / 2, (1 - q) / 2, q / 2]])
    assert_digits(moments(chain)[0], mean)
    assert_digits(chain.autocorrelation_time(lambda n: n), time)
    assert_allclose([moments(chain)[1], chain.acceptance_rate], [q / (1 - q) ** 2, q])
    assert_allclose(chain.spectral_gap, (1 + q) / 2 - math.sqrt(q) * math.cos(math.pi / (top + 1)), rtol=1e-11)
    long = hs.transition_matrix(lambda n: n * math.log(q), range(60_000), move=proposals.Lattice())
    assert_digits(long.spectral_gap, gap)

    Q = (np.eye(top + 1, k=1) + np.eye(top + 1, k=-1)) / 2
    Q[0, 1], Q[top, top] = 1, 1 / 2
    faulty = hs.transition_matrix(mode, range(top + 1), move=proposals.Table(Q), hastings_term="omit")
    assert_digits(faulty.stationary[0], faulty_zero)
    assert_digits(moments(faulty)[0], faulty_mean)
    mended = hs.transition_matrix(mode, range(top + 1), move=proposals.Table(Q))
    assert_allclose(mended.matrix.toarray(), chain.matrix.toarray())


def cauchy(half_width, move):
    return hs.transition_matrix(lambda x: -math.log1p(x * x), cells(-half_width, half_width, 8 * half_width), move=move)


@pytest.mark.parametrize(
    ("move", "gaps"),
    [
        (proposals.Gaussian(1), "0.032754 0.010080 0.0027926 0.00073408 0.00018811"),
        (proposals.Gaussian(2.5), "0.12924 0.048558 0.015210 0.0042749 0.0011343"),
        (proposals.Student(1, df=1), "0.099907 0.053759 0.028037 0.014360 0.0072774"),
        (proposals.Independent(stats.cauchy(0, 2)), "0.47374 0.48975 0.49779 0.50181 0.50382"),
    ],
)
def test_the_gaps_of_the_cauchy_chain(move, gaps):
    for half_width, gap in zip((10, 20, 40, 80, 160), gaps.split(), strict=True):
        assert_digits(cauchy(half_width, move).spectral_gap, gap)


def test_the_cauchy_gap_falls_as_the_square_of_the_width():
    for half_width in (80, 160):
        gap = cauchy(half_width, proposals.Gaussian(1)).spectral_gap
        assert gap * 2 * half_width**2 / math.pi**2 == pytest.approx(1, abs=4.5 / half_width)


@pytest.mark.parametrize(("half_width", "gap"), [(10, "0.0159"), (20, "2.5e-12")])
def test_an_independence_sampler_with_light_tails(half_width, gap):
    """The gap is inf q/π, which is at the very edge: a thin cell there finds it."""
    x = cells(-half_width, half_width, 400)
    x = np.concatenate([x, [-half_width + 1e-6, -half_width + 2e-6]])
    move = proposals.Independent(stats.norm(0, 2.5))
    chain = hs.transition_matrix(targets.Cauchy(), x, move=move, bounds=(-half_width, half_width))
    assert_digits(chain.spectral_gap, gap)


def gumbel(move, count, high=24, **options):
    return hs.transition_matrix(lambda x: -x - math.exp(-x), cells(-4, high, count), move=move, **options)


@pytest.mark.parametrize(
    ("move", "time", "acceptance"),
    [
        (proposals.TwoSidedExponential(2, 1), "12.365", "0.5279"),
        (proposals.TwoSidedExponential(2, 1, 2 / 3), "18.083", "0.4985"),
        (proposals.TwoSidedExponential(1, 2), "8.407", None),
        (proposals.TwoSidedExponential(1.5, 1.5), "8.818", None),
        (proposals.TwoSidedExponential(2.91, 2.91), "7.041", None),
        (proposals.TwoSidedExponential(2.71, 2.95), "7.036", None),
        (proposals.TwoSidedExponential(1.97, 3.45, 1.97 / 5.42), "6.166", None),
        (proposals.TwoSidedExponential(2.31, 3.22, 0.34), "6.072", None),
        (proposals.Gaussian(3.24), "5.866", None),
    ],
)
def test_the_gumbel_target(move, time, acceptance):
    def figures(count):
        chain = gumbel(move, count)
        return chain.autocorrelation_time(chain.states), chain.acceptance_rate, *moments(chain)

    found = extrapolated(figures, 400)
    assert_digits(found[0], time, 2)
    assert_allclose(found[2:], [np.euler_gamma, math.pi**2 / 6], rtol=1e-6)
    if acceptance:
        assert_digits(found[1], acceptance, 2)


@pytest.mark.parametrize(("p_up", "mean", "variance"), [(1 / 2, "0.6772", "1.9937"), (2 / 3, "1.9635", "4.9348")])
def test_the_gumbel_target_with_no_hastings_term(p_up, mean, variance):
    move = proposals.TwoSidedExponential(2, 1, p_up)
    found = extrapolated(lambda count: moments(gumbel(move, count, high=40, hastings_term="omit")), 400)
    assert_digits(found[0], mean, 2)
    assert_digits(found[1], variance, 2)


def accepted_by(Q, log_ratio):
    """A chain whose accept rule is not the right one for its proposal, which the library will not build."""
    P = Q * np.exp(np.minimum(log_ratio, 0))
    np.fill_diagonal(P, 0)
    return P + np.diag(1 - P.sum(axis=1))


@pytest.mark.parametrize(
    ("drawn", "scored", "mean", "variance"), [(1 / 2, 2 / 3, "-0.0559", "1.0139"), (2 / 3, 1 / 2, "1.9155", "4.735")]
)
def test_the_gumbel_target_when_draw_and_density_disagree(drawn, scored, mean, variance):
    def figures(count):
        x = cells(-4, 40, count)
        d, log_target = x - x[:, None], -x - np.exp(-x)
        q, believed = (np.where(d > 0, p / 2 * np.exp(-d / 2), (1 - p) * np.exp(d)) for p in (drawn, scored))
        P = accepted_by(q * 44 / count, log_target - log_target[:, None] + np.log(believed.T / believed))
        return moments(hs.MarkovChain(P, x))

    found = extrapolated(figures, 400)
    assert_digits(found[0], mean, 2)
    assert_digits(found[1], variance, 2)


@pytest.mark.parametrize(("term", "shape"), [("include", 3), ("omit", 2), ("invert", 1)])
def test_the_log_normal_step(term, shape):
    x = np.geomspace(1e-6, 40, 600)
    chain = hs.transition_matrix(lambda x: 2 * math.log(x) - x, x, move=proposals.LogNormal(0.5), hastings_term=term)
    assert_allclose(moments(chain), shape, rtol=1e-5)


@pytest.mark.parametrize(
    ("step", "boundary", "term", "variance", "acceptance", "time"),
    [
        (proposals.Uniform, "reject", "include", 1 / 12, "0.75000", "5.463"),
        (proposals.Gaussian, "reject", "include", 1 / 12, "0.6095484", "4.068"),
        (proposals.Uniform, "reflect", "include", 1 / 12, "1.0000000", "4.449"),
        (proposals.Gaussian, "reflect", "include", 1 / 12, "1.0000000", "1.810"),
        (proposals.Uniform, "wrap", "include", 1 / 12, "1.0000000", "1.0000000"),
        (proposals.Gaussian, "wrap", "include", 1 / 12, "1.0000000", "1.009"),
        (proposals.Uniform, "redraw", "omit", 5 / 72, "1.0000000", "3.000"),
        (proposals.Gaussian, "redraw", "omit", 0.07567225, "1.0000", "1.789"),
        (proposals.Uniform, "redraw", "include", 1 / 12, "0.8876", "4.755"),
        (proposals.Gaussian, "redraw", "include", 1 / 12, "0.9433", "2.228"),
        (proposals.Uniform, "redraw", "invert", 2 / 35, "0.8929", "2.881"),
        (proposals.Gaussian, "redraw", "invert", "0.06861", "0.9465", "1.822"),
    ],
)
def test_the_boundary_rules(step, boundary, term, variance, acceptance, time):
    def figures(count):
        move = step(0.5, boundary=boundary)
        chain = hs.transition_matrix(lambda x: 0.0, cells(0, 1, count), move=move, bounds=(0, 1), hastings_term=term)
        return *moments(chain), chain.acceptance_rate, chain.autocorrelation_time(chain.states)

    found = extrapolated(figures, 100)
    for value, quoted in zip(found, ("0.50000000", variance, acceptance, time), strict=True):
        assert_digits(value, quoted if isinstance(quoted, str) else f"{quoted:.8f}", 2)


@pytest.mark.parametrize(
    ("step", "atom", "variance"), [(stats.uniform(-0.5, 1), "0.157", "0.1284"), (stats.norm(0, 0.5), "0.224", "0.1549")]
)
def test_clamping_to_the_edge(step, atom, variance):
    x, edges = np.r_[0, cells(0, 1, 400), 1], np.r_[-np.inf, np.linspace(0, 1, 401), np.inf]
    chain = hs.MarkovChain(np.diff(step.cdf(edges - x[:, None]), axis=1), x)
    assert_digits(chain.stationary[0], atom, 2)
    assert_digits(moments(chain)[1], variance, 2)


def mirrored(x):
    return np.array([2 * k + sign * x for k in (-1, 0, 1) for sign in (1, -1)])


def test_reflecting_a_lopsided_step_with_no_correction():
    x = cells(0, 1, 200)
    Q = stats.norm(0.1, 0.3).pdf(mirrored(x)[:, None, :] - x[:, None]).sum(axis=0)
    mean, variance = moments(hs.MarkovChain(Q / Q.sum(axis=1, keepdims=True), x))
    assert_digits(mean, "0.6286", 2)
    assert_digits(variance, "0.0699", 2)


def test_reflecting_a_correlated_step_with_no_correction():
    def correlation(count):
        x = cells(0, 1, count)
        a = (mirrored(x)[:, None, :] - x[:, None]) / 0.3
        Q = sum(
            np.exp(-(u**2 - 1.8 * u * v + v**2) / 0.38) for u in a[:, :, None, :, None] for v in a[:, None, :, None]
        )
        Q = Q.reshape(count**2, -1)
        law = hs.MarkovChain(Q / Q.sum(axis=1, keepdims=True)).stationary.reshape(count, count)
        return (x - 0.5) @ law @ (x - 0.5) / x.var()

    assert_digits(extrapolated(correlation, 12), "0.692", 2)


def normal_figures(step, count):
    chain = hs.transition_matrix(lambda x: -x * x / 2, cells(-7, 7, count), move=proposals.Gaussian(step))
    return chain.acceptance_rate, chain.autocorrelation_time(chain.states), chain.autocorrelation_time(chain.states**2)


@pytest.mark.parametrize(
    ("step", "time", "time_of_square"),
    [
        (0.1574034, "179.21", "98.31"),
        (1, "8.300", "6.418"),
        (2, "4.564", "4.565"),
        (2.38, "4.399", "4.680"),
        (2.459, "4.3945", "4.725"),
        (4.8284271, "6.042", "7.368"),
        (5.1939145, "6.418", "7.868"),
        (25.4124095, "30.886", "38.56"),
    ],
)
def test_tuning_the_step(step, time, time_of_square):
    found = extrapolated(lambda count: normal_figures(step, count), 280)
    assert found[0] == pytest.approx(2 / math.pi * math.atan(2 / step), abs=1e-6)
    assert_digits(found[1], time, 2)
    assert_digits(found[2], time_of_square, 2)


def test_the_best_step():
    best = optimize.minimize_scalar(lambda step: normal_figures(step, 280)[1], bounds=(1, 5))
    assert_digits(best.x, "2.459", 2)
