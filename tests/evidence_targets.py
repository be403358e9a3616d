"""Targets whose evidences are known exactly, for the tests and the benchmark."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import integrate, special, stats

import hastings as hs
from hastings import params


@dataclass(frozen=True)
class Case:
    function: Callable
    init: object
    exact: float
    args: tuple = ()
    options: dict = field(default_factory=dict)

    def sample(self, **options):
        return hs.sample(self.function, self.init, self.args, **({"evidence": True} | self.options | options))


def _regression(p, design, y):
    return -0.5 * np.sum((y - design @ p["b"]) ** 2) - 0.5 * len(y) * np.log(2 * np.pi)


def regression(dim):
    """Correlated predictors, unit noise, and normal priors with an sd of 3."""
    rng = np.random.default_rng(dim)
    design = rng.normal(size=(30 + dim, dim)) + 0.7 * rng.normal(size=(30 + dim, 1))
    y = design @ rng.normal(size=dim) + rng.normal(size=len(design))
    exact = stats.multivariate_normal(cov=9 * design @ design.T + np.eye(len(y))).logpdf(y)
    return Case(_regression, {"b": params.Real(prior=stats.norm(0, 3), shape=dim)}, exact, (design, y))


def _shells(p, centre):
    near, far = np.sqrt(np.sum((p["x"] - centre) ** 2)), np.sqrt(np.sum((p["x"] + centre) ** 2))
    return np.logaddexp(-50 * (near - 2) ** 2, -50 * (far - 2) ** 2) - np.log(0.1 * np.sqrt(2 * np.pi))


def shells(dim):
    """Two of radius 2 and width 0.1, in a box (Feroz and Hobson, 2008)."""
    area = 2 * np.pi ** (dim / 2) / special.gamma(dim / 2)
    exact = np.log(2 * area * stats.norm(2, 0.1).moment(dim - 1) / 12**dim)
    return Case(_shells, {"x": params.Real(prior=stats.uniform(-6, 12), shape=dim)}, exact, (3.5 * np.eye(dim)[0],))


def _egg_box(p):
    return (2 + np.cos(p["x"][0] / 2) * np.cos(p["x"][1] / 2)) ** 5


def egg_box():
    """Eighteen peaks, of which ten are cut by the edges (Feroz and Hobson, 2008). The midpoint rule is exact here."""
    grid = (np.arange(1000) + 0.5) * np.pi / 100
    exact = special.logsumexp(_egg_box({"x": (grid[:, None], grid)})) - 2 * np.log(len(grid))
    return Case(_egg_box, {"x": params.Real(prior=stats.uniform(0, 10 * np.pi), shape=2)}, exact)


def _funnel(x):
    return -(x[0] ** 2) / 18 - 0.5 * np.sum(x[1:] ** 2) * np.exp(-x[0]) - 0.5 * (len(x) - 1) * x[0]


def funnel(dim):
    """Neal's, without its constant."""
    return Case(_funnel, np.ones(dim), np.log(3) + dim / 2 * np.log(2 * np.pi))


def _student(x):
    return -0.5 * (1.5 + len(x)) * np.log1p(np.sum(x**2) / 1.5)


def heavy_tails(dim):
    """A Student's t with 1.5 degrees of freedom."""
    return Case(_student, np.ones(dim), -stats.multivariate_t(np.zeros(dim), df=1.5).logpdf(np.zeros(dim)))


def _banana(p):
    x = p["x"]
    return -0.5 * (x[0] ** 2 + np.sum(((x[1:] - x[0] ** 2) / 0.3) ** 2))


def banana(dim, **options):
    """In a box so wide that it cuts off under 1e-6 of the mass."""
    exact = dim / 2 * np.log(2 * np.pi) + (dim - 1) * np.log(0.3) - dim * np.log(60)
    return Case(_banana, {"x": params.Real(prior=stats.uniform(-30, 60), shape=dim)}, exact, options=options)


def _two_modes(p):
    x = p["x"]
    return np.logaddexp(-0.5 * np.sum((x + 3) ** 2), len(x) - 0.5 * np.sum(((x - 4) / 0.3) ** 2))


def two_modes(dim, **options):
    """Of unlike widths and masses."""
    exact = dim / 2 * np.log(2 * np.pi) + np.logaddexp(0, dim + dim * np.log(0.3)) - dim * np.log(20)
    return Case(_two_modes, {"x": params.Real(prior=stats.uniform(-10, 20), shape=dim)}, exact, options=options)


CLUSTERED = np.array([-6.3, -5.1, -5.9, 0.4, -0.7, 0.2, 5.2, 6.6])


def _clustered_evidence(y, classes):
    """A sum over every assignment of the data to equally likely classes, whose means have normal priors."""
    labels = np.array(list(itertools.product(range(classes), repeat=len(y))))
    members = labels[:, None] == np.arange(classes)[:, None]
    precision = members.sum(axis=2) + 1 / 25
    each = ((members @ y) ** 2 / precision - np.log(25 * precision)).sum(axis=1) / 2
    return special.logsumexp(each) + stats.norm.logpdf(y).sum() - len(y) * np.log(classes)


def _mixture(p, y):
    each = np.exp(-0.5 * (y[:, None] - p["means"]) ** 2)
    return np.sum(np.log(np.mean(each, axis=1) / np.sqrt(2 * np.pi)))


def relabellings(classes):
    init = {"means": params.Real(prior=stats.norm(0, 5), shape=classes)}
    return Case(_mixture, init, _clustered_evidence(CLUSTERED, classes), (CLUSTERED,))


