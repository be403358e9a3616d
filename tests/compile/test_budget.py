"""A loop whose length depends on the parameters can be cut short in a search, and stopped by Ctrl-C."""

import signal
import threading

import numpy as np
import pytest
from compile.blocks import compiled, evaluate, in_python
from scipy import integrate

from hastings import interrupts
from hastings.compile.call import Call, Port
from hastings.compile.library import budget
from hastings.compile.native import compile_call


def counts_down(x):
    turns = 0
    while x > 0:
        x, turns = x - 1, turns + 1
    return turns


def sums_a_range(x):
    return sum(np.sin(k) for k in range(int(x)))


def decays(rate):
    return integrate.solve_ivp(lambda t, y: -rate * (y - np.cos(t)), (0, 1), [2.0], t_eval=[1.0]).y[0, 0]


@pytest.mark.parametrize("function", [counts_down, sums_a_range, decays])
def test_a_call_past_the_limit_is_skipped_and_the_others_are_exact(function):
    with budget.limit(10_000) as spent:
        status, got = compiled(function, [3.0, 1e17, 6000.0])
    assert (status, got[1, 0], spent.skipped) == (0, -np.inf, 1)
    assert budget.FREE_TURNS < spent.longest <= 12_500
    np.testing.assert_allclose(got[::2], in_python(function, [3.0, 6000.0]), rtol=1e-2 if function is decays else 1e-9)


def test_the_limit_is_a_count_of_turns_and_ends_with_its_block():
    with budget.limit(5000):
        assert compiled(counts_down, [4990.0, 5010.0])[1].tolist() == [[4990], [-np.inf]]
    assert compiled(counts_down, [1e6])[1] == 1e6


def test_an_equation_on_which_scipy_never_returns_is_rejected():
    assert compiled(decays, [np.nan])[1] == -np.inf


def test_ctrl_c_stops_an_endless_loop():
    native = compile_call(Call(counts_down, (Port(1, scalar=True),)))
    with interrupts.held(terminate=False):
        threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
        assert evaluate(native, [1e300])[0] == 1  # the engine then turns to Python, which raises
        with pytest.raises(KeyboardInterrupt):
            interrupts.check()
