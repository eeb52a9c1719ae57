import dataclasses
import re
from decimal import Decimal

import pytest

import drop7
from drop7.analysis.control_variate import compute_move_luck
from drop7.analysis.review import MoveReview
from drop7.analysis.review_summary import summarize_review
from drop7.errors import Cancelled
from drop7.runtime.cancellation import CancelFlag

from support.command_line import run_command, run_failing_command, run_json_command
from support.reference_data import get_reference_path


def play_game(policy, seed, max_moves=2000, ruleset="hardcore"):
    game, player = drop7.Game(seed, ruleset), drop7.policy(policy)
    while not game.game_over and game.moves < max_moves:
        game.step(player.decide(game.position).column)
    return game


@pytest.fixture(scope="module")
def reviewed_game():
    game = play_game("center", 3)
    return game, drop7.review_game(game)


def test_each_move_has_the_reviewers_values_and_its_own_luck(reviewed_game):
    game, review = reviewed_game
    reviewer = drop7.policy("best").for_analysis()
    assert [move.column for move in review.moves] == game.columns
    for move, outcome in list(zip(review.moves, game.history, strict=True))[::6]:
        life = reviewer.decide(outcome.before).forecast.life
        luck = compute_move_luck(
            outcome.before, outcome.column, None if outcome.game_over else outcome.position(3)
        )
        assert (move.life, move.disc_luck, move.reveal_luck) == (life, luck.disc, luck.reveals)
        assert move.cost == max(value for value in life if value is not None) - life[outcome.column]
        assert outcome.reveals or move.reveal_luck == 0


def test_bad_play_is_attributed_to_errors(reviewed_game):
    game, review = reviewed_game
    assert review.result == game.moves
    assert review.errors - review.close_calls == pytest.approx(-sum(move.cost for move in review.worst))
    assert [move.cost for move in review.worst] == sorted((move.cost for move in review.worst), reverse=True)
    assert abs(review.remainder) < -review.errors


@pytest.mark.parametrize("ruleset", ["classic", "normal"])
def test_modes_with_levels_are_reviewed_in_points(ruleset):
    game = play_game("center", 3, ruleset=ruleset)
    review = drop7.review_game(game, "fast")
    assert (review.as_dict()["unit"], review.result) == ("points", game.score)
    assert review.start > 100_000
    assert abs(review.remainder) < -review.errors
    assert review.worst


@pytest.mark.parametrize("ruleset", ["hardcore", "blitz", "classic"])
def test_reviewers_own_unfinished_game_has_no_errors(ruleset):
    game = play_game("fast", 1, 12, ruleset)
    review = drop7.review_game(game, "fast")
    assert (review.errors, review.worst) == (0, [])
    assert review.life_left > 5
    assert review.result == (game.score if ruleset == "classic" else 12) + review.life_left


def test_allowance_equals_the_errors_of_fast():
    review = drop7.review_game(play_game("fast", 1, 30), "best:depth=2")
    assert review.allowance == -review.errors > 0


def test_avoidable_loss_is_a_blunder():
    game = drop7.Game.followed(board="6000000/8000000/8000000/8000000/8000000/8000000/8000000", rise=1)
    assert game.follow(disc=4, column=6).game_over
    forced_loss = drop7.review_game(game, "fast").moves[0]
    assert (forced_loss.cost, forced_loss.verdict) == (0, None)

    game = drop7.Game.followed(board="8000000/8000000/8000000/8000000/8000000/8000000/9000000", rise=1)
    assert game.follow(disc=2, column=6).game_over
    move = drop7.review_game(game, "fast").moves[0]
    assert (move.best, move.verdict, move.life[6]) == (1, "blunder", 0)


@pytest.mark.parametrize(
    ("best", "played", "verdict"),
    [(100, 99, None), (100, 94, "inaccuracy"), (100, 88, "mistake"), (100, 70, "blunder"), (0.9, 0, None)],
)
def test_verdict_thresholds(best, played, verdict):
    move = MoveReview(1, drop7.Game(0).position, 0, 1, (played, best, *[None] * 5), 0, 0, False, 0)
    assert move.verdict == verdict
    assert dataclasses.replace(move, column=1).verdict is None


