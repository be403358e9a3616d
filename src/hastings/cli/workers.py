"""The executor that ``--processes`` or ``--scheduler`` asks for."""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import click

from hastings.errors import HastingsError


@contextlib.contextmanager
def executor_for(processes: int | None, scheduler: str | None) -> Iterator[Any]:
    if processes and scheduler:
        raise click.UsageError("Give only one of --processes and --scheduler.")
    if processes:
        pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _follow_parent)
        try:
            yield pool
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            for worker in multiprocessing.active_children():
                worker.kill()
    elif scheduler:
        with _client(scheduler) as client:
            yield client
    else:
        yield None


def _follow_parent() -> None:
    """Ctrl-C reaches every process of the terminal, and only the command should act on it. ``kill -9`` reaches one."""

    def exit_with(parent: Any) -> None:
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with, args=(multiprocessing.parent_process(),), daemon=True).start()


def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise HastingsError("--scheduler needs Dask: install it with pip install 'hastings[dask]'.") from error
    try:
        return Client(address)
    except (OSError, ValueError) as error:
        raise HastingsError(f"No Dask scheduler answers at {address} ({error}): check that it is running.") from error
