"""Groups of embeddings that share an update, such as those of all discs that are one short of popping.

Most embeddings are used rarely. So each group takes an Adam step of its own, on the summed gradient of its members,
and that step is added to all of them. Inference is unaffected.
"""

from collections.abc import Sequence

import numpy as np

from drop7.engine.bitboard import SIZE
from drop7.network.embedding.features import CELL_KINDS, CLOCK_BUCKETS, GROWTH_SIDES, SHRINKAGE_SIDES
from drop7.network.embedding.probes import OUTCOME_RADICES, PROBE_COUNT

GROUPS_PER_ROW = 4

# For each table and each of an embedding's groups, the values that the members share, as arrays [feature, kind].
type GroupKeys = list[Sequence[tuple[np.ndarray, ...]]]

_KIND = np.arange(CELL_KINDS)
_CATEGORY = np.array([0, 1, 1, 1, 1, 1, 1, 1, 2, 3])  # by kind: empty, numbered, solid, cracked


def get_cell_group_keys() -> GroupKeys:
    """Return the group keys of the six tables in `cells`."""
    clock, row, height = _enumerate_digits(CLOCK_BUCKETS, SIZE, 8)
    heights = [(_KIND, height), (_subtract_length(height), clock), (_CATEGORY, row, height), (_KIND, row)]

    (wall, extent, added), (_, far_extent, far_added) = GROWTH_SIDES.transpose(1, 2, 0)[..., None]
    run, smaller, larger = extent + far_extent + 1, np.minimum(added, far_added), np.maximum(added, far_added)
    growth = [
        (_KIND, run),
        (_subtract_length(run), smaller, larger),
        (_KIND, wall),
        (_CATEGORY, wall, extent, far_extent),
    ]

    (wall, extent, cut), (_, far_extent, far_cut) = SHRINKAGE_SIDES.transpose(1, 2, 0)[..., None]
    run = extent + far_extent + 1
    lost, far_lost = np.where(cut < 0, 0, extent - cut), np.where(far_cut < 0, 0, far_extent - far_cut)
    smaller, larger = np.minimum(lost, far_lost), np.maximum(lost, far_lost)
    shrinkage = [
        (_subtract_length(run), smaller, larger),
        (_subtract_length(run - smaller),),
        (_subtract_length(run - larger),),
        (_CATEGORY, run, smaller, larger),
    ]

    below, two_below = _enumerate_digits(8, 8)
    runs = [
        (_KIND, below),
        (_KIND, two_below),
        (_subtract_length(below), _subtract_length(two_below)),
        (_CATEGORY, below),
    ]

    first, second = _enumerate_digits(CELL_KINDS, CELL_KINDS)
    categories = _CATEGORY[first], _CATEGORY[second]
    neighbours = [(_CATEGORY, *categories), (_KIND, first), (_KIND, second), (_KIND, *categories)]
    return [heights, growth, shrinkage, runs, neighbours, neighbours]


def get_probe_group_keys() -> GroupKeys:
    """Return the group keys of the four tables in `probes`."""
    clock, rise_events, own_column_hit, drop_events = _enumerate_digits(CLOCK_BUCKETS, *OUTCOME_RADICES)
    keys = [
        (_CATEGORY, own_column_hit, drop_events, rise_events),
        (_KIND, drop_events),
        (_KIND, clock, rise_events),
        (_CATEGORY, clock, drop_events),
    ]
    return [keys] * PROBE_COUNT


def assign_groups(group_keys: GroupKeys) -> np.ndarray:
    """Return the group indices of each embedding in the concatenated tables: [embedding, GROUPS_PER_ROW]."""
    tables, group_count = [], 0
    for table_keys in group_keys:
        columns = []
        for key in table_keys:
            labels = np.stack(np.broadcast_arrays(*key), axis=-1).reshape(-1, len(key))
            distinct, indices = np.unique(labels, axis=0, return_inverse=True)
            columns.append(group_count + indices.ravel())
            group_count += len(distinct)
        tables.append(np.stack(columns, axis=1))
    return np.concatenate(tables)


def _subtract_length(length: np.ndarray) -> np.ndarray:
    """Return a numbered disc's number minus `length`, and a distinct label for each other category."""
    return np.where(_CATEGORY == 1, _KIND - length, 10 + _CATEGORY)


def _enumerate_digits(*radices: int) -> np.ndarray:
    """Return the digits of every mixed-radix number, in order: [digit, number, 1]."""
    return np.indices(radices).reshape(len(radices), -1, 1)
