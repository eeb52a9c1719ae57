// Setting up a position by painting or pasting. The server parses and validates; no input is changed to make it valid.

import { postJson } from "../api.js";
import { createLatestSignal } from "../async.js";
import { getDiscName } from "../board/disc.js";
import { Painter } from "../board/painter.js";
import {
  createButton,
  createError,
  createField,
  createNote,
  createRange,
  createRow,
  createSelect,
  h,
  setOptions,
} from "../dom.js";
import { formatCount, formatSentence } from "../format.js";
import { getErrorMessage } from "../notices.js";
import { loadItem, saveItem } from "../storage.js";

const DEFAULT_DRAFT = { text: "8888888", next: 4, rise: 5, ruleset: "hardcore", level: 1 };
const EMPTY_BOARD = "0".repeat(49);

/** Return the options 1 to `count` for a <select>, and `value` too if it is out of that range. */
export const createNumberOptions = (count, value, formatLabel) =>
  [...new Set([...createRange(count, 1), value])].map((number) => [number, formatLabel(number)]);

export class PositionEditor {
  /** The current position's snapshot, or null while the input is invalid or not yet validated. */
  snapshot = null;

  /**
   * `onInput()` is called as soon as the input changes, and `onResult(snapshot)` once it is validated, with null
   * if it is invalid. The draft is stored under `storageKey`. Without `hasNextDisc`, that field is left out.
   */
  constructor(board, { setup, signal, storageKey, hasNextDisc = true, onInput, onResult }) {
    Object.assign(this, { board, storageKey, hasNextDisc, onInput, onResult, modes: setup.modes });
    this.renewSignal = createLatestSignal(signal);
    this.painter = new Painter(board, (digits) => this.setBoard(digits));
    const applyField = (name) => (value) => this.validate({ [name]: name === "ruleset" ? value : Number(value) });
    this.discSelect = createSelect([], null, applyField("next"));
    this.clockSelect = createSelect([], null, applyField("rise"));
    this.rulesSelect = createSelect([], null, applyField("ruleset"));
    this.levelInput = h("input", { type: "number", min: 1, oninput: () => applyField("level")(this.levelInput.value) });
    this.levelField = createField("Level", this.levelInput);
    const applyText = () => this.validate({ text: this.textarea.value }, { isTyped: true });
    this.textarea = h("textarea", { rows: 2, spellcheck: "false", autocapitalize: "off", oninput: applyText });
    this.error = createError();
    this.textNote = h("p.note", { role: "status" });

    /** To go directly under the board. */
    this.boardControls = [this.painter.palette, h("div.board-error", this.error, this.painter.gravityButton)];
    this.fields = createRow(
      hasNextDisc && createField("Next disc", this.discSelect),
      createField("Rises after", this.clockSelect),
      createField("Rules", this.rulesSelect),
      this.levelField,
    );
    this.textControls = h(
      "div.stack",
      createRow(
        createButton("One gray row", () => this.setBoard("8888888"), { class: "minor" }),
        createButton("Empty board", () => this.setBoard(EMPTY_BOARD), { class: "minor" }),
      ),
      createField("Board as text", this.textarea),
      this.textNote,
      createNote(
        "Paint with the discs by the board, or paste rows from the top: 0 or . is empty, 8 is gray and 9 is cracked.",
      ),
    );
  }

  /** Whether the text has a syntax error or a note, so that it should be visible. */
  get hasTextMessage() {
    return this.textarea.ariaInvalid === "true" || this.textNote.textContent !== "";
  }

  /** Show `text`, a position or a bare board. Without it, show the stored draft, or else `defaultText`. */
  open(text, defaultText) {
    const storedDraft = loadItem(this.storageKey);
    this.draft = { ...DEFAULT_DRAFT, ...storedDraft };
    const newText = text ?? (storedDraft ? null : defaultText);
    this.textarea.value = newText ?? this.draft.text;
    return newText ? this.validate({ text: newText }, { isTyped: true }) : this.validate({});
  }

  /** Cancel any validation, so that it does not draw on the board. */
  close() {
    this.renewSignal();
    this.error.textContent = "";
    this.painter.gravityButton.hidden = true;
  }

  setBoard(text) {
    this.textarea.value = text;
    return this.validate({ text });
  }

  /** Apply `changes` to the draft and validate it. `this.validation` settles when the server has responded. */
  validate(changes, { isTyped = false } = {}) {
    Object.assign(this.draft, changes);
    saveItem(this.storageKey, this.draft);
    this.snapshot = null;
    this.onInput?.();
    this.validation = this.#requestValidation(isTyped);
    return this.validation;
  }

  async #requestValidation(isTyped) {
    // Fields in the text, such as `rise=3`, override the form's only at the moment when they are typed.
    const body = { ...this.draft, next: this.hasNextDisc ? this.draft.next : null, prefers_text: isTyped };
    const result = await postJson("board", body, this.renewSignal()).catch((error) => ({
      error: getErrorMessage(error),
    }));
    const { fields, limits, board, snapshot = null, error, cells = [] } = result;
    Object.assign(this.draft, fields);
    if (board && !isTyped) this.textarea.value = this.draft.text = result.board_text;
    saveItem(this.storageKey, this.draft);
    if (limits) this.#showFields(limits);

    this.painter.setDigits(board ?? EMPTY_BOARD);
    if (snapshot) this.board.showSnapshot(this.hasNextDisc ? snapshot : { ...snapshot, next: null });
    else this.board.showDraft(this.painter.digits);
    this.board.markCells(cells, "invalid");
    this.error.textContent = error ? formatSentence(error) : "";
    this.textarea.ariaInvalid = !board;
    this.textNote.textContent =
      isTyped && result.is_bare_board ? "The text gives only a board, so the fields above are unchanged." : "";
    this.snapshot = snapshot;
    this.onResult?.(snapshot);
  }

  #showFields({ max_disc: maxDisc, drops, has_levels: hasLevels, mode_label: modeLabel }) {
    const { next, rise, ruleset, level } = this.draft;
    setOptions(
      this.discSelect,
      createNumberOptions(maxDisc, next, (digit) => (digit === 8 ? getDiscName(digit) : digit)),
      next,
    );
    setOptions(
      this.clockSelect,
      createNumberOptions(drops, rise, (count) => formatCount(count, "drop")),
      rise,
    );
    const modeLabels = new Map([
      ...this.modes.map(({ mode, mode_label: label }) => [mode, label]),
      [ruleset, modeLabel],
    ]);
    setOptions(this.rulesSelect, [...modeLabels], ruleset);
    if (Number(this.levelInput.value) !== level) this.levelInput.value = level;
    this.levelField.hidden = !hasLevels;
  }
}
