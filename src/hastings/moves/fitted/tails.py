"""Fits the tails: probe for where the fit is thin, refit with the probe's draws among the crowd's, and repeat."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hastings.adaptation.adapter import PilotRun, Tuning
from hastings.adaptation.remarks import Remarks
from hastings.diagnostics.problems import Problem, sentences
from hastings.diagnostics.strata import USUAL_ESS, Stratum, slowest
from hastings.moves.fitted.bulk import MOST_POINTS, Bulk, training_set, walk_window
from hastings.moves.fitted.probe import Probe, release, split

_MOST_REFITS = {True: 8, False: 3}
"""By whether the log-density is compiled. Each refit takes a funnel's neck about five times deeper."""
_COMPILED_AIM, _NECK_AIM = 1e6, 1e5
"""The ESS that the tails are to be good for. In Python it is the usual one, unless there may be a neck: the probe
cannot spread far down one, and so finds too little mass there."""
_PATIENCE = 2
"""So many refits in a row may fail to bring the probe's floors down by ``_PROGRESS``, on average."""
_PROGRESS = 0.5
_PROBE_CYCLES, _STEP_CYCLES = 1e7, 400
"""For one stratum of the first probe, and what a step costs beside its call."""
_NECK_RISE, _NECK_CALLS = 3.0, 2048
"""The log units that suggest a neck, and the fewest calls for one stratum where there may be one."""
_LATER_PROBES = 4
"""They follow a known fault, and are so many times as large."""
_WINDOW = 3
"""The steps of the window before a probe, in those of one stratum."""
_FEWEST_WALKERS, _FEWEST_STEPS, _MOST_WALKERS = 32, 8, 256
_BRIEF_RELEASE, _FULL_RELEASE, _FEWEST_RELEASE = 128, 4096, 64
"""In calls for a walker: enough to tell whether to refit, and how long a run must be. The last is in steps."""
_SHORT_RUN = 2000
"""In ordinary stays. A run takes about so many steps in any case."""
_MOST_STEPS = {True: 1e8, False: 2e6}
"""No run within the usual budget takes more, so a run that needs more fails at once."""
_MOST_SHARE = 0.06
"""Of a training set, that one stratum may have. Below that it has π/q times its mass, which minimises E π/q."""


@dataclass(frozen=True, eq=False)
class Tails:
    bulk: Bulk
    probe: Probe
    strata: list[Stratum]
    """Empty where the fit is nowhere thin."""

    def steps_needed(self, ess: float = USUAL_ESS) -> float:
        """Beyond those of any run."""
        worst = slowest(self.strata, ess)
        return worst.steps if worst and worst.steps > _SHORT_RUN * self.strata[0].stay else 0.0

    def are_slow(self, ess: float) -> bool:
        return bool(self.strata) and (self.steps_needed(ess) > 0 or self.strata[0].stay > _BRIEF_RELEASE)


def _may_have_neck(pilot: PilotRun) -> bool:
    """Whether the search climbed far higher above the walkers than a normal's top is, as it does down a funnel."""
    if (found := pilot.searcher.found) is None or found.surface.space.dim != (dim := pilot.points.shape[1]):
        return False
    heights = pilot.crowd.state[dim] - found.surface.transforms.apply(pilot.points)[1].sum(axis=1)
    return bool(found.surface.highest > heights.max() + dim / 2 + _NECK_RISE)


def _probe_size(pilot: PilotRun, later: bool) -> tuple[int, int]:
    """Walkers and steps."""
    calls = max(_PROBE_CYCLES / (pilot.trials.model.cycles + _STEP_CYCLES), _FEWEST_WALKERS * _FEWEST_STEPS)
    calls = max(calls, _NECK_CALLS * _may_have_neck(pilot)) * (_LATER_PROBES if later else 1)
    walkers = min(_FEWEST_WALKERS * max(round(math.sqrt(calls) / _FEWEST_WALKERS), 1), _MOST_WALKERS)
    return walkers, round(calls / walkers)


