"""The table of a run's estimates, for a terminal, a notebook and JSON."""

import heapq
import html
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hastings.diagnostics.estimates import Estimate
from hastings.diagnostics.problems import listing
from hastings.results.draws import UnknownName, suggestion
from hastings.results.optional import optional

HEADINGS = ("", "mean", "± error", "sd", "5%", "median", "95%", "bulk ESS", "tail ESS", "R-hat")
LISTED_STATES = 12
MOST_ROWS, WORST_ROWS = 50, 20  # a table longer than a screen gives way to its worst rows


@dataclass(frozen=True, repr=False, eq=False)
class Summary(Mapping[str, Estimate]):
    """An ``Estimate`` for each parameter, and each observed or derived quantity, by name."""

    estimates: dict[str, Estimate]
    problems: tuple[str, ...] = ()
    foremost: frozenset[str] = frozenset()
    """Shown before any other: those that the verdict blames, and the observed and derived numbers."""
    hindmost: frozenset[str] = frozenset()
    """Unless foremost, shown after any other: the elements of observed and derived arrays."""

    def __getitem__(self, name: str) -> Estimate:
        """Given the name of a whole array, each figure is an array of its shape."""
        if name in self.estimates:
            return self.estimates[name]
        found = (re.fullmatch(re.escape(str(name)) + r"\[(\d+(?:,\d+)*)\]", each) for each in self.estimates)
        elements = {tuple(map(int, each[1].split(","))): self.estimates[each[0]] for each in found if each}
        if len({len(index) for index in elements}) != 1:
            raise UnknownName(f"The summary has no row {name!r}.{suggestion(name, self.estimates)}")
        return _stacked(elements)

    def __contains__(self, name: object) -> bool:
        return name in self.estimates

    def __iter__(self) -> Iterator[str]:
        return iter(self.estimates)

    def __len__(self) -> int:
        return len(self.estimates)

    def to_dict(self) -> dict[str, dict[str, Any]]:
        """Strict JSON: a figure that has no meaning is ``None``, and states are keyed by their text."""
        return plain({name: vars(estimate) for name, estimate in self.items()})

    def to_pandas(self) -> Any:
        """A ``DataFrame`` with a row for each quantity."""
        rows = [{key: each[key] for key in each.keys() if key != "frequencies"} for each in self.values()]  # noqa: SIM118
        pandas = optional("pandas", "to_pandas")
        return pandas.DataFrame(rows, pandas.Index(list(self), name="name"))

    def worst(self, count: int = WORST_ROWS) -> "Summary":
        """Those that the verdict blames and the derived ones, then those of smallest ESS, in their usual order."""

        def standing(name: str) -> tuple[int, float]:
            size = min(self[name].ess_bulk, self[name].ess_tail)
            return 0 if name in self.foremost else 1 + (name in self.hindmost), 0 if math.isnan(size) else size

        chosen = set(heapq.nsmallest(count, self, standing))
        return replace(self, estimates={name: estimate for name, estimate in self.items() if name in chosen})

    def table(self) -> str:
        """The printed form with every row, however many there are."""
        return self._text([])

    def __repr__(self) -> str:
        shown, omissions = self._abridged()
        return shown._text(omissions)

    def _repr_html_(self) -> str:
        shown, omissions = self._abridged()
        lines = [*shown.remarks(), *omissions, *self.verdict()]
        return shown.html_table() + "".join(f"<p>{html.escape(line)}</p>" for line in lines)

    def _abridged(self) -> tuple["Summary", list[str]]:
        """What is printed, and the lines that stand for the rest."""
        if len(self) <= MOST_ROWS:
            return self, []
        shown = self.worst()
        heavy = [name for name, estimate in self.items() if estimate.heavy_tailed and name not in shown]
        return shown, [
            *([f"Not shown, and with a tail too heavy for an sd: {listing(heavy)}."] if heavy else []),
            f"These are the worst {len(shown)} of {len(self):,} rows. For all of them, print run.summary().table(), "
            "or give the command --json.",
        ]

    def _text(self, omissions: list[str]) -> str:
        from rich.cells import cell_len  # a table of Rich's own takes over a millisecond for each row

        rows = [list(HEADINGS), *([printable(name), *cells] for name, *cells in self.rows())]
        first, *widths = (max(map(cell_len, column)) for column in zip(*rows, strict=True))
        table = [
            "  ".join([name + " " * (first - cell_len(name)), *map(str.rjust, cells, widths)]) for name, *cells in rows
        ]
        return "\n".join([*table, *map(printable, [*self.remarks(), *omissions, *self.verdict()])])

    def html_table(self) -> str:
        head = "".join(f'<th scope="col">{heading}</th>' for heading in HEADINGS)
        body = "".join(
            f'<tr><th scope="row" class="tex2jax_ignore mathjax_ignore">{html.escape(name)}</th>'
            + "".join(f"<td>{cell}</td>" for cell in cells)
            + "</tr>"
            for name, *cells in self.rows()
        )
        return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"

    def rows(self) -> list[list[str]]:
        return [[name, *_cells(estimate)] for name, estimate in self.items()]

    def remarks(self) -> list[str]:
        """Frequencies, and the reasons for any gaps in the table."""
        lines = []
        for name, estimate in self.items():
            if estimate.frequencies:
                lines.append(f"Frequencies of {name}: {_frequencies(estimate.frequencies)}")
            if estimate.note:
                lines.append(f"{name}: {estimate.note}.")
        return lines

    def verdict(self) -> list[str]:
        return ["Not converged:", *(f"- {problem}" for problem in self.problems)] if self.problems else ["Converged."]


