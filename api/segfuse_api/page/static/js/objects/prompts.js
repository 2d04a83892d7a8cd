// What the user has said of each object, with every earlier state for undoing.

const blank = (number) => ({ number, name: `object ${number}`, include: [], exclude: [] });

/** The part of an object that decides its mask. Null while it has nothing to include. */
export const promptOf = ({ include, exclude, box }) =>
  include.length || box ? { include, exclude, box } : null;

export const isBlank = (object) => !promptOf(object) && !object.exclude.length;

/** The tab remembers a job's objects, so that they outlast a reload or a look at another job. */
export class Prompts {
  #past = [];
  #state;
  #key;
  #onChange;

  constructor(job, onChange) {
    this.#key = `segfuse-objects-${job.id}`;
    this.#state = JSON.parse(sessionStorage.getItem(this.#key)) ?? { all: [blank(1)], number: 1 };
    this.#onChange = onChange;
  }

  get all() {
    return this.#state.all;
  }

  /** The object that clicks go to. */
  get current() {
    return this.all.find(({ number }) => number === this.#state.number);
  }

  get canUndo() {
    return this.#past.length > 0;
  }

  choose(number) {
    if (number !== this.#state.number) this.#set({ all: this.all, number });
  }

  change(changes, object = this.current) {
    const changed = (each) => (each.number === object.number ? { ...each, ...changes } : each);
    this.#commit(this.all.map(changed), this.#state.number);
  }

  /** Go on to an object that has no clicks yet. */
  add() {
    const unused = this.all.find(isBlank);
    if (unused) return this.choose(unused.number);
    const number = this.all.at(-1).number + 1;
    this.#commit([...this.all, blank(number)], number);
  }

  remove(number) {
    const others = this.all.filter((each) => each.number !== number);
    const all = others.length ? others : [blank(1)];
    this.#commit(all, all.includes(this.current) ? this.#state.number : all.at(-1).number);
  }

  undo() {
    if (this.canUndo) this.#set(this.#past.pop());
  }

  #commit(all, number) {
    this.#past.push(this.#state);
    this.#set({ all, number });
  }

  #set(state) {
    this.#state = state;
    sessionStorage.setItem(this.#key, JSON.stringify(state));
    this.#onChange();
  }
}
