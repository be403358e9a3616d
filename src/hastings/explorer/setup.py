"""The choices on the page, and the move that they stand for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hastings import moves, proposals
from hastings.adaptation.scales import ScaleAdapter
from hastings.explorer.subject import Subject
from hastings.moves.program import BoundMove, Program

WALKS = {"gaussian": proposals.Gaussian, "uniform": proposals.Uniform, "student": proposals.Student}
PROPOSALS = {
    "own": ("The model's own move", "As the file defines it. The width is for any scale that it leaves out."),
    "gaussian": ("Gaussian step", "Symmetric. The width is the step's standard deviation."),
    "uniform": ("Uniform step", "Symmetric. The step is anywhere within ± the width."),
    "student": ("Student step", "Symmetric, with 3 degrees of freedom: now and then a long leap."),
    "two-sided": (
        "Two-sided exponential",
        "Lopsided. A step up is the width on average, and a step down a third of it.",
    ),
    "log-normal": ("Log-normal step", "Multiplies the state. The width is on the scale of its logarithm."),
    "langevin": ("Langevin", "Drifts uphill, then adds noise of this width."),
    "independent": ("Independent", "A normal law of this width at the middle of the picture, wherever the robot is."),
    "conditional": ("Conditional", "A normal step that grows with the distance from the middle of the picture."),
    "lattice": ("Lattice", "One state up or down."),
    "table": ("Table", "Any other state, each as likely."),
}


@dataclass(frozen=True)
class Setup:
    subject: Subject
    proposal: str
    width: float
    boundary: str = "reject"
    rule: str = "metropolis"
    drop_term: bool = False
    one_by_one: bool = False
    """Move one coordinate at a time: by Gibbs where the conditionals are known."""


def proposals_for(subject: Subject) -> list[str]:
    """Those that can move it. The default move and tempering need a warm-up, which the robot does not have."""
    space = subject.space
    own = subject.bind(subject.move).parts if subject.move is not None else ()
    names = ["own"] if own and not any(part.tempered or part.adapter.explores for part in own) else []
    if subject.discrete:
        steps = space.integer.all() and not space.labels
        return names + ["lattice"] * int(steps) + ["table"] * (getattr(subject.log_density, "states", None) is not None)
    names += [*WALKS, "two-sided"] + ["log-normal"] * bool((space.low >= 0).all())
    return names + ["langevin"] * (not subject.from_file) + ["independent", "conditional"] * space.scalar


def usual_width(subject: Subject, proposal: str) -> float:
    return 1.0 if proposal == "log-normal" else subject.width / 2 if proposal == "langevin" else subject.width


def unscaled_parts(program: Program) -> list[BoundMove]:
    """Those that leave their proposal's scale to warm-up."""
    return [part for part in program.parts if isinstance(part.adapter, ScaleAdapter) and not part.adapter.frozen]


def has_width(subject: Subject, proposal: str) -> bool:
    if proposal == "own":
        return bool(unscaled_parts(subject.bind(subject.move)))
    return proposal not in ("lattice", "table")


def build_move(setup: Setup) -> Any:
    subject, dim = setup.subject, setup.subject.space.dim
    if setup.one_by_one and subject.gibbs:
        return moves.Mixture(*subject.gibbs)
    if setup.one_by_one:
        scales = np.broadcast_to(setup.width * subject.units, dim)
        steps = [proposals.Lattice() if subject.space.integer[j] else proposals.Gaussian(scales[j]) for j in range(dim)]
        named = zip(subject.space.names, steps, strict=True)
        return moves.Mixture(*(moves.Metropolis(step, on=name, rule=setup.rule) for name, step in named))
    return subject.move if setup.proposal == "own" else moves.Metropolis(_proposal(setup), rule=setup.rule)


def _proposal(setup: Setup) -> proposals.Proposal:
    from scipy import stats

    subject, scale = setup.subject, setup.width * setup.subject.units
    middle, span = np.mean(subject.window[0]), np.ptp(subject.window[0])
    match setup.proposal:
        case "two-sided":
            return proposals.TwoSidedExponential(scale, scale / 3)
        case "log-normal":
            return proposals.LogNormal(setup.width)
        case "langevin":
            return proposals.Langevin(_slope(subject.log_density, subject.space.scalar, 1e-6 * span), scale)
        case "independent":
            return proposals.Independent(stats.norm(middle, scale))
        case "conditional":
            return proposals.Conditional(lambda x: stats.Normal(mu=x, sigma=scale * (0.5 + 3 * abs(x - middle) / span)))
        case "lattice":
            return proposals.Lattice()
        case "table":
            count = subject.log_density.states  # type: ignore[attr-defined]
            return proposals.Table((1 - np.eye(count)) / (count - 1))
    return WALKS[setup.proposal](scale, boundary=setup.boundary)


def _slope(f: Callable[..., Any], scalar: bool, h: float) -> Callable[..., Any]:
    """The gradient by central differences, in one or two dimensions. Its error costs speed, never correctness."""
    if scalar:
        return lambda x: (f(x + h) - f(x - h)) / (2 * h)
    across, up = h * np.eye(2)
    return lambda x: np.array([f(x + across) - f(x - across), f(x + up) - f(x - up)]) / (2 * h)
