"""A draw that returns its own Hastings term, a Step's acceptance rate, and states that keep their shape."""

import numpy as np
import pytest
from support import assert_mean, assert_moments

import hastings as hs
from hastings import params
from hastings.auditing import AuditError
from hastings.moves import Cycle, Gibbs, Metropolis, Step
from hastings.proposals import Custom, Gaussian

pytestmark = pytest.mark.filterwarnings("error::hastings.SlowWarning", "ignore::hastings.ConvergenceWarning")

OPTIONS = {"seed": 1, "draws": 1000, "threads": 1}


def gamma(x):
    return 2 * np.log(x) - x


def scaling(power):
    def draw(rng, x):
        step = rng.normal()
        return x * np.exp(step), power * step

    return Custom(draw, returns_ratio=True)


def test_it_gives_the_draws_of_the_same_move_with_a_log_q():
    with_log_q = Custom(lambda rng, x: x * np.exp(rng.normal()), lambda to, given: -np.log(to))
    first, second = (hs.sample(gamma, 1.0, bounds=(0, None), move=move, **OPTIONS) for move in (scaling(1), with_log_q))
    assert np.allclose(first.draws, second.draws) and not first.notes
    assert_moments(first.draws, 3, 3)


@pytest.mark.parametrize(("power", "cause"), [(0, "Jacobian missing"), (-1, "term inverted")])
def test_a_wrong_ratio_fails_the_audit(power, cause):
    with pytest.raises(AuditError, match=f"the ratio that it returns.*{cause}"):
        hs.sample(gamma, 1.0, bounds=(0, None), move=scaling(power), **OPTIONS)


def test_it_is_for_the_values_of_a_named_parameter_and_needs_no_jacobian_of_ours():
    def draw(rng, p):
        new = rng.dirichlet(np.full(3, 2.0))
        return new, np.sum(np.log(p["shares"] / new))

    move = Cycle(Metropolis(Custom(draw, returns_ratio=True), "shares"), Metropolis(Gaussian(), "level"))
    init = {"shares": params.Simplex(3, concentration=[1, 2, 5]), "level": 0.0}
    run = hs.sample(lambda p: -0.5 * p["level"] ** 2, init, move=move, **OPTIONS)
    assert_mean(run["shares"][..., 2], 5 / 8)


@pytest.mark.parametrize("ratio", [np.nan, np.inf, -np.inf])
def test_a_ratio_that_is_not_finite_rejects(ratio):
    move = Custom(lambda rng, x: (x + rng.normal(), ratio), returns_ratio=True)
    assert (hs.sample(gamma, 1.0, move=move, audit=False, warmup=0, **OPTIONS).draws == 1).all()


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Custom(lambda rng, x: (x, 0.0), symmetric=True, returns_ratio=True), "exactly one of"),
        (lambda: Custom(lambda rng, x: x + 1, returns_ratio=True), "must return a pair"),
        (lambda: Custom(lambda rng, x: (x + 1, 0.0), symmetric=True), r"write proposals.Custom\(draw, returns_ratio"),
    ],
)
def test_a_mistake_in_the_form_is_named(make, words):
    with pytest.raises(hs.HastingsError, match=words):
        hs.sample(lambda x: 0.0, [1.0, 2.0], move=make(), **OPTIONS)


def test_a_step_reports_how_often_it_moved_and_a_gibbs_draw_is_always_accepted():
    def coin(rng, x):
        return int(rng.random() < 0.5)

    step, gibbs = (
        hs.sample(lambda x: 0.0, 0, bounds=(0, 1), move=move, audit=False, **OPTIONS)
        for move in (Step(coin, discrete=True), Gibbs(coin, 0, discrete=True))
    )
    assert step.acceptance_rate == pytest.approx(0.5, abs=4.5 * 0.5 / np.sqrt(step.draws.size))
    assert gibbs.acceptance_rate == 1


@pytest.mark.parametrize("form", ["Custom", "Gibbs", "Step"])
def test_a_move_sees_and_returns_a_grid_of_integers_beside_a_real_parameter(form):
    chances = np.linspace(0.1, 0.9, 64).reshape(8, 8)

    def log_density(p):
        return np.sum(np.log(np.where(p["up"] == 1, chances, 1 - chances))) - 0.5 * p["level"] ** 2

    def redraw(rng, p):
        up, i, j = p["up"].copy(), rng.integers(8), rng.integers(8)
        up[i, j] = rng.random() < chances[i, j]
        return up, np.log(chances[i, j] / (1 - chances[i, j])) * (p["up"][i, j] - up[i, j])

    move = {
        "Custom": Metropolis(Custom(redraw, returns_ratio=True), "up"),
        "Gibbs": Gibbs(lambda rng, p: redraw(rng, p)[0], "up"),
        "Step": Step(lambda rng, p: {"up": redraw(rng, p)[0]}),
    }[form]
    init = {"up": params.Integer(0, low=0, high=1, shape=(8, 8)), "level": 0.0}
    run = hs.sample(
        log_density, init, move=Cycle(move, Metropolis(Gaussian(), "level")), audit=False, warmup=1000, **OPTIONS
    )
    assert run["up"].shape[2:] == (8, 8)
    assert_mean(run["up"][..., 0, :].mean(axis=-1), chances[0].mean())
