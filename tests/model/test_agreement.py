"""The check of compiled code against Python, on faults that are planted in the compiled side."""

import os
import warnings
from dataclasses import replace

import numpy as np
import pytest
from saving import assert_same, normal, unconverged
from scipy import stats
from scipy.integrate import solve_ivp

import hastings as hs
from hastings.compile.native import compile_call
from hastings.model import agreement, compiling
from hastings.particles import evaluator, updates
from hastings.sampling import crowd, warming

pytestmark = unconverged
SEEDS = 20 if os.environ.get("HASTINGS_AT_LENGTH") else 2
QUICK = {"move": hs.proposals.Gaussian(), "search": False, "draws": 64}
EDGE = stats.norm.isf(0.05)

# Each holds 5% of a standard normal in 6 dimensions.
REGIONS = {
    "half-space": lambda x: x[0] - x[1] > EDGE * 2**0.5,
    "both tails": lambda x: abs(x[2]) > 1.96,
    "thin slab": lambda x: 0.5 < np.sum(x) / 6**0.5 < 0.648,
    "corner": lambda x: min(x[0], x[3], x[5]) > 0.336,
    "core": lambda x: x @ x < 1.635,
    "shell": lambda x: x @ x > 12.59,
}
# What a faulty rule did there: Python's term, and the compiled one. np.interp of -inf gave NaN, interp1d of a step sent
# the user's except to -inf, __bool__ lost a constraint, and the rest gave a wrong number.
FAULTS = {
    "NaN": (0.0, np.nan),
    "rejects": (0.0, -np.inf),
    "allows": (-np.inf, 0.0),
    "too high": (0.0, 1.1e-3),
    "too low": (0.0, -1.1e-3),
    "far too low": (0.0, -80.0),
}


def with_term(x, region, term):
    return normal(x) + (term[0] if region(x) else 0.0)


@pytest.fixture
def plant(monkeypatch):
    def plant(module=compiling, **changes):
        monkeypatch.setattr(module, "compile_call", lambda call: compile_call(replace(call, **changes)))

    return plant


