"""The specs of the planners that search plans on sampled scenarios: open loop, and `determinized`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from drop7.engine.bitboard import SIZE, get_legal_mask
from drop7.engine.reveals import LISTED
from drop7.engine.rng import UINT32_MASK
from drop7.errors import InputError
from drop7.evaluators.base import LeafEvaluator
from drop7.evaluators.heuristic.combined import Combined
from drop7.game.outcome import Outcome
from drop7.game.position import Position, write_positions
from drop7.game.rulesets import Ruleset
from drop7.game.simulation import validate_column
from drop7.jit.dispatch import BoundKernel
from drop7.jit.records import Record, allocate_record
from drop7.planners.base import Policy, View, resolve_terminal_value, terminal_field
from drop7.planners.deadline import max_ms_field
from drop7.planners.inspection import ScenarioTrace
from drop7.planners.mirroring import canonicalize_position, orient_column
from drop7.planners.open_loop.beam import BEAM, MAX_WIDTH, find_nearest_legal_column
from drop7.planners.open_loop.details import OpenLoopDetails, read_beam_details
from drop7.planners.open_loop.scenarios import MAX_SCENARIOS, MAX_STEPS, sample_scenarios
from drop7.planners.open_loop.search import decide_determinized, decide_open_loop
from drop7.planners.request import REQUEST
from drop7.planners.sampling import SOLVER_SEED, compute_spread_stride
from drop7.planners.tracing import build_trace, describe_game_over, play_scenario_move
from drop7.runtime.cancellation import CancelFlag
from drop7.specs import (
    boolean_field,
    float_field,
    integer_field,
    make_integer_parameter,
    override_default,
    spec_field,
)

OPEN_LOOP_TERMINAL = -250_000.0
MAX_WORK = 10_000_000
MAX_MS = 60_000


@dataclass(frozen=True, kw_only=True)
class BeamPolicy(Policy):
    """The keys that open loop and `determinized` share."""

    scenarios: int = integer_field(16, 1, MAX_SCENARIOS, "sampled sequences of discs and reveals")
    depth: int = integer_field(4, 1, MAX_STEPS, "columns in a plan")
    width: int = integer_field(32, 1, MAX_WIDTH, "plans kept in each layer")
    leaf: LeafEvaluator = spec_field("leaf", Combined(), "evaluates the position at the end of a plan")
    terminal: float | None = terminal_field(OPEN_LOOP_TERMINAL)
    seed: int = integer_field(SOLVER_SEED, 0, UINT32_MASK, "seeds the scenarios, together with the position")
    shuffle: bool = boolean_field(
        False, "permute the strata for each draw, so that scenarios cover combinations"
    )

    def reseed(self, context: Record, seed: int) -> None:
        context["scenarios"]["solver_seed"] = seed

    def sample_scenarios(self, position: Position) -> Record:
        """Return the SCENARIOS record that the search draws for `position`, which must be canonical."""
        beam, request = self._allocate_beam(position.ruleset), allocate_record(REQUEST)
        write_positions(request, [position])
        sample_scenarios(beam["scenarios"], beam["batch"]["rules"], request, 0)
        return beam["scenarios"]

    @property
    def _terminal_value(self) -> float:
        return resolve_terminal_value(self.terminal, self.leaf, OPEN_LOOP_TERMINAL)

    def _count_plans(self, first_column_count: int) -> int:
        """Return the maximum number of plans that a search from `first_column_count` columns scores."""
        total, layer_size = 0, first_column_count
        for _ in range(self.depth):
            total, layer_size = total + layer_size, SIZE * min(layer_size, self.width)
        return total

    def _allocate_beam(self, rules: Ruleset, **settings: Any) -> Record:
        beam = allocate_record(BEAM, width=self.width, terminal_value=self._terminal_value, **settings)
        scenarios, batch = beam["scenarios"], beam["batch"]
        scenarios["count"], scenarios["step_count"] = self.scenarios, self.depth
        scenarios["shuffle"] = self.shuffle
        self.reseed(beam, self.seed)
        batch["rules"], batch["reveal_source"] = rules.pack_rules(), LISTED
        return beam

    def _bind_search(self, search: Any, rules: Ruleset, **settings: Any) -> BoundKernel:
        leaf = self.leaf.build_kernel(rules)
        beam = self._allocate_beam(rules, leaf=leaf.pointer, **settings)
        return BoundKernel(search, beam, REQUEST, keep_alive=leaf)


@dataclass(frozen=True, kw_only=True)
class OpenLoop(BeamPolicy):
    """Scores fixed lists of columns on the same sampled scenarios, and plays the first column of the best."""

    name: ClassVar[str] = "open-loop"
    view: ClassVar[View | None] = "plans"

    risk: float = float_field(0, 0, 1e9, "standard deviations subtracted from a plan's mean")
    fallback: bool = boolean_field(
        False, "where a plan's column is full, play the nearest legal one instead of dying"
    )
    max_work: int = integer_field(2_000_000, 1, MAX_WORK, "limit on simulated moves plus leaf evaluations")
    max_ms: int = max_ms_field(MAX_MS, MAX_MS)

    def build_kernel(self, rules: Ruleset) -> BoundKernel:
        settings = {"risk": self.risk, "fallback": self.fallback, "max_work": self.max_work}
        return self._bind_search(decide_open_loop, rules, scenario_count=self.scenarios, **settings)

    def estimate_cost(self) -> float:
        return min(self.scenarios * self._count_plans(SIZE), self.max_work / 2) * (1 + self.leaf.cost)

    def read_details(self, context: Record, flipped: bool) -> OpenLoopDetails:
        return read_beam_details(context, flipped)

    def trace_scenario(
        self, position: Position, columns: Sequence[int], scenario: int, cancel: CancelFlag | None = None
    ) -> ScenarioTrace:
        """Replay one plan in one of the scenarios that `decide(position)` samples.

        Args:
            position: The root position.
            columns: The plan: from 1 to `depth` columns.
            scenario: The index of the scenario, below `scenarios`.
            cancel: Unused, since the replay is short.

        Returns:
            The moves, and the terms of `Plan.utilities[scenario]`.

        Raises:
            InputError: `columns` or `scenario` is out of range.
        """
        scenario = make_integer_parameter(0, self.scenarios - 1).check("the scenario", scenario)
        if not 1 <= len(columns) <= self.depth:
            raise InputError(f"a plan of {self.name} has 1 to {self.depth} columns, not {len(columns)}")
        columns = [validate_column(column) for column in columns]
        current, flipped = canonicalize_position(self.resolve_position(position))
        flipped |= current == current.mirrored() and columns[0] > SIZE // 2  # only the left half is searched
        scenarios, outcomes = self.sample_scenarios(current), list[Outcome]()
        for step, planned_column in enumerate(columns):
            column = orient_column(planned_column, flipped)
            if self.fallback:
                column = find_nearest_legal_column(column, get_legal_mask(current.planes))
            if column not in current.legal_columns:
                reason = f"Column {planned_column + 1} is full at move {step + 1}, which counts as death."
                return build_trace(outcomes, flipped, reason, terminal_value=self._terminal_value)
            outcomes.append(
                play_scenario_move(current, column, scenarios["reveal_words"][:, step, scenario].tolist())
            )
            if outcomes[-1].game_over:
                return build_trace(
                    outcomes, flipped, describe_game_over(outcomes), terminal_value=self._terminal_value
                )
            current = outcomes[-1].position(int(scenarios["discs"][step + 1, scenario]))
        reason = "The plan ends here, and the leaf evaluates the position."
        return build_trace(outcomes, flipped, reason, leaf_value=float(self.leaf.evaluate([current])[0]))


@dataclass(frozen=True, kw_only=True)
class OpenLoopBeam(OpenLoop):
    """Open loop with the settings of drop7-bench's playground."""

    name: ClassVar[str] = "open-loop-beam"

    scenarios: int = override_default(OpenLoop, "scenarios", 12)
    depth: int = override_default(OpenLoop, "depth", 3)
    width: int = override_default(OpenLoop, "width", 8)
    max_work: int = override_default(OpenLoop, "max_work", 150_000)
    seed: int = override_default(OpenLoop, "seed", 0xBBBAC972)


@dataclass(frozen=True, kw_only=True)
class Determinized(BeamPolicy):
    """Finds each column's best plan separately in each sampled scenario, and averages their values.

    This is hindsight optimization. It exists to show strategy fusion.
    """

    name: ClassVar[str] = "determinized"

    depth: int = override_default(BeamPolicy, "depth", 3)
    width: int = override_default(BeamPolicy, "width", 49)
    max_ms: int | None = max_ms_field()

    def build_kernel(self, rules: Ruleset) -> BoundKernel:
        stride = 1 if self.shuffle else compute_spread_stride(self.scenarios)
        return self._bind_search(
            decide_determinized, rules, scenario_count=1, scenario_stride=stride, max_work=2**60
        )

    def estimate_cost(self) -> float:
        return SIZE * self.scenarios * self._count_plans(1) * (1 + self.leaf.cost)
