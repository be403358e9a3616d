"""The numbers: R-hat, effective sample sizes, errors and ranks."""

import numpy as np
import pytest
from scipy import stats
from series import ar1

import hastings as hs
from hastings.diagnostics import diagnose, ess_bulk, ess_tail, mcse_mean, rhat
from hastings.diagnostics.autocorrelation import mixing, split
from hastings.diagnostics.ranks import normal_scores, workspace

CHAINS = {
    "odd length": ar1(4, 1001, 0.9),
    "ten draws": ar1(3, 10),
    "antithetic": ar1(32, 400, -0.5),
    "slow": ar1(4, 3000, 0.995),
    "long": ar1(8, 6000),
    "ties": np.round(2 * ar1(8, 500, 0.7)),
    "skewed": np.exp(ar1(8, 500) / 2),
    "apart": ar1(4, 500) + np.arange(4)[:, None],
    "unequal spread": ar1(4, 500) * np.array([1, 1, 1, 2])[:, None],
}


@pytest.mark.parametrize("name", CHAINS)
def test_agrees_with_arviz(name):
    arviz, x = pytest.importorskip("arviz_stats.base").array_stats, CHAINS[name]
    assert rhat(x) == pytest.approx(arviz.rhat(x), rel=1e-6)
    assert ess_bulk(x) == pytest.approx(arviz.ess(x, method="bulk"), rel=1e-6)
    assert ess_tail(x) == pytest.approx(arviz.ess(x, method="tail", prob=(0.05, 0.95)), rel=1e-6)
    assert mcse_mean(x) == pytest.approx(arviz.mcse(x), rel=1e-6)


def test_the_errors_match_the_scatter_of_repeated_runs():
    found = [diagnose(ar1(8, 300, 0.7, seed)).estimates["x"] for seed in range(200)]
    for figure in ("mean", "sd"):
        ratio = np.std([one[figure] for one in found]) / np.mean([one[f"mcse_{figure}"] for one in found])
        assert abs(ratio - 1) < 4.5 / np.sqrt(2 * len(found))


@pytest.mark.parametrize(
    ("draws", "reason"),
    [
        (np.ones((4, 100)), "constant"),
        (np.arange(4.0)[:, None] * np.ones(100), "constant"),
        (ar1(4, 3), "too few"),
        (np.empty((4, 0)), "too few"),
        (np.where(np.arange(100) == 7, np.nan, ar1(4, 100)), "not finite"),
        (np.where(np.arange(100) == 7, np.inf, ar1(4, 100)), "not finite"),
    ],
)
def test_unusable_draws_give_nan_with_the_reason_and_fail(draws, reason):
    for figure in (rhat, ess_bulk, ess_tail, mcse_mean):
        with pytest.warns(hs.ConvergenceWarning, match=reason):
            assert np.isnan(figure(draws))
    assert not diagnose(draws).converged
    assert reason in diagnose(draws).problems[0]


@pytest.mark.parametrize(("scale", "offset"), [(1e-20, 0), (1e-250, 0), (1e100, 0), (1, 1e9)])
def test_the_scale_does_not_matter(scale, offset):
    x = ar1(4, 25_000, 0.9)
    assert ess_bulk(x) == pytest.approx(x.size / 19, rel=0.2)  # its own error is about 4%
    assert ess_bulk(x * scale + offset) == pytest.approx(ess_bulk(x), rel=1e-6)
    assert mcse_mean(x * scale + offset) / scale == pytest.approx(mcse_mean(x), rel=1e-6)
    assert diagnose(x * scale + offset).converged


@pytest.mark.parametrize("draws", [4, 7, 9])
def test_a_few_draws_that_hardly_differ_count_as_about_one(draws):
    assert 1000 < ess_bulk(ar1(1000, draws, 0.999)) < 2100  # each half counts as a chain


def test_a_single_rising_chain():
    x = np.arange(1.0, 101)
    assert rhat(x) == pytest.approx(2.1313, abs=5e-5)
    assert mixing(split(x[:, None].copy())).rhat == pytest.approx(2.6196, abs=5e-5)
    assert not diagnose(x).converged


@pytest.mark.parametrize(
    "values",
    [
        ar1(1, 5000)[0],
        np.round(ar1(1, 5000)[0]),
        np.append(1 + 1e-14 * ar1(1, 5000), 1e6),  # they differ in the bits that the fast sort gives to the index
        np.append(1 + 1e-7 * ar1(1, 5000), 1e3),
        np.array([1.7e308, 0.0, -0.0, 5e-324, -5e-324, -1.7e308]),
    ],
)
def test_normal_scores_are_those_of_the_mean_ranks(values):
    scores, ascending = normal_scores(values, workspace(len(values)))
    np.testing.assert_array_equal(ascending, np.sort(values))
    np.testing.assert_allclose(
        scores, stats.norm.ppf((stats.rankdata(values) - 3 / 8) / (len(values) + 1 / 4)), atol=1e-6
    )


def test_the_input_is_left_alone():
    x = np.asfortranarray(ar1(4, 100))
    diagnose(x)
    np.testing.assert_array_equal(x, ar1(4, 100))


@pytest.mark.parametrize("draws", [np.zeros((2, 2, 2, 2)), [["a", "b"]], np.zeros((0, 5))])
def test_what_is_not_draws_is_refused(draws):
    with pytest.raises(hs.HastingsError, match="shape"):
        diagnose(draws)


LONG = ar1(32, 4001, 0.7)


@pytest.mark.parametrize(
    "x",
    [
        LONG,
        np.tan(np.pi * stats.norm.cdf(LONG) - np.pi / 2),
        np.round(LONG),
        np.maximum(LONG, 0),
        1e-3 * LONG + 1e3 * (ar1(32, 4001, seed=1) > 0),
        LONG * np.where(np.arange(32) % 8, 1, 1.5)[:, None],
        ar1(1, 140_000, 0.99),
    ],
    ids=["normal", "cauchy", "whole numbers", "an atom", "two narrow modes", "unequal spread", "one slow walker"],
)
def test_binned_ranks_give_the_figures_of_exact_ones(x, monkeypatch):
    x = np.tile(x, (2, 1))  # long enough for the distances' bins to come from a sample
    binned = diagnose(x)
    monkeypatch.setattr("hastings.diagnostics.ranks.MOST_RANKED", x.size)
    exact = diagnose(x)
    assert binned.converged == exact.converged
    assert binned.estimates["x"].ess_bulk == pytest.approx(exact.estimates["x"].ess_bulk, rel=1e-3)
    assert binned.estimates["x"].r_hat == pytest.approx(exact.estimates["x"].r_hat, abs=1e-4)
