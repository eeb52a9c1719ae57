// See why: several policies' values for one position, and the plans, tapes and trees behind them.

import { postJson } from "../api.js";
import { Board } from "../board/board.js";
import { createPlanTable } from "../components/plan-table.js";
import { createSpecNote, PolicyComparison } from "../components/policy-comparison.js";
import { PolicyPicker } from "../components/policy-picker.js";
import { PositionEditor } from "../components/position-editor.js";
import { createMissingValueNotes } from "../components/ranking.js";
import { RedrawPanel } from "../components/redraw-panel.js";
import { openScenarioDialog } from "../components/scenario-dialog.js";
import { SearchPanel } from "../components/search-panel.js";
import { createTapeTable } from "../components/tape-table.js";
import { TreeBrowser } from "../components/tree-browser.js";
import { createButton, createCard, createLayout, createRow, h, setChildren } from "../dom.js";
import { createPositionLinks } from "../links.js";
import { loadItem } from "../storage.js";

// A position in which the choice of 7 tapes varies with the seed, and that of 112 tapes mostly does not.
const DEFAULT_POSITION = "4000000/4070000/8450000/8886053/8889058 next=7 rise=3";

function renderPlans(decision, request, signal) {
  const openScenario = ({ columns, utilities }, index) => {
    const title = `Plan ${columns.map((column) => column + 1).join(" ")} of ${decision.analysis_policy}`;
    return openScenarioDialog(
      { title, noun: "Scenario", request: { ...request, columns }, values: [...utilities.entries()], index },
      signal,
    );
  };
  return createPlanTable(decision.plans_details, openScenario);
}

function renderTapes(decision, request, signal) {
  const openTape = (column, index) => {
    const title = `Column ${column + 1} of ${decision.analysis_policy}`;
    const { returns, tape_indices: tapeIndices } = decision.tapes_details;
    const values = returns[column].map((value, row) => [tapeIndices[row], value]);
    return openScenarioDialog(
      { title, noun: "Tape", request: { ...request, columns: [column], depth: decision.depth }, values, index },
      signal,
    );
  };
  return createTapeTable(decision.tapes_details, decision.column, openTape);
}

// `view` selects the policies of a card (see decisions.py). A card without `render` shows a tree.
const PLANNER_CARDS = [
  {
    title: "Open loop: plans on sampled scenarios",
    view: "plans",
    storageKey: "beam",
    defaultName: "open-loop-beam",
    featuredKeys: ["scenarios", "depth", "width"],
    render: renderPlans,
  },
  {
    title: "Rollout: columns on sampled tapes",
    view: "tapes",
    storageKey: "tapes",
    defaultName: "rollout",
    featuredKeys: ["tapes", "horizon", "tail"],
    render: renderTapes,
  },
  {
    title: "Tree search",
    view: "tree",
    storageKey: "tree",
    defaultName: "expectimax",
    featuredKeys: ["depth", "simulations"],
  },
];

function createPlannerCard({ title, view, render, ...pickerOptions }, { setup, signal }) {
  let position = null;
  const panel = render ? new SearchPanel(signal) : new TreeBrowser(signal);
  const picker = new PolicyPicker({
    ...pickerOptions,
    setup,
    isOffered: (policy) => policy.view === view,
    onChange: search,
  });
  const redraws =
    render && new RedrawPanel({ setup, signal, storageKey: `redraws-${view}`, getSpec: () => picker.spec });

  function search() {
    if (!position) return panel.clear("There are no values until the position is valid.");
    const request = { position, policy: picker.spec, analysis: true };
    if (!render) return panel.showRoot(request);
    return panel.request("decide", request, (decision) => [
      render(decision, request, signal),
      createMissingValueNotes(decision),
      createSpecNote(decision),
    ]);
  }

  function showPosition(newPosition) {
    position = newPosition;
    redraws?.showPosition(position);
    search();
  }

  return { panel, showPosition, element: createCard(title, picker.element, redraws?.element, panel.element) };
}

export function createWhyView(context) {
  const { setup, params, signal, setParams } = context;
  const board = new Board(signal);
  const comparison = new PolicyComparison(context);
  const plannerCards = PLANNER_CARDS.map((options) => createPlannerCard(options, context));
  const links = createRow();
  const textDetails = h("details", h("summary", "Paste a position"));

  function clearResults() {
    comparison.invalidate();
    for (const { panel } of plannerCards) panel.invalidate();
  }

  function showResults(snapshot) {
    const position = snapshot?.position ?? null;
    if (editor.hasTextMessage) textDetails.open = true;
    setParams(position ? { position } : {}); // without a position, a reload restores the editor's draft
    setChildren(links, snapshot && createPositionLinks(snapshot, "why"));
    for (const part of [comparison, ...plannerCards]) part.showPosition(position);
  }

  async function loadExample() {
    const { position } = await postJson("example", { ruleset: editor.draft.ruleset }, signal);
    await editor.open(position);
  }

  const editor = new PositionEditor(board, {
    setup,
    signal,
    storageKey: "why-draft",
    onInput: clearResults,
    onResult: showResults,
  });
  editor.open(params.get("position"), loadItem("why") ?? DEFAULT_POSITION); // "why" is the position that 0.1.0 stored
  textDetails.append(editor.textControls);
  board.element.classList.add("without-values");
  return createLayout({
    board: board.element,
    controls: editor.boardControls,
    cards: [
      createCard(
        null,
        editor.fields,
        createRow(createButton("Another position", loadExample, { class: "minor" }), links),
        textDetails,
      ),
      createCard("Each column, by policy", comparison.element),
      plannerCards.map(({ element }) => element),
    ],
  });
}
