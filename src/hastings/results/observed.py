"""What the verdict asks of an observed quantity, which is less than it asks of a parameter."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from hastings.diagnostics.examine import MIN_DRAWS, Examination
from hastings.diagnostics.verdict import Verdict

USUAL_SHARE = 0.99
"""A quantity with one value in so many of the draws is all but certain."""
ROUNDING = 1e-12
"""Of a value. A sum that is 1 by construction varies by less."""
OF_THE_STATE = ("stuck", "unresolved")
"""A function of a healthy state may hold one value for long, or take few values. Its parameters answer for these."""


def excused(verdict: Verdict, names: Iterable[str], read: Callable[[str], np.ndarray]) -> Verdict:
    """Without the charges that these observed columns need not answer. ``read`` gives ``(draws, walkers)``.

    One that is constant is not judged. One that is nearly so need not change often, but still needs its effective
    draws, which it lacks if its rare changes last long.
    """
    examinations = dict(verdict.examinations)
    for name in names:
        if (found := examinations.get(name)) and found.problems:
            if lenient := _excused(found, read(name)):
                examinations[name] = lenient
            else:
                del examinations[name]
    return replace(verdict, examinations=examinations)


def _excused(found: Examination, values: np.ndarray) -> Examination | None:
    if len(values) < MIN_DRAWS or not np.isfinite(values).all():
        return found
    middle = np.median(values)
    unusual = np.abs(values - middle) > ROUNDING * abs(middle)
    if np.count_nonzero(unusual) <= 1:
        return None
    pardoned = (*OF_THE_STATE, "rare") if unusual.mean() <= 1 - USUAL_SHARE else OF_THE_STATE
    return replace(found, problems=tuple(problem for problem in found.problems if problem.kind not in pardoned))
