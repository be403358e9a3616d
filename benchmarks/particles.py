"""The cost of a trial displacement in a Lennard-Jones liquid on one core, beside HOOMD-blue's HPMC.

    python benchmarks/particles.py --hoomd PATH/TO/python

That interpreter needs the CPU build of `hoomd` from conda-forge. Both programs start from the same molten
configuration and take steps of the same size. The time of `hastings` is that of the whole call: set-up,
energy and pressure at every sweep, recounts, g(r) and the verdict. That of HOOMD-blue is its `run` alone.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np

DENSITY, TEMPERATURE, CUTOFF = 0.776, 0.85, 3.0


def lennard_jones(r):
    return 4 * (r**-12 - r**-6)


def hoomd_trial(file, trials):
    """Runs in HOOMD-blue's interpreter. Prints the seconds of a trial and the acceptance rate."""
    import hoomd

    start = np.load(file)
    n, box = len(start["positions"]), start["box"]
    snapshot = hoomd.Snapshot()
    snapshot.configuration.box = [*box, 0, 0, 0]
    snapshot.particles.N, snapshot.particles.types = n, ["A"]
    snapshot.particles.position[:] = start["positions"] - box / 2
    simulation = hoomd.Simulation(device=hoomd.device.CPU(), seed=1)
    simulation.create_state_from_snapshot(snapshot)
    # Its displacement fills a ball and ours a cube: this radius has the same mean square.
    integrator = hoomd.hpmc.integrate.Sphere(default_d=float(start["step"]) * (5 / 3) ** 0.5, kT=TEMPERATURE)
    integrator.shape["A"] = {"diameter": 0}
    potential = hoomd.hpmc.pair.LennardJones()
    potential.params["A", "A"] = {"epsilon": 1, "sigma": 1, "r_cut": CUTOFF}
    integrator.pair_potentials = [potential]
    simulation.operations.integrator = integrator
    simulation.run(1)
    began = time.process_time()
    simulation.run(max(1, trials // (n * integrator.nselect)))
    seconds, (accepted, rejected) = time.process_time() - began, integrator.translate_moves
    print(json.dumps([seconds / (accepted + rejected), accepted / (accepted + rejected)]))


def main():
    import hastings as hs

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--hoomd", metavar="PYTHON", help="an interpreter that can import hoomd")
    parser.add_argument("--quick", action="store_true", help="a smoke test")
    options = parser.parse_args()
    sizes, trials, repeats = ((500, 864), 200_000, 1) if options.quick else ((500, 4000, 32_000), 4_000_000, 3)
    warnings.simplefilter("ignore", hs.ConvergenceWarning)
    built_in, own = hs.particles.LennardJones(CUTOFF), hs.particles.Pair(lennard_jones, CUTOFF, tail=True)
    common = {"temperature": TEMPERATURE, "walkers": 1, "threads": 1, "seed": 1, "progress": False}

    def sample(potential, start, step, sweeps):
        began = time.process_time()
        run = hs.particles.sample(potential, start=start, step=step, warmup=0, sweeps=sweeps, **common)
        return (time.process_time() - began) / (sweeps * start.n), run.acceptance_rate

    def peer(start, step):
        with tempfile.TemporaryDirectory() as folder:
            np.savez(file := Path(folder) / "start.npz", positions=start.positions, box=start.box, step=step)
            command = [options.hoomd, __file__, "--in-hoomd", file, str(trials // 16)]
            return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])

    print(
        f"Density {DENSITY}, temperature {TEMPERATURE}, cutoff {CUTOFF}; CPU time of a trial, the best of {repeats}.\n"
    )
    print("| N | hastings, µs | Own potential, ratio | HOOMD-blue, µs | Speed-up | Acceptance | Bytes / N |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
    costs = {}
    for n in sizes:
        molten = hs.particles.sample(built_in, n=n, density=DENSITY, warmup=300, sweeps=1, **common)
        start, step = molten.configurations[0], molten.step[0]
        sample(own, start, step, 1)
        rounds = [
            [sample(potential, start, step, trials // n) for potential in (built_in, own)]
            + ([peer(start, step)] if options.hoomd else [])
            for _ in range(repeats)
        ]
        (costs[n], rate), (by_hand, _), *others = (min(column) for column in zip(*rounds, strict=True))
        tracemalloc.start()
        sample(built_in, start, step, 2)
        memory = tracemalloc.get_traced_memory()[1] / n
        tracemalloc.stop()
        rates = " / ".join(f"{value:.0%}" for value in [rate, *(other[1] for other in others)])
        versus = f"{others[0][0] * 1e6:.1f} | {others[0][0] / costs[n]:.1f}" if others else "not run |"
        print(
            f"| {n:,} | {costs[n] * 1e6:.2f} | {by_hand / costs[n]:.2f} | {versus} | {rates} | {memory:,.0f} |",
            flush=True,
        )
    print(f"\nA trial at N = {sizes[-1]:,} costs {costs[sizes[-1]] / costs[sizes[-2]]:.2f} times one at {sizes[-2]:,}.")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--in-hoomd"]:
        hoomd_trial(sys.argv[2], int(sys.argv[3]))
    else:
        main()
