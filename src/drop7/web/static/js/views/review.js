// Review: a game's worst moves, and how much of its result was luck.
//
// URL parameters: `game` (a library id), or `run`, `policy` and `index`; and `move`, the number of moves shown.

import { formatQuery, getJson, postJson, streamJson } from "../api.js";
import { Board } from "../board/board.js";
import { getDiscName } from "../board/disc.js";
import { createVerdictBadge, MovePanel } from "../components/move-panel.js";
import { ReplayControls } from "../components/replay-controls.js";
import { createBreakdown } from "../components/review-breakdown.js";
import { ReviewGraph } from "../components/review-graph.js";
import {
  createButton,
  createCard,
  createError,
  createFileButton,
  createHiddenText,
  createLayout,
  createNote,
  createRow,
  createScroller,
  createTable,
  h,
  setChildren,
} from "../dom.js";
import { formatCount, formatNumber, formatPercent, formatResult } from "../format.js";
import { bindKeys, createDigitActions } from "../input.js";
import { downloadGame, uploadFile } from "../library/files.js";
import { waitForSaves } from "../library/session.js";
import { createLink, createPositionLinks, formatHref } from "../links.js";
import { getErrorMessage } from "../notices.js";
import { loadItem, saveItem } from "../storage.js";
import { describeEntry } from "./library.js";

const LISTED_MOVE_COUNT = 6;
const LISTED_GAME_COUNT = 5;

let cachedReview = {}; // {key, review}, so that returning from another view does not repeat the search

export function createReviewView(context) {
  const { setup, params, signal } = context;
  const element = h("div");
  const [uploadError, recentGames] = [createError(), h("div.stack")];
  const sourceButtons = createRow(createFileButton("Upload a game", uploadGame), createLink("All games", "library"));
  const sourceParts = [sourceButtons, uploadError, recentGames];

  /** An invalid file leaves the open review as it is. */
  async function uploadGame([file]) {
    try {
      const { id } = await uploadFile("library/import", file, setup, signal);
      uploadError.textContent = "";
      location.hash = formatHref("review", { game: id });
    } catch (error) {
      uploadError.textContent = getErrorMessage(error);
      uploadError.scrollIntoView({ block: "nearest" });
    }
  }

  async function listRecentGames() {
    const entries = (await getJson("library", signal)).games.filter(({ moves }) => moves).slice(0, LISTED_GAME_COUNT);
    const createItem = (entry) =>
      h(
        "div",
        h("a", { href: formatHref("review", { game: entry.id }) }, entry.name),
        createNote(`${formatResult(entry)}. ${describeEntry(entry)}`),
      );
    setChildren(recentGames, entries.map(createItem));
  }

  function showChooser(message) {
    const purpose =
      "See what a strong player would expect at each move, which moves cost the most, and how much was luck.";
    setChildren(element, h("div.single-column", createCard("Review a game", h("p", purpose), message, sourceParts)));
  }

  async function openGame() {
    await waitForSaves();
    listRecentGames();
    const isNamed = params.has("game") || params.has("run");
    const { move, ...source } = isNamed ? Object.fromEntries(params) : (loadItem("review-params") ?? {});
    if (!source.game && !source.run)
      return showChooser(createNote("Play, follow or watch a game first, or upload a recorded one."));
    try {
      const { game, name } = source.run
        ? await getJson(
            formatQuery("run/game", { name: source.run, policy: source.policy, index: source.index }),
            signal,
          )
        : (await getJson(`library/games/${encodeURIComponent(source.game)}`, signal)).entry;
      const timeline = await postJson("timeline", game, signal);
      sourceButtons.append(createButton("Download", () => downloadGame(game, name), { class: "minor" }));
      const onSettle = (index) => {
        context.setParams({ ...source, move: index });
        if (!signal.aborted) saveItem("review-params", { ...source, move: index });
      };
      const sourceCard = createCard("Another game", sourceParts);
      await showReview(element, { game, name, timeline, initialIndex: move, onSettle, sourceCard }, signal);
    } catch (error) {
      const message = getErrorMessage(error);
      showChooser(isNamed && createError(message));
    }
  }

  openGame();
  return element;
}

