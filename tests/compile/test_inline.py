"""A translated function can be called from jitted code."""

import numba
import numpy as np
import pytest
from numba import types

from hastings.compile.call import NotCompiled
from hastings.compile.inline import CallFailed
from hastings.compile.native import translate

SITE = types.UniTuple(types.int64, 2)


def flip(rng, spins, site, field):
    i, j = site
    before = spins[i, j]
    spins[i, j] = rng.choice([-1, 1])
    return field[i] * (spins[i, j] - before), [before > 0, spins.sum()]


@pytest.mark.parametrize("order", ["C", "F"])
def test_it_edits_narrow_arrays_and_draws_as_python_does(order):
    spins, field = np.ones((3, 4), np.int8, order), np.array([0.5, 1.5, 2.5])
    copy, rng, twin = spins.copy(), np.random.default_rng(0), np.random.default_rng(0)
    jitted, data = translate(flip, (numba.typeof(rng), numba.typeof(spins), SITE), (field,))
    for site in np.ndindex(spins.shape):
        change, extra = flip(twin, copy, site, field)
        assert jitted(data, rng, spins, site) == (change, tuple(extra))
    np.testing.assert_array_equal(spins, copy)
    with pytest.raises(CallFailed):
        jitted(data, rng, spins, (0, 4))


def test_a_scalar_function_vectorises_in_the_callers_loop():
    def make(size):
        return lambda r: 4 * ((size / r) ** 12 - (size / r) ** 6) + np.exp(-r)

    jitted, data = translate(make(1.1), (types.float64,))
    again, other_data = translate(make(1.3), (types.float64,))
    assert again is jitted

    @numba.njit
    def fill(data, r, out):
        for k in range(len(r)):
            out[k] = jitted(data, r[k])

    r, out = np.linspace(1, 3, 50), np.empty(50)
    for size, table in ((1.1, data), (1.3, other_data)):
        fill(table, r, out)
        np.testing.assert_allclose(out, make(size)(r), atol=1e-13)
    assert " x double>" in fill.inspect_llvm(fill.signatures[0])


def test_a_function_that_always_raises_is_refused():
    with pytest.raises(NotCompiled, match="always raises"):
        translate(lambda site: site[2], (SITE,))
