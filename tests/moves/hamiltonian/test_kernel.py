"""One update, with a tuning that is set by hand, from exact draws of the target: they must stay exact."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import hastings as hs
from hastings.moves.hamiltonian.adapter import HamiltonianAdapter
from hastings.moves.hamiltonian.dynamics import Dynamics, Geometry
from hastings.moves.hamiltonian.metric import Metric
from hastings.moves.hamiltonian.scaling import Scaling

pytestmark = pytest.mark.filterwarnings("ignore::hastings.ConvergenceWarning")
WALKERS = 20_000


def stepped(monkeypatch, log_density, start, metric, bounds=None, **settings):
    def first(adapter, pilot):
        dynamics = Dynamics(Geometry(adapter.dynamics.geometry.chart, metric), gradient_work=1, **settings)
        return replace(adapter, tuned=dynamics, frozen=True)

    monkeypatch.setattr(HamiltonianAdapter, "start", first)
    move = hs.moves.Hamiltonian()
    return hs.sample(log_density, start, bounds=bounds, move=move, warmup=0, draws=6, search=False, seed=1, threads=1)


def assert_law(values, law):
    """The walkers are independent, so the test is exact."""
    assert stats.kstest(values, law.cdf).pvalue > 1e-4


def funnel(x):
    return -(x[0] ** 2) / 18 - 0.5 * (len(x) - 1) * x[0] - 0.5 * np.sum(x[1:] ** 2) * np.exp(-x[0])


def funnel_draws():
    z = np.random.default_rng(0).normal(size=(WALKERS, 4))
    return np.column_stack([3 * z[:, 0], z[:, 1:] * np.exp(1.5 * z[:, :1])])


def assert_funnel(x):
    assert_law(x[:, 0], stats.norm(0, 3))
    assert_law((x[:, 1:] ** 2).sum(axis=1) * np.exp(-x[:, 0]), stats.chi2(3))


def test_refined_trajectories_keep_the_target(monkeypatch):
    run = stepped(monkeypatch, funnel, funnel_draws(), Metric.diagonal(np.ones(4)), step=1.0, length=5.0)
    assert run.parts[0].statistics["refined"] > 0.2 * run.parts[0].proposed
    assert_funnel(run.draws[:, -1])


def test_local_scales_and_a_low_rank_keep_the_target_though_they_fit_it_badly(monkeypatch):
    terms = np.array([[[0.0, -0.7, 0.0], [-2.0, 0.1, 0.0]], [[0.3, -1.2, 0.0], [-1e3, 0.0, 0.0]]])
    scaling = Scaling(np.array([1, 3]), np.zeros((2, 2), int), terms)
    metric = Metric(np.array([1.0, 0.5, 1.0, 2.0]), np.array([[0, 0.6, 0.8, 0]]).T, np.array([3.0]), scaling)
    run = stepped(monkeypatch, funnel, funnel_draws(), metric, step=0.4, length=3.0)
    assert run.acceptance_rate > 0.4
    assert_funnel(run.draws[:, -1])


def test_every_kind_of_bound_and_a_wall_keep_the_target(monkeypatch):
    def log_density(x):
        assert x[0] > 1 and x[1] < 2 and -1 < x[2] < 3 and x[4] < 1e300
        if x[3] < 0:
            return -np.inf
        return -(x[0] - 1) + np.log(2 - x[1]) + x[1] + 2 * np.log(x[2] + 1) - 0.5 * (x[3] ** 2 + x[4] ** 2)

    rng = np.random.default_rng(0)
    laws = [stats.expon(1), stats.gamma(2, -2), stats.beta(3, 1, -1, 4), stats.halfnorm(), stats.norm()]
    signs = np.array([1, -1, 1, 1, 1])
    start = np.column_stack([law.rvs(WALKERS, rng) for law in laws]) * signs
    bounds = [(1, None), (None, 2), (-1, 3), None, (-1e300, 1e300)]
    run = stepped(monkeypatch, log_density, start, Metric.diagonal(np.ones(5)), bounds, step=0.6, length=3.0)
    assert run.parts[0].statistics["turned by a wall"] > 0.2 * run.parts[0].proposed
    assert run.acceptance_rate > 0.6
    for values, law in zip((run.draws[:, -1] * signs).T, laws, strict=True):
        assert_law(values, law)


def test_the_energy_is_kept_when_the_step_is_short(monkeypatch):
    """A wrong force, from a Jacobian or a local scale, would bias nothing. It shows only here."""

    def log_density(x):
        return funnel(np.append(np.log(x[0]), x[1:3])) - np.log(x[0]) + np.log(x[3] * (1 - x[3]) ** 2) + x[4]

    z = np.random.default_rng(0).normal(size=(256, 3))
    start = np.column_stack([np.exp(z[:, 0]), z[:, 1:], np.full(256, 0.4), np.full(256, -1.0)])
    terms = np.array([[[0.0, -1.0, 0.2], [-3.0, 0.0, -0.3]]] * 2)
    scaling = Scaling(np.array([1, 2]), np.array([[0, 3]] * 2), terms)
    metric = Metric(np.full(5, 0.7), np.array([[0, 0.6, 0, 0, 0.8]]).T, np.array([2.0]), scaling)
    bounds = [(0, None), None, None, (0, 1), (None, 0)]
    assert stepped(monkeypatch, log_density, start, metric, bounds, step=0.01, length=2.0).acceptance_rate > 0.995
