"""Moves that compose and nest."""

import itertools

import numpy as np
import pytest
from support import assert_autocorrelation_time, assert_mean, assert_moments

import hastings as hs
from hastings.moves import Cycle, Gibbs, Metropolis, Mixture, Step, Tempering
from hastings.proposals import Custom, Gaussian, Lattice, Table

SIDE = 3


def look_up(x, log_weights):
    return log_weights[x[0], x[1]]


def first_given_second(rng, x, log_weights):
    edges = np.cumsum(np.exp(log_weights[:, x[1]]))
    return np.sum(edges < rng.random() * edges[-1])


def mostly_up(rng, x):
    return (x[1] + (1 if rng.random() < 0.8 else 2)) % SIDE


def log_mostly_up(to, given):
    return np.log(0.8 if to == (given[1] + 1) % SIDE else 0.2)


def random_move(rng, depth, tempered=False):
    rule, kind = rng.choice(["metropolis", "barker"]), rng.integers(7 if depth else 4)
    if kind == 0:
        return Metropolis(Table(rng.dirichlet(np.ones(SIDE), SIDE)), on=int(rng.integers(2)), rule=rule)
    if kind == 1:
        return Metropolis(Custom(mostly_up, log_mostly_up, discrete=True), on=1, rule=rule)
    if kind == 2 and not tempered:
        return Gibbs(first_given_second, on=0, discrete=True)
    if kind < 4:
        return Metropolis(Lattice(), rule=rule)
    if kind == 4:
        return Tempering(random_move(rng, depth - 1, True), betas=[1, 0.6, 0.2])
    inner = [random_move(rng, depth - 1, tempered) for _ in range(rng.integers(2, 4))]
    return Cycle(*inner) if kind == 5 else Mixture(*inner, weights=rng.random(len(inner)) + 0.2)


@pytest.mark.filterwarnings("ignore::hastings.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(20))
def test_any_composition_finds_the_targets_law(seed):
    rng = np.random.default_rng(seed)
    log_weights = rng.normal(size=(SIDE, SIDE))
    move = Mixture(random_move(rng, 3), random_move(rng, 2), Lattice())
    options = {"bounds": (0, SIDE - 1), "walkers": 200, "warmup": 400, "draws": 1000, "seed": seed, "audit": False}
    run = hs.sample(look_up, [0, 0], (log_weights,), move=move, **options)
    law = np.exp(log_weights) / np.exp(log_weights).sum()
    for state in itertools.product(range(SIDE), repeat=2):
        assert_mean((run.draws == state).all(axis=-1), law[state])
    assert (run.log_density == log_weights[run.draws[..., 0], run.draws[..., 1]]).all()


def pair(x):
    return -(x[0] ** 2 - 1.6 * x[0] * x[1] + x[1] ** 2) / 0.72


def test_a_gibbs_sweep():
    sweep = Cycle(
        Gibbs(lambda rng, x: rng.normal(0.8 * x[1], 0.6), on=0), Gibbs(lambda rng, x: rng.normal(0.8 * x[0], 0.6), on=1)
    )
    run = hs.sample(pair, [0, 0], move=sweep, walkers=1000, draws=500, seed=1)
    assert_mean(run.draws[..., 0] * run.draws[..., 1], 0.8)
    assert_autocorrelation_time(run.draws[..., 0], 0, 1, 41 / 9)
    assert run.acceptance_rate == 1


def test_a_step_that_leaves_the_support_is_an_error():
    with pytest.raises(hs.HastingsError, match="must stay in the target's support"):
        hs.sample(lambda x: -x, 1.0, bounds=(0, None), move=Step(lambda rng, x: x + rng.normal()), audit=False, seed=1)


def test_a_mixture_picks_by_weight_and_reports_each_part():
    move = Mixture(Gaussian(1.0), Gaussian(25.4124095), weights=[3, 1])
    near, far = hs.sample(hs.targets.Gaussian(1), 0.0, move=move, draws=20_000, seed=1).parts
    total = near.proposed + far.proposed
    assert total == 32 * 20_000
    assert far.proposed / total == pytest.approx(0.25, abs=4.5 * np.sqrt(0.25 * 0.75 / total))
    assert far.acceptance_rate == pytest.approx(0.05, abs=4.5 * np.sqrt(0.05 * 2 / far.proposed))


def two_wells(x):
    return np.logaddexp(np.log(0.3) - (x + 10) ** 2 / 2, np.log(0.7) - (x - 10) ** 2 / 2)


@pytest.mark.parametrize("inner", [None, Gaussian(), Gaussian(1.0), Lattice()])
def test_tempering_crosses_between_modes(inner):
    run = hs.sample(two_wells, -10, move=Tempering(inner), ess=4000, seed=1)
    assert run.converged and run.ladder.round_trips > 30
    assert_mean(run.draws > 0, 0.7)


def test_the_ladder_stops_while_the_tempered_law_is_proper():
    run = hs.sample(hs.targets.Cauchy(), 0.0, move=Tempering(), ess=4000, seed=1)
    assert min(run.ladder.betas) > 0.5
    assert_mean(np.abs(run.draws) < 1, 0.5)


def test_the_ladder_stops_where_a_lattice_walk_cannot_keep_up():
    target = hs.targets.PlanckMode(1.0)
    run = hs.sample(target, 0, move=Tempering(), ess=10_000, seed=1)
    assert min(run.ladder.betas) > 0.01
    assert_moments(run.draws, target.mean, target.variance)
