// Choosing what a new game is dealt from: a seeded ruleset, a built-in round, or a Sequence or round file.

import { createError, createField, createFileButton, createRow, createSelect, h } from "../dom.js";
import { uploadFile } from "../library/files.js";
import { getErrorMessage, RequestError } from "../notices.js";

const FILE_OPTION = "file";

export class ModePicker {
  script = null; // {ruleset, script} of the uploaded file

  /** `onChange()` is called when the choice changes to one that a game can start from. */
  constructor({ setup, signal }, onChange) {
    this.rounds = setup.rounds;
    const options = [
      ...setup.modes.filter((mode) => mode.is_seeded).map(({ mode, mode_label: label }) => [mode, label]),
      [FILE_OPTION, "Sequence or round file"],
      ...setup.rounds.map(({ id, name }) => [id, name]),
    ];
    const handleChange = () => {
      this.updateVisibility();
      if (this.select.value !== FILE_OPTION || this.script) onChange?.();
    };
    const loadFile = async ([file]) => {
      try {
        this.script = await uploadFile("script", file, setup, signal);
        this.error.textContent = "";
        handleChange();
      } catch (error) {
        this.error.textContent = getErrorMessage(error);
      }
    };
    this.select = createSelect(options, null, handleChange);
    this.keysInput = h("input", { placeholder: "level_bonus=7000", autocapitalize: "off", onchange: handleChange });
    this.seedInput = h("input", { placeholder: "random", autocapitalize: "off", onchange: handleChange });
    this.seededFields = [createField("Rule keys", this.keysInput), createField("Seed", this.seedInput)];
    this.filename = h("span.note");
    this.fileRow = createRow(createFileButton("Choose a file", loadFile), this.filename);
    this.error = createError();
    this.element = h(
      "div.stack",
      createRow(createField("Rules", this.select), this.seededFields),
      this.fileRow,
      this.error,
    );
    this.updateVisibility();
  }

  get isRound() {
    return this.rounds.some(({ id }) => id === this.select.value);
  }

  get isSeeded() {
    return !this.isRound && this.select.value !== FILE_OPTION;
  }

  updateVisibility() {
    for (const field of this.seededFields) field.hidden = !this.isSeeded;
    this.fileRow.hidden = this.select.value !== FILE_OPTION;
    this.filename.textContent = this.script?.script.title ?? "No file is chosen.";
  }

  /** Set the fields to the mode of an open game, so that the next game has the same rules. */
  showGame({ ruleset, round, script }, snapshot) {
    if (script) this.script = { ruleset, script };
    this.select.value = round ?? (script || !snapshot.is_seeded ? FILE_OPTION : snapshot.mode);
    this.keysInput.value = this.isSeeded ? snapshot.ruleset.slice(snapshot.mode.length + 1) : "";
    this.updateVisibility();
  }

  /** Return the game spec of a new game. Throws RequestError if a file is needed and missing. */
  getGame() {
    const { value } = this.select;
    const keys = this.keysInput.value.trim();
    if (this.isSeeded) return { ruleset: keys ? `${value}:${keys}` : value, seed: this.seedInput.value.trim() || null };
    if (this.isRound) return { round: value };
    if (!this.script) throw new RequestError("choose a Sequence file or a round file first");
    return this.script;
  }
}
