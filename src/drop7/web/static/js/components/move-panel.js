// One move of a reviewed game: its cost, its luck, and a retry.

import { postJson } from "../api.js";
import { createLatestSignal } from "../async.js";
import { createButton, createNote, createRow, h, setChildren } from "../dom.js";
import { capitalize, formatNumber, formatPercent, formatSigned, subtractRounded, VERDICT_SYMBOLS } from "../format.js";
import { createPositionLinks } from "../links.js";
import { createRanking } from "./ranking.js";

export const createVerdictBadge = (verdict) =>
  h("span.verdict", { class: verdict }, `${VERDICT_SYMBOLS[verdict]} ${capitalize(verdict)}`);

export class MovePanel {
  element = h("div.stack.move-panel", { tabindex: -1 });
  /** The prompt and verdict of a retry. It goes directly under the board. */
  retryElement = h("div.retry", { tabindex: -1, hidden: true });

  /** `onRetry()` is called when a retry starts, so that the replay can be paused. */
  constructor(board, signal, unit, onRetry) {
    Object.assign(this, { board, unit, onRetry, renewSignal: createLatestSignal(signal) });
  }

  /** `move` is the review of the move made in `snapshot`, and is undefined for the last snapshot. */
  showMove(snapshot, move) {
    Object.assign(this, { snapshot, move });
    this.renewSignal();
    this.retryElement.hidden = true;
    this.board.setColumnsEnabled(false);
    this.board.showSnapshot(snapshot);
    const decision = move && { values: move.life, column: move.best, unit: this.unit };
    this.board.showValues(decision, move?.column);
    if (!move)
      return setChildren(this.element, h("h2", "The end"), h("p", snapshot.ending ?? "The game is unfinished."));
    this.board.aimAtColumn(move.column);
    const formatLuck = (value) => formatSigned(value, this.unit.decimals);
    setChildren(
      this.element,
      h("h2", `Move ${move.number}`),
      h("p", this.createVerdict(move.column), move.verdict && ` Column ${move.best + 1} is better.`),
      createRanking(decision, { playedColumn: move.column }),
      createNote(
        `Luck of the disc: ${formatLuck(move.disc_luck)}. Luck of the reveals: ${formatLuck(move.reveal_luck)}.`,
        move.corrected && " The board was corrected after this move.",
      ),
      createRow(
        createButton("Retry", () => this.startRetry(), { class: ["minor", "primary"] }),
        createPositionLinks(snapshot),
      ),
    );
  }

  createVerdict(column) {
    const { life, best, verdicts } = this.move;
    const { decimals, name } = this.unit;
    if (!verdicts[column]) {
      return [
        h("span.verdict", "✓"),
        ` Column ${column + 1} ${column === best ? "is the best." : "is too close to the best to tell."}`,
      ];
    }
    const cost = formatNumber(subtractRounded(life[best], life[column], decimals), decimals);
    const fraction = formatPercent(1 - life[column] / life[best]);
    return [
      createVerdictBadge(verdicts[column]),
      ` Column ${column + 1} costs ${cost} ${name}, ${fraction} of what was left.`,
    ];
  }

  startRetry() {
    this.onRetry();
    this.renewSignal();
    this.board.showSnapshot(this.snapshot);
    this.board.showValues(null);
    this.board.setColumnsEnabled(true);
    setChildren(this.element, h("h2", `Move ${this.move.number}`), createNote("The values are hidden during a retry."));
    this.showRetryPrompt(`You played column ${this.move.column + 1}. Press another, or a key from 1 to 7.`);
    this.retryElement.focus({ preventScroll: true });
    this.board.scrollIntoView();
  }

  async tryColumn(column) {
    if (this.retryElement.hidden || !this.snapshot.legal.includes(column)) return;
    const { moves, snapshots } = await postJson(
      "try",
      { position: this.snapshot.position, column },
      this.renewSignal(),
    );
    this.showRetryPrompt(
      this.createVerdict(column),
      createButton("Try again", () => this.startRetry(), { class: "minor" }),
    );
    this.board.showSnapshot(this.snapshot);
    if (await this.board.playMove(moves[0])) this.board.showSnapshot({ ...snapshots[1], score: undefined });
  }

  showRetryPrompt(text, retryButton) {
    const answerButton = createButton("Show the answer", () => this.showMove(this.snapshot, this.move), {
      class: "minor",
    });
    this.retryElement.hidden = false;
    setChildren(this.retryElement, h("p", { role: "status" }, text), createRow(retryButton, answerButton));
  }
}
