// The list of the latest jobs, which follows those that have not ended.

import { addressOf, readAddress } from "./address.js";
import { byId, element, reportIn } from "./dom.js";
import { getJson } from "./server/http.js";
import { isScene } from "./server/jobs.js";
import { ago, partsOf, titleOf } from "./words.js";

const PAGE = 12;
const AGAIN_MILLISECONDS = 2000;
const [list, note, more] = ["recent", "recent-note", "recent-more"].map(byId);
let pages = 1;
let latest = 0;
let timer;

export async function refreshRecent() {
  const turn = ++latest;
  const found = await fetchPages().catch(reportIn(note));
  if (turn !== latest) return;
  if (found) {
    const focused = list.querySelector(":focus")?.hash;
    list.replaceChildren(...found.jobs.map(row));
    list.querySelector(`[href="${focused}"]`)?.focus();
    note.textContent = found.jobs.length ? "" : "None yet.";
    more.hidden = !found.next;
  }
  clearTimeout(timer);
  if (list.querySelector(".queued, .running"))
    timer = setTimeout(refreshRecent, AGAIN_MILLISECONDS);
}

async function fetchPages() {
  const jobs = [];
  let next = `v1/jobs?limit=${PAGE}`;
  for (let count = 0; next && count < pages; count++) {
    const page = await getJson(next);
    jobs.push(...page.jobs);
    next = page.next;
  }
  return { jobs, next };
}

more.onclick = () => {
  pages++;
  refreshRecent();
};

function row(job) {
  const { method, criterion } = job.options;
  const variant = isScene(job) ? "scene" : (method ?? criterion ?? job.kind.replaceAll("-", " "));
  const outcome = (job.result && partsOf(job.result)) || job.status;
  const link = element(
    "a",
    {
      href: addressOf(job),
      className: job.status,
      ariaCurrent: String(job.id === readAddress().id),
    },
    element("span", { className: "name" }, titleOf(job)),
    element("time", { dateTime: job.created_at }, ago(job.created_at)),
    element("small", {}, `${variant} · ${outcome}`),
  );
  return element("li", {}, link);
}
