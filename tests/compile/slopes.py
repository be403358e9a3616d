"""Holds a compiled gradient to differences of Python's own function."""

import warnings

import numpy as np

import hastings.compile.gradient.function as public

WEIGHTS = np.random.default_rng(0).uniform(0.5, 1.5, 4096)


def summed(function):
    """A function of several results as one of a single number, to which each element matters."""

    def total(x):
        result = 0.0
        for k, part in enumerate(list(function(x))):
            values = np.ravel(np.asarray(part, float))
            result = result + np.sum(np.where(np.isfinite(values), values, 0.0) * WEIGHTS[k : k + len(values)])
        return result

    return total


def differences(function, point, step):
    """Of fourth order."""

    def across(shift):
        return function(point + shift) - function(point - shift)

    shifts = step * np.eye(point.size).reshape(-1, *point.shape)
    return np.reshape([(8 * across(shift) - across(2 * shift)) / (12 * step) for shift in shifts], point.shape)


def assert_gradient(function, points, *args, rtol=1e-6, steps=(1e-4, 1e-6, 1e-3, 1e-8), **kwargs):
    """Each slope must match at one of the steps: the shorter ones serve near a kink, and the longer against noise."""

    def value(point):
        result = function(np.array(point)[()], *args, **kwargs)
        return np.ravel(result[0] if isinstance(result, tuple) else result)[0]

    points = np.asarray(points, float)
    with warnings.catch_warnings(action="ignore"):
        compiled = public.gradient(function, points[0], args, kwargs=kwargs)
        values, gradients = compiled(points)
        np.testing.assert_allclose(values, [value(point) for point in points], rtol=rtol, atol=1e-10)
        assert np.isfinite(values).any()
        for point, got in zip(points[np.isfinite(values)], gradients[np.isfinite(values)], strict=True):
            wrong, tried = np.ones(point.shape, bool), []
            for step in steps:
                tried.append(differences(value, point, step))
                wrong &= ~(abs(got - tried[-1]) <= rtol * (abs(got) + 0.01 * np.max(abs(got)) + 0.01))
                if not wrong.any():
                    break
            assert np.isfinite(got).all() and not wrong.any(), f"at {point}: {got}, not {tried[0]}"
    for k in range(len(points))[::-3]:
        np.testing.assert_array_equal(compiled(points[k])[1], gradients[k], "it depends on the other walkers")
    return compiled
