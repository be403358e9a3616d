"""Tune's recommendations and captions follow its curve."""

import numpy as np
import pytest
from scipy import stats

import hastings as hs
from hastings.explorer import tuning
from hastings.explorer.gallery import GALLERY
from hastings.explorer.setup import Setup
from hastings.explorer.subject import from_model


def test_a_walker_that_keeps_to_one_arm_does_not_pass_for_efficient(ask):
    answer = ask("tuning", target="two-arms", proposal="langevin")
    small, best, large = answer["traces"]
    assert 0.4 < best["width"] < 0.8
    assert (small["name"], best["name"], large["name"]) == ("Too small", "About right", "Too large")
    assert "at least" in small["words"] and all(point["error"] > 0 for point in answer["curve"])


@pytest.mark.parametrize("width", [0.2, 2.38, 20])
def test_a_measured_efficiency_is_within_its_error_of_the_exact_one(width):
    setup = Setup(GALLERY["gaussian"], "gaussian", width)
    measured, exact = tuning._measured(setup, 0, tuning.WALKERS, tuning.STEPS), tuning._solved(setup)
    assert measured.efficiency == pytest.approx(exact.efficiency, abs=4 * measured.error)
    assert measured.error < 0.15 * measured.efficiency


def test_a_model_s_own_move_is_measured_whatever_its_starts():
    move = hs.moves.Mixture(hs.proposals.Independent(stats.norm(0, 2)), hs.proposals.Gaussian())
    model = from_model("m.py", log_density=lambda x: -x @ x / 2, init=np.linspace(-1, 1, 8)[:, None], move=move)
    assert 0.2 < tuning._measured(Setup(model, "own", 2.4), 0, tuning.WALKERS, 100).efficiency < 0.6


def test_a_wide_step_that_does_as_well_is_not_called_too_large(ask):
    small, best, wide = ask("tuning", target="uniform", boundary="reflect")["traces"]
    assert small["width"] < best["width"] < wide["width"]
    assert (small["name"], best["name"], wide["name"]) == ("Too small", "About right", "Wider")


def test_traces_are_whole_however_long_a_step_takes(ask, monkeypatch):
    clock = iter(range(0, 10**9, 100))
    monkeypatch.setattr("hastings.explorer.stepping.time.monotonic", lambda: next(clock))
    assert [len(trace["path"]) for trace in ask("tuning", target="gaussian")["traces"]] == [500] * 3
