"""Runs of particles: their averages, their verdict, their repeatability and their errors."""

import contextlib
import csv
import math
import random
import signal

import numpy as np
import pytest
from scipy.integrate import quad
from support import assert_mean, reference

import hastings as hs
from hastings.particles import Configuration, HardSpheres, LennardJones, Pair, fluid, sample

pytestmark = pytest.mark.filterwarnings("ignore::hastings.ConvergenceWarning")
SMALL = {"n": 64, "density": 0.4, "temperature": 2.0, "warmup": 45, "sweeps": 70, "walkers": 3, "seed": 5}


def assert_near(found, expected, error=0.0):
    assert abs(found.value - expected) <= 4 * math.hypot(found.error, error), f"{found}, not {expected}"


def lennard_jones(r):
    return 4 * (r**-12 - r**-6)


def square_well(r, depth):
    if r < 1:
        return math.inf
    return -depth if r < 1.5 else 0.0


def ramp(r):
    """A core, a slope, a small step against that slope, and a step at the cutoff."""
    return np.inf if r <= 0.8 else 2.0 - r + (0.4 if r > 1.3 else 0.0)


@pytest.mark.parametrize(("temperature", "density", "sweeps"), [(0.85, 0.776, 5000), (0.9, 0.009, 3000)])
def test_a_liquid_and_a_vapour_match_nist(temperature, density, sweeps):
    with reference("nist_lj/nvt_mc.csv").open() as file:
        states = [{key: float(value) for key, value in row.items()} for row in csv.DictReader(file)]
    (nist,) = (state for state in states if (state["T"], state["rho"]) == (temperature, density))
    state = {"n": 500, "density": density, "temperature": temperature}
    run = sample(LennardJones(cutoff=3.0), **state, sweeps=sweeps, warmup=1000, walkers=2, seed=1)
    assert_near(run.mean("energy"), nist["U"], nist["U_sd"])
    assert_near(run.mean("pressure"), nist["p"], nist["p_sd"])
    assert run.mean("energy").error < 0.005 * abs(nist["U"])
    assert not run.facts.problems


def test_hard_spheres_match_carnahan_starling():
    eta = 0.3
    run = sample(HardSpheres(), n=500, density=6 * eta / np.pi, temperature=1, sweeps=8000, warmup=300, seed=1)
    expected = 6 * eta / np.pi * (1 + eta + eta**2 - eta**3) / (1 - eta) ** 3
    assert run.mean("pressure").value == pytest.approx(expected, rel=0.01)
    assert run.mean("pressure").error < 0.002 * expected
    assert run.converged
    assert run.mean("energy") == run.heat_capacity == (0, 0)
    found = run.radial_distribution
    assert not found.g[found.r < 1].any()
    assert found.g[found.r > 1][0] == pytest.approx((1 - eta / 2) / (1 - eta) ** 3, rel=0.05)


@pytest.mark.parametrize(
    ("potential", "dimensions", "edges"),
    [
        (Pair(square_well, 1.5, (1.2,)), 3, [1, 1.5]),
        (Pair(ramp, 1.7), 2, [0.8, 1.3, 1.7]),
        (LennardJones(1.6, tail=False), 3, [1.6]),
    ],
)
def test_two_particles_follow_their_partition_function(potential, dimensions, edges):
    """Z = V + I with I = ∫(exp(-u/T) - 1), so P = T / V + T / (V + I): no derivative of u is needed."""
    side, temperature = 3.6, 0.8
    volume = side**dimensions

    def integral(power):
        def term(r):
            u = potential(r)
            weight = math.exp(-u / temperature)
            value = weight - 1 if power == 0 else weight and weight * u**power
            return value * (2 * np.pi * r if dimensions == 2 else 4 * np.pi * r**2)

        return quad(term, 0, potential.cutoff, points=edges[:-1] or None)[0]

    z = volume + integral(0)
    state = {"n": 2, "density": 2 / volume, "dimensions": dimensions, "temperature": temperature}
    run = sample(potential, **state, sweeps=30_000, warmup=20, walkers=8, seed=2, threads=1)
    assert run.compiled
    assert ", ".join(map(str, edges)) in run.notes[0]
    assert_near(run.mean("energy"), integral(1) / z / 2)
    assert_near(run.mean("pressure"), temperature / volume + temperature / z)
    assert_near(run.heat_capacity, (integral(2) / z - (integral(1) / z) ** 2) / 2 / temperature**2)
    assert run.mean("pressure").error < 0.015 * run.mean("pressure").value


