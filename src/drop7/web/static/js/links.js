// Links between views.

import { formatQuery } from "./api.js";
import { h } from "./dom.js";

export const formatHref = (view, params = {}) => formatQuery(`#/${view}`, params).replace(/\?$/, "");

export const createLink = (label, view, params, props) =>
  h("a.button.minor", { href: formatHref(view, params), ...props }, label);

/** Return links to the views of the snapshot's position, except `excludedViews`. */
export function createPositionLinks({ position, is_seeded: isSeeded }, ...excludedViews) {
  const labels = { analyse: "Analyse", why: "See why", play: isSeeded && "Play from here" };
  return Object.entries(labels)
    .filter(([view, label]) => position && label && !excludedViews.includes(view))
    .map(([view, label]) => createLink(label, view, { position }));
}
