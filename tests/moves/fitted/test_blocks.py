"""The fitted move as one part among others."""

import numpy as np
import pytest
from scipy import special, stats
from support import assert_mean, assert_moments

import hastings as hs
from hastings.moves import Cycle, Fitted, Metropolis, Mixture, Tempering
from hastings.proposals import Gaussian, Lattice

CAUGHT = np.array([12, 15, 9, 14, 11])


def capture(x):
    return stats.binom.logpmf(CAUGHT, x[0], x[1]).sum() + stats.poisson.logpmf(x[0], 30)


@pytest.mark.parametrize("init", [[30, 0.5], [200, 0.99]])
def test_a_chance_beside_a_count(init):
    move = Cycle(Fitted(on="chance"), Metropolis(Lattice(), on="animals"))
    options = {"names": ["animals", "chance"], "bounds": [(15, None), (0, 1)], "seed": 1, "ess": 4000}
    run = hs.sample(capture, init, move=move, **options)
    assert run.converged and not run.modes

    n = np.arange(15, 200)
    a, b = 1 + CAUGHT.sum(), 1 + 5 * n - CAUGHT.sum()
    ways = np.log(special.comb(n[:, None], CAUGHT)).sum(axis=1)
    law = special.softmax(ways + special.betaln(a, b) + stats.poisson.logpmf(n, 30))
    assert_moments(run["animals"], law @ n, law @ n**2 - (law @ n) ** 2)
    assert_mean(run["chance"], law @ (a / (a + b)))
    assert_mean(run["chance"] * run["animals"], law @ (n * a / (a + b)))


def two_modes_and_a_pair(x):
    modes = np.logaddexp(np.log(0.3) - 0.5 * (x[2] + 10) ** 2, np.log(0.7) - 0.5 * (x[2] - 10) ** 2)
    return modes - 0.5 * (x[0] - 3) ** 2 - 0.5 * (x[1] - x[0]) ** 2


@pytest.mark.parametrize(
    "move",
    [
        Cycle(Fitted(on=[2, 0]), Fitted(on=1)),
        Mixture(Metropolis(Gaussian(), on=0), Fitted(on=[1, 2])),
        Tempering(Cycle(Metropolis(Gaussian(), on=[0, 1]), Fitted(on=2)), betas=[1, 0.5]),
        Cycle(Gaussian(), Fitted()),
    ],
)
def test_blocks_in_any_order_with_several_modes(move):
    run = hs.sample(two_modes_and_a_pair, [0, 0, -10], move=move, seed=1, ess=4000)
    assert run.converged
    assert_mean(run.draws[..., 2] > 0, 0.7)
    assert_moments(run.draws[..., 1], 3, 2)


def test_by_name_it_is_the_default_and_counts_its_kinds_of_step():
    default, named = (hs.sample(two_modes_and_a_pair, [0, 0, -10], move=move, seed=1) for move in (None, Fitted()))
    assert np.array_equal(default.draws, named.draws)
    (part,) = named.parts
    assert set(part.statistics) == {"independence", "Crank-Nicolson", "random walk", "single site", "transfer"}
    assert sum(part.statistics.values()) == part.proposed


def test_it_refuses_an_integer_and_has_no_transition_matrix():
    with pytest.raises(hs.HastingsError, match="Fitted moves x by real steps"):
        hs.sample(lambda x: -x * x, 0, move=Cycle(Fitted(), hs.proposals.Table([[0.5, 0.5], [0.5, 0.5]])))
    with pytest.raises(hs.HastingsError, match="Fitted does not state its probabilities"):
        hs.transition_matrix(lambda x: -x * x, [0.0, 1.0], move=Fitted())
