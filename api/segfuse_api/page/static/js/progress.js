// The card that shows work under way. It lists the stages as the server reports them.

import { byId, element, reportIn } from "./dom.js";
import { capitalised, number } from "./words.js";

const STAGES = {
  queued: "Waiting for a worker",
  reading: "Reading the input",
  survey: "Surveying the scene",
  tiles: "Segmenting the tiles",
  linkage: "Joining the tiles",
  ensemble: "Drawing the ensemble",
  edges: "Finding edges",
  weighing: "Weighing the inputs",
  merging: "Merging regions",
  fusion: "Fusing",
  refinement: "Refining boundaries",
  explaining: "Measuring agreement",
  storing: "Storing the result",
};

const [stages, bar, note] = ["stages", "progress-bar", "progress-note"].map(byId);

export function begin(title) {
  byId("progress-title").textContent = title;
  stages.replaceChildren();
}

export function onCancel(cancel) {
  byId("cancel").onclick = () => Promise.resolve(cancel()).catch(reportIn(note));
}

export function enter(stage, share) {
  if (stages.lastChild?.textContent !== stage) stages.append(element("li", {}, stage));
  bar.value = share;
  note.textContent = "";
}

export function showJob({ stage, progress, tasks, ended_at }) {
  if (ended_at) return;
  enter(STAGES[stage] ?? capitalised(stage), progress);
  const parts = stage === "tiles" ? "tiles" : "parts";
  if (tasks?.done < tasks?.total)
    note.textContent = `${number(tasks.done)} of ${number(tasks.total)} ${parts}`;
}

export function trouble() {
  note.textContent = "The server does not answer. The job is safe, and this page keeps trying.";
}
