import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from saving import assert_same, normal, small, unconverged
from scipy import stats
from support import assert_moments

import hastings as hs
from hastings import params

SEEN = {"sum": np.sum, "outer": lambda x: np.outer(x, x), "up": lambda x: x[0] > 0, "cut": lambda x: max(0, -x[0])}
WALK = {"move": hs.proposals.Gaussian(), "search": False, "seed": 1}


@pytest.mark.parametrize("compile", [True, False])
@pytest.mark.filterwarnings("error")
def test_observed_quantities_are_the_functions_of_the_draws_and_leave_them_alone(compile):
    run = hs.sample(normal, [0.5, 0.5], observe=SEEN, draws=400, thin=2, compile=compile, **WALK)
    x = run.draws
    np.testing.assert_array_equal(x, hs.sample(normal, [0.5, 0.5], draws=400, thin=2, compile=compile, **WALK).draws)
    np.testing.assert_allclose(run["sum"], x.sum(axis=2))
    np.testing.assert_allclose(run["outer"], x[..., None] * x[..., None, :])
    np.testing.assert_array_equal(run["outer[1,0]"], run["outer"][..., 1, 0])
    np.testing.assert_array_equal(run["up"], x[..., 0] > 0, strict=True)
    np.testing.assert_array_equal(run["cut"], np.maximum(0, -x[..., 0]), strict=True)  # its first value is an integer
    assert list(run.summary())[2:5] == ["sum", "outer[0,0]", "outer[0,1]"]
    assert run.converged and run.names == ["x[0]", "x[1]"]


def test_a_function_gets_the_dict_and_the_data_if_it_asks():
    init = {"w": params.Simplex(3), "k": stats.poisson(3), "c": params.Fixed(2.0)}
    observe = {"last": lambda p, scale: scale * p["c"] * p["w"][2], "k+1": lambda p: p["k"] + 1}
    run = hs.sample(lambda p, scale: (0.0, scale), init, (5.0,), observe=observe, seed=1)
    np.testing.assert_allclose(run["last"], 10 * run["w[2]"])
    np.testing.assert_array_equal(run["k+1"], run["k"] + 1, strict=True)
    assert (run.blobs[0] == 5).all()
    assert_moments(run["last"], 10 / 3, 100 / 18)


@unconverged
def test_the_verdict_sees_a_slow_quantity_that_no_parameter_shows():
    def ridge(x):  # wide along x[0] + x[1], and with two separate sheets across it
        return -0.5 * (x[0] + x[1]) ** 2 - 0.5 * ((abs(x[0] - x[1]) - 0.01) / 1e-4) ** 2

    along = hs.proposals.Custom(lambda rng, x: x + rng.normal(), symmetric=True)
    start = [[0.005 * side, -0.005 * side] for side in [1, -1] * 8]
    options = {"move": along, "draws": 1000, "seed": 1, "audit": False, "search": False, "warmup": 50}
    assert hs.sample(ridge, start, **options).converged
    run = hs.sample(ridge, start, observe={"gap": lambda x: x[0] - x[1]}, **options)
    assert not run.converged and "gap" in run.problems[0]


def test_a_constant_or_nearly_certain_quantity_fails_no_run():
    observe = {"one": lambda x: np.sin(x[0]) ** 2 + np.cos(x[0]) ** 2, "true": lambda x: x[0] < 99}
    run = hs.sample(normal, [0.0], observe=observe | {"usual": lambda x: x[0] < 3.3}, seed=1)
    assert run.converged and run.ess >= 1000
    assert run.summary()["true"].mean == 1


@unconverged
def test_a_function_is_called_only_for_new_states():
    calls = []
    run = small(observe={"first": lambda x: calls.append(1) or x[0]}, move=hs.proposals.Gaussian(30.0), draws=500)
    assert len(calls) <= run.parts[0].accepted + 8 < 100


@unconverged
def test_a_run_resumes_loads_and_spreads_with_its_observed_quantities(tmp_path):
    whole = small(observe=SEEN)
    small(observe=SEEN, draws=40, path=tmp_path)
    assert_same(small(observe=SEEN, path=tmp_path), whole)
    loaded = hs.load(tmp_path)
    for name in SEEN:
        np.testing.assert_array_equal(loaded[name], whole[name], strict=True)
    with ThreadPoolExecutor(2) as pool:
        assert_same(small(observe=SEEN, executor=pool), whole)

    with pytest.raises(hs.HastingsError, match="observe"):
        small(observe=SEEN | {"up": lambda x: x[0] > 1e-9}, draws=200, path=tmp_path)
    with pytest.raises(hs.HastingsError, match="sum at x = .* was"):
        small(observe=SEEN | {"sum": np.prod}, draws=200, path=tmp_path, trust_changes=True)
    with pytest.raises(hs.HastingsError, match="observe"):
        small(draws=200, path=tmp_path)


@unconverged
def test_a_function_that_does_not_compile_runs_in_python():
    with pytest.warns(hs.SlowWarning, match="observed quantity 'text'"):
        run = small(observe={"text": lambda x: json.loads(str(x[0]))}, compile=True)
    np.testing.assert_array_equal(run["text"], run["x[0]"])


@pytest.mark.parametrize(
    ("observe", "message"),
    [
        ([np.sum], "dict of names"),
        ({"a": 3}, "'a': 3"),
        ({"x": lambda x: x}, r"already has 'x\[0\]'"),
        ({"a": lambda x: None}, "'a' must be a real number"),
        ({"a": lambda x: x[x > 0]}, "'a' must return one number"),
    ],
)
def test_bad_input_names_the_quantity(observe, message):
    with pytest.raises(hs.HastingsError, match=message):
        small(observe=observe)


def test_a_misspelt_key_is_named():
    with pytest.raises(hs.HastingsError, match="Did you mean 'slope'"):
        hs.sample(lambda p: 0.0, {"slope": stats.norm()}, observe={"a": lambda p: p["slop"]})
