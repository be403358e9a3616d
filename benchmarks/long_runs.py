"""Saving, resuming and spreading a run.

kills     100 real kill -9s at random times; every run must end with the unbroken run's draws (2 minutes)
overhead  the cost of path= to a compiled run that keeps one step in a hundred (1 minute)
large     4 GB of draws of 50 parameters, written and summarised (2 minutes, and 4.1 GB in the temporary folder)
workers   two worker processes against one, on a function that computes for 10 ms (1 minute)
dask      how busy 32 Dask threads are, warm-up included, on a function that sleeps for 1 s (3 minutes)

It needs a POSIX system, and two idle cores for its timings.
"""

import functools
import multiprocessing
import random
import tempfile
import time
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from common import SPAWN, best_of, header, in_new_process, main, peak_bytes, row

import hastings as hs


def part(measure):
    """Give it a temporary folder, and print the rows that it yields."""

    @functools.wraps(measure)
    def run(quick):
        header("Measure", "Result", "Target")
        with tempfile.TemporaryDirectory() as folder:
            for cells in measure(Path(folder), quick):
                row(*cells)

    return run


def normal(x):
    return -0.5 * np.sum(x * x)


def gumbel(x):
    return -x - np.exp(-x)


def sleeping(x, seconds, log=None):
    began = time.perf_counter()
    time.sleep(seconds)
    if log:
        with open(log, "a") as file:
            print(time.perf_counter() - began, file=file)
    return normal(x)


def computing(x, seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        pass
    return normal(x)


def banana(x, seconds):
    """It sleeps, so that warm-up and sampling each last for several commits."""
    if seconds:
        time.sleep(seconds)
    return -0.5 * x[0] ** 2 - 2 * (x[1] - 0.3 * x[0] ** 2) ** 2


def killable(seed, path, seconds):
    return hs.sample(banana, [0.5, 0.5], (seconds,), draws=300, seed=seed, path=path, compile=False)


@part
def kills(folder, quick):
    """Four runs at a time, since they mostly sleep. Each is killed and resumed until it ends."""
    fork, clock = multiprocessing.get_context("fork"), random.Random(0)
    wanted, stages, runs, equal, alive = 4 if quick else 100, Counter(), 0, 0, {}
    killable(0, None, 0.0)  # so that the children start with the library's loops loaded

    def start(seed):
        child = fork.Process(target=killable, args=(seed, folder / str(seed), 3e-4))
        child.start()
        alive[seed] = child, time.monotonic() + clock.uniform(0.05, 2.5) if stages.total() < wanted else np.inf

    while alive or stages.total() < wanted:
        while len(alive) < 4 and stages.total() < wanted:
            start(runs := runs + 1)
        time.sleep(0.002)
        for seed, (child, due) in list(alive.items()):
            if child.exitcode is None and time.monotonic() > due and stages.total() < wanted:
                child.kill()
                child.join()
            if child.exitcode is None:
                continue
            del alive[seed]
            path = folder / str(seed)
            if child.exitcode == -9:
                kept = (path / "hastings.json").exists() and hs.load(path).record.shape[0]
                stages["with draws saved" if kept else "with only warm-up saved"] += 1
                start(seed)
            elif child.exitcode == 0:
                saved, unbroken = hs.load(path), killable(seed, None, 0.0)
                equal += all(np.array_equal(getattr(saved, n), getattr(unbroken, n)) for n in ("draws", "log_density"))
    detail = ", ".join(f"{count} {stage}" for stage, count in sorted(stages.items()))
    yield f"Runs equal to the unbroken run, after {stages.total()} kills ({detail})", f"{equal} of {runs}", "all"


def timed(function, *args, **kwargs):
    return best_of(1, lambda: function(*args, **kwargs))[0]


@part
def overhead(folder, quick):
    for name, function, init, draws in (
        ("Gumbel, 1-D", gumbel, 0.0, 12_000),
        ("normal, 10-D", normal, [0.0] * 10, 4_000),
    ):
        options = {"move": hs.proposals.Gaussian(0.8), "walkers": 256, "warmup": 0, "thin": 100, "seed": 1}
        hs.sample(function, init, draws=10, path=folder / name, **options)
        options["draws"] = draws // 100 if quick else draws
        times = [
            [timed(hs.sample, function, init, path=path, **options) for path in (folder / f"{name} {k}", None)]
            for k in range(1 if quick else 15)
        ]
        low, median, high = np.quantile(np.divide(*np.transpose(times)), [0.25, 0.5, 0.75])
        yield f"Time with path= over time without, {name}", f"{median:.2f} ({low:.2f} to {high:.2f})", "at most 1.10"


def write_and_summarise(path, draws):
    warnings.simplefilter("ignore", hs.ConvergenceWarning)
    run = hs.sample(normal, np.zeros(50), move=hs.proposals.Gaussian(0.33), walkers=100, draws=draws, seed=1, path=path)
    del run
    worst = max(abs(estimate.sd - 1) for estimate in hs.load(path).summary().values())
    return worst, peak_bytes()


@part
def large(folder, quick):
    worst, peak = in_new_process(write_and_summarise, folder, 500 if quick else 100_000)
    size = sum(file.stat().st_size for file in folder.iterdir())
    what = f"Peak resident memory to write, open and summarise {size / 1e9:.2f} GB (every sd within {worst:.3f} of 1)"
    yield what, f"{peak / 1e9:.2f} GB", "under 1 GB"


@part
def workers(folder, quick):
    """The default move, search and warm-up included. The pools are started beforehand."""
    options, seconds = {"draws": 5 if quick else 30, "seed": 1, "compile": False}, {}
    for count in (1, 2):
        with ProcessPoolExecutor(count, SPAWN) as pool:
            hs.sample(computing, np.zeros(2), (0.0,), executor=pool, **options)
            seconds[count] = timed(
                hs.sample, computing, np.zeros(2), (1e-4 if quick else 0.01,), executor=pool, **options
            )
    yield (
        f"Two workers over one, 10 ms a call (one takes {seconds[1]:.1f} s)",
        f"{seconds[1] / seconds[2]:.2f}",
        "at least 1.8",
    )


@part
def dask(folder, quick):
    """The default move until it has converged. The clock runs from the call of sample to its return."""
    from distributed import Client

    pause, log = 0.01 if quick else 1.0, folder / "calls"
    with Client(n_workers=2, threads_per_worker=16, host="127.0.0.1", dashboard_address=None) as client:
        options = {"seed": 1, "compile": False, "executor": client}
        hs.sample(sleeping, np.zeros(2), (2e-3,), draws=5, **options)
        began = time.perf_counter()
        run = hs.sample(sleeping, np.zeros(2), (pause, str(log)), path=folder / "run", **options)
        seconds = time.perf_counter() - began
    busy = np.loadtxt(log).sum() / (32 * seconds)
    calls = f"{run.evaluations:,} calls of {pause:g} s, {run.warmup_evaluations:,} of them in warm-up"
    yield f"Busy share of 32 Dask threads ({calls})", f"{busy:.1%}", "at least 85%"


if __name__ == "__main__":
    warnings.simplefilter("ignore", hs.ConvergenceWarning)
    main(__doc__, large, kills, overhead, workers, dask)
