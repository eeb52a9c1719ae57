"""Selective expectimax with iterative deepening: the search of `fast`, `best` and `deep`.

At each decision node, every column is evaluated one ply ahead, and those within a margin of the best are searched one
ply deeper, repeatedly. Each ply adds to a column's value the mean, over a few reveal samples, of the change that it
makes to the afterstate's value, so only that small correction has sampling error. Every next disc is expanded.

An afterstate's `chance_path_count` is the number of equally likely alternatives to the chance outcomes that led to
it. Where it is small, averaging does not reduce the afterstate's sampling error, so it gets more samples.

Work counts evaluations as if there were no transposition table, so a decision is independent of earlier ones.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from drop7.engine.batch import ALIVE
from drop7.engine.bitboard import COLUMN_ORDER, SIZE
from drop7.game.rulesets import Ruleset
from drop7.jit.control import raise_if_cancelled
from drop7.jit.decorators import inline, kernel
from drop7.jit.dispatch import KERNEL_POINTER, BoundKernel, call_kernel
from drop7.jit.records import Record, allocate_record, make_record_dtype
from drop7.jit.simd import wrapping_add
from drop7.network.model import Afterstate, get_afterstate, hash_afterstate, load_afterstate, store_afterstate
from drop7.network.value_scale import ValueScale
from drop7.planners.deadline import has_expired
from drop7.planners.lookahead import (
    ILLEGAL_VALUE,
    LATIN_SQUARE_SIZE,
    LOOKAHEAD,
    MOVE_TABLE,
    NUMBERED_DISCS,
    average_over_discs,
    compute_bellman_backup,
    compute_expected_best_value,
    evaluate_moves,
    initialize_lookahead,
    play_and_evaluate,
    set_move,
)
from drop7.planners.request import REQUEST

MAX_DEPTH = 6


class _Tuning(NamedTuple):
    """The search's constants for one objective. Tuples go by the depth to be searched, from 2."""

    # How far a column may trail the best and still be searched: several times the typical error, since the few
    # large errors cost the most.
    root_margins: tuple[float, ...]
    inner_margins: tuple[float, ...]
    root_sample_divisors: tuple[
        int, ...
    ]  # a root move that can reveal several numbers gets `squares` over this
    inner_squares: int  # of an afterstate with one chance path
    branching_factor: int  # the growth of a column's work with each ply, roughly


_SURVIVAL_TUNING = _Tuning(
    root_margins=(0.068, 0.016, 0.0034, 0.0014, 0.0007),
    inner_margins=(0.022, 0.007, 0.0027, 0.0014, 0.0014),
    root_sample_divisors=(8, 36, 200, 1000, 1000),
    inner_squares=28,
    branching_factor=12,
)
_REFERENCE_VALUE = 0.635  # at which the survival margins apply unscaled
_ERROR_FREE_VALUE = 1.15  # at which survival errors extrapolate to zero

_POINTS_TUNING = _Tuning(
    root_margins=(8000, 3000, 3000, 3000, 3000),  # in points
    inner_margins=(2500, 1000, 500, 500, 500),
    root_sample_divisors=(36, 72, 200, 1000, 1000),
    inner_squares=8,
    branching_factor=24,
)
_HALF_MARGIN_WORK_FRACTION = (
    0.15  # a root margin in points halves if the next ply takes this much of the work limit
)

_MAX_CHANCE_PATH_COUNT = 28
_INNER_SAMPLES, _MIN_INNER_SAMPLES = LATIN_SQUARE_SIZE, 2  # the former is divided by the chance path count

_TABLE_SIZE = 2**15

# A transposition table entry: an afterstate at one chance path count.
_ENTRY = make_record_dtype(
    key=np.int64,
    one_ply_values=(np.float32, MOVE_TABLE),
    max_reveals=(np.int8, MOVE_TABLE),
    value=(np.float64, MAX_DEPTH),  # by depth
    work=(np.int64, MAX_DEPTH),  # by depth; 0 where the value is unknown
)

