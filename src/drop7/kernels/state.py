"""The state: a public position as an immutable value in compiled code."""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import typeof_impl

from drop7.engine import bitboard
from drop7.engine.batch import get_board, set_board
from drop7.engine.bitboard import SIZE, Board, unpack_board
from drop7.engine.cells import write_cells
from drop7.engine.rng import GOLDEN_64, UINT32_MASK, draw_splitmix64, hash64
from drop7.game.notation import format_board
from drop7.jit.decorators import inline
from drop7.jit.records import Record
from drop7.jit.simd import wrapping_multiply
from drop7.kernels.signatures import api_function

type StateArray = Any
type IntegerArray = Any


class State(NamedTuple):
    """The four planes of a board, the next disc (0 once the game is over), the rise clock and the level.

    The checksum is a hash of those. It exposes a state read from uninitialized memory, whose board could index
    outside a leaf's tables.
    """

    ones: int
    twos: int
    fours: int
    gray: int
    next: int
    rise: int
    level: int
    checksum: int

    def __repr__(self) -> str:
        level = f" level={self.level}" if self.level > 1 else ""
        disc = f"next={self.next} rise={self.rise}{level}" if self.next else "(game over)"
        return f"{format_board(unpack_board([plane & bitboard.ALL_CELLS for plane in self[:4]]))} {disc}"


STATE_TYPE = types.NamedUniTuple(types.int64, len(State._fields), State)


class _StateDtype:
    """The dtype of an array of states in compiled code, as in `np.empty(count, STATE)`."""

    def __reduce__(self) -> str:
        return "STATE"


STATE: Any = _StateDtype()
typeof_impl.register(_StateDtype)(lambda _value, _context: types.DType(STATE_TYPE))


@api_function()
def get_legal_mask(state: State) -> int:
    """Return a mask in which bit c is set if column c of `state` is not full. It is 0 once the game is over."""
    return bitboard.get_legal_mask(get_state_board(state)) if state.next else 0


@api_function(allocates=True)
def get_cells(state: State) -> np.ndarray:
    """Return the board of `state` as a new uint8 [7, 7] array, top row first: 0 empty, 1-7, 8 gray, 9 cracked."""
    cells = np.empty((SIZE, SIZE), np.uint8)
    write_cells(get_state_board(state), cells)
    return cells


@api_function()
def derive_seed(state: State, index: int = 0) -> int:
    """Return a pseudorandom 32-bit seed that depends on `state` and `index` only."""
    return draw_splitmix64(hash64(state.checksum), np.int64(index)) & UINT32_MASK


@inline
def make_state(board: Board, disc: int, rise: int, level: int) -> State:
    """Return the state with these fields and their checksum."""
    checksum = 1
    for field in (board.ones, board.twos, board.fours, board.gray, disc | rise << 8 | level << 32):
        checksum = wrapping_multiply(checksum ^ field, GOLDEN_64)
    return State(board.ones, board.twos, board.fours, board.gray, disc, rise, level, checksum)


@inline
def is_valid_state(state: State) -> bool:
    """Return whether the checksum of `state` matches its fields."""
    return make_state(get_state_board(state), state.next, state.rise, state.level).checksum == state.checksum


@inline
def get_state_board(state: State) -> Board:
    """Return the board of `state`."""
    return Board(state.ones, state.twos, state.fours, state.gray)


@inline
def load_state(positions: Record, slot: int) -> State:
    """Return the state in `slot` of a batch or a request."""
    board = get_board(positions, slot)
    return make_state(board, positions.next[slot], positions.rise[slot], positions.level[slot])


@inline
def store_state(positions: Record, slot: int, state: State) -> None:
    """Write `state` to `slot` of a batch."""
    set_board(positions, slot, get_state_board(state))
    positions.next[slot], positions.rise[slot], positions.level[slot] = state.next, state.rise, state.level
