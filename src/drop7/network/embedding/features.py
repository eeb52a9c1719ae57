"""Per-cell features: each active cell has an index into each of ten embedding tables.

An index combines the cell's kind (0 for a landing cell, else its digit) with one feature of its surroundings or
with its outcome kind_below one probe. Every feature is mirror-invariant, so mirror images have the same value.
"""

import itertools
import re
from collections.abc import Callable
from functools import cache

import numpy as np

from drop7.engine.bitboard import SIZE, TOP_ROW, Board, get_occupancy
from drop7.jit.decorators import inline
from drop7.jit.fixed_point import mask_to_bits, zeros_like
from drop7.jit.records import Record, make_record_dtype
from drop7.jit.simd import Lanes, make_vector_load, maximum, minimum, store, widen_bytes
from drop7.network.embedding.probes import OUTCOME_COUNT, PROBE_COUNT, load_cells, run_probes

CELL_KINDS = 10
CLOCK_BUCKETS = 5

_load_row = make_vector_load(8)


@cache
def _describe_growth(side: str) -> tuple[int, int]:
    """Return the extent of the upper row's run on `side`, and the length that one drop at its end would add."""
    run, added = re.findall("^(2*)(12*)?", side)[0]
    return len(run), len(added)


@cache
def _describe_shrinkage(side: str) -> tuple[int, int]:
    """Return the extent of the lower row's run on `side`, and the first offset at which one pop could cut it."""
    run = side.partition("0")[0]
    return len(run), run.find("1")


def _enumerate_shapes(describe: Callable[[str], tuple[int, int]]) -> tuple[np.ndarray, np.ndarray]:
    """Enumerate the shapes around a cell in two stacked rows, which are encoded as a base-3 disc count per column.

    Return the shape index by [pair of rows, column], and by shape index [side, (distance to the wall, *description)].
    """
    pairs = ["".join(digits) for digits in itertools.product("012", repeat=SIZE)]
    shape_indices: dict[tuple, int] = {}
    shapes = np.zeros((len(pairs), 8), np.int16)
    for column in range(SIZE):
        sides = [
            ((column, *describe(pair[:column][::-1])), (SIZE - 1 - column, *describe(pair[column + 1 :])))
            for pair in pairs
        ]
        shapes[:, column] = [
            shape_indices.setdefault(tuple(sorted(both)), len(shape_indices)) for both in sides
        ]
    return shapes, np.array(list(shape_indices))


def _get_run_length(mask: int, column: int) -> int:
    cells = f"{mask:08b}"[::-1]
    return len(cells[:column].rpartition("0")[2]) + 1 + len(cells[column + 1 :].partition("0")[0])


# Lookup tables, indexed by the seven bits of a row.
_FLAGS = (np.arange(128)[:, None] >> np.arange(8) & 1).astype(np.int16)
_BASE_3 = (_FLAGS[:, :SIZE] @ 3 ** np.arange(SIZE)[::-1]).astype(np.uint16)
_RUNS = np.array(
    [[_get_run_length(mask, column % SIZE) for column in range(8)] for mask in range(128)], np.int16
)
_RUNS[0] = 0  # the only empty rows that are looked up lie below the floor

_GROWTH, GROWTH_SIDES = _enumerate_shapes(_describe_growth)
_SHRINKAGE, SHRINKAGE_SIDES = _enumerate_shapes(_describe_shrinkage)

_FEATURE_CARDINALITIES = {
    "row, column height and rise clock": SIZE * 8 * CLOCK_BUCKETS,
    "row run, and how a drop would lengthen it": len(GROWTH_SIDES),
    "row run, and how a pop would shorten it": len(SHRINKAGE_SIDES),
    "runs of the two rows below": 8 * 8,
    "kinds above and below": CELL_KINDS * CELL_KINDS,
    "kinds left and right": CELL_KINDS * CELL_KINDS,
}
_TABLE_COUNT = len(_FEATURE_CARDINALITIES)
# The tables are concatenated.
TABLE_OFFSETS = tuple(
    itertools.accumulate((CELL_KINDS * size for size in _FEATURE_CARDINALITIES.values()), initial=0)
)
PROBE_TABLE_SIZE = CLOCK_BUCKETS * OUTCOME_COUNT * CELL_KINDS

