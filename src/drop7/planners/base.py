"""`Policy`: a spec that builds a kernel, which chooses columns for a batch of positions."""

import dataclasses
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from math import inf
from typing import Any, ClassVar, Literal

from drop7.errors import InputError
from drop7.evaluators.base import LeafEvaluator
from drop7.game.position import Position, validate_position
from drop7.game.position_batch import PositionBatch
from drop7.game.rulesets import HARDCORE, Ruleset
from drop7.jit.dispatch import BoundKernel
from drop7.jit.records import Record
from drop7.planners.deadline import wrap_with_deadline
from drop7.planners.decision import Decision, Decisions, Details
from drop7.planners.decision_context import DecisionContext
from drop7.planners.gathering import decide_gathered, get_gathered_batch_size
from drop7.planners.mirroring import wrap_with_mirroring
from drop7.runtime.cancellation import CancelFlag
from drop7.runtime.object_pool import ObjectPool
from drop7.specs import Spec, float_field

MAX_DECISION_COST = 1e11  # in engine moves: about half an hour
_COST_PER_MS = MAX_DECISION_COST / 1_800_000

type View = Literal["plans", "tapes", "tree"]


@dataclass(frozen=True, kw_only=True)
class Policy(Spec):
    """The base of all policies. Get one from `drop7.policy`.

    A subclass declares its keys as fields and implements `build_kernel`. If it searches, it also implements
    `estimate_cost` and declares `max_ms` (see deadline.py).

    Attributes:
        level_bonus: The level bonus to plan for; None for that of each position's ruleset.
    """

    family: ClassVar[str] = "policy"

    mirrors: ClassVar[bool] = True  # whether its kernel receives canonical positions only
    uses_wall_clock: ClassVar[bool] = False  # whether it computes outside the calling thread
    has_unbounded_cost: ClassVar[bool] = False  # whether `cost()` is a guess, so `decide` needs a thread
    view: ClassVar[View | None] = None  # which protocol of inspection.py it implements

    level_bonus: int | None = dataclasses.field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        HARDCORE.with_bonus(self.level_bonus)  # validates it
        if self.cost() > MAX_DECISION_COST:
            raise InputError(
                f"{self} is too large: one decision could cost as much as {self.cost():.1e} moves,"
                f" and the limit is {MAX_DECISION_COST:.0e}"
            )

    def decide(self, position: Position, cancel: CancelFlag | None = None) -> Decision:
        """Choose a column. Any number of threads may call this at once.

        Args:
            position: The position to move in.
            cancel: A flag with which another thread can stop the search.

        Returns:
            The column, with the value of each column and the planner's details.

        Raises:
            InputError: `position` is not a Position, or this policy does not support its ruleset.
            SearchError: A user's function or program failed.
            Cancelled: `cancel` was set.
        """
        context = self._contexts.acquire(validate_position(position).ruleset, self._create_context)
        decision = context.decide(position, cancel, self.read_details)
        self._contexts.release(position.ruleset, context)
        return decision

    def decide_batch(
        self, positions: PositionBatch | Iterable[Position], cancel: CancelFlag | None = None
    ) -> Decisions:
        """Choose a column for each position, as `decide` does, on one thread and without details.

        Args:
            positions: Live positions of one ruleset.
            cancel: A flag with which another thread can stop the searches.

        Returns:
            Arrays with a row for each position: `columns` [n], `values` [n, 7] with NaN for none, and the counters.

        Raises:
            InputError: A row is a finished game, the rulesets differ, or this policy does not support the ruleset.
            SearchError: A user's function or program failed.
            Cancelled: `cancel` was set.
        """
        batch = PositionBatch.from_positions(positions)
        batch.require_live()
        decide = partial(self._decide_in_context, cancel=cancel)
        return decide_gathered(self, decide, batch) if len(batch) > 1 and self._is_gathered else decide(batch)

    def decide_with_seeds(
        self, position: Position, seeds: Iterable[int], cancel: CancelFlag
    ) -> Iterator[Decision]:
        """Yield the decision for `position` with each of `seeds` as the key `seed`, from one kernel."""
        context = self._create_context(position.ruleset)
        for seed in seeds:
            self.reseed(context.search, seed)
            yield context.decide(position, cancel, self.read_details)

    def cost(self) -> float:
        """Return a rough upper bound on the time of one decision, in engine moves."""
        cost, limit_ms = self.estimate_cost(), self.time_limit_ms
        return cost if limit_ms is None else min(cost, limit_ms * _COST_PER_MS)

    @property
    def time_limit_ms(self) -> int | None:
        """The value of the key `max_ms`; None if it is unset or this policy has no such key."""
        return vars(self).get("max_ms")

    @property
    def is_reproducible(self) -> bool:
        """False if `max_ms` is set here or in a nested policy, which makes play depend on the machine's load."""
        return not any(
            part.time_limit_ms and "max_ms" in part.get_settings() for part in self._iterate_policies()
        )

    def for_analysis(self) -> Policy:
        """Return the variant of this policy to use when a person reads the values."""
        return self

    def check_ruleset(self, rules: Ruleset) -> None:
        """Raise `InputError` if this policy, or a spec nested in it, does not support `rules`."""
        for part in self.iterate_parts():
            if part is not self and isinstance(part, LeafEvaluator | Policy):
                part.check_ruleset(rules)

    def resolve_position(self, position: Position) -> Position:
        """Return `position` with the level bonus that this policy plans for.

        Raises:
            InputError: `position` is not a Position, or this policy does not support its ruleset.
        """
        rules = validate_position(position).ruleset.with_bonus(self.level_bonus)
        self.check_ruleset(rules)
        return Position.from_trusted(position.board, position.next, position.rise, rules, position.level or 1)

    def build_kernel(self, rules: Ruleset) -> BoundKernel:
        """Return a new `(context, REQUEST, count)` kernel for `rules`, without mirroring or a time limit."""
        raise NotImplementedError

    def build_mirrored_kernel(self, rules: Ruleset) -> BoundKernel:
        """Return a new kernel for `rules` that accepts boards in either orientation and applies `max_ms`."""
        self.check_ruleset(rules)
        return self._wrap_kernel(self.build_kernel(rules))

    def estimate_cost(self) -> float:
        """Return `cost()` as if there were no time limit."""
        return 1

    def read_details(self, context: Record, flipped: bool) -> Details | None:
        """Return `Decision.details` from the `context` of a kernel that has just decided one position.

        `flipped` tells whether the kernel received the mirror image of that position.
        """
        return None

    def reseed(self, context: Record, seed: int) -> None:
        """Write another value of the key `seed` into the `context` of this policy's kernel."""
        raise NotImplementedError

    def _iterate_policies(self) -> Iterator[Policy]:
        """Yield this policy and, recursively, the policies nested in it."""
        return (part for part in self.iterate_parts() if isinstance(part, Policy))

    def _wrap_kernel(self, kernel: BoundKernel) -> BoundKernel:
        # A gathered search is suspended while the others run, so open loop's default limit would count their time.
        if self.time_limit_ms is not None and not self._is_gathered:
            kernel = wrap_with_deadline(kernel, self.time_limit_ms)
        return wrap_with_mirroring(kernel) if self.mirrors else kernel

    def _decide_in_context(self, batch: PositionBatch, cancel: CancelFlag | None) -> Decisions:
        context = self._contexts.acquire(batch.ruleset, self._create_context)
        decisions = context.decide_batch(batch, cancel)
        self._contexts.release(batch.ruleset, context)
        return decisions

    @cached_property
    def _is_gathered(self) -> bool:
        return get_gathered_batch_size(self) is not None

    def _create_context(self, rules: Ruleset) -> DecisionContext:
        rules = rules.with_bonus(self.level_bonus)
        self.check_ruleset(rules)
        kernel = self.build_kernel(rules)
        cost = inf if any(part.has_unbounded_cost for part in self._iterate_policies()) else self.cost()
        return DecisionContext(self._wrap_kernel(kernel), kernel.context, cost)

    @cached_property
    def _contexts(self) -> ObjectPool[Ruleset, DecisionContext]:
        return ObjectPool()


def terminal_field(default_value: float) -> Any:
    """Return the dataclass field of the key `terminal`, which stands for `default_value` while unset."""
    return float_field(
        None, -1e15, 1e15, f"the value of death; unset, {default_value:,.0f}, or 0 under the learned leaf"
    )


def resolve_terminal_value(given: float | None, leaf: LeafEvaluator, default_value: float) -> float:
    """Return the value of death: `given` if set, else that of `leaf` if it has one, else `default_value`."""
    return next(value for value in (given, leaf.terminal_value, default_value) if value is not None)
