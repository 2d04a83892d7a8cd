// The page's address: #segment, #fuse, or #job=ID with perhaps &regions=N.

export function readAddress() {
  const parts = new URLSearchParams(location.hash.slice(1));
  return {
    kind: parts.has("fuse") ? "fusion" : "segmentation",
    id: parts.get("job"),
    regions: Number(parts.get("regions")?.match(/^\d+$/)?.[0]) || null,
  };
}

export const addressOf = (job, regions) => `#job=${job.id}${regions ? `&regions=${regions}` : ""}`;

export const pushEmptyView = (kind) =>
  history.pushState(null, "", kind === "fusion" ? "#fuse" : "#segment");

export const pushAddress = (job) => history.pushState(null, "", addressOf(job));

export const replaceAddress = (job, regions) =>
  history.replaceState(null, "", addressOf(job, regions));
