// Tune: three widths side by side, on the curve of efficiency against width.

import { $, coordinate, el, figure, fillCounts, percent, report } from "../parts/dom.js";
import { EXACT, GOOD, INK, VIOLET, WARM, clear, line, plot } from "../parts/plots.js";
import { ask, oneAtATime } from "../parts/server.js";
import * as choose from "./choose.js";

const CASES = [
  { name: "Too small", colour: WARM, words: "Neighbouring draws are almost the same." },
  { name: "About right", colour: GOOD, words: "It crosses the target in the fewest steps." },
  { name: "Too large", colour: VIOLET, words: "It stands still between rare leaps." },
];

let tuning = null;
let asked = "";

/** The curve does not depend on the slider, so that moves its mark with no call to the server. */
export const refresh = oneAtATime(async (stale) => {
  const request = { ...choose.setup(), width: choose.proposal().width };
  if (JSON.stringify(request) !== asked) {
    $("tune-view").ariaBusy = "true";
    tuning = await ask("tuning", request).catch((error) => report(error.message));
    asked = tuning ? JSON.stringify(request) : "";
    $("tune-view").ariaBusy = "false";
    for (const card of $("tune-view").children) card.hidden = !tuning;
    if (tuning) drawCases();
  }
  if (tuning && !stale()) drawCurve();
});

/** A figure at any width within the curve: the parabola through the three nearest points, on the logarithmic axis. */
function between(width, key) {
  const gap = (point) => Math.abs(Math.log(point.width / width));
  const near = tuning.curve.toSorted((a, b) => gap(a) - gap(b)).slice(0, 3);
  const factor = (point, other) => (other === point ? 1 : Math.log(width / other.width) / Math.log(point.width / other.width));
  const terms = near.map((point) => near.reduce((term, other) => term * factor(point, other), point[key]));
  return Math.max(terms[0] + terms[1] + terms[2], 0);
}

function drawCurve() {
  const { curve, traces, mesh } = tuning;
  const { width } = choose.setup();
  const [widths, efficiencies] = ["width", "efficiency"].map((key) => curve.map((point) => point[key]));
  const top = 1.22 * Math.max(...efficiencies);
  const marks = {
    x: traces.map((mark) => mark.width),
    y: traces.map((mark) => mark.efficiency),
    text: CASES.map(({ name }) => name),
    mode: "markers+text",
    textposition: "top center",
    textfont: { color: INK, size: 13 },
    cliponaxis: false,
    marker: { color: CASES.map(({ colour }) => colour), size: 13, line: { color: "white", width: 2 } },
  };
  const filled = { ...line(widths, efficiencies, EXACT, 2.5, { shape: "spline" }), fill: "tozeroy", fillcolor: `${EXACT}10` };
  const range = [Math.log10(widths[0]) - 0.1, Math.log10(widths.at(-1)) + 0.2];
  const tickvals = Array.from({ length: 14 }, (_, k) => (k % 2 ? 3 : 1) * 10 ** (Math.floor(range[0]) + (k >> 1)));
  const onCurve = width >= widths[0] && width <= widths.at(-1);
  const efficiency = onCurve ? between(width, "efficiency") : null;
  const yours = { ...line([width, width], [0, efficiency], INK, 1.5), mode: "lines+markers", marker: { size: [0, 8], opacity: 1 } };
  plot($("curve"), [filled, marks, yours], {
    xaxis: { type: "log", range, tickvals, ticktext: tickvals.map((value) => figure(value)) },
    yaxis: { range: [0, top] },
  });
  $("yours").textContent = onCurve
    ? `Your width, ${figure(width)}: about ${Math.round(100 * between(width, "acceptance"))}% accepted`
    : `Your width, ${figure(width)}, is off the curve`;
  const name = choose.picture.names[choose.picture.axes[0]];
  const ends = mesh?.slice(1).map((end) => coordinate(end, choose.picture.window[0]));
  $("curve-source").textContent = mesh
    ? `Exact, with no sampling: 1/τ for the mean of ${name}, from the chain on ${mesh[0]} cells from ${ends.join(" to ")}.`
    : `Measured for ${name} by a run at each width, since this chain has no exact matrix here.`;
}

function drawCases() {
  clear($("widths"));
  tuning.traces.forEach(({ width, acceptance, efficiency, path }, k) => {
    const { name, colour, words } = CASES[k];
    const [trace, counts] = [el("div", { className: "plot" }), el("dl", { className: "counts" })];
    const heading = [el("h3", { style: `color: ${colour}` }, name), el("p", { className: "hint" }, words)];
    $("widths").append(el("div", { className: "card" }, ...heading, trace, counts));
    fillCounts(counts, { Width: figure(width), Accepted: percent(acceptance), Efficiency: figure(efficiency) });
    plot(trace, [line(path.map((_, step) => step), path, colour, 1.1)], { yaxis: { range: [...choose.picture.window[0]] } });
  });
}
