import numpy as np
import pytest

import hastings as hs
from hastings.particles import planck_law, planck_spectrum
from hastings.particles.planck import H, K

T = 5000.0
UNIT = K * T / H


@pytest.fixture(scope="module")
def spectrum():
    return planck_spectrum(T, np.geomspace(0.05, 12, 40) * UNIT, seed=1)


def test_the_exact_law_has_its_worked_value():
    assert planck_law(1e14, T) == pytest.approx(3.835809836e-16, rel=1e-9, abs=0)


def test_the_spectrum_is_plancks_within_its_error_bars(spectrum):
    z = (spectrum.energy_density - spectrum.exact) / spectrum.error
    assert np.abs(z).max() < 4.5
    assert abs(z.std() - 1) < 4 / np.sqrt(2 * len(z))
    assert np.median(spectrum.error / spectrum.exact) < 0.004


def test_the_peaks_and_the_constant_follow_from_it(spectrum):
    published = [
        (spectrum.peak_frequency, 5.878925758e10 * T),
        (spectrum.peak_wavelength, 2.897771955e-3 / T),
        (spectrum.stefan_boltzmann, 5.670374419e-8),
    ]
    for (value, error), exact in published:
        assert abs(value - exact) < 4.5 * error < 0.02 * exact


def test_a_mode_that_was_never_excited_has_an_upper_limit():
    found = planck_spectrum(T, np.array([1, 30, 2000]) * UNIT, steps=128_000, seed=1)
    assert found.excited.tolist() == [True, False, False]
    assert np.isnan(found.upper_limit[0]) and np.isnan(found.error[1:]).all()
    assert (found.upper_limit[1:] > found.exact[1:]).all()
    figure = found.plot()
    figure.canvas.draw()
    assert np.array_equal(figure.axes[0].lines[-1].get_ydata(), found.upper_limit, equal_nan=True)


def test_a_mode_at_the_upper_limit_stays_empty_one_time_in_twenty():
    steps = 12_800
    x = np.log(steps / (2 * np.log(20)))
    found = planck_spectrum(T, np.linspace(x, x + 1e-6, 1000) * UNIT, steps=steps, seed=1)
    assert found.upper_limit[~found.excited] == pytest.approx(found.exact[~found.excited], rel=1e-3, abs=0)
    assert abs(np.sum(~found.excited) - 50) < 4.5 * np.sqrt(50)


def test_the_seed_repeats_it_on_any_threads():
    first = planck_spectrum(T, [1e14, 2e14], steps=10_000, threads=2)
    second = planck_spectrum(T, [1e14, 2e14], steps=10_000, threads=1, seed=first.seed)
    assert np.array_equal(first.occupation, second.occupation)


@pytest.mark.parametrize("name", ["stefan_boltzmann", "peak_frequency", "peak_wavelength"])
def test_a_narrow_range_gives_no_constant_and_no_peak(name):
    with pytest.raises(hs.HastingsError, match="few"):
        getattr(planck_spectrum(T, np.geomspace(0.1, 1, 12) * UNIT, steps=100_000, seed=1), name)


@pytest.mark.parametrize("arguments", [(0,), (T, [2e14, 1e14]), (T, [0, 1e14]), (T, [np.nan]), (T, [])])
def test_bad_input_is_refused(arguments):
    with pytest.raises(hs.HastingsError, match="temperature|frequencies"):
        planck_spectrum(*arguments)
