"""The audit's power, its false alarms and its cost.

    python benchmarks/audit.py [power] [alarms] [cost] [--quick]

power   each faulty move on 20 seeds, at the effort that the manual gives for it (2 minutes)
alarms  100 correct moves on 100 seeds each (5 minutes), and the controls and awkward moves on 5 seeds
cost    a small script with a compiled proposal, with and without the audit (half a minute)

With none named, all are run. The times are for two cores. The false-alarm bound does not depend on the effort, so the
hundred moves get a twentieth of the default, and no search for modes; --effort changes that.
"""

import argparse
import multiprocessing
import os
import statistics
import subprocess
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from kernels import CONTROLS, FAULTS
from other_faults import OTHER_FAULTS, TWENTY
from sound_moves import AWKWARD, varied

FAULTY = FAULTS | {f"one of twenty: {name}": case for name, case in TWENTY.items()} | OTHER_FAULTS
VARIED = varied()
CASES = {"faulty": FAULTY, "varied": VARIED, "special": CONTROLS | AWKWARD}

SCRIPT = """
import sys
import numpy as np
import hastings as hs

step = hs.proposals.Custom(lambda rng, x: x * np.exp(0.5 * rng.normal()), lambda to, given: -np.log(to))
hs.sample(lambda x: 2 * np.log(x) - x, 1.0, bounds=(0, None), move=step, seed=1, audit=sys.argv[1] == "on")
"""


def audits(job):
    group, name, seeds, options = job
    warnings.simplefilter("ignore")
    return [CASES[group][name].audit(seed, search=False, **options) for seed in seeds]


def run(group, seeds, every, **options):
    """The reports of every ``every``-th case. No two audits share a seed."""
    names = list(CASES[group])[::every]
    jobs = [(group, name, range(k * seeds, (k + 1) * seeds), options) for k, name in enumerate(names)]
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        return dict(zip(names, list(pool.map(audits, jobs[::-1]))[::-1], strict=True))


def power(quick, _effort):
    seeds = 2 if quick else 20
    print(f"| Fault | Effort | Caught, of {seeds} | Usual cause given |\n|---|---|---|---|")
    for name, reports in run("faulty", seeds, 12 if quick else 1).items():
        causes = [report.findings[0].cause for report in reports if not report.passed]
        print(f"| {name} | {FAULTY[name].effort:g} | {len(causes)} | {statistics.mode(causes or [''])} |")


def alarms(quick, effort):
    print("| Correct moves | Audits | Failed | Inconclusive | p < 0.1 | p < 0.01 | p < 0.001 | Smallest p |")
    print("|---|---|---|---|---|---|---|---|")
    for group, label, seeds, options in (
        ("varied", f"Varied, effort {effort:g}", 100, {"effort": effort}),
        ("special", "Controls and awkward states", 5, {}),
    ):
        by_name = run(group, 1 if quick else seeds, 12 if quick else 1, **options)
        reports = [report for each in by_name.values() for report in each]
        p_values = np.array([report.p_value for report in reports])
        failed = [name for name, each in by_name.items() for report in each if not report.passed]
        counts = [len(reports), len(failed), sum(report.inconclusive for report in reports)]
        counts += [(p_values < level).sum() for level in (0.1, 0.01, 0.001)]
        print(f"| {label} | {' | '.join(map(str, counts))} | {p_values.min():.2g} |", *sorted(set(failed)))


def cost(quick, _effort):
    def seconds(setting):
        began = time.perf_counter()
        subprocess.run([sys.executable, "-c", SCRIPT, setting], check=True)
        return time.perf_counter() - began

    seconds("on")  # fills the caches
    on, off = np.median([(seconds("on"), seconds("off")) for _ in range(1 if quick else 9)], axis=0)
    print("| Small script | Without the audit | With it | Added |\n|---|---|---|---|")
    print(f"| Log-normal step, whole process | {off:.2f} s | {on:.2f} s | {on / off - 1:.0%} |")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (power, alarms, cost)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--quick", action="store_true", help="a few cases, to see that it runs")
    parser.add_argument("--effort", type=float, default=0.05, help="for the hundred correct moves")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()!r}")
    for name in given.parts or parts:
        parts[name](given.quick, given.effort)
        print(flush=True)