def caught(*args, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("error", hs.SlowWarning)
        try:
            hs.sample(*args, threads=1, **options)
        except hs.SlowWarning as found:
            assert "where Python" in str(found)
            return True
    return False


@pytest.mark.parametrize("region", REGIONS)
def test_a_fault_in_a_twentieth_of_the_mass_is_caught(plant, region):
    """HASTINGS_AT_LENGTH=1 runs 20 seeds of each."""
    inside, rng = REGIONS[region], np.random.default_rng(0)
    points = rng.normal(size=(4000, 6))
    assert np.mean([inside(x) for x in points]) == pytest.approx(0.05, abs=4 * (0.05 / 4000) ** 0.5)
    init = next(x for x in points if not inside(x))
    for fault, terms in FAULTS.items():
        right, wrong = np.array(terms)[:, None]
        plant(args=(inside, wrong))
        found = sum(caught(with_term, init, (inside, right), seed=seed, **QUICK) for seed in range(SEEDS))
        assert found >= SEEDS - SEEDS // 20, fault


def test_a_region_that_is_lost_far_below_the_draws_is_found_along_rays(plant):
    def beyond(x):
        return x @ x > 60

    plant(args=(beyond, np.array([-np.inf])))
    assert caught(with_term, np.zeros(6), (beyond, np.zeros(1)), seed=1, **QUICK)


def test_a_fault_in_states_that_only_the_move_proposes_is_found(plant):
    def swap(rng, x):
        i, j, y = rng.integers(8), rng.integers(8), x.copy()
        y[i], y[j] = x[j], x[i]
        return y

    def log_density(x, term):
        return -np.inf if np.any(np.sort(x) != np.arange(8)) else term[0] if x[0] == 7 else 0.0

    real = compile_call
    with pytest.MonkeyPatch.context() as patch:
        lost = {"args": (np.array([-np.inf]),)}
        patch.setattr(compiling, "compile_call", lambda call: real(call if call.random else replace(call, **lost)))
        move = hs.proposals.Custom(swap, symmetric=True)
        assert caught(log_density, np.arange(8.0), (np.zeros(1),), move=move, audit=False, draws=50, seed=1)


def test_the_warning_says_what_differed_and_where(plant):
    plant(function=lambda x: (-x * x / 2, x if x < 1 else 0.0))
    with pytest.warns(hs.SlowWarning, match=r"number 1 of its result gave 0.0 at x = (\S+), where Python gives \1\."):
        assert not hs.sample(lambda x: (-x * x / 2, x), 0.0, draws=10, seed=1).compiled


def test_an_exception_that_compiled_code_skips_is_not_lost(plant):
    def log_density(x):
        if x > 1.5:
            raise LookupError("no such row")
        return -x * x / 2

    plant(function=lambda x: -x * x / 2)
    with pytest.warns(hs.SlowWarning, match="where Python raises LookupError"), pytest.raises(LookupError):
        hs.sample(log_density, 0.0, seed=1)


def test_the_check_changes_no_draw(monkeypatch):
    checked = hs.sample(normal, np.zeros(3), seed=1)
    for module in (crowd, warming):
        monkeypatch.setattr(module, "check_compiled", lambda *_: None)
    assert_same(hs.sample(normal, np.zeros(3), seed=1), checked)


@pytest.fixture
def python_points(monkeypatch):
    points, real = [], agreement.in_python
    monkeypatch.setattr(agreement, "in_python", lambda f, x, y: points.extend(x.T) or real(f, x, y))
    return points


def test_a_costly_function_is_checked_at_fewer_points(python_points):
    hs.sample(normal, np.zeros(2), seed=1, **QUICK)
    cheap = len(python_points)
    python_points.clear()
    data = np.linspace(-1, 1, 20_000)
    hs.sample(lambda x: -np.mean(np.hypot(x[0] - data, x[1])), np.zeros(2), warmup=20, seed=1, **QUICK)
    assert cheap >= 200 and 16 <= len(python_points) <= 64


def test_python_is_not_called_at_a_far_stiff_point(python_points):
    def log_density(x):
        rate = np.exp(3 * x)
        return -x * x / 2 + 0.01 * solve_ivp(lambda t, y: -rate * (y - np.cos(t)), (0, 1), [0.0], t_eval=[1.0]).y[0, -1]

    run = hs.sample(log_density, 0.0, move=hs.proposals.Uniform(0.3), walkers=4, warmup=20, draws=20, seed=1)
    assert run.compiled and np.min(python_points) < -6 and np.max(python_points) < 4


def test_rounding_in_an_ill_conditioned_function_is_no_disagreement():
    data = np.random.default_rng(0).normal(size=500)
    data = 3e11 * (data - data.mean())
    assert not caught(lambda x: -x * x / 2 + np.sum((x + 10) * data), 0.3, move=hs.proposals.Gaussian(2.0), seed=1)


def test_a_potential_has_the_same_check(plant):
    plant(evaluator, function=lambda r: 1e-21 * (r if r < 1.5 else 1.001 * r))
    with pytest.warns(hs.SlowWarning, match="at distance .*, where Python gives"):
        assert not evaluator.evaluator_for(hs.particles.potentials.Pair(lambda r: 1e-21 * r, 2.0)).compiled


def test_local_updates_are_checked_on_the_trials_that_they_reject(monkeypatch):
    def rise(s, i, value, cost):
        return cost[0] * (s[i] - value)

    def translate(function, kinds, args, real=updates.translate):
        (model,) = args
        wrong = replace(model, difference=replace(model.difference, args=(np.array([60.0]),)))
        return real(function, kinds, (wrong,))

    monkeypatch.setattr(updates, "translate", translate)
    with pytest.warns(hs.SlowWarning, match="the change in energy gave .* at β = 0, where Python gives"):
        hs.particles.sample_local(
            lambda rng, s, i: -s[i], rise, np.ones(20), (np.array([50.0]),), temperature=1, sweeps=5, warmup=0, seed=1
        )
