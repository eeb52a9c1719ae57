"""The leaf `combined`, which the other hand-written leaves extend. Each key is the weight of a feature."""

from dataclasses import dataclass
from typing import Any, ClassVar

from drop7.engine.batch import BATCH, load_boards
from drop7.evaluators.base import LeafEvaluator
from drop7.evaluators.evaluation_context import EvaluationContext
from drop7.evaluators.heuristic.cache import insert_boards, read_values
from drop7.evaluators.heuristic.features import (
    COMMON_FEATURE_COUNT,
    common_features_kernel,
    extract_common_features,
)
from drop7.evaluators.heuristic.workspace import FEATURE_WORKSPACE, load_cell
from drop7.game.position import Position, validate_position
from drop7.game.position_batch import PositionBatch
from drop7.game.rulesets import Ruleset
from drop7.jit.decorators import inline, kernel
from drop7.jit.dispatch import BoundKernel
from drop7.jit.records import Record, allocate_record
from drop7.jit.simd import LANES, Lanes, fused_multiply_add, splat, store
from drop7.specs import float_field


def weight_field(default: float, feature: str) -> Any:
    """Return the spec field for the weight of `feature`."""
    return float_field(default, -1e9, 1e9, feature)


def scale_field(default: float) -> Any:
    """Return the spec field that scales a leaf's additional features."""
    return float_field(default, 0, 1e6, "weight of all the features that this leaf adds to combined")


@inline
def add_term(workspace: Record, total: Lanes, feature: int, amount: Lanes) -> Lanes:
    """Return total + weight * amount, rounded once if the leaf is fused."""
    if workspace.fused:
        return fused_multiply_add(workspace.weights[feature], amount, total)
    return total + workspace.weights[feature] * amount


@inline
def compute_weighted_sum(workspace: Record, start: int, end: int) -> Lanes:
    """Return the weighted sum of the features from `start` to `end`, in index order."""
    total = splat(0.0)
    for feature in range(start, end):
        total = add_term(workspace, total, feature, load_cell(workspace.features, feature))
    return total


@inline
def compute_extended_sum(workspace: Record, feature_count: int) -> Lanes:
    """Return the sum of `combined` plus the scaled sum of the next `feature_count` features."""
    extension = compute_weighted_sum(workspace, COMMON_FEATURE_COUNT, COMMON_FEATURE_COUNT + feature_count)
    return compute_weighted_sum(workspace, 0, COMMON_FEATURE_COUNT) + workspace.scale * extension


@kernel
def _evaluate(workspace: Record, batch: Record, count: int) -> None:
    cache = workspace.cache
    for first in range(insert_boards(cache, batch, count), cache.size, LANES):
        extract_common_features(workspace, load_boards(cache, first))
        store(cache.value, first, compute_weighted_sum(workspace, 0, COMMON_FEATURE_COUNT))
    read_values(cache, batch, count)


@dataclass(frozen=True, kw_only=True)
class Combined(LeafEvaluator):
    """Thirteen hand-weighted features of the board: height, gray discs and readiness to pop."""

    name: ClassVar[str] = "combined"
    cost: ClassVar[float] = 4
    fused: ClassVar[bool] = False
    evaluation_kernel: ClassVar[Any] = staticmethod(_evaluate)

    open_columns: float = weight_field(180, "columns that are not full")
    height_load: float = weight_field(-10, "squared elevations of all discs")
    solid_cells: float = weight_field(-620, "solid grays")
    cracked_cells: float = weight_field(-220, "cracked grays")
    numbered_cells: float = weight_field(-18, "numbered discs")
    high_low_numbers: float = weight_field(-90, "1s and 2s in the top three rows")
    direct_potential: float = weight_field(140, "readiness to pop as lines grow")
    latent_chain_potential: float = weight_field(360, "readiness to pop as lines shrink")
    cracked_exposure: float = weight_field(100, "readiness of cracked grays to take a hit")
    solid_exposure: float = weight_field(40, "readiness of solid grays to take two hits")
    adjacent_ones: float = weight_field(-550, "adjacent 1s that block each other")
    triple_twos: float = weight_field(-750, "blocked lines of three or more 2s")
    dead_low_numbers: float = weight_field(-120, "1s and 2s whose row and column are both too long")

    def get_weights(self) -> dict[str, float]:
        """Return the weight of each feature, by name."""
        return {name: getattr(self, name) for name in self.get_parameters() if name != "scale"}

    def build_kernel(self, rules: Ruleset) -> BoundKernel:
        workspace = allocate_record(FEATURE_WORKSPACE, scale=getattr(self, "scale", 0), fused=self.fused)
        workspace["weights"][: len(self.get_weights())] = list(self.get_weights().values())
        workspace["common_features"] = BoundKernel(
            common_features_kernel, workspace, FEATURE_WORKSPACE
        ).pointer
        return BoundKernel(self.evaluation_kernel, workspace, BATCH)

    def features(self, position: Position) -> dict[str, float]:
        """Return the unweighted features of `position`, by name."""
        bound_kernel = self.build_kernel(validate_position(position).ruleset)
        EvaluationContext(bound_kernel).evaluate(PositionBatch.from_positions([position]).table)
        return dict(zip(self.get_weights(), bound_kernel.context["features"][:, 0].tolist(), strict=False))
