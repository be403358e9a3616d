"""A progress bar on standard error, which appears only once the work has proved long."""

import sys
import time
from typing import Any, Self

PATIENCE = 1.0
"""Seconds before the bar appears by itself."""


class Progress:
    def __init__(self, wanted: bool | None) -> None:
        """None shows it on long work in a terminal or a notebook, and True shows it always."""
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._from = 0.0 if wanted else time.monotonic() + PATIENCE if wanted is None and watched else float("inf")
        self._bar: Any = None
        self._stage = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def show(self, stage: str, done: float, total: float | None) -> None:
        """Without a total, ``done`` counts calls."""
        if time.monotonic() < self._from:
            return
        self._bar = self._bar or _start_bar()
        amount = f"{done:,.0f}/{total:,.0f}" if total else f"{done:,.0f} calls" * bool(done)
        if stage != self._stage:
            for task in self._bar.task_ids:
                self._bar.remove_task(task)
            self._bar.add_task(stage, total=total, completed=done, amount=amount)
            self._stage = stage
        self._bar.update(self._bar.task_ids[0], completed=done, total=total, amount=amount)


def _start_bar() -> Any:
    from rich import console, progress

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[amount]}"),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=(screen := console.Console(stderr=True)),
        transient=screen.is_terminal or screen.is_jupyter,
        speed_estimate_period=600,
        redirect_stdout=False,
    )
    bar.start()
    return bar
