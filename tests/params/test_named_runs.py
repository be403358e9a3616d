"""A model with named parameters, wherever a model goes, and its results."""

import csv
import re
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import numpy as np
import pytest
from scipy import special, stats
from support import assert_mean, assert_moments

import hastings as hs
from hastings import moves, params, proposals
from hastings.results.export import write_csv

pytestmark = pytest.mark.filterwarnings("error::hastings.ConvergenceWarning", "error::hastings.SlowWarning")

COUNTS = np.array([3.0, 0.0, 6.0])
INIT = {
    "w": params.Simplex(3),
    "shift": params.Real(prior=stats.norm(), shape=2),
    "angle": params.Periodic(0, 2 * np.pi),
    "kappa": params.Fixed(6.0),
}
QUICK = {"seed": 1, "threads": 1, "search": 0.01}


def log_likelihood(p, counts=COUNTS):
    """For one point or for a batch."""
    return np.log(p["w"]) @ counts + p["kappa"] * np.cos(p["angle"]) + p["shift"][..., 0]


def assert_posterior(run):
    law = stats.dirichlet(1 + COUNTS)
    for j in range(3):
        assert_moments(run["w"][..., j], law.mean()[j], law.var()[j])
    assert_moments(run["shift"][..., 0], 1, 1)
    assert_mean(np.cos(run["angle"]), special.i1(6) / special.i0(6))


@pytest.fixture(scope="module")
def run():
    return hs.sample(lambda p, counts: (log_likelihood(p, counts), p["w"][0]), INIT, COUNTS, **QUICK)


def test_results_have_names_and_shapes(run, tmp_path):
    assert_posterior(run)
    assert run.names == ["w[0]", "w[1]", "w[2]", "shift[0]", "shift[1]", "angle"] == list(run.summary())
    assert run["w"].shape == (*run.log_density.shape, 3) and np.array_equal(run["w"], run.draws[..., :3])
    assert (run["kappa"] == 6).all() and np.allclose(run.blobs[0], run["w[0]"])
    best = run.best
    priors = np.log(2) + stats.norm.logpdf(best["shift"]).sum() - np.log(2 * np.pi)
    assert best.keys() == INIT.keys() and run.log_density.max() == pytest.approx(log_likelihood(best) + priors)
    assert sum(run.modes[0].location[:3]) == pytest.approx(1)
    assert np.allclose(run.derive("odds", lambda p: p["kappa"] * p["w"][2]), 6 * run["w[2]"])
    assert len(run.plot("marginal", "w").axes) == 3
    write_csv(run, tmp_path / "draws.csv")
    assert next(csv.reader((tmp_path / "draws.csv").read_text().splitlines()))[2:-1] == [*run.names, "odds"]


def test_arviz_gets_real_dimensions(run):
    pytest.importorskip("xarray")
    posterior = run.to_arviz().posterior
    assert posterior["w"].dims == ("chain", "draw", "w_dim_0") and "kappa" not in posterior
    assert np.array_equal(posterior["shift"], run["shift"])


def test_a_saved_run_resumes_and_opens_by_name(tmp_path):
    init = INIT | {"R": params.Correlation(2), "k": stats.poisson(2), "table": params.Fixed(np.eye(2))}
    whole = hs.sample(log_likelihood, init, draws=900, **QUICK)
    hs.sample(log_likelihood, init, draws=800, path=tmp_path, **QUICK)
    hs.sample(log_likelihood, init, draws=900, path=tmp_path, **QUICK)
    loaded = hs.load(tmp_path)
    assert np.array_equal(loaded.draws, whole.draws) and repr(loaded.summary()) == repr(whole.summary())
    assert loaded["R"].shape == (32, 900, 2, 2) and loaded.best["table"][1, 1] == 1 and type(loaded.best["k"]) is int
    for change in ({"kappa": params.Fixed(6.5)}, {"w": params.Simplex(3, 2)}):
        with pytest.raises(hs.HastingsError, match="differ|changed"):
            hs.sample(log_likelihood, init | change, draws=1000, path=tmp_path, **QUICK)


def test_a_dict_of_batches_an_executor_and_a_pickled_function():
    assert_posterior(hs.sample(log_likelihood, INIT, vectorized=True, **QUICK))
    with ThreadPoolExecutor(2) as executor:
        function, init = cloudpickle.loads(cloudpickle.dumps((log_likelihood, INIT)))
        assert_posterior(hs.sample(function, init, executor=executor, **QUICK))


def test_no_call_lies_outside_the_priors_and_every_call_is_counted():
    seen, law = [], stats.rv_histogram(([1, 0, 1], [0, 1, 2, 3]), density=False)

    def function(p):
        seen.append(p["x"])
        return 0.0 if p["x"] > 2.5 else -np.inf

    run = hs.sample(function, {"x": law}, compile=False, **QUICK)
    assert law.pdf(seen).min() > 0 and len(seen) <= run.evaluations  # a point in the gap costs a call of the prior
    assert_mean(run["x"], 2.75)
    seen.clear()
    assert hs.sample(function, {"x": stats.uniform(0, 3)}, compile=False, **QUICK).evaluations == len(seen)


