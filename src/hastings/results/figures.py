"""What the plots need of a run, one quantity at a time."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from hastings.diagnostics.autocorrelation import autocovariance
from hastings.diagnostics.examine import HUGE
from hastings.errors import InputError
from hastings.params.layout import Vector
from hastings.params.variables import Variable, wrap
from hastings.plots import band as bands
from hastings.plots import run as plots
from hastings.plots.draws import PANELS, Quantity
from hastings.results.draws import Draws
from hastings.results.summary import Summary, quoted

KINDS = (*PANELS, "corner")
MOST_SHOWN, MOST_NAMED = 30, 100
BAND_NUMBERS, FEWEST_BAND_DRAWS = 2 * 10**7, 4000
"""A band is taken from an even spread of the draws, where all of them would hold more numbers than this."""


def plot(run: Draws, summary: Summary, kind: str | None, named: bool, truths: Any) -> Figure:
    """Of the summary's rows: all of them if they were ``named``, and else the worst."""
    if kind is not None and kind not in KINDS:
        raise InputError(f"There is no plot of kind {kind!r}: choose from {', '.join(KINDS)}, band; or give names=.")
    if not run.record.shape[0]:
        raise InputError("The run has no draws to plot yet: let it finish its warm-up.")
    chosen, caption = (list(summary), "") if named else shown(summary)
    known = {} if truths is None else read_truths(run, truths, chosen)
    kinds = [kind] if kind else KINDS if len(chosen) > 1 else list(PANELS)
    return plots.plot((quantity(run, summary, name, known.get(name)) for name in chosen), chosen, kinds, caption)


def require_room(columns: list[str]) -> None:
    if not 0 < len(columns) <= MOST_NAMED:
        raise InputError(
            f"A figure holds 1 to {MOST_NAMED} quantities, not {len(columns):,}: give other names, or draw a curve "
            'with the kind "band".'
        )


def read_truths(run: Draws, truths: Any, chosen: list[str]) -> dict[str, Any]:
    """By column, from a dict by name, or from a value for each quantity that is drawn or for each parameter."""
    variables = {each.name: each for each in run.layout.variables} if run.layout else {}
    if not isinstance(truths, Mapping):
        values = [truths] if np.ndim(np.array(truths, object)) == 0 else list(truths)
        orders = [chosen, run.names, *([list(variables)] if isinstance(run.layout, Vector) else [])]
        if not (fitting := [order for order in orders if len(order) == len(values)]):
            raise InputError(
                f"truths has {len(values)} values, but the figure has {len(chosen)} quantities. Give one for each, "
                "with None for any that is unknown, or give a dict by name."
            )
        truths = dict(zip(fitting[0], values, strict=True))
    known: dict[str, Any] = {}
    for name, value in truths.items():
        columns = run.columns_of(name)
        if value is None or not columns or isinstance(value, Mapping):  # fixed, or a set of unknown size
            continue
        labels = run.quantity(columns[0]).labels
        variable = variables.get(name) or Variable(name, np.shape(value))
        try:
            numbers = [labels.index(value)] if labels else variable.columns(value).ravel().tolist()
            known |= dict(zip(columns, numbers, strict=True))
        except (ValueError, TypeError, IndexError):
            wanted = "one of its labels" if labels else f"{len(columns)} number{'s' * (len(columns) > 1)}"
            raise InputError(f"truths gives {value!r} for {name}, which needs {wanted}.") from None
    return {name: value for name, value in known.items() if np.isfinite(value)}


