"""`drop7 review`."""

from collections.abc import Iterable
from pathlib import Path
from textwrap import fill
from typing import Annotated

import typer
lazy from rich.progress import Progress
lazy from rich.table import Table

from drop7.cli.game_options import RoundOption
from drop7.cli.output import AsJson, make_console, make_table, print_json
from drop7.cli.screen import format_score_line
lazy from drop7.analysis.review import MoveReview, Review, Unit, review_game
lazy from drop7.analysis.review_summary import BreakdownRow, round_cost, summarize_review
lazy from drop7.formats.record_reader import load_game

_WORST_MOVE_COUNT = 5
_SPARKLINE_BARS = "▁▂▃▄▅▆▇█"
_SPARKLINE_WIDTH = 72
_PARAGRAPH_WIDTH = 100


def review(
    file: Annotated[Path, typer.Argument(help="A recorded game, finished or not, in any mode but Sequence.")],
    policy: Annotated[
        str, typer.Option(help="The reviewing policy: best, fast or deep, with any keys.")
    ] = "best",
    moves: Annotated[bool, typer.Option("--moves", help="List every move.")] = False,
    round_spec: RoundOption = None,
    as_json: AsJson = False,
) -> None:
    """Find a game's worst moves, and separate luck from errors.

    Example: drop7 review my-game.json --moves
    """
    game, status_console = load_game(file, round=round_spec), make_console(stderr=True)
    with Progress(console=status_console, transient=True, disable=not status_console.is_terminal) as progress:
        task = progress.add_task("Reviewing", total=game.moves)
        result = review_game(game, policy, progress=lambda count: progress.update(task, completed=count))
    if as_json:
        print_json(result.as_dict())
        return

    console, summary, unit = make_console(), summarize_review(result), result.unit

    def print_paragraph(text: str, style: str | None = None) -> None:
        console.print("\n" + fill(text, min(console.width, _PARAGRAPH_WIDTH)), style=style)

    console.print(format_score_line(game, "Unfinished"), style="bold")
    print_paragraph(" ".join(summary.sentences))
    if summary.score_note:
        print_paragraph(summary.score_note, "yellow")
    console.print("", _make_breakdown_table(summary.rows, unit), sep="\n")
    if not console.options.ascii_only:
        console.print(_format_sparkline(result))
    print_paragraph(summary.verdict_counts)
    worst_moves = [result.moves[move.number - 1] for move in summary.worst[:_WORST_MOVE_COUNT]]
    if moves or worst_moves:
        console.print("", _make_move_table(result.moves if moves else worst_moves, unit), sep="\n")
    if worst_moves:
        print_paragraph(summary.ranking_note, "dim")
    print_paragraph(
        f"Reviewed by {result.policy}. {unit.label}: {unit.definition}, assuming {result.assumption}.", "dim"
    )


def _format_sparkline(result: Review) -> str:
    values = [max(move.life[move.column] or 0.0, 0.0) for move in result.moves]
    max_value, step = max(*values, 1), -(-len(values) // _SPARKLINE_WIDTH)
    bars = "".join(
        _SPARKLINE_BARS[round(value / max_value * (len(_SPARKLINE_BARS) - 1))] for value in values[::step]
    )
    return f"\n{result.unit.label} after each move, from 0 to {max_value:,.0f}:\n{bars}"


def _make_breakdown_table(rows: list[BreakdownRow], unit: Unit) -> Table:
    table = make_table("", unit.name, "of which")
    table.add_column("definition")
    for row in rows:
        amount = f"{row.value:{'+' * row.is_change},.{unit.decimals}f}"
        if row.is_part:
            table.add_row(f"  {row.label}", "", amount, row.definition, style="dim")
        else:
            table.add_row(row.label, amount, "", row.definition)
    return table


def _make_move_table(moves: Iterable[MoveReview], unit: Unit) -> Table:
    table = make_table(
        "move",
        "disc",
        "played",
        "better",
        "expected",
        "cost",
        "fraction",
        "verdict",
        "disc luck",
        "reveal luck",
    )
    number_format = f"z,.{unit.decimals}f"
    for move in moves:
        table.add_row(
            f"{move.number}{' (corrected)' * move.corrected}",
            "gray" if move.position.next == 8 else str(move.position.next),
            str(move.column + 1),
            str(move.best + 1) if move.verdict else "",
            f"{move.life[move.column]:{number_format}}",
            f"{round_cost(move):{number_format}}",
            f"{move.cost_fraction:z.1%}",
            move.verdict or "",
            f"{move.disc_luck:+{number_format}}",
            f"{move.reveal_luck:+{number_format}}",
        )
    return table
