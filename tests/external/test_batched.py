"""Batched leaves and policies: equal results, large batches, and errors that name the position."""

import itertools
import signal
import sys
import threading
from types import SimpleNamespace

import numba
import numpy as np
import psutil
import pytest

import drop7
from drop7.errors import SearchError

from support.positions import MID_GAME, OPENING, get_played_positions

ROW_WEIGHTS = np.arange(7, 0, -1).reshape(7, 1) ** 2
CENTER_PREFERENCE = np.array([2, 4, 6, 7, 5, 3, 1])


@numba.njit
def evaluate_board(cells, next, rise):
    total = 0
    for row in range(7):
        for column in range(7):
            total += (cells[row, column] > 0) * (7 - row) ** 2 * 100 + (cells[row, column] == next) * rise
    return -total


def evaluate_boards(cells, next, rise):
    return -((cells > 0) * ROW_WEIGHTS * 100).sum((1, 2)) - (cells == next[:, None, None]).sum((1, 2)) * rise


def choose_center(positions):
    return (positions.legal_mask * CENTER_PREFERENCE).argmax(1)


def record_sizes(function):
    """Return a wrapper of the batched `function`, and the list that receives the size of each call."""
    sizes = []

    def wrapper(*arguments):
        sizes.append(len(arguments[0]))
        return function(*arguments)

    return wrapper, sizes


def get_typical_size(sizes):
    """Return the size of the batch that holds the median board."""
    return np.median(np.repeat(sizes, sizes))


def assert_equal_games(games, expected):
    assert games.failures == {}
    assert np.array_equal(games.table, expected.table)
    assert np.array_equal(games.all_columns, expected.all_columns)


@pytest.mark.parametrize(
    ("planner", "game_count"),
    [
        ("one-move", 100),
        ("expectimax:depth=2,strata=2", 60),
        ("open-loop:scenarios=4,depth=2", 100),
        ("rollout:horizon=2,tail=1,tapes=3", 100),
        ("fast", 80),
        ("best:depth=2", 60),
        ("mcts:simulations=4", 60),
        ("mcts:simulations=8,open_loop=true", 400),
    ],
)
def test_batched_leaf_plays_like_scalar_leaf_in_large_batches(planner, game_count):
    function, sizes = record_sizes(evaluate_boards)
    games, expected = (
        drop7.play_games(drop7.policy(planner, leaf=leaf), range(game_count), 2, max_moves=8)
        for leaf in (drop7.leaf(function, batched=True), evaluate_board)
    )
    assert_equal_games(games, expected)
    assert get_typical_size(sizes) >= 256


@pytest.mark.parametrize("ruleset", ["hardcore", "classic"])
def test_batched_policy_plays_like_center_in_large_batches(ruleset):
    function, sizes = record_sizes(choose_center)
    games = drop7.play_games(drop7.policy(function, batched=True), range(700), 2, ruleset=ruleset)
    assert np.array_equal(
        games.all_columns, drop7.play_games("center", range(700), ruleset=ruleset).all_columns
    )
    assert get_typical_size(sizes) >= 256 and sum(sizes) == games.moves.sum()


