// Making jobs and following them.

import { Problem, getJson, post, request, upload } from "./http.js";

const RETRY_MILLISECONDS = 1000;

const FILE_FIELDS = { segmentation: "image", fusion: "maps" };

export const getJob = (id, signal) => getJson(`v1/jobs/${encodeURIComponent(id)}`, signal);

export const cancel = (job) => post(`${job.links.self}/cancel`);

export const fuseAgain = (job, options) =>
  post(`${job.links.fuse}?${new URLSearchParams(options)}`);

export function submit({ kind, files, photo, options }, onSent, signal) {
  const form = new FormData();
  // The server takes a backslash in a name as an escape, and a browser does not.
  const attach = (field, file) => form.append(field, file, file.name.replaceAll("\\", "\\\\"));
  for (const file of files) attach(FILE_FIELDS[kind], file);
  if (photo) attach("image", photo);
  for (const [name, value] of Object.entries(options)) form.append(name, value);
  return upload(`v1/${kind}s`, form, onSent, signal);
}

/** The job once it has ended. Outlasts a restart of the server, and one with no stream to spare. */
export async function follow(job, { onChange, onTrouble }, signal) {
  const unlessPassing = (error) => {
    if (error instanceof Problem ? !error.mayPass : error.name === "AbortError") throw error;
  };
  onChange(job);
  while (!job.ended_at) {
    try {
      for await (job of events(job, signal)) onChange(job);
    } catch (error) {
      unlessPassing(error);
    }
    if (job.ended_at) break;
    await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
    try {
      onChange((job = await getJob(job.id, signal)));
    } catch (error) {
      unlessPassing(error);
      onTrouble();
    }
  }
  return job;
}

async function* events(job, signal) {
  const { body } = await request(job.links.events, { signal });
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop();
    for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice(5));
  }
}
