"""The expectimax kernel: every column at every move, averaged over stratified samples of chance.

Each ply is a policy kernel with a context of its own. It passes the positions that it reaches to the ply below in
whole batches, and the last ply passes them to the leaf.
"""

from typing import Any

import numpy as np

from drop7.engine.batch import (
    ALIVE,
    BATCH,
    SLOTS,
    broadcast_position,
    canonicalize_boards,
    copy_position,
    get_board,
    load_boards,
    store_boards,
)
from drop7.engine.bitboard import SIZE, get_legal_mask
from drop7.engine.move import apply_moves
from drop7.engine.reveals import STRATIFIED
from drop7.engine.rng import DISC_DOMAIN, REVEAL_DOMAIN
from drop7.evaluators.base import READS_NEXT, TABULATES_NEXT, LeafEvaluator
from drop7.game.rulesets import Ruleset
from drop7.jit.bits import iterate_set_bits
from drop7.jit.control import raise_if_cancelled
from drop7.jit.decorators import inline, kernel, subroutine
from drop7.jit.dispatch import KERNEL_POINTER, BoundKernel, call_kernel
from drop7.jit.records import Record, allocate_record, get_address, make_record_dtype
from drop7.jit.simd import LANES, any_lane, get_lane_indices, load, popcount, splat, store, to_float, where
from drop7.planners.deadline import has_expired
from drop7.planners.expectimax.transposition_table import (
    TRANSPOSITION_TABLE,
    advance_generation,
    get_entry,
    has_entry,
    store_entry,
)
from drop7.planners.request import REQUEST, copy_results, get_best_column
from drop7.planners.sampling import compute_node_seeds, sample_next_disc

MAX_DEPTH = 12
MAX_STRATA = 64

_PARENTS_PER_BATCH = SLOTS // SIZE

_PLY = make_record_dtype(
    depth=np.int64,  # the moves left to search, this one included
    sample_count=np.int64,
    terminal_value=np.float64,
    canonicalizes_children=np.int64,
    next_disc_dependence=np.int64,  # of the leaf
    child_kernel=KERNEL_POINTER,  # the leaf at depth 1; otherwise the next ply
    table_address=np.int64,  # of the TRANSPOSITION_TABLE, or 0 for none
    batch=BATCH,
    child_request=REQUEST,
    parent_slots=(np.int64, SLOTS),  # for each slot of the batch, its slot of the request
    next_discs=(np.int64, SLOTS),  # for each slot of the batch, the disc to deal after its move
    child_slots=(np.int64, SLOTS),  # for each slot of the child request, its slot of the batch
    # By slot of the request.
    reveal_keys=(np.int64, SLOTS),
    pending_column_masks=(np.int64, SLOTS),  # the columns that need their further samples
    discs=(np.int64, (MAX_STRATA, SLOTS)),  # [sample, slot]: the next disc
    totals=(np.float64, (SLOTS, 8)),  # [slot, column]: the sum over the samples
)

_ROOT = make_record_dtype(
    depth=np.int64,
    plies=(KERNEL_POINTER, MAX_DEPTH),  # by depth - 1
    table_address=np.int64,
    child_request=REQUEST,
)


def build_search_kernel(
    rules: Ruleset,
    leaf: LeafEvaluator,
    terminal_value: float,
    depth: int,
    sample_count: int,
    canonicalizes_children: bool,
) -> BoundKernel:
    """Return a policy kernel that searches `depth` moves, with `sample_count` samples of each move."""
    kernels = [leaf.build_kernel(rules)]
    table = allocate_record(TRANSPOSITION_TABLE) if depth > 2 else None
    table_address = 0 if table is None else get_address(table)
    for ply_depth in range(1, depth + 1):
        ply = allocate_ply(rules, ply_depth, sample_count)
        ply["terminal_value"], ply["canonicalizes_children"] = terminal_value, canonicalizes_children
        ply["next_disc_dependence"], ply["table_address"] = leaf.next_disc_dependence, table_address
        ply["child_kernel"] = kernels[-1].pointer
        kernels.append(BoundKernel(_search_ply, ply, REQUEST, keep_alive=kernels[-1]))
    if depth == 1:
        return kernels[-1]
    root = allocate_record(_ROOT, depth=depth, table_address=table_address)
    root["plies"][:depth] = [ply_kernel.pointer for ply_kernel in kernels[1:]]
    return BoundKernel(_search_root, root, REQUEST, keep_alive=(kernels, table))


