"""The tests of a part that acts on states of varying dimension, with the reference of ``strata.py``.

A proposal is tested for balance, as in ``pairs.py``. So is a whole step, at first: if it is reversible it is right, and
that needs no draws of the target. If it is not, it is tested for invariance, as in ``invariance.py``.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from hastings.auditing.causes import QUIET, WRONG_MULTIPLES, bias, usual_cause
from hastings.auditing.counting import NOT_REVERSIBLE
from hastings.auditing.doubts import doubt_strata
from hastings.auditing.evidence import DETECTED, NONE, Evidence, weigh
from hastings.auditing.pace import Power
from hastings.auditing.pairs import ProposedPairs
from hastings.auditing.quantities import Scaling
from hastings.auditing.references import Points
from hastings.auditing.report import Check, Finding, Untestable, failed, unrefuted
from hastings.auditing.strata import Stratified, fit_stratified, weighted_as_target
from hastings.auditing.subject import AuditSubject, batches
from hastings.auditing.tallies import Flows, Masses, Visits
from hastings.auditing.terrain import PILOT, Terrain

PAIRS = {True: 600_000, False: 40_000}
"""The most, at an effort of 1, by whether the move and the log-density are compiled."""
UNKNOWN_SHAPE = 1.5
"""A fault must be so many times larger to show, since no one statistic follows it exactly."""
STEPS = {True: 3, False: 1}
"""From a draw of the target: so many, or one more."""
UNDER_CEILING = 0.99
"""The share of the reference's draws."""
LOG_DOUBTFUL = math.log(1e-3)
"""Another reading of the target stands, unless its p-value is under this."""
AS_SETS = (
    "it fits the log-density only if that is a density of unordered sets, which is k! times that of k components in "
    "their slots. If that is what you mean, subtract log k! from the log-density, take the same factor out of any "
    "Hastings term, and the audit can decide. If not, the move is biased: choosing which component dies cancels "
    "against choosing where the new one goes"
)


@dataclass(frozen=True, eq=False)
class _Reading:
    """A part, its reference, and what the log-density is taken to be a density of."""

    subject: AuditSubject
    reference: Stratified
    of_sets: bool = False

    def log_density(self, points: Points) -> np.ndarray:
        return self.subject.bench.probe(points.x) - self.of_sets * self.reference.log_orderings[points.offsets]

    def draw(self, n: int) -> tuple[Points, np.ndarray]:
        """Draws of the reference that are in the support, and their log-densities."""
        points = self.reference.draw(self.subject.bench.rng, n)
        values = self.log_density(points)
        return points[values > -np.inf], values[values > -np.inf]

    def scored(self, before: Points, after: Points, log_x: np.ndarray, log_y: np.ndarray) -> list[Points]:
        """With the log-density among the scores. An observed quantity may tell components apart, so it counts only
        where they have their own places."""
        observed = self.subject.bench.observed.at_ends(before.x, after.x)[:, : 0 if self.reference.exchanged else None]
        ends = zip((before, after), (log_x, log_y), observed, strict=True)
        return [replace(points, scores=np.vstack([points.scores, values, rows])) for points, values, rows in ends]

    def pairs(self, n: int) -> ProposedPairs:
        subject, reference = self.subject, self.reference
        before, log_x = self.draw(n)
        y, returned = subject.offer(before.x)
        after = reference.locate(y)
        kept = (after.log_mu > -np.inf) & (y != before.x).any(axis=0)
        log_y = np.full(len(kept), -np.inf)
        log_y[kept] = self.log_density(after[kept])
        kept = log_y > -np.inf
        before, after = self.scored(before[kept], after[kept], log_x[kept], log_y[kept])
        if subject.forced:
            return ProposedPairs(before, after, (log_x - log_y)[kept], n)
        orderings = reference.log_orderings[after.offsets] - reference.log_orderings[before.offsets]
        return ProposedPairs(
            before, after, subject.log_term(before.x, after.x, returned[kept]) + self.of_sets * orderings, n
        )


