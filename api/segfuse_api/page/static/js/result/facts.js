// The figures of the whole result, and of the region that is pointed at.

import { byId, element } from "../dom.js";
import { counted, duration, number, percent, takenFor, titleOf } from "../words.js";

const NEIGHBOURS_NAMED = 6;

export function showSummary(job, title, ...more) {
  const { width, height, depth } = job.result;
  const [headline, line, reason] = byId("summary").children;
  const variant = job.options.method ?? job.result.criterion ?? job.options.criterion;
  const size = [width, height, depth].filter(Boolean).join(" × ");
  const time = duration(job.started_at, job.ended_at);
  headline.textContent = title;
  reason.textContent = takenFor(job.result);
  line.replaceChildren(
    element("span", { className: "name", title: titleOf(job) }, titleOf(job)),
    [size, variant, time, ...more].join(" · "),
  );
}

export function showNoRegion(hint = "Point at one for its facts, or click to pin it.") {
  byId("region").replaceChildren(
    element("h2", {}, "Region"),
    element("p", { className: "hint" }, hint),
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

export function showFacts(id, colour, rows) {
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
