// Tune: the best width and one on each side of it, on the curve of efficiency against width.

import { $, el, figure, fillCounts, percent, toScale } from "../parts/dom.js";
import { EXACT, GOOD, INK, VIOLET, WARM, clear, line, plot } from "../parts/plots.js";
import { recall } from "../parts/server.js";
import * as state from "../parts/state.js";

const COLOURS = { narrow: WARM, best: GOOD, wide: VIOLET };

let drawn = null;

/** The curve does not depend on the slider, so that moves its mark with no call to the server. */
export async function show({ picture, proposal, setup }, stale) {
  const tuning = await recall("tuning", { ...setup, width: proposal.width, start: null }).catch((error) => {
    reveal(false);
    throw error;
  });
  if (stale()) return;
  reveal(true);
  if (tuning !== drawn) drawCases(tuning, picture);
  drawn = tuning;
  drawCurve(tuning, setup.width);
}

function reveal(shown) {
  for (const card of $("tune-view").children) card.hidden = !shown;
}

/** A figure at any width within the curve: the parabola through the three nearest points, on the logarithmic axis. */
function between(curve, width, key) {
  const gap = (point) => Math.abs(Math.log(point.width / width));
  const near = curve.toSorted((a, b) => gap(a) - gap(b)).slice(0, 3);
  const factor = (point, other) => (other === point ? 1 : Math.log(width / other.width) / Math.log(point.width / other.width));
  const terms = near.map((point) => near.reduce((term, other) => term * factor(point, other), point[key]));
  return Math.max(terms[0] + terms[1] + terms[2], 0);
}

function drawCurve({ curve, traces, source }, width) {
  const [widths, efficiencies] = ["width", "efficiency"].map((key) => curve.map((point) => point[key]));
  const bars = curve.map(({ error }) => 2 * error);
  const top = 1.22 * Math.max(...[...curve, ...traces].map(({ efficiency, error }) => efficiency + 2 * error));
  const marks = {
    x: traces.map((mark) => mark.width),
    y: traces.map((mark) => mark.efficiency),
    text: traces.map(({ name }) => name),
    mode: "markers+text",
    textposition: "top center",
    textfont: { color: INK, size: 13 },
    cliponaxis: false,
    marker: { color: traces.map(({ kind }) => COLOURS[kind]), size: 13, line: { color: "white", width: 2 } },
  };
  const filled = {
    ...line(widths, efficiencies, EXACT, 2.5, { shape: "spline" }),
    fill: "tozeroy",
    fillcolor: `${EXACT}10`,
    error_y: { array: bars, visible: bars.some(Boolean), color: `${EXACT}90`, thickness: 1.2, width: 3 },
  };
  const range = [Math.log10(widths[0]) - 0.15, Math.log10(widths.at(-1)) + 0.2];
  const tickvals = Array.from({ length: 14 }, (_, k) => (k % 2 ? 3 : 1) * 10 ** (Math.floor(range[0]) + (k >> 1)));
  const onCurve = width >= widths[0] && width <= widths.at(-1);
  const efficiency = onCurve ? between(curve, width, "efficiency") : null;
  const yours = { ...line([width, width], [0, efficiency], INK, 1.5), mode: "lines+markers", marker: { size: [0, 8], opacity: 1 } };
  plot($("curve"), [filled, marks, yours], {
    xaxis: { type: "log", range, tickvals, ticktext: tickvals.map((value) => figure(value)) },
    yaxis: { range: [0, top], automargin: true },
  });
  $("yours").textContent = onCurve
    ? `Your width, ${figure(width)}: about ${Math.min(Math.round(100 * between(curve, width, "acceptance")), 100)}% accepted`
    : `Your width, ${figure(width)}, is off the curve`;
  $("curve-source").textContent = source;
}

function drawCases({ traces }, picture) {
  clear($("widths"));
  const plots = traces.map(({ kind, name, words, width, acceptance, efficiency, error }) => {
    const [trace, counts] = [el("div", { className: "plot" }), el("dl", { className: "counts" })];
    const onclick = () => state.set({ width, view: "walk" });
    const take = el("button", { className: "link", id: `take-${kind}`, onclick }, "Walk with it");
    const heading = el("div", { className: "spread" }, el("h3", { style: `color: ${COLOURS[kind]}` }, name), take);
    $("widths").append(el("div", { className: "card" }, heading, el("p", { className: "hint" }, words), trace, counts));
    const measured = error ? [efficiency, error].map((each) => toScale(each, 40 * error)).join(" ± ") : figure(efficiency);
    fillCounts(counts, { Width: figure(width), Accepted: percent(acceptance), Efficiency: measured });
    return trace;
  });
  traces.forEach(({ kind, path }, k) => {
    plot(plots[k], [line(path.map((_, step) => step), path, COLOURS[kind], 1.1)], { yaxis: { range: [...picture.window[0]], automargin: true } });
  });
}
