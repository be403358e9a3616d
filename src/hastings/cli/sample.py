"""``hastings sample``: draw from a model file, a formula or a ready target."""

import json
import math
import os
import re
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hastings.cli import choices
from hastings.cli.terminal import running_a_model
from hastings.errors import InputError

if TYPE_CHECKING:
    from hastings.cli.model import ModelFile
    from hastings.results.run import Run

NOT_CONVERGED, INTERRUPTED = 3, 130
_COUNT = click.IntRange(min=1)


def _writable(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    """Checked before the run, so that a typing slip does not cost its result."""
    suffixes = (".csv", ".npz") if option.name == "output" else (".html", ".htm")
    if path and path.suffix.lower() not in suffixes:
        raise click.BadParameter(f"{path} must end in {' or '.join(suffixes)}.")
    if path and not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise click.BadParameter(f"{path.parent} is not a folder that can be written to.")
    return path


_FILE: dict[str, Any] = {"type": click.Path(dir_okay=False, writable=True, path_type=Path), "callback": _writable}


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """``--evidence`` takes the next word only if that is a number, so that the model's file may follow it."""
        from hastings.results.evidence import DEFAULT_ERROR

        def spelt(word: str, following: str) -> str:
            is_number = re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", following, re.IGNORECASE)
            return f"{word}={DEFAULT_ERROR}" if word == "--evidence" and not is_number else word

        return super().parse_args(ctx, list(map(spelt, args, [*args[1:], ""])))


@click.command("sample", _Command, short_help="Draw from a model file, a formula or a ready target.")
@click.argument("file", required=False, metavar="[MODEL.py]", type=click.Path(True, dir_okay=False, path_type=Path))
@choices.target_options
@click.option("--init", type=choices.numbers, metavar="X[,Y...]", help="The start. Left out, one is looked for.")
@choices.move_options
@click.option("--walkers", type=_COUNT, metavar="N", help="Chains that step together.")
@click.option("--warmup", type=click.IntRange(min=0), metavar="N", help="Steps that tune and are discarded.")
@click.option("--search", type=click.FloatRange(min=0), default=1, metavar="X", help="Search X times as far; 0 skips.")
@click.option("--no-gradient", is_flag=True, help="Let the default move use no gradient.")
@click.option("--draws", type=_COUNT, metavar="N", help="Kept draws for each walker.")
@click.option("--ess", type=click.FloatRange(min=1), metavar="N", help="Run until the bulk ESS reaches this.")
@click.option("--evidence", type=float, metavar="[ERROR]", help="Also find the log evidence, to 0.02 or this error.")
@click.option("--thin", type=_COUNT, default=1, metavar="N", help="Keep every Nth step.")
@click.option("--seed", type=click.IntRange(min=0), metavar="N", help="Repeats a run exactly.")
@click.option("--threads", type=_COUNT, metavar="N", help="Threads for a compiled function.")
@click.option("--path", type=click.Path(file_okay=False, path_type=Path), metavar="RUN", help="Save here, or resume.")
@click.option(
    "--start-from", type=click.Path(True, file_okay=False), metavar="RUN", help="Warm up briefly, from this run."
)
@click.option("--trust-changes", is_flag=True, help="Resume although the function or its data changed.")
@click.option("--processes", type=_COUNT, metavar="N", help="Spread the function's calls over N processes.")
@click.option("--scheduler", metavar="ADDRESS", help="Spread them over the Dask cluster at this address.")
@click.option("--output", **_FILE, help="Write the draws as .csv or .npz.")
@click.option("--report", **_FILE, help="Write the verdict, summary and figures as .html.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of the table.")
def command(file: Path | None, output: Path | None, report: Path | None, as_json: bool, **options: Any) -> None:
    """Draw from a model file, a formula or a ready target, and print the summary and the verdict.

    MODEL.py defines log_density and init, and may define args, bounds, names, observe and move. Options override the
    file. With neither --draws nor --ess, the run goes on until it has converged. If it has not, the exit status is 3.

    \b
      hastings sample --density "exp(-x - exp(-x))" --seed 1
      hastings sample --target gaussian:2 --proposal uniform --scale 3
      hastings sample model.py --ess 10000 --output draws.csv
    """
    from hastings.cli.workers import executor_for
    from hastings.results.export import write_csv, write_npz
    from hastings.sampling.sample import sample

    passed = ("walkers", "warmup", "search", "draws", "ess", "thin", "seed", "threads", "path", "trust_changes")
    settings: dict[str, Any] = {name: options[name] for name in passed}
    settings["evidence"] = options["evidence"]
    settings["start_from"] = options["start_from"]
    settings["gradient"] = False if options["no_gradient"] else None
    with running_a_model(as_json):
        model = _model(file, options)
        try:
            with executor_for(options["processes"], options["scheduler"]) as executor:
                run = sample(**vars(model), **settings, executor=executor)
        except KeyboardInterrupt:
            resume = " The same command resumes it." if options["path"] else ""
            click.echo(f"Interrupted before the first kept draw.{resume}", err=True)
            sys.exit(INTERRUPTED)
    click.echo(json.dumps(figures(run), indent=2, allow_nan=False) if as_json else repr(run))
    try:
        if output:
            (write_csv if output.suffix.lower() == ".csv" else write_npz)(run, output)
        if report:
            run.report(report)
    except OSError as error:
        raise click.ClickException(f"The result could not be written: {error}") from error
    sys.exit(0 if run.converged else INTERRUPTED if run.facts.interrupted else NOT_CONVERGED)


def figures(run: "Run") -> dict[str, Any]:
    """What ``--json`` prints of a run."""
    from hastings.results.summary import plain

    draws, _, walkers = run.record.shape
    own = ("converged", "problems", "notes", "ess", "acceptance_rate", "evaluations", "warmup_evaluations", "compiled")
    return plain(
        {name: getattr(run, name) for name in own}
        | {"seed": run.seed, "walkers": walkers, "draws": draws, "warmup": run.facts.warmup, "thin": run.facts.thin}
        | {"parts": [asdict(part) for part in run.parts], "modes": [asdict(mode) for mode in run.modes]}
        | {"log_evidence": run.log_evidence and asdict(run.log_evidence)}
        | {"ladder": run.ladder and asdict(run.ladder), "parameters": run.summary().to_dict()}
    )


def _model(file: Path | None, options: dict[str, Any]) -> "ModelFile":
    from hastings.cli.model import ModelFile, load

    named = choices.read_target(options["density"], options["log_density"], options["target"])
    if file and not named:
        model = load(file)
    elif named and not file:
        model = ModelFile(named[0], None, names=named[1])
    else:
        raise click.UsageError("Give exactly one of MODEL.py, --density, --log-density and --target.")
    move_options = [options[name] for name in ("proposal", "scale", "boundary", "rule")]
    if model.move is None or any(move_options):
        model = replace(model, move=choices.read_move(model.log_density, *move_options))
    model = replace(model, bounds=list(options["bounds"]) or model.bounds)
    if options["init"]:
        return _started_at(model, [float(value) for value in options["init"]], options["target"] is not None)
    return replace(model, init=_find_start(model)) if named else model


def _started_at(model: "ModelFile", init: list[float], ready: bool) -> "ModelFile":
    import numpy as np

    if ready and len(init) > 1:  # a ready target holds in any number of dimensions
        return replace(model, init=init, names=None)
    shape = np.shape(np.squeeze(model.names) if model.init is None else model.init)[-1:]
    if len(init) not in (1, math.prod(shape)):
        raise click.BadParameter(f"it has {len(init)} numbers for {math.prod(shape)} parameters.", param_hint="--init")
    return replace(model, init=np.broadcast_to(init, shape) if shape else init[0])


def _find_start(model: "ModelFile") -> Any:
    """The best of a few plain points, or else of scattered ones at ever more scales, where the density is positive."""
    import numpy as np

    from hastings import proposals
    from hastings.model.space import read_bounds

    low, high = read_bounds(model.bounds, model.names)
    proposal = getattr(model.move, "proposal", model.move)
    if isinstance(proposal, proposals.LogNormal):
        low = np.maximum(low, 0)
    rng, dim = np.random.default_rng(0), len(model.names)
    plain = np.outer([0, 1, -1, 0.5, 2, -2, 5, -5], np.ones(dim))
    table = np.arange(choices.state_count(model.log_density) or 0.0)[:, None]
    scattered = (rng.normal(size=(2000, dim)) * 10 ** rng.uniform(-r, r, (2000, 1)) for r in (1, 3, 3, 10, 40))
    for free in (np.concatenate([plain, table]) if len(table) else plain, *scattered):
        with np.errstate(all="ignore"):
            between = low + (high - low) * (0.5 + np.arctan(free) / np.pi)
            outside = np.where(np.isfinite(low), low + np.abs(free), high - np.abs(free))
            points = np.where(np.isfinite(high - low), between, np.where((free > low) & (free < high), free, outside))
            if isinstance(proposal, proposals.Lattice | proposals.Table):
                spacing = getattr(proposal, "spacing", 1)
                points = np.round(points / spacing) * spacing
                points = points[((points >= low) & (points <= high)).all(axis=1)]
            else:
                points = points[((points > low) & (points < high)).all(axis=1)]
            points = points[:, 0] if dim == 1 else points
            values = np.array([model.log_density(point) for point in points], float)
        if np.isfinite(values).any():
            return points[np.where(np.isfinite(values), values, -np.inf).argmax()]
    raise InputError("No point was found where the density is positive and finite: give one with --init.")
