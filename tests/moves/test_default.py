"""The default move's choice between the fitted move and the Hamiltonian move."""

import generated_targets
import hard_targets
import numpy as np
import pytest
from scipy import stats
from support import assert_mean, assert_moments

import hastings as hs


def chosen(run):
    return [part.name.removeprefix("the default move: ") for part in run.parts]


def test_a_good_fit_needs_no_gradient():
    run = hs.sample(lambda x: -0.5 * np.sum(x**2), np.ones(20), seed=1)
    assert chosen(run) == ["Fitted"] and run.gradient_evaluations == 0


@pytest.mark.parametrize(("gradient", "move"), [(None, "Hamiltonian"), (False, "Fitted")])
def test_a_large_model_gets_the_gradient_if_it_may(gradient, move):
    run = hs.sample(lambda x: -0.5 * np.sum((x - 3) ** 2), np.zeros(40), gradient=gradient, seed=1)
    assert chosen(run) == [move] and run.converged and "found 1 mode" in repr(run)
    assert_moments(run.draws[..., 7], 3, 1)


def test_a_funnel_in_100_dimensions_has_its_tails():
    run = hs.sample(hard_targets.funnel, np.zeros(100), seed=1)
    assert run.converged
    assert_moments(run.draws[..., 0], 0, 9)
    assert_mean(run.draws[..., 0] < stats.norm.ppf(0.01, 0, 3), 0.01)


def test_a_thin_curved_ridge_gets_both_and_resumes(tmp_path):
    def log_density(x):
        return -0.5 * (x[0] ** 2 + x[1] ** 2 + ((x[2] - np.exp(np.sin(x[0] * x[1]))) / 0.003) ** 2)

    whole = hs.sample(log_density, [0, 0, 1], draws=300, seed=1)
    assert "Hamiltonian" in chosen(whole) and len(whole.modes) == 1
    assert_moments(whole.draws[..., 0], 0, 1)
    with pytest.warns(hs.ConvergenceWarning):
        hs.sample(log_density, [0, 0, 1], draws=5, seed=1, path=tmp_path)
    np.testing.assert_array_equal(
        hs.sample(log_density, [0, 0, 1], draws=300, seed=1, path=tmp_path).draws, whole.draws
    )


@pytest.mark.parametrize("start", [0.0, 12.0])
def test_two_modes_that_no_ellipse_fits_in_40_dimensions(start):
    def log_density(x):
        return np.logaddexp(np.sum(x - np.exp(x)), np.log(3) + np.sum(x - 12 - np.exp(x - 12)))

    run = hs.sample(log_density, np.full(40, start), seed=1)
    assert run.converged and len(run.modes) == 2
    assert_mean(run.draws[..., 0] > 5, 0.75)


def test_one_coordinate_of_300_with_two_peaks():
    def log_density(x):
        return np.logaddexp(-0.5 * x[0] ** 2, np.log(3) - 0.5 * (x[0] - 40) ** 2) - 0.5 * np.sum(x[1:] ** 2)

    run = hs.sample(log_density, np.zeros(300), seed=1)
    assert run.converged and chosen(run) == ["Fitted", "Hamiltonian"]
    assert_mean(run.draws[..., 0] > 20, 0.75)


@pytest.mark.parametrize("other", [-1.0, 4.0], ids=["a sign flip", "a shift"])
def test_two_modes_in_too_many_dimensions_to_jump_between_fail_the_verdict(other):
    centre = np.linspace(1, 3, 200)

    def log_density(x):
        return np.logaddexp(-0.5 * np.sum((x - centre) ** 2), -0.5 * np.sum((x - other * centre) ** 2))

    with pytest.warns(hs.ConvergenceWarning, match="disagree"):
        run = hs.sample(log_density, centre, draws=100, seed=1)
    assert not run.converged and "found signs of another mode" in repr(run)


def test_a_far_mode_with_next_to_no_mass_fails_no_large_model():
    def log_density(x):
        return np.logaddexp(-0.5 * np.sum((x - 2) ** 2), -90 - 0.5 * np.sum((x + 2) ** 2))

    run = hs.sample(log_density, np.full(200, 2.0), seed=1)
    assert run.converged
    assert_moments(run.draws[..., 0], 2, 1)


def test_one_coordinate_of_300_that_levels_off():
    with pytest.warns(hs.ConvergenceWarning, match=r"x\[299\] runs away"):
        hs.sample(lambda x: np.logaddexp(-0.5 * x[-1] ** 2, -100) - 0.5 * np.sum(x[:-1] ** 2), np.zeros(300), seed=1)


def test_a_neck_that_only_a_gradient_could_leave_is_not_called_improper():
    _, case = generated_targets.generate(8)
    with pytest.warns(hs.ConvergenceWarning, match="funnel"):
        run = hs.sample(case.logp, case.init, bounds=case.bounds, seed=1, gradient=False)
    assert not any("away" in problem for problem in run.problems)


@pytest.mark.parametrize(("target", "seed"), [(8, 1), (68, 68)])
def test_a_hierarchy_whose_climbs_end_deep_in_its_neck(target, seed):
    _, case = generated_targets.generate(target)
    run = hs.sample(case.logp, case.init, bounds=case.bounds, seed=seed)
    assert run.converged and run.gradient_evaluations < 3e6
    for quantity, truth in case.truths.values():
        assert_mean(quantity(run.draws), truth)


def test_heavy_tails_in_many_dimensions_get_the_fitted_move_too():
    run = hs.sample(lambda x: -np.sum(np.log1p(x**2)), np.zeros(32), seed=1)
    assert run.converged and "Fitted" in chosen(run)
    assert_mean((np.abs(run.draws) > stats.cauchy.isf(0.005)).mean(axis=2), 0.01)
