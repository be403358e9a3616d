"""Whether a density is proper, judged from the function alone."""

import numpy as np
import pytest

from hastings.model.kinds import read_start
from hastings.search.rays import describe_improper, follow_rays

POSITIVE = [None, (0, None)]


def rays(function, bounds, seed):
    space, start, _ = read_start([0.3, 0.6], bounds, ["a", "b"], ())
    seen = []

    def log_density(x):
        seen.append(x.reshape(-1, 2))
        return np.nan_to_num(function(x[..., 0], x[..., 1]), nan=-np.inf, neginf=-np.inf)

    with np.errstate(all="ignore"):
        found = follow_rays(log_density, space, start[0], np.ones(2), np.random.default_rng(seed))
    return space, found, np.vstack(seen)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("function", "bounds", "words"),
    [
        (lambda a, b: 300 * np.cos(b) - a * a, None, "both bounds"),
        (lambda a, b: np.logaddexp(-b * b, -700) - a * a, None, "both bounds"),
        (lambda a, b: -2000 * (np.exp(-1 / b) - 0.2) ** 2 - a * a, POSITIVE, "an upper bound"),
        (lambda a, b: -np.log1p(b) - a * a, POSITIVE, "an upper bound"),
        (lambda a, b: -np.log(b) - b - a * a, POSITIVE, "nears 0"),
        (lambda a, b: -np.log(1 - b) - a * a, [None, (0, 1)], "nears 1"),
    ],
)
def test_an_improper_density_is_named_with_its_cure(function, bounds, words, seed):
    space, found, _ = rays(function, bounds, seed)
    message = describe_improper(space, found.improper)
    assert message.startswith("b runs away") and words in message


def test_one_that_falls_along_each_axis_but_not_over_the_plane():
    assert rays(lambda a, b: -np.log1p(a * a + b * b), None, 0)[1].improper.any()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("function", "bounds"),
    [
        (lambda a, b: -0.999 * np.log(b) - b - a * a, POSITIVE),
        (lambda a, b: -1.001 * np.log(b) - 0.001 / b - a * a, POSITIVE),
        (lambda a, b: -np.log1p(a * a) - np.log1p(b * b), None),
        (lambda a, b: np.logaddexp(-b * b, -20) - (b / 1e9) ** 2 - a * a, None),
        (lambda a, b: np.where(np.abs(b) < 5, -a * a, -1e10), None),
        (lambda a, b: 30 * np.cos(b) - a * a, [None, (0, 1e4)]),
    ],
)
def test_a_proper_density_is_not(function, bounds, seed):
    assert not rays(function, bounds, seed)[1].improper.any()


def test_rays_stop_soon_where_the_density_falls_and_read_a_power_tail():
    _, found, seen = rays(lambda a, b: -a * a / 2 - 2 * np.log1p(b * b / 3), None, 0)
    assert np.abs(seen).max(axis=0)[0] < 1100 and np.abs(seen).max() < 5000
    assert found.tail_index[0] == np.inf and found.tail_index[1] == pytest.approx(3, abs=0.01)
