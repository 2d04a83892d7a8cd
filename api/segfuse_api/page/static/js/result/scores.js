// An evaluation on the page: the scores that suit its kind of maps.

import { element } from "../dom.js";
import { number, takenFor } from "../words.js";

const OF_CLASSES = {
  dice: "Dice",
  iou: "IoU",
  hd95: "HD95",
  mean_surface_distance: "Mean surface distance",
  surface_dice: "Surface Dice",
};
const TITLES = {
  classes: OF_CLASSES,
  probabilities: OF_CLASSES,
  instances: {
    pq: "PQ",
    sq: "SQ",
    rq: "RQ",
    precision: "Precision",
    recall: "Recall",
    f1: "F1",
    true_positives: "Matched",
    false_positives: "Spurious",
    false_negatives: "Missed",
  },
  regions: {
    pri: "PRI",
    voi: "VoI",
    covering: "Covering",
    gce: "GCE",
    bde: "BDE",
    boundary_precision: "Boundary precision",
    boundary_recall: "Boundary recall",
    boundary_f: "Boundary F",
  },
};

const figure = (name, value) =>
  /tives$/.test(name) ? number(value) : (value?.toFixed(3) ?? "none");

/** What a notice holds. */
export function scoresOf({ result }) {
  const rows = Object.entries(TITLES[result.kind ?? "regions"])
    .filter(([name]) => name in result)
    .flatMap(([name, title]) => [
      element("dt", {}, title),
      element("dd", {}, figure(name, result[name])),
    ]);
  return [takenFor(result), element("dl", {}, ...rows)];
}
