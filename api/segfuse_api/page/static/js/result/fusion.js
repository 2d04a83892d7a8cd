// A fusion on the page.

import { bar, byId, element } from "../dom.js";
import { Leaves } from "../regions/leaves.js";
import { labelColour, paintRegions } from "../regions/painting.js";
import { Partition, surveyLeaves } from "../regions/partition.js";
import { getBitmap, getJson } from "../server/http.js";
import { LONGEST_SIDE } from "../viewer/viewer.js";
import { percent } from "../words.js";
import { showCall } from "./calls.js";
import { showDownloads } from "./downloads.js";
import { showNoRegion, showRegion, showSummary } from "./facts.js";
import { once, showLayers } from "./layers.js";

export async function showFusion({ job, catalogue, viewer }, signal) {
  const [runs, report] = await Promise.all(
    ["labels.json", "report.json"].map((name) => getJson(job.links[name], signal)),
  );
  const leaves = new Leaves(runs, LONGEST_SIDE);
  const reported = new Map(report.regions.map((region) => [region.label, region]));
  const partition = new Partition(leaves, surveyLeaves(leaves), (id) =>
    id === job.options.void ? null : id,
  );
  const colourOf = (region) => labelColour(catalogue.palette, region.id);
  const heat = once(() => getBitmap(job.links["disagreement.png"], signal));

  const scene = (picture, outlined) => ({ picture, size: leaves, partition, outlined });
  const layers = {
    consensus: { label: "Consensus", scene: () => scene(paintRegions(partition, colourOf), true) },
    disagreement: {
      label: "Disagreement",
      legend: { text: "Maps that disagree: none", ramp: "heat", end: "all" },
      scene: async () => scene(await heat(), false),
    },
  };

  viewer.onRegion = (region) => {
    if (!region) return showNoRegion();
    showRegion(region, leaves, colourOf(region), disputeRows(reported.get(region.id), report));
  };
  showNoRegion();
  showSummary(job, report.region_count, `${percent(report.disagreement)} disagreement`);
  byId("detail").hidden = byId("alpha").hidden = true;
  byId("agreement").tBodies[0].replaceChildren(...report.inputs.map(agreementRow));
  showDisputed(job.result.disputed, (label) => {
    viewer.closeIn(partition.regions.find(({ id }) => id === label));
    byId("canvas").scrollIntoView({ block: "nearest" });
  });
  showDownloads(job, catalogue.fusion, {});
  showCall(job, catalogue.fusion, {});
  await showLayers(layers, viewer, signal).draw();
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

function showDisputed(disputed, onChoose) {
  const row = ({ label, dispute }) => {
    const figure = element("span", {}, `${Math.round(100 * dispute)}%`);
    const onclick = () => onChoose(label);
    return element(
      "li",
      {},
      element("button", { onclick }, `Region #${label}`, bar(dispute), figure),
    );
  };
  const none = element("li", { className: "hint" }, "The maps agree on every region.");
  byId("disputed").replaceChildren(...(disputed.length ? disputed.map(row) : [none]));
}
