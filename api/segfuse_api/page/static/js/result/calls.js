// The call that gives the result on the page, to be copied.

import { byId, fillSwitch } from "../dom.js";
import { chosenOptions } from "../server/catalogue.js";
import { currentKey } from "../server/key.js";
import { curlCommand, pythonCall } from "./commands.js";

const WRITERS = { curl: curlCommand, Python: pythonCall };
let language = "curl";
let request;

/**
 * The `cut` is that of a hierarchy, if not the job's own, and `decisions` are a reviewer's.
 * A `prompt` selects an object.
 */
export function showCall(job, offer, { decisions = [], ...cut }, prompt) {
  const options = { ...chosenOptions(job, offer), ...cut };
  if (cut.regions) delete options.level;
  request = {
    url: new URL(".", location).href.slice(0, -1),
    kind: job.kind,
    inputs: job.inputs,
    options,
    output: "labels.png" in job.links && job.kind !== "fusion" ? "labels.png" : "labels.tif",
    decisions,
    prompt,
    needsKey: Boolean(currentKey()),
  };
  write();
}

function write() {
  byId("call").textContent = WRITERS[language](request);
  byId("copy").textContent = "Copy";
}

const choices = Object.keys(WRITERS).map((name) => [name, name]);
fillSwitch(byId("languages"), choices, language, (chosen) => {
  language = chosen;
  write();
});

byId("copy").onclick = async () => {
  try {
    await navigator.clipboard.writeText(byId("call").textContent);
    byId("copy").textContent = "Copied";
  } catch {
    // Browsers give no clipboard to a page that came over plain HTTP from another machine.
    getSelection().selectAllChildren(byId("call"));
    byId("copy").textContent = "Press Ctrl+C";
  }
};
