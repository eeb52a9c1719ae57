"""The policy kernels of open loop and `determinized`, both built on the beam search."""

import numpy as np

from drop7.engine.batch import get_board
from drop7.engine.bitboard import COLUMN_ORDER, SIZE, get_differing_cells, get_legal_mask, mirror_board
from drop7.jit.bits import iterate_set_bits
from drop7.jit.decorators import kernel
from drop7.jit.records import Record
from drop7.jit.simd import load, splat, store
from drop7.planners.open_loop.beam import (
    COMPLETE,
    copy_final_beam,
    get_best_plan,
    get_first_rank,
    search_plans,
)
from drop7.planners.open_loop.scenarios import sample_scenarios
from drop7.planners.request import get_best_column, get_central_column, reset_results

_LEFT_HALF_MASK = 0b0001111


@kernel
def decide_open_loop(beam: Record, request: Record, count: int) -> None:
    """Choose the first column of the best plan. A column's value is the score of its best plan in the last layer."""
    for slot in range(count):
        board = get_board(request, slot)
        beam.is_symmetric = get_differing_cells(board, mirror_board(board)) == 0
        root_column_mask = get_legal_mask(board) & (_LEFT_HALF_MASK if beam.is_symmetric else -1)
        sample_scenarios(beam.scenarios, beam.batch.rules, request, slot)
        search_plans(beam, request, slot, root_column_mask)
        copy_final_beam(beam)

        for rank in range(SIZE):
            is_comparable = beam.depth_by_first_rank[rank] == beam.depth > 0
            score = beam.best_by_first_rank[rank].score
            request.values[slot, COLUMN_ORDER[rank]] = score if is_comparable else np.nan
        if beam.is_symmetric:
            for left in range(SIZE // 2):
                request.values[slot, SIZE - 1 - left] = request.values[slot, left]
        if beam.depth:
            request.column[slot] = COLUMN_ORDER[get_first_rank(get_best_plan(beam))]
        else:
            request.column[slot] = get_central_column(root_column_mask)
        request.work[slot], request.depth[slot] = beam.move_count + beam.leaf_count, beam.depth
        request.incomplete[slot] = beam.stop_reason != COMPLETE


@kernel
def decide_determinized(beam: Record, request: Record, count: int) -> None:
    """Value each column by the mean, over the scenarios, of its best plan in that scenario alone.

    At the deadline, the mean is over the scenarios that were searched for every column.
    """
    scenario_count = beam.scenarios.count
    for slot in range(count):
        legal_mask = get_legal_mask(get_board(request, slot))
        sample_scenarios(beam.scenarios, beam.batch.rules, request, slot)
        reset_results(request, slot)

        # 1. Search each scenario once for each first column.
        finished_count = 0
        while finished_count < scenario_count and not request.incomplete[slot]:
            beam.first_scenario = finished_count * beam.scenario_stride % scenario_count
            for column in iterate_set_bits(legal_mask):
                search_plans(beam, request, slot, 1 << column)
                request.work[slot] += beam.move_count + beam.leaf_count
                request.incomplete[slot] = beam.stop_reason != COMPLETE
                beam.scenario_scores[beam.first_scenario, column] = get_best_plan(beam).score
            finished_count += not request.incomplete[slot]

        # 2. Average the scores. A complete search sums them in index order, with or without a deadline.
        request.column[slot] = get_central_column(legal_mask)
        if finished_count:
            stride, totals = beam.scenario_stride if request.incomplete[slot] else 1, splat(0.0)
            for index in range(finished_count):
                totals += load(beam.scenario_scores[index * stride % scenario_count], 0)
            store(request.values[slot], 0, totals / finished_count)
            for column in iterate_set_bits(legal_mask ^ (2**SIZE - 1)):
                request.values[slot, column] = np.nan
            request.column[slot], request.depth[slot] = (
                get_best_column(request, slot),
                beam.scenarios.step_count,
            )
