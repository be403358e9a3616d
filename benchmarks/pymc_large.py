"""The large posteriors as PyMC models, for nutpie, each in the parameters of its plain NumPy log-density."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt


def brownian(times, seen):
    step, noise, path = pm.LogNormal("step", 0, 2), pm.LogNormal("noise", 0, 2), pm.Flat("path", shape=30)
    pm.Potential("walk", pm.logp(pm.Normal.dist(0, step), pt.diff(pt.concatenate([[0.0], path]))).sum())
    pm.Normal("seen", path[times], noise, observed=seen)


def sparse_logistic(X, bad):
    scales, raw = pm.Gamma("scales", 0.5, 0.5, shape=26), pm.Normal("raw", shape=25)
    pm.Bernoulli("bad", logit_p=X @ (scales[0] * scales[1:] * raw), observed=bad)


def accel_gp(y, basis, waves, noise_basis, noise_waves):
    def smooth(basis, waves, size, length, z):
        return basis @ (size * pt.sqrt(np.sqrt(2 * np.pi) * length) * pt.exp(-0.25 * (length * waves) ** 2) * z)

    def shape(name):
        return pm.HalfStudentT(f"{name}_size", 3, sigma=36), pm.InverseGamma(f"{name}_length", 1.124909, 0.0177)

    level, noise_level = pm.StudentT("level", 3, mu=-13, sigma=36), pm.StudentT("noise_level", 3, mu=0, sigma=10)
    of_mean, of_noise, z = shape("mean"), shape("noise"), pm.Normal("z", shape=len(waves) + len(noise_waves))
    log_sd = noise_level + smooth(noise_basis, noise_waves, *of_noise, z[len(waves) :])
    pm.Normal("y", level + smooth(basis, waves, *of_mean, z[: len(waves)]), pt.exp(log_sd), observed=y)


def volatility(returns):
    persistence = pm.Uniform("persistence", -1, 1)
    pm.Potential("prior", pm.logp(pm.Beta.dist(20, 1.5), (persistence + 1) / 2))
    level, size, shocks = pm.Cauchy("level", 0, 5), pm.HalfCauchy("size", 2), pm.Normal("shocks", shape=len(returns))
    first = size * shocks[0] / pt.sqrt(1 - persistence**2)
    rest = pytensor.scan(lambda shock, h, a: a * h + shock, size * shocks[1:], first, persistence, return_updates=False)
    pm.Normal("returns", 0, pt.exp((level + pt.concatenate([first[None], rest])) / 2), observed=returns)


volatility_100 = volatility


def radon(y, floor, county):
    sds, means, count = pm.HalfNormal("sds", shape=3), pm.Normal("means", 0, 10, shape=2), int(county.max()) + 1
    a, b = pm.Normal("a", means[0], sds[1], shape=count), pm.Normal("b", means[1], sds[2], shape=count)
    pm.Normal("y", a[county] + b[county] * floor, sds[0], observed=y)


def item_response(student, question, correct):
    level, ability, hardness = pm.Normal("level", 0.75), pm.Normal("ability", shape=400), pm.Normal("hard", shape=100)
    pm.Bernoulli("correct", logit_p=level + ability[student] - hardness[question], observed=correct)


def build(name, data):
    """Its free variables are in the order of the NumPy function's parameters."""
    with pm.Model() as model:
        globals()[name](*data)
    return model
