// The layer in which objects are selected.

import { byId, reportIn } from "../dom.js";
import { showList } from "./list.js";
import { Masks } from "./masks.js";
import { Prompts, isBlank, promptOf } from "./prompts.js";
import { SelectTool } from "./tool.js";

const BY_TOUCH = matchMedia("(hover: none)").matches;
const HINTS = {
  first: BY_TOUCH ? "Tap the object that you want" : "Click an object, or drag a box around it",
  lacking: "Now add a point that is on the object",
  next: BY_TOUCH
    ? "Tap what is missing, or choose Remove"
    : "Click what is missing · Shift-click what is too much",
};

/**
 * `sceneOf` gives the photo, with or without the regions' outlines. `onChange` is called whenever
 * the layer needs drawing. The layer's `prompt` is that of the current object.
 */
export function objectsLayer({ job, descriptions, sceneOf, onChange }, signal) {
  const masks = new Masks(job, signal);
  const prompts = new Prompts(job, changed);
  const tool = new SelectTool(job.result, prompts, masks);
  const refreshList = showList(job, prompts, masks, descriptions);

  function show() {
    if (signal.aborted) return;
    const { current } = prompts;
    const hint = isBlank(current) ? "first" : promptOf(current) ? "next" : "lacking";
    byId("select-hint").textContent = HINTS[hint];
    refreshList();
    onChange();
  }

  async function changed() {
    byId("stage-error").textContent = byId("object-error").textContent = "";
    byId("objects").ariaBusy = "true";
    show();
    await masks.update(prompts.all).catch(reportIn(byId("stage-error")));
    byId("objects").ariaBusy = "false";
    show();
  }

  const undoOnKey = (event) => {
    const isUndo = (event.ctrlKey || event.metaKey) && !event.shiftKey && event.key === "z";
    const isTyping = event.target.matches("[type=text], [type=number], [type=password]");
    if (isUndo && !isTyping && byId("undo").checkVisibility()) prompts.undo();
  };
  document.addEventListener("keydown", undoOnKey, { signal });
  queueMicrotask(changed); // once the caller can draw

  return {
    label: "Objects",
    scene: () => ({ ...sceneOf(prompts.all.every(isBlank)), tool }),
    prompt: () => promptOf(prompts.current),
  };
}
