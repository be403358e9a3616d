"""Modes that the move does not travel between. Only an explicit audit pays for this search."""

from collections.abc import Iterator

import numpy as np

from hastings.auditing.reach import unreachable
from hastings.auditing.report import Finding
from hastings.auditing.subject import Bench
from hastings.engine.crowd import Crowd
from hastings.engine.plan import Plan
from hastings.search.modes import Found

STEPS = {True: 4096, False: 1024}
"""A run of ordinary length, by whether all is compiled."""
LEAST_SHARE = 0.005


def shares(found: Found) -> np.ndarray:
    masses = np.exp([peak.log_mass - found.peaks[0].log_mass for peak in found.peaks])
    return masses / masses.sum()


def centres(found: Found) -> np.ndarray:
    """``(modes, dim)``, of those that matter."""
    return found.surface.points(np.array([peak.place for peak in found.peaks]))[shares(found) > LEAST_SHARE]


def find_missed(bench: Bench, found: Found, plan: Plan, crowd: Crowd) -> Iterator[Finding]:
    """Walk on from the user's start, and see whether any walker enters each mode from another."""
    space, places = bench.space, centres(found)
    if len(places) < 2:
        return
    steps = int(STEPS[all(bench.trials.model.compiled)] * max(bench.effort, 1))
    path = bench.trials.walk(plan, crowd, steps, 256)[1][:, : space.dim].swapaxes(1, 2)
    transformed = found.surface.places(path.reshape(-1, space.dim))
    fits = [peak.height - peak.distance2(transformed) / 2 for peak in found.peaks[: len(places)]]
    homes = np.argmax(fits, axis=0).reshape(path.shape[:2])
    entries = np.bincount(homes[1:][homes[1:] != homes[:-1]], minlength=len(places))
    if (entries == 0).any():
        k = min(np.flatnonzero(entries == 0), key=lambda k: (homes == k).sum())
        detail = (
            f"in {steps:,} steps, none of {crowd.walkers} walkers crossed to the mode near "
            f"{space.show_roughly(places[k])}, which holds about "
            f"{shares(found)[k]:.0%} of the mass"
        )
        advice = "Mix in a longer step, or put the move in moves.Tempering."
        yield unreachable(bench.program, list(range(space.dim)), detail, advice)
