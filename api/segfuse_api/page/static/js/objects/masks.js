// Each object's mask, which the server computes, in the form that the canvas draws.

import { Leaves } from "../regions/leaves.js";
import { outline, paintLeaves } from "../regions/painting.js";
import { postJson } from "../server/http.js";
import { LONGEST_SIDE } from "../viewer/viewer.js";
import { promptOf } from "./prompts.js";

const COLOURS = [
  [38, 198, 255],
  [255, 214, 51],
  [255, 92, 205],
  [104, 232, 96],
  [167, 139, 255],
  [255, 138, 61],
];
const TINT = 96; // of 255

export const colourOf = ({ number }) => COLOURS[(number - 1) % COLOURS.length];

/** An object keeps its last mask until the next has come. One request is under way at a time. */
export class Masks {
  #masks = new Map();
  #objects = [];
  #updating = null;
  #path;
  #signal;

  constructor(job, signal) {
    this.#path = `${job.links.self}/mask.json`;
    this.#signal = signal;
  }

  /** `{ tint, path, area }`, or nothing. */
  of(object) {
    return promptOf(object) ? this.#masks.get(object.number) : undefined;
  }

  /** Resolves once every object has the mask of its prompt. */
  update(objects) {
    this.#objects = objects;
    for (const number of this.#masks.keys()) {
      const isWanted = objects.some((each) => each.number === number && promptOf(each));
      if (!isWanted) this.#masks.delete(number);
    }
    return (this.#updating ??= this.#catchUp().finally(() => (this.#updating = null)));
  }

  async #catchUp() {
    const textOf = (object) => JSON.stringify(promptOf(object));
    const isStale = (each) => promptOf(each) && this.of(each)?.prompt !== textOf(each);
    for (let object; (object = this.#objects.find(isStale)); ) {
      const response = await postJson(this.#path, promptOf(object), this.#signal);
      const drawn = drawable(await response.json(), colourOf(object));
      this.#masks.set(object.number, { prompt: textOf(object), ...drawn });
    }
  }
}

function drawable(runs, colour) {
  const leaves = new Leaves(runs, LONGEST_SIDE);
  const tints = leaves.ids.map((id) => id && [...colour, TINT]);
  return {
    tint: paintLeaves(leaves, tints),
    path: outline(leaves, leaves.borders),
    area: leaves.measure()[leaves.ids.indexOf(1)]?.area ?? 0,
  };
}
