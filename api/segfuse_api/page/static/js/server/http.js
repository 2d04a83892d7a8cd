// Requests to the API, by paths that work under any prefix.
// All carry the key, which an <img> or an EventSource could not.

import { askForKey, currentKey } from "./key.js";

/** A refusal, in the server's words. Its status is 0 if the server did not answer. */
export class Problem extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }

  get mayPass() {
    return [0, 429, 502, 503, 504].includes(this.status);
  }
}

const RETRY_MILLISECONDS = 1000;
const BEING_DRAWN = "ask again, and it will be kept";
const UNREACHABLE = "The server does not answer. Check that it is running, and try again.";
const UNSENT =
  "The upload failed: the server does not answer, or a file is a folder or has changed.";

function unlessAborted(error) {
  throw error.name === "AbortError" ? error : new Problem(UNREACHABLE, 0);
}

async function authorised(send) {
  for (;;) {
    const key = currentKey();
    const response = await send(key ? { Authorization: `Bearer ${key}` } : {});
    if (response.ok) return response;
    if (response.status === 401) {
      if (key !== currentKey()) continue;
      if (await askForKey(key ? "The server does not accept that key." : "")) continue;
      throw new Problem("This server needs a key: give it under Key, at the top.", 401);
    }
    const { detail } = await response.json().catch(() => ({})); // a proxy may answer in HTML
    throw new Problem(
      detail || `The server answered with status ${response.status}.`,
      response.status,
    );
  }
}

/** It outwaits the worker that draws a costly file. */
export async function request(path, init) {
  const send = (key) =>
    fetch(path, { ...init, headers: { ...init?.headers, ...key } }).catch(unlessAborted);
  for (;;) {
    try {
      return await authorised(send);
    } catch (error) {
      if (error.status !== 503 || !error.message.includes(BEING_DRAWN)) throw error;
      await pause();
    }
  }
}

export const pause = () => new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));

export const getJson = async (path, signal) =>
  (await request(path, { signal })).json().catch(unlessAborted);

export const getBitmap = async (path, signal) =>
  createImageBitmap(await (await request(path, { signal })).blob().catch(unlessAborted));

export function postJson(path, body, signal) {
  const headers = { "Content-Type": "application/json" };
  return request(path, { method: "POST", body: JSON.stringify(body), headers, signal });
}

export const post = async (path) => (await request(path, { method: "POST" })).json();

/**
 * Post a form, telling the share that has been sent, which fetch cannot.
 * Once all is sent the signal has no effect: a job may exist by then, and its id must be learnt.
 */
export async function upload(path, form, onSent, signal) {
  const send = (headers) =>
    new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const exchange = new XMLHttpRequest();
      const abort = () => exchange.abort();
      exchange.open("POST", path);
      for (const header of Object.entries(headers)) exchange.setRequestHeader(...header);
      signal.addEventListener("abort", abort);
      exchange.upload.onprogress = ({ loaded, total }) => onSent(loaded / total);
      exchange.upload.onload = () => signal.removeEventListener("abort", abort);
      exchange.onload = () => resolve(new Response(exchange.response, { status: exchange.status }));
      exchange.onabort = () => reject(signal.reason);
      exchange.onerror = () => reject(new Problem(UNSENT, 0));
      exchange.send(form);
    });
  return (await authorised(send)).json();
}
