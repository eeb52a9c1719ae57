"""The rollout kernel: each column is played on the same tapes, and a continuation policy makes the later moves.

A tape is a sampled scenario (common random numbers). Each pair of a column and a tape is a game in one slot of the
batch. A tape is never stored: its discs and reveals are hashes of the position, the tape's index and the step.
"""

import numpy as np

from drop7.engine.batch import ALIVE, BATCH, SLOTS, copy_position, get_board
from drop7.engine.bitboard import SIZE, get_legal_mask
from drop7.engine.move import apply_moves
from drop7.engine.reveals import LATIN, MAX_REVEALS, draw_reveal, encode_reveal
from drop7.engine.rng import hash32, hash64
from drop7.errors import SearchError
from drop7.jit.bits import iterate_set_bits
from drop7.jit.control import monotonic_ns, raise_if_cancelled
from drop7.jit.decorators import inline, kernel, subroutine
from drop7.jit.dispatch import KERNEL_POINTER, call_kernel
from drop7.jit.records import Record, make_record_dtype
from drop7.jit.simd import LANES, Lanes, extract_lane, load, splat, store, wrapping_add, wrapping_multiply
from drop7.planners.deadline import has_expired
from drop7.planners.request import REQUEST, copy_public_positions, get_best_column
from drop7.planners.sampling import get_latin_key, hash_board, sample_next_disc, sample_shuffled_next_disc

MAX_TAPES = 4096

_FNV_OFFSET_64, _FNV_PRIME_64 = 0xCBF29CE484222325 - 2**64, 0x100000001B3
_EVENTS_PER_STEP = 64
_TAPES_PER_BATCH = SLOTS // SIZE

# The result of one column on one tape.
_GAME = make_record_dtype(total=np.float64, clear_count=np.int64, is_dead=np.int64)

ROLLOUT = make_record_dtype(
    # Settings.
    horizon=np.int64,
    tape_count=np.int64,
    # The tapes to play: i * tape_stride % tape_count, for i from first_index up to end_index.
    first_index=np.int64,
    end_index=np.int64,
    tape_stride=np.int64,
    tail_weight=np.float64,
    terminal_value=np.float64,
    seed_domain=np.int64,
    reveal_domain=np.int64,
    disc_domain=np.int64,
    candidate_mask=np.int64,  # the columns to play, where legal
    race_margin=np.float64,  # how far a column may trail after one tape; 0 plays every column on every tape
    continuation=KERNEL_POINTER,
    step_with_control_variate=KERNEL_POINTER,  # if set, it replaces apply_moves
    leaf=KERNEL_POINTER,
    # Results for the last position.
    completed_column_mask=np.int64,  # the columns that played all of the first `played_count` tapes
    played_count=np.int64,
    scenario_seed=np.int64,
    transition_count=np.int64,
    continuation_call_count=np.int64,
    played_counts=(np.int64, SIZE),  # by column, like the next two
    death_counts=(np.int64, SIZE),
    clear_counts=(np.int64, SIZE),
    games=(_GAME, (SIZE, MAX_TAPES)),  # [column, tape]
    # Scratch memory.
    start_ns=np.int64,  # when the first round began, under a deadline
    step=np.int64,  # the number of moves that the games in the batch have made
    first_column=(np.int64, SLOTS),  # by slot of the batch, like `tape`
    tape=(np.int64, SLOTS),
    batch=BATCH,
    child_request=REQUEST,
)


@kernel
def decide_by_rollouts(rollout: Record, request: Record, count: int) -> None:
    """Choose the column with the highest mean return.

    With a race, play proceeds in stages that end after 1, 3, 7, ... tapes, and each stage drops the columns that
    trail. Without one, there is a single stage.
    """
    rollout.child_request.cancel, rollout.child_request.deadline = request.cancel, request.deadline
    for slot in range(count):
        column_mask = get_legal_mask(get_board(request, slot)) & rollout.candidate_mask
        rollout.scenario_seed = _compute_scenario_seed(request, slot, rollout.seed_domain)
        rollout.played_count = rollout.first_index
        rollout.transition_count = rollout.continuation_call_count = 0
        for column in range(SIZE):
            rollout.played_counts[column] = 0
        request.depth[slot], request.incomplete[slot] = rollout.horizon, False
        while column_mask and rollout.played_count < rollout.end_index and not request.incomplete[slot]:
            stage_end = 2 * rollout.played_count + 1 if rollout.race_margin else rollout.end_index
            _play_stage(rollout, request, slot, column_mask, min(stage_end, rollout.end_index))
            rollout.completed_column_mask = column_mask
            for column in range(SIZE):
                request.values[slot, column] = (
                    _sum_games(rollout, column) if column_mask >> column & 1 else np.nan
                )
            request.column[slot] = best_column = get_best_column(request, slot)
            margin = rollout.race_margin / np.sqrt(rollout.played_count)
            column_mask = _get_remaining_candidates(request.values[slot], best_column, margin)
        request.work[slot] = rollout.transition_count


