"""The jump move, as the rest of the library sees it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hastings.adaptation.adapter import Adapter, Remarks, Tuning
from hastings.compile.python import Function
from hastings.engine.plan import Update
from hastings.errors import InputError
from hastings.model.kinds import Values
from hastings.moves.base import ElementaryMove
from hastings.moves.jumps.adapter import JumpAdapter
from hastings.moves.jumps.groups import variables_of
from hastings.moves.jumps.menu import jump_update
from hastings.params.components import Components
from hastings.params.variables import Integers, Ordering
from hastings.proposals.base import Site


@dataclass(frozen=True, eq=False)
class ReversibleJump(ElementaryMove):
    """Births, deaths and moves of the components of each ``params.Many`` in ``on``, and steps of its other parameters.

    As the whole move, it tempers where a count mixes slowly.
    """

    on: Any = None

    resizes = tempers_itself = True

    def values(self, site: Site) -> list[Values]:
        if not site.space.layout or not any(isinstance(each, Components) for each, _ in variables_of(site)):
            raise InputError("ReversibleJump has no set to act on. Give init a params.Many, and name it in any on=.")
        kinds = [Values("any")] * site.space.dim
        for each, first in variables_of(site):
            if isinstance(each, Components):
                kinds[first : first + each.size] = [Values("integer" if whole else "real") for whole in each.integer]
        return [kinds[j] for j in site.on]

    def adapter(self, site: Site) -> Adapter:
        return JumpAdapter(site)

    def operations(self, site: Site, functions: tuple[Function, ...], tuning: Tuning) -> list[Update]:
        return [jump_update(tuning)]

    def remarks(self, site: Site, tuning: Tuning, tally: np.ndarray) -> Remarks:
        """It offers each integer beside the sets every other value."""
        integers = (v for v, _ in variables_of(site) if isinstance(v, Integers) and not isinstance(v, Ordering))
        names = [name for each in integers for name in each.column_names]
        return Remarks(facts={"profiled": names} if names else {})
