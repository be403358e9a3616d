"""Local changes, right and wrong. Each is ``(change, the energy of one site, its start)``."""

import math

import numpy as np


def well(x):
    return np.sum(np.abs(x) ** 2) / 2


def gamma(shape):
    return lambda x: x - (shape - 1) * math.log(x) if x > 0 else math.inf


def cosine(x):
    return -np.sum(np.cos(x))


def field(x):
    return -2 * x[-1]


def unit(x):
    return x / math.sqrt(x @ x)


def scaling(power):
    def change(rng, x, i):
        step = rng.normal()
        return x[i] * math.exp(step), power * step

    return change


def autoregression(share):
    def change(rng, x, i):
        value = 0.6 * x[i] + 0.8 * rng.normal(size=x[i].shape)
        return value, share * (well(value) - well(x[i]))

    return change


def in_a_disc(rng, x, i):
    angle = rng.uniform(0, 2 * math.pi)
    return math.sqrt(rng.random()) * np.array([math.cos(angle), math.sin(angle)])


def redrawn(rng, x, i):
    while (value := x[i] + rng.normal()) < 0:
        pass
    return value


def inverted(rng, x, i):
    return (1 / x[i], -2 * math.log(x[i])) if rng.random() < 0.5 else (x[i] + rng.normal(), 0.0)


def mostly_up(rng, x, i):
    return (x[i] + 1, math.log(1 / 3)) if rng.random() < 0.75 else (x[i] - 1, math.log(3))


def along_one_axis(rng, x, i):
    return x[i] + rng.normal() * (np.arange(3) == rng.integers(3))


POLE = [0.0, 0.0, 1.0]
RIGHT = {
    "uniform": (lambda rng, x, i: x[i] + rng.uniform(-1, 1), well, 0.0),
    "float32": (lambda rng, x, i: x[i] + rng.normal(), well, np.float32(0)),
    "tiny steps far out": (lambda rng, x, i: x[i] + 1e-4 * rng.normal(), well, 1e3),
    "cauchy": (lambda rng, x, i: x[i] + rng.standard_cauchy(), well, 0.0),
    "wrapped": (lambda rng, x, i: (x[i] + rng.normal()) % (2 * math.pi), cosine, 0.0),
    "any angle, from outside": (lambda rng, x, i: rng.uniform(0, 2 * math.pi), cosine, -7.0),
    "reflected": (lambda rng, x, i: abs(x[i] + rng.normal()), gamma(1), 1.0),
    "against a wall": (lambda rng, x, i: x[i] + rng.normal(), gamma(0.5), 1.0),
    "flip or step": (lambda rng, x, i: -x[i] if rng.random() < 0.5 else x[i] + rng.normal(), well, 1.0),
    "lazy": (lambda rng, x, i: x[i] + rng.normal() * (rng.random() < 0.2), well, 0.0),
    "two bands": (lambda rng, x, i: rng.uniform(1, 2) * (2 * rng.integers(2) - 1), well, 1.0),
    "mirrored in a neighbour": (lambda rng, x, i: 2 * x[i - 1] - x[i] + rng.normal() * 0.1, well, 0.5),
    "spins as floats": (lambda rng, x, i: 2.0 * rng.integers(2) - 1, well, 0.0),
    "tenths": (lambda rng, x, i: x[i] + 0.1 * (2 * rng.integers(2) - 1), well, 0.0),
    "potts": (lambda rng, x, i: (x[i] + rng.integers(1, 10)) % 10, cosine, 0),
    "complex": (lambda rng, x, i: x[i] * np.exp(1j * rng.normal()), lambda z: -z.real, 1 + 0j),
    "sphere": (lambda rng, x, i: unit(x[i] + 0.5 * rng.normal(size=3)), field, POLE),
    "any direction": (lambda rng, x, i: unit(rng.normal(size=4)), field, [0.0, *POLE]),
    "disc": (in_a_disc, well, [0.0, 0.0]),
    "cube": (lambda rng, x, i: rng.random(3), well, [0.5] * 3),
    "torus": (lambda rng, x, i: (x[i] + rng.normal(size=3)) % (2 * math.pi), cosine, [0.0] * 3),
    "five in a box": (lambda rng, x, i: rng.random(5), well, [0.5] * 5),
    "simplex": (lambda rng, x, i: rng.dirichlet(np.ones(4)), well, [0.25] * 4),
    "one axis": (along_one_axis, well, [0.0] * 3),
    "scaling": (scaling(1), gamma(3), 1.0),
    "scaling over decades": (scaling(1), gamma(0.1), 1.0),
    "autoregression": (autoregression(1), well, 0.0),
    "autoregression in 3": (autoregression(1), well, [0.0] * 3),
    "inverted": (inverted, gamma(2), 1.5),
    "mostly up": (mostly_up, well, 0),
}
WRONG = {
    "shrinking": (lambda rng, x, i: 0.7 * x[i] + rng.uniform(-1, 1), well, 0.0),
    "shrinking a little": (lambda rng, x, i: 0.9 * x[i] + rng.uniform(-1, 1), well, 0.0),
    "shrinking in 3": (lambda rng, x, i: 0.7 * x[i] + rng.uniform(-1, 1, 3), well, [0.0] * 3),
    "shrinking, unequal": (lambda rng, x, i: 0.7 * x[i] + rng.uniform(-1, 1, 2) * [1, 1e-3], well, [0.0] * 2),
    "shrinking, lazy": (lambda rng, x, i: 0.7 * x[i] + rng.uniform(-1, 1) if rng.random() < 0.2 else x[i], well, 0.0),
    "lopsided": (lambda rng, x, i: x[i] + rng.uniform(-0.85, 1), well, 0.0),
    "skewed": (lambda rng, x, i: x[i] + rng.exponential() - 1, well, 0.0),
    "independent": (lambda rng, x, i: rng.normal(), well, 0.0),
    "scaling": (lambda rng, x, i: scaling(1)(rng, x, i)[0], gamma(3), 1.0),
    "width by place": (lambda rng, x, i: x[i] + (0.3 + abs(x[i])) * rng.normal(), well, 0.0),
    "clipped": (lambda rng, x, i: max(x[i] + rng.normal(), 0.0), well, 1.0),
    "redrawn": (redrawn, gamma(1), 1.0),
    "turning": (lambda rng, x, i: (x[i] + rng.uniform(-0.5, 1)) % (2 * math.pi), cosine, 0.0),
    "towards a neighbour": (lambda rng, x, i: x[i - 1] + rng.normal(), well, 0.0),
    "towards the pole": (lambda rng, x, i: unit(x[i] + rng.normal(size=3) + POLE), field, POLE),
    "spins as floats": (lambda rng, x, i: 1.0 if rng.random() < 0.6 else -1.0, well, 1.0),
    "cycle": (lambda rng, x, i: (x[i] + 1) % 3, cosine, 0),
    "ratio inverted": (scaling(-1), gamma(3), 1.0),
    "ratio doubled": (scaling(2), gamma(3), 1.0),
    "ratio halved": (autoregression(0.5), well, 0.0),
    "ratio uncalled for": (lambda rng, x, i: (x[i] + (step := rng.normal()), step / 2), well, 0.0),
}
