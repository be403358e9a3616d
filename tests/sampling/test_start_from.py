import numpy as np
import pytest
from saving import assert_same, normal, small, unconverged
from scipy import special, stats
from support import assert_mean, assert_moments

import hastings as hs
from hastings import params
from hastings.moves.fitted.carry import read_fit

PYTHON = {"compile": False, "seed": 1}
DESIGN = np.random.default_rng(0).normal(size=(60, 4)) + 1
Y = DESIGN @ [1, -2, 0, 3] + np.random.default_rng(1).normal(size=60)


def regression(beta, design, y):
    return -0.5 * np.sum((y - design @ beta) ** 2)


def two_peaks(x, near, far, weight):
    return np.logaddexp(-0.5 * np.sum((x - near) ** 2), np.log(weight) - 0.5 * np.sum((x - far) ** 2))


def refit(earlier, *call, why="Warm-up was short", **options):
    run = hs.sample(*call, start_from=earlier, **PYTHON | {"seed": 2} | options)
    assert run.converged and any(why in note for note in run.notes), run.notes
    return run


def assert_regression(run, design, y):
    covariance = np.linalg.inv(design.T @ design)
    for j, mean in enumerate(covariance @ design.T @ y):
        assert_moments(run.draws[..., j], mean, covariance[j, j])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return hs.sample(regression, np.zeros(4), (DESIGN, Y), path=tmp_path_factory.mktemp("earlier"), **PYTHON)


def test_a_refit_of_fewer_data_is_right_and_cheap_also_after_loading_and_resuming(saved, tmp_path):
    call = regression, np.zeros(4), (DESIGN[10:], Y[10:])
    run = refit(saved, *call)
    assert_regression(run, *call[2])
    assert run.warmup_evaluations < saved.warmup_evaluations / 5
    assert_same(refit(hs.load(saved.path), *call), run)
    with pytest.warns(hs.ConvergenceWarning):
        hs.sample(*call, start_from=saved.path, draws=10, path=tmp_path, compile=False, seed=2)
    assert_same(refit(saved, *call, draws=run.draws.shape[1], path=tmp_path), run)
    with pytest.raises(hs.HastingsError, match="start_from"):
        hs.sample(*call, path=tmp_path, compile=False)


def test_a_chain_of_small_changes_is_searched_again_in_the_end(saved):
    notes, run = [], saved
    for step in range(1, 7):
        run = refit(run, regression, np.zeros(4), (DESIGN, Y + 0.25 * step), why="Warm-up")
        notes += run.notes
    assert "was short" in notes[0] and "was short" in notes[1] and any("added up" in note for note in notes)
    assert_regression(run, DESIGN, Y + 1.5)


def test_a_posterior_that_moved_far_is_warmed_up_in_full(saved):
    far = Y + DESIGN[:, 0] * 50 * saved.summary()["x[0]"].sd
    assert_regression(refit(saved, regression, np.zeros(4), (DESIGN, far), why="has moved by"), DESIGN, far)


def test_other_code_or_bounds_or_a_longer_search_are_searched_again(saved):
    for function, options, why in [
        (lambda beta, design, y: regression(beta, design, y) + 1, {}, "code differs"),
        (regression, {"bounds": (-50, 50)}, "bounds differ"),
        (regression, {"search": 1.5}, "less far"),
    ]:
        assert "Search: " in repr(refit(saved, function, np.zeros(4), (DESIGN, Y), why=why, **options))


def test_a_wider_prior_gets_its_new_mode():
    def model(p):
        return two_peaks(p["x"], 0.0, 20.0, 1.0)

    earlier = hs.sample(model, {"x": stats.uniform(-10, 20)}, **PYTHON)
    refit(earlier, model, {"x": stats.uniform(-10, 20)})
    assert_moments(refit(earlier, model, {"x": stats.uniform(-10, 40)}, why="priors differ")["x"], 10, 101)


