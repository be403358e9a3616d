"""The integer move, as the rest of the library sees it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hastings.adaptation.adapter import Adapter, Remarks, Tuning
from hastings.compile.python import Function
from hastings.engine.plan import Update
from hastings.model.kinds import Values
from hastings.moves.base import ElementaryMove
from hastings.moves.integers.adapter import IntegerAdapter, free_integers
from hastings.moves.integers.kernel import KIND_NAMES, REAL, propose
from hastings.proposals import Flip
from hastings.proposals.base import Site

MENUS = {False: (0.3, 0.0, 0.2, 0.5, 0.0, 0.0), True: (0.25, 0.15, 0.15, 0.3, 0.15, 0.0)}
"""The chance of each kind of step, by whether there are several integers."""
MOST_FLIPPED = 8
"""An integer with no more values than this is a flag or a label, whose order may mean nothing."""
FLIPPED_SHARES = {False: 0.75, True: 0.25}
"""Of such integers' updates, those that are plain flips, by whether any real is tied. The rest can carry reals."""
MOST_UPDATES = 128
"""Of each sort in one step. There is one for each coordinate, so that a draw is worth its memory."""


@dataclass(frozen=True, eq=False)
class IntegerMove(ElementaryMove):
    """Acts on the whole state, whose integers are those that were declared so."""

    on = None

    @property
    def name(self) -> str:
        return "Integers"

    def values(self, site: Site) -> list[Values]:
        return [Values("any")] * site.size

    def adapter(self, site: Site) -> Adapter:
        return IntegerAdapter(site.space)

    def operations(self, site: Site, functions: tuple[Function, ...], tuning: Tuning) -> list[Update]:
        space, free = site.space, free_integers(site.space)
        integers, reals = len(free), int(np.sum(~space.integer))
        flags = replace(site, on=tuple(free[(space.high - space.low)[free] < MOST_FLIPPED].tolist()))

        def updates(menu: np.ndarray, count: int, name: str) -> list[Update]:
            update = Update(propose, np.append(menu, tuning["params"]), 2 * reals + 1, statistics=KIND_NAMES, name=name)
            return [update] * min(count, MOST_UPDATES)

        of_reals = updates(np.eye(len(KIND_NAMES))[REAL], max(int(tuning["ties"]), min(reals, 1)), "tied reals")
        flips = math.floor(FLIPPED_SHARES[bool(tuning["ties"])] * flags.size)
        of_flags = [replace(Flip().offer(flags, (), None), name="Flip", on=flags.on, repeats=min(flips, MOST_UPDATES))]
        return updates(np.array(MENUS[integers > 1]), integers - flips, "") + of_flags * bool(flips) + of_reals

    def remarks(self, site: Site, tuning: Tuning, tally: np.ndarray) -> Remarks:
        return Remarks(facts={"profiled": [site.space.names[j] for j in free_integers(site.space)]})