def test_an_ideal_gas_has_no_structure_within_its_error_bars():
    run = sample(lambda r: 0.0, cutoff=2, n=100, density=1, temperature=2, sweeps=1500, warmup=50, seed=1)
    found = run.radial_distribution
    z = (found.g - 1)[found.r > 0.3] / found.error[found.r > 0.3]
    assert np.abs(z).max() < 4.5
    assert abs(z.std() - 1) < 4 / np.sqrt(2 * len(z))
    assert run.mean("pressure") == pytest.approx((2, 0))
    assert run.converged


@pytest.mark.parametrize("dimensions", [2, 3])
def test_twenty_dilute_particles_level_off_at_one(dimensions):
    options = {"temperature": 2, "sweeps": 80_000, "warmup": 50, "seed": 1, "threads": 1}
    found = sample(HardSpheres(), n=20, density=0.002, dimensions=dimensions, **options).radial_distribution
    far = found.r > 2.5
    error = np.sqrt(np.sum(found.error[far] ** 2)) / far.sum()
    assert abs(found.g[far].mean() - 1) < 4.5 * error < 0.05


def test_a_potential_of_many_steps_has_no_pressure_and_says_so():
    run = sample(lambda r: np.floor(50 * (2 - r)) / 20, cutoff=2, **SMALL)
    assert run.names == ["energy"]
    assert "pressure is not available" in run.notes[0]
    assert run.log_density == pytest.approx(-run["energy"] * 64 / 2.0)


def test_a_potential_written_by_hand_gives_the_draws_of_the_built_in_one():
    own, built_in = sample(Pair(lennard_jones, 2.5, tail=True), **SMALL), sample(LennardJones(2.5), **SMALL)
    assert own.compiled
    assert own.draws == pytest.approx(built_in.draws, abs=1e-5)


def test_units_do_not_matter():
    epsilon, sigma = 1.65e-21, 3.4e-10
    state = SMALL | {"density": 0.4 / sigma**3, "temperature": 2 * epsilon}
    argon = sample(LennardJones(2.5 * sigma, epsilon=epsilon, sigma=sigma), **state)
    assert argon.draws / [epsilon, epsilon / sigma**3] == pytest.approx(
        sample(LennardJones(2.5), **SMALL).draws, abs=1e-5
    )


def test_a_potential_that_cannot_be_compiled_runs_in_python():
    def opaque(r):
        return float(repr(float(lennard_jones(r))))

    options = SMALL | {"n": 20, "density": 0.2, "sweeps": 10, "warmup": 10}
    with pytest.warns(hs.SlowWarning):
        run = sample(opaque, cutoff=2, **options)
    assert not run.compiled
    assert run.draws == pytest.approx(sample(LennardJones(2, tail=False), **options).draws, abs=1e-5)


def test_warm_up_melts_the_lattice_and_the_verdict_reports_one_that_is_left():
    state = {"n": 256, "density": 0.9, "temperature": 0.85, "sweeps": 300, "walkers": 2, "seed": 1}
    melted = sample(LennardJones(), **state, warmup=600)
    assert melted.order.max() < 0.1
    assert melted["energy"].mean() > -6.3
    assert not melted.facts.problems
    solid = sample(LennardJones(), **state, warmup=200, solid=True)
    assert solid["energy"].mean() < -6.5
    assert not solid.facts.problems
    with pytest.warns(hs.ConvergenceWarning):
        unmelted = sample(LennardJones(), **state, warmup=10, start=solid.configurations[0])
    assert "crystalline order in 2 of 2 boxes" in unmelted.problems[0]
    assert "melted" in sample(LennardJones(), **state | {"density": 0.5}, warmup=100, solid=True).problems[0]


def test_the_step_is_tuned_in_warm_up_alone():
    short, long = (sample(LennardJones(2.5), **SMALL | {"warmup": 400, "sweeps": k}) for k in (10, 400))
    assert short.step.tolist() == long.step.tolist()
    assert long.acceptance_rate == pytest.approx(fluid.TARGET_ACCEPTANCE, abs=0.03)
    assert sample(LennardJones(2.5), **SMALL, step=0.25).step.tolist() == [0.25] * 3


def test_walkers_are_independent():
    run = sample(LennardJones(2.5), **SMALL | {"walkers": 32, "warmup": 200, "sweeps": 100})
    centred = run["energy"] - run["energy"].mean()
    assert_mean(centred[::2] * centred[1::2], 0)


def test_draws_do_not_depend_on_threads_or_chunks(monkeypatch):
    first = sample(LennardJones(2.5), **SMALL, threads=2)
    monkeypatch.setattr("hastings.particles.sweeper._CHUNK", 0)
    second = sample(LennardJones(2.5), **SMALL, threads=1)
    assert np.array_equal(first.draws, second.draws)
    assert np.array_equal(first.radial_distribution.g, second.radial_distribution.g)


