// Follow: enter a game that is played elsewhere, move by move, with advice.
//
// The library entry's `view_state` holds the move in progress, so that a reload resumes it:
//   move        {disc}, and then {disc, column, reveals}
//   correction  {corrected_board, corrected_rise, game_over}, while the player edits the move's result
//   replaces    true if that move is the game's last one, and not a new one

import { postJson } from "../api.js";
import { Board } from "../board/board.js";
import { createDisc, createThumbnail, describeCell, getDiscName } from "../board/disc.js";
import { AdvicePanel } from "../components/advice-panel.js";
import { createNumberOptions, PositionEditor } from "../components/position-editor.js";
import {
  createButton,
  createCard,
  createField,
  createHiddenText,
  createLayout,
  createNote,
  createRange,
  createRow,
  createSelect,
  h,
  setChildren,
} from "../dom.js";
import { formatCount } from "../format.js";
import { bindKeys, createDigitActions } from "../input.js";
import { createGameButtons } from "../library/files.js";
import { GameSession } from "../library/session.js";
import { createLink, createPositionLinks } from "../links.js";
import { getErrorMessage } from "../notices.js";
import { saveItem } from "../storage.js";

const OPENING_DRAFT_KEY = "follow-draft";
const ANIMATION_SPEED = 1.5;

