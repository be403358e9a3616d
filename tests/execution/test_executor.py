"""Pools of threads and of processes, and a local Dask cluster."""

import contextlib
import importlib
import itertools
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor

import dask.config
import numpy as np
import pytest
from distributed import Client, Worker
from saving import assert_prefix, assert_same, normal, small, unconverged
from scipy import stats

import hastings as hs
from hastings.execution import cluster, worker
from hastings.execution.executor import WorkerError

pytestmark = [unconverged, pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")]
FORK = multiprocessing.get_context("fork")
LOCAL = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}


@pytest.fixture(scope="module")
def pools():
    """The processes are forked before Dask starts its threads, and after the library's loops are loaded."""
    small(move=None, compile=True)
    with ThreadPoolExecutor(3) as threads, ProcessPoolExecutor(2, FORK) as processes:
        processes.submit(int).result()
        with Client(n_workers=2, threads_per_worker=2, **LOCAL) as client:
            yield {"serial": None, "threads": threads, "processes": processes, "dask": client}


@pytest.fixture(params=["threads", "processes", "dask"])
def executor(request, pools):
    return pools[request.param]


@pytest.fixture(params=["processes", "dask"])
def remote(request, pools):
    return pools[request.param]


def notebook_function():
    exec("def f(x): return -0.5 * np.sum((x - DATA) ** 2)", scope := {"__name__": "__main__", "np": np, "DATA": 2.0})
    return scope["f"]


def closure(centre):
    return lambda x: (-0.5 * np.sum((x - centre) ** 2), x[0] * 2)


CALLS = {
    "the default move on a closure with a blob": {"log_density": closure(np.ones(2)), "move": None, "warmup": None},
    "compiled": {"log_density": notebook_function(), "compile": True, "walkers": 70, "thin": 3},
    "vectorized": {"log_density": lambda x: -0.5 * (x * x).sum(axis=1), "vectorized": True},
    "a custom move": {
        "move": hs.proposals.Custom(lambda rng, x: x + rng.normal(size=2), symmetric=True),
        "audit": False,
    },
    "tempering": {"move": hs.moves.Tempering(hs.proposals.Gaussian(1.0), betas=[1, 0.4])},
}


@pytest.mark.parametrize("name", CALLS)
def test_every_back_end_gives_the_serial_draws(executor, name):
    serial, spread = small(threads=1, **CALLS[name]), small(executor=executor, **CALLS[name])
    assert_same(spread, serial)
    assert (spread.evaluations, spread.compiled) == (serial.evaluations, serial.compiled)


def test_a_proposal_that_draws_in_bulk_does_not_depend_on_the_cuts(pools):
    move = hs.proposals.Independent(stats.norm(0, 2))
    assert_same(small(move=move, executor=pools["processes"]), small(move=move))


def test_a_run_resumes_on_other_workers(pools, tmp_path):
    for draws, executor in zip((10, 30, 60, 100), reversed(pools.values()), strict=True):
        run = small(path=tmp_path, draws=draws, executor=executor)
    assert_same(run, small())


@pytest.mark.parametrize("name", ["serial", "threads", "processes", "dask"])
@pytest.mark.parametrize("compile", [False, True])
def test_the_user_s_exception_comes_back_with_its_traceback_and_the_point(pools, name, compile):
    class Awkward(Exception):
        def __init__(self, code, where):
            super().__init__(f"code {code} {where}")

    def touchy(x):
        if x > 3:
            raise Awkward(7, "here")
        return -0.5 * x * x

    with pytest.raises(Awkward, match="code 7 here") as caught:
        small(touchy, 0.0, move=hs.proposals.Gaussian(2.0), warmup=0, executor=pools[name], compile=compile)
    assert "touchy" in [frame.name for frame in traceback.extract_tb(caught.value.__traceback__)]
    assert float(caught.value.__notes__[0].rpartition("x = ")[2]) > 3


def test_an_exception_that_cannot_travel_comes_back_as_text(remote):
    def touchy(x):
        if x[0] > 1:
            raise RuntimeError("holding", __import__("threading").Lock())
        return normal(x)

    with pytest.raises(WorkerError, match="(?s)touchy.*RuntimeError.*holding"):
        small(touchy, executor=remote)
    assert_same(small(executor=remote), small())


def test_a_function_that_holds_a_lock_is_refused_before_the_first_step(remote, pools):
    lock, calls = threading.Lock(), []

    def guarded(x):
        with lock:
            calls.append(x)
        return normal(x)

    with pytest.raises(hs.HastingsError, match="cannot be sent to the workers.*lock"):
        small(guarded, executor=remote)
    assert len(calls) == 1
    assert_same(small(guarded, executor=pools["threads"]), small())


class Tracked:
    """Data that write down each process in which they are unpickled."""

    def __init__(self, log):
        self.log = log

    def __reduce__(self):
        def arrive(log):
            with open(log, "a") as file:
                print(os.getpid(), file=file)

        return arrive, (self.log,)


def test_the_data_are_loaded_once_in_each_worker(remote, tmp_path):
    small(
        lambda x, _: time.sleep(1e-3) or -x @ x,
        args=(Tracked(tmp_path / "log"),),
        executor=remote,
        walkers=16,
        draws=30,
    )
    arrivals = (tmp_path / "log").read_text().split()
    assert len(arrivals) == len(set(arrivals)) == 2


class Counting(Executor):
    """It does not tell how many workers it has. The first ``astray`` models reach one that takes no further job."""

    def __init__(self, astray):
        self.astray, self.sizes = astray, []

    def submit(self, work, token, job, parcel):
        self.sizes.append(len(job) + len(parcel or b""))
        (future := Future()).set_result(work(token, job, parcel))
        if parcel and self.astray:
            self.astray -= 1
            del worker._models[token]
        return future


