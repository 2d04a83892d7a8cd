// The layer in which objects are selected.

import { byId, isTyping, reportIn } from "../dom.js";
import { showList } from "./list.js";
import { Masks } from "./masks.js";
import { Prompts, isBlank, promptOf } from "./prompts.js";
import { SelectTool } from "./tool.js";

const BY_TOUCH = matchMedia("(hover: none)").matches;
const FIRST = BY_TOUCH ? "Tap an object to select it" : "Click an object, or drag a box around it";
const LACKING = "Now add a point that is on the object";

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
    if (isUndo && !isTyping(event) && byId("undo").checkVisibility()) prompts.undo();
  };
  document.addEventListener("keydown", undoOnKey, { signal });
  queueMicrotask(changed); // once the caller can draw

  return {
    label: "Objects",
    scene: () => ({ ...sceneOf(prompts.all.every(isBlank)), tool }),
    get legend() {
      const { current } = prompts;
      return promptOf(current) ? {} : { text: isBlank(current) ? FIRST : LACKING };
    },
    prompt: () => promptOf(prompts.current),
  };
}
