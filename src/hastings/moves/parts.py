"""The parts of a move: its Metropolis, Gibbs and Step moves, in the order in which they are written."""

from collections.abc import Iterator
from dataclasses import dataclass

from hastings.engine.plan import BARKER, FORCED, METROPOLIS
from hastings.errors import InputError
from hastings.moves.kinds import Cycle, Gibbs, Metropolis, Mixture, Move, Step, Tempering
from hastings.proposals import Custom, Proposal
from hastings.proposals.fitted import Fitted
from hastings.space import read_block

DEFAULT = Metropolis(Fitted())
MOST_PARTS = 10_000
DEEPEST = 100


@dataclass(frozen=True, eq=False)
class Part:
    name: str
    move: Metropolis | Gibbs | Step
    proposal: Proposal
    """For a Gibbs or Step move, its function as a proposal that is always accepted."""
    action: int
    on: tuple[int, ...]
    tempered: bool


def children(move: Move) -> tuple[Move, ...]:
    """What a composition runs. A move of weight 0 never runs, so it is left out."""
    if isinstance(move, Tempering):
        return (move.move or DEFAULT,)
    if isinstance(move, Mixture):
        return tuple(inner for inner, weight in zip(move.moves, move.weights, strict=True) if weight > 0)
    return move.moves if isinstance(move, Cycle) else ()


def descend(move: Move, above: tuple[Move, ...] = ()) -> Iterator[tuple[Move, tuple[Move, ...]]]:
    """Every move of a composition, with those that enclose it."""
    if len(above) > DEEPEST:
        raise InputError(f"The move is nested more than {DEEPEST} deep. Put its parts side by side in one Cycle.")
    yield move, above
    for inner in children(move):
        yield from descend(inner, (*above, move))


def list_parts(move: Move, names: tuple[str, ...]) -> tuple[Part, ...]:
    parts: list[Part] = []
    for leaf, above in descend(move):
        if isinstance(leaf, Metropolis):
            proposal, action = leaf.proposal, BARKER if leaf.rule == "barker" else METROPOLIS
            name = "the default move" if leaf is DEFAULT else type(proposal).__name__
        elif isinstance(leaf, Gibbs | Step):
            function = leaf.draw if isinstance(leaf, Gibbs) else leaf.fn
            proposal, action, name = Custom(function, None, True, leaf.discrete), FORCED, type(leaf).__name__
        else:
            continue
        if len(parts) == MOST_PARTS:
            raise InputError(f"The move has more than {MOST_PARTS} parts. Move several coordinates in each.")
        on = read_block(getattr(leaf, "on", None), names)
        if isinstance(proposal, Custom) and getattr(proposal.draw, "__name__", "<")[0] != "<":
            name += f"({proposal.draw.__name__})"
        if len(on) < len(names):
            name += " on " + ", ".join(names[j] for j in on[:3]) + (", ..." if len(on) > 3 else "")
        if any(isinstance(outer, Cycle | Mixture) for outer in above):
            name = f"{len(parts) + 1}. {name}"
        parts.append(Part(name, leaf, proposal, action, on, any(isinstance(outer, Tempering) for outer in above)))
    return tuple(parts)


def describe(move: Move) -> str:
    if move is DEFAULT:
        return "default"
    inner = [describe(child) for child in children(move)[:7]]
    if isinstance(move, Metropolis):
        return type(move.proposal).__name__
    return type(move).__name__ + (f"({', '.join(inner[:6])}{', ...' * (len(inner) > 6)})" if inner else "")
