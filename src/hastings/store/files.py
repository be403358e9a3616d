"""What every file of a saved run shares: its name, its durable writing, and its checksum."""

import errno
import os
import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hastings.errors import HastingsError, InputError

NAME = re.compile(r"(draws|state|extras)-[0-9a-f]{8}-[0-9]{6,}\.np[yz]")
FAN_IN = 8
LARGEST = 2**26
"""Files are not merged beyond this many bytes."""


class DamagedError(HastingsError, ValueError):
    """A file of a saved run is not as it was written."""


class SaveError(HastingsError, OSError):
    """A commit could not be written. The earlier ones are intact."""


class Differs(InputError):
    """From ``Process.restore``: the saved state belongs to another model. The message is a clause that says how."""


@dataclass(frozen=True)
class Entry:
    """A file as the manifest lists it."""

    file: str
    size: int
    crc32: str

    def __post_init__(self) -> None:
        if not NAME.fullmatch(self.file):  # a stranger's manifest must not reach outside its folder
            raise ValueError(f"{self.file!r} is not the name of a run's file")


def checksum(data: Any) -> str:
    return f"{zlib.crc32(data):08x}"


def damaged(file: Path, how: str) -> DamagedError:
    return DamagedError(
        f"{file} is damaged: {how}. Restore it from a copy, or open the draws that are still sound with "
        f"hastings.load({str(file.parent)!r}, salvage=True)."
    )


def require_size(folder: Path, entry: Entry) -> None:
    if (size := (folder / entry.file).stat().st_size) != entry.size:
        raise damaged(folder / entry.file, f"it has {size:,} bytes, and {entry.size:,} were written")


def require_checksum(folder: Path, entry: Entry, data: bytes) -> None:
    if checksum(data) != entry.crc32:
        raise damaged(folder / entry.file, "its checksum does not match")


def write(file: Path, pieces: Iterable[Any]) -> int:
    """Write the pieces through to the disk, and return the file's size."""
    with open(file, "wb") as stream:
        for piece in pieces:
            stream.write(piece)
        stream.flush()
        os.fsync(stream.fileno())
        return stream.tell()


def sync_names(folder: Path) -> None:
    """Make new names survive a power cut. Windows cannot open a folder, and journals its names."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some network file systems cannot sync a folder
                raise
        finally:
            os.close(descriptor)


def kept_apart(entries: Sequence[Entry], new_size: int) -> int:
    """How many of the first files to leave alone. The rest are merged into the new one.

    A merge makes a file at least ``FAN_IN`` times as large as any that it absorbs. So both the number of small files
    and the number of times that a byte is rewritten grow only with the logarithm of the number of commits.
    """
    kept, total, largest = len(entries), new_size, 0
    for k in reversed(range(len(entries))):
        total, largest = total + entries[k].size, max(largest, entries[k].size)
        if total > LARGEST:
            break
        if total >= FAN_IN * largest:
            kept = k
    return kept
