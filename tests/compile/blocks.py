"""Calls a compiled block function as the engine does, and holds it to Python's values."""

import warnings

import numpy as np

from hastings.compile.call import BLOCK_FUNCTION, Call, Port
from hastings.compile.native import compile_call
from hastings.compile.python import flatten


def evaluate(native, points, outputs=1, streams=None, second=None):
    """The status, and one row of results for each point."""
    first = np.array(np.reshape(points, (len(points), -1)).T, float, order="C")
    second = first.copy() if second is None else np.array(np.reshape(second, (len(points), -1)).T, float, order="C")
    out = np.full((outputs, len(points)), np.nan)
    addresses = [None if array is None else array.ctypes.data for array in (first, second, out, streams)]
    return BLOCK_FUNCTION(native.address)(*addresses, len(points), len(points), native.data), out.T


def port_for(points):
    points = np.asarray(points)
    return Port(points[0].size, scalar=points.ndim == 1, integer=points.dtype.kind == "i")


def compiled(function, points, *args, outputs=1, **kwargs):
    native = compile_call(Call(function, (port_for(points),), outputs, args=args, kwargs=kwargs))
    return evaluate(native, points, outputs)


def in_python(function, points, *args, **kwargs):
    port = port_for(points)
    with warnings.catch_warnings(action="ignore"):
        return np.array([flatten(function(port.present(np.ravel(point)), *args, **kwargs)) for point in points])


def assert_agrees(function, points, *args, rtol=1e-11, atol=1e-13, **kwargs):
    expected = in_python(function, points, *args, **kwargs)
    status, got = compiled(function, points, *args, outputs=expected.shape[1], **kwargs)
    assert status == 0
    np.testing.assert_allclose(got, expected, rtol=rtol, atol=atol)
