"""The one file that says what a saved run holds. Replacing it is the commit."""

import json
import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, TypeVar

from hastings.errors import InputError
from hastings.store import files
from hastings.store.segments import FLOAT, Segment

NAME = "hastings.json"
DRAFT = NAME + ".new"
FORMAT = 2
_BLANK = "0" * 8
# Seconds to wait for another's hold on the manifest. A reader's lasts a millisecond, and a virus scanner's longer.
WRITER_PATIENCE, READER_PATIENCE, PAUSE = 10.0, 0.5, 0.01

Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Manifest:
    run: str
    """Random, so that a reader notices when another run has taken the folder."""
    commit: int
    columns: int
    walkers: int
    goal: int
    """The draws that the run was working towards, or 0 if it did not know yet."""
    open_ended: bool
    """Whether the stopping rule set that goal, and not the user."""
    identity: dict[str, Any]
    state_layout: int
    facts: dict[str, Any]
    segments: tuple[Segment, ...] = ()
    state: tuple[files.Entry, ...] = ()
    extras: tuple[files.Entry, ...] = ()

    @property
    def draws(self) -> int:
        return sum(segment.draws for segment in self.segments)

    @property
    def names(self) -> set[str]:
        return {entry.file for entry in (*self.segments, *self.state, *self.extras)}


def write(folder: Path, manifest: Manifest) -> None:
    """The checksum is that of the whole text, with zeros in its own place."""
    text = json.dumps({"format": FORMAT, "crc32": _BLANK} | vars(manifest), allow_nan=False, default=vars).encode()
    files.write(folder / DRAFT, [text.replace(_BLANK.encode(), files.checksum(text).encode(), 1)])
    files.sync_names(folder)
    _once_released(lambda: os.replace(folder / DRAFT, folder / NAME), WRITER_PATIENCE)


def _once_released(action: Callable[[], Outcome], patience: float) -> Outcome:
    """Windows refuses to replace a file that is open, and to open one that is being replaced."""
    for _ in range(round(patience / PAUSE)):
        try:
            return action()
        except PermissionError:
            time.sleep(PAUSE)
    return action()


def read(folder: Path) -> Manifest:
    file = folder / NAME
    if not file.is_file():
        raise InputError(f"{folder} holds no saved run: it has no {NAME}. Give the folder that was passed as path=.")
    text = _once_released(file.read_bytes, READER_PATIENCE)
    try:
        saved = json.loads(text)
        version = saved["format"]
        if version <= FORMAT:
            if files.checksum(text.replace(saved["crc32"].encode(), _BLANK.encode(), 1)) != saved["crc32"]:
                raise ValueError("its checksum does not match")
            return _parse(saved)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise files.DamagedError(
            f"{file} is damaged: {error}. Restore it from a copy. Failing that, numpy.load reads each draws-*.npy "
            "beside it as (columns, draws, walkers)."
        ) from error
    raise InputError(
        f"{file} says that the run was saved in format {version}, and this release reads up to format {FORMAT}. "
        "Install a newer release of hastings."
    )


def _parse(saved: dict[str, Any]) -> Manifest:
    values = {field.name: saved[field.name] for field in fields(Manifest)}
    for name, kind in (("segments", Segment), ("state", files.Entry), ("extras", files.Entry)):
        values[name] = tuple(kind(*(entry[field.name] for field in fields(kind))) for entry in saved[name])
    manifest = Manifest(**values)
    blobs = sum(map(math.prod, manifest.facts["blob_shapes"]))
    ends = (each["column"] + math.prod(each["shape"]) for each in manifest.facts.get("observed", ()))
    variables = manifest.facts["extras"].get("layout", {}).get("variables", ())
    slots = sum(each["most"] * len(each["fields"]) for each in variables if each["form"] == "many")
    if manifest.columns != max([len(manifest.facts["parameters"]) + 1 + blobs + slots, *ends]):
        raise ValueError(f"its {manifest.columns} columns do not fit its parameters")
    for segment in manifest.segments:
        counts = (segment.draws, segment.offset, manifest.columns, manifest.walkers)
        size = segment.offset + manifest.columns * (FLOAT.itemsize * segment.draws * manifest.walkers + 4)
        if not all(isinstance(count, int) and count > 0 for count in counts) or size > segment.size:
            raise ValueError(f"{segment.file} cannot hold what is claimed for it")
    return manifest
