// A fusion on the page: of maps or of data sets, it is there to be reviewed.

import { byId, reportIn } from "../dom.js";
import { shortNames } from "../names.js";
import { showBar } from "../review/bar.js";
import { dataSetSource } from "../review/data_set.js";
import { listenForKeys } from "../review/keys.js";
import { showDisputes, showImages } from "../review/lists.js";
import { mapsSource } from "../review/maps.js";
import { photoEvents } from "../review/photos.js";
import { showRaters } from "../review/raters.js";
import { Review } from "../review/review.js";
import { ReviewTool } from "../review/tool.js";
import { hideVoices } from "../review/voices.js";
import { getBitmap } from "../server/http.js";
import { showParts } from "../state.js";
import { counted, moment } from "../words.js";
import { showCall } from "./calls.js";
import { showDownloads } from "./downloads.js";
import { showFusionSummary } from "./facts.js";
import { once, showLayers } from "./layers.js";

const LONGEST_NAME = 11; // characters that fit on a button
const NO_PHOTO = "Drop the photos on this page to see them beneath. They are not uploaded.";
const BLANK = new OffscreenCanvas(1, 1);
Object.assign(BLANK.getContext("2d"), { fillStyle: "#1b1c21" }).fillRect(0, 0, 1, 1);

export async function showFusion({ job, catalogue, viewer }, signal) {
  const isOfMaps = job.kind === "fusion";
  const source = await (isOfMaps ? mapsSource : dataSetSource)(job, catalogue.palette, signal);
  let refresh = () => {};
  const review = new Review(job, source, (how) => signal.aborted || refresh(how));
  await review.open();
  signal.throwIfAborted();

  const act = (step) => {
    byId("stage-error").textContent = "";
    review.inTurn(step).catch(reportIn(byId("stage-error")));
  };
  const names = shortNames(
    source.raters.map(({ name }) => name),
    LONGEST_NAME,
  );
  const onClick = (dispute) => act(() => review.choose(dispute, { moved: false }));
  const tool = new ReviewTool(review, names, onClick);
  const { draw } = showLayers(layersOf(job, review, tool, signal), viewer, signal);
  const panels = [
    showBar(review, names, act),
    showRaters(review, names),
    showDisputes(review, names, act),
    ...(source.ranking ? [showImages(review, act)] : []),
    showOutcome(job, review, catalogue.fusion),
  ];
  refresh = ({ moved, isSlight }) => {
    if (!isSlight) for (const panel of panels) panel();
    if (moved) hideVoices();
    return draw().then(() => moved && viewer.closeIn(review.dispute?.box));
  };

  viewer.onRegion = () => {};
  listenForKeys(review, act, signal);
  photoEvents.addEventListener("change", () => act(() => review.reloadPhoto()), { signal });
  signal.addEventListener("abort", hideVoices);
  showFusionSummary(job);
  showParts(...(isOfMaps ? ["code", job.result.depth && "slices"] : ["image-bar", "images"]));
  await refresh({});
}

function layersOf(job, review, tool, signal) {
  const start = review.rank;
  const layer = (label, look, picture = () => review.photo ?? BLANK) => ({
    label,
    async scene() {
      const scene = { picture: await picture(), size: review.item.size, tool };
      tool.look = look;
      return scene;
    },
    get legend() {
      if (review.item.error) return { text: `This image could not be fused: ${review.item.error}` };
      const { photoError } = review.item;
      if (photoError && !review.photo) return { text: `This image lacks ${photoError}` };
      const isAtStart = review.rank === start && !review.dispute;
      return { text: review.source.ranking && !review.photo && isAtStart && NO_PHOTO };
    },
  });
  const heat = once(() => getBitmap(job.links["disagreement.png"], signal));
  const legend = { text: "Maps that disagree: none", ramp: "heat", end: "all" };
  const hasHeat = "disagreement.png" in job.links && !job.result.depth;
  return {
    outlines: layer("Outlines", "outlines"),
    consensus: layer("Result", "consensus"),
    ...(hasHeat && { disagreement: { ...layer("Disagreement", "picture", heat), legend } }),
    ...((review.photo || review.source.ranking) && { photo: layer("Photo", "picture") }),
  };
}

/** The downloads and the call to copy, which have the decisions. Returns the way to renew them. */
function showOutcome(job, review, offer) {
  let shown;
  return () => {
    const decisions = review.decisions.changes.map(review.source.decisionOf);
    if (shown === JSON.stringify(decisions)) return;
    shown = JSON.stringify(decisions);
    const taken = counted(decisions.length, "version");
    const note = `With the ${taken} that you took. The job expires on ${moment(job.expires_at)}.`;
    showDownloads(job, offer, { decisions }, decisions.length ? note : "");
    if (job.kind === "fusion") showCall(job, offer, { decisions });
  };
}
