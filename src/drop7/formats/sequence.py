"""Sequence files, which hold the discs of Sequence mode."""

from drop7.errors import InputError, format_truncated
from drop7.fileio.json_input import JsonContent, check_keys, parse_json_object, read_file
from drop7.fileio.paths import FilePath
from drop7.formats.fields import SCRIPT_KEYS, check_rule_keys, read_script
from drop7.game.game import Game
from drop7.game.rulesets import SequenceMode
from drop7.game.script import Script, validate_list

SEQUENCE_FORMAT = "drop7-sequence-discs-v1"

_KEYS = ("format", "dropsPerLevel", *SCRIPT_KEYS)


def load_sequence(path: FilePath) -> Script:
    """Read the Sequence file `path`.

    Returns:
        The script for `Game(ruleset="sequence", script=...)`.

    Raises:
        InputError: The file cannot be read, is invalid, or contradicts the rules of Sequence.
    """
    return read_file(path, parse_sequence)


def parse_sequence(content: JsonContent) -> Script:
    """Like `load_sequence`, from a file's text or bytes, or from its decoded JSON."""
    record, rules = parse_json_object(content), SequenceMode()
    check_keys(record, _KEYS)
    if record.get("format", SEQUENCE_FORMAT) != SEQUENCE_FORMAT:
        raise InputError(
            f"format must be '{SEQUENCE_FORMAT}' or absent, got {format_truncated(record['format'])}"
        )
    for level, drop_count in enumerate(validate_list("dropsPerLevel", record.get("dropsPerLevel", ())), 1):
        if drop_count != rules.get_level_length(level):
            raise InputError(
                f"dropsPerLevel gives level {level} {format_truncated(drop_count)} drops,"
                f" but Sequence has {rules.get_level_length(level)}"
            )
    script = read_script(record, allow_none=False)
    if not script.discs:
        raise InputError("discs must hold at least one disc")
    check_rule_keys(record, _KEYS, Game(ruleset=rules, script=script))
    return script
