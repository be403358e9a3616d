"""Shared by the tests of saved and spread runs."""

import numpy as np
import pytest

import hastings as hs

unconverged = pytest.mark.filterwarnings("ignore::hastings.ConvergenceWarning")


def normal(x, centre=0.0):
    return -0.5 * np.sum((x - centre) ** 2)


def small(log_density=normal, init=(0.5, -0.5), **options):
    """A run of a few hundredths of a second, with a warm-up that tunes."""
    usual = {"move": hs.proposals.Gaussian(), "walkers": 4, "warmup": 12, "draws": 100, "seed": 1, "compile": False}
    return hs.sample(log_density, init, **usual | options)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def assert_same(run, other):
    np.testing.assert_array_equal(
        run.record.columns(0, run.record.shape[1]), other.record.columns(0, other.record.shape[1])
    )
    assert run.parts == other.parts


def assert_prefix(run, whole):
    np.testing.assert_array_equal(run.draws, whole.draws[:, : run.record.shape[0]])
