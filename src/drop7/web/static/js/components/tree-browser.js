// A search tree, one node at a time: the path from the root, the node's board, and a row for each child.

import { createThumbnail } from "../board/disc.js";
import { createButton, createNote, createScroller, createTable, h } from "../dom.js";
import { formatNumber, formatPercent } from "../format.js";
import { createSpecNote } from "./policy-comparison.js";
import { SearchPanel } from "./search-panel.js";

// The table's optional columns: a heading, the child's field, and its formatter.
const CHILD_FIELDS = [
  ["Chance", "probability", formatPercent],
  ["Visits", "visits", formatNumber],
  ["Points", "points", formatNumber],
  ["Value", "value", formatNumber],
];

export class TreeBrowser extends SearchPanel {
  /** Show the root of the search that `request`, {position, policy, analysis}, describes. */
  showRoot(request) {
    this.searchRequest = request;
    return this.showNode([]);
  }

  /** `steps` lead from the root to the node. Each is the `index` and `label` of a child. */
  showNode(steps) {
    const body = { ...this.searchRequest, path: steps.map(({ index }) => index) };
    return this.request("tree", body, (node) => [
      this.createBreadcrumbs(steps),
      h("div.tree-node", node.board && createThumbnail(node.board), h("p", node.description)),
      node.children.length > 0 && this.createChildTable(node.children, steps),
      createSpecNote(node),
    ]);
  }

  createBreadcrumbs(steps) {
    const labels = ["Root", ...steps.map(({ label }) => label)];
    const createCrumb = (label, depth) =>
      depth === steps.length
        ? h("li", { "aria-current": "true" }, label)
        : h(
            "li",
            createButton(label, () => this.showNode(steps.slice(0, depth)), { class: "plain" }),
          );
    return h("ol.breadcrumbs", { "aria-label": "Path from the root" }, labels.map(createCrumb));
  }

  createChildTable(children, steps) {
    const fields = CHILD_FIELDS.filter(([, name]) => children.some((child) => child[name] !== null));
    const createChildRow = (child, index) => {
      const openChild = () => this.showNode([...steps, { index, label: child.label }]);
      const label = child.is_expandable ? createButton(child.label, openChild, { class: "plain" }) : child.label;
      return h(
        "tr",
        { class: child.is_best && "chosen" },
        h(
          "th",
          { scope: "row" },
          h(
            "div.tree-node",
            child.board && createThumbnail(child.board),
            h("div", label, child.is_best && " ★", child.note && createNote(child.note)),
          ),
        ),
        fields.map(([, name, format]) => h("td", child[name] === null ? "–" : format(child[name]))),
      );
    };
    return createScroller(
      "Children",
      createTable("tree", ["Child", ...fields.map(([heading]) => heading)], children.map(createChildRow)),
    );
  }
}
