// Disc elements. Discs differ by number and shape, not by colour alone.

import { createRange, h } from "../dom.js";

export const getDiscName = (digit) => ({ 0: "empty", 8: "gray", 9: "cracked gray" })[digit] ?? `${digit}`;

export const createDisc = (digit, props) => h(`span.disc.d${digit}`, props ?? {}, digit > 0 && digit < 8 && `${digit}`);

/** Return 49 positioned disc elements for a board of 49 digits, with null for each empty cell. */
export const createBoardDiscs = (digits) =>
  [...digits].map((digit, cell) =>
    digit === "0" ? null : createDisc(digit, { "--x": cell % 7, "--y": Math.floor(cell / 7) }),
  );

export const createThumbnail = (digits) =>
  h("span.thumbnail", { role: "img", "aria-label": describeBoard(digits) }, h("span.grid", createBoardDiscs(digits)));

export const describeCell = (cell) => `column ${(cell % 7) + 1}, row ${7 - Math.floor(cell / 7)}`;

/** Return the seven cell indexes of `column`, top first. */
export const getColumnCells = (column) => createRange(7).map((row) => 7 * row + column);

export function describeBoard(digits) {
  const describeColumn = (column) => {
    const discs = getColumnCells(column)
      .map((cell) => digits[cell])
      .filter((digit) => digit !== "0");
    return `Column ${column + 1}: ${discs.toReversed().map(getDiscName).join(", ") || "empty"}.`;
  };
  return `The board, from the bottom up. ${createRange(7).map(describeColumn).join(" ")}`;
}
