"""A pool of threads that lasts for one run."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from hastings.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")


class Threads:
    """``count`` threads, or one for each core. They start on first use, and end on ``close``."""

    def __init__(self, count: int | None) -> None:
        if count is not None and (count != int(count) or count < 1):
            raise InputError(f"threads must be a whole number of at least 1, not {count!r}.")
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self.count = int(count or cores)
        self._pool: ThreadPoolExecutor | None = None

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        items = list(items)
        if self.count == 1 or len(items) == 1:
            return [function(item) for item in items]
        self._pool = self._pool or ThreadPoolExecutor(self.count, "hastings")
        return list(self._pool.map(function, items))

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
            self._pool = None
