import csv
import importlib.machinery
import importlib.util
import json
import math
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from series import ar1, metropolis, run_of

import hastings as hs
from hastings.results import derive, export
from hastings.results.facts import Mode, Parameter, Part

A, B = ar1(16, 300, seed=1), ar1(16, 300, seed=2)
THREE = np.digitize(A, [-1, 0.5])
STATE = Parameter("state", "label", ("low", "mid", "high", "never"))
WALK = metropolis(lambda x: -x * x / 2, lambda rng, x: x + 3 * rng.normal(size=len(x)), np.zeros(16), 500)


def test_real_draws_are_a_view_of_the_record():
    run = run_of({"a": A, "b": B}, A + B, blobs=[A, B, 2 * A], blob_shapes=((), (2,)))
    np.testing.assert_array_equal(run.draws, np.stack([A, B], axis=-1))
    assert np.shares_memory(run.draws, run.record.table)
    np.testing.assert_array_equal(run["b"], B)
    np.testing.assert_array_equal(run.log_density, A + B)
    np.testing.assert_array_equal(run.blobs[0], A)
    np.testing.assert_array_equal(run.blobs[1], np.stack([B, 2 * A], axis=-1))
    with pytest.raises(hs.HastingsError, match=r"no quantity 'c': it has \['a', 'b'\]"):
        run["c"]


def test_discrete_draws_are_integers_or_labels_with_frequencies():
    count, shares = Parameter("n", "integer"), np.bincount(THREE.ravel()) / THREE.size
    assert run_of({count: THREE}).draws.dtype == np.int64
    mixed = run_of({count: THREE, "a": A})
    assert (mixed.draws.dtype, mixed["n"].dtype) == (float, np.int64)
    assert mixed.summary()["n"].frequencies == dict(enumerate(shares))
    labelled = run_of({STATE: THREE}, scalar=True)
    np.testing.assert_array_equal(labelled.draws == "high", THREE == 2)
    assert labelled.summary()["state"].frequencies == dict(zip(STATE.labels, [*shares, 0], strict=True))
    assert f"P(mid)={shares[1]:.4g}" in str(labelled)
    assert run_of({Parameter("s", "label", ((0, 0), (0, 1), (1, 1))): THREE}, scalar=True).draws.shape == THREE.shape


def test_the_summary_holds_the_plain_moments_and_is_strict_json():
    summary = run_of({"a": A[:, :299], "fixed": 1.0}).summary()
    assert summary["a"]["mean"] == summary["a"].mean == pytest.approx(A[:, :299].mean())
    assert summary["a"].sd == pytest.approx(A[:, :299].std(ddof=1))
    assert summary["a"].q5 == pytest.approx(np.quantile(A[:, :299], 0.05))
    fixed = json.loads(json.dumps(summary.to_dict(), allow_nan=False))["fixed"]
    assert (fixed["mean"], fixed["sd"], fixed["ess_bulk"]) == (1, 0, None)


def test_the_table_keeps_the_digits_that_matter_and_names_as_text():
    modes, parts = (Mode((1.0,), 0.25), Mode((2.0,), 0.75)), (Part("jump", 10, 2), Part("walk", 30, 18))
    run = run_of({"[bold]:smile:": 2.725015 + 8e-6 * A, "<b>\x1b[2J": B}, modes=modes, parts=parts)
    for expected in ("[bold]:smile:", "2.72501", r"<b>\x1b[2J", "Converged", "acceptance 50.0%", "jump 20.0%", "0.750"):
        assert expected in repr(run)
    assert "&lt;b&gt;" in run._repr_html_()
    assert "<b>" not in run._repr_html_()


@pytest.mark.parametrize("draws", [0, 1, 5])
def test_a_run_with_hardly_any_draws_still_shows(draws):
    run = run_of({"a": A[:1, :draws], STATE: THREE[:1, :draws]})
    assert "Not converged" in repr(run)
    assert 1 < run.shortfall(1000) < math.inf


def test_jumps_weighted_by_their_holding_times_are_the_draws():
    states, times = run_of({"x": WALK}, scalar=True).jumps(3)
    assert (np.diff(states) != 0).all()
    np.testing.assert_array_equal(np.repeat(states, times), WALK[3])
    states, times = run_of({"x": WALK, "fixed": 2.0}).jumps(3)
    assert np.average(states, axis=0, weights=times) == pytest.approx([WALK[3].mean(), 2])


def test_a_pickle_holds_the_draws_once_and_keeps_derived_quantities():
    run = run_of({"a": A, "b": B})
    size = len(pickle.dumps(run))
    assert run.draws.size and run.log_density.size
    assert len(pickle.dumps(run)) == size
    run.derive("sum", lambda x: x[0] + x[1])
    assert repr(pickle.loads(pickle.dumps(run))) == repr(run)


def test_other_facts_do_not_touch_the_original():
    run = run_of({"a": A})
    assert run.converged
    assert not run.with_facts(replace(run.facts, interrupted=True)).converged
    assert run.converged


