"""Game review: the cost (regret) of each move, and a decomposition of the result into luck and errors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from drop7 import registry
from drop7.analysis.control_variate import compute_move_luck
from drop7.engine.bitboard import SIZE
from drop7.errors import Cancelled, InputError
from drop7.game.game import Game
from drop7.game.outcome import Outcome
from drop7.game.position import Position
from drop7.game.rulesets import Ruleset
from drop7.planners.decision import ColumnValues, Decision, Forecast
from drop7.planners.selective.fast import Fast
from drop7.runtime.cancellation import CancelFlag

FORMAT = "drop7-review-v1"


@dataclass(frozen=True, eq=False)
class Unit:
    """The unit of a review's amounts, and the thresholds of its verdicts.

    Attributes:
        name: The plural noun that follows an amount.
        label: A heading for expected values.
        definition: What an expected value is.
        decimals: The number of decimals to display.
        min_cost: The minimum cost of a move with a verdict.
        thresholds: For each verdict, worst first, its minimum cost as a fraction of the best column's value.
    """

    name: str
    label: str
    definition: str
    decimals: int
    min_cost: float
    thresholds: dict[str, float]


MOVES_OF_LIFE = Unit(
    "moves of life",
    "Moves of life",
    "the expected number of further moves",
    decimals=1,
    min_cost=1.0,
    thresholds={"blunder": 0.2, "mistake": 0.1, "inaccuracy": 0.04},
)
POINTS = Unit(
    "points",
    "Expected points",
    "the points still to come, this move's included",
    decimals=0,
    min_cost=2000.0,
    thresholds={"blunder": 0.1, "mistake": 0.04, "inaccuracy": 0.015},
)


@dataclass(frozen=True)
class MoveReview:
    """The review of one move. Amounts are in `unit`.

    Attributes:
        number: The move's number, from 1.
        position: The position before it.
        column: The column that was played, 0-6.
        best: The column that the reviewing policy prefers.
        life: The expected value of each column; None for a full one.
        disc_luck: The value of the dealt disc, less the mean over all discs.
        reveal_luck: The value of the board that was reached, less the mean over sampled reveals.
        corrected: Whether a `Correction` gave that board.
        allowance: The cost of the column that `fast` plays here.
        unit: Moves of life in Hardcore and Blitz, and otherwise points.
    """

    number: int
    position: Position
    column: int
    best: int
    life: ColumnValues
    disc_luck: float
    reveal_luck: float
    corrected: bool
    allowance: float
    unit: Unit = MOVES_OF_LIFE

    @property
    def cost(self) -> float:
        """The value of the best column, less that of the played one."""
        return self.compute_cost(self.column)

    @property
    def cost_fraction(self) -> float:
        """`cost` as a fraction of the best column's value."""
        return self.cost / best_value if (best_value := self.life[self.best]) else 0.0

    @property
    def verdict(self) -> str | None:
        """Blunder, mistake or inaccuracy; None if the cost is within the evaluator's error."""
        return self.get_verdict(self.column)

    def compute_cost(self, column: int) -> float:
        """Return the cost that playing `column` would have had."""
        return (self.life[self.best] or 0.0) - (self.life[column] or 0.0)

    def get_verdict(self, column: int) -> str | None:
        """Return the verdict that playing `column` would have had."""
        cost, best_value = self.compute_cost(column), self.life[self.best] or 0.0
        for verdict, threshold in self.unit.thresholds.items():
            if cost >= max(threshold * best_value, self.unit.min_cost):
                return verdict
        return None

    def as_dict(self) -> dict[str, Any]:
        """Return the fields as JSON-compatible data, with `cost`, `verdict`, and the `verdicts` of all columns."""
        fields = {name: value for name, value in vars(self).items() if name != "unit"}
        verdicts = [
            None if value is None else self.get_verdict(column) for column, value in enumerate(self.life)
        ]
        return fields | {
            "position": str(self.position),
            "cost": self.cost,
            "verdict": self.verdict,
            "verdicts": verdicts,
        }


