// Reading and joining label maps that are runs, without a grid of their pixels.

export class RunMap {
  #ends = [];

  constructor({ lengths, labels }) {
    this.labels = labels;
    for (const length of lengths) this.#ends.push((this.#ends.at(-1) ?? 0) + length);
  }

  at(pixel) {
    return this.labels[this.#runAt(pixel)];
  }

  /** Each run between two pixels, as `[label, start, end]`. */
  *between(start = 0, end = this.#ends.at(-1)) {
    for (let run = this.#runAt(start); start < end; start = this.#ends[run++]) {
      yield [this.labels[run], start, Math.min(end, this.#ends[run])];
    }
  }

  #runAt(pixel) {
    let [low, high] = [0, this.#ends.length - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#ends[middle] > pixel) high = middle;
      else low = middle + 1;
    }
    return low;
  }
}

/**
 * The runs of the consensus, but for each dispute to which `versionOf` gives another map.
 * This is the twin of `decided` in segfuse/fusion/review.py.
 */
export function decidedRuns(consensus, places, versionOf, voidId) {
  const [lengths, labels] = [[], []];
  for (const [place, ...span] of places.between()) {
    for (const run of (versionOf(place - 1) ?? consensus).between(...span)) {
      const kept = run[0] === voidId ? consensus.between(run[1], run[2]) : [run];
      for (const [label, start, end] of kept) {
        labels.push(label);
        lengths.push(end - start);
      }
    }
  }
  return { lengths, labels };
}
