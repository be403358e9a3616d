"""One call of each reference log-density: in Python, jitted by plain Numba, and compiled by hastings.

    python benchmarks/functions.py [--quick]

Needs the reference data in ../shared/data. Numba's times are for calls from a jitted loop, with every helper jitted.
"""

import argparse
import runpy
import statistics
import time
from pathlib import Path
from types import FunctionType

import numba
import numpy as np

from hastings.compile.call import BLOCK_FUNCTION, Call, Port
from hastings.compile.native import compile_call

POSTERIORS = Path(__file__).resolve().parents[2] / "shared" / "data" / "posteriors.py"
WALKERS = 72


def seconds(work, repeats=1):
    """The shortest time, and the result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def jit_with_helpers(function):
    scope = function.__globals__
    helpers = {n: jit_with_helpers(scope[n]) for n in function.__code__.co_names if type(scope.get(n)) is FunctionType}
    return numba.njit(FunctionType(function.__code__, scope | helpers), error_model="numpy")


def with_numba(function, points, data):
    jitted = jit_with_helpers(function)

    @numba.njit
    def loop(points, out, data):
        for w in range(len(points)):
            out[w] = jitted(points[w], *data)
        return out

    return lambda: loop(points, np.empty(len(points)), data)


def with_hastings(function, points, data):
    native = compile_call(Call(function, (Port(points.shape[1]),), args=data))
    block, first, out = BLOCK_FUNCTION(native.address), points.T.copy(), np.empty(len(points))
    addresses = first.ctypes.data, None, out.ctypes.data, None
    return lambda: None if block(*addresses, len(out), first.shape[1], native.data) else out


def measure(prepare, function, points, data, expected):
    """The seconds to a first result, and the seconds for each call after that."""

    def first_result():
        work = prepare(function, points, data)
        np.testing.assert_allclose(work(), expected, rtol=1e-7)
        return work

    wait, work = seconds(first_result)
    return wait, seconds(work, 50)[0] / len(points)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="one posterior only")
    models = list(runpy.run_path(str(POSTERIORS))["MODELS"].values())[: 1 if parser.parse_args().quick else None]
    for prepare in (with_numba, with_hastings):  # each side's start-up is left out
        prepare(lambda x: np.exp(x[0]) + np.log(x[0]), np.ones((1, 1)), ())()

    print("| Posterior | ns a call | Speed / Python's | Speed / Numba's | Compile, s | Numba's compile, s |")
    print("|---|---|---|---|---|---|")
    ratios = []
    for model in models:
        reference, data = model.reference()["parameters"], model.load()
        mean, sd = np.array([(reference[name]["mean"], reference[name]["sd"]) for name in model.names]).T
        points = mean + 0.1 * sd * np.random.default_rng(1).normal(size=(WALKERS, len(mean)))
        python, expected = seconds(lambda f=model.logp, p=points, d=data: [f(x, *d) for x in p], 5)
        (their_wait, theirs), (wait, ours) = (
            measure(prepare, model.logp, points, data, expected) for prepare in (with_numba, with_hastings)
        )
        ratios.append((python / WALKERS / ours, theirs / ours))
        speeds = f"{ratios[-1][0]:,.0f} | {ratios[-1][1]:.1f}"
        print(f"| {model.name.split('-')[0]} | {ours * 1e9:,.0f} | {speeds} | {wait:.2f} | {their_wait:.1f} |")
    python, jitted = map(statistics.geometric_mean, zip(*ratios, strict=True))
    print(f"| Geometric mean | | {python:,.0f} | {jitted:.1f} | | |")


if __name__ == "__main__":
    main()
