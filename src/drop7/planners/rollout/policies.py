"""The specs of the planners that play rollouts on tapes: `rollout` and `veto`."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar

lazy from scipy.special import stdtrit

from drop7.engine.bitboard import SIZE, TOP_ROW
from drop7.engine.reveals import LATIN, STRATIFIED
from drop7.engine.rng import UINT32_MASK
from drop7.errors import InputError
from drop7.evaluators.base import LeafEvaluator
from drop7.evaluators.heuristic.fair import Fair
from drop7.evaluators.learned import Learned
from drop7.game.outcome import FullColumnError, Outcome
from drop7.game.position import Position, write_positions
from drop7.game.rulesets import Ruleset
from drop7.game.simulation import validate_column
from drop7.jit.dispatch import BoundKernel
from drop7.jit.records import Record, allocate_record
from drop7.planners.base import Policy, View, resolve_terminal_value, terminal_field
from drop7.planners.deadline import max_ms_field
from drop7.planners.decision_context import DecisionContext
from drop7.planners.expectimax.policies import FAIR_TERMINAL, Expectimax, OneMove
from drop7.planners.inspection import ScenarioTrace
from drop7.planners.mirroring import canonicalize_position, orient_column
from drop7.planners.request import REQUEST
from drop7.planners.rollout.control_variate import build_control_variate_kernel
from drop7.planners.rollout.details import (
    RolloutDetails,
    VetoDetails,
    read_rollout_details,
    read_veto_details,
)
from drop7.planners.rollout.search import MAX_TAPES, ROLLOUT, decide_by_rollouts, read_scenario_step
from drop7.planners.rollout.veto import VETO, decide_with_veto
from drop7.planners.sampling import compute_spread_stride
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

MAX_HORIZON = 2000

_CONTROL_VARIATE_EVALUATIONS = SIZE**3  # for one move, at most
_TAPES_DESCRIPTION = "sampled sequences of discs and reveals"


@dataclass(frozen=True, kw_only=True)
class TapePolicy(Policy):
    """The keys that `rollout` and `veto` share. A tape is a sampled scenario, and luck is a control variate."""

    domains: ClassVar[tuple[int, int, int]]  # hash domains of the seed, the reveals and the discs

    horizon: int = integer_field(16, 1, MAX_HORIZON, "moves on each tape, the first included")
    tail: float = float_field(0, 0, 1e6, "weight of the leaf's value of the last position")
    tapes: int = integer_field(7, 1, MAX_TAPES, _TAPES_DESCRIPTION)
    leaf: LeafEvaluator = spec_field("leaf", Fair(), "for the tail, and for the default continuation")
    continuation: Policy | None = spec_field(
        "policy", None, "makes the later moves; unset, one-move with the same leaf"
    )
    terminal: float | None = terminal_field(FAIR_TERMINAL)
    seed: int = integer_field(0, 0, UINT32_MASK, "seeds the tapes, together with the position")
    shuffle: bool = boolean_field(False, "permute the strata for each draw, so that tapes cover combinations")
    luck: bool = boolean_field(
        False, "subtract each tape's luck, as the learned leaf measures it, from its return"
    )

    @cached_property
    def continuation_policy(self) -> Policy:
        """The key `continuation`, or its default."""
        return self.continuation or OneMove(leaf=self.leaf)

    def future(
        self, position: Position, column: int, tape: int, *, depth: int | None = None
    ) -> list[Outcome]:
        """Return the moves that `decide(position)` simulates for the first column `column` on the tape `tape`.

        `depth` is as for `trace_scenario`.

        Raises:
            InputError: `column` is full or out of range, `tape` is not below `tapes`, or `depth` is invalid.
        """
        return self._replay_tape(position, column, tape, self._resolve_depth(depth), None).outcomes

    def trace_scenario(
        self,
        position: Position,
        columns: Sequence[int],
        scenario: int,
        cancel: CancelFlag | None = None,
        *,
        depth: int | None = None,
    ) -> ScenarioTrace:
        """Replay one column on one of the tapes that `decide(position)` samples.

        Args:
            position: The root position.
            columns: A list of one column, the first move.
            scenario: The index of the tape, below `tapes`.
            cancel: A flag with which another thread can stop the replay.
            depth: The number of moves to replay; `horizon` by default. A rollout with `max_ms` may truncate its
                first tape, so it requires this: pass `Decision.depth`.

        Returns:
            The moves, and the terms of `details.returns[column][scenario]`.

        Raises:
            InputError: `columns` is not one legal column, or `scenario` or `depth` is invalid.
            Cancelled: `cancel` was set.
        """
        if len(columns) != 1:
            raise InputError(f"a tape of {self.name} starts from one column, not {len(columns)}")
        depth = self._resolve_depth(depth)
        trace = self._replay_tape(position, columns[0], scenario, depth, cancel)
        if not self.luck:
            return trace
        total = self._compute_return(position, trace.outcomes[0].column, scenario, depth, cancel)
        return dataclasses.replace(trace, luck_adjustment=total - trace.total, total=total)

    def estimate_cost(self) -> float:
        move_cost = 1 + (
            _CONTROL_VARIATE_EVALUATIONS * self._control_variate_evaluator.cost if self.luck else 0
        )
        tape_cost = (
            self.horizon * move_cost + (self.horizon - 1) * self.continuation_policy.cost() + self.leaf.cost
        )
        return SIZE * self.tapes * tape_cost

    def list_files(self) -> tuple[Path, ...]:
        return self._control_variate_evaluator.list_files() if self.luck else ()

    @cached_property
    def _control_variate_evaluator(self) -> LeafEvaluator:
        return self.leaf if isinstance(self.leaf, Learned) else Learned()

    @property
    def _terminal_value(self) -> float:
        return resolve_terminal_value(self.terminal, self.leaf, FAIR_TERMINAL)

    def _configure_tapes(self, rollout: Record, rules: Ruleset) -> None:
        """Write the settings that determine the tapes' discs and reveals into the ROLLOUT record `rollout`."""
        seed_domain, rollout["reveal_domain"], rollout["disc_domain"] = self.domains
        rollout["seed_domain"], rollout["tape_count"] = seed_domain ^ self.seed, self.tapes
        batch = rollout["batch"]
        batch["rules"], batch["samples"] = rules.pack_rules(), self.tapes
        batch["reveal_source"] = LATIN if self.shuffle else STRATIFIED

    def _bind_rollouts(self, rollout: Record, rules: Ruleset) -> BoundKernel:
        """Return the rollout kernel, with the ROLLOUT record `rollout` as its context. It plays every tape."""
        self._configure_tapes(rollout, rules)
        rollout["horizon"], rollout["tail_weight"] = self.horizon, self.tail
        rollout["terminal_value"], rollout["candidate_mask"] = self._terminal_value, TOP_ROW
        rollout["end_index"], rollout["tape_stride"] = self.tapes, 1
        kernels = {
            "continuation": self.continuation_policy.build_mirrored_kernel(rules),
            "leaf": self.leaf.build_kernel(rules),
        }
        if self.luck:
            evaluator = self._control_variate_evaluator.build_kernel(rules)
            kernels["step_with_control_variate"] = build_control_variate_kernel(evaluator, rules)
        for name, kernel in kernels.items():
            rollout[name] = kernel.pointer
        return BoundKernel(decide_by_rollouts, rollout, REQUEST, keep_alive=kernels)

    def _resolve_depth(self, depth: int | None) -> int:
        """Return `depth`, validated, or `horizon` if it is None."""
        return (
            self.horizon if depth is None else make_integer_parameter(1, self.horizon).check("depth", depth)
        )

    def _replay_tape(
        self, position: Position, column: int, tape: int, depth: int, cancel: CancelFlag | None
    ) -> ScenarioTrace:
        """Return the trace of the first `depth` moves of `column` on `tape`, without the control variate."""
        tape = make_integer_parameter(0, self.tapes - 1).check("the tape", tape)
        current, flipped = canonicalize_position(self.resolve_position(position))
        if (column := validate_column(column)) not in position.legal_columns:
            raise FullColumnError.for_column(column)
        rollout, column, outcomes = allocate_record(ROLLOUT), orient_column(column, flipped), []
        self._configure_tapes(rollout, current.ruleset)
        write_positions(rollout["child_request"], [current])
        for step in range(depth):
            if step:
                column = self.continuation_policy.decide(current, cancel).column
            disc, *reveal_words = read_scenario_step(rollout, tape, step)
            outcomes.append(play_scenario_move(current, column, reveal_words))
            if outcomes[-1].game_over:
                return build_trace(
                    outcomes, flipped, describe_game_over(outcomes), terminal_value=self._terminal_value
                )
            current = outcomes[-1].position(disc)
        leaf_value = self.tail * float(self.leaf.evaluate([current])[0]) if self.tail else 0.0
        reason = (
            "The tape reaches the horizon here."
            if depth == self.horizon
            else "The search stopped the tape here."
        )
        return build_trace(outcomes, flipped, reason, leaf_value=leaf_value)

    def _compute_return(
        self, position: Position, column: int, tape: int, depth: int, cancel: CancelFlag | None
    ) -> float:
        """Return the kernel's return for the first `depth` moves of `column` on `tape` alone."""
        canonical, flipped = canonicalize_position(self.resolve_position(position))
        rollout, column = allocate_record(ROLLOUT), orient_column(column, flipped)
        context = DecisionContext(self._bind_rollouts(rollout, canonical.ruleset), rollout, self.cost())
        rollout["candidate_mask"], rollout["first_index"], rollout["end_index"] = 1 << column, tape, tape + 1
        rollout["horizon"] = depth
        context.decide(canonical, cancel, lambda *_: None)
        return float(rollout["games"]["total"][column, tape])


