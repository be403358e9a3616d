"""``hastings chain``: the verdict on a transition matrix, read from a file or built for a target and a move."""

import json
import math
import warnings
from fractions import Fraction
from typing import Any

import click

from hastings.cli import choices

MOST_SHOWN = 12
MOST_MIXED = 1500
"""The most states for which the mixing time is found unasked: it takes dense powers of the matrix."""


@click.command()
@click.argument("file", required=False, type=click.Path(exists=True, dir_okay=False))
@click.option("--columns", is_flag=True, help="Each column of the file is a 'from' state, and sums to 1.")
@click.option("--rescale", is_flag=True, help="Divide each row by its sum, as for a table of counts.")
@choices.target_options
@choices.move_options
@click.option(
    "--states",
    type=choices.numbers,
    multiple=True,
    metavar="LOW,HIGH[,COUNT]",
    help="The sites of a lattice, or COUNT cells for real steps. Once for all variables, or once for each.",
)
@click.option(
    "--hastings-term",
    type=click.Choice(["include", "omit", "invert"]),
    help="Leave the term out, or turn it over, to see the law that this gives.  [default: include]",
)
@click.option("--eps", type=float, default=0.25, show_default=True, help="The distance that counts as mixed.")
@click.option("--plot", type=click.Path(dir_okay=False), metavar="IMAGE", help="Also save the chain's figure.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(
    file: str | None, columns: bool, rescale: bool, eps: float, plot: str | None, as_json: bool, **model: Any
) -> None:
    """Solve a Markov chain exactly: classes, period, balance, stationary law, gap and mixing time.

    FILE is a transition matrix as CSV, TSV, .npy, .npz or Matrix Market. Or name a target and a proposal:

    \b
      hastings chain --target weights:1/5,1/2,3/10
      hastings chain --target gaussian --proposal lattice --scale 0.1 --states -8,8
    """
    from hastings.markov import MarkovChain

    if not 1e-13 <= eps < 1:
        raise click.BadParameter(f"it must lie between 1e-13 and 1, not {eps}.", param_hint="--eps")
    if (file is None) != any(model.values()) or (file is None and (columns or rescale)):
        raise click.UsageError(
            "Give either a FILE, with --columns or --rescale if it needs them, or a target and a move."
        )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        chain = _build(**model) if file is None else MarkovChain.read(file, columns=columns, rescale=rescale)
    facts = _facts(chain, eps, [str(each.message) for each in caught if each.category is UserWarning])
    if plot:
        try:
            chain.plot().savefig(plot)
        except (OSError, ValueError) as error:
            raise click.ClickException(f"The figure cannot be saved to {plot}: {error}") from error
    click.echo(json.dumps(facts, allow_nan=False) if as_json else "\n".join(_verdict(facts)))


