"""Sets of unknown size: the law of the count, the verdict, and the results."""

import math
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import many_models
import numpy as np
import pytest
from saving import assert_same
from scipy import special, stats
from support import assert_mean, assert_moments

import hastings as hs
from hastings import moves, params, proposals
from hastings.errors import InputError
from hastings.results.export import write_csv, write_npz

pytestmark = pytest.mark.filterwarnings("error::hastings.ConvergenceWarning", "error::hastings.SlowWarning")

QUICK = {"seed": 1, "threads": 1, "search": 0.2}


def sample(case, **options):
    return hs.sample(case.log_likelihood, case.init, case.args, **{"seed": 1, "threads": 1} | options)


def assert_law(counts, law):
    """Each count that is common enough for the walkers' shares of it to be about normal, and the mean."""
    for k in np.flatnonzero(law > 0.03):
        assert_mean(counts == k, law[k])
    assert_mean(counts, law @ np.arange(len(law)))


@pytest.mark.parametrize("name", [name for name in many_models.NAMES if name != "polynomial"])
def test_the_count_has_its_exact_law_with_every_default(name):
    run = sample(case := getattr(many_models, name)())
    assert run.compiled and run.converged
    assert_law(run["s"]["count"], case.law)


@pytest.mark.parametrize("name", ["total", "spots"])
def test_the_sharp_models_refuse_births_from_the_prior(name):
    case, rng = getattr(many_models, name)(), np.random.default_rng(0)
    run, many = sample(case, **QUICK), case.init["s"]

    def acceptance(p):
        born = {key: np.append(p["s"][key], law.ppf(rng.random())) for key, law in many.fields.items()}
        k = len(next(iter(born.values())))
        odds = case.log_likelihood({"s": born}) - case.log_likelihood(p) + np.diff(many.count.logpmf([k - 1, k]))[0]
        return math.exp(min(odds, 0))

    points = run.points()[::2].transpose(0, 2, 1).reshape(-1, run.layout.hidden + 1)[:1500]
    assert np.mean([acceptance(run.layout.from_columns(point)) for point in points]) < 0.01


def test_a_given_ladder_keeps_the_law():
    run = sample(case := many_models.lines(), move=moves.Tempering(betas=[1, 0.3, 0.02]), ess=4000, **QUICK)
    assert run.ladder.betas == (1, 0.3, 0.02)
    assert_law(run["s"]["count"], case.law)


def test_every_kind_of_field_and_of_parameter_beside_two_sets():
    """Each component's likelihood has the mean c under the prior, so the count's is Poisson with c times the rate."""
    fields = {
        "n": stats.poisson(2),
        "angle": params.Periodic(0, 2 * np.pi),
        "size": params.Real(prior=stats.norm(), low=0),
    }
    init = {
        "free": 3.0,
        "a": params.Many(fields, stats.poisson(1), 14),
        "w": params.Simplex(3),
        "order": params.Permutation(3),
        "k": stats.binom(6, 0.5),
        "b": params.Many({"flag": stats.bernoulli(0.5)}, params.Integer(low=1, high=3), 5),
        "rate": params.Fixed(0.4),
    }

    def log_likelihood(p):
        a, beside = p["a"], np.log(p["w"][0]) + np.log(2) * (p["order"][0] == 2) + np.log(3) * p["k"]
        own = np.sum(p["rate"] * a["n"] + 2 * np.cos(a["angle"]) - 1.5 * a["size"] ** 2)
        return own + np.sum(np.log(np.array([1.0, 3.0]))[p["b"]["flag"]]) + beside - 0.5 * (p["free"] - 10) ** 2

    for move in (None, moves.Tempering(betas=[1, 0.5, 0.1])):
        run = hs.sample(log_likelihood, init, move=move, **QUICK)
        mean = math.exp(2 * math.expm1(0.4)) * special.i0(2) / 2
        a = run["a"]
        assert_moments(a["count"], mean, mean)
        assert_mean(np.nansum(a["n"], axis=-1), mean * 2 * math.exp(0.4))
        assert_mean(np.nansum(np.cos(a["angle"]), axis=-1), mean * special.i1(2) / special.i0(2))
        assert_mean(np.nansum(a["size"] ** 2, axis=-1), mean / 4)
        assert_law(run["b"]["count"], np.array([0, 2, 4, 8]) / 14)
        assert_moments(run["free"], 10, 1)
        assert_mean(run["w[0]"], 0.5)
        assert_mean(run["order[0]"] == 2, 0.5)
        assert_mean(run["k"], 4.5)


def test_it_runs_in_python_and_sees_arrays_of_the_present_length():
    seen = set()

    def log_likelihood(p):
        seen.add((*p["s"], p["s"]["a"].shape, p["s"]["n"].dtype.kind))
        return -0.5 * np.sum(p["s"]["a"] ** 2)

    init = {"s": params.Many({"a": stats.norm(), "n": stats.randint(0, 3)}, stats.poisson(2), 2)}
    run = hs.sample(log_likelihood, init, compile=False, **QUICK)
    assert seen == {("a", "n", (k,), "i") for k in range(3)}
    assert_law(run["s"]["count"], special.softmax(stats.poisson.logpmf(range(3), math.sqrt(2))))


