"""The fitted move, as the rest of the library sees it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hastings.adaptation.adapter import Adapter, Remarks, Tuning
from hastings.compile.python import Function
from hastings.engine.plan import Update
from hastings.moves.base import ElementaryMove
from hastings.moves.fitted.adapter import FitAdapter
from hastings.moves.fitted.kernel import fitted_update
from hastings.proposals.base import Site
from hastings.results.facts import Mode


@dataclass(frozen=True, eq=False)
class Fitted(ElementaryMove):
    """Searches for the modes of the real coordinates ``on``, fits them in warm-up, and proposes from the fit."""

    on: Any = None

    def adapter(self, site: Site) -> Adapter:
        return FitAdapter(site)

    def operations(self, site: Site, functions: tuple[Function, ...], tuning: Tuning) -> list[Update]:
        return [fitted_update(tuning, site.size)]

    def remarks(self, site: Site, tuning: Tuning, tally: np.ndarray) -> Remarks:
        """Each mode with its share of the steps. A mode of a block is no place in the whole space."""
        if not site.whole:
            return Remarks()
        visits = tally[:, 0].reshape(len(tuning["modes"]), -1).sum(axis=1)
        places, owners = np.unique(tuning["modes"], axis=0, return_inverse=True)  # several components may tile one
        weights = np.bincount(owners.ravel(), visits) / max(visits.sum(), 1)
        order = [k for k in np.argsort(-weights) if weights[k]]
        return Remarks(modes=tuple(Mode(tuple(places[k].tolist()), float(weights[k])) for k in order))
