// Counts the draws that fall in a picture's window.

export class Histogram {
  total = 0;
  mean = 0;
  #squares = 0;

  constructor(edges) {
    this.edges = edges;
    this.counts = new Array(edges.length - 1).fill(0);
  }

  /** Whether it fell in the window. */
  add(x) {
    const bin = this.edges.findIndex((edge) => edge > x) - 1;
    if (bin < 0) return false;
    this.counts[bin] += 1;
    this.total += 1;
    const gap = x - this.mean;
    this.mean += gap / this.total;
    this.#squares += gap * (x - this.mean);
    return true;
  }

  get variance() {
    return this.#squares / this.total;
  }

  /** The first draws pile up from the floor. Scaled to sum to 1, they would tower over the target. */
  get heights() {
    return this.counts.map((count) => count / Math.max(this.total, 4 * this.counts.length));
  }
}
