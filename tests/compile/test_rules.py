"""Each rule agrees with the library that it stands for, or refuses. ``benchmarks/rules.py`` runs this at length."""

import math
import warnings

import numpy as np
import pytest
from compile.blocks import assert_agrees, compiled
from compile.properties import trial
from compile.templates import TEMPLATES
from scipy import integrate, interpolate

from hastings.compile.call import NotCompiled
from hastings.compile.library import rules, sorting

LINE = np.linspace(-3, 10, 53)


@pytest.mark.parametrize("number", range(len(TEMPLATES)))
def test_template(number, capfd):
    outcome = trial(TEMPLATES[number], seed=0, count=12)
    assert outcome.verdict not in ("WRONG", "invalid"), outcome.source + outcome.detail
    assert "warning: <unknown>" not in capfd.readouterr().err  # so LLVM begins a remark


def test_no_remark_of_llvms_reaches_the_terminal(capfd):
    times = np.linspace(0.5, 2, 4)
    assert_agrees(lambda c: integrate.solve_ivp(lambda t, y: c, (0, 3), [c, 1], t_eval=times).y, [0.3])
    assert "unrolled" not in capfd.readouterr().err


def test_a_planted_fault_is_found(monkeypatch):
    def ignores_side(a, v, side="left"):
        return sorting.places(np.asarray(a), v, False, True)

    template = "np.searchsorted($T, $V, 'right')"
    assert trial(template, 0, plain=True).verdict == "agrees"
    monkeypatch.setitem(rules._RULES, id(np.searchsorted), (np.searchsorted, rules.Rule(ignores_side, True, False)))
    assert trial(template, 0, plain=True).verdict == "WRONG"


def test_tables_with_infinities_steps_and_edges():
    grid = np.arange(-2.0, 6)
    logs = np.array([-np.inf, -np.inf, -np.inf, 0, 1, np.inf, np.inf, np.nan])
    step = interpolate.interp1d([-3.0, 2, 2, 10], [0, 0, 0.1, 0.3])
    beyond = interpolate.interp1d([-1.0, 2, 2, 4], [0, 0, 0.1, 0.3], fill_value="extrapolate")
    bump = interpolate.BSpline.basis_element([-1.5, -0.5, 0.5, 1.5], extrapolate=False)
    gaps = np.array([0, 1, 1, np.nan, np.nan])

    def function(x):
        places = [np.searchsorted(gaps, np.sqrt(x), side) for side in ("left", "right")]
        return np.interp(x, grid, logs), step(x), beyond(x), bump(x), places

    assert_agrees(function, LINE)


def test_quad_finds_and_misses_the_peaks_that_scipy_does():
    def area(centre):
        return integrate.quad(lambda t: np.exp(-((t - centre) ** 2) / 50), -np.inf, np.inf)[0]

    assert_agrees(area, np.arange(40.0, 100, 4), rtol=1e-9, atol=0)


def test_quad_extrapolates_at_a_singularity():
    assert_agrees(lambda a: integrate.quad(lambda t: t**a * np.log(t), 0, 1)[0], np.linspace(-0.9, 2, 12), rtol=1e-9)


def test_narrow_data_round_and_wrap():
    days, counts = np.float32([2450000.25, 2450001.5]), np.uint8([3, 250, 7])
    sizes = np.int32([60_000, 3, 50_000])

    def function(x):
        k, scratch = int(abs(x)) % 3, np.zeros_like(days)
        scratch[0] = x + 1 / 3
        return days - float(x), days - x, scratch, counts[k] - counts[1], counts + k * 5, sizes[k] ** 2

    assert_agrees(function, LINE, rtol=0, atol=0)
    assert compiled(lambda k: sum(counts[:k]), np.arange(4))[0] == 4  # a Python 0, then a uint8 that wraps


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_rounding_to_fewer_bits_is_exact(dtype):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    with np.errstate(over="ignore"):
        near = np.ldexp(rng.normal(size=3000), rng.integers(info.minexp - 30, info.maxexp + 2, 3000))
        held = near.astype(dtype)
        ties = (held.astype(float) + np.nextafter(held, np.inf)) / 2
    edges = [0, np.inf, np.nan, 1e308, 5e-324, float(info.max) * (1 + float(info.eps) / 4.01)]
    assert_agrees(dtype, np.concatenate([near, ties, edges, np.negative(edges)]), rtol=0, atol=0)


def test_vectorize_takes_its_type_from_the_first_result():
    ramp = np.vectorize(lambda v: 0 if v < 0 else v)
    assert_agrees(lambda x: ramp(x + np.arange(3)), [0.5, 1.25])
    assert compiled(lambda x: ramp(x + np.arange(3)), [0.5, -0.5], outputs=3)[0] == 2  # NumPy then truncates them all
    assert_agrees(lambda x: np.vectorize(lambda v: 0 if v == 0 else x)(np.arange(3)), [1.5])


def test_an_edit_of_what_numpy_may_have_copied_is_refused():
    def function(x):
        x[::2].ravel()[0] = 9
        return x.sum()

    with pytest.raises(NotCompiled, match="may or may not have copied"):
        compiled(function, np.ones((1, 4)))


def test_integers_stay_exact():
    def function(n):
        return 3**n % 7, [5, 6, 7][2**n % 3], math.factorial(n) % 11, math.comb(n + 30, n) % 13, np.int64(3) ** (n + 30)

    assert_agrees(function, np.arange(15), rtol=0, atol=0)
    assert_agrees(
        lambda n: [2.5**n / math.factorial(n), math.log(math.comb(2 * n, n)), 7**n / 6**n], np.arange(0, 160, 9)
    )
    assert compiled(lambda n: 3**n % 7, np.array([5, 60]))[0] == 2  # too long for a float, so Python computes it


@pytest.mark.parametrize("grow", [math.exp, lambda x: float(x) ** 200, lambda x: 2.0 ** float(2 * x)])
def test_an_overflow_is_passed_over_only_where_it_rejects(grow):
    status, got = compiled(lambda x: -grow(x), [1.0, 800.0])
    assert (status, got[1, 0]) == (0, -np.inf)
    assert compiled(lambda x: 1 / (1 + grow(x)), [1.0, 800.0])[0] == 2


@pytest.mark.parametrize("setting", ["invalid", "divide", "over", "under"])
def test_a_setting_that_makes_numpy_raise_is_refused(setting):
    with np.errstate(**{setting: "raise"}), pytest.raises(NotCompiled, match=f"{setting}='raise'"):
        compiled(lambda x: np.sqrt(x), [1.0])
    with pytest.raises(NotCompiled, match="into errors"):
        compiled(np.errstate(**{setting: "raise"})(lambda x: np.sqrt(x)), [1.0])
    assert_agrees(np.errstate(**{setting: "ignore"})(lambda x: np.sqrt(x)), [1.0, -1.0])


def test_only_the_exceptions_that_a_library_raises_reach_an_except():
    table = interpolate.interp1d([0.0, 5], [1, 2])

    def guarded(function):
        def attempt(x):
            try:
                return function(x)
            except Exception:
                return -1.0

        return attempt

    assert_agrees(guarded(table), LINE)
    # The rule for a median reads the last of no items, which NumPy does not do.
    assert compiled(guarded(lambda x: np.median(LINE[x < LINE])), [0.0, 99.0])[0] == 2
    with warnings.catch_warnings(action="ignore"):
        assert np.isnan(np.median(LINE[LINE > 99]))