def _build(
    density: Any, log_density: Any, target: Any, bounds: Any, states: Any, hastings_term: str | None, **moving: Any
) -> Any:
    import numpy as np

    from hastings.exact import transition_matrix
    from hastings.markov.limits import require_memory
    from hastings.markov.matrices import as_fractions
    from hastings.moves import Metropolis
    from hastings.proposals import Lattice, Table

    named = choices.read_target(density, log_density, target)
    if named is None:
        raise click.UsageError("Name the target with --target, --density or --log-density.")
    function, names = named
    move = choices.read_move(function, **moving)
    if move is None:
        raise click.UsageError("Name the move, such as --proposal gaussian --scale 2.4.")
    proposal, count = getattr(move, "proposal", move), choices.state_count(function)
    if isinstance(proposal, Table) and count and any(isinstance(w, Fraction) for w in getattr(function, "w", ())):
        others = Table(as_fractions(1 - np.eye(count, dtype=int)) / (count - 1))  # the same, with 1/3 as 1/3
        move = Metropolis(others, rule=moving["rule"] or "metropolis")
    spans = states or ([[0, count - 1]] if count else [list(pair) for pair in bounds])
    if len(spans) not in (1, len(names)) or not all(_is_span(span) for span in spans):
        raise click.UsageError("Give the states as --states LOW,HIGH or LOW,HIGH,COUNT, once or for each variable.")
    spacings = proposal.spacing if isinstance(proposal, Lattice) else 1 if isinstance(proposal, Table) else 0
    if np.size(spacings) not in (1, len(names)):
        raise click.UsageError("Give --scale once, or once for each variable.")
    axes = [
        _axis(span, spacing, 400 if len(names) == 1 else 40)
        for span, spacing in zip(spans * (len(names) // len(spans)), np.broadcast_to(spacings, len(names)), strict=True)
    ]
    size = math.prod(axis[2] for axis in axes)
    require_memory(500 * size, f"A chain of {size:,} states", "Ask for fewer states.")
    grid = np.stack(np.meshgrid(*(np.linspace(*axis) for axis in axes), indexing="ij"), axis=-1).reshape(size, -1)
    grid = grid.round(13 - math.ceil(math.log10(np.abs(grid).max() or 1))) + 0.0
    grid = (
        grid.astype(int) if (grid == grid.round()).all() and np.all(spacings) and np.abs(grid).max() < 2**53 else grid
    )
    listed = grid if len(names) > 1 else grid[:, 0]
    return transition_matrix(
        function, listed, move=move, bounds=bounds or None, hastings_term=hastings_term or "include"
    )


def _is_span(span: list[Any]) -> bool:
    counted = len(span) == 2 or (len(span) == 3 and isinstance(span[2], int) and span[2] > 1)
    return counted and -math.inf < span[0] <= span[1] < math.inf


def _axis(span: list[Any], spacing: float, cells: int) -> tuple[float, float, int]:
    """The first value, the last and their number: the sites of a lattice or, with no spacing, the middles of cells."""
    low, high = float(span[0]), float(span[1])
    if not spacing:
        count = span[2] if len(span) == 3 else cells
        return low + (high - low) / count / 2, high - (high - low) / count / 2, count
    if len(span) == 3:
        return low, high, span[2]
    steps = math.floor(min((high - low) / spacing + 1e-6, 1e18))
    return low, low + steps * spacing, steps + 1


def _facts(chain: Any, eps: float, notes: list[str]) -> dict[str, Any]:
    """Plain data. What is infinite, or could not be found, is None, and ``notes`` says why for the latter."""
    from hastings.errors import TooLargeError
    from hastings.markov import MarkovChain
    from hastings.markov.limits import ResolutionError

    def attempt(find: Any) -> Any:
        try:
            return find()
        except (ResolutionError, TooLargeError) as error:
            notes.extend({str(error)} - set(notes))
            return None

    states = chain.states if isinstance(chain.states, list) else chain.states.tolist()
    laws = chain.stationary_laws
    converges = len(laws) == 1 and chain.period == 1
    facts = {
        "states": states,
        "irreducible": chain.is_irreducible,
        "period": chain.period,
        "classes": [{"states": list(each), "closed": each.closed, "period": each.period} for each in chain.classes],
        "reversible": chain.is_reversible,
        "stationary": laws[0].astype(float).tolist() if len(laws) == 1 else None,
        "stationary_laws": laws.astype(float).tolist(),
        "stationary_fractions": [list(map(str, law)) for law in laws] if laws.dtype == object else None,
        "spectral_gap": attempt(lambda: chain.spectral_gap),
        "absolute_gap": attempt(lambda: chain.absolute_gap),
        "converges": converges,
        "eps": eps,
        "mixing_time": None,
    }
    if len(states) <= MOST_MIXED or not converges:
        time = attempt(lambda: chain.mixing_time(eps))
        facts["mixing_time"] = None if time == math.inf else time
    elif chain.is_reversible and chain.is_irreducible and (gap := facts["absolute_gap"]):
        # Levin and Peres, Markov Chains and Mixing Times, theorems 12.4 and 12.5.
        low, high = (1 / gap - 1) * -math.log(2 * eps), (-math.log(eps) - chain.log_stationary.min()) / gap
        notes.append(f"The gap puts the mixing time between {max(low, 0):.3g} and {high:.3g} steps.")
    if not chain.is_reversible:
        balance = MarkovChain.balance(chain)  # against its own law, where a built chain would take its target
        facts["worst_pair"] = {
            "states": balance.worst_pair,
            "flows": [float(flow) for flow in balance.worst_flows or ()],
        }
    if hasattr(chain, "target"):
        facts["keeps_target"] = chain.balance().stationary
        facts["distance_from_target"] = float(abs(laws[0] - chain.target).sum() / 2) if len(laws) == 1 else None
        facts["acceptance_rate"] = float(chain.acceptance_rate)
    return facts | {"notes": notes}


def _verdict(facts: dict[str, Any]) -> list[str]:
    count, period = len(facts["states"]), facts["period"]
    closed = [each for each in facts["classes"] if each["closed"]]
    lines = [f"A chain on {count:,} state{'s' * (count > 1)}."]
    if facts["irreducible"]:
        lines.append("Irreducible: every state can reach every other.")
    else:
        lines.append(f"Not irreducible: it has {len(closed):,} closed class{'es' * (len(closed) > 1)}.")
        lines += [f"  closed, with period {each['period']}: {_names(each['states'])}" for each in closed[:MOST_SHOWN]]
        if transient := [state for each in facts["classes"] if not each["closed"] for state in each["states"]]:
            lines.append(f"  transient: {_names(transient)}")
    lines.append("Aperiodic: the period is 1." if period == 1 else f"Periodic: the period is {period}.")
    if facts["reversible"]:
        lines.append("Reversible: detailed balance holds.")
    else:
        (x, y), (there, back) = map(_name, facts["worst_pair"]["states"]), facts["worst_pair"]["flows"]
        lines.append(f"Not reversible: the flow from {x} to {y} is {there:.6g}, and the flow back is {back:.6g}.")
    if "keeps_target" in facts:
        away = (
            f" The law is {facts['distance_from_target']:.3g} from it in total variation." if len(closed) == 1 else ""
        )
        lines.append("The target is stationary." if facts["keeps_target"] else f"The target is NOT stationary.{away}")
        lines.append(f"Acceptance rate: {facts['acceptance_rate']:.6g}")
    for k in range(min(len(closed), MOST_SHOWN)):
        lines += _law(facts, k, "Stationary law" + (f" {k + 1} of {len(closed):,}" if len(closed) > 1 else ""))
    for name in ("spectral_gap", "absolute_gap"):
        value = "not found (see the note)" if facts[name] is None else f"{facts[name]:.6g}"
        lines.append(f"{name.replace('_', ' ').capitalize()}: {value}")
    if (time := facts["mixing_time"]) is not None:
        steps = f"{time:,}" if time < 1e12 else f"{time:.6g}"
        lines.append(f"Mixing time: {steps} step{'s' * (time != 1)}, to within {facts['eps']:g} from the worst start.")
    elif facts["converges"]:
        lines.append(
            "Mixing time: finite, but not computed" + (f" above {MOST_MIXED:,} states." if count > MOST_MIXED else ".")
        )
    else:
        lines.append(
            f"Mixing time: infinite, since {'the start decides the law' if len(closed) > 1 else 'the law cycles'}."
        )
    return lines + [f"Note: {note}" for note in facts["notes"]]


def _law(facts: dict[str, Any], k: int, title: str) -> list[str]:
    law, exact = facts["stationary_laws"][k], facts["stationary_fractions"]
    places = [place for place, p in enumerate(law) if p > 0 or len(law) <= MOST_SHOWN]
    if len(places) > MOST_SHOWN:
        title += f", at its {MOST_SHOWN} likeliest states (--json gives all)"
        places = sorted(sorted(places, key=lambda place: -law[place])[:MOST_SHOWN])
    names = [_name(facts["states"][place]) for place in places]
    width = max(map(len, names))
    fractions = [f"  = {exact[k][place]}" if exact and 2 < len(exact[k][place]) < 40 else "" for place in places]
    rows = zip(names, places, fractions, strict=True)
    return [f"{title}:", *(f"  {name:<{width}}  {law[place]:<11.6g}{also}".rstrip() for name, place, also in rows)]


def _name(state: Any) -> str:
    from hastings.results.summary import printable

    return printable(str(tuple(state) if isinstance(state, list) else state))


def _names(states: list[Any]) -> str:
    more = f" and {len(states) - MOST_SHOWN:,} more" if len(states) > MOST_SHOWN else ""
    return ", ".join(map(_name, states[:MOST_SHOWN])) + more