def test_a_vectorized_function_gets_the_counts_and_padded_arrays():
    init = {"s": params.Many({"a": stats.norm()}, stats.poisson(2), 9)}
    run = hs.sample(lambda p: np.nansum(p["s"]["a"], axis=1) - p["s"]["count"], init, vectorized=True, **QUICK)
    assert_mean(run["s"]["count"], 2 * math.exp(-0.5))


def hierarchy(p):
    return -0.5 * np.sum((p["s"]["a"] - p["m"]) ** 2)


def draw_mean(rng, p):
    precision = 1 + len(p["s"]["a"])
    return {"s": p["s"], "m": rng.normal(np.sum(p["s"]["a"]) / precision, precision**-0.5)}


@pytest.mark.parametrize(
    "move",
    [
        moves.Cycle(moves.ReversibleJump(on="s"), moves.Gibbs(draw_mean, on="m")),
        moves.Tempering(moves.Cycle(moves.ReversibleJump(), moves.Metropolis(proposals.Gaussian(), on="m")), [1, 0.5]),
    ],
)
def test_it_composes_with_other_moves(move):
    init, k = {"s": params.Many({"a": stats.norm()}, stats.poisson(3), 10), "m": stats.norm()}, np.arange(11)
    law = special.softmax(stats.poisson.logpmf(k, 3) - k * math.log(2) / 2 - np.log1p(k / 2) / 2)
    assert_law(hs.sample(hierarchy, init, move=move, **QUICK)["s"]["count"], law)


def test_counts_with_nothing_between_them_are_weighed():
    init = {"s": params.Many({"a": stats.norm()}, stats.randint(0, 9), 8)}
    run = hs.sample(
        lambda p: np.array([-np.inf, 0, *[-np.inf] * 4, 1, -np.inf, -np.inf])[len(p["s"]["a"])], init, **QUICK
    )
    assert_mean(run["s"]["count"] == 6, special.expit(1))


def test_a_count_that_the_data_pin_converges():
    def log_likelihood(p):
        return -0.5 * ((np.sum(p["s"]["a"]) - 2.2) / 0.05) ** 2

    run = hs.sample(log_likelihood, {"s": params.Many({"a": stats.uniform(1, 0.2)}, stats.poisson(3), 8)}, **QUICK)
    assert run.converged and (run["s"]["count"] == 2).all() and not run.ladder


def test_a_count_that_is_certain_on_a_ladder_needs_many_round_trips():
    def log_likelihood(p):
        return -0.5 * ((np.sum(p["s"]["a"]) - 2.2) / 0.05) ** 2

    init = {"s": params.Many({"a": stats.uniform(1, 0.2)}, stats.poisson(3), 8)}
    run = hs.sample(log_likelihood, init, move=moves.Tempering(), **QUICK)
    assert run.converged and (run["s"]["count"] == 2).all() and run.ladder.round_trips >= 300


def test_a_count_that_its_prior_pins_converges():
    init = {"s": params.Many({"a": stats.norm()}, stats.randint(2, 3), 4)}
    run = hs.sample(lambda p: np.sum(p["s"]["a"]), init, **QUICK)
    assert_moments(np.nansum(run["s"]["a"], axis=-1), 2, 2)


def only_two(p):
    return 0.0 if len(p["s"]["a"]) == 2 else -np.inf


def islands(p):
    """Every count but 1 needs all of its components close together, and no jump gives that."""
    a = p["s"]["a"]
    return 0.0 if len(a) == 1 else 80.0 if len(a) == 6 and np.ptp(a) < 1e-7 else -np.inf


@pytest.mark.parametrize(
    "function, start, problem",
    [(only_two, None, "ever moved in s.count"), (islands, {"a": 0.5 + 1e-8 * np.arange(6)}, "near 1 and near 6")],
)
def test_a_stuck_count_never_converges(function, start, problem):
    init = {"s": params.Many({"a": stats.uniform()}, stats.poisson(2), 6, start=start)}
    with pytest.warns(hs.ConvergenceWarning):
        run = hs.sample(function, init, ess=1000, draws=2000, **QUICK)
    assert not run.converged and problem in " ".join(run.problems)


@pytest.fixture(scope="module")
def run():
    case = many_models.total(sd=0.5, most=7)
    init = {"before": stats.norm(), **case.init, "after": params.Real(prior=stats.norm(), shape=2)}
    observe = {"sum": lambda p: np.sum(p["s"]["a"])}
    return hs.sample(lambda p: (case.log_likelihood(p), len(p["s"]["a"])), init, observe=observe, **QUICK)


