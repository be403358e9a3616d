"""What the verdict asks of a run with a set of unknown size. Components have no identity, so none of them is judged."""

import math
from dataclasses import replace

import numpy as np

from hastings.diagnostics.examine import examine
from hastings.diagnostics.problems import Problem
from hastings.diagnostics.ranks import workspace
from hastings.diagnostics.verdict import Verdict
from hastings.results.coverage import learnt
from hastings.results.draws import Draws
from hastings.results.observed import USUAL_SHARE, excused

LOG_DENSITY = "the log-density"
CERTAIN_TRIPS = 300
"""From the priors to the target and back. A count of 1% weight is missed by so many in one run of 20."""
PATIENCE = 1000
"""Draws for each walker, after which a count that has never changed is given up."""
CROWDED_SHARE = 0.01
"""A set that is full so often gets a remark, since its ``most`` then shapes the answer."""


def for_sets(verdict: Verdict, run: Draws) -> Verdict:
    """With the log-density judged too. A count need not change only if the target is shown to pin it.

    Either warm-up forced walkers from it and they all came back, or many round trips of a ladder bring it back from a
    rung where it moves freely.
    """
    if not run.layout or not run.layout.sets:
        return verdict
    values = np.require(run.log_density.T, float, ["C", "W"])
    found = examine(values, "real", workspace(values.size))
    verdict = replace(verdict, examinations=verdict.examinations | {LOG_DENSITY: found})
    verdict = excused(verdict, [LOG_DENSITY], lambda _: values)
    trips, free = run.facts.ladder.round_trips if run.facts.ladder else 0, learnt(run.facts, "free counts") or ()
    pinned = learnt(run.facts, "pinned counts") or ()
    for each in run.layout.sets:
        (name,) = each.column_names
        if each.low == each.high:
            verdict = excused(verdict, [name], run.column)
        elif name in (*free, *pinned) and _is_usual(run.column(name)):
            verdict = excused(verdict, [name], run.column)
            if name not in pinned and trips < CERTAIN_TRIPS:
                detail = f"{name} hardly changes, and to trust that takes {CERTAIN_TRIPS} round trips, not {trips}"
                problem = Problem("ladder", detail, min(4, CERTAIN_TRIPS / max(trips, 1)))
                verdict = replace(verdict, shared=(*verdict.shared, problem))
        elif (own := verdict.examinations.get(name)) and own.problems and own.problems[0].kind == "constant":
            detail = f"{own.problems[0].detail}, and nothing shows that the data rule out other counts"
            stuck = Problem("constant", detail, math.inf if len(values) >= PATIENCE else 4)
            verdict = replace(verdict, examinations=verdict.examinations | {name: replace(own, problems=(stuck,))})
    return verdict


def _is_usual(counts: np.ndarray) -> bool:
    return bool(counts.size and np.mean(counts == np.median(counts)) >= USUAL_SHARE)


def crowded(run: Draws) -> list[str]:
    """A line for each set that is often full."""
    sets = run.layout.sets if run.layout and run.record.shape[0] else ()
    shares = {each: np.mean(run.column(each.column_names[0]) == each.most) for each in sets if each.low < each.most}
    return [
        f"{each.name} has its most components, {each.most}, in {share:.1%} of the draws."
        for each, share in shares.items()
        if share >= CROWDED_SHARE
    ]
