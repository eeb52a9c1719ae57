// Stepping through a timeline on a board, by buttons, slider or keys.

import { createLatestSignal, sleep } from "../async.js";
import { createButton, h } from "../dom.js";
import { bindKeys } from "../input.js";

const MOVE_INTERVAL_MS = 250;
const SETTLE_MS = 120; // browsers limit the rate of history.replaceState, which `onSettle` calls

export class ReplayControls {
  index = 0; // of the snapshot on the board, which is the number of moves played
  isPlaying = false;

  /** `onShow(index)` is called for every snapshot, and `onSettle(index)` is its debounced form. */
  constructor(board, signal, { onShow, onSettle, scope } = {}) {
    Object.assign(this, { board, onShow, onSettle, renewSignal: createLatestSignal(signal) });
    const actions = {
      Home: () => this.seek(0),
      ArrowLeft: () => this.seek(this.index - 1),
      ArrowRight: () => this.play(1),
      End: () => this.seek(Infinity),
      " ": () => (this.isPlaying ? this.seek(this.index) : this.play(Infinity)),
    };
    const createStepButton = (symbol, label, action) =>
      createButton(symbol, action, { "aria-label": label, title: label, "data-repeatable": true });
    this.playButton = createButton("Play", actions[" "], { class: "fixed-width" });
    this.slider = h("input", {
      type: "range",
      min: 0,
      "aria-label": "Move",
      oninput: () => this.seek(this.slider.valueAsNumber),
    });
    this.element = h(
      "div.replay",
      { hidden: true },
      createStepButton("«", "First move", actions.Home),
      createStepButton("‹", "Previous move", actions.ArrowLeft),
      this.playButton,
      createStepButton("›", "Next move", actions.ArrowRight),
      createStepButton("»", "Last move", actions.End),
      this.slider,
    );
    bindKeys(signal, actions, { isEnabled: () => this.timeline, repeatableKeys: ["ArrowLeft", "ArrowRight"], scope });
  }

  /** `timeline` is {snapshots, moves}, with one more snapshot than moves. */
  load(timeline, index = 0) {
    this.timeline = timeline;
    this.slider.max = timeline.moves.length;
    this.element.hidden = false;
    this.seek(index);
  }

  pause() {
    this.renewSignal();
    this.setPlaying(false);
  }

  seek(index) {
    this.pause();
    this.showSnapshot(Math.max(0, Math.min(Math.trunc(index) || 0, this.timeline.moves.length)));
  }

  /** Animate `moveCount` moves. Playing from the end restarts. */
  async play(moveCount) {
    const { moves } = this.timeline;
    const signal = this.renewSignal();
    this.setPlaying(moveCount > 1);
    this.showSnapshot(this.isPlaying && this.index === moves.length ? 0 : this.index);
    for (let remaining = moveCount; remaining > 0 && this.index < moves.length; remaining -= 1) {
      if (this.isPlaying) await sleep(MOVE_INTERVAL_MS, signal);
      if (signal.aborted) return;
      this.index += 1;
      await this.board.playMove(moves[this.index - 1]);
      if (signal.aborted) return;
      this.showSnapshot(this.index);
    }
    this.setPlaying(false);
  }

  setPlaying(isPlaying) {
    this.isPlaying = isPlaying;
    this.playButton.textContent = isPlaying ? "Pause" : "Play";
  }

  showSnapshot(index) {
    this.index = index;
    this.slider.value = index;
    this.board.showSnapshot(this.timeline.snapshots[index]);
    this.board.aimAtColumn(this.timeline.moves[index]?.column ?? 3);
    this.onShow?.(index);
    clearTimeout(this.settleTimer);
    this.settleTimer = setTimeout(() => this.onSettle?.(index), SETTLE_MS);
  }
}
