// A segmentation on the page.

import { readAddress, replaceAddress } from "../address.js";
import { objectsLayer } from "../objects/layer.js";
import { Hierarchy } from "../regions/hierarchy.js";
import { Leaves } from "../regions/leaves.js";
import { paintRegions } from "../regions/painting.js";
import { Partition, surveyLeaves } from "../regions/partition.js";
import { getBitmap, getJson } from "../server/http.js";
import { setKind, showParts } from "../state.js";
import { brightestHalves } from "../viewer/reductions.js";
import { LONGEST_SIDE } from "../viewer/viewer.js";
import { counted } from "../words.js";
import { hasAlpha, showAlpha } from "./alpha.js";
import { showCall } from "./calls.js";
import { showDetail } from "./detail.js";
import { showDownloads } from "./downloads.js";
import { releaseMember, showEnsemble } from "./ensemble.js";
import { showNoRegion, showRegion, showSummary } from "./facts.js";
import { once, showLayers } from "./layers.js";

/** The photo comes from the server, which reads what a browser cannot, and turns it upright. */
export const fetchPhoto = (job, signal) => getBitmap(job.links["preview.png"], signal);

export async function showSegmentation({ job, photo, catalogue, viewer, onAlpha }, signal) {
  const isCut = "hierarchy.json" in job.links && !job.options.superpixels;
  const runs = await getJson(job.links[isCut ? "hierarchy.json" : "labels.json"], signal);
  const hierarchy = runs.heights && new Hierarchy(runs.heights);
  const leaves = new Leaves({ labels: runs.leaves, ...runs }, LONGEST_SIDE);
  const survey = surveyLeaves(leaves, photo);
  const strength = once(() => getBitmap(job.links["boundaries.png"], signal).then(brightestHalves));
  const offer = catalogue.segmentation;
  let partition;
  let asked; // the cut, if it is not the job's own

  const scene = (picture, outlined = false) => ({ picture, size: leaves, partition, outlined });
  const isSelecting = () => document.body.dataset.layer === "objects";
  const writeCall = () => showCall(job, offer, asked, isSelecting() ? objects.prompt() : null);
  const selecting = {
    job,
    descriptions: catalogue.selection,
    sceneOf: (outlined) => scene(photo, outlined),
    onChange() {
      if (isSelecting()) draw();
      writeCall();
    },
  };
  const objects = "mask" in job.links && objectsLayer(selecting, signal);
  const layers = {
    ...(objects && { objects }),
    outlines: { label: "Outlines", scene: () => scene(photo, true) },
    means: {
      label: "Mean colours",
      scene: () => scene(paintRegions(partition, (region) => region.meanColour)),
    },
    strength: {
      label: "Boundaries",
      legend: { text: "Boundary strength: 0", ramp: "grey", end: "1" },
      scene: async () => scene(await strength()),
    },
    photo: { label: "Photo", scene: () => scene(photo) },
  };
  const { draw, choose } = showLayers(layers, viewer, signal, () => {
    releaseMember();
    writeCall();
  });

  /** Without a number of regions, the job's own result. */
  function cut(regions) {
    const ids = hierarchy?.cut(regions ?? job.result.region_count);
    partition = new Partition(leaves, survey, (id) => (ids ? ids[id] : id) || null);
    asked = regions ? { regions: partition.regions.length } : {};
    showSummary(job, counted(partition.regions.length, "region"));
    showDownloads(job, offer, asked);
    writeCall();
    releaseMember();
    return draw();
  }

  viewer.onRegion = (region) => {
    if (!region) return showNoRegion();
    const colour = region.meanColour;
    showRegion(region, leaves, colour, [["Mean RGB", colour?.join(", ")]]);
  };
  showNoRegion();
  const drawn = cut(hierarchy ? readAddress().regions : null);

  const hasEnsemble = job.result.members.length > 1;
  showParts(
    "region",
    "code",
    hasEnsemble && "ensemble",
    hierarchy && "detail",
    hasAlpha(job) && "alpha",
  );
  if (hierarchy) {
    const onSettled = (regions) => {
      replaceAddress(job, regions);
      setKind(job.kind, job);
    };
    const onCut = (regions) => {
      cut(regions);
      if (isSelecting()) choose("outlines");
    };
    showDetail(hierarchy, partition.regions.length, { onCut, onSettled });
  }
  if (hasAlpha(job)) showAlpha(job, onAlpha);

  const memberLayer = ({ name, weight, picture }) => ({
    legend: { text: `Member ${name}, of weight ${weight.toFixed(3)}, under the result's outlines` },
    scene: () => scene(picture, true),
  });
  const onChoose = (member) => draw(member && memberLayer(member));
  if (hasEnsemble) showEnsemble({ job, photo, palette: catalogue.palette, onChoose }, signal);
  await drawn;
}
