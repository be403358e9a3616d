"""The stages of warm-up, in order. Nothing is tuned after them, so the kept chain is a true Markov chain."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hastings.adaptation.adapter import Adapter, PilotRun, Remarks, Tuning
from hastings.adaptation.ladder import build_ladder, make_round_trips
from hastings.adaptation.reheating import reheat
from hastings.adaptation.schedule import adapt
from hastings.adaptation.searching import Searcher
from hastings.adaptation.trials import Trials
from hastings.adaptation.tunings import Adaptable, Adapters, Tunings
from hastings.engine.crowd import Crowd
from hastings.engine.plan import Plan

EXPLORING_WALKERS = 32
"""An adapter that explores needs a crowd. If the user wants fewer walkers, the rest leave when warm-up ends."""
MOST_CALLS = {True: 4_000_000, False: 400_000}
"""In the windows, by whether the log-density is compiled: seconds of a cheap function either way."""
FEWEST_STEPS, MOST_STEPS = 500, 2**16
"""Bounds on that budget, since a walker settles by its own steps however large or small the crowd is."""


@dataclass(frozen=True, eq=False)
class Warm:
    crowd: Crowd
    tunings: Tunings
    remarks: Remarks


def walkers_needed(moves: Adaptable) -> int:
    return EXPLORING_WALKERS if any(adapter.explores for adapter in moves.adapters.values()) else 1


@np.errstate(all="ignore")
def warm_up(
    trials: Trials,
    searcher: Searcher,
    moves: Adaptable,
    crowd: Crowd,
    steps: int | None,
    rng: np.random.Generator,
    reheating: bool = False,
) -> Warm:
    """``steps`` is the user's ``warmup``. Searches and the ladder's trial runs come on top of it.

    ``reheating`` asks for the search on discrete states.
    """
    until = steps // 2 if steps and moves.tempered else steps  # the other half is for the whole ladder
    crowd, adapters = start_adapters(trials, searcher, moves, crowd, until, rng)
    warm = Warm(crowd, Tunings().taken_from(adapters), _remarks(adapters))
    done_alone = all(adapter.explores and adapter.frozen for adapter in adapters.values())
    if not done_alone and not warm.remarks.problems:
        warm, adapters = _adapt(trials, moves, Warm(crowd, warm.tunings, Remarks()), adapters, until)
    if reheating and steps != 0 and not warm.remarks.problems:
        found = reheat(trials, searcher, moves, warm.crowd, adapters, rng)
        if found.crowd is not warm.crowd:
            adapters = found.adapters
            warm = replace(warm, crowd=found.crowd, tunings=warm.tunings.taken_from(adapters))
            if not found.remarks.problems:
                warm, adapters = _adapt(trials, moves, replace(warm, remarks=Remarks()), adapters, until)
        warm = replace(warm, remarks=warm.remarks + found.remarks)
    if not moves.tempered or warm.remarks.problems:
        return warm
    if len(adapters) == 1 and (own := _own_ladder(trials, searcher, moves, warm, adapters[0], rng)):
        trials.stage = "warming up"
        return own if steps is None else _adapt(trials, moves, own, {}, steps)[0]

    tunings, crowd, problems = build_ladder(trials, moves, warm.tunings, warm.crowd, adapters, rng)
    trials.stage = "warming up"
    if steps is None:
        crowd = make_round_trips(trials, moves.plan(tunings), crowd, len(tunings.betas))
    return _adapt(trials, moves, Warm(crowd, tunings, warm.remarks + Remarks(problems)), {}, steps)[0]


def start_adapters(
    trials: Trials, searcher: Searcher, moves: Adaptable, crowd: Crowd, until: int | None, rng: np.random.Generator
) -> tuple[Crowd, Adapters]:
    """Those that explore go first, so that the rest measure the target where its mass is."""
    adapters: dict[int, Adapter] = dict(moves.adapters)
    if until and len(adapters) > 1:  # the other half is for the parts together
        until //= 2
    for k in sorted(adapters, key=lambda k: not adapters[k].explores):
        steps = None if until is None else max(until - crowd.step, 0)
        pilot = PilotRun(trials, searcher, crowd, steps, rng, partial(_plan_part, moves, k))
        adapters[k] = adapters[k].start(pilot)
        crowd = pilot.crowd
    return crowd, adapters


def _own_ladder(
    trials: Trials, searcher: Searcher, moves: Adaptable, warm: Warm, adapter: Adapter, rng: np.random.Generator
) -> Warm | None:
    trials.stage = "building the ladder"
    pilot = PilotRun(trials, searcher, warm.crowd, None, rng, partial(_plan_part, moves, 0))
    if not (rungs := adapter.ladder(pilot, moves.given_betas, moves.tempers_itself)):
        return None
    tunings = Tunings(betas=tuple(rungs))
    for rung, each in enumerate(rungs.values()):
        tunings = tunings.taken_from({0: each}, rung)
    return Warm(pilot.crowd, tunings, rungs[1.0].remarks)


def _plan_part(moves: Adaptable, k: int, tuning: Tuning) -> Plan:
    return moves.plan_alone([k], Tunings({(k, 0): tuning}))


def _adapt(
    trials: Trials, moves: Adaptable, warm: Warm, adapters: Adapters, until: int | None
) -> tuple[Warm, Adapters]:
    """Walk up to step ``until`` or, without one, for as long as the walkers need. Add the adapters' remarks."""

    def plan_for(adapters: Adapters) -> Plan:
        return moves.plan(warm.tunings.taken_from(adapters))

    trials.stage, crowd, remarks = "warming up", warm.crowd, warm.remarks
    if until is None:
        calls = crowd.walkers * round(plan_for(adapters).calls)
        budget = min(max(MOST_CALLS[trials.model.compiled[0]] // calls, FEWEST_STEPS), MOST_STEPS)
    else:
        budget = until - crowd.step
    if budget > 0:
        outcome = adapt(trials, plan_for, crowd, adapters, budget, exactly=until is not None)
        crowd, adapters, remarks = outcome.crowd, outcome.adapters, remarks + Remarks(outcome.problems)
    return Warm(crowd, warm.tunings.taken_from(adapters), remarks + _remarks(adapters)), adapters


def _remarks(adapters: Adapters) -> Remarks:
    return sum((adapter.remarks for adapter in adapters.values()), Remarks())
