"""The evaluation cache of the heuristic leaves. About half of the boards in a search are transpositions.

Distinct boards are appended to arrays, so the misses of a batch are contiguous and fill whole SIMD groups. Entries
are compared in full, so the cache never changes a value. When the arrays are full, it starts again empty.
"""

import numpy as np

from drop7.engine.batch import SLOTS, get_board, load_boards, set_board
from drop7.engine.bitboard import get_differing_cells
from drop7.engine.rng import GOLDEN, UINT32_MASK
from drop7.jit.decorators import inline, subroutine
from drop7.jit.records import Record, make_record_dtype
from drop7.jit.simd import LANES, store

_CAPACITY = 4096
_BUCKET_BITS = 14

BOARD_CACHE = make_record_dtype(
    **dict.fromkeys(("ones", "twos", "fours", "gray", "rise"), (np.int64, _CAPACITY + LANES)),
    value=(np.float64, _CAPACITY + LANES),
    size=np.int64,
    buckets=(np.uint16, 2**_BUCKET_BITS),  # the index of the last board with this hash; stale if >= size
    bucket_by_slot=(np.int64, SLOTS),
    index_by_slot=(np.uint64, SLOTS),
)


@subroutine
def insert_boards(cache: Record, batch: Record, count: int) -> int:
    """Append the batch's uncached boards and return the first new index. The caller then fills their values."""
    if cache.size + count > _CAPACITY:
        cache.size = 0
    for first in range(0, count, LANES):
        boards = load_boards(batch, first)
        folded = boards.ones + 3 * boards.twos + 9 * boards.fours + 17 * boards.gray
        product = (folded & UINT32_MASK) * GOLDEN + (folded >> 32) * 0x85EBCA6B
        store(cache.bucket_by_slot, first, product >> 24 & 2**_BUCKET_BITS - 1)
    first_new = size = cache.size
    for slot in range(count):  # without branches, since hits are unpredictable
        board, rise, bucket = get_board(batch, slot), batch.rise[slot], np.uint64(cache.bucket_by_slot[slot])
        index = cache.buckets[bucket]
        difference = get_differing_cells(board, get_board(cache, index)) | (rise ^ cache.rise[index])
        is_miss = (difference != 0) | (index >= size)
        set_board(cache, size & _CAPACITY - 1, board)
        cache.rise[size & _CAPACITY - 1] = rise
        cache.index_by_slot[slot] = cache.buckets[bucket] = index + is_miss * (size - index)
        size += is_miss
    cache.size = size
    return first_new


@inline
def read_values(cache: Record, batch: Record, count: int) -> None:
    """Copy the cached values to `batch.value`, for the batch that was inserted last."""
    for slot in range(count):
        batch.value[slot] = cache.value[cache.index_by_slot[slot]]
