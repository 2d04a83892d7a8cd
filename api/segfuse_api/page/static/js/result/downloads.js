// A button for each file of the result.

import { byId, element, reportIn } from "../dom.js";
import { request } from "../server/http.js";

const KEEP_MILLISECONDS = 60_000; // for the browser to start saving

/** `cut` says where to cut a hierarchy, if not where the job did. */
export function showDownloads(job, { outputs }, cut) {
  const query = cut.regions ? `?regions=${cut.regions}` : "";
  const error = byId("download-error");
  const button = ([name, title]) =>
    downloadButton(name, title, error, async () => ({
      tag: cut.regions && `${cut.regions}-regions`,
      response: await request(job.links[name] + query),
    }));
  const offered = Object.entries(outputs).filter(([name]) => name in job.links);
  byId("downloads").replaceChildren(...offered.map(button));
  error.textContent = "";
}

/** `load` gives the `response` to save, and perhaps a `tag` that tells it from others like it. */
export function downloadButton(label, title, error, load) {
  const made = element("button", { title }, label);
  made.onclick = async () => {
    error.textContent = "";
    made.ariaBusy = "true";
    await load().then(save).catch(reportIn(error));
    made.ariaBusy = "false";
  };
  return made;
}

async function save({ response, tag }) {
  const [, encoded] = response.headers.get("Content-Disposition").match(/filename\*=UTF-8''(.*)/);
  const output = new URL(response.url).pathname.split("/").at(-1);
  const name = decodeURIComponent(encoded);
  const download = tag ? `${name.slice(0, -output.length)}${tag}.${output}` : name;
  const href = URL.createObjectURL(await response.blob());
  element("a", { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEEP_MILLISECONDS);
}
