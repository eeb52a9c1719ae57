"""`ValueModel`: the interface through which search, luck and training use a network of any architecture."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np

from drop7.engine.batch import get_board
from drop7.engine.bitboard import Board
from drop7.engine.rng import draw_splitmix64, hash64
from drop7.game.rulesets import MAX_DROPS, Ruleset
from drop7.jit.decorators import inline
from drop7.jit.dispatch import BoundKernel
from drop7.jit.records import Record
from drop7.jit.simd import wrapping_add

EVALUATION_COST = 30  # of one afterstate, roughly, in engine moves
MAX_RULESETS = 4  # that one model is trained for

# One training example. Checkpoints store these bytes; before v4, `rise` was an int32 that spanned the three fields.
EXAMPLE = np.dtype(
    [
        ("board", np.int64, 4),
        ("rise", np.int8),
        ("level", np.int8),
        ("ruleset_index", np.int16),
        ("target", np.float32),
    ]
)


class Afterstate(NamedTuple):
    """A position before its next disc is dealt."""

    board: Board
    rise: int
    level: int  # at most `get_max_level(rules)`, so 0 in a ruleset without levels


class Learner(Protocol):
    """An optimizer for one model. Several threads may call `fit` at once."""

    state: dict[str, np.ndarray]  # the float32 arrays that a checkpoint stores, and restores in place

    def fit(self, examples: np.ndarray, learning_rate_scale: float, ema_rate: float) -> float:
        """Train once on `examples` (EXAMPLE [n]), and return their mean squared error.

        Then move the exponential moving average (EMA) of the parameters by the fraction `ema_rate` towards them.
        """

    def export_model(self) -> ValueModel:
        """Return a snapshot of the EMA of the parameters."""


@dataclass(frozen=True, eq=False)
class ValueModel(ABC):
    """An afterstate value function with values in [0, 1]. `value_scale.py` defines what they estimate."""

    architecture: ClassVar[str]  # the id in weights files
    tensor_shapes: ClassVar[Mapping[str, tuple[int, ...]]]

    tensors: Mapping[str, np.ndarray]  # the parameters, as floats

    @classmethod
    @abstractmethod
    def initialize(cls, rng: np.random.Generator, predicts_points: bool) -> Self:
        """Return an untrained model, for the points objective or the survival objective."""

    @abstractmethod
    def build_kernel(
        self, *, max_level: int, ruleset_index: int, output_scale: float = 1.0, cache_bits: int = 12
    ) -> BoundKernel:
        """Return a new `(context, BATCH, count)` kernel that writes `batch.value`, which is 0 unless ALIVE.

        Args:
            max_level: Higher levels are evaluated as this one; 0 for a ruleset without levels.
            ruleset_index: The index of the ruleset among those that the model was trained for.
            output_scale: The factor on each value.
            cache_bits: The base-2 logarithm of the number of entries in the evaluation cache.
        """

    @abstractmethod
    def build_learner(self) -> Learner:
        """Return an optimizer that starts from these parameters."""

    @abstractmethod
    def export_tensors(self) -> dict[str, np.ndarray]:
        """Return the tensors for a weights file. A model made from them evaluates exactly as this one."""

    @abstractmethod
    def compute_digest(self) -> str:
        """Return 12 hexadecimal digits that identify the function that the kernel computes."""


def get_max_level(rules: Ruleset) -> int:
    """Return the first level of the shortest length, from which on all levels are equivalent; 0 if all are."""
    return rules.get_level_length(1) + 1 - rules.get_level_length(MAX_DROPS) if rules.has_levels else 0


@inline
def get_afterstate(positions: Record, slot: int, max_level: int) -> Afterstate:
    """Return the afterstate in `slot` of a batch or a request, with its level capped at `max_level`."""
    return Afterstate(get_board(positions, slot), positions.rise[slot], min(positions.level[slot], max_level))


@inline
def hash_afterstate(afterstate: Afterstate) -> int:
    """Return a 64-bit hash of `afterstate`."""
    board, rise, level = afterstate
    key = hash64(wrapping_add(draw_splitmix64(board.ones, (level << 8) + rise + 1), board.twos))
    return hash64(wrapping_add(hash64(wrapping_add(key, board.fours)), board.gray))


@inline
def load_afterstate(record: Record) -> Afterstate:
    """Return the afterstate in the fields `board`, `rise` and `level` of `record`, such as an EXAMPLE."""
    board = Board(record.board[0], record.board[1], record.board[2], record.board[3])
    return Afterstate(board, np.int64(record.rise), np.int64(record.level))  # type: ignore[arg-type]


@inline
def store_afterstate(record: Record, afterstate: Afterstate) -> None:
    """Write `afterstate` into the fields `board`, `rise` and `level` of `record`."""
    record.board[0], record.board[1], record.board[2], record.board[3] = afterstate.board
    record.rise, record.level = afterstate.rise, afterstate.level
