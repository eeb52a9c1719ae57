"""Stateless endpoints that parse boards and files, and make moves."""

import secrets
from contextlib import suppress
from typing import Literal

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import Response

from drop7.errors import InputError, format_truncated
from drop7.fileio.json_input import parse_json_object
from drop7.formats.record_writer import serialize_game
from drop7.formats.rounds import ROUND_FORMAT, parse_round
from drop7.formats.sequence import parse_sequence
from drop7.game.game import Game
from drop7.game.notation import format_board, parse_board
from drop7.game.outcome import MissingReveal, Outcome
from drop7.game.position import MAX_LEVEL, Position, split_position_text
from drop7.game.rulesets import ruleset as resolve_ruleset
from drop7.game.script import Script
from drop7.game.simulation import simulate
from drop7.specs import make_integer_parameter
from drop7.web.game_spec import FollowedMove, GameSpec, ScriptSpec
from drop7.web.limits import resolve_policy
from drop7.web.schemas import BoardRequest, ExampleRequest, Json, MoveRequest, PositionRequest, Schema
from drop7.web.search_executor import make_json_response
from drop7.web.snapshots import serialize_position, serialize_rules, serialize_timeline

router = APIRouter()

_INTEGER_FIELD = make_integer_parameter(1, MAX_LEVEL)
_MAX_SEED_ATTEMPTS = 1000
_EXAMPLE_MOVE_COUNTS = range(12, 30)


class FollowRequest(Schema):
    """A followed game, and as much of its next move as is known."""

    game: GameSpec
    move: FollowedMove


@router.post("/game/from")
def create_game_from_position(body: PositionRequest) -> GameSpec:
    """Return a new game that opens on the position, by rejection sampling of a seed that deals its next disc."""
    position = body.parsed_position
    opening: Json = {"board": position.board, "rise": position.rise, "level": position.level}
    for _ in range(_MAX_SEED_ATTEMPTS):
        game = Game(None, position.ruleset, **opening)
        if game.next == position.next:
            return GameSpec(ruleset=position.ruleset.id, seed=game.seed, **opening)
    raise InputError(f"{position.ruleset} deals the disc {position.next} too rarely to start a game with it")


@router.post("/game/convert")
def convert_game(body: GameSpec, kind: Literal["played", "followed", "watched"]) -> GameSpec:
    """Return the game in the form in which a game of this `kind` goes on."""
    return body.convert(is_followed=kind == "followed")


@router.post("/follow")
def check_followed_move(body: FollowRequest) -> Json:
    """Try a move. Return the `move` to store, or else the `missing` reveal and `guesses` at the resulting board."""
    game, move = body.game.build_game(), body.move
    try:
        outcome = _apply_followed_move(game, move)
    except MissingReveal as error:
        outcomes = sorted(_guess_outcomes(game, move), key=lambda outcome: -outcome.clears)
        guesses = [
            {"corrected_board": board, "corrected_rise": outcome.rise or None, "game_over": outcome.game_over}
            for board, outcome in {outcome.board: outcome for outcome in outcomes}.items()
        ]
        missing = {"board": error.board, "cell": error.cell, "popped": error.outcome.waves[-1].popped}
        return {"missing": missing, "guesses": guesses} | _describe_clock(outcomes[0])
    return {"move": FollowedMove.from_outcome(outcome)} | _describe_clock(outcome)


@router.post("/timeline")
def get_timeline(body: GameSpec) -> Response:
    """Return the timeline of a game."""
    if not (history := body.build_game().history):
        raise InputError("the game has no moves")
    return make_json_response(serialize_timeline(history))


@router.post("/download")
def download_game(body: GameSpec) -> Json:
    """Return the `text` of a game's recorded-game file."""
    return {"text": serialize_game(body.build_game())}


@router.post("/script")
async def upload_script(request: Request, filename: str) -> Json:
    """Return the spec of a new game that is dealt from the Sequence or round file in the request's body."""
    try:
        return await run_in_threadpool(_parse_script, await request.body(), filename)
    except InputError as error:
        raise InputError(
            f"{format_truncated(filename)} is not a Sequence file or a scripted round, which are JSON files of discs"
            f" and hidden numbers: {error}"
        ) from None


