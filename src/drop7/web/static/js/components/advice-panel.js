// A policy's values for the current position: under the board's columns, and as a ranking.

import { createMissingValueNotes, createRanking, createUnitNote } from "./ranking.js";
import { SearchPanel } from "./search-panel.js";

export class AdvicePanel extends SearchPanel {
  /** `onColumn(column)` makes the ranking's columns clickable. */
  constructor(board, signal, onColumn) {
    super(signal);
    Object.assign(this, { board, onColumn });
  }

  clear(message) {
    this.board.showValues(null);
    super.clear(message);
  }

  invalidate() {
    this.board.showValues(null);
    return super.invalidate();
  }

  /** Without `policy`, the server uses its default policy. */
  requestAdvice(position, policy) {
    return this.request("decide", { position, policy, analysis: true }, (decision) => {
      this.board.showValues(decision);
      return [
        createRanking(decision, { onColumn: this.onColumn }),
        createMissingValueNotes(decision),
        createUnitNote(decision),
      ];
    });
  }
}
