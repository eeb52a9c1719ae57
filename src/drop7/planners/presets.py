"""Tuned settings of open loop and rollout."""

import dataclasses
from dataclasses import dataclass
from typing import ClassVar

from drop7.evaluators.base import LeafEvaluator
from drop7.evaluators.learned import Learned
from drop7.planners.base import Policy
from drop7.planners.open_loop.policies import OpenLoop
from drop7.planners.rollout.policies import Rollout
from drop7.planners.selective.fast import Fast
from drop7.specs import float_field, override_default, spec_field

_ANALYSIS_TAPE_COUNT = 28


@dataclass(frozen=True, kw_only=True)
class OpenLoopBest(OpenLoop):
    """Open loop at its strongest: plans of three columns under the learned leaf."""

    name: ClassVar[str] = "open-loop-best"

    scenarios: int = override_default(OpenLoop, "scenarios", 252)
    depth: int = override_default(OpenLoop, "depth", 3)
    width: int = override_default(OpenLoop, "width", 4)
    leaf: LeafEvaluator = override_default(OpenLoop, "leaf", Learned())
    shuffle: bool = override_default(OpenLoop, "shuffle", True)
    fallback: bool = override_default(OpenLoop, "fallback", True)


@dataclass(frozen=True, kw_only=True)
class RolloutBest(Rollout):
    """Rollout at its strongest: fast as the continuation, a control variate, and a race between columns."""

    name: ClassVar[str] = "rollout-best"

    horizon: int = override_default(Rollout, "horizon", 4)
    tail: float = override_default(Rollout, "tail", 1)
    tapes: int = override_default(Rollout, "tapes", 63)
    leaf: LeafEvaluator = override_default(Rollout, "leaf", Learned())
    continuation: Policy = spec_field("policy", Fast(squares=4), "makes the later moves")
    shuffle: bool = override_default(Rollout, "shuffle", True)
    luck: bool = override_default(Rollout, "luck", True)
    race: float = float_field(
        20_000, 0, 1e15, "after n tapes, drop a column that trails by this many points over √n; 0 keeps all"
    )

    def for_analysis(self) -> Policy:
        """Return a variant that values every column, on fewer tapes. Keys that were given are kept."""
        given = self.get_settings()
        return dataclasses.replace(
            self, race=given.get("race", 0), tapes=given.get("tapes", _ANALYSIS_TAPE_COUNT)
        )

    @property
    def _race_margin(self) -> float:
        return self.race
