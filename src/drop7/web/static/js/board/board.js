// The board widget: score, rise clock, next disc, grid, and a value under each column.

import { createLatestSignal } from "../async.js";
import { createButton, createRange, h, setChildren } from "../dom.js";
import { formatColumnValues, formatCount, formatNumber } from "../format.js";
import { animateMove } from "./animation.js";
import { createBoardDiscs, createDisc, describeBoard, getDiscName } from "./disc.js";

const MAX_CLOCK_DOTS = 5;
const phoneLayout = matchMedia("(width <= 820px), (height <= 500px)"); // as in page.css

export class Board {
  /** `onColumn(column)` is called when a column is clicked, while `setColumnsEnabled(true)` holds. */
  constructor(signal, onColumn) {
    this.renewAnimationSignal = createLatestSignal(signal);
    this.score = h("div.score");
    this.clock = h("div.clock");
    this.nextDisc = h("div.next-disc");
    this.grid = h("div.grid", { role: "img", "aria-label": "The board" });
    this.banner = h("div.banner");
    this.gridArea = h("div.grid-area", this.grid, this.banner);
    this.values = h("div.column-values");
    this.columnButtons = createRange(7).map((column) => {
      const aim = () => this.aimAtColumn(column);
      const props = { "aria-label": `Column ${column + 1}`, onpointerenter: aim, onfocus: aim };
      return createButton("", () => onColumn(column), props);
    });
    this.columns = h("div.column-buttons", { hidden: true }, this.columnButtons);
    this.liveRegion = h("p.visually-hidden", { "aria-live": "polite" });
    const body = h("div.board-body", this.nextDisc, this.gridArea, this.values, this.columns);
    this.element = h("div.board", h("div.board-header", this.score, this.clock), body, this.liveRegion);
    this.showValues(null);
  }

  /** Show a snapshot from the server (see snapshots.py), and stop any animation. */
  showSnapshot({ board, next, rise, drops, level, score, moves, legal, game_over: isOver }) {
    this.showDraft(board);
    setChildren(
      this.nextDisc,
      next && createDisc(next, { role: "img", "aria-label": `Next disc: ${getDiscName(next)}` }),
    );
    if (score !== undefined)
      setChildren(this.score, h("strong", formatNumber(score)), ` after ${formatCount(moves, "move")}`);
    const dots =
      drops <= MAX_CLOCK_DOTS && createRange(drops).map((index) => h("i", { class: index < rise && "filled" }));
    setChildren(this.clock, !isOver && [level && `level ${level}, `, `rises in ${rise}`, dots]);
    this.showBanner(isOver && "Game over", "final");
    for (const [column, button] of this.columnButtons.entries()) button.ariaDisabled = !legal.includes(column);
    this.liveRegion.textContent = isOver
      ? "Game over."
      : next
        ? `Next disc ${getDiscName(next)}; rises in ${rise}.`
        : "";
  }

  /** Show 49 digits that need not be a valid position, with no score, clock or next disc. */
  showDraft(digits) {
    this.stopAnimation();
    this.drawDiscs(digits);
    this.grid.ariaLabel = describeBoard(digits);
    for (const element of [this.score, this.clock, this.nextDisc, this.banner]) element.replaceChildren();
  }

  /** Show the values of `decision` under the columns. With null, show the column numbers only. */
  showValues(decision, playedColumn) {
    const values = decision ? formatColumnValues(decision) : [];
    // Abbreviated expected points would all look alike, so the other columns show their gap to the chosen one.
    const showsGaps = decision?.unit.is_absolute && decision.unit.decimals === 0;
    const texts = values.map((value, column) =>
      showsGaps && column !== decision.column ? value?.shortGapText : value?.shortText,
    );
    const createCell = (column) => {
      const value = values[column];
      const classes = [column === decision?.column && "chosen", column === playedColumn && "played"];
      const meter = value && h("i.meter", { "--fraction": value.fraction });
      return h("div", { class: classes }, h("b", column + 1), h("span", texts[column]), meter);
    };
    this.values.style.setProperty("--length", Math.max(4, ...texts.map((text) => text?.length ?? 0)));
    setChildren(this.values, createRange(7).map(createCell));
  }

  setColumnsEnabled(isEnabled) {
    this.columns.hidden = !isEnabled;
  }

  aimAtColumn(column) {
    this.nextDisc.style.setProperty("--x", column);
  }

  /** Animate `move`. Resolves to false if the animation was stopped. */
  async playMove(move, speed = 1) {
    const signal = this.renewAnimationSignal();
    this.aimAtColumn(move.column);
    this.nextDisc.replaceChildren();
    this.element.ariaBusy = true;
    await animateMove(this, move, speed, signal);
    if (!signal.aborted) this.element.ariaBusy = false;
    return !signal.aborted;
  }

  stopAnimation() {
    this.renewAnimationSignal();
    this.element.ariaBusy = false;
  }

  /** Draw the discs of 49 `digits`, and return their elements by cell. */
  drawDiscs(digits) {
    this.discs = createBoardDiscs(digits);
    setChildren(this.grid, this.discs);
    return this.discs;
  }

  /** Add `className` to the discs in `cells`, until the next `drawDiscs`. */
  markCells(cells, className) {
    for (const cell of cells) this.discs[cell]?.classList.add(className);
  }

  showBanner(text, className) {
    setChildren(this.banner, text && h("span", { class: className }, text));
  }

  /** On a phone, scroll to the board and its controls. On a desktop, both are sticky. */
  scrollIntoView() {
    if (phoneLayout.matches) scrollTo(0, 0);
  }
}
