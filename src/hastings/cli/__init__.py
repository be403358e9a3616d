"""The ``hastings`` command. Each subcommand is the ``command`` of the module of its name, imported on use."""

import importlib
from typing import Any

import click

from hastings.errors import HastingsError

COMMANDS = ("sample", "chain", "audit", "report", "explore")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"hastings.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except HastingsError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands)
@click.version_option(package_name="hastings")
def main() -> None:
    """Metropolis-Hastings: run a chain, solve it exactly, and check that the move is right."""
