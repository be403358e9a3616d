"""The runs in ``format_2`` were saved by the calls below. Never save them again: every release must open them."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import hastings as hs
from hastings import params

SAVED = Path(__file__).parent / "format_2"
SMALL = {"walkers": 2, "draws": 12, "warmup": 16, "search": False, "seed": 7, "compile": False}


def kinds(p):
    return 8 * np.cos(p["angle"]) + p["order"][0] * p["scale"], p["count"] + 0.5


def kinds_run(path):
    init = {"angle": params.Periodic(0, 2 * np.pi), "grid": params.Real(prior=stats.norm(), shape=(2, 2))}
    init |= {"shares": params.Simplex(3), "ties": params.Correlation(3), "rising": params.Ordered(2, low=0, high=1)}
    init |= {"count": stats.poisson(3), "order": params.Permutation(4), "scale": params.Fixed(0.5)}
    observe = {"square": lambda p: p["grid"] @ p["grid"], "even": lambda p: p["count"] % 2 == 0}
    return hs.sample(kinds, init, observe=observe, path=path, **SMALL)


def sets_run(path):
    init = {"lines": params.Many({"place": stats.uniform(0, 1), "height": stats.expon()}, stats.poisson(2), 4)}
    observe = {"total": lambda p: np.sum(p["lines"]["height"])}
    return hs.sample(lambda p: (0.0, p["lines"]["place"].sum()), init, observe=observe, path=path, **SMALL)


def evidence_run(path):
    options = {"walkers": 8, "draws": 120, "evidence": 0.05, "seed": 7, "compile": False}
    return hs.sample(lambda x: -0.5 * x[1] ** 2 + x[0], [2.0, 0.0], bounds=[(2, 2), (-9, 9)], path=path, **options)


def test_each_is_in_format_2():
    assert [json.loads(file.read_text())["format"] for file in SAVED.glob("*/hastings.json")] == [2] * 3


def test_every_kind_of_parameter_opens_with_its_shape_and_its_observed_quantities():
    run = hs.load(SAVED / "kinds")
    assert run.draws.shape == (2, 12, 18) and run.draws.sum() == pytest.approx(381.6489282078197, rel=1e-12)
    np.testing.assert_allclose(run["square"], run["grid"] @ run["grid"])
    np.testing.assert_array_equal(run["even"], run["count"] % 2 == 0, strict=True)
    np.testing.assert_array_equal(run.blobs[0], run["count"] + 0.5)
    np.testing.assert_allclose(run["shares"].sum(axis=2), 1)
    assert (np.sort(run["order"]) == np.arange(4)).all() and (np.linalg.eigvalsh(run["ties"]) > 0).all()
    assert (run["rising[0]"] < run["rising[1]"]).all() and run.best["scale"] == 0.5
    assert run.summary()["angle"].mean == pytest.approx(stats.circmean(run["angle"]))


def test_a_set_opens_with_its_components_between_its_blobs_and_its_observed_quantities():
    run = hs.load(SAVED / "sets")
    lines = run["lines"]
    assert lines["place"].shape == (2, 12, 4) and lines["count"].sum() == 33
    np.testing.assert_array_equal(np.isfinite(lines["height"]).sum(axis=2), lines["count"])
    np.testing.assert_allclose(np.nansum(lines["height"], axis=2), run["total"])
    np.testing.assert_allclose(np.nansum(lines["place"], axis=2), run.blobs[0])


def test_an_evidence_and_a_vector_with_a_fixed_parameter_open_and_serve_as_a_start():
    run = hs.load(SAVED / "evidence")
    assert run.names == ["x[1]"] and run.best[0] == 2 and run.log_evidence.trusted
    assert run.log_evidence.value == pytest.approx(2.919047681903138, rel=1e-12)
    options = {"bounds": [(2, 2), (-9, 9)], "seed": 1, "compile": False}
    assert hs.sample(lambda x: -0.5 * x[1] ** 2 + x[0], [2.0, 0.0], start_from=run, **options).converged
