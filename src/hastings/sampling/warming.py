"""From a request's starts to a warm crowd, with the audit looking on."""

import contextlib
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from hastings.adaptation.adapter import Remarks
from hastings.adaptation.searching import Searcher
from hastings.adaptation.trials import Trials
from hastings.adaptation.warm_up import Warm, walkers_needed, warm_up
from hastings.engine.streams import seed_streams
from hastings.execution.jobs import Ledger
from hastings.execution.runner import Runner
from hastings.model.compiling import compare
from hastings.sampling.checking import check_compiled
from hastings.sampling.earlier import warm_from, with_bequest, with_lent_starts
from hastings.sampling.process import Tick
from hastings.sampling.reach import unreachable
from hastings.sampling.request import Request
from hastings.sampling.restarts import with_best_starts

if TYPE_CHECKING:
    from hastings.auditing.guard import Guard

SURVEYED_WALKERS = 64
"""So many show the search where the mass is, and how wide."""


def warm_crowd(
    request: Request, runner: Runner, tick: Tick, journal: dict[str, np.ndarray] | None
) -> tuple[Warm, Ledger]:
    """The end of warm-up, and what it cost."""
    program, guard = request.program, _guard(request, runner, tick)
    trials = Trials(runner, tick, journal, guard.observe if guard else None)
    streams_seed, tuning_seed = np.random.SeedSequence(request.seed).spawn(2)
    compare(runner.model, program.start[:1])
    rng = np.random.default_rng(tuning_seed)
    searcher = Searcher(trials, request.search, rng)
    spent = Ledger(program.site.candidates.calls if program.site.candidates else 0)
    streams = seed_streams(streams_seed, max(request.walkers, walkers_needed(program)))
    short = warm_from(request.earlier, program, searcher, trials, streams, request.warmup, rng)
    if isinstance(short, Warm):
        check_compiled(runner.model, program.plan(short.tunings), short.crowd, short.crowd.state[None], request.seed)
        return replace(short, crowd=short.crowd.first(request.walkers)), spent + trials.ledger
    program = with_lent_starts(with_best_starts(program, trials, searcher), request.earlier, trials, request.walkers)
    crowd = trials.crowd_at(program.start, streams)
    remarks = short + Remarks(tuple(unreachable(trials, program, request.described.states)))

    with guard.explaining_errors(crowd) if guard else contextlib.nullcontext():
        warm = warm_up(trials, searcher, program, crowd, request.warmup, rng, reheating=True)
        warm = with_bequest(warm, program, searcher)
    if guard:
        remarks = guard.conclude(warm) + remarks
    check_compiled(runner.model, program.plan(warm.tunings), warm.crowd, warm.crowd.state[None], request.seed)
    if request.warmup != 0 and not warm.remarks.problems:
        points = warm.crowd.state[: program.space.dim, :SURVEYED_WALKERS].T
        remarks += searcher.survey(points, all(part.move.built_in for part in program.parts))
    cost = spent + trials.ledger + Ledger(guard.evaluations if guard else 0)
    return replace(warm, crowd=warm.crowd.first(request.walkers), remarks=warm.remarks + remarks), cost


def _guard(request: Request, runner: Runner, tick: Tick) -> "Guard | None":
    if not request.audit or all(part.move.built_in for part in request.program.parts):
        return None
    from hastings.auditing.guard import Guard

    return Guard(runner, tick, request.program, request.observables)
