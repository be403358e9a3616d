"""The verdict passes healthy chains, and names the fault in others."""

import math
import re
import tracemalloc

import numpy as np
import pytest
from scipy import stats
from series import ar1, metropolis, run_of

from hastings.diagnostics import diagnose
from hastings.results.facts import Ladder, Parameter


def verdict(draws):
    return " ".join(diagnose(draws).problems)


def following(law, walkers=32, draws=150, seed=0):
    return law.ppf(stats.norm.cdf(ar1(walkers, draws, seed=seed)))


def random_walk(step):
    return lambda rng, x: x + step * rng.normal(size=len(x))


@pytest.mark.parametrize(("walkers", "draws", "dim"), [(32, 110, 100), (1, 3500, 20), (4, 900, 20), (4096, 60, 2)])
def test_a_healthy_run_passes_whatever_its_shape(walkers, draws, dim):
    run = run_of({f"x{j}": ar1(walkers, draws, seed=j) for j in range(dim)})
    assert run.problems == []
    assert run.converged
    assert run.shortfall(run.ess) <= 1
    assert run.shortfall(3 * run.ess) == pytest.approx(3)


def test_shortfall_says_how_far_a_crowd_of_short_walkers_must_go():
    short = run_of({"x": ar1(1024, 24)})
    assert short.ess > 1000
    assert "too short" in short.problems[0]
    assert 1 < short.shortfall(1000) < 3
    assert run_of({"x": ar1(1024, math.ceil(24 * 1.3 * short.shortfall(1000)))}).converged


def test_a_million_walkers_with_a_few_draws_are_summarised():
    run = run_of({"x": np.random.default_rng(0).normal(size=(1_000_000, 4))})
    assert not run.converged
    assert abs(run.summary()["x"].mean) < 4.5 / 2000


@pytest.mark.parametrize(("walkers", "astray", "distance"), [(32, 10, 20), (1024, 31, 6), (1024, 1, 5), (32, 1, 2)])
def test_walkers_in_another_mode_fail(walkers, astray, distance):
    x = ar1(walkers, 200)
    x[:astray] += distance
    assert "disagree about x" in verdict(x)


def test_walkers_that_differ_in_spread_alone_fail():
    assert "disagree" in verdict(ar1(32, 2000) * np.where(np.arange(32) < 16, 1, 2)[:, None])


def test_a_parameter_that_runs_away_is_named():
    run = run_of({"kept": ar1(8, 60_000), "lost": ar1(8, 60_000, 0).cumsum(axis=1)})
    (problem,) = run.problems
    assert "run away in lost" in problem
    assert "kept" not in problem
    assert run.shortfall(1000) == math.inf
    assert run_of({"slow": ar1(8, 500, 0.999)}).shortfall(1000) < math.inf


def test_mixing_well_over_the_whole_range_of_floats_is_running_away():
    assert "run away" in verdict(1.7e308 * following(stats.uniform(-1, 2)))


def test_a_walker_that_never_moves_fails_for_good():
    x = ar1(256, 1200)
    x[3] = 0.1
    run = run_of({"x": x})
    assert "1 of 256 never moved" in run.problems[0]
    assert run.shortfall(1000) == math.inf


def test_an_independence_sampler_with_light_tails_is_stuck_and_one_with_heavy_tails_is_not():
    def sampled(sd):
        start = np.zeros(32)
        return metropolis(lambda x: x * x * (1 / sd**2 - 1) / 2, lambda rng, x: rng.normal(0, sd, 32), start, 10_000)

    assert "stuck" in verdict(sampled(0.5))
    assert verdict(sampled(2.0)) == ""


def test_a_far_cluster_needs_many_visits():
    x = ar1(32, 400)
    x[:2, 40:50] += 30
    assert "rarely reached" in verdict(x)
    often = diagnose(ar1(32, 400) + 30 * (np.random.default_rng(1).random((32, 400)) < 0.01))
    assert often.converged
    assert not often.estimates["x"].heavy_tailed


def test_a_descent_from_a_far_start_fails_until_it_is_dropped():
    x = metropolis(lambda x: -x * x / 2, random_walk(2.4), np.full(32, 100.0), 4000)
    assert "remember the start" in verdict(x)
    assert verdict(x[:, 400:]) == ""


