// One robot in the Walk view: its cursor and its path, and the panel that shows them from one side.

import { coordinate, el, fillCounts, percent, whole } from "./dom.js";
import { Histogram } from "./histogram.js";
import { ask } from "./server.js";
import { Stage } from "./stage.js";

const [FEWEST_JUDGED, MOST_JUDGED] = [20, 20000];

export class Robot {
  #counts = el("dl", { className: "counts" });
  #title = el("h2");
  #judged = 0;
  picture = null;
  burnIn = 0;

  /** `extra` is added to each of its requests. */
  constructor(colour, extra) {
    Object.assign(this, { colour, extra });
  }

  /** Builds its panel. The path stays, and is seen along the axes of this picture. */
  mount(parent, picture) {
    this.picture = picture;
    const plane = picture.axes.length === 2;
    const [across, up] = picture.axes.map((j) => picture.names[j]);
    const key = (kind, label) => el("span", { className: `key ${kind}` }, label);
    const target = key("exact", picture.exact === false ? "target, from a run" : "target");
    this.reachKey = key("reach", "± width");
    const keys = plane ? [target, key("dots", "draws")] : [target, key("sampled", "draws"), this.reachKey];
    const heading = el("div", { className: "spread" }, this.#title, el("p", { className: "legend" }, ...keys));
    const panel = el("div", { className: plane ? "panel plane" : "panel", style: `--dots: ${this.colour}` }, heading);
    parent.append(panel);
    this.stage = new Stage(panel, picture);
    panel.append(el("p", { className: "axis centred" }, plane ? `${across} across, ${up} up` : across), this.#counts);
    if (this.columns) this.#countFromStart();
    else this.forget();
  }

  set title(text) {
    this.#title.textContent = text;
  }

  get steps() {
    return this.columns[0].length;
  }

  /** The path along each axis of the picture. */
  get shown() {
    return this.picture.axes.map((j) => this.columns[j]);
  }

  /** Drops the path, and goes back to the start. */
  forget() {
    Object.assign(this, { columns: this.picture.names.map(() => []), cursor: null, proposed: 0, accepted: 0, last: null });
    this.#countFromStart();
  }

  async recount(burnIn) {
    if (burnIn !== this.burnIn) {
      this.burnIn = burnIn;
      this.#countFromStart();
    }
    if (this.share === null) await this.#judge();
  }

  #countFromStart() {
    this.share = null;
    this.histogram = this.stage.plane ? null : new Histogram(this.picture.edges);
    this.#count(0);
  }

  #count(from) {
    for (let k = Math.max(from, this.burnIn); k < this.steps; k++) this.histogram?.add(this.columns[0][k]);
  }

  async advance(setup, steps) {
    const answer = await ask("walk", { ...setup, ...this.extra, cursor: this.cursor, steps });
    const before = this.steps;
    answer.path.forEach((column, j) => this.columns[j].push(...column));
    this.#count(before);
    this.proposed += answer.proposed;
    this.accepted += answer.accepted;
    Object.assign(this, { cursor: answer.cursor, last: answer.last });
    if (performance.now() > this.#judged + 1000) await this.#judge();
  }

  /** The share of effective draws is estimated from the latest ones. */
  async #judge() {
    if (this.steps < this.burnIn + FEWEST_JUDGED) return;
    const draws = this.shown[0].slice(Math.max(this.burnIn, this.steps - MOST_JUDGED));
    this.share = (await ask("effective", { draws })).share;
    this.#judged = performance.now();
  }

  /** A state in words. */
  show(state) {
    const { axes, window, labels } = this.picture;
    const numbers = axes.map((j, k) => coordinate(state[j], window[k]));
    return labels[state[0]] ?? (axes.length > 1 ? `(${numbers.join(", ")})` : numbers[0]);
  }

  drawRobot(reach, pace) {
    this.reachKey.hidden = !reach;
    if (!this.cursor) return;
    const { shown: columns, burnIn, last, colour } = this;
    this.stage.drawRobot({ position: this.cursor.position, columns, burnIn, last, reach, pace, colour });
  }

  drawCounts() {
    const draws = Math.max(this.steps - this.burnIn, 0);
    if (this.histogram) this.stage.drawProfile(this.histogram.heights);
    fillCounts(this.#counts, {
      Draws: whole(draws),
      Accepted: percent(this.accepted / this.proposed),
      Position: this.cursor ? this.show(this.cursor.position) : "–",
      "Effective draws": this.share && draws ? `≈ ${whole(this.share * draws)}` : "–",
    });
  }
}
