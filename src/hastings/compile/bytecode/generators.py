"""Generators. One runs to its end at once, and keeps what it yields in a list.

That is exact where its consumer would use it up on the spot. Elsewhere it must make no difference when it runs.
``any`` and ``all`` stop it at the item that decides them.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hastings.compile.bytecode.flow import YIELDED
from hastings.compile.bytecode.states import RETURN, Frame
from hastings.compile.library.containers import iterator, truth
from hastings.compile.symbolic import objects, scalars
from hastings.compile.symbolic.trace import Refusal, current

_USE_UP = sum, list, tuple, dict, max, min, sorted, math.fsum, math.prod, np.fromiter


def consumer_of(frame: Frame) -> Any:
    """The function whose first argument is being made by the present call, if it is one that matters here."""
    after = frame.flow.following[frame.at]
    while frame.flow.instructions[after].opname == "PRECALL":
        after = frame.flow.following[after]
    step = frame.flow.instructions[after]
    if step.opname in ("UNPACK_SEQUENCE", "UNPACK_EX", "LIST_EXTEND"):
        return tuple
    candidates = (any, all, *_USE_UP) if (step.opname, step.arg) == ("CALL", 1) else _USE_UP
    return next((each for each in candidates if any(value is each for value in frame.state.stack[-2:])), None)


@dataclass
class Eager:
    early: bool  # whether Python would run it later, or only in part
    stops_at: bool | None
    reads: tuple[Any, ...]  # all that it can see which might change
    yielded: list[tuple[Any, int]] = field(default_factory=list)  # each mutable thing that it yields, and when

    @classmethod
    def of(cls, consumer: Any, variables: dict[str, Any]) -> "Eager":
        return cls(consumer is None, {any: True, all: False}.get(consumer), objects.mutables(tuple(variables.values())))

    def give(self, frame: Frame, value: Any) -> None:
        if self.stops_at is None:
            self.yielded += [(each, current().tick()) for each in objects.mutables(value)]
            objects.append(frame.state.locals[YIELDED], value)
        else:
            frame.branch(truth(value) if self.stops_at else scalars.negate(truth(value)), RETURN, [(self.stops_at,)])

    def result(self, frame: Frame) -> Any:
        if self.stops_at is not None:
            return (not self.stops_at,)
        watched = self.yielded + [(each, frame.born) for each in self.reads if self.early]
        if any(each.written > since for each, since in watched):
            raise Refusal("a generator changes something, or draws, between its items", "build a list in a loop")
        return iterator(frame.state.locals[YIELDED], self.reads if self.early else ())
