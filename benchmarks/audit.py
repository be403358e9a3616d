"""The audit's power, its false alarms and its cost.

power   each faulty move on 20 seeds, at the effort that the manual gives for it (2 minutes)
alarms  100 correct moves on 100 seeds each (5 minutes), and the controls and awkward moves on 5 seeds
structured
        correct and faulty moves on structured states, on 20 seeds or SEEDS=n (10 minutes), with each fault's real
        shift: the largest in the log-density or an observed quantity, against a run of its correct twin
cost    a small script with a compiled proposal, with and without the audit (half a minute)

The times are for two cores. The false-alarm bound does not depend on the effort, so the hundred moves get a twentieth
of the default, and no search for modes.
"""

import os
import statistics
import warnings

import numpy as np
from common import header, main, on_every_core, row, script_seconds
from kernels import CONTROLS, FAULTS
from other_faults import OTHER_FAULTS, TWENTY
from sound_moves import AWKWARD, varied
from structured_moves import CORRECT, real_shift
from structured_moves import FAULTY as TWINNED

FAULTY = FAULTS | {f"one of twenty: {name}": case for name, case in TWENTY.items()} | OTHER_FAULTS
VARIED = varied()
CASES = {"faulty": FAULTY, "varied": VARIED, "special": CONTROLS | AWKWARD, "structured": CORRECT}
CASES["structured faults"] = {name: case for name, (case, _) in TWINNED.items()}

SCRIPT = """
import numpy as np
import hastings as hs

step = hs.proposals.Custom(lambda rng, x: x * np.exp(0.5 * rng.normal()), lambda to, given: -np.log(to))
hs.sample(lambda x: 2 * np.log(x) - x, 1.0, bounds=(0, None), move=step, seed=1, audit={})
"""


def audits(job):
    group, name, seeds, options = job
    warnings.simplefilter("ignore")
    return [CASES[group][name].audit(seed, search=False, **options) for seed in seeds]


def run(group, seeds, every, **options):
    """The reports of every ``every``-th case. No two audits share a seed."""
    names = list(CASES[group])[::every]
    jobs = [(group, name, range(k * seeds, (k + 1) * seeds), options) for k, name in enumerate(names)]
    return dict(zip(names, on_every_core(audits, jobs[::-1])[::-1], strict=True))  # the slowest first


def power(quick):
    seeds = 2 if quick else 20
    header("Fault", "Effort", f"Caught, of {seeds}", "Usual cause given")
    for name, reports in run("faulty", seeds, 12 if quick else 1).items():
        causes = [report.findings[0].cause for report in reports if not report.passed]
        row(name, f"{FAULTY[name].effort:g}", len(causes), statistics.mode(causes or [""]))


def alarms(quick):
    header("Correct moves", "Audits", "Failed", "Inconclusive", "p < 0.1", "p < 0.01", "p < 0.001", "Smallest p")
    for group, label, seeds, options in (
        ("varied", "Varied, at an effort of 0.05", 100, {"effort": 0.05}),
        ("special", "Controls and awkward states", 5, {}),
    ):
        by_name = run(group, 1 if quick else seeds, 12 if quick else 1, **options)
        reports = [report for each in by_name.values() for report in each]
        p_values = np.array([report.p_value for report in reports])
        failed = [name for name, each in by_name.items() for report in each if not report.passed]
        counts = [len(reports), len(failed), sum(report.inconclusive for report in reports)]
        counts += [(p_values < level).sum() for level in (0.1, 0.01, 0.001)]
        row(label, *counts, f"{p_values.min():.2g}", *sorted(set(failed)))


def structured(quick):
    seeds, every = (1, 12) if quick else (int(os.environ.get("SEEDS", 20)), 1)
    header("Correct move", f"Failed, of {seeds}", "Passed conclusively", "Size claimed, sd")
    for name, reports in run("structured", seeds, every).items():
        passes = [report for report in reports if report.passed and not report.inconclusive]
        row(name, sum(not report.passed for report in reports), len(passes), claimed(passes))
    print()
    header("Fault", "Real shift, sd", f"Caught, of {seeds}", "Inconclusive", "Size claimed when it passed, sd")
    for name, reports in run("structured faults", seeds, every).items():
        passes = [report for report in reports if report.passed and not report.inconclusive]
        caught, undecided = sum(not report.passed for report in reports), sum(report.inconclusive for report in reports)
        row(name, "{:.2f} ± {:.2f}".format(*real_shift(name)), caught, undecided, claimed(passes))


def claimed(reports):
    """The range of the sizes that the first part claims. That is where each fault is."""
    sizes = [report.checks[0].detectable for report in reports if report.checks[0].detectable is not None]
    return f"{min(sizes):.2f} to {max(sizes):.2f}" if sizes else ""


def cost(quick):
    script_seconds(SCRIPT.format(True))  # fills the caches
    times = [[script_seconds(SCRIPT.format(audit)) for audit in (True, False)] for _ in range(1 if quick else 9)]
    on, off = np.median(times, axis=0)
    header("Small script", "Without the audit", "With it", "Added")
    row("Log-normal step, whole process", f"{off:.2f} s", f"{on:.2f} s", f"{on / off - 1:.0%}")


if __name__ == "__main__":
    main(__doc__, power, alarms, structured, cost)
