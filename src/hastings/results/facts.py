"""All that is known of a run besides its draws. Every field is plain data, so it can be saved as JSON."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Parameter:
    """One column of the record. A ``label`` column holds indices into ``labels``."""

    name: str
    kind: Literal["real", "integer", "lattice", "label"] = "real"
    labels: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Observed:
    """A function of the state that was recorded at each draw, flattened, from ``column`` of the record on."""

    name: str
    shape: tuple[int, ...]
    kind: Literal["real", "integer", "boolean"]
    column: int

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Part:
    """One part of a move, and what it did after warm-up. A proposal of the current state counts as accepted."""

    name: str
    proposed: int
    accepted: int
    statistics: dict[str, int] = field(default_factory=dict, hash=False)
    """How many of its steps were of each kind that it tells apart."""

    @property
    def acceptance_rate(self) -> float:
        return self.accepted / self.proposed if self.proposed else float("nan")


@dataclass(frozen=True)
class Mode:
    """A mode that the default move found, and the share of the kept steps spent in it."""

    location: tuple[float, ...]
    weight: float


@dataclass(frozen=True)
class Ladder:
    """Inverse temperatures from cold to hot, the swap rate between neighbours, and trips from cold to hot and back."""

    betas: tuple[float, ...]
    swap_rates: tuple[float, ...]
    round_trips: int


@dataclass(frozen=True)
class Facts:
    parameters: tuple[Parameter, ...]
    seed: int
    compiled: bool
    scalar: bool = False
    blob_shapes: tuple[tuple[int, ...], ...] = ()
    observed: tuple[Observed, ...] = ()
    thin: int = 1
    warmup: int = 0
    evaluations: int = 0
    warmup_evaluations: int = 0
    gradient_evaluations: int = 0
    move: str = ""
    parts: tuple[Part, ...] = ()
    modes: tuple[Mode, ...] = ()
    ladder: Ladder | None = None
    interrupted: bool = False
    problems: tuple[str, ...] = ()
    """Reasons against the run that the sampler saw, and that the draws alone would not show."""
    notes: tuple[str, ...] = ()
    """Worth telling, but no reason to distrust the draws."""
    versions: dict[str, str] = field(default_factory=dict)
    extras: dict[str, Any] = field(default_factory=dict)
    """What one kind of run adds, such as a particle run's box."""
