"""Rugged and relabelled models, found from their priors alone."""

import runpy

import numpy as np
import pytest
from scipy import stats
from support import ROOT, hard_cases

import hastings as hs
from hastings import params

pytestmark = pytest.mark.filterwarnings("error::hastings.ConvergenceWarning", "error::hastings.SlowWarning")


def test_the_kepler_example_finds_its_orbit():
    script = runpy.run_path(str(ROOT / "examples" / "kepler.py"), run_name="__main__")
    summary = script["run"].summary()
    for name, truth in script["truth"].items():
        assert abs(summary[name].mean - truth) < 3 * summary[name].sd, name
    assert summary["period"].sd < 0.1 and summary["periastron"].sd < 0.2


def test_five_lines_with_ordered_centres():
    flat = hard_cases()["five lines"].logp
    priors = {
        "height": params.Real(prior=stats.uniform(0, 5), shape=5),
        "centre": params.Ordered(5, prior=stats.uniform(0, 40)),
        "width": params.Real(low=0.1, high=2, shape=5),
    }
    run = hs.sample(lambda p: flat(np.column_stack([p["height"], p["centre"], p["width"]])), priors, seed=1, threads=1)
    assert (np.abs(run["centre"].mean(axis=(0, 1)) - [5, 13, 21, 28, 35]) < 3 * run["centre"].std(axis=(0, 1))).all()
    assert run["centre"].std(axis=(0, 1)).max() < 0.1
