"""One SFC64 random stream for each walker, held as the columns of a ``(4, walkers)`` array of ``uint64``.

A walker owns its stream, so its draws do not depend on which thread or machine steps it.
"""

import math

import numpy as np

from hastings.engine import vmath
from hastings.jit import helper, inline


def seed_streams(seed: np.random.SeedSequence, walkers: int) -> np.ndarray:
    """Seed as NumPy seeds its SFC64: three words, a counter of 1, and twelve rounds thrown away."""
    a, b, c = seed.generate_state(3 * walkers, np.uint64).reshape(walkers, 3).T
    counter = np.ones(walkers, np.uint64)
    for _ in range(12):
        _, a, b, c, counter = advance.py_func(a, b, c, counter)
    return np.array([a, b, c, counter])


@inline
def advance(a: np.uint64, b: np.uint64, c: np.uint64, counter: np.uint64) -> tuple:
    """Chris Doty-Humphrey's SFC64: the output, then the four words of the next state."""
    bits = a + b + counter
    rotated = (c << np.uint64(24)) | (c >> np.uint64(40))
    return bits, b ^ (b >> np.uint64(11)), c + (c << np.uint64(3)), rotated + bits, counter + np.uint64(1)


@inline
def next_bits(streams: np.ndarray, w: int) -> np.uint64:
    bits, streams[0, w], streams[1, w], streams[2, w], streams[3, w] = advance(
        streams[0, w], streams[1, w], streams[2, w], streams[3, w]
    )
    return bits


@inline
def uniform(streams: np.ndarray, w: int) -> float:
    """A draw from the open interval (0, 1), symmetric about 1/2."""
    return vmath.from_bits((next_bits(streams, w) >> np.uint64(12)) | np.uint64(0x3FF << 52)) - (1.0 - 2.0**-53)


@helper
def normal(streams: np.ndarray, w: int) -> float:
    """One draw, for loops that cannot vectorise."""
    return math.sqrt(-2.0 * vmath.log_positive(uniform(streams, w))) * vmath.cos_sin(uniform(streams, w))[0]


@helper
def fill_uniform(streams: np.ndarray, out: np.ndarray, n: int) -> None:
    for w in range(n):
        out[w] = uniform(streams, w)


@helper
def fill_exponential(streams: np.ndarray, out: np.ndarray, n: int) -> None:
    fill_uniform(streams, out, n)
    for w in range(n):
        out[w] = -vmath.log_positive(out[w])


@helper
def fill_normal(streams: np.ndarray, out: np.ndarray, rows: int, n: int) -> None:
    """Box-Muller, two rows at a time. Where ``rows`` is odd, the row after the last is overwritten too."""
    for row in range(0, rows, 2):
        first, second = out[row], out[row + 1]
        fill_exponential(streams, first, n)
        fill_uniform(streams, second, n)
        for w in range(n):
            radius = math.sqrt(2.0 * first[w])
            cos, sin = vmath.cos_sin(second[w])
            first[w], second[w] = radius * cos, radius * sin
