"""Sample particles in the canonical ensemble, or measure one configuration of them."""

import contextlib
import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from hastings.errors import InputError, TooLargeError
from hastings.execution.threads import Threads
from hastings.particles import sweep
from hastings.particles.arguments import positive
from hastings.particles.cells import make_cells
from hastings.particles.configuration import Configuration, lattice, to_fractions
from hastings.particles.evaluator import Overlap, evaluator_for
from hastings.particles.fluid import Fluid
from hastings.particles.potentials import Pair, tail_corrections
from hastings.particles.run import ParticleRun
from hastings.particles.sweeper import BUDGET, lengths
from hastings.particles.xyz import read_xyz
from hastings.sampling.loop import count, drive

MOST_PARTICLES = 20_000_000
"""In all walkers together. Each takes up to 300 bytes."""
WIDEST_BOX = 100_000
"""In cutoffs. Positions are kept to 2⁻³² of the box, which is then 2e-5 of the cutoff."""


def sample(
    potential: Pair | Callable[[float], float],
    *,
    temperature: float,
    n: int | None = None,
    density: float | None = None,
    dimensions: int | None = None,
    cutoff: float | None = None,
    start: Configuration | str | os.PathLike | None = None,
    solid: bool = False,
    step: float | None = None,
    sweeps: int | None = None,
    ess: float | None = None,
    warmup: int | None = None,
    walkers: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    path: str | os.PathLike | None = None,
    progress: bool | None = None,
) -> ParticleRun:
    """Sample exp(-U / temperature) for ``n`` particles at a number ``density`` in a periodic box.

    ``potential`` is ``LennardJones``, ``HardSpheres``, a ``Pair``, or a function of distance with a ``cutoff``.
    ``temperature`` is kT in its unit of energy. ``dimensions`` is 3, or 2. ``start`` is a configuration or an XYZ file;
    left out, it is a lattice that warm-up melts, unless the run is of a ``solid``. ``step`` is the largest
    displacement along an axis, and is tuned in warm-up if left out.

    A sweep is one trial for each particle. After ``warmup`` sweeps (2,000), each of ``sweeps`` more gives a draw of
    ``"energy"`` per particle and ``"pressure"``. There are 4 ``walkers``. The rest is as in ``hastings.sample``.
    """
    potential, temperature = _pair(potential, cutoff), positive("temperature", temperature)
    step = None if step is None else positive("step", step)
    sweeps, warmup, walkers = lengths(sweeps, warmup, walkers)
    first = _start(start, n, density, dimensions, solid, walkers)
    _check_box(potential, first)
    evaluator = evaluator_for(potential)

    def begin(seed: int) -> Fluid:
        try:
            options: dict[str, Any] = {"step": step, "walkers": walkers, "warmup": warmup, "threads": pool}
            return Fluid(seed, evaluator, first, temperature, melt=start is None and not solid, solid=solid, **options)
        except Overlap as overlap:
            full = "4k³" if first.dimensions == 3 else "56, 224 or 418"
            advice = f"Lower the density, or give an n that fills a lattice, such as {full}."
            raise InputError(f"{overlap} {advice if start is None else 'Give a start without overlaps.'}") from None

    with contextlib.closing(Threads(threads if evaluator.compiled else 1)) as pool:
        return drive(
            begin, seed=seed, draws=sweeps, ess=ess, path=path, progress=progress, budget=BUDGET, result=ParticleRun
        )


@dataclass(frozen=True)
class Totals:
    """Sums over the pairs within the cutoff, and the corrections for those beyond it."""

    energy: float
    virial: float
    """-Σ r u'(r), to about seven figures, and without the impulses of any jumps."""
    tail_energy: float
    tail_pressure: float


def measure(potential: Pair, configuration: Configuration) -> Totals:
    """The total energy and virial of one configuration."""
    potential, n = _pair(potential, None), configuration.n
    _check_box(potential, configuration)
    evaluator, sums = evaluator_for(potential), np.zeros(4)
    cells, pairs = make_cells(n, configuration.box, potential.cutoff), sweep.make_pairs(n)
    if failed := sweep.recount(cells, evaluator.field(None), pairs, to_fractions(configuration), sums):
        evaluator.fail(pairs.clipped[:failed])
    energy, pressure = tail_corrections(potential, configuration.density, configuration.dimensions)
    return Totals(float(sums[sweep.ENERGY]), float(sums[sweep.VIRIAL]), n * energy, pressure)


def _pair(potential: Any, cutoff: float | None) -> Pair:
    if isinstance(potential, type) and issubclass(potential, Pair):
        raise InputError(f"The potential is the class {potential.__name__}: call it, as {potential.__name__}(...).")
    if isinstance(potential, Pair):
        if cutoff is not None:
            raise InputError(f"The potential has its own cutoff, {potential.cutoff:g}: leave out cutoff={cutoff!r}.")
        return potential
    if cutoff is None and callable(potential):
        raise InputError("A function of distance needs a cutoff: give Pair(function, cutoff), or cutoff=.")
    return Pair(potential, cast(float, cutoff))


def _start(start: Any, n: Any, density: Any, dimensions: Any, solid: bool, walkers: int) -> Configuration:
    n = count(n, "n", 2)
    density = None if density is None else positive("density", density)
    if dimensions not in (None, 2, 3):
        raise InputError(f"dimensions is {dimensions!r}: give 2 or 3.")
    if isinstance(start, str | os.PathLike):
        start = read_xyz(start, density=density)
    if not isinstance(start, Configuration | None):
        raise InputError(
            f"start is a {type(start).__name__}: give Configuration(positions, box) or an XYZ file's path."
        )
    if start is None and (n is None or density is None):
        raise InputError("Give n and density, or a start.")
    if (total := walkers * (start.n if start else n)) > MOST_PARTICLES:
        raise TooLargeError(f"The walkers hold {total:,} particles, and the limit is {MOST_PARTICLES:,}: give fewer.")
    if start is None:
        return lattice(n, density, int(dimensions or 3), solid)
    for name, given, tolerance in (("n", n, 0), ("density", density, 1e-4), ("dimensions", dimensions, 0)):
        if given is not None and not math.isclose(given, found := getattr(start, name), rel_tol=tolerance):
            raise InputError(f"The start has {name} = {found:.8g}, not {given:.8g}: leave {name} out.")
    return start


def _check_box(potential: Pair, configuration: Configuration) -> None:
    cutoff, box = potential.cutoff, configuration.box
    if cutoff > box.min() / 2 * (1 + 1e-12):
        needed = math.ceil(configuration.density * (2 * cutoff) ** configuration.dimensions)
        raise InputError(
            f"The cutoff {cutoff:g} is beyond half the box, {box.min() / 2:.6g}, so a pair would meet twice: shorten "
            f"it, or enlarge the box (a cube of this density needs n = {needed:,})."
        )
    if box.max() > WIDEST_BOX * cutoff:
        raise InputError(
            f"The box is {box.max() / cutoff:.3g} cutoffs wide, and the limit is {WIDEST_BOX:,}: check that the "
            "density and the potential are in the same unit of length."
        )
