"""Break it's predictions against the engine's draws, and its blame against the theory."""

import functools
import math
from itertools import combinations

import numpy as np
import pytest
from support import assert_mean

from hastings.engine.streams import seed_streams
from hastings.explorer.gallery import GALLERY
from hastings.explorer.mistakes import SWITCHES, predict, with_mistakes
from hastings.explorer.picture import is_line, typical_point
from hastings.explorer.setup import WALKS, Setup, proposals_for, usual_width
from hastings.explorer.stepping import stepper_for

SETUPS = [(name, move) for name, subject in GALLERY.items() if is_line(subject) for move in proposals_for(subject)]
SETS = [frozenset(some) for size in range(4) for some in combinations(SWITCHES, size)]
UNSETTLED = {
    ("cauchy", "two-sided"): "escapes",
    ("uniform", "log-normal"): "escapes",
    ("gamma", "langevin"): "sticks",
    ("double-well", "langevin"): "sticks",
}
"""With the term dropped."""


@functools.lru_cache(maxsize=4)
def crowd(setup, steps):
    """``(walkers, steps)``: the second half of independent runs from where the page starts its own."""
    stepper = stepper_for(setup, walkers=(walkers := 300))
    state = stepper.state_at(np.tile(typical_point(setup.subject), (walkers, 1)))
    draws = stepper.advance(state, seed_streams(np.random.SeedSequence(1), walkers), 0, steps).draws
    return draws[steps // 2 :, 0].T


def assert_reached(setup, on, moments):
    paths, (low, high) = (
        crowd(setup, 300 if setup.proposal in ("independent", "conditional") else 3000),
        setup.subject.window[0],
    )
    x = paths[:, 1:]
    kept = (x > low) & (x < high) & ((x != paths[:, :-1]) | ("accepted_only" not in on))
    mean, variance = moments
    assert_mean(kept * (x - mean), 0)
    assert_mean(kept * ((x - mean) ** 2 - variance), 0)


@pytest.mark.parametrize(("name", "proposal"), SETUPS)
def test_each_prediction_is_reached_and_each_harmful_switch_is_blamed(name, proposal):
    subject = GALLERY[name]
    setup = Setup(subject, proposal, usual_width(subject, proposal))
    symmetric = proposal in (*WALKS, "lattice", "table") or (name, proposal) == ("uniform", "langevin")
    harmful = {"drop_term": not symmetric, "accepted_only": True}
    harmful["drop_correction"] = proposal in WALKS and name in ("gamma", "uniform")
    for on in SETS:
        prediction, faulty = predict(setup, on), with_mistakes(setup, on)
        assert {switch: said["blamed"] for switch, said in prediction["switches"].items()} == {
            s: harmful[s] for s in on
        }
        assert prediction["wrong"] == any(harmful[switch] for switch in on)
        if "drop_term" in on and (name, proposal) in UNSETTLED:
            assert prediction["law"] is None and UNSETTLED[name, proposal] in prediction["reason"]
        else:
            assert_reached(faulty, on, prediction["law"]["moments"])


@pytest.mark.parametrize(("name", "proposal"), UNSETTLED)
def test_a_chain_that_is_said_to_stick_or_escape_does(name, proposal):
    subject = GALLERY[name]
    paths = crowd(Setup(subject, proposal, usual_width(subject, proposal), drop_term=True), 10_000)
    if UNSETTLED[name, proposal] == "sticks":
        assert (np.ptp(paths, axis=1) == 0).mean() > 0.1
    else:
        assert np.median(abs(np.log(abs(paths[:, -1])))) > math.log(1000)


def test_an_accepted_move_within_a_cell_is_no_refusal(ask):
    exact = ask("law", target="gaussian", proposal="independent", accepted_only=True)
    assert exact["verdict"] == "Right law" and "100% of the steps move" in exact["switches"]["accepted_only"]["words"]
    both = ask("law", target="gamma", proposal="log-normal", drop_term=True, accepted_only=True)
    assert both["law"]["moments"][0] == pytest.approx(1.9287, abs=3e-4)  # by quadrature


def test_a_switch_that_harms_only_beside_another_says_so(ask):
    said = ask("law", target="gaussian", proposal="independent", accepted_only=True, drop_term=True)["switches"]
    assert said["accepted_only"]["blamed"] and "with dropping the term" in said["accepted_only"]["words"]


@pytest.mark.parametrize("boundary", ["reject", "reflect", "redraw"])
def test_the_redraw_switch_redraws_whatever_the_rule_at_the_bounds(ask, boundary):
    fields = {"target": "uniform", "proposal": "uniform", "boundary": boundary, "drop_correction": True}
    assert ask("law", width=0.5, **fields)["law"]["moments"] == pytest.approx([1 / 2, 5 / 72], abs=1e-4)
    assert (
        ask("walk", width=0.5, steps=50, **fields)["accepted"] == ask("walk", width=0.5, steps=50, **fields)["proposed"]
    )
    wide = ask("law", width=1, **fields)
    assert (
        wide["verdict"] == "Right law"
        and "50% of the steps are drawn again" in wide["switches"]["drop_correction"]["words"]
    )


@pytest.mark.parametrize(
    ("fields", "verdict", "reason"),
    [
        (
            {"target": "gamma", "proposal": "log-normal", "width": 0.0251, "drop_term": True},
            "No prediction",
            "narrower",
        ),
        ({"target": "two-peaks", "width": 0.1}, "Right law", "too slow"),
        ({"target": "gaussian", "proposal": "langevin", "width": 15}, "Right law", "sticks"),
    ],
)
def test_where_no_run_would_show_a_law_it_says_why(ask, fields, verdict, reason):
    answer = ask("law", **fields)
    assert (answer["verdict"], answer["law"]) == (verdict, None) and reason in answer["reason"]
