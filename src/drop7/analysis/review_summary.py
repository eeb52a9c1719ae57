"""A review in sentences and rounded rows, shared by `drop7 review` and the playground."""

from collections import Counter
from dataclasses import dataclass

from drop7.analysis.review import POINTS, MoveReview, Review


@dataclass(frozen=True)
class BreakdownRow:
    """One rounded term. A change is signed; a part belongs to the last row above it that is not a part."""

    label: str
    value: float
    definition: str
    is_change: bool = True
    is_part: bool = False


@dataclass(frozen=True)
class WorstMove:
    """A move with a verdict. Its `cost` is that of `round_cost`."""

    number: int
    verdict: str | None
    cost: float
    cost_fraction: float


@dataclass(frozen=True)
class ReviewSummary:
    """The text of a review. The `rows` add up exactly as displayed, and so do the parts of each."""

    sentences: list[str]
    score_note: str | None
    rows: list[BreakdownRow]
    verdict_counts: str
    worst: list[WorstMove]
    ranking_note: str


def summarize_review(review: Review) -> ReviewSummary:
    """Return the text of `review`."""
    unit, rows = review.unit, _build_rows(review)
    worst = [
        WorstMove(move.number, move.verdict, round_cost(move), move.cost_fraction) for move in review.worst
    ]
    counts = Counter(move.verdict for move in review.moves)
    verdict_counts = (
        f"Blunders: {counts['blunder']}. Mistakes: {counts['mistake']}. Inaccuracies: {counts['inaccuracy']}."
        f" The mean cost of a move is {review.error_rate:,.{2 * unit.decimals}f} {unit.name}."
    )
    if corrected_count := sum(move.corrected for move in review.moves):
        verdict_counts += (
            f" Corrected moves: {corrected_count}{'' if review.score_note else ', with no points lost'}."
        )
    thresholds = ", ".join(
        f"{verdict} from {100 * fraction:g}%" for verdict, fraction in reversed(unit.thresholds.items())
    )
    ranking_note = (
        f"Moves are ranked by cost, in {unit.name}. A verdict goes by the cost as a fraction of the best column's"
        f" value: {thresholds}. So an inaccuracy in a good position can cost more than a blunder in a bad one."
    )
    worst.sort(key=lambda move: -move.cost)
    return ReviewSummary(
        _build_sentences(review, rows), review.score_note, rows, verdict_counts, worst, ranking_note
    )


def round_cost(move: MoveReview) -> float:
    """Return the cost of `move` as the difference of the two columns' displayed values."""
    best_value, played_value = (
        round(move.life[column] or 0.0, move.unit.decimals) for column in (move.best, move.column)
    )
    return round(best_value - played_value, move.unit.decimals)


def _build_rows(review: Review) -> list[BreakdownRow]:
    decimals, is_points = review.unit.decimals, review.unit is POINTS

    def round_value(value: float) -> float:
        return round(value, decimals) + 0.0  # turns -0.0 into 0.0

    def split_term(
        label: str, definition: str, parts: list[tuple[str, float, str]], is_change: bool = True
    ) -> list[BreakdownRow]:
        """Return a row and its parts. The largest part takes up the rounding error."""
        total = round_value(sum(value for _, value, _ in parts))
        values = [round_value(value) for _, value, _ in parts]
        values[values.index(max(values, key=abs))] += total - sum(values)
        return [BreakdownRow(label, total, definition, is_change)] + [
            BreakdownRow(name, round_value(value), text, is_change, is_part=True)
            for (name, _, text), value in zip(parts, values, strict=True)
        ]

    start = BreakdownRow(
        "Expected",
        round_value(review.start),
        "What a strong player gets from this opening, on average.",
        False,
    )
    luck = split_term(
        "Luck",
        "How much chance helped or hurt. It is zero on average, whoever plays.",
        [
            ("dealt discs", review.disc_luck, "Each disc, against all that could have come."),
            (
                "revealed numbers",
                review.reveal_luck,
                "The numbers under the grays, against all that could have been there.",
            ),
        ],
    )
    errors = split_term(
        "Errors",
        "What your moves cost, beyond what a strong player's would have.",
        [
            ("marked moves", review.errors - review.close_calls, "Your blunders, mistakes and inaccuracies."),
            ("close calls", review.close_calls, "Your other moves, each too close to the best to mark."),
            (
                "allowance",
                review.allowance,
                "What a strong player's moves would have cost here. Expected already deducts it.",
            ),
        ],
    )
    noun, achieved = ("points", "scored") if is_points else ("moves", "played")
    result = split_term(
        "Result",
        f"The {noun} that you {achieved}{'' if review.game_over else ', and those still expected'}.",
        [
            (achieved, review.result - review.life_left, "So far."),
            ("still expected", review.life_left, "If a strong player takes over."),
        ],
        is_change=False,
    )[: 1 if review.game_over else None]
    residual = round_value(result[0].value - start.value - luck[0].value - errors[0].value)
    unexplained = BreakdownRow(
        "Unexplained", residual, "The rest of the gap: the evaluator's own inaccuracy."
    )
    return [start, *luck, *errors, unexplained, *result]


def _build_sentences(review: Review, rows: list[BreakdownRow]) -> list[str]:
    start, luck, errors, unexplained, result = (row.value for row in rows if not row.is_part)
    is_points = review.unit is POINTS
    noun = "points" if is_points else "moves"

    def format_amount(value: float) -> str:
        return f"{abs(value):,.{review.unit.decimals}f}"

    verb, achieved = (
        ("score", f"scored {review.score:,}") if is_points else ("last", f"lasted {len(review.moves):,}")
    )
    if not review.game_over:
        achieved += (
            f" so far. With {format_amount(rows[-1].value)} still expected that makes {format_amount(result)}"
        )
    residual_word = "loss" if unexplained < 0 else "gain"
    excess = f"{format_amount(errors)} {'fewer' if errors > 0 else 'more'} than" if errors else "as much as"
    return [
        f"From this opening, a strong player (the policy fast) expects to {verb} {format_amount(start)} {noun}.",
        f"You {achieved}, which is {format_amount(result - start)} {'fewer' if result < start else 'more'}.",
        f"{'Bad luck cost' if luck < 0 else 'Good luck gave'} you {format_amount(luck)} {noun}.",
        f"Your errors cost {excess} the strong player's would have.",
        f"That leaves a {residual_word} of {format_amount(unexplained)} that the evaluator cannot explain.",
    ]
