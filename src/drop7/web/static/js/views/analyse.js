// Analyse: paint or paste a position, and get the value of each column.

import { postJson } from "../api.js";
import { createLatestSignal, sleep } from "../async.js";
import { Board } from "../board/board.js";
import { AdvicePanel } from "../components/advice-panel.js";
import { PolicyPicker } from "../components/policy-picker.js";
import { PositionEditor } from "../components/position-editor.js";
import { createCard, createField, createLayout, createNote, createRow, h, setChildren } from "../dom.js";
import { createLink, createPositionLinks, formatHref } from "../links.js";
import { loadItem } from "../storage.js";

const RESULT_DISPLAY_MS = 900;

export function createAnalyseView({ setup, params, signal, setParams }) {
  let picker;
  const renewTrialSignal = createLatestSignal(signal);
  const board = new Board(signal);
  const advice = new AdvicePanel(board, signal, tryColumn);
  const editor = new PositionEditor(board, {
    setup,
    signal,
    storageKey: "analyse-draft",
    onInput: clearResults,
    onResult: showResults,
  });
  const linkInput = h("input", { readonly: true, onfocus: () => linkInput.select() });
  const [links, pickerSlot] = [createRow(), h("div")];

  function clearResults() {
    renewTrialSignal();
    board.stopAnimation();
    advice.invalidate();
    linkInput.value = "";
  }

  function showResults(snapshot) {
    const position = snapshot?.position;
    setParams(position ? { position } : {}); // without a position, a reload restores the editor's draft
    setChildren(
      links,
      snapshot && [createPositionLinks(snapshot, "analyse"), createLink("Follow from here", "follow", { position })],
    );
    if (!snapshot) return advice.clear("There are no values until the position is valid.");
    linkInput.value = new URL(formatHref("analyse", { position }), location.href);
    const storageKey = `analyst-${snapshot.mode}`;
    if (picker?.storageKey !== storageKey) {
      const isOffered = ({ modes }) => modes.includes(snapshot.mode);
      picker = new PolicyPicker({
        setup,
        storageKey,
        defaultName: setup.default_policy,
        isOffered,
        onChange: () => showResults(editor.snapshot),
      });
      setChildren(pickerSlot, picker.element);
    }
    advice.requestAdvice(position, picker.spec);
  }

  /** Animate one sampled outcome of `column`, and then show the position again. */
  async function tryColumn(column) {
    const { snapshot } = editor;
    const trialSignal = renewTrialSignal();
    const { moves, snapshots } = await postJson("try", { position: snapshot.position, column }, trialSignal);
    board.scrollIntoView();
    board.showSnapshot(snapshot);
    if (!(await board.playMove(moves[0]))) return;
    board.showSnapshot({ ...snapshots[1], score: undefined });
    await sleep(RESULT_DISPLAY_MS, trialSignal);
    if (!trialSignal.aborted) board.showSnapshot(snapshot);
  }

  editor.open(params.get("position"), loadItem("analyse")); // "analyse" is the position that 0.1.0 stored
  return createLayout({
    board: board.element,
    controls: editor.boardControls,
    cards: [
      createCard(null, editor.fields, editor.textControls),
      createCard("Each column", advice.element, createNote("Press a column's number to see the move."), pickerSlot),
      createCard(null, createField("Link to this position", linkInput), links),
    ],
  });
}
