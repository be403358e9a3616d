"""How high must a sea wall be? A Gumbel law for the highest tide of each year at Port Pirie, South Australia.

This is a model file too: hastings sample examples/sea_levels.py
"""

import numpy as np
from scipy import stats

import hastings as hs

# Metres, 1923 to 1987. From Coles (2001), An Introduction to Statistical Modeling of Extreme Values, chapter 3.
levels = np.array([
    4.03, 3.83, 3.65, 3.88, 4.01, 4.08, 4.18, 3.80, 4.36, 3.96, 3.98, 4.69, 3.85,
    3.96, 3.85, 3.93, 3.75, 3.63, 3.57, 4.25, 3.97, 4.05, 4.24, 4.22, 3.73, 4.37,
    4.06, 3.71, 3.96, 4.06, 4.55, 3.79, 3.89, 4.11, 3.85, 3.86, 3.86, 4.21, 4.01,
    4.11, 4.24, 3.96, 4.21, 3.74, 3.85, 3.88, 3.66, 4.11, 3.71, 4.18, 3.90, 3.78,
    3.91, 3.72, 4.00, 3.66, 3.62, 4.33, 4.55, 3.75, 4.08, 3.90, 3.88, 3.94, 4.33,
])  # fmt: skip


def log_density(theta):
    location, scale = theta
    return stats.gumbel_r.logpdf(levels, location, scale).sum() - np.log(scale)


def century_level(theta):
    """The level that is passed in one year of a hundred."""
    location, scale = theta
    return location - scale * np.log(-np.log(0.99))


init, bounds, names = [0, 1], [(None, None), (0, None)], ["location", "scale"]

if __name__ == "__main__":
    run = hs.sample(log_density, init, bounds=bounds, names=names, ess=10_000, seed=1)
    run.derive("100-year level", century_level)
    print(run)
    print("Coles's maximum-likelihood fit has location 3.869 ± 0.026 and scale 0.195 ± 0.019.")