@pytest.mark.parametrize(
    ("stored", "coarse"),
    [
        (lambda lp: lp + 1e17, True),
        (lambda lp: lp - 4e15, True),
        (lambda lp: np.float32(lp - 3e6), True),
        (lambda lp: np.float32(lp - 1e10), True),
        (lambda lp: lp - 1e10, False),
        (lambda lp: np.float32(lp - 100), False),
        (lambda lp: 0 * lp, False),
        (np.floor, False),
        (lambda lp: np.floor(lp) - 1e6, False),
    ],
)
def test_coarse_rounding_is_told_from_a_flat_or_stepped_density(stored, coarse):
    x = ar1(32, 200)
    run = run_of({"x": x}, stored(-x * x / 2))
    assert ["rounding" in problem for problem in run.problems] == [True] * coarse
    assert (run.shortfall(100) == math.inf) == coarse


def test_a_parameter_narrower_than_its_floats_fails():
    assert "too coarse for x" in verdict(1e16 + ar1(32, 200))


def test_a_cauchy_converges_with_its_mean_and_sd_marked_meaningless():
    found = diagnose(following(stats.cauchy(), draws=1000))
    x = found.estimates["x"]
    assert found.converged
    assert x.heavy_tailed
    assert "mean and sd are meaningless" in x.note
    assert np.isnan([x.mean, x.sd, x.mcse_mean]).all()
    error = np.sqrt(0.25 * 0.75 / x.ess_bulk) * 2 * np.pi  # of a quartile, where the density is 1/2π
    assert [x.q25, x.median, x.q75] == pytest.approx([-1, 0, 1], abs=4.5 * error)


def test_the_log_density_shows_a_spike_that_few_walkers_found():
    x = ar1(32, 110)
    log_density = -0.5 * x**2
    assert run_of({"x": x}, log_density).converged
    for walker in (3, 11):
        x[walker, -20:], log_density[walker, -20:] = 0.1 + 1e-3 * x[walker, -20:], log_density[walker, -20:] + 8
    assert diagnose(x).converged
    assert "rarely reached" in run_of({"x": x}, log_density).problems[0]


def test_the_log_density_shows_a_heavy_tail_that_the_draws_only_hint_at():
    x = np.tan(np.arctan(30) * following(stats.uniform(-1, 2), draws=100))  # a Cauchy, never explored beyond 30
    assert not diagnose(x).estimates["x"].heavy_tailed
    assert np.isnan(run_of({"x": x}, stats.cauchy.logpdf(x)).summary()["x"].mean)
    x = following(stats.lognorm(1), draws=1000)
    assert not run_of({"x": x}, stats.lognorm(1).logpdf(x)).summary()["x"].heavy_tailed


def test_a_bounded_parameter_always_has_moments():
    x = following(stats.truncpareto(1, 1e4))
    assert diagnose(x).estimates["x"].heavy_tailed
    assert run_of({"x": x}, extras={"bounded": ["x"]}).summary()["x"].mean == pytest.approx(x.mean())


def test_a_long_tail_must_mix_at_its_far_end():
    x = following(stats.lognorm(1), 256, 80)
    assert verdict(x) == ""
    outermost = x > np.sort(x, axis=None)[-121]
    x[outermost], x[:12, 30:40] = 1.0, x[outermost].reshape(12, 10)  # the same values, in a dozen long visits
    assert "outermost" in verdict(x)


@pytest.mark.parametrize("law", [stats.lognorm(1), stats.t(5), stats.expon(), stats.loguniform(1e-4, 1)])
def test_lighter_tails_keep_their_moments(law):
    for seed in range(10):
        found = diagnose(following(law, seed=seed))
        assert found.converged
        assert abs(found.estimates["x"].mean - law.mean()) < 4.5 * law.std() / np.sqrt(found.estimates["x"].ess_bulk)


@pytest.mark.parametrize("law", [stats.bernoulli(0.5), stats.bernoulli(0.98), stats.geom(0.9), stats.randint(0, 3)])
def test_few_states_pass_although_a_tail_indicator_is_constant(law):
    assert verdict(following(law, draws=400).astype(int)) == ""


def test_a_rarely_excited_count_passes_once_it_has_been_excited_often():
    counts = np.random.default_rng(0).poisson(1e-3, (32, 5000))
    assert "rarely reached" in verdict(counts[:, :300])
    assert verdict(counts) == ""


@pytest.mark.parametrize("states", [2, 3, 7])
def test_a_cycle_is_periodic(states):
    cycle = (np.arange(2000) + np.arange(8)[:, None]) % states
    assert f"multiples of {states} draws" in verdict(cycle)
    lazy = np.random.default_rng(0).integers(2, size=(8, 2000)).cumsum(axis=1) % states
    assert verdict(lazy) == ""


