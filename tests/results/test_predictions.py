"""Derived arrays, and what other tools make of a run."""

import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import stats
from series import ar1, metropolis, run_of

import hastings as hs
from hastings import params
from hastings.results import derive, draws
from hastings.results.facts import Parameter

WALK = metropolis(lambda x: -x * x / 2, lambda rng, x: x + 3 * rng.normal(size=len(x)), np.zeros(16), 500)
GRID = np.linspace(0, 1, 30)


@pytest.mark.parametrize("large", [False, True])
def test_a_derived_array_reads_as_an_array_however_it_is_held(large, monkeypatch):
    if large:
        monkeypatch.setattr(derive, "WORTH_COMPILING", 0)
        monkeypatch.setattr(draws, "WRITTEN_OUT", 0)
    run, expected = run_of({"a": WALK}), np.exp(WALK[..., None] * GRID).reshape(16, 500, 5, 6)
    found = run.derive("map", lambda x: np.exp(x[0] * GRID).reshape(5, 6))
    np.testing.assert_allclose(found, expected)
    np.testing.assert_allclose(found[3, ::7, [1, 4], -1], expected[3, ::7, [1, 4], -1])
    np.testing.assert_allclose(2 * found - 1, 2 * expected - 1)
    np.testing.assert_allclose(np.mean(found, axis=(0, 1)), expected.mean(axis=(0, 1)))
    np.testing.assert_allclose(found.mean(1), expected.mean(1))
    np.testing.assert_allclose(pickle.loads(pickle.dumps(run))["map[2,3]"], expected[..., 2, 3])
    assert list(run.summary()) == ["a"] and "run.summary('map')" in repr(run)
    assert run.summary("map")["map[4,5]"].mean == pytest.approx(expected[..., 4, 5].mean())
    run.derive("map", lambda x: (x[0], 2 * x[0]))
    assert list(run.summary()) == ["a", "map[0]", "map[1]"] and "map[2,3]" not in run


def test_memory_and_calls_do_not_grow_with_repeats_of_a_state():
    grid, calls = np.linspace(0, 1, 2000), []
    run = run_of({"a": WALK[:4, :100].repeat(200, axis=1)})
    tracemalloc.start()
    curve = run.derive("curve", lambda x: calls.append(1) or x[0] * grid)
    means = curve.mean(axis=(0, 1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert curve.shape == (4, 20_000, 2000) and len(calls) < 500
    assert peak < 8 * curve.size / 50
    np.testing.assert_allclose(means, WALK[:4, :100].mean() * grid)


def test_the_quantiles_that_physicists_quote():
    found = run_of({"a": WALK}).summary()["a"]
    assert [found.q16, found.q84] == pytest.approx(np.quantile(WALK, [0.16, 0.84]))


def test_pandas_gets_a_row_for_each_draw_and_for_each_quantity():
    pytest.importorskip("pandas")
    run = run_of({"draw": WALK, Parameter("side", "label", ("left", "right")): WALK > 0}, -WALK)
    frame = run.to_pandas()
    assert list(frame) == ["draw", "side", "log_density"] and frame.index.names == ["walker", "draw_"]
    np.testing.assert_array_equal(frame.loc[3]["draw"], WALK[3])
    np.testing.assert_array_equal(frame["side"] == "right", frame["log_density"] < 0)
    table = run.summary().to_pandas()
    assert list(table.index) == run.names and table.loc["draw", "q84"] == run.summary()["draw"].q84


def test_getdist_gets_the_chains_their_limits_and_names_that_it_allows():
    pytest.importorskip("getdist")
    from matplotlib.mathtext import MathTextParser

    limits = {"limits": {"a b*": [0.0, np.inf]}}
    run = run_of({"a b*": np.abs(WALK), "a_b_": ar1(16, 500)}, -(WALK**2), extras=limits)
    run.derive("50% of ${x^", lambda x: x[0] / 2)
    samples = run.to_getdist()
    assert samples.getParamNames().list()[:2] == ["a_b_", "a_b__"] and len(samples.getSeparateChains()) == 16
    assert [each.isDerived for each in samples.getParamNames().names] == [False, False, True]
    np.testing.assert_allclose(samples.getMeans(), [each.mean for each in run.summary().values()])
    np.testing.assert_allclose(samples.loglikes, (WALK**2).ravel())
    assert samples.get1DDensity("a_b_").Prob(1e-6) > 0.85  # it would be a half without the limit
    for each in samples.getParamNames().names:
        MathTextParser("path").parse(f"${each.label}$")


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_loo_equals_the_exact_leave_one_out_value():
    """For y ~ N(mu, 1) and mu ~ N(0, 3²), each datum is normal given the rest."""
    arviz, y = pytest.importorskip("arviz"), np.random.default_rng(0).normal(1, 1, 30)
    variance = 1 / (len(y) - 1 + 1 / 9)
    exact = stats.norm.logpdf(y, variance * (y.sum() - y), np.sqrt(1 + variance))

    def pointwise(p):
        return -0.5 * (y - p["mu"]) ** 2 - 0.5 * np.log(2 * np.pi)

    run = hs.sample(lambda p: np.sum(pointwise(p)), {"mu": params.Real(prior=stats.norm(0, 3))}, ess=20_000, seed=1)
    terms = run.derive("y", pointwise)
    data = run.to_arviz(log_likelihood="y")
    assert list(data["posterior"].data_vars) == ["mu"]
    loo = arviz.loo(data, pointwise=True)
    found = np.asarray(loo.elpd_i if hasattr(loo, "elpd_i") else loo.loo_i)
    # Each is -log of the mean of 1/p, and the walkers give independent estimates of it.
    by_walker = -np.log(np.exp(-terms).mean(axis=1))
    assert (np.abs(found - exact) < 4.5 * stats.sem(by_walker)).all()
    assert abs(found.sum() - exact.sum()) < 4.5 * stats.sem(by_walker.sum(axis=1)) < 0.1
    with pytest.raises(hs.HastingsError, match="derived or observed"):
        run.to_arviz(log_likelihood="mu")