# An afterstate on the current search path.
_FRAME = make_record_dtype(
    board=(np.int64, 4),
    rise=np.int64,
    level=np.int64,
    key=np.int64,
    chance_path_count=np.int64,
    one_ply_values=(np.float64, MOVE_TABLE),
    max_reveals=(np.int64, MOVE_TABLE),
    value=np.float64,
    # By column, for the current disc.
    values=(np.float64, SIZE),
    depths=(np.int64, SIZE),  # 0 for a full column
    work=(np.int64, SIZE),
    pending_values=(np.float64, SIZE),  # committed to `values` once every candidate reaches the new depth
)

_SEARCH = make_record_dtype(
    lookahead=LOOKAHEAD,
    root=_FRAME,
    frames=(_FRAME, MAX_DEPTH),
    search_afterstate=KERNEL_POINTER,
    deepen_root=KERNEL_POINTER,
    max_depth=np.int64,
    max_work=np.int64,
    squares=np.int64,
    inner_squares=np.int64,
    branching_factor=np.int64,
    resample_margin=np.float64,
    root_samples=(np.int64, MAX_DEPTH - 1),
    every_column=np.int64,
    margins=(np.float64, (2, MAX_DEPTH - 1)),
    points_per_value=np.float64,
    work=np.int64,
    cancel=np.int64,
    ruleset_index=np.int64,  # for the forecast; the search does not read it
    transposition_table=(_ENTRY, _TABLE_SIZE),
)


@dataclass(frozen=True)
class SearchSettings:
    """The keys of `best`. With `every_column`, all legal root columns are searched to the same depth."""

    squares: int
    depth: int = 1
    work: int = 0
    margin: float = 1.0
    every_column: bool = False


