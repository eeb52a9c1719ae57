"""The policy `fast`, which is also the base of `best` and `deep`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, ClassVar

from drop7.engine.batch import BATCH
from drop7.engine.bitboard import SIZE
from drop7.errors import InputError
from drop7.evaluators.base import READS_NEXT, LeafEvaluator
from drop7.evaluators.learned import Learned
from drop7.game.position import Position, write_positions
from drop7.game.rulesets import Ruleset
from drop7.jit.dispatch import BoundKernel
from drop7.jit.records import Record, allocate_record, get_address
from drop7.network.cache import MAX_CACHE_BITS
from drop7.network.model import EVALUATION_COST
from drop7.network.value_scale import ValueScale
from drop7.network.weights import Weights, get_weights_path, load_weights, weights_field
from drop7.planners.base import Policy, View, resolve_terminal_value
from drop7.planners.deadline import max_ms_field
from drop7.planners.decision import Decision, Details, Forecast
from drop7.planners.expectimax.policies import FAIR_TERMINAL
from drop7.planners.inspection import TreeNode
from drop7.planners.lookahead import LATIN_SQUARE_SIZE, MAX_DISC_COUNT
from drop7.planners.mirroring import orient_columns
from drop7.planners.selective.leaf_adapter import build_afterstate_kernel
from drop7.planners.selective.search import SearchSettings, build_search_kernel
from drop7.planners.selective.tree import SelectiveTree
from drop7.runtime.cancellation import CancelFlag
from drop7.specs import integer_field, spec_field

_FORECAST_ASSUMPTION = "the policy fast plays on from there"


@dataclass(frozen=True)
class ColumnValues(Details):
    """Each column at the greatest depth that it was searched to. A full column has None and depth 0.

    Attributes:
        values: On the network's scale, from 0 to 1; under another leaf, in points.
        depths: In moves.
    """

    values: tuple[float | None, ...]
    depths: tuple[int, ...]
    _weights: Weights | None = field(repr=False, compare=False)
    _points_curve_key: tuple[int, int, int] = field(repr=False, compare=False)  # ruleset index, level, rise

    def compute_forecast(self, decision: Decision) -> Forecast | None:
        def convert(
            function: Callable[[Any], Any], values: tuple[float | None, ...]
        ) -> tuple[float | None, ...]:
            pairs = zip(decision.values, values, strict=True)
            return tuple(
                None if comparable is None else max(0.0, float(function(value)))
                for comparable, value in pairs
            )

        if self._weights is None:
            return None
        if not self._weights.scale.predicts_points:
            return Forecast(_FORECAST_ASSUMPTION, life=convert(self._weights.compute_life, self.values))
        curve = self._weights.get_points_curve(*self._points_curve_key)
        return Forecast(_FORECAST_ASSUMPTION, points=convert(curve, decision.values))

    def explain_missing_value(self, column: int) -> str | None:
        depth = self.depths[column]
        return f"The search stopped {depth} move{'s' * (depth > 1)} ahead in this column, which trailed the best."


@dataclass(frozen=True, kw_only=True)
class Fast(Policy):
    """The learned network, one move ahead."""

    name: ClassVar[str] = "fast"
    view: ClassVar[View | None] = "tree"

    squares: int = integer_field(
        6, 1, 1000, "sets of seven reveal samples for a move that can open several grays"
    )
    weights: str | None = weights_field()
    leaf: LeafEvaluator | None = spec_field("leaf", None, "evaluates the last boards; unset, learned")
    max_ms: int | None = max_ms_field()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weights is not None and self.leaf is not None and self.leaf != Learned():
            raise InputError(
                f"{self.name}: give either weights or leaf; weights is short for leaf=(learned:weights=...)"
            )
        if isinstance(self.leaf, Learned):  # one canonical spec for each policy
            object.__setattr__(self, "weights", self.weights or self.leaf.weights)
            object.__setattr__(self, "leaf", None)

    def get_search_settings(self) -> SearchSettings:
        """Return the keys that control the search."""
        return SearchSettings(self.squares)

    def get_weights(self, rules: Ruleset) -> Weights:
        """Return the weights for `rules`. Each file is read once for this policy."""
        if rules.has_levels not in self._weights_by_objective:
            self._weights_by_objective[rules.has_levels] = load_weights(self.weights, rules)
        return self._weights_by_objective[rules.has_levels]

    def check_ruleset(self, rules: Ruleset) -> None:
        super().check_ruleset(rules)
        if self.leaf is None:
            self.get_weights(rules).find_ruleset_index(rules)

    def build_kernel(self, rules: Ruleset) -> BoundKernel:
        settings = self.get_search_settings()
        evaluator, scale, points_per_value = self._build_evaluator(
            rules, 12 if settings.depth == 1 else MAX_CACHE_BITS
        )
        search = build_search_kernel(evaluator, scale, points_per_value, rules, settings)
        if self.leaf is None:
            search.context["ruleset_index"] = self.get_weights(rules).find_ruleset_index(rules)
        return search

    def expand_tree(
        self, position: Position, path: Sequence[int] = (), cancel: CancelFlag | None = None
    ) -> TreeNode:
        """Return one node of the search tree, with its direct children.

        Args:
            position: The root position.
            path: The index of a child at each step down from the root.
            cancel: A flag with which another thread can stop the search.

        Returns:
            The node at `path`. Nodes below the root's children are recomputed, at most two moves deep.

        Raises:
            InputError: `path` leads to no node.
            Cancelled: `cancel` was set.
        """
        position = self.resolve_position(position)
        evaluator, scale, points_per_value = self._build_evaluator(position.ruleset)
        get_policy, batch = cache(self._limit_depth), allocate_record(BATCH)

        @cache
        def decide(node_position: Position, max_depth: int | None) -> Decision:
            return (self if max_depth is None else get_policy(max_depth)).decide(node_position, cancel)

        def evaluate(afterstate: Position) -> float:
            write_positions(batch, [afterstate])
            evaluator(get_address(batch), 1)
            return float(batch["value"][0] * points_per_value)

        note = "Its outcomes are recomputed from seven reveal samples, so their mean only approximates this value."
        if not scale.predicts_points:
            note += " The network values survival, so the points of a move are not added."
        return SelectiveTree(decide, evaluate, self._terminal_value, note).expand(position, path)

    def estimate_cost(self) -> float:
        evaluation_count = SIZE * LATIN_SQUARE_SIZE * self.squares + self.get_search_settings().work
        if self.leaf is None:
            return evaluation_count * EVALUATION_COST
        return (
            evaluation_count
            * self.leaf.cost
            * (MAX_DISC_COUNT if self.leaf.next_disc_dependence == READS_NEXT else 1)
        )

    def list_files(self) -> tuple[Path, ...]:
        return (get_weights_path(self.weights),) if self.leaf is None else ()

    def read_details(self, context: Record, flipped: bool) -> ColumnValues:
        root = context["root"]
        values, depths = (orient_columns(root[name].tolist(), flipped) for name in ("values", "depths"))
        level = int(root["level"])
        return ColumnValues(
            tuple(value if depth else None for value, depth in zip(values, depths, strict=True)),
            tuple(depths),
            self._weights_by_objective.get(level > 0),
            (int(context["ruleset_index"]), level, int(root["rise"])),
        )

    def _build_evaluator(self, rules: Ruleset, cache_bits: int = 12) -> tuple[BoundKernel, ValueScale, float]:
        """Return a kernel that evaluates afterstates, the scale of its values, and the points for a value of 1."""
        if self.leaf is not None:
            return (
                build_afterstate_kernel(self.leaf, rules, self._terminal_value),
                ValueScale(1.0, point_value=1.0),
                1.0,
            )
        weights = self.get_weights(rules)
        return (
            weights.build_kernel(rules, cache_bits=cache_bits),
            weights.scale,
            weights.get_points_per_value(rules),
        )

    def _limit_depth(self, depth: int) -> Fast:
        """Return this policy with a search of at most `depth` moves, and no time limit."""
        return replace(self, max_ms=None)

    @property
    def _terminal_value(self) -> float:
        return resolve_terminal_value(None, self.leaf or Learned(), FAIR_TERMINAL)

    @cached_property
    def _weights_by_objective(self) -> dict[bool, Weights]:
        """The weights in use, by whether they predict points."""
        return {}
