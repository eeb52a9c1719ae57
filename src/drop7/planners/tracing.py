"""Replays a sampled scenario through the Python API, move by move."""

from collections.abc import Sequence

from drop7.engine.reveals import LISTED
from drop7.game.outcome import Outcome
from drop7.game.position import Position, get_field_values
from drop7.planners.inspection import ScenarioTrace
from drop7.planners.mirroring import orient_outcome


def play_scenario_move(position: Position, column: int, reveal_words: Sequence[int]) -> Outcome:
    """Return the move `column` at `position`, with the reveals in the three words of a LISTED source."""
    move = [*get_field_values(position), column, *reveal_words]
    return Outcome(position.ruleset, LISTED, move)


def describe_game_over(outcomes: Sequence[Outcome]) -> str:
    """Return a sentence on why the last of `outcomes` ends the game."""
    cause = "the board is full" if "0" not in outcomes[-1].board else "a full column blocks the rise"
    return f"The game ends at move {len(outcomes)}: {cause}."


def build_trace(
    outcomes: Sequence[Outcome],
    flipped: bool,
    end_reason: str,
    *,
    terminal_value: float = 0.0,
    leaf_value: float = 0.0,
) -> ScenarioTrace:
    """Return the trace of `outcomes`, which were played on the mirror image of the root if `flipped`."""
    points = sum(outcome.points for outcome in outcomes)
    oriented = [orient_outcome(outcome, flipped) for outcome in outcomes]
    total = points + terminal_value + leaf_value
    return ScenarioTrace(oriented, points, terminal_value, leaf_value, 0.0, total, end_reason)