def test_the_verdict_imports_nothing_heavy():
    script = (
        "import sys, numpy as np; from hastings.results import run, record, facts;"
        "table = record.MemoryRecord(np.random.default_rng(0).normal(size=(200, 2, 8)));"
        "assert run.Run(table, facts.Facts((facts.Parameter('x'),), 0, True)).converged;"
        "print({'rich', 'scipy.stats', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


@pytest.fixture(params=["few draws", "many draws"])
def walk(request, monkeypatch):
    if request.param == "many draws":
        monkeypatch.setattr(derive, "WORTH_COMPILING", 0)
        monkeypatch.setattr(derive, "BLOCK", 1000)
    return run_of({"a": WALK, "b": 2 * WALK})


def test_a_derived_quantity_joins_the_run(walk):
    np.testing.assert_allclose(walk.derive("c", lambda x: x[0] * x[1] + 1), 2 * WALK**2 + 1)
    assert walk.summary()["c"].mean == pytest.approx(walk["c"].mean())
    assert walk.draws.shape[-1] == 2


def test_a_function_that_edits_its_point_and_needs_python_is_right(walk):
    def awkward(x):
        x -= 1
        return json.loads(str(x[0])) > 0

    np.testing.assert_array_equal(walk.derive("c", awkward), WALK > 1, strict=True)
    np.testing.assert_array_equal(walk["a"], WALK)
    assert walk.summary()["c"].mean == pytest.approx((WALK > 1).mean())


def test_a_labelled_state_reaches_the_function_as_its_label():
    np.testing.assert_array_equal(run_of({STATE: THREE}, scalar=True).derive("up", lambda s: s == "high"), THREE == 2)


def test_a_random_function_is_called_afresh_for_a_repeated_state(walk):
    rng = np.random.default_rng(0)
    assert len(np.unique(walk.derive("noisy", lambda x: rng.normal(x[0])))) == WALK.size


def test_an_exception_at_one_draw_reaches_the_caller(walk):
    largest = WALK.max()

    def picky(x):
        if x[0] == largest:
            raise ValueError("too large")
        return x[0]

    with pytest.raises(ValueError, match="too large"):
        walk.derive("c", picky)
    assert "c" not in walk


@pytest.mark.parametrize(("name", "fn"), [("a", np.sum), ("c", lambda x: x[x > 0]), ("c", lambda x: None)])
def test_a_bad_derived_quantity_is_refused(name, fn):
    with pytest.raises(hs.HastingsError, match="derived quantity"):
        run_of({"a": A, "b": B}).derive(name, fn)


def test_the_tree_is_laid_out_as_arviz_expects():
    pytest.importorskip("xarray")
    run = run_of({"a": A, "m/s": B, "draw": A, STATE: THREE}, -A * A)
    tree = run.to_arviz()
    assert tree["posterior"]["a"].dims == ("chain", "draw")
    assert list(tree["posterior"].data_vars) == ["a", "m_s", "draw_", "state"]
    np.testing.assert_array_equal(tree["sample_stats"]["lp"], -A * A)
    np.testing.assert_array_equal(tree["posterior"]["state"], THREE)


def test_arviz_summarises_a_run():
    arviz = pytest.importorskip("arviz")
    table = arviz.summary(run_of({"a": A, "b": B}, -A * A).to_arviz(), round_to=6)
    assert table["mean"].tolist() == pytest.approx([A.mean(), B.mean()], abs=1e-4)


@pytest.mark.parametrize(("version", "kind"), [("0.23.0", "dict"), ("1.0.0", "DataTree")])
def test_the_installed_arviz_decides_the_container(version, kind, monkeypatch):
    pytest.importorskip("xarray")
    arviz = importlib.util.module_from_spec(importlib.machinery.ModuleSpec("arviz", None))
    vars(arviz).update(__version__=version, InferenceData=dict)
    monkeypatch.setitem(sys.modules, "arviz", arviz)
    found = run_of({"a": A}).to_arviz()
    assert type(found).__name__ == kind
    np.testing.assert_array_equal(found["posterior"]["a"], A)


def test_files_hold_the_exact_draws_and_no_spreadsheet_formula(tmp_path):
    run = run_of({"=1+1": A, Parameter('a,"b', "label", ("@x", "y", "z")): THREE}, B)
    export.write_csv(run, tmp_path / "draws.csv")
    header, *rows = csv.reader((tmp_path / "draws.csv").read_text().splitlines())
    assert header == ["walker", "draw", "'=1+1", 'a,"b', "log_density"]
    assert [float(row[2]) for row in rows] == A.ravel().tolist()
    assert {row[3] for row in rows} == {"'@x", "y", "z"}
    export.write_npz(run, tmp_path / "draws.npz")
    with np.load(tmp_path / "draws.npz") as saved:
        np.testing.assert_array_equal(saved["draws"], run.draws)
        assert saved["names"].tolist() == run.names


def test_many_parameters_print_their_worst_rows_and_the_way_to_the_rest():
    columns = {f"b{j}_": ar1(32, 200, seed=j) for j in range(200)}
    columns["b150_"] = ar1(32, 200, 0.7)
    columns["b160_"][0] *= 20
    columns["b170_"] = np.random.default_rng(0).standard_cauchy((32, 200))
    run = run_of(columns)
    run.derive("first", lambda x: x[0])
    for text in (repr(run), run._repr_html_()):
        assert all(part in text for part in ("b150_", "b160_", "first", "worst 20 of 201", "summary().table()"))
        assert "too heavy for an sd: b170_" in text
        assert len({name for name in columns if name in text}) == 20
    assert [line.split()[0] for line in run.summary().table().splitlines()[1:201]] == list(columns)
    assert len(run.summary().to_dict()) == 201
    assert list(run.summary().worst(2)) == ["b160_", "first"]
