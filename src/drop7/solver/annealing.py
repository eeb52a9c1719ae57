"""The simulated annealing kernel, which optimizes the columns of one segment of a scripted game.

An island is a population of SLOTS lines, one per batch slot. A sweep visits each move index in order: every line
proposes a mutation that starts at that index, `apply_moves` plays the proposals to the end of the segment, and the
Metropolis rule accepts or rejects each. The positions before the index are kept, so no prefix is simulated twice.

Most mutations are swaps, because a swap keeps the column heights. If both discs pop late in the final chain, it
keeps the chain's first waves and resamples only the rest, so a chain can grow wave by wave.
"""

import math

import numpy as np

from drop7.engine.batch import ALIVE, BATCH, GAME_OVER, SLOTS, copy_position, load_boards
from drop7.engine.bitboard import ALL_CELLS, LEFT_COLUMN, SIZE, get_landing_cells, get_occupancy
from drop7.engine.move import apply_moves
from drop7.engine.rng import draw_splitmix64
from drop7.jit.bits import find_lowest_bit
from drop7.jit.control import monotonic_ns
from drop7.jit.decorators import inline, kernel, subroutine
from drop7.jit.records import Record, make_record_dtype
from drop7.jit.simd import LANES, Lanes, load, popcount, splat, store

MAX_SEGMENT_MOVES = 64

# Cumulative percentages of the mutation operators; the remainder are rotations.
_REPLACE, _SWAP_NEAR, _SWAP_FAR, _SWAP_BY_COLUMN = 10, 50, 65, 90
_MAX_NEAR_DISTANCE = 10  # in moves
_MAX_MUTATION_ATTEMPTS = 3  # a mutation can leave a line unchanged
_UNPLAYED_MOVE_PENALTY = 1000.0  # exceeds the fitness of any chain, so survival comes first

SCRIPTED_MOVE = make_record_dtype(
    disc=np.int64,
    hidden_number=np.int64,  # of a gray disc; 0 if it is numbered or the number is unknown
    row_planes=(np.int64, 3),  # the next rising row, as the HIDDEN reveal source takes it
)

LINE = make_record_dtype(
    columns=(np.uint8, MAX_SEGMENT_MOVES),
    fitness=np.float64,
    points=np.int64,
    last_index=np.int64,  # of the last move that was attempted
    move_count=np.int64,  # last_index + 1, unless that move was illegal or opened an unknown number
    survives=np.int64,  # whether it is alive after the segment, or ends the game where that is allowed
)

ISLAND = make_record_dtype(
    # The segment. Slot 0 of `start` holds its first position, with the hidden numbers.
    start=BATCH,
    moves=(SCRIPTED_MOVE, MAX_SEGMENT_MOVES),
    length=np.int64,
    min_game_over_index=np.int64,  # from this move on, a line that ends the game counts as surviving
    disc_penalty=np.float64,  # fitness lost for each disc on the last board
    # The state of the search.
    temperature=np.float64,
    seed=np.int64,
    draw_count=np.int64,
    simulation_count=np.int64,  # moves simulated by the last call
    lines=(LINE, SLOTS),
    best=LINE,
    # Scratch memory, indexed by line.
    prefixes=BATCH,  # the position before the move index that the sweep has reached
    prefix_points=(np.int64, SLOTS),
    proposals=(LINE, SLOTS),
    # Scratch memory, indexed by slot. Unfinished proposals are compacted into the first slots, to fill the lanes.
    trials=BATCH,
    line_indices=(np.int64, SLOTS),
    disc_counts=(np.int64, SLOTS),
)


@kernel
def anneal_island(island: Record, duration_ns: int, max_simulations: int) -> None:
    """Run sweeps, at least one, until `duration_ns` have passed or `max_simulations` moves are simulated."""
    deadline, island.simulation_count = monotonic_ns() + duration_ns, 0
    while True:
        for line_index in range(SLOTS):
            _copy_state(island.start, 0, island.prefixes, line_index)
            island.prefix_points[line_index] = 0
        for index in range(island.length):
            _simulate_proposals(island, index, _propose_mutations(island, index))
            _advance_prefixes(island, index)
        if island.simulation_count >= max_simulations or monotonic_ns() >= deadline:
            return


@inline
def _propose_mutations(island: Record, index: int) -> int:
    """Fill the first slots of `trials` with proposals that differ from move `index` on, and return their count."""
    count = 0
    for line_index in range(SLOTS):
        if island.lines[line_index].last_index < index:
            continue
        island.proposals[line_index] = island.lines[line_index]
        proposal = island.proposals[line_index]
        for _ in range(_MAX_MUTATION_ATTEMPTS):
            if _mutate_columns(proposal.columns, index, island.length, _draw_bits(island)):
                proposal.points, island.line_indices[count] = island.prefix_points[line_index], line_index
                _copy_state(island.prefixes, line_index, island.trials, count)
                count += 1
                break
    return count


