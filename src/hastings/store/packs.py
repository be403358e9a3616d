"""Named arrays in ``.npz`` files. Where a name is in several, the last one holds."""

import io
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hastings.store import files

_ENTRY_SIZE = 256
"""About what an array's name and header take."""


@dataclass(frozen=True, eq=False)
class Packs:
    entries: tuple[files.Entry, ...] = ()
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    homes: Mapping[str, str] = field(default_factory=dict)
    """The file that holds each array."""


def read(folder: Path, entries: Sequence[files.Entry]) -> Packs:
    arrays, homes = {}, {}
    for entry in entries:
        files.require_size(folder, entry)
        files.require_checksum(folder, entry, data := (folder / entry.file).read_bytes())
        try:
            with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as pack:
                for name in pack:
                    arrays[name], homes[name] = pack[name], entry.file
        except (ValueError, zipfile.BadZipFile) as error:
            raise files.damaged(folder / entry.file, f"it holds more than plain arrays ({error})") from error
    return Packs(tuple(entries), arrays, homes)


def update(packs: Packs, arrays: Mapping[str, np.ndarray], file: Path) -> Packs:
    """Write to ``file`` what the packs lack of ``arrays``. A journal that grows is thus not written over and over."""
    if packs.arrays.keys() - arrays.keys():
        packs = Packs()
    homes = {name: packs.homes[name] for name, array in packs.arrays.items() if _same(array, arrays[name])}
    needed = set(homes.values())
    entries = [entry for entry in packs.entries if entry.file in needed]
    if len(homes) < len(arrays):
        size = sum(array.nbytes + _ENTRY_SIZE for name, array in arrays.items() if name not in homes)
        del entries[files.kept_apart(entries, size) :]
        kept = {entry.file for entry in entries}
        new = {name: array for name, array in arrays.items() if homes.get(name) not in kept}
        np.savez(buffer := io.BytesIO(), **new)  # type: ignore[arg-type]
        data = buffer.getvalue()  # a view of it, caught in a traceback, crashes the collector of Python 3.12.1
        entries.append(files.Entry(file.name, files.write(file, [data]), files.checksum(data)))
        homes |= dict.fromkeys(new, file.name)
    return Packs(tuple(entries), dict(arrays), homes)


def _same(old: np.ndarray, new: np.ndarray) -> bool:
    return old is new or ((old.dtype, old.shape) == (new.dtype, new.shape) and old.tobytes() == new.tobytes())
