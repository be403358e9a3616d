"""Sections across a funnel's neck, from draws that have not been down it."""

import numpy as np
import pytest
from scipy import stats

from hastings.model.kinds import read_start
from hastings.search.necks import find_sections
from hastings.search.surface import Surface


def sections(log_density, points):
    space = read_start(points[0], None, None, ())[0]
    surface = Surface(log_density, None, space, points[0], 1.0)
    return find_sections(surface, points, len(points), 0.0, np.random.default_rng(0))


def groups(x):
    """A log-scale with an exponential tail, a common mean, and six groups about it."""
    about = stats.norm.logpdf(x[..., 2:], x[..., 1:2], np.exp(x[..., :1])).sum(axis=-1)
    return stats.gumbel_l.logpdf(x[..., 0]) + stats.norm.logpdf(x[..., 1]) + about


def test_sections_follow_a_neck_far_beyond_the_draws_with_its_true_mass():
    rng = np.random.default_rng(1)
    log_scale, mean = stats.gumbel_l.ppf(rng.uniform(0.02, 1, (2000, 1))), rng.normal(size=(2000, 1))
    found = sections(groups, np.hstack([log_scale, mean, mean + np.exp(log_scale) * rng.normal(size=(2000, 6))]))
    depths = np.array([each.states[0, 0] for each in found])
    assert depths.min() < log_scale.min() - 4
    thicknesses = np.array([each.mass for each in found]) / stats.gumbel_l.pdf(depths)
    assert thicknesses[:-1] / 2 + thicknesses[1:] / 2 == pytest.approx(-np.diff(depths), rel=0.3)
    deepest = found[-1].states
    assert deepest[:, -1] == pytest.approx(groups(deepest[:, :-1]))
    assert np.std((deepest[:, 2:-1] - deepest[:, 1:2]) / np.exp(depths[-1])) == pytest.approx(1, abs=0.2)


def test_a_correlated_normal_has_no_neck_and_costs_no_call():
    rng = np.random.default_rng(1)
    assert sections(None, rng.normal(size=(2000, 8)) @ rng.normal(size=(8, 8))) == []
