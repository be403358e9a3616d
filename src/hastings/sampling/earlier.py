"""``start_from``: what an earlier run may lend to this one, and what this one keeps for a later."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import hastings
from hastings.adaptation.adapter import PilotRun
from hastings.adaptation.remarks import Remarks
from hastings.adaptation.searching import Searcher
from hastings.adaptation.trials import Trials
from hastings.adaptation.tunings import Tunings
from hastings.adaptation.warm_up import Warm
from hastings.diagnostics.problems import listing
from hastings.diagnostics.strata import Stratum
from hastings.engine.crowd import Crowd
from hastings.errors import InputError
from hastings.execution.fingerprint import code_digest, values_digest
from hastings.moves.default import Default
from hastings.moves.fitted.carry import TooChanged
from hastings.moves.fitted.move import Fitted
from hastings.moves.fitted.short import Inheritance, bequest, short_warm_up
from hastings.moves.named import with_cuts
from hastings.moves.program import Program, bind
from hastings.params.variables import Angles
from hastings.results.coverage import learnt
from hastings.results.run import Run

MOST_DRAWS, MOST_NUMBERS = 4096, 2**21
"""That are read of the earlier run."""
MOST_LENT_STARTS = 4
"""To a search. Each costs a climb."""
_DIFFERENCES = {"code": "the function's code differs", "priors": "the priors differ", "bounds": "the bounds differ"}


@dataclass(frozen=True, eq=False)
class Earlier:
    points: np.ndarray
    """Its draws that lie in this run's space, ``(n, dim)``. None are lent where they may not be states of this run."""
    inheritance: Inheritance | None
    reason: str = ""
    """Why there is none."""

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.points.tobytes()).hexdigest()[:16]


def can_inherit(program: Program) -> bool:
    first, *rest = program.parts
    return not rest and isinstance(first.move, Default | Fitted) and first.site.whole and not first.tempered


def model_marks(program: Program, log_density: Any, init: Any) -> dict[str, str]:
    """Digests of all that makes the target, but for its data."""
    site, layout = program.site, program.space.layout
    marks = {"init": values_digest(init)}
    if not can_inherit(program):
        return marks
    limits = [(each.name, each.form, each.low, each.high) for each in layout.free] if layout else program.space.limits
    code = code_digest((log_density, site.args, site.kwargs))
    return marks | {
        "code": code,
        "priors": values_digest(dict(layout.priors) if layout else {}),
        "bounds": values_digest(limits),
    }


def read_earlier(given: Any, program: Program, marks: Mapping[str, str]) -> tuple[Program, Earlier | None]:
    """The program comes back with its angles cut as the earlier fit had them."""
    if given is None:
        return program, None
    run = hastings.load(given) if isinstance(given, str | os.PathLike) else given
    if not isinstance(run, Run) or "result" in run.facts.extras:
        raise InputError(f"start_from must be a run of hs.sample, or its folder, not a {type(run).__name__}.")
    columns, log_densities, walkers = _draws(run, program)
    if program.space.layout and program.space.layout.sets:
        return program, Earlier(columns[:0], None, "a set of unknown size always starts afresh")
    old = run.facts.extras.get("model", {})
    if not (reason := _obstacle(run, program, old, marks)):
        program = _cut_like(program, run)
    space = program.space
    with np.errstate(all="ignore"):
        x = space.layout.state(columns) if space.layout else columns
        inside = space.contains(x) & (x == np.rint(x))[:, space.integer].all(axis=1)
        x, log_densities = (
            x[inside],
            log_densities[inside] + (space.layout.log_jacobian(x[inside]) if space.layout else 0),
        )
    if _is_tied_to_init(program) and old.get("init") != marks["init"]:
        return program, Earlier(x[:0], None, "init differs, and this move may keep something that init sets")
    if reason or not len(x):
        return program, Earlier(x, None, reason or "none of the earlier draws lies within the bounds")
    strata = (probed := learnt(run.facts, "strata")) and [Stratum(*each) for each in probed]
    ess = min(len(x), float(np.nan_to_num(run.ess, nan=1.0)))
    return program, Earlier(
        x, Inheritance(x, log_densities, walkers[inside], ess, run.tuning, run.acceptance_rate, strata)
    )


def _is_tied_to_init(program: Program) -> bool:
    """A user's move may keep something that init sets, such as a total, and a lattice is laid through init."""
    if not all(part.move.built_in for part in program.parts):
        return True
    return bool(program.space.discrete.any()) and not all(part.adapter.explores for part in program.parts)


