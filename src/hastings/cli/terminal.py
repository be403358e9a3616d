"""Where the output of a user's model goes while a command runs it."""

import contextlib
import os
import sys
import warnings
from collections.abc import Iterator
from typing import Any

import click

from hastings.errors import ConvergenceWarning, SlowWarning


@contextlib.contextmanager
def running_a_model(as_json: bool) -> Iterator[None]:
    with _prints_diverted() if as_json else contextlib.nullcontext(), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the command prints the verdict in full
        _show_slowness_plainly()
        yield


@contextlib.contextmanager
def _prints_diverted() -> Iterator[None]:
    """What a model prints goes to stderr, also from C code and from worker processes."""
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def _show_slowness_plainly() -> None:
    """As one line, without the place in our own source that Python would quote."""
    usual = warnings.showwarning

    def show(message: Any, category: Any, *rest: Any, **named: Any) -> None:
        if category is SlowWarning:
            click.echo(f"Warning: {message}", err=True)
        else:
            usual(message, category, *rest, **named)

    warnings.showwarning = show
