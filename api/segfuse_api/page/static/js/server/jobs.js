// Making jobs and following them.

import { Problem, getJson, pause, post, request, upload } from "./http.js";

export const DATA_SETS = "data-set-fusion";
const FILE_FIELDS = { segmentation: "image", fusion: "maps", [DATA_SETS]: "inputs" };

export const isScene = ({ options }) => options.working_size === "full";

export const getJob = (id, signal) => getJson(`v1/jobs/${encodeURIComponent(id)}`, signal);

export const cancel = (job) => post(`${job.links.self}/cancel`);

export const fuseAgain = (job, options) =>
  post(`${job.links.fuse}?${new URLSearchParams(options)}`);

/** The server must know of a scene before it reads the body, since its limit is another. */
export function routeOf({ kind, options }) {
  const { working_size, ...others } = options;
  if (!isScene({ options })) return { route: `${kind}s`, fields: options };
  return { route: `${kind}s?${new URLSearchParams({ working_size })}`, fields: others };
}

export function submit({ kind, files, photo, options }, onSent, signal) {
  const { route, fields } = routeOf({ kind, options });
  const form = new FormData();
  // The server takes a backslash in a name as an escape, and a browser does not.
  const attach = (field, file) => form.append(field, file, file.name.replaceAll("\\", "\\\\"));
  for (const file of files) attach(FILE_FIELDS[kind], file);
  if (photo) attach("image", photo);
  for (const [name, value] of Object.entries(fields)) form.append(name, value);
  if (kind === "segmentation") form.append("expect_prompts", true); // or a first click may wait
  return upload(`v1/${route}`, form, onSent, signal);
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
    await pause();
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