@pytest.mark.parametrize("batch_size", [1, 50, 2000])
def test_batch_size_is_reached_and_never_exceeded(batch_size):
    function, sizes = record_sizes(evaluate_boards)
    policy = drop7.policy("one-move", leaf=drop7.leaf(function, batched=True, batch_size=batch_size))
    seeds = range(4 + batch_size // 4)
    expected = drop7.play_games(drop7.policy("one-move", leaf=evaluate_board), seeds, max_moves=6)
    assert_equal_games(drop7.play_games(policy, seeds, max_moves=6), expected)
    assert get_typical_size(sizes) == max(sizes) == batch_size


def test_results_are_independent_of_workers_even_if_values_depend_on_batch():
    def evaluate_with_noise(cells, next, rise):
        return evaluate_boards(cells, next, rise) + np.arange(len(cells)) * 37 % 900

    policy = drop7.policy("one-move", leaf=drop7.leaf(evaluate_with_noise, batched=True, batch_size=100))
    assert_equal_games(*(drop7.play_games(policy, range(120), workers, max_moves=10) for workers in (1, 3)))
    runs = [drop7.compare("center", policy, games=120, max_moves=10, workers=workers) for workers in (1, 3)]
    assert_equal_games(runs[0].games[1], runs[1].games[1])


def test_compare_gathers_across_games_beside_other_policies():
    function, sizes = record_sizes(evaluate_boards)
    policies = [
        drop7.policy("one-move", leaf=leaf) for leaf in (evaluate_board, drop7.leaf(function, batched=True))
    ]
    scalar, batched = drop7.compare(*policies, games=100, max_moves=8, workers=2, luck=True).games
    assert_equal_games(batched, scalar)
    assert np.array_equal(batched.luck, scalar.luck) and batched.seconds > 0
    assert get_typical_size(sizes) >= 256


def test_rounds_and_nested_batched_functions_play_like_scalar_ones():
    batched = {
        "leaf": drop7.leaf(evaluate_boards, batched=True),
        "continuation": drop7.policy(choose_center, batched=True),
    }
    games, expected = (
        drop7.play_rounds(drop7.policy("rollout:horizon=3,tail=1,tapes=2", **keys), drop7.gauntlets()[:3])
        for keys in (batched, {"leaf": evaluate_board, "continuation": "center"})
    )
    assert_equal_games(games, expected)


def test_expensive_search_uses_one_worker_when_memory_is_short(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=2**30))
    threads = []

    def record_thread(*arguments):
        threads.append(threading.get_ident())
        return evaluate_boards(*arguments)

    policy = drop7.policy("expectimax:depth=2", leaf=drop7.leaf(record_thread, batched=True, batch_size=64))
    drop7.play_games(policy, range(9), 3, max_moves=3)
    assert len(threads) > 100 and len(list(itertools.groupby(threads))) <= 3  # three chunks, not interleaved


def test_batched_policy_is_gathered_across_rounds():
    function, sizes = record_sizes(choose_center)
    games = drop7.play_rounds(drop7.policy(function, batched=True))
    assert np.array_equal(games.scores, drop7.play_rounds("center").scores) and sizes[0] == 8


def test_evaluate_and_decide_batch_use_large_batches():
    positions = drop7.PositionBatch.from_positions(get_played_positions(70) * 10)
    function, sizes = record_sizes(evaluate_boards)
    leaf = drop7.leaf(function, batched=True)
    assert np.array_equal(leaf.evaluate(positions), drop7.leaf(evaluate_board).evaluate(positions))
    assert sizes == [512, 188]

    sizes.clear()
    decisions, expected = (
        drop7.policy("one-move", leaf=value).decide_batch(positions) for value in (leaf, evaluate_board)
    )
    assert np.array_equal(decisions.values, expected.values, equal_nan=True)
    assert get_typical_size(sizes) == 512

    function, sizes = record_sizes(choose_center)
    columns = drop7.policy(function, batched=True).decide_batch(positions).columns
    assert np.array_equal(columns, drop7.policy("center").decide_batch(positions).columns)
    assert sizes == [512, 188]


def test_search_under_max_ms_is_not_suspended_for_other_games():
    function, sizes = record_sizes(evaluate_boards)
    policy = drop7.policy("expectimax:depth=1,max_ms=60000", leaf=drop7.leaf(function, batched=True))
    drop7.play_games(policy, range(40), 1, max_moves=2)
    assert max(sizes) <= 64


def test_batched_is_spec_key_and_passes_contract(tmp_path):
    file = tmp_path / "mine.py"
    file.write_text(
        "def leaf(cells, next, rise, scale=1.0): return -scale * cells.sum((1, 2))\n"
        "def policy(positions): return positions.legal_mask.argmax(1)\n"
    )
    policy = drop7.policy(f"one-move:leaf=({file}:leaf,batched=true,batch_size=300,scale=2)")
    assert drop7.policy(str(policy)) == policy
    assert policy.leaf.evaluate([OPENING]).tolist() == [-112]
    assert drop7.check_leaf(policy.leaf, positions=20)
    assert drop7.check_policy(f"{file}:policy,batched=true,mirror=true", positions=8)
    for keys, message in (
        ("batch_size=9", "needs batched=true"),
        ("batched=true,deadline_ms=5", "cannot be combined"),
    ):
        with pytest.raises(drop7.InputError, match=message):
            drop7.policy(f"{file}:policy,{keys}")


