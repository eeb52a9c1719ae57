"""Move lists: files that hold a game's columns, and take its discs from a Sequence file or a scripted round.

They are plain text, a JSON list, or a JSON object such as drop7-bench's replays and competition entries.
"""

import re
from typing import Any

from drop7.errors import InputError, format_truncated
from drop7.fileio.json_input import check_keys, get_required
from drop7.formats.fields import MAX_RECORDED_MOVES, check_rule_keys, read_columns
from drop7.formats.rounds import GAUNTLET_IDS, Round, compute_checksum, get_gauntlet
from drop7.game.game import Game
from drop7.game.rulesets import HARDCORE, SequenceMode
from drop7.game.rulesets import ruleset as resolve_ruleset
from drop7.game.script import Script, validate_list

_KEYS = ("columns", "frames", "roundId", "ruleset")
_COMMENT = re.compile(r"(#|//).*")
_NOTE = re.compile(r"\([\d\s,]*[^\d\s,()][^()]*\)")  # parentheses around anything but a list of numbers
_FIRST_LINE_HEADING = re.compile(r"\A(\s*+)[^\d\n]*+$", re.MULTILINE)
_ZERO_FRACTION = re.compile(r"(?<=\d)\.0+(e\+00)?\b")  # as pandas and NumPy write integers
# Where the sources and the output of dwalton76/Drop7-Sequence-Mode hold a line of play.
_EMBEDDED_LIST = re.compile(
    r"(?:column_drop\[\] = \{|answer_so_far = qw\(|PERMUTATION\[\d+\]:?|-seq)([\d,\s]+)"
)


def parse_move_text(text: str) -> list[int]:
    """Return the columns, 0-6, of a plain text list that counts them from 1. Raises `InputError` with the line."""
    text = _COMMENT.sub("", "\n".join(text.splitlines()))
    if embedded_lists := _EMBEDDED_LIST.findall(text):
        text = embedded_lists[-1]
    text = _FIRST_LINE_HEADING.sub(r"\1", _ZERO_FRACTION.sub("", text))
    tokens: list[tuple[int, str]] = []
    for line_number, line in enumerate(text.splitlines(), 1):
        tokens += [(line_number, token) for token in re.findall(r"[^\s,;'\"`{}()]+", _NOTE.sub(" ", line))]
        if len(tokens) > MAX_RECORDED_MOVES:
            raise InputError(f"a move list can hold at most {MAX_RECORDED_MOVES:,} moves")
    if not tokens:
        raise InputError("this is not valid JSON, and as a move list it holds no column")
    # Unseparated digits are accepted only if all are, so that a table of move numbers and columns is rejected.
    is_separated = any(len(token) == 1 for _, token in tokens)
    for line_number, token in tokens:
        if not re.fullmatch("[1-7]" if is_separated else "[1-7]+", token):
            hint = (
                "; plain text counts columns from 1, and a JSON list from 0"
                if token.isdigit() and "0" in token
                else ""
            )
            raise InputError(
                f"line {line_number}: a move list holds columns from 1 to 7, got {format_truncated(token)}{hint}"
            )
    return [int(digit) - 1 for _, token in tokens for digit in token]


def read_move_list(
    record: dict[str, Any], sequence: Script | None, round: Round | None
) -> tuple[Game, tuple[int, ...]]:
    """Return the unplayed game that the move list `record` belongs to, and its columns."""
    check_keys(record, (*_KEYS, "round"))
    if "frames" in record and "columns" not in record:
        columns = read_columns([get_required(frame, "column") for frame in _get_frames(record)])
    else:
        columns = read_columns(get_required(record, "columns"))
    round_id = record.get("roundId", record.get("round"))
    if sequence is not None:
        if round is not None or isinstance(round_id, str):
            raise InputError("the discs come from a Sequence file or from a round, not both")
        rules = resolve_ruleset(record.get("ruleset", SequenceMode()))
        if rules.is_seeded:
            raise InputError(f"the key 'ruleset' names {rules.name}, so the moves take no Sequence file")
        return Game(ruleset=rules, script=sequence), columns
    return _resolve_round(round_id, round).create_game(record.get("ruleset", HARDCORE)), columns


def verify_move_list(record: dict[str, Any], game: Game) -> None:
    """Raise `InputError` unless the replayed `game` has the rules, and any round results, that `record` states."""
    check_rule_keys(record, _KEYS, game)
    if "roundId" not in record:
        return
    score = 0
    for index, (frame, outcome) in enumerate(zip(_get_frames(record), game.history, strict=False)):
        score += outcome.points
        actual = {"column": outcome.column, "disc": outcome.disc, "board": outcome.board}
        _verify_values(frame, actual | {"scoreDelta": outcome.points, "score": score}, f"frames[{index}].")
    _verify_values(record, {"score": game.score, "checksum": compute_checksum(game)})
    if type(record.get("moves")) is int:
        _verify_values(record, {"moves": game.moves})


def _get_frames(record: dict[str, Any]) -> list[dict[str, Any]]:
    frames = validate_list("frames", record.get("frames", ()))
    if not all(isinstance(frame, dict) for frame in frames):
        raise InputError("frames must be a list of objects")
    return frames


def _resolve_round(round_id: Any, round: Round | None) -> Round:
    if round is not None:
        if isinstance(round_id, str) and round_id != round.id:
            raise InputError(f"the moves belong to the round {format_truncated(round_id)}, not '{round.id}'")
        return round
    if round_id is None:
        raise InputError(
            "the file holds moves but no discs; give them with --sequence FILE or --round ID_OR_FILE"
        )
    if round_id not in GAUNTLET_IDS:
        raise InputError(f"the round {format_truncated(round_id)} is not built in; give it with --round FILE")
    return get_gauntlet(round_id)


def _verify_values(stated: dict[str, Any], actual: dict[str, Any], prefix: str = "") -> None:
    for key, value in actual.items():
        if stated.get(key, value) != value:
            raise InputError(
                f"{prefix}{key} is {format_truncated(stated[key])}, but the replay gives {value!r}"
            )
