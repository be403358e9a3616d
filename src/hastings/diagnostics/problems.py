"""The kinds of problem, and the sentences that tell a user what each means and what to do."""

from collections.abc import Container, Iterable
from dataclasses import dataclass

# Each is "finding (detail): advice". The kinds are in order of precedence: a quantity is blamed for its first alone.
SENTENCES = {
    "few": ("There are too few draws to judge", "take more draws."),
    "not finite": (
        "Some draws of {} are not finite",
        "find where the NaN or infinity comes from, and give bounds that keep the walkers from there.",
    ),
    "runaway": (
        "The walkers run away in {}",
        "the density does not fall off in that direction, so give it a proper prior or bounds.",
    ),
    "constant": (
        "No walker ever moved in {}",
        "use a smaller step or a move that can change it, or remove it if its value is certain.",
    ),
    "periodic": (
        "The chain is periodic in {}",
        "its law never settles, so give the move some chance of staying put.",
    ),
    "unresolved": (
        "Floating point is too coarse for {}",
        "sample its offset from that value instead, and check that the density has a finite integral there.",
    ),
    "rounding": (
        "The log-density's rounding is too coarse to sample by",
        "compute it in float64, and leave out any large constant.",
    ),
    "drift": (
        "The walkers drift or run away in {} without settling",
        "if the density does not fall off in that direction, give it a proper prior or bounds; "
        "otherwise take a longer warm-up and more draws, or a larger step.",
    ),
    "stuck": (
        "Walkers get stuck in {}",
        "the move does not suit that region, so use a proposal with heavier tails, mix in a smaller step, "
        "or reparameterise a funnel.",
    ),
    "start": (
        "The draws of {} still remember the start",
        "take a longer warm-up, or start nearer the mass.",
    ),
    "disagree": (
        "The walkers disagree about {}",
        "take more draws, and if they sit in separate modes use the default move with bounds, or Tempering().",
    ),
    "unreached": (
        "The walkers never reach a mode that the search found",
        "use the default move, put this one in moves.Tempering, or keep that mode out with bounds.",
    ),
    "unentered": (
        "The run is too short to enter a region where the fitted move is slow",
        "take more steps, with thin= if need be; or reparameterise a funnel or a curved ridge, or give a gradient.",
    ),
    "rare": (
        "A region that matters is rarely reached in {}",
        "take more draws, or use a move that goes there more often.",
    ),
    "ladder": (
        "Too few walkers have been up the temperature ladder and back to weigh the modes",
        "take more draws.",
    ),
    "scarce": (
        "There are too few effective draws of {}",
        "take more draws, or pass ess= to run until there are enough.",
    ),
    "short": (
        "Each walker's run is too short to show that it has forgotten its start in {}",
        "take more draws, with fewer walkers if need be.",
    ),
}
FOR_FINITE = {
    "constant": "use a move that can change it, or moves.Tempering() if they are stuck; or fix it if it is known.",
    "drift": "take a longer warm-up and more draws, or use a move that changes more at once.",
    "disagree": "take more draws, and if they sit in separate modes put the move in moves.Tempering().",
}
"""The advice for a quantity with only so many values, such as a permutation, which no prior or bounds could help."""
WHOLE = "the state as a whole"
NAMED = 12


@dataclass(frozen=True)
class Problem:
    kind: str
    detail: str
    growth: float
    """The factor by which the run may have to grow to be rid of it; infinite if more draws cannot help."""


def sentences(found: Iterable[tuple[str, Problem]], finite: Container[str] = ()) -> list[str]:
    """One sentence for each kind, which names the quantities that have it and gives the figures of the worst."""
    found = sorted(found, key=lambda pair: -pair[1].growth)
    result = []
    for kind, (finding, usual) in SENTENCES.items():
        by_advice: dict[str, list[tuple[str, Problem]]] = {}
        for name, problem in (pair for pair in found if pair[1].kind == kind):
            by_advice.setdefault(FOR_FINITE.get(kind, usual) if name in finite else usual, []).append((name, problem))
        for advice, cases in by_advice.items():
            names = [name for name, _ in cases]
            whose = f"{names[0]}: " if len(names) > 1 and "{}" in finding else ""
            result.append(f"{finding.format(listing(names))} ({whose}{cases[0][1].detail}): {advice}")
    return result


def listing(names: list[str]) -> str:
    if len(names) > NAMED:
        names = [*names[: NAMED - 1], f"{len(names) - NAMED + 1} others"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
