"""Serialization of any game as a recorded game."""

import json
from typing import Any

from drop7.engine.bitboard import SIZE, SOLID
from drop7.errors import InputError
from drop7.fileio.atomic import write_atomically
from drop7.fileio.paths import FilePath, expand_user_path
from drop7.formats.fields import MAX_RECORDED_MOVES
from drop7.formats.record_reader import BENCH_FORMAT, BENCH_KEYS, BENCH_RULESETS, GAME_FORMAT, validate_format
from drop7.game.game import Game
from drop7.game.notation import format_board, list_gray_cells, parse_board
from drop7.game.outcome import Outcome
from drop7.game.script import Hidden, Script

_PLACEHOLDER_NUMBER = 1  # for a gray that never opened, since BENCH_FORMAT has no null

# Where the record holds a gray's number: one of its lists, and an index in it.
type _Reference = tuple[list[Hidden], int]


def save_game(game: Game, path: FilePath, format: str = GAME_FORMAT, *, overwrite: bool = True) -> None:
    """Write a game atomically, as a recorded game.

    Args:
        game: Any game, finished or not.
        path: The output file.
        format: `drop7-game-v1`, or drop7-bench's `drop7-recorded-game-v2`.
        overwrite: Whether an existing file may be replaced.

    Raises:
        InputError: `format` cannot hold the game, or the file cannot be written.
    """
    write_atomically(expand_user_path(path), serialize_game(game, format).encode(), overwrite)


def serialize_game(game: Game, format: str = GAME_FORMAT) -> str:
    """Return `game_record` as JSON text, with one line for each key."""
    lines = [f'  "{key}": {json.dumps(value)}' for key, value in game_record(game, format).items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def game_record(game: Game, format: str = GAME_FORMAT) -> dict[str, Any]:
    """Return the JSON object that `save_game` writes. A seeded game's hidden numbers are those that were revealed.

    Raises:
        InputError: `format` is unknown, or cannot hold the game.
    """
    validate_format(format)
    if game.moves > MAX_RECORDED_MOVES:
        raise InputError(f"a recorded game holds at most {MAX_RECORDED_MOVES:,} moves, got {game.moves:,}")
    tracker, rules = _HiddenNumberTracker(game), game.ruleset
    for index, outcome in enumerate(game.history):
        tracker.add_move(index, outcome)
    record: dict[str, Any] = {"format": format, "ruleset": rules.id}
    if rules.has_random_opening or game.opening_board != parse_board(rules.opening):
        record["board"] = format_board(game.opening_board)
    if game.opening_rise != rules.get_level_length(game.opening_level):
        record["rise"] = game.opening_rise
    if game.opening_level != 1:
        record["level"] = game.opening_level
    discs = [outcome.disc for outcome in game.history]
    record.update(
        columns=game.columns, discs=discs, dropLatentValues=tracker.under_discs, coveredRows=tracker.rows
    )
    if any(tracker.under_opening):
        record["boardLatentValues"] = tracker.under_opening
    if tracker.corrections:
        record["corrections"] = tracker.corrections
    return record if format == GAME_FORMAT else _convert_to_bench_format(record, game)


def _convert_to_bench_format(record: dict[str, Any], game: Game) -> dict[str, Any]:
    if not game.game_over or record.keys() != set(BENCH_KEYS) or record["ruleset"] not in BENCH_RULESETS:
        raise InputError(
            f"{BENCH_FORMAT} holds only finished, uncorrected Hardcore and Classic games with the default rules"
            f" and opening; {GAME_FORMAT} holds any game"
        )
    drops = zip(record["discs"], record["dropLatentValues"], strict=True)
    return record | {
        "dropLatentValues": [
            number or _PLACEHOLDER_NUMBER if disc == SOLID else None for disc, number in drops
        ],
        "coveredRows": [[number or _PLACEHOLDER_NUMBER for number in row] for row in record["coveredRows"]],
    }


class _HiddenNumberTracker:
    """Maps each revealed number back to the drop or row that introduced its gray disc.

    The grays of a column never change order, so each column is a stack of references, bottom first.
    """

    def __init__(self, game: Game) -> None:
        self._script = script = game.script or Script()
        upper_count = len(list_gray_cells(game.opening_board[:-SIZE]))
        self.under_opening = list(script.under_opening or [None] * upper_count)
        self.under_discs: list[Hidden] = []
        self.rows = [list(script.get_row(0))]
        self.corrections: list[dict[str, Any]] = []
        references = [(self.under_opening, index) for index in range(upper_count)]
        references += [(self.rows[0], column) for column in list_gray_cells(game.opening_board[-SIZE:])]
        self._reset_stacks(game.opening_board, references)

    def add_move(self, index: int, outcome: Outcome) -> None:
        """Record the grays that move `index` adds and opens. Moves must be added in order."""
        is_scripted = outcome.disc == SOLID and index < len(self._script.discs)
        self.under_discs.append(self._script.under_discs[index] if is_scripted else None)
        if outcome.disc == SOLID:
            self._stacks[outcome.column].append((self.under_discs, index))
        if outcome.rose or outcome.after_rise:
            self.rows.append(list(self._script.get_row(len(self.rows))))
        self._record_reveals(outcome, after_rise=False)
        if outcome.after_rise:
            for column, stack in enumerate(self._stacks):
                stack.insert(0, (self.rows[-1], column))
            self._record_reveals(outcome, after_rise=True)
        if correction := outcome.correction:
            numbers = list(correction.hidden)
            entry = {"move": index, "board": format_board(correction.board), "latentValues": numbers}
            if correction.game_over:
                entry["gameOver"] = True
            if correction.rise is not None and outcome.rise:
                entry["rise"] = outcome.rise
            self.corrections.append(entry)
            self._reset_stacks(correction.board, [(numbers, offset) for offset in range(len(numbers))])

    def _reset_stacks(self, board: str, references: list[_Reference]) -> None:
        """Rebuild the stacks from `board`, whose grays have these `references`, in reading order."""
        self._stacks: list[list[_Reference]] = [[] for _ in range(SIZE)]
        for cell, reference in zip(list_gray_cells(board), references, strict=True):
            self._stacks[cell % SIZE].insert(0, reference)

    def _record_reveals(self, outcome: Outcome, after_rise: bool) -> None:
        for wave in outcome.waves:
            if wave.after_rise == after_rise:
                for cell, number in zip(wave.revealed, wave.numbers, strict=True):
                    stack_index = len(list_gray_cells(wave.before[cell + SIZE :: SIZE]))
                    numbers, index = self._stacks[cell % SIZE].pop(stack_index)
                    numbers[index] = number
