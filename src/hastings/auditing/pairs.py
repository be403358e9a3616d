"""Pairs (x, y), with x from a reference μ and y proposed from x.

The Hastings term does not depend on the target. So if it is right, a pair weighted by its chance of acceptance under
μ is as likely as its reverse, and that stays true within any region that holds both ends.
"""

from dataclasses import dataclass

import numpy as np

from hastings.auditing.evidence import NONE, Evidence, weigh
from hastings.auditing.references import Listed, Points, Reference
from hastings.auditing.subject import AuditSubject
from hastings.auditing.tallies import MOST_CROSSED, Flows, Visits
from hastings.auditing.terrain import Terrain

ROUNDING = 1e-6
"""A change of a score, or a Hastings term, that is smaller than this has no sign to trust."""


@dataclass(frozen=True, eq=False)
class ProposedPairs:
    before: Points
    after: Points
    term: np.ndarray
    tried: int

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
        after = self.reference.weigh(self.subject.draw(before.x), before)
        kept = (after.log_mu > -np.inf) & (after.x != before.x).any(axis=0)
        kept[kept] = self.inside(after.x.compress(kept, axis=1))
        before, after = before[kept], after[kept]
        term = self.subject.log_term(before.x, after.x)
        return ProposedPairs(before[term > -np.inf], after[term > -np.inf], term[term > -np.inf], n)


class BalanceTest:
    """The statistics of one course. Their scales come from a pilot that is not counted."""

    def __init__(self, course: Course, pilot: ProposedPairs) -> None:
        reference, cloud = course.reference, course.terrain.cloud
        self.free = free = reference.free
        self.others = np.setdiff1d(np.arange(len(cloud)), free)[:MOST_CROSSED]
        self.centres, self.spreads = cloud[self.others].mean(axis=1), cloud[self.others].std(axis=1) + 1e-300
        steps, weights = np.abs(pilot.steps(pilot.term)), pilot.weights(pilot.term) + 1e-300
        lengths = (steps @ weights + 1e-300) / ((steps > 0) @ weights + 1e-300)
        self.rows = len(reference.owners) + course.subject.has_log_q
        crossed = free[: len(free) * (len(cloud) > 1 and len(free) <= MOST_CROSSED)]
        owners = np.append(reference.owners, NONE)
        self.flows = Flows(owners[: self.rows], 1.25 * lengths[: self.rows], crossed, np.append(crossed, self.others))
        self.visits = Visits(reference.states.shape[1]) if isinstance(reference, Listed) else None
        self.tried, self.travel = 0, np.zeros(len(free))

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

    def evidence(self) -> Evidence:
        return weigh(self.flows.families() + (self.visits.families() if self.visits else []))