def test_a_walk_on_a_torus_is_periodic_although_neither_coordinate_is():
    rng = np.random.default_rng(0)
    steps = np.eye(2, dtype=int)[rng.integers(2, size=(8, 3000))] * rng.choice([-1, 1], (8, 3000, 1))
    assert "periodic in the state as a whole" in verdict(steps.cumsum(axis=1) % 4)


def test_what_the_sampler_saw_counts_against_the_run():
    columns = {"x": ar1(32, 200)}
    blamed = run_of(columns, problems=("State 3 cannot be reached.",))
    assert (blamed.converged, blamed.problems, blamed.shortfall(1)) == (False, ["State 3 cannot be reached."], math.inf)
    stopped = run_of(columns, interrupted=True)
    assert not stopped.converged
    assert "interrupted" in stopped.problems[0]
    tempered = run_of(columns, ladder=Ladder((1.0, 0.5), (0.4,), 10))
    assert "10 round trips" in tempered.problems[0]
    assert tempered.shortfall(1) == 3


def test_a_run_that_was_given_up_early_does_not_blame_its_other_parameters():
    assert run_of({"x": ar1(32, 64, 0.99)}, problems=("y runs away.",)).problems == ["y runs away."]


def test_a_column_that_is_meant_to_be_constant_is_not_judged():
    columns = {"energy": np.zeros((32, 200)), "pressure": ar1(32, 200)}
    assert "ever moved in energy" in run_of(columns).problems[0]
    assert run_of(columns, extras={"constant": ["energy"]}).converged


def test_many_parameters_share_one_sentence():
    (problem,) = run_of({Parameter(f"b{j}"): ar1(4, 100, seed=j) for j in range(40)}).problems
    assert "and 29 others" in problem


def test_memory_is_a_few_columns_however_many_there_are():
    columns = {f"x{j}": ar1(32, 8001, seed=j) for j in range(10)}
    run_of({"x": ar1(4, 101)}).summary()  # compiling is not counted
    run = run_of(columns)
    tracemalloc.start()
    run.summary()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * columns["x0"].nbytes


def crowd_of(count, draws, rho):
    return ar1(32 * count, draws, rho).reshape(count, 32, draws).transpose(1, 2, 0).copy()


@pytest.mark.parametrize(
    ("draws", "rho", "law"),
    [(150, 0.7, lambda z: z), (150, 0.3, lambda z: np.sign(z) * stats.norm.sf(abs(z)) ** -0.6)],
    ids=["the least ESS", "a wild draw"],
)
def test_chance_among_many_parameters_is_no_alarm(draws, rho, law, monkeypatch):
    x = law(crowd_of(1500, draws, rho))
    assert diagnose(x).problems == []
    monkeypatch.setattr("hastings.diagnostics.verdict.ORDINARY_COUNT", math.inf)
    assert not diagnose(x).converged


def test_each_fault_still_shows_among_many_parameters():
    x = crowd_of(1500, 200, 0.3)
    x[..., 1] = ar1(32, 200, 0.92)
    x[0, :, 2] += 3
    x[:2, 40:50, 3] += 30
    x[..., 4] = following(stats.cauchy(), draws=200)
    found = diagnose(x)
    assert sorted(re.findall(r"x\[\d+\]", " ".join(found.problems))) == ["x[1]", "x[2]", "x[3]"]
    assert [name for name, estimate in found.estimates.items() if estimate.heavy_tailed] == ["x[4]"]
    assert not diagnose(crowd_of(1500, 60, 0.7)).converged


@pytest.mark.parametrize("others", [1, 200])
def test_probes_mark_a_tail_that_is_barely_heavy_among_any_number_of_parameters(others):
    laws = {
        "t1.5": stats.t(1.5),
        "t2": stats.t(2),
        "pareto": stats.pareto(1.8),
        "t3": stats.t(3),
        "ln": stats.lognorm(1),
    }
    columns = {name: following(law, seed=j) for j, (name, law) in enumerate(laws.items())}
    run, calls = run_of(columns | {f"z{j}": ar1(32, 150, seed=10 + j) for j in range(others)}), []

    def log_density(points):
        calls.extend(points)
        return (
            sum(law.logpdf(x) for law, x in zip(laws.values(), points.T, strict=False))
            - (points[:, 5:] ** 2).sum(1) / 2
        )

    assert not run.summary()["t2"].heavy_tailed
    found = run.with_tails_probed(run.draws[0, -1], log_density).summary()
    assert [name for name in found if found[name].heavy_tailed] == ["t1.5", "t2", "pareto"]
    assert "|x|^-3.0" in found["t2"].note and np.isfinite(found["t2"].mean)
    assert len(calls) <= 4 * len(laws)
