"""The control variate (luck) of a rollout: one term for each disc that is dealt, and one for each move's reveals.

Both terms have zero mean, so subtracting them keeps a column's expected return and reduces its variance.
"""

from drop7.engine.move import apply_moves
from drop7.game.rulesets import Ruleset
from drop7.jit.decorators import kernel
from drop7.jit.dispatch import BoundKernel, call_kernel
from drop7.jit.records import Record, allocate_record
from drop7.network.model import get_afterstate, hash_afterstate
from drop7.network.value_scale import ValueScale
from drop7.planners.lookahead import (
    LOOKAHEAD,
    compute_expected_best_value,
    evaluate_moves,
    get_best_value,
    get_move_value,
    initialize_lookahead,
)
from drop7.planners.rollout.search import ROLLOUT, add_to_return


def build_control_variate_kernel(evaluator: BoundKernel, rules: Ruleset) -> BoundKernel:
    """Return a kernel that steps a rollout and subtracts a zero-mean control variate from each return.

    `evaluator` must be the learned leaf's kernel for `rules`, which writes afterstate values in points.
    """
    lookahead = allocate_record(LOOKAHEAD, precise_mean=True)
    initialize_lookahead(lookahead, evaluator, rules, ValueScale(1.0, point_value=float(rules.has_levels)))
    return BoundKernel(_step_with_control_variate, lookahead, ROLLOUT, keep_alive=evaluator)


@kernel
def _step_with_control_variate(lookahead: Record, rollout: Record, live_count: int) -> None:
    batch, is_dealt = rollout.batch, rollout.step > 0  # the first disc is given
    for slot in range(live_count):
        afterstate, disc = get_afterstate(batch, slot, lookahead.max_level), batch.next[slot]
        first_disc = 1 if is_dealt else disc
        # These samples are independent of the scenario's, and of those by which the continuation chose.
        key = ~hash_afterstate(afterstate) + (rollout.tape[slot] << 32)
        evaluate_moves(lookahead, afterstate, first_disc, lookahead.disc_count if is_dealt else 1, key)
        disc_index, disc_luck = disc - first_disc, 0.0
        if is_dealt:
            disc_luck = get_best_value(lookahead, disc_index) - compute_expected_best_value(lookahead)
        add_to_return(rollout, slot, lookahead.values[disc_index, batch.column[slot]] - disc_luck)
    apply_moves(batch, live_count)
    call_kernel(lookahead.evaluator, batch, live_count)
    for slot in range(live_count):
        add_to_return(rollout, slot, -get_move_value(lookahead, batch, slot))
