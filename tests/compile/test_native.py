"""The block function's contract: failures, side effects, changes between runs, and bits that never vary."""

import math
import operator
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pandas as pd
import pytest
import support
from compile.blocks import assert_agrees, compiled, evaluate
from scipy import integrate, stats

from hastings import targets
from hastings.compile.call import BLOCK_FUNCTION, Call, NotCompiled, Port
from hastings.compile.native import compile_call

POINTS = np.random.default_rng(0).normal(size=(11, 2))
SCALAR = (Port(1, scalar=True),)


@pytest.mark.parametrize("name", range(10))
def test_reference_posterior(name):
    model = list(support.posteriors().values())[name]
    reference = [model.reference()["parameters"][each] for each in model.names]
    mean, sd = np.array([(each["mean"], each["sd"]) for each in reference]).T
    points = mean + sd * np.random.default_rng(1).normal(size=(20, len(mean))) * np.linspace(0, 2, 20)[:, None]
    assert_agrees(model.logp, [model.start, *points], *model.load(), rtol=1e-7)


@pytest.mark.parametrize("target", [targets.Gaussian(2), targets.Cauchy(), targets.Gumbel()])
def test_built_in_target(target):
    assert_agrees(target, POINTS[:, 0])
    assert_agrees(target, POINTS)


