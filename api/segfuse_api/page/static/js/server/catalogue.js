// What the server offers: for each kind of job its variants, their options, and its outputs.

import { getJson } from "./http.js";

// Some criteria share one model of options, so its description cannot tell them apart.
const CRITERIA = {
  auto: "Finds out what the ids mean, and says so. Then voi for regions, and vote for all else.",
  staple: "Estimates how far each map can be trusted with each class, and weighs it so.",
  voi: "The partition nearest to all the maps. For regions, whatever their ids.",
  vote: "What has most weight at each pixel. For masks, classes, instances and probabilities.",
};

export async function loadCatalogue() {
  const [{ methods }, tables] = await Promise.all([
    getJson("v1/methods"),
    getJson("page/tables.json"),
  ]);
  const describe = (kind, chooser, variants) => ({
    kind,
    chooser,
    maxBytes: tables.max_bytes,
    reading: Object.keys(tables.reading[kind]),
    outputs: tables.outputs[kind],
    variants: variants.map((variant) => ({
      description: CRITERIA[variant.name] ?? variant.options.description,
      ...variant,
      options: { ...variant.options.properties, ...tables.reading[kind] },
    })),
  });
  return {
    segmentation: describe("segmentation", "method", methods),
    fusion: describe("fusion", "criterion", tables.criteria),
    selection: tables.outputs.selection,
    palette: tables.palette,
  };
}

/** A job's method or criterion, and those of its options that are not at their defaults. */
export function chosenOptions(job, { chooser, variants }) {
  const schemas = variants.find(({ name }) => name === job.options[chooser])?.options ?? {};
  const isChosen = ([name, value]) =>
    JSON.stringify(value) !== JSON.stringify(schemas[name]?.default ?? null);
  return Object.fromEntries(Object.entries(job.options).filter(isChosen));
}
