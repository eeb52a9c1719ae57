// A review's waterfall chart: expectation, luck, errors and residual, which add up to the result.

import { createNote, h } from "../dom.js";
import { formatNumber, formatSigned } from "../format.js";

/** `rows` come from the server already rounded (see review_summary.py). */
export function createBreakdown(rows, { decimals }) {
  let total = 0;
  const spans = rows.map(({ value, is_change: isChange, is_part: isPart }) => {
    if (isPart) return [];
    const start = isChange ? total : 0;
    total = start + value;
    return [Math.min(start, total), Math.max(start, total)];
  });
  const [min, max] = [Math.min(...spans.flat()), Math.max(...spans.flat())];
  const normalize = (value) => (value - min) / (max - min || 1);

  function createBreakdownRow({ label, value, definition, is_change: isChange, is_part: isPart }, index) {
    const [start, end] = spans[index].map(normalize);
    const bar =
      !isPart && h("i.span", { class: isChange && (value < 0 ? "loss" : "gain"), "--start": start, "--end": end });
    const text = (isChange ? formatSigned : formatNumber)(value, decimals);
    return h(
      "tbody",
      { class: isPart ? "part" : "term" },
      h("tr", h("th", { scope: "row" }, label), h("td.wide", bar), h("td.amount", text)),
      h("tr", h("td.notes", { colspan: 3 }, createNote(definition))),
    );
  }

  return h("table.breakdown", rows.map(createBreakdownRow));
}
