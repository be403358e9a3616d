"""The tempering ladder."""

import numpy as np
import pytest
from saving import normal, unconverged
from scipy import special

import hastings as hs
from hastings.adaptation.ladder import GAP, HOTTEST, LEAST_RATIO, next_beta
from hastings.adaptation.warm_up import warm_up
from hastings.moves import Tempering
from hastings.proposals import Gaussian, Lattice


@pytest.fixture
def warm(prepare):
    def warm(log_density, init, betas=None):
        trials, program, crowd = prepare(log_density, init, Tempering(Gaussian(), betas))
        done = warm_up(trials, None, program, crowd, None, np.random.default_rng(1))
        plan = program.plan(done.tunings)
        return done, plan.swaps(trials.walk(plan, done.crowd, 200, 1)[2])

    return warm


def test_the_next_beta_follows_the_spread_of_the_energy():
    energies = np.random.default_rng(1).normal(0, 40, 10**5)
    assert np.log(0.5 / next_beta((1, 0.5), energies, 1)) == pytest.approx(GAP / (0.5 * 40), rel=0.03)
    assert next_beta((1, 0.5), np.zeros(32), 1) == 0.5 * LEAST_RATIO
    assert next_beta((1,), np.zeros(32), 100) == pytest.approx(np.exp(-GAP / 5))


def test_on_a_normal_neighbours_swap_often_and_each_rung_has_its_own_step(warm):
    done, swaps = warm(normal, np.zeros(8))
    betas = np.array(done.tunings.betas)
    assert betas[-1] == HOTTEST and (np.diff(betas) < 0).all()
    rates = swaps[:-2, 1] / swaps[:-2, 0]  # the last gap is cut short
    assert rates.min() > 0.25 and rates.max() < 0.6
    sizes = [np.diag(done.tunings.parts[0, rung]["scale"]).mean() for rung in range(len(betas))]
    assert sizes * np.sqrt(betas) == pytest.approx(2.38 / np.sqrt(8), rel=0.35)


def test_it_stops_before_a_heavy_tail_turns_improper(warm):
    done, _ = warm(lambda x: -3 * np.log1p(x * x), 0.0)
    assert 1 / 6 < done.tunings.betas[-1] < 1


def test_given_betas_are_kept_and_states_travel_them(warm):
    done, swaps = warm(normal, 0.0, [1, 0.3, 0.1])
    assert done.tunings.betas == (1, 0.3, 0.1) and len(done.crowd.state) == 3 * 2 + 3 and swaps[-1, 1] > 32


def magnet(spins):
    """Of Curie and Weiss, in a field that favours 1."""
    total = 2 * np.sum(spins) - 40
    return total * total / 40 + 0.04 * total


def spins(betas, **options):
    move = Tempering(Lattice(), betas)
    return hs.sample(magnet, np.zeros(40, int), bounds=(0, 1), move=move, thin=40, seed=1, threads=1, **options)


@unconverged
def test_rungs_that_are_slow_to_settle_do_not_end_a_ladder_on_spins():
    up = np.arange(41)
    weights = special.comb(40, up) * np.exp([magnet(count) for count in up])
    run = spins(None, draws=300)
    means = run.draws.mean(axis=(1, 2))
    assert means.mean() == pytest.approx(weights @ up / weights.sum() / 40, abs=4.5 * means.std() / len(means) ** 0.5)
    assert run.ladder.betas[-1] < 0.4 and not run.facts.problems


def two_peaks(x):
    return np.logaddexp(-0.5 * (x + 10) ** 2, -0.5 * (x - 10) ** 2)


@unconverged
def test_a_ladder_that_stops_short_fails_the_verdict():
    peaks = hs.sample(two_peaks, -10.0, move=Tempering(Gaussian(), [1, 0.7]), seed=1)
    for run in (spins([1, 0.9], draws=20, warmup=500), peaks):
        assert not run.converged and any("do not cross between modes" in problem for problem in run.problems)


@pytest.mark.parametrize(
    ("log_density", "init", "betas"),
    [
        (two_peaks, -10.0, [1, 0.3, 0.1, 0.03]),
        (normal, np.zeros(20), [1, 0.8]),
        (lambda x: -3 * np.log1p(x * x), 0.0, [1, 0.6]),
        (lambda x: np.logaddexp(-0.5 * (x + 10) ** 2, -40 - 0.5 * (x - 10) ** 2), -10.0, [1, 0.7]),
    ],
    ids=["long enough", "one mode", "improper when hotter", "a mode of no weight"],
)
def test_a_short_ladder_that_misses_nothing_passes(warm, log_density, init, betas):
    assert not warm(log_density, init, betas)[0].remarks.problems
