"""Does a proposal's ``draw`` agree with its Hastings term? The test needs no draws of the target, and few calls of it.

A first run screens. Whatever it suspects is tried again on fresh pairs that are all in the target's support, and only
that second run can fail the move.
"""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hastings.auditing.causes import explain_proposal
from hastings.auditing.evidence import DETECTED, Evidence
from hastings.auditing.pairs import Balance, Course, Pairs
from hastings.auditing.references import Block, Copula, Listed, distinct, fit_copula
from hastings.auditing.report import Check, failed, unrefuted, untested
from hastings.auditing.subject import BREAKS, Subject, batches
from hastings.auditing.terrain import PILOT, Terrain, find_box, list_states

PAIRS = {True: 240_000, False: 24_000}
"""In one dimension at an effort of 1, by whether the functions are compiled."""
SUSPECT = 0.02
CONFIRMING = 4
"""How many times more pairs a suspicion may take."""
MOST_STATES = 512

Planned = tuple[Course, Pairs, float]
"""A course, its pilot and its share of the pairs."""


def check_proposal(subject: Subject, terrain: Terrain, effort: float, rate: float) -> Check:
    name, planned = subject.part.name, list(_plan(subject, terrain))
    if not planned:
        return untested(name, "its states keep to a constraint, such as a sphere, that no reference law follows")
    shares = np.array([share * min(pilot.acceptance + 0.01, 0.2) for _, pilot, share in planned])
    log_p, tried, travel = 0.0, 0, np.zeros(len(terrain.cloud))
    for (course, pilot, _), share in zip(planned, effort * shares / shares.sum(), strict=True):
        screened = -math.inf
        with contextlib.suppress(*BREAKS):
            balance, evidence, _ = _run(course, pilot, share, math.log(SUSPECT))
            screened = evidence.log_p
        if screened < math.log(SUSPECT):
            course, limit = replace(course, checked=True), math.log(rate / len(planned))
            balance, evidence, kept = _run(course, pilot, CONFIRMING * share, limit)
            if evidence.log_p < limit:
                evidence = replace(evidence, log_p=evidence.log_p + math.log(len(planned)))
                return failed(explain_proposal(course, pilot, kept, evidence), balance.tried)
        log_p, tried = min(log_p, max(screened, evidence.log_p)), tried + balance.tried
        travel[balance.free] += balance.travel
    # A tilt exp(δ z) of the law gives the statistic Σ Δz a mean of δ ΣΔz²/2, and a variance of ΣΔz².
    detectable = 2 * DETECTED / np.sqrt(travel[balance.free].min())
    claim = f"Its draws agree with {subject.claim}"
    return unrefuted(name, min(1.0, len(planned) * math.exp(log_p)), tried, float(detectable), claim)


def _run(course: Course, pilot: Pairs, effort: float, limit: float) -> tuple[Balance, Evidence, list[Pairs]]:
    """Stops as soon as the log of the p-value is under ``limit``. Also returns the last batches."""
    balance, evidence, kept = Balance(course, pilot), Evidence(), list[Pairs]()
    subject, asks = course.subject, course.checked and course.box is not None
    total = effort * subject.bench.budget(PAIRS, subject.compiled, len(balance.free), asks)
    for sizes in batches(total, len(course.terrain.cloud)):
        for size in sizes:
            kept = [*kept[-7:], course.pairs(size)]
            balance.add(kept[-1], kept[-1].term)
            subject.bench.tick(size)
        if (evidence := balance.evidence()).log_p < limit:
            break
    return balance, evidence, kept


def _plan(subject: Subject, terrain: Terrain) -> Iterator[Planned]:
    """Listed states where steps between them are common. Otherwise the mass, the bounds, and where steps lead."""
    if all(terrain.kinds[j].discrete for j in terrain.moved(subject)):
        states = list_states(terrain, subject, terrain.seeds(subject, terrain.cloud), MOST_STATES)[0]
        course = Course(subject, terrain, Listed(terrain.moved(subject), states, np.zeros(len(states[0]))), None, False)
        yield course, (pilot := course.pairs(PILOT)), 1.0
        if len(pilot.term) > 0.05 * PILOT or states.shape[1] < MOST_STATES // 8:
            return
    if (block := terrain.block(subject)) is None:
        return
    x, y = terrain.pilots[subject.k]
    box = find_box(terrain, block, np.quantile(np.nan_to_num(np.abs(y - x)[block.free]), 0.9, axis=1))
    cloud = distinct(terrain.cloud[:, :: -(-terrain.cloud.shape[1] // 4096)])
    if cloud.shape[1] < 64:
        cloud = np.hstack([cloud, y[:, box.holds(y)]])
    course = Course(subject, terrain, _fit(terrain, block, terrain.cloud, cloud, cloud.shape[1] / 4), box, False)
    yield (main := _piloted(course, 1.0))
    if box.walls.any():
        yield _piloted(replace(course, reference=_near_walls(course, block, cloud)), 0.25)
    if main[1].acceptance < 0.2:
        yield _piloted(replace(course, reference=_spread(main[0], block)), 1.0)


def _fit(terrain: Terrain, block: Block, anchors: np.ndarray, x: np.ndarray, effective: float) -> Copula:
    return fit_copula(block, anchors, x, np.ones(x.shape[1]), effective, terrain.bench.rng)


def _piloted(course: Course, share: float) -> Planned:
    """A few calls of the log-density show whether the box is all in the support."""
    x = course.reference.draw(course.subject.bench.rng, PILOT).x
    course = replace(course, checked=not course.terrain.admits(x[:, course.inside(x)][:, :48]).all())
    try:
        return course, course.pairs(PILOT), share
    except BREAKS:
        course = replace(course, checked=True)
        return course, course.pairs(PILOT), share


def _near_walls(course: Course, block: Block, cloud: np.ndarray) -> Copula:
    """The cloud, with one coordinate of each state put just inside a bound."""
    assert course.box
    rng, walls = course.terrain.bench.rng, np.argwhere(course.box.walls)
    x = cloud[:, rng.integers(cloud.shape[1], size=4 * PILOT)]
    side, i = walls[rng.integers(len(walls), size=x.shape[1])].T
    depths = cloud[block.free].std(axis=1)[i] * rng.exponential(size=len(i)) ** 1.5 / 2
    x[block.free[i], np.arange(len(i))] = course.box.limits[side, i] + (1 - 2 * side) * depths
    return _fit(course.terrain, block, course.terrain.cloud, x, len(i))


def _spread(course: Course, block: Block) -> Copula:
    """Where a few unjudged steps lead from one state. An independent or a long step is accepted far more there."""
    anchor = course.terrain.some(1)
    x = anchor.repeat(2 * PILOT, axis=1)
    for _ in range(5):
        y = course.subject.draw(x)
        x = np.where(course.inside(y), y, x)
    return _fit(course.terrain, block, anchor, x, x.shape[1])
