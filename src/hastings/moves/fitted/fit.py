"""The whole fit: its components, their weights, and the shares of its kinds of step."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from hastings.adaptation.adapter import Tuning
from hastings.model.space import Space
from hastings.moves.fitted.component import Component
from hastings.moves.fitted.kernel import CRANK_NICOLSON, INDEPENDENCE, RANDOM_WALK, SINGLE_SITE
from hastings.moves.fitted.refit import refit

# The menu. A Crank-Nicolson step's size is its ρ, and a walk's is a multiple of the best length for a normal target.
_KINDS = np.array(
    [
        INDEPENDENCE,
        CRANK_NICOLSON,
        CRANK_NICOLSON,
        CRANK_NICOLSON,
        RANDOM_WALK,
        RANDOM_WALK,
        RANDOM_WALK,
        RANDOM_WALK,
        SINGLE_SITE,
        SINGLE_SITE,
    ]
)
_SIZES = np.array([1.0, 0.7, 0.35, 0.15, 1.0, 0.3, 0.08, 0.015, 3.0, 1.0])
_FIRST_SHARES = np.array([0.4, 0.1, 0.05, 0.05, 0.1, 0.1, 0.05, 0.05, 0.05, 0.05])


def independence_rate(tally: np.ndarray) -> float:
    proposed, accepted = tally[:: len(_KINDS)].sum(axis=0)
    return accepted / max(proposed, 1)


@dataclass(frozen=True, eq=False)
class Fit:
    components: tuple[Component, ...]
    weights: np.ndarray
    modes: np.ndarray
    """The mode that each component belongs to. Several components may tile one that is curved."""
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

    def tuning(self) -> Tuning:
        widened = [replace(each, scale2=each.scale2 * self.width**2) for each in self.components]
        packed = {f"component {k}": each.pack(self.weights[k]) for k, each in enumerate(widened)}
        return {"menu": np.column_stack([self.shares, _KINDS, self.sizes]), "modes": self.modes, **packed}

    def log_densities(self, x: np.ndarray) -> np.ndarray:
        """``(components, n)``: log w_k q_k(x)."""
        return np.log(self.weights)[:, None] + np.array([each.log_density(x) for each in self.components])

    def standardise(self, x: np.ndarray) -> np.ndarray:
        """Each point's z in its likeliest component."""
        if len(self.components) == 1:
            return self.components[0].standardise(x)
        owner, z = self.log_densities(x).argmax(axis=0), np.empty_like(x)
        for k in np.unique(owner):
            z[owner == k] = self.components[k].standardise(x[owner == k])
        return z

    def with_tally(self, tally: np.ndarray) -> "Fit":
        """Favour the steps that move furthest, and keep some independence proposals and walks in any case."""
        by_component = tally.reshape(len(self.components), len(_KINDS), 2)
        proposed, accepted = by_component.sum(axis=0).T
        visits = by_component[..., 0].sum(axis=1)
        weights = np.maximum(visits / max(visits.sum(), 1), 0.1 / len(visits))
        lengths2 = np.where(
            _KINDS >= RANDOM_WALK, (self.sizes / self.width) ** 2, 2 - 2 * np.sqrt(1 - _SIZES.clip(0, 1) ** 2)
        )
        lengths2[_KINDS == SINGLE_SITE] = 0.0
        progress = (accepted + 1e-3) / (proposed + 4) * lengths2.clip(None, 1 + (_KINDS == INDEPENDENCE))
        shares = (progress / progress.max()) ** 3
        safety = 0.05 if independence_rate(tally) > 0.5 and self.width == 1 else 0.2
        walks = np.where(_KINDS == RANDOM_WALK, progress / progress[_KINDS == RANDOM_WALK].sum() + 0.08, 0.0)
        single_sites = 0.35 if self.nonlinear or safety > 0.05 else 0.04
        shares = shares / shares.sum() + 0.004 + safety * walks / walks.sum()
        shares += np.select([_KINDS == INDEPENDENCE, _KINDS == SINGLE_SITE], [0.15, single_sites], 0.0)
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
                if whole_gain and change + 0.1 > gained / mine.mean():
                    kept.append((whole, weight, mode))
                    gain += max(change, 0.2) * mine.mean()
                    continue
            kept += [(component, self.weights[k], mode) for component, _, k in pieces]
            gain += gained
        components, weights, modes = zip(*kept, strict=True)
        return replace(self, components=components, weights=np.array(weights), modes=np.array(modes)), gain

    def _overlapping(self, shares: np.ndarray) -> list[np.ndarray]:
        """Groups of components that share a mode already, or share draws as two normals 3 sd apart would."""
        mass = shares.sum(axis=1)
        shared = shares @ shares.T
        joined = (shared > 0.08 * np.minimum.outer(mass, mass)) & (shared > 2)
        joined |= (self.modes[:, None] == self.modes).all(axis=-1)
        for _ in range(len(mass).bit_length()):
            joined = joined @ joined
        return [np.flatnonzero(row) for k, row in enumerate(joined) if row.argmax() == k]
