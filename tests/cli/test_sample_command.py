import csv
import functools
import json
import math
import subprocess
import sys

import cloudpickle
import numpy as np
import pytest
from click.testing import CliRunner

import hastings as hs
from hastings.cli import choices, main, model

GUMBEL = ["--density", "exp(-x - exp(-x))"]
MODEL = """
import os
from neighbour import square

def log_density(x, centre):
    return -0.5 * square(x[0] - centre) - x[1]

print("from Python")
os.write(1, b"from C")
init, args, bounds, names = [0, 1], (3.0,), [(None, None), (0, None)], ["=mean", "[red]wait"]

if __name__ == "__main__":
    raise SystemExit("not as a model")
"""


def invoke(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def sampled(*arguments, status=0):
    result = invoke("sample", *arguments, "--seed", 1, "--json")
    assert result.exit_code == status, result.output
    return json.loads(result.stdout, parse_constant=pytest.fail)


def assert_moments(figures, mean, sd):
    assert abs(figures["mean"] - mean) < 4.5 * figures["mcse_mean"]
    assert abs(figures["sd"] - sd) < 4.5 * figures["mcse_sd"]


def test_a_formula_runs_compiled_and_converges():
    found = sampled(*GUMBEL)
    assert (found["converged"], found["problems"], found["compiled"]) == (True, [], True)
    assert_moments(found["parameters"]["x"], np.euler_gamma, math.pi / math.sqrt(6))
    assert "Converged." in invoke("sample", *GUMBEL, "--seed", 1).stdout


def test_a_start_is_found_in_a_support_far_from_zero():
    found = sampled("--density", "(x > 300) * exp(-x) * (y < 0)", "--bounds", ",", "--bounds", "-1,1")
    assert found["compiled"]
    assert_moments(found["parameters"]["x"], 301, 1)
    assert_moments(found["parameters"]["y"], -0.5, math.sqrt(1 / 12))


def test_a_run_that_has_not_converged_exits_non_zero_and_still_writes_its_draws(tmp_path):
    found = sampled(*GUMBEL, "--draws", 5, "--walkers", 4, "--output", tmp_path / "draws.npz", status=3)
    assert not found["converged"]
    with np.load(tmp_path / "draws.npz") as saved:
        assert saved["draws"].shape == (4, 5)
        assert saved["draws"].mean() == pytest.approx(found["parameters"]["x"]["mean"])


def test_a_proposal_its_scale_and_its_boundary_rule_are_used():
    found = sampled(*GUMBEL, "--bounds", "0,1e-6", "--proposal", "uniform", "--scale", 5e-7, "--boundary", "redraw")
    # The corrected redraw on a flat target accepts 0.8876, against 0.75 for rejection and 1 for reflection.
    assert found["acceptance_rate"] == pytest.approx(0.8876, abs=4.5 * 0.32 / math.sqrt(found["ess"]))


def test_a_table_target_gets_a_discrete_move_and_frequencies():
    found = sampled("--target", "weights:0,1/5,1/2,3/10")["parameters"]["x"]
    error = 4.5 * 0.5 / math.sqrt(found["ess_bulk"])
    assert found["frequencies"] == pytest.approx({"1": 0.2, "2": 0.5, "3": 0.3}, abs=error)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ((("student", [1]), [2, 3], "wrap", None), "Student(scale=[2.0, 3.0], df=1.0, boundary='wrap')"),
        ((("two-sided", [0.25]), [2, 1], None, None), "TwoSidedExponential(up=2.0, down=1.0, p_up=0.25)"),
        ((("lattice", []), [0.1], None, None), "Lattice(spacing=0.1)"),
        ((("log-normal", []), None, None, None), "LogNormal(scale=None)"),
        ((None, [2], None, "barker"), "rule='barker'"),
        ((None, None, None, None), "None"),
    ],
)
def test_options_name_a_move(options, expected):
    assert expected in repr(choices.read_move(None, *options))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "exactly one of"),
        ([*GUMBEL, "--target", "cauchy"], "only one of"),
        (["--density", "__import__('os').getcwd()"], "cannot contain"),
        (["--density", "-exp(x)"], "--init"),
        (["--target", "planck"], "planck:BETA_H_NU"),
        (["--target", "gaussian:-1"], "positive"),
        ([*GUMBEL, "--init", "1,2"], "2 numbers for 1"),
        ([*GUMBEL, "--init", "one"], "not a number"),
        ([*GUMBEL, "--bounds", "2,1"], "low must be below high"),
        ([*GUMBEL, "--proposal", "lattice", "--boundary", "wrap"], "--boundary wrap is for"),
        ([*GUMBEL, "--output", "draws.txt"], ".csv or .npz"),
        ([*GUMBEL, "--output", "no/such/folder/draws.csv"], "not a folder"),
        (["missing.py"], "does not exist"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(arguments, message):
    result = invoke("sample", *arguments)
    assert result.exit_code in (1, 2)
    assert message in result.stderr


def test_a_model_file_must_define_its_start(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    (tmp_path / "model.py").write_text("def log_density(x): return -x * x")
    assert "does not define init" in invoke("sample", tmp_path / "model.py").stderr


def test_a_model_and_its_neighbour_reach_a_process_that_cannot_import_them(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    (tmp_path / "model.py").write_text(MODEL.replace("neighbour", "companion"))
    (tmp_path / "companion.py").write_text("def square(x): return x * x")
    packed = cloudpickle.dumps(model.load(tmp_path / "model.py").log_density)
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer)([5, 1], 3))"
    assert float(subprocess.run([sys.executable, "-c", script], input=packed, capture_output=True).stdout) == -3


def test_a_model_file_on_a_pool_is_saved_exported_and_reported(tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    (tmp_path / "neighbour.py").write_text("def square(x): return x * x")
    options = ["--json", "--seed", "1", "--processes", "1", "--path", tmp_path / "run", "--output", tmp_path / "d.csv"]
    command = [sys.executable, "-m", "hastings", "sample", tmp_path / "model.py", *options]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "from Python" in result.stderr
    assert "from C" in result.stderr
    found = json.loads(result.stdout)
    assert_moments(found["parameters"]["=mean"], 3, 1)
    assert_moments(found["parameters"]["[red]wait"], 1, 1)

    header, *rows = csv.reader((tmp_path / "d.csv").read_text().splitlines())
    assert (header[2], len(rows)) == ("'=mean", found["walkers"] * found["draws"])

    reported = json.loads(invoke("report", tmp_path / "run", "--json").stdout)
    assert reported["parameters"] == found["parameters"]
    assert "[red]wait" in (tmp_path / "run.html").read_text(encoding="utf-8")


def test_a_scheduler_gives_the_draws_of_a_plain_run(monkeypatch):
    executors, sample = [], hs.sample

    @functools.wraps(sample)
    def watched(*, executor, **arguments):
        executors.append(executor and executor.scheduler.address)
        return sample(executor=executor, **arguments)

    monkeypatch.setattr("hastings.sampling.sample.sample", watched)
    distributed = pytest.importorskip("distributed")
    options = [*GUMBEL, "--scale", 3, "--warmup", 0, "--walkers", 2, "--draws", 10]
    place = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, processes=False, **place) as cluster:
        spread = sampled(*options, "--scheduler", cluster.scheduler_address, status=3)
        assert executors == [cluster.scheduler_address]
    assert spread["parameters"] == sampled(*options, status=3)["parameters"]


def test_a_model_file_may_observe_and_start_from_a_saved_run(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    text = "init, args, observe = 0.0, ({},), dict(twice=lambda x: 2 * x)\n"
    text += "def log_density(x, centre): return -((x - centre) ** 2) / 2"
    (model_file := tmp_path / "model.py").write_text(text.format(1.0))
    sampled(model_file, "--path", tmp_path / "first")
    model_file.write_text(text.format(1.5))
    found = sampled(model_file, "--start-from", tmp_path / "first")
    assert "Warm-up was short" in found["notes"][0]
    assert_moments(found["parameters"]["twice"], 3, 2)
