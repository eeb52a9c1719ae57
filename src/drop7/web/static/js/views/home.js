// Home: what each view is for, and the rules as animated examples that the engine plays.

import { postJson } from "../api.js";
import { createLatestSignal, sleep } from "../async.js";
import { Board } from "../board/board.js";
import { createButton, createCard, createLayout, createNote, createRow, h, setChildren } from "../dom.js";
import { createLink, formatHref } from "../links.js";

const EXAMPLE_DELAY_MS = 1200;
const EXAMPLE_SPEED = 0.4;

const VIEW_DESCRIPTIONS = [
  ["play", "Play", "Play any mode, with hints and undo."],
  ["watch", "Watch", "See a policy play, and its values before each move."],
  ["follow", "Follow", "Get advice on a game that you are playing elsewhere."],
  ["analyse", "Analyse", "Paint or paste a board, and get the value of each column."],
  ["why", "See why", "Open the plans, tapes and trees behind each planner's choice."],
  ["review", "Review", "Find a game's worst moves, and separate luck from errors."],
  ["library", "Library", "Resume, review, download or import your games."],
  ["runs", "Runs", "Browse saved experiments, and replay any of their games."],
];

const EXAMPLES = [
  {
    title: "Rows",
    text: "Drop each disc into a column. A disc pops when its number equals the length of the unbroken row that it is in: a 3 in a row of three.",
    move: { position: "0065000 next=3 rise=5", column: 4 },
  },
  {
    title: "Columns",
    text: "A disc also pops when its number equals the height of its column. That can be any disc in the column, not only the new one.",
    move: { position: "0006000/0003000 next=5 rise=4", column: 3 },
  },
  {
    title: "Gray discs",
    text: "A pop cracks each gray disc next to it. A second hit reveals the gray disc's number, and then it can pop too.",
    move: { position: "0080900 next=3 rise=3", column: 3, reveals: [5] },
  },
  {
    title: "Chains",
    text: "One pop can cause the next. Each wave of a chain pays more for a disc: 7, 39, 109, 224 and so on. An empty board pays 70,000.",
    move: { position: "0264000 next=5 rise=2", column: 4 },
  },
  {
    title: "The rise",
    text: "Every drop counts the clock down. At zero, a row of gray discs pushes the board up, and you earn the level bonus.",
    move: { position: "0056000/8888888 next=7 rise=1", column: 5 },
  },
  {
    title: "The end",
    text: "The game ends when a full column blocks a rise, or when the whole board is full. Keep every column low.",
    move: { position: "0006000/0008000/0008000/0008000/0008000/0088800/8888888 next=5 rise=1", column: 0 },
  },
];

export function createHomeView({ signal }) {
  let exampleIndex = 0;
  const renewSignal = createLatestSignal(signal);
  const board = new Board(signal);
  board.element.classList.add("without-values");
  const caption = h("div.stack.example", { "aria-live": "polite" });

  function showCaption() {
    const { title, text } = EXAMPLES[exampleIndex];
    setChildren(caption, h("h2", `Rule ${exampleIndex + 1} of ${EXAMPLES.length}: ${title}`), h("p", text));
  }

  async function playExample(index) {
    exampleIndex = (index + EXAMPLES.length) % EXAMPLES.length;
    const { move } = EXAMPLES[exampleIndex];
    const exampleSignal = renewSignal();
    board.stopAnimation();
    showCaption();
    const { snapshots, moves } = await postJson("try", move, exampleSignal);
    board.showSnapshot(snapshots[0]);
    board.aimAtColumn(move.column);
    await sleep(EXAMPLE_DELAY_MS, exampleSignal);
    if (!exampleSignal.aborted && (await board.playMove(moves[0], EXAMPLE_SPEED))) board.showSnapshot(snapshots[1]);
  }

  // On a phone the board starts below the fold, so the first example waits until it is visible.
  const observer = new IntersectionObserver(
    (entries) => {
      if (!entries.some(({ isIntersecting }) => isIntersecting)) return;
      observer.disconnect();
      playExample(exampleIndex);
    },
    { threshold: 0.8 },
  );
  observer.observe(board.element);
  showCaption();
  const exampleButtons = createRow(
    createButton("Previous", () => playExample(exampleIndex - 1)),
    createButton("Replay", () => playExample(exampleIndex)),
    createButton("Next rule", () => playExample(exampleIndex + 1), { class: "primary" }),
  );
  const viewList = VIEW_DESCRIPTIONS.map(([view, name, text]) => [
    h("dt", h("a", { href: formatHref(view) }, name)),
    h("dd", text),
  ]);
  const introduction = createCard(
    "A laboratory for planning under chance in Drop7",
    h("dl.view-list", viewList),
    createRow(
      createLink("Start playing", "play", {}, { class: "primary" }),
      createNote("Every game is kept in your library."),
    ),
  );
  return h(
    "div.home",
    introduction,
    createLayout({ board: board.element, cards: createCard(null, exampleButtons, caption) }),
  );
}
