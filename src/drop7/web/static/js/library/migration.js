// Copies the games that version 0.1.0 kept in localStorage into the server's library. The originals are kept.

import { postJson } from "../api.js";
import { getErrorMessage } from "../notices.js";
import { loadItem, saveItem } from "../storage.js";

// Oldest first, so that each view resumes its current game. "review" is last, since it usually repeats another.
const GAME_KEYS = ["play-before", "play", "follow-before", "follow", "watch", "review"];

/** The error message of each stored game that the server rejected. The Library view lists them. */
export const migrationErrors = [];

export async function migrateStoredGames({ is_guest: isGuest }) {
  const markerKey = isGuest ? "migrated-as-guest" : "migrated";
  const migratedValues = loadItem(markerKey) ?? {};
  for (const key of GAME_KEYS) {
    const value = loadItem(key);
    if (!value || migratedValues[key] === JSON.stringify(value)) continue;
    try {
      const { id } = await postJson("library/migrate", { key, value });
      if (key === "review") saveItem("review-params", { game: id });
      migratedValues[key] = JSON.stringify(value);
      saveItem(markerKey, migratedValues);
    } catch (error) {
      migrationErrors.push(
        `The game in this browser's storage key "${key}" was not imported. ${getErrorMessage(error)}`,
      );
    }
  }
}
