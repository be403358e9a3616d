"""The sink that saves a run as it goes, and resumes it."""

import contextlib
import os
import re
import reprlib
import secrets
import shutil
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hastings.errors import InputError
from hastings.results.facts import Facts
from hastings.results.record import Record
from hastings.store import files, lock, manifest, packs, plain, segments
from hastings.store.manifest import Manifest
from hastings.store.reader import as_folder
from hastings.store.record import open_record

if TYPE_CHECKING:
    from hastings.sampling.process import Process

INTERVAL = 0.9
"""The most seconds between commits, as far as the length of the last chunk foretells the next."""
STATE_LAYOUT = 1
"""Raise this when a release can no longer go on from the ``Process.state`` of an earlier one. Its runs still open."""
_DIGEST = re.compile(r"[0-9a-f]{16}")


class DiskSink:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._folder = as_folder(path)
        self._saved: Manifest | None = None
        self._state = self._extras = packs.Packs()
        self.draws = self.goal = self._pending = 0
        self._committed = self._asked = time.monotonic()
        with contextlib.ExitStack() as stack:
            self._find_saved()  # a folder that is refused gets no lock file
            with self._saving():
                self._folder.mkdir(parents=True, exist_ok=True)
                stack.enter_context(lock.locked(self._folder))
            self._saved = self._find_saved()
            self.close = stack.pop_all().close

    def _find_saved(self) -> Manifest | None:
        if (self._folder / manifest.NAME).exists():
            return manifest.read(self._folder)
        if any(files.NAME.fullmatch(file.name) for file in self._folder.glob("draws-*")):
            raise files.DamagedError(
                f"{self._folder} holds a run's draws, but its {manifest.NAME} is missing. Restore that, or give "
                "another path."
            )
        return None

    @property
    def seed(self) -> int | None:
        return self._saved.facts["seed"] if self._saved else None

    @property
    def capacity(self) -> int:
        """Up to 1 GB for each column, since the verdict holds one in memory."""
        return max(10**9 // (8 * self._process.walkers), 64)

    @property
    def due(self) -> bool:
        now = time.monotonic()
        chunk, self._asked = now - self._asked, now
        return now + chunk - self._committed >= INTERVAL or self._pending == self._buffer.shape[1]

    def attach(self, process: "Process", seed: int, draws: int | None) -> None:
        self._process, self._wanted, self.goal = process, draws, draws or 0
        draw_size = 8 * process.columns * process.walkers
        # The length is odd, or the columns would evict each other from the cache.
        self._buffer = np.empty((process.columns, files.LARGEST // draw_size | 1, process.walkers), segments.FLOAT)
        self._identity = plain.encode(process.identity() | {"columns": process.columns, "seed": seed})
        if self._saved:
            self._resume(self._saved)
        else:
            self.commit(process.facts)
        needed, free = (self.goal - self.draws) * draw_size, shutil.disk_usage(self._folder).free
        if needed > free:
            warnings.warn(
                f"The draws need {needed / 1e9:,.1f} GB, and {self._folder} has {free / 1e9:,.1f} GB free. The run "
                "will stop when the disk is full. Ask for fewer draws, or keep one step in many with thin=.",
                stacklevel=4,
            )

    def _resume(self, saved: Manifest) -> None:
        """Every check comes before any change to a file."""
        self._require_same_call(saved)
        try:
            self._state, self._extras = packs.read(self._folder, saved.state), packs.read(self._folder, saved.extras)
            for segment in saved.segments:  # now, and not after more days of sampling
                segments.read_whole(self._folder, segment, saved.columns, saved.walkers)
        except FileNotFoundError as missing:
            raise files.damaged(self._folder / missing.filename, "it is missing") from None
        try:
            self._process.restore(dict(self._state.arrays))
        except files.Differs as found:
            raise self._refusal(str(found)) from None
        self.draws = saved.draws
        self.goal = self.goal or saved.goal * saved.open_ended
        self._committed = self._asked = time.monotonic()
        self._remove_strays()

    def _require_same_call(self, saved: Manifest) -> None:
        if saved.state_layout != STATE_LAYOUT:
            release = saved.facts["versions"].get("hastings", "of another layout")
            raise self._refusal(f"it was saved by hastings {release}, and only such a release can go on with it")
        old, new = saved.identity, self._identity
        if not old.keys() - {"columns", "seed"} <= new.keys():
            raise self._refusal("it is another kind of run")
        if differences := [_difference(key, old[key], new[key]) for key in old if old[key] != new[key]]:
            raise self._refusal("; ".join(differences))

    def _refusal(self, reason: str) -> InputError:
        return InputError(
            f"The run saved in {self._folder} cannot be resumed by this call: {reason}. Repeat the call that started "
            "it, or give another path. It is unchanged, and hastings.load opens it."
        )

    def room(self, goal: int) -> np.ndarray:
        """The loop ticks after each chunk, and a full buffer makes a commit due. So there is always room."""
        return self._buffer[:, self._pending : self._pending + goal - self.draws].transpose(1, 0, 2)

    def filled(self, draws: int) -> None:
        self._pending += draws
        self.draws += draws

    def commit(self, facts: Callable[[], Facts]) -> None:
        """New files first, then the manifest that names them, and only then the removal of those it does not."""
        process, (described, extras), old = self._process, plain.encode_facts(facts()), self._saved
        run, number = (old.run, old.commit) if old else (secrets.token_hex(4), 0)
        stem = f"{run}-{number + 1:06d}"
        with self._saving():
            state = packs.update(self._state, process.state(), self._folder / f"state-{stem}.npz")
            arrays = packs.update(self._extras, extras, self._folder / f"extras-{stem}.npz")
            listed = self._with_pending(old.segments if old else (), f"draws-{stem}.npy")
            plan = (process.columns, process.walkers, self.goal, self._wanted is None, self._identity, STATE_LAYOUT)
            new = Manifest(run, number, *plan, described, listed, state.entries, arrays.entries)
            if new != old:
                manifest.write(self._folder, new := replace(new, commit=number + 1))
                self._saved, self._state, self._extras, self._pending = new, state, arrays, 0
                files.sync_names(self._folder)
                self._remove(old.names - new.names if old else set())
        if not old:
            self._remove_strays()
        self._committed = self._asked = time.monotonic()

    def _with_pending(self, listed: tuple[segments.Segment, ...], name: str) -> tuple[segments.Segment, ...]:
        if not self._pending:
            return listed
        table = self._buffer[:, : self._pending]
        kept = files.kept_apart(listed, table.nbytes)
        merged = [segments.read_whole(self._folder, segment, len(table), table.shape[2]) for segment in listed[kept:]]
        return (*listed[:kept], segments.write(self._folder / name, [*merged, table]))

    @contextlib.contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if self._saved:
                self._remove_strays()
            raise files.SaveError(
                error.errno,
                f"{error.strerror or error}: the run could not be saved to {self._folder}. {self._last_saved()} Once "
                "the cause is put right, the same call goes on from there.",
            ) from error

    def _last_saved(self) -> str:
        if not self._saved:
            return "No step has been saved."
        if not (draws := self._saved.draws):
            return "The last saved step is in warm-up, with 0 draws kept."
        return f"The last saved step is {draws * self._saved.facts['thin']} after warm-up, with {draws} draws kept."

    def _remove_strays(self) -> None:
        """Those of a commit that was cut short. No other file in the folder is ever touched."""
        assert self._saved
        ours = {file.name for file in self._folder.glob("*.np?") if files.NAME.fullmatch(file.name)}
        self._remove(ours - self._saved.names | {manifest.DRAFT})

    def _remove(self, names: set[str]) -> None:
        for name in names:
            with contextlib.suppress(OSError):  # a stray file does no harm, and the next resume tries again
                (self._folder / name).unlink()

    def record(self) -> Record:
        """A call that asks for fewer draws than are saved gets the first of them, as it would from a fresh run."""
        assert self._saved
        return open_record(self._folder, self._saved, min(self._saved.draws, self._wanted or self._saved.draws))


def _difference(key: str, old: Any, new: Any) -> str:
    if _DIGEST.search(str(old)):
        return f"the {key} differs"
    return f"{key} was {reprlib.repr(old)} and is now {reprlib.repr(new)}"
