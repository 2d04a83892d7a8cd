// What a reviewer has decided. A job never changes, so the browser keeps this until the job expires.

const PREFIX = "segfuse-review-";

const read = (key) => JSON.parse(localStorage.getItem(key));

/** A decision is `{ item, dispute, rater }`. The rater is null where the consensus is kept. */
export class Decisions {
  #key;
  #blank;

  constructor(job) {
    this.#key = PREFIX + job.id;
    this.#blank = { expires: job.expires_at, log: [], rank: 0 };
    for (const key of Object.keys(localStorage).filter((key) => key.startsWith(PREFIX))) {
      if (key !== this.#key && new Date(read(key).expires) < new Date())
        localStorage.removeItem(key);
    }
  }

  /** Those that hold: of several for one dispute, the last. */
  get all() {
    const pairs = this.#state.log.map((each) => [`${each.dispute} ${each.item}`, each]);
    return [...new Map(pairs).values()];
  }

  /** Those that change the result. */
  get changes() {
    return this.all.filter(({ rater }) => rater !== null);
  }

  /** The rater of each decided dispute in one item. */
  of(item) {
    const own = this.all.filter((each) => each.item === item);
    return new Map(own.map(({ dispute, rater }) => [dispute, rater]));
  }

  /** The place in the ranking of the item that was last looked at. */
  get rank() {
    return this.#state.rank;
  }

  set rank(rank) {
    if (rank !== this.rank) this.#change({ rank });
  }

  add(decision) {
    this.#change({ log: [...this.#state.log, { ...decision, rank: this.rank }] });
  }

  /** Returns what it took back, with its `rank`. */
  undo() {
    const { log } = this.#state;
    this.#change({ log: log.slice(0, -1) });
    return log.at(-1);
  }

  /** Read anew each time, since another tab may have the same job. */
  get #state() {
    return read(this.#key) ?? this.#blank;
  }

  #change(changes) {
    localStorage.setItem(this.#key, JSON.stringify({ ...this.#state, ...changes }));
  }
}
