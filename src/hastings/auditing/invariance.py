"""Does a Gibbs or Step move leave the target invariant? It need not be reversible.

Draws from a chain are never exact, so the test starts from rejection sampling instead. With w = π/μ and any ceiling c,
a candidate from μ that is kept with chance min(1, w/c) has exactly the law min(π, cμ). Let the move take it from x to
y, and let h = min(1, c/w(y)). If π is invariant then for every g ≥ 0, g(y) h - g(x) has a mean of at most 0: no region
receives more than the target lets it. A poor μ leaves slack in that inequality, which hides faults but invents none.
"""

import math
from collections import deque
from dataclasses import replace

import numpy as np

from hastings.auditing.blocks import find_block
from hastings.auditing.boxes import where_proper
from hastings.auditing.drifts import Moves, explain_step
from hastings.auditing.envelope import Envelope, improved, measure
from hastings.auditing.evidence import DETECTED, NONE, Evidence, weigh
from hastings.auditing.pairs import ROUNDING
from hastings.auditing.quantities import Scaling
from hastings.auditing.references import Listed, MovedBlock, Reference, distinct, fit_copula, thinned
from hastings.auditing.report import Check, Finding, Untestable, failed, unrefuted
from hastings.auditing.subject import AuditSubject, batches
from hastings.auditing.tallies import MOST_CROSSED, Masses, Visits
from hastings.auditing.terrain import PILOT, Terrain, list_states
from hastings.model.space import Space
from hastings.moves import Gibbs

CANDIDATES = {True: 800_000, False: 40_000}
"""In one dimension at an effort of 1, by whether the move and the log-density are compiled."""
MOST_STEPS = {True: 16, False: 4}
"""From one start."""
MOST_STATES = 4096
ANCHORS = 8
"""At how many values of the other coordinates a block is tested."""


class _Left(Exception):
    """The move went from its first argument, in the support, to its second, outside."""