@pytest.mark.parametrize("stop", [-32, 33])
def test_a_run_that_is_interrupted_resumes_bit_for_bit_and_loads_whole(stop, tmp_path, monkeypatch):
    whole, sweep = sample(LennardJones(2.5), **SMALL), fluid.Fluid.sweep

    def interrupted(self, w, walker, done, out):
        if done == stop and w == 2:
            signal.raise_signal(signal.SIGINT)
        return sweep(self, w, walker, done, out)

    with monkeypatch.context() as patch:
        patch.setattr("hastings.particles.sweeper._CHUNK", 0)
        patch.setattr(fluid.Fluid, "sweep", interrupted)
        with contextlib.suppress(KeyboardInterrupt):
            assert sample(LennardJones(2.5), **SMALL, path=tmp_path, threads=1).facts.interrupted
    resumed, loaded = sample(LennardJones(2.5), **SMALL, path=tmp_path), hs.load(tmp_path)
    for run in (resumed, loaded):
        assert np.array_equal(run.draws, whole.draws)
        assert np.array_equal(run.radial_distribution.error, whole.radial_distribution.error)
        assert np.array_equal(run.configurations[1].positions, whole.configurations[1].positions)
        assert (run.acceptance_rate, run.heat_capacity) == (whole.acceptance_rate, whole.heat_capacity)
    with pytest.raises(hs.HastingsError, match="potential"):
        sample(LennardJones(2.5, epsilon=1.1), **SMALL, path=tmp_path)


def test_the_recount_catches_a_potential_that_is_no_function_of_distance():
    noise = random.Random(1)
    with pytest.warns(hs.SlowWarning), pytest.raises(hs.HastingsError, match="full recount"):
        sample(lambda r: noise.random(), cutoff=1.5, **SMALL | {"warmup": 0})


def test_nan_that_only_the_run_meets_is_an_error():
    with pytest.raises(hs.HastingsError, match="NaN at distance 1.2000"):
        sample(lambda r: np.nan if 1.20002 < r < 1.20009 else 0.0, cutoff=2, **SMALL | {"sweeps": 5000})


OVERLAPPING = Configuration([[0, 0, 0], [4.5, 0, 0], [2, 2, 2]], 5)


@pytest.mark.parametrize(
    ("potential", "changes", "message"),
    [
        (LennardJones(3), {}, "cutoff 3 is beyond half the box, 2.71"),
        (HardSpheres(), {"density": 1.5}, "overlap.*Lower the density"),
        (HardSpheres(), {"n": None, "density": None, "start": OVERLAPPING}, "overlap: they are 0.5"),
        (HardSpheres(), {"start": OVERLAPPING}, "start has n = 3, not 64"),
        (HardSpheres(), {"temperature": 0}, "temperature is 0"),
        (HardSpheres(), {"temperature": -1.5}, "temperature is -1.5"),
        (HardSpheres(), {"temperature": math.nan}, "temperature is nan"),
        (HardSpheres(), {"density": None}, "Give n and density"),
        (HardSpheres(), {"n": 2.5}, "n must be a whole number"),
        (HardSpheres(), {"n": 10**9}, "the limit is 20,000,000"),
        (HardSpheres(), {"walkers": 10**5}, "the limit is 10,000"),
        (HardSpheres(), {"density": 1e-30}, "same unit of length"),
        (HardSpheres(), {"dimensions": 4}, "give 2 or 3"),
        (HardSpheres(), {"solid": True, "n": 100}, "vacancies"),
        (HardSpheres(), {"cutoff": 2}, "its own cutoff"),
        (HardSpheres, {}, "call it"),
        (lennard_jones, {}, "needs a cutoff"),
        (lambda r: np.sqrt(r - 1), {"cutoff": 2}, "returned NaN at distance 0.5"),
        (lambda r: np.exp(14 * (1 - r)) - r**-6, {"cutoff": 2}, "would collapse"),
        (lambda r: None, {"cutoff": 2}, "must return one number"),
    ],
)
def test_bad_input_is_an_error_that_names_the_cause(potential, changes, message):
    with pytest.raises(hs.HastingsError, match=message):
        sample(potential, **SMALL | changes)


def test_an_exception_in_the_potential_reaches_the_caller_with_its_distance():
    with pytest.raises(IndexError) as raised:
        sample(Pair(lambda r, table: table[int(1 / r)], 2, (np.zeros(3),)), **SMALL)
    assert "distance" in raised.value.__notes__[0]


def test_the_plot_shows_the_radial_distribution():
    found = sample(LennardJones(2.5), **SMALL).radial_distribution
    figure = found.plot()
    figure.canvas.draw()
    assert np.array_equal(figure.axes[0].lines[1].get_xydata(), np.column_stack([found.r, found.g]))
