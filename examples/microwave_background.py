"""The temperature of the cosmic microwave background, from Planck's law and the COBE/FIRAS spectrum.

The table was built as a 2.725 K blackbody plus measured residuals, so the fit is a test and no new measurement.

This is a model file too: hastings explore examples/microwave_background.py
"""

from pathlib import Path

import numpy as np
from scipy.constants import c, h, k

import hastings as hs

wavenumber, intensity, error = np.loadtxt(Path(__file__).with_name("firas.csv"), delimiter=",", unpack=True)


def planck(frequency, temperature):
    """In MJy/sr."""
    return 2e20 * h * frequency**3 / c**2 / np.expm1(h * frequency / (k * temperature))


def log_density(temperature, frequency, intensity, error):
    return -0.5 * np.sum(((intensity - planck(frequency, temperature)) / error) ** 2)


args = 100 * c * wavenumber, intensity, error / 1000
init, bounds, names = 10.0, (0, 1000), "temperature"

if __name__ == "__main__":
    run = hs.sample(log_density, init, args, bounds=bounds, names=names, ess=10_000, seed=1)
    print(run)
    found = run.summary()["temperature"]
    print(f"T = {found.mean:.6f} ± {found.sd:.6f} K")
