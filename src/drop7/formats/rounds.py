"""Scripted rounds: Hardcore games whose discs and hidden numbers are the same for every policy."""

import dataclasses
import hashlib
import json
import os
import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from drop7.engine.bitboard import SIZE
from drop7.engine.rng import draw_mulberry32, word_to_disc
from drop7.errors import InputError, format_truncated
from drop7.fileio.json_input import JsonContent, check_keys, get_required, parse_json_object, read_file
from drop7.fileio.paths import FilePath, expand_user_path, format_path
from drop7.formats.fields import check_rule_keys
from drop7.game.game import Game
from drop7.game.rulesets import HARDCORE, Ruleset
from drop7.game.rulesets import ruleset as resolve_ruleset
from drop7.game.script import Script, validate_hidden_rows, validate_integers

ROUND_FORMAT = "drop7-scripted-round-v1"
GAUNTLET_IDS = tuple(f"gauntlet-{number:02}" for number in range(1, 9))

_GAUNTLET_BASE_SEED, _GAUNTLET_MOVE_COUNT, _GAUNTLET_ROW_COUNT = 0x5EED0000, 2000, 420
_ID_PATTERN = "[a-z0-9][a-z0-9-]*"
_TEXT_KEYS = {  # key: (pattern, its description)
    "format": (re.escape(ROUND_FORMAT), f"'{ROUND_FORMAT}'"),
    "id": (_ID_PATTERN, "lower-case letters, digits and hyphens, with no leading hyphen"),
    "name": (".+", "a non-empty string"),
    "generatorSeedHex": (".*", "a string"),
}
_KEYS = (*_TEXT_KEYS, "maximumMoves", "discs", "latentRows")


@dataclass(frozen=True)
class Round:
    """A scripted round, as `load_round` and `gauntlets` return it."""

    id: str
    name: str
    origin: str  # the key `generatorSeedHex`, which play never uses
    max_moves: int
    script: Script

    def create_game(self, ruleset: Ruleset | str = HARDCORE) -> Game:
        """Return a new game of this round, which is out of data after `max_moves` moves.

        Raises:
            InputError: `ruleset` is not Hardcore with a fixed opening.
        """
        rules = resolve_ruleset(ruleset)
        if not rules.is_hardcore or rules.has_random_opening:
            raise InputError(f"a scripted round needs the ruleset 'hardcore', with any keys, got '{rules}'")
        script = dataclasses.replace(self.script, discs=self.script.discs[: self.max_moves], under_discs=())
        return Game(ruleset=rules, script=script)

    def to_json(self) -> str:
        """Return the round's file, byte for byte as drop7-bench writes it."""
        values = ROUND_FORMAT, self.id, self.name, self.origin, self.max_moves
        content: dict[str, Any] = dict(
            zip(_KEYS, (*values, self.script.discs, self.script.rows), strict=True)
        )
        return json.dumps(content, separators=(",", ":")) + "\n"


def load_round(path: FilePath) -> Round:
    """Return a scripted round.

    Args:
        path: A round file, or the id of a built-in round, `gauntlet-01` to `gauntlet-08`. An existing file wins.

    Raises:
        InputError: There is no such round, or the file is invalid.
    """
    name = os.fspath(file := expand_user_path(path))
    if re.fullmatch(_ID_PATTERN, name.lower()) and not os.path.isfile(file):  # noqa: PTH113
        if name.lower() not in GAUNTLET_IDS:
            raise InputError(
                f"{format_path(name)} is neither a file nor a built-in round, {GAUNTLET_IDS[0]} to {GAUNTLET_IDS[-1]}"
            )
        return get_gauntlet(name.lower())
    return read_file(path, parse_round)


def parse_round(content: JsonContent) -> Round:
    """Return the round in a file's text or bytes, or in its decoded JSON. Raises `InputError` if it is invalid."""
    record = parse_json_object(content)
    check_keys(record, _KEYS)
    for key, (pattern, expected) in _TEXT_KEYS.items():
        text = get_required(record, key)
        if not (isinstance(text, str) and re.fullmatch(pattern, text, re.DOTALL)):
            raise InputError(f"{key} must be {expected}, got {format_truncated(text)}")
    max_moves = get_required(record, "maximumMoves")
    if type(max_moves) is not int or max_moves < 1:
        raise InputError(f"maximumMoves must be an integer >= 1, got {format_truncated(max_moves)}")
    discs = validate_integers("discs", get_required(record, "discs"), 1, SIZE)
    rows = validate_hidden_rows("latentRows", get_required(record, "latentRows"), allow_none=False)
    for key, min_length in ("discs", max_moves), ("latentRows", (max_moves + 4) // 5 + 1):
        if len(record[key]) < min_length:
            raise InputError(
                f"{key} has {len(record[key]):,} entries, too few for maximumMoves of {format_truncated(max_moves)}"
            )
    check_rule_keys(record, _KEYS, Game.followed())
    return Round(record["id"], record["name"], record["generatorSeedHex"], max_moves, Script(discs, rows))


def gauntlets() -> list[Round]:
    """Return drop7-bench's eight published rounds."""
    return [get_gauntlet(round_id) for round_id in GAUNTLET_IDS]


@cache
def get_gauntlet(round_id: str) -> Round:
    """Return the built-in round `round_id`, or raise `InputError`. It never opens a file."""
    if round_id not in GAUNTLET_IDS:
        raise InputError(
            f"a built-in round is one of {GAUNTLET_IDS[0]} to {GAUNTLET_IDS[-1]}, got {format_truncated(round_id)}"
        )
    number = GAUNTLET_IDS.index(round_id) + 1
    seed, word_count = _GAUNTLET_BASE_SEED + number, _GAUNTLET_MOVE_COUNT + SIZE * _GAUNTLET_ROW_COUNT
    numbers = [word_to_disc(draw_mulberry32(seed, word)) for word in range(1, word_count + 1)]
    rows = [numbers[start : start + SIZE] for start in range(_GAUNTLET_MOVE_COUNT, word_count, SIZE)]
    script = Script(numbers[:_GAUNTLET_MOVE_COUNT], rows)
    return Round(round_id, f"Gauntlet {number:02}", hex(seed), _GAUNTLET_MOVE_COUNT, script)


def compute_checksum(game: Game) -> str:
    """Return drop7-bench's digest of the columns, points and boards of `game`."""
    moves = "|".join(f"{outcome.column}:{outcome.points}:{outcome.board}" for outcome in game.history)
    return hashlib.sha256(moves.encode()).hexdigest()[:16]
