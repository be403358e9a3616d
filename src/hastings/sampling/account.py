"""What a crowd's run says of itself."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from hastings.engine.plan import Plan, Update
from hastings.execution.jobs import Ledger
from hastings.model.space import Space
from hastings.moves.compositions import describe
from hastings.moves.program import Program
from hastings.results.facts import Facts, Ladder, Mode, Parameter, Part
from hastings.sampling.checkpoint import Checkpoint
from hastings.sampling.request import Request


def _parameters(space: Space) -> tuple[Parameter, ...]:
    if space.labels:
        return (Parameter(space.names[0], "label", space.labels),)
    kinds: Any = np.select([space.integer, space.discrete], ["integer", "lattice"], "real").tolist()
    kind_of = dict(zip(space.names, kinds, strict=True))
    names = space.layout.column_names if space.layout else space.names
    return tuple(Parameter(name, kind_of.get(name, "real")) for name in names)


def _about_space(space: Space) -> dict[str, Any]:
    if not (layout := space.layout):
        limited = np.flatnonzero(np.isfinite([space.low, space.high]).any(axis=0))
        return {
            "bounded": [space.names[j] for j in np.flatnonzero(space.high - space.low < np.inf)],
            "limits": {space.names[j]: [space.low.item(j), space.high.item(j)] for j in limited},
        }
    bounded = np.array(layout.column_names)[np.concatenate([each.bounded for each in layout.free])]
    return {"bounded": bounded.tolist(), "layout": layout.to_plain()}


def before_draws(request: Request, compiled: bool, warmup: Ledger, sampling: Ledger) -> Facts:
    space = request.program.space
    total, notes = sampling + warmup, list(request.described.notes)
    if total.nans:
        finite = (space.discrete & np.isfinite(space.high - space.low)).all()
        notes.append(
            f"The log-density was NaN at {total.nans:,} candidates ({sampling.nans:,} after warm-up), such as "
            f"{total.nan_example}. They were rejected. If those points lie outside the support, "
            f"{'return -inf there' if finite else 'say so with bounds'}."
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
        gradient_evaluations=total.gradients,
        move=describe(request.program.move),
        notes=tuple(notes),
        extras=request.extras | _about_space(space),
    )


def with_draws(facts: Facts, program: Program, now: Checkpoint, plan: Plan) -> Facts:
    """Add what each update did on the cold rung, the ladder's swaps, and the remarks of warm-up and of the moves."""
    remarks = now.remarks
    for k, tally in plan.by_part(now.tally).items():
        part = program.parts[k]
        remarks += part.move.remarks(part.site, now.tunings.parts.get((k, 0), {}), tally)
    swaps = plan.swaps(now.tally)
    rates = tuple((swaps[:-1, 1] / np.maximum(swaps[:-1, 0], 1)).tolist())
    is_tempered = len(now.tunings.betas) > 1 if program.tempers_itself else program.tempered
    return replace(
        facts,
        warmup=now.warmup,
        parts=_parts(plan, now.tally),
        ladder=Ladder(now.tunings.betas, rates, int(swaps[-1, 1])) if is_tempered else None,
        modes=tuple(_in_columns(mode, program.space) for mode in remarks.modes),
        problems=remarks.problems,
        notes=(*facts.notes, *remarks.notes),
        extras=facts.extras | ({"move": dict(remarks.facts)} if remarks.facts else {}),
    )


def _in_columns(mode: Mode, space: Space) -> Mode:
    if not space.layout:
        return mode
    return replace(mode, location=tuple(space.layout.columns(np.array(mode.location)).tolist()))


def _parts(plan: Plan, tally: np.ndarray) -> tuple[Part, ...]:
    """An update that a step makes several times is one part."""
    alike: dict[tuple[int, str, tuple[str, ...]], tuple[Update, np.ndarray]] = {}
    for op, rows in plan.split(tally):
        if isinstance(op, Update) and not op.replica:
            key = op.part, op.name, op.statistics
            alike[key] = op, rows + (alike[key][1] if key in alike else 0)
    return tuple(_part(*each) for each in alike.values())


def _part(update: Update, tally: np.ndarray) -> Part:
    statistics = Counter[str]()
    for name, count in zip(update.statistics, tally[:, 0].tolist(), strict=False):
        statistics[name] += count
    proposed, accepted = tally.sum(axis=0).tolist()
    return Part(update.name, proposed, accepted, dict(statistics))
