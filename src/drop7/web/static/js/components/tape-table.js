// The returns of a rollout: every column on every tape.

import { createButton, createColumnHeaderRow, createNote, createRange, createScroller, h } from "../dom.js";
import { formatCompact, formatNumber } from "../format.js";
import { addGridNavigation } from "../input.js";

/** `returns` is indexed [column][row], and `tape_indices` by row. `onTape(column, tape)` makes the cells clickable. */
export function createTapeTable(
  { returns, means, deaths, tape_indices: tapeIndices, count: tapeCount },
  chosenColumn,
  onTape,
) {
  const rowCount = Math.max(...returns.map((values) => values?.length ?? 0));
  // Cells are shaded by rank, since one death penalty would flatten a linear scale.
  const sortedReturns = returns.flatMap((values) => values ?? []).sort((left, right) => left - right);
  const buttons = [];

  function createCell(column, tape) {
    const points = returns[column]?.[tape];
    const isKnown = points !== undefined;
    const isBest = isKnown && returns.every((values) => !(values?.[tape] > points));
    const fraction = isKnown ? sortedReturns.indexOf(points) / sortedReturns.length : 0;
    const props = { class: ["heat", isBest && "best"], "--fraction": fraction };
    const text = isKnown ? formatCompact(points) : "–";
    if (!onTape) return h("td", h("span", props, text));
    const label = `Column ${column + 1} on tape ${tapeIndices[tape] + 1}: ${isKnown ? formatNumber(points) : "not played"}`;
    buttons.push(
      createButton(text, () => onTape(column, tapeIndices[tape]), {
        ...props,
        disabled: !isKnown,
        "aria-label": label,
      }),
    );
    return h("td", buttons.at(-1));
  }

  const createTableRow = (title, cells) => h("tr", h("th", { scope: "row" }, title), cells);
  const createTotalCell = (value, column) =>
    h("td", { class: column === chosenColumn && "chosen" }, value === null ? "–" : formatCompact(value));
  const rows = createRange(rowCount).map((tape) =>
    createTableRow(
      `Tape ${tapeIndices[tape] + 1}`,
      createRange(7).map((column) => createCell(column, tape)),
    ),
  );
  const body = h("tbody", rows);
  if (onTape) addGridNavigation(body, buttons, buttons[chosenColumn]);
  const totalRows = [
    createTableRow("Mean", means.map(createTotalCell)),
    createTableRow("Deaths", deaths.map(createTotalCell)),
  ];
  return [
    createScroller(
      "Tapes",
      h("table.by-column.tapes", h("thead", createColumnHeaderRow(chosenColumn), totalRows), body),
    ),
    createNote(
      "Every column is played on the same tapes of discs and reveals. The best on each tape is underlined.",
      rowCount < tapeCount && ` These are the first ${rowCount} of ${formatNumber(tapeCount)}.`,
      onTape && " Press a cell to play that tape, and to see what its value is the sum of.",
    ),
  ];
}
