// Runs: the saved runs in a directory, their reports, and any of their games.
//
// URL parameters: `name` of the run, `policy` and `index` of the game, and `move`, the number of moves shown.

import { formatQuery, getJson } from "../api.js";
import { createLatestSignal } from "../async.js";
import { Board } from "../board/board.js";
import { ReplayControls } from "../components/replay-controls.js";
import {
  createButton,
  createCard,
  createError,
  createField,
  createLayout,
  createNote,
  createRow,
  createScroller,
  createTable,
  h,
  setChildren,
} from "../dom.js";
import { formatCount, formatNumber } from "../format.js";
import { downloadGame } from "../library/files.js";
import { createLink, createPositionLinks, formatHref } from "../links.js";
import { getErrorMessage } from "../notices.js";

const createReportLink = (name) =>
  h("a.button.minor", { href: `api/${formatQuery("run/report", { name })}`, target: "_blank" }, "Open report");

const createPage = (...children) => h("div.single-column", createCard("Saved runs", children));

export function createRunsView(context) {
  if (!context.setup.has_runs) {
    const commands = ["drop7 compare one-move open-loop-beam --out results/first", "drop7 serve --runs results"];
    const instruction = h("p", "To browse saved runs, name their directory when you start the playground:");
    return createPage(
      instruction,
      commands.map((command) => h("code", command)),
    );
  }
  const element = h("div", createNote("Loading…"));
  (context.params.has("name") ? loadRun(context) : loadRunList(context)).then(
    (content) => setChildren(element, content),
    (error) =>
      setChildren(element, createPage(createError(getErrorMessage(error)), createRow(createLink("All runs", "runs")))),
  );
  return element;
}

function createRunEntry({ name, study, error, policies, games, complete, started }) {
  const title = name === "." ? "This directory" : name;
  const description = [
    h("h3", games ? h("a", { href: formatHref("runs", { name }) }, title) : title),
    error && h("p.error", error),
    study && h("p", `Study: ${study}`),
    policies && [
      h("p", policies.join(" · ")),
      createNote(
        `${formatCount(games, "game")} each${complete ? "" : ", unfinished"}. Started ${started.slice(0, 10)}.`,
      ),
    ],
  ];
  return h("div.entry", h("div", description), (games > 0 || study) && createReportLink(name));
}

async function loadRunList({ signal }) {
  const { runs } = await getJson("runs", signal);
  const emptyText = "This directory holds no runs yet. drop7 compare and drop7 study save them with --out.";
  return createPage(runs.length ? runs.map(createRunEntry) : createNote(emptyText));
}

function createMeanCell(mean, low, high, isLowerBound) {
  const interval = low !== null && createNote(`${formatNumber(low)} to ${formatNumber(high)}`);
  return h("td", `${isLowerBound ? "≥ " : ""}${formatNumber(mean)}`, interval);
}

async function loadRun({ params, signal, setParams }) {
  const name = params.get("name");
  const run = await getJson(formatQuery("run", { name }), signal);
  const [renewGameSignal, renewPageSignal] = [createLatestSignal(signal), createLatestSignal(signal)];
  const [positionLinks, gameCard, gameTable] = [createRow(), createCard(), h("div", { tabindex: -1 })];
  const clampIndex = (index, count) => Math.max(0, Math.min(Math.trunc(index) || 0, count - 1));
  let selection = {
    policy: clampIndex(params.get("policy"), run.policies.length),
    index: clampIndex(params.get("index"), run.games),
  };
  let pageStart = 0;
  const board = new Board(signal);
  const replay = new ReplayControls(board, signal, {
    onShow: (index) => setChildren(positionLinks, createPositionLinks(replay.timeline.snapshots[index])),
    onSettle: (move) => setParams({ name, ...selection, move }),
  });
  const openNumberedGame = () => openGame(selection.policy, clampIndex(numberInput.value - 1, run.games));
  const numberInput = h("input", { type: "number", min: 1, max: run.games, onchange: openNumberedGame });

  async function openGame(policy, index, move = 0) {
    const request = formatQuery("run/game", { name, policy, index });
    const { game, name: gameName, timeline, ending } = await getJson(request, renewGameSignal());
    selection = { policy, index };
    numberInput.value = index + 1;
    const gameButtons = timeline.moves.length > 0 && [
      createLink("Review game", "review", { run: name, policy, index }),
      createButton("Download", () => downloadGame(game, gameName), { class: "minor" }),
    ];
    setChildren(
      gameCard,
      h("h2", `Game ${formatNumber(index + 1)} of ${run.policies[policy].label ?? run.policies[policy].policy}`),
      h("p", ending),
      createRow(gameButtons, positionLinks),
    );
    replay.load(timeline, move);
    await showPage(index - (index % run.page_size));
  }

  function createScoreCell(policy, score, index) {
    const open = () => {
      board.scrollIntoView();
      return openGame(policy, index);
    };
    const isSelected = policy === selection.policy && index === selection.index;
    return h("td", createButton(formatNumber(score), open, { class: "plain", "aria-pressed": `${isSelected}` }));
  }

  async function showPage(start) {
    if (start < 0 || start >= run.games) return;
    const { games } = await getJson(formatQuery("run/games", { name, start }), renewPageSignal());
    const rows = games.map(({ label, scores }, offset) =>
      h(
        "tr",
        h("th", { scope: "row" }, formatNumber(start + offset + 1)),
        h("td.muted", label),
        scores.map((score, policy) => createScoreCell(policy, score, start + offset)),
      ),
    );
    pageStart = start;
    const headings = [
      "Game",
      run.rounds ? "Round" : "Seed",
      ...run.policies.map(({ label, policy }) => label ?? policy),
    ];
    setChildren(gameTable, createScroller("Games", createTable("listing", headings, rows)));
  }

  const isAdjusted = run.policies.some((row) => row.adjusted_score !== undefined);
  const summaryRows = run.policies.map((row, policy) =>
    h(
      "tr",
      h("th.text", { scope: "row" }, row.label ?? row.policy),
      createMeanCell(row.mean_score, row.low, row.high, row.lower_bound),
      isAdjusted && createMeanCell(row.adjusted_score, row.adjusted_low, row.adjusted_high, row.lower_bound),
      [run.extremes[policy].worst, run.extremes[policy].best].map(([score, index]) =>
        createScoreCell(policy, score, index),
      ),
    ),
  );
  const summaryHeadings = [
    "Policy",
    "Mean, with its 95% interval",
    ...(isAdjusted ? ["Adjusted for luck"] : []),
    "Worst game",
    "Best game",
  ];
  const summary = [
    createNote(run.conditions.join(" ")),
    createScroller("Scores", createTable("listing", summaryHeadings, summaryRows)),
    run.differences.map(({ sentence }) => h("p", sentence)),
    run.warnings.map((text) => h("p.warning", text)),
    createRow(createReportLink(name), createLink("All runs", "runs")),
  ];
  const paging = createRow(
    createButton("Earlier", () => showPage(pageStart - run.page_size), { "data-repeatable": true }),
    createButton("Later", () => showPage(pageStart + run.page_size), { "data-repeatable": true }),
    createField("Game number", numberInput),
  );
  showPage(0).then(() => openGame(selection.policy, selection.index, Number(params.get("move"))));
  board.element.classList.add("without-values");
  return createLayout({
    board: board.element,
    controls: replay.element,
    cards: [
      gameCard,
      createCard(name, summary),
      createCard("Games", paging, createNote("Press a score to replay that game."), gameTable),
    ],
  });
}
