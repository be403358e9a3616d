"""The 20 Lennard-Jones states of the NIST Standard Reference Simulation Website, sampled again.

    python benchmarks/nist.py

N = 500, the potential cut at 3, long-range corrections included. z is the difference in combined standard errors.
"""

import argparse
import csv
import math
import time
import warnings
from pathlib import Path

import hastings as hs

TABLE = Path(__file__).resolve().parents[2] / "shared" / "data" / "nist_lj" / "nvt_mc.csv"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--table", type=Path, default=TABLE, help="NIST's values")
    parser.add_argument("--sweeps", type=int, default=20_000, help="for each of four walkers")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--quick", action="store_true", help="a smoke test")
    options = parser.parse_args()
    with options.table.open() as file:
        states = [{key: float(value) for key, value in row.items()} for row in csv.DictReader(file)]
    states, sweeps, warmup = (states[::5], 300, 200) if options.quick else (states, options.sweeps, 2000)
    warnings.simplefilter("ignore", hs.ConvergenceWarning)

    print(f"4 walkers × {sweeps:,} sweeps after {warmup:,} of warm-up.\n")
    print("| T | Density | Energy | NIST | z | Pressure | NIST | z | Q6 | Verdict |")
    print("|--:|--:|--:|--:|--:|--:|--:|--:|--:|:--|")
    began, scores, problems = time.perf_counter(), [], []
    for number, state in enumerate(states):
        run = hs.particles.sample(
            hs.particles.LennardJones(cutoff=3.0),
            n=500,
            density=state["rho"],
            temperature=state["T"],
            sweeps=sweeps,
            warmup=warmup,
            walkers=4,
            seed=options.seed * 100 + number,
            progress=False,
        )
        cells = [f"{state['T']:.2f}", f"{state['rho']:.3f}"]
        for name, key in (("energy", "U"), ("pressure", "p")):
            found, nist = run.mean(name), hs.particles.Measured(state[key], state[f"{key}_sd"])
            scores.append((found.value - nist.value) / math.hypot(found.error, nist.error))
            cells += [str(found), str(nist), f"{scores[-1]:+.1f}"]
        cells += [f"{run.order.max():.2f}", "converged" if run.converged else "not converged"]
        problems += [f"- T = {cells[0]}, density {cells[1]}: {problem}" for problem in run.problems]
        print(f"| {' | '.join(cells)} |", flush=True)
    within, largest = sum(abs(z) <= 4 for z in scores), max(map(abs, scores))
    print(
        f"\n{within} of {len(scores)} figures are within 4 combined standard errors; the largest |z| is {largest:.1f}."
    )
    print(f"It took {time.perf_counter() - began:.0f} s.", "", *problems, sep="\n")


if __name__ == "__main__":
    main()
