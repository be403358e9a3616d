"""What the user's function may do, compiled and in Python."""

import math
import warnings

import numba
import numpy as np
import pandas as pd
import pytest
from support import assert_mean, assert_moments

import hastings as hs
from hastings.compile.call import Call
from hastings.model import compiling
from hastings.proposals import Gaussian

both_ways = pytest.mark.parametrize("compiled", [True, False])
CENTRE = np.array([0.0])
SHIFT = 0.0


def normal(x):
    return -0.5 * np.sum(x * x)


@both_ways
def test_a_function_may_edit_its_argument(compiled):
    def log_density(x):
        x -= 3
        return -x @ x / 2

    init = np.zeros(2)
    run = hs.sample(log_density, init, seed=1, compile=compiled)
    assert run.compiled == compiled and not init.any()
    assert_moments(run.draws, 3, 1)


@pytest.mark.parametrize("init", [0, [0], np.zeros(1, np.int64), np.zeros(1, np.float32)])
def test_only_a_move_makes_a_state_discrete(init):
    def log_density(x):
        return -0.5 * ((x - 0.5) / 0.1) ** 2

    run = hs.sample(log_density, init, seed=1)
    assert (run.draws == hs.sample(log_density, np.array(init, float), seed=1).draws).all()
    assert_moments(run.draws, 0.5, 0.01)


@both_ways
def test_nan_is_rejected_and_reported(compiled):
    run = hs.sample(lambda x: 2 * np.log(x) - x, 1, seed=1, compile=compiled)
    assert run.converged and (run.draws > 0).all() and np.isfinite(run.log_density).all()
    assert_moments(run.draws, 3, 3)
    assert "NaN at" in run.notes[0] and "x = -" in run.notes[0]


@pytest.mark.parametrize(
    ("init", "options", "message"),
    [
        (-1.0, {}, r"is nan at the start, x = -1.0"),
        (0.0, {}, r"is -inf at the start, x = 0.0"),
        ([[1.0], [-2.0]], {}, r"is nan at the start, x = \[-2.0\]"),
        (5.0, {"bounds": (0, 2)}, r"x = 5.0, is not inside the bounds"),
        (2.0, {"bounds": (0, 2)}, r"strictly between"),
        (np.nan, {}, "init must be finite"),
        ("one", {}, "init must be a real number"),
        (1.0, {"bounds": (2, 0)}, "low must be below high"),
        ([1, 1, 1], {"bounds": [(0, 2), (0, 2)]}, "bounds has 2 pairs"),
        ([1, 1], {"names": ["a", "a"]}, "twice"),
        ([[1.0], [2.0]], {"walkers": 3}, "2 walkers, but walkers is 3"),
        (1.0, {"draws": 0}, "draws must be a whole number"),
        (1.0, {"thin": 1.5}, "thin must be a whole number"),
        (1.0, {"ess": -1}, "ess must be a positive"),
    ],
)
def test_a_bad_start_or_argument_is_named(init, options, message):
    with pytest.raises(hs.HastingsError, match=message):
        hs.sample(lambda x: np.sum(2 * np.log(x) - x), init, **options)


@both_ways
@pytest.mark.parametrize("move", [None, Gaussian(2.0)])
def test_plus_infinity_is_an_error(compiled, move):
    with pytest.raises(hs.HastingsError, match=r"\+inf at x = \d"):
        hs.sample(lambda x: np.inf if x > 2 else -x * x / 2, 0, move=move, seed=1, compile=compiled)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: -x * x / 2, r"array of shape \(2,\).*np.sum"),
        (lambda x: None, "returned None"),
        (lambda x: "1.0", "not a real number"),
        (lambda x: -x @ x / 2 if x[0] < 2 else None, "returned None"),
    ],
)
@pytest.mark.filterwarnings("ignore::hastings.SlowWarning")
def test_a_result_that_is_no_number(function, message):
    with pytest.raises(hs.HastingsError, match=message):
        hs.sample(function, [0, 0], seed=1)


@pytest.mark.parametrize("options", [{}, {"compile": False}, {"vectorized": True}, {"threads": 2}])
@pytest.mark.parametrize("kind", [RuntimeError, ValueError])
def test_the_users_exception_comes_with_the_point(options, kind):
    def log_density(x):
        if np.any(x > 3):
            raise kind("too far")
        return -x * x / 2

    with pytest.raises(kind, match="too far") as caught:
        hs.sample(log_density, 0.0, draws=10_000, seed=1, **options)
    assert float(caught.value.__notes__[0].split("x = ")[1]) > 3
    assert caught.traceback[-1].name == "log_density"


def test_reading_past_the_end_is_an_index_error():
    with pytest.raises(IndexError):
        hs.sample(lambda x: -x @ x / 2 - (x[2] if x[0] > 1 else 0), [0, 0], seed=1)


@pytest.mark.parametrize("options", [{}, {"compile": False}, {"vectorized": True}])
def test_an_arithmetic_error_far_out_in_warm_up_is_forgiven(options):
    def log_density(x):
        if np.any(np.abs(x) > 60):
            raise OverflowError
        return -x * x / 2

    run = hs.sample(log_density, 0.0, seed=1, **options)
    assert run.converged and "OverflowError" in run.notes[0]


def shifted(x):
    return x - SHIFT


