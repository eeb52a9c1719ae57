"""`drop7 play`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
lazy from rich.console import Console

from drop7.cli.game_options import Delay, RoundOption, SaveFile, SequenceFile, validate_game_options
from drop7.cli.output import BOARD_LEGEND, AsJson, LevelBonus, make_console, make_table, print_json
from drop7.cli.screen import animate_moves, format_move, print_result, render_game, summarize_game
from drop7.errors import InputError, format_truncated
from drop7.specs import make_integer_parameter
lazy from drop7 import registry
lazy from drop7.formats.fields import MAX_RECORDED_MOVES
lazy from drop7.formats.record_writer import save_game
lazy from drop7.formats.rounds import load_round
lazy from drop7.formats.sequence import load_sequence
lazy from drop7.game.game import Game
lazy from drop7.game.outcome import Outcome
lazy from drop7.game.rulesets import ruleset as resolve_ruleset
lazy from drop7.planners.base import Policy
lazy from drop7.planners.decision import ColumnValues, Decision
lazy from drop7.planners.explanation import compute_costs, format_number

_INSTRUCTIONS = "Type a column (1-7), h for a hint, u to undo or q to quit, then Enter."


def play(
    policy: Annotated[
        str | None, typer.Option(help="Gives the hints, or plays with --watch. Default: best.")
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Let the policy play.")] = False,
    hints: Annotated[bool, typer.Option(help="Show a hint before every move.")] = True,
    seed: Annotated[str | None, typer.Option(help="Decimal or hexadecimal. Default: a fresh one.")] = None,
    ruleset: Annotated[
        str | None, typer.Option(help="hardcore (the default), classic, blitz or normal, with any keys.")
    ] = None,
    sequence: SequenceFile = None,
    round: RoundOption = None,
    level_bonus: LevelBonus = None,
    max_moves: Annotated[int, typer.Option(help="Stop after this many moves.")] = 2000,
    delay: Delay = 0.12,
    save: SaveFile = None,
    as_json: AsJson = False,
) -> None:
    """Play in the terminal with hints, or watch a policy.

    Example: drop7 play --watch --policy open-loop-beam --seed 42 --save game.json
    """
    validate_game_options(delay, save)
    make_integer_parameter(1, MAX_RECORDED_MOVES).check("--max-moves", max_moves)
    game, title, max_moves = _create_game(seed, ruleset, sequence, round, level_bonus, max_moves)
    player = registry.policy(registry.DEFAULT_POLICY if policy is None else policy)
    player = player if watch else player.for_analysis()
    player.check_ruleset(game.ruleset.planning_ruleset)
    if save:
        save_game(game, save, overwrite=False)  # an unwritable path fails before the game starts
    console = make_console(stderr=as_json)
    console.print(f"{title} ({BOARD_LEGEND})")
    session = _Session(console, game, player, max_moves, delay if console.is_terminal else 0, save)
    try:
        if watch:
            session.watch_policy()
        else:
            session.play_interactively(hints)
    finally:
        session.save_progress()
        is_censored = game.moves == max_moves and not game.game_over
        is_out_of_data = game.out_of_data and not (round and is_censored)
        print_result(console, game, "Out of data" if is_out_of_data else "Stopped")
    if as_json:
        settings = {"seed": game.seed, "policy": str(player)}
        ending = {"out_of_data": is_out_of_data, "censored": is_censored and not is_out_of_data}
        print_json(summarize_game(game) | settings | ending)


def _create_game(
    seed: str | None,
    ruleset: str | None,
    sequence: Path | None,
    round_name: str | None,
    level_bonus: int | None,
    max_moves: int,
) -> tuple[Game, str, int]:
    """Return the game that the options describe, its title, and its move limit."""
    if sum(source is not None for source in (seed, sequence, round_name)) > 1:
        raise InputError("the discs come from one of --seed, --sequence and --round")
    rules = resolve_ruleset(ruleset or ("sequence" if sequence else "hardcore")).with_bonus(level_bonus)
    if rules.is_seeded == (sequence is not None):
        raise InputError("the ruleset 'sequence', and no other, takes its discs from --sequence FILE")
    if sequence is not None:
        return Game(ruleset=rules, script=load_sequence(sequence)), str(rules), max_moves
    if round_name is not None:
        round = load_round(round_name)
        return round.create_game(rules), f"{rules}, round {round.id}", min(max_moves, round.max_moves)
    game = Game(seed, rules)
    return game, f"{rules}, seed {game.seed}", max_moves


class _Session:
    """One game in the terminal. The policy sees only positions, also where a script fixes the discs."""

    # Not a dataclass, whose annotations would resolve the lazy imports and load Numba for `--help`.
    def __init__(
        self,
        console: Console,
        game: Game,
        policy: Policy,
        max_moves: int,
        delay: float,
        save_path: Path | None,
    ) -> None:
        self.console, self.game, self.policy = console, game, policy
        self.max_moves, self.delay, self.save_path = max_moves, delay, save_path
        self._printed_notes: set[str] = set()

    def watch_policy(self) -> None:
        def iterate_moves() -> Iterator[Outcome]:
            while self._is_running():
                yield self.game.step(self._decide().column)

        if self.delay:
            animate_moves(self.console, iterate_moves(), self.delay)
        else:
            for outcome in iterate_moves():  # `print` is faster than Rich
                print(format_move(self.game.moves, outcome), file=self.console.file, flush=True)

    def play_interactively(self, show_hints: bool) -> None:
        game, console = self.game, self.console
        console.print(_INSTRUCTIONS)
        while self._is_running():
            console.print(render_game(game))
            hint = self._print_hint() if show_hints else None
            while (command := self._read_command()) == "h":
                hint = self._print_hint()
            if command == "q":
                return
            if command == "u":
                game.undo()
            else:
                outcome = game.step(int(command) - 1)
                if self.delay:
                    animate_moves(console, [outcome], self.delay, game.moves - 1, game.score - outcome.points)
                console.print(format_move(game.moves, outcome) + _format_cost(hint, outcome.column))
            self.save_progress()  # so that closing the terminal loses no move

    def save_progress(self) -> None:
        if self.save_path:
            save_game(self.game, self.save_path)

    def _is_running(self) -> bool:
        return self.game.next is not None and self.game.moves < self.max_moves

    def _decide(self) -> Decision:
        return self.policy.decide(self.game.position.for_planning())

    def _read_command(self) -> str:
        """Prompt until the input is a legal column (1-7), "h", "u" or "q". The end of the input is "q"."""
        legal_labels = [str(column + 1) for column in self.game.position.legal_columns]
        while True:
            self.console.print(f"Move {self.game.moves + 1}> ", end="")
            text = (sys.stdin.readline() or "q").strip().lower()
            if not sys.stdin.isatty():
                self.console.print()
            if text in ("u", "undo") and not self.game.moves:
                self.console.print("There is no move to undo.")
            elif text in (*legal_labels, "h", "hint", "u", "undo", "q", "quit"):
                return text[0]
            elif text in list("1234567"):
                self.console.print(f"Column {text} is full.")
            elif text:
                self.console.print(f"{format_truncated(text)} is not a move. {_INSTRUCTIONS}")

    def _print_hint(self) -> Decision:
        decision = self._decide()
        self.console.print(f"Hint from {self.policy.name}: column {decision.column + 1}", style="bold")
        values, label, _, decimals = _get_hint_values(decision)
        if any(value is not None for value in values):
            table = make_table("column", *"1234567")
            table.add_row(label, *[format_number(value, decimals) for value in values])
            table.add_row("cost", *[format_number(cost, decimals) for cost in compute_costs(values)])
            table.columns[decision.column + 1].style = "bold green"
            if self.console.measure(table).maximum >= self.console.width:
                table.padding = 0  # seven values in the millions then fit 80 columns
            self.console.print(table)
            if forecast := decision.forecast:
                self._print_note_once(
                    f"These are the expected further {label}, assuming {forecast.assumption}."
                )
            else:
                self._print_note_once("A search value only ranks the columns; it does not predict the score.")
            self._print_note_once("A column's cost is its difference from the best column.")
        if not self.game.ruleset.is_seeded:
            self._print_note_once(
                "Hints treat the discs as random, as in Normal. drop7 solve uses their order."
            )
        return decision

    def _print_note_once(self, note: str) -> None:
        if note not in self._printed_notes:
            self._printed_notes.add(note)
            self.console.print(note, style="dim")


def _get_hint_values(decision: Decision) -> tuple[ColumnValues, str, str, int]:
    """Return the column values of `decision` that mean most to a player, and their label, unit and decimals."""
    forecast = decision.forecast
    if forecast and forecast.life:
        return forecast.life, "moves of life", "moves", 1
    if forecast and forecast.points:
        return forecast.points, "points", "expected points", 0
    return decision.values, "search value", "", 0


def _format_cost(hint: Decision | None, column: int) -> str:
    """Return a clause with the cost of playing `column`, or "" if `hint` has no forecast or prefers it."""
    if hint is None or hint.forecast is None or column == hint.column:
        return ""
    values, _, unit, decimals = _get_hint_values(hint)
    cost = compute_costs(values)[column]
    return (
        f" (cost: {format_number(cost, decimals)} {unit}, against column {hint.column + 1})" if cost else ""
    )
