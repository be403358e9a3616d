"""Puts a failed test into words: the evidence, where it shows, and the likely cause."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from hastings.auditing.evidence import NONE, Evidence
from hastings.auditing.pairs import BalanceTest, Course, ProposedPairs
from hastings.auditing.report import Finding
from hastings.auditing.subject import AuditSubject
from hastings.model.space import Space

Term = Callable[[ProposedPairs], np.ndarray]

QUIET = 5.0
"""The largest of a few thousand scores rarely passes this by chance."""
WRONG_MULTIPLES = (
    (-1.0, "term inverted", "The term is log q(x|y) - log q(y|x), from log_q(to, given): are the two swapped?"),
    (0.5, "term applied twice", "Half of the term fits: a factor is counted twice."),
    (0.0, "term not needed", "The draws fit a symmetric step, and the term does not."),
)
"""The cause and the advice, if this multiple of the Hastings term would be right."""


def usual_cause(subject: AuditSubject) -> tuple[str, str]:
    """With its advice, where nothing more is known."""
    if not subject.has_term:
        return "term omitted", "The step is not symmetric, so give its log_q in place of symmetric=True."
    if subject.returns_ratio:
        return "draw and density disagree", "Check that the ratio is log q(x|y) - log q(y|x), with any Jacobian in it."
    return "draw and density disagree", (
        "Check that log_q(to, given) is the density of what draw does, with every factor that depends on given."
    )


def explain_proposal(course: Course, pilot: ProposedPairs, kept: list[ProposedPairs], evidence: Evidence) -> Finding:
    subject, space = course.subject, course.subject.bench.space
    # The test stopped as soon as it could, and telling causes apart takes more.
    more = 8 if subject.compiled and subject.bench.trials.model.compiled[0] else 2
    kept = kept + [course.pairs(max(kept[-1].tried, 4096)) for _ in range(more)]
    evidence = max(evidence, _retry(course, pilot, kept, lambda pairs: pairs.term), key=lambda each: each.score)
    x, y = np.hstack([pairs.before.x for pairs in kept]), np.hstack([pairs.after.x for pairs in kept])
    weights = np.concatenate([pairs.weights(pairs.term) for pairs in kept])
    moved = course.terrain.moved(subject)
    suspects = list(evidence.coordinates) or moved.tolist()
    cause, advice = _cause(course, pilot, kept, evidence, suspects)
    where = _imbalance(space, x, y, weights, suspects, evidence.beside)
    return bias(subject, evidence, f"its draws disagree with {subject.claim}", where, cause, advice)


def bias(subject: AuditSubject, evidence: Evidence, what: str, where: str, cause: str, advice: str) -> Finding:
    names = tuple(subject.bench.space.names[j] for j in evidence.coordinates)
    shown = f" in {', '.join(names[:5])}{', ...' * (len(names) > 5)}" if names and subject.bench.space.dim > 1 else ""
    p_value = max(math.exp(evidence.log_p), 1e-300)
    message = (
        f"{subject.part.name} is biased{shown}: {what} ({evidence.score:.0f} standard errors, p ≤ {p_value:.0e}). "
        f"{where} Likely cause: {cause}. {advice}"
    )
    return Finding("bias", subject.part.name, message, cause, names, p_value)


def _retry(course: Course, pilot: ProposedPairs, kept: list[ProposedPairs], term: Term) -> Evidence:
    balance = BalanceTest(course, pilot)
    for pairs in kept:
        balance.add(pairs, term(pairs))
    return balance.evidence()


def _cause(
    course: Course, pilot: ProposedPairs, kept: list[ProposedPairs], evidence: Evidence, suspects: list[int]
) -> tuple[str, str]:
    """Another term that makes the evidence vanish, while as many pairs are accepted, or else a guess."""
    usual = sum(pairs.weights(pairs.term).sum() for pairs in kept)
    fits = [
        (_retry(course, pilot, kept, term).score, rank, cause, advice)
        for rank, (term, cause, advice) in enumerate(_other_terms(course, suspects))
        if sum(pairs.weights(term(pairs)).sum() for pairs in kept) > 0.2 * usual
    ]
    if fits and min(fits)[0] < min(QUIET, evidence.score / 2):
        return min(fits)[2:]
    if edge := _at_the_edge(
        course, np.hstack([p.before.x for p in kept]), suspects[0], crossed=evidence.beside not in (NONE, suspects[0])
    ):
        return edge
    return usual_cause(course.subject)


def _other_terms(course: Course, suspects: list[int]) -> Iterator[tuple[Term, str, str]]:
    subject = course.subject
    for multiple, cause, advice in WRONG_MULTIPLES if subject.has_term else ():
        yield partial(_multiplied, multiple), cause, advice
    moved = course.terrain.moved(subject).tolist()
    for chosen in [suspects, moved] if sorted(suspects) != moved else [moved]:
        for scale, factor, log_factor in _scales(subject.bench.space, course.terrain.cloud, chosen):

            def term(pairs: ProposedPairs, log_factor: Callable[[np.ndarray], np.ndarray] = log_factor) -> np.ndarray:
                return pairs.term + log_factor(pairs.after.x) - log_factor(pairs.before.x)

            if subject.returns_ratio:
                advice = f"The step is on the {scale} scale, so the ratio needs log({factor}), less the same at x."
                yield term, "Jacobian missing", advice
            elif subject.has_log_q:
                yield term, "Jacobian missing", f"The step is on the {scale} scale, so log_q needs -log({factor})."
            else:
                yield (
                    term,
                    "term omitted",
                    (
                        f"The step is symmetric on the {scale} scale alone, so its Jacobian is missing: "
                        f"give log_q with -log({factor}) in it, in place of symmetric=True."
                    ),
                )


def _multiplied(multiple: float, pairs: ProposedPairs) -> np.ndarray:
    return multiple * pairs.term


def _scales(
    space: Space, cloud: np.ndarray, chosen: list[int]
) -> Iterator[tuple[str, str, Callable[[np.ndarray], np.ndarray]]]:
    """Scales that a step is often made on, each with dx/ds as text and as a logarithm."""
    if space.discrete[chosen].any():
        return
    yield "log", "to", lambda x: np.log(np.abs(x[chosen])).sum(axis=0)
    low, high = space.low[chosen, None], space.high[chosen, None]
    if ((cloud[chosen] > 0) & (cloud[chosen] < 1)).all():
        yield "logit", "to (1 - to)", lambda x: np.log(x[chosen] * (1 - x[chosen])).sum(axis=0)
    elif np.isfinite([low, high]).all():
        yield "logit", "(to - low) (high - to)", lambda x: np.log((x[chosen] - low) * (high - x[chosen])).sum(axis=0)


def _at_the_edge(course: Course, states: np.ndarray, j: int, crossed: bool) -> tuple[str, str] | None:
    """From the outermost states, steps that never leave the support were clamped, or drawn again, or folded."""
    terrain, subject = course.terrain, course.subject
    if terrain.kinds[j].discrete:
        return None
    if len(atoms := terrain.kinds[j].atoms):
        return "clamped to a limit", f"Many candidates are exactly {atoms[0]:g}. Return them as drawn, to be rejected."
    for side, end in ((-1, states[j].argmin()), (1, states[j].argmax())):
        x = states[:, [end]].repeat(128, axis=1)
        y = subject.draw(x)
        steps = (y - x)[j][y[j] != x[j]]
        beyond, pilot = x[:, :1].copy(), terrain.pilots[subject.k]
        beyond[j] += side * np.abs(steps).mean()
        usual = np.abs(steps).mean() > 0.6 * np.abs(pilot.drawn[j] - pilot.x[j]).mean()  # a step may shrink instead
        if (
            subject.bench.probe(beyond)[0] == -np.inf
            and terrain.admits(y).all()
            and (side * steps < 0).mean() > 0.7
            and usual
        ):
            if crossed:
                return "fold not symmetric", "A correlated step cannot be reflected or redrawn. Wrap it, or reject it."
            return "redraw not corrected", (
                "No candidate falls outside, so they are drawn again or folded back, which changes their density. "
                "Return them as drawn, to be rejected, or put the chance of landing inside in log_q."
            )
    return None


def regions(values: np.ndarray) -> tuple[np.ndarray, int]:
    """Each value's region, and how many there are."""
    starts = np.unique(np.quantile(values, [0, 0.002, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97, 0.998], method="nearest"))
    return np.searchsorted(starts[1:], values, side="right"), len(starts)


