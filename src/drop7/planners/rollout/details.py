"""`Decision.details` of the rollout policies and the veto."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from drop7.engine.bitboard import SIZE
from drop7.jit.records import Record
from drop7.planners.decision import Decision, Details, Explanation
from drop7.planners.explanation import format_number
from drop7.planners.mirroring import orient_column, orient_columns

_SUMMARY_TAPE_COUNT = 56
_MAX_TABLE_TAPE_COUNT = 8


@dataclass(frozen=True)
class RolloutDetails(Details):
    """The returns of one search. Lists are indexed by column, with None for one that is full or left the race.

    Attributes:
        returns: For each column, its return on each played tape, in points. All columns have the same tapes.
        deaths: For each column, the number of tapes on which the game ended.
        tape_seed: The seed of the tapes, derived from the key `seed` and the position.
        transitions: The moves simulated, with the work of the continuation.
        continuation_calls: The decisions of the continuation.
        tape_indices: The tapes that `returns` covers, ascending. It has gaps only if `max_ms` stopped the search.
    """

    kind: ClassVar[str] = "tapes"

    returns: list[list[float] | None]
    deaths: list[int | None]
    tape_seed: int
    transitions: int
    continuation_calls: int
    tape_indices: list[int] = field(repr=False)
    _played_counts: list[int] = field(repr=False)  # by column

    def summarize(self) -> dict[str, Any]:
        return super().summarize() | {
            "returns": [returns and returns[:_SUMMARY_TAPE_COUNT] for returns in self.returns],
            "tape_indices": self.tape_indices[:_SUMMARY_TAPE_COUNT],
            "means": [returns and sum(returns) / len(returns) for returns in self.returns],
            "deaths": self.deaths,
            "count": len(self.tape_indices),
        }

    def explain(self, decision: Decision) -> Explanation:
        chosen_returns, tape_count = np.array(self.returns[decision.column]), len(self.tape_indices)
        table = {
            "against choice": [
                "-"
                if returns is None or column == decision.column
                else _format_mean(returns - chosen_returns)
                for column, returns in enumerate(self.returns)
            ],
            "deaths": [format_number(death_count) for death_count in self.deaths],
        }
        by_tape = {
            f"tape {tape + 1}": [
                f"{returns[index] / 1000:,.1f}k" if returns else "-" for returns in self.returns
            ]
            for index, tape in enumerate(self.tape_indices if tape_count <= _MAX_TABLE_TAPE_COUNT else [])
        }
        tapes = f"{tape_count:,} tape{'s' * (tape_count > 1)}"
        notes = [
            f"The columns shown were played on the same {tapes}, in {self.transitions:,} transitions.",
            "The gap to the choice is paired tape by tape, ± one standard error. A death is counted in the return.",
        ]
        if not decision.complete:
            notes.append("A limit stopped the search early.")
        return Explanation(table, notes, by_tape)

    def explain_missing_value(self, column: int) -> str | None:
        tape_count = self._played_counts[column]
        return (
            f"This column left the race after {tape_count:,} tape{'s' * (tape_count > 1)}: it trailed the best"
            " column by more than the key race allows, or tied with it exactly."
        )


@dataclass(frozen=True)
class VetoDetails(Details):
    """The two stages of one veto decision.

    Attributes:
        incumbent_column: The incumbent's choice.
        rollout: The rollouts; None if the board was low, no column was near-tied, or `max_ms` was reached.
    """

    incumbent_column: int
    rollout: RolloutDetails | None

    def summarize(self) -> dict[str, Any]:
        return self.rollout.summarize() if self.rollout else super().summarize()

    def explain(self, decision: Decision) -> Explanation:
        rest = self.rollout.explain(decision) if self.rollout else super().explain(decision)
        note = f"The incumbent chose column {self.incumbent_column + 1}; the values are its own."
        return Explanation(rest.table, [note, *rest.notes], rest.appendix)


def read_rollout_details(rollout: Record, flipped: bool) -> RolloutDetails:
    """Return the details of the search that `rollout` has just made, on a mirror image if `flipped`."""
    stride, tape_count = int(rollout["tape_stride"]), int(rollout["tape_count"])
    tape_indices = sorted([index * stride % tape_count for index in range(rollout["played_count"])])
    returns, deaths = rollout["games"]["total"][:, tape_indices].tolist(), rollout["death_counts"].tolist()
    completed_mask = int(rollout["completed_column_mask"])
    for column in range(SIZE):
        if not completed_mask >> column & 1:
            returns[column] = deaths[column] = None
    return RolloutDetails(
        orient_columns(returns, flipped),
        orient_columns(deaths, flipped),
        int(rollout["scenario_seed"]),
        int(rollout["transition_count"]),
        int(rollout["continuation_call_count"]),
        tape_indices,
        orient_columns(rollout["played_counts"].tolist(), flipped),
    )


def read_veto_details(veto: Record, flipped: bool) -> VetoDetails:
    """Return the details of the decision that `veto` has just made, on a mirror image if `flipped`."""
    rollout = read_rollout_details(veto["rollout"], flipped) if veto["has_rollouts"] else None
    return VetoDetails(orient_column(int(veto["incumbent_column"]), flipped), rollout)


def _format_mean(sample: np.ndarray) -> str:
    error = f" ± {sample.std(ddof=1) / len(sample) ** 0.5:,.0f}" if len(sample) > 1 else ""
    return f"{sample.mean():+,.0f}{error}"
