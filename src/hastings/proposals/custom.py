"""A proposal that the user writes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hastings.compile.call import Call, Port
from hastings.compile.python import Function, Pointwise
from hastings.engine.block import ABORTED, NOT_INTEGER, OK, Block, Kernel, copy_row
from hastings.engine.calls import ENTRY, call, call_live
from hastings.engine.plan import Update
from hastings.errors import InputError
from hastings.model.kinds import Values
from hastings.proposals.base import Proposal, Site, candidate_of
from hastings.proposals.named import NamedBlock


@Kernel
def _propose(block: Block) -> int:
    # The parameters say which coordinates are integers. The rows of ``work`` hold the block's new values.
    if not call(block, 0, block.x, block.x, block.work):
        return ABORTED
    fractions = 0
    for i in range(len(block.on)):
        drawn = block.work[i]
        copy_row(drawn, block.y[block.on[i]], block.n)
        if block.params[i]:
            for w in range(block.n):
                fractions += drawn[w] != np.floor(drawn[w])
    return NOT_INTEGER if fractions else OK


@Kernel
def _take_ratio(block: Block) -> int:
    returned = block.work[len(block.on)]
    for w in range(block.n):
        block.ratio[w] = returned[w] if returned[w] < np.inf else -np.inf
    return OK


@Kernel
def _correct(block: Block) -> int:
    size, dim, work, log_q = len(block.on), block.dim, block.work, block.calls + 8 * ENTRY
    forward, back = work[size : size + 1], work[size + 1 : size + 2]
    if call_live(block, log_q, work[:size], block.x[:dim], forward) < 0:
        return ABORTED
    for i in range(size):
        copy_row(block.x[block.on[i]], work[i], block.n)
    if call_live(block, log_q, work[:size], block.y[:dim], back) < 0:
        return ABORTED
    for w in range(block.n):
        block.ratio[w] = back[0, w] - forward[0, w] if forward[0, w] > -np.inf else -np.inf
    return OK


@dataclass(frozen=True, eq=False)
class Custom(Proposal):
    """``draw(rng, x)`` returns a candidate, and ``log_q(to, given)`` is its log-density up to a constant.

    With ``returns_ratio``, ``draw`` returns ``(y, log q(x|y) - log q(y|x))``, with any Jacobian in that term.
    On a block, ``x`` and ``given`` are the whole state, and the candidate and ``to`` are the block alone.
    With named parameters, a state is a dict, and the candidate is one parameter's value or a dict of those it changes.
    ``discrete`` is true, or lists the coordinates of the state that are integers.
    """

    draw: Callable[..., Any]
    log_q: Callable[..., Any] | None = None
    symmetric: bool = False
    discrete: Any = False
    returns_ratio: bool = False

    def __post_init__(self) -> None:
        if not callable(self.draw) or not (self.log_q is None or callable(self.log_q)):
            raise InputError("A move's draw must be a function of (rng, x), and its log_q a function of (to, given).")
        if (self.log_q is not None) + bool(self.symmetric) + bool(self.returns_ratio) != 1:
            raise InputError(
                "Custom needs exactly one of log_q, which gives the Hastings term; symmetric=True, which says that "
                "q(y|x) = q(x|y); and returns_ratio=True, which says that draw returns (y, log q(x|y) - log q(y|x))."
            )

    def values(self, site: Site) -> list[Values]:
        if np.ndim(self.discrete) == 0 and not isinstance(self.discrete, str):
            integers = site.on if self.discrete else ()
        else:
            integers = site.space.read_block(self.discrete, "discrete") if len(self.discrete) else ()
        return [Values("integer" if j in integers else "any") for j in site.on]

    def functions(self, site: Site) -> tuple[Function, ...]:
        space, start = site.space, site.start[0]
        name = getattr(self.draw, "__name__", "draw")
        call = site.call(self.draw, (space.port,), site.size + bool(self.returns_ratio), True)
        draw = Pointwise(call, f"The move's {name}", space.show)
        block = space.layout and NamedBlock.of(space.layout, site.on)
        if block:
            draw, example = block.checked(draw, start, self.returns_ratio)
        value = draw.raw(start, rng=np.random.default_rng(0))
        candidate_of(value, draw.role, self.returns_ratio, site.size)
        drawn = draw.numbers(value, start)[: site.size]
        integer = space.integer[list(site.on)]
        if (drawn != np.floor(drawn))[integer].any():
            raise InputError(f"{draw.role} returned {value!r} at {space.show(start)}, but the states are integers.")
        if self.returns_ratio or (self.symmetric and not (block and block.transformed)):
            return (draw,)
        inputs = Port(site.size, np.ndim(value) == 0 and not block, bool(integer.all())), space.port
        log_q = site.call(self.log_q, inputs, 1) if self.log_q else Call(float, inputs)
        if block:
            log_q = replace(log_q, function=block.weighing(self.log_q, example))
        return draw, Pointwise(log_q, "The move's log_q", space.show)

    def offer(self, site: Site, functions: tuple[Function, ...], scale: Any) -> Update:
        integer = site.space.integer[list(site.on)].astype(float)
        correct = _take_ratio if self.returns_ratio else _correct if len(functions) > 1 else None
        return Update(_propose, integer, work_rows=site.size + 2, correct=correct)
