"""What the search does for a run: modes, symmetries, its own limits, and moves that the user chose."""

import numpy as np
import pytest
from generated_targets import errors_off, generate
from scipy import integrate, stats
from support import assert_mean, assert_moments

import hastings as hs
from hastings.proposals import Custom, Gaussian


def two_modes(x):
    return np.logaddexp(-0.5 * np.sum(x**2), np.log(3) - 0.5 * np.sum((x - 15) ** 2))


def assert_right(run, truths):
    assert run.converged
    for name, (gap, error) in errors_off(run, truths).items():
        assert abs(gap) < 4.5 * error, name


def test_a_narrow_mode_under_a_wide_one_in_eight_dimensions():
    centre = np.array([4.0, -2, 0, 3, -5, 1, 2, -1])

    def log_density(x):
        return np.logaddexp(-0.5 * np.sum(x**2), -8 * np.log(0.35) - 0.5 * np.sum(((x - centre) / 0.35) ** 2))

    run = hs.sample(log_density, np.zeros(8), seed=1)
    assert_mean(run.draws[..., 0], 2)
    assert "found 2 modes" in repr(run)


def test_a_period_among_thousands_of_peaks():
    _, case = generate(0)
    assert_right(hs.sample(case.logp, case.init, bounds=case.bounds, seed=1), case.truths)


def test_a_rugged_density_that_the_search_cannot_cover_is_not_converged():
    _, case = generate(0)
    with pytest.warns(hs.ConvergenceWarning, match=r"rugged in period.*search=10"):
        hs.sample(case.logp, case.init, bounds=[(1e-7, 1e3), *case.bounds[1:]], names=["period", "a", "b"], seed=1)


def test_relabellings_with_a_shared_centre_and_parameters_in_any_order():
    x = np.linspace(-10, 10, 60)

    def model(t):
        return sum(t[h] * np.exp(-0.5 * ((x - t[c]) / t[w]) ** 2) for h, c, w in [(0, 4, 5), (7, 1, 2), (3, 8, 6)])

    true = np.array([2.0, -2, 3.0, 1.5, -2, 0.5, 1.0, 1.0, 6])
    y = model(true) + np.random.default_rng(0).normal(0, 0.05, len(x))

    def log_density(t):
        if min(t[0], t[7], t[3], t[5], t[2], t[6]) < 0.1 or np.any(np.abs(t) > 10):
            return -np.inf
        return -0.5 * np.sum((y - model(t)) ** 2) / 0.05**2

    run = hs.sample(log_density, true, seed=1)
    assert run.converged and len(run.modes) == 1 and "under 6 relabellings" in run.notes[0]
    for centre, width in [(4, 5), (1, 2), (8, 6)]:
        assert_mean(run.draws[..., centre] > 2, 1 / 3)
        assert_mean(run.draws[..., width] > 2, 1 / 3)


def test_a_million_sign_flips():
    run = hs.sample(lambda x: -8 * np.sum((x**2 - 4) ** 2), np.full(20, 2.0), seed=1)
    assert run.converged and "1,048,576" in run.notes[0]
    assert_mean(run.draws[..., 3] > 0, 0.5)
    assert_mean(run.draws.prod(axis=-1) > 0, 0.5)


def test_a_weight_that_turns_over_when_two_components_change_places():
    rng = np.random.default_rng(0)
    y = np.append(rng.normal(-3, 1, 60), rng.normal(3, 1, 20))

    def log_density(t):
        return np.sum(np.log(t[2] * stats.norm.pdf(y, t[0]) + (1 - t[2]) * stats.norm.pdf(y, t[1])))

    run = hs.sample(log_density, [-3, 3, 0.7], bounds=[(-9, 9), (-9, 9), (0, 1)], seed=1)
    assert run.converged and "under 2 relabellings" in run.notes[0]
    assert_mean(run.draws[..., 2], 0.5)


