"""The reference posteriors as PyMC models, for nutpie. Each takes the data of its plain NumPy log-density."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt


def eight_schools(y, se):
    z, mu, tau = pm.Normal("z", shape=8), pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
    pm.Normal("y", mu + tau * z, se, observed=y)


def kidiq(score, iq):
    beta = pm.Flat("beta", shape=2)
    pm.Normal("y", beta[0] + beta[1] * iq, pm.HalfCauchy("sigma", 2.5), observed=score)


def mesquite(y, X):
    pm.Normal("y", X @ pm.Flat("beta", shape=X.shape[1]), pm.HalfFlat("sigma"), observed=y)


nes2000 = mesquite


def arK(y, order=5):
    lags = np.column_stack([y[order - k : len(y) - k] for k in range(1, order + 1)])
    mean = pm.Normal("alpha", 0, 10) + lags @ pm.Normal("beta", 0, 10, shape=order)
    pm.Normal("y", mean, pm.HalfCauchy("sigma", 2.5), observed=y[order:])


def low_dim_gauss_mix(y):
    mu = pm.Normal("mu", 0, 2, shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1])
    sigma, share = pm.HalfNormal("sigma", 2, shape=2), pm.Beta("share", 5, 5)
    pm.NormalMixture("y", pt.stack([share, 1 - share]), mu, sigma, observed=y)


def sblrc(y, X):
    pm.Normal("y", X @ pm.Normal("beta", 0, 10, shape=X.shape[1]), pm.HalfNormal("sigma", 10), observed=y)


def gp_pois_regr(x, counts):
    rho, alpha, z = pm.Gamma("rho", 25, 4), pm.HalfNormal("alpha", 2), pm.Normal("z", shape=len(x))
    covariance = alpha**2 * pt.exp(-0.5 * ((x[:, None] - x) / rho) ** 2) + 1e-10 * np.eye(len(x))
    pm.Poisson("y", pt.exp(pt.linalg.cholesky(covariance) @ z), observed=counts)


def diamonds(y, X):
    mean = X @ pm.Normal("b", shape=X.shape[1]) + pm.StudentT("intercept", 3, mu=8, sigma=10)
    pm.Normal("y", mean, pm.HalfStudentT("sigma", 3, sigma=10), observed=y)


def lotka_volterra(times, y0, y):
    """The same fixed Runge-Kutta steps as the NumPy function takes, and the same start."""
    centre = np.array([1, 0.05, 1, 0.05])
    theta = pm.TruncatedNormal("theta", centre, [0.5, 0.05, 0.5, 0.05], lower=0, initval=centre)
    first, sigma = pm.LogNormal("first", np.log(10), 1, shape=2), pm.LogNormal("sigma", -1, 1, shape=2)

    def step(h, u, v, a, b, c, d):
        def slope(u, v):
            return (a - b * v) * u, (d * u - c) * v

        u1, v1 = slope(u, v)
        u2, v2 = slope(u + h / 2 * u1, v + h / 2 * v1)
        u3, v3 = slope(u + h / 2 * u2, v + h / 2 * v2)
        u4, v4 = slope(u + h * u3, v + h * v3)
        return u + h * (u1 + 2 * u2 + 2 * u3 + u4) / 6, v + h * (v1 + 2 * v2 + 2 * v3 + v4) / 6

    lengths = pt.as_tensor(np.repeat(np.diff(times, prepend=0) / 10, 10))
    path = pytensor.scan(step, lengths, [first[0], first[1]], [theta[j] for j in range(4)], return_updates=False)
    pm.LogNormal("y0", pt.log(first), sigma, observed=y0)
    pm.LogNormal("y", pt.log(pt.stack(path, axis=1)[9::10]), sigma, observed=y)


def build(name, data):
    """Its free variables are in the order of the NumPy function's parameters."""
    with pm.Model() as model:
        globals()[name](*data)
    return model
