"""The whole fit: its components, their weights, and the shares of its kinds of step."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from hastings.adaptation import windows
from hastings.adaptation.adapter import Tuning
from hastings.model.space import Space
from hastings.moves.fitted.component import Component
from hastings.moves.fitted.kernel import CRANK_NICOLSON, INDEPENDENCE, RANDOM_WALK, SINGLE_SITE, TRANSFER
from hastings.moves.fitted.refit import refit
from hastings.results.facts import Mode
from hastings.search.groups import Domain

# Each item of the menu: its kind, its size, its first share of the steps, and its share in the probe. A Crank-Nicolson
# step's size is its ρ, a walk's is a multiple of the best length for a normal, and a single site's is in widths.
_KINDS, _SIZES, _FIRST_SHARES, _LOCAL_SHARES = np.transpose(
    [
        (INDEPENDENCE, 1.0, 0.4, 0.04),
        (CRANK_NICOLSON, 0.7, 0.1, 0.04),
        (CRANK_NICOLSON, 0.35, 0.05, 0.06),
        (CRANK_NICOLSON, 0.15, 0.05, 0.06),
        (RANDOM_WALK, 1.0, 0.1, 0.1),
        (RANDOM_WALK, 0.3, 0.1, 0.1),
        (RANDOM_WALK, 0.08, 0.05, 0.1),
        (RANDOM_WALK, 0.015, 0.05, 0.1),
        (SINGLE_SITE, 3.0, 0.05, 0.15),
        (SINGLE_SITE, 1.0, 0.05, 0.25),
        (TRANSFER, 0.0, 0.0, 0.0),
    ]
)
GOOD_RATE = 0.5
"""If fewer independence proposals than this are accepted, the fit is worth bending, and local steps are worth more."""
_LEAST_WEIGHT = 0.1
"""Shared out evenly among the components, so that a light mode is still offered."""
_LEAST_SHARE, _LEAST_INDEPENDENCE = 0.004, 0.15
"""Every item keeps a share, so that its rate stays known, and independence proposals are the way between modes."""
_SAFETY_WALKS, _SAFETY_SINGLE_SITES = {True: 0.05, False: 0.2}, {True: 0.04, False: 0.35}
"""By whether the fit is good. These steps need no fit, so they get a walker out of where it is thin."""
_TRANSFERS = 0.3
"""Their share where there are several modes, and independence proposals seldom go between them."""
_GREED = 3
"""Shares go as this power of how far each item moves."""
_MERGING_LOSS = 0.1
"""In log-density for each draw. One component is worth that much beside several, since a step pays for each."""
_OVERLAP = 0.08
"""The share of their draws that two normals 3 sd apart have in common."""


def independence_rate(tally: np.ndarray) -> float:
    proposed, accepted = tally[:: len(_KINDS)].sum(axis=0)
    return accepted / max(proposed, 1)


@dataclass(frozen=True, eq=False)
class Fit:
    components: tuple[Component, ...]
    weights: np.ndarray
    modes: np.ndarray
    """The mode that each component belongs to. Several components may tile one that is curved."""
    domain: Domain
    """Of the target's symmetries. The components describe this part of the space alone."""
    shares: np.ndarray = field(default_factory=_FIRST_SHARES.copy)
    width: float = 1.0
    """How much wider than the fit the target is. It is 1 except on a hot rung."""

    @property
    def sizes(self) -> np.ndarray:
        walk = 2.38 / math.sqrt(self.modes.shape[1])
        return _SIZES * np.select([_KINDS == RANDOM_WALK, _KINDS == SINGLE_SITE], [self.width * walk, self.width], 1.0)

    @property
    def nonlinear(self) -> bool:
        return any(each.terms for each in self.components)

    @property
    def multimodal(self) -> bool:
        return bool((self.modes != self.modes[0]).any() or self.domain.group.generators)

    def tuning(self) -> Tuning:
        widened = [replace(each, scale2=each.scale2 * self.width**2) for each in self.components]
        packed = {f"component {k}": each.pack(self.weights[k]) for k, each in enumerate(widened)}
        return {
            "menu": np.column_stack([self.shares, _KINDS, self.sizes]),
            "modes": self.modes,
            "domain": self.domain.packed,
            **packed,
        }

    def log_densities(self, x: np.ndarray) -> np.ndarray:
        """``(components, n)``: log w_k q_k(x)."""
        return np.log(self.weights)[:, None] + np.array([each.log_density(x) for each in self.components])

    def folded(self, draws: np.ndarray) -> np.ndarray:
        """``(n, dim + 1)``: the points of ``(draws, rows, walkers)`` in the domain, and their log-densities."""
        states = windows.points(draws[:, : self.modes.shape[1] + 1])
        return np.column_stack([self.domain.fold(states[:, :-1]), states[:, -1]])

    def log_weights(self, states: np.ndarray) -> np.ndarray:
        """log π/q at folded states."""
        return states[:, -1] - np.logaddexp.reduce(self.log_densities(states[:, :-1]), axis=0)

    def standardise(self, x: np.ndarray) -> np.ndarray:
        """Each point's z in its likeliest component."""
        if len(self.components) == 1:
            return self.components[0].standardise(x)
        owner, z = self.log_densities(x).argmax(axis=0), np.empty_like(x)
        for k in np.unique(owner):
            z[owner == k] = self.components[k].standardise(x[owner == k])
        return z

    def with_local_steps(self) -> "Fit":
        return replace(self, shares=_LOCAL_SHARES)

    def with_transfers(self) -> "Fit":
        shares = self.shares + _TRANSFERS * (_KINDS == TRANSFER)
        return replace(self, shares=shares / shares.sum())

    def only_mode(self) -> tuple[Mode, ...]:
        return (Mode(tuple(self.modes[0].tolist()), 1.0),)

    def with_tally(self, tally: np.ndarray) -> "Fit":
        """Favour the steps that move furthest, and keep some independence proposals and walks in any case."""
        by_component = tally.reshape(len(self.components), len(_KINDS), 2)
        proposed, accepted = by_component.sum(axis=0).T
        visits = by_component[..., 0].sum(axis=1)
        weights = np.maximum(visits / max(visits.sum(), 1), _LEAST_WEIGHT / len(visits))
        independent, walks, single = _KINDS == INDEPENDENCE, _KINDS == RANDOM_WALK, _KINDS == SINGLE_SITE
        # The squared length of a step in each coordinate. A walk's counts for no more than half of a fresh draw's.
        lengths2 = np.where(
            walks, np.minimum((self.sizes / self.width) ** 2, 1), 2 - 2 * np.sqrt(1 - _SIZES.clip(0, 1) ** 2)
        )
        progress = (accepted + 1e-3) / (proposed + 4) * lengths2 * ~single  # no rate is 0, or rests on a few steps
        shares = (progress / progress.max()) ** _GREED
        good = independence_rate(tally) > GOOD_RATE and self.width == 1
        among_walks = np.where(walks, progress / progress[walks].sum() + 0.08, 0.0)  # every size keeps a few
        shares = shares / shares.sum() + _LEAST_SHARE + _SAFETY_WALKS[good] * among_walks / among_walks.sum()
        shares += _LEAST_INDEPENDENCE * independent + _SAFETY_SINGLE_SITES[good and not self.nonlinear] * single
        shares[_KINDS == TRANSFER] = _TRANSFERS * (self.multimodal and not good)
        return replace(self, weights=weights / weights.sum(), shares=shares / shares.sum())

    def with_draws(
        self, x: np.ndarray, held_out: np.ndarray, effective: float, space: Space, with_terms: bool
    ) -> tuple["Fit", float]:
        """Refit each component to its own draws, and give the log-density gained for each draw.

        Components that overlap belong to one mode, and become one if that fits nearly as well.
        """

        def refitted(k: int, mine: np.ndarray) -> tuple[Component, float]:
            return refit(self.components[k], x[mine], held_out[mine], effective * mine.mean(), space, with_terms)

        if len(self.components) == 1:
            component, gain = refitted(0, np.ones(len(x), bool))
            return replace(self, components=(component,)), gain
        logs = self.log_densities(x)
        owner, total = logs.argmax(axis=0), np.logaddexp.reduce(logs, axis=0)
        kept: list[tuple[Component, float, np.ndarray]] = []
        gain = 0.0
        for group in self._overlapping(np.exp(logs - total)):
            pieces = [(*refitted(k, owner == k), k) for k in group]
            gained = sum(each * np.mean(owner == k) for _, each, k in pieces)
            mine, mode, weight = np.isin(owner, group), self.modes[group[0]], self.weights[group].sum()
            if len(group) > 1 and (test := mine & held_out).any():
                chief = group[self.weights[group].argmax()]
                whole, whole_gain = refitted(chief, mine)
                change = np.mean(logs[chief, test] - total[test]) + math.log(weight / self.weights[chief]) + whole_gain
                if whole_gain and change + _MERGING_LOSS > gained / mine.mean():
                    kept.append((whole, weight, mode))
                    gain += max(change, 2 * _MERGING_LOSS) * mine.mean()  # so that the new one is refitted too
                    continue
            kept += [(component, self.weights[k], mode) for component, _, k in pieces]
            gain += gained
        components, weights, modes = zip(*kept, strict=True)
        return replace(self, components=components, weights=np.array(weights), modes=np.array(modes)), gain

    def _overlapping(self, shares: np.ndarray) -> list[np.ndarray]:
        """Groups of components that share a mode already, or share more than a few draws."""
        mass = shares.sum(axis=1)
        shared = shares @ shares.T
        joined = (shared > _OVERLAP * np.minimum.outer(mass, mass)) & (shared > 2)
        joined |= (self.modes[:, None] == self.modes).all(axis=-1)
        for _ in range(len(mass).bit_length()):
            joined = joined @ joined
        return [np.flatnonzero(row) for k, row in enumerate(joined) if row.argmax() == k]
