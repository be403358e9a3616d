// A small chain drawn as states and flows, with a dot for each walker.

import { calm, dot, el, freshContext } from "./dom.js";
import { EXACT, SERIES } from "./plots.js";

const [WIDTH, HEIGHT, RADIUS] = [560, 420, 58];
const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));
const FLIGHT = 650;

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function centres(count) {
  if (count === 2) return [[110, 210], [450, 210]];
  if (count === 3) return [[100, 335], [280, 75], [460, 335]];
  const angle = (k) => Math.PI * (1 + (2 * k) / count + (count === 4 ? 0.25 : 0));
  const [across, up] = count === 4 ? [250, 190] : [190, count === 5 ? 150 : 165];
  return Array.from({ length: count }, (_, k) => [280 + across * Math.cos(angle(k)), 210 + up * Math.sin(angle(k))]);
}

/** An arrow that keeps to its own side of the edge. */
function arrow([x0, y0], [x1, y1], flow, balanced, labelled) {
  const length = Math.hypot(x1 - x0, y1 - y0);
  const [ux, uy] = [(x1 - x0) / length, (y1 - y0) / length];
  const at = (along, aside) => [x0 + ux * along + uy * aside, y0 + uy * along - ux * aside];
  const width = 1.2 + Math.min(36 * flow.value, 11);
  const [start, tip] = [RADIUS + 6, length - RADIUS - 6];
  const [neck, wing] = [tip - 9 - width, 4 + width * 0.7];
  const [x, y] = at(length / 2, 34 + Math.abs(uy) * 4.5 * flow.text.length);
  return svg(
    "g",
    { color: balanced ? "#7b8794" : EXACT },
    svg("path", { d: `M${at(start, 12)}L${at(neck + 1, 12)}`, stroke: "currentColor", "stroke-width": width }),
    svg("path", { d: `M${at(tip, 12)}L${at(neck, 12 + wing)}L${at(neck, 12 - wing)}Z`, fill: "currentColor" }),
    ...(labelled ? [svg("text", { x, y, color: balanced ? "#3e4c59" : EXACT }, flow.text)] : []),
  );
}

export class Arena {
  #canvas = el("canvas");
  #spots = [];
  #frame = 0;

  constructor(parent, { states, flows }) {
    const places = (this.centres = centres(states.length));
    const shapes = states.flatMap((state, i) => {
      const [x, y] = places[i];
      const arrows = flows[i].flatMap((flow, j) =>
        i === j || !flow.value ? [] : [arrow(places[i], places[j], flow, flow.value === flows[j][i].value, states.length < 4)],
      );
      return [
        svg("circle", { cx: x, cy: y, r: RADIUS, fill: `${SERIES[i]}12`, stroke: `${SERIES[i]}66`, "stroke-width": 1.5 }),
        svg("text", { x: x + (x < 279 ? -1 : 1) * (RADIUS + 17), y: y - 12, class: "state", color: SERIES[i] }, state),
        ...arrows,
      ];
    });
    const label = "The states, with the flow each way between them";
    parent.replaceChildren(svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label }, ...shapes), this.#canvas);
  }

  /** Flies each walker to its state, where the walkers pack like the seeds of a sunflower. */
  show(places) {
    const ranks = this.centres.map(() => 0);
    const before = this.#spots;
    const stays = (w) => before[w]?.state === places[w];
    const order = places.map((_, w) => w).sort((a, b) => stays(b) - stays(a) || (before[a]?.rank - before[b]?.rank || 0));
    this.#spots = [];
    for (const w of order) {
      const [state, rank] = [places[w], ranks[places[w]]++];
      const [x, y] = this.centres[state];
      const [distance, angle] = [1.76 * Math.sqrt(rank + 0.5), rank * GOLDEN_ANGLE];
      this.#spots[w] = { state, rank, x: x + distance * Math.cos(angle), y: y + distance * Math.sin(angle) };
    }
    cancelAnimationFrame(this.#frame);
    const began = performance.now();
    const fly = () => {
      const time = calm || !before.length ? 1 : Math.min((performance.now() - began) / FLIGHT, 1);
      this.#draw(before, time);
      if (time < 1) this.#frame = requestAnimationFrame(fly);
    };
    fly();
  }

  #draw(before, time) {
    const context = freshContext(this.#canvas, WIDTH);
    this.#spots.forEach((to, w) => {
      const from = before[w] ?? to;
      const own = Math.min(Math.max(1.6 * time - 0.6 * ((w * 0.618) % 1), 0), 1);
      const eased = own * own * (3 - 2 * own);
      const [dx, dy] = [to.x - from.x, to.y - from.y];
      const swerve = from.state === to.state ? 0 : 0.2 * eased * (1 - eased);
      context.fillStyle = SERIES[(eased < 1 ? from : to).state];
      dot(context, from.x + dx * eased + dy * swerve, from.y + dy * eased - dx * swerve, 1.35);
    });
  }
}
