// The list of the inputs: each one's colour, its switch, and how far it agrees with the consensus.

import { bar, byId, element } from "../dom.js";
import { inColour } from "./colours.js";

/** Returns the way to bring it up to date. */
export function showRaters(review, names) {
  const { raters } = review.source;
  const row = (rater) => {
    const { name = "Consensus", agreement, note, isOutlier } = raters[rater] ?? {};
    const box = element("input", { type: "checkbox", ariaLabel: name });
    box.onchange = () => review.show([rater], box.checked);
    const label = element(
      "label",
      { className: isOutlier ? "outlier" : "", title: name },
      inColour(rater, box),
      element("span", { className: "name" }, names[rater] ?? name),
      rater !== null && bar(Math.max(agreement, 0)),
      rater !== null && element("output", {}, agreement?.toFixed(2) ?? "none"),
      note && element("small", {}, note),
    );
    label.onpointerenter = ({ pointerType }) => pointerType !== "touch" && review.stress(rater);
    label.onpointerleave = () => review.stress(undefined);
    return { rater, box, item: element("li", {}, label) };
  };
  const rows = [null, ...raters.keys()].map(row);
  byId("raters").replaceChildren(...rows.map(({ item }) => item));

  const isAnyShown = () => raters.some((_, rater) => review.shown.has(rater));
  byId("all-raters").onclick = () => review.show(raters.keys(), !isAnyShown());
  return () => {
    for (const { rater, box } of rows) box.checked = review.shown.has(rater);
    byId("all-raters").textContent = isAnyShown() ? "Hide all" : "Show all";
  };
}
