"""The fields that several game file formats share, and the check for keys that would be silently ignored."""

import re
from collections.abc import Container
from contextlib import suppress
from typing import Any

from drop7.engine.bitboard import SIZE, SOLID
from drop7.errors import InputError, format_truncated
from drop7.fileio.json_input import get_required, normalize_key
from drop7.game.game import Game
from drop7.game.notation import parse_board
from drop7.game.rulesets import RULESETS, Ruleset
from drop7.game.rulesets import ruleset as resolve_ruleset
from drop7.game.script import (
    Script,
    validate_hidden_numbers,
    validate_hidden_rows,
    validate_integers,
    validate_list,
)

MAX_RECORDED_MOVES = 20_000
SCRIPT_KEYS = ("discs", "dropLatentValues", "coveredRows")

# Matches a normalized key whose name states a rule or an opening state.
_RULE_KEY = re.compile(
    r"bonus|opening|pays|^(game)?mode$|^rule(s|set|setid)?$|^gr[ae]y(share|prob|chance|rate)"
    r"|(least|min|minimum|first)drops|(drops|moves)(perlevel|perrise|remaining|left|until)"
    r"|^(start|starting|initial|first)?(board|grid|level|rise|riseclock|clock)$"
    r"|^(boardlatentvalues|corrections)$"
)


def read_columns(values: Any) -> tuple[int, ...]:
    """Return the JSON list `values` as columns 0-6, or raise `InputError`."""
    columns = _validate_length("columns", values, MAX_RECORDED_MOVES)
    try:
        return validate_integers("columns", columns, 0, SIZE - 1)
    except InputError as error:
        if str(error).endswith(f"got {SIZE}"):
            raise InputError(
                f"{error}; JSON counts columns from 0, so subtract 1 from each (plain text counts from 1)"
            ) from None
        raise


def read_script(record: dict[str, Any], allow_none: bool) -> Script:
    """Return the script in the SCRIPT_KEYS of `record`. With `allow_none`, hidden numbers may be null."""
    discs, under_discs, rows = (
        _validate_length(key, get_required(record, key), MAX_RECORDED_MOVES + (key == "coveredRows"))
        for key in SCRIPT_KEYS
    )
    discs = validate_integers("discs", discs, 1, SOLID)
    under_discs = validate_hidden_numbers("dropLatentValues", under_discs)
    rows = validate_hidden_rows("coveredRows", rows, allow_none)
    if len(under_discs) != len(discs):
        raise InputError(f"there are {len(discs):,} discs but {len(under_discs):,} dropLatentValues")
    if not rows:
        raise InputError("coveredRows must start with the opening row")
    if not allow_none and (SOLID, None) in (pairs := list(zip(discs, under_discs, strict=True))):
        raise InputError(
            f"dropLatentValues[{pairs.index((SOLID, None))}] must be the number in that gray disc"
        )
    under_opening = record.get("boardLatentValues", ()) if allow_none else ()
    return Script(discs, rows, under_discs, validate_hidden_numbers("boardLatentValues", under_opening))


def check_rule_keys(record: dict[str, Any], used_keys: Container[str], game: Game) -> None:
    """Raise `InputError` if a key outside `used_keys` states a rule or a state that is not true of `game`."""
    for key, value in record.items():
        name = normalize_key(key)
        if key in used_keys or not _RULE_KEY.search(name) or _is_consistent(name, value, game):
            continue
        rule_name = _find_rule_name(name, game.ruleset)
        advice = (
            f"rules are set in a game's 'ruleset' key or with --ruleset, as in '{game.ruleset.name}:{rule_name}=...'"
            if rule_name
            else "remove it, or use the keys of drop7-game-v1, such as 'ruleset', 'board', 'rise' and 'level'"
        )
        raise InputError(
            f"the key {format_truncated(key)}, with the value {format_truncated(value)}, would be ignored; {advice}"
        )


def _find_rule_name(normalized_key: str, rules: Ruleset) -> str | None:
    return next((name for name in rules.get_parameters() if normalize_key(name) == normalized_key), None)


def _is_consistent(name: str, value: Any, game: Game) -> bool:
    """Return whether `value` is what `game` has for the normalized key `name`, at its opening or at its end."""
    rules = game.ruleset
    with suppress(InputError):
        if rule_name := _find_rule_name(name, rules):
            return rules.get_parameters()[rule_name][0].check(rule_name, value) == getattr(rules, rule_name)
        match name:
            case _ if value is None:
                return True
            case "ruleset" | "rulesetid" | "rules":
                return resolve_ruleset(value) == rules
            case "mode" | "gamemode":  # the shipped game's Hardcore is Blitz, and its Classic is Normal
                mode = RULESETS.get(str(value).lower())
                return mode is None or issubclass(mode, type(rules)) or isinstance(rules, mode)
            case "board":
                return parse_board(value) in (game.opening_board, game.board)
            case "rise":
                return value in (game.opening_rise, game.rise)
            case "level":
                return value in (game.opening_level, game.level)
            case "corrections" | "boardlatentvalues":
                return not value
    return False


def _validate_length(key: str, values: Any, max_length: int) -> Any:
    if len(validate_list(key, values)) > max_length:
        raise InputError(f"{key} has {len(values):,} entries, and the limit is {max_length:,}")
    return values