def test_integer_states():
    assert_agrees(targets.PlanckMode(0.5), np.arange(-2, 5))
    assert_agrees(targets.Weights([1, 2, 0, 4]), np.arange(-2, 6))
    assert_agrees(lambda n: [n[0] // n[1], n % 3, np.arange(9.0)[n], n / 2], [[1, 2], [-3, 2], [5, 0]])


def test_two_inputs():
    native = compile_call(Call(lambda to, given: to @ given - to[0], (Port(2), Port(2))))
    _, got = evaluate(native, POINTS, second=POINTS[::-1])
    np.testing.assert_allclose(got[:, 0], np.sum(POINTS * POINTS[::-1], axis=1) - POINTS[:, 0])


def test_blobs():
    def function(x):
        if x[0] < 0:
            return -np.inf
        return -x[:1], x * 2, None if x[1] < 0 else 7

    _, got = compiled(function, [[1.0, 2], [-1, 0], [1, -2]], outputs=4)
    np.testing.assert_array_equal(got, [[-1, 2, 4, 7], [-np.inf] * 4, [-1, 2, -4, np.nan]])
    assert compiled(lambda x: (x, "a blob that is not kept"), [3.0])[1] == 3


def test_an_edit_of_the_argument_stays_inside():
    def function(x):
        x -= 3
        return -x @ x / 2

    native, first, out = compile_call(Call(function, (Port(2),))), POINTS.T.copy(), np.empty(len(POINTS))
    BLOCK_FUNCTION(native.address)(first.ctypes.data, None, out.ctypes.data, None, len(out), len(out), native.data)
    np.testing.assert_array_equal(first, POINTS.T)
    np.testing.assert_allclose(out, -np.sum((POINTS - 3) ** 2, axis=1) / 2)


def raises_beyond_three(x):
    if x[0] > 3:
        print("too far")  # Python repeats a call that raises, so this needs no compiled form
        raise RuntimeError(f"{x} is too far")
    return 0.0


def element(values, k):
    return values[k]


@pytest.mark.parametrize(
    "function",
    [
        raises_beyond_three,
        lambda x: x[2] if x[0] > 3 else 0.0,
        lambda x: element(x, int(x[0])),
        lambda x: np.arange(3.0)[(x * 1).astype(int)].sum(),
        lambda x: [1.0, 2.0][-int(x[0])],
        lambda x: x if x[0] > 3 else 0.0,
        lambda x: None if x[0] > 3 else 0.0,
        lambda x: math.log(3 - x[0]),
        lambda x: np.linalg.cholesky(np.diag(3 - x)).sum(),
        lambda x: 1 / (4 - int(x[0])),
        lambda x: int(x[0] * 10**9) ** 2,
    ],
)
def test_the_first_walker_that_fails_is_reported(function):
    points = np.zeros((21, 2))
    points[[6, 13], 0] = 4
    status, got = compiled(function, points)
    assert status == 7
    np.testing.assert_allclose(got[:6, 0], function(np.zeros(2)))


def test_failures_leak_no_memory():
    resource = pytest.importorskip("resource")

    def function(x):
        grid = np.cumsum(np.full(200_000, x))
        return grid[int(grid[-1])]

    native = compile_call(Call(function, SCALAR))
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    assert all(evaluate(native, [5.0])[0] == 1 for _ in range(400))  # a leak would be 640 MB
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss <= 1.2 * before


CENTRE, WIDTH = np.zeros(2), 1.0


def penalty(z):
    return z @ z


def uses_globals(x):
    return -penalty((x - CENTRE) / WIDTH)


def test_every_change_between_runs_is_seen(monkeypatch):
    monkeypatch.setitem(globals(), "CENTRE", np.zeros(2))
    assert_agrees(uses_globals, POINTS)
    CENTRE[0] = 5
    assert_agrees(uses_globals, POINTS)
    for name, value in {"CENTRE": np.ones(2), "WIDTH": 3.0, "penalty": lambda z: abs(z).sum()}.items():
        monkeypatch.setitem(globals(), name, value)
        assert_agrees(uses_globals, POINTS)


def test_new_data_and_a_new_closure_need_no_new_code():
    def make(seed):
        y, sigma, count = np.random.default_rng(seed).normal(size=30), 1.5 + seed, 1000 + seed
        return lambda x: stats.norm.logpdf(y, x, sigma).sum() - count * x**2 + np.log(y**2).sum()

    natives = [compile_call(Call(make(seed), SCALAR)) for seed in range(2)]
    assert natives[0].address == natives[1].address
    for seed, native in enumerate(natives):
        assert evaluate(native, [0.3])[1][0, 0] == pytest.approx(make(seed)(0.3))


def test_python_keeps_its_own_arithmetic():
    small, large, gaps = -3, 4 * 10**9, pd.Series([1.0, np.nan, 3.0])
    masked = np.ma.masked_greater([1.0, 2.0, 99.0], 50)
    assert_agrees(
        lambda x: [x * 6.6 * 10**-34, x * 10**small, x * (large * large), x * masked.sum(), np.sum((gaps - x) ** 2)],
        POINTS[:, 0],
        atol=0,
    )
    assert_agrees(lambda n: 10**n, np.arange(-3, 4))
    with pytest.raises(NotCompiled, match="MaskedArray"):
        compiled(lambda x: np.sum((masked - x) ** 2), [0.0])


CALLS, SEEN, STATE, RNG, SCRATCH = 0, [], {"calls": 0}, np.random.default_rng(0), np.zeros(2)


def counts_in_a_global(x):
    global CALLS
    CALLS += 1


def counts_in_a_dict(x):
    STATE["calls"] += 1


def counts_in_an_attribute(x):
    counts_in_an_attribute.calls = 1


def counts_in_a_closure():
    calls = 0

    def function(x):
        nonlocal calls
        calls += 1

    return function


def writes_to_data(x):
    view = np.asarray(SCRATCH)[:1]
    view += 1


def remembers(x, seen=[]):  # noqa: B006
    seen += [x]


@pytest.mark.parametrize(
    "function",
    [
        *(counts_in_a_global, counts_in_a_dict, counts_in_an_attribute, counts_in_a_closure(), writes_to_data),
        remembers,
        lambda x, calls=np.array(0): operator.iadd(calls, 1),  # noqa: B008
        lambda x: SEEN.append(1),
        lambda x: SCRATCH.fill(1),
        lambda x: np.add(SCRATCH, 1, out=SCRATCH),
        lambda x: np.add(SCRATCH, 1, SCRATCH),
        lambda x: np.clip(SCRATCH, 1, 2, SCRATCH),
        lambda x: np.put(SCRATCH, 0, 1),
        lambda x: STATE.setdefault("new", 1),
        lambda x: print(x),
        lambda x: time.sleep(0.001),
        lambda x: time.time(),
        lambda x: np.random.normal(),
        lambda x: np.random.default_rng().normal(),
        lambda x: random.gauss(0, 1),
        lambda x: RNG.normal(),
        lambda x: stats.norm.rvs(),
        lambda x: stats.norm(0, 1).rvs(random_state=RNG),
        lambda x: pd.Series([1, 2]).sample(1),
        numba.njit(lambda x: np.random.normal()),
    ],
)
def test_side_effects_and_hidden_state_are_refused_and_never_run(function):
    state = RNG.bit_generator.state
    with pytest.raises(NotCompiled):
        compile_call(Call(function, SCALAR))
    assert (CALLS, SEEN, STATE, SCRATCH.tolist(), RNG.bit_generator.state) == (0, [], {"calls": 0}, [0, 0], state)


def solves_an_equation(x):
    return integrate.odeint(lambda y, t: -x * y, 1.0, [0, 1])[-1, 0]


def test_a_refusal_is_one_line_that_names_the_users_own():
    with pytest.raises(NotCompiled) as refusal:
        compile_call(Call(lambda x: -solves_an_equation(x), SCALAR))
    line = solves_an_equation.__code__.co_firstlineno + 1
    assert str(refusal.value).startswith(f"odeint has no compiled form, at test_native.py:{line} `return integrate.")
    assert "\n" not in str(refusal.value)


def test_endless_recursion_and_generators_are_refused():
    def halve(x):
        return x if x < 1 else halve(x / 2)

    def naturals():
        n = 0
        while True:
            yield (n := n + 1)

    for function in (halve, lambda x: any(n > x for n in naturals())):
        with pytest.raises(NotCompiled):
            compile_call(Call(function, SCALAR))


def test_a_jitted_function_that_only_numba_can_compile():
    function = numba.njit(lambda x, y: np.abs(np.exp(1j * x[0]) + y[1]))
    assert_agrees(function, POINTS, np.array([1.0, 2.0]))


@pytest.mark.parametrize("size", [3, 20, 500])
def test_bits_do_not_depend_on_place_block_or_thread(size):
    y = np.random.default_rng(2).normal(size=size)
    native = compile_call(Call(lambda x: np.sum(np.log1p(np.exp(y * x[0]) * x[1] ** 2)) + y @ (y * x[0]), (Port(2),)))
    points = np.random.default_rng(3).normal(size=(67, 2))
    _, together = evaluate(native, points)
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda w: evaluate(native, points[w:])[1][0], range(len(points))))
    np.testing.assert_array_equal(together, alone)


def test_it_needs_no_source_and_imports_no_statistics():
    script = """import sys, numpy as np
from hastings.compile.call import Call, Port
from hastings.compile.native import compile_call
compile_call(Call(lambda x: -np.sum(np.exp(x)), (Port(2),)))
assert not {"scipy.stats", "scipy.special", "pandas"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
