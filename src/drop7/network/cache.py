"""A direct-mapped cache of afterstate values, for the inference kernel of any architecture."""

import numpy as np

from drop7.engine.batch import SLOTS
from drop7.jit.decorators import inline
from drop7.jit.fixed_point import prefetch
from drop7.jit.records import Record, make_record_dtype
from drop7.network.model import get_afterstate, hash_afterstate

MAX_CACHE_BITS = 19

EVALUATION_CACHE = make_record_dtype(
    index_mask=np.int64,  # the number of entries in use, minus 1
    keys=(np.int64, SLOTS),  # of the current batch
    entries=(make_record_dtype(key=np.int64, value=np.float64), 2**MAX_CACHE_BITS),
)


@inline
def prefetch_entries(cache: Record, batch: Record, count: int, max_level: int) -> None:
    """Write `cache.keys` for the first `count` slots of `batch`, and prefetch their entries."""
    for slot in range(count):
        cache.keys[slot] = key = hash_afterstate(get_afterstate(batch, slot, max_level))
        prefetch(cache.entries, key & cache.index_mask)


@inline
def get_entry(cache: Record, slot: int) -> Record:
    """Return the entry for `slot`. It is a hit if its `key` equals `cache.keys[slot]`."""
    return cache.entries[cache.keys[slot] & cache.index_mask]
