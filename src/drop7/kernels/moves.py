"""Moves and leaf values, for one state or an array of them."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from drop7.engine.batch import ALIVE, GAME_OVER, SLOTS
from drop7.engine.bitboard import SIZE, SOLID
from drop7.engine.move import apply_moves
from drop7.engine.reveals import LATIN, STREAM
from drop7.engine.rng import UINT32_MASK, derive_reveal_seed, draw_splitmix64, hash64
from drop7.engine.seeded import deal_seeded
from drop7.jit.decorators import inline, kernel
from drop7.jit.dispatch import call_kernel
from drop7.jit.records import Record
from drop7.jit.simd import LANES, load, splat, store, where, wrapping_add
from drop7.kernels.context import Context, UsageError, get_workspace, set_error_fields, validate_state
from drop7.kernels.control import count_work
from drop7.kernels.signatures import api_function
from drop7.kernels.state import (
    STATE,
    IntegerArray,
    State,
    StateArray,
    get_legal_mask,
    get_state_board,
    load_state,
    make_state,
    store_state,
)
from drop7.planners.sampling import sample_next_disc


@api_function()
def play_move(
    context: Context, state: State, column: int, seed: int, sample: int | None = None
) -> tuple[State, int, bool]:
    """Drop the next disc of `state` into `column`, and draw the reveals and the disc after it.

    Args:
        context: The planner's first argument.
        state: A state whose game is not over.
        column: A legal column, 0-6.
        seed: Its low 32 bits decide the draws, as in `drop7.simulate_batch`.
        sample: If given, the draws are stratified: samples 0-6, 7-13, ... of a seed each form a Latin square.

    Returns:
        The state after the move, the move's points, and whether the game is over.
    """
    workspace = get_workspace(context)
    _queue_move(workspace, 0, state, column, seed, _get_element(sample, 0))
    _play_queue(workspace, 1, sample is not None)
    return load_state(workspace.batch, 0), workspace.batch.points[0], workspace.batch.status[0] != ALIVE


@api_function(allocates=True)
def play_moves(
    context: Context,
    states: State | StateArray,
    columns: int | IntegerArray,
    seeds: int | IntegerArray,
    samples: int | IntegerArray | None = None,
) -> tuple[StateArray, np.ndarray, np.ndarray, np.ndarray]:
    """Apply `play_move` to n moves, eight at a time in SIMD lanes. Each argument is an array [n] or one value.

    Returns:
        Four new arrays [n]: the states after the moves, their points, whether each game is over, and the number
        of gray discs that each move revealed. A move that revealed none reaches the same board with any seed.
    """
    workspace = get_workspace(context)
    lengths = _get_length(states), _get_length(columns), _get_length(seeds), _get_length(samples)
    move_count = max(lengths) if max(lengths) >= 0 else 1
    for length in lengths:
        if length >= 0 and length != move_count:
            raise UsageError("passed arrays of different lengths to play_moves")
    children, game_over = np.empty(move_count, STATE), np.empty(move_count, np.bool_)
    points, reveal_counts = np.empty(move_count, np.int64), np.empty(move_count, np.int64)
    for first in range(0, move_count, SLOTS):
        slot_count = min(SLOTS, move_count - first)
        for slot in range(slot_count):
            index = first + slot
            state, column = _get_element(states, index), _get_element(columns, index)
            _queue_move(
                workspace, slot, state, column, _get_element(seeds, index), _get_element(samples, index)
            )
        _play_queue(workspace, slot_count, samples is not None)
        for slot in range(slot_count):
            index, batch = first + slot, workspace.batch
            children[index], game_over[index] = load_state(batch, slot), batch.status[slot] != ALIVE
            points[index], reveal_counts[index] = batch.points[slot], batch.reveals[slot]
    return children, points, game_over, reveal_counts


@api_function()
def evaluate_leaf(context: Context, state: State) -> float:
    """Return the value of `state` under the policy's `leaf`, in points; its `terminal` if the game is over."""
    workspace = get_workspace(context)
    _queue_evaluation(workspace, 0, state)
    _evaluate_queue(workspace, 1)
    return _get_leaf_value(workspace, 0)


@api_function(allocates=True)
def evaluate_leaves(context: Context, states: StateArray) -> np.ndarray:
    """Return `evaluate_leaf` of each of `states` as a new float64 array. The leaf gets up to 64 in one call."""
    workspace, values = get_workspace(context), np.empty(len(states))
    for first in range(0, len(states), SLOTS):
        slot_count = min(SLOTS, len(states) - first)
        for slot in range(slot_count):
            _queue_evaluation(workspace, slot, states[first + slot])
        _evaluate_queue(workspace, slot_count)
        for slot in range(slot_count):
            values[first + slot] = _get_leaf_value(workspace, slot)
    return values


