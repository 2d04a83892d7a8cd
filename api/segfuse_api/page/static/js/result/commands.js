// A request as a curl command and as Python. File names are anyone's text, and stay text.

const KEY_VARIABLE = "SEGFUSE_CLIENT_KEY"; // the key itself is never written out

const shellWord = (text) =>
  /^[\w@=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;

/** After `@`, curl gives a meaning to `,` and `;` outside its own quotes, and to `-` anywhere. */
function curlFile(name) {
  if (name === "-") return "./-";
  return /^[\w.-]+$/.test(name) ? name : `"${name.replace(/["\\]/g, "\\$&")}"`;
}

/** It saves the file `output`, or with a `prompt` that object's mask. */
export function curlCommand({ url, kind, inputs, options, output, prompt, needsKey }) {
  const option = ([name, value]) =>
    `${/^[\w.,-]+$/.test(value) ? "-F" : "--form-string"} ${shellWord(`${name}=${value}`)}`;
  const key = needsKey ? [`-H "Authorization: Bearer $${KEY_VARIABLE}"`] : [];
  const places = ([name, value]) => `${name}=${value.join(name === "box" ? "," : ";")}`;
  const file = prompt ? "mask.png" : output;
  const submit = [
    "job=$(curl -fsS",
    "-H 'Prefer: wait=60'",
    ...key,
    ...inputs.map(({ field, name }) => `-F ${shellWord(`${field}=@${curlFile(name)}`)}`),
    ...Object.entries(options).map(option),
    `"$api/${kind}s" | jq -r .id)`,
  ];
  const save = [
    `curl -fsS -o ${file}`,
    ...key,
    ...given(prompt).map((part) => `-d ${shellWord(places(part))}`),
    `"$api/jobs/$job/${file}"`,
  ];
  const api = [`api=${shellWord(`${url}/v1`)}`];
  return [api, submit, save].map((words) => words.join(" \\\n  ")).join("\n");
}

const given = (prompt) => Object.entries(prompt ?? {}).filter(([, value]) => value?.length);

function pythonValue(value) {
  if (Array.isArray(value)) return `[${value.map(pythonValue).join(", ")}]`;
  if (typeof value === "boolean") return value ? "True" : "False";
  return JSON.stringify(value); // JSON's strings and numbers are Python's too
}

export function pythonCall({ url, kind, inputs, options, prompt, needsKey }) {
  const named = (wanted) => inputs.filter(({ field }) => field === wanted).map(({ name }) => name);
  const [image] = named("image");
  const [verb, input] = kind === "fusion" ? ["fuse", named("maps")] : ["segment", image];
  const keywords = kind === "fusion" && image ? { image, ...options } : options;
  const keyword = ([name, value]) => `    ${name}=${pythonValue(value)},`;
  return [
    ...(needsKey ? ["import os"] : []),
    "from segfuse_client import Client",
    "",
    `url = ${pythonValue(url)}`,
    ...(needsKey ? [`key = os.environ["${KEY_VARIABLE}"]`] : []),
    `${prompt ? "mask" : "labels"} = Client(${needsKey ? "url, key=key" : "url"}).${verb}(`,
    `    ${pythonValue(input)},`,
    ...Object.entries(keywords).map(keyword),
    ...(prompt ? [").select(", ...given(prompt).map(keyword), ")"] : [").labels"]),
  ].join("\n");
}
