"""Fits the tails: probe for where the fit is thin, refit with the probe's draws among the crowd's, and repeat."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hastings.adaptation.adapter import PilotRun, Tuning
from hastings.adaptation.remarks import Remarks
from hastings.adaptation.windows import spread
from hastings.covariance import invert_triangle, triangle
from hastings.diagnostics.problems import Problem, sentences
from hastings.diagnostics.strata import USUAL_ESS, Stratum, slowest
from hastings.moves.fitted.bulk import MOST_POINTS, Bulk, training_set, walk_window
from hastings.moves.fitted.fit import GOOD_RATE
from hastings.moves.fitted.probe import Probe, neck_sections, release, split, with_sections
from hastings.search.necks import Section
from hastings.search.rays import list_names

_MOST_REFITS = {True: 8, False: 3}
"""By whether the log-density is compiled. Each refit takes a funnel's neck about five times deeper."""
_COMPILED_AIM, _NECK_AIM = 1e6, 1e5
"""The ESS that the tails are to be good for. In Python it is the usual one, unless the fit misses a neck, whose depths
one refit usually mends."""
_PATIENCE = 2
"""So many refits in a row may fail to bring the probe's floors down by ``_PROGRESS``, on average."""
_PROGRESS = 0.5
_SPOILT = 0.8
"""In Python, a refit that raises the first floor by more is undone, and the next gets fewer of the probe's draws."""
_PROBE_CYCLES, _STEP_CYCLES = 1e7, 400
"""For one stratum of the first probe, and what a step costs beside its call."""
_POOR_SHARE, _MOST_POOR_CALLS = 0.05, 4096
"""Under a poor fit the probe's walkers are slow. A stratum then gets this share of the fit's calls, up to so many."""
_LATER_PROBES = 4
"""They follow a known fault, and are so many times as large."""
_WINDOW = 3
"""The steps of the window before a probe, in those of one stratum."""
_FEWEST_WALKERS, _FEWEST_STEPS, _MOST_WALKERS = 32, 8, 256
_BRIEF_RELEASE, _FULL_RELEASE, _FEWEST_RELEASE = 128, 4096, 64
"""In calls for a walker: enough to tell whether to refit, and how long a run must be. The last is in steps."""
_SHORT_RUN = 2000
"""In ordinary stays. A run takes about so many steps in any case."""
_THIN_RIDGE, _CURVED_RIDGE, _NORMAL_QUARTILES = 100.0, 4.0, 1.35
"""A ridge is thin if it is so many times as long as wide, and curved if a straight one through the same draws would be
so many times as wide. Both are judged by quartiles, which are so many sd apart."""
_RIDGE_STAY, _RIDGE_STRATA = 64, 3
"""The fit has lost such a ridge if walkers stay so many steps in one of the first so many strata."""
_MOST_STEPS = {True: 1e8, False: 2e6}
"""No run within the usual budget takes more, so a run that needs more fails at once."""

_MOST_SHARE, _SECTION_SHARE = 0.06, 0.02
"""Of a training set, for one stratum or one section. Below that it has π/q times its mass, which minimises E π/q."""


@dataclass(frozen=True, eq=False)
class Tails:
    bulk: Bulk
    probe: Probe
    strata: list[Stratum]
    """Empty where the fit is nowhere thin."""
    sections: list[Section]

    def steps_needed(self, ess: float = USUAL_ESS) -> float:
        """Beyond those of any run."""
        worst = slowest(self.strata, ess)
        return worst.steps if worst and worst.steps > _SHORT_RUN * self.strata[0].stay else 0.0

    def are_slow(self, ess: float) -> bool:
        return bool(self.strata) and (self.steps_needed(ess) > 0 or self.strata[0].stay > _BRIEF_RELEASE)


def _probe_size(pilot: PilotRun, bulk: Bulk, later: bool) -> tuple[int, int]:
    """Walkers and steps."""
    calls = max(_PROBE_CYCLES / (pilot.trials.model.cycles + _STEP_CYCLES), _FEWEST_WALKERS * _FEWEST_STEPS)
    if bulk.rate < GOOD_RATE:
        calls = max(calls, min(_POOR_SHARE * pilot.crowd.step * pilot.crowd.walkers, _MOST_POOR_CALLS))
    calls *= _LATER_PROBES if later else 1
    walkers = min(_FEWEST_WALKERS * max(round(math.sqrt(calls) / _FEWEST_WALKERS), 1), _MOST_WALKERS)
    return walkers, round(calls / walkers)


