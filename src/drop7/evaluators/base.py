"""`LeafEvaluator`: a spec that builds a kernel, which evaluates a batch of positions."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from drop7.errors import InputError
from drop7.evaluators.evaluation_context import EvaluationContext
from drop7.game.position import Position, get_field_values, validate_position
from drop7.game.position_batch import PositionBatch
from drop7.game.rulesets import Ruleset
from drop7.jit.dispatch import BoundKernel
from drop7.runtime.cancellation import CancelFlag
from drop7.runtime.object_pool import ObjectPool
from drop7.specs import Spec

# How a leaf's value depends on the next disc. A search saves work on the first two kinds.
IGNORES_NEXT = 0
TABULATES_NEXT = 1  # the kernel also writes `batch.value_by_next_disc`
READS_NEXT = 2


@dataclass(frozen=True, kw_only=True)
class LeafEvaluator(Spec):
    """The base of all leaves: the evaluation functions of a search. Get one from `drop7.leaf`."""

    family: ClassVar[str] = "leaf"

    terminal_value: ClassVar[float | None] = None  # the value of death, if this leaf's scale fixes it
    next_disc_dependence: ClassVar[int] = IGNORES_NEXT
    cost: ClassVar[float] = 20  # the rough time of one evaluation, in engine moves

    def evaluate(
        self, positions: PositionBatch | Iterable[Position], cancel: CancelFlag | None = None
    ) -> np.ndarray:
        """Evaluate positions. Any number of threads may call this at once.

        The kernel is built on the first call for a ruleset and then reused, so this spec reads its files once.

        Args:
            positions: A `PositionBatch` of live positions, or `Position`s of any rulesets.
            cancel: A flag with which another thread can stop the evaluation.

        Returns:
            float64 [n]: the value of each position, in points.

        Raises:
            InputError: An item is not a live position, or this leaf does not support its ruleset.
            SearchError: A user's function failed.
            Cancelled: `cancel` was set.
        """
        if isinstance(positions, PositionBatch):
            positions.require_live()
            return self._evaluate_table(positions.table, positions.ruleset, cancel)
        if not hasattr(positions, "__iter__"):
            hint = "; put the one position in brackets" * isinstance(positions, Position)
            raise InputError(f"evaluate() takes a list of positions or a PositionBatch{hint}")
        groups: dict[Ruleset, dict[int, tuple[int, ...]]] = {}
        for index, position in enumerate(positions):
            rows = groups.setdefault(validate_position(position).ruleset, {})
            rows[index] = get_field_values(position)
        values = np.empty(sum(map(len, groups.values())))
        for rules, rows in groups.items():
            group_values = self._evaluate_table(
                np.array([*rows.values()], np.int64, order="F").T, rules, cancel
            )
            if len(groups) == 1:
                return group_values
            values[list(rows)] = group_values
        return values

    def build_kernel(self, rules: Ruleset) -> BoundKernel:
        """Return a new `(context, BATCH, count)` kernel that writes `batch.value`, in points, under `rules`.

        The kernel must not modify the positions, and must accept any board in a slot that is not ALIVE.
        """
        raise NotImplementedError

    def check_ruleset(self, rules: Ruleset) -> None:
        """Raise `InputError` if this leaf does not support `rules`. By default it supports all."""

    def _evaluate_table(self, table: np.ndarray, rules: Ruleset, cancel: CancelFlag | None) -> np.ndarray:
        context = self._contexts.acquire(rules, self._create_context)
        values = context.evaluate(table, cancel)
        self._contexts.release(rules, context)
        return values

    def _create_context(self, rules: Ruleset) -> EvaluationContext:
        self.check_ruleset(rules.planning_ruleset)
        return EvaluationContext(self.build_kernel(rules.planning_ruleset))

    @cached_property
    def _contexts(self) -> ObjectPool[Ruleset, EvaluationContext]:
        return ObjectPool()
