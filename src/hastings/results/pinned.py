"""Integers that the target all but fixes, such as the flag of a regressor that the data leave in no doubt."""

from collections.abc import Iterator

import numpy as np

from hastings.results.coverage import learnt
from hastings.results.draws import Draws

PINNED_SHARE = 0.99
FEWEST_STEPS = 200
"""For each walker. Every step offers each integer about one other value."""


def pinned_integers(run: Draws) -> Iterator[str]:
    """Those that keep one value in nearly all draws, and in most of each walker's. They have no ESS to judge.

    Only under a move that offers an integer every other value, with the reals that suit it, is that the target's doing.
    """
    if run.record.shape[0] * run.facts.thin >= FEWEST_STEPS:
        for name in learnt(run.facts, "profiled") or ():
            values = run.column(name)
            shares = (values == np.median(values[-1])).mean(axis=0)
            if shares.mean() >= PINNED_SHARE and shares.min() > 0.5:
                yield name