def _stacked(elements: dict[tuple[int, ...], Estimate]) -> Estimate:
    """NaN where there is no element, as on and below a correlation matrix's diagonal."""
    places = tuple(np.array(list(elements)).T)
    shape = [int(axis.max()) + 1 for axis in places]
    if len(shape) == 2 and all(i < j for i, j in elements):
        shape[0] = shape[1]
    figures: dict[str, Any] = {"heavy_tailed": any(each.heavy_tailed for each in elements.values())}
    for key in (key for key, default in vars(Estimate()).items() if isinstance(default, float)):
        figures[key] = np.full(shape, np.nan)
        figures[key][places] = [each[key] for each in elements.values()]
    return Estimate(**figures)


def plain(value: Any) -> Any:
    """The same data as strict JSON allows it."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def printable(text: str) -> str:
    """Control characters spelt out, so that a name cannot steer a terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def quoted(estimate: Estimate) -> str:
    """The median, and how far the 84% and 16% quantiles lie from it."""
    above, below = estimate.q84 - estimate.median, estimate.median - estimate.q16
    if not math.isfinite(above + below):
        return ""
    width = 10 * (min(above, below) or max(above, below))
    return f"{_number(estimate.median, width)} +{_number(above, width)} −{_number(below, width)}"


def _cells(estimate: Estimate) -> list[str]:
    width = (estimate.q95 - estimate.q5) / 3 or estimate.sd
    return [
        _number(estimate.mean, 10 * estimate.mcse_mean if estimate.mcse_mean > 0 else width),
        _number(estimate.mcse_mean, 10 * estimate.mcse_mean),
        _number(estimate.sd, estimate.sd),
        *(
            _number(value, 0 if estimate.frequencies else width)
            for value in (estimate.q5, estimate.median, estimate.q95)
        ),
        *("-" if math.isnan(size) else f"{size:,.0f}" for size in (estimate.ess_bulk, estimate.ess_tail)),
        "-" if math.isnan(estimate.r_hat) else f"{estimate.r_hat:.3f}",
    ]


def _number(value: float, width: float) -> str:
    """Down to the third digit of ``width``, so that 2.725015 with an sd of 0.000008 keeps what matters."""
    if math.isnan(value):
        return "-"
    if not (0 < width < math.inf and 0 < abs(value) < math.inf):
        return f"{value:.10g}"
    size, last = math.floor(math.log10(abs(value))), math.floor(math.log10(width)) - 2
    if max(size, last + 2) in range(-4, 7):
        return f"{value:z.{min(max(-last, 0), 16)}f}"
    return f"{value:.{min(max(size - last, 1), 16)}e}"


def _frequencies(frequencies: dict[Any, float]) -> str:
    commonest = set(sorted(frequencies, key=lambda state: -frequencies[state])[:LISTED_STATES])
    shown = [f"P({state})={share:.4g}" for state, share in frequencies.items() if state in commonest]
    if others := len(frequencies) - len(shown):
        shown.append(f"P({others:,} others)={sum(frequencies[state] for state in frequencies.keys() - commonest):.4g}")
    return ", ".join(shown)
