// Entry point and router: shows the view that the URL fragment names.

import { getJson, pollCompilerStatus } from "./api.js";
import { createLatestSignal } from "./async.js";
import { h } from "./dom.js";
import { installInputGuards } from "./input.js";
import { migrateStoredGames } from "./library/migration.js";
import { formatHref } from "./links.js";
import { clearError, installErrorHandler } from "./notices.js";
import { createAnalyseView } from "./views/analyse.js";
import { createFollowView } from "./views/follow.js";
import { createHomeView } from "./views/home.js";
import { createLibraryView } from "./views/library.js";
import { createPlayView } from "./views/play.js";
import { createReviewView } from "./views/review.js";
import { createRunsView } from "./views/runs.js";
import { createWatchView } from "./views/watch.js";
import { createWhyView } from "./views/why.js";

// Each factory takes {setup, params, signal, setParams} and returns an element. `signal` is aborted when the
// view is left. `setParams` rewrites the URL's parameters, so that a reload restores the view.
const VIEW_FACTORIES = {
  home: createHomeView,
  play: createPlayView,
  watch: createWatchView,
  follow: createFollowView,
  analyse: createAnalyseView,
  why: createWhyView,
  review: createReviewView,
  library: createLibraryView,
  runs: createRunsView,
};
const renewViewSignal = createLatestSignal();

function showView(setup) {
  const [, path, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  const name = Object.hasOwn(VIEW_FACTORIES, path) ? path : "home";
  const activeLink = document.querySelector(`nav a[href="#/${name}"]`);
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link === activeLink ? "page" : null;
  const title = activeLink.textContent.trim();
  document.title = name === "home" ? title : `${title} · Drop7 lab`;

  const signal = renewViewSignal();
  let hash = location.hash;
  const setParams = (params) => {
    if (signal.aborted || location.hash !== hash) return; // the hashchange event of a navigation is still pending
    history.replaceState(null, "", formatHref(name, params));
    hash = location.hash;
  };
  clearError();
  const view = VIEW_FACTORIES[name]({ setup, params: new URLSearchParams(query), signal, setParams });
  const main = document.querySelector("main");
  main.dataset.view = name;
  main.replaceChildren(h("h1.visually-hidden", title), view);
  activeLink.scrollIntoView({ block: "nearest", inline: "nearest" });
  scrollTo(0, 0);
}

async function startApplication() {
  const setup = await getJson("setup");
  await migrateStoredGames(setup);
  addEventListener("hashchange", () => showView(setup));
  showView(setup);
}

installErrorHandler();
installInputGuards();
pollCompilerStatus();
startApplication();