def test_a_second_run_sees_what_changed(monkeypatch):
    closed = [0.0]

    def log_density(x):
        return -0.5 * (shifted(x) - CENTRE[0] - closed[0]) ** 2

    monkeypatch.setitem(globals(), "CENTRE", np.array([0.0]))
    changes = [
        lambda: None,
        lambda: CENTRE.fill(10),
        lambda: monkeypatch.setitem(globals(), "SHIFT", 10.0),
        lambda: closed.__setitem__(0, 10.0),
        lambda: monkeypatch.setitem(globals(), "shifted", lambda x: x - 20),
    ]
    for k, change in enumerate(changes):
        change()
        run = hs.sample(log_density, 0.0, seed=k)
        assert run.compiled
        assert_mean(run.draws, 10 * k)


@pytest.mark.filterwarnings("ignore::hastings.SlowWarning")
@pytest.mark.parametrize(
    ("function", "data", "centre"),
    [
        (lambda x, _: -((x - 6.6 * 10**-34 * 1e34) ** 2), 0, 6.6),
        (lambda x, n: -((x - 5000 * 10**n) ** 2), -3, 5),
        (lambda x, n: -((x - n * n / 1e18) ** 2), 4 * 10**9, 16),
        (lambda x, y: -np.sum((x - y) ** 2) / 2, np.ma.array([1.0, 3.0, 100.0], mask=[0, 0, 1]), 2),
        (lambda x, y: -((x - y) ** 2).sum() / 2, pd.Series([1.0, 3.0, np.nan]), 2),
    ],
)
def test_pythons_value_wins(function, data, centre):
    assert_moments(hs.sample(function, 0.0, (data,), seed=1).draws, centre, 0.5)


@pytest.mark.parametrize("where", ["everywhere", "near the mass"])
def test_a_compiled_function_that_disagrees_is_not_used(monkeypatch, where):
    def planted(x):
        return -0.5 * (x - 30) ** 2 + (0.1 * x + 1 if x > limit else 0)

    limit, real = (-np.inf if where == "everywhere" else 20), compiling.compile_call
    monkeypatch.setattr(compiling, "compile_call", lambda call: real(Call(planted, call.inputs)))
    with pytest.warns(hs.SlowWarning, match="where Python gives"):
        run = hs.sample(lambda x: -0.5 * (x - 30) ** 2, 0.0, seed=1)
    assert not run.compiled
    assert_mean(run.draws, 30)


def test_a_noisy_value_is_kept_and_never_drawn_again():
    rng, seen = np.random.default_rng(0), []

    def log_density(x):
        seen.append(x)
        return -x * x / 2 + rng.normal()

    with pytest.warns(hs.SlowWarning) as caught:
        run = hs.sample(log_density, 0.0, move=Gaussian(2.4), draws=4000, search=False, seed=1)
    assert "\n" not in str(caught[0].message)
    assert_moments(run.draws, 0, 1)  # drawing it again would give a variance of 1.44
    assert run.evaluations == len(seen) == len(set(seen)) + 32
    assert run.evaluations - run.warmup_evaluations == 32 * 4000
    assert ((np.diff(run.draws) == 0) == (np.diff(run.log_density) == 0)).all()


@pytest.mark.parametrize("move", [None, Gaussian(), Gaussian(1e-3, "reflect")])
def test_the_function_is_never_called_on_or_outside_the_bounds(move):
    def log_density(x):
        assert 1 < x[0] < 2 and x[1] < 0
        return -0.9 * math.log(x[0] - 1) + x[1]

    with warnings.catch_warnings(action="ignore", category=hs.ConvergenceWarning):
        run = hs.sample(log_density, [1.5, -1], bounds=[(1, 2), (None, 0)], move=move, draws=300, seed=1, compile=False)
    assert run.draws[..., 0].min() > 1


def test_a_jitted_function_and_keywords():
    jitted = numba.njit(lambda x, centre, scale: -0.5 * ((x - centre) / scale) ** 2)
    run = hs.sample(jitted, 0.0, (4.0,), kwargs={"scale": 2.0}, seed=1)
    assert run.compiled
    assert_moments(run.draws, 4, 4)


def test_a_vectorized_function_gets_the_whole_crowd():
    shapes = set()

    def log_density(x):
        shapes.add(x.shape)
        return -0.5 * np.sum(x * x, axis=1)

    options = {"move": Gaussian(1.5), "walkers": 300, "draws": 500, "seed": 1}
    run = hs.sample(log_density, [0, 0], vectorized=True, **options)
    assert (300, 2) in shapes and run.converged
    np.testing.assert_allclose(run.draws, hs.sample(normal, [0, 0], **options).draws)
    with pytest.raises(hs.HastingsError, match="must return .* numbers"):
        hs.sample(normal, [0, 0], vectorized=True)


@pytest.mark.parametrize("options", [{}, {"compile": False}])
def test_blobs_stay_with_their_draws(options):
    def log_density(x):
        if x[0] < -1:
            return -np.inf, None, None
        return -x @ x / 2, x[0] + 1, 2 * x

    run = hs.sample(log_density, [0, 0], seed=1, **options)
    assert (run.blobs[0] == run.draws[..., 0] + 1).all() and (run.blobs[1] == 2 * run.draws).all()
