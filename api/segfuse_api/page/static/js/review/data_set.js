// A fusion of data sets, as a source for the review: its items are the images, as they are ranked.

import { getBitmap, getJson } from "../server/http.js";
import { number, percent } from "../words.js";
import { localPhoto } from "./photos.js";
import { ShapeSheet } from "./shapes.js";

const PAGE = 200;
const FAULTS = {
  presence: "not all drew it",
  class: "classes differ",
  split: "some split it",
  merge: "some merge it",
  outline: "outlines differ",
};
const NOTABLE = 0.05; // the least share of a rater's objects, or error of size, worth words

export async function dataSetSource(job, palette, signal) {
  const names = job.result.raters.map(({ rater }) => rater);
  const link = (name, row) => job.links[name].replace("{n}", row.number);
  const ranking = {
    rows: [],
    async extend() {
      const start = this.rows.length;
      const page = await getJson(
        `${job.links["ranking.json"]}?start=${start}&limit=${PAGE}`,
        signal,
      );
      this.rows.splice(start, PAGE, ...page.images);
      this.total = page.total;
    },
  };
  await ranking.extend();

  async function item(rank) {
    while (rank >= ranking.rows.length && ranking.rows.length < ranking.total)
      await ranking.extend();
    const row = ranking.rows[rank];
    if (!row) throw new Error("These data sets have no images.");
    const image = await getJson(link("image", row), signal);
    const raters = names.map((name) => (image.raters.includes(name) ? name : undefined));
    const sheet = new ShapeSheet(image, raters, palette);
    return {
      name: image.image,
      error: image.error,
      photoError: row.photo_error,
      size: { width: image.width || 1, height: image.height || 1 },
      disputes: disputesIn(image, raters),
      photo: async () =>
        (await localPhoto(image)) ?? (row.has_photo ? getBitmap(link("photo", row), signal) : null),
      sheet: async () => sheet,
    };
  }

  return {
    raters: job.result.raters.map((row) => ({
      name: row.rater,
      agreement: row.iou,
      note: habitsOf(row, job.result.skipped[row.rater]),
    })),
    ranking,
    item,
    decisionOf: ({ item, dispute, rater }) => ({
      image: item,
      object: dispute,
      rater: names[rater],
    }),
  };
}

/** A whole and its parts are one dispute, under the lowest of their numbers. */
function disputesIn({ objects }, raters) {
  const families = objects
    .map(({ family }, first) => ({ first, family }))
    .filter(({ first, family }) => first === Math.min(...family))
    .map(({ first, family }) => ({ first, members: family.map((each) => objects[each]) }))
    .filter(({ members }) => members.some(({ disputes }) => disputes.length));
  const worst = ({ members }) => Math.max(...members.map(({ disagreement }) => disagreement));
  const area = ({ members }) => Math.max(...members.map(({ box }) => box[2] * box[3]));
  return families
    .sort((a, b) => worst(b) * Math.sqrt(area(b)) - worst(a) * Math.sqrt(area(a)))
    .map(({ first, members }) => {
      const votes = members.flatMap((each) => each.votes);
      const drawnBy = (name) => votes.filter(({ rater }) => rater === name);
      const classes = new Set(votes.map((vote) => vote.class));
      const faults = new Set(members.flatMap(({ disputes }) => disputes));
      return {
        number: first,
        title: [...new Set(members.map((each) => each.class))].join(", "),
        note: [...faults].map((fault) => FAULTS[fault]).join(", "),
        box: boxAround(votes.flatMap(({ outline }) => outline)),
        consensus: wordsFor(members.filter(({ kept }) => kept)),
        versions: raters.map((name) => name && wordsFor(drawnBy(name), classes)),
      };
    });
}

/** The class, unless it is the only one of the `classes` that the raters gave. */
function wordsFor([first, ...others], classes) {
  if (!first) return "nothing";
  if (others.length) return `${others.length + 1} objects`;
  return classes?.size === 1 ? `IoU ${first.iou.toFixed(2)}` : first.class;
}

function boxAround(rings) {
  const box = { left: Infinity, top: Infinity, right: 0, bottom: 0 };
  for (const ring of rings) {
    ring.forEach((value, index) => {
      const [low, high] = index % 2 ? ["top", "bottom"] : ["left", "right"];
      [box[low], box[high]] = [Math.min(box[low], value), Math.max(box[high], value)];
    });
  }
  return { ...box, left: Math.min(box.left, box.right), top: Math.min(box.top, box.bottom) };
}

/** What stands out in a row of raters.csv, and the kinds of shape that were skipped. */
function habitsOf({ size, missed, extra, confuses, with: own, times }, skipped = {}) {
  const kinds = Object.entries(skipped).map(([kind, count]) => `${kind} (${number(count)})`);
  const excess = (size ?? 1) - 1;
  return [
    Math.abs(excess) >= NOTABLE &&
      `draws ${percent(Math.abs(excess), 2)} too ${excess > 0 ? "large" : "small"}`,
    missed >= NOTABLE && `misses ${percent(missed, 2)}`,
    extra >= NOTABLE && `${percent(extra, 2)} drawn by nobody else`,
    times > 1 && `gave ${own} for ${confuses} ${number(times)} times`,
    kinds.length && `not fused: ${kinds.join(", ")}`,
  ]
    .filter(Boolean)
    .join(" · ");
}
