"""Endpoints of the game library. Each request sees only the games of its own user (see middleware.py)."""

import hashlib
import json
import secrets
from collections import defaultdict
from datetime import datetime
from pathlib import PurePath
from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Depends, Path, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import Field, StringConstraints, ValidationError

from drop7.analysis.review import describe_missing_points
from drop7.errors import InputError, format_truncated
from drop7.formats.record_reader import parse_game
from drop7.formats.record_writer import game_record
from drop7.game.game import Game
from drop7.game.position import Position
from drop7.results.statistics import compute_moments
from drop7.web.game_spec import GameSpec, ReplayedGame
from drop7.web.library import Entry, GameLibrary, StoredGame
from drop7.web.limits import check_move_count
from drop7.web.schemas import Json, Schema, format_validation_error
from drop7.web.snapshots import describe_rules, serialize_game_state, serialize_rules

router = APIRouter(prefix="/library")

_MAX_NAME_LENGTH = 100
_RESUME_VIEWS = {"played": "play", "followed": "follow", "watched": "watch"}
_KINDS_BY_STORAGE_KEY = {"play": "played", "follow": "followed", "watch": "watched", "review": "imported"}

type Kind = Literal["played", "followed", "watched"]


class SaveRequest(Schema):
    """A new revision of a game. `player` is the policy that played it; `view_state` is opaque to the server."""

    kind: Kind
    revision: Annotated[int, Field(ge=0, lt=2**53)]
    game: GameSpec
    player: Annotated[str, Field(max_length=500)] | None = None
    view_state: Json | None = None


class RenameRequest(Schema):
    """A game's new name, which is also the stem of its downloaded file."""

    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=_MAX_NAME_LENGTH)]


class MigrationRequest(Schema):
    """One of the localStorage items in which version 0.1.0 kept a game."""

    key: Literal["play", "play-before", "follow", "follow-before", "watch", "review"]
    value: Json


def _get_library(request: Request) -> GameLibrary:
    return GameLibrary(request.app.state.library.path.parent, request.state.user)


Library = Annotated[GameLibrary, Depends(_get_library)]
GameId = Annotated[str, Path(max_length=64)]


@router.get("")
def list_games(library: Library) -> Json:
    """Return the `games`, except fresh deals without a move, and `statistics` of the user's finished games by mode."""
    entries = [entry for entry in library.list_entries() if entry["moves"] or entry["kind"] == "followed"]
    scores_by_mode = defaultdict(list)
    for entry in entries:
        if entry["game_over"] and entry["kind"] in ("played", "followed"):
            scores_by_mode[entry["mode_label"]].append(entry["score"])
    statistics = []
    for mode_label, scores in sorted(scores_by_mode.items()):
        moments = compute_moments(np.array(scores))
        low, high = moments.compute_interval()
        interval = {"low": None if low is None else max(low, 0), "high": high}
        statistics.append(
            {"mode_label": mode_label, "game_count": len(scores), "mean": moments.mean, "best": max(scores)}
            | interval
        )
    return {"games": entries, "statistics": statistics}


@router.get("/latest")
def get_latest_game(library: Library, kind: Kind) -> Json:
    """Return the `state` of the most recently updated game of this `kind`, or null."""
    entry = library.find_entry("kind", kind)
    return {"state": entry and _serialize_state(entry)}


@router.get("/games/{game_id}")
def get_game(library: Library, game_id: GameId) -> Json:
    """Return the state of a game."""
    return _serialize_state(library.get_entry(game_id))


@router.put("/games/{game_id}")
def save_game(library: Library, game_id: GameId, body: SaveRequest) -> Json:
    """Validate and store a revision, and return the game's state. A stale `revision` gives 409."""
    if body.revision == 0 and (entry := library.find_entry("id", game_id)):
        return _serialize_state(entry)  # the retry of a creation, which must not draw another seed
    replayed = body.game.replay_game()
    stored_game = _make_stored_game(body.kind, body.game, replayed.game, body.player, body.view_state)
    return _serialize_state(library.save_game(game_id, body.revision, stored_game), replayed)


@router.patch("/games/{game_id}")
def rename_game(library: Library, game_id: GameId, body: RenameRequest) -> None:
    """Rename a game."""
    library.rename_game(game_id, body.name)


@router.delete("/games/{game_id}")
def delete_game(library: Library, game_id: GameId, revision: int) -> None:
    """Delete a game. A stale `revision` gives 409."""
    library.delete_game(game_id, revision)


@router.post("/games/{game_id}/restore")
def restore_game(library: Library, game_id: GameId) -> None:
    """Undo a deletion."""
    library.restore_game(game_id)


