"""What the benchmarks share: their command line, clocks and tables, and the reference posteriors."""

import argparse
import multiprocessing
import os
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
SPAWN = multiprocessing.get_context("spawn")
CORES = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None

sys.path += [str(ROOT / "tests"), str(DATA)]


def main(doc, *parts):
    """Run the parts that the command line names, or all. Each takes ``quick``, and prints a Markdown table."""
    named = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=doc, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(named)}; all if left out")
    parser.add_argument("--quick", action="store_true", help="a smoke test, whose figures mean nothing")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(named):
        parser.error(f"there is no part {unknown.pop()!r}")
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"  # for the processes that the parts start
    for name in given.parts or named:
        named[name](given.quick)
        print(flush=True)


def header(*titles):
    row(*titles)
    print("|---" * len(titles) + "|")


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def best_of(repeats, work):
    """The shortest time in seconds, and the result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def script_seconds(code, limit=None):
    """The time of a new Python process, from its start to its exit."""
    command = [sys.executable, "-c", code]
    return best_of(1, lambda: subprocess.run(command, check=True, cwd=ROOT / "benchmarks", timeout=limit))[0]


def use_cores(count):
    """Hold this process, and those that it starts, to so many cores. None frees it. Only Linux allows this."""
    if CORES:
        os.sched_setaffinity(0, sorted(CORES)[:count])


def in_new_process(work, *args):
    with ProcessPoolExecutor(1, SPAWN) as pool:
        return pool.submit(work, *args).result()


def on_every_core(work, jobs):
    with ProcessPoolExecutor(mp_context=SPAWN) as pool:
        return list(pool.map(work, jobs))


def peak_bytes():
    """The most memory that this process has had resident."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def reference_posteriors(quick=False):
    """By short name, in order of dimension."""
    if not (DATA / "posteriors.py").exists():
        sys.exit(f"This benchmark needs the reference posteriors in {DATA}.")
    from posteriors import MODELS

    models = sorted(MODELS.values(), key=lambda model: len(model.names))[: 1 if quick else None]
    return {model.name.split("-")[0].replace("hudson_lynx_hare", "lotka_volterra"): model for model in models}


def sample_posterior(model, data, **options):
    """From its naive start, with its bounds."""
    import hastings as hs

    bounds = list(zip(model.lower, model.upper, strict=True))
    return hs.sample(model.logp, model.start, data, bounds=bounds, names=model.names, **options)
