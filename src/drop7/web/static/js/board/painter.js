// Painting discs onto a board. A disc stays in the cell where it is painted, so any order of strokes works.

import { createButton, createRange, h } from "../dom.js";
import { capitalize } from "../format.js";
import { addGridNavigation } from "../input.js";
import { createDisc, describeCell, getColumnCells, getDiscName } from "./disc.js";

const BOTTOM_LEFT_CELL = 42;
const DIGITS_BY_KEY = { ".": "0", Backspace: "0", Delete: "0", ...createRange(10).map(String) };

/** Return the 49 `digits` with every floating disc dropped to the bottom of its column. */
function applyGravity(digits) {
  const columns = createRange(7).map((column) =>
    getColumnCells(column)
      .map((cell) => digits[cell])
      .join("")
      .replaceAll("0", "")
      .padStart(7, "0"),
  );
  return createRange(49)
    .map((cell) => columns[cell % 7][Math.floor(cell / 7)])
    .join("");
}

export class Painter {
  digits = "0".repeat(49);
  brush = "8";

  /** `onPaint(digits)` is called with the 49 digits after each stroke. */
  constructor(board, onPaint) {
    Object.assign(this, { board, onPaint });
    this.cellButtons = createRange(49).map((cell) => {
      const erase = (event) => {
        event.preventDefault();
        this.paintCell(cell, "0");
      };
      const props = { oncontextmenu: erase, onkeydown: (event) => this.handleKey(cell, event) };
      return createButton("", () => this.paintCell(cell, this.brush), props);
    });
    const canvasProps = { role: "group", "aria-label": "Cells; type a digit, or use the arrow keys" };
    this.canvas = h("div.canvas", { ...canvasProps, "data-repeatable": true }, this.cellButtons);
    addGridNavigation(this.canvas, this.cellButtons, this.cellButtons[BOTTOM_LEFT_CELL]);
    board.gridArea.append(this.canvas);

    const brushButtons = [..."1234567890"].map((digit) => {
      const selectBrush = () => {
        this.brush = digit;
        for (const other of brushButtons) other.ariaPressed = other === button;
      };
      const name = digit === "0" ? "Eraser" : `Paint ${getDiscName(digit)}`;
      const props = { "aria-label": name, title: name, "aria-pressed": `${digit === this.brush}` };
      const button = createButton(createDisc(digit), selectBrush, props);
      return button;
    });
    this.palette = h("div.keypad", { role: "group", "aria-label": "Brush", "data-repeatable": true }, brushButtons);
    this.gravityButton = createButton("Drop floating discs", () => this.commit(applyGravity(this.digits)), {
      class: "minor",
    });
    this.setDigits(this.digits);
  }

  setEnabled(isEnabled) {
    this.canvas.hidden = this.palette.hidden = !isEnabled;
  }

  /** Replace the painted board without calling `onPaint`. */
  setDigits(digits) {
    this.digits = digits;
    this.board.drawDiscs(digits);
    this.gravityButton.hidden = applyGravity(digits) === digits;
    for (const [cell, button] of this.cellButtons.entries()) {
      button.ariaLabel = `${capitalize(describeCell(cell))}: ${getDiscName(digits[cell])}`;
    }
  }

  commit(digits) {
    this.setDigits(digits);
    this.onPaint(digits);
  }

  paintCell(cell, digit) {
    this.commit([...this.digits].with(cell, digit).join(""));
  }

  /** A typed digit paints `cell`, and moves the focus along the row and then up to the next row. */
  handleKey(cell, event) {
    if (!Object.hasOwn(DIGITS_BY_KEY, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    if (event.repeat) return;
    this.paintCell(cell, DIGITS_BY_KEY[event.key]);
    if (event.key.length === 1) this.cellButtons[cell % 7 === 6 ? cell - 13 : cell + 1]?.focus();
  }
}
