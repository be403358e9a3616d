"""All that warm-up decides, and what it needs of the composition of moves that it decides it for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from hastings.adaptation.adapter import Adapter, Tuning
from hastings.engine.plan import Plan

Adapters = Mapping[int, Adapter]
"""By the number of the part."""


@dataclass(frozen=True, eq=False)
class Tunings:
    parts: Mapping[tuple[int, int], Tuning] = field(default_factory=dict)
    """By part and rung. One that is left out has its adapter's first tuning."""
    betas: tuple[float, ...] = (1.0,)

    def taken_from(self, adapters: Adapters, rung: int = 0) -> "Tunings":
        taken = {
            (k, rung): {name: np.array(value, float) for name, value in adapter.tuning().items()}
            for k, adapter in adapters.items()
        }
        return replace(self, parts={**self.parts, **taken})


class Adaptable(Protocol):
    @property
    def adapters(self) -> Adapters:
        """Of every part, not yet started."""

    @property
    def tempered(self) -> Sequence[int]:
        """The parts that run on every rung of the ladder."""

    @property
    def tempers_itself(self) -> bool:
        """Whether it is one part, which may ask for a ladder although the user did not."""

    @property
    def given_betas(self) -> tuple[float, ...] | None: ...

    def plan(self, tunings: Tunings) -> Plan: ...

    def plan_alone(self, parts: Sequence[int], tunings: Tunings) -> Plan:
        """These parts in turn, on one replica at the first of the betas."""
