"""Terminal rendering of games: the current state, move animations and the final summary."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

lazy from rich.console import Console
lazy from rich.live import Live
lazy from rich.text import Text

from drop7.cli.output import render_board, render_disc
lazy from drop7.game.game import Game
lazy from drop7.game.outcome import Outcome


def render_game(game: Game) -> Text:
    """Return the score, the board, the next disc and the rise clock of `game`."""
    text = Text.assemble(f"\nScore {game.score:,}, level {game.level}\n", render_board(game.board))
    if game.next is not None:
        clock = "this drop" if game.rise == 1 else f"{game.rise} drops, counting this one"
        text += Text.assemble("\nNext ", render_disc(str(game.next)), f"  The board rises after {clock}.")
    return text


def format_move(move_number: int, outcome: Outcome) -> str:
    """Return a one-line description of `outcome`. `move_number` counts from 1."""
    events = [
        f"{outcome.chain} wave{'s' * (outcome.chain > 1)}" if outcome.chain else "",
        "board cleared" if outcome.cleared_board else "",
        "rise" if outcome.rose else "",
        "corrected" if outcome.correction else "",
        f"+{outcome.points:,}" if outcome.points else "",
    ]
    disc = "gray" if outcome.disc == 8 else outcome.disc
    return ", ".join(filter(None, [f"Move {move_number}: {disc} in column {outcome.column + 1}", *events]))


def animate_moves(
    console: Console, outcomes: Iterable[Outcome], delay: float, move_count: int = 0, score: int = 0
) -> None:
    """Animate `outcomes` in place, then erase the animation. `move_count` and `score` are those before the first."""
    with Live(console=console, auto_refresh=False, transient=True) as live:
        for move_number, outcome in enumerate(outcomes, move_count + 1):
            for board, highlighted_cells, caption in _iterate_frames(outcome):
                heading = f"\nMove {move_number}, score {score:,}\n"
                frame = Text.assemble(heading, render_board(board, highlighted_cells), f"\n{caption}")
                live.update(frame, refresh=True)
                time.sleep(delay)
            score += outcome.points


def summarize_game(game: Game) -> dict[str, Any]:
    """Return the JSON that `play` and `replay` print for `game`."""
    return {
        "ruleset": game.ruleset.id,
        "score": game.score,
        "moves": game.moves,
        "game_over": game.game_over,
        "level": game.level,
        "longest_chain": game.longest_chain,
        "corrections": _count_corrections(game),
        "board": game.board,
        "columns": game.columns,
        "points": [outcome.points for outcome in game.history],
        "waves": [outcome.chain for outcome in game.history],
    }


def format_score_line(game: Game, unfinished_label: str) -> str:
    """Return the score and move count of `game`, after "Game over" or else `unfinished_label`."""
    moves = f"{game.moves:,} move{'s' * (game.moves != 1)}"
    return f"{'Game over' if game.game_over else unfinished_label}: {game.score:,} points in {moves}."


def print_result(console: Console, game: Game, unfinished_label: str) -> None:
    """Print the final board and the totals of `game`."""
    console.print()
    console.print(render_board(game.board))
    console.print(format_score_line(game, unfinished_label), style="bold")
    console.print(f"Level {game.level}, longest chain {game.longest_chain}. Rules: {game.ruleset.id}.")
    if correction_count := _count_corrections(game):
        console.print(f"Corrected moves: {correction_count}. Waves that were missed there earned nothing.")


def _count_corrections(game: Game) -> int:
    return sum(outcome.correction is not None for outcome in game.history)


def _iterate_frames(outcome: Outcome) -> Iterator[tuple[str, Sequence[int], str]]:
    """Yield the board, the highlighted cells and the caption of each frame."""
    yield outcome.dropped, (), f"Column {outcome.column + 1}"
    for after_rise in (False, True):
        if after_rise and outcome.after_rise:
            yield outcome.after_rise, (), f"Level {outcome.level}"
        for wave in outcome.waves:
            if wave.after_rise == after_rise:
                caption = f"Wave {wave.depth}: +{wave.points:,}"
                yield wave.before, (), caption
                yield wave.struck, wave.popped, caption
                yield wave.after, (), caption
    if outcome.correction:
        yield outcome.board, (), "Corrected"
