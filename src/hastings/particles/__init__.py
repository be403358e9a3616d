"""Statistical physics: particles in the canonical ensemble, models with local updates, and Planck's law."""

from hastings.particles.canonical import Totals, measure, sample
from hastings.particles.configuration import Configuration
from hastings.particles.local import sample_local
from hastings.particles.measured import Measured
from hastings.particles.planck import Spectrum, planck_law, planck_spectrum
from hastings.particles.potentials import HardSpheres, LennardJones, Pair
from hastings.particles.run import LocalRun, ParticleRun, RadialDistribution
from hastings.particles.xyz import read_xyz, write_xyz

__all__ = [
    "Configuration",
    "HardSpheres",
    "LennardJones",
    "LocalRun",
    "Measured",
    "Pair",
    "ParticleRun",
    "RadialDistribution",
    "Spectrum",
    "Totals",
    "measure",
    "planck_law",
    "planck_spectrum",
    "read_xyz",
    "sample",
    "sample_local",
    "write_xyz",
]