def build_search_kernel(
    evaluator: BoundKernel,
    scale: ValueScale,
    points_per_value: float,
    rules: Ruleset,
    settings: SearchSettings,
) -> BoundKernel:
    """Return a policy kernel. `evaluator` writes afterstate values on `scale`, on which 1 is `points_per_value`."""
    if scale.predicts_points:
        tuning, margin_scale = _POINTS_TUNING, settings.margin * scale.point_value
    else:
        tuning, margin_scale = _SURVIVAL_TUNING, settings.margin / _estimate_error(_REFERENCE_VALUE)
    search = allocate_record(
        _SEARCH,
        max_depth=settings.depth,
        max_work=settings.work,
        squares=settings.squares,
        inner_squares=tuning.inner_squares,
        branching_factor=tuning.branching_factor,
        every_column=settings.every_column,
        points_per_value=points_per_value,
        root_samples=[
            LATIN_SQUARE_SIZE * max(1, settings.squares // divisor) for divisor in tuning.root_sample_divisors
        ],
        margins=np.multiply((tuning.root_margins, tuning.inner_margins), margin_scale),
    )
    initialize_lookahead(search["lookahead"], evaluator, rules, scale)
    search["resample_margin"] = search["lookahead"]["resample_margin"]
    if settings.depth > 1:
        # Indirect calls allow recursion, and spare `fast` from compiling these kernels.
        search["search_afterstate"] = BoundKernel(_search_afterstate, search, _FRAME).pointer
        search["deepen_root"] = BoundKernel(_deepen_root, search, _FRAME).pointer
    return BoundKernel(_decide, search, REQUEST, keep_alive=evaluator)


@kernel
def _decide(search: Record, request: Record, count: int) -> None:
    lookahead, root = search.lookahead, search.root
    search.cancel, lookahead.deadline = request.cancel, request.deadline
    for slot in range(count):
        afterstate, disc = get_afterstate(request, slot, lookahead.max_level), request.next[slot]
        _enter_frame(root, afterstate, 1)
        lookahead.work, lookahead.squares = 0, search.squares
        lookahead.precise_mean, lookahead.is_truncated = False, False
        lookahead.resample_margin = (
            search.resample_margin if search.max_depth == 1 else np.finfo(np.float64).max
        )
        evaluate_moves(lookahead, afterstate, disc, 1, root.key)
        search.work, lookahead.resample_margin, lookahead.precise_mean = (
            lookahead.work,
            search.resample_margin,
            True,
        )
        for column in range(SIZE):
            root.one_ply_values[disc - 1, column] = lookahead.values[0, column]
            root.max_reveals[disc - 1, column] = lookahead.max_reveals[0, column]
        _start_decision(root, disc - 1)
        if search.max_depth > 1 and not lookahead.is_truncated:
            call_kernel(search.deepen_root, root, disc - 1)

        best = _get_best_column(root)
        request.column[slot], request.depth[slot] = best, root.depths[best]
        request.work[slot], request.incomplete[slot] = search.work, lookahead.is_truncated
        for column in range(SIZE):
            is_comparable = root.depths[column] == root.depths[best]
            request.values[slot, column] = (
                root.values[column] * search.points_per_value if is_comparable else np.nan
            )


@kernel
def _deepen_root(search: Record, root: Record, disc_index: int) -> None:
    for depth in range(2, search.max_depth + 1):
        margin = search.margins[0, depth - 2]
        if search.lookahead.point_value:
            # The cost of a ply varies tenfold between boards, and its gain hardly does.
            work = _estimate_work(search, root, _get_candidate_mask(search, root, margin / 2, 0))
            relative_work = work / (_HALF_MARGIN_WORK_FRACTION * search.max_work)
            margin /= 1 + relative_work * relative_work
        candidates = _get_candidate_mask(search, root, margin, search.every_column)
        expected_work = _estimate_work(search, root, candidates)
        is_decided = candidates & (candidates - 1) == 0 and not search.every_column
        if is_decided or search.work + expected_work > search.max_work:
            return
        if not _deepen_columns(
            search, root, disc_index, candidates, depth, search.root_samples[depth - 2], 1
        ):
            search.work = min(search.work, search.max_work)
            return


@kernel
def _search_afterstate(search: Record, frame: Record, depth: int) -> None:
    """Set `frame.value` to the afterstate's value at `depth`. It is undefined if the work or the time runs out."""
    lookahead, key = search.lookahead, wrapping_add(frame.key, frame.chance_path_count)
    entry = search.transposition_table[key & (_TABLE_SIZE - 1)]
    if entry.key != key:
        if not _expand_entry(search, frame, entry):
            return
        entry.key = key
    if entry.work[depth]:
        frame.value = entry.value[depth]
        search.work += entry.work[depth]
        return

    work_before, numbered_total, gray_value = search.work, 0.0, 0.0
    sample_count = max(_MIN_INNER_SAMPLES, _INNER_SAMPLES // frame.chance_path_count)
    path_count = NUMBERED_DISCS * frame.chance_path_count
    search.work += entry.work[1]
    for disc_index in range(lookahead.disc_count):
        for column in range(SIZE):
            frame.one_ply_values[disc_index, column] = entry.one_ply_values[disc_index, column]
            frame.max_reveals[disc_index, column] = entry.max_reveals[disc_index, column]
    for disc_index in range(lookahead.disc_count):
        _start_decision(frame, disc_index)
        for next_depth in range(2, depth + 1):
            candidates = _get_candidate_mask(search, frame, search.margins[1, next_depth - 2], 0)
            if not _deepen_columns(
                search, frame, disc_index, candidates, next_depth, sample_count, path_count
            ):
                return
        if disc_index < NUMBERED_DISCS:
            numbered_total += frame.values[_get_best_column(frame)]
        else:
            gray_value = frame.values[_get_best_column(frame)]
    frame.value = compute_bellman_backup(lookahead, average_over_discs(lookahead, numbered_total, gray_value))
    if entry.key == key:
        entry.value[depth], entry.work[depth] = frame.value, search.work - work_before


@inline
def _expand_entry(search: Record, frame: Record, entry: Record) -> bool:
    """Overwrite `entry` with the one-ply values of `frame`. After the deadline, leave it and return False."""
    lookahead = search.lookahead
    raise_if_cancelled(search.cancel)
    lookahead.work, lookahead.squares = 0, search.inner_squares // frame.chance_path_count
    evaluate_moves(lookahead, load_afterstate(frame), 1, lookahead.disc_count, frame.key)
    lookahead.is_truncated |= has_expired(lookahead.deadline)
    if lookahead.is_truncated:
        return False
    for disc_index in range(lookahead.disc_count):
        for column in range(SIZE):
            entry.one_ply_values[disc_index, column] = lookahead.values[disc_index, column]
            entry.max_reveals[disc_index, column] = lookahead.max_reveals[disc_index, column]
    for depth in range(MAX_DEPTH):
        entry.work[depth] = 0
    entry.value[1] = compute_bellman_backup(lookahead, compute_expected_best_value(lookahead))
    entry.work[1] = lookahead.work
    return True


@inline
def _deepen_columns(
    search: Record,
    frame: Record,
    disc_index: int,
    columns: int,
    depth: int,
    max_samples: int,
    path_count: int,
) -> bool:
    """Search the mask `columns` to `depth`. If the work or the time runs out, change nothing and return False."""
    lookahead, batch, child = search.lookahead, search.lookahead.batch, search.frames[depth - 1]
    for column in range(SIZE):
        if columns >> column & 1:
            work_before, correction, reveals = search.work, 0.0, frame.max_reveals[disc_index, column]
            count = max_samples if reveals > 1 else min(max_samples, LATIN_SQUARE_SIZE) if reveals else 1
            for sample in range(disc_index * count, (disc_index + 1) * count):
                set_move(batch, 0, load_afterstate(frame), disc_index + 1, column, frame.key, sample)
                play_and_evaluate(lookahead, 1)
                if batch.status[0] == ALIVE:
                    afterstate = get_afterstate(batch, 0, lookahead.max_level)
                    _enter_frame(child, afterstate, path_count * min(count, LATIN_SQUARE_SIZE))
                    correction += _compute_depth_correction(search, child, batch.value[0], depth - 1)
                    if search.work > search.max_work or lookahead.is_truncated:
                        return False
            frame.pending_values[column] = _clamp_value(search, frame.values[column] + correction / count)
            frame.work[column] = search.work - work_before
    for column in range(SIZE):
        if columns >> column & 1:
            frame.values[column], frame.depths[column] = frame.pending_values[column], depth
    return True


@inline
def _compute_depth_correction(search: Record, frame: Record, static_value: float, depth: int) -> float:
    """Return the afterstate's value at `depth` minus its value at `depth - 1`, where depth 0 has `static_value`."""
    shallower = static_value
    if depth > 1:
        work_before, search.work = search.work, 0  # that work was counted when the column reached `depth - 1`
        call_kernel(search.search_afterstate, frame, depth - 1)
        shallower, search.work = frame.value, work_before
    call_kernel(search.search_afterstate, frame, depth)
    return frame.value - shallower


@inline
def _start_decision(frame: Record, disc_index: int) -> None:
    for column in range(SIZE):
        frame.values[column], frame.work[column] = frame.one_ply_values[disc_index, column], 0
        frame.depths[column] = frame.values[column] != ILLEGAL_VALUE


@inline
def _get_best_column(frame: Record) -> int:
    """Return the best of the columns that were searched deepest."""
    best = COLUMN_ORDER[0]
    for column in COLUMN_ORDER:
        if (frame.depths[column], frame.values[column]) > (frame.depths[best], frame.values[best]):
            best = column
    return best


@inline
def _get_candidate_mask(search: Record, frame: Record, margin: float, every_column: int) -> int:
    """Return a bit for the best column and each within `margin` of it. An exact tie counts as a transposition."""
    best = _get_best_column(frame)
    candidates, best_value = 1 << best, frame.values[best]
    if not search.lookahead.point_value:
        margin *= _estimate_error(best_value)
    for column in range(SIZE):
        gap = best_value - frame.values[column]
        if frame.depths[column] == frame.depths[best] and (0 < gap <= margin or every_column):
            candidates |= 1 << column
    return candidates


@inline
def _estimate_work(search: Record, frame: Record, columns: int) -> int:
    """Return the expected work of searching the mask `columns` one ply deeper."""
    work = 0
    for column in range(SIZE):
        work += (columns >> column & 1) * frame.work[column]
    return work * search.branching_factor


@inline
def _estimate_error(value: float) -> float:
    """Return a number proportional to the change that one more ply makes to a survival `value`."""
    return value * (_ERROR_FREE_VALUE - value) * (_ERROR_FREE_VALUE - value)


@inline
def _clamp_value(search: Record, value: float) -> float:
    """Return `value` within [0, 1] under the survival objective, which a sampled correction can leave."""
    return value if search.lookahead.point_value else min(max(value, 0.0), 1.0)


@inline
def _enter_frame(frame: Record, afterstate: Afterstate, path_count: int) -> None:
    store_afterstate(frame, afterstate)
    frame.key, frame.chance_path_count = hash_afterstate(afterstate), min(path_count, _MAX_CHANCE_PATH_COUNT)