def allocate_ply(rules: Ruleset, depth: int, sample_count: int) -> Record:
    """Return the context of the ply with `depth` moves left, with the settings that determine its samples."""
    ply = allocate_record(_PLY, depth=depth, sample_count=sample_count)
    batch = ply["batch"]
    batch["rules"], batch["reveal_source"], batch["samples"] = rules.pack_rules(), STRATIFIED, sample_count
    return ply


@kernel
def _search_root(root: Record, request: Record, count: int) -> None:
    """Search to the full depth; under a deadline, by iterative deepening, with the last completed depth as result."""
    if root.table_address:
        advance_generation(root.table_address)
    child_request = root.child_request
    child_request.cancel, child_request.deadline = request.cancel, request.deadline
    for slot in range(count):
        copy_position(request, slot, child_request, slot)
    for depth in range(1 if request.deadline else root.depth, root.depth + 1):
        call_kernel(root.plies[depth - 1], child_request, count)
        if _is_abandoned(depth, request):
            return
        for slot in range(count):
            copy_results(child_request, slot, request, slot)
            request.incomplete[slot] = depth < root.depth


@inline
def _is_abandoned(depth: int, request: Record) -> bool:
    """Return whether a search of `depth` stops, with meaningless results. Depth 1 always completes."""
    return depth > 1 and has_expired(request.deadline)


@kernel
def _search_ply(ply: Record, request: Record, count: int) -> None:
    raise_if_cancelled(request.cancel)
    ply.child_request.cancel, ply.child_request.deadline = request.cancel, request.deadline
    _draw_samples(ply, request, count)

    # 1. Sample 0 of every column. A position's columns take seven consecutive slots, as the lanes of one vector.
    for first_parent in range(0, count, _PARENTS_PER_BATCH):
        parent_count = min(_PARENTS_PER_BATCH, count - first_parent)
        for index in range(parent_count):
            _queue_first_samples(ply, index * SIZE, request, first_parent + index)
        _evaluate_moves(ply, request, parent_count * SIZE)
        for index in range(parent_count):
            _add_first_samples(ply, index * SIZE, request, first_parent + index)

    # 2. The other samples, of the columns whose outcome they can change.
    if ply.sample_count > 1:
        _add_further_samples(ply, request, count)

    for parent in range(count):
        store(request.values[parent], 0, load(ply.totals[parent], 0) / ply.sample_count)
        request.column[parent], request.depth[parent] = get_best_column(request, parent), ply.depth


@kernel
def play_samples(ply: Record, request: Record, column: int) -> None:
    """Fill `ply.batch` with the search's samples of the move `column`, from the position in slot 0 of `request`."""
    _draw_samples(ply, request, 1)
    for sample in range(ply.sample_count):
        _queue_move(ply, sample, request, 0, column, sample)
    _play_moves(ply, ply.sample_count)


@inline
def _draw_samples(ply: Record, request: Record, count: int) -> None:
    """Compute each position's reveal key and its samples' next discs, and count its samples as work."""
    for first in range(0, count, LANES):
        seeds = compute_node_seeds(request, first, ply.depth)
        store(ply.reveal_keys, first, seeds ^ REVEAL_DOMAIN)
        store(request.work, first, popcount(get_legal_mask(load_boards(request, first))) * ply.sample_count)
        for sample in range(ply.sample_count):
            disc = sample_next_disc(ply.batch.rules, seeds ^ DISC_DOMAIN, sample, ply.sample_count, 0)
            store(ply.discs, sample * SLOTS + first, disc)


@inline
def _queue_first_samples(ply: Record, slot: int, request: Record, parent: int) -> None:
    """Queue sample 0 of columns 0-6 from `slot` on. The eighth lane is overwritten or ignored."""
    batch = ply.batch
    broadcast_position(
        batch,
        slot,
        get_board(request, parent),
        request.next[parent],
        request.rise[parent],
        request.level[parent],
    )
    store(batch.column, slot, get_lane_indices())
    store(batch.reveal_word0, slot, splat(ply.reveal_keys[parent]))
    store(batch.reveal_word1, slot, splat(0))
    store(ply.next_discs, slot, splat(ply.discs[0, parent]))
    store(ply.parent_slots, slot, splat(parent))


