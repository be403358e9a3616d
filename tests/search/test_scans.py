import numpy as np
import pytest

from hastings.search.scans import first_grid, scan_axes

TIMES = np.random.default_rng(0).uniform(0, 300, 40)


def scan(function, most_calls=1e6, noise=0.0, seed=0):
    grid = first_grid(1.0, 100.0, 50.0, 1.0, 2, np.random.default_rng(seed))
    return scan_axes(lambda x: function(x[..., 0]), np.array([50.0]), 0.0, {0: grid}, noise, most_calls)[0]


def periodogram(period):
    return -np.sum((np.sin(2 * np.pi * TIMES / period[..., None]) - np.sin(2 * np.pi * TIMES / 1.37)) ** 2, axis=-1)


@pytest.mark.parametrize("seed", range(3))
def test_the_highest_of_hundreds_of_peaks_is_on_the_grid(seed):
    found = scan(periodogram, seed=seed)
    assert found.rugged and found.resolved and len(found.grid) < 8000
    assert found.grid[found.other_peaks(50.0, 1.0)[0]] == pytest.approx(1.37, abs=1e-3)


def test_a_scan_that_runs_out_of_calls_says_so():
    assert not scan(periodogram, most_calls=300).resolved


def test_smooth_noisy_and_faintly_rippled_densities_cost_one_grid():
    rng = np.random.default_rng(0)
    for function, noise in [
        (lambda x: -((x - 50) ** 2), 0),
        (lambda x: rng.normal(size=x.shape), 1),
        (lambda x: 0.1 * np.sin(100 * x), 0),
        (lambda x: np.sin(100 * x) - 1e5, 0),
    ]:
        found = scan(function, noise=noise)
        assert not found.rugged and len(found.grid) == 33
