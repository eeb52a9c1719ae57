// A reviewed game as a graph: the expected value after each move above, and each move's cost below.

import { createRange, h, setChildren, svg } from "../dom.js";
import { formatCompact, VERDICT_SYMBOLS } from "../format.js";

// In pixels.
const [HEIGHT, LEFT, RIGHT, TOP, VALUE_BOTTOM, COST_TOP, COST_BOTTOM] = [210, 44, 12, 22, 132, 152, 190];

/** Return about `count` round numbers from 0 to `max`. */
function computeTicks(max, count) {
  const power = 10 ** Math.floor(Math.log10(Math.max(max / count, 1)));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((candidate) => candidate * count >= max);
  return createRange(Math.floor(max / step) + 1).map((index) => index * step);
}

const createLabel = (x, y, text, anchor) => svg("text", { x, y, "text-anchor": anchor }, text);

export class ReviewGraph {
  index = 0;

  /** `onMove(index)` is called as the pointer is pressed or dragged. */
  constructor(moves, unit, onMove) {
    Object.assign(this, { moves, unit });
    const selectMove = (event) => {
      if (event.buttons !== 1) return;
      const fraction = (event.clientX - this.element.getBoundingClientRect().left - LEFT) / this.plotWidth;
      onMove(Math.max(0, Math.min(moves.length - 1, Math.floor(fraction * moves.length))));
    };
    this.element = h("div.graph", { onpointerdown: selectMove, onpointermove: selectMove });
    new ResizeObserver(([{ contentRect }]) => contentRect.width && this.draw(contentRect.width)).observe(this.element);
  }

  getX(index) {
    return LEFT + ((index + 0.5) / this.moves.length) * this.plotWidth;
  }

  moveCursor(index) {
    this.index = Math.min(index, this.moves.length - 1);
    this.cursor?.setAttribute("transform", `translate(${this.getX(this.index)})`);
  }

  draw(width) {
    const { moves, unit } = this;
    this.plotWidth = width - LEFT - RIGHT;
    const maxValue = Math.max(1, ...moves.map((move) => move.life[move.best]));
    const maxCost = Math.max(1, ...moves.map((move) => move.cost));
    const getY = (value) => VALUE_BOTTOM - (Math.max(value, 0) / maxValue) * (VALUE_BOTTOM - TOP);
    const points = moves.map((move, index) => `${this.getX(index)},${getY(move.life[move.column])}`).join(" ");
    const barWidth = Math.max(1, Math.min(14, (0.8 * this.plotWidth) / moves.length));
    const createGridLine = (y) => svg("line.grid-line", { x1: LEFT, x2: width - RIGHT, y1: y, y2: y });
    const createCostBar = ({ cost, verdict }, index) => {
      const height = Math.max(cost / maxCost, 0) * (COST_BOTTOM - COST_TOP);
      return svg("rect.cost", {
        class: verdict,
        x: this.getX(index) - barWidth / 2,
        y: COST_BOTTOM - height,
        width: barWidth,
        height,
      });
    };
    const createMarker = ({ life, column, verdict }, index) => {
      const [x, y, isMinor] = [this.getX(index), getY(life[column]), verdict === "inaccuracy"];
      return (
        verdict && [
          svg("circle.marker", { class: verdict, cx: x, cy: y, r: isMinor ? 2.5 : 4 }),
          !isMinor &&
            svg(
              "text.marker",
              { class: verdict, x: x - 5, y: Math.min(y + 16, VALUE_BOTTOM), "text-anchor": "end" },
              VERDICT_SYMBOLS[verdict],
            ),
        ]
      );
    };
    this.cursor = svg("line.cursor", { y1: TOP - 4, y2: COST_BOTTOM });
    const graph = svg(
      "svg",
      {
        viewBox: `0 0 ${width} ${HEIGHT}`,
        role: "img",
        "aria-label": `${unit.label} after each move, and each move's cost`,
      },
      computeTicks(maxValue, 4).map((value) => [
        createGridLine(getY(value)),
        createLabel(LEFT - 4, getY(value) + 4, formatCompact(value), "end"),
      ]),
      computeTicks(moves.length, width / 70)
        .slice(1)
        .map((number) => createLabel(this.getX(number - 1), HEIGHT - 4, number, "middle")),
      [createLabel(LEFT, 11, `${unit.label} after each move`), createLabel(LEFT, COST_TOP - 5, "Cost of each move")],
      [createGridLine(COST_BOTTOM), createLabel(LEFT - 4, COST_TOP + 8, formatCompact(maxCost, unit.decimals), "end")],
      svg("polygon.area", {
        points: `${this.getX(0)},${VALUE_BOTTOM} ${points} ${this.getX(moves.length - 1)},${VALUE_BOTTOM}`,
      }),
      svg("polyline.value", { points }),
      [this.cursor, moves.map(createCostBar), moves.map(createMarker)],
    );
    setChildren(this.element, graph);
    this.moveCursor(this.index);
  }
}