def probe_tails(pilot: PilotRun, bulk: Bulk, earlier: Tails | None = None) -> Tails:
    """From a fresh window, if the fit has changed or calls are cheap. It is long, since a place where the fit ends at
    a cliff is found only by a walker's coming upon it."""
    (walkers, steps), dear = _probe_size(pilot, bulk, earlier is not None), not pilot.trials.model.compiled[0]
    if (earlier or not dear) and pilot.steps is None:
        calls = max(_WINDOW * walkers * steps, MOST_POINTS // 2)
        bulk = walk_window(pilot, bulk.fit, max(calls // pilot.crowd.walkers, 16))
    probe = split(pilot, bulk.fit, bulk.draws, walkers, steps, frugal=dear)
    sections = neck_sections(pilot, bulk.fit, bulk.draws, bulk.ess, probe.median)
    sections = max(sections, earlier.sections if earlier else [], key=len)
    probe = with_sections(probe, bulk.fit, sections)
    strata = release(pilot, bulk.fit, probe, bulk.fit.tuning(), _BRIEF_RELEASE) if probe.thin else []
    return Tails(bulk, probe, strata, sections)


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
    lowest, failures, most_thin = tails.probe.floors.mean(), 0, 0.5
    aim = _COMPILED_AIM if model.compiled[0] else _NECK_AIM if tails.probe.misses_a_neck else USUAL_ESS
    while len(tried) <= (_MOST_REFITS[model.compiled[0]] if most is None else most) and tails.are_slow(aim):
        fit, probe = tails.bulk.fit, tails.probe
        x, judges = training_set(fit, tails.bulk.draws)
        shares = np.minimum(probe.masses * np.exp(probe.floors), np.where(probe.worths, _SECTION_SHARE, _MOST_SHARE))
        for draws, share in zip(probe.draws[1:], shares[1:], strict=True):
            points, held_out = training_set(fit, draws)
            some = rng.choice(len(points), round(share * len(x)))
            thin.append((points[some], held_out[some]))
        points, held_out = map(np.concatenate, zip(*thin, strict=True))
        some = rng.permutation(len(points))[: int(most_thin * len(x))]
        x, judges = np.vstack([x, points[some]]), np.append(judges, held_out[some])
        # The probe's draws are worth more than their ESS says, since nothing else shows where they lie.
        fit = fit.with_draws(x, judges, max(tails.bulk.ess, len(x) / 8), model.space, with_terms=True)[0]

        tried.append(tails := probe_tails(pilot, replace(tails.bulk, fit=fit), before := tails))
        failures = 0 if tails.probe.floors.mean() < lowest - _PROGRESS else failures + 1
        lowest = min(lowest, tails.probe.floors.mean())
        if not model.compiled[0] and tails.probe.floors[0] > before.probe.floors[0] + _SPOILT:
            tails, thin, most_thin = before, [], most_thin / 3  # a spoilt bulk gives too few good draws to recover
            pilot.crowd = replace(pilot.crowd, state=tails.bulk.state)
        if failures > _PATIENCE or tails.bulk.rate < tried[0].bulk.rate / 3:
            break
    if tails.are_slow(USUAL_ESS):
        tails = min(tried, key=lambda each: each.probe.floors.mean())
        pilot.crowd = replace(pilot.crowd, state=tails.bulk.state)  # later walkers may stand where that fit is thin
    return tails


def _lost_ridge(tails: Tails) -> np.ndarray:
    """The coordinates of a thin curved ridge that the fit follows only in part. Beyond that part it is off by many
    widths, so the probe's walkers cannot get there either, and what they report says nothing of its mass."""
    fit, lost = tails.bulk.fit, np.zeros(tails.bulk.fit.modes.shape[1], bool)
    if any(each.stay > _RIDGE_STAY for each in tails.strata[:_RIDGE_STRATA]):
        component = fit.components[int(fit.weights.argmax())]
        s = component.transforms.apply(fit.folded(tails.bulk.draws)[:, :-1])[0][:, component.order]
        factor = triangle((s - s.mean(axis=0)).T / math.sqrt(len(s)))
        straight = np.diag(factor) * spread(s @ invert_triangle(factor).T)
        width = _NORMAL_QUARTILES * np.exp(component.log_spread)
        lost[component.order] = (spread(s) > _THIN_RIDGE * width) & (straight > _CURVED_RIDGE * width)
    return lost


def tail_remarks(pilot: PilotRun, tails: Tails, helped: bool = False) -> Remarks:
    """The fitted move is ``helped`` if trajectories run beside it."""
    if not helped and (lost := _lost_ridge(tails)).any():
        problem = (
            f"{list_names(pilot.trials.model.space, lost)} may lie on a thin curved ridge or in a funnel that the "
            "fitted move follows only in part, so the walkers may miss the rest. Make the well-measured combination a "
            "parameter of its own, or let the run have a gradient."
        )
        return Remarks((problem,))
    worst = slowest(tails.strata)
    if worst and worst.steps > _MOST_STEPS[pilot.trials.model.compiled[0]]:
        return Remarks(tuple(sentences([("", Problem("unentered", worst.describe(), math.inf))])))
    return Remarks(facts={"strata": [list(each) for each in tails.strata]})