@inline
def _mutate_columns(columns: np.ndarray, index: int, length: int, bits: int) -> bool:
    """Mutate `columns[index:length]` as the random `bits` select, and return whether `columns[index]` changed."""
    percentile, old_column = (bits & 0xFFFF) * 100 >> 16, columns[index]
    near_index = index + 1 + ((bits >> 16 & 0xFF) * (bits >> 24 & 0xFF) * _MAX_NEAR_DISTANCE >> 16)
    far_index = index + ((bits >> 16 & 0xFFFF) * (length - index) >> 16)
    column = (bits >> 32 & 0xFFFF) * SIZE >> 16
    if percentile < _REPLACE or near_index >= length:
        columns[index] = column
    elif percentile < _SWAP_FAR:
        other_index = near_index if percentile < _SWAP_NEAR else far_index
        columns[index], columns[other_index] = columns[other_index], old_column
    elif percentile < _SWAP_BY_COLUMN:  # with the next drop into `column`
        for other_index in range(index + 1, length):
            if columns[other_index] == column:
                columns[index], columns[other_index] = column, old_column
                break
    else:  # rotate the moves from `index` to `near_index` by one, in either direction
        source, target, step = (index, near_index, 1) if bits >> 48 & 1 else (near_index, index, -1)
        moved_column = columns[source]
        for other_index in range(source, target, step):
            columns[other_index] = columns[other_index + step]
        columns[target] = moved_column
    return columns[index] != old_column


@inline
def _simulate_proposals(island: Record, first_index: int, count: int) -> None:
    """Play the `count` proposals in `trials` from move `first_index` until each is accepted or rejected."""
    trials = island.trials
    for index in range(first_index, island.length):
        for slot in range(count):
            trials.column[slot] = island.proposals[island.line_indices[slot]].columns[index]
        _play_scripted_move(island, trials, index, count)
        for first in range(0, count, LANES):
            store(island.disc_counts, first, popcount(get_occupancy(load_boards(trials, first))))
        for slot in range(count - 1, -1, -1):
            if trials.status[slot] == ALIVE and index + 1 < island.length:
                island.proposals[island.line_indices[slot]].points += trials.points[slot]
            else:
                _finish_proposal(island, slot, index)
                count -= 1
                _copy_state(trials, count, trials, slot)
                island.line_indices[slot] = island.line_indices[count]


@inline
def _finish_proposal(island: Record, slot: int, index: int) -> None:
    """Score the proposal in `slot`, whose last move is `index`, and apply the Metropolis rule to it."""
    line_index, status = island.line_indices[slot], island.trials.status[slot]
    proposal, is_legal = island.proposals[line_index], status in (ALIVE, GAME_OVER)
    proposal.points += island.trials.points[slot] if is_legal else 0
    proposal.last_index, proposal.move_count = index, index + is_legal
    proposal.survives = status == ALIVE or (status == GAME_OVER and index >= island.min_game_over_index)
    # A chain's points grow as waves**3.5, so their fourth root is nearly linear in waves.
    proposal.fitness = math.sqrt(math.sqrt(proposal.points)) - island.disc_penalty * island.disc_counts[slot]
    if not proposal.survives:
        proposal.fitness -= _UNPLAYED_MOVE_PENALTY * (island.length - index)
    if island.lines[line_index].fitness - proposal.fitness <= island.temperature * _draw_exponential(island):
        island.lines[line_index] = proposal
        if proposal.fitness > island.best.fitness:
            island.best = proposal


@inline
def _advance_prefixes(island: Record, index: int) -> None:
    """Play move `index` of every line in `prefixes`. The slot of a line that has ended is never read again."""
    for line_index in range(SLOTS):
        island.prefixes.column[line_index] = island.lines[line_index].columns[index]
    _play_scripted_move(island, island.prefixes, index, SLOTS)
    for line_index in range(SLOTS):
        island.prefix_points[line_index] += island.prefixes.points[line_index]


@subroutine
def _play_scripted_move(island: Record, batch: Record, index: int, count: int) -> None:
    """Deal move `index` of the segment to the first `count` slots of `batch`, and play it in their columns."""
    move = island.moves[index]
    for first in range(0, count, LANES):
        landing_cells = get_landing_cells(get_occupancy(load_boards(batch, first)))
        cell = landing_cells & LEFT_COLUMN << load(batch.column, first)
        store(batch.next, first, splat(move.disc))
        _add_hidden_bits(batch.reveal_word0, first, move, 0, cell)
        _add_hidden_bits(batch.reveal_word1, first, move, 1, cell)
        _add_hidden_bits(batch.reveal_word2, first, move, 2, cell)
    apply_moves(batch, count)
    island.simulation_count += count


@inline
def _add_hidden_bits(plane: np.ndarray, first: int, move: Record, bit: int, cell: Lanes) -> None:
    """Add binary digit `bit` of the numbers that `move` brings in: under its disc at `cell`, and in its row."""
    dropped = cell & -(move.hidden_number >> bit & 1)
    store(plane, first, load(plane, first) & ALL_CELLS | dropped | move.row_planes[bit])


@inline
def _copy_state(source: Record, source_slot: int, target: Record, target_slot: int) -> None:
    """Copy a position and its hidden numbers between slots of two batches."""
    copy_position(source, source_slot, target, target_slot)
    target.reveal_word0[target_slot] = source.reveal_word0[source_slot]
    target.reveal_word1[target_slot] = source.reveal_word1[source_slot]
    target.reveal_word2[target_slot] = source.reveal_word2[source_slot]


@inline
def _draw_bits(island: Record) -> int:
    """Return 62 random bits."""
    island.draw_count += 1
    return draw_splitmix64(island.seed, island.draw_count) & 2**62 - 1


@inline
def _draw_exponential(island: Record) -> float:
    """Return a piecewise-uniform approximation of a standard exponential variate, computed without libm."""
    bits = _draw_bits(island)
    return 0.693 * (find_lowest_bit(bits >> 16 | 2**46) + (bits & 0xFFFF) / 0x10000)