def span(space: Space, j: int, values: np.ndarray) -> str:
    low, high = values.min(), values.max()
    digits = 3 + max(int(math.log10(max(abs(low), abs(high)) / (high - low))), 0) if high > low else 6
    name = space.names[j]
    return f"{name} is {low:.{digits}g}" if low == high else f"{name} is between {low:.{digits}g} and {high:.{digits}g}"


def _imbalance(
    space: Space, x: np.ndarray, y: np.ndarray, weights: np.ndarray, suspects: list[int], beside: int
) -> str:
    """The region where steps one way most clearly outweigh the steps back."""
    j, found = suspects[0], []
    k, lengths = j if beside == NONE else beside, np.abs(y[j] - x[j])
    middle, way = (x[k] + y[k]) / 2, np.sign(y[j] - x[j])
    region, count = regions(middle)
    for words, chosen in (("steps", lengths > 0), ("long steps", lengths > np.quantile(lengths, 0.75))):
        for r in range(count):
            here = chosen & (region == r)
            up, down = weights[here & (way > 0)].sum(), weights[here & (way < 0)].sum()
            found.append((abs(up - down) / math.sqrt(up + down + 1), up, down, words, here))
    _, up, down, words, here = max(found, key=lambda each: each[0])
    if not here.any():
        return ""
    ends = np.append(x[k][here], y[k][here]) if space.discrete[k] else middle[here]
    return (
        f"Where {span(space, k, ends)}, {max(up, down) / (up + down):.1%} of the accepted {words} "
        f"{'raise' if up > down else 'lower'} {space.names[j]}, and balance needs 50%."
    )
