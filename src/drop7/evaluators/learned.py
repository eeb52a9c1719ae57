"""The leaf `learned`: a `ValueModel` as an evaluator."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from drop7.evaluators.base import LeafEvaluator
from drop7.game.rulesets import HARDCORE, Ruleset
from drop7.jit.dispatch import BoundKernel
from drop7.network.model import EVALUATION_COST
from drop7.network.weights import get_weights_path, load_weights, weights_field


@dataclass(frozen=True, kw_only=True)
class Learned(LeafEvaluator):
    """A network's estimate of the points still to come, learned by self-play.

    Survival values are converted to points at Hardcore's default level bonus.
    """

    name: ClassVar[str] = "learned"
    terminal_value: ClassVar[float | None] = 0.0
    cost: ClassVar[float] = EVALUATION_COST

    weights: str | None = weights_field()

    def build_kernel(self, rules: Ruleset) -> BoundKernel:
        weights = load_weights(self.weights, rules)
        return weights.build_kernel(rules, weights.get_points_per_value(HARDCORE), cache_bits=15)

    def check_ruleset(self, rules: Ruleset) -> None:
        load_weights(self.weights, rules).find_ruleset_index(rules)

    def list_files(self) -> tuple[Path, ...]:
        return (get_weights_path(self.weights),)
