// The controls under the picture: which image, slice and dispute shows, and whose version to take.

import { byId, element } from "../dom.js";
import { counted, number } from "../words.js";
import { inColour } from "./colours.js";

const KEYED = 9; // raters who have a digit

/** Returns the way to bring them up to date. */
export function showBar(review, names, act) {
  const steps = {
    "previous-dispute": () => review.step(-1),
    "next-dispute": () => review.step(1),
    "previous-image": () => review.open(review.rank - 1),
    "next-image": () => review.open(review.rank + 1),
    "undo-decision": () => review.undo(),
  };
  for (const [id, step] of Object.entries(steps)) byId(id).onclick = () => act(step);
  const slider = byId("slice-slider");
  let wanted = null; // of the slices that the slider passes, only the last is fetched
  slider.oninput = () => {
    const slice = (wanted = slider.valueAsNumber);
    act(async () => {
      if (slice === wanted) await review.turn(slice - review.slice);
      if (slice === wanted) wanted = null;
    });
  };

  const choices = [null, ...names.keys()].map((rater) => {
    const key = rater === null ? "C" : rater < KEYED && String(rater + 1);
    const button = element(
      "button",
      { onclick: () => act(() => review.take(rater)), ariaKeyShortcuts: key || null },
      element("b", { className: "name" }, rater === null ? "Consensus" : names[rater]),
      element("kbd", { ariaHidden: "true" }, key),
      element("small", { className: "name" }),
    );
    button.onpointerenter = ({ pointerType }) => pointerType !== "touch" && review.stress(rater);
    button.onpointerleave = () => review.stress(undefined);
    return [rater, inColour(rater, button)];
  });
  byId("versions").replaceChildren(...choices.map(([, button]) => button));

  return () => {
    const { item, rank, dispute, taken, itemCount } = review;
    const place = item.disputes.indexOf(dispute);
    const [isFirst, isLast] = [rank === 0, rank === itemCount - 1];
    caption("dispute-caption", ...disputeWords(review, place));
    caption("image-caption", item.name, `Image ${number(rank + 1)} of ${number(itemCount)}`);
    enable("previous-dispute", place >= 0 || !isFirst);
    enable("next-dispute", place < item.disputes.length - 1 || !isLast);
    enable("previous-image", !isFirst);
    enable("next-image", !isLast);
    enable("undo-decision", review.decisions.all.length);

    if (item.depth) {
      slider.max = item.depth - 1;
      slider.value = wanted ?? review.slice;
      byId("slice-value").value = `${review.slice} of 0–${item.depth - 1}`;
    }
    for (const [rater, button] of choices) {
      const words = rater === null ? dispute?.consensus : dispute?.versions[rater];
      button.lastChild.textContent = button.title = words ?? (dispute ? "lacks the image" : "");
      button.ariaDisabled = String(!words);
      button.ariaPressed = String(Boolean(dispute) && taken.get(dispute.number) === rater);
    }
  };
}

function disputeWords({ item: { disputes, error }, dispute }, place) {
  if (error) return ["Not fused", "The downloads lack it."];
  if (!disputes.length) return ["No disputes", "There is nothing to decide here."];
  if (!dispute) return [counted(disputes.length, "dispute"), "Press Next, or click one."];
  const { title, note } = dispute;
  return [`Dispute ${number(place + 1)} of ${number(disputes.length)}`, `${title} · ${note}`];
}

function caption(id, ...lines) {
  [...byId(id).children].forEach((line, index) => (line.textContent = line.title = lines[index]));
}

/** A button that is `disabled` would lose the focus. */
const enable = (id, isEnabled) => (byId(id).ariaDisabled = String(!isEnabled));
