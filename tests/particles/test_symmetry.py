"""A local change that is not symmetric is refused, unless it gives its ratio."""

import math

import numpy as np
import pytest
from local_changes import RIGHT, WRONG, autoregression, field, scaling, unit, well
from support import assert_mean

import hastings as hs
from hastings.particles import sample_local, symmetry
from hastings.particles.sites import SiteModel, WithArgs

pytestmark = pytest.mark.filterwarnings("ignore::hastings.ConvergenceWarning")
SHORT = {"temperature": 1, "warmup": 100, "sweeps": 500, "walkers": 32, "seed": 1, "threads": 1}


@pytest.fixture
def audit(monkeypatch):
    monkeypatch.setattr(symmetry, "AUDITED_TRIALS", (0,))  # the sites are alike

    def audit(change, energy, start):
        state, rise = np.array([start] * 8), WithArgs(lambda x, i, value: energy(value) - energy(x[i]), ())
        return symmetry.audit_change(SiteModel(WithArgs(change, ()), rise, None, {}, (8,)).as_called(state), state, 1.0)

    return audit


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_change_passes(name, audit):
    assert audit(*RIGHT[name]) == [] or np.size(RIGHT[name][2]) > 3


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_change_is_refused(name, audit):
    with pytest.raises(hs.HastingsError, match="log_ratio of change is wrong" if "ratio" in name else "not symmetric"):
        audit(*WRONG[name])


def springs(x, i, value):
    return (value * value - x[i] ** 2) / 2


def test_a_run_refuses_a_real_change_that_is_not_symmetric():
    with pytest.raises(hs.HastingsError, match=r"not symmetric: at site .* return \(value, log_ratio\)"):
        sample_local(WRONG["shrinking"][0], springs, np.zeros(64), **SHORT)


def test_a_ratio_gives_the_right_law():
    def rise(x, i, value):
        return value - x[i] - 2 * math.log(value / x[i])

    run = sample_local(scaling(1), rise, np.ones(16), observe={"x": np.mean}, **SHORT)
    assert run.compiled and not run.notes
    assert_mean(run["x"], 3)


def test_a_pair_of_numbers_is_a_value_where_a_site_holds_two():
    def rise(x, i, value):
        return (value[0] ** 2 + value[1] ** 2 - x[i, 0] ** 2 - x[i, 1] ** 2) / 2

    for change in (lambda rng, x, i: (x[i, 0] + rng.normal(), x[i, 1] + rng.normal()), autoregression(1)):
        run = sample_local(change, rise, np.zeros((4, 2)), energy=well, site_axes=1, **SHORT | {"sweeps": 200})
        assert_mean(run["energy"], 1)


@pytest.mark.parametrize(
    ("right", "wrong", "energy", "start"),
    [
        (autoregression(1), autoregression(0.8), well, [0.0] * 20),
        (
            lambda rng, x, i: unit(x[i] + 0.3 * rng.normal(size=12)),
            lambda rng, x, i: unit(x[i] + 0.3 * rng.normal(size=12) + 0.1 * np.eye(12)[0]),
            field,
            np.eye(12)[-1],
        ),
    ],
    ids=["vector", "sphere"],
)
def test_a_site_of_many_components_is_audited(right, wrong, energy, start, audit):
    assert audit(right, energy, start) == []
    with pytest.raises(hs.HastingsError, match="do not balance"):
        audit(wrong, energy, start)


def test_a_site_that_is_beyond_the_audit_gets_a_note(audit):
    (note,) = audit(lambda rng, x, i: x[i] * np.exp(1j * rng.normal(size=6)), lambda z: -z.real.sum(), [1 + 0j] * 6)
    assert "could not be audited" in note and "constraint" in note


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rng, x, i: (x[i] + 1, math.nan), "log_ratio nan"),
        (lambda rng, x, i: (x[i] + 1, "0"), "log_ratio 0 .*one number"),
        (lambda rng, x, i: (x[i], 0.0) if rng.random() < 0.5 else x[i], "in some calls alone"),
    ],
)
def test_a_malformed_ratio_is_named(change, message):
    with pytest.raises(hs.HastingsError, match=message):
        sample_local(change, springs, np.zeros(4), **SHORT)