@dataclass(frozen=True, kw_only=True)
class Rollout(TapePolicy):
    """Plays each column on the same sampled scenarios (tapes), with a fast policy making the later moves."""

    name: ClassVar[str] = "rollout"
    view: ClassVar[View | None] = "tapes"
    domains: ClassVar[tuple[int, int, int]] = (0x46525450, 0x4652564C, 0x46564953)

    max_ms: int | None = max_ms_field()

    def build_kernel(self, rules: Ruleset) -> BoundKernel:
        rollout = allocate_record(ROLLOUT, race_margin=self._race_margin)
        kernel = self._bind_rollouts(rollout, rules)
        if self.max_ms and not self.shuffle and not self._race_margin:
            rollout["tape_stride"] = compute_spread_stride(self.tapes)
        return kernel

    def reseed(self, context: Record, seed: int) -> None:
        context["seed_domain"] = self.domains[0] ^ seed

    def read_details(self, context: Record, flipped: bool) -> RolloutDetails:
        return read_rollout_details(context, flipped)

    def _resolve_depth(self, depth: int | None) -> int:
        if depth is None and self.max_ms:
            raise InputError("max_ms may truncate a tape, so a replay needs depth=decision.depth")
        return super()._resolve_depth(depth)

    @property
    def _race_margin(self) -> float:
        return 0.0


