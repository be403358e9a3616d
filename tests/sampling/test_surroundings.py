"""The caller's settings, the machine's limits, and what the bar says of a slow call."""

import multiprocessing
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be limited)
import threadpoolctl
from saving import assert_same, normal, small, unconverged
from scipy import special

import hastings as hs
from hastings.errors import TooLargeError
from hastings.sampling import progress

pytestmark = unconverged


def guarded(x):
    try:
        return normal(x) + np.sqrt(x[0])
    except FloatingPointError:
        return normal(x)


def plain(x):
    return normal(x) + np.sqrt(max(x[0], 0))


@pytest.mark.filterwarnings("ignore::hastings.SlowWarning")
@pytest.mark.parametrize("options", [{}, {"threads": 3}, {"compile": True}, {"move": None, "warmup": None}])
def test_seterr_holds_in_the_function(options):
    with np.errstate(invalid="raise"):
        run = small(guarded, **options)
    assert_same(run, small(plain, **options | {"compile": False}))
    assert run.draws[..., 0].min() < 0


def test_seterr_holds_on_workers():
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        pool.submit(int).result()
        with np.errstate(invalid="raise"):
            assert_same(small(guarded, executor=pool), small(plain))


def test_seterr_holds_in_a_vectorized_function_and_in_a_move():
    def strict(*_):
        assert np.geterr()["over"] == special.geterr()["domain"] == "raise"
        return 0

    move = hs.proposals.Custom(lambda rng, x: x + rng.normal(size=2) + strict(), symmetric=True)
    with np.errstate(over="raise"), special.errstate(domain="raise"):
        small(lambda x: -(x * x).sum(axis=1) + strict(), vectorized=True, move=move, threads=2, audit=False)


def test_an_error_that_is_not_caught_is_forgiven_only_in_warm_up():
    with np.errstate(all="raise"):
        run = hs.sample(lambda x: np.log(np.exp(-x * x / 2)), 0.0, seed=1, compile=False)
        assert run.converged and "FloatingPointError" in run.notes[0]
        with pytest.raises(FloatingPointError):
            small(lambda x: normal(x) + np.sqrt(x[0]))


def funnel(x):
    return -(x[0] ** 2) / 18 - 0.5 * np.sum(x[1:] ** 2) * np.exp(-x[0]) - 4.5 * x[0]


def blas_threads():
    return {each["num_threads"] for each in threadpoolctl.threadpool_info() if each["user_api"] == "blas"}


def test_the_draws_do_not_depend_on_the_threads_of_blas():
    runs = []
    for threads in (1, 2):
        with threadpoolctl.threadpool_limits(threads, "blas"):
            runs.append(hs.sample(funnel, np.ones(10), draws=20, seed=1, threads=1))
            assert blas_threads() <= {threads}
    assert_same(*runs)


def test_a_function_in_python_keeps_the_threads_of_blas():
    controller, seen = threadpoolctl.ThreadpoolController().select(user_api="blas"), []

    def log_density(x):
        seen.append({each["num_threads"] for each in controller.info()})
        return normal(x)

    with threadpoolctl.threadpool_limits(2, "blas"):
        small(log_density, draws=5, search=False)
        assert all(each == blas_threads() for each in seen[1:])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"walkers": 10**8}, "walkers is 100,000,000, and the limit"),
        ({"init": np.zeros(10**6)}, "1,000,000 parameters, and the limit"),
        ({"init": np.zeros(10**5), "walkers": 10**7}, "Give fewer walkers"),
        ({"draws": 10**12}, "1,000,000,000,000 draws need .* free"),
    ],
)
def test_a_run_that_cannot_fit_is_refused_before_any_work(tmp_path, options, message):
    calls = []
    with pytest.raises(TooLargeError, match=message):
        small(lambda x: calls.append(x) or 0.0, path=tmp_path, **options)
    assert len(calls) <= 1
    assert small(path=tmp_path, walkers=3).draws.shape == (3, 100, 2)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")
def test_a_limit_on_the_address_space_counts_as_one_on_memory():
    script = """
import resource, psutil, hastings as hs
hs.sample
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 5 * 10**8,) * 2)
for options in ({"walkers": 5 * 10**6}, {"draws": 2 * 10**6}):
    try:
        hs.sample(lambda x: -x * x, 0.0, **options)
    except hs.HastingsError as error:
        print(error)
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed.count("MB of memory is free") == 2


def test_the_bar_shows_the_point_of_a_slow_call(monkeypatch):
    shown, real = [], progress.Progress._draw
    monkeypatch.setattr(progress, "SLOW", 0.05)
    monkeypatch.setattr(progress.Progress, "_draw", lambda bar, *args: real(bar, *args) or shown.append(bar._bar))
    slow = []

    def said():
        return "".join(task.fields["slow"] for task in shown[-1].tasks) if shown else ""

    def log_density(x):
        if x[0] > 1 and not slow:
            for _ in range(3000):
                if str(x.tolist()) in said():
                    break
                time.sleep(0.01)
            slow.append((x.tolist(), said()))
        return normal(x)

    small(log_density, progress=True)
    assert f" s, at x = {slow[0][0]}" in slow[0][1]
