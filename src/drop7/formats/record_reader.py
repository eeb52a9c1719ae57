"""The one loader of game files: `drop7-game-v1`, drop7-bench's `drop7-recorded-game-v2`, and move lists."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from drop7.errors import InputError, format_truncated
from drop7.fileio.json_input import (
    JsonContent,
    check_keys,
    decode_text,
    get_required,
    parse_json,
    parse_json_object,
    read_file,
)
from drop7.fileio.paths import FilePath
from drop7.formats.fields import SCRIPT_KEYS, check_rule_keys, read_columns, read_script
from drop7.formats.move_list import parse_move_text, read_move_list, verify_move_list
from drop7.formats.rounds import Round, load_round
from drop7.formats.sequence import load_sequence
from drop7.game.game import Game
from drop7.game.outcome import Correction, FullColumnError
from drop7.game.rulesets import Classic, Hardcore
from drop7.game.script import Script, validate_hidden_numbers, validate_list
from drop7.specs import make_integer_parameter

GAME_FORMAT, BENCH_FORMAT = "drop7-game-v1", "drop7-recorded-game-v2"
BENCH_RULESETS = (Hardcore.base_id, Classic.base_id)
BENCH_KEYS = ("format", "ruleset", "columns", *SCRIPT_KEYS)

_OPENING_KEYS = ("board", "rise", "level")
_GAME_KEYS = (*BENCH_KEYS, *_OPENING_KEYS, "boardLatentValues", "corrections")
_CORRECTION_KEYS = ("move", "board", "latentValues", "gameOver", "rise")
_JSON_START = re.compile(r"""^\s*(\[|\{\s*+(?!\d))|\{\s*["']""")


class RecordError(InputError):
    """A game file is invalid.

    Attributes:
        kind: `invalid-format`, `trailing-move`, `illegal-column`, `invalid-configuration` or `incomplete-game`.
    """

    kind = "invalid-format"


def load_game(
    path: FilePath, *, sequence: Script | FilePath | None = None, round: Round | FilePath | None = None
) -> Game:
    """Read a game file, validate it, and play it to its last move.

    Args:
        path: A recorded game, a drop7-bench replay or competition entry, or a move list.
        sequence: For a move list, a Sequence script or its file.
        round: For a move list, a scripted round, its file or a built-in round's id.

    Returns:
        The game after its last move.

    Raises:
        RecordError: The content is invalid.
        InputError: A file cannot be read, or `sequence` or `round` is invalid.
    """
    script = sequence if sequence is None or isinstance(sequence, Script) else load_sequence(sequence)
    loaded_round = round if round is None or isinstance(round, Round) else load_round(round)
    return read_file(path, lambda content: parse_game(content, sequence=script, round=loaded_round))


def parse_game(
    content: JsonContent | list[int], *, sequence: Script | None = None, round: Round | None = None
) -> Game:
    """Like `load_game`, from a file's text or bytes, or from its decoded JSON. It opens no file."""
    with _classify_errors("invalid-format"):
        record = _decode_record(content)
        if "discs" in record or record.get("format") in (GAME_FORMAT, BENCH_FORMAT):
            if sequence or round:
                raise InputError("this file holds its own discs, so it takes no Sequence file and no round")
            return _replay_recorded_game(record)
        game, columns = read_move_list(record, sequence, round)
    _replay_columns(game, columns, {})
    with _classify_errors("invalid-configuration"):
        verify_move_list(record, game)
    return game


def validate_format(format: Any) -> None:
    """Raise `InputError` unless `format` names a format of recorded games."""
    if format not in (GAME_FORMAT, BENCH_FORMAT):
        raise InputError(
            f"format must be '{GAME_FORMAT}' or '{BENCH_FORMAT}', got {format_truncated(format)}"
        )


def _decode_record(content: JsonContent | list[int]) -> dict[str, Any]:
    value: Any = content
    if isinstance(content, str | bytes):
        text = decode_text(content)
        value = parse_json(text) if _JSON_START.search(text) else parse_move_text(text)
    return {"columns": value} if isinstance(value, list) else parse_json_object(value)


def _replay_recorded_game(record: dict[str, Any]) -> Game:
    is_bench = record.get("format") == BENCH_FORMAT
    known_keys = BENCH_KEYS if is_bench else _GAME_KEYS
    check_keys(record, known_keys)
    validate_format(get_required(record, "format"))
    columns, rules = read_columns(get_required(record, "columns")), get_required(record, "ruleset")
    if is_bench and rules not in BENCH_RULESETS:
        raise InputError(f"ruleset must be {' or '.join(BENCH_RULESETS)}, got {format_truncated(rules)}")
    if is_bench and not columns:
        raise InputError("columns must hold at least one move")
    script = read_script(record, allow_none=not is_bench)
    if len(script.discs) != len(columns):
        raise InputError(f"there are {len(columns):,} columns but {len(script.discs):,} discs")
    opening = {key: record.get(key) for key in _OPENING_KEYS if key in known_keys}
    game = Game(ruleset=rules, script=script, **opening)
    try:
        _replay_columns(game, columns, {} if is_bench else _read_corrections(record, len(columns)))
    finally:  # an ignored key is reported first, since it is the likely cause of a failed replay
        check_rule_keys(record, known_keys, game)
    _check_row_count(game)
    if is_bench and not game.game_over:
        raise _make_error("incomplete-game", f"the game is still alive after its last move, {game.moves:,}")
    if is_bench and len(script.rows) > game.level:
        raise _make_error(
            "invalid-configuration", f"the game uses {game.level:,} of the {len(script.rows):,} coveredRows"
        )
    return game


def _read_corrections(record: dict[str, Any], move_count: int) -> dict[int, Correction]:
    corrections: dict[int, Correction] = {}
    for index, entry in enumerate(validate_list("corrections", record.get("corrections", ()))):
        try:
            if not isinstance(entry, dict) or not isinstance(entry.get("gameOver", False), bool):
                raise InputError("it must be an object, whose gameOver is true or false")
            check_keys(entry, _CORRECTION_KEYS)
            if ignored_keys := entry.keys() & {"hidden", "level", "boardLatentValues"}:
                raise InputError(f"the key '{min(ignored_keys)}' is not one of {', '.join(_CORRECTION_KEYS)}")
            move = make_integer_parameter(0, move_count - 1).check("move", get_required(entry, "move"))
            if move in corrections:
                raise InputError(f"move {move} is corrected twice")
            hidden = validate_hidden_numbers("latentValues", entry.get("latentValues", ()))
            corrections[move] = Correction(
                get_required(entry, "board"), entry.get("gameOver", False), hidden, entry.get("rise")
            )
        except InputError as error:
            raise InputError(f"corrections[{index}]: {error}") from None
    return corrections


def _replay_columns(game: Game, columns: Sequence[int], corrections: Mapping[int, Correction]) -> None:
    for index, column in enumerate(columns):
        _check_row_count(game)
        if game.game_over:
            raise _make_error("trailing-move", f"move {index + 1:,} follows the end of the game")
        try:
            game.step(column, corrections.get(index))
        except InputError as error:
            kind = "illegal-column" if isinstance(error, FullColumnError) else "invalid-configuration"
            raise _make_error(kind, f"at move {index + 1:,}, {error}") from None


def _check_row_count(game: Game) -> None:
    if game.script and game.level - game.opening_level >= len(game.script.rows):
        raise _make_error(
            "invalid-configuration", f"coveredRows has no row for the rise at move {game.moves:,}"
        )


@contextmanager
def _classify_errors(kind: str) -> Iterator[None]:
    """Convert any other `InputError` into a `RecordError` of this `kind`."""
    try:
        yield
    except RecordError:
        raise
    except InputError as error:
        raise _make_error(kind, error) from None


def _make_error(kind: str, cause: object) -> RecordError:
    error = RecordError(f"{kind}: {cause}")
    error.kind = kind
    return error
