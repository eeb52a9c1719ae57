// A view's connection to one game in the server's library. Saves use optimistic locking on the entry's revision.

import { formatQuery, getJson, isOffline, postJson, sendJson } from "../api.js";
import { RequestError, showError } from "../notices.js";

let allActions = Promise.resolve();

/** Resolve once the queued actions of every session have finished, those of a view that was left included. */
export const waitForSaves = () => allActions;

// crypto.randomUUID needs a secure context, which http://192.168.1.2 is not.
const createId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) => byte.toString(16).padStart(2, "0")).join("");

export class GameSession {
  /** The server's last response: {entry, snapshot, last_move, rules, score_note}. Null until a game is open. */
  state = null;
  /** The number of actions that are queued or running. */
  actionCount = 0;
  #failureCount = 0;
  #lastAction = allActions;

  /** `kind` is played, followed or watched. `onReload` is called when another tab's newer revision is loaded. */
  constructor(kind, { signal, setParams }, onReload) {
    Object.assign(this, { kind, signal, setParams, onReload });
    const reloadIfVisible = () => !document.hidden && this.state && this.enqueue(() => this.#reload());
    document.addEventListener("visibilitychange", reloadIfVisible, { signal });
  }

  get game() {
    return this.state.entry.game;
  }

  /**
   * Run `action` after the earlier ones, so that fast typing loses no key. An action is dropped if the user could
   * not see the state that it would apply to: an earlier one failed, or is waiting for an unreachable server.
   */
  enqueue(action) {
    if (this.actionCount && isOffline()) return Promise.resolve();
    const failureCount = this.#failureCount;
    this.actionCount += 1;
    const result = this.#lastAction.then(async () => {
      try {
        return failureCount === this.#failureCount ? await action() : undefined;
      } catch (error) {
        if (error instanceof RequestError) this.#failureCount += 1;
        throw error;
      } finally {
        this.actionCount -= 1;
      }
    });
    this.#lastAction = result.catch(() => {});
    allActions = Promise.all([allActions, this.#lastAction]).then(() => {});
    return result.then((value) => value); // a rejection of this promise, unlike one of `result`, is still unhandled
  }

  /** Open the game `id`, or else the latest of this kind. A game of another kind is copied. Returns `state`. */
  async open(id) {
    let state = id && (await this.#fetchEntry(id));
    if (id && !state) showError("That game is not in the library. It may have been deleted.");
    state ||= (await getJson(formatQuery("library/latest", { kind: this.kind }), this.signal)).state;
    if (!state) return null;
    if (state.entry.kind === this.kind) return this.#setState(state);
    return this.create(await postJson(formatQuery("game/convert", { kind: this.kind }), state.entry.game, this.signal));
  }

  /** Add the game spec `game` to the library and make it current. `fields` may hold `player` and `view_state`. */
  create(game, fields) {
    return this.#put({ id: createId(), revision: 0 }, game, fields);
  }

  /** Save a new revision of the current game. On a conflict, load the newer revision and throw RequestError. */
  save(game, fields) {
    return this.#put(this.state.entry, game, fields);
  }

  async #put({ id, revision }, game, fields) {
    try {
      // No signal: a save must finish even if the view is left.
      return this.#setState(
        await sendJson("PUT", `library/games/${id}`, { kind: this.kind, revision, game, ...fields }),
      );
    } catch (error) {
      if (error.status === 409) await this.#reload();
      throw error;
    }
  }

  async #reload() {
    const state = await this.#fetchEntry(this.state.entry.id);
    if (!state || state.entry.revision === this.state.entry.revision) return;
    this.#setState(state);
    await this.onReload();
  }

  #fetchEntry(id) {
    return getJson(`library/games/${encodeURIComponent(id)}`, this.signal).catch((error) => {
      if (error.status !== 404) throw error;
    });
  }

  #setState(state) {
    if (state.entry.id !== this.state?.entry.id) this.setParams({ game: state.entry.id });
    this.state = state;
    return state;
  }
}
