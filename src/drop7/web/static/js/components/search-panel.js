// A container for the result of a request. Stale content is hidden at once but keeps its size, so nothing moves.

import { postJson } from "../api.js";
import { createLatestSignal } from "../async.js";
import { createError, createNote, h, setChildren } from "../dom.js";
import { getErrorMessage } from "../notices.js";

export class SearchPanel {
  element = h("div.stack.search-panel", { tabindex: -1 });

  constructor(signal) {
    this.renewSignal = createLatestSignal(signal);
  }

  /** Cancel any request, and show `message` instead of a result. */
  clear(message) {
    this.renewSignal();
    this.element.ariaBusy = false;
    setChildren(this.element, message && createNote(message));
  }

  /** Cancel any request and hide the result. Returns the signal for the next request. */
  invalidate() {
    this.element.ariaBusy = true;
    return this.renewSignal();
  }

  /** POST `body` to `path`, and show `render(response)` or the error. */
  async request(path, body, render) {
    try {
      setChildren(this.element, render(await postJson(path, body, this.invalidate())));
    } catch (error) {
      setChildren(this.element, createError(getErrorMessage(error)));
    }
    this.element.ariaBusy = false;
  }
}