class _Balance:
    """The flows along each score and between strata. Their scales come from a pilot that is not counted."""

    def __init__(self, reference: Stratified, pilot: ProposedPairs) -> None:
        self.scaling = Scaling.of(np.hstack([pilot.before.scores[:, :PILOT], pilot.after.scores[:, :PILOT]]))
        self.flows = Flows.of_scores(self._views(pilot, pilot.term)[1], pilot.weights(pilot.term))
        self.visits = Visits(len(reference.sizes))
        self.kept, self.tried, self.flow = list[ProposedPairs](), 0, 0.0

    def _views(self, pairs: ProposedPairs, term: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The middle and the length of each step, in each score and in the term."""
        before, after = (replace(each, scores=self.scaling(each.scores)) for each in (pairs.before, pairs.after))
        middle = np.vstack([(before.scores + after.scores) / 2, np.zeros(len(term))])
        return middle, replace(pairs, before=before, after=after).steps(np.nan_to_num(term, neginf=0.0))

    def add(self, pairs: ProposedPairs, term: np.ndarray) -> None:
        weights, left, came = pairs.weights(term), pairs.before.offsets, pairs.after.offsets
        self.flows.add(*self._views(pairs, term), weights)
        self.visits.add(left[left != came], came[left != came], weights[left != came], weights[left != came])
        self.kept, self.tried, self.flow = [*self.kept[-7:], pairs], self.tried + pairs.tried, self.flow + weights.sum()

    def evidence(self) -> Evidence:
        return weigh(self.flows.families() + self.visits.families())

    def power(self, moves: float) -> Power:
        return Power(UNKNOWN_SHAPE * 2 * DETECTED / math.sqrt(self.flow + 1e-9), moves)


def check_jumps(subject: AuditSubject, terrain: Terrain, effort: float, rate: float) -> Check:
    pace = terrain.pace
    assert terrain.slots and pace
    reading = _Reading(subject, fit_stratified(terrain, subject, terrain.slots))
    reading = _weighted_as_target(reading) if subject.forced else reading
    total, limit = effort * subject.bench.budget(PAIRS, subject.compiled, 1, asks=True), math.log(rate)
    y, returned = subject.offer(x := terrain.some(4 * PILOT))
    moves = float((subject.judge(x, y, returned)[0] & (x != y).any(axis=0)).sum() + 1) / x.shape[1]

    def suffices(balance: _Balance) -> bool:
        return balance.power(moves).suffices(subject, pace, effort)

    balance, evidence = _run_balance(reading, total, limit, suffices)
    if evidence.log_p >= limit:
        p_value = 1.0 if subject.forced else math.exp(evidence.log_p)
        check = balance.power(moves).check(subject, pace, p_value, balance.tried)
        settled = check.outcome == "passed" or not subject.forced
        return check if settled else _check_invariance(reading, terrain, total, limit) or check

    doubt_strata(terrain, reading.reference, balance.kept)
    if subject.forced:
        undecided = Check(subject.part.name, "inconclusive", NOT_REVERSIBLE, pairs=balance.tried)
        return _check_invariance(reading, terrain, total, limit) or undecided
    as_sets = replace(reading, of_sets=True) if reading.reference.log_orderings.any() else None
    if as_sets and _run_balance(as_sets, total, LOG_DOUBTFUL, suffices)[1].log_p > LOG_DOUBTFUL:
        raise Untestable(AS_SETS)
    return failed(_explain(reading, balance, evidence), balance.tried)


def _check_invariance(reading: _Reading, terrain: Terrain, total: float, limit: float) -> Check | None:
    """None if it decides nothing."""
    subject, reference, test = reading.subject, reading.reference, _Invariance(reading)
    if (evidence := test.run(total, limit)).log_p >= limit:
        claim = "It left the target invariant"
        check = unrefuted(subject.part.name, math.exp(evidence.log_p), test.pairs, test.detectable(), claim)
        return check if check.outcome == "passed" else None
    doubt_strata(terrain, reference, test.kept)
    as_sets = (
        _Invariance(_weighted_as_target(replace(reading, of_sets=True))) if reference.log_orderings.any() else None
    )
    if as_sets and as_sets.run(total, LOG_DOUBTFUL).log_p > LOG_DOUBTFUL:
        raise Untestable(AS_SETS)
    where = _drift(reference, test.kept, [np.ones(len(pairs.term)) for pairs in test.kept], "draws of the target")
    advice = "Check its ratio, with every constant in it, at the smallest and the largest count too."
    finding = bias(subject, evidence, "it does not leave the target invariant", where, "wrong accept rule", advice)
    return failed(finding, test.pairs)


def _weighted_as_target(reading: _Reading) -> _Reading:
    for _ in range(2):
        points, values = reading.draw(8 * PILOT)
        if not len(points):
            raise Untestable("no reference law reaches the support, so there are no trusted draws")
        reading = replace(reading, reference=weighted_as_target(reading.reference, points, values))
    return reading


def _run_balance(
    reading: _Reading, total: float, limit: float, suffices: Callable[[_Balance], bool]
) -> tuple[_Balance, Evidence]:
    bench, evidence = reading.subject.bench, Evidence()
    balance = _Balance(reading.reference, reading.pairs(2 * PILOT))
    for sizes in batches(total, bench.space.dim, lambda: evidence.hint):
        for size in sizes:
            balance.add(pairs := reading.pairs(size), pairs.term)
            bench.tick(size)
            if suffices(balance) and not balance.evidence().hint:
                return balance, balance.evidence()
        if (evidence := balance.evidence()).log_p < limit:
            break
    return balance, evidence


class _Invariance:
    """Draws of min(π, cμ) by rejection, and where a few steps take them."""

    def __init__(self, reading: _Reading) -> None:
        points, values = reading.draw(8 * PILOT)
        self.reading, self.log_ceiling = reading, np.quantile(values - points.log_mu, UNDER_CEILING)
        self.scaling = Scaling.of(reading.scored(points, points, values, values)[0].scores[:, :PILOT])
        self.masses = Masses(np.full(len(self.scaling.centres), NONE), np.empty(0, int))
        self.visits, self.kept = Visits(len(reading.reference.sizes)), list[ProposedPairs]()
        self.pairs, self.lost, self.travel = 0, 0.0, np.zeros(len(self.scaling.centres))

    def run(self, total: float, limit: float) -> Evidence:
        bench, evidence = self.reading.subject.bench, Evidence()
        for sizes in batches(total, bench.space.dim, lambda: evidence.hint):
            for size in sizes:
                self._add(size)
                bench.tick(size)
            if (evidence := weigh(self.masses.families() + self.visits.families())).log_p < limit:
                break
        return evidence

    def _add(self, size: int) -> None:
        reading, subject, rng = self.reading, self.reading.subject, self.reading.subject.bench.rng
        before, log_x = reading.draw(size)
        kept = -rng.exponential(size=len(before)) < log_x - before.log_mu - self.log_ceiling
        before, log_x = before[kept], log_x[kept]
        y = before.x
        for _ in range(STEPS[subject.compiled] + rng.integers(2)):
            y = subject.draw(y)
        after = reading.reference.locate(y)
        log_y = reading.log_density(after)
        h = np.where(log_y > -np.inf, np.exp(np.minimum(self.log_ceiling + after.log_mu - log_y, 0)), 0)
        before, after = reading.scored(before, after, log_x, log_y)
        start, end, left, came = self.scaling(before.scores), self.scaling(after.scores), before.offsets, after.offsets
        self.masses.add(start, end, h)
        self.visits.add(left[left != came], came[left != came], np.ones((left != came).sum()), h[left != came])
        self.pairs, self.lost, self.travel = (
            self.pairs + len(h),
            self.lost + (1 - h).sum(),
            self.travel + (end - start) ** 2 @ h,
        )
        self.kept = [*self.kept[-7:], ProposedPairs(before[h > 0], after[h > 0], (log_x - log_y)[h > 0], size)]

    def detectable(self) -> float:
        """As in ``invariance.py``, for the score that moves least."""
        travel = min(self.travel[self.travel > 0], default=1e-300)
        return 2 * DETECTED / math.sqrt(travel) + 2 * self.lost / travel


def _explain(reading: _Reading, balance: _Balance, evidence: Evidence) -> Finding:
    subject, reference = reading.subject, reading.reference
    kept = [*balance.kept, *(reading.pairs(16 * PILOT) for _ in range(8 if subject.compiled else 1))]

    def growth(pairs: ProposedPairs) -> np.ndarray:
        return reference.sizes[pairs.after.offsets] - reference.sizes[pairs.before.offsets]

    def score(multiple: float, constant: float) -> float:
        """Of the same pairs with another term. One that accepts next to nothing explains nothing."""
        again = _Balance(reference, kept[0])
        for pairs in kept:
            again.add(pairs, multiple * pairs.term + constant * growth(pairs))
        return again.evidence().score if again.flow > 0.1 * flow else math.inf

    low, high, flow = -40.0, 40.0, sum(pairs.weights(pairs.term).sum() for pairs in kept)
    while high - low > 1e-3:  # for the constant at which as many slots are filled as are emptied
        constant = (low + high) / 2
        net = sum(growth(pairs) @ pairs.weights(pairs.term + constant * growth(pairs)) for pairs in kept)
        low, high = (low, constant) if net > 0 else (constant, high)
    advice = (
        f"Between dimensions a constant does not cancel. The term would be right with {constant:+.2f} more for each "
        "coordinate that a step adds: check each normalising constant, such as log(2 pi)/2 = 0.92 for a normal, any "
        "Jacobian, and the chances of choosing a birth and a death."
    )
    fits = [(score(1.0, constant), "constant missing", advice)]
    fits += [(score(multiple, 0.0), cause, advice) for multiple, cause, advice in WRONG_MULTIPLES if subject.has_term]
    quiet = min(QUIET, score(1.0, 0.0) / 2)
    cause, advice = next((fit[1:] for fit in sorted(fits) if fit[0] < quiet), usual_cause(subject))
    where = _drift(reference, kept, [pairs.weights(pairs.term) for pairs in kept], "accepted steps")
    return bias(subject, evidence, f"its draws disagree with {subject.claim}", where, cause, advice)


def _drift(reference: Stratified, kept: list[ProposedPairs], weights: list[np.ndarray], what: str) -> str:
    """The number of slots in use across which the flow is most clearly out of balance, if there is one."""
    before = reference.sizes[np.hstack([pairs.before.offsets for pairs in kept])]
    after, each = reference.sizes[np.hstack([pairs.after.offsets for pairs in kept])], np.hstack(weights)
    flows = [(each @ ((before <= k) & (after > k)), each @ ((before > k) & (after <= k)), k) for k in np.unique(before)]
    up, down, size = max(flows, key=lambda flow: abs(flow[0] - flow[1]) / math.sqrt(flow[0] + flow[1] + 1))
    if abs(up - down) < 3 * math.sqrt(up + down + 1):
        return "The number of coordinates in use seems right, and their values do not."
    return (
        f"Where the number of real coordinates in use passes between {size} and more, {up / (up + down):.1%} of the "
        f"{what} go up, and balance needs 50%."
    )
