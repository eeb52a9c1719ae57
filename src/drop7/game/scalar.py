"""Single moves from Python, through slot 0 of a thread-local batch."""

import struct
import threading

import numpy as np

from drop7.engine.batch import BATCH, SLOTS, get_board
from drop7.engine.bitboard import SIZE, unpack_board
from drop7.engine.cells import write_cells
from drop7.engine.move import WAVE_LOG, apply_moves
from drop7.engine.opening import OPENING, get_opening_board
from drop7.engine.reveals import STREAM
from drop7.engine.rng import derive_reveal_seed
from drop7.engine.seeded import deal_seeded
from drop7.game.notation import CELL_COUNT, parse_board
from drop7.game.rulesets import Ruleset
from drop7.jit.decorators import kernel
from drop7.jit.records import Record, allocate_record, get_address, make_record_dtype, make_record_view
from drop7.jit.simd import LANES, get_lane_indices, splat

# The values of one slot, in the order of the BATCH fields. Those before STATUS are the inputs of a move.
# For a STREAM source, its reveal words are the game's seed, the move's index and 0.
SlotValues = list[int]
BOARD, REVEAL_WORDS = slice(0, 4), slice(8, 11)
NEXT, RISE, LEVEL, COLUMN = range(4, 8)
STATUS, POINTS, CLEARS, REVEALS, WAVES = range(11, 16)


_VALUE_COUNT = WAVES + 1
_CONTEXT = make_record_dtype(
    batch=BATCH,
    wave_log=WAVE_LOG,
    # A contiguous copy of slot 0, which Python reads and writes with one `struct` call.
    values=(np.int64, _VALUE_COUNT),
    digits=(np.uint8, (SIZE, SIZE)),  # the board after the move, in ASCII; it directly follows `values`
)
_view_context = make_record_view(_CONTEXT)
_view_fields = make_record_view(make_record_dtype(table=(np.int64, (_VALUE_COUNT, SLOTS))))
_WAVE_LOG_OFFSET, _VALUES_OFFSET = BATCH.itemsize, BATCH.itemsize + WAVE_LOG.itemsize
_MOVE, _RESULT = struct.Struct(f"{STATUS}q"), struct.Struct(f"{_VALUE_COUNT}q{CELL_COUNT}s")


class _MoveContext:
    """The memory for one thread's moves."""

    def __init__(self) -> None:
        self.record = allocate_record(_CONTEXT)
        self.address = get_address(self.record)
        self.buffer = self.record.getfield(np.dtype((np.uint8, _RESULT.size)), _VALUES_OFFSET).data
        self.rules: Ruleset | None = None


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.context = _MoveContext()


_thread_state = _ThreadState()


def play_single_move(
    rules: Ruleset, reveal_source: int, move: SlotValues, logs_waves: bool = False
) -> tuple[SlotValues, str]:
    """Apply `move`, the slot values before STATUS. Return all values afterwards, and the board's 49 digits."""
    context = _thread_state.context
    if rules is not context.rules:
        context.rules = None  # invalid until the batch is updated, in case of a KeyboardInterrupt
        context.record["batch"]["rules"] = rules.planning_ruleset.pack_rules()
        context.rules = rules
    _MOVE.pack_into(context.buffer, 0, *move)
    _play_slot(context.address, reveal_source, logs_waves)
    *values, digits = _RESULT.unpack(context.buffer)
    return values, digits.decode()


def play_logged_move(rules: Ruleset, reveal_source: int, move: SlotValues) -> tuple[SlotValues, Record]:
    """Apply `move`. Return the slot values and the WAVE_LOG, which is valid until this thread's next call."""
    return play_single_move(rules, reveal_source, move, True)[0], _thread_state.context.record["wave_log"]


def deal_opening_board(rules: Ruleset, seed: int) -> str:
    """Return the 49 digits of the opening board of the game `seed`."""
    if not rules.has_random_opening:
        return parse_board(rules.opening)
    opening = allocate_record(OPENING)
    rules.write_opening(opening)
    return unpack_board(_compute_opening_planes(opening, seed))


def deal_seeded_discs(rules: Ruleset, seed: int, first_move: int) -> list[int]:
    """Return the discs of SLOTS moves of the game `seed`, from the index `first_move`."""
    batch = allocate_record(BATCH, rules=rules.pack_rules())
    _deal_moves(batch, seed, first_move)
    return batch["next"].tolist()


@kernel
def _play_slot(address: int, reveal_source: int, logs_waves: bool) -> None:
    """Play the move in the `values` of the context at `address`. Numba dispatches faster on an int than a record."""
    context, table = _view_context(address), _view_fields(address).table
    batch = context.batch
    for field in range(STATUS):
        table[field, 0] = context.values[field]
    if reveal_source == STREAM:
        batch.reveal_word0[0] = derive_reveal_seed(batch.reveal_word0[0], batch.reveal_word1[0])
    batch.reveal_source, batch.wave_log = reveal_source, address + _WAVE_LOG_OFFSET if logs_waves else 0
    apply_moves(batch, 1)
    for field in range(_VALUE_COUNT):
        context.values[field] = table[field, 0]
    write_cells(get_board(batch, 0), context.digits)
    for row in range(SIZE):
        for column in range(SIZE):
            context.digits[row, column] += 0x30  # ASCII "0"


@kernel
def _compute_opening_planes(opening: Record, seed: int) -> tuple[int, int, int, int]:
    ones, twos, fours, gray = get_opening_board(opening, seed)
    return ones, twos, fours, gray


@kernel
def _deal_moves(batch: Record, seed: int, first_move: int) -> None:
    for first in range(0, SLOTS, LANES):
        deal_seeded(batch, first, splat(seed), get_lane_indices() + (first_move + first))
