"""Models with local updates, above all the Ising example."""

import math
import runpy
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import i0, i1
from support import ROOT, assert_mean

import hastings as hs
from hastings.particles import sample_local

pytestmark = pytest.mark.filterwarnings("ignore::hastings.ConvergenceWarning")
ising = SimpleNamespace(**runpy.run_path(str(ROOT / "examples" / "ising.py")))
SPINS = np.ones((4, 4), int)
SHORT = {"temperature": 2.5, "warmup": 11, "sweeps": 60, "walkers": 3, "seed": 1}


def test_ising_matches_the_enumeration_of_a_small_lattice():
    states = (2 * (np.arange(2**16)[:, None] >> np.arange(16) & 1) - 1).reshape(-1, 4, 4)
    energies = -(states * (np.roll(states, 1, 1) + np.roll(states, 1, 2))).sum(axis=(1, 2))
    weights = np.exp(-energies / 2.5) / np.exp(-energies / 2.5).sum()
    run = ising.sample(4, 2.5, sweeps=10_000, walkers=32, seed=1)
    assert run.compiled and run.converged
    assert_mean(run["energy"], weights @ energies / 16)
    assert_mean(run["magnetisation"], weights @ np.abs(states.mean(axis=(1, 2))))
    assert_mean(run["energy"] == -2, weights[energies == -32].sum())
    value, error = run.heat_capacity
    assert abs(value - (weights @ energies**2 - (weights @ energies) ** 2) / 16 / 2.5**2) < 4.5 * error < 0.02


@pytest.mark.parametrize("temperature", [1.8, 3.0])
def test_ising_matches_onsager_on_a_large_lattice(temperature):
    value, error = ising.sample(64, temperature, sweeps=2000, warmup=300, seed=1).mean("energy")
    assert abs(value - ising.onsager(temperature)) < 4.5 * error < 0.005


def test_vector_sites_with_args_and_starts_of_their_own():
    """Rotors in a field: each has the mean cosine I₁(h/T) / I₀(h/T)."""

    def turn(rng, rotors, site):
        angle = rng.uniform(0, 2 * np.pi)
        return np.array([np.cos(angle), np.sin(angle)])

    run = sample_local(
        turn,
        lambda rotors, site, value, field: field * (rotors[site, 0] - value[0]),
        lambda rng: np.array([turn(rng, None, 0) for _ in range(10)]),
        (1.5,),
        temperature=1,
        energy=lambda rotors, field: -field * rotors[:, 0].sum(),
        site_axes=1,
        **{"sweeps": 1000, "warmup": 50, "walkers": 32, "seed": 1},
    )
    assert run.compiled
    assert run.states.shape == (32, 10, 2)
    assert_mean(run["energy"], -1.5 * i1(1.5) / i0(1.5))


def test_python_chunks_threads_and_resuming_leave_the_draws_alone(tmp_path, monkeypatch):
    def potts(rng, spins, site):
        return 2 * rng.integers(0, 2) - 1

    def opaque(spins, site, value):
        return int(repr(int(ising.difference(spins, site, value))).encode())

    whole = sample_local(potts, ising.difference, SPINS, **SHORT)
    assert whole["energy_change"][:, -1].tolist() == [ising.energy(state) / 16 + 2 for state in whole.states]
    monkeypatch.setattr("hastings.particles.sweeper._CHUNK", 0)
    with pytest.warns(hs.SlowWarning):
        sample_local(potts, opaque, SPINS, **SHORT | {"sweeps": 23}, path=tmp_path)
        slow = sample_local(potts, opaque, SPINS, **SHORT, path=tmp_path)
    assert whole.compiled and not slow.compiled
    assert np.array_equal(slow.draws, whole.draws)
    assert np.array_equal(hs.load(tmp_path).states, whole.states)
    assert slow.acceptance_rate == whole.acceptance_rate


def without_wrapping(spins, site, value):
    return ising.difference(np.pad(spins, 1), (site[0] + 1, site[1] + 1), value)


def in_place(rng, spins, site):
    spins[site] *= -1
    return spins[site]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"difference": lambda *given: ising.difference(*given) / 2}, "gives 4, and energy changes by 8"),
        ({"difference": without_wrapping}, "make them agree"),
        ({"difference": lambda *_: 1.0, "energy": None}, "must be opposite"),
        ({"difference": lambda *_: math.nan}, "difference at site .* is nan"),
        ({"change": in_place}, "edited the state"),
        ({"change": lambda rng, spins, site: rng.random()}, "int64 cannot hold"),
        ({"change": lambda rng, spins, site: -1 if rng.random() < 0.8 else 1}, "not symmetric"),
        ({"init": lambda rng: SPINS, "energy": None}, "need energy="),
        ({"init": 1}, "give an array"),
        ({"temperature": 0}, "temperature is 0"),
        ({"observe": {"energy": np.mean}}, "name other than energy"),
    ],
)
def test_a_faulty_model_is_an_error_that_names_the_cause(changes, message):
    model = {"change": ising.flip, "difference": ising.difference, "init": SPINS, "energy": ising.energy}
    with pytest.raises(hs.HastingsError, match=message):
        sample_local(**model | SHORT | changes)


def test_a_rare_fault_is_caught_in_the_run():
    def difference(heights, site, value):
        return value**2 - heights[site] ** 2 + (0.5 if value == 40 else 0.0)

    def step(rng, heights, site):
        return heights[site] + 2 * rng.integers(0, 2) - 1

    with pytest.raises(hs.HastingsError, match="differences add up"):
        sample_local(step, difference, np.zeros(8, int), temperature=1000, energy=lambda h: h @ h, sweeps=5000, seed=1)


def test_an_exception_in_the_run_reaches_the_caller():
    def step(rng, heights, site):
        return heights[site] + 2 * rng.integers(0, 2) - 1

    def difference(heights, site, value, table):
        return table[abs(value)] - table[abs(heights[site])]

    with pytest.raises(IndexError, match="index 60 is out of bounds"):
        sample_local(step, difference, np.zeros(8, int), (np.zeros(60),), temperature=1, sweeps=20_000, seed=1)


@pytest.mark.filterwarnings("error")
def test_an_observed_array_keeps_its_shape_and_a_constant_element_fails_no_run(tmp_path):
    observe = {"products": lambda s: np.outer(s[:2], s[:3]), "pair": lambda s: (s[0], s[1]), "m": np.mean}
    field = lambda s, site, value: s[site] - value  # noqa: E731
    run = sample_local(
        lambda rng, s, site: -s[site], field, np.ones(6, int), temperature=2.0, observe=observe, seed=1, path=tmp_path
    )
    assert run.converged and run.compiled
    assert run["products"].shape[2:] == (2, 3) and (run["products[1,1]"] == 1).all()
    np.testing.assert_array_equal(run["products"][..., 0, 1], run["pair"].prod(axis=2))
    assert abs((found := run.mean("pair[1]")).value - np.tanh(0.5)) < 4.5 * found.error
    np.testing.assert_array_equal(hs.load(tmp_path)["products"], run["products"])
