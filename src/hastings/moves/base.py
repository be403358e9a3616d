"""The one shape of a move: it is a composition of others, or it is elementary and has a kernel of its own."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hastings.adaptation.adapter import Adapter, Remarks, Tuning, Untuned
from hastings.compile.python import Function
from hastings.engine.plan import Operation
from hastings.model.kinds import Values
from hastings.proposals.base import Site


class Move:
    """A step that leaves the target invariant."""

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def children(self) -> tuple["Move", ...]:
        """The moves that a composition runs."""
        return ()


class ElementaryMove(Move):
    """Acts on the block ``on``. It never changes: all that warm-up learns for it is in the tuning that it is given."""

    on: Any
    resizes = False
    """Whether it can act on a set of unknown size."""
    tempers_itself = False
    """Whether, as the whole move, it lets its adapter's ``ladder`` decide on tempering."""

    @property
    def title(self) -> str:
        """Its name in ``run.parts`` and in messages."""
        return self.name

    @property
    def built_in(self) -> bool:
        """Whether the library answers for it. Any other move is audited in warm-up."""
        return is_built_in(self)

    @property
    def in_any_coordinates(self) -> bool:
        """Whether it needs no meaning in its coordinates, so that they may be a named parameter's transform."""
        return self.built_in

    def values(self, site: Site) -> list[Values]:
        """For each coordinate of the block. The site's space is still all real when this is asked."""
        return [Values("real")] * site.size

    def functions(self, site: Site) -> tuple[Function, ...]:
        """The user's functions that its kernels call. Raises if it cannot act on the site."""
        return ()

    def adapter(self, site: Site) -> Adapter:
        return Untuned()

    def operations(self, site: Site, functions: tuple[Function, ...], tuning: Tuning) -> Sequence[Operation]:
        """What one step of it does: one update, or any sequence and choice of them that its tuning calls for."""
        raise NotImplementedError

    def remarks(self, site: Site, tuning: Tuning, tally: np.ndarray) -> Remarks:
        """From what its updates did after warm-up: a row of (proposed, accepted) for each of their statistics."""
        return Remarks()


def is_built_in(value: object) -> bool:
    return type(value).__module__.startswith("hastings.")
