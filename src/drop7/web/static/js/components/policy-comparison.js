// Several policies' values for one position.

import { postJson } from "../api.js";
import { createLatestSignal } from "../async.js";
import { createButton, createColumnHeaderRow, createDatalist, createNote, createRow, h, setChildren } from "../dom.js";
import { formatColumnValues } from "../format.js";
import { getErrorMessage } from "../notices.js";
import { loadItem, saveItem } from "../storage.js";
import { createMissingValueNotes } from "./ranking.js";

const DEFAULT_SPECS = ["best", "fast", "expectimax", "open-loop-beam", "rollout", "one-move"];
const MAX_CONCURRENT_REQUESTS = 2; // a browser opens six connections at most, and the other panels need three

export class PolicyComparison {
  constructor({ setup, signal }) {
    this.specs = loadItem("compared") ?? DEFAULT_SPECS;
    this.renewSignal = createLatestSignal(signal);
    this.table = h("table.by-column.comparison");
    const input = h("input", {
      list: "policy-names",
      "aria-label": "Another policy",
      placeholder: "open-loop:depth=5",
      required: true,
      autocapitalize: "off",
    });
    const addSpec = (event) => {
      event.preventDefault();
      this.setSpecs([...this.specs, input.value.trim()]);
      input.value = "";
    };
    const datalist = createDatalist(
      "policy-names",
      setup.policies.map(({ name }) => name),
    );
    this.element = h(
      "div.stack",
      { tabindex: -1 },
      this.table,
      createNote("Compare along a row: each policy has its own scale. The green cell is its choice."),
      h("form", { onsubmit: addSpec }, createRow(input, datalist, h("button", "Add policy"))),
    );
  }

  setSpecs(specs) {
    this.specs = [...new Set(specs)];
    saveItem("compared", this.specs);
    this.showPosition(this.position);
  }

  /** Cancel the requests and hide the values, until the next `showPosition`. */
  invalidate() {
    this.renewSignal();
    this.table.ariaBusy = true;
  }

  /** With a null `position`, show the policies without values. */
  showPosition(position) {
    this.position = position;
    this.table.ariaBusy = false;
    const signal = this.renewSignal();
    const placeholder = position ? "thinking…" : "no position";
    const jobs = this.specs.map((spec) => ({
      spec,
      body: h("tbody", h("tr", this.createHeading(spec), h("td.muted", { colspan: 7 }, placeholder))),
    }));
    setChildren(
      this.table,
      h("thead", createColumnHeaderRow()),
      jobs.map(({ body }) => body),
    );
    const runJobs = async () => {
      while (jobs.length && position) await this.requestValues(jobs.shift(), signal);
    };
    for (let index = 0; index < MAX_CONCURRENT_REQUESTS; index += 1) runJobs();
  }

  async requestValues({ spec, body }, signal) {
    try {
      const decision = await postJson("decide", { position: this.position, policy: spec, analysis: true }, signal);
      const shades = formatColumnValues({ ...decision, unit: { ...decision.unit, is_absolute: false } });
      const createCell = (value, column) => {
        const isChosen = column === decision.column;
        const title = value?.text ?? decision.missing_reasons[column];
        const props = { class: isChosen && "picked", "--fraction": value?.fraction ?? 0, title };
        return h("td", h("span.heat", props, value?.shortText ?? (isChosen ? "plays" : "–")));
      };
      const notes = [createSpecNote(decision), createMissingValueNotes(decision)].flat().filter(Boolean);
      setChildren(
        body,
        h("tr", this.createHeading(spec, decision.unit.label.toLowerCase()), shades.map(createCell)),
        notes.length > 0 && h("tr", h("td.notes", { colspan: 8 }, notes)),
      );
    } catch (error) {
      setChildren(body, h("tr", this.createHeading(spec), h("td.error", { colspan: 7 }, getErrorMessage(error))));
    }
  }

  createHeading(spec, unitLabel) {
    const removeSpec = () => {
      this.element.focus({ preventScroll: true });
      this.setSpecs(this.specs.filter((other) => other !== spec));
    };
    const label = h("span", spec, h("small", unitLabel ?? "\u00a0"));
    return h(
      "th",
      { scope: "row" },
      h("div.policy-label", label, createButton("×", removeSpec, { "aria-label": `Remove ${spec}` })),
    );
  }
}

/** Return a note with the full spec that was searched, if analysis changed any setting of the requested one. */
export const createSpecNote = ({ policy, analysis_policy: analysisPolicy }) =>
  analysisPolicy !== policy && createNote(`Searched as ${analysisPolicy}, as in drop7 analyze.`);
