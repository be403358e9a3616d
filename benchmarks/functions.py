"""One call of each reference log-density, in Python, in plain Numba and compiled by hastings, and one of its gradient.

Numba's times are for calls from a jitted loop, with every helper jitted.
"""

import statistics
from types import FunctionType

import numba
import numpy as np
from common import best_of, header, main, reference_posteriors, row, use_cores

from hastings.compile.call import BLOCK_FUNCTION, Call, Port
from hastings.compile.native import compile_call, compile_gradient

WALKERS = 72
BLOCK = 32  # walkers in one call of a gradient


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


def with_hastings(function, points, data, compile_=compile_call):
    native, rows = compile_(Call(function, (Port(points.shape[1]),), args=data)), 1 + points.shape[1]
    block, first, out = BLOCK_FUNCTION(native.address), points.T.copy(), np.empty((rows, len(points)))
    addresses = first.ctypes.data, None, out.ctypes.data, None
    return lambda kept=first: None if block(*addresses, len(points), len(points), native.data) else out[0]


def measure(prepare, function, points, data, expected):
    """The seconds to a first result, and the seconds for each call after that."""

    def first_result():
        work = prepare(function, points, data)
        np.testing.assert_allclose(work(), expected, rtol=1e-7)
        return work

    wait, work = best_of(1, first_result)
    return wait, best_of(50, work)[0] / len(points)


def near_the_mass(model, count):
    known = model.reference()["parameters"]
    mean, sd = np.array([(known[each]["mean"], known[each]["sd"]) for each in model.names]).T
    return mean + 0.1 * sd * np.random.default_rng(1).normal(size=(count, len(mean)))


def calls(quick):
    use_cores(1)
    for prepare in (with_numba, with_hastings):  # each side's start-up is left out
        prepare(lambda x: np.exp(x[0]) + np.log(x[0]), np.ones((1, 1)), ())()
    header("Posterior", "ns a call", "Speed / Python's", "Speed / Numba's", "Compile, s", "Numba's compile, s")
    ratios = []
    for name, model in reference_posteriors(quick).items():
        points, data = near_the_mass(model, WALKERS), model.load()
        python, expected = best_of(5, lambda f=model.logp, p=points, d=data: [f(x, *d) for x in p])
        (their_wait, theirs), (wait, ours) = (
            measure(prepare, model.logp, points, data, expected) for prepare in (with_numba, with_hastings)
        )
        ratios.append((python / WALKERS / ours, theirs / ours))
        speeds = f"{ratios[-1][0]:,.0f}", f"{ratios[-1][1]:.1f}"
        row(name, f"{ours * 1e9:,.0f}", *speeds, f"{wait:.2f}", f"{their_wait:.1f}")
    python, jitted = map(statistics.geometric_mean, zip(*ratios, strict=True))
    row("Geometric mean", "", f"{python:,.0f}", f"{jitted:.1f}", "", "")


def with_gradient(function, points, data):
    return with_hastings(function, points, data, compile_gradient)


def gradients(quick):
    use_cores(1)
    cases = {name: (m.logp, near_the_mass(m, BLOCK), m.load()) for name, m in reference_posteriors(quick).items()}
    from large import posteriors

    for name, model in {} if quick else posteriors().items():
        points = model.start + 0.05 * np.random.default_rng(1).normal(size=(BLOCK, len(model.start)))
        cases[name] = model.logp, points, tuple(model.data)
    with_gradient(lambda x: np.exp(x[0]), np.ones((1, 1)), ())()
    header("Posterior", "Parameters", "Value, ns", "With its gradient, ns", "Ratio", "Compile the gradient, s")
    ratios = []
    for name, (function, points, data) in cases.items():
        expected = [function(point, *data) for point in points]
        (_, value), (wait, both) = (
            measure(how, function, points, data, expected) for how in (with_hastings, with_gradient)
        )
        ratios.append(both / value)
        row(
            name,
            f"{points.shape[1]:,}",
            f"{value * 1e9:,.0f}",
            f"{both * 1e9:,.0f}",
            f"{ratios[-1]:.1f}",
            f"{wait:.2f}",
        )
    row("Geometric mean", "", "", "", f"{statistics.geometric_mean(ratios):.1f}", "")


def hierarchy(p, y, group):
    effects = p[0] + np.exp(p[1]) * p[3:]
    return -0.5 * np.sum(((y - effects[group]) / np.exp(p[2])) ** 2) - len(y) * p[2] - 0.5 * np.sum(p**2)


def growth(quick):
    """A gradient of a non-centred hierarchy with five observations in each group."""
    use_cores(1)
    header("Groups", *(f"µs for each of {count} walkers" for count in (1, 8, BLOCK)))
    rng = np.random.default_rng(1)
    for groups in (500,) if quick else (5000, 50_000):
        data, times = (rng.normal(size=5 * groups), np.arange(5 * groups) // 5), []
        for count in (1, 8, BLOCK):
            times.append(best_of(20, with_gradient(hierarchy, rng.normal(size=(count, groups + 3)), data))[0] / count)
        row(f"{groups:,}", *(f"{each * 1e6:,.0f}" for each in times))


if __name__ == "__main__":
    main(__doc__, calls, gradients, growth)
