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
const VEIL = "rgb(10 10 14 / 0.45)"; // over all but the objects, which keep their own colours
const TINT = 0.14;

export const colourOf = ({ number }) => COLOURS[(number - 1) % COLOURS.length];

/** An object keeps its last mask until the next has come. One request is under way at a time. */
export class Masks {
  #masks = new Map();
  #objects = [];
  #veiled = [];
  #veil;
  #updating = null;
  #path;
  #signal;

  constructor(job, signal) {
    this.#path = `${job.links.self}/mask.json`;
    this.#signal = signal;
  }

  /** `{ tint, path, area }`, or nothing. */
  of(object) {
    return promptOf(object) ? this.#masks.get(object.number)?.mask : undefined;
  }

  /** A picture to lay over the photo, once there is a mask. */
  get veil() {
    const tints = this.#objects.map((each) => this.of(each)?.tint).filter(Boolean);
    const isSame = (tint, index) => tint === this.#veiled[index];
    if (tints.length !== this.#veiled.length || !tints.every(isSame)) {
      [this.#veiled, this.#veil] = [tints, tints.length ? veilOf(tints) : undefined];
    }
    return this.#veil;
  }

  /** Resolves once every object has the mask of its prompt, or rejects if one is refused. */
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
    const entryOf = (object) => promptOf(object) && this.#masks.get(object.number);
    const isStale = (each) => promptOf(each) && entryOf(each)?.prompt !== textOf(each);
    for (let object; (object = this.#objects.find(isStale)); ) {
      this.#masks.set(object.number, { prompt: textOf(object), ...(await this.#fetch(object)) });
    }
    const refused = this.#objects.find((each) => entryOf(each)?.refusal);
    if (refused) throw new Error(`${refused.name}: ${entryOf(refused).refusal}`);
  }

  /** Its `mask`, or a `refusal`, which must not keep the other objects from theirs. */
  async #fetch(object) {
    try {
      const response = await postJson(this.#path, promptOf(object), this.#signal);
      return { mask: drawable(await response.json(), colourOf(object)) };
    } catch (error) {
      if (error.status !== 422) throw error;
      return { refusal: error.message };
    }
  }
}

function drawable(runs, colour) {
  const leaves = new Leaves(runs, LONGEST_SIDE);
  const tints = leaves.ids.map((id) => id && colour);
  return {
    tint: paintLeaves(leaves, tints),
    path: outline(leaves, leaves.borders),
    area: leaves.measure()[leaves.ids.indexOf(1)]?.area ?? 0,
  };
}

function veilOf(tints) {
  const veil = new OffscreenCanvas(tints[0].width, tints[0].height);
  const context = Object.assign(veil.getContext("2d"), { fillStyle: VEIL });
  context.fillRect(0, 0, veil.width, veil.height);
  for (const pass of [
    { globalCompositeOperation: "destination-out" },
    { globalCompositeOperation: "source-over", globalAlpha: TINT },
  ]) {
    for (const tint of tints) Object.assign(context, pass).drawImage(tint, 0, 0);
  }
  return veil;
}