def test_the_results_have_the_count_as_a_column_and_the_fields_by_name(run):
    count, a = run["s"]["count"], run["s"]["a"]
    assert run.names == ["before", "s.count", "after[0]", "after[1]"] and list(run.summary()) == [*run.names, "sum"]
    assert count.dtype.kind == "i" and np.array_equal(count, run.draws[..., 1]) and np.array_equal(count, run.blobs[0])
    assert np.array_equal(np.isnan(a), np.arange(7) >= count[..., None])
    assert np.allclose(run["sum"], np.nansum(a, axis=-1))
    assert "Frequencies of s.count: " in repr(run) and list(run._verdict.examinations)[-2:] == [
        "sum",
        "the log-density",
    ]
    best = run.best
    own = best["s"]["a"]
    priors = stats.poisson.logpmf(len(own), 3) - stats.poisson.logcdf(7, 3) + stats.norm.logpdf(own, 1).sum()
    priors += stats.norm.logpdf([best["before"], *best["after"]]).sum()
    assert run.log_density.max() == pytest.approx(priors - 2 * (own.sum() - 2.5) ** 2)
    assert np.allclose(run.derive("squares", lambda p: np.sum(p["s"]["a"] ** 2)), np.nansum(a**2, axis=-1))


def test_plots_and_exports(run, tmp_path):
    assert len(run.plot("marginal", "s").axes) == 1
    write_csv(run, tmp_path / "draws.csv")
    write_npz(run, tmp_path / "draws.npz")
    assert np.array_equal(np.load(tmp_path / "draws.npz")["s.a"], run["s"]["a"], equal_nan=True)
    pytest.importorskip("pandas")
    assert np.array_equal(run.to_pandas()["s.count"], run["s"]["count"].ravel())
    pytest.importorskip("xarray")
    assert np.array_equal(run.to_arviz().posterior["s.a"], run["s"]["a"], equal_nan=True)


@pytest.mark.parametrize("move", [None, moves.Tempering()])
def test_saving_resuming_and_a_process_pool_give_the_same_draws(move, tmp_path):
    case, options = many_models.total(sd=0.5), QUICK | {"move": move, "warmup": 130}
    whole = sample(case, draws=400, **options)
    sample(case, draws=330, path=tmp_path, **options)
    sample(case, draws=400, path=tmp_path, **options)
    assert_same(loaded := hs.load(tmp_path), whole)
    assert np.array_equal(loaded["s"]["a"], whole["s"]["a"], equal_nan=True) and whole.facts.warmup == 130
    if move:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            assert_same(sample(case, draws=400, executor=pool, **options), whole)


NORMAL, POISSON = {"a": stats.norm()}, stats.poisson(2)


@pytest.mark.parametrize(
    "given, message",
    [
        (params.Many({}, POISSON, 5), "at least one name"),
        (params.Many([stats.norm()], POISSON, 5), "must be a dict"),
        (params.Many({"count": stats.norm()}, POISSON, 5), "other than 'count'"),
        (params.Many({"a": 1.0}, POISSON, 5), "'a' has no prior"),
        (params.Many({"a": params.Real(low=0, high=1)}, POISSON, 5), "'a' has no prior"),
        (params.Many({"a": stats.norm}, POISSON, 5), "field 'a', its prior is not frozen"),
        (params.Many({"a": stats.norm([0, 1])}, POISSON, 5), "'a' must be one real number"),
        (params.Many({"a": params.Many(NORMAL, POISSON, 2)}, POISSON, 5), "'a' must be one real number"),
        (params.Many(NORMAL, stats.norm(), 5), "count must be a discrete law"),
        (params.Many(NORMAL, 3, 5), "count must be a discrete law"),
        (params.Many(NORMAL, stats.randint(-1, 3), 5), "negative"),
        (params.Many(NORMAL, stats.randint(6, 9), 5), "no mass from 0 to its most"),
        (params.Many(NORMAL, POISSON, 0), "most must be a whole number"),
        (params.Many(NORMAL, POISSON, 2.5), "most must be a whole number"),
        (params.Many(NORMAL, POISSON, 10**9), "the limit is"),
        (params.Many(NORMAL, POISSON, 2, start={"a": [1, 2, 3]}), "has 3 components"),
        (params.Many(NORMAL, POISSON, 2, start={"b": [1]}), "start must be a dict"),
        (params.Many({"a": stats.uniform()}, POISSON, 2, start={"a": [2]}), "outside that field's prior"),
    ],
)
def test_bad_input_names_the_parameter(given, message):
    with pytest.raises(InputError, match=f"'lines'.*{message}"):
        hs.sample(lambda p: 0.0, {"lines": given})


def test_a_missing_field_and_what_needs_a_fixed_size_are_named():
    init = {"lines": params.Many(NORMAL, POISSON, 3)}
    with pytest.raises(InputError, match="'count' of 'lines'.*fields are a,"):
        hs.sample(lambda p: p["lines"]["count"], init)
    for call in (hs.gradient, hs.anneal):
        with pytest.raises(InputError, match="'lines'.*size is unknown"):
            call(lambda p: 0.0, init)


def test_a_move_that_cannot_change_the_count_is_refused():
    with pytest.raises(InputError, match="cannot move lines"):
        hs.sample(lambda p: 0.0, {"lines": params.Many(NORMAL, POISSON, 3)}, move=proposals.Gaussian())
    with pytest.raises(InputError, match="no set to act on"):
        hs.sample(lambda x: -x * x, 0.0, move=moves.ReversibleJump())
