"""How often did the rate of British coal-mine explosions change? Green's (1995) step function, of unknown size.

The data are Jarrett's (1979) 191 explosions with ten or more deaths, from 1851 to 1962, as R's boot package has them.
"""

import numpy as np
from scipy import special, stats

import hastings as hs
from hastings import params

DAYS = 40_907
GAPS = """
74 157 123 2 124 12 4 10 216 80 12 33 66 232 826 40 12 29 190 97 65 186 23 92 197 431 16 154 95 25 19 78 202 36 110
276 16 88 225 53 17 538 187 34 101 41 139 42 1 250 80 3 324 56 31 96 70 41 93 24 91 143 16 27 144 45 6 208 29 112 43
193 134 420 95 125 34 127 218 2 0 378 36 15 31 215 11 137 4 15 72 96 124 50 120 203 176 55 93 59 315 59 61 1 13 189
345 20 81 286 114 108 188 233 28 22 61 78 99 326 275 54 217 113 32 388 151 361 312 354 307 275 78 17 1205 644 467 871
48 123 456 498 49 131 182 255 194 224 566 462 228 806 517 1643 54 326 1312 348 745 217 120 275 20 66 292 4 368 307 336
19 329 330 312 536 145 75 364 37 19 156 47 129 1630 29 217 7 18 1358 2366 952 632
"""
explosions = np.cumsum(np.array(GAPS.split(), float))


def step_function(p):
    """The edges of its pieces in days, and the rate on each."""
    order = np.argsort(p["steps"]["day"])
    edges = np.concatenate([[0.0], p["steps"]["day"][order], [DAYS]])
    return edges, np.concatenate([[p["first rate"]], p["steps"]["rate"][order]])


def log_density(p, explosions):
    edges, rates = step_function(p)
    lengths, k = np.diff(edges), len(rates) - 1
    poisson = np.sum(np.diff(np.searchsorted(explosions, edges)) * np.log(rates) - rates * lengths)
    # Green spaces the steps as every second of 2k + 1 uniform points. This is that prior, over that of k uniform ones.
    return poisson + special.gammaln(2 * k + 2) - special.gammaln(k + 1) + np.sum(np.log(lengths / DAYS))


rate = stats.expon(scale=1 / 200)
init = {
    "first rate": rate,
    "steps": params.Many({"day": stats.uniform(0, DAYS), "rate": rate}, count=stats.poisson(3), most=30),
}
args = (explosions,)


def yearly_rate(p, year):
    edges, rates = step_function(p)
    return 365.25 * rates[np.searchsorted(edges, (year - 1851) * 365.25) - 1]


if __name__ == "__main__":
    observe = {"a year in 1860": lambda p: yearly_rate(p, 1860), "a year in 1920": lambda p: yearly_rate(p, 1920)}
    run = hs.sample(log_density, init, args, observe=observe, seed=1)
    print(run)
