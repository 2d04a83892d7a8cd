// Cutting a hierarchy. This is the twin of segfuse/core/hierarchy.py, and gives the same ids.

export class Hierarchy {
  /** Leaves k + 1 and k + 2 are apart below `heights[k]`. Above 1, no level joins them. */
  constructor(heights) {
    this.heights = heights;
    this.descending = heights.toSorted((a, b) => b - a);
    this.fewest = 1 + heights.filter((height) => height > 1).length;
    this.most = 1 + heights.filter((height) => height > 0).length;
  }

  /** For each leaf's id, its region's id in the cut with so many regions. 0 stays 0. */
  cut(regions) {
    const level = Math.min(1, this.descending[regions - 1] ?? 0);
    const ids = [0, 1];
    for (const height of this.heights) ids.push(ids.at(-1) + (height > level));
    return ids;
  }
}
