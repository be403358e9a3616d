"""The size and the shape of a step."""

import numpy as np
import pytest
from scipy import stats

from hastings.adaptation.adapter import PilotRun, Window
from hastings.adaptation.scales import BEST_SIZE, MOST_CHANGE, ScaleAdapter
from hastings.proposals import Gaussian
from hastings.proposals.base import Tunable


def adapter_for(size, barker=False, **tunable):
    return ScaleAdapter.of(Tunable(None, **tunable), tuple(range(size)), barker)


def tally(rate):
    return np.array([[10**9, round(10**9 * rate)]])


def window_of(covariance, n=20_000):
    draws = np.random.default_rng(1).multivariate_normal(np.zeros(len(covariance)), covariance, n)
    return Window(draws, np.arange(n) % 32, n)


@pytest.mark.parametrize("best", [0.2, 1.1, 6.0])
def test_one_round_finds_the_best_size_for_a_normal(best):
    """The exact rates in one dimension and in very many, where a scale of ``best`` gives the rate aimed for."""
    one, many = adapter_for(1), adapter_for(1000)
    tuned = one.after_round(tally(2 / np.pi * np.arctan(np.tan(np.pi / 2 * one.aim) * best)))
    assert tuned.scale == pytest.approx(best, rel=1e-4) and tuned.settled == (best == 1.1)
    rate = 2 * stats.norm.cdf(stats.norm.ppf(many.aim / 2) / max(best, 0.5))
    assert many.after_round(tally(rate)).scale == pytest.approx(max(best, 0.5), rel=1e-4)


def test_the_rates_aimed_for():
    assert adapter_for(1).aim == pytest.approx(0.44) and adapter_for(1000).aim == pytest.approx(0.234, abs=1e-3)
    assert adapter_for(1, barker=True).aim < 0.3 and adapter_for(5, acceptance=0.574).aim == 0.574


def test_a_size_changes_by_a_bounded_factor_and_stays_within_the_bounds():
    assert adapter_for(1).after_round(tally(0)).scale == pytest.approx(1 / MOST_CHANGE)
    assert adapter_for(1).after_round(tally(1)).scale == pytest.approx(MOST_CHANGE)
    assert adapter_for(1, widest=3.0).after_round(tally(1)).scale == pytest.approx(3)
    assert adapter_for(1).after_round(np.zeros((1, 2), int)).scale == 1


def test_a_window_gives_the_shape_and_keeps_the_volume():
    covariance = np.array([[4.0, 5.4], [5.4, 9.0]])
    factor = adapter_for(2, correlated=True).after_window(window_of(covariance)).scale
    assert np.linalg.det(factor) == pytest.approx(1)
    assert factor @ factor.T == pytest.approx(covariance / np.sqrt(np.linalg.det(covariance)), rel=0.05)


def test_a_block_takes_its_shape_given_the_other_coordinates():
    covariance = np.array([[1.0, 0, 0], [0, 100, 99.5], [0, 99.5, 100]])
    lengths = adapter_for(2).after_window(window_of(covariance)).scale
    assert lengths[1] / lengths[0] == pytest.approx(np.sqrt(100 - 99.5**2 / 100), rel=0.05)


def test_a_given_scale_is_frozen_except_on_a_hot_rung():
    given = ScaleAdapter.of(Tunable(np.array([2.0])), (0,), False)
    assert given.frozen and not given.heated(3).frozen and given.heated(3).scale == 6


def test_the_first_guess_follows_the_targets_widths(prepare):
    sd = np.array([1e-6, 1e6])
    trials, program, crowd = prepare(lambda x: -0.5 * np.sum((x / sd) ** 2), [0, 0], Gaussian())
    started = program.adapters[0].start(PilotRun(trials, None, crowd, None, np.random.default_rng(1), None))
    assert started.scale == pytest.approx(BEST_SIZE / np.sqrt(2) * sd, rel=0.01)
