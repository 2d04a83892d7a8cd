// A fusion of label maps or volumes, as a source for the review: it has one item.

import { Leaves } from "../regions/leaves.js";
import { labelColour, outline, paintLeaves } from "../regions/painting.js";
import { getBitmap, getJson } from "../server/http.js";
import { LONGEST_SIDE } from "../viewer/viewer.js";
import { counted, percent } from "../words.js";
import { RunMap, decidedRuns } from "./runs.js";
import { GLOW, VEIL, greyOf } from "./colours.js";

const NOUNS = { regions: "region", instances: "object", classes: "class", probabilities: "class" };

export async function mapsSource(job, palette, signal) {
  const { kind = "regions", width, height, depth, inputs } = job.result;
  const versions = (slice) => getJson(`${job.links.versions}?slice=${slice}`, signal);
  const [rows, photo] = await Promise.all([
    getJson(job.links["disputes.json"], signal),
    "preview.png" in job.links ? getBitmap(job.links["preview.png"], signal) : null,
  ]);
  const start = rows[0]?.slice ?? Math.floor((depth ?? 0) / 2);
  const first = await versions(start);

  const isBlank = (id) => id === first.void || (id === 0 && kind !== "regions");
  const nameOf = (id) => {
    if (id === first.void) return "abstains";
    return first.names[id] ?? (isBlank(id) ? "background" : `${NOUNS[kind]} ${id}`);
  };
  const legend = { noun: NOUNS[kind], isBlank, nameOf, palette };
  const item = {
    size: { width, height },
    depth,
    start,
    disputes: rows.map((row, number) => disputeOf(row, number, legend)),
    photo: async () => photo,
    sheet: async (slice) => new MapSheet(slice === start ? first : await versions(slice), legend),
  };
  return {
    raters: inputs.map(({ name, agreement, weight, outlier }) => ({
      name,
      agreement,
      isOutlier: outlier,
      note: outlier ? "outlier" : weight !== 1 && `weight ${weight.toFixed(2)}`,
    })),
    item: async () => item,
    decisionOf: ({ dispute, rater }) => ({ dispute, input: rater }),
  };
}

function disputeOf({ label, area, box, slice, shares }, number, { nameOf }) {
  const [left, top] = box;
  const [width, height] = box.slice(box.length / 2);
  return {
    number,
    slice,
    title: nameOf(label),
    note: counted(area, slice === null ? "pixel" : "voxel"),
    box: { left, top, right: left + width, bottom: top + height },
    consensus: nameOf(label),
    versions: shares.map((share) => (share ? `differs on ${percent(share, 2)}` : "no change")),
  };
}

/** A 2-D map or one slice. `taken` has the rater of each decided dispute. */
class MapSheet {
  #size;
  #legend;
  #void;
  #runs;
  #maps;
  #outlines = [];
  #places;

  constructor({ width, height, void: voidId, ...runs }, legend) {
    this.#size = { width, height };
    this.#legend = legend;
    this.#void = voidId;
    this.#runs = runs;
    this.#maps = {
      consensus: new RunMap(runs.consensus),
      places: new RunMap(runs.disputes),
      inputs: runs.inputs.map((each) => new RunMap(each)),
      known: new Set(runs.consensus.labels),
    };
  }

  outlineOf(rater) {
    const runs = this.#runs.inputs[rater];
    return runs && (this.#outlines[rater] ??= outlineOf(this.#leaves(runs)));
  }

  fused(taken) {
    const { consensus, places, inputs } = this.#maps;
    const { isBlank, palette } = this.#legend;
    const versionOf = (dispute) => inputs[taken.get(dispute)];
    const leaves = this.#leaves(decidedRuns(consensus, places, versionOf, this.#void));
    const paint = (colourOf) =>
      paintLeaves(
        leaves,
        leaves.ids.map((id) => !isBlank(id) && colourOf(id)),
      );
    return {
      outline: outlineOf(leaves),
      greys: paint(greyOf),
      colours: paint((id) => labelColour(palette, id)),
    };
  }

  focus({ number }) {
    const places = (this.#places ??= this.#leaves(this.#runs.disputes));
    const veil = paintLeaves(
      places,
      places.ids.map((id) => (id === number + 1 ? GLOW : VEIL)),
    );
    return { veil };
  }

  at(x, y) {
    const { consensus, places, inputs, known } = this.#maps;
    const { noun, isBlank, nameOf } = this.#legend;
    const pixel = Math.floor(y) * this.#size.width + Math.floor(x);
    const isNamed = (id) => noun === "class" || known.has(id) || isBlank(id);
    const wordsFor = (id) => (isNamed(id) ? nameOf(id) : `another ${noun}`);
    return {
      disputes: [places.at(pixel) - 1],
      consensus: nameOf(consensus.at(pixel)),
      said: inputs.map((each) => wordsFor(each.at(pixel))),
    };
  }

  #leaves(runs) {
    return new Leaves({ ...this.#size, ...runs }, LONGEST_SIDE);
  }
}

const outlineOf = (leaves) => outline(leaves, leaves.borders);
