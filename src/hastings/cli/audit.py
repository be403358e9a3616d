"""``hastings audit``: test the move of a model file."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hastings.cli.terminal import running_a_model
from hastings.errors import InputError

if TYPE_CHECKING:
    from hastings.auditing import Report

FOUND = 3


@click.command("audit", short_help="Test whether a model file's move is right.")
@click.argument("file", metavar="MODEL.py", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--effort", type=float, default=1.0, metavar="X", help="Test X times as many pairs of states.")
@click.option("--search/--no-search", default=True, help="Look for modes that the move misses.  [default: search]")
@click.option("--seed", type=click.IntRange(min=0), metavar="N", help="Repeats an audit exactly.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of the report.")
def command(file: Path, as_json: bool, **options: Any) -> None:
    """Test whether the move in MODEL.py leaves its target invariant, and can converge to it.

    MODEL.py defines log_density, init and move, and may define args, bounds and names. The exit status is 3 if there
    is a finding: bias, an edited input, a period or an unreached region.
    """
    from hastings.auditing import audit
    from hastings.cli.model import load

    with running_a_model(as_json):
        model = load(file)
        if model.move is None:
            raise InputError(f"{file} does not define move, so there is nothing to audit.")
        report = audit(**vars(model), **options)
    click.echo(json.dumps(figures(report), indent=2, allow_nan=False) if as_json else repr(report))
    sys.exit(FOUND if report.findings else 0)


def figures(report: "Report") -> dict[str, Any]:
    result = {"passed": report.passed, "inconclusive": report.inconclusive, "p_value": report.p_value, **asdict(report)}
    for check in result["checks"]:
        del check["finding"]
    return result
