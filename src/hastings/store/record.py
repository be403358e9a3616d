"""The draws of a saved run, read from disk a column at a time."""

from pathlib import Path

import numpy as np

from hastings.errors import InputError
from hastings.results.record import MemoryRecord, Record
from hastings.store import files, manifest, segments
from hastings.store.manifest import Manifest

IN_MEMORY = 2**27
"""Up to this many bytes of draws are read at once, so that the run no longer needs its folder."""


def open_record(folder: Path, saved: Manifest, draws: int) -> Record:
    """The first ``draws`` draws."""
    record = DiskRecord(folder, saved, draws)
    if segments.FLOAT.itemsize * draws * saved.columns * saved.walkers > IN_MEMORY:
        return record
    return MemoryRecord(record.columns(0, saved.columns))


def refreshed(folder: Path, saved: Manifest, missing: FileNotFoundError) -> Manifest:
    """The manifest as it is now. A writer removes a file only after a commit that no longer needs it."""
    latest = manifest.read(folder)
    if latest.run != saved.run or latest.draws < saved.draws:
        raise InputError(f"{folder} no longer holds the run that was opened. Open it again with hastings.load.")
    if Path(missing.filename).name in latest.names:
        raise files.damaged(Path(missing.filename), "it is missing") from None
    return latest


class DiskRecord:
    """A draw never changes once it is committed, so any later manifest leads to the same ones."""

    def __init__(self, folder: Path, saved: Manifest, draws: int) -> None:
        self._folder, self._saved = folder, saved
        self.shape = (draws, saved.columns, saved.walkers)

    def columns(self, start: int, stop: int) -> np.ndarray:
        out = np.empty((stop - start, self.shape[0], self.shape[2]), segments.FLOAT)
        done = 0
        while done < self.shape[0]:
            first = 0
            try:
                for segment in self._saved.segments:
                    if first <= done < min(first + segment.draws, self.shape[0]):
                        self._read(segment, start, out[:, first : first + segment.draws])
                        done = first + segment.draws
                    first += segment.draws
            except FileNotFoundError as missing:
                self._saved = refreshed(self._folder, self._saved, missing)
        return out.transpose(1, 0, 2)

    def _read(self, segment: segments.Segment, start: int, out: np.ndarray) -> None:
        """``out`` may end before the segment does, but a checksum needs its whole column."""
        whole = out if out.shape[1] == segment.draws else np.empty((len(out), segment.draws, out.shape[2]), out.dtype)
        segments.read(self._folder, segment, self.shape[1], start, whole)
        if whole is not out:
            out[...] = whole[:, : out.shape[1]]
