"""One writer at a time."""

import contextlib
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import fasteners

from hastings.errors import InputError

NAME = "hastings.lock"

# A POSIX record lock ends with its process, and a forked worker does not inherit it. But it does not keep the threads
# of one process apart, so this table does.
_held: dict[tuple[int, int, int], Any] = {}


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    status, lock = folder.stat(), fasteners.InterProcessLock(folder / NAME)
    key = (os.getpid(), status.st_dev, status.st_ino)
    busy = InputError(
        f"Another writer is saving to {folder} and holds its lock. Wait for it to end, give another path, or watch it "
        "with hastings.load."
    )
    if _held.setdefault(key, lock) is not lock:
        raise busy
    try:
        try:
            if not lock.acquire(blocking=False):
                raise busy
        except threading.ThreadError as error:
            raise InputError(f"{folder} cannot be locked ({error}). Give a path on another file system.") from error
        try:
            yield
        finally:
            lock.release()
    finally:
        del _held[key]
