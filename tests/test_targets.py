"""Each ready target against its own law."""

from fractions import Fraction

import numpy as np
import pytest
from support import assert_moments

import hastings as hs
from hastings.targets import Boltzmann, Cauchy, Gaussian, Gumbel, PlanckMode, Weights

WITH_MOMENTS = [Gaussian(2), Gumbel(), PlanckMode(0.7), Weights([1, 0, Fraction(7, 2), 2]), Boltzmann([0, 1, 3], 2)]


@pytest.mark.parametrize("target", [*WITH_MOMENTS, Cauchy()])
def test_the_log_density_and_the_curve_are_the_laws(target):
    x, density = target.curve()
    np.testing.assert_allclose(density, target.law.pmf(x) if target.discrete else target.law.pdf(x), rtol=1e-9)
    offsets = np.array([target(point) for point in x[density > 0]]) - np.log(density[density > 0])
    np.testing.assert_allclose(offsets, offsets[0], atol=1e-9)


@pytest.mark.parametrize("target", WITH_MOMENTS)
def test_the_default_move_samples_it(target):
    run = hs.sample(target, 0, ess=10_000, seed=1)
    assert run.compiled
    assert_moments(run.draws, target.mean, target.variance)


def test_boltzmann_gives_equipartition():
    run = hs.sample(Boltzmann(lambda x, k: k * x @ x / 2, temperature=3), [0, 0], (2.0,), ess=10_000, seed=1)
    assert run.compiled
    assert_moments(run.draws, 0, 3 / 2)


@pytest.mark.parametrize(
    "make", [lambda: Gaussian(0), lambda: PlanckMode(-1), lambda: Weights([1, -1]), lambda: Boltzmann(abs, 0)]
)
def test_bad_parameters_are_refused(make):
    with pytest.raises(hs.HastingsError):
        make()
