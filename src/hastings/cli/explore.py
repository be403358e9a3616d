"""``hastings explore``."""

import importlib.util
import warnings
import webbrowser
from pathlib import Path

import click

from hastings.errors import ConvergenceWarning

EXTRA = ("flask", "plotly", "waitress")


@click.command()
@click.argument("model", type=click.Path(exists=True, dir_okay=False, path_type=Path), required=False)
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The port on 127.0.0.1.  [default: a free one]")
@click.option("--no-browser", is_flag=True, help="Print the address, and open nothing.")
def command(model: Path | None, port: int, no_browser: bool) -> None:
    """Watch Metropolis-Hastings in a browser, on ready targets, a formula or MODEL.py."""
    if missing := [name for name in EXTRA if importlib.util.find_spec(name) is None]:
        raise click.ClickException(
            f'The explorer needs {", ".join(missing)}. Install its extra: pip install "hastings[explore]"'
        )
    click.echo("Loading the engine. A first start on a machine compiles it, which can take a minute.", err=True)
    from hastings.cli.model import load
    from hastings.explorer import api, server, subject

    warnings.simplefilter("ignore", ConvergenceWarning)  # the page shows it beside the picture
    own = None
    if model:
        click.echo(f"Running {model.name}.", err=True)
        defined = vars(load(model))
        click.echo("Finding where its mass lies, by a short run.", err=True)
        own = subject.from_model(model.name, **defined)
    listening = server.listen(own, port)
    api.warm_up()
    address = f"http://{server.LOOPBACK}:{listening.effective_port}/"
    click.echo(f"The explorer is at {address} (Ctrl-C stops it)")
    if not no_browser:
        webbrowser.open(address)
    listening.run()
