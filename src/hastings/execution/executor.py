"""Back ends on a user's executor. Jobs are pure, so one that is lost or turned back is just sent again."""

import pickle
import time
import uuid
from collections import Counter, deque
from collections.abc import Iterable
from concurrent import futures
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

from hastings import interrupts
from hastings.errors import HastingsError
from hastings.execution import worker
from hastings.execution.jobs import Advance
from hastings.execution.parcel import Parcels
from hastings.model.model import Model


class WorkerError(HastingsError, RuntimeError):
    """The workers could not do a job, through no fault of the user's function."""


def lost(error: BaseException) -> WorkerError:
    return WorkerError(
        f"The workers failed: {type(error).__name__}: {str(error).rstrip('.')}. A worker may have died, by a crash in "
        "the function or for want of memory, or the executor was shut down. With path=, the same call on new workers "
        "goes on from the last commit."
    )


def finished(flying: Iterable[Future]) -> list[Future]:
    """Those that end within a moment. Ctrl-C may also have killed the workers, so it is looked for first."""
    futures.wait(flying, 0.05, futures.FIRST_COMPLETED)
    interrupts.check()
    return [future for future in flying if future.done()]


def _submit(executor: Any, *task: Any) -> Future:
    try:
        return executor.submit(*task)
    except (RuntimeError, OSError) as error:
        interrupts.check()
        raise lost(error) from error


class Threaded:
    """A pool of threads in this process, which share the compiled functions and the memory for the draws."""

    span, overhead = 0.1, 5e-4

    def __init__(self, executor: Any, slots: int, model: Model) -> None:
        self._executor, self.slots, self._model = executor, slots, model
        self.shared = slots > 1

    def map(self, jobs: list[Any]) -> tuple[list[Any], float]:
        began, submitted = time.perf_counter(), []
        try:
            for job in jobs:
                submitted.append(_submit(self._executor, job.run, self._model))
            flying = set(submitted)
            while flying:
                for future in finished(flying):
                    future.result()
                    flying.remove(future)
        except futures.CancelledError as error:
            raise lost(error) from error
        finally:
            futures.wait([future for future in submitted if not future.cancel()])
        return [future.result() for future in submitted], (time.perf_counter() - began) * min(len(jobs), self.slots)

    def close(self) -> None:
        pass


class Remote:
    """Workers in other processes. A job goes alone, and the model follows only to a worker that turns one back."""

    span, overhead = 0.4, 1e-3

    def __init__(self, executor: Any, slots: int, model: Model) -> None:
        self._executor, self.slots = executor, slots
        self.shared = False
        self._turn = 0  # counts the batches of jobs sent
        self._use(b"")
        parcels = Parcels(model)
        self._parcels = parcels.each(by_name=not parcels.probe or self._run([parcels.probe])[0].result)
        self._use(next(self._parcels))

    def _use(self, parcel: bytes) -> None:
        self._token, self._parcel = uuid.uuid4().hex if parcel else "", parcel
        self._served = dict[str, int]()  # for each worker, the turn in which the model was last sent

    def map(self, jobs: list[Any]) -> tuple[list[Any], float]:
        began = time.perf_counter()
        done = self._run([pickle.dumps(replace(job, out=None) if isinstance(job, Advance) else job) for job in jobs])
        # The workers' own clocks leave out the cost of a task, but also the wait for a slow network or a small pool.
        waited = time.perf_counter() - began - 0.1 - self.overhead * len(jobs)
        seconds = max(sum(each.seconds for each in done), waited * min(len(jobs), self.slots))
        self.shared |= any(each.shared for each in done)
        return [each.result for each in done], seconds

    def _run(self, jobs: list[bytes]) -> list[worker.Done]:
        waiting, flying, done = deque(range(len(jobs))), dict[Future, int](), dict[int, worker.Done]()
        refusals, refused_by, turns = Counter[int](), dict[int, str](), dict[int, int]()
        try:
            while waiting or flying:
                batch = [waiting.popleft() for _ in range(min(len(waiting), self._room(len(flying))))]
                self._turn += 1
                lacking = [
                    self._serve(refused_by.pop(k), refusals[k], turns[k]) if k in refused_by else "" for k in batch
                ]
                turns.update(dict.fromkeys(batch, self._turn))
                flying.update(zip(self._send([jobs[k] for k in batch], lacking), batch, strict=True))
                for future in finished(flying):
                    k, answer = flying.pop(future), self._answer(future)
                    if isinstance(answer, worker.Done):
                        done[k] = answer
                        continue
                    if isinstance(answer, worker.Missing):
                        refusals[k], refused_by[k] = refusals[k] + 1, answer.worker
                    waiting.appendleft(k)
        finally:
            for future in flying:
                future.cancel()
        return [done[k] for k in range(len(jobs))]

    def _room(self, flying: int) -> int:
        """A pool takes in more jobs than it has workers, and those cannot be cancelled."""
        return self.slots - flying

    def _serve(self, name: str, refusals: int, turn: int) -> str:
        """The name of the worker that turned back a job of that turn, if it is now to be sent the model.

        A task cannot be addressed to a worker, but once it is turned back twice, those with the model are busy. If it
        keeps coming back, the model went astray. Only a job that set out after the model can show that.
        """
        if refusals < (6 if name in self._served else 2) or turn <= self._served.get(name, -1):
            return ""
        self._served[name] = self._turn
        return name

    def _send(self, jobs: list[bytes], lacking: list[str]) -> list[Future]:
        """``lacking`` names, for each job, a worker that is to be sent the model, or is empty."""
        parcels = (self._parcel if name else None for name in lacking)
        return [_submit(self._executor, worker.work, self._token, *task) for task in zip(jobs, parcels, strict=True)]

    def _answer(self, future: Future) -> worker.Done | worker.Missing | worker.Unloadable:
        try:
            answer = future.result()
        except Exception as error:
            raise lost(error) from error
        if isinstance(answer, worker.Raised):
            raise _rebuilt(answer)
        if isinstance(answer, worker.Unloadable) and answer.token == self._token:
            if (parcel := next(self._parcels, None)) is None:
                raise WorkerError(
                    f"A worker could not load the functions and their data: {answer.reason}. Give the workers the "
                    "same Python, packages and modules as this process, and start them afresh."
                )
            self._use(parcel)
        return answer

    def close(self) -> None:
        pass


def _rebuilt(raised: worker.Raised) -> BaseException:
    try:
        return pickle.loads(raised.pickled)
    except Exception:
        return WorkerError(f"An exception was raised on a worker, and only its text could be sent back:\n{raised.text}")