@api_function()
def get_disc_probability(context: Context, disc: int) -> float:
    """Return the probability that the ruleset deals `disc`: 1-7, or 8 for gray. It is 0 for any other number."""
    return get_workspace(context).disc_probabilities[disc] if 1 <= disc <= SOLID else 0.0


@api_function()
def replace_next_disc(context: Context, state: State, disc: int) -> State:
    """Return `state`, whose game is not over, with `disc` as its next disc. The ruleset must be able to deal it."""
    validate_state(state)
    if not state.next or get_disc_probability(context, disc) == 0:
        set_error_fields(get_workspace(context), state, disc)
        if not state.next:
            raise UsageError("called replace_next_disc after the game was over, on {state}")
        raise UsageError("passed the disc {value}, which this ruleset never deals, to replace_next_disc")
    return make_state(get_state_board(state), np.int64(disc), state.rise, state.level)  # type: ignore[arg-type]


@kernel
def play_slots(workspace: Record, batch: Record, count: int) -> None:
    """Play the first `count` queued moves, and deal each slot its next disc, or 0 where the game is over."""
    for first in range(0, count, LANES):
        if batch.reveal_source == STREAM:
            store(batch.reveal_word0, first, derive_reveal_seed(load(workspace.seeds, first), splat(0)))
    if batch.reveal_source == LATIN:
        for slot in range(count):
            square, batch.reveal_word1[slot] = divmod(workspace.samples[slot], SIZE)
            batch.reveal_word0[slot] = draw_splitmix64(hash64(workspace.seeds[slot]), wrapping_add(square, 1))
    apply_moves(batch, count)
    for first in range(0, count, LANES):
        if batch.reveal_source == STREAM:
            deal_seeded(batch, first, load(workspace.seeds, first), splat(1))
        else:
            key, row = load(batch.reveal_word0, first), load(batch.reveal_word1, first)
            store(batch.next, first, sample_next_disc(batch.rules, key, row, SIZE, 0))
        store(batch.next, first, where(load(batch.status, first) == ALIVE, load(batch.next, first), 0))
        if not workspace.has_levels:
            store(batch.level, first, splat(1))


@inline
def _queue_move(workspace: Record, slot: int, state: State, column: int, seed: int, sample: int) -> None:
    validate_state(state)
    if not (0 <= column < SIZE and get_legal_mask(state) >> np.int64(column) & 1):
        set_error_fields(workspace, state, column)
        if not state.next:
            raise UsageError("played a move after the game was over, on {state}")
        if 0 <= column < SIZE:
            raise UsageError("played the full column {value} on {state}")
        raise UsageError("played column {value}, which is not in the range 0-6")
    store_state(workspace.batch, slot, state)
    workspace.batch.column[slot], workspace.samples[slot] = column, sample
    workspace.seeds[slot] = np.int64(seed) & UINT32_MASK


@inline
def _play_queue(workspace: Record, count: int, is_stratified: bool) -> None:
    count_work(workspace, count)
    workspace.batch.reveal_source = LATIN if is_stratified else STREAM
    call_kernel(workspace.play, workspace.batch, count)


@inline
def _queue_evaluation(workspace: Record, slot: int, state: State) -> None:
    validate_state(state)
    store_state(workspace.batch, slot, state)
    workspace.batch.status[slot] = ALIVE if state.next else GAME_OVER
    workspace.batch.next[slot] = max(state.next, 1)  # a leaf may use it as an index, even in a dead slot


@inline
def _evaluate_queue(workspace: Record, count: int) -> None:
    count_work(workspace, count)
    call_kernel(workspace.leaf, workspace.batch, count)


@inline
def _get_leaf_value(workspace: Record, slot: int) -> float:
    return workspace.batch.value[slot] if workspace.batch.status[slot] == ALIVE else workspace.terminal_value


def _get_length(argument: Any) -> int:
    """Return the length of an array, or -1 for a value that is broadcast."""
    raise NotImplementedError


def _get_element(argument: Any, index: int) -> Any:
    """Return `argument[index]` for an array, 0 for None, and otherwise `argument`."""
    raise NotImplementedError


@overload(_get_length, strict=False)
def _select_length(argument: Any) -> Any:
    return (lambda argument: len(argument)) if isinstance(argument, types.Array) else lambda argument: -1


@overload(_get_element, strict=False, jit_options={"forceinline": True, "_nrt": False})
def _select_element(argument: Any, index: Any) -> Any:
    if isinstance(argument, types.Array):
        return lambda argument, index: argument[index]
    if isinstance(argument, types.NoneType | types.Omitted):
        return lambda argument, index: 0
    return lambda argument, index: argument
