"""Probe outcomes, against the oracle engine."""

from itertools import repeat

import numba
import numpy as np

from drop7.engine.bitboard import Board
from drop7.network.embedding.probes import OUTCOME_RADICES, PROBE_COUNT, run_probes

from support import oracle_engine as oracle
from support.positions import get_played_positions

BLANK = oracle.Disc(0)


@numba.njit
def write_outcomes(outcomes, ones, twos, fours, gray):
    run_probes(outcomes, Board(ones, twos, fours, gray))


def count_events(board, steps, column):
    """Return, for position cell of `board`: 1 if it was struck during `steps`, and 2 if it also opened."""
    move, counts, rises = oracle.Move(oracle.parse_columns(board), 1, 1), np.zeros(70, int), 0
    for step in steps:
        if step == "rise":
            rises += 1
            for discs in move.columns:
                discs.insert(0, oracle.Disc(None, 2))
        else:
            move.columns[column].append(
                BLANK if step == "drop" else oracle.Disc(len(move.columns[column]) + 1)
            )
        move.waves.clear()
        oracle.run_cascade(move, repeat(0), after_rise=False)
        for wave in move.waves:
            for count, cells in (1, wave["popped"] + wave["cracked"]), (2, wave["revealed"]):
                for cell in cells:
                    counts[cell + 7 * rises] = max(counts[cell + 7 * rises], count)
    return counts[:49]


def test_probe_outcomes_match_the_oracle_engine():
    probes = [
        (["drop"], ["rise"]),
        (["drop", "drop"], ["rise"]),
        (["drop", "rise"], ["rise", "rise"]),
        (["popping drop"], []),
    ]
    # Two rows must be empty, or the oracle would end the game.
    positions = [position for position in get_played_positions(300) if position.board.startswith("0" * 14)][
        ::4
    ]
    distinct_outcomes = set()
    for position in positions:
        outcomes = np.zeros((PROBE_COUNT, 64), np.int8)
        write_outcomes(outcomes, *position.planes)
        discs = np.array([digit != "0" for digit in position.board])
        for counts, (drop_steps, rise_steps) in zip(outcomes, probes, strict=True):
            drops = np.array([count_events(position.board, drop_steps, column) for column in range(7)])
            own_column_hits = drops[np.arange(49) % 7, np.arange(49)] > 0
            digits = (
                count_events(position.board, rise_steps, None),
                own_column_hits,
                drops.sum(axis=0).clip(max=7),
            )
            expected = np.ravel_multi_index(digits, OUTCOME_RADICES)
            assert counts.reshape(8, 8)[:7, :7].ravel()[discs].tolist() == expected[discs].tolist()
            distinct_outcomes |= set(expected[discs])
    assert len(distinct_outcomes) > 30