def probe_tails(pilot: PilotRun, bulk: Bulk, later: bool = False) -> Tails:
    """From a fresh window, if the fit has changed or calls are cheap. It is long, since a place where the fit ends at
    a cliff is found only by a walker's coming upon it."""
    (walkers, steps), dear = _probe_size(pilot, later), not pilot.trials.model.compiled[0]
    if (later or not dear) and pilot.steps is None:
        calls = max(_WINDOW * walkers * steps, MOST_POINTS // 2)
        bulk = walk_window(pilot, bulk.fit, max(calls // pilot.crowd.walkers, 16))
    probe = split(pilot, bulk.fit, bulk.draws, walkers, steps, frugal=dear)
    return Tails(bulk, probe, release(pilot, bulk.fit, probe, bulk.fit.tuning(), _BRIEF_RELEASE) if probe.thin else [])


def time_stays(pilot: PilotRun, tails: Tails, tuning: Tuning | None = None) -> Tails:
    """In full, where the brief release cut them short, or under another tuning than the fit's own."""
    if not tails.strata or (tuning is None and max(each.stay for each in tails.strata) < _BRIEF_RELEASE):
        return tails
    few = replace(tails.probe, draws=tails.probe.draws[..., :: -(-tails.probe.draws.shape[-1] // _FEWEST_WALKERS)])
    tuning = tuning or tails.bulk.fit.tuning()
    steps = max(round(_FULL_RELEASE / pilot.plan(tuning).calls), _FEWEST_RELEASE)
    return replace(tails, strata=release(pilot, tails.bulk.fit, few, tuning, steps))


def fit_tails(pilot: PilotRun, tails: Tails, most: int | None = None) -> Tails:
    """Returns the last fit, unless that is slow and an earlier one was less so."""
    model, rng, tried = pilot.trials.model, pilot.rng, [tails]
    thin: list[tuple[np.ndarray, np.ndarray]] = []
    lowest, failures = tails.probe.floors.mean(), 0
    aim = _COMPILED_AIM if model.compiled[0] else _NECK_AIM if _may_have_neck(pilot) else USUAL_ESS
    while len(tried) <= (_MOST_REFITS[model.compiled[0]] if most is None else most) and tails.are_slow(aim):
        fit, probe = tails.bulk.fit, tails.probe
        x, judges = training_set(fit, tails.bulk.draws)
        for draws, mass, floor in zip(probe.draws[1:], probe.masses[1:], probe.floors[1:], strict=True):
            points, held_out = training_set(fit, draws)
            some = rng.choice(len(points), round(min(mass * np.exp(floor), _MOST_SHARE) * len(x)))
            thin.append((points[some], held_out[some]))
        points, held_out = map(np.concatenate, zip(*thin, strict=True))
        some = rng.permutation(len(points))[: len(x) // 2]
        x, judges = np.vstack([x, points[some]]), np.append(judges, held_out[some])
        # The probe's draws are worth more than their ESS says, since nothing else shows where they lie.
        fit = fit.with_draws(x, judges, max(tails.bulk.ess, len(x) / 8), model.space, with_terms=True)[0]

        tried.append(tails := probe_tails(pilot, replace(tails.bulk, fit=fit), later=True))
        failures = 0 if tails.probe.floors.mean() < lowest - _PROGRESS else failures + 1
        lowest = min(lowest, tails.probe.floors.mean())
        if failures > _PATIENCE or tails.bulk.rate < tried[0].bulk.rate / 3:
            break
    if tails.are_slow(USUAL_ESS):
        tails = min(tried, key=lambda each: each.probe.floors.mean())
        pilot.crowd = replace(pilot.crowd, state=tails.bulk.state)  # later walkers may stand where that fit is thin
    return tails


def tail_remarks(pilot: PilotRun, tails: Tails) -> Remarks:
    worst = slowest(tails.strata)
    if worst and worst.steps > _MOST_STEPS[pilot.trials.model.compiled[0]]:
        return Remarks(tuple(sentences([("", Problem("unentered", worst.describe(), math.inf))])))
    return Remarks(facts={"strata": [list(each) for each in tails.strata]})
