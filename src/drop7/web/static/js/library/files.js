// Downloading and uploading game files.

import { formatQuery, postJson } from "../api.js";
import { createButton, h } from "../dom.js";
import { createLink } from "../links.js";
import { RequestError } from "../notices.js";

const OBJECT_URL_LIFETIME_MS = 60_000;

/** Download the game spec `game` as a recorded game called `name`.json. */
export async function downloadGame(game, name) {
  const { text } = await postJson("download", game);
  const url = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  h("a", { href: url, download: `${name}.json` }).click();
  setTimeout(() => URL.revokeObjectURL(url), OBJECT_URL_LIFETIME_MS);
}

/** POST the content of `file` to /api/`path`. Every error message starts with the file's name. */
export async function uploadFile(path, file, { max_body_bytes: maxBytes }, signal) {
  const createFileError = (cause) => new RequestError(`"${file.name}" ${cause}`);
  if (file.size > maxBytes)
    throw createFileError(`is larger than ${maxBytes / 2 ** 20} MiB, the limit for a game file`);
  const content = await file.arrayBuffer().catch(() => {
    throw createFileError("cannot be read");
  });
  return postJson(formatQuery(path, { filename: file.name }), new Blob([content]), signal);
}

/** Return the Review link and Download button for a library entry, once it has a move. */
export function createGameButtons({ id, name, game, moves, game_over: isOver }) {
  return (
    moves > 0 && [
      createLink("Review game", "review", { game: id }, { class: isOver && "primary" }),
      createButton("Download", () => downloadGame(game, name), { class: "minor" }),
    ]
  );
}
