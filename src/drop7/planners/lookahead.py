"""One-ply expectation: the value of each column, for one disc or for all. Search, self-play and luck are built on it.

A move that reveals nothing has one outcome. The others share seven reveal samples that form a Latin square, which is
exact for one reveal. Columns close to the best get further squares if they can reveal more than one number.
"""

import numpy as np

from drop7.engine.batch import BATCH, ILLEGAL_MOVE, SLOTS, set_board
from drop7.engine.bitboard import COLUMN_ORDER, SIZE
from drop7.engine.move import apply_moves
from drop7.engine.reveals import LATIN
from drop7.game.rulesets import Ruleset
from drop7.jit.decorators import inline, kernel
from drop7.jit.dispatch import KERNEL_POINTER, BoundKernel, call_kernel
from drop7.jit.records import Record, make_record_dtype
from drop7.jit.simd import wrapping_add
from drop7.network.model import Afterstate, get_max_level
from drop7.network.value_scale import ValueScale
from drop7.planners.deadline import has_expired

NUMBERED_DISCS = 7
MAX_DISC_COUNT = NUMBERED_DISCS + 1  # the gray disc is the last
LATIN_SQUARE_SIZE = 7
ILLEGAL_VALUE = -np.inf

MOVE_TABLE = (
    MAX_DISC_COUNT,
    SIZE,
)  # [disc index, column]; the disc index counts from the first disc evaluated

LOOKAHEAD = make_record_dtype(
    evaluator=KERNEL_POINTER,  # writes the value of each afterstate, that of game over included
    batch=BATCH,
    max_level=np.int64,
    disc_count=np.int64,  # the kinds of disc that the ruleset deals
    disc_probabilities=(np.float64, MAX_DISC_COUNT),
    gray_probability=np.float64,
    # The terms of a ValueScale.
    discount=np.float64,
    step_reward=np.float64,
    point_value=np.float64,
    # Sampling.
    squares=np.int64,
    resample_margin=np.float64,  # columns within this of the best get all the squares
    # Whether the mean over the discs must be precise. Then each disc has independent samples, and the best column
    # gets all the squares even if no other is close.
    precise_mean=np.int64,
    deadline=np.int64,  # further squares are skipped after it; 0 for none
    is_truncated=np.int64,  # set when that happens
    work=np.int64,  # afterstates evaluated so far
    # Results.
    values=(np.float64, MOVE_TABLE),
    sample_counts=(np.int64, MOVE_TABLE),
    target_sample_counts=(np.int64, MOVE_TABLE),
    max_reveals=(np.int64, MOVE_TABLE),
    disc_indices=(np.int64, SLOTS),  # of each slot in `batch`
)


def initialize_lookahead(
    lookahead: Record, evaluator: BoundKernel, rules: Ruleset, scale: ValueScale
) -> None:
    """Set up `lookahead` with one square. The caller must keep `evaluator`, whose values are on `scale`, alive."""
    lookahead["evaluator"], lookahead["squares"] = evaluator.pointer, 1
    lookahead["batch"]["rules"], lookahead["batch"]["reveal_source"] = rules.pack_rules(), LATIN
    lookahead["max_level"], lookahead["gray_probability"] = get_max_level(rules), rules.gray_probability
    probabilities = list_disc_probabilities(rules)
    lookahead["disc_count"], lookahead["disc_probabilities"][: len(probabilities)] = (
        len(probabilities),
        probabilities,
    )
    for name in ("discount", "step_reward", "point_value"):
        lookahead[name] = getattr(scale, name)
    lookahead["resample_margin"] = _get_resample_margin(scale)


def list_disc_probabilities(rules: Ruleset) -> list[float]:
    """Return the probability of each disc that `rules` deals, from the disc 1 on."""
    gray_probability = rules.gray_probability
    return [(1 - gray_probability) / NUMBERED_DISCS] * NUMBERED_DISCS + [gray_probability] * rules.deals_gray


def _get_resample_margin(scale: ValueScale) -> float:
    """Return a difference in value that the sampling error of one square can cause."""
    return 10_000 * scale.point_value if scale.predicts_points else 0.02


@inline
def evaluate_moves(
    lookahead: Record, afterstate: Afterstate, first_disc: int, disc_count: int, key: int
) -> None:
    """Write `lookahead.values[:disc_count]` for the discs from `first_disc` on. `key` seeds the reveal samples."""
    # Called directly, the kernel would be compiled again for each literal argument.
    _evaluate_moves(lookahead, afterstate, first_disc, disc_count, key)


