"""Which back end serves a user's executor."""

import sys
from collections.abc import Callable
from concurrent import futures
from functools import partial
from typing import Any

from hastings.errors import InputError
from hastings.execution.executor import Remote, Threaded
from hastings.execution.runner import Backend
from hastings.model.model import Model

UNKNOWN_WORKERS = 32
"""How many jobs at a time go to an executor that does not tell its size."""


def backend_on(executor: Any, threads: int | None) -> Callable[[Model], Backend]:
    """``threads`` is the number of jobs at a time, in place of the number of the executor's workers."""
    dask = sys.modules.get("distributed")
    if dask and isinstance(executor, dask.Client | dask.cfexecutor.ClientExecutor):
        from hastings.execution.cluster import Cluster

        return partial(Cluster, executor, threads)
    if isinstance(executor, type) or not callable(getattr(executor, "submit", None)):
        raise InputError(
            f"executor must be a concurrent.futures.Executor, such as ProcessPoolExecutor(4), or a Dask Client, not "
            f"{executor!r}."
        )
    sizes = (getattr(executor, name, None) for name in ("_max_workers", "max_workers", "num_workers"))
    slots = threads or next((size for size in sizes if isinstance(size, int) and size > 0), UNKNOWN_WORKERS)
    return partial(Threaded if isinstance(executor, futures.ThreadPoolExecutor) else Remote, executor, slots)
