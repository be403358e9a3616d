"""``audit``: walk with the move, find the target's modes, and test every part where the mass is."""

import contextlib
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from hastings import interrupts
from hastings.adaptation.searching import Searcher
from hastings.adaptation.warm_up import Warm, warm_up
from hastings.auditing import exactly, modes, reach
from hastings.auditing.blocks import find_block
from hastings.auditing.examine import Watcher, examine, explored, new_bench
from hastings.auditing.quantities import Observed
from hastings.auditing.report import FALSE_ALARM_RATE, Check, Finding, Report
from hastings.auditing.subject import AuditSubject, Bench, first_subjects
from hastings.auditing.terrain import Terrain, survey
from hastings.engine.crowd import Crowd
from hastings.errors import InputError
from hastings.execution.runner import Local, Runner
from hastings.model.agreement import Disagreement
from hastings.model.compiling import build_model, compare, warn_slow
from hastings.model.density import describe_density
from hastings.model.observables import read_observe
from hastings.moves.binding import bind_call
from hastings.moves.program import Program
from hastings.targets import Target

STEPS = {True: 256, False: 128}
"""Of the walk that finds the mass, by whether all is compiled."""
MOST_EFFORT = 1e5
MOST_SEARCHED = 200
"""The most dimensions in which modes are sought."""


def audit(
    log_density: Callable[..., Any],
    init: Any,
    args: Any = (),
    *,
    move: Any,
    kwargs: Mapping[str, Any] | None = None,
    bounds: Any = None,
    names: str | Sequence[str] | None = None,
    vectorized: bool = False,
    gradient: Callable[..., Any] | bool | None = None,
    observe: Mapping[str, Callable[..., Any]] | None = None,
    seed: int | None = None,
    effort: float = 1.0,
    search: bool = True,
    compile: bool = True,
) -> Report:
    """Test whether ``move`` leaves the target invariant. A correct move fails with a probability of at most 1e-6.

    The other arguments are those of ``sample``.

    Args:
        observe: Functions of the state in which a fault is sought too. The size that the report states holds for them.
        effort: Multiplies the number of pairs that are tested. Four times the effort shows a fault of half the size.
        search: Whether to look for modes that the move misses, which takes thousands of calls of the log-density.
    """
    if isinstance(effort, bool) or not isinstance(effort, numbers.Real) or not 0 < effort <= MOST_EFFORT:
        raise InputError(f"effort must be a number above 0 and at most {MOST_EFFORT:g}, not {effort!r}.")
    if seed is not None and (isinstance(seed, bool) or not isinstance(seed, numbers.Integral) or seed < 0):
        raise InputError(f"seed must be a whole number of at least 0, not {seed!r}.")
    seed = int(np.random.default_rng().integers(2**53) if seed is None else seed)
    program = bind_call(log_density, init, args, kwargs, bounds, names, move, None, seed, gradient, vectorized)
    if isinstance(log_density, Target) and log_density.states and bounds is None and not program.space.listed.any():
        bounds = (0, log_density.states - 1)
        program = bind_call(log_density, init, args, kwargs, bounds, names, move, None, seed, gradient, vectorized)
    site = program.site
    described = describe_density(log_density, site.args, site.kwargs, vectorized, program.space, program.start[0])
    functions = (described.density, *program.functions)
    runner = _checked_runner(program, functions, set() if compile else set(range(len(functions))))
    watcher = Watcher(program.space.dim)
    observed = Observed.of(read_observe(observe, program.space, program.start[0], site.args, site.kwargs), compile)
    bench = new_bench(runner, program, seed, float(effort), lambda *_: interrupts.check(), observed, watcher.observe)

    with interrupts.held(terminate=False), np.errstate(all="ignore"):
        decided = None if vectorized else exactly.decide(bench, log_density, bounds)
        checks, others = ([decided[0]], decided[1]) if decided else _by_statistics(bench, watcher, search)
    findings = (*(check.finding for check in checks if check.finding), *others)
    return Report(tuple(checks), findings, seed, described.calls + bench.trials.ledger.evaluations)


