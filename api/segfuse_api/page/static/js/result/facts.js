// The figures of the whole result, and of the region that is pointed at.

import { byId, element } from "../dom.js";
import { counted, duration, number, partsOf, percent, takenFor, titleOf } from "../words.js";

const NEIGHBOURS_NAMED = 6;

export function showSummary(job, title, ...more) {
  const { width, height, depth, criterion, format } = job.result;
  const [headline, line, reason] = byId("summary").children;
  const variant = job.options.method ?? criterion ?? job.options.criterion ?? format;
  const size = [width, height, depth].filter(Boolean).join(" × ");
  const model = job.model && `model ${job.model.name}`;
  const time = duration(job.started_at, job.ended_at);
  headline.textContent = title;
  reason.textContent = takenFor(job.result);
  line.replaceChildren(
    element("span", { className: "name", title: titleOf(job) }, titleOf(job)),
    [size, variant, model, time, ...more].filter(Boolean).join(" · "),
  );
}

export function showFusionSummary(job) {
  const { disagreement, object_count, object_alpha, error_count } = job.result;
  showSummary(
    job,
    partsOf(job.result),
    object_count !== undefined && counted(object_count, "object"),
    `${percent(disagreement)} disagreement`,
    Number.isFinite(object_alpha) && `Krippendorff's alpha ${object_alpha.toFixed(2)}`,
    error_count && `${counted(error_count, "image")} failed`,
  );
}

export function showNoRegion() {
  byId("region").replaceChildren(
    element("h2", {}, "Region"),
    element("p", { className: "hint" }, "Point at one for its facts, or click to pin it."),
  );
}

/** `more` has further rows, as pairs of term and value. */
export function showRegion(region, { width, height }, colour, more) {
  const { id, area, left, top, right, bottom, neighbours } = region;
  const named = [...neighbours]
    .sort((a, b) => a - b)
    .map((other) => `#${other}`)
    .join(" ");
  showFacts(id, colour, [
    ["Area", `${number(area)} px · ${percent(area / width / height)}`],
    ["Box", `${right - left} × ${bottom - top} at ${left}, ${top}`],
    ["Borders on", neighbours.size > NEIGHBOURS_NAMED ? counted(neighbours.size, "region") : named],
    ...more,
  ]);
}

function showFacts(id, colour, rows) {
  const swatch = element("span", { className: "swatch" });
  if (colour) swatch.style.background = `rgb(${colour})`;
  const cells = rows
    .filter(([, value]) => value)
    .flatMap(([term, value]) => [
      element("dt", { className: "name" }, term),
      element("dd", {}, value),
    ]);
  byId("region").replaceChildren(
    element("h2", {}, swatch, `Region #${id}`),
    element("dl", {}, ...cells),
  );
}