@dataclass(frozen=True)
class Review:
    """The review of a game. Amounts are in `unit`, and `start + luck + errors + remainder` is `result`.

    Attributes:
        moves: The review of each move.
        start: The expected value of the opening board.
        life_left: That of the last board; 0 if the game is over.
        score: The game's score.
        game_over: Whether the game has ended.
        policy: The policy that valued the columns.
        assumption: Whose play the expected values assume. It completes the phrase "assuming ...".
        score_note: A sentence that says so if corrections left points out of `score`.
    """

    moves: tuple[MoveReview, ...]
    start: float
    life_left: float
    score: int
    game_over: bool
    policy: Fast
    assumption: str
    score_note: str | None

    @property
    def unit(self) -> Unit:
        """Moves of life in Hardcore and Blitz, and otherwise points."""
        return self.moves[0].unit

    @property
    def result(self) -> float:
        """The moves played or the points scored, plus `life_left`."""
        return (self.score if self.unit is POINTS else len(self.moves)) + self.life_left

    @property
    def disc_luck(self) -> float:
        """The sum of the moves' `disc_luck`."""
        return sum(move.disc_luck for move in self.moves)

    @property
    def reveal_luck(self) -> float:
        """The sum of the moves' `reveal_luck`."""
        return sum(move.reveal_luck for move in self.moves)

    @property
    def luck(self) -> float:
        """A control variate: its expectation is zero under any policy."""
        return self.disc_luck + self.reveal_luck

    @property
    def errors(self) -> float:
        """The sum of the moves' costs, negated."""
        return 0.0 - sum(move.cost for move in self.moves)

    @property
    def close_calls(self) -> float:
        """The part of `errors` that comes from moves without a verdict."""
        return 0.0 - sum(move.cost for move in self.moves if not move.verdict)

    @property
    def remainder(self) -> float:
        """`allowance`, plus the residual error of the evaluator."""
        return self.result - self.start - self.luck - self.errors

    @property
    def allowance(self) -> float:
        """The cost of the columns that `fast` plays in these positions, which every expected value has deducted."""
        return sum(move.allowance for move in self.moves)

    @property
    def error_rate(self) -> float:
        """The mean cost of a move."""
        return abs(self.errors) / len(self.moves)

    @property
    def worst(self) -> list[MoveReview]:
        """The moves with a verdict, by descending cost."""
        return sorted((move for move in self.moves if move.verdict), key=lambda move: -move.cost)

    def as_dict(self) -> dict[str, Any]:
        """Return the review as JSON-compatible data. `worst` holds move numbers."""
        names = "start luck errors remainder result disc_luck reveal_luck close_calls allowance error_rate life_left"
        return {
            "format": FORMAT,
            "policy": str(self.policy),
            "unit": self.unit.name,
            "life_assumes": self.assumption,
            "score": self.score,
            "score_note": self.score_note,
            "game_over": self.game_over,
            **{name: getattr(self, name) for name in names.split()},
            "worst": [move.number for move in self.worst],
            "moves": [move.as_dict() for move in self.moves],
        }


def review_game(
    game: Game,
    policy: Any = "best",
    *,
    progress: Callable[[int], object] | None = None,
    cancel: CancelFlag | None = None,
) -> Review:
    """Value every column at each move of a game, and split its result into luck and errors.

    Args:
        game: A game with at least one move, finished or not, in any ruleset but Sequence.
        policy: `best`, `fast` or `deep`, as a spec or a policy. Its analysis variant is used.
        progress: Called with the number of moves that have been reviewed.
        cancel: A flag with which another thread can stop the review.

    Returns:
        The review, in moves of life for Hardcore and Blitz, and otherwise in points.

    Raises:
        InputError: `game` or `policy` is not as described.
        Cancelled: `cancel` was set.
    """
    reviewer = resolve_review_policy(game, policy)
    rules, baseline = game.ruleset, Fast(weights=reviewer.weights)
    start = _evaluate_afterstate(
        reviewer, game.opening_board, game.opening_rise, rules, game.opening_level, cancel
    )
    moves = []
    for number, outcome in enumerate(game.history, 1):
        if cancel and cancel.is_set():
            raise Cancelled("the review was cancelled")
        moves.append(_review_move(reviewer, baseline, number, outcome, cancel))
        if progress:
            progress(number)
    life_left = 0.0
    if not game.game_over:
        life_left = _evaluate_afterstate(reviewer, game.board, game.rise, rules, game.level, cancel)
    assumption = _get_forecast(baseline.decide(moves[0].position)).assumption
    score_note = describe_missing_points(game.history)
    return Review(
        tuple(moves), start, life_left, game.score, game.game_over, reviewer, assumption, score_note
    )


