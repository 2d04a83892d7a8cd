// Inputs for someone who has none at hand.

import { request } from "../server/http.js";
import { follow, submit } from "../server/jobs.js";

const RECIPES = [
  ["fmbfm", { method: "fmbfm" }],
  ["fmbfm-seed-1", { method: "fmbfm", seed: 1 }],
  ["fmbfm-fine", { method: "fmbfm", alpha: 0.6 }],
  ["nmf", { method: "nmf" }],
  ["fastcon", { method: "fastcon" }],
];

export class ExampleFile extends File {}

const fileAt = async (path, name, signal) =>
  new ExampleFile([await (await request(path, { signal })).blob()], name);

export const examplePhoto = (signal) => fileAt("page/assets/coffee.jpg", "coffee.jpg", signal);

/** Label maps and their photo. The server makes them now, by jobs that are then removed. */
export async function exampleMaps(progress, signal) {
  const ignore = () => {};
  const files = [await examplePhoto(signal)];
  const maps = [];
  for (const [name, options] of RECIPES) {
    progress.enter(`Segmenting with ${name}`, maps.length / RECIPES.length);
    let job = await submit({ kind: "segmentation", files, options }, ignore, signal);
    try {
      job = await follow(job, { onChange: ignore, onTrouble: progress.trouble }, signal);
      if (!job.result) throw new Error(job.error?.message ?? "One of its jobs was canceled.");
      maps.push(await fileAt(job.links["labels.png"], `${name}.png`, signal));
    } finally {
      await request(job.links.self, { method: "DELETE" });
    }
  }
  return [maps, ...files];
}