/** Show the replay at once, and add the review when its search has finished. */
async function showReview(element, { game, name, timeline, initialIndex, onSettle, sourceCard }, signal) {
  let showMove = (index) => {
    const move = timeline.moves[index];
    board.showValues(null, move?.column);
    setChildren(
      moveDescription,
      move &&
        h(
          "p",
          h("strong", `Move ${index + 1}: `),
          `${getDiscName(move.disc)} into column ${move.column + 1}, for ${formatCount(move.points, "point")}.`,
        ),
      createRow(createPositionLinks(timeline.snapshots[index])),
    );
  };
  let movePanel;
  const board = new Board(signal, (column) => movePanel.tryColumn(column));
  const replay = new ReplayControls(board, signal, { onShow: (index) => showMove(index), onSettle });
  const [cards, controls, moveDescription] = [h("div.stack"), h("div.stack", replay.element), h("div.stack")];
  const lastSnapshot = timeline.snapshots.at(-1);
  const title = `${formatResult(lastSnapshot)}${lastSnapshot.game_over ? "" : ", unfinished"}`;
  const subtitle = createNote(`${name}, ${lastSnapshot.mode_label}. ${lastSnapshot.ending ?? ""}`);
  const seekMove = (number) => {
    replay.seek(number - 1);
    board.scrollIntoView();
  };
  const showReplayOnly = (message) =>
    setChildren(
      cards,
      createCard(title, moveDescription, subtitle, message),
      createCard("Highest-scoring moves", createScoringTable(timeline.moves, seekMove)),
    );
  setChildren(element, createLayout({ board: board.element, controls, cards: [cards, sourceCard] }));
  replay.load(timeline, Number(initialIndex));
  if (!lastSnapshot.is_seeded) {
    return showReplayOnly(
      h(
        "p",
        "The discs of Sequence are known in advance, so it has no luck and no verdicts. Step through the moves with the controls by the board.",
      ),
    );
  }

  const key = JSON.stringify(game);
  if (cachedReview.key !== key) {
    const [bar, progressNote] = [h("progress", { "aria-label": "Review" }), createNote("Reviewing…")];
    const showProgress = ({ done, total }) => {
      Object.assign(bar, { max: total, value: done });
      progressNote.textContent = `Reviewing move ${formatNumber(done)} of ${formatNumber(total)}…`;
    };
    setChildren(cards, createCard(title, subtitle, bar, progressNote));
    try {
      cachedReview = { key, review: await streamJson("review", game, signal, showProgress) };
    } catch (error) {
      return showReplayOnly(createError(getErrorMessage(error)));
    }
  }
  const { moves, summary, display_unit: unit } = cachedReview.review;
  const graph = new ReviewGraph(moves, unit, (index) => replay.seek(index));
  movePanel = new MovePanel(board, signal, unit, () => replay.pause());
  showMove = (index) => {
    graph.moveCursor(index);
    movePanel.showMove(timeline.snapshots[index], moves[index]);
  };
  const retryMove = (number) => {
    seekMove(number);
    movePanel.startRetry();
  };
  const worstMoves = summary.worst.slice(0, LISTED_MOVE_COUNT);
  controls.prepend(movePanel.retryElement);
  setChildren(
    cards,
    createCard(
      title,
      subtitle,
      h("p.lead", summary.sentences.join(" ")),
      summary.score_note && h("p.warning", summary.score_note),
      graph.element,
    ),
    h(
      "div.card-pair",
      h(
        "div.stack",
        createCard(null, movePanel.element),
        createCard(
          "Worst moves",
          h("p", summary.verdict_counts),
          worstMoves.length > 0 && [
            createWorstTable(worstMoves, unit, seekMove, retryMove),
            createNote(summary.ranking_note),
          ],
        ),
      ),
      createCard(`Luck and errors, in ${unit.name}`, createBreakdown(summary.rows, unit)),
    ),
  );
  const hasMoved = initialIndex !== undefined || replay.index > 0;
  replay.seek(hasMoved ? replay.index : (worstMoves[0]?.number ?? 1) - 1);
  bindKeys(
    signal,
    createDigitActions((column) => movePanel.tryColumn(column)),
  );
}

const createMoveHeading = (number, seekMove) =>
  h(
    "th",
    { scope: "row" },
    createButton(`Move ${number}`, () => seekMove(number), { class: "plain" }),
  );

function createWorstTable(worstMoves, { decimals }, seekMove, retryMove) {
  const rows = worstMoves.map(({ number, verdict, cost, cost_fraction: costFraction }) =>
    h(
      "tr",
      createMoveHeading(number, seekMove),
      h("td.text", createVerdictBadge(verdict)),
      h("td", formatNumber(cost, decimals)),
      h("td", formatPercent(costFraction)),
      h(
        "td",
        createButton("Retry", () => retryMove(number), { class: "plain", "aria-label": `Retry move ${number}` }),
      ),
    ),
  );
  return createScroller(
    "Worst moves",
    createTable("worst", ["Move", "Verdict", "Cost", "Fraction", createHiddenText("Retry")], rows),
  );
}

function createScoringTable(moves, seekMove) {
  const rows = [...moves.entries()]
    .sort(([, left], [, right]) => right.points - left.points)
    .slice(0, LISTED_MOVE_COUNT)
    .map(([index, { column, waves, points }]) =>
      h(
        "tr",
        createMoveHeading(index + 1, seekMove),
        [column + 1, waves.length, points].map((value) => h("td", formatNumber(value))),
      ),
    );
  return createTable("worst", ["Move", "Column", "Waves", "Points"], rows);
}
