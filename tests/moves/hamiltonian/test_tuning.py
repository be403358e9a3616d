"""The metric, the local scales and the climb, each on points that are made for it."""

import numpy as np
import pytest

from hastings.moves.hamiltonian import descent
from hastings.moves.hamiltonian.metric import fit_metric
from hastings.moves.hamiltonian.scaling import fit_scaling


def frequencies(metric, precision):
    root = np.eye(len(precision)) + metric.directions * (metric.variances**0.5 - 1) @ metric.directions.T
    root = metric.scales[:, None] * root
    return np.sqrt(np.linalg.eigvalsh(root.T @ precision @ root))


@pytest.mark.parametrize("size", [6, 300])
def test_the_metric_whitens_a_normal_with_stiff_and_wide_directions(size):
    rng = np.random.default_rng(0)
    axes, scales = np.linalg.qr(rng.normal(size=(size, 2)))[0], np.geomspace(1e-4, 1e4, size)
    root = scales[:, None] * (np.eye(size) + axes * (np.array([0.1, 10.0]) - 1) @ axes.T)
    inverse, z = np.linalg.inv(root), rng.normal(size=(size, 2000))
    metric = fit_metric(root @ z, root @ z, -inverse.T @ z, np.ones(size), None)
    found = frequencies(metric, inverse.T @ inverse)
    assert found.max() / found.min() < 3  # from 100 with the best diagonal


def test_chance_adds_no_direction():
    x = np.random.default_rng(0).standard_t(5, (200, 600))
    assert not len(fit_metric(x, x, -6 * x / (5 + x**2), np.ones(200), None).variances)


def test_a_coordinate_without_a_slope_takes_the_width_of_its_draws():
    x = np.random.default_rng(0).uniform(0, 100, (3, 500))
    metric = fit_metric(x, x - 50, 0 * x, np.ones(3), None)
    assert np.all((metric.speeds > 20) & (metric.speeds < 50))


def test_groups_are_found_with_their_drivers_and_the_form_of_their_precision():
    rng = np.random.default_rng(0)
    positions = rng.normal(size=(60, 2000))
    positions[2] = 0.8 * positions[0] + 0.6 * positions[2]  # it goes with a driver, and is none
    precisions = np.ones((60, 2000))
    precisions[10:30], precisions[30:50] = np.exp(-2 * positions[0]) + 1, np.exp(positions[1])
    scaling = fit_scaling(positions, np.sqrt(precisions) * rng.normal(size=(60, 2000)))
    assert scaling.drivers.tolist() == [0, 1]
    assert set(range(10, 50)) <= set(scaling.followers) and len(scaling.followers) < 43
    assert np.log(scaling.at(positions) ** 2 * precisions[scaling.followers]).std(axis=1).max() < 0.25


def test_independent_coordinates_have_no_driver():
    x = np.random.default_rng(0).normal(size=(400, 800))
    assert fit_scaling(x, -x) is None


def test_a_climb_comes_from_far_off_on_any_scale():
    scales = np.geomspace(1e-5, 1e3, 20)[:, None]

    def objective(x, walkers):
        return -0.5 * ((x / scales - 1000) ** 2).sum(axis=0), -(x / scales - 1000) / scales

    start = np.random.default_rng(0).normal(size=(20, 16))
    with np.errstate(all="ignore"):
        end, _ = descent.climb(objective, start, np.arange(16), np.ones(20), np.zeros(0, int))
    assert np.median(objective(end, None)[0]) > -1000  # from -1e10