@inline
def _add_first_samples(ply: Record, slot: int, request: Record, parent: int) -> None:
    """Initialize the totals and the pending columns of `parent` from its seven slots."""
    batch, legal_mask = ply.batch, get_legal_mask(get_board(request, parent))
    is_alive, points = load(batch.status, slot) == ALIVE, to_float(load(batch.points, slot))
    value = load(batch.value, slot)
    total, pending_mask = 0.0 + (points + where(is_alive, value, ply.terminal_value)), legal_mask
    if ply.depth == 1 and ply.next_disc_dependence != READS_NEXT:
        # The samples of a move without reveals differ in their next disc alone, for which the leaf value is known.
        full_total, has_reveals = total, load(batch.reveals, slot) != 0
        for sample in range(1, ply.sample_count):
            if ply.next_disc_dependence == TABULATES_NEXT:
                value = load(batch.value_by_next_disc, (ply.discs[sample, parent] - 1) * SLOTS + slot)
            full_total += points + where(is_alive, value, ply.terminal_value)
        total = where(has_reveals, total, full_total)
        pending_mask &= any_lane(where(has_reveals, 1 << get_lane_indices(), 0))
    store(ply.totals[parent], 0, where(legal_mask >> get_lane_indices() & 1 != 0, total, np.nan))
    ply.pending_column_masks[parent] = pending_mask


@inline
def _add_further_samples(ply: Record, request: Record, count: int) -> None:
    """Add samples 1, 2, ... to the totals of the pending columns."""
    queued_count = 0
    for parent in range(count):
        for column in iterate_set_bits(ply.pending_column_masks[parent]):
            for sample in range(1, ply.sample_count):
                _queue_move(ply, np.uint64(queued_count), request, parent, column, sample)
                queued_count += 1
                if queued_count == SLOTS:
                    _add_queued_moves(ply, request, queued_count)
                    queued_count = 0
    if queued_count:
        _add_queued_moves(ply, request, queued_count)


@inline
def _queue_move(ply: Record, slot: Any, request: Record, parent: int, column: int, sample: int) -> None:
    batch = ply.batch
    copy_position(request, parent, batch, slot)
    batch.column[slot], ply.parent_slots[slot], ply.next_discs[slot] = (
        column,
        parent,
        ply.discs[sample, parent],
    )
    batch.reveal_word0[slot], batch.reveal_word1[slot] = ply.reveal_keys[parent], sample


@inline
def _add_queued_moves(ply: Record, request: Record, count: int) -> None:
    batch = ply.batch
    _evaluate_moves(ply, request, count)
    for slot in range(count):
        value = batch.value[slot] if batch.status[slot] == ALIVE else ply.terminal_value
        ply.totals[np.uint64(ply.parent_slots[slot]), np.uint64(batch.column[slot])] += (
            batch.points[slot] + value
        )


@inline
def _play_moves(ply: Record, count: int) -> None:
    """Play the queued moves, and deal each one's next disc."""
    apply_moves(ply.batch, count)
    for first in range(0, count, LANES):
        store(ply.batch.next, first, load(ply.next_discs, first))


@subroutine
def _evaluate_moves(ply: Record, request: Record, count: int) -> None:
    """Play the queued moves, and write the values of the positions that they reach to `batch.value`."""
    if _is_abandoned(ply.depth, request):
        return
    batch = ply.batch
    _play_moves(ply, count)
    if ply.canonicalizes_children:
        for first in range(0, count, LANES):
            store_boards(batch, first, canonicalize_boards(load_boards(batch, first))[0])
    if ply.depth == 1:
        call_kernel(ply.child_kernel, batch, count)
    else:
        _search_children(ply, request, count)


@inline
def _search_children(ply: Record, request: Record, count: int) -> None:
    """Set `batch.value` of each live slot to the value of its best column."""
    batch, child_request, child_count = ply.batch, ply.child_request, 0
    for slot in range(count):
        if batch.status[slot] != ALIVE:
            continue
        if ply.table_address and has_entry(ply.table_address, batch, slot, ply.depth):
            entry = get_entry(ply.table_address, batch, slot, ply.depth)
            batch.value[slot] = entry.value
            request.work[ply.parent_slots[slot]] += entry.work
        else:
            copy_position(batch, slot, child_request, child_count)
            ply.child_slots[child_count] = slot
            child_count += 1
    call_kernel(ply.child_kernel, child_request, child_count)
    for child in range(child_count):
        slot = ply.child_slots[child]
        batch.value[slot] = child_request.values[child, child_request.column[child]]
        request.work[ply.parent_slots[slot]] += child_request.work[child]
        if ply.table_address:
            store_entry(ply.table_address, batch, slot, ply.depth, child_request.work[child])
