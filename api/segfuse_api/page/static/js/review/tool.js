// Draws a review's sheet, and turns the pointer into a look at who says what.

import { colourOf } from "./colours.js";
import { hideVoices, showVoices } from "./voices.js";

const SHADOW = "rgb(0 0 0 / 0.5)";
const DIMMED = 0.28;
const MARGIN = 8; // around a dispute's box, in screen pixels

/** Keeps the last value, for as long as the keys stay the same. */
function lastOf(make) {
  let [keys, value] = [[]];
  return (...now) => {
    if (now.some((key, index) => key !== keys[index])) [keys, value] = [now, make()];
    return value;
  };
}

/** The `tool` of a scene. Places are `[x, y]` in the picture's pixels. */
export class ReviewTool {
  /** One of outlines, consensus and picture. The last adds only the dispute's box. */
  look = "outlines";

  #review;
  #names;
  #onChoose;
  #fused = lastOf(() => this.#review.sheet.fused(this.#review.taken));
  #focus = lastOf(() => this.#review.sheet.focus(this.#review.dispute, this.#review.taken));

  constructor(review, names, onChoose) {
    this.#review = review;
    this.#names = names;
    this.#onChoose = onChoose;
  }

  /** Where disputes overlap, each click goes on to the next. */
  click(place, { spot }) {
    this.hover(place, spot);
    const { item, dispute } = this.#review;
    const here = [...new Set(this.#at(place)?.disputes)].flatMap((wanted) =>
      item.disputes.filter(({ number }) => number === wanted),
    );
    if (here.length) this.#onChoose(here[(here.indexOf(dispute) + 1) % here.length]);
  }

  /** `spot` is the same place in the frame. */
  hover(place, spot) {
    const found = place && this.#at(place);
    if (found) showVoices(found, this.#names, spot);
    else hideVoices();
  }

  draw(pens) {
    const { sheet, photo, dispute, taken } = this.#review;
    const { context, cover } = pens;
    const state = JSON.stringify([...taken]);
    if (this.look !== "picture") {
      const fused = this.#fused(sheet, state);
      const focus = dispute && this.#focus(sheet, state, dispute);
      const isPlain = this.look === "consensus";
      context.globalAlpha = photo ? (isPlain ? 0.5 : 0) : 1;
      cover(isPlain ? fused.colours : fused.greys);
      context.globalAlpha = 1;
      if (focus && !isPlain) cover(focus.veil);
      const whole = { outline: fused.outline, outlineOf: (rater) => sheet.outlineOf(rater) };
      const hasOwn = !isPlain && focus?.outline;
      this.#drawOutlines(pens, whole, hasOwn ? DIMMED : 1);
      if (hasOwn) this.#drawOutlines(pens, focus, 1);
    }
    if (dispute) drawBox(pens, dispute.box);
  }

  /** The consensus lies on top, so that a colour stands out where its rater departs from it. */
  #drawOutlines({ context, stroke }, { outline, outlineOf }, alpha) {
    const { shown, stressed } = this.#review;
    const raters = this.look === "outlines" ? [...shown].filter((each) => each !== null) : [];
    const paths = raters.sort((a, b) => b - a).map((rater) => [outlineOf(rater), colourOf(rater)]);
    const drawn = paths.filter(([path]) => path);
    context.globalAlpha = alpha * (stressed === undefined ? 1 : DIMMED);
    for (const [path] of drawn) stroke(path, [[SHADOW, 3.5]]);
    for (const [path, colour] of drawn) stroke(path, [[colour, 2]]);
    if (shown.has(null) || this.look === "consensus") {
      stroke(outline, [
        [SHADOW, 3],
        ["#fff", 1.75],
      ]);
    }
    context.globalAlpha = alpha;
    const chosen = stressed === null ? outline : stressed >= 0 && outlineOf(stressed);
    if (chosen) {
      stroke(chosen, [
        [SHADOW, 5],
        [stressed === null ? "#fff" : colourOf(stressed), 3],
      ]);
    }
    context.globalAlpha = 1;
  }

  #at([x, y]) {
    const { item, sheet } = this.#review;
    const isInside = x >= 0 && y >= 0 && x < item.size.width && y < item.size.height;
    return isInside ? sheet.at(x, y) : undefined;
  }
}

function drawBox({ context, stroke, scale }, { left, top, right, bottom }) {
  const [path, margin] = [new Path2D(), MARGIN / scale];
  const sides = [right - left + 2 * margin, bottom - top + 2 * margin];
  path.roundRect(left - margin, top - margin, ...sides, margin);
  context.setLineDash([5 / scale, 5 / scale]);
  stroke(path, [
    [SHADOW, 2.5],
    ["rgb(255 255 255 / 0.8)", 1],
  ]);
  context.setLineDash([]);
}