def test_the_start_and_the_search_come_from_an_unbounded_prior():
    def two_peaks(p):
        return np.logaddexp(-0.5 * ((p["x"] - 0.3) / 0.05) ** 2, -0.5 * ((p["x"] + 150) / 0.05) ** 2)

    run = hs.sample(two_peaks, {"x": params.Real(0.3, prior=stats.norm(0, 100))}, seed=1, threads=1)
    assert_mean(run["x"] < -75, special.expit(-(1.5**2) / 2))


def draw_shares(rng, p):
    return rng.dirichlet(1 + COUNTS)


def exchange(rng, p):
    step = rng.normal(0, 0.2) * (rng.permutation(3) - 1)
    return {**p, "w": p["w"] + step}


def from_the_prior(rng, p):
    return rng.dirichlet(np.array([2.0, 1.0, 3.0]))


def log_q(to, given):
    return np.log(to[0]) + 2 * np.log(to[2])


@pytest.mark.parametrize(
    "move",
    [
        moves.Gibbs(draw_shares, on="w"),
        moves.Metropolis(proposals.Custom(exchange, symmetric=True), on="w"),
        moves.Metropolis(proposals.Custom(from_the_prior, log_q), on="w"),
        moves.Metropolis(proposals.Gaussian(), on="w"),
    ],
)
def test_moves_see_the_users_values(move):
    shift = proposals.Langevin(lambda p: {"shift": np.array([1.0, 0.0]) - p["shift"]})
    others = moves.Metropolis(shift, on="shift"), moves.Metropolis(proposals.Gaussian(), on="angle")
    assert_posterior(hs.sample(log_likelihood, INIT, move=moves.Cycle(move, *others), **QUICK))


def test_the_audit_finds_a_missing_hastings_term_on_a_simplex():
    for proposal, passes in (
        (proposals.Custom(from_the_prior, log_q), True),
        (proposals.Custom(from_the_prior, symmetric=True), False),
    ):
        report = hs.audit(
            lambda p: np.log(p["w"]) @ COUNTS, {"w": params.Simplex(3)}, move=proposal, seed=1, search=False
        )
        assert report.passed == passes


@pytest.mark.parametrize("given", [False, True])
def test_the_gradient_goes_through_the_transforms(given):
    def gradient(p):
        return {"w": COUNTS / p["w"], "shift": np.array([1.0, 0.0]), "angle": -p["kappa"] * np.sin(p["angle"])}

    init = INIT | {"angle": params.Periodic(0, 2 * np.pi, 0.1)}
    run = hs.sample(log_likelihood, init, move=moves.Hamiltonian(), gradient=gradient if given else None, **QUICK)
    assert run.gradient_evaluations and run.acceptance_rate > 0.5
    assert_posterior(run)


def test_equal_bounds_fix_a_parameter_in_the_flat_form():
    def log_density(x):
        return -0.5 * ((x[0] - x[1]) ** 2 + (x[2] / x[1]) ** 2)

    walk = proposals.Custom(lambda rng, x: x + rng.normal(size=3), symmetric=True)
    for move in (None, moves.Cycle(moves.Fitted(on=2), moves.Metropolis(proposals.Gaussian(), on=[0, 1])), walk):
        run = hs.sample(log_density, [0, 2, 0], bounds=[None, (2, 2), None], move=move, **QUICK)
        assert run.names == ["x[0]", "x[2]"] and run.best[1] == 2
        assert_moments(run["x[0]"], 2, 1)
        assert_moments(run.derive("last", lambda x: x[2]), 0, 4)


