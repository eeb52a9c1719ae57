"""The specs of `expectimax`, and of `one-move`, its smallest case."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

from drop7.engine.bitboard import SIZE
from drop7.evaluators.base import LeafEvaluator
from drop7.evaluators.heuristic.fair import Fair
from drop7.game.position import Position
from drop7.game.rulesets import Ruleset
from drop7.jit.dispatch import BoundKernel
from drop7.planners.base import Policy, View, resolve_terminal_value, terminal_field
from drop7.planners.deadline import MAX_TIME_LIMIT_MS, max_ms_field
from drop7.planners.decision import Decision
from drop7.planners.expectimax.search import MAX_DEPTH, MAX_STRATA, build_search_kernel
from drop7.planners.expectimax.tree import SearchTree
from drop7.planners.inspection import TreeNode
from drop7.runtime.cancellation import CancelFlag
from drop7.specs import integer_field, spec_field

FAIR_TERMINAL = -1_000_000.0


@dataclass(frozen=True, kw_only=True)
class _FullWidthSearch(Policy):
    """The keys that `expectimax` and `one-move` share."""

    view: ClassVar[View | None] = "tree"
    canonicalizes_children: ClassVar[bool]

    leaf: LeafEvaluator = spec_field("leaf", Fair(), "evaluates the positions reached")
    terminal: float | None = terminal_field(FAIR_TERMINAL)

    def build_kernel(self, rules: Ruleset) -> BoundKernel:
        depth, sample_count = self._shape
        return build_search_kernel(
            rules, self.leaf, self._terminal_value, depth, sample_count, self.canonicalizes_children
        )

    def estimate_cost(self) -> float:
        depth, sample_count = self._shape
        return (SIZE * sample_count) ** depth * (1 + self.leaf.cost)

    def expand_tree(
        self, position: Position, path: Sequence[int] = (), cancel: CancelFlag | None = None
    ) -> TreeNode:
        """Recompute one node of the tree that `decide(position)` searches.

        Args:
            position: The root position.
            path: The index of a child at each step down from the root.
            cancel: A flag with which another thread can stop the search.

        Returns:
            The node at `path`, with its direct children. Equal samples of a move are merged.

        Raises:
            InputError: `path` leads to no node.
            Cancelled: `cancel` was set.
        """
        position, (depth, sample_count) = self.resolve_position(position), self._shape
        if self.time_limit_ms:
            depth = self.decide(position, cancel).depth
        get_policy = cache(self._with_depth)

        @cache
        def decide(node_position: Position, node_depth: int) -> Decision:
            return get_policy(node_depth).decide(node_position, cancel)

        tree = SearchTree(decide, self.leaf, self._terminal_value, sample_count, self.canonicalizes_children)
        return tree.expand(position, depth, path)

    @property
    def _shape(self) -> tuple[int, int]:
        """The depth, and the number of samples of each move."""
        raise NotImplementedError

    @property
    def _terminal_value(self) -> float:
        return resolve_terminal_value(self.terminal, self.leaf, FAIR_TERMINAL)

    def _with_depth(self, depth: int) -> Policy:
        """Return this search at `depth`, with enough time to complete it."""
        return self


@dataclass(frozen=True, kw_only=True)
class OneMove(_FullWidthSearch):
    """Plays each column once, on one sample of the reveals, and takes the best points plus leaf value."""

    name: ClassVar[str] = "one-move"
    canonicalizes_children: ClassVar[bool] = False

    @property
    def _shape(self) -> tuple[int, int]:
        return 1, 1


@dataclass(frozen=True, kw_only=True)
class Expectimax(_FullWidthSearch):
    """The reference search: every column at every move, averaged over stratified samples of chance."""

    name: ClassVar[str] = "expectimax"
    canonicalizes_children: ClassVar[bool] = True

    depth: int = integer_field(3, 1, MAX_DEPTH, "moves to look ahead")
    strata: int = integer_field(7, 1, MAX_STRATA, "samples of each move's reveals and next disc")
    max_ms: int | None = max_ms_field()

    @property
    def _shape(self) -> tuple[int, int]:
        return self.depth, self.strata

    def _with_depth(self, depth: int) -> Policy:
        # Near death, a limited search completes depths whose worst case exceeds MAX_DECISION_COST.
        return dataclasses.replace(self, depth=depth, max_ms=self.max_ms and MAX_TIME_LIMIT_MS)
