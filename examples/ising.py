"""The Ising model on a square lattice, beside Onsager's exact energy."""

import numpy as np
from scipy.special import ellipk

import hastings as hs


def flip(rng, spins, site):
    return -spins[site]


def difference(spins, site, value):
    i, j = site
    rows, columns = spins.shape
    around = spins[i - 1, j] + spins[(i + 1) % rows, j] + spins[i, j - 1] + spins[i, (j + 1) % columns]
    return (spins[site] - value) * around


def energy(spins):
    return -np.sum(spins * (np.roll(spins, 1, axis=0) + np.roll(spins, 1, axis=1)))


def magnetisation(spins):
    return abs(np.mean(spins))


def onsager(temperature):
    """The energy per site of the infinite lattice (Onsager, 1944)."""
    b = 2 / temperature
    modulus = 2 * np.sinh(b) / np.cosh(b) ** 2
    return -(1 + 2 / np.pi * (2 * np.tanh(b) ** 2 - 1) * ellipk(modulus**2)) / np.tanh(b)


def sample(side, temperature, **options):
    spins, observe = np.ones((side, side), int), {"magnetisation": magnetisation}
    return hs.particles.sample_local(
        flip, difference, spins, temperature=temperature, energy=energy, observe=observe, **options
    )


if __name__ == "__main__":
    for temperature in (1.8, 3.0):  # the critical point is at 2.269
        run = sample(48, temperature, warmup=300, seed=1)
        print(f"T = {temperature}: energy {run.mean('energy')}, and Onsager has {onsager(temperature):.5f}")
        print(f"    magnetisation {run.mean('magnetisation')}, heat capacity {run.heat_capacity}")
