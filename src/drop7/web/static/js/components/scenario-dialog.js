// A modal dialog that plays one sampled scenario of a plan or a rollout, and lists the terms of its value.

import { Board } from "../board/board.js";
import { createButton, createField, createNote, createSelect, h } from "../dom.js";
import { formatNumber, formatSigned } from "../format.js";
import { ReplayControls } from "./replay-controls.js";
import { SearchPanel } from "./search-panel.js";

/**
 * `request` is {position, policy, columns}. `values` has an [index, value] pair for each scenario, `noun` is "Tape" or
 * "Scenario", and `index` is the one to play first. Closing the dialog stops its request and its animation.
 */
export function openScenarioDialog({ title, noun, request, values, index }, viewSignal) {
  const controller = new AbortController();
  const { signal } = controller;
  const closeDialog = () => {
    controller.abort();
    dialog.remove();
  };
  const dialog = h("dialog", { "aria-label": title, onclose: closeDialog });
  const board = new Board(signal);
  board.element.classList.add("without-values");
  const replay = new ReplayControls(board, signal, { scope: dialog });
  const panel = new SearchPanel(signal);

  function renderScenario({ timeline, terms, total, ending }) {
    replay.load(timeline);
    replay.play(Infinity);
    const createTermRow = (label, text, props) => h("tr", props ?? {}, h("th", { scope: "row" }, label), h("td", text));
    const rows = terms.map(({ label, value }) => createTermRow(label, formatSigned(value)));
    return [
      h("table.terms", h("tbody", rows, createTermRow("Value", formatNumber(total), { class: "chosen" }))),
      createNote(ending),
    ];
  }

  function loadScenario(scenarioIndex) {
    replay.pause();
    return panel.request("scenario", { ...request, index: Number(scenarioIndex) }, renderScenario);
  }

  const options = values.map(([optionIndex, value]) => [optionIndex, `${optionIndex + 1}: ${formatNumber(value)}`]);
  const closeButton = createButton("Close", () => dialog.close(), { class: "minor" });
  dialog.append(
    h("div.dialog-header", h("h2", title), closeButton),
    board.element,
    h("div.stack", replay.element, createField(noun, createSelect(options, index, loadScenario)), panel.element),
  );
  viewSignal.addEventListener("abort", closeDialog, { signal });
  document.querySelector("main").append(dialog);
  dialog.showModal();
  return loadScenario(index);
}
