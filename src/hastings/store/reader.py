"""``load``: opens a saved run, even one that is being written."""

import importlib
import os
from dataclasses import replace
from pathlib import Path

from hastings.errors import InputError
from hastings.results.facts import Facts
from hastings.results.run import Run
from hastings.store import files, manifest, packs, plain, segments
from hastings.store.manifest import Manifest
from hastings.store.record import open_record, refreshed

# By name, since particles is a higher layer. A file chooses among these, and can name no class of its own.
_KINDS = {"particles": "ParticleRun", "local": "LocalRun"}
_TUNING = "tuning-0-0-"
"""Of the first part, on the cold rung, as ``sampling/checkpoint.py`` names it."""


def load(path: str | os.PathLike[str], *, salvage: bool = False) -> Run:
    """The run saved in the folder ``path``, as of its last commit. It needs none of the user's code, and runs none.

    A damaged file is an error. With ``salvage``, the run holds the draws before the damage, and its notes name it.
    """
    folder = as_folder(path)
    saved = manifest.read(folder)
    while True:
        try:
            facts, draws = _salvage(folder, saved) if salvage else _check(folder, saved)
            state = {} if salvage else packs.read(folder, saved.state).arrays
            break
        except FileNotFoundError as missing:
            saved = refreshed(folder, saved, missing)
    facts = replace(facts, interrupted=facts.interrupted or saved.draws < max(saved.goal, 1))
    name = _KINDS.get(str(facts.extras.get("result")))
    kind = getattr(importlib.import_module("hastings.particles.run"), name) if name else Run
    run = kind(open_record(folder, saved, draws), facts)
    run.path = folder
    run.tuning = {key.removeprefix(_TUNING): each for key, each in state.items() if key.startswith(_TUNING)}
    return run


def as_folder(path: str | os.PathLike[str]) -> Path:
    """Absolute, so that it outlives a change of the working directory."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise InputError(f"path must be the name of a folder, not {path!r}.")
    folder = Path(path).expanduser().resolve()
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and a run is saved as a folder. Give a folder's name.")
    return folder


def _check(folder: Path, saved: Manifest) -> tuple[Facts, int]:
    facts = _facts(folder, saved, packs.read(folder, saved.extras))
    for segment in saved.segments:
        files.require_size(folder, segment)
    return facts, saved.draws


def _salvage(folder: Path, saved: Manifest) -> tuple[Facts, int]:
    extras, draws, notes = packs.Packs(), 0, []
    try:
        extras = packs.read(folder, saved.extras)
    except (files.DamagedError, FileNotFoundError):
        notes.append("The arrays of extras-*.npz are damaged, so the run is opened with its draws alone.")
        saved = replace(saved, facts=saved.facts | {"extras": saved.facts["extras"] | {"result": None}})
    for segment in saved.segments:
        try:
            segments.read_whole(folder, segment, saved.columns, saved.walkers)
        except (files.DamagedError, FileNotFoundError):
            notes.append(f"{segment.file} is damaged, so these are the first {draws:,} of {saved.draws:,} draws.")
            break
        draws += segment.draws
    facts = _facts(folder, saved, extras)
    return replace(facts, notes=(*facts.notes, *notes)), draws


def _facts(folder: Path, saved: Manifest, extras: packs.Packs) -> Facts:
    try:
        return plain.decode_facts(saved.facts, extras.arrays)
    except (ValueError, LookupError, TypeError, ArithmeticError) as error:
        raise files.DamagedError(
            f"{folder / manifest.NAME} is damaged: its facts cannot be read ({error!r})."
        ) from error
