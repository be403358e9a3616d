"""A run's folder, as its one writer sees it."""

import contextlib
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hastings.store import files, lock, manifest, packs, segments
from hastings.store.manifest import Manifest


@dataclass(frozen=True, eq=False)
class Commit:
    described: dict[str, Any]
    """The fields of the manifest that name no file."""
    table: np.ndarray
    """The new draws, ``(columns, draws, walkers)``."""
    state: Mapping[str, np.ndarray]
    extras: Mapping[str, np.ndarray]


class Folder:
    """It holds the lock until ``close``."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._state = self._extras = packs.Packs()
        self.saved: Manifest | None = None
        self._find_saved()  # a folder that is refused gets no lock file
        with contextlib.ExitStack() as stack:
            with self._saving():
                path.mkdir(parents=True, exist_ok=True)
                stack.enter_context(lock.locked(path))
            self.saved = self._find_saved()
            self.close = stack.pop_all().close

    def _find_saved(self) -> Manifest | None:
        if (self.path / manifest.NAME).exists():
            return manifest.read(self.path)
        if any(files.NAME.fullmatch(file.name) for file in self.path.glob("draws-*")):
            raise files.DamagedError(
                f"{self.path} holds a run's draws, but its {manifest.NAME} is missing. Restore that, or give another "
                "path."
            )
        return None

    def verified_state(self) -> dict[str, np.ndarray]:
        """Every file is verified now, and not after more days of sampling."""
        saved = self.saved
        assert saved
        try:
            self._state, self._extras = packs.read(self.path, saved.state), packs.read(self.path, saved.extras)
            for segment in saved.segments:
                segments.read_whole(self.path, segment, saved.columns, saved.walkers)
        except FileNotFoundError as missing:
            raise files.damaged(self.path / missing.filename, "it is missing") from None
        return dict(self._state.arrays)

    def write(self, commit: Commit) -> None:
        """New files first, then the manifest that names them, and only then the removal of those it does not."""
        old = self.saved
        run, number = (old.run, old.commit) if old else (secrets.token_hex(4), 0)
        stem = f"{run}-{number + 1:06d}"
        with self._saving():
            state = packs.update(self._state, commit.state, self.path / f"state-{stem}.npz")
            extras = packs.update(self._extras, commit.extras, self.path / f"extras-{stem}.npz")
            draws = self._extended(old.segments if old else (), commit.table, self.path / f"draws-{stem}.npy")
            new = Manifest(run, number, **commit.described, segments=draws, state=state.entries, extras=extras.entries)
            if new != old:
                manifest.write(self.path, new := replace(new, commit=number + 1))
                self.saved, self._state, self._extras = new, state, extras
                files.sync_names(self.path)
                self._remove(old.names - new.names if old else set())

    def _extended(
        self, listed: tuple[segments.Segment, ...], table: np.ndarray, file: Path
    ) -> tuple[segments.Segment, ...]:
        if not table.size:
            return listed
        kept = files.kept_apart(listed, table.nbytes)
        merged = [segments.read_whole(self.path, segment, len(table), table.shape[2]) for segment in listed[kept:]]
        return (*listed[:kept], segments.write(file, [*merged, table]))

    @contextlib.contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.remove_strays()
            raise files.SaveError(
                error.errno,
                f"{error.strerror or error}: the run could not be saved to {self.path}. {self._last_saved()} Once the "
                "cause is put right, the same call goes on from there.",
            ) from error

    def _last_saved(self) -> str:
        if not self.saved:
            return "No step has been saved."
        if not (draws := self.saved.draws):
            return "The last saved step is in warm-up, with 0 draws kept."
        return f"The last saved step is {draws * self.saved.facts['thin']} after warm-up, with {draws} draws kept."

    def remove_strays(self) -> None:
        """Those of a commit that was cut short. No other file in the folder is ever touched."""
        if self.saved:
            ours = {file.name for file in self.path.glob("*.np?") if files.NAME.fullmatch(file.name)}
            self._remove(ours - self.saved.names | {manifest.DRAFT})

    def _remove(self, names: set[str]) -> None:
        for name in names:
            with contextlib.suppress(OSError):  # a stray file does no harm, and the next resume tries again
                (self.path / name).unlink()
