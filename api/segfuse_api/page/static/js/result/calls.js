// The call that gives the result on the page, to be copied.

import { byId, fillSwitch } from "../dom.js";
import { chosenOptions } from "../server/catalogue.js";
import { currentKey } from "../server/key.js";
import { curlCommand, pythonCall } from "./commands.js";

const WRITERS = { curl: curlCommand, Python: pythonCall };
let language = "curl";
let request;

/** `cut` says where to cut a hierarchy, if not where the job did. A `prompt` selects an object. */
export function showCall(job, offer, cut, prompt) {
  const options = { ...chosenOptions(job, offer), ...cut };
  if (cut.regions) delete options.level;
  request = {
    url: new URL(".", location).href.slice(0, -1),
    kind: job.kind,
    inputs: job.inputs,
    options,
    output: job.kind === "fusion" ? "labels.tif" : "labels.png", // a PNG cannot hold every id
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
