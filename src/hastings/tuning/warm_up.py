"""The stages of warm-up, in order. Nothing is tuned after them, so the kept chain is a true Markov chain."""

from dataclasses import dataclass, field, replace

import numpy as np

from hastings.backends.runner import Crowd
from hastings.backends.trials import Trials
from hastings.engine.plan import SWAP, Plan
from hastings.moves.parts import DEFAULT
from hastings.moves.program import Program, Tuning
from hastings.tuning.default import tune_default
from hastings.tuning.ladder import build_ladder
from hastings.tuning.scales import HotFit, first_scale
from hastings.tuning.settling import Knobs, settle, turn

MOST_STEPS = 2**16
MOST_CALLS = {True: 4_000_000, False: 400_000}
"""For a move of the user's, by whether the log-density is compiled."""


@dataclass(frozen=True, eq=False)
class Warm:
    crowd: Crowd
    tuning: Tuning
    modes: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    problems: tuple[str, ...] = ()


def warm_up(trials: Trials, program: Program, crowd: Crowd, steps: int | None, rng: np.random.Generator) -> Warm:
    """``steps`` is the user's ``warmup``. The search for modes and the ladder's trial runs come on top of it."""
    with np.errstate(all="ignore"):
        return _stages(trials, program, crowd, steps, rng)


def _stages(trials: Trials, program: Program, crowd: Crowd, steps: int | None, rng: np.random.Generator) -> Warm:
    warm, hot = Warm(crowd, Tuning()), Knobs()
    share = None if steps is None else steps // 2 if program.temperings else steps
    if defaults := [k for k, part in enumerate(program.parts) if part.move is DEFAULT]:
        alone = len(program.parts) == 1
        tuned = tune_default(trials, program, defaults[0], crowd, share if alone or not share else share // 2, rng)
        tuning = Tuning({(k, 0): tuned.fit.pack() for k in defaults})
        warm = Warm(tuned.crowd, tuning, tuned.fit.modes, tuned.problems)
        hot = {(k, 0): HotFit(tuned.fit) for k in defaults}

    state = warm.crowd.state[:, 0]
    scales = {(k, 0): s for k in range(len(program.parts)) if (s := first_scale(trials, program, k, state))}
    knobs: Knobs = {key: scale for key, scale in scales.items() if scale.tunable.given is None}
    if len(defaults) < len(program.parts):
        warm, knobs = _settle(trials, program, warm, knobs, share)
    if not program.temperings or warm.problems:
        return warm
    hot |= {key: knobs.get(key, scale) for key, scale in scales.items() if program.parts[key[0]].tempered}
    tuning, crowd = build_ladder(trials, program, warm.tuning, warm.crowd, hot, rng)
    warm = replace(warm, tuning=tuning, crowd=crowd)
    if steps is None:  # states must travel the whole ladder a few times before the cold rung has the modes' weights
        return _settle(trials, program, _burn(trials, program, warm), {}, None)[0]
    return _settle(trials, program, warm, {}, steps)[0]


def _settle(trials: Trials, program: Program, warm: Warm, knobs: Knobs, until: int | None) -> tuple[Warm, Knobs]:
    """Walk up to step ``until`` or, without one, for as long as the walkers need."""
    trials.stage = "warming up"
    crowd = warm.crowd

    def plan_for(turned: Knobs) -> Plan:
        return program.plan(turn(warm.tuning, turned))

    if until is None:
        calls = crowd.walkers * len(plan_for(knobs).operations)
        most = min(max(MOST_CALLS[trials.model.compiled[0]] // calls, 500), MOST_STEPS)
    else:
        most = until - crowd.step
    problems = warm.problems
    if most > 0 and not problems:
        result = settle(trials, plan_for, crowd, knobs, most, exactly=until is not None)
        crowd, knobs, problems = result.crowd, result.knobs, (result.problem,) if result.problem else ()
    return replace(warm, crowd=crowd, tuning=turn(warm.tuning, knobs), problems=problems), knobs


def _burn(trials: Trials, program: Program, warm: Warm) -> Warm:
    """Step until each walker's replicas have, on average, each made two round trips."""
    trials.stage = "warming up"
    plan, crowd, trips = program.plan(warm.tuning), warm.crowd, 0
    swaps = [k for k, operation in enumerate(plan.operations) if operation.action == SWAP]
    for _ in range(32 if swaps else 0):
        crowd, _, tally = trials.walk(plan, crowd, 16 * plan.replicas, 1)
        trips += sum(plan.tally_of(tally, k)[-1, 1] for k in swaps)
        if trips >= 2 * plan.replicas * crowd.walkers:
            break
    return replace(warm, crowd=crowd)
