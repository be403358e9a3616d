// Play and pause: repeats a tick, and never starts one before the last has ended.

import { report } from "./dom.js";

export class Player {
  #timer = null;
  #queue = Promise.resolve();
  #round = 0;
  playing = false;

  /** `pace()` is the time from one tick to the next, in milliseconds. */
  constructor(tick, pace, button = null) {
    Object.assign(this, { tick, pace, button });
    button?.addEventListener("click", () => (this.playing ? this.pause() : this.play()));
  }

  play() {
    this.#set(true);
    this.#repeat(this.#round);
  }

  pause() {
    this.#set(false);
  }

  /** Runs a task in its turn. An error is shown, and stops the play. */
  run(task) {
    this.#queue = this.#queue.then(task).catch((error) => {
      report(error.message);
      this.pause();
    });
    return this.#queue;
  }

  #set(playing) {
    clearTimeout(this.#timer);
    this.#round += 1;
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