def _draws(run: Run, program: Program) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An even spread, as ``(n, columns)`` in this run's order, with their log-densities and their walkers."""
    space, (draws, _, walkers) = program.space, run.record.shape
    names = space.layout.column_names if space.layout else list(space.names)
    lacks, extra = sorted(set(names) - set(run.names)), sorted(set(run.names) - set(names))
    if lacks or extra or run.facts.parameters[0].labels != space.labels:
        found = [f"lacks {listing(lacks)}"] if lacks else []
        found += [f"also has {listing(extra)}"] if extra else []
        difference = " and ".join(found) or "has other states"
        raise InputError(f"start_from needs a run with the same parameters, but that one {difference}.")
    if not draws:
        raise InputError("start_from is a run that has no draws yet. Resume it with its path=, or leave it out.")
    count = min(draws * walkers, MOST_DRAWS, max(MOST_NUMBERS // len(names), 32))
    places = np.divmod(np.linspace(0, draws * walkers - 1, count).astype(int), walkers)
    return np.column_stack([run.column(name)[places] for name in names]), run.log_density.T[places], places[1]


def _obstacle(run: Run, program: Program, old: Mapping[str, str], new: Mapping[str, str]) -> str:
    if not can_inherit(program):
        return "only the default move's fit of real parameters can be carried over"
    if run.facts.problems:
        return "the earlier run had problems"
    if "landmarks" not in run.tuning or run.facts.versions.get("hastings") != hastings.__version__:
        return "the earlier run has no fit that can be carried over"
    if run.names != (program.space.layout.column_names if program.space.layout else list(program.space.names)):
        return "the parameters are in another order"
    return next((words for key, words in _DIFFERENCES.items() if old.get(key) != new[key]), "")


def _cut_like(program: Program, run: Run) -> Program:
    site, low = program.site, program.space.low.copy()
    for each in run.layout.variables if run.layout and site.space.layout else ():
        if isinstance(each, Angles):
            low[site.space.layout.places[each.name]] = each.bounds[0]  # type: ignore[union-attr]
    if (low == site.space.low).all():
        return program
    space, start = with_cuts(site.space, low, site.start)
    if candidates := site.candidates:
        candidates = replace(candidates, points=with_cuts(site.space, low, candidates.points)[1])
    return bind(program.move, replace(site, space=space, start=start, candidates=candidates))


def warm_from(
    earlier: Earlier | None,
    program: Program,
    searcher: Searcher,
    trials: Trials,
    streams: np.ndarray,
    steps: int | None,
    rng: np.random.Generator,
) -> Warm | Remarks:
    """The end of a short warm-up, or else a note of why there was none."""
    if not earlier:
        return Remarks()
    reason = earlier.reason
    if earlier.inheritance:
        crowd = Crowd(np.empty((trials.model.width, streams.shape[1])), streams)
        pilot = PilotRun(trials, searcher, crowd, steps, rng, lambda tuning: program.plan(Tunings({(0, 0): tuning})))
        try:
            with np.errstate(all="ignore"):
                tuning, remarks = short_warm_up(pilot, earlier.inheritance)
            return Warm(pilot.crowd, Tunings({(0, 0): tuning}), remarks)
        except TooChanged as found:
            reason = str(found)
    return Remarks(notes=(f"Warm-up ran in full in spite of start_from, since {reason}.",))


def with_lent_starts(program: Program, earlier: Earlier | None, trials: Trials, walkers: int) -> Program:
    """A move that searches also climbs from a few earlier draws that lie far apart. Any other starts at them."""
    if not earlier or not len(x := earlier.points):
        return program
    searches = any(part.adapter.explores for part in program.parts)
    x = x[np.linspace(0, len(x) - 1, walkers).astype(int)]
    x = _far_apart(x, MOST_LENT_STARTS) if searches and can_inherit(program) else x
    if not len(x := x[np.isfinite(trials.log_density(x))]):
        return program
    start = np.vstack([program.start, x]) if searches else x
    return bind(program.move, replace(program.site, start=start))


def _far_apart(x: np.ndarray, count: int) -> np.ndarray:
    z, chosen = x / np.maximum(x.std(axis=0), np.finfo(float).tiny), [0]
    for _ in range(count - 1):
        chosen.append(int(np.min([((z - z[k]) ** 2).sum(axis=1) for k in chosen], axis=0).argmax()))
    return x[chosen]


def with_bequest(warm: Warm, program: Program, searcher: Searcher) -> Warm:
    """Where the fitted move alone was chosen, its tuning also keeps what a later run needs of the search."""
    tuning = warm.tunings.parts.get((0, 0), {})
    if not (can_inherit(program) and searcher.found and "menu" in tuning and "settings" not in tuning):
        return warm
    tuning = {**tuning, **bequest(searcher.found, warm.crowd, searcher.effort)}
    return replace(warm, tunings=replace(warm.tunings, parts={(0, 0): tuning}))
