"""Ctrl-C and SIGTERM, in the library and in the command."""

import itertools
import json
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest
from click.testing import CliRunner
from distributed import LocalCluster
from saving import assert_prefix, assert_same, normal, small, unconverged

import hastings as hs
from hastings.cli import main
from hastings.model import compiling
from hastings.store import manifest, segments

pytestmark = unconverged


def signalling(call, *numbers):
    calls = itertools.count(1)

    def log_density(x):
        for number in numbers * (next(calls) == call):
            signal.raise_signal(number)
        return normal(x)

    return log_density, calls


def test_ctrl_c_while_compiling(tmp_path, monkeypatch):
    def compile_call(call, real=compiling.compile_call):
        signal.raise_signal(signal.SIGINT)
        return real(call)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(compiling, "compile_call", compile_call)
        small(path=tmp_path, compile=True, draws=10**6)
    assert_same(small(path=tmp_path, compile=True), small(compile=True))


def test_ctrl_c_in_warm_up_stops_after_that_call(tmp_path):
    log_density, calls = signalling(40, signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        small(log_density, path=tmp_path)
    assert next(calls) == 41
    assert_same(small(path=tmp_path, trust_changes=True), small())


@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_in_sampling_returns_the_finished_draws(tmp_path, many_commits, presses):
    threads, handler = threading.active_count(), signal.getsignal(signal.SIGINT)
    log_density, calls = signalling(small().evaluations - 100, *[signal.SIGINT] * presses)
    run = small(log_density, path=tmp_path, threads=1)
    assert next(calls) == small().evaluations - 99
    assert run.draws.shape[1] >= 64 and not run.converged
    assert_same(hs.load(tmp_path), run)
    assert threading.active_count() <= threads and signal.getsignal(signal.SIGINT) is handler
    assert_same(small(path=tmp_path, trust_changes=True), small())


@pytest.mark.parametrize(("presses", "kept"), [(1, 30), (2, 20)])
def test_ctrl_c_while_saving_finishes_the_commit_unless_pressed_twice(
    tmp_path, many_commits, monkeypatch, presses, kept
):
    commits = itertools.count(1)

    def write(*args, real=segments.write):
        for _ in range(presses * (next(commits) == 3)):
            signal.raise_signal(signal.SIGINT)
        return real(*args)

    monkeypatch.setattr(segments, "write", write)
    run = small(path=tmp_path)
    assert run.draws.shape[1] == hs.load(tmp_path).draws.shape[1] == kept
    assert_prefix(run, small())
    assert_same(small(path=tmp_path), small())


@pytest.mark.parametrize("times", [1, 2])
def test_sigterm_saves_and_exits(tmp_path, times):
    with pytest.raises(SystemExit) as stopped:
        small(signalling(small().evaluations - 4, *[signal.SIGTERM] * times)[0], path=tmp_path)
    assert stopped.value.code == 143
    assert hs.load(tmp_path).draws.shape[1] > 0
    assert_same(small(path=tmp_path, trust_changes=True), small())


MODEL = """
import os, time
import numpy as np
import hastings as hs

def log_density(x):
    time.sleep(float(os.environ.get("PAUSE", 0)))
    return -0.5 * np.sum(x**2)

init, move = [0.5, -0.5], hs.proposals.Gaussian()
"""


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_the_command_stops_its_workers_and_resumes_on_a_cluster(tmp_path, monkeypatch, number, status):
    """A terminal or a batch system signals the whole group. ``kill -9`` reaches the command alone."""
    (tmp_path / "model.py").write_text(MODEL)
    folder = tmp_path / "run"
    command = [
        "sample",
        str(tmp_path / "model.py"),
        "--path",
        str(folder),
        "--walkers",
        "4",
        "--warmup",
        "12",
        "--seed",
        "1",
    ]
    with psutil.Popen(
        [sys.executable, "-m", "hastings", *command, "--draws", "1000000", "--processes", "1"],
        env=os.environ | {"PAUSE": "0.002"},
        start_new_session=True,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    ) as process:
        while not ((folder / "hastings.json").exists() and manifest.read(folder).draws):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.05)
        workers = process.children()
        (os.kill if number == signal.SIGKILL else os.killpg)(process.pid, number)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == status
    alive = psutil.wait_procs(workers, 1)[1]
    assert workers and all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)

    monkeypatch.setattr(sys, "path", sys.path[:])
    draws = manifest.read(folder).draws + 20
    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        result = CliRunner().invoke(main, [*command, "--draws", str(draws), "--scheduler", cluster.scheduler_address])
    assert "4 walkers" in result.stdout, result.output
    np.testing.assert_array_equal(hs.load(folder).draws, small(draws=draws).draws)
    if number == signal.SIGTERM:
        assert json.loads(CliRunner().invoke(main, ["report", str(folder), "--json"]).stdout)["draws"] == draws
