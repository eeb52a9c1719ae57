// Page-level notices: kernels are compiling, the server is unreachable, or a request was rejected.

import { formatSentence } from "./format.js";

/** A rejected request. `status` is the HTTP status code, and `cells` are the indices of any invalid discs. */
export class RequestError extends Error {
  constructor(message, { status, cells = [] } = {}) {
    super(formatSentence(message));
    Object.assign(this, { status, cells });
  }
}

const errorNotice = document.getElementById("error");

/** Show or hide the notice with the id "compiling" or "offline". */
export function toggleNotice(id, isVisible) {
  document.getElementById(id).hidden = !isVisible;
}

export function showError(message) {
  Object.assign(errorNotice, { hidden: false, textContent: message });
}

export function clearError() {
  errorNotice.hidden = true;
}

/** Show each unhandled RequestError until the user's next action, and ignore unhandled aborts. */
export function installErrorHandler() {
  addEventListener("unhandledrejection", (event) => {
    const isRequestError = event.reason instanceof RequestError;
    if (isRequestError) showError(event.reason.message);
    if (isRequestError || event.reason?.name === "AbortError") event.preventDefault();
  });
  for (const type of ["pointerdown", "keydown"]) addEventListener(type, clearError);
}

/** Return the message of a RequestError, for a view to show inline. Any other error is rethrown. */
export function getErrorMessage(error) {
  if (!(error instanceof RequestError)) throw error;
  return error.message;
}