@router.post("/import")
async def import_game(library: Library, request: Request, filename: str) -> Json:
    """Add the recorded game in the request's body, unless the library has it. Return its `id`, `name` and `is_new`."""

    def import_content(content: bytes) -> Json:
        try:
            game = parse_game(content)
            check_move_count(game.columns)
            if not game.moves:
                raise InputError("it has no moves")
        except InputError as error:
            raise InputError(
                f"{format_truncated(filename)} cannot be opened: {error}. The file should be a recorded game in JSON,"
                " as saved by Download or by drop7 play --save"
            ) from None
        name = PurePath(filename).stem.strip()[:_MAX_NAME_LENGTH]
        return _add_once(
            library, _make_stored_game("imported", GameSpec(record=game_record(game)), game, name=name)
        )

    return await run_in_threadpool(import_content, await request.body())


@router.post("/migrate")
def migrate_game(library: Library, body: MigrationRequest) -> Json:
    """Add a game that version 0.1.0 kept in localStorage, once. Return its `id`, `name` and `is_new`."""
    kind, value, view_state = _KINDS_BY_STORAGE_KEY[body.key.removesuffix("-before")], body.value, None
    try:
        if kind == "followed":  # {game, move, draft, fixing}, where `game` lacks the move `fixing`
            correction = value.get("draft") and {"corrected_board": value["draft"]}
            view_state = {"move": value.get("move"), "correction": correction, "replaces": "fixing" in value}
            value = value["game"] | {
                "followed": value["game"]["followed"] + [value.get("fixing")] * ("fixing" in value)
            }
        spec = GameSpec.model_validate(value)
    except ValidationError as error:
        raise InputError(format_validation_error(error.errors())) from None
    except KeyError, TypeError:
        raise InputError("it does not hold a followed game") from None
    return _add_once(library, _make_stored_game(kind, spec, spec.build_game(), view_state=view_state))


def _add_once(library: GameLibrary, game: StoredGame) -> Json:
    """Store `game`, unless the same moves are there already: under any kind if it is imported, or else its own."""
    entry = library.find_entry("digest", game.digest)
    is_new = entry is None or game.kind not in ("imported", entry["kind"])
    if entry is None or is_new:
        entry = library.save_game(secrets.token_hex(8), 0, game)
    return {"id": entry["id"], "name": entry["name"], "is_new": is_new}


def _make_stored_game(
    kind: str,
    spec: GameSpec,
    game: Game,
    player: str | None = None,
    view_state: Json | None = None,
    name: str | None = None,
) -> StoredGame:
    rules = serialize_rules(game.ruleset, 1)
    mode_label = rules["mode_label"]
    if title := spec.get_script_title():
        mode_label += f", {title}"
    elif not _has_standard_opening(game) or (
        spec.board and spec.followed is None and game.ruleset.has_random_opening
    ):
        mode_label += ", from a position"
    resume_views = [_RESUME_VIEWS[kind]] if kind in _RESUME_VIEWS else []
    if kind == "imported" and not game.game_over:
        resume_views = ["play", "follow"] if rules["is_seeded"] else ["follow"]
    summary = {"mode_label": mode_label, "player": player, "resume_views": resume_views}
    summary |= {"score": game.score, "moves": game.moves, "game_over": game.game_over}
    moves = [(outcome.disc, outcome.column, outcome.points) for outcome in game.history]
    identity = json.dumps([_format_opening(game), moves, game.board, game.rise])
    return StoredGame(
        kind,
        name or f"{spec.round or game.ruleset.name}-{kind}-{datetime.now():%Y-%m-%d-%H%M}",
        hashlib.sha256(identity.encode()).hexdigest(),
        summary,
        {"game": spec.normalize(game).model_dump(), "view_state": view_state},
    )


def _has_standard_opening(game: Game) -> bool:
    """Return whether `game` opens as its ruleset does. Under a random opening, any board counts."""
    standard = Game.followed(
        game.ruleset, board=game.opening_board if game.ruleset.has_random_opening else None
    )
    return (game.opening_board, game.opening_rise, game.opening_level) == (standard.board, standard.rise, 1)


def _format_opening(game: Game) -> str:
    """Return the opening as position text, with a placeholder for the next disc."""
    return str(
        Position.from_trusted(game.opening_board, 1, game.opening_rise, game.ruleset, game.opening_level)
    )


def _serialize_state(entry: Entry, replayed: ReplayedGame | None = None) -> Json:
    """Return `entry` with all that a view shows about its game."""
    spec = GameSpec.model_validate(entry["game"])
    game, next_disc = replayed or spec.replay_game()
    snapshot = serialize_game_state(game, next_disc)
    if (spec.round or spec.script) and game.out_of_data:
        snapshot["ending"] = "The discs have run out, which is not a loss."
    return {
        "entry": entry,
        "snapshot": snapshot,
        "last_move": game.history[-1].as_dict() if game.moves else None,
        "opening": _format_opening(game),
        "rules": describe_rules(game.ruleset),
        "score_note": describe_missing_points(game.history),
    }