@router.post("/board")
def validate_board(body: BoardRequest) -> Json:
    """Return as much as the editor's input determines: `fields`, `limits`, `board`, and `snapshot` or `error`.

    A board that is being painted is often invalid, so that is a normal response.
    """
    result: Json = {}
    fields = body.model_dump(include={"next", "rise", "ruleset", "level"})
    try:
        result |= _describe_fields(fields)
        text_fields = split_position_text(body.text)
        board_text = text_fields.pop("board")
        text_fields = {name: _parse_field(name, text) for name, text in text_fields.items()}
        if text_fields and body.prefers_text:
            if {"next", "rise"} <= text_fields.keys():  # a complete position, which omits its default fields
                fields |= {"ruleset": "hardcore", "level": 1}
            result |= _describe_fields(fields := fields | text_fields)
        board = parse_board(board_text)
        result |= {"board": board, "board_text": format_board(board), "is_bare_board": not text_fields}
        rules = resolve_ruleset(fields["ruleset"])
        next_disc = 1 if body.next is None else fields["next"]
        position = Position(
            board, next_disc, fields["rise"], rules, fields["level"] if rules.has_levels else None
        )
    except InputError as error:
        return result | {"error": str(error), "cells": getattr(error, "cells", ())}
    return result | {"snapshot": serialize_position(position)}


@router.post("/try")
def try_move(body: MoveRequest) -> Json:
    """Return the timeline of one move."""
    position = body.parsed_position
    if body.reveals is None:
        return serialize_timeline([simulate(position, body.column, seed=secrets.randbits(32))])
    return serialize_timeline([simulate(position, body.column, body.reveals)])


@router.post("/example")
def create_example(body: ExampleRequest) -> Json:
    """Return a `position` from the middle of a random game."""
    rules = resolve_ruleset(body.ruleset)
    game, policy = Game(None, rules.planning_ruleset), resolve_policy("one-move")
    for _ in range(secrets.choice(_EXAMPLE_MOVE_COUNTS)):
        if game.step(policy.decide(game.position).column).game_over:
            game.undo()
    position = game.position
    return {"position": str(Position(position.board, position.next, position.rise, rules, position.level))}


def _parse_field(name: str, text: str) -> int | str:
    """Parse one field of a position's text, without checking it against the others."""
    return str(resolve_ruleset(text)) if name == "ruleset" else _INTEGER_FIELD.check(name, text)


def _describe_fields(fields: Json) -> Json:
    rules = resolve_ruleset(fields["ruleset"])
    known_fields = {name: value for name, value in fields.items() if value is not None}
    return {
        "fields": known_fields | {"ruleset": str(rules)},
        "limits": serialize_rules(rules, max(int(fields["level"]), 1)),
    }


def _parse_script(content: bytes, filename: str) -> Json:
    record = parse_json_object(content)
    if record.get("format") == ROUND_FORMAT:
        scripted_round = parse_round(record)
        ruleset, title = "hardcore", scripted_round.name
        script = scripted_round.create_game().script or Script()
    else:
        ruleset, title, script = "sequence", filename, parse_sequence(record)

    discs, under_discs = list(script.discs), list(script.under_discs)
    rows = [list(row) for row in script.rows]
    return {
        "ruleset": ruleset,
        "script": ScriptSpec(title=title[:200], discs=discs, rows=rows, under_discs=under_discs),
    }


def _apply_followed_move(game: Game, move: FollowedMove) -> Outcome:
    """Return the outcome of `move` in a copy of `game`, without any part of its correction that changes nothing."""
    if move.corrected_board is None:
        return move.apply(game.copy())
    with suppress(MissingReveal):
        outcome = game.copy().follow(move.disc, move.column, move.reveals)
        if outcome.board == parse_board(move.corrected_board):
            if (
                outcome.game_over
                and not move.game_over
                and move.corrected_rise in (None, _get_max_rise(outcome))
            ):
                raise InputError(
                    "this board cannot have risen, since a column is full. Paint the board as it is after the rise,"
                    " or correct the clock"
                )
            if move.game_over == outcome.game_over and (
                move.game_over or move.corrected_rise in (None, outcome.rise)
            ):
                return outcome
    move = move.model_copy(update={"corrected_rise": None}) if move.game_over else move
    outcome = move.model_copy(update={"corrected_rise": None}).apply(game.copy())
    return outcome if move.corrected_rise in (None, outcome.rise) else move.apply(game.copy())


def _get_max_rise(outcome: Outcome) -> int:
    return outcome.ruleset.get_level_length(outcome.level + (outcome.rise == 0))


def _describe_clock(outcome: Outcome) -> Json:
    return {"default_rise": outcome.rise or _get_max_rise(outcome), "max_rise": _get_max_rise(outcome)}


def _guess_outcomes(game: Game, move: FollowedMove) -> list[Outcome]:
    """Return the outcome of `move` if every missed number is 1, if every one is 2, and so on."""
    outcomes: list[Outcome] = []
    for number in range(1, 8):
        reveals = list(move.reveals)
        while len(outcomes) < number:
            reveals.append(number)
            with suppress(MissingReveal):
                outcomes.append(game.copy().follow(move.disc, move.column, reveals))
    return outcomes