def resolve_review_policy(game: Game, policy: Any) -> Fast:
    """Return the analysis variant of `policy`. Raises InputError unless it can review `game`."""
    if not isinstance(game, Game):
        raise InputError(f"game must be a Game, not {type(game).__name__}; load_game() reads one from a file")
    if not game.ruleset.is_seeded:
        raise InputError(
            "a Sequence game has no luck to review, since its discs are known; drop7 replay shows its moves"
        )
    if not game.moves:
        raise InputError("the game has no moves to review")
    reviewer = registry.policy(policy).for_analysis()
    if not isinstance(reviewer, Fast):
        raise InputError(
            f"a review needs expected moves or points, which best and fast give but {reviewer.name} does not"
        )
    reviewer.check_ruleset(game.ruleset)
    return reviewer


def describe_missing_points(outcomes: Sequence[Outcome]) -> str | None:
    """Return a sentence on the discs that popped unscored in the corrected moves of `outcomes`, if any did."""
    counts = {
        number: count
        for number, outcome in enumerate(outcomes, 1)
        if (count := _count_unscored_discs(outcome)) > 0
    }
    if not counts:
        return None
    total = sum(counts.values())
    moves = (
        f"move {min(counts)}"
        if len(counts) == 1
        else f"{len(counts)} moves, the first of them move {min(counts)}"
    )
    return (
        f"The score is short of the real one: the board was corrected after {moves}, and {total}"
        f" disc{'s' * (total > 1)} popped in waves that are not known, which earn nothing here."
    )


def _count_unscored_discs(outcome: Outcome) -> int:
    """Return how many more discs left the board than the known waves popped, by conservation of discs."""
    if outcome.correction is None:
        return 0
    added_count = 1 + SIZE * outcome.rose
    return outcome.board.count("0") - outcome.before.board.count("0") + added_count - outcome.clears


def _review_move(
    reviewer: Fast, baseline: Fast, number: int, outcome: Outcome, cancel: CancelFlag | None
) -> MoveReview:
    position = outcome.before
    decision = reviewer.decide(position, cancel)
    values, unit = _get_values(decision)
    # Reveal luck depends on the afterstate alone, so a corrected move has it too.
    afterstate = None if outcome.game_over else outcome.position(1)
    luck = compute_move_luck(position, outcome.column, afterstate, reviewer.weights, outcome.points)
    allowance = (values[decision.column] or 0.0) - (values[baseline.decide(position).column] or 0.0)
    is_corrected = outcome.correction is not None
    return MoveReview(
        number,
        position,
        outcome.column,
        decision.column,
        values,
        luck.disc,
        luck.reveals,
        is_corrected,
        allowance,
        unit,
    )


def _evaluate_afterstate(
    reviewer: Fast, board: str, rise: int, rules: Ruleset, level: int, cancel: CancelFlag | None
) -> float:
    """Return the expectation of the best column's value over the next disc. The coming move is counted."""
    probabilities = [(1 - rules.gray_probability) / SIZE] * SIZE + [rules.gray_probability] * rules.deals_gray
    best_values = []
    for disc in range(1, len(probabilities) + 1):
        decision = reviewer.decide(Position.from_trusted(board, disc, rise, rules, level), cancel)
        values, unit = _get_values(decision)
        best_values.append((values[decision.column] or 0.0) + (unit is MOVES_OF_LIFE))
    return fmean(best_values, probabilities)


def _get_forecast(decision: Decision) -> Forecast:
    if decision.forecast is None:
        raise InputError("a review needs the learned leaf, since no other gives expected moves or points")
    return decision.forecast


def _get_values(decision: Decision) -> tuple[ColumnValues, Unit]:
    forecast = _get_forecast(decision)
    return (forecast.life, MOVES_OF_LIFE) if forecast.life else (forecast.points or (), POINTS)
