"""One call of each reference log-density: in Python, jitted by plain Numba, and compiled by hastings.

Numba's times are for calls from a jitted loop, with every helper jitted.
"""

import statistics
from types import FunctionType

import numba
import numpy as np
from common import best_of, header, main, reference_posteriors, row, use_cores

from hastings.compile.call import BLOCK_FUNCTION, Call, Port
from hastings.compile.native import compile_call

WALKERS = 72


def jit_with_helpers(function):
    scope = function.__globals__
    helpers = {n: jit_with_helpers(scope[n]) for n in function.__code__.co_names if type(scope.get(n)) is FunctionType}
    return numba.njit(FunctionType(function.__code__, scope | helpers), error_model="numpy")


def jitted_loop(function):
    jitted = jit_with_helpers(function)

    @numba.njit
    def loop(points, data):
        out = np.empty(len(points))
        for w in range(len(points)):
            out[w] = jitted(points[w], *data)
        return out

    return loop


def with_numba(function, points, data):
    loop = jitted_loop(function)
    return lambda: loop(points, data)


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

    wait, work = best_of(1, first_result)
    return wait, best_of(50, work)[0] / len(points)


def calls(quick):
    use_cores(1)
    for prepare in (with_numba, with_hastings):  # each side's start-up is left out
        prepare(lambda x: np.exp(x[0]) + np.log(x[0]), np.ones((1, 1)), ())()
    header("Posterior", "ns a call", "Speed / Python's", "Speed / Numba's", "Compile, s", "Numba's compile, s")
    ratios = []
    for name, model in reference_posteriors(quick).items():
        known, data = model.reference()["parameters"], model.load()
        mean, sd = np.array([(known[each]["mean"], known[each]["sd"]) for each in model.names]).T
        points = mean + 0.1 * sd * np.random.default_rng(1).normal(size=(WALKERS, len(mean)))
        python, expected = best_of(5, lambda f=model.logp, p=points, d=data: [f(x, *d) for x in p])
        (their_wait, theirs), (wait, ours) = (
            measure(prepare, model.logp, points, data, expected) for prepare in (with_numba, with_hastings)
        )
        ratios.append((python / WALKERS / ours, theirs / ours))
        speeds = f"{ratios[-1][0]:,.0f}", f"{ratios[-1][1]:.1f}"
        row(name, f"{ours * 1e9:,.0f}", *speeds, f"{wait:.2f}", f"{their_wait:.1f}")
    python, jitted = map(statistics.geometric_mean, zip(*ratios, strict=True))
    row("Geometric mean", "", f"{python:,.0f}", f"{jitted:.1f}", "", "")


if __name__ == "__main__":
    main(__doc__, calls)
