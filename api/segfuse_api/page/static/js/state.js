// Which view shows, and in which state. The style sheets hide the parts that belong to others.

import { addressOf, readAddress } from "./address.js";
import { byId, element } from "./dom.js";
import { DATA_SETS } from "./server/jobs.js";
import { titleOf } from "./words.js";

/** The view of each kind of job that has one. */
export const VIEWS = { segmentation: "segmentation", fusion: "fusion", [DATA_SETS]: "fusion" };

/** The view's tab then leads back to its job, at the cut that the address has. */
export function setKind(jobKind, job) {
  const kind = VIEWS[jobKind];
  document.body.dataset.kind = kind;
  document.title = job ? `${titleOf(job)} · segfuse` : "segfuse";
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.id === `tab-${kind}` ? "page" : null;
  }
  if (job) byId(`tab-${kind}`).href = addressOf(job, readAddress().regions);
}

/** One of empty, working, notice and result; or "working result", for work over an old result. */
export function setState(state) {
  const focused = document.activeElement;
  const wasWorking = document.body.dataset.state === "working";
  document.body.dataset.state = state;
  byId("canvas").inert = !state.includes("result");
  if (state !== "result") byId("stage-error").textContent = "";
  if (!state.includes("result")) byId("legend").hidden = true;
  if (!focused.checkVisibility()) {
    const heir = { working: "cancel", result: "canvas", notice: "notice" }[state];
    byId(heir)?.focus({ preventScroll: true });
  }
  if (state === "working" || (wasWorking && state !== "empty")) {
    document.querySelector(".stage").scrollIntoView({ block: "nearest" });
  }
}

/** Of the parts that only some results have, show those with these ids. */
export function showParts(...ids) {
  for (const part of document.querySelectorAll("[data-optional]"))
    part.hidden = !ids.includes(part.id);
}

export function showNotice(title, text, ...more) {
  setState("notice");
  byId("notice").replaceChildren(element("h2", {}, title), element("p", {}, text), ...more);
}
