// Figures and times, as people read them.

const UNITS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
];
const relative = new Intl.RelativeTimeFormat("en", { style: "short" });

export const number = (value) => value.toLocaleString("en");

export const counted = (count, noun, plural = `${noun}s`) =>
  `${number(count)} ${count === 1 ? noun : plural}`;

export const percent = (share, maximumSignificantDigits = share < 0.1 ? 2 : 3) =>
  share.toLocaleString("en", { style: "percent", maximumSignificantDigits });

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function bytes(size) {
  if (size >= 1e9) return `${(size / 1e9).toFixed(1)} GB`;
  return size < 1e6 ? `${Math.ceil(size / 1e3)} kB` : `${(size / 1e6).toFixed(1)} MB`;
}

export function duration(start, end) {
  const seconds = (new Date(end) - new Date(start)) / 1000;
  return `${seconds.toFixed(seconds < 10 ? 2 : 0)}\u00a0s`;
}

export function ago(time) {
  const seconds = (Date.now() - new Date(time)) / 1000;
  const [unit, length] = UNITS.find(([, length]) => seconds >= length) ?? [];
  return unit ? relative.format(-Math.floor(seconds / length), unit) : "just now";
}

export const moment = (time) =>
  new Date(time).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });

/** What a job is called: after its file, or the number of its files. */
export function titleOf({ inputs: [first, ...others] }) {
  const more = others.filter(({ field }) => !["image", "images"].includes(field)).length;
  return more ? `${first.name} and ${more} more` : first.name;
}

/** How many there are of what a result is made of. Nothing for scores. */
export function partsOf({ kind, class_count, region_count, image_count }) {
  if (region_count === undefined) return image_count && counted(image_count, "image");
  return kind === "classes" || kind === "probabilities"
    ? counted(class_count ?? region_count, "class", "classes")
    : counted(region_count, "region");
}

export const takenFor = ({ kind, reason }) =>
  kind ? `The maps were taken for ${kind}, since ${reason}.` : "";
