"""The solver finds legal, high-scoring lines, and respects its budget and interrupts."""

import dataclasses

import numpy as np
import pytest

import drop7
from drop7 import Game, InputError, Script
from drop7.solver.island import Island
from drop7.solver.schedule import Schedule

from support.reference_data import get_reference_path


def make_script(move_count, seed=0, row_count=100):
    rng = np.random.default_rng(seed)
    numbers, is_gray = rng.integers(1, 8, move_count).tolist(), rng.random(move_count) < 0.3
    discs = [8 if gray else number for number, gray in zip(numbers, is_gray, strict=True)]
    hidden_numbers = [number if gray else None for number, gray in zip(numbers, is_gray, strict=True)]
    return Script(discs, rng.integers(1, 8, (row_count, 7)), hidden_numbers)


def make_round_game(move_count):
    return dataclasses.replace(drop7.load_round("gauntlet-01"), max_moves=move_count).create_game()


def solve(game, simulations=200_000, workers=1, **options):
    return drop7.solve(game, simulations=simulations, workers=workers, **options)


def find_best_score(game):
    """Exhaustive search."""
    if game.next is None:
        return game.score
    open_columns = [column for column in range(7) if game.board[column] == "0"]
    return max(find_best_score(game.copy().play([column])) for column in open_columns)


@pytest.mark.parametrize("seed", range(4))
def test_short_game_reaches_the_exhaustive_optimum(seed):
    game = Game(ruleset="sequence", script=make_script(4, seed), board="0050600/8888888", rise=3, level=27)
    assert solve(game).score == find_best_score(game)


@pytest.mark.parametrize("level", [1, 18, 27])
def test_kernel_fitness_matches_the_points_of_the_replayed_line(level):
    game = Game(ruleset="sequence", script=make_script(30), level=level).play([0, 6, 3])
    island = Island(game, Schedule(game, game.script).moves[3:], 0, 0, np.random.default_rng(0))
    island.anneal(0.5, 10**15, 300_000)
    points = game.copy().play(island.columns).score - game.score
    assert points > 20_000
    assert round(island.fitness**4) == points


@pytest.mark.parametrize("workers", [1, 3])
def test_round_is_survived_with_long_chains(workers):
    solution = solve(make_round_game(100), 15_000_000, workers)
    assert (solution.game.moves, solution.game.out_of_data, solution.finished) == (100, True, True)
    assert solution.game.longest_chain >= 15
    assert drop7.parse_game(drop7.game_record(solution.game)).score == solution.score
    assert 15_000_000 <= solution.simulations < 16_000_000


def test_first_two_levels_of_sequence_beat_waltons_published_line():
    script = drop7.load_sequence(get_reference_path("real-game/sequence-discs.json"))
    script = Script(script.discs[:59], script.rows, script.under_discs[:59])
    assert solve(Game(ruleset="sequence", script=script), 60_000_000).score > 535_579


def test_simulation_budget_is_reproducible_and_seeded():
    first, second, other = (solve(make_round_game(40), workers=2, seed=seed).columns for seed in (0, 0, 1))
    assert first == second != other


def test_game_in_progress_is_continued_and_not_modified():
    game = make_round_game(30).play([3, 3, 6, 6, 5, 0, 1])
    solution = solve(game)
    assert game.moves == 7
    assert solution.columns[:7] == game.columns
    assert solution.game.moves == 30


def test_line_stops_where_the_rows_run_out():
    solution = solve(Game(ruleset="sequence", script=make_script(40, row_count=2), level=27))
    assert (solution.game.moves, solution.game.out_of_data) == (10, True)


def test_unknown_hidden_numbers_are_never_opened():
    game = Game(script=Script([2, 2, 2, 2], [[None] * 7]))
    assert solve(game).game.moves == 4


def test_unsurvivable_game_is_played_to_game_over():
    # Gray discs alone never pop, and the fourth rise cannot fit.
    solution = solve(Game(ruleset="sequence", script=Script([8] * 300, [[1] * 7] * 99, [1] * 300), level=27))
    assert (solution.game.game_over, solution.finished) == (True, True)
    assert (solution.score, solution.game.moves) == (3 * 7000, 20)


def test_time_budget_ends_the_search():
    solution = drop7.solve(make_round_game(20), 0.2, workers=2)
    assert solution.finished
    assert solution.seconds >= 0.2


def test_interrupt_carries_a_line_at_least_as_good_as_the_last_progress():
    reported_scores = []

    def interrupt(_fraction, game):
        reported_scores.append(game.score)
        raise KeyboardInterrupt

    with pytest.raises(drop7.SolveInterrupted) as raised:
        drop7.solve(make_round_game(60), simulations=10**14, workers=1, on_progress=interrupt)
    assert raised.value.solution.finished
    assert raised.value.solution.score > reported_scores[-1]


@pytest.mark.parametrize(
    ("make_game", "options", "message"),
    [
        (lambda: Game(1), {}, "must be a Game with a script"),
        (lambda: drop7.load_round("gauntlet-01"), {}, "must be a Game with a script"),
        (lambda: make_round_game(1).play([0]), {}, "out of data after 1 moves"),
        (lambda: Game(script=Script([1] * 20_001, [[1] * 7] * 5000)), {}, "at most 20,000 moves"),
        (lambda: make_round_game(5), {"seconds": 0}, "seconds must be"),
        (lambda: make_round_game(5), {"seconds": float("nan")}, "seconds must be"),
        (lambda: make_round_game(5), {"simulations": 0}, "simulations must be"),
        (lambda: make_round_game(5), {"seconds": 1, "simulations": 1}, "not both"),
        (lambda: make_round_game(5), {"workers": 0}, "workers"),
        (lambda: make_round_game(5), {"seed": -1}, "seed must be"),
    ],
)
def test_invalid_arguments_are_rejected(make_game, options, message):
    with pytest.raises(InputError, match=message):
        drop7.solve(make_game(), **options)
