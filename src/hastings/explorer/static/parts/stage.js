// The target as a landscape, with the robot on it.

import { dot, el, freshContext } from "./dom.js";
import { EXACT, GOOD, INK, MARGIN, WARM, line, plot, stateTicks } from "./plots.js";

const FOOTPRINTS = 14;
const DOTS = 3000;
const SIDES = [["to the left", "to the right"], ["below", "above"]];
const BLEED = 8; // how far the canvas reaches beyond the floor, as the style sheet sets it

export class Stage {
  #plot = el("div", { role: "img", ariaLabel: "The target's density and the draws" });
  #canvas = el("canvas");
  #robot = el("img", { className: "robot", src: "/static/robot.svg", alt: "", hidden: true });
  #away = el("p", { className: "away warning", role: "status" });

  constructor(parent, picture) {
    this.picture = picture;
    this.plane = picture.axes.length === 2;
    this.margin = this.plane ? { ...MARGIN, l: 50 } : { ...MARGIN, l: 14, r: 14 };
    const { t, r, b, l } = this.margin;
    const floor = el("div", { className: "floor", style: `inset: ${t}px ${r}px ${b}px ${l}px` }, this.#canvas, this.#robot, this.#away);
    parent.append(el("div", { className: "stage" }, this.#plot, floor));
    if (this.plane) this.#drawRelief();
    else this.drawProfile([]);
  }

  /** The histogram under the target and, if given, the law that the exact chain predicts. */
  drawProfile(heights, predicted = null) {
    const { x, edges, sites, window } = this.picture;
    const law = (y, color, dash, symbol) =>
      sites
        ? { x, y, mode: "markers", marker: { color, symbol, size: dash ? 13 : 8, line: { color, width: 1.5 } } }
        : line(x, y, color, dash ? 2 : 2.5, { dash });
    const centres = sites ? x : edges.slice(1).map((edge, k) => (edge + edges[k]) / 2);
    const traces = [
      { type: "bar", x: centres, y: heights, marker: { color: "#8fb2d5" } },
      law(this.picture.heights, EXACT, undefined, "circle"),
      ...(predicted ? [law(predicted, INK, "dash", "circle-open")] : []),
    ];
    this.top = (predicted ? 1.15 : 1.35) * Math.max(...this.picture.heights, ...(predicted ?? []));
    plot(this.#plot, traces, {
      margin: { ...this.margin },
      bargap: sites ? 0.3 : 0.1,
      xaxis: { range: [...window[0]], ...stateTicks(this.picture) },
      yaxis: { range: [0, this.top], visible: false },
    });
  }

  #drawRelief() {
    const { x, y, heights, window } = this.picture;
    const relief = {
      type: "contour",
      x,
      y,
      z: heights.map((row) => row.map(Math.sqrt)),
      zmin: 0,
      zmax: 1,
      contours: { start: 0.1, end: 0.9, size: 0.2 },
      colorscale: [[0, "#ffffff"], [1, "#f0b9c1"]],
      line: { color: "rgba(201, 60, 80, 0.55)", width: 1 },
      showscale: false,
    };
    plot(this.#plot, [relief], { margin: { ...this.margin }, xaxis: { range: [...window[0]] }, yaxis: { range: [...window[1]] } });
  }

  /** Where a point lies, as shares of the floor's width and height from its top left. */
  #place([x, y]) {
    const share = (value, [low, high]) => Math.min(Math.max((value - low) / (high - low), 0), 1);
    const [across, up] = this.picture.window;
    return [share(x, across), 1 - (this.plane ? share(y, up) : this.#heightAt(x) / this.top)];
  }

  /** The sides of the picture that a point lies beyond. */
  #beyond(point) {
    return this.picture.window.flatMap(([low, high], k) => (point[k] < low ? SIDES[k][0] : point[k] > high ? SIDES[k][1] : []));
  }

  #heightAt(at) {
    const { x, heights, sites, window } = this.picture;
    if (at < window[0][0] || at > window[0][1]) return 0;
    const k = x.findIndex((node) => node >= at);
    if (k <= 0 || sites) return heights.at(k);
    return heights[k - 1] + ((heights[k] - heights[k - 1]) * (at - x[k - 1])) / (x[k] - x[k - 1]);
  }

  /** `columns` hold the path, one for each axis. `reach` is the width to mark, if any. */
  drawRobot({ position, columns, burnIn, last, reach, pace, colour }) {
    const context = freshContext(this.#canvas);
    context.translate(BLEED, BLEED);
    const size = [this.#canvas.clientWidth - 2 * BLEED, this.#canvas.clientHeight - 2 * BLEED];
    const pixel = (point) => this.#place(point).map((share, j) => share * size[j]);
    const visited = (k) => pixel(columns.map((column) => column[k]));
    const shown = (state) => this.picture.axes.map((j) => state[j]);
    const count = columns[0].length;

    for (let k = Math.max(count - (this.plane ? DOTS : FOOTPRINTS), 0); k < count; k++) {
      if (this.#beyond(columns.map((column) => column[k])).length) continue;
      context.fillStyle = k < burnIn || !this.plane ? WARM : colour;
      context.globalAlpha = this.plane ? 0.4 : 0.85 * (1 - (count - k) / (FOOTPRINTS + 1));
      dot(context, ...visited(k), this.plane ? 1.8 : 4);
    }
    context.globalAlpha = 1;
    if (this.plane) stroke(context, INK, 0.8, () => {
      for (let k = Math.max(count - 2 * FOOTPRINTS, 0); k < count; k++) context.lineTo(...visited(k));
    });
    const [x] = shown(position);
    if (reach && !this.plane) stroke(context, WARM, 4, () => {
      for (const end of [x - reach, x + reach]) context.lineTo(pixel([end])[0], size[1] + 2.5);
    });
    if (last) this.#drawLeap(context, pixel(shown(last.from)), pixel(shown(last.candidate)), last.accepted);

    const [left, top] = this.#place(shown(position));
    this.#robot.style.cssText = `left: ${100 * left}%; top: ${100 * top}%; --pace: ${Math.min(0.8 * pace, 400)}ms`;
    const ways = this.#beyond(shown(position));
    this.#robot.hidden = ways.length > 0;
    this.#away.textContent = ways.length ? `The robot is outside the picture, ${ways.join(" and ")}.` : "";
  }

  #drawLeap(context, [x0, y0], [x1, y1], accepted) {
    const colour = accepted ? GOOD : INK;
    const lift = this.plane ? (y0 + y1) / 2 : Math.min(y0, y1) - 18 - Math.min(Math.abs(x1 - x0) / 5, 60);
    context.setLineDash(accepted ? [] : [4, 5]);
    stroke(context, colour, 1.6, () => {
      context.moveTo(x0, y0);
      context.quadraticCurveTo((x0 + x1) / 2, lift, x1, y1);
    });
    context.setLineDash([]);
    if (!accepted) stroke(context, colour, 2.4, () => {
      for (const slope of [5, -5]) {
        context.moveTo(x1 - 5, y1 - slope);
        context.lineTo(x1 + 5, y1 + slope);
      }
    });
  }
}

function stroke(context, strokeStyle, lineWidth, trace) {
  Object.assign(context, { strokeStyle, lineWidth, lineJoin: "round" }).beginPath();
  trace();
  context.stroke();
}
