"""``hastings report``: one HTML page on a saved run."""

import json
from pathlib import Path

import click

from hastings.cli.sample import figures


@click.command("report", short_help="Write an HTML report on a saved run.")
@click.argument("folder", metavar="RUN", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="The file to write.  [default: RUN.html, beside the folder]",
)
@click.option("--json", "as_json", is_flag=True, help="Print the verdict and summary as one JSON object.")
def command(folder: Path, output: Path | None, as_json: bool) -> None:
    """Write one self-contained HTML file on the run saved in RUN: its verdict, summary, figures, seed and versions."""
    from hastings.store import load

    run = load(folder)
    try:
        written = run.report(output or f"{folder.resolve()}.html")
    except OSError as error:
        raise click.ClickException(f"The report could not be written: {error}") from error
    if as_json:
        click.echo(json.dumps(figures(run) | {"report": str(written)}, indent=2, allow_nan=False))
    else:
        click.echo(f"{run!r}\nWrote {written}")
