"""The sink that saves a run as it goes, and resumes it."""

import os
import re
import reprlib
import shutil
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hastings.errors import InputError, TooLargeError, in_words
from hastings.results.facts import Facts
from hastings.results.record import MemoryRecord, Record
from hastings.store import files, plain, record, segments
from hastings.store.folder import Commit, Folder
from hastings.store.manifest import Manifest
from hastings.store.reader import as_folder

if TYPE_CHECKING:
    from hastings.sampling.process import Process

INTERVAL = 0.9
"""The most seconds between commits, as far as the length of the last chunk foretells the next."""
BULKY = 2**20
"""From this many bytes of draws, sampling goes on while a thread writes them. A slow function could starve a thread."""
STATE_LAYOUT = 2
"""Raise this when a release can no longer go on from the ``Process.state`` of an earlier one. Its runs still open."""
_DIGEST = re.compile(r"[0-9a-f]{16}")


class DiskSink:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._folder = Folder(as_folder(path))
        self._thread = ThreadPoolExecutor(1, "hastings-writer")
        self._writing: Future | None = None
        self.draws = self.goal = self._pending = 0
        self._committed = self._asked = 0.0

    def close(self) -> None:
        try:
            self._thread.shutdown()
        finally:
            self._folder.close()

    @property
    def path(self) -> Path:
        return self._folder.path

    @property
    def seed(self) -> int | None:
        return self._folder.saved.facts["seed"] if self._folder.saved else None

    @property
    def capacity(self) -> int:
        """Up to 1 GB for each column, since the verdict holds one in memory."""
        return max(10**9 // (8 * self._process.walkers), 64)

    @property
    def due(self) -> bool:
        """An idle writer is also given whatever makes a file too large to be merged, so little is left for the end."""
        now = time.monotonic()
        chunk, self._asked = now - self._asked, now
        idle = self._writing is None or self._writing.done()
        ample = idle and self._buffer[:, : self._pending].nbytes * files.FAN_IN > files.LARGEST
        return now + chunk - self._committed >= INTERVAL or ample or self._pending == self._most

    def attach(self, process: "Process", seed: int, draws: int | None) -> None:
        self._process, self._wanted, self.goal = process, draws, draws or 0
        draw_size = 8 * process.columns * process.walkers
        self._require_disk(draws or 0, draw_size)
        # The length is odd, or the columns would evict each other from the cache.
        self._most = files.LARGEST // draw_size | 1
        self._buffer, self._spare = np.empty((2, process.columns, self._most, process.walkers), segments.FLOAT)
        # A new run that will end up in memory is drawn there in one piece, which saves reading it back.
        self._whole = None
        if draws and not self._folder.saved and draws * draw_size <= record.IN_MEMORY:
            self._buffer = self._whole = np.empty((process.columns, draws | 1, process.walkers), segments.FLOAT)
        self._identity = plain.encode(process.identity() | {"columns": process.columns, "seed": seed})
        if self._folder.saved:
            self._resume(self._folder.saved)
        else:
            self.commit(process.facts)
        self._folder.remove_strays()
        self._committed = self._asked = time.monotonic()

    def _require_disk(self, draws: int, draw_size: int) -> None:
        needed = (draws - (self._folder.saved.draws if self._folder.saved else 0)) * draw_size
        if needed > (free := shutil.disk_usage(self._folder.path).free):
            raise TooLargeError(
                f"{draws:,} draws need {in_words(needed)}, but {self._folder.path} has {in_words(free)} free. Ask for "
                "fewer, since a later call can extend the run, keep one step in many with thin=, or stop at ess=."
            )

    def _resume(self, saved: Manifest) -> None:
        try:
            _require_same_call(saved, self._identity)
            self._process.restore(self._folder.verified_state())
        except files.Differs as found:
            raise InputError(
                f"The run saved in {self._folder.path} cannot be resumed by this call: {found}. You can repeat the "
                "call that started it, or give another path. It is unchanged, and hastings.load opens it."
            ) from None
        self.draws, self.goal = saved.draws, self.goal or saved.goal * saved.open_ended

    def room(self, goal: int) -> np.ndarray:
        """The loop ticks after each chunk, and a full buffer makes a commit due. So there is always room."""
        return self._buffer[:, self._pending : min(self._pending + goal - self.draws, self._most)].transpose(1, 0, 2)

    def filled(self, draws: int) -> None:
        self._pending += draws
        self.draws += draws

    def commit(self, facts: Callable[[], Facts], wait: bool = True) -> None:
        self._settle()
        process, (encoded, extras) = self._process, plain.encode_facts(facts())
        described = {"columns": process.columns, "walkers": process.walkers, "goal": self.goal, "facts": encoded}
        described |= {"open_ended": self._wanted is None, "identity": self._identity, "state_layout": STATE_LAYOUT}
        # An exception can break in after a commit has landed, and its draws must not be added twice.
        unsaved = self.draws - (self._folder.saved.draws if self._folder.saved else 0)
        commit = Commit(described, self._buffer[:, self._pending - unsaved : self._pending], process.state(), extras)
        if wait or commit.table.nbytes < BULKY:
            self._folder.write(commit)
        else:
            self._writing = self._thread.submit(self._folder.write, commit)
            if self._whole is None:
                self._buffer, self._spare = self._spare, self._buffer
        self._buffer, self._pending = self._buffer[:, 0 if self._whole is None else self._pending :], 0
        self._committed = self._asked = time.monotonic()

    def _settle(self) -> None:
        """A commit that failed fails every later one, which would otherwise leave a gap in the draws."""
        if self._writing:
            self._writing.result()

    def record(self) -> Record:
        """A call that asks for fewer draws than are saved gets the first of them, as it would from a fresh run."""
        self._settle()
        saved = self._folder.saved
        assert saved
        if self._whole is not None:
            return MemoryRecord(self._whole[:, : saved.draws].transpose(1, 0, 2))
        return record.open_record(self._folder.path, saved, min(saved.draws, self._wanted or saved.draws))


def _require_same_call(saved: Manifest, identity: dict[str, Any]) -> None:
    if saved.state_layout != STATE_LAYOUT:
        release = saved.facts["versions"].get("hastings", "of another layout")
        raise files.Differs(f"it was saved by hastings {release}, and only such a release can go on with it")
    if not saved.identity.keys() <= identity.keys():
        raise files.Differs("it is another kind of run")
    changed = [_difference(key, old, identity[key]) for key, old in saved.identity.items() if old != identity[key]]
    if changed:
        raise files.Differs("; ".join(changed))


def _difference(key: str, old: Any, new: Any) -> str:
    if _DIGEST.search(str(old)) or reprlib.repr(old) == reprlib.repr(new):
        return f"{key} differs"
    return f"{key} was {reprlib.repr(old)} and is now {reprlib.repr(new)}"
