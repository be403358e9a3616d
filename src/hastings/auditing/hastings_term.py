"""Does a proposal's ``draw`` agree with its Hastings term? The test needs no draws of the target, and few calls of it.

A first run screens. Whatever it suspects is tried again on fresh pairs that are all in the target's support, and only
that second run can fail the move.
"""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hastings.auditing.blocks import find_block
from hastings.auditing.boxes import within_reach
from hastings.auditing.causes import explain_proposal
from hastings.auditing.evidence import DETECTED, Evidence
from hastings.auditing.pairs import BalanceTest, Course, ProposedPairs
from hastings.auditing.references import Copula, Listed, MovedBlock, distinct, fit_copula, thinned
from hastings.auditing.report import Check, Untestable, failed, unrefuted
from hastings.auditing.subject import BREAKS, AuditSubject, batches
from hastings.auditing.terrain import PILOT, Terrain, list_states

PAIRS = {True: 120_000, False: 20_000}
"""In one dimension at an effort of 1, by whether the functions are compiled."""
MOST_PAIRS = {True: 1_500_000, False: 80_000}
"""Short steps get up to this many, until a shift of ``WANTED`` standard deviations would show."""
WANTED = 0.22
SUSPECT = 0.02
CONFIRMING = 3
"""How many times more pairs it takes to clear a suspect."""
MOST_STATES = 512

Planned = tuple[Course, ProposedPairs, float]
"""A course, its pilot and its share of the pairs."""


def check_proposal(subject: AuditSubject, terrain: Terrain, effort: float, rate: float) -> Check:
    name, planned = subject.part.name, list(_plan(subject, terrain))
    if not planned:
        raise Untestable("no reference law follows the constraint on its states, such as a sphere")
    shares = np.array([share * min(pilot.acceptance + 0.01, 0.2) for _, pilot, share in planned])
    log_p, tried, travel, watched = 0.0, 0, np.zeros(len(terrain.cloud)), []
    for (course, pilot, _), share in zip(planned, effort * shares / shares.sum(), strict=True):
        screened = -math.inf
        with contextlib.suppress(*BREAKS):
            balance, evidence, _ = _run(course, pilot, share, math.log(SUSPECT))
            screened = evidence.log_p
        if screened < math.log(SUSPECT):
            course, limit = replace(course, checked=isinstance(course.reference, Copula)), math.log(rate / len(planned))
            balance, evidence, kept = _run(course, pilot, CONFIRMING * share, limit)
            if evidence.log_p < limit:
                evidence = replace(evidence, log_p=evidence.log_p + math.log(len(planned)))
                return failed(explain_proposal(course, pilot, kept, evidence), balance.tried)
        log_p, tried = min(log_p, max(screened, evidence.log_p)), tried + balance.tried
        travel[balance.free] += balance.travel
        watched.append(balance.watched_travel)
    # A tilt exp(δ z) of the law gives the statistic Σ Δz a mean of δ ΣΔz²/2, and a variance of ΣΔz².
    own = float(np.median(travel[balance.free]))
    least = min(own, *(each for each in np.sum(watched, axis=0) if each > 0), math.inf)
    detectable, in_own = (float(2 * DETECTED / np.sqrt(each)) for each in (least, own))
    claim = f"Its draws agree with {subject.claim}"
    return unrefuted(
        name, min(1.0, len(planned) * math.exp(log_p)), tried, detectable, claim, None if subject.alone else in_own
    )


def _run(
    course: Course, pilot: ProposedPairs, effort: float, limit: float
) -> tuple[BalanceTest, Evidence, list[ProposedPairs]]:
    """Stops as soon as the log of the p-value is under ``limit``. Also returns the last batches."""
    balance, evidence, kept = BalanceTest(course, pilot), Evidence(), list[ProposedPairs]()
    subject, size = course.subject, len(balance.free)
    least, most = (subject.bench.budget(n, subject.compiled, size, course.checked) for n in (PAIRS, MOST_PAIRS))
    travel = np.mean(pilot.steps(pilot.term)[:size] ** 2 @ pilot.weights(pilot.term)) / pilot.tried
    needed = (2 * DETECTED / WANTED) ** 2 / travel
    total = effort * (np.clip(needed, least, most) if needed < 100 * most else least)
    for sizes in batches(total, subject.bench.space.dim, lambda: evidence.hint):
        for count in sizes:
            kept = [*kept[-7:], course.pairs(count)]
            balance.add(kept[-1], kept[-1].term)
            subject.bench.tick(count)
        if (evidence := balance.evidence()).log_p < limit:
            break
    return balance, evidence, kept


def _plan(subject: AuditSubject, terrain: Terrain) -> Iterator[Planned]:
    """Listed states where steps between them are common. Otherwise the mass, the bounds, and where steps lead."""
    if terrain.listable(subject) and len(terrain.moved(subject)) == 1:
        states, values = list_states(terrain, subject, terrain.cloud, MOST_STATES)
        flattened = -2 * np.log1p((values.max() - values) / 4)
        course = Course(subject, terrain, Listed(terrain.moved(subject), states, flattened), False)
        yield course, (pilot := course.pairs(PILOT)), 1.0
        if len(pilot.term) > 0.05 * PILOT or states.shape[1] < MOST_STATES // 8:
            return
    if (block := find_block(terrain, subject)) is None:
        return
    block, walls = within_reach(terrain, subject, block)
    cloud, y = thinned(terrain.cloud, 4096), terrain.pilots[subject.k].candidates()
    if (different := distinct(cloud)).shape[1] < 64:
        cloud = different = np.hstack([different, y[:, block.encloses(y)]])
    course = Course(subject, terrain, _fit(terrain, block, terrain.cloud, cloud, different.shape[1] / 4), False)
    yield (main := _piloted(course, 1.0))
    if walls.any():
        yield _piloted(replace(course, reference=_near_walls(terrain, block, cloud, np.argwhere(walls))), 0.25)
    if main[1].acceptance < 0.2:
        yield _piloted(replace(course, reference=_spread(main[0], block)), 1.0)


def _fit(terrain: Terrain, block: MovedBlock, anchors: np.ndarray, x: np.ndarray, effective: float) -> Copula:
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


def _near_walls(terrain: Terrain, block: MovedBlock, cloud: np.ndarray, walls: np.ndarray) -> Copula:
    """The cloud, with one coordinate of each state put just inside a bound. ``walls`` lists (side, coordinate)."""
    rng = terrain.bench.rng
    x = cloud[:, rng.integers(cloud.shape[1], size=4 * PILOT)]
    side, j = walls[rng.integers(len(walls), size=x.shape[1])].T
    depths = cloud.std(axis=1)[j] * rng.exponential(size=len(j)) ** 1.5 / 2
    x[j, np.arange(len(j))] = block.limits[side, j] + (1 - 2 * side) * depths
    return _fit(terrain, block, terrain.cloud, x, len(j))


def _spread(course: Course, block: MovedBlock) -> Copula:
    """Where a few unjudged steps lead from one state. An independent or a long step is accepted far more there."""
    anchor = course.terrain.some(1)
    x = anchor.repeat(2 * PILOT, axis=1)
    for _ in range(5):
        y = course.subject.draw(x)
        enclosed = block.encloses(y)
        enclosed[enclosed] = course.inside(y[:, enclosed])
        x = np.where(enclosed, y, x)
    return _fit(course.terrain, block, anchor, x, x.shape[1])
