"""The estimators, on weights between two normal laws whose ratio of integrals is known."""

import numpy as np
import pytest

from hastings.evidence.bridge import bridge, importance, overlap

LOG_Z = 1000.0


def weights(rng, gap, walkers, draws, repeats=1):
    """The target is a standard normal that is ``gap`` from the reference. Each draw is held ``repeats`` times."""
    forward = LOG_Z + gap * rng.normal(size=2000) - gap**2 / 2
    reverse = LOG_Z + gap * rng.normal(size=(draws, walkers)) + gap**2 / 2
    return forward, np.repeat(reverse, repeats, axis=0)


@pytest.mark.parametrize("estimator", [bridge, importance])
@pytest.mark.parametrize(("gap", "walkers", "draws", "repeats"), [(0.3, 32, 20, 1), (3, 32, 20, 10), (2, 1, 640, 5)])
def test_the_errors_are_honest(estimator, gap, walkers, draws, repeats):
    rng, count = np.random.default_rng(1), 200
    found = [estimator(*weights(rng, gap, walkers, draws, repeats)) for _ in range(count)]
    z = np.array([(each.value - LOG_Z) / each.error for each in found])
    assert abs(z.mean()) < 4.5 / np.sqrt(count) and abs(z.std() - 1) < 4.5 / np.sqrt(2 * count)


@pytest.mark.parametrize("estimator", [bridge, importance])
def test_each_side_may_have_mass_where_the_other_has_none(estimator):
    forward, reverse = weights(np.random.default_rng(1), 1, 32, 60)
    forward[::2], reverse.ravel()[np.random.default_rng(2).random(reverse.size) < 0.2] = -np.inf, np.inf
    found = estimator(forward, reverse)
    assert abs(found.value - (LOG_Z + np.log(0.5 / 0.8))) < 4.5 * found.error < 0.3


def test_weights_that_do_not_overlap_give_a_large_error():
    forward, reverse = weights(np.random.default_rng(1), 20, 32, 60)
    assert bridge(forward, reverse).error > 0.5 and overlap(forward, reverse) < 1e-6
    assert bridge(np.full(100, -np.inf), reverse).error == np.inf
