"""On discrete states, the chance of a step and that of its way back can be counted, by drawing at both ends.

The pairs (x, y) are steps that the chain takes, so nothing is assumed about the space. If the Hastings term t is right,
a draw at x that gives y, weighted by min(1, exp(t)), is as likely as a draw at y that gives x, weighted likewise.

Many steps undo themselves: the random numbers that take x to y also take y to x, as in a swap. Those with a term of 0
balance exactly, so they are left out at both ends, and the counting is spent on the rest.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from hastings.auditing.causes import QUIET, WRONG_MULTIPLES, bias, usual_cause
from hastings.auditing.evidence import DETECTED, NONE, Evidence, Family, weigh
from hastings.auditing.inflow import find_gaining_state
from hastings.auditing.pace import Power
from hastings.auditing.report import Check, Finding, Untestable, failed
from hastings.auditing.subject import AuditSubject
from hastings.auditing.tallies import MOST_CROSSED
from hastings.auditing.terrain import Terrain

MOST_CYCLES, DRAWS_IN_PYTHON = 4e9, 80_000
"""What the draws may cost at an effort of 1."""
CYCLES_A_DRAW, CYCLES_A_COORDINATE = 300, 12
"""Besides the user's own code."""
OVERCOUNT = 20
"""The compiler's count of work supposes long loops and dear random numbers, and is about so many times a draw's own."""
FEWEST_SURVEYED, MOST_SURVEYED = 2**12, 2**15
"""The candidates that the steps are chosen from. Each costs two calls of the log-density, so Python gets the fewest."""
SURVEY_CYCLES, SURVEY_CYCLES_A_COORDINATE = 1e9, 100
FEWEST_PAIRS, MOST_PAIRS, HITS_A_PAIR = 16, 1024, 100
LEARNING = 14.0
"""Finding the sign of each of m pairs' errors adds about this times √m to the squared score that a fault needs."""
GROSS = 0.7
"""The error, about a factor of two, that is supposed of any kind of step too rare to have been tried."""
CHASED, WORTH_CHASING = 8, 2.7
"""At the end, so many of the most lopsided pairs are counted further, for as long as they keep such a score."""
NOT_REVERSIBLE = (
    "It is not reversible, which a whole step need not be, and no test could show whether it is invariant. If it is "
    "one accept-or-reject step, then it is biased: give its proposal to proposals.Custom, and the audit can decide."
)


@dataclass(frozen=True, eq=False)
class _Steps:
    """Steps that the chain takes and that do not undo themselves, in random order."""

    x: np.ndarray
    y: np.ndarray
    term: np.ndarray
    rise: np.ndarray
    """Of the log-density."""
    share: float
    """Of all candidates."""
    undone: float
    """The share of all candidates that the chain takes, and that do undo themselves."""
    surveyed: int


def count_ways_back(subject: AuditSubject, terrain: Terrain, effort: float, rate: float) -> Check:
    """A whole step is tested for reversibility. That is enough but is not required, so only its inflow can fail it."""
    bench, pace, compiled = subject.bench, terrain.pace, subject.compiled
    assert pace
    cheap = (
        SURVEY_CYCLES / (bench.trials.model.cycles + SURVEY_CYCLES_A_COORDINATE * bench.space.dim) if compiled else 0
    )
    steps = _survey(subject, terrain, int(max(effort * np.clip(cheap, FEWEST_SURVEYED, MOST_SURVEYED), 512)))
    budget = effort * _affordable(subject)
    if not (moves := steps.share + steps.undone):
        raise Untestable("the chain takes none of its steps")

    def power(error: float) -> Power:
        return Power(math.sqrt(max(steps.share * min(error, 2) ** 2, 3 * GROSS**2 / steps.surveyed) / moves), moves)

    if not len(steps.term):
        return power(0.0).check(subject, pace, 1.0, steps.surveyed)
    trial = _Counts(subject, steps, FEWEST_PAIRS)
    trial.add(trial.shared_out(budget / 64))
    counts = _Counts(subject, steps, int(np.clip(64 * trial.hits.sum() / HITS_A_PAIR, FEWEST_PAIRS, MOST_PAIRS)))
    limit, evidence, size = math.log(rate), Evidence(), min(budget / 32, 16 * MOST_PAIRS)
    while (spent := 2 * counts.draws.sum()) < budget and evidence.log_p >= limit:
        counts.add(counts.shared_out(min(max(size, spent / 2), budget - spent)))
        evidence = counts.evidence()
        if not evidence.hint and power(counts.error()).suffices(subject, pace, effort):
            break
    while 2 * counts.draws.sum() < 4 * budget and evidence.log_p >= limit:
        more = counts.shared_out(counts.draws.sum()) if evidence.hint and counts.is_widespread() else counts.chased()
        if not more.any():
            break
        counts.add(more)
        evidence = counts.evidence()

    name, pairs = subject.part.name, steps.surveyed + 2 * int(counts.draws.sum())
    if evidence.log_p < limit:
        if subject.forced:
            gaining = find_gaining_state(subject, terrain, budget, rate)
            return gaining or Check(name, "inconclusive", NOT_REVERSIBLE, pairs=pairs)
        return failed(_explain(subject, counts, evidence), pairs)
    p_value = 1.0 if subject.forced else math.exp(evidence.log_p)
    check = power(counts.error()).check(subject, pace, p_value, pairs)
    if check.outcome == "inconclusive" and counts.error() > 1:
        message = f"In {pairs:,} draws, too few repeated a given step for its way back to be counted."
        return replace(check, message=f"{message} A larger effort= may help.")
    return check


