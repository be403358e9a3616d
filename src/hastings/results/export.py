"""A run's draws in the forms that other tools read: ArviZ, pandas, GetDist, CSV and NumPy's ``.npz``."""

import csv
import importlib.util
import re
from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hastings.errors import InputError
from hastings.params.variables import Angles
from hastings.results.draws import Draws
from hastings.results.optional import optional


def to_arviz(run: Draws, likelihoods: list[str]) -> Any:
    xarray = optional("xarray", "to_arviz", "arviz")
    for name in likelihoods:
        if name not in run.functions_of_state:
            raise InputError(
                f"log_likelihood must name a derived or observed quantity, and {name!r} is none. Make it with "
                "run.derive, from a function that returns the log-likelihood of each datum."
            )
    draws, _, walkers = run.record.shape
    dims, coords = ("chain", "draw"), {"chain": np.arange(walkers), "draw": np.arange(draws)}
    groups: dict[str, dict[str, Any]] = {"posterior": {}} | ({"log_likelihood": {}} if likelihoods else {})
    owners = {name: each.name for each in (run.layout.free if run.layout else ()) for name in each.column_names}
    owners |= {name: each.name for each in run.facts.observed for name in run.columns_of(each.name)}
    wholes = {owners.get(each.name, each.name): each.labels for each in run.facts.parameters}
    for whole, states in (dict.fromkeys([*wholes, *run.functions_of_state], ()) | wholes).items():
        posterior = groups["log_likelihood" if whole in likelihoods else "posterior"]
        labels = {"labels": [str(label) for label in states]} if states else {}
        for title, values in _arrays(whole, run.column(whole).T.astype(int) if labels else run[whole]).items():
            name = _unused(title.replace("/", "_"), {*coords, *posterior})  # a slash would be a path in the tree
            axes = {f"{name}_dim_{j}": np.arange(length) for j, length in enumerate(values.shape[2:])}
            posterior[name] = xarray.DataArray(values, coords | axes, (*dims, *axes), attrs=labels)
    statistics: dict[str, Any] = {"lp": (dims, run.log_density)}
    for k, blob in enumerate(run.blobs):
        statistics[f"blob_{k}"] = ((*dims, *(f"blob_{k}_dim_{j}" for j in range(blob.ndim - 2))), blob)
    about = {"inference_library": "hastings", "seed": str(run.facts.seed)}
    groups["sample_stats"] = statistics
    datasets = {name: xarray.Dataset(group, coords, about) for name, group in groups.items()}
    if importlib.util.find_spec("arviz") and (arviz := importlib.import_module("arviz")).__version__.startswith("0."):
        return arviz.InferenceData(**datasets)  # all that pip offers on Python 3.11, and it reads no tree
    return xarray.DataTree.from_dict(datasets)


def _arrays(name: str, draws: Any) -> dict[str, np.ndarray]:
    """A set has one for its count and one for each field."""
    if isinstance(draws, dict):
        return {f"{name}.{key}": values for key, values in draws.items()}
    return {name: np.asarray(draws)}


def to_pandas(run: Draws, names: str | Sequence[str] | None) -> Any:
    pandas, (draws, _, walkers) = optional("pandas", "to_pandas"), run.record.shape
    columns = {name: np.ravel(_column(run, name)) for name in _chosen(run, names)}
    if names is None:
        columns[_unused("log_density", columns)] = run.log_density.ravel()
    levels = [_unused(level, columns) for level in ("walker", "draw")]
    return pandas.DataFrame(columns, pandas.MultiIndex.from_product([range(walkers), range(draws)], names=levels))


def to_getdist(run: Draws, names: str | Sequence[str] | None) -> Any:
    getdist, chosen = optional("getdist", "to_getdist"), _chosen(run, names)
    if not run.record.shape[0]:
        raise InputError("The run has no draws for GetDist yet: let it finish its warm-up.")
    theirs: dict[str, str] = {}
    for name in chosen:
        theirs[_unused(re.sub(r"[\s*?]", "_", name), theirs)] = name  # it allows none of these
    parameters, limits = set(run.names), _limits(run)
    return getdist.MCSamples(
        samples=list(np.stack([run.on_line(name).T for name in chosen], axis=-1).astype(float)),
        loglikes=list(-run.log_density),
        names=[key + "*" * (name not in parameters) for key, name in theirs.items()],
        labels=[_latex(name) for name in chosen],
        ranges={key: limits[name] for key, name in theirs.items() if name in limits},
        sampler="mcmc",
        settings={"ignore_rows": 0},
    )


def _limits(run: Draws) -> dict[str, list[Any]]:
    """Of each real column, at which GetDist corrects its smoothing. An angle's are those of ``on_line``, and wrap."""
    limits = dict(run.facts.extras.get("limits", {}))
    for each in run.layout.free if run.layout else ():
        sides = (np.broadcast_to(side, each.shape).ravel().tolist() for side in (each.low, each.high))
        for name, low, high in zip(each.column_names, *sides, strict=False):
            limits[name] = [*run.turn_of(name), True] if isinstance(each, Angles) else [low, high]
    return {
        each.name: limits[each.name] for each in run.facts.parameters if each.kind == "real" and each.name in limits
    }


def _latex(name: str) -> str:
    """GetDist draws a label as mathematics, and reads ``#`` and ``!`` in its own way."""
    return r"\mathrm{" + re.sub(r"[_%$ {}]", r"\\\g<0>", re.sub(r"[\\^~#!&\t\n]", " ", name)) + "}"


def _chosen(run: Draws, names: str | Sequence[str] | None) -> list[str]:
    return [each.name for each in run.quantities] if names is None else run.columns_named(names)


def _column(run: Draws, name: str) -> np.ndarray:
    """``(walkers, draws)``, also where the name is that of a whole with one element."""
    return np.asarray(run[name]).reshape(run.record.shape[::-2])


def _unused(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name


def write_csv(run: Draws, path: Path) -> None:
    """One row for each draw, walker by walker."""
    names = _chosen(run, None)
    columns = [*(_column(run, name) for name in names), run.log_density]
    draws, _, walkers = run.record.shape
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["walker", "draw", *map(_text, names), "log_density"])
        for start in range(0, walkers * draws, 20_000):
            places = np.divmod(np.arange(start, min(start + 20_000, walkers * draws)), draws)
            cells = [*places, *(column[places] for column in columns)]
            lists = (cell.tolist() if cell.dtype.kind in "biuf" else map(_text, cell) for cell in cells)
            writer.writerows(zip(*lists, strict=True))


def write_npz(run: Draws, path: Path) -> None:
    draws = run.draws.astype(str) if run.draws.dtype == object else run.draws  # an object array would be pickled
    with path.open("wb") as file:
        observed = {f"observed_{each.name}": run[each.name] for each in run.facts.observed}
        for each in run.layout.sets if run.layout else ():
            observed |= _arrays(each.name, run[each.name])
        np.savez(file, draws=draws, log_density=run.log_density, names=np.array(run.names), **observed)


def _text(label: object) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    text = str(label)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r")) else text