FEATURES = make_record_dtype(
    kinds=(np.int16, (SIZE + 2, 8)),  # with an empty row above and below
    probe_outcomes=(np.int8, (PROBE_COUNT, 64)),
    indices=(np.int16, (_TABLE_COUNT + PROBE_COUNT, 64)),  # [table, cell]
)


@inline
def encode_features(features: Record, board: Board, clock: int) -> int:
    """Write `features.indices` for `board` and the clock bucket `clock`. Return the plane of the changed cells."""
    filled, kinds = get_occupancy(board), features.kinds
    heights = zeros_like(_load_row_flags(filled, 0))
    for row in range(SIZE):
        low = _load_row_flags(board.ones, row) | _load_row_flags(board.twos, row) << 1
        store(
            kinds,
            8 * row + 8,
            low | _load_row_flags(board.fours, row) << 2 | _load_row_flags(board.gray, row) << 3,
        )
        heights += _load_row_flags(filled, row)

    changed = 0
    for row in range(SIZE):
        above, current = _get_row_bits(filled << 8, row), _get_row_bits(filled, row)
        below, two_below = _get_row_bits(filled >> 8, row), _get_row_bits(filled >> 16, row)
        support = TOP_ROW if row == SIZE - 1 else below
        left, right = _load_row(kinds, 8 * row + 7), _load_row(kinds, 8 * row + 9)
        kind_above, kind_below = _load_row(kinds, 8 * row), _load_row(kinds, 8 * row + 16)
        growth = _load_row(_GROWTH, 8 * (_BASE_3[current] + _BASE_3[support]))
        shrinkage = _load_row(_SHRINKAGE, 8 * (_BASE_3[above] + _BASE_3[current]))
        runs_below = _load_row(_RUNS, 8 * below) * 8 + _load_row(_RUNS, 8 * two_below)
        kind = _load_row(kinds, 8 * row + 8)
        differences = _store_indices(features, 0, row, kind, heights + 8 * (row + SIZE * clock))
        differences |= _store_indices(features, 1, row, kind, growth)
        differences |= _store_indices(features, 2, row, kind, shrinkage)
        differences |= _store_indices(features, 3, row, kind, runs_below)
        differences |= _store_indices(features, 4, row, kind, kind_above * CELL_KINDS + kind_below)
        differences |= _store_indices(
            features, 5, row, kind, minimum(left, right) * CELL_KINDS + maximum(left, right)
        )
        changed |= mask_to_bits(differences != 0) << 8 * row
    return changed | _encode_probe_features(features, board, clock)


@inline
def _encode_probe_features(features: Record, board: Board, clock: int) -> int:
    run_probes(features.probe_outcomes, board)
    kinds, changed = load_cells(features.kinds, 8), 0
    for probe in range(PROBE_COUNT):
        outcomes, start = (
            widen_bytes(load_cells(features.probe_outcomes, 64 * probe)),
            64 * (_TABLE_COUNT + probe),
        )
        indices = (outcomes + clock * OUTCOME_COUNT) * CELL_KINDS + kinds + probe * PROBE_TABLE_SIZE
        changed |= mask_to_bits(indices != load_cells(features.indices, start))
        store(features.indices, start, indices)
    return changed


@inline
def _store_indices(features: Record, table: int, row: int, kind: Lanes, feature: Lanes) -> Lanes:
    start, indices = 64 * table + 8 * row, feature * CELL_KINDS + kind + TABLE_OFFSETS[table]
    differences = indices ^ _load_row(features.indices, start)
    store(features.indices, start, indices)
    return differences


@inline
def get_cell_indices(features: Record, cell: int) -> tuple[int, ...]:
    """Return the index of `cell` in each table. The loop is written out, since Numba would not unroll it."""
    indices = features.indices[:, cell]
    return indices[0], indices[1], indices[2], indices[3], indices[4], indices[5]


@inline
def get_probe_indices(features: Record, cell: int) -> tuple[int, ...]:
    """Return the index of `cell` in each probe's table."""
    indices = features.indices[_TABLE_COUNT:, cell]
    return indices[0], indices[1], indices[2], indices[3]


@inline
def _get_row_bits(plane: int, row: int) -> int:
    return plane >> 8 * row & TOP_ROW


@inline
def _load_row_flags(plane: int, row: int) -> Lanes:
    return _load_row(_FLAGS, 8 * _get_row_bits(plane, row))
