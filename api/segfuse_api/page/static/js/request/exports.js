// Telling annotation tools' exports from label maps and photos, among what someone has chosen.

import { zipOf } from "./zip.js";

const SNIFFED_BYTES = 2 ** 20;
const HIDDEN = /(^|\/)(\.|__MACOSX\/|Thumbs\.db$)/;
const ANNOTATIONS = /\.(json|xml|txt)$/i;

const isPicture = ({ name }) => /\.(jpe?g|png|webp|avif|gif|bmp|tiff?|hei[cf])$/i.test(name);

/** The `files`, in which each folder with annotations is one zip, and those folders' `photos`. */
export async function withFoldersZipped(chosen) {
  const shown = chosen.filter(({ name }) => !name.includes("/") || !HIDDEN.test(name));
  const folders = Map.groupBy(shown, (file) => file.name.match(/^(.+?)\//)?.[1] ?? file);
  const [files, photos] = [[], []];
  for (const [folder, within] of folders) {
    within.sort((a, b) => a.name.localeCompare(b.name));
    if (within[0] === folder || !within.some(({ name }) => ANNOTATIONS.test(name))) {
      files.push(within);
      continue;
    }
    // YOLO takes each image's size from its photo, and COCO panoptic has its segments in PNGs.
    const has = (pattern) => within.some(({ name }) => pattern.test(name));
    const needed = has(/\.txt$/i) ? /./ : has(/panoptic/i) ? /\.png$/i : /^$/;
    const sent = within.filter((file) => !isPicture(file) || needed.test(file.name));
    files.push(Object.assign(await zipOf(sent, folder), { isFolder: true }));
    photos.push(within.filter(isPicture));
  }
  return { files: files.flat(), photos: photos.flat() };
}

/** One of export, picture and map. Masks that name no image, as SAM's, are a map. */
export async function roleOf(file) {
  if (file.isFolder || /\.(xml|zip)$/i.test(file.name)) return "export";
  if (!/\.json$/i.test(file.name)) return isPicture(file) ? "picture" : "map";
  const start = await file.slice(0, SNIFFED_BYTES).text();
  return start.includes('"counts"') && !/"(image_id|images)"/.test(start) ? "map" : "export";
}

/** Whether files of these roles are data sets. Pictures alone may be maps or photos: undefined. */
export function areDataSets(roles) {
  if (!roles.length || roles.includes("map")) return false;
  return roles.includes("export") || undefined;
}
