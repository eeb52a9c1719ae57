"""`PositionBatch` and `simulate_batch` agree row by row with `Position` and `simulate`."""

import pickle
import random
import re

import numpy as np
import pytest

import drop7
from drop7 import InputError, Position, PositionBatch, simulate, simulate_batch

from support.engine_cases import make_random_position

RULESETS = ["hardcore", "classic", "blitz", "normal:gray_share=0.31", "sequence"]
OPENINGS = np.tile(np.uint8([0] * 42 + [8] * 7).reshape(7, 7), (100, 1, 1))


def make_positions(ruleset, count=150):
    rng = random.Random(count)
    return [make_random_position(rng, drop7.ruleset(ruleset)) for _ in range(count)]


@pytest.mark.parametrize("ruleset", RULESETS)
def test_arrays_round_trip(ruleset):
    positions = make_positions(ruleset)
    batch = PositionBatch.from_positions(positions)
    assert list(batch) == positions and batch[-1] == positions[-1]
    assert ["".join(map(str, board.ravel())) for board in batch.boards] == [
        position.board for position in positions
    ]
    assert [np.flatnonzero(mask).tolist() for mask in batch.legal_mask] == [
        position.legal_columns for position in positions
    ]
    for boards in (
        batch.boards,
        np.asfortranarray(batch.boards, np.float32),
        batch.boards.reshape(-1, 49).tolist(),
        [position.board for position in positions],
    ):
        assert PositionBatch(boards, batch.next, batch.rise, ruleset, batch.level) == batch
    assert pickle.loads(pickle.dumps(batch)) == batch


def test_indexing_and_immutability():
    positions = make_positions("classic", 5)
    batch = PositionBatch.from_positions(positions)
    assert list(batch[np.array([4, 0, 4])]) == [positions[4], positions[0], positions[4]]
    assert list(batch[::2]) == list(batch[np.arange(5) % 2 == 0]) == positions[::2]
    assert len(simulate_batch(batch[:0], [], seeds=[])) == len(PositionBatch([], 1, 1)) == 0
    assert len(batch[[]]) == 0
    for index in ([True, False], [5], [[0]], 0.5):
        with pytest.raises(IndexError):
            batch[index]
    for array in (batch.boards, batch.next, batch.rise, batch.level):
        assert not array.flags.writeable
    with pytest.raises(InputError, match="one ruleset"):
        PositionBatch.from_positions([*positions, Position("8888888", 1, 5)])


@pytest.mark.parametrize("ruleset", RULESETS)
def test_simulate_batch_matches_simulate(ruleset):
    positions, rng = make_positions(ruleset), random.Random(1)
    columns = [rng.choice(position.legal_columns) for position in positions]
    seeds = [rng.randrange(2**32) for _ in positions]
    outcomes = simulate_batch(PositionBatch.from_positions(positions), columns, seeds=seeds)
    assert outcomes.game_over.any() and (outcomes.game_over == outcomes.positions.game_over).all()
    live_positions = []
    for row, position in enumerate(positions):
        expected = simulate(position, columns[row], seed=seeds[row])
        for name in ("points", "game_over", "clears", "chain"):
            assert getattr(outcomes, name)[row] == getattr(expected, name)
        assert "".join(map(str, outcomes.positions.boards[row].ravel())) == expected.board
        if not expected.game_over:
            live_positions.append(expected.position(outcomes.positions.next[row]))
    assert outcomes.positions[~outcomes.game_over] == PositionBatch.from_positions(live_positions)


@pytest.mark.parametrize("ruleset", ["hardcore", "normal"])
def test_next_disc_is_the_second_disc_of_the_seeded_game(ruleset):
    games = [drop7.Game(seed, ruleset) for seed in range(70)]
    outcomes = simulate_batch([game.position for game in games], 0, seeds=range(70))
    assert list(outcomes.positions) == [game.play([0]).position for game in games]


def test_validation_matches_position():
    rng = np.random.default_rng(0)
    batch, rejected_count = PositionBatch.from_positions(make_positions("classic", 300)), 0
    for board, level in zip(batch.boards.copy(), batch.level, strict=True):
        board[*rng.integers(7, size=2)] = rng.choice([*range(11), 200], p=[0.34] + [0.06] * 11)
        arguments = int(rng.integers(10)), int(rng.integers(8)), "classic", level
        try:
            expected = Position(board, *arguments)
        except InputError as error:
            rejected_count += 1
            with pytest.raises(InputError, match=re.escape(f"row 0: {error}")):
                PositionBatch([board], *arguments)
        else:
            assert PositionBatch([board], *arguments)[0] == expected
    assert 50 < rejected_count < 280


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((OPENINGS[0], 1, 5), "shape (n, 7, 7)"),
        ((OPENINGS.astype(int) + 256, 1, 5), "row 0: a board cell must be an integer from 0 to 9, got 256"),
        ((OPENINGS * np.nan, 1, 5), "got nan"),
        ((OPENINGS, [1, 2], 5), "next must be a scalar or have the shape (100,)"),
        ((OPENINGS, 1.5, 5), "next must hold integers"),
        ((OPENINGS, [1] * 99 + [8], 5), "row 99: Hardcore never deals a gray"),
        ((OPENINGS, 1, 5, "hardcore", 2), "no level"),
        ((OPENINGS, 1, 5, "normal", -(2**63)), "level must be"),
    ],
)
def test_invalid_batch_names_the_cause(arguments, message):
    with pytest.raises(InputError, match=re.escape(message)):
        PositionBatch(*arguments)


@pytest.mark.parametrize(
    ("columns", "seeds", "message"),
    [
        ([0] * 99 + [8], 0, "row 99: the column must be"),
        (-1, 0, "row 0: the column must be"),
        (0, [0] * 70 + [2**32] * 30, "row 70: the seed must be"),
        (0, 2**70, "seeds must hold integers"),
        (0, None, "seeds must hold integers"),
        ([[0] * 100], 0, "columns must be a scalar or"),
    ],
)
def test_invalid_move_names_the_cause(columns, seeds, message):
    with pytest.raises(InputError, match=re.escape(message)):
        simulate_batch(PositionBatch(OPENINGS, 1, 5), columns, seeds=seeds)


def test_full_columns_and_finished_games_are_rejected():
    positions = PositionBatch(["8000000/" * 7] * 2, 8, [2, 1], "classic")
    with pytest.raises(InputError, match=r"row 1: column 1 \(index 0\) is full"):
        simulate_batch(positions, [1, 0], seeds=0)
    after = simulate_batch(positions, 6, seeds=0).positions
    assert after.legal_mask.sum(axis=1).tolist() == [6, 0]
    with pytest.raises(InputError, match="row 1 is a finished game"):
        simulate_batch(after, 6, seeds=0)
    with pytest.raises(InputError, match="row 1 is a finished game"):
        after[1]
