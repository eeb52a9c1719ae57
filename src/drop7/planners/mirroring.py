"""Mirror symmetry. A search receives the canonical one of a board and its mirror image, so it treats both alike."""

from collections.abc import Sequence

from drop7.engine.batch import canonicalize_boards, load_boards, store_boards
from drop7.engine.bitboard import SIZE
from drop7.game.outcome import Outcome
from drop7.game.position import Position
from drop7.game.simulation import simulate
from drop7.jit.decorators import inline, kernel
from drop7.jit.dispatch import KERNEL_POINTER, BoundKernel, call_kernel
from drop7.jit.records import Record, allocate_record, make_record_dtype
from drop7.jit.simd import LANES, store, where
from drop7.planners.request import REQUEST

_MIRRORING = make_record_dtype(inner=KERNEL_POINTER)


def wrap_with_mirroring(inner: BoundKernel) -> BoundKernel:
    """Return a policy kernel that passes canonical positions to `inner`, and mirrors its results back."""
    wrapper = BoundKernel(
        _decide_canonically, allocate_record(_MIRRORING, inner=inner.pointer), REQUEST, keep_alive=inner
    )
    wrapper.failures = inner.failures
    return wrapper


def canonicalize_position(position: Position) -> tuple[Position, bool]:
    """Return the canonical orientation of `position`, and whether that is its mirror image."""
    mirrored = position.mirrored()
    return (mirrored, True) if mirrored.board < position.board else (position, False)


@inline
def orient_column(column: int, flipped: bool) -> int:
    """Return the mirror image of `column` if `flipped`, and otherwise `column`."""
    return SIZE - 1 - column if flipped else column


def orient_columns[Item](by_column: Sequence[Item], flipped: bool) -> list[Item]:
    """Return the seven entries of `by_column`, reversed if `flipped`."""
    return list(by_column[::-1] if flipped else by_column)


def orient_outcome(outcome: Outcome, flipped: bool) -> Outcome:
    """Return the mirror image of the move `outcome` if `flipped`, and otherwise `outcome`."""
    if not flipped:
        return outcome
    # Reveals are consumed in reading order, which a mirror reverses within each row.
    reveals = []
    for wave in outcome.waves:
        numbers = dict(zip(wave.revealed, wave.numbers, strict=True))
        reveals += [numbers[cell] or 0 for cell in sorted(numbers, key=lambda cell: (cell // SIZE, -cell))]
    return simulate(outcome.before.mirrored(), orient_column(outcome.column, True), reveals)


@kernel
def _decide_canonically(context: Record, request: Record, count: int) -> None:
    for first in range(0, count, LANES):
        boards, flip_mask = canonicalize_boards(load_boards(request, first))
        store_boards(request, first, boards)
        store(request.flipped, first, where(flip_mask, 1, 0))
    call_kernel(context.inner, request, count)
    for slot in range(count):
        if request.flipped[slot] and request.column[slot] >= 0:
            request.column[slot] = orient_column(request.column[slot], True)
            values = request.values[slot]
            for left in range(SIZE // 2):
                values[left], values[SIZE - 1 - left] = values[SIZE - 1 - left], values[left]
