// Where a reviewer is, and the steps that they can take. It knows nothing of the page.
//
// A source (maps.js, data_set.js) has `raters` and gives items: an image or a volume. An item has
// `disputes`, and gives sheets: itself or one slice. A sheet gives what is drawn.

import { Decisions } from "./decisions.js";

const SHOWN_AT_FIRST = 50;

export class Review {
  rank;
  item;
  photo;
  slice;
  sheet;
  dispute;
  /** The raters whose outlines are on, with null for the consensus. */
  shown;
  /** The rater who is pointed at in a list, if any. */
  stressed;
  /** The rater of each decided dispute in the item. */
  taken;

  #onChange;
  #steps = Promise.resolve();

  /** `onChange` learns whether the place has `moved`. */
  constructor(job, source, onChange) {
    this.source = source;
    this.decisions = new Decisions(job);
    this.shown = new Set([null, ...source.raters.slice(0, SHOWN_AT_FIRST).keys()]);
    this.#onChange = onChange;
  }

  get itemCount() {
    return this.source.ranking?.total ?? 1;
  }

  /** Do a step once those before it are done, so that quick keys decide what they were meant for. */
  inTurn(step) {
    const done = this.#steps.then(step);
    this.#steps = done.catch(() => {});
    return done;
  }

  async open(rank = this.decisions.rank) {
    if (rank < 0 || (rank && rank >= this.itemCount)) return;
    const item = await this.source.item(rank);
    const [photo, sheet] = await Promise.all([item.photo(), item.sheet(item.start)]);
    Object.assign(this, { rank, item, photo, sheet, slice: item.start, dispute: undefined });
    this.decisions.rank = rank;
    this.#changed({ moved: true });
  }

  async reloadPhoto() {
    this.photo = await this.item.photo();
    this.#changed();
  }

  async turn(slices) {
    await this.#turnTo(this.slice + slices);
    this.#changed();
  }

  /** Without a dispute, back to the whole picture. */
  async choose(dispute, { moved = true } = {}) {
    if (moved && dispute) await this.#turnTo(dispute.slice);
    this.dispute = dispute;
    this.#changed({ moved });
  }

  /** It starts at the first that is undecided. Past an image's last comes the next image. */
  async step(by) {
    const { disputes } = this.item;
    const undecided = disputes.findIndex(({ number }) => !this.taken.has(number));
    const isStart = !this.dispute && by > 0;
    const next = isStart ? Math.max(undecided, 0) : disputes.indexOf(this.dispute) + by;
    if (next >= disputes.length) return this.open(this.rank + 1);
    if (next >= -1) return this.choose(disputes[next]);
    if (!this.rank) return;
    await this.open(this.rank - 1);
    await this.choose(this.item.disputes.at(-1));
  }

  /** With null, keep the consensus. */
  take(rater) {
    const { dispute } = this;
    if (!dispute || (rater !== null && !dispute.versions[rater])) return;
    if (this.taken.get(dispute.number) === rater) return;
    this.decisions.add({ item: this.item.name, dispute: dispute.number, rater });
    this.#changed();
  }

  /** It leads to the dispute whose decision it takes back. */
  async undo() {
    const undone = this.decisions.undo();
    if (!undone) return;
    if (undone.rank !== this.rank) await this.open(undone.rank);
    const dispute = this.item.disputes.find(({ number }) => number === undone.dispute);
    await this.choose(dispute, { moved: dispute !== this.dispute });
  }

  show(raters, isShown) {
    for (const rater of raters) this.shown[isShown ? "add" : "delete"](rater);
    this.#changed();
  }

  stress(rater) {
    this.stressed = rater;
    this.#onChange({ isSlight: true });
  }

  async #turnTo(slice) {
    if (!this.item.depth || slice === this.slice || slice < 0 || slice >= this.item.depth) return;
    [this.sheet, this.slice] = [await this.item.sheet(slice), slice];
  }

  #changed(how = {}) {
    this.taken = this.decisions.of(this.item.name);
    this.#onChange(how);
  }
}
