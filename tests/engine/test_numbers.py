"""The engine's random bits and elementary functions, against NumPy's and SciPy's."""

import numba
import numpy as np
import pytest
from scipy import stats

from hastings.engine import streams, vmath
from hastings.engine.accept import accepts


@numba.njit
def draw_bits(state, count):
    bits = np.empty((count, state.shape[1]), np.uint64)
    for k, w in np.ndindex(bits.shape):
        bits[k, w] = streams.next_bits(state, w)
    return bits


@numba.njit
def draw_normals(state, out, rows):
    streams.fill_normal(state, out, rows, state.shape[1])


@numba.njit
def elementary(x):
    out = np.empty((4, len(x)))
    for i in range(len(x)):
        out[0, i], out[1, i] = vmath.exp(x[i]), vmath.log(x[i])
        out[2, i], out[3, i] = vmath.cos_sin(x[i])
    return out


@numba.njit
def decide(log_ratio, u, barker):
    return accepts(log_ratio, u, barker)


def test_a_stream_is_numpys_sfc64():
    state = streams.seed_streams(np.random.SeedSequence(7), 3)
    bits = draw_bits(state, 100)
    assert (bits[:, 0] == np.random.SFC64(7).random_raw(100)).all()
    assert len(np.unique(bits)) == bits.size


def test_normals_are_normal_and_independent():
    out = np.empty((4, 200_000))
    draw_normals(streams.seed_streams(np.random.SeedSequence(1), out.shape[1]), out, 4)
    assert stats.kstest(out.ravel(), "norm").pvalue > 1e-5
    for values in (out, out**2):
        assert np.abs(np.corrcoef(values) - np.eye(4)).max() < 4.5 / np.sqrt(out.shape[1])


def test_elementary_functions_are_right_to_rounding():
    rng = np.random.default_rng(0)
    edges = [0.0, -0.0, 1.0, np.inf, -np.inf, np.nan, 5e-324, 1e-310, 709.7, 709.9, -740.0, -746.0, 1e308]
    x = np.concatenate([rng.uniform(-700, 700, 10_000), 10 ** rng.uniform(-300, 300, 10_000), edges])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(elementary(x)[:2], [np.exp(x), np.log(x)], rtol=5e-16, atol=1e-323)
    turns = rng.random(10_000)
    np.testing.assert_allclose(
        elementary(turns)[2:], [np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)], atol=1e-15
    )


@pytest.mark.parametrize("barker", [False, True])
def test_the_accept_rule(barker):
    chance = 0.3 / 1.3 if barker else 0.3
    assert decide(np.log(0.3), chance - 1e-9, barker)
    assert not decide(np.log(0.3), chance + 1e-9, barker)
    assert not decide(np.nan, 1e-16, barker)
    assert not decide(-np.inf, 1e-16, barker)