@pytest.mark.parametrize(
    ("init", "options", "message"),
    [
        ({"rates": 1.0, "b": 1.0}, {}, "reads 'rate', but there is no such parameter. Did you mean 'rates'?"),
        ({"rate": params.Real(-1, prior=stats.expon())}, {}, "start of 'rate', -1.0, is outside its prior"),
        ({"rate": stats.norm}, {}, "'rate' cannot be used: its prior is not frozen"),
        ({"rate": stats.dirichlet}, {}, "not frozen"),
        ({"rate": stats.Normal}, {}, "not frozen"),
        ({"rate": stats.norm(0, -1)}, {}, "'rate' cannot be used: its prior's numbers are not valid"),
        (
            {"rate": params.Real([1, 2], shape=3)},
            {},
            "'rate' cannot be used: its shapes disagree: start (2,), shape (3,)",
        ),
        ({"rate": params.Real([1, 2], prior=stats.norm([0, 1, 2]))}, {}, "shapes disagree"),
        ({"rate": params.Real(stats.norm())}, {}, "Give that as prior="),
        ({"rate": params.Real(prior=stats.poisson(1))}, {}, "params.Integer"),
        ({"rate": params.Real(prior=stats.uniform(), low=2)}, {}, "within its prior's support"),
        ({"rate": params.Integer(1.5)}, {}, "not a whole number"),
        ({"rate": params.Ordered(2, [2, 1])}, {}, "does not increase"),
        ({"rate": params.Simplex(3, 0)}, {}, "must be positive"),
        ({"rate": "fast"}, {}, "params.Fixed"),
        ({"rate": 1.0}, {"bounds": (0, 1)}, "bounds= cannot go beside a dict"),
        ({"rate": 1.0}, {"names": "a"}, "names= cannot go beside a dict"),
        ({"rate": params.Fixed(1)}, {}, "Every parameter is fixed"),
        ([1.0], {"bounds": (1, 1)}, "Every parameter is fixed"),
        ({"rate": stats.uniform(-2, 1)}, {}, "not finite at any of"),
        ({"rate": -1.0, "w": params.Fixed(1)}, {}, "nan at the start, rate = -1.0"),
        ({"rate": 1.0}, {"move": moves.Fitted(on="rat")}, "Did you mean 'rate'?"),
        ({"rate": 1.0, "b": 1.0}, {"move": moves.Fitted(on="rate")}, "Add a move with on='b'"),
        ({"rate": stats.poisson(9)}, {"move": proposals.Gaussian()}, "moves rate by real steps"),
        ({"rate": params.Ordered(1, 1.0)}, {"move": proposals.LogNormal()}, "cannot move rate"),
        ({"rate": 1.0, "b": 1.0}, {"move": moves.Step(lambda rng, p: [1, 2])}, "must return a dict"),
    ],
)
def test_bad_input_names_the_parameter(init, options, message):
    with pytest.raises(hs.HastingsError, match=re.escape(message)):
        hs.sample(lambda p: np.log(p["rate"]), init, seed=1, **options)


def test_the_gradient_of_a_dict_is_a_dict():
    init = INIT | {"k": params.Integer(1, low=0, high=2)}
    point = {"w": np.array([0.2, 0.3, 0.5]), "shift": np.ones(2), "angle": 1.0, "kappa": 6.0, "k": 2}
    value, slopes = hs.gradient(lambda p: log_likelihood(p) + p["w"][p["k"]], init)(point)
    assert value == pytest.approx(log_likelihood(point) + 0.5) and list(slopes) == ["w", "shift", "angle"]
    assert np.allclose(slopes["w"], [15, 0, 13]) and slopes["angle"] == pytest.approx(-6 * np.sin(1))


def test_the_summary_gathers_an_array_in_its_shape_and_suggests_names():
    init = {"m": params.Real(prior=stats.norm(), shape=(2, 3)), "C": params.Correlation(3), "c": params.Fixed(1)}
    with pytest.warns(hs.ConvergenceWarning):
        run = hs.sample(lambda p: 0.0, init, move=hs.proposals.Gaussian(0.5), warmup=0, draws=20, compile=False, seed=1)
    summary = run.summary()
    np.testing.assert_allclose(summary["m"].mean, run["m"].mean(axis=(0, 1)))
    np.testing.assert_allclose(summary["C"].mean, np.where(np.tri(3), np.nan, run["C"].mean(axis=(0, 1))))
    for read, message in [
        (lambda: summary["m[1, 2]"], r"mean 'm\[1,2\]'"),
        (lambda: run["C[2,1]"], r"mean 'C\[1,2\]'"),
        (lambda: run.summary("c"), "'c' is fixed"),
    ]:
        with pytest.raises(hs.HastingsError, match=message):
            read()


def test_a_function_that_mistakes_the_dict_is_told_what_it_gets():
    for function in (lambda p: p.slope, lambda slope, b: slope, lambda p: p["slope"].value):
        with pytest.raises((AttributeError, TypeError)) as caught:
            hs.sample(function, {"slope": 1.0, "b": 2.0})
        assert "p['slope']" in caught.value.__notes__[0]


def test_lmfits_parameters_keep_their_starts_limits_and_fixed_values():
    lmfit = pytest.importorskip("lmfit")
    given = lmfit.create_params(
        a={"value": 1, "min": 0, "max": 3}, b={"value": 5, "vary": False}, c={"min": 2, "max": 4}
    )
    options = {"move": hs.proposals.Gaussian(2.0), "warmup": 0, "draws": 50, "compile": False, "seed": 1}
    with pytest.warns(hs.ConvergenceWarning):
        run = hs.sample(lambda p: p["b"] - 5.0, given, **options)
    assert run.names == ["a", "c"] and (run.log_density == 0).all()
    assert 0 < run["a"].min() < 0.1 and 3.9 < run["c"].max() < 4
    given.add("d", expr="2 * a")
    with pytest.raises(hs.HastingsError, match="'d'.*expr='2 \\* a'"):
        hs.sample(lambda p: 0.0, given)
