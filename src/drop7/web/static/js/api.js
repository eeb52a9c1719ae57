// HTTP requests to the server. Aborting a request's signal cancels its search.

import { sleep } from "./async.js";
import { waitForPointerRelease } from "./input.js";
import { RequestError, toggleNotice } from "./notices.js";

const STATUS_POLL_MS = 500;
const RETRY_MS = 1000;

let pendingCount = 0;
let retryingCount = 0;

export const isOffline = () => retryingCount > 0;

export const formatQuery = (path, params) => `${path}?${new URLSearchParams(params)}`;

export const getJson = (path, signal) => sendJson("GET", path, undefined, signal);

export const postJson = (path, body, signal) => sendJson("POST", path, body, signal);

/** Send `body` (JSON data or a Blob) to /api/`path`, and return the decoded response. Throws RequestError. */
export const sendJson = (method, path, body, signal) =>
  sendRequest(method, path, body, signal, (response) => response.json());

/** POST to an endpoint that responds in JSON Lines: any number of `progress` lines, then `result` or `error`. */
export const streamJson = (path, body, signal, onProgress) =>
  sendRequest("POST", path, body, signal, async (response) => {
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let [partialLine, message] = ["", {}];
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      const lines = (partialLine + chunk.value).split("\n");
      partialLine = lines.pop();
      if (lines.length) message = JSON.parse(lines.at(-1));
      if (message.progress) onProgress(message.progress);
    }
    if (!message.result) throw new RequestError(message.error ?? "the search ended without a result");
    return message.result;
  });

async function sendRequest(method, path, body, signal, readBody) {
  const isJson = body !== undefined && !(body instanceof Blob);
  const content = isJson ? { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } } : { body };
  pendingCount += 1;
  try {
    return await retryWhileOffline(signal, async (onConnect) => {
      const response = await fetch(`api/${path}`, { method, signal, ...content });
      onConnect();
      if (response.ok) return await readBody(response);
      const fallback = { error: `the server failed with status ${response.status}; see its terminal` };
      const { error, cells } = await response.json().catch(() => fallback);
      throw new RequestError(error, { status: response.status, cells });
    });
  } finally {
    pendingCount -= 1;
    await waitForPointerRelease();
    signal?.throwIfAborted();
  }
}

/** Repeat `attempt` after each network failure. Every endpoint is idempotent, or checks a revision. */
async function retryWhileOffline(signal, attempt) {
  let isRetrying = false;
  const setRetrying = (value) => {
    retryingCount += value - isRetrying;
    isRetrying = value;
    toggleNotice("offline", isOffline());
  };
  try {
    while (true) {
      try {
        return await attempt(() => setRetrying(false));
      } catch (error) {
        if (!(error instanceof TypeError)) throw error; // fetch reports a network failure as a TypeError
      }
      setRetrying(true);
      await sleep(RETRY_MS, signal);
    }
  } finally {
    setRetrying(false);
  }
}

/** Show the compilation notice whenever a request is pending and the server is compiling. */
export async function pollCompilerStatus() {
  while (true) {
    await sleep(STATUS_POLL_MS);
    const request = pendingCount && !isOffline() && fetch("api/status").then((response) => response.json());
    const status = request && (await request.catch(() => null));
    toggleNotice("compiling", Boolean(pendingCount && status?.compiling));
  }
}
