// Watch: a policy plays, and shows its values before each move.

import { postJson } from "../api.js";
import { createLatestSignal, sleep } from "../async.js";
import { Board } from "../board/board.js";
import { ModePicker } from "../components/mode-picker.js";
import { createPlanTable } from "../components/plan-table.js";
import { PolicyPicker } from "../components/policy-picker.js";
import { createMissingValueNotes, createRanking, createUnitNote } from "../components/ranking.js";
import { SearchPanel } from "../components/search-panel.js";
import { createTapeTable } from "../components/tape-table.js";
import {
  createButton,
  createCard,
  createError,
  createField,
  createLayout,
  createRow,
  createSelect,
  h,
  setChildren,
} from "../dom.js";
import { formatNumber, formatResult } from "../format.js";
import { bindKeys } from "../input.js";
import { createGameButtons } from "../library/files.js";
import { GameSession, waitForSaves } from "../library/session.js";
import { createPositionLinks } from "../links.js";
import { getErrorMessage, showError } from "../notices.js";
import { loadItem, saveItem } from "../storage.js";

const SPEEDS = [
  [0.5, "Slow"],
  [1, "Normal"],
  [2, "Fast"],
  [5, "Faster"],
  [Infinity, "No animation"],
];
const DECISION_DISPLAY_MS = 450;
const FIRST_GAME = { seed: 42 };

function renderDecision(decision) {
  const heading = h(
    "p",
    h("strong", `Column ${decision.column + 1}`),
    h("span.muted", `, after ${formatNumber(decision.ms, 1)} ms`),
  );
  const { plans_details: plans, tapes_details: tapes } = decision;
  const table = plans
    ? createPlanTable(plans)
    : tapes
      ? createTapeTable(tapes, decision.column)
      : createRanking(decision);
  return [heading, table, createMissingValueNotes(decision), createUnitNote(decision)];
}

export function createWatchView(context) {
  const { setup, params, signal } = context;
  let remainingMoves = 0; // Infinity while playing
  let isRunning = false;
  const renewSignal = createLatestSignal(signal);
  const session = new GameSession("watched", context, () => {
    setRemainingMoves(0);
    showGame();
  });
  const board = new Board(signal);
  const panel = new SearchPanel(signal);
  const policyPicker = new PolicyPicker({
    setup,
    storageKey: "watched",
    defaultName: setup.default_policy,
    onChange: changePolicy,
  });
  const modePicker = new ModePicker(context, () => startGame(() => modePicker.getGame()));
  const speedSelect = createSelect(SPEEDS, loadItem("speed") ?? 1, (value) => saveItem("speed", value));
  const togglePlaying = () => setRemainingMoves(remainingMoves === Infinity ? 0 : Infinity);
  const stepOnce = () => setRemainingMoves(remainingMoves === Infinity ? 0 : remainingMoves + 1);
  const playButton = createButton("Play", togglePlaying, { class: ["primary", "fixed-width"] });
  const stepButton = createButton("Step", stepOnce);
  const newSeedButton = createButton("New seed", () => restartGame({ seed: null }));
  const ending = h("p.ending", { role: "status" });
  const links = createRow();

  /** A finished game stays on the board: only Restart, New seed or other rules replace it. */
  function setRemainingMoves(count) {
    remainingMoves = session.state?.snapshot.ending ? 0 : count;
    playButton.textContent = remainingMoves === Infinity ? "Pause" : "Play";
    if (remainingMoves && !isRunning) runPolicy();
  }

  function startGame(getGame) {
    return session.enqueue(async () => {
      const game = getGame();
      renewSignal();
      try {
        await session.create(game, getFields(null));
      } finally {
        runPolicy();
      }
      showGame();
    });
  }

  const getFields = (player) => ({ player, view_state: { policy: policyPicker.state } });

  function changePolicy() {
    session.enqueue(() => session.state && session.save(session.game, getFields(session.state.entry.player)));
    return runPolicy();
  }

  function restartGame(changes) {
    playButton.focus({ preventScroll: true }); // so that Space plays, instead of restarting again
    return startGame(() => ({ ...session.game, columns: [], ...changes }));
  }

  function showGame() {
    const { entry, snapshot } = session.state;
    policyPicker.restore(entry.view_state?.policy);
    modePicker.showGame(entry.game, snapshot);
    modePicker.seedInput.value = entry.game.seed ?? "";
    newSeedButton.hidden = entry.game.seed === null;
    runPolicy();
  }

  /** Decide, and then play and decide again while `remainingMoves` is positive. A later call aborts this one. */
  async function runPolicy() {
    const runSignal = renewSignal();
    isRunning = true;
    await waitForSaves();
    if (runSignal.aborted) return;
    try {
      for (let decision = await requestDecision(runSignal); decision && remainingMoves;) {
        if (remainingMoves === Infinity) await sleep(DECISION_DISPLAY_MS / speedSelect.value, runSignal);
        runSignal.throwIfAborted();
        if (!remainingMoves) break;
        await playColumn(decision, runSignal);
        decision = await requestDecision(runSignal);
      }
    } catch (error) {
      const message = getErrorMessage(error);
      if (runSignal.aborted) return showError(message); // a conflict: the newer revision is being shown
      setChildren(panel.element, createError(message));
    }
    panel.element.ariaBusy = false;
    isRunning = false;
    setRemainingMoves(0);
  }

  async function requestDecision(runSignal) {
    if (!session.state) return null;
    const { entry, snapshot } = session.state;
    board.showSnapshot(snapshot);
    board.showValues(null);
    setChildren(links, createPositionLinks(snapshot), createGameButtons(entry));
    ending.textContent = snapshot.ending ? `${snapshot.ending} ${formatResult(snapshot)}.` : "";
    for (const button of [playButton, stepButton]) button.ariaDisabled = !snapshot.position;
    if (!snapshot.position) return panel.clear("This game is in the library. Restart plays it again from the start.");
    panel.invalidate();
    const decision = await postJson("decide", { position: snapshot.position, policy: policyPicker.spec }, runSignal);
    board.showValues(decision);
    board.aimAtColumn(decision.column);
    setChildren(panel.element, renderDecision(decision));
    panel.element.ariaBusy = false;
    return decision;
  }

  async function playColumn({ column, policy }, runSignal) {
    const state = await session.enqueue(() => {
      runSignal.throwIfAborted();
      const { game, player, moves } = session.state.entry;
      const fields = getFields(!moves || player === policy ? policy : "several policies");
      remainingMoves = Math.max(remainingMoves - 1, 0);
      return session.save({ ...game, columns: [...game.columns, column] }, fields);
    });
    runSignal.throwIfAborted();
    if (state) await board.playMove(state.last_move, Number(speedSelect.value));
    runSignal.throwIfAborted();
  }

  session.enqueue(async () => {
    if (!(await session.open(params.get("game")))) await session.create(FIRST_GAME);
    showGame();
  });
  bindKeys(signal, { " ": togglePlaying, ArrowRight: stepOnce });
  const buttons = createRow(
    playButton,
    stepButton,
    createButton("Restart", () => restartGame({})),
    newSeedButton,
    createField("Speed", speedSelect),
  );
  return createLayout({
    board: board.element,
    controls: ending,
    cards: [
      createCard(null, buttons, modePicker.element, policyPicker.element, links),
      createCard("Its decision", panel.element),
    ],
  });
}