@pytest.mark.parametrize(("reveals", "unscored_text"), [([5, 6], None), ([5, 3], "1 disc popped")])
def test_missed_reveal_leaves_luck_unchanged_and_reports_a_short_score(reveals, unscored_text):
    complete, corrected = (drop7.Game.followed(board="8890988", rise=5) for _ in range(2))
    complete.follow(7, 3, reveals)
    corrected.follow(7, 3, [5], drop7.Correction(complete.board))
    expected, review = (drop7.review_game(game, "fast") for game in (complete, corrected))
    assert review.reveal_luck == expected.reveal_luck != 0
    assert review.remainder == expected.remainder
    assert (corrected.score < complete.score) == bool(unscored_text)
    assert unscored_text in review.score_note if unscored_text else review.score_note is None


def test_reference_games_with_identical_boards_have_identical_luck():
    files = [get_reference_path(f"faults/review-{name}.json") for name in ("complete", "one-missed-reveal")]
    complete, corrected = (drop7.review_game(drop7.load_game(file), "fast") for file in files)
    assert (corrected.luck, corrected.remainder) == (complete.luck, complete.remainder)
    assert (corrected.score, corrected.score_note) == (complete.score, None)


@pytest.mark.parametrize(
    ("seed", "max_moves", "ruleset"), [(1, 7, "hardcore"), (2, 99, "hardcore"), (4, 9, "classic")]
)
def test_displayed_rows_add_up_exactly(seed, max_moves, ruleset):
    review = drop7.review_game(play_game("center", seed, max_moves, ruleset), "fast")
    summary, terms = summarize_review(review), []
    for row in summary.rows:
        (terms[-1][1] if row.is_part else terms).append(
            Decimal(str(row.value)) if row.is_part else (Decimal(str(row.value)), [])
        )
    assert sum(total for total, _ in terms[:-1]) == terms[-1][0]
    assert all(sum(parts) == total for total, parts in terms if parts)
    exact_terms = [
        review.start,
        review.luck,
        review.errors + review.allowance,
        review.remainder - review.allowance,
    ]
    tolerance = 2 * 10**-review.unit.decimals
    assert [float(total) for total, _ in terms[:-1]] == pytest.approx(exact_terms, abs=tolerance)
    assert all(
        f"{abs(total):,.{review.unit.decimals}f}" in " ".join(summary.sentences)
        for total, _ in terms[:-1]
        if total
    )


def test_progress_is_reported_until_cancellation():
    cancel, counts = CancelFlag(), []

    def record_progress(count):
        counts.append(count)
        if count == 3:
            cancel.set()

    with pytest.raises(Cancelled):
        drop7.review_game(play_game("center", 3), "fast", progress=record_progress, cancel=cancel)
    assert counts == [1, 2, 3]


def test_command_prints_the_same_review(reviewed_game, tmp_path):
    game, review = reviewed_game
    drop7.save_game(game, file := tmp_path / "game.json", "drop7-recorded-game-v2")
    printed = run_json_command("review", file)
    assert (printed["errors"], printed["luck"], printed["score"]) == (review.errors, review.luck, game.score)
    assert printed["worst"] == [move.number for move in review.worst]
    text = run_command("review", file, "--policy", "fast", "--moves").stdout
    summary = summarize_review(drop7.review_game(game, "fast"))
    for expected in [*summary.sentences, summary.ranking_note, *[row.definition for row in summary.rows]]:
        assert expected in re.sub(r"\s+", " ", text)
    assert f"\n{game.moves} " in text


def test_command_rejects_what_it_cannot_review(tmp_path):
    file = tmp_path / "game.json"
    assert "cannot read" in run_failing_command("review", file)
    drop7.save_game(drop7.Game(1), file)
    assert "no moves" in run_failing_command("review", file)
    sequence_game = drop7.Game.followed("sequence")
    sequence_game.follow(5, 3)
    drop7.save_game(sequence_game, file)
    assert "no luck" in run_failing_command("review", file)
    drop7.save_game(play_game("center", 1, 2), file)
    assert "best and fast" in run_failing_command("review", file, "--policy", "rollout")