def band(run: Draws, name: Any, x: Any, data: Any) -> Figure:
    if not isinstance(name, str):
        raise InputError(f'A band is of one curve, as in run.plot("band", "model"), and not of {name!r}.')
    columns, (draws, _, walkers) = run.columns_of(name), run.record.shape
    if not draws:
        raise InputError("The run has no draws to plot yet: let it finish its warm-up.")
    if len(columns) < 2 or "," in columns[-1].removeprefix(name):
        run.quantity(columns[0] if columns else name)
        raise InputError(f"A band needs a curve with one axis, which {name} is not. Make one with run.derive.")
    x = np.arange(len(columns)) if x is None else np.asarray(x)
    if x.shape != (len(columns),):
        raise InputError(f"x has shape {x.shape}, but {name} has {len(columns):,} points. Give a place for each.")
    points = None if data is None else _read_data(data, x)
    spacing = -(-draws * walkers // max(BAND_NUMBERS // len(columns), FEWEST_BAND_DRAWS))
    quantiles = np.full((len(bands.SHARES), len(columns)), np.nan)
    for k, column in enumerate(columns):
        values = np.asarray(run.on_line(column)[::spacing], float)
        if len(finite := values[np.isfinite(values)]):
            quantiles[:, k] = np.quantile(finite, bands.SHARES)
    return bands.band(name, x, quantiles, points)


def _read_data(data: Any, x: np.ndarray) -> bands.Points:
    """From ``y`` at the curve's own places, ``(x, y)``, ``(x, y, error)``, or a table with those as its columns."""
    usage = "Give data=(x, y) or (x, y, error), or y alone with a value for each point of the curve."
    if getattr(data, "ndim", None) == 2:
        data = list(table if len(table := np.asarray(data)) in (2, 3) else table.T)
    is_group = isinstance(data, tuple | list) and len(data) in (2, 3) and np.ndim(data[0]) > 0
    try:
        places, y, *error = data if is_group else (x, data)
        found = bands.Points(np.asarray(places), np.asarray(y, float), *(np.asarray(each, float) for each in error))
    except (TypeError, ValueError):
        raise InputError(f"data cannot be read as numbers. {usage}") from None
    size = found.x.shape
    if len(size) != 1 or found.y.shape != size or np.shape(found.error) not in ((), size, (2, *size)):
        shapes = ", ".join(f"{key} {np.shape(each)}" for key, each in found._asdict().items() if each is not None)
        raise InputError(f"The shapes of data disagree: {shapes}. {usage}")
    if found.error is not None and (found.error < 0).any():
        raise InputError(f"The errors of data must not be negative. {usage}")
    return found


def shown(summary: Summary) -> tuple[list[str], str]:
    """The quantities to draw when none is named, and a caption if that is not all of them."""
    if len(summary) <= MOST_SHOWN:
        return list(summary), ""
    return list(summary.worst(MOST_SHOWN)), f"The {MOST_SHOWN} of {len(summary):,} with a problem or the smallest ESS."


def quantity(run: Draws, summary: Summary, name: str, truth: float | None = None) -> Quantity:
    values = np.array(run.on_line(name), float, order="C")
    parameter = run.quantity(name)
    if not (finite := np.isfinite(values)).all():
        values[~finite] = np.median(values[finite]) if finite.any() else 0
    np.clip(values, -HUGE, HUGE, out=values)  # a runaway would overflow an axis
    if truth is not None and (turn := run.turn_of(name)):
        truth = wrap(truth, turn[0], turn[1] - turn[0])
    estimate = summary[name]
    # Outliers would drown the autocorrelation, and a few hundred thousand draws are enough to draw it.
    some = values[:, : max(1, 300_000 // len(values))]
    some = np.clip(some, estimate.q5, estimate.q95) if estimate.heavy_tailed else some
    deviations = (some - some.mean()) / (np.ptp(some) or np.inf)
    covariances = autocovariance(deviations[None])
    return Quantity(
        name=name,
        values=values,
        autocorrelation=covariances / covariances[0] if covariances[0] else np.ones(len(values)),
        discrete=parameter.kind != "real",
        labels=parameter.labels,
        heavy_tailed=estimate.heavy_tailed,
        law=run.facts.extras.get("law") if name in run.names else None,
        truth=truth,
        quoted="" if parameter.kind != "real" else quoted(estimate),
        finite=bool(finite.all()),
    )
