"""The energy loop, against published sums and against NumPy on every pair."""

import csv
import math

import numpy as np
import pytest
from scipy.integrate import quad
from support import reference

import hastings as hs
from hastings.particles import Configuration, LennardJones, Pair, cells, measure, read_xyz, structure
from hastings.particles.configuration import lattice, to_fractions
from hastings.particles.potentials import tail_corrections

pytestmark = pytest.mark.filterwarnings("ignore::hastings.ConvergenceWarning")


def pair_distances(configuration):
    x, box = configuration.positions, configuration.box
    first, second = np.triu_indices(len(x), 1)
    apart = x[first] - x[second]
    return np.linalg.norm(apart - box * np.rint(apart / box), axis=1)


def sums(configuration, cutoff):
    r = pair_distances(configuration)
    sixth = r[r < cutoff] ** -6.0
    return np.sum(4 * sixth * (sixth - 1)), np.sum(24 * sixth * (2 * sixth - 1)), len(sixth)


def test_the_configurations_of_nist_match_to_five_figures():
    with reference("nist_lj/configurations.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 8
    for row in rows:
        configuration = read_xyz(reference(f"nist_lj/lj-{row['config']}.xyz"))
        found = measure(LennardJones(float(row["cutoff"])), configuration)
        rounded = [float(f"{value:.5g}") for value in (found.energy, found.virial, found.tail_energy)]
        assert rounded == [float(row[key]) for key in ("U_pair", "W_pair", "U_lrc")]


@pytest.mark.parametrize(
    ("box", "n", "cutoff", "step"),
    [
        ((6, 6, 6), 120, 3, 0.15),  # one cell, and a cutoff of half the box
        ((13, 13, 13), 1500, 2.5, 0.15),
        ((6, 11, 40), 900, 2.5, 1.5),  # steps on both sides of the switch to two searches
        ((60, 60, 60), 700, 3, 30),
        ((45, 30), 800, 2.5, 0.4),
        ((6, 6, 6), 2, 3, 3),
    ],
)
def test_the_running_sums_equal_those_over_every_pair(box, n, cutoff, step):
    sites = np.indices([int(side / 1.05) for side in box]).reshape(len(box), -1).T * 1.05
    start = Configuration(sites[:n], box)  # crowded at one end, so that cells overflow as it spreads
    potential = LennardJones(cutoff, shift=True)
    run = hs.particles.sample(potential, start=start, temperature=3, step=step, warmup=0, sweeps=19, walkers=1, seed=1)
    energy, virial, pairs = sums(run.configurations[0], cutoff)
    energy -= pairs * 4 * (cutoff**-12.0 - cutoff**-6.0)
    assert run.acceptance_rate > 0.02
    assert run["energy"][0, -1] * n == pytest.approx(energy, rel=1e-10, abs=1e-10)
    assert run.log_density[0, -1] == pytest.approx(-energy / 3, rel=1e-10, abs=1e-10)
    assert run["pressure"][0, -1] == pytest.approx((n * 3 + virial / len(box)) / math.prod(box), rel=1e-6)


def test_memory_is_linear_in_the_number_of_particles():
    def per_particle(n, density):
        made = cells.make_cells(n, np.full(3, (n / density) ** (1 / 3)), 3.0)
        return sum(part.nbytes for part in made if isinstance(part, np.ndarray)) / n

    for density in (1e-4, 0.8):
        assert per_particle(1_000_000, density) < 1.2 * per_particle(4000, density) < 200


@pytest.mark.parametrize("dimensions", [2, 3])
def test_tail_corrections_are_the_integrals(dimensions):
    def shell(r):
        return 0.7 / 2 * (2 * np.pi * r if dimensions == 2 else 4 * np.pi * r**2)

    energy = quad(lambda r: shell(r) * (np.exp(-r) - r**-4.5), 2, np.inf)[0]
    virial = quad(lambda r: shell(r) * (r * np.exp(-r) - 4.5 * r**-4.5), 2, np.inf)[0]
    found = tail_corrections(Pair(lambda r: np.exp(-r) - r**-4.5, 2, tail=True), 0.7, dimensions)
    assert found == pytest.approx((energy, 0.7 * virial / dimensions), rel=1e-6)


def test_a_tail_that_diverges_is_refused():
    with pytest.raises(hs.HastingsError, match="faster than r..-3"):
        tail_corrections(Pair(lambda r: r**-3, 2, tail=True), 0.7, 3)


@pytest.mark.parametrize(("n", "dimensions", "expected", "partners"), [(256, 3, 0.57452, 12), (224, 2, 1.0, 6)])
def test_a_perfect_crystal_has_its_known_order(n, dimensions, expected, partners):
    crystal = lattice(n, 1.0, dimensions, solid=True)
    counts = np.zeros(10)
    order, bonds = structure.survey(cells.make_cells(n, crystal.box, 2), to_fractions(crystal), 1.35, 0.31, counts)
    assert (order, bonds) == (pytest.approx(expected, abs=1e-5), n * partners / 2)
    assert counts.tolist() == np.histogram(pair_distances(crystal), 0.31 * np.arange(11))[0].tolist()


@pytest.mark.parametrize("n", [2, 33, 100, 109, 257, 300, 501])
def test_the_lattice_leaves_room_for_any_dense_fluid_of_spheres_or_disks(n):
    assert pair_distances(lattice(n, 0.49 * 6 / np.pi, 3, solid=False)).min() > (1 if n > 100 else 0.9)
    assert pair_distances(lattice(n, 0.7 * 4 / np.pi, 2, solid=False)).min() > (1 if n > 100 else 0.9)