def _weighted_mixture(p, y):
    return np.sum(np.log(np.exp(-0.5 * (y[:, None] - p["means"]) ** 2) @ p["weights"] / np.sqrt(2 * np.pi)))


def far_classes(classes):
    """Of unequal sizes, and so far apart that one assignment and its relabellings are the whole sum."""
    rng, sizes = np.random.default_rng(0), 8 + 5 * np.arange(classes)
    groups = [rng.normal(14 * (k - (classes - 1) / 2), size=size) for k, size in enumerate(sizes)]
    init = {"weights": params.Simplex(classes), "means": params.Real(prior=stats.norm(0, 20), shape=classes)}
    exact = sum(stats.multivariate_normal(cov=np.eye(len(y)) + 400).logpdf(y) for y in groups)
    exact += special.gammaln(sizes + 1).sum() + special.gammaln(classes) - special.gammaln(sizes.sum() + classes)
    return Case(_weighted_mixture, init, exact + special.gammaln(classes + 1), (np.concatenate(groups),))


def _labelled(p, y):
    return stats.norm.logpdf(y, p["means"][p["labels"]]).sum()


def labels():
    """The same mixture with an integer for each datum's class. Ordered means leave one labelling."""
    means = params.Ordered(3, prior=stats.norm(0, 5))
    init = {"means": means, "labels": params.Integer([0, 0, 0, 1, 1, 1, 2, 2], prior=stats.randint(0, 3))}
    return Case(_labelled, init, _clustered_evidence(CLUSTERED, 3), (CLUSTERED,))


def _every_kind(p, counts):
    total = -0.5 * (p["cut"] - 1) ** 2 + 4 * np.cos(p["angle"] - 0.1) + np.sum(counts * np.log(p["shares"]))
    total += -np.sum(p["rising"]) * p["rate"] + 1.5 * np.log(np.linalg.det(p["matrix"]))
    return total - 2 * p["limited"]


def every_kind():
    """Each real kind, with its own factor in the evidence."""
    counts = np.array([5.0, 1, 0, 9])
    init = {
        "cut": params.Real(prior=stats.norm(0, 2), low=0.5),
        "angle": params.Periodic(0, 2 * np.pi),
        "shares": params.Simplex(4, 2),
        "rising": params.Ordered(3, prior=stats.expon()),
        "matrix": params.Correlation(3),
        "limited": params.Real(1.0, low=0, high=3),
        "rate": params.Fixed(0.5),
    }
    cut = integrate.quad(lambda x: np.exp(-0.5 * (x - 1) ** 2) * stats.norm.pdf(x, 0, 2), 0.5, np.inf)[0]
    shares = special.gammaln(counts + 2).sum() - special.gammaln(counts.sum() + 8) + special.gammaln(8)

    def lkj(eta):  # the log of the integral of det^(eta - 1) over 3 by 3 correlation matrices
        return 2 * special.betaln(0.5, eta + 0.5) + special.betaln(0.5, eta)

    exact = np.log(cut / stats.norm.sf(0.25)) + np.log(special.i0(4)) + shares - 3 * np.log(1.5) + lkj(2.5) - lkj(1)
    return Case(_every_kind, init, exact + np.log(-np.expm1(-6) / 2), (counts,))


def _change_point(p, counts):
    rate = np.where(np.arange(len(counts)) < p["day"], p["rates"][0], p["rates"][1])
    return np.sum(counts * np.log(rate) - rate)


def change_point():
    """A sum over the day, of conjugate integrals over two Poisson rates."""
    counts = np.random.default_rng(0).poisson(np.repeat([4.0, 2.0], 20)).astype(float)
    days, before = np.arange(1, 40), counts.cumsum()[:-1]
    each = sum(
        special.gammaln(total + 2) - (total + 2) * np.log(length + 1)
        for total, length in ((before, days), (counts.sum() - before, 40 - days))
    )
    init = {"day": stats.randint(1, 40), "rates": params.Real(prior=stats.gamma(2), shape=2)}
    return Case(_change_point, init, special.logsumexp(each) - np.log(39), (counts,))


def _caught(p):
    return stats.binom.logpmf(120, p["size"], p["share"])


def population():
    """An integer without an upper limit, whose hundreds of likely values are tied to a real parameter."""
    sizes = np.arange(120, 20_000)
    exact = special.logsumexp(stats.nbinom.logpmf(sizes, 5, 0.01) + stats.betabinom.logpmf(120, sizes, 8, 20))
    return Case(_caught, {"size": stats.nbinom(5, 0.01), "share": stats.beta(8, 20)}, exact)


def _chain(p, coupling):
    return coupling * np.sum(p["spins"][1:] == p["spins"][:-1])


def spin_chain(size, coupling=1.0):
    """Ising's, with open ends and no prior."""
    init = {"spins": params.Integer(low=0, high=1, shape=size)}
    return Case(_chain, init, np.log(2) + (size - 1) * np.logaddexp(0, coupling), (coupling,))


def _inversions(p):
    order = p["order"]
    return -0.7 * np.sum(np.triu(order[:, None] > order))


def mallows(size):
    """A ranking that pays for each pair that is out of order."""
    exact = sum(np.log(np.exp(-0.7 * np.arange(k)).mean()) for k in range(1, size + 1))
    return Case(_inversions, {"order": params.Permutation(size)}, exact)


def _hierarchy(x):
    return -2 * x[0] ** 2 - 0.5 * np.sum(x[1:] ** 2) * np.exp(-x[0]) - 0.5 * (len(x) - 1) * x[0]


def hierarchy(dim):
    """A mild funnel in many dimensions, which no normal law fits."""
    return Case(_hierarchy, np.ones(dim), np.log(0.5) + dim / 2 * np.log(2 * np.pi))
