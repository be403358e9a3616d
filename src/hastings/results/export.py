"""A run's draws in the forms that other tools read: ArviZ, CSV and NumPy's ``.npz``."""

import csv
import importlib.util
from pathlib import Path
from typing import Any

import numpy as np

from hastings.errors import HastingsError
from hastings.results.draws import Draws


def to_arviz(run: Draws) -> Any:
    try:
        import xarray
    except ImportError as error:
        raise HastingsError("to_arviz needs xarray: install it with pip install 'hastings[arviz]'.") from error

    draws, _, walkers = run.record.shape
    dims, coords = ("chain", "draw"), {"chain": np.arange(walkers), "draw": np.arange(draws)}
    posterior: dict[str, Any] = {}
    owners = {name: each.name for each in (run.layout.free if run.layout else ()) for name in each.column_names}
    for whole, quantity in {owners.get(each.name, each.name): each for each in run.quantities}.items():
        name = whole.replace("/", "_")  # a slash would be a path in the tree
        while name in coords or name in posterior:
            name += "_"
        labels = {"labels": [str(label) for label in quantity.labels]} if quantity.kind == "label" else {}
        values = run.column(whole).T.astype(int) if labels else run[whole]
        axes = {f"{name}_dim_{j}": np.arange(length) for j, length in enumerate(values.shape[2:])}
        posterior[name] = xarray.DataArray(values, coords | axes, (*dims, *axes), attrs=labels)
    statistics: dict[str, Any] = {"lp": (dims, run.log_density)}
    for k, blob in enumerate(run.blobs):
        statistics[f"blob_{k}"] = ((*dims, *(f"blob_{k}_dim_{j}" for j in range(blob.ndim - 2))), blob)
    about = {"inference_library": "hastings", "seed": str(run.facts.seed)}
    groups = {"posterior": posterior, "sample_stats": statistics}
    datasets = {name: xarray.Dataset(group, coords, about) for name, group in groups.items()}
    if importlib.util.find_spec("arviz") and (arviz := importlib.import_module("arviz")).__version__.startswith("0."):
        return arviz.InferenceData(**datasets)  # all that pip offers on Python 3.11, and it reads no tree
    return xarray.DataTree.from_dict(datasets)


def write_csv(run: Draws, path: Path) -> None:
    """One row for each draw, walker by walker."""
    columns = [*(run[name] for name in run.names), run.log_density]
    draws, _, walkers = run.record.shape
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["walker", "draw", *map(_text, run.names), "log_density"])
        for start in range(0, walkers * draws, 20_000):
            places = np.divmod(np.arange(start, min(start + 20_000, walkers * draws)), draws)
            cells = [*places, *(column[places] for column in columns)]
            lists = (cell.tolist() if cell.dtype.kind in "biuf" else map(_text, cell) for cell in cells)
            writer.writerows(zip(*lists, strict=True))


def write_npz(run: Draws, path: Path) -> None:
    draws = run.draws.astype(str) if run.draws.dtype == object else run.draws  # an object array would be pickled
    with path.open("wb") as file:
        np.savez(file, draws=draws, log_density=run.log_density, names=np.array(run.names))


def _text(label: object) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    text = str(label)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r")) else text
