"""Compiled code draws what NumPy's ``Generator`` draws from the same stream, and leaves the stream where it would."""

import numba
import numpy as np
import pytest
import scipy.stats
from compile.blocks import evaluate

from hastings.compile.call import Call, Port
from hastings.compile.generator import generator
from hastings.compile.native import compile_call
from hastings.compile.python import flatten
from hastings.engine.streams import seed_streams

POINTS = np.random.default_rng(0).uniform(0.5, 3, (40, 3))
COV = np.array([[2.0, 0.5, 0], [0.5, 1, 0.2], [0, 0.2, 3]])
DRAWS = """
rng.random(), rng.random(3), rng.uniform(-x, x), rng.uniform(size=(2, 2)), rng.normal(x, 0.5), rng.normal(size=x.shape)
rng.standard_normal(len(x)), rng.standard_exponential(), rng.standard_cauchy(), rng.standard_t(x[0]), rng.laplace(0, x)
rng.gumbel(), rng.logistic(x), rng.lognormal(sigma=x), rng.exponential(x[0], 2), rng.rayleigh(), rng.standard_gamma(x)
rng.gamma(x[0], 2), rng.beta(x[0], x[1]), rng.chisquare(3), rng.f(3, x), rng.pareto(x), rng.power(x), rng.weibull(x)
rng.wald(x, 1), rng.vonmises(0, x), rng.triangular(0, x, 4), rng.poisson(9 * x), rng.geometric(x / 3), rng.zipf(1 + x)
rng.negative_binomial(x, 0.5), rng.binomial(100, x / 3), rng.dirichlet(x), rng.multinomial(9, x / x.sum())
rng.integers(3), rng.integers(-1, 2, size=3), rng.integers(2**40), rng.integers(1, 6, endpoint=True), rng.integers(1)
rng.integers(3 * 2**29, size=9), rng.integers(2**31, size=3), rng.integers(int(x[0]) + 1), rng.standard_normal(500)
rng.choice([-1, 1]), rng.choice(5, 2), rng.choice(x, p=x / x.sum()), rng.choice(9, size=4, replace=False)
rng.choice(4, size=(2, 2), p=[0.1, 0.2, 0.3, 0.4]), rng.permutation(5), rng.permutation(x), rng.shuffle(x) or x
rng.multivariate_normal(x, COV), rng.multivariate_normal(x, COV * x[0], 2, method="cholesky")
stats.norm(x, 2).rvs(random_state=rng), stats.gamma.rvs(2, scale=x[0], size=2, random_state=rng)
stats.poisson.rvs(x[0], random_state=rng), stats.invgamma.rvs(3, random_state=rng), stats.t(4).rvs(3, rng)
"""


def numpy_generator(stream):
    bits = np.random.SFC64()
    bits.state = {**bits.state, "state": {"state": stream.copy()}, "has_uint32": 0}
    return np.random.Generator(bits)


@pytest.mark.parametrize("draws", DRAWS.strip().splitlines())
def test_same_draws_as_numpy(draws):
    function = eval(f"lambda rng, x: [{draws}]", {"stats": scipy.stats, "COV": COV})
    streams = seed_streams(np.random.SeedSequence(1), len(POINTS))
    generators = [numpy_generator(stream) for stream in streams.T]
    expected = np.array([flatten(function(rng, x.copy())) for rng, x in zip(generators, POINTS, strict=True)])
    native = compile_call(Call(function, (Port(3),), expected.shape[1], random=True))
    status, got = evaluate(native, POINTS, expected.shape[1], streams)
    assert status == 0
    np.testing.assert_allclose(got, expected, rtol=1e-12)
    np.testing.assert_array_equal(streams.T, [rng.bit_generator.state["state"]["state"] for rng in generators])


def test_a_failure_leaves_its_stream_and_those_after_it_untouched():
    native = compile_call(Call(lambda rng, x: rng.random() + rng.normal(0, x), (Port(1, scalar=True),), random=True))
    streams = seed_streams(np.random.SeedSequence(2), 4)
    before = streams.copy()
    assert evaluate(native, [1.0, 1.0, -1.0, 1.0], streams=streams)[0] == 3
    assert (streams != before).any(axis=0).tolist() == [True, True, False, False]


def test_numba_generator_on_a_stream():
    def draws(rng):
        return rng.integers(0, 10), rng.random(), rng.integers(0, 10), rng.standard_normal()

    jitted, streams = numba.njit(draws), seed_streams(np.random.SeedSequence(3), 3)
    rng = numpy_generator(streams[:, 1])
    assert numba.njit(lambda streams: jitted(generator(streams, 1)))(streams) == draws(rng)
    np.testing.assert_array_equal(streams[:, 1], rng.bit_generator.state["state"]["state"])
