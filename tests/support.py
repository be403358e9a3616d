"""Shared by the tests: the reference data, and comparisons within Monte Carlo error."""

import importlib.util
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"


def reference(name):
    """The path of a reference file. Skips the test where it is absent."""
    if not (DATA / name).exists():
        pytest.skip(f"the reference data ../shared/data/{name} is absent")
    return DATA / name


def reference_module(name):
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, reference(f"{name}.py"))
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def posteriors():
    """The ten reference posteriors, by name."""
    return reference_module("posteriors").MODELS


def hard_cases():
    """Targets on which a sampler can look converged and be wrong, by name."""
    return reference_module("hard").CASES


def assert_mean(values, expected, errors=4.5):
    """``values`` is ``(walkers, draws)``. Walkers are independent, so the spread of their means gives the error."""
    means = np.asarray(values, float).reshape(len(values), -1).mean(axis=1)
    error = means.std(ddof=1) / np.sqrt(len(means))
    assert abs(means.mean() - expected) <= errors * error, f"{means.mean():.6g} ± {error:.2g}, not {expected:.6g}"


def assert_moments(values, mean, variance):
    assert_mean(values, mean)
    assert_mean((values - mean) ** 2, variance)


def assert_autocorrelation_time(values, mean, variance, expected):
    """Each walker's squared error estimates τ variance / draws, to within a bias of about τ / draws."""
    assert_mean((np.mean(values, axis=1) - mean) ** 2 * values.shape[1] / variance, expected)


def assert_acceptance(run, expected, autocorrelation_time=10):
    proposed = sum(part.proposed for part in run.parts)
    error = np.sqrt(expected * (1 - expected) * autocorrelation_time / proposed)
    assert abs(run.acceptance_rate - expected) <= 4.5 * error + 1e-4  # some references have four digits
