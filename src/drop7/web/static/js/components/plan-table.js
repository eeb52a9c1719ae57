// The plans of an open-loop search, each with a strip plot of its scenarios.

import { createButton, createNote, createTable, h } from "../dom.js";
import { formatCompact, formatCount } from "../format.js";

const GOLDEN_RATIO_CONJUGATE = 0.618; // a low-discrepancy vertical jitter

/** `onScenario(plan, index)` makes the plans and their dots clickable. */
export function createPlanTable(
  { plans, kept_count: keptCount, generated_count: generatedCount, stop_reason: stopReason },
  onScenario,
) {
  const stopText = stopReason !== "complete" && ` The ${stopReason} limit stopped the search.`;
  if (!plans.length) return createNote("No plan was finished.", stopText);
  const allUtilities = plans.flatMap((plan) => plan.utilities);
  const [min, max] = [Math.min(...allUtilities), Math.max(...allUtilities)];
  const normalize = (points) => (max > min ? (points - min) / (max - min) : 0.5);

  function createStripPlot(plan) {
    const label = `from ${formatCompact(Math.min(...plan.utilities))} to ${formatCompact(Math.max(...plan.utilities))}`;
    const createDot = (points, index) =>
      h("i", {
        "--fraction": normalize(points),
        "--jitter": (index * GOLDEN_RATIO_CONJUGATE) % 1,
        onclick: onScenario && (() => onScenario(plan, index)),
      });
    const props = { role: "img", "aria-label": label, class: onScenario && "clickable" };
    return h("div.strip-plot", props, h("b", { "--fraction": normalize(plan.mean) }), plan.utilities.map(createDot));
  }

  function createPlanRow(plan, rank) {
    const [first, ...rest] = plan.columns.map((column) => column + 1);
    const columns = [h("span.chip", first), rest.map((number) => [" ", h("span.later-column", number)])];
    const buttonProps = { class: "plain", "aria-label": `Open plan ${[first, ...rest].join(" ")}` };
    return h(
      "tr",
      { class: rank === 0 && "chosen" },
      h(
        "th.plan",
        { scope: "row" },
        onScenario ? createButton(columns, () => onScenario(plan, 0), buttonProps) : columns,
      ),
      h("td.wide", createStripPlot(plan)),
      h("td", formatCompact(plan.score)),
      h("td.muted", plan.deaths),
    );
  }

  const axis = h("div.axis", h("span", formatCompact(min)), h("span", formatCompact(max)));
  return [
    createTable("plans", ["Plan", axis, "Score", "Deaths"], plans.map(createPlanRow)),
    createNote(
      `${formatCount(generatedCount, "plan")} were played on the same ${formatCount(plans[0].utilities.length, "scenario")}; `,
      `${keptCount} were kept${plans.length < keptCount ? `, and these are the best ${plans.length}` : ""}. `,
      "A dot is one scenario's value in points, and the bar is their mean. Only the best plan's first column is played.",
      stopText,
      onScenario && " Press a plan or a dot to open a scenario.",
    ),
  ];
}
