"""Games as JSON for the pages. A snapshot is the state between two moves; a timeline is moves with their snapshots."""

from collections.abc import Sequence
from itertools import accumulate

from drop7.engine.bitboard import SIZE, SOLID
from drop7.game.game import Game
from drop7.game.outcome import Outcome
from drop7.game.position import Position
from drop7.game.rulesets import MAX_DROPS, Ruleset
from drop7.web.schemas import Json


def serialize_game_state(game: Game, next_disc: int | None) -> Json:
    """Return the snapshot of `game` after its last move, with `next_disc` to drop."""
    snapshot = _make_snapshot(game.board, next_disc, game.rise, game.ruleset, game.level)
    snapshot |= {"score": game.score, "moves": game.moves}
    return snapshot | _describe_ending(game.history[-1]) if game.moves else snapshot


def serialize_position(position: Position) -> Json:
    """Return the snapshot of `position`, which has no score."""
    return _make_snapshot(position.board, position.next, position.rise, position.ruleset, position.level or 1)


def serialize_timeline(outcomes: Sequence[Outcome], start: Position | None = None) -> Json:
    """Return `outcomes` with the snapshot before each and after the last. Without outcomes, only `start` is shown."""
    snapshots = [serialize_position(outcome.before) for outcome in outcomes]
    if outcomes:
        last = outcomes[-1]
        snapshots.append(
            _make_snapshot(last.board, None, last.rise, last.ruleset, last.level) | _describe_ending(last)
        )
    elif start:
        snapshots.append(serialize_position(start))
    scores = accumulate((outcome.points for outcome in outcomes), initial=0)
    for move_count, (snapshot, score) in enumerate(zip(snapshots, scores, strict=True)):
        snapshot.update(moves=move_count, score=score)
    return {"snapshots": snapshots, "moves": [outcome.as_dict() for outcome in outcomes]}


def serialize_rules(rules: Ruleset, level: int) -> Json:
    """Return what the pages need to know about `rules` at `level`."""
    return {
        "ruleset": str(rules),
        "mode": rules.name,
        "mode_label": str(rules)[0].upper() + str(rules)[1:],
        "is_seeded": rules.is_seeded,
        "has_levels": rules.has_levels,
        "max_disc": SOLID if rules.deals_gray else SIZE,
        "drops": rules.get_level_length(level),
    }


def describe_rules(rules: Ruleset) -> list[str]:
    """Return the rules of play under `rules`, as sentences for a new player."""
    first_length, last_length = rules.get_level_length(1), rules.get_level_length(MAX_DROPS)
    interval = f"Every {first_length} drops"
    if rules.has_levels:
        interval = f"After {first_length} drops, and then one fewer each level down to {last_length}"
    return [
        "A disc pops when its number equals the height of its column, or the length of its unbroken row.",
        "A pop cracks each gray disc next to it, and a second hit reveals that disc's number."
        + " Some of the discs that you drop are gray." * rules.deals_gray,
        "Each wave of a chain pays more for a disc: 7, 39, 109, 224 and so on. An empty board pays 70,000.",
        f"{interval}, a gray row pushes the board up and you earn {rules.level_bonus:,} points.",
        "The game ends when a full column blocks a rise, or when the whole board is full.",
    ]


def _describe_ending(outcome: Outcome) -> Json:
    if not outcome.game_over:
        return {}
    full_columns = [str(column + 1) for column in range(SIZE) if outcome.board[column] != "0"]
    if len(full_columns) == SIZE:
        cause = "the board is full"
    else:
        subject = (
            f"column {full_columns[0]} is"
            if len(full_columns) == 1
            else f"columns {', '.join(full_columns)} are"
        )
        cause = f"the board had to rise, but {subject} full"
    return {"game_over": True, "ending": f"Game over: {cause}."}


def _make_snapshot(board: str, next_disc: int | None, rise: int, rules: Ruleset, level: int) -> Json:
    """`position` is the text that identifies the snapshot in requests and links; null without a next disc."""
    position = Position.from_trusted(board, next_disc or SIZE, rise, rules, level)
    return serialize_rules(rules, level) | {
        "board": board,
        "next": next_disc,
        "rise": rise,
        "level": position.level,
        "legal": position.legal_columns,
        "position": str(position) if next_disc else None,
        "game_over": False,
        "ending": None,
    }
