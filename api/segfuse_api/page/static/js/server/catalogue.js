// What the server offers: for each view its variants, their options, and its outputs.
// A variant is a job's `kind`, the `fixed` options that make it what it is, and its other `options`.

import { getJson } from "./http.js";
import { DATA_SETS } from "./jobs.js";

// Some variants share one declaration of options, so its description cannot tell them apart.
const DESCRIPTIONS = {
  scene: "Every pixel of a satellite scene, an orthophoto or a slide, tile by tile.",
  auto: "Finds out what the ids mean, and says so. Then voi for regions, and vote for all else.",
  "data sets": "Annotation tools' exports of many images. Their objects are matched and voted on.",
  staple: "Estimates how far each map can be trusted with each class, and weighs it so.",
  voi: "The partition nearest to all the maps. For regions, whatever their ids.",
  vote: "What has most weight at each pixel. For masks, classes, instances and probabilities.",
};

export async function loadCatalogue() {
  const [{ methods }, tables] = await Promise.all([
    getJson("v1/methods"),
    getJson("page/tables.json"),
  ]);
  const offer = (kind, variants) => ({
    kind,
    variants,
    maxBytes: tables.max_bytes,
    maxSceneBytes: tables.max_scene_bytes,
    reading: Object.keys(tables.reading[kind]),
    outputs: tables.outputs[kind],
  });
  return {
    segmentation: offer("segmentation", segmenting(methods, tables)),
    fusion: offer("fusion", fusing(methods, tables)),
    selection: tables.outputs.selection,
    palette: tables.palette,
  };
}

function segmenting(methods, { reading }) {
  const of = (method, about, fixed) => {
    const more = { ...modelOption(method), ...reading.segmentation };
    return variant(
      "segmentation",
      { ...method, ...about },
      { method: method.name, ...fixed },
      more,
    );
  };
  const sceneOf = (method) => {
    const about = { name: "scene", default: false, options: method.scene_options };
    return of(method, about, { working_size: "full" });
  };
  const scenes = methods.filter(({ scene_options }) => scene_options).map(sceneOf);
  return [...methods.map((method) => of(method)), ...scenes];
}

function fusing(methods, { criteria, data_sets, reading }) {
  const { model } = modelOption(methods.find(({ name }) => name === "hierarchy"));
  const description = "The model that finds the edges of their photo.";
  const more = { ...reading.fusion, model: { ...model, description } };
  return [
    variant(DATA_SETS, { name: "data sets", default: false, options: data_sets }, {}),
    ...criteria.map((each) => variant("fusion", each, { criterion: each.name }, more)),
  ];
}

function variant(kind, about, fixed, more) {
  const options = Object.entries({ ...about.options.properties, ...more });
  return {
    ...about,
    kind,
    fixed,
    description: DESCRIPTIONS[about.name] ?? about.options.description,
    options: Object.fromEntries(options.filter(([name]) => !(name in fixed))),
  };
}

/** That of a method, if it has one, with what each model was fitted on. */
function modelOption({ options: { properties }, models }) {
  const hints = new Map(models.map(({ name, card }) => [name, `Fitted on: ${card.fitted_on}`]));
  return properties.model && { model: { ...properties.model, hints } };
}

export function variantFor({ kind, options }, { variants }) {
  const holds = ([name, value]) => options[name] === value;
  return variants.findLast((each) => each.kind === kind && Object.entries(each.fixed).every(holds));
}

/** A job's method or criterion, and those of its options that are not at their defaults. */
export function chosenOptions(job, offer) {
  const schemas = variantFor(job, offer)?.options ?? {};
  const isChosen = ([name, value]) =>
    JSON.stringify(value) !== JSON.stringify(schemas[name]?.default ?? null);
  return Object.fromEntries(Object.entries(job.options).filter(isChosen));
}
