// One robot's panel in the Walk view: its cursor, its path, its stage and its counts.

import { coordinate, el, fillCounts, percent, whole } from "./dom.js";
import { Histogram } from "./histogram.js";
import { ask } from "./server.js";
import { Stage } from "./stage.js";

const JUDGED_DRAWS = 20000;

export class Robot {
  #counts = el("dl", { className: "counts" });
  #title = el("h2");
  #judged = 0;

  /** `extra` is added to each of its requests. */
  constructor(parent, picture, colour, extra) {
    Object.assign(this, { picture, colour, extra, cursor: null, last: null, burnIn: 0 });
    const plane = picture.axes.length === 2;
    const [across, up] = picture.axes.map((j) => picture.names[j]);
    const key = (kind, label) => el("span", { className: `key ${kind}` }, label);
    const target = key("exact", picture.exact === false ? "target, from a run" : "target");
    this.reachKey = key("reach", "± width");
    const keys = plane ? [target, key("dots", "draws")] : [target, key("sampled", "draws"), this.reachKey];
    const heading = el("div", { className: "spread" }, this.#title, el("p", { className: "legend" }, ...keys));
    const panel = el("div", { className: plane ? "panel plane" : "panel", style: `--dots: ${colour}` }, heading);
    parent.append(panel);
    this.stage = new Stage(panel, picture);
    panel.append(el("p", { className: "axis centred" }, plane ? `${across} across, ${up} up` : across), this.#counts);
    this.forget();
  }

  set title(text) {
    this.#title.textContent = text;
  }

  get steps() {
    return this.columns[0].length;
  }

  /** Drops the path, and stays where it is. */
  forget() {
    Object.assign(this, { columns: this.picture.axes.map(() => []), proposed: 0, accepted: 0, share: null, last: null });
    this.recount(this.burnIn);
  }

  recount(burnIn) {
    this.burnIn = burnIn;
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
    if (performance.now() > this.#judged + 1000 && this.steps >= this.burnIn + 20) await this.#judge();
  }

  /** The share of effective draws is estimated from the latest ones. */
  async #judge() {
    const draws = this.columns[0].slice(Math.max(this.burnIn, this.steps - JUDGED_DRAWS));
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
    const { columns, burnIn, last, colour } = this;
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
