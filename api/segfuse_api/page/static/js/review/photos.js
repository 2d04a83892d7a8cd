// The photos of a data set. They stay on the user's disk, so there may be any number of them.

import { LONGEST_SIDE } from "../viewer/viewer.js";

const SKEW = 0.02; // by which a photo's shape may differ from that of its annotations
let byStem = new Map();

/** It has the event "change". */
export const photoEvents = new EventTarget();

const partsOf = (path) => path.split(/[\\/]/).reverse();
const stemOf = (path) => partsOf(path)[0].replace(/\.[a-z]\w{2,3}$/i, "");

/** The files' names may be paths. */
export function offerPhotos(files) {
  byStem = Map.groupBy(files, ({ name }) => stemOf(name));
  photoEvents.dispatchEvent(new Event("change"));
}

/** Of several with the image's name, the one whose path ends most like it. */
export async function localPhoto({ image, width, height }) {
  const wanted = partsOf(image);
  const likeness = ({ name }) =>
    [...partsOf(name), null].findIndex((part, n) => part !== wanted[n]);
  const [file] = (byStem.get(stemOf(image)) ?? []).toSorted((a, b) => likeness(b) - likeness(a));
  const whole = file && (await createImageBitmap(file).catch(() => null)); // such as a TIFF
  if (!whole || Math.abs((whole.width * height) / (whole.height * width) - 1) > SKEW) return null;
  const scale = Math.min(1, LONGEST_SIDE / Math.max(whole.width, whole.height));
  return createImageBitmap(whole, {
    resizeWidth: Math.ceil(whole.width * scale),
    resizeQuality: "high",
  });
}