@pytest.mark.parametrize("compile", [False, True])
def test_a_mode_that_the_data_make_is_found_although_nothing_changes_at_the_earlier_draws(compile):
    start, far = np.zeros(3), np.array([9.0, -8.0, 10.0])
    earlier = hs.sample(two_peaks, start, (start, start, 1.0), compile=compile, seed=1)
    same = refit(earlier, two_peaks, start, (start + 0.2, start + 0.2, 1.0), compile=compile)
    assert same.warmup_evaluations < earlier.warmup_evaluations / 5
    assert_mean(refit(earlier, two_peaks, start, (start, far, 1.0), why="in full", compile=compile)["x[0]"], 4.5)


def test_two_modes_are_carried_over_with_their_new_weights():
    near, far = np.zeros(2), np.array([12.0, 5.0])
    earlier = hs.sample(two_peaks, near, (near, far, 0.5), **PYTHON)
    run = refit(earlier, two_peaks, near, (near + 0.5, far - 0.5, 2.0))
    assert_mean(run["x[0]"], (0.5 + 2 * 11.5) / 3)


def test_named_parameters_keep_their_transforms_and_their_cuts():
    def model(p, turn, counts):
        return 20 * np.cos(p["angle"] - turn) + counts @ np.log(p["shares"])

    init = {"angle": params.Periodic(0, 2 * np.pi), "shares": params.Simplex(3)}
    earlier = hs.sample(model, init, (0.05, np.array([20.0, 30, 50])), **PYTHON)
    run = refit(earlier, model, init, (-0.05, np.array([20.0, 26, 44])))
    assert_mean(np.cos(run["angle"] + 0.05), special.i1(20) / special.i0(20))
    assert_mean(np.sin(run["angle"] + 0.05), 0)
    assert_moments(run["shares[0]"], *stats.beta(21, 72).stats())


def test_a_bent_fit_is_read_back_whole_and_carried_over():
    def banana(x, centre):
        return -0.5 * (x[0] - centre) ** 2 - 0.5 * (x[1] - x[0] ** 2) ** 2 / 0.1

    earlier = hs.sample(banana, [0.0, 0.0], (0.0,), **PYTHON)
    fit = read_fit(earlier.tuning)
    assert fit.nonlinear
    for name, array in fit.tuning().items():
        np.testing.assert_allclose(array, earlier.tuning[name])
    run = refit(earlier, banana, [0.0, 0.0], (0.3,))
    assert_moments(run["x[0]"], 0.3, 1)
    assert_mean(run["x[1]"], 1.09)


@unconverged
def test_another_move_starts_at_the_draws_unless_it_may_keep_what_init_sets():
    earlier = small(init=(30.0, 30.0), args=(30.0,))
    assert small(args=(30.0,), warmup=0, draws=1, start_from=earlier).draws.min() > 20

    exchange = hs.proposals.Custom(lambda rng, x: x + rng.normal() * np.array([1, -1]), symmetric=True)
    earlier = small(init=(1.0, 1.0), move=exchange, audit=False)
    run = small(init=(2.0, 3.0), move=exchange, audit=False, start_from=earlier)
    np.testing.assert_allclose(run.draws.sum(axis=2), 5)


@unconverged
@pytest.mark.parametrize("warmup", [0, 5])
def test_a_given_warm_up_keeps_its_length(saved, warmup):
    run = hs.sample(
        regression, np.zeros(4), (DESIGN[5:], Y[5:]), start_from=saved, warmup=warmup, walkers=3, draws=5, **PYTHON
    )
    assert run.facts.warmup == warmup and run.draws.shape == (3, 5, 4) and "was short" in run.notes[0]


def test_a_run_of_other_parameters_is_refused(saved):
    with pytest.raises(hs.HastingsError, match=r"lacks b and also has x\[3\]"):
        hs.sample(normal, np.zeros(4), names=["x[0]", "x[1]", "x[2]", "b"], start_from=saved)
    with pytest.raises(hs.HastingsError, match="not a ndarray"):
        hs.sample(normal, np.zeros(4), start_from=saved.draws)
