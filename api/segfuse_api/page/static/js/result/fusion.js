// A fusion on the page.

import { bar, byId, element } from "../dom.js";
import { Leaves } from "../regions/leaves.js";
import { labelColour, paintRegions } from "../regions/painting.js";
import { Partition, surveyLeaves } from "../regions/partition.js";
import { getBitmap, getJson } from "../server/http.js";
import { LONGEST_SIDE } from "../viewer/viewer.js";
import { counted, partsOf, percent } from "../words.js";
import { showCall } from "./calls.js";
import { showDownloads } from "./downloads.js";
import { showFacts, showNoRegion, showRegion, showSummary } from "./facts.js";
import { once, showLayers } from "./layers.js";

const DISPUTED = 10;
const HEAT = { ramp: "heat", end: "all" };

export async function showFusion(context, signal) {
  const { job, catalogue, viewer } = context;
  const report = await getJson(job.links["report.json"], signal);
  const picture = (name) => once(() => getBitmap(job.links[name], signal));
  const view = report.depth ? volumeView : planeView;
  const { layers, onChoose } = await view({ ...context, report, picture }, signal);

  showSummary(job, partsOf(job.result), `${percent(report.disagreement)} disagreement`);
  byId("detail").hidden = byId("alpha").hidden = true;
  byId("agreement").tBodies[0].replaceChildren(...report.inputs.map(agreementRow));
  showDisputed(report, onChoose);
  showDownloads(job, catalogue.fusion, {});
  showCall(job, catalogue.fusion, {});
  await showLayers(layers, viewer, signal).draw();
}

/** The `layers` of a 2-D consensus, and what to do when a disputed region is chosen. */
async function planeView({ job, catalogue, viewer, report, picture }, signal) {
  const leaves = new Leaves(await getJson(job.links["labels.json"], signal), LONGEST_SIDE);
  const reported = new Map(report.regions.map((region) => [region.label, region]));
  const partition = new Partition(leaves, surveyLeaves(leaves), (id) =>
    reported.has(id) ? id : null,
  );
  const colourOf = (region) => labelColour(catalogue.palette, region.id);
  const [heat, overlay] = ["disagreement.png", "overlay.jpg"].map(picture);

  const scene = (picture, outlined) => ({ picture, size: leaves, partition, outlined });
  const layers = {
    consensus: { label: "Consensus", scene: () => scene(paintRegions(partition, colourOf), true) },
    disagreement: {
      label: "Disagreement",
      legend: { text: "Maps that disagree: none", ...HEAT },
      scene: async () => scene(await heat(), false),
    },
  };
  if ("overlay.jpg" in job.links) {
    layers.overlay = { label: "Photo", scene: async () => scene(await overlay(), false) };
  }

  viewer.onRegion = (region) => {
    if (!region) return showNoRegion();
    showRegion(region, leaves, colourOf(region), disputeRows(reported.get(region.id), report));
  };
  showNoRegion();
  const onChoose = ({ label }) => {
    viewer.closeIn(partition.regions.find(({ id }) => id === label));
    byId("canvas").scrollIntoView({ block: "nearest" });
  };
  return { layers, onChoose };
}

/** Of a volume there is one slice to see. */
function volumeView({ catalogue, viewer, report, picture }) {
  const heat = picture("disagreement.png");
  const disagreement = {
    label: "Disagreement",
    legend: { text: "Maps that disagree in the most disputed slice: none", ...HEAT },
    scene: async () => ({ picture: await heat(), size: report }),
  };
  viewer.onRegion = () => {};
  showNoRegion("Choose one under Most disputed for its facts.");
  const onChoose = (region) =>
    showFacts(region.label, labelColour(catalogue.palette, region.label), [
      ["Volume", counted(region.area, "voxel")],
      ["Box", `${region.box.slice(3).join(" × ")} at ${region.box.slice(0, 3).join(", ")}`],
      ...disputeRows(region, report),
    ]);
  return { layers: { disagreement }, onChoose };
}

function disputeRows({ dispute, matches, ious }, { inputs }) {
  const match = (index) =>
    matches[index] === null ? "abstains" : `id ${matches[index]} · IoU ${ious[index].toFixed(2)}`;
  return [["Dispute", percent(dispute)], ...inputs.map(({ name }, index) => [name, match(index)])];
}

function agreementRow({ name, agreement, weight, outlier }) {
  return element(
    "tr",
    { className: outlier ? "outlier" : "" },
    element("th", { scope: "row", className: "name", title: name }, name),
    element("td", {}, bar(Math.max(agreement, 0))),
    element("td", {}, agreement?.toFixed(2) ?? "none"),
    element("td", {}, outlier ? "outlier" : weight.toFixed(2)),
  );
}

/** By how many pixels are at stake, so that no speck leads. A background is no region to review. */
function showDisputed({ kind, regions }, onChoose) {
  const isBackground = ({ label }) => label === 0 && kind !== "regions";
  const disputed = regions
    .filter((region) => region.dispute && !isBackground(region))
    .sort((a, b) => b.dispute * b.area - a.dispute * a.area)
    .slice(0, DISPUTED);
  const row = (region) => {
    const { label, dispute } = region;
    const figure = element("span", {}, `${Math.round(100 * dispute)}%`);
    const onclick = () => onChoose(region);
    return element(
      "li",
      {},
      element("button", { onclick }, `Region #${label}`, bar(dispute), figure),
    );
  };
  const none = element("li", { className: "hint" }, "The maps agree on every region.");
  byId("disputed").replaceChildren(...(disputed.length ? disputed.map(row) : [none]));
}
