"""The options that name a target and a move, for every command that takes them."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import click

TARGETS = "gaussian[:SIGMA], cauchy, gumbel, planck:BETA_H_NU, weights:W,W,... or boltzmann:TEMPERATURE,E,E,..."
PROPOSALS = "gaussian, uniform, student[:DF], two-sided[:P_UP], log-normal, lattice or others"


def numbers(text: str) -> list[Any]:
    """Numbers between commas. Whole ones and fractions stay exact."""
    return [_number(item.strip()) for item in text.split(",")]


def _number(text: str) -> Any:
    try:
        if "/" in text:
            return Fraction(text)
        return int(text) if text.lstrip("+-").isdigit() and len(text) < 19 else float(text)
    except (ValueError, ZeroDivisionError):
        raise click.BadParameter(f"{text!r} is not a number. Write it like 2, 0.5, 1e-3 or 1/3.") from None


def _pair(text: str) -> tuple[float, float]:
    if text.count(",") != 1:
        raise click.BadParameter(f"{text!r} is not LOW,HIGH. Write it like 0,1, or 0,inf for an open side.")
    low, high = (side.strip() for side in text.split(","))
    return float(_number(low)) if low else -math.inf, float(_number(high)) if high else math.inf


def _named(text: str) -> tuple[str, list[Any]]:
    name, _, rest = text.partition(":")
    return name.lower().replace("_", "-"), numbers(rest) if rest else []


def _all(*decorators: Callable[..., Any]) -> Callable[..., Any]:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


target_options = _all(
    click.option("--density", metavar="FORMULA", help='An unnormalised density, such as "exp(-x - exp(-x))".'),
    click.option("--log-density", metavar="FORMULA", help='Its logarithm instead, such as "-x**2/2 - (y - x)**2".'),
    click.option("--target", type=_named, metavar="NAME", help=f"A ready target: {TARGETS}"),
    click.option(
        "--bounds",
        type=_pair,
        multiple=True,
        metavar="LOW,HIGH",
        help="Once for all parameters, or once for each. 0,inf leaves a side open.",
    ),
)
move_options = _all(
    click.option("--proposal", type=_named, metavar="NAME", help=f"One of {PROPOSALS} (any other state of a table)."),
    click.option(
        "--scale",
        type=numbers,
        metavar="S[,S...]",
        help="The step's size, or one for each parameter; UP,DOWN for two-sided; the spacing for lattice.",
    ),
    click.option(
        "--boundary",
        type=click.Choice(["reject", "reflect", "wrap", "redraw"]),
        help="What a random walk does at the bounds.  [default: reject]",
    ),
    click.option("--rule", type=click.Choice(["metropolis", "barker"]), help="The accept rule.  [default: metropolis]"),
)


def read_target(
    density: str | None, log_density: str | None, target: tuple[str, list[Any]] | None
) -> tuple[Any, tuple[str, ...]] | None:
    """The log-density that the options name, and its variables. None if they name none."""
    if sum(given is not None for given in (density, log_density, target)) > 1:
        raise click.UsageError("Give only one of --density, --log-density and --target.")
    if target:
        return _ready_target(*target), ("x",)
    if (text := log_density if density is None else density) is None:
        return None
    from hastings.formula import parse

    formula = parse(text, log=density is None)
    return formula.log_density, formula.names


def _ready_target(name: str, values: list[Any]) -> Any:
    from hastings import targets

    match name, values:
        case "gaussian" | "normal", [] | [_]:
            return targets.Gaussian(*map(float, values))
        case "cauchy", []:
            return targets.Cauchy()
        case "gumbel", []:
            return targets.Gumbel()
        case "planck" | "planck-mode", [beta_h_nu]:
            return targets.PlanckMode(float(beta_h_nu))
        case "weights", [_, *_]:
            return targets.Weights(values)
        case "boltzmann", [temperature, *levels] if levels:
            return targets.Boltzmann([float(level) for level in levels], float(temperature))
    raise click.BadParameter(f"{name!r} with {len(values)} numbers is none of {TARGETS}", param_hint="--target")


def state_count(target: Any) -> int | None:
    """The number of states of a ready target that is a finite table."""
    from hastings import targets

    if isinstance(target, targets.Boltzmann) and target.discrete:
        return len(target.energy)
    return len(target.w) if isinstance(target, targets.Weights) else None


def read_move(
    target: Any,
    proposal: tuple[str, list[Any]] | None,
    scale: list[Any] | None,
    boundary: str | None,
    rule: str | None,
) -> Any:
    """The move that the options name. With none given, a discrete target gets a discrete move and any other None."""
    from hastings import moves

    if proposal is None and getattr(target, "discrete", False) is True:
        proposal = ("others" if state_count(target) and not scale else "lattice", [])
    if not (proposal or scale or boundary or rule):
        return None
    name, shape = proposal or ("gaussian", [])
    chosen = _proposal(name, [float(value) for value in shape], [float(s) for s in scale or ()], boundary, target)
    return moves.Metropolis(chosen, rule="barker") if rule == "barker" else chosen


def _proposal(name: str, shape: list[float], scales: list[float], boundary: str | None, target: Any) -> Any:
    import numpy as np

    from hastings import proposals

    scale = scales[0] if len(scales) == 1 else scales or None
    if boundary not in (None, "reject") and name not in ("gaussian", "uniform", "student"):
        raise click.UsageError(f"--boundary {boundary} is for the gaussian, uniform and student proposals, not {name}.")
    match name, shape:
        case "gaussian", []:
            return proposals.Gaussian(scale, boundary=boundary or "reject")
        case "uniform", []:
            return proposals.Uniform(scale, boundary=boundary or "reject")
        case "student", [] | [_]:
            return proposals.Student(scale, df=shape[0] if shape else 3, boundary=boundary or "reject")
        case "log-normal" | "lognormal", []:
            return proposals.LogNormal(scale)
        case "lattice", []:
            return proposals.Lattice(1 if scale is None else scale)
        case "two-sided" | "two-sided-exponential", [] | [_]:
            if len(scales) not in (1, 2):
                raise click.UsageError("The two-sided proposal needs its mean lengths: give --scale UP,DOWN.")
            return proposals.TwoSidedExponential(scales[0], scales[-1], *shape)
        case "others", []:
            if (count := state_count(target) or 0) < 2 or scales:
                raise click.UsageError("The others proposal takes no --scale, and a table of two or more states.")
            return proposals.Table((1 - np.eye(count)) / (count - 1))
    raise click.BadParameter(f"{name!r} with {len(shape)} numbers is none of {PROPOSALS}.", param_hint="--proposal")
