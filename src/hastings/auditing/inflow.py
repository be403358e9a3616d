"""Does some state receive more than it gives? That refutes a whole step on a discrete space of any size.

If π is invariant, the sum of π(x) P(x, y) over any list of other states x is at most π(y) (1 - P(y, y)). The list for y
is where the step leads from it. A list that misses some way in hides a fault, but invents none.
"""

import math
from dataclasses import dataclass

import numpy as np

from hastings.auditing.causes import bias
from hastings.auditing.evidence import Family, weigh
from hastings.auditing.references import distinct, keys
from hastings.auditing.report import Check, failed
from hastings.auditing.subject import AuditSubject
from hastings.auditing.terrain import PILOT, Terrain

CENTRES = 8
"""Of each sort: the highest states of the walk, the lowest, and any. A wrong temperature shows most at the extremes."""
ROUNDS = 6
"""Each has an equal share of the draws, and the half of the states that gain most go on to the next."""
MOST_NEIGHBOURS = 2048


@dataclass(eq=False)
class _Star:
    """A state, those around it, and the flows so far in units of its own mass."""

    centre: np.ndarray
    neighbours: np.ndarray
    chances: np.ndarray
    gains: np.ndarray
    """What an arrival from each neighbour counts for, given its chance of being tried."""
    came: float = 0.0
    left: float = 0.0
    squares: float = 0.0
    draws: int = 0

    @staticmethod
    def around(subject: AuditSubject, centre: np.ndarray, draws: int) -> "_Star":
        bench = subject.bench
        y = np.hstack([subject.draw(centre.repeat(size, axis=1)) for size in _sizes(subject, draws)])
        y = y[:, (y != centre).any(axis=0)]
        _, first, counts = np.unique(keys(y), return_index=True, return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[:MOST_NEIGHBOURS]
        y = np.hstack([centre, y[:, first[commonest]]])
        values = bench.probe(y)
        masses = np.exp(np.minimum(values - values[0], 50))
        chances = np.sqrt(masses * np.append(1e-9, counts[commonest]))  # the least variance, if it were reversible
        chances /= chances.sum()
        return _Star(centre, y, chances, np.append(0, np.nan_to_num(masses / chances)[1:]))

    @property
    def score(self) -> float:
        return (self.came - self.left) / math.sqrt(self.squares + 1)

    def add(self, subject: AuditSubject, draws: int) -> None:
        for size in _sizes(subject, draws // 2):
            tried = subject.bench.rng.choice(len(self.chances), size, p=self.chances)
            gains = self.gains[tried][(subject.draw(self.neighbours.take(tried, axis=1)) == self.centre).all(axis=0)]
            left = (subject.draw(self.centre.repeat(size, axis=1)) != self.centre).any(axis=0).sum()
            self.came, self.left, self.squares = (
                self.came + gains.sum(),
                self.left + left,
                self.squares + gains @ gains + left,
            )
            self.draws += 2 * size
            subject.bench.tick(2 * size)


def _sizes(subject: AuditSubject, total: int) -> list[int]:
    count = total // subject.batch + 1
    return [total // count + 1] * count


def find_gaining_state(subject: AuditSubject, terrain: Terrain, budget: float, rate: float) -> Check | None:
    """None if no state is shown to gain, in about ``budget`` draws or, on a hint, a few times as many."""
    bench, states = subject.bench, distinct(terrain.some(8 * PILOT))
    order = np.argsort(bench.probe(states))
    centres = distinct(np.hstack([states[:, order[-CENTRES:]], states[:, order[:CENTRES]], states[:, :CENTRES]]))
    stars = live = [_Star.around(subject, centre[:, None], int(budget / 4 / centres.shape[1])) for centre in centres.T]
    for round_ in range(4 * ROUNDS):
        for star in live:
            star.add(subject, int(budget / ROUNDS / len(live)))
        sums, squares = np.array([(star.came - star.left, star.squares) for star in stars]).T
        evidence, live = (
            weigh([Family(sums, squares)]),
            sorted(live, key=lambda star: -star.score)[: len(live) // 2 + 1],
        )
        if evidence.log_p < math.log(rate):
            worst = max(stars, key=lambda star: star.score)
            where = (
                f"Under the target, the state {bench.space.show_roughly(worst.centre[:, 0])} would receive "
                f"{worst.came / max(worst.left, 1):.3g} times the flow that leaves it."
            )
            advice = "Check its ratio, its Hastings term, and that a rejection keeps the state."
            finding = bias(
                subject, evidence, "it does not leave the target invariant", where, "wrong accept rule", advice
            )
            return failed(finding, sum(star.draws for star in stars))
        if round_ + 1 >= ROUNDS and not evidence.hint:
            break
    return None
