// One image of a data set, as a sheet for the review: objects that may overlap.

import { labelColour } from "../regions/painting.js";
import { LONGEST_SIDE } from "../viewer/viewer.js";
import { VEIL, greyOf } from "./colours.js";

const probe = new OffscreenCanvas(1, 1).getContext("2d");

export class ShapeSheet {
  #size;
  #raters;
  #palette;
  #drawn;
  #fused;

  /** `raters` has the name of each who had the image, in its place among all. */
  constructor({ width, height, objects }, raters, palette) {
    this.#size = { width: width || 1, height: height || 1 };
    this.#raters = raters;
    this.#palette = palette;
    const shape = (object, { outline, class: name, rater }) => ({
      dispute: Math.min(...object.family),
      area: object.box[2] * object.box[3],
      rater: raters.indexOf(rater ?? null),
      path: pathOf(outline),
      name,
    });
    const largestFirst = objects.toSorted((a, b) => b.box[2] * b.box[3] - a.box[2] * a.box[3]);
    this.#drawn = largestFirst.flatMap((each) => each.votes.map((vote) => shape(each, vote)));
    this.#fused = largestFirst.filter(({ kept }) => kept).map((each) => shape(each, each));
  }

  outlineOf(rater) {
    return joined(this.#drawn.filter((shape) => shape.rater === rater));
  }

  fused(taken) {
    const shapes = this.#decided(taken);
    const paint = (colourOf) =>
      this.#painted((context) => {
        for (const { path, name } of shapes) {
          context.fillStyle = `rgb(${colourOf(numberFor(name))})`;
          context.fill(path, "evenodd");
        }
      });
    return {
      outline: joined(shapes),
      greys: paint(greyOf),
      colours: paint((id) => labelColour(this.#palette, id)),
    };
  }

  focus({ number }, taken) {
    const isOwn = ({ dispute }) => dispute === number;
    const own = this.#drawn.filter(isOwn);
    const veil = this.#painted((context) => {
      context.fillStyle = `rgb(${VEIL.slice(0, 3).join(" ")} / ${VEIL[3] / 255})`;
      context.fillRect(0, 0, this.#size.width, this.#size.height);
      Object.assign(context, { globalCompositeOperation: "destination-out", fillStyle: "#000" });
      for (const { path } of own) context.fill(path, "evenodd");
    });
    return {
      veil,
      outline: joined(this.#decided(taken).filter(isOwn)),
      outlineOf: (rater) => joined(own.filter((shape) => shape.rater === rater)),
    };
  }

  at(x, y) {
    const holds = ({ path }) => probe.isPointInPath(path, x, y, "evenodd");
    const wordsFor = (shapes) =>
      shapes
        .map(({ name }) => name)
        .sort()
        .join(", ") || "nothing";
    const drawn = this.#drawn.filter(holds);
    const saidBy = (rater) => wordsFor(drawn.filter((shape) => shape.rater === rater));
    return {
      disputes: drawn.map(({ dispute }) => dispute).reverse(),
      consensus: wordsFor(this.#fused.filter(holds)),
      said: this.#raters.map((name, rater) => name && saidBy(rater)),
    };
  }

  #decided(taken) {
    return [
      ...this.#fused.filter(({ dispute }) => (taken.get(dispute) ?? null) === null),
      ...this.#drawn.filter(({ dispute, rater }) => taken.get(dispute) === rater),
    ].sort((a, b) => b.area - a.area);
  }

  /** A small image is painted larger, since its polygons are finer than its pixels. */
  #painted(paint) {
    const { width, height } = this.#size;
    const scale = LONGEST_SIDE / Math.max(width, height);
    const canvas = new OffscreenCanvas(Math.ceil(width * scale), Math.ceil(height * scale));
    const context = canvas.getContext("2d");
    context.scale(canvas.width / width, canvas.height / height);
    paint(context);
    return canvas;
  }
}

function pathOf(rings) {
  const path = new Path2D();
  for (const ring of rings) {
    for (let at = 0; at < ring.length; at += 2)
      path[at ? "lineTo" : "moveTo"](ring[at], ring[at + 1]);
    path.closePath();
  }
  return path;
}

function joined(shapes) {
  const all = new Path2D();
  for (const { path } of shapes) all.addPath(path);
  return all;
}

/** The same in every image, so that a class keeps its colour. */
const numberFor = (name) =>
  [...name].reduce((sum, each) => (sum * 31 + each.codePointAt()) % 251, 0) + 1;
