// A decision's columns, best first.

import { createButton, createHiddenText, createNote, createTable, h } from "../dom.js";
import { formatColumnValues } from "../format.js";

/** `onColumn(column)` makes the columns clickable. `playedColumn` is labelled as such. */
export function createRanking(decision, { onColumn, playedColumn } = {}) {
  const entries = formatColumnValues(decision).flatMap((value, column) => (value ? [{ ...value, column }] : []));
  if (!entries.length)
    return createNote(`${decision.policy} plays column ${decision.column + 1}, and gives no values.`);
  const isChosen = ({ column }) => column === decision.column;
  entries.sort((left, right) => right.value - left.value || isChosen(right) - isChosen(left));
  const createChip = (column) =>
    onColumn
      ? createButton(column + 1, () => onColumn(column), { class: "chip", "aria-label": `Try column ${column + 1}` })
      : h("span.chip", column + 1);
  const rows = entries.map((entry) =>
    h(
      "tr",
      { class: isChosen(entry) && "chosen" },
      h("th", { scope: "row" }, createChip(entry.column)),
      h("td.wide", h("i.meter", { "--fraction": entry.fraction })),
      h("td", entry.text),
      h("td.muted", isChosen(entry) ? "choice" : entry.gapText),
      playedColumn !== undefined && h("td.text", entry.column === playedColumn && "played"),
    ),
  );
  const headings = ["Column", null, decision.unit.label, "Gap"];
  if (playedColumn !== undefined) headings.push(createHiddenText("Played"));
  return createTable("ranking", headings, rows);
}

/** Return one note for each reason that a column of `decision` has no value. */
export function createMissingValueNotes({ missing_reasons: reasons }) {
  const columnsByReason = Map.groupBy(
    [...reasons.keys()].filter((column) => reasons[column]),
    (column) => reasons[column],
  );
  return [...columnsByReason].map(([reason, columns]) =>
    createNote(
      `No value for column${columns.length > 1 ? "s" : ""} ${columns.map((column) => column + 1).join(", ")}: ${reason}`,
    ),
  );
}

export const createUnitNote = ({ unit }) => unit.note && createNote(unit.note);