def test_function_may_modify_its_arguments_and_reuse_its_output():
    output = np.empty(100)

    def evaluate_in_place(cells, next, rise):
        output[: len(cells)] = evaluate_boards(cells, next, rise)
        cells[:] = next[:] = rise[:] = 0
        return output[: len(cells), None]

    games, expected = (
        drop7.play_games(drop7.policy("one-move", leaf=leaf), range(90), 3, max_moves=8)
        for leaf in (drop7.leaf(evaluate_in_place, batched=True, batch_size=100), evaluate_board)
    )
    assert_equal_games(games, expected)


def fail_leaf(cells, next, rise, fault=""):
    is_faulty = (next == 2) & (rise == 3)
    if fault == "raise" and is_faulty.any():
        raise ValueError("bad board")
    if fault == "memory" and len(cells) > 300:
        raise MemoryError
    values = np.zeros(len(cells) - (fault == "short"))
    return {"nan": np.where(is_faulty, np.nan, 0), "none": np.where(is_faulty, None, 0), "scalar": 1}.get(
        fault, values
    )


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("raise", r"raised ValueError: bad board \(in fail_leaf, line \d+\), at [\d/]+ next=2 rise=3$"),
        ("nan", r"returned nan, not a finite number of points, at [\d/]+ next=2 rise=3$"),
        ("none", r"returned None, not a finite number of points, at [\d/]+ next=2 rise=3$"),
        ("memory", "raised MemoryError.* on a batch of 512 positions, but on neither half"),
        ("short", r"returned an array of shape \(511,\) for 512 positions"),
        ("scalar", "returned 1 for 512 positions"),
    ],
)
def test_leaf_error_names_cause_and_position(fault, message):
    policy = drop7.policy("one-move", leaf=drop7.leaf(fail_leaf, batched=True, fault=fault))
    with pytest.raises(SearchError, match=message):
        drop7.play_games(policy, range(100), 1)


@pytest.mark.parametrize(
    ("fault", "cause"), [("raise", "raised KeyError"), (9, "answered 9"), (None, "answered None")]
)
def test_policy_failure_ends_only_games_that_cause_it(fault, cause):
    def choose_column(positions):
        is_faulty = (positions.next == 2) & (positions.rise == 3)
        if fault == "raise" and is_faulty.any():
            raise KeyError
        return np.where(is_faulty, 0 if fault == "raise" else fault, 3)

    games = drop7.play_games(drop7.policy(choose_column, batched=True), range(100), max_moves=4)
    positions = {seed: drop7.Game(seed).play([3, 3]).position for seed in range(100)}
    expected = {seed: str(position) for seed, position in positions.items() if position.next == 2}
    assert expected and {seed: failure.position for seed, failure in games.failures.items()} == expected
    assert all(cause in failure.cause for failure in games.failures.values())
    assert games.moves.tolist() == [2 if seed in expected else 4 for seed in range(100)]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process")
@pytest.mark.parametrize("call", ["play_games", "decide_batch"])
def test_ctrl_c_stops_all_suspended_searches(call):
    threads = []

    def interrupt(cells, next, rise):
        threads.append(threading.current_thread())
        if len(threads) == 3:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return evaluate_boards(cells, next, rise)

    policy = drop7.policy("expectimax:depth=5", leaf=drop7.leaf(interrupt, batched=True))  # runs for hours
    with pytest.raises(KeyboardInterrupt):
        drop7.play_games(policy, range(30), 1) if call == "play_games" else policy.decide_batch(
            [MID_GAME] * 30
        )
    if call == "play_games":
        threads[0].join(60)
        assert not threads[0].is_alive()
