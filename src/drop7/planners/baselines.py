"""The policies `center` and `random`, which do not search."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from drop7.engine.batch import load_boards
from drop7.engine.bitboard import COLUMN_ORDER, SIZE, get_legal_mask
from drop7.game.rulesets import Ruleset
from drop7.jit.decorators import kernel
from drop7.jit.dispatch import BoundKernel
from drop7.jit.records import Record, allocate_record, make_record_dtype
from drop7.jit.simd import LANES, popcount, splat, store, where
from drop7.planners.base import Policy
from drop7.planners.request import REQUEST
from drop7.planners.sampling import compute_node_seeds

_NO_CONTEXT = make_record_dtype(unused=np.int64)


@dataclass(frozen=True, kw_only=True)
class Center(Policy):
    """The legal column nearest the centre."""

    name: ClassVar[str] = "center"
    mirrors: ClassVar[bool] = False

    def build_kernel(self, rules: Ruleset) -> BoundKernel:
        return BoundKernel(_choose_center, allocate_record(_NO_CONTEXT), REQUEST)


@dataclass(frozen=True, kw_only=True)
class Random(Policy):
    """Any legal column, chosen by a hash of the position."""

    name: ClassVar[str] = "random"

    def build_kernel(self, rules: Ruleset) -> BoundKernel:
        return BoundKernel(_choose_by_hash, allocate_record(_NO_CONTEXT), REQUEST)


@kernel
def _choose_center(_context: Record, request: Record, count: int) -> None:
    for first in range(0, count, LANES):
        legal_mask, chosen = get_legal_mask(load_boards(request, first)), splat(0)
        for rank in range(SIZE - 1, -1, -1):
            chosen = where(legal_mask & 1 << COLUMN_ORDER[rank] != 0, COLUMN_ORDER[rank], chosen)
        store(request.column, first, chosen)


@kernel
def _choose_by_hash(_context: Record, request: Record, count: int) -> None:
    for first in range(0, count, LANES):
        legal_mask, chosen = get_legal_mask(load_boards(request, first)), splat(0)
        skip_count = compute_node_seeds(request, first, 0) * popcount(legal_mask) >> 32
        for column in range(SIZE):
            chosen = where(skip_count == 0, column, chosen)
            skip_count -= legal_mask >> column & 1
        store(request.column, first, chosen)