@pytest.mark.parametrize("astray", [0, 1, 3])
def test_any_executor_is_sent_the_data_until_it_arrives_and_cheap_calls_in_bulk(astray):
    options = {"log_density": lambda x, data: -x @ x, "args": (np.zeros(10**5),), "walkers": 32, "draws": 1000}
    assert_same(small(executor=(counting := Counting(astray)), **options), small(**options))
    assert sum(size > 8 * 10**5 for size in counting.sizes) == 1 + astray
    assert len(counting.sizes) < 32 * 1000 / 20


def test_jobs_queued_in_a_real_pool_do_not_each_bring_the_data(monkeypatch):
    """One worker, since among several the system chooses which takes a task, and so how often it is sent."""
    options, sizes = {"log_density": lambda x, data: -x @ x, "args": (np.zeros(10**5),), "walkers": 32}, []
    with ProcessPoolExecutor(1, FORK) as pool:
        submit = pool.submit
        monkeypatch.setattr(pool, "submit", lambda *task: sizes.append(len(pickle.dumps(task))) or submit(*task))
        assert_same(small(executor=pool, threads=32, **options), small(**options))
    assert sum(size > 8 * 10**5 for size in sizes) == 1


def test_equal_calls_of_a_noisy_function_are_not_merged(pools):
    options = {"move": hs.proposals.Gaussian(1.0), "bounds": (-1e-9, 1e-9), "warmup": 0, "draws": 1, "walkers": 8}
    run = small(lambda x: np.random.default_rng().random(), 0.0, executor=pools["dask"].get_executor(), **options)
    assert len(np.unique(run.log_density)) == 8


@pytest.fixture
def module(tmp_path, monkeypatch):
    (tmp_path / "own_model.py").write_text("CENTRE = 0.0\ndef f(x): return -0.5 * ((x - CENTRE) ** 2).sum()")
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("own_model")
    del sys.modules["own_model"]


def test_a_module_that_the_workers_lack_travels_whole(remote, module):
    assert_same(small(module.f, executor=remote), small())


def test_workers_with_stale_data_do_not_sample_the_old_model(module):
    with ProcessPoolExecutor(1, FORK) as pool:
        assert_same(small(module.f, executor=pool), small())
        module.CENTRE = 3.0
        assert_same(small(module.f, executor=pool), small(args=(3.0,)))


def dying(flag, once):
    """It kills the first worker, or every worker, that reaches a rare place."""
    home = os.getpid()

    def log_density(x):
        if x[0] > 2.5 and os.getpid() != home:
            with contextlib.suppress(FileExistsError):
                flag.touch(exist_ok=not once)
                os.kill(os.getpid(), signal.SIGKILL)
        return -0.5 * np.sum(x**2)

    return log_density


def test_a_pool_s_dead_worker_is_a_clear_error_and_the_run_resumes(tmp_path):
    log_density, options = dying(tmp_path / "died", once=True), {"warmup": 0, "move": hs.proposals.Gaussian(0.5)}
    with ProcessPoolExecutor(2, FORK) as pool:
        for _ in range(2):
            with pytest.raises(WorkerError, match="worker may have died"):
                small(log_density, executor=pool, path=tmp_path / "run", draws=400, **options)
    whole = small(draws=400, **options)
    assert_prefix(hs.load(tmp_path / "run"), whole)
    assert_same(small(log_density, path=tmp_path / "run", draws=400, **options), whole)


def test_dask_runs_again_the_jobs_of_a_killed_worker(pools, tmp_path):
    options = {"warmup": 0, "move": hs.proposals.Gaussian(0.5), "draws": 400}
    assert_same(small(dying(tmp_path / "died", once=True), executor=pools["dask"], **options), small(**options))
    assert (tmp_path / "died").exists()


@pytest.mark.parametrize("ending", ["workers", "client"])
def test_losing_the_whole_cluster_is_a_clear_error(ending):
    patience = dask.config.set({cluster.SETTING: "0.5s"})
    with Client(
        n_workers=1, processes=False, worker_class=Worker, set_as_default=False, protocol="tcp", **LOCAL
    ) as client:
        end = threading.Timer(0.3, client.close if ending == "client" else lambda: client.cluster.scale(0))
        end.start()
        with patience, pytest.raises(hs.HastingsError, match="no workers|workers failed|client is clos"):
            small(lambda x: time.sleep(1e-3) or -x @ x, executor=client, draws=10**5)
        end.join()


def test_ctrl_c_stops_the_threads_of_a_pool_after_one_call():
    calls = itertools.count()

    def log_density(x):
        if next(calls) == 300:
            os.kill(os.getpid(), signal.SIGINT)
        time.sleep(1e-3)
        return normal(x)

    with ThreadPoolExecutor(2) as pool:
        run = small(log_density, executor=pool, warmup=0, move=hs.proposals.Gaussian(1.0), draws=10**4)
        stopped = next(calls)
    assert next(calls) == stopped + 1 < 400
    assert run.facts.interrupted
    assert_prefix(run, small(warmup=0, move=hs.proposals.Gaussian(1.0)))


@pytest.mark.parametrize("wrong", [4, "dask", ProcessPoolExecutor])
def test_what_is_no_executor_is_a_clear_error(wrong):
    with pytest.raises(hs.HastingsError, match="executor must be"):
        small(executor=wrong)


def test_a_pool_that_was_shut_down_is_a_clear_error():
    (pool := ThreadPoolExecutor(1)).shutdown()
    with pytest.raises(WorkerError, match="shut down"):
        small(executor=pool)
