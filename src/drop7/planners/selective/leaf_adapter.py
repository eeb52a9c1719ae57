"""Any leaf as an evaluator of afterstates, whose next disc is unknown."""

import numpy as np

from drop7.engine.batch import ALIVE, BATCH, SLOTS
from drop7.evaluators.base import READS_NEXT, TABULATES_NEXT, LeafEvaluator
from drop7.game.rulesets import Ruleset
from drop7.jit.decorators import kernel
from drop7.jit.dispatch import KERNEL_POINTER, BoundKernel, call_kernel
from drop7.jit.records import Record, allocate_record, make_record_dtype
from drop7.planners.lookahead import MAX_DISC_COUNT, list_disc_probabilities

_ADAPTER = make_record_dtype(
    leaf=KERNEL_POINTER,
    next_disc_dependence=np.int64,
    terminal_value=np.float64,
    disc_count=np.int64,
    disc_probabilities=(np.float64, MAX_DISC_COUNT),
    totals=(np.float64, SLOTS),
)


def build_afterstate_kernel(leaf: LeafEvaluator, rules: Ruleset, terminal_value: float) -> BoundKernel:
    """Return a kernel that writes the mean of `leaf` over the next disc, or `terminal_value` after game over."""
    inner, probabilities = leaf.build_kernel(rules), list_disc_probabilities(rules)
    adapter = allocate_record(
        _ADAPTER,
        leaf=inner.pointer,
        next_disc_dependence=leaf.next_disc_dependence,
        terminal_value=terminal_value,
        disc_count=len(probabilities),
    )
    adapter["disc_probabilities"][: len(probabilities)] = probabilities
    return BoundKernel(_evaluate_afterstates, adapter, BATCH, keep_alive=inner)


@kernel
def _evaluate_afterstates(adapter: Record, batch: Record, count: int) -> None:
    dependence = adapter.next_disc_dependence
    for disc_index in range(adapter.disc_count):
        if disc_index == 0 or dependence == READS_NEXT:
            for slot in range(count):
                batch.next[slot] = disc_index + 1
            call_kernel(adapter.leaf, batch, count)
        for slot in range(count):
            value = (
                batch.value_by_next_disc[disc_index, slot]
                if dependence == TABULATES_NEXT
                else batch.value[slot]
            )
            total = adapter.totals[slot] if disc_index else 0.0
            adapter.totals[slot] = total + adapter.disc_probabilities[disc_index] * value
    for slot in range(count):
        batch.value[slot] = adapter.totals[slot] if batch.status[slot] == ALIVE else adapter.terminal_value
