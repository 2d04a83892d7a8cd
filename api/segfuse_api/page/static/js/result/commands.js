// A request as a curl command and as Python. File names are anyone's text, and stay text.

const KEY_VARIABLE = "SEGFUSE_CLIENT_KEY"; // the key itself is never written out

const shellWord = (text) =>
  /^[\w@=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;

/** After `@`, curl gives a meaning to `,` and `;` outside its own quotes, and to `-` anywhere. */
function curlFile(name) {
  if (name === "-") return "./-";
  return /^[\w.-]+$/.test(name) ? name : `"${name.replace(/["\\]/g, "\\$&")}"`;
}

export function curlCommand({ origin, kind, field, names, options, needsKey }) {
  const option = ([name, value]) =>
    `${/^[\w.,-]+$/.test(value) ? "-F" : "--form-string"} ${shellWord(`${name}=${value}`)}`;
  return [
    "curl -H 'Prefer: wait=60'",
    ...(needsKey ? [`-H "Authorization: Bearer $${KEY_VARIABLE}"`] : []),
    ...names.map((name) => `-F ${shellWord(`${field}=@${curlFile(name)}`)}`),
    ...Object.entries(options).map(option),
    shellWord(`${origin}/v1/${kind}s`),
  ].join(" \\\n  ");
}

function pythonValue(value) {
  if (Array.isArray(value)) return `[${value.map(pythonValue).join(", ")}]`;
  if (typeof value === "boolean") return value ? "True" : "False";
  return JSON.stringify(value); // JSON's strings and numbers are Python's too
}

export function pythonCall({ origin, kind, names, options, needsKey }) {
  const [verb, input] = kind === "fusion" ? ["fuse", names] : ["segment", names[0]];
  return [
    ...(needsKey ? ["import os"] : []),
    "from segfuse_client import Client",
    "",
    `url = ${pythonValue(origin)}`,
    ...(needsKey ? [`key = os.environ["${KEY_VARIABLE}"]`] : []),
    `labels = Client(${needsKey ? "url, key=key" : "url"}).${verb}(`,
    `    ${pythonValue(input)},`,
    ...Object.entries(options).map(([name, value]) => `    ${name}=${pythonValue(value)},`),
    ").labels",
  ].join("\n");
}
