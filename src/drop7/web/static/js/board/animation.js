// Animation of one move. Every frame is a board that the engine sent.

import { sleep } from "../async.js";
import { createRange } from "../dom.js";
import { formatNumber } from "../format.js";
import { getColumnCells } from "./disc.js";

const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");

const createKeyframesFrom = (transform) => [{ transform }, { transform: "none" }];
const createFallKeyframes = (rowCount) => createKeyframesFrom(`translateY(${-100 * rowCount}%)`);
const CRACK_KEYFRAMES = { transform: ["none", "rotate(-16deg) scale(1.12)", "rotate(12deg)", "none"] };
const POP_KEYFRAMES = { transform: ["scale(1.08)", "scale(1.45)"], opacity: [1, 0] };
const REVEAL_KEYFRAMES = createKeyframesFrom("scaleX(0)");

/** Animate `move` (an Outcome as JSON) on `board`. A `speed` of Infinity skips the animation. */
export async function animateMove(board, move, speed, signal) {
  if (speed === Infinity || signal.aborted) return;
  for (const [durationMs, effects] of drawMoveFrames(board, move)) {
    for (const [element, keyframes, easing = "ease-out"] of reducedMotion.matches ? [] : effects) {
      element.animate(keyframes, { duration: durationMs / speed, easing, fill: "forwards" });
    }
    await sleep(durationMs / speed, signal);
    if (signal.aborted) return;
  }
}

/** Draw each frame, and yield its duration in milliseconds with its [element, keyframes, easing] effects. */
function* drawMoveFrames(board, move) {
  const rowCount = Math.floor(move.landed / 7) + 1;
  const droppedDisc = board.drawDiscs(move.dropped)[move.landed];
  yield [110 + 25 * rowCount, [[droppedDisc, createFallKeyframes(rowCount), "ease-in"]]];
  for (const wave of move.waves) if (!wave.after_rise) yield* drawWaveFrames(board, wave);
  if (move.after_rise) {
    board.showBanner("Rise");
    yield [380, board.drawDiscs(move.after_rise).flatMap((disc) => (disc ? [[disc, createFallKeyframes(-1)]] : []))];
  }
  for (const wave of move.waves) if (wave.after_rise) yield* drawWaveFrames(board, wave);
  if (move.cleared_board) {
    board.showBanner("Board cleared");
    yield [800, []];
  }
}

function* drawWaveFrames(board, wave) {
  board.drawDiscs(wave.before);
  board.markCells(wave.popped, "popping");
  board.showBanner(`${wave.depth > 1 ? `Chain ×${wave.depth}  ` : ""}+${formatNumber(wave.points)}`);
  yield [170, []];

  const struckDiscs = board.drawDiscs(wave.struck);
  board.markCells(wave.popped, "popping");
  const effects = [
    [wave.popped, POP_KEYFRAMES],
    [wave.cracked, CRACK_KEYFRAMES],
    [wave.revealed, REVEAL_KEYFRAMES],
  ];
  yield [300, effects.flatMap(([cells, keyframes]) => cells.map((cell) => [struckDiscs[cell], keyframes]))];

  if (wave.after === wave.struck) return; // a revealed number is unknown, so the engine stopped at this wave
  const settledDiscs = board.drawDiscs(wave.after);
  const falls = createRange(7).flatMap((column) => {
    const sources = getColumnCells(column).filter((cell) => struckDiscs[cell] && !wave.popped.includes(cell));
    const targets = getColumnCells(column).filter((cell) => settledDiscs[cell]);
    return targets.flatMap((cell, index) =>
      cell === sources[index]
        ? []
        : [[settledDiscs[cell], createFallKeyframes((cell - sources[index]) / 7), "ease-in"]],
    );
  });
  if (falls.length) yield [190, falls];
}
