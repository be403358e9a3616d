"""What the verdict asks of discrete states: nothing of a value that the target pins, and that the log-density mixes."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hastings.diagnostics.examine import examine
from hastings.diagnostics.problems import WHOLE, Problem
from hastings.diagnostics.ranks import workspace
from hastings.results.coverage import learnt
from hastings.results.draws import Draws

PINNED_SHARE = 0.99
FEWEST_STEPS = 200
"""For each walker. Warm-up has looked for other values, so this is only a check on it."""
PIECES, MOST_ERROR = 16, 0.002
"""The share of other values must be known so well, from at least so many pieces. A few long visits leave it vague."""
OF_MIXING = ("start", "disagree", "scarce", "short")
DECIMALS = 6
"""Of the log-density. One state may have several values that differ by rounding."""


def pinned_integers(run: Draws) -> Iterator[str]:
    """Those that keep one value in nearly all draws, and stay near it in the rest. They have no ESS to judge.

    That is the target's doing only where warm-up says so: it has profiled the integer, or reheated the states.
    """
    if run.record.shape[0] * run.facts.thin < FEWEST_STEPS:
        return
    orderings = {each.name for each in run.layout.variables if each.form == "permutation"} if run.layout else set()
    places = {column for name in orderings for column in run.columns_of(name)}
    reheated, profiled = learnt(run.facts, "pinned"), learnt(run.facts, "profiled") or ()
    for name, value in (dict.fromkeys(profiled) if reheated is None else reheated).items():
        values = run.column(name)
        departures = values - (np.median(values[-1]) if value is None else value)
        squares = departures != 0 if name in places else np.maximum(departures**2, departures != 0)
        pieces = np.array_split(squares, min(-(-PIECES // values.shape[1]), len(values)))
        means = np.concatenate([piece.mean(axis=0) for piece in pieces])
        if means.mean() <= 1 - PINNED_SHARE and means.std() / math.sqrt(len(means)) <= MOST_ERROR:
            yield name


def unmixed_log_density(run: Draws) -> Iterator[Problem]:
    """Every place of a tour mixes as it turns and reverses, even while its length is stuck."""
    several = sum(parameter.kind != "real" for parameter in run.facts.parameters) > 1
    if several and run.record.shape[0] and np.isfinite(run.log_density).all():
        values = np.ascontiguousarray((run.log_density.T - np.median(run.log_density)).round(DECIMALS))
        if np.mean(values == 0) < PINNED_SHARE:
            problems = examine(values, "label", workspace(values.size)).problems
            for problem in [each for each in problems if each.kind in (*OF_MIXING, "constant")][:1]:
                kind = "disagree" if problem.kind == "constant" else problem.kind
                yield replace(problem, kind=kind, detail=f"its log-density: {problem.detail}")


def finite_names(run: Draws) -> frozenset[str]:
    """The quantities that have only so many values. If every parameter is one, so is all that follows from them."""
    bounded, parameters = set(run.facts.extras.get("bounded", ())), run.facts.parameters
    finite = {
        each.name for each in parameters if each.kind == "label" or (each.kind != "real" and each.name in bounded)
    }
    return frozenset([WHOLE, *(each.name for each in run.quantities)] if len(finite) == len(parameters) else finite)
