"""Pairs (x, y), with x from a reference μ and y proposed from x.

The Hastings term does not depend on the target. So if it is right, a pair weighted by its chance of acceptance under
μ is as likely as its reverse, and that stays true within any region that holds both ends.
"""

from dataclasses import dataclass

import numpy as np

from hastings.auditing.evidence import NONE, Evidence, weigh
from hastings.auditing.quantities import Scaling
from hastings.auditing.references import Listed, Points, Reference
from hastings.auditing.subject import AuditSubject
from hastings.auditing.tallies import MOST_CROSSED, Flows, Visits, usual_lengths
from hastings.auditing.terrain import Terrain

ROUNDING = 1e-6
"""A change of a score, or a Hastings term, that is smaller than this has no sign to trust."""
CHEAP = 2000
"""Compiled cycles, in which the log-density costs no more than the rest of a pair."""


@dataclass(frozen=True, eq=False)
class ProposedPairs:
    before: Points
    after: Points
    term: np.ndarray
    tried: int
    watched: np.ndarray | None = None
    """``(2, rows, pairs)``: the log-density and the observed quantities, before and after."""

    def weights(self, term: np.ndarray) -> np.ndarray:
        return np.exp(np.fmin(self.after.log_mu - self.before.log_mu + np.nan_to_num(term, nan=-np.inf), 0))

    @property
    def acceptance(self) -> float:
        return float(self.weights(self.term).sum()) / self.tried

    def steps(self, term: np.ndarray) -> np.ndarray:
        """The change in each score, and last the Hastings term, which also changes sign with the direction."""
        steps = np.vstack([self.after.scores - self.before.scores, term])
        return steps * (np.abs(steps) > ROUNDING)


@dataclass(frozen=True, eq=False)
class Course:
    """A part, and the reference that it is tried on."""

    subject: AuditSubject
    terrain: Terrain
    reference: Reference
    checked: bool
    """Whether to ask the log-density if each state is in the support, since the reference may stray outside."""

    def inside(self, x: np.ndarray) -> np.ndarray:
        bench = self.subject.bench
        inside = bench.space.contains(x.T)
        if self.checked:
            inside[inside] = bench.log_density(x[:, inside]) > self.terrain.floor
        return inside

    def pairs(self, n: int) -> ProposedPairs:
        before = self.reference.draw(self.subject.bench.rng, n)
        before = before[self.inside(before.x)]
        y, returned = self.subject.offer(before.x)
        after = self.reference.weigh(y, before)
        kept = (after.log_mu > -np.inf) & (after.x != before.x).any(axis=0)
        kept[kept] = self.inside(after.x.compress(kept, axis=1))
        before, after = before[kept], after[kept]
        term = self.subject.log_term(before.x, after.x, returned[kept])
        before, after = before[term > -np.inf], after[term > -np.inf]
        heights = np.array([[self._height(before)], [self._height(after)]])
        watched = np.concatenate([heights, self.subject.bench.observed.at_ends(before.x, after.x)], axis=1)
        return ProposedPairs(before, after, term[term > -np.inf], n, watched)

    def _height(self, points: Points) -> np.ndarray:
        """The log-density. Where that is dear, or there is only one coordinate, the reference's stands in for it."""
        bench = self.subject.bench
        if bench.space.dim > 1 and (bench.trials.model.cycles < CHEAP or self.terrain.listable(self.subject)):
            return np.maximum(bench.probe(points.x), self.terrain.floor)
        return points.log_mu


class BalanceTest:
    """The statistics of one course. Their scales come from a pilot that is not counted."""

    def __init__(self, course: Course, pilot: ProposedPairs) -> None:
        reference, cloud = course.reference, course.terrain.cloud
        self.free = free = reference.free
        self.others = np.setdiff1d(np.arange(len(cloud)), free)[:MOST_CROSSED]
        self.centres, self.spreads = cloud[self.others].mean(axis=1), cloud[self.others].std(axis=1) + 1e-300
        lengths = usual_lengths(pilot.steps(pilot.term), weights := pilot.weights(pilot.term))
        self.rows = len(reference.owners) + course.subject.has_term
        crossed = free[: len(free) * (len(cloud) > 1 and len(free) <= MOST_CROSSED)]
        owners = np.append(reference.owners, NONE)
        self.flows = Flows(owners[: self.rows], lengths[: self.rows], crossed, np.append(crossed, self.others))
        self.visits = Visits(reference.states.shape[1]) if isinstance(reference, Listed) else None
        self.tried, self.travel = 0, np.zeros(len(free))
        assert pilot.watched is not None
        self.scaling = Scaling.of(pilot.watched[0])
        self.watched, self.watched_travel = (
            Flows.of_scores(self._watched(pilot)[1], weights),
            np.zeros(len(pilot.watched[0])),
        )

    def _watched(self, pairs: ProposedPairs) -> tuple[np.ndarray, np.ndarray]:
        """The middle and the length of each step, in the log-density and the observed quantities."""
        assert pairs.watched is not None
        before, after = self.scaling(pairs.watched)
        return (before + after) / 2, (after - before) * (np.abs(after - before) > ROUNDING)

    def add(self, pairs: ProposedPairs, term: np.ndarray) -> None:
        before, after, weights = pairs.before, pairs.after, pairs.weights(term)
        steps = pairs.steps(np.nan_to_num(term))[: self.rows]
        middle = np.vstack([(before.scores + after.scores) / 2, np.zeros((self.rows - len(after.scores), len(after)))])
        others = ((before.x[self.others] + after.x[self.others]) / 2 - self.centres[:, None]) / self.spreads[:, None]
        self.flows.add(middle, steps, weights, np.vstack([middle[: len(self.flows.crossed)], others]))
        if self.visits:
            self.visits.add(before.offsets, after.offsets, weights, weights)
        self.tried += pairs.tried
        self.travel += steps[: len(self.free)] ** 2 @ weights
        middle, steps = self._watched(pairs)
        self.watched.add(middle, steps, weights)
        self.watched_travel += steps**2 @ weights

    def evidence(self) -> Evidence:
        return weigh(self.flows.families() + self.watched.families() + (self.visits.families() if self.visits else []))