export function createFollowView(context) {
  const { setup, params, signal, setParams } = context;
  let promptHandlers = {}; // of the prompt that is displayed; see runHandler
  let isEditingOpening = false;
  const session = new GameSession("followed", context, () => isEditingOpening || showStep());
  const board = new Board(signal, (column) => enterNumber(column + 1));
  const advice = new AdvicePanel(board, signal);
  const editor = new PositionEditor(board, { setup, signal, storageKey: OPENING_DRAFT_KEY, hasNextDisc: false });
  const { painter } = editor;
  const paintOpening = painter.onPaint;
  const [prompt, links, scoreNote] = [h("div.stack.prompt", { tabindex: -1 }), createRow(), createNote()];

  function enqueue(action) {
    board.stopAnimation();
    return session.enqueue(action);
  }

  // Earlier input may replace the prompt before a queued action runs. So an action that depends on its prompt is looked
  // up by name when its turn comes, and is dropped if the new prompt has no such handler.
  const runHandler = (name, ...args) => enqueue(() => promptHandlers[name]?.(...args));
  const enterNumber = (number) => runHandler("onNumber", number);
  const createPromptButton = (label, name, props) => createButton(label, () => runHandler(name), props);
  const createAction = (label, action, props) => createButton(label, () => enqueue(action), props);
  const getPending = () => session.state.entry.view_state ?? {};
  const removeLastMove = (game) => ({ ...game, followed: game.followed.slice(0, -1) });
  const getGameBeforeMove = () => (getPending().replaces ? removeLastMove(session.game) : session.game);

  function showPrompt(question, { onPaint, ...handlers }, ...children) {
    promptHandlers = handlers;
    painter.onPaint = onPaint;
    painter.setEnabled(Boolean(onPaint));
    board.element.classList.toggle("grid-only", Boolean(onPaint));
    board.setColumnsEnabled(false);
    setChildren(prompt, h("h2", { "aria-live": "polite" }, question), children);
    board.scrollIntoView();
  }

  function createKeypad(count, createFace, formatLabel) {
    const createKey = (number) =>
      createButton(createFace(number), () => enterNumber(number), { "aria-label": formatLabel(number) });
    return h("div.keypad", createRange(count, 1).map(createKey));
  }

  /** Show a rejected board's message next to the board, and mark its invalid discs. */
  function showBoardError(error) {
    if (error.status !== 400) throw error;
    editor.error.textContent = getErrorMessage(error);
    board.markCells(error.cells, "invalid");
  }

  // The opening

  /** `purpose` is "new" or "correct". Without `position`, the stored draft is shown. */
  async function editOpening(purpose, position) {
    isEditingOpening = true;
    setParams({ ...(session.state && { game: session.state.entry.id }), opening: purpose });
    const isCorrection = purpose === "correct" && session.state;
    const buttons = createRow(
      isCorrection && createPromptButton("Keep the moves", "onKeepMoves", { class: "primary" }),
      createPromptButton(isCorrection ? "Start again" : "Start following", "onStart", {
        class: !isCorrection && "primary",
      }),
      session.state && createAction("Cancel", showStep),
    );
    showPrompt(
      isCorrection ? "Correct the opening" : "Copy the board from your game",
      { onPaint: paintOpening, onKeepMoves: () => submitOpening(true), onStart: () => submitOpening(false) },
      editor.fields,
      buttons,
      editor.textControls,
    );
    advice.clear("Follow a game from any point. Advice appears here once you have entered a disc.");
    setChildren(links, createLink("Earlier games", "library"));
    scoreNote.textContent = "";
    await editor.open(position);
  }

  async function submitOpening(keepsMoves) {
    await editor.validation;
    if (!editor.snapshot) return;
    const { ruleset, board: digits, rise, level } = editor.snapshot;
    const opening = { ruleset, board: digits, rise, level };
    try {
      await (keepsMoves ? session.save({ ...session.game, ...opening }) : session.create({ ...opening, followed: [] }));
    } catch (error) {
      return showBoardError(error);
    }
    saveItem(OPENING_DRAFT_KEY, { ruleset });
    await showStep();
  }

  // The moves

  async function setPending(viewState) {
    await session.save(session.game, { view_state: viewState });
    await showStep();
  }

  /** Add `move` to the game if it is complete. Otherwise keep it pending, and ask for the next revealed number. */
  async function submitMove(move) {
    const game = getGameBeforeMove();
    const result = await postJson("follow", { game, move });
    if (result.missing) return setPending({ move });
    const { last_move: outcome } = await session.save({ ...game, followed: [...game.followed, result.move] });
    advice.invalidate();
    if (!move.corrected_board && session.actionCount === 1) await board.playMove(outcome, ANIMATION_SPEED);
    await showStep();
  }

  /** Undo one input. A finished game keeps its result in the library, so its undo continues in a copy. */
  async function undoInput() {
    if (isEditingOpening) return;
    const { move, correction, replaces } = getPending();
    if (correction) return setPending(replaces ? null : { move });
    if (move?.reveals?.length) return setPending({ move: { ...move, reveals: move.reveals.slice(0, -1) } });
    if (move) return setPending(move.reveals ? { move: { disc: move.disc } } : null);
    const lastMove = session.game.followed.at(-1);
    if (!lastMove) return;
    const args = [removeLastMove(session.game), { view_state: { move: { disc: lastMove.disc } } }];
    await (session.state.snapshot.game_over ? session.create(...args) : session.save(...args));
    await showStep();
  }

  async function showStep() {
    const { entry, snapshot, score_note: note } = session.state;
    const { move, correction } = getPending();
    const isDropped = move?.column !== undefined;
    isEditingOpening = false;
    editor.close();
    setParams({ game: entry.id });
    board.showSnapshot({ ...snapshot, next: isDropped ? null : move?.disc });
    advice.clear(!snapshot.game_over && "Advice appears here once you have entered a disc.");
    scoreNote.textContent = note ?? "";
    setChildren(
      links,
      createGameButtons(entry),
      createAction("Correct the opening", () => editOpening("correct", session.state.opening), { class: "minor" }),
      createAction("Another game", () => editOpening("new"), { class: "minor" }),
    );
    if (!isDropped) return move ? askColumn(snapshot, move) : askDisc(snapshot);
    const { missing, guesses = [], ...clock } = await postJson("follow", { game: getGameBeforeMove(), move }, signal);
    if (correction) return askCorrection(guesses, clock);
    return missing ? askReveal(move, missing, guesses) : submitMove(move);
  }

  function askDisc(snapshot) {
    const lastMove = session.game.followed.at(-1);
    const onCorrectLastMove = () => {
      if (!lastMove) return editOpening("correct", session.state.opening);
      const { disc, column, reveals } = lastMove;
      const correction = {
        corrected_board: snapshot.board,
        corrected_rise: snapshot.rise || null,
        game_over: snapshot.game_over,
      };
      return setPending({ move: { disc, column, reveals }, correction, replaces: true });
    };
    const buttons = createRow(
      createAction("Undo", undoInput, { disabled: !lastMove }),
      createPromptButton("Correct board or clock", "onCorrectLastMove"),
    );
    if (snapshot.game_over)
      return showPrompt("The game is over", { onCorrectLastMove }, h("p", snapshot.ending), buttons);
    const onNumber = (disc) => disc <= snapshot.max_disc && setPending({ move: { disc } });
    showPrompt(
      "Which disc is next?",
      { onNumber, onCorrectLastMove },
      createKeypad(snapshot.max_disc, createDisc, (disc) => `Disc ${getDiscName(disc)}`),
      buttons,
    );
  }

  async function askColumn({ board: text, rise, ruleset, level }, { disc }) {
    const { snapshot } = await postJson("board", { text, next: disc, rise, ruleset, level: level ?? 1 }, signal);
    const onNumber = (number) =>
      snapshot.legal.includes(number - 1) && submitMove({ disc, column: number - 1, reveals: [] });
    const keypad = createKeypad(
      7,
      (number) => h("b", number),
      (number) => `Played column ${number}`,
    );
    showPrompt(
      "Which column did you play?",
      { onNumber },
      keypad,
      createRow(createAction("Undo", undoInput), createPositionLinks(snapshot, "play")),
    );
    board.setColumnsEnabled(true);
    advice.requestAdvice(snapshot.position);
  }

  function askReveal(move, missing, guesses) {
    board.drawDiscs(missing.board);
    board.markCells(missing.popped, "popped");
    board.markCells([missing.cell], "unknown");
    const onNumber = (number) => number <= 7 && submitMove({ ...move, reveals: [...move.reveals, number] });
    showPrompt(
      ["Which number was revealed?", createHiddenText(` In ${describeCell(missing.cell)} from the bottom.`)],
      { onNumber, onMissed: () => setPending({ move, correction: guesses[0] }) },
      createKeypad(7, createDisc, (number) => `Revealed ${number}`),
      createRow(createAction("Undo", undoInput), createPromptButton("Missed it", "onMissed", { class: "primary" })),
    );
  }

  function askCorrection(guesses, { default_rise: defaultRise, max_rise: maxRise }) {
    let { correction } = getPending();
    const updateCorrection = (changes) => {
      correction = { ...correction, ...changes };
      showCorrection();
      enqueue(
        () => getPending().correction && session.save(session.game, { view_state: { ...getPending(), correction } }),
      );
    };
    const clockOptions = createNumberOptions(maxRise, correction.corrected_rise ?? defaultRise, (count) =>
      formatCount(count, "drop"),
    );
    const clockSelect = createSelect(clockOptions, null, (value) =>
      updateCorrection({ corrected_rise: Number(value) }),
    );
    const endedCheckbox = h("input", {
      type: "checkbox",
      onchange: () => updateCorrection({ game_over: endedCheckbox.checked }),
    });
    const showCorrection = () => {
      board.showDraft(correction.corrected_board);
      painter.setDigits(correction.corrected_board);
      editor.error.textContent = "";
      clockSelect.value = correction.corrected_rise ?? defaultRise;
      clockSelect.disabled = endedCheckbox.checked = Boolean(correction.game_over);
    };
    const createGuess = (guess, index) =>
      createButton(createThumbnail(guess.corrected_board), () => updateCorrection(guess), {
        "aria-label": `Guess ${index + 1}`,
      });
    const onConfirm = () => submitMove({ ...getPending().move, ...correction }).catch(showBoardError);
    showPrompt(
      guesses.length > 1 ? "Pick a guess, then paint the rest" : "Make the board match your game",
      { onPaint: (digits) => updateCorrection({ corrected_board: digits }), onConfirm, onCancel: undoInput },
      guesses.length > 1 && h("div.guesses", guesses.map(createGuess)),
      createRow(
        createPromptButton("It matches", "onConfirm", { class: "primary" }),
        createPromptButton("Cancel", "onCancel"),
        createField("Rises after", clockSelect),
      ),
      h("label.checkbox", endedCheckbox, "The game ended with this move"),
      createNote("Give the board and the clock as they are after the move, and after any rise."),
    );
    showCorrection();
  }

  painter.setEnabled(false);
  enqueue(async () => {
    await session.open(params.get("game"));
    if (session.state && !params.has("position") && !params.has("opening")) return showStep();
    return editOpening(params.get("opening") ?? "new", params.get("position"));
  });
  const keyActions = { ...createDigitActions((index) => enterNumber(index + 1), 8), u: () => enqueue(undoInput) };
  bindKeys(signal, keyActions, { isEnabled: () => !isEditingOpening });
  return createLayout({
    board: board.element,
    controls: editor.boardControls,
    cards: [createCard(null, prompt), createCard("Advice", links, scoreNote, advice.element)],
  });
}