@kernel
def _evaluate_moves(
    lookahead: Record, afterstate: Afterstate, first_disc: int, disc_count: int, key: int
) -> None:
    for stage in range(3 if lookahead.squares > 1 else 2):
        for disc_index in range(disc_count):
            _plan_samples(lookahead, disc_index, stage)
        # Column by column, since the network is fastest on a board that resembles the previous one.
        count = 0
        for column in range(SIZE):
            for disc_index in range(disc_count):
                move, disc_key = (
                    (disc_index, column),
                    wrapping_add(key, (disc_index << 24) * lookahead.precise_mean),
                )
                for sample in range(lookahead.sample_counts[move], lookahead.target_sample_counts[move]):
                    if count == SLOTS:
                        _accumulate_samples(lookahead, count)
                        count = 0
                        if stage == 2 and has_expired(lookahead.deadline):
                            lookahead.is_truncated = True
                            return
                    set_move(
                        lookahead.batch, count, afterstate, first_disc + disc_index, column, disc_key, sample
                    )
                    lookahead.disc_indices[count] = disc_index
                    count += 1
        _accumulate_samples(lookahead, count)


@inline
def _plan_samples(lookahead: Record, disc_index: int, stage: int) -> None:
    """Set each column's sample count for the end of `stage`: one sample, one square, then all the squares."""
    values, threshold = (
        lookahead.values[disc_index],
        get_best_value(lookahead, disc_index) - lookahead.resample_margin,
    )
    close_count = 0
    for value in values:
        close_count += value >= threshold
    resamples = close_count > 1 or lookahead.precise_mean != 0
    for column in range(SIZE):
        move = disc_index, column
        if stage == 0:
            lookahead.values[move], lookahead.max_reveals[move] = 0.0, 0
            lookahead.sample_counts[move], lookahead.target_sample_counts[move] = 0, 1
        elif stage == 1 and lookahead.max_reveals[move]:
            lookahead.target_sample_counts[move] = LATIN_SQUARE_SIZE
        elif lookahead.max_reveals[move] > 1 and resamples and values[column] >= threshold:
            lookahead.target_sample_counts[move] = LATIN_SQUARE_SIZE * lookahead.squares


@inline
def _accumulate_samples(lookahead: Record, count: int) -> None:
    batch = lookahead.batch
    play_and_evaluate(lookahead, count)
    for slot in range(count):
        move = lookahead.disc_indices[slot], batch.column[slot]
        lookahead.sample_counts[move] += 1
        deviation = get_move_value(lookahead, batch, slot) - lookahead.values[move]
        lookahead.values[move] += deviation / lookahead.sample_counts[move]
        lookahead.max_reveals[move] = max(lookahead.max_reveals[move], batch.reveals[slot])
        if batch.status[slot] == ILLEGAL_MOVE:
            lookahead.values[move] = ILLEGAL_VALUE


@inline
def set_move(
    batch: Record, slot: int, afterstate: Afterstate, disc: int, column: int, key: int, sample: int
) -> None:
    """Put a move into `slot` of a LATIN batch, with reveal sample number `sample` of the squares that `key` seeds."""
    set_board(batch, slot, afterstate.board)
    batch.rise[slot], batch.level[slot] = afterstate.rise, max(afterstate.level, 1)
    batch.next[slot], batch.column[slot] = disc, column
    batch.reveal_word0[slot] = wrapping_add(key, sample // LATIN_SQUARE_SIZE)
    batch.reveal_word1[slot] = sample % LATIN_SQUARE_SIZE


@inline
def play_and_evaluate(lookahead: Record, count: int) -> None:
    """Apply the moves in the first `count` slots of `lookahead.batch`, and evaluate their afterstates."""
    apply_moves(lookahead.batch, count)
    call_kernel(lookahead.evaluator, lookahead.batch, count)
    lookahead.work += count


@inline
def get_move_value(lookahead: Record, batch: Record, slot: int) -> float:
    """Return the reward of the move in `slot` plus the value of its afterstate."""
    return batch.value[slot] + lookahead.point_value * batch.points[slot]


@inline
def find_best_column(values: np.ndarray) -> int:
    """Return the index of the largest of seven `values`. Ties go to the centre."""
    best = COLUMN_ORDER[0]
    for column in COLUMN_ORDER:
        if values[column] > values[best]:
            best = column
    return best


@inline
def get_best_value(lookahead: Record, disc_index: int) -> float:
    """Return the value of the best column for `disc_index`."""
    return lookahead.values[disc_index, find_best_column(lookahead.values[disc_index])]


@inline
def average_over_discs(lookahead: Record, numbered_total: float, gray_value: float) -> float:
    """Return the expectation over the next disc, from the sum for the numbered discs and the value for the gray."""
    gray_probability = lookahead.gray_probability
    return (1 - gray_probability) * (numbered_total / NUMBERED_DISCS) + gray_probability * gray_value


@inline
def compute_expected_best_value(lookahead: Record) -> float:
    """Return the best column's value, averaged over the next disc. All discs must have been evaluated."""
    total = 0.0
    for disc_index in range(NUMBERED_DISCS):
        total += get_best_value(lookahead, disc_index)
    return average_over_discs(lookahead, total, get_best_value(lookahead, NUMBERED_DISCS))


@inline
def compute_bellman_backup(lookahead: Record, expected_best_value: float) -> float:
    """Return the value of a live afterstate, from the expectation of its best column's value."""
    return lookahead.step_reward + lookahead.discount * expected_best_value
