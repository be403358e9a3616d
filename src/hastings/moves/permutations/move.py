"""The permutation move, as the rest of the library sees it."""

from dataclasses import dataclass, replace

import numpy as np

from hastings.adaptation.adapter import Adapter, Tuning, Window
from hastings.compile.python import Function
from hastings.engine.plan import Update
from hastings.model.kinds import Values
from hastings.moves.base import ElementaryMove
from hastings.moves.permutations import kernels
from hastings.proposals import Reverse, Swap
from hastings.proposals.base import Site

SHARES = {"Swap": 0.3, "Reverse": 0.25, "shift": 0.25, "near swap": 0.1, "jump": 0.1}
"""Of a step's updates. Ciphers and matchings need swaps, tours reversals, and rankings shifts or near swaps."""
MOST_UPDATES = 512
"""In one step. There is one for each place, so that a draw is worth its memory."""
CARRIED = ("real", "integer", "periodic", "simplex", "ordered", "correlation")
"""The kinds of parameter in whose coordinates a difference means something."""
ARCHIVED = 32
"""Draws of the last window."""


@dataclass(frozen=True, eq=False)
class PermutationMove(ElementaryMove):
    on: str

    @property
    def name(self) -> str:
        return "Permutation"

    def values(self, site: Site) -> list[Values]:
        return [Values("integer")] * site.size

    def adapter(self, site: Site) -> Adapter:
        on = list(_with_others(site))
        return _Archiving(on, np.empty((0, len(on))), np.empty((0, len(on))))

    def operations(self, site: Site, functions: tuple[Function, ...], tuning: Tuning) -> list[Update]:
        updates = {
            "Swap": Swap().offer(site, (), None),
            "Reverse": Reverse().offer(site, (), None),
            "shift": Update(kernels.shift, np.empty(0)),
            "near swap": Update(kernels.swap_near, np.empty(0), work_rows=2),
        }
        if len(tuning["archive"]):
            updates["jump"] = Update(
                kernels.jump, np.append(site.size, tuning["archive"]), site.size, on=_with_others(site)
            )
        count = min(site.size, MOST_UPDATES)
        return [replace(each, name=name, repeats=max(round(SHARES[name] * count), 1)) for name, each in updates.items()]


def _with_others(site: Site) -> tuple[int, ...]:
    """The permutation's coordinates, and then those of the integers and reals."""
    assert site.space.layout
    return (*site.on, *np.flatnonzero(np.isin(site.space.layout.forms(), CARRIED)).tolist())


@dataclass(frozen=True, eq=False)
class _Archiving(Adapter):
    on: list[int]
    modes: np.ndarray
    """Where the search came to rest. They stay in the archive, even if no walker is there."""
    draws: np.ndarray

    jumps = True

    def tuning(self) -> Tuning:
        archive = np.unique(np.vstack([self.modes, self.draws]), axis=0)
        return {"archive": archive if len(archive) > 1 else archive[:0]}

    def after_window(self, window: Window) -> Adapter:
        return replace(self, draws=np.random.default_rng(0).permutation(window.draws[:, self.on])[:ARCHIVED])

    def after_search(self, points: np.ndarray) -> Adapter:
        return replace(self, modes=points[:, self.on], draws=self.draws[:0])

    def heated(self, factor: float) -> Adapter:
        return replace(self, modes=self.modes[:0], draws=self.draws[:0])
