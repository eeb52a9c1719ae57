"""A direct-mapped table of the nodes that one search has already valued. It changes the time taken, never a result."""

import numpy as np

from drop7.engine.batch import get_board, set_board
from drop7.engine.rng import GOLDEN_64, hash64
from drop7.jit.decorators import inline
from drop7.jit.records import Record, make_record_dtype, make_record_view
from drop7.jit.simd import wrapping_add, wrapping_multiply

_ENTRY_COUNT = 2**17

_ENTRY = make_record_dtype(
    **dict.fromkeys(("ones", "twos", "fours", "gray"), (np.int64, 1)),
    tag=np.int64,  # the rest of the position, and the depth
    generation=np.int64,
    value=np.float64,
    work=np.int64,
)
TRANSPOSITION_TABLE = make_record_dtype(generation=np.int64, entries=(_ENTRY, _ENTRY_COUNT))
_view_table = make_record_view(TRANSPOSITION_TABLE)


@inline
def advance_generation(table_address: int) -> None:
    """Invalidate all entries."""
    _view_table(table_address).generation += 1


@inline
def get_entry(table_address: int, batch: Record, slot: int, depth: int) -> Record:
    """Return the one entry that can hold the position in `slot` of `batch`, at `depth`."""
    key = _compute_tag(batch, slot, depth)
    for plane in get_board(batch, slot):
        key = wrapping_add(wrapping_multiply(key, GOLDEN_64), plane ^ plane >> 29)
    return _view_table(table_address).entries[hash64(key) & _ENTRY_COUNT - 1]


@inline
def has_entry(table_address: int, batch: Record, slot: int, depth: int) -> bool:
    """Return whether `get_entry` holds this position and depth, from the current generation."""
    entry = get_entry(table_address, batch, slot, depth)
    is_current = entry.generation == _view_table(table_address).generation
    return (
        is_current
        and entry.tag == _compute_tag(batch, slot, depth)
        and get_board(entry, 0) == get_board(batch, slot)
    )


@inline
def store_entry(table_address: int, batch: Record, slot: int, depth: int, work: int) -> None:
    """Store `batch.value[slot]` and `work` for this position and depth, replacing any other entry."""
    entry = get_entry(table_address, batch, slot, depth)
    set_board(entry, 0, get_board(batch, slot))
    entry.tag, entry.generation = _compute_tag(batch, slot, depth), _view_table(table_address).generation
    entry.value, entry.work = batch.value[slot], work


@inline
def _compute_tag(batch: Record, slot: int, depth: int) -> int:
    return batch.level[slot] << 24 | batch.rise[slot] << 8 | batch.next[slot] << 4 | depth
