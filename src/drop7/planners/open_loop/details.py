"""`Decision.details` of the open-loop policies."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from drop7.engine.bitboard import COLUMN_ORDER, SIZE
from drop7.jit.records import Record
from drop7.planners.decision import Decision, Details, Explanation
from drop7.planners.explanation import format_number
from drop7.planners.mirroring import orient_column
from drop7.planners.open_loop.beam import PLAN, STOP_REASONS, decode_columns

_SUMMARY_PLAN_COUNT = 10
_LIMIT_KEYS = {"work": "max_work", "time": "max_ms"}


@dataclass(frozen=True)
class Plan:
    """A list of columns, with the statistics of its utility over the scenarios, in points.

    Attributes:
        columns: Shorter than `depth` if the plan died in every scenario.
        score: The mean less `risk` standard deviations.
        mean: The mean utility.
        variance: The population variance of the utility.
        deaths: The number of scenarios in which it dies.
        depth: The layer in which it was scored. Only plans of one layer are comparable.
        utilities: By scenario; only for the plans of the final beam.
    """

    columns: list[int]
    score: float
    mean: float
    variance: float
    deaths: int
    depth: int
    utilities: list[float] | None = None


class _BeamSnapshot(NamedTuple):
    """A copy of the search's results, in canonical columns. It is cheap to take and to compare."""

    flipped: bool
    is_symmetric: bool
    scenario_count: int
    plans: bytes  # PLAN [kept]
    utilities: bytes  # float64 [kept, scenario]
    best_by_first_rank: bytes  # PLAN [7]
    depth_by_first_rank: list[int]  # the layer of each of those plans; 0 for none


@dataclass(frozen=True)
class OpenLoopDetails(Details):
    """The beam and the counters of one search. Columns are those of the position as given.

    Attributes:
        scenario_seed: The seed of the scenarios, derived from the key `seed` and the position.
        completed_depth: The number of completed layers.
        stop_reason: "complete", "work" (`max_work` was reached) or "time" (`max_ms` was reached).
        simulated_moves: The moves played, over all plans and scenarios.
        evaluated_states: The leaf evaluations.
        generated_nodes: The plans scored.
        pruned_nodes: The plans that did not fit into the beam.
    """

    kind: ClassVar[str] = "plans"

    scenario_seed: int
    completed_depth: int
    stop_reason: str
    simulated_moves: int
    evaluated_states: int
    generated_nodes: int
    pruned_nodes: int
    _snapshot: _BeamSnapshot = field(repr=False)

    @cached_property
    def beam(self) -> list[Plan]:
        """The plans kept in the last completed layer, best first."""
        return self._decode_beam(None)

    @property
    def plan(self) -> Plan | None:
        """The best plan; None if no layer was completed."""
        return self.beam[0] if self.beam else None

    @cached_property
    def by_column(self) -> dict[int, Plan]:
        """For each first column, its best plan in the deepest layer that had one."""
        snapshot, plans = self._snapshot, {}
        best_plans = np.frombuffer(snapshot.best_by_first_rank, PLAN).tolist()
        for rank, column in enumerate(COLUMN_ORDER):
            # On a symmetric board only the left half is searched.
            is_copy = snapshot.is_symmetric and column > SIZE // 2
            source_rank = COLUMN_ORDER.index(SIZE - 1 - column) if is_copy else rank
            if depth := snapshot.depth_by_first_rank[source_rank]:
                plan = self._decode_plan(best_plans[source_rank], depth, snapshot.flipped or is_copy)
                plans[plan.columns[0]] = plan
        return plans

    def as_dict(self) -> dict[str, Any]:
        by_column = [asdict(self.by_column[column]) for column in sorted(self.by_column)]
        return super().as_dict() | {"plan": self.plan and asdict(self.plan), "by_column": by_column}

    def summarize(self) -> dict[str, Any]:
        return super().summarize() | {
            "plans": [vars(plan) for plan in self._decode_beam(_SUMMARY_PLAN_COUNT)],
            "kept_count": len(self._snapshot.plans) // PLAN.itemsize,
            "generated_count": self.generated_nodes,
            "stop_reason": self.stop_reason,
        }

    def explain(self, decision: Decision) -> Explanation:
        limit_key = _LIMIT_KEYS.get(self.stop_reason)
        stop = f" The limit {limit_key} stopped the search." if limit_key else ""
        if self.plan is None:
            note = f"No plan was scored, so the legal column nearest the centre is played.{stop}"
            return Explanation({"plan": ["-"] * SIZE}, [note])
        plans = [self.by_column.get(column) for column in range(SIZE)]
        table = {
            "best plan": [_format_plan(plan) if plan else "-" for plan in plans],
            "its depth": [format_number(plan.depth if plan else None) for plan in plans],
            "its mean": [format_number(plan.mean if plan else None) for plan in plans],
            "deviation": [format_number(plan.variance**0.5 if plan else None) for plan in plans],
            "deaths": [format_number(plan.deaths if plan else None) for plan in plans],
        }
        notes = [
            f"The best plan is {_format_plan(self.plan)}, of {self.generated_nodes:,} scored on the same"
            f" {self._snapshot.scenario_count} scenarios. Only its first column is played.{stop}"
        ]
        if any(plan and plan.depth < self.completed_depth for plan in plans):
            notes.append(
                "A column whose plans left the beam early has no value: a shorter plan is not comparable."
            )
        return Explanation(table, notes)

    def explain_missing_value(self, column: int) -> str | None:
        if (plan := self.by_column.get(column)) is None:
            return None
        return (
            f"All plans that start with this column left the beam at depth {plan.depth},"
            f" so they are not comparable with those of depth {self.completed_depth}."
        )

    def _decode_beam(self, max_count: int | None) -> list[Plan]:
        snapshot = self._snapshot
        plans = np.frombuffer(snapshot.plans, PLAN)[:max_count].tolist()
        utilities = (
            np.frombuffer(snapshot.utilities).reshape(-1, snapshot.scenario_count)[:max_count].tolist()
        )
        return [
            self._decode_plan(fields, self.completed_depth, snapshot.flipped, by_scenario)
            for fields, by_scenario in zip(plans, utilities, strict=True)
        ]

    def _decode_plan(
        self, fields: tuple, depth: int, flipped: bool, utilities: list[float] | None = None
    ) -> Plan:
        ranks, length, score, mean, variance, survivor_count, *_ = fields
        columns = [orient_column(column, flipped) for column in decode_columns(ranks, length)]
        death_count = self._snapshot.scenario_count - survivor_count
        return Plan(columns, score, mean, variance, death_count, depth, utilities)


def read_beam_details(beam: Record, flipped: bool) -> OpenLoopDetails:
    """Return the details of the search that `beam` has just made, on a mirror image if `flipped`."""
    plan_count, scenario_count = int(beam["final_count"]), int(beam["scenario_count"])
    snapshot = _BeamSnapshot(
        flipped,
        bool(beam["is_symmetric"]),
        scenario_count,
        beam["final_plans"][:plan_count].tobytes(),
        beam["final_utilities"][: plan_count * scenario_count].tobytes(),
        beam["best_by_first_rank"].tobytes(),
        beam["depth_by_first_rank"].tolist(),
    )
    return OpenLoopDetails(
        int(beam["scenarios"]["seed"]),
        int(beam["depth"]),
        STOP_REASONS[beam["stop_reason"]],
        int(beam["move_count"]),
        int(beam["leaf_count"]),
        int(beam["generated_count"]),
        int(beam["pruned_count"]),
        snapshot,
    )


def _format_plan(plan: Plan) -> str:
    return " ".join(str(column + 1) for column in plan.columns)
