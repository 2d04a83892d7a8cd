// A request as a curl command and as Python. File names are anyone's text, and stay text.

import { isScene, routeOf } from "../server/jobs.js";

const KEY_VARIABLE = "SEGFUSE_CLIENT_KEY"; // the key itself is never written out

const shellWord = (text) =>
  /^[\w@=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;

/** After `@`, curl gives a meaning to `,` and `;` outside its own quotes, and to `-` anywhere. */
function curlFile(name) {
  if (name === "-") return "./-";
  return /^[\w.-]+$/.test(name) ? name : `"${name.replace(/["\\]/g, "\\$&")}"`;
}

/** It saves the file `output`, or with a `prompt` that object's mask. */
export function curlCommand({ url, kind, inputs, options, output, prompt, decisions, needsKey }) {
  const option = ([name, value]) =>
    `${/^[\w.,-]+$/.test(value) ? "-F" : "--form-string"} ${shellWord(`${name}=${value}`)}`;
  const key = needsKey ? [`-H "Authorization: Bearer $${KEY_VARIABLE}"`] : [];
  const places = ([name, value]) => `${name}=${value.join(name === "box" ? "," : ";")}`;
  const file = prompt ? "mask.png" : output;
  const { route, fields } = routeOf({ kind, options });
  const submit = [
    "job=$(curl -fsS",
    "-H 'Prefer: wait=60'",
    ...key,
    ...inputs.map(({ field, name }) => `-F ${shellWord(`${field}=@${curlFile(name)}`)}`),
    ...Object.entries(fields).map(option),
    `"$api/${route}" | jq -r .id)`,
  ];
  const review = [
    "-H 'Content-Type: application/json'",
    `-d ${shellWord(JSON.stringify({ decisions }))}`,
  ];
  const save = [
    `curl -fsS -o ${file}`,
    ...(isScene({ options }) ? ["--retry 100"] : []),
    ...key,
    ...given(prompt).map((part) => `-d ${shellWord(places(part))}`),
    ...(decisions.length ? review : []),
    `"$api/jobs/$job/${file}"`,
  ];
  const api = [`api=${shellWord(`${url}/v1`)}`];
  const wait = ["curl -fsS -o /dev/null", ...key, '"$api/jobs/$job/events"']; // which may take hours
  const steps = isScene({ options }) ? [api, submit, wait, save] : [api, submit, save];
  return steps.map((words) => words.join(" \\\n  ")).join("\n");
}

const given = (prompt) => Object.entries(prompt ?? {}).filter(([, value]) => value?.length);

function pythonValue(value) {
  if (Array.isArray(value)) return `[${value.map(pythonValue).join(", ")}]`;
  if (typeof value === "boolean") return value ? "True" : "False";
  return JSON.stringify(value); // JSON's strings and numbers are Python's too
}

export function pythonCall({ url, kind, inputs, options, output, prompt, decisions, needsKey }) {
  const named = (wanted) => inputs.filter(({ field }) => field === wanted).map(({ name }) => name);
  const [image] = named("image");
  const [verb, input] = kind === "fusion" ? ["fuse", named("maps")] : ["segment", image];
  const keywords = kind === "fusion" && image ? { image, ...options } : options;
  const keyword = ([name, value]) => `    ${name}=${pythonValue(value)},`;
  const [result, getting] = isScene({ options })
    ? ["", `.save(${pythonValue(output)})`]
    : [`${prompt ? "mask" : "labels"} = `, ".labels"];
  const taking = decisions.map(({ dispute, input }) => `.take(${dispute}, ${input})`).join("");
  return [
    ...(needsKey ? ["import os"] : []),
    "from segfuse_client import Client",
    "",
    `url = ${pythonValue(url)}`,
    ...(needsKey ? [`key = os.environ["${KEY_VARIABLE}"]`] : []),
    `${result}Client(${needsKey ? "url, key=key" : "url"}).${verb}(`,
    `    ${pythonValue(input)},`,
    ...Object.entries(keywords).map(keyword),
    ...(prompt ? [").select(", ...given(prompt).map(keyword), ")"] : [`)${taking}${getting}`]),
  ].join("\n");
}