@inline
def _compute_scenario_seed(request: Record, slot: int, domain: int) -> int:
    state = hash_board(request, slot, _FNV_OFFSET_64, _FNV_PRIME_64, 1)
    for value in (request.next[slot], request.rise[slot] + 1):
        state = wrapping_multiply(state ^ value, _FNV_PRIME_64)
    state = hash64(state)
    return hash32(state ^ state >> 32 ^ domain)


@inline
def _sum_games(rollout: Record, column: int) -> float:
    """Write the counts of `column` over the played tapes, and return its mean return."""
    # All tapes together are summed in index order, so that a deadline that is not reached changes no bit.
    stride = rollout.tape_stride if rollout.played_count < rollout.tape_count else 1
    total, death_count, clear_count = 0.0, 0, 0
    for index in range(rollout.first_index, rollout.played_count):
        game = rollout.games[column, index * stride % rollout.tape_count]
        total += game.total
        death_count += game.is_dead
        clear_count += game.clear_count
    rollout.death_counts[column], rollout.clear_counts[column] = death_count, clear_count
    rollout.played_counts[column] = rollout.played_count - rollout.first_index
    return total / rollout.played_counts[column]


@inline
def _get_remaining_candidates(means: np.ndarray, best_column: int, margin: float) -> int:
    """Return the mask of `best_column` and the columns within `margin` of it, or 0 if there are no others.

    An exact tie is dropped, since it almost always means that both moves reach the same board.
    """
    close_mask = 0
    for column in range(SIZE):
        if 0 < means[best_column] - means[column] <= margin:
            close_mask |= 1 << column
    return close_mask | 1 << best_column if close_mask else 0


@inline
def _play_stage(rollout: Record, request: Record, slot: int, column_mask: int, stage_end: int) -> None:
    """Play the columns on further tapes, until `played_count` is `stage_end` or the deadline passes.

    Under a deadline the tapes are played in rounds, and an unfinished round is discarded. The first round, of one
    tape, is truncated instead, so that there always is a result.
    """
    while rollout.played_count < stage_end:
        start = rollout.played_count
        end = (
            min(stage_end, start + _choose_round_size(rollout, request.deadline))
            if request.deadline
            else stage_end
        )
        if (start and has_expired(request.deadline)) or not _play_round(
            rollout, request, slot, column_mask, end
        ):
            request.incomplete[slot] = True
            if not start:
                rollout.played_count, request.depth[slot] = end, rollout.step
            return
        rollout.played_count = end


@inline
def _choose_round_size(rollout: Record, deadline: int) -> int:
    """Return how many tapes fit before `deadline` at the rate so far: at least one, and at most one batch."""
    now = monotonic_ns()
    if not rollout.played_count:
        rollout.start_ns = now
    affordable_count = (deadline - now) * rollout.played_count // max(1, now - rollout.start_ns)
    return max(1, min(affordable_count, _TAPES_PER_BATCH))


@inline
def _play_round(rollout: Record, request: Record, slot: int, column_mask: int, end: int) -> bool:
    """Play the columns on the tapes from `played_count` up to `end`. Return False if the deadline passed."""
    batch, queued_count = rollout.batch, 0
    for column in iterate_set_bits(column_mask):
        for index in range(rollout.played_count, end):
            tape = index * rollout.tape_stride % rollout.tape_count
            copy_position(request, slot, batch, queued_count)
            batch.column[queued_count] = rollout.first_column[queued_count] = column
            rollout.tape[queued_count], game = tape, rollout.games[column, tape]
            game.total, game.clear_count, game.is_dead = 0.0, 0, False
            queued_count += 1
            if queued_count == SLOTS:
                if not _simulate_rollouts(rollout, queued_count):
                    return False
                queued_count = 0
    return queued_count == 0 or _simulate_rollouts(rollout, queued_count)