def _checked_runner(program: Program, functions: tuple[Any, ...], in_python: set[int]) -> Runner:
    while True:
        model = build_model(program.space, functions, in_python)
        try:
            compare(model, program.start[:1])
            return Runner(model, Local(model, 1))
        except Disagreement as found:
            warn_slow(found.role, found)
            in_python |= {found.which, *(k for k, compiled in enumerate(model.compiled) if not compiled)}


def _by_statistics(bench: Bench, watcher: Watcher, search: bool) -> tuple[list[Check], list[Finding]]:
    program, trials = bench.program, bench.trials
    crowd, searcher = _crowd(bench, program.start), Searcher(trials, 1.0, bench.rng)
    try:
        warm = warm_up(trials, searcher, program, crowd, STEPS[all(trials.model.compiled)], bench.rng)
    except Exception:
        # A faulty part may be why the walk broke off. If none is, the error is the news.
        checks = []
        with contextlib.suppress(Exception):
            window = crowd.state[None, : bench.space.dim + 1] if watcher.first is None else watcher.first
            subjects = first_subjects(bench)
            checks = examine(subjects, survey(bench, subjects, [window]), bench.effort, FALSE_ALARM_RATE)
        if not any(check.finding for check in checks):
            raise
        return checks, []

    assert watcher.first is not None
    subjects = AuditSubject.all_of(bench, plan := program.plan(warm.tunings), built_in=True)
    first, path, windows = watcher.first, watcher.path, [watcher.first] if warm.remarks.problems else watcher.settled()
    terrain = explored(survey(bench, subjects, windows), subjects, plan, warm.crowd.state)
    others = [*reach.find_gaps(terrain, subjects, windows), *(() if path is None else reach.find_period(program, path))]
    others = others or list(reach.find_stuck(terrain, [first, *windows]))
    if search and not warm.remarks.problems and _searchable(terrain, subjects):
        with contextlib.suppress(Exception):  # the search goes far afield, and the audit stands without it
            missed, windows = _visit_modes(bench, searcher, warm, windows)
            others, terrain = others + missed, survey(bench, subjects, windows)
    checks = examine(subjects, terrain, bench.effort, FALSE_ALARM_RATE)
    return checks, [] if any(check.finding for check in checks) else others


def _crowd(bench: Bench, points: np.ndarray) -> Crowd:
    return bench.trials.crowd_at(points, bench.streams(bench.program.site.walkers))


def _searchable(terrain: Terrain, subjects: list[AuditSubject]) -> bool:
    """The search knows only real coordinates that are free of constraints."""
    if len(terrain.kinds) > MOST_SEARCHED or any(kind.discrete or len(kind.atoms) for kind in terrain.kinds):
        return False
    return all((block := find_block(terrain, subject)) and not len(block.tied) for subject in subjects)


def _visit_modes(
    bench: Bench, searcher: Searcher, warm: Warm, windows: list[np.ndarray]
) -> tuple[list[Finding], list[np.ndarray]]:
    """What the move misses, and windows that cover every mode, even if the start was too far off to reach one."""
    program, trials, dim = bench.program, bench.trials, bench.space.dim
    # Naming the coordinates keeps the search from folding the space, so that a mode's mirror image is listed too.
    found = searcher.find_modes(np.unique(warm.crowd.state[:dim].T, axis=0)[::8], on=tuple(range(dim)))
    plan = program.plan(warm.tunings)
    missed = list(modes.find_missed(bench, found, plan, warm.crowd))
    crowd = _crowd(bench, modes.centres(found))
    behind = np.median(warm.crowd.state[dim]) < crowd.state[dim].min() - dim - 10 * math.sqrt(dim)
    if program.tempered or not (missed or behind):
        return missed, windows
    path = trials.walk(plan, crowd, STEPS[all(trials.model.compiled)], 128)[1]
    return missed, [path[len(path) // 2 :, : dim + 1]]
