// Play: by mouse, touch or the keys 1-7, with hints and undo.

import { postJson } from "../api.js";
import { Board } from "../board/board.js";
import { AdvicePanel } from "../components/advice-panel.js";
import { ModePicker } from "../components/mode-picker.js";
import { createButton, createCard, createLayout, createNote, createRow, h, setChildren } from "../dom.js";
import { formatResult } from "../format.js";
import { bindKeys, createDigitActions } from "../input.js";
import { createGameButtons } from "../library/files.js";
import { GameSession } from "../library/session.js";
import { createLink, createPositionLinks } from "../links.js";
import { getErrorMessage, showError } from "../notices.js";
import { loadItem, saveItem } from "../storage.js";

export function createPlayView(context) {
  const { params, signal } = context;
  const session = new GameSession("played", context, showGame);
  const board = new Board(signal, dropDisc);
  const advice = new AdvicePanel(board, signal);
  const modePicker = new ModePicker(context);
  const autoHint = h("input", {
    type: "checkbox",
    checked: loadItem("hints"),
    onchange: () => enqueue(toggleAutoHint),
  });
  const ending = h("p.ending", { role: "status" });
  const [links, gameNote, rules] = [createRow(), createNote(), h("ul.rules")];

  /** Every action stops the animation of the one before it. */
  function enqueue(action) {
    board.stopAnimation();
    return session.enqueue(action);
  }

  function dropDisc(column) {
    return enqueue(async () => {
      const { position, legal } = session.state?.snapshot ?? {};
      if (!position || !legal.includes(column)) return;
      const { last_move: move } = await session.save({ ...session.game, columns: [...session.game.columns, column] });
      if (autoHint.checked) advice.invalidate();
      else advice.clear();
      if (session.actionCount === 1) await board.playMove(move);
      showPosition();
    });
  }

  /** A finished game keeps its result in the library, so its undo continues in a copy. */
  async function undoMove() {
    if (!session.state || !session.game.columns.length) return;
    const game = { ...session.game, columns: session.game.columns.slice(0, -1) };
    await (session.state.snapshot.ending ? session.create(game) : session.save(game));
    showPosition();
  }

  function showHint() {
    const position = session.state?.snapshot.position;
    if (position) advice.requestAdvice(position);
  }

  function toggleAutoHint() {
    saveItem("hints", autoHint.checked);
    if (session.state) showPosition();
  }

  function showPosition() {
    const { entry, snapshot } = session.state;
    board.showSnapshot(snapshot);
    board.setColumnsEnabled(Boolean(snapshot.position));
    ending.textContent = snapshot.ending ? `${snapshot.ending} ${formatResult(snapshot)}.` : "";
    setChildren(links, createPositionLinks(snapshot, "play"), createGameButtons(entry));
    gameNote.textContent = `This game: ${entry.name}, ${entry.mode_label}${entry.game.seed === null ? "" : `, seed ${entry.game.seed}`}.`;
    if (!snapshot.position) advice.clear();
    else if (autoHint.checked) showHint();
    else advice.clear("Press a column, or a key from 1 to 7. H gives a hint, and U takes a move back.");
  }

  function showGame() {
    modePicker.showGame(session.game, session.state.snapshot);
    setChildren(
      rules,
      session.state.rules.map((text) => h("li", text)),
    );
    showPosition();
  }

  function startNewGame(event) {
    event.preventDefault();
    document.activeElement.blur(); // so that the keys 1-7 play, instead of typing into a field
    return enqueue(async () => {
      await session.create(modePicker.getGame());
      showGame();
      board.scrollIntoView();
    });
  }

  async function openInitialGame() {
    try {
      if (params.has("position"))
        await session.create(await postJson("game/from", { position: params.get("position") }, signal));
    } catch (error) {
      showError(getErrorMessage(error));
    }
    if (!session.state && !(await session.open(params.get("game")))) await session.create({});
    showGame();
  }

  enqueue(openInitialGame);
  const [hint, undo] = [() => enqueue(showHint), () => enqueue(undoMove)];
  bindKeys(signal, { ...createDigitActions(dropDisc), h: hint, u: undo });
  const actions = createRow(
    createButton("Hint", hint, { class: "primary" }),
    createButton("Undo", undo),
    h("label.checkbox", autoHint, "Hint at every move"),
  );
  const newGameButtons = createRow(h("button", "New game"), createLink("Earlier games", "library"));
  return createLayout({
    board: board.element,
    controls: ending,
    cards: [
      createCard(null, actions, links, advice.element),
      createCard(
        "Another game",
        h("form.stack", { onsubmit: startNewGame }, modePicker.element, newGameButtons),
        gameNote,
      ),
      createCard("How to play", rules, createRow(createLink("Animated examples", "home"))),
    ],
  });
}