@dataclass(frozen=True, kw_only=True)
class Veto(TapePolicy):
    """Plays an incumbent's choice, unless rollouts show that a near-tied column is significantly better."""

    name: ClassVar[str] = "veto"
    domains: ClassVar[tuple[int, int, int]] = (0x44325254, 0x44325256, 0x44325653)

    horizon: int = override_default(TapePolicy, "horizon", 25)
    tail: float = override_default(TapePolicy, "tail", 1)
    tapes: int = integer_field(7, 2, MAX_TAPES, _TAPES_DESCRIPTION)
    continuation: Policy = spec_field("policy", Expectimax(depth=2, strata=5), "makes the later moves")
    incumbent: Policy = spec_field(
        "policy", Expectimax(depth=4, strata=5), "makes the first choice, and the values"
    )
    margin: float | None = float_field(
        None, 0, 1e15, "points within which a column is near-tied; unset, a level bonus"
    )
    height: int = integer_field(4, 0, SIZE, "roll out only once a column is this high")
    confidence: float = float_field(
        0.975, 0.5, 0.999999, "one-sided level of the bound on a challenger's gain"
    )
    max_ms: int | None = max_ms_field()

    def build_kernel(self, rules: Ruleset) -> BoundKernel:
        incumbent = self.incumbent.build_mirrored_kernel(rules)
        veto = allocate_record(
            VETO,
            incumbent=incumbent.pointer,
            margin=(rules.level_bonus if self.margin is None else self.margin) + 1e-9,
            min_height=self.height,
            # drop7-bench's constant has six decimals.
            t_value=round(stdtrit(self.tapes - 1, self.confidence), 6),
        )
        rollouts = self._bind_rollouts(veto["rollout"], rules)
        veto["rollout_kernel"] = rollouts.pointer
        return BoundKernel(decide_with_veto, veto, REQUEST, keep_alive=(incumbent, rollouts))

    def reseed(self, context: Record, seed: int) -> None:
        context["rollout"]["seed_domain"] = self.domains[0] ^ seed

    def estimate_cost(self) -> float:
        return self.incumbent.cost() + super().estimate_cost()

    def read_details(self, context: Record, flipped: bool) -> VetoDetails:
        return read_veto_details(context, flipped)
