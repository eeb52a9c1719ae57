// Library: every played, followed, watched and imported game, and the player's statistics.

import { getJson, postJson, sendJson } from "../api.js";
import { createLatestSignal } from "../async.js";
import {
  createButton,
  createCard,
  createError,
  createFileButton,
  createNote,
  createRow,
  createScroller,
  createTable,
  h,
  setChildren,
} from "../dom.js";
import { capitalize, formatDate, formatNumber, formatResult } from "../format.js";
import { downloadGame, uploadFile } from "../library/files.js";
import { migrationErrors } from "../library/migration.js";
import { waitForSaves } from "../library/session.js";
import { createLink } from "../links.js";
import { getErrorMessage } from "../notices.js";

const PAGE_SIZE = 50;
const RESUME_LABELS = { play: "Resume in Play", follow: "Resume in Follow" };

export const describeEntry = ({ kind, player, mode_label: modeLabel, created }) =>
  `${capitalize(kind)}${player ? ` (${player})` : ""} · ${modeLabel} · ${formatDate(created)}`;

function createStatistics(groups) {
  if (!groups.length)
    return createNote("Your mean and best appear here once you have finished a game in Play or Follow.");
  const rows = groups.map(({ mode_label: modeLabel, game_count: gameCount, mean, low, high, best }) =>
    h(
      "tr",
      h("th.text", { scope: "row" }, modeLabel),
      h("td", formatNumber(gameCount)),
      h("td", formatNumber(mean), low !== null && createNote(`${formatNumber(low)} to ${formatNumber(high)}`)),
      h("td", formatNumber(best)),
    ),
  );
  return [
    createScroller(
      "Your scores",
      createTable("listing", ["Mode", "Games", "Mean, with its 95% interval", "Best"], rows),
    ),
    createNote("Of the finished games that you played or followed, with or without hints and undo."),
  ];
}

export function createLibraryView({ setup, signal }) {
  let visibleCount = PAGE_SIZE;
  const renewSignal = createLatestSignal(signal);
  const [statistics, list] = [h("div.stack"), h("div.stack", { tabindex: -1 })];
  const messages = h("div.stack", { role: "status" }, migrationErrors.map(createError));
  const deletedEntries = new Map(); // by id; these stay listed with an Undo button until the view is left

  async function refreshList() {
    await waitForSaves();
    const library = await getJson("library", renewSignal());
    const entries = [...new Map([...deletedEntries, ...library.games.map((entry) => [entry.id, entry])]).values()];
    entries.sort((left, right) => right.updated.localeCompare(left.updated));
    const showMore = () => {
      visibleCount += PAGE_SIZE;
      return refreshList();
    };
    setChildren(statistics, createStatistics(library.statistics));
    setChildren(
      list,
      entries.length
        ? entries.slice(0, visibleCount).map(createEntry)
        : createNote("There are no games yet. Play, follow or watch one."),
      entries.length > visibleCount && createRow(createButton("Show more", showMore)),
    );
  }

  function createEntry(entry) {
    const { id, name, moves, revision, resume_views: resumeViews } = entry;
    const path = `library/games/${id}`;
    const createAction = (label, action) =>
      createButton(label, action, { class: "minor", "aria-label": `${label} ${name}` });
    const download = async () => downloadGame((await getJson(path, signal)).entry.game, name);
    const deleteEntry = async () => {
      await sendJson("DELETE", `${path}?revision=${revision}`).catch((error) =>
        refreshList().then(() => Promise.reject(error)),
      );
      deletedEntries.set(id, entry);
      await refreshList();
    };
    const restoreEntry = async () => {
      await postJson(`${path}/restore`, {});
      deletedEntries.delete(id);
      await refreshList();
    };
    if (deletedEntries.get(id) === entry)
      return h("div.entry", h("p.muted", `Deleted ${name}.`), createAction("Restore", restoreEntry));

    const heading = h("h3", name);
    const showRenameForm = () => {
      const input = h("input", { value: name, required: true, maxlength: 100, "aria-label": "Name" });
      const rename = async (event) => {
        event.preventDefault();
        await sendJson("PATCH", path, { name: input.value });
        await refreshList();
      };
      heading.replaceWith(
        h("form", { onsubmit: rename }, createRow(input, h("button", "Save"), createButton("Cancel", refreshList))),
      );
      input.select();
    };
    const createResumeLink = (view) =>
      createLink(resumeViews.length > 1 ? RESUME_LABELS[view] : entry.game_over ? "Open" : "Resume", view, {
        game: id,
      });
    return h(
      "div.entry",
      h(
        "div",
        heading,
        h("p", `${formatResult(entry)}${entry.game_over ? "" : ", unfinished"}`),
        createNote(describeEntry(entry)),
      ),
      createRow(
        resumeViews.map(createResumeLink),
        moves > 0 && [createLink("Review", "review", { game: id }), createAction("Download", download)],
        createAction("Rename", showRenameForm),
        createAction("Delete", deleteEntry),
      ),
    );
  }

  async function importFiles(files) {
    setChildren(messages);
    for (const file of files) {
      try {
        const { name, is_new: isNew } = await uploadFile("library/import", file, setup, signal);
        messages.append(
          createNote(`"${file.name}" ${isNew ? "was imported" : "is already in the library"} as ${name}.`),
        );
      } catch (error) {
        messages.append(createError(getErrorMessage(error)));
      }
    }
    await refreshList();
  }

  refreshList();
  document.addEventListener(
    "visibilitychange",
    () => !document.hidden && !list.querySelector("form") && refreshList(),
    { signal },
  );
  const locationText = setup.is_guest
    ? "You opened a guest link, so this library belongs to this browser. It is stored by the server."
    : "Games are stored by the server, and saved after every move.";
  return h(
    "div.single-column",
    createCard("Your scores", statistics),
    createCard(
      "Games",
      createRow(createFileButton("Import games", importFiles, { multiple: true }), createNote(locationText)),
      messages,
      list,
    ),
  );
}
