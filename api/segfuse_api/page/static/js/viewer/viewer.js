// The canvas: a picture, the outlines over it, and the region that is pointed at.

import { byId } from "../dom.js";
import { outline, paintRegions } from "../regions/painting.js";
import { Camera } from "./camera.js";
import { ZOOM_STEP, listenForGestures } from "./gestures.js";
import { fitting } from "./reductions.js";

/** Larger pictures are shown reduced to this side. Downloads always have the full size. */
export const LONGEST_SIDE = 2048;

const OUTLINE = [
  ["rgb(0 0 0 / 0.4)", 3.25],
  ["#fff", 1.25],
];
const HIGHLIGHT = [
  ["rgb(0 0 0 / 0.6)", 5],
  ["#ffd23f", 2.5],
];
const GLOW = [255, 255, 255, 28]; // over a region that is pointed at
const VEIL = [12, 12, 16, 110]; // over all but a pinned one
const CRISP_FROM = 6; // screen pixels for each of the picture's, from which they show as squares

export class Viewer {
  /** Called with the region that is pointed at or pinned, or with nothing. */
  onRegion = () => {};

  #canvas = byId("canvas");
  #camera = new Camera();
  #scene = null;
  #outlines = null;
  #highlight = null;
  #pinned;
  #pointed;
  #frame = 0;

  constructor() {
    const camera = this.#camera;
    const regionAt = (point) =>
      point ? this.#scene?.partition?.at(...camera.toPicture(point)) : undefined;
    listenForGestures(this.#canvas, camera, {
      moved: () => this.#redraw(),
      point: (point) => this.#choose(this.#pinned, regionAt(point)),
      pin: (point) => this.#choose(regionAt(point) === this.#pinned ? undefined : regionAt(point)),
      step: (by) => this.#step(by),
      tool: () => this.#scene?.tool,
    });
    const buttons = {
      "zoom-in": () => camera.zoomBy(ZOOM_STEP),
      "zoom-out": () => camera.zoomBy(1 / ZOOM_STEP),
      "zoom-fit": () => camera.fit(),
    };
    for (const [id, move] of Object.entries(buttons)) {
      byId(id).onclick = () => {
        move();
        this.#redraw();
      };
    }
    new ResizeObserver(([{ contentRect }]) => {
      camera.frame = contentRect;
      this.#draw();
    }).observe(this.#canvas);
  }

  /**
   * Show a `picture`, or the best of ever smaller copies, at the `size` of its input.
   * With it may come a `partition`, `outlined` or not, and a `tool` that draws over it.
   */
  show(scene) {
    const { partition } = scene;
    const isNew = partition !== this.#scene?.partition;
    this.#scene = scene;
    this.#camera.picture = scene.size;
    if (isNew) this.#outlines = partition && outline(partition.leaves, partition.borders);
    if (isNew || scene.tool) this.#choose();
    this.#redraw();
  }

  clear() {
    this.#scene = null;
    this.#camera.fit();
    this.#choose();
    this.#redraw();
  }

  /** Without a box, show the whole picture. */
  closeIn(box) {
    if (box) this.#camera.closeIn(box);
    else this.#camera.fit();
    this.#redraw();
  }

  #step(by) {
    const regions = this.#scene?.partition?.regions;
    if (!regions) return;
    const now = regions.indexOf(this.#pinned);
    const next = regions.at(now < 0 ? Math.min(by, 0) : (now + by) % regions.length);
    if (this.#camera.zoom > 1) this.#camera.centreOn(next);
    this.#choose(next);
  }

  #choose(pinned, pointed) {
    if (pinned === this.#pinned && pointed === this.#pointed) return;
    [this.#pinned, this.#pointed] = [pinned, pointed];
    const region = pointed ?? pinned;
    const partition = this.#scene?.partition;
    const tintOf = (each) =>
      pinned ? each !== pinned && each !== region && VEIL : each === region && GLOW;
    this.#highlight = region && {
      tint: paintRegions(partition, tintOf),
      path: outline(partition.leaves, partition.bordersOf(region)),
    };
    this.onRegion(region);
    this.#redraw();
  }

  #redraw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      this.#draw();
    });
  }

  #draw() {
    const { frame, origin, scale, zoom } = this.#camera;
    const canvas = this.#canvas;
    canvas.width = Math.round(frame.width * devicePixelRatio); // which also clears it
    canvas.height = Math.round(frame.height * devicePixelRatio);
    canvas.classList.toggle("zoomed", zoom > 1);
    byId("zoom-fit").textContent = zoom > 1 ? `${Math.round(100 * scale)}%` : "Fit";
    if (!this.#scene) return;

    const { size, outlined } = this.#scene;
    const picture = fitting([this.#scene.picture].flat(), scale * size.width);
    const context = canvas.getContext("2d");
    const cover = (image) => context.drawImage(image, 0, 0, size.width, size.height);
    const stroke = (path, pens) => {
      for (const [strokeStyle, width] of pens) {
        Object.assign(context, { strokeStyle, lineWidth: width / scale }).stroke(path);
      }
    };
    context.scale(devicePixelRatio, devicePixelRatio);
    context.transform(scale, 0, 0, scale, origin.x, origin.y);
    context.imageSmoothingEnabled = (scale * size.width) / picture.width < CRISP_FROM;
    Object.assign(context, { imageSmoothingQuality: "high", lineJoin: "round", lineCap: "round" });

    cover(picture);
    if (this.#highlight) cover(this.#highlight.tint);
    if (outlined) stroke(this.#outlines, OUTLINE);
    if (this.#highlight) stroke(this.#highlight.path, HIGHLIGHT);
    this.#scene.tool?.draw({ context, cover, stroke, scale });
  }
}
