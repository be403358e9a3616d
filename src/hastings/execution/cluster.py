"""The back end on a Dask client. Dask itself runs again the jobs of a worker that dies."""

import asyncio
import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

import dask.config
import distributed
from dask.utils import parse_timedelta

from hastings.errors import InputError
from hastings.execution import worker
from hastings.execution.executor import Remote, WorkerError, finished, lost
from hastings.model.model import Model

PATIENCE = "30s"
SETTING = "distributed.scheduler.no-workers-timeout"
"""Dask's own setting for how long work may wait for a worker. It takes the place of ``PATIENCE``."""


class Cluster(Remote):
    span, overhead = 0.7, 1e-2

    def __init__(self, client: Any, threads: int | None, model: Model) -> None:
        # From client.get_executor(). Its tasks are pure by default, and Dask would merge equal calls.
        self._options = getattr(client, "_kwargs", {}) | {"pure": False}
        self._client: Any = client if isinstance(client, distributed.Client) else client._client
        if self._client.status != "running" or self._client.asynchronous:
            raise InputError(f"The Dask client is {self._client.status}: give one that is open, and not asynchronous.")
        self.slots = threads or 1
        self._threads, self._patience = threads, parse_timedelta(dask.config.get(SETTING, None) or PATIENCE)
        self._census: Future | None = self._call(self._client.nthreads)
        self._counted, self._deadline = time.monotonic(), math.inf
        while self._census:
            finished([self._census])
            self._watch()
        super().__init__(self._client, self.slots, model)

    def _call(self, method: Callable[..., Any], *args: Any, **kwargs: Any) -> Future:
        """On the client's own loop, so that this thread can see Ctrl-C and the loss of the workers while it waits."""

        async def call() -> Any:
            return await method(*args, **kwargs)

        return asyncio.run_coroutine_threadsafe(call(), self._client.loop.asyncio_loop)

    def _watch(self) -> None:
        """Count the threads about once a second, since a cluster grows and shrinks."""
        now = time.monotonic()
        if self._client.status not in ("running", "connecting"):
            raise lost(ConnectionError("the Dask client has closed"))
        if self._census is None and now > self._counted + 1:
            self._census = self._call(self._client.nthreads)
        if self._census and self._census.done():
            threads = sum(self._answer(self._census).values())  # type: ignore[union-attr]
            self._census, self._counted = None, now
            if threads:
                self.slots = self._threads or threads
            self._deadline = math.inf if threads else min(self._deadline, now + self._patience)
            if now > self._deadline:
                raise WorkerError(
                    f"The Dask cluster has had no workers for {self._patience:g} s. Start some, and call "
                    f"client.wait_for_workers(1) first, or allow longer with dask.config.set({{{SETTING!r}: '1h'}}). "
                    "With path=, the same call goes on from the last commit."
                )

    def _room(self, flying: int) -> int:
        """A second job waits behind each, since a task takes long to reach its worker."""
        self._watch()
        return 2 * self.slots - flying

    def _serve(self, name: str, refusals: int, turn: int) -> str:
        """Dask can address a worker, so the first refusal is enough."""
        return super()._serve(name, refusals + 1, turn)

    def _send(self, jobs: list[bytes], lacking: list[str]) -> list[Future]:
        if not jobs:
            return []
        if addresses := list(set(lacking) - {""}):
            # Straight to the workers, and into no graph. If one has died meanwhile, its jobs go elsewhere.
            sent = self._call(
                self._client.run, worker.keep, self._token, self._parcel, workers=addresses, on_error="ignore"
            )
            while not finished([sent]):
                self._watch()
            self._answer(sent)
        try:
            tasks = self._client.map(_work, jobs, token=self._token, key="hastings", **self._options)
        except RuntimeError as error:
            raise lost(error) from error
        return [self._call(self._client.gather, task) for task in tasks]


def _work(job: bytes, token: str) -> Any:
    answer = worker.work(token, job)
    return replace(answer, worker=distributed.get_worker().address) if isinstance(answer, worker.Missing) else answer
