"""A run as one HTML page that loads nothing and runs no script."""

import base64
import io
from collections.abc import Iterable, Iterator
from html import escape
from importlib.resources import files
from string import Template

from matplotlib.figure import Figure

from hastings.plots.draws import PANELS
from hastings.plots.lettering import key
from hastings.plots.run import CORNER_LETTERS, plot
from hastings.results.draws import Draws
from hastings.results.figures import quantity, shown
from hastings.results.summary import Summary


def page(run: Draws, summary: Summary, description: str, details: list[str]) -> str:
    return Template(files("hastings.results").joinpath("report.html").read_text(encoding="utf-8")).substitute(
        state="bad" if summary.problems else "good",
        verdict="Not converged" if summary.problems else "Converged",
        problems=_list(summary.problems) or "<p>No check found a reason to distrust these draws.</p>",
        description=escape(description),
        table=summary.html_table(),
        remarks=_list([*summary.remarks(), *details]),
        figures="\n".join(_figures(run, summary)) if run.record.shape[0] else "<p>The run has no draws yet.</p>",
        facts="\n".join(f"<dt>{term}</dt><dd>{escape(value)}</dd>" for term, value in _facts(run).items() if value),
        call=f"<pre>{escape(call)}</pre>" if (call := _call(run)) else "",
    )


def _list(lines: Iterable[str]) -> str:
    items = "".join(f"<li>{escape(line)}</li>" for line in lines)
    return items and f"<ul>{items}</ul>"


def _figures(run: Draws, summary: Summary) -> Iterator[str]:
    """Each panel is an image of its own, so that a narrow screen can stack them."""
    names, caption = shown(summary)
    if caption:
        yield f"<p>{escape(caption)}</p>"
    for name in names:
        one = quantity(run, summary, name)
        panels = "".join(_image(plot([one], [name], [kind], small=True), f"{kind} of {name}") for kind in PANELS)
        yield f'<h3 dir="auto">{escape(name)}</h3><div class="panels">{panels}</div>'
    if len(names) > 1:
        image = _image(
            plot((quantity(run, summary, name) for name in names), names, ["corner"], small=True), "corner plot"
        )
        yield f'<h2>Pairs</h2><div class="corner" tabindex="0">{image}</div>'
        if entries := key(names, CORNER_LETTERS):
            yield "<dl>" + "".join(f"<dt>{n}</dt><dd>{escape(name)}</dd>" for n, name in entries.items()) + "</dl>"


def _image(figure: Figure, description: str) -> str:
    width, height = figure.get_size_inches()
    figure.savefig(png := io.BytesIO(), format="png", dpi=160 if width < 8 else 130, metadata={"Software": None})
    source = "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
    return f'<img src="{source}" alt="{escape(description)}" width="{90 * width:.0f}" height="{90 * height:.0f}">'


def _call(run: Draws) -> str:
    if not (arguments := dict(run.facts.extras.get("call", {}).get("arguments", {}))):
        return ""
    arguments |= {"seed": run.facts.seed} | ({"path": repr(str(run.path))} if run.path else {})
    leading = [arguments.pop(name) for name in ("log_density", "init", "args") if name in arguments]
    lines = [*leading, *(f"{name}={text}" for name, text in arguments.items())]
    return "hs.sample(\n" + "".join(f"    {line},\n" for line in lines) + ")"


def _facts(run: Draws) -> dict[str, str]:
    facts = run.facts
    draws, _, walkers = run.record.shape
    return {
        "Model": facts.extras.get("call", {}).get("model", ""),
        "Folder": str(run.path or ""),
        "Seed": str(facts.seed),
        "Move": facts.move,
        "Walkers": f"{walkers:,}",
        "Warm-up": f"{facts.warmup:,} steps",
        "Draws": f"{draws:,} for each walker" + (f", one every {facts.thin:,} steps" if facts.thin > 1 else ""),
        "Calls": f"{facts.evaluations:,}, of which {facts.warmup_evaluations:,} before sampling",
        "Versions": ", ".join(f"{name} {version}" for name, version in facts.versions.items()),
    }