def test_unlike_modes_keep_their_weights_when_one_is_its_own_mirror_image():
    def log_density(x):
        return np.logaddexp(-0.5 * np.sum(x**2), np.logaddexp(-0.5 * np.sum((x - 9) ** 2), -0.5 * np.sum((x + 9) ** 2)))

    run = hs.sample(log_density, [9, 9], ess=10_000, seed=1)
    assert_mean(run.draws[..., 0] > 4.5, 1 / 3)
    assert_moments(run.draws[..., 0], 0, 55)


def test_a_ring_is_one_mode():
    run = hs.sample(lambda x: -0.5 * ((np.hypot(x[0], x[1]) - 5) / 0.2) ** 2, [5, 0], seed=1)
    assert run.converged and len(run.modes) == 1 and not run.notes
    assert_moments(run.draws[..., 0], 0, (25 + 3 * 0.2**2) / 2)


def test_without_a_search_the_run_says_that_it_stayed_near_init():
    run = hs.sample(two_modes, [0, 0], search=False, seed=1)
    assert run.converged and run.draws.max() < 7 and "near init" in run.notes[0] and run.warmup_evaluations < 3e5


def test_the_effort_scales_the_search():
    calls = [hs.sample(two_modes, [0, 0], search=k, seed=1).facts.extras["move"]["search"]["calls"] for k in (1, 4)]
    assert 3 < calls[1] / calls[0] < 5


@pytest.mark.parametrize("search", [-1, np.nan, np.inf, "yes", None])
def test_a_bad_effort_is_refused(search):
    with pytest.raises(hs.HastingsError, match="search must be"):
        hs.sample(two_modes, [0, 0], search=search)


@pytest.mark.parametrize("log_density", [two_modes, lambda x: -((x[0] ** 2 - 9) ** 2) - x[1] ** 2])
def test_a_chosen_move_that_never_reaches_a_mode_is_not_converged(log_density, tmp_path):
    with pytest.warns(hs.ConvergenceWarning, match="never reach a mode"):
        hs.sample(log_density, [3, 0], move=Gaussian(0.3), seed=1, path=tmp_path)
    assert not hs.load(tmp_path).converged
    assert hs.sample(log_density, [3, 0], move=Gaussian(0.3), search=False, seed=1).converged


def test_one_that_does_reach_it_is():
    assert hs.sample(two_modes, [0, 0], move=hs.moves.Mixture(Gaussian(1.5), Gaussian(15.0)), seed=1).converged


def test_a_users_move_may_keep_to_one_turn_of_an_angle():
    move = Custom(lambda rng, x: (x + rng.uniform(-2, 2)) % (2 * np.pi), symmetric=True)
    assert hs.sample(lambda x: np.cos(x), 1.0, move=move, seed=1).converged


def test_a_noisy_density_is_not_rugged():
    rng = np.random.default_rng(0)
    run = hs.sample(lambda x: -0.5 * np.sum(x**2) + 0.7 * rng.normal(), [0, 0], compile=False, seed=1)
    assert run.converged
    assert_moments(run.draws, 0, 1)


def test_an_equation_that_turns_stiff_far_out_does_not_hang_the_search():
    times = np.linspace(0.5, 5, 10)

    def log_density(t):
        y = integrate.solve_ivp(lambda _, y: np.exp(t[0]) * (t[1] - y), (0, 5), [0.0], t_eval=times).y[0]
        return -0.5 * np.sum((y - 1 + np.exp(-times)) ** 2) / 0.05**2 - 0.5 * np.sum(t**2) / 9

    run = hs.sample(log_density, [0, 1], bounds=(-40, 40), seed=1)
    assert run.compiled and run.converged and abs(run.draws[..., 1].mean() - 1) < 0.05


@pytest.mark.parametrize("shape", [0.001, 0.05])
def test_a_proper_density_that_crowds_against_a_bound_is_not_called_improper(shape):
    def sample():
        return hs.sample(lambda x: (shape - 1) * np.log(x) - x, 1.0, bounds=(0, None), seed=1)

    if shape > 0.01:
        assert_mean(sample().draws < 1e-20, stats.gamma.cdf(1e-20, shape))
    else:
        with pytest.warns(hs.ConvergenceWarning, match="(?i)floating point") as caught:
            sample()
        assert "away" not in str(caught[0].message)