def _affordable(subject: AuditSubject) -> float:
    model, dim = subject.bench.trials.model, subject.bench.space.dim
    if not subject.compiled:
        return DRAWS_IN_PYTHON / max(dim / 400, 1)
    work = sum(native.work for native in model.natives[subject.part.first_call :][: subject.written] if native)
    return max(
        MOST_CYCLES / (work / OVERCOUNT + CYCLES_A_DRAW + CYCLES_A_COORDINATE * dim),
        DRAWS_IN_PYTHON / max(dim / 400, 1),
    )


def _same(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.abs(x - y) <= 1e-13 * np.abs(y)


def _undone(subject: AuditSubject, x: np.ndarray, y: np.ndarray, streams: np.ndarray, term: np.ndarray) -> np.ndarray:
    """Which steps the same streams lead back from, with a term of 0 both ways. It is the same from either end."""
    if (undone := np.abs(term) < 1e-9).any():
        back, returned = subject.offer(y[:, undone], streams[:, undone])
        undone[undone] = _same(back, x[:, undone]).all(axis=0) & (np.abs(returned) < 1e-9)
    return undone


def _survey(subject: AuditSubject, terrain: Terrain, count: int) -> _Steps:
    bench, found, surveyed, undone, kept = subject.bench, [], 0, 0, 0
    size = int(np.clip(2**19 // bench.space.dim, 64, min(count, MOST_PAIRS)))
    while surveyed < count and kept < MOST_PAIRS:
        x, streams = terrain.some(size), bench.streams(size)
        y, returned = subject.offer(x, streams)
        moved = ~_same(x, y).all(axis=0) & bench.space.contains(y.T)
        x, y, streams, returned = x[:, moved], y[:, moved], streams[:, moved], returned[moved]
        taken, term, rise = subject.judge(x, y, returned)
        x, y, streams, term, rise = x[:, taken], y[:, taken], streams[:, taken], term[taken], rise[taken]
        rest = ~_undone(subject, x, y, streams, term)
        found.append((x[:, rest], y[:, rest], term[rest], rise[rest]))
        surveyed, undone, kept = surveyed + size, undone + (~rest).sum(), kept + rest.sum()
        bench.tick(size)
    x, y, term, rise = (np.hstack(arrays) for arrays in zip(*found, strict=True))
    return _Steps(x, y, term, rise, len(term) / surveyed, undone / surveyed, surveyed)


class _Counts:
    """Draws at both ends of some steps. Arrays of ``(2, pairs)`` hold the way there, and then the way back."""

    def __init__(self, subject: AuditSubject, steps: _Steps, most: int) -> None:
        self.subject, self.x, self.y, self.term = subject, steps.x[:, :most], steps.y[:, :most], steps.term[:most]
        self.size = len(self.term)
        self.draws, self.hits, self.flows = np.zeros(self.size), np.zeros((2, self.size)), np.zeros((2, self.size))
        self.squares, self.learned = np.zeros(self.size), np.zeros((2, 1))
        observed = subject.bench.observed
        whole = np.vstack(
            [steps.rise[:most], self.term, (self.y - self.x).sum(axis=0), observed(self.y) - observed(self.x)]
        )
        self._own = np.flatnonzero((self.x != self.y).any(axis=1))[:MOST_CROSSED]
        self._changes = [_signed(np.vstack([np.ones(self.size), whole])), _signed((self.y - self.x)[self._own])]

    @property
    def excess(self) -> np.ndarray:
        return self.flows[0] - self.flows[1]

    @property
    def scores(self) -> np.ndarray:
        return self.excess / np.sqrt(self.squares + 1)

    def shared_out(self, draws: float) -> np.ndarray:
        """So that each pair gets about as many hits, and one that gets none does not take all the draws."""
        costs = (self.draws + 1) / (self.flows.sum(axis=0) + 2)
        costs = np.minimum(costs, 8 * np.median(costs))
        return np.ceil(draws / 2 * costs / costs.sum()).astype(int)

    def chased(self) -> np.ndarray:
        scores = np.abs(self.scores)
        return (self.draws * (scores >= max(np.sort(scores)[-CHASED:][0], WORTH_CHASING))).astype(int)

    def is_widespread(self) -> bool:
        """Whether no pair by itself looks much worse than chance would make the worst."""
        return bool(np.abs(self.scores).max() < math.sqrt(2 * math.log(2 * self.size)) + 0.5)

    def add(self, draws: np.ndarray) -> None:
        """``draws`` more at each end of each pair."""
        rates = self.excess / (self.squares + 10)
        bets = (rates / (2 * np.sqrt(np.mean(rates**2)) + 1e-9)).clip(-1, 1)
        for way, (start, end) in enumerate([(self.x, self.y), (self.y, self.x)]):
            pairs, weights = self._hits(start, end, np.repeat(np.arange(self.size), draws))
            flows, squares = (np.bincount(pairs, weights**power, self.size) for power in (1, 2))
            self.hits[way] += np.bincount(pairs, minlength=self.size)
            self.flows[way] += flows
            self.squares += squares
            self.learned[:, 0] += (1 - 2 * way) * (bets @ flows), bets**2 @ squares
        self.draws += draws

    def _hits(self, start: np.ndarray, end: np.ndarray, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pair of each draw that reached its other end, and its weight."""
        subject, bench, found = self.subject, self.subject.bench, []
        telling = np.abs(start - end).argmax(axis=0)
        wanted = end[telling, np.arange(self.size)]
        for some in np.array_split(pairs, len(pairs) // subject.batch + 1):
            streams = bench.streams(len(some))
            y, returned = subject.offer(start.take(some, axis=1), streams)
            hit = np.flatnonzero(_same(y[telling[some], np.arange(len(some))], wanted[some]))
            hit = hit[_same(y[:, hit], end[:, some[hit]]).all(axis=0)]
            found.append((some[hit], streams[:, hit], returned[hit]))
            bench.tick(len(some))
        pairs, streams, term = (np.hstack(arrays) for arrays in zip(*found, strict=True))
        if not subject.returns_ratio:
            term = (self.term if start is self.x else -self.term)[pairs]
        counted = ~_undone(subject, start[:, pairs], end[:, pairs], streams, term)
        return pairs[counted], np.exp(np.minimum(term[counted], 0))

    def evidence(self) -> Evidence:
        broad = (
            Family(changes @ self.excess, changes**2 @ self.squares, owners).both_ways()
            for changes, owners in zip(self._changes, (NONE, self._own), strict=True)
        )
        return weigh([*broad, Family(self.excess, self.squares).both_ways(), Family(*self.learned)])

    def error(self) -> float:
        """The root mean square error in these steps' ratios that would show. Pairs with few hits count the most."""
        hits = self.size / np.mean(1 / (self.flows.sum(axis=0) + 0.5))
        return math.sqrt(4 * (DETECTED**2 + LEARNING * math.sqrt(self.size)) / hits + 3 * GROSS**2 / self.size)


def _signed(changes: np.ndarray) -> np.ndarray:
    """Each row as weights in [-1, 1]."""
    usual = np.abs(changes).sum(axis=1, keepdims=True) / ((changes != 0).sum(axis=1, keepdims=True) + 1e-300)
    return (changes / (2 * usual + 1e-9)).clip(-1, 1)


def _explain(subject: AuditSubject, counts: _Counts, evidence: Evidence) -> Finding:
    space, worst = subject.bench.space, int(np.abs(counts.scores).argmax())
    x, y, (there, back) = counts.x[:, worst], counts.y[:, worst], counts.hits[:, worst]
    changed = np.flatnonzero(x != y)
    step = ", ".join(f"{space.names[j]} from {x[j]:g} to {y[j]:g}" for j in changed[:4]) + ", ..." * (len(changed) > 4)
    term = float(counts.term[worst].clip(-700, 700))
    needs = (
        f"Its term needs a ratio of {math.exp(-term):.3g}" if subject.has_term else "Symmetry needs them to be equal"
    )
    aside = "" if term else ", not counting those that the same random numbers undo"
    where = (
        f"In {counts.draws[worst]:,.0f} draws at each end, a step that takes {step} came {there:,.0f} times and its "
        f"way back {back:,.0f} times{aside}. {needs}."
    )
    cause, advice = usual_cause(subject)
    if not subject.has_term:
        advice += " If it tries again until the candidate is allowed, return the first one instead, to be rejected."
    for multiple, other_cause, other_advice in WRONG_MULTIPLES if counts.term.any() else ():
        weights = np.exp(np.minimum(np.outer([multiple, -multiple], counts.term), 0))
        excess, squares = np.subtract(*(counts.hits * weights)), (counts.hits * weights**2).sum(axis=0)
        if (excess**2 / (squares + 1)).sum() < counts.size + QUIET * math.sqrt(2 * counts.size):
            broad = counts.term.clip(-1, 1)
            if abs(broad @ excess) < QUIET * math.sqrt(broad**2 @ squares):
                cause, advice = other_cause, other_advice
    return bias(subject, evidence, f"its draws disagree with {subject.claim}", where, cause, advice)
