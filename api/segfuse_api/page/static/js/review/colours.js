// The raters have the strong colours, white is the consensus's, and all else is grey.

import { element } from "../dom.js";

const FIRST = [
  "#ff4f5e",
  "#2fb4ff",
  "#ffc61a",
  "#2fe07a",
  "#d86bff",
  "#ff8a24",
  "#1fe6dc",
  "#ff8fcb",
  "#b6e62e",
  "#7d84ff",
];
const GOLDEN_ANGLE = 137.508;

export const VEIL = [8, 8, 12, 130]; // over all but the dispute
export const GLOW = [255, 255, 255, 36]; // over disputed pixels, which may be dark too

export const colourOf = (rater) => FIRST[rater] ?? `hsl(${rater * GOLDEN_ANGLE} 90% 62%)`;

/** Ids that follow each other get greys far apart. */
export const greyOf = (id) => Array(3).fill(70 + ((Math.abs(id) * 37) % 97));

/** An element in a rater's colour, or without one in the consensus's. */
export function inColour(rater, made = element("span", { className: "swatch" })) {
  made.style.setProperty("--colour", rater === null ? "#fff" : colourOf(rater));
  return made;
}
