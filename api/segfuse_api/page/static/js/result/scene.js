// A scene on the page. It is too large for a browser, so the server draws an overview of each cut.

import { readAddress, replaceAddress } from "../address.js";
import { getBitmap } from "../server/http.js";
import { setKind, showParts } from "../state.js";
import { counted, number } from "../words.js";
import { showCall } from "./calls.js";
import { showDetail } from "./detail.js";
import { showDownloads } from "./downloads.js";
import { showSummary } from "./facts.js";
import { once, showLayers } from "./layers.js";

export async function showScene({ job, catalogue, viewer }, signal) {
  const { overview, width, region_count, leaf_count } = job.result;
  const picture = (name, query = "") => once(() => getBitmap(job.links[name] + query, signal));
  const preview = picture("preview.png");
  let outlined;

  const reduction = Math.round(width / overview.width);
  const legend = {
    text: reduction > 1 && `An overview at 1:${number(reduction)}. The downloads have every pixel.`,
  };
  const layer = (label, load) => ({
    label,
    legend,
    scene: async () => ({ picture: await load(), size: job.result }),
  });
  const layers = { outlines: layer("Outlines", () => outlined()), photo: layer("Photo", preview) };
  const { draw } = showLayers(layers, viewer, signal);

  /** Without a number of regions, the job's own result. */
  function cut(regions) {
    const asked = regions ? { regions } : {};
    outlined = picture("overview.png", regions ? `?regions=${regions}` : "");
    showSummary(job, counted(regions ?? region_count, "region"));
    showDownloads(job, catalogue.segmentation, asked);
    showCall(job, catalogue.segmentation, asked);
    return draw();
  }

  const onSettled = (regions) => {
    replaceAddress(job, regions);
    setKind(job.kind, job);
    cut(regions);
  };
  const regions = readAddress().regions && Math.min(readAddress().regions, leaf_count);
  showDetail({ fewest: 1, most: leaf_count }, regions ?? region_count, { onCut() {}, onSettled });
  viewer.onRegion = () => {};
  showParts("detail", "code");
  await cut(regions);
}