class _Trial:
    """The test at one anchor."""

    def __init__(
        self, subject: AuditSubject, terrain: Terrain, anchor: np.ndarray | None, block: MovedBlock | None
    ) -> None:
        self.subject, self.anchor, self.endless = subject, anchor, False
        reference = self._reference(terrain, block)
        self.envelope: Envelope = measure(subject.bench, reference)
        self.free = free = reference.free
        self.scaling = Scaling.of(subject.bench.observed(thinned(terrain.cloud, PILOT)))
        watched = len(self.scaling.centres) + (len(free) > 1)
        self.masses = Masses(np.append(reference.owners, [NONE] * watched).astype(int), free[:MOST_CROSSED])
        self.watched_travel = np.zeros(watched)
        self.visits = Visits(reference.states.shape[1]) if isinstance(reference, Listed) else None
        self.steps, self.pairs, self.lost, self.travel = 1, 0, 0.0, np.zeros(len(free))
        self.last: deque[tuple[np.ndarray, np.ndarray, np.ndarray]] = deque(maxlen=32)

    def _reference(self, terrain: Terrain, block: MovedBlock | None) -> Reference:
        subject, moved = self.subject, terrain.moved(self.subject)
        walk = [terrain.some(PILOT) if self.anchor is None else self.anchor.repeat(PILOT, axis=1)]
        for _ in range(1 if isinstance(subject.part.move, Gibbs) else 4):
            walk.append(subject.draw(walk[-1]))
            _keep_inside(subject.bench.space, walk[-2], walk[-1])
            _require_support(walk[-2], walk[-1], subject.bench.log_density(walk[-1]))
        seen = np.stack(walk[1:], axis=2).reshape(len(walk[0]), -1)
        if self.anchor is None:
            seen = np.hstack([thinned(terrain.cloud, 4096), seen])
        if terrain.listable(subject):
            listed = Listed(moved, *list_states(terrain, subject, terrain.seeds(subject, seen), MOST_STATES))
            before = listed.draw(subject.bench.rng, PILOT)
            if block is None or np.isfinite(listed.weigh(subject.draw(before.x), before).log_mu).mean() > 0.98:
                return listed
        assert block
        # A real coordinate that is always given one value may be a draw without its noise.
        fixed = [j for j in block.free if not np.ptp(seen[j]) and not len(terrain.kinds[j].atoms) and terrain.varies[j]]
        seen[fixed] = terrain.some(seen.shape[1])[fixed]
        block, self.endless = where_proper(terrain, block, seen)
        if fixed and self.endless:
            raise Untestable("it sets a coordinate that the target does not limit, so there are no trusted draws")
        effective = distinct(seen).shape[1] / (4 if self.anchor is None else 1)
        return fit_copula(block, seen[:, -1:], seen, np.ones(seen.shape[1]), effective, subject.bench.rng)

    def run(self, total: float, limit: float) -> Evidence:
        """Stops as soon as the log of the p-value is under ``limit``."""
        bench, evidence = self.subject.bench, Evidence()
        rounds = batches(total, bench.space.dim, lambda: evidence.hint)
        for round_, sizes in enumerate(rounds):
            for attempt in range(3 * (0 < round_ < 5)):
                if not attempt or self.envelope.slack > 0.03:
                    self.envelope = improved(bench, self.envelope, total)
            for size in sizes:
                self._add(size)
                bench.tick(size)
            evidence = weigh(self.masses.families() + (self.visits.families() if self.visits else []))
            if evidence.log_p < limit:
                break
        return evidence

    def _add(self, size: int) -> None:
        subject, bench, envelope = self.subject, self.subject.bench, self.envelope
        before, log_x = envelope.draw(bench, size)
        # Any fixed count of steps could hide a map that undoes itself.
        y, steps = before.x, self.steps + int(self.steps > 1 and bench.rng.random() < 0.5)
        for _ in range(steps):
            x, y = y, subject.draw(y)
            _keep_inside(bench.space, x, y)
        moved = (y != before.x).any(axis=0)
        self.pairs += len(before)
        x, before, log_x = x.compress(moved, axis=1), before[moved], log_x[moved]
        after = envelope.reference.weigh(y.compress(moved, axis=1), before)
        log_y = envelope.log_density(bench, after)
        _require_support(x, after.x, log_y)
        h = envelope.share_under(after, log_y)
        rows = [points.scores for points in (before, after)]
        if len(self.free) > 1:
            rows = [np.vstack([each, envelope.height(value)]) for each, value in zip(rows, (log_x, log_y), strict=True)]
        observed = self.scaling(bench.observed.at_ends(before.x, after.x))
        rows = [np.vstack(each) for each in zip(rows, observed, strict=True)] if observed.size else rows
        if len(h):
            self.masses.add(rows[0], rows[1], h)
            self.watched_travel += (rows[1] - rows[0])[len(before.scores) :] ** 2 @ h
        if self.visits:
            self.visits.add(before.offsets, after.offsets, np.ones(len(h)), h)
        travel = ((rows[1] - rows[0])[: len(self.free)] ** 2) @ h
        self.travel, self.lost = self.travel + travel, self.lost + len(h) - h.sum()
        self.last.append((before.x, after.x, log_x - log_y))
        if self.steps == 1 and len(moved):  # a fault builds up over the steps that a start takes to be forgotten
            forgetting = len(moved) / np.median(travel)
            self.steps = int(min(4 * forgetting, MOST_STEPS[subject.compiled])) if forgetting > 0.7 else 1

    def failure(self, evidence: Evidence, tests: int) -> Check:
        evidence = replace(evidence, log_p=evidence.log_p + math.log(tests))
        x, y, fall = (np.hstack(arrays) for arrays in zip(*self.last, strict=True))
        moves = Moves(self.anchor, self.free, x, y, fall, trusted=self.envelope.slack < 0.1)
        return failed(explain_step(self.subject, evidence, moves), self.pairs)


def _keep_inside(space: Space, x: np.ndarray, y: np.ndarray) -> None:
    """A rare draw that is rounded onto a bound is no fault of the move, so it is undone."""
    if not (inside := space.contains(y.T)).all():
        if (~inside).sum() > 1 + len(inside) / 2000 or not (
            (space.low <= y.T) & (space.high >= y.T) & np.isfinite(y.T)
        ).all():
            raise _Left(x[:, inside.argmin()], y[:, inside.argmin()])
        y[:, ~inside] = x[:, ~inside]


