// The note beside the pointer that says who gives a pixel what.

import { byId, element } from "../dom.js";
import { inColour } from "./colours.js";

const NAMED = 6; // in one group
const GAP = 16;
const note = byId("voices");

/** `said` has each rater's words, and nothing for one who never had the image. */
export function showVoices({ consensus, said }, names, { x, y }) {
  const raters = [...said.keys()].filter((rater) => said[rater]);
  const groups = [...Map.groupBy(raters, (rater) => said[rater])];
  groups.sort(([a], [b]) => (b === consensus) - (a === consensus));
  const voice = (rater) => element("span", { className: "name" }, inColour(rater), names[rater]);
  const group = ([words, members]) => [
    element("dt", {}, words),
    groups.length === 1
      ? element("dd", {}, members.length > 1 ? "All agree" : voice(members[0]))
      : element(
          "dd",
          {},
          ...members.slice(0, NAMED).map(voice),
          members.length > NAMED && `and ${members.length - NAMED} more`,
        ),
  ];
  note.replaceChildren(...groups.flatMap(group));
  note.hidden = !groups.length;

  const { clientWidth, clientHeight } = note.parentElement;
  const beside = (at, size, room) =>
    `${at + GAP + size < room ? at + GAP : Math.max(0, at - GAP - size)}px`;
  note.style.left = beside(x, note.offsetWidth, clientWidth);
  note.style.top = beside(y, note.offsetHeight, clientHeight);
}

export const hideVoices = () => (note.hidden = true);