@subroutine
def _simulate_rollouts(rollout: Record, live_count: int) -> bool:
    """Play the queued games in lockstep to the horizon. Return False if the deadline truncated them."""
    batch, is_finished = rollout.batch, True
    for step in range(rollout.horizon):
        raise_if_cancelled(rollout.child_request.cancel)
        rollout.step = step

        # 1. The first column is the candidate. The continuation chooses the others.
        if step:
            _call_continuation(rollout, live_count)
            if has_expired(rollout.child_request.deadline):
                is_finished = False
                break

        # 2. Make the move, with the tape's reveals.
        for first in range(0, live_count, LANES):
            _set_reveal_source(rollout, first, step)
        if rollout.step_with_control_variate.code:
            call_kernel(rollout.step_with_control_variate, rollout, live_count)
        else:
            apply_moves(batch, live_count)
        rollout.transition_count += live_count

        # 3. Add its points to the return, and deal the tape's next disc to the games that go on.
        live_count = _collect_points(rollout, live_count)
        if not live_count:
            return True
        for first in range(0, live_count, LANES):
            store(batch.next, first, _draw_next_disc(rollout, first, step))

    # 4. Add the leaf value of the last position.
    if rollout.tail_weight:
        call_kernel(rollout.leaf, batch, live_count)
        for slot in range(live_count):
            add_to_return(rollout, slot, rollout.tail_weight * batch.value[slot])
    return is_finished


@inline
def add_to_return(rollout: Record, slot: int, points: float) -> None:
    """Add `points` to the return of the game in `slot` of the batch."""
    rollout.games[rollout.first_column[slot], rollout.tape[slot]].total += points


@inline
def _call_continuation(rollout: Record, live_count: int) -> None:
    """Fill `batch.column`. The continuation receives the positions alone, never the tape."""
    batch, child_request = rollout.batch, rollout.child_request
    copy_public_positions(batch, child_request, live_count)
    call_kernel(rollout.continuation, child_request, live_count)
    rollout.continuation_call_count += live_count
    for slot in range(live_count):
        if child_request.column[slot] < 0:
            raise SearchError("the rollout's continuation failed")
        batch.column[slot] = child_request.column[slot]
        rollout.transition_count += child_request.work[slot]


@inline
def _collect_points(rollout: Record, live_count: int) -> int:
    """Add the move to each game's totals, and compact the batch. Return the number of games that go on."""
    batch = rollout.batch
    for slot in range(live_count - 1, -1, -1):
        game = rollout.games[rollout.first_column[slot], rollout.tape[slot]]
        game.total += batch.points[slot]
        game.clear_count += batch.clears[slot]
        if batch.status[slot] != ALIVE:
            game.total += rollout.terminal_value
            game.is_dead = True
            live_count -= 1
            copy_position(batch, live_count, batch, slot)
            batch.status[slot] = ALIVE
            rollout.first_column[slot] = rollout.first_column[live_count]
            rollout.tape[slot] = rollout.tape[live_count]
    return live_count


@inline
def _set_reveal_source(rollout: Record, first: int, step: int) -> None:
    """Write the reveal words of eight slots. Each step has its own draws, so extra reveals shift no later ones."""
    batch, key, samples = (
        rollout.batch,
        rollout.scenario_seed ^ rollout.reveal_domain,
        load(rollout.tape, first),
    )
    if batch.reveal_source == LATIN:
        keys, samples = get_latin_key(hash64(wrapping_add(key, step << 32)), samples)
    else:
        keys = splat(key)
    store(batch.reveal_word0, first, keys)
    store(batch.reveal_word1, first, samples)
    store(batch.reveal_word2, first, splat(_EVENTS_PER_STEP * step))


@inline
def _draw_next_disc(rollout: Record, first: int, step: int) -> Lanes:
    """Return the disc that the tapes of eight slots deal after `step`."""
    batch, key, tapes = rollout.batch, rollout.scenario_seed ^ rollout.disc_domain, load(rollout.tape, first)
    if batch.reveal_source == LATIN:
        return sample_shuffled_next_disc(batch.rules, hash64(wrapping_add(key, step << 32)), tapes)
    return sample_next_disc(batch.rules, splat(key), tapes, rollout.tape_count, step)


@kernel
def read_scenario_step(rollout: Record, tape: int, step: int) -> tuple[int, int, int, int]:
    """Return the disc that `tape` deals after `step`, and that step's reveals as the three words of a LISTED source.

    The root position must be in slot 0 of `rollout.child_request`.
    """
    rollout.scenario_seed = _compute_scenario_seed(rollout.child_request, 0, rollout.seed_domain)
    rollout.tape[0] = tape
    _set_reveal_source(rollout, 0, step)
    words = (0, 0, 0)
    for reveal in range(MAX_REVEALS):
        words = encode_reveal(words, reveal, extract_lane(draw_reveal(rollout.batch, 0, splat(reveal)), 0))
    return extract_lane(_draw_next_disc(rollout, 0, step), 0), words[0], words[1], words[2]
