"""What a crowd's run says of itself: its facts, and the identity by which a saved run is recognised."""

import hashlib
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hastings.backends.machine import Ledger
from hastings.engine.plan import SWAP, Plan
from hastings.moves.parts import DEFAULT, describe
from hastings.results.facts import Facts, Ladder, Mode, Parameter, Part
from hastings.space import Space
from hastings.tuning.warm_up import Warm

if TYPE_CHECKING:
    from hastings.sampling.crowd import Request


def identity(request: "Request") -> dict[str, Any]:
    program, space = request.program, request.program.space
    return {
        "dimension": space.dim,
        "names": list(space.names),
        "bounds": repr(space.limits.tolist()),
        "init": hashlib.sha256(program.start.tobytes()).hexdigest(),
        "move": describe(program.move),
        "walkers": request.walkers,
        "warmup": request.warmup,
        "thin": request.thin,
    }


def _parameters(space: Space) -> tuple[Parameter, ...]:
    if space.labels:
        return (Parameter(space.names[0], "label", space.labels),)
    kinds: Any = np.select([space.integer, space.discrete], ["integer", "lattice"], "real").tolist()
    return tuple(Parameter(name, kind) for name, kind in zip(space.names, kinds, strict=True))


def before_draws(request: "Request", compiled: bool, warmup: Ledger, sampling: Ledger) -> Facts:
    space = request.program.space
    total, notes = sampling + warmup, list(request.described.notes)
    if total.nans:
        notes.append(
            f"The log-density was NaN at {total.nans:,} candidates ({sampling.nans:,} after warm-up), such as "
            f"{total.nan_example}. They were rejected. If those points lie outside the support, say so with bounds."
        )
    if total.forgiven:
        notes.append(
            f"The log-density raised an error at {total.forgiven:,} points in warm-up, which counted as -inf: "
            f"{total.forgiven_example}."
        )
    return Facts(
        _parameters(space),
        request.seed,
        compiled,
        scalar=space.scalar,
        blob_shapes=request.described.blob_shapes,
        thin=request.thin,
        evaluations=total.evaluations,
        warmup_evaluations=warmup.evaluations,
        move=describe(request.program.move),
        notes=tuple(notes),
        extras={**request.extras, "bounded": [space.names[j] for j in np.flatnonzero(space.high - space.low < np.inf)]},
    )


def with_tally(facts: Facts, request: "Request", warm: Warm, plan: Plan, tally: np.ndarray) -> Facts:
    """Add what each part did on the cold rung, the modes' weights and the ladder's swaps."""
    parts, visits, swaps = [], np.zeros(len(warm.modes)), np.zeros((plan.replicas, 2), int)
    for k, operation in enumerate(plan.operations):
        mine = plan.tally_of(tally, k)
        if operation.action == SWAP:
            swaps += mine
        elif operation.offer and operation.replica == 0:
            part = request.program.parts[operation.part]
            parts.append(Part(part.name, *mine.sum(axis=0).tolist()))
            if part.move is DEFAULT:
                visits += mine[:, 0].reshape(len(visits), -1).sum(axis=1)
    places, owners = np.unique(warm.modes, axis=0, return_inverse=True)  # several components may tile one mode
    weights = np.bincount(owners, visits) / max(visits.sum(), 1)
    modes = tuple(Mode(tuple(places[k].tolist()), float(weights[k])) for k in np.argsort(-weights) if weights[k])
    rates = tuple((swaps[:-1, 1] / np.maximum(swaps[:-1, 0], 1)).tolist())
    ladder = Ladder(warm.tuning.betas, rates, int(swaps[-1, 1])) if request.program.temperings else None
    return replace(facts, parts=tuple(parts), modes=modes, ladder=ladder, problems=warm.problems)
