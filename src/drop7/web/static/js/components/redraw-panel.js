// How often each column is chosen on freshly sampled scenarios. Counts are kept by position, so settings can be compared.

import { streamJson } from "../api.js";
import { createLatestSignal } from "../async.js";
import { createButton, createColumnHeaderRow, createNote, createRow, h, setChildren } from "../dom.js";
import { loadItem, saveItem } from "../storage.js";

const MAX_STORED_RESULTS = 100;

export class RedrawPanel {
  /** `getSpec()` returns the policy to redraw. Results are stored under `storageKey`, newest first. */
  constructor({ setup, signal, storageKey, getSpec }) {
    Object.assign(this, {
      storageKey,
      getSpec,
      redrawCount: setup.redraw_count,
      renewSignal: createLatestSignal(signal),
    });
    this.body = h("tbody");
    this.table = h("table.by-column.redraws", { hidden: true }, h("thead", createColumnHeaderRow()), this.body);
    this.button = createButton(`Redraw ${this.redrawCount} times`, () => this.redraw(), { class: "primary" });
    this.element = h(
      "div.stack",
      createRow(this.button, createNote("Does the choice hold on other samples?")),
      this.table,
    );
  }

  /** Show the stored counts of `position`, which may be null. */
  showPosition(position) {
    this.position = position;
    this.renewSignal();
    const results = (loadItem(this.storageKey) ?? []).filter((result) => result.position === position);
    setChildren(
      this.body,
      results.map((result) => h("tr", { "aria-busy": "false" }, this.createCells(result))),
    );
    this.table.hidden = !results.length;
    this.button.disabled = !position;
  }

  createCells({ policy, counts }) {
    const createCell = (count) =>
      h(
        "td",
        { class: count === Math.max(...counts) && "chosen" },
        h("i.bar", { "--fraction": count / this.redrawCount }),
        count,
      );
    return [h("th", { scope: "row" }, policy), counts.map(createCell)];
  }

  async redraw() {
    const request = { position: this.position, policy: this.getSpec(), analysis: true };
    const row = h("tr", { "aria-busy": "true" });
    const showCounts = (result) => {
      setChildren(row, this.createCells(result));
      this.table.hidden = false;
    };
    this.body.prepend(row);
    try {
      const result = await streamJson("redraw", request, this.renewSignal(), showCounts);
      const results = [{ ...result, position: request.position }, ...(loadItem(this.storageKey) ?? [])];
      saveItem(this.storageKey, results.slice(0, MAX_STORED_RESULTS));
      showCounts(result);
      row.ariaBusy = false;
    } catch (error) {
      row.remove();
      throw error;
    }
  }
}
