// A button for each file of the result.

import { byId, element, reportIn } from "../dom.js";
import { postJson, request } from "../server/http.js";
import { DATA_SETS } from "../server/jobs.js";

const KEEP_MILLISECONDS = 60_000; // for the browser to start saving
const OF_DATA_SETS = {
  annotations: "The fused objects, for the annotation tool to import",
  "consensus.zip": "The fused objects, the report and both tables",
  "consensus.report.json": "The agreement, and who drew each object",
  "summary.csv": "The images, the most disputed first",
  "raters.csv": "Each rater's reliability and bias",
};

/** `regions` cuts a hierarchy, if not where the job did. `decisions` are a reviewer's. */
export function showDownloads(job, { outputs }, { regions, decisions = [] }, note = "") {
  const query = regions ? `?regions=${regions}` : "";
  const error = byId("download-error");
  const button = ([name, title]) => {
    const isReviewed = decisions.length > 0 && !name.endsWith(".csv"); // tables are of the inputs
    const link = job.links[name] + query;
    return downloadButton(name, title, error, async () => ({
      tag: isReviewed ? "reviewed" : regions && `${regions}-regions`,
      response: await (isReviewed ? postJson(link, { decisions }) : request(link)),
    }));
  };
  const all = Object.entries(job.kind === DATA_SETS ? OF_DATA_SETS : outputs);
  byId("downloads").replaceChildren(...all.filter(([name]) => name in job.links).map(button));
  byId("download-note").textContent = note;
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
  const isAfterStem = name.endsWith(`.${output}`);
  const at = isAfterStem ? name.length - output.length : name.indexOf(".") + 1;
  const download = tag ? `${name.slice(0, at)}${tag}.${name.slice(at)}` : name;
  const href = URL.createObjectURL(await response.blob());
  element("a", { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEEP_MILLISECONDS);
}
