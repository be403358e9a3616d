"""A progress bar on standard error, which appears only once the work has proved long."""

import sys
import threading
import time
from textwrap import shorten
from typing import Any, Self

import numpy as np

from hastings.compile.python import CALLS_IN_HAND

PATIENCE = 1.0
"""Seconds before the bar appears by itself."""
SLOW = 2.0
"""Seconds that one call of the log-density lasts before the bar shows its point."""
LOOKS = 4
"""At the calls in hand, in that time."""
WIDEST = 200
"""Characters of a point."""


class Progress:
    def __init__(self, wanted: bool | None) -> None:
        """None shows it on long work in a terminal or a notebook, and True shows it always."""
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._from = 0.0 if wanted else time.monotonic() + PATIENCE if wanted is None and watched else float("inf")
        self._bar: Any = None
        self._stage, self._lock, self._over = "", threading.Lock(), threading.Event()
        self._latest: tuple[str, float, float | None] = ("starting", 0, None)
        self._slow_call = ""
        self._watcher = threading.Thread(target=self._watch, name="hastings-progress", daemon=True)

    def __enter__(self) -> Self:
        if self._from < float("inf"):
            self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        if self._watcher.ident:
            self._watcher.join()
        if self._bar:
            self._bar.stop()

    def show(self, stage: str, done: float, total: float | None) -> None:
        """Without a total, ``done`` counts calls."""
        with self._lock:
            self._latest = stage, done, total
            if time.monotonic() >= self._from:
                self._draw(stage, done, total)

    def _watch(self) -> None:
        """On a thread of its own, since the run says nothing while a call lasts."""
        seen: dict[int, tuple[Any, float]] = {}
        while not self._over.wait(SLOW / LOOKS):
            now, calls = time.monotonic(), CALLS_IN_HAND.copy()
            seen = {k: seen[k] if k in seen and seen[k][0] is call else (call, now) for k, call in calls.items()}
            text = ""
            for (show, point), since in sorted(seen.values(), key=lambda each: each[1])[:1]:
                if now - since >= SLOW:
                    text = f"one call has taken {now - since:.0f} s, at {shorten(show(np.atleast_1d(point)), WIDEST)}"
            with self._lock:
                if text != self._slow_call:
                    self._slow_call = text
                    self._draw(*self._latest)

    def _draw(self, stage: str, done: float, total: float | None) -> None:
        self._bar = self._bar or _start_bar()
        amount = f"{done:,.0f}/{total:,.0f}" if total else f"{done:,.0f} calls" * bool(done)
        if stage != self._stage:
            for task in self._bar.task_ids:
                self._bar.remove_task(task)
            self._bar.add_task(stage, total=total, completed=done, amount=amount, slow="")
            self._stage = stage
        self._bar.update(self._bar.task_ids[0], completed=done, total=total, amount=amount, slow=self._slow_call)


def _start_bar() -> Any:
    from rich import console, progress, table

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[amount]}"),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[slow]}", markup=False, table_column=table.Column(overflow="fold")),
        console=(screen := console.Console(stderr=True)),
        transient=screen.is_terminal or screen.is_jupyter,
        speed_estimate_period=600,
        redirect_stdout=False,
    )
    bar.start()
    return bar
