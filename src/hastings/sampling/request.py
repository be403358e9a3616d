"""A call of ``sample``, checked."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hastings.execution.runner import Backend
from hastings.model.density import Described
from hastings.model.model import Model
from hastings.model.observables import Observable
from hastings.moves.compositions import describe
from hastings.moves.program import Program
from hastings.sampling.earlier import Earlier

if TYPE_CHECKING:
    from hastings.sampling.identity import Signature


@dataclass(frozen=True, eq=False)
class Request:
    program: Program
    described: Described
    walkers: int
    warmup: int | None
    search: float
    thin: int
    seed: int
    backend: Callable[[Model], Backend]
    signature: "Signature | None"
    """None for a run that is not saved."""
    audit: bool
    extras: dict[str, Any]
    observables: tuple[Observable, ...] = ()
    earlier: Earlier | None = None
    evidence: float | None = None
    """The error that is wanted in its log."""

    @property
    def functions(self) -> tuple[Any, ...]:
        return (self.described.density, *self.program.functions)

    def identity(self) -> dict[str, Any]:
        """What a call must repeat in order to resume a saved run."""
        program, space = self.program, self.program.space
        return {
            "dimension": space.dim,
            "names": list(space.names),
            "bounds": repr(space.limits.tolist()),
            "init": hashlib.sha256(program.start.tobytes()).hexdigest(),
            "move": describe(program.move),
            "walkers": self.walkers,
            "warmup": self.warmup,
            "search": self.search,
            "thin": self.thin,
            "start_from": self.earlier and self.earlier.digest,
        }