def _require_support(x: np.ndarray, y: np.ndarray, log_density: np.ndarray) -> None:
    if (outside := log_density == -np.inf).any():
        raise _Left(x[:, outside.argmax()], y[:, outside.argmax()])


def check_step(subject: AuditSubject, terrain: Terrain, effort: float, rate: float) -> Check:
    bench, block = subject.bench, find_block(terrain, subject)
    first, again = (bench.log_density(terrain.cloud[:, [0, -1]]) for _ in range(2))
    if not np.allclose(first, again, rtol=1e-12, atol=1e-6) or abs(terrain.floor) > 1e11:
        raise Untestable("the log-density is noisy, or too large to tell states apart, so it gives no trusted draws")
    if block is None and not terrain.listable(subject):
        raise Untestable("its states keep to a constraint, such as a sphere, so there are no trusted draws")
    try:
        return _check(subject, terrain, block, effort, rate)
    except _Left as left:
        return _outside(subject, left)


def leaves_support(subject: AuditSubject, x: np.ndarray) -> Check | None:
    """From states of the walk, so that it needs no reference."""
    try:
        _keep_inside(subject.bench.space, x, y := subject.draw(x))
        _require_support(x, y, subject.bench.log_density(y))
    except _Left as left:
        return _outside(subject, left)
    return None


def _outside(subject: AuditSubject, left: _Left) -> Check:
    name, (start, end) = subject.part.name, map(subject.bench.space.show, left.args)
    message = (
        f"{name} is biased: it moved from {start} to {end}, which is out of bounds or has a log-density of -inf or "
        "NaN. Likely cause: leaves the support. If it has an accept rule of its own, check that NaN is rejected."
    )
    return failed(Finding("bias", name, message, "leaves the support"))


def _check(subject: AuditSubject, terrain: Terrain, block: MovedBlock | None, effort: float, rate: float) -> Check:
    moved = terrain.moved(subject)
    total = effort * subject.bench.budget(CANDIDATES, subject.compiled, len(moved), asks=True)
    if isinstance(subject.part.move, Gibbs):  # it forgets its start at once, so a pair says more
        total /= 2
    anchors: list[np.ndarray | None] = [None]
    if np.delete(terrain.varies, moved).any():
        anchors = [terrain.some(1) for _ in range(int(np.clip(total / 6000, 2, ANCHORS)))]
    tests = len(anchors) + (len(anchors) > 1)
    trials, log_p, pooled, limit = list[_Trial](), 0.0, None, math.log(rate / tests)
    for anchor in anchors:
        trials.append(trial := _Trial(subject, terrain, anchor, block))
        if (evidence := trial.run(total / len(anchors), limit)).log_p < limit:
            return trial.failure(evidence, tests)
        log_p = min(log_p, evidence.log_p)
        pooled = pooled or Masses(trial.masses.owners, trial.masses.crossed)
        if len(anchors) > 1 and np.array_equal(pooled.owners, trial.masses.owners):
            pooled.absorb(trial.masses)
            if (evidence := weigh(pooled.families())).log_p < limit:
                return trial.failure(evidence, tests)
    log_p, pairs = min(log_p, evidence.log_p), sum(trial.pairs for trial in trials)
    # A bias of δ sd in a mean decays by δ Δz²/2 in a step. That must beat the noise, and the slack.
    own, lost = sum(np.median(trial.travel) for trial in trials), sum(trial.lost for trial in trials)
    watched = np.sum([trial.watched_travel for trial in trials], axis=0)
    least = min(own, *(each for each in watched if each > ROUNDING), math.inf)
    detectable, in_own = (float(2 * DETECTED / np.sqrt(travel) + 2 * lost / travel) for travel in (least, own))
    if all(trial.endless and trial.lost > 0.01 * trial.pairs for trial in trials):
        raise Untestable("the walk has not covered the target, so there are no trusted draws of it")
    if np.median([trial.envelope.slack for trial in trials]) > 0.3:
        raise Untestable("no reference law fits the target, so there are no trusted draws of it")
    p_value = min(1.0, tests * math.exp(log_p))
    return unrefuted(
        subject.part.name, p_value, pairs, detectable, "It left the target invariant", None if subject.alone else in_own
    )
