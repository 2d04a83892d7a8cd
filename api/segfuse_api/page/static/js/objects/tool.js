// Turns clicks and drags on the picture into prompts, and draws them with their masks.

import { byId, fillSwitch } from "../dom.js";
import { colourOf } from "./masks.js";

const MODES = [
  ["add", "Add"],
  ["remove", "Remove"],
  ["box", "Box"],
];
const DOT = 7; // a click's radius, in screen pixels
const SHADOW = "rgb(0 0 0 / 0.55)";

const clamp = (value, most) => Math.min(Math.max(Math.round(value), 0), most);

/** The `tool` of a scene. Places are `[x, y]` in the picture's pixels. */
export class SelectTool {
  #mode;
  #corner = null; // of a box that is being drawn
  #opposite = null;
  #size;
  #prompts;
  #masks;

  constructor(size, prompts, masks) {
    this.#size = size;
    this.#prompts = prompts;
    this.#masks = masks;
    this.#setMode("add");
  }

  /** A finger scrolls and pans, unless it has asked for a box. */
  drawsBox({ button, pointerType }) {
    return button === 0 && (pointerType !== "touch" || this.#mode === "box");
  }

  /** A click on an earlier one takes that away. `scale` is screen pixels to one of the picture. */
  click(place, { removes, scale }) {
    if (this.#mode === "box" || this.#corner) return this.markCorner(place);
    const [x, y] = place.map(Math.floor);
    if (x < 0 || y < 0 || x >= this.#size.width || y >= this.#size.height) return;
    const { include, exclude } = this.#prompts.current;
    const isApart = (dot) => Math.hypot(dot[0] - x, dot[1] - y) * scale > DOT;
    const kept = { include: include.filter(isApart), exclude: exclude.filter(isApart) };
    if ([...include, ...exclude].every(isApart)) {
      kept[removes || this.#mode === "remove" ? "exclude" : "include"].push([x, y]);
    }
    this.#prompts.change(kept);
  }

  /** The first call begins a box, and the second ends it. */
  markCorner(place) {
    this.#opposite = place;
    if (!this.#corner) return void (this.#corner = place);
    const box = this.#box();
    this.dropBox();
    if (box[2] && box[3]) this.#prompts.change({ box });
    if (this.#mode === "box") this.#setMode("add");
  }

  /** Returns whether there is a box to stretch. */
  hover(place) {
    this.#opposite = place ?? this.#opposite;
    return Boolean(this.#corner);
  }

  dropBox() {
    this.#corner = null;
  }

  /** `cover` draws an image over the whole picture, and `stroke` a path in screen widths. */
  draw({ context, cover, stroke, scale }) {
    const { all, current } = this.#prompts;
    if (this.#masks.veil) cover(this.#masks.veil);
    for (const object of [...all.filter((each) => each !== current), current]) {
      const mask = this.#masks.of(object);
      if (!mask) continue;
      const width = object === current ? 2.5 : 1.5;
      stroke(mask.path, [
        [SHADOW, width + 2],
        [`rgb(${colourOf(object)})`, width],
      ]);
    }

    const box = this.#corner ? this.#box() : current.box;
    if (box) {
      const path = new Path2D();
      path.rect(...box);
      stroke(path, [[SHADOW, 3]]);
      context.setLineDash([6 / scale, 5 / scale]);
      stroke(path, [["#fff", 1.5]]);
      context.setLineDash([]);
    }
    const dots = (places, isIncluded) => {
      const [discs, signs, arm] = [new Path2D(), new Path2D(), DOT / 2 / scale];
      for (const [x, y] of places.map((place) => place.map((value) => value + 0.5))) {
        discs.roundRect(x - 2 * arm, y - 2 * arm, 4 * arm, 4 * arm, 2 * arm);
        signs.rect(x - arm, y, 2 * arm, 0);
        if (isIncluded) signs.rect(x, y - arm, 0, 2 * arm);
      }
      stroke(discs, [["#fff", 3.5]]);
      Object.assign(context, { fillStyle: isIncluded ? "#14706d" : "#c62f14" }).fill(discs);
      stroke(signs, [["#fff", 1.75]]);
    };
    dots(current.include, true);
    dots(current.exclude, false);
  }

  /** `[x, y, width, height]`, within the picture. */
  #box() {
    const [[left, right], [top, bottom]] = [this.#size.width, this.#size.height].map((side, axis) =>
      [this.#corner, this.#opposite].map((end) => clamp(end[axis], side)).sort((a, b) => a - b),
    );
    return [left, top, right - left, bottom - top];
  }

  #setMode(mode) {
    this.#mode = mode;
    fillSwitch(byId("modes"), MODES, mode, (chosen) => {
      this.#mode = chosen;
      this.dropBox();
    });
  }
}
