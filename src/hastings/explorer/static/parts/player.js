// Play and pause: repeats a tick, and never starts one before the last has ended.

import { report } from "./dom.js";

export class Player {
  #timer = null;
  #queue = Promise.resolve();
  #round = 0;
  #held = false;
  playing = false;

  /** `pace()` is the time from one tick to the next, in milliseconds. With `eager`, the first `resume` plays. */
  constructor(tick, pace, button = null, eager = false) {
    Object.assign(this, { tick, pace, button });
    this.#held = eager;
    button?.addEventListener("click", () => (this.playing ? this.pause() : this.play()));
  }

  play() {
    this.#set(true);
    this.#repeat(this.#round);
  }

  pause() {
    this.#set(false);
  }

  /** A pause that the user did not ask for, which `resume` ends. */
  hold() {
    const held = this.#held || this.playing;
    this.pause();
    this.#held = held;
  }

  resume() {
    if (this.#held) this.play();
  }

  /** Runs a task in its turn. */
  inTurn(task) {
    const done = this.#queue.then(task);
    this.#queue = done.catch(() => {});
    return done;
  }

  /** The same, but an error is shown and holds the play, until a later task succeeds. */
  run(task) {
    return this.inTurn(async () => {
      report("");
      await task();
    }).catch((error) => {
      report(error.message);
      this.hold();
    });
  }

  #set(playing) {
    clearTimeout(this.#timer);
    this.#round += 1;
    this.#held = false;
    this.playing = playing;
    if (this.button) this.button.textContent = playing ? "Pause" : "Play";
  }

  async #repeat(round) {
    const began = performance.now();
    await this.run(() => round === this.#round && this.tick());
    if (round !== this.#round) return;
    const wait = Math.max(this.pace() - (performance.now() - began), 10);
    this.#timer = setTimeout(() => this.#repeat(round), wait);
  }
}
