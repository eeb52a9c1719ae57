"""The results of a study, as data and as text."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from rich.console import RenderableType

from drop7.experiments.studies.config import Part, Study
from drop7.experiments.studies.selection import Check, Selection
from drop7.results.comparison import Comparison
from drop7.results.formatting import (
    DEFAULT_WIDTH,
    format_duration,
    format_points,
    render_paragraph,
    render_summary,
    render_to_text,
)
from drop7.results.store.study_index import (
    COMPARISON,
    DEFAULT_PART,
    FEASIBLE,
    HELD_OUT,
    ROLE_WARNINGS,
    SELECTION,
    Trial,
    rank_trials,
)

_LISTED_TRIAL_COUNT = 5


class Stage(NamedTuple):
    """A block of seeds. `comparison` is None if a search has found no champion to play on it."""

    role: str
    comparison: Comparison | None
    findings: list[str]


@dataclass(frozen=True)
class PartResult:
    """The result of one part.

    Attributes:
        comparison: The part's comparison. For a grid or a search it is on the selection seeds.
        selection: The champion and its gates, if there is one.
        held_out: The champion's result, if the held-out seeds were played.
        qualification: The checks on the held-out seeds, if the part has gates.
        held_out_reused: Whether another champion has played those seeds in the study's directory.
        trials: The points that a search has tried.
    """

    part: Part
    comparison: Comparison | None = None
    selection: Selection | None = None
    held_out: Comparison | None = None
    qualification: list[Check] = field(default_factory=list)
    held_out_reused: bool = False
    trials: list[Trial] = field(default_factory=list)

    @property
    def qualified(self) -> bool | None:
        """Whether every check on the held-out seeds passed, or None if there are no checks."""
        return all(check.passed for check in self.qualification) if self.qualification else None

    def list_stages(self) -> list[Stage]:
        """Return the blocks of seeds in the order of play."""
        if not self.part.selects:
            return [Stage(COMPARISON, self.comparison, [])]
        stages = [Stage(SELECTION, self.comparison, [*self._describe_trials(), *self._describe_selection()])]
        if self.held_out:
            stages.append(Stage(HELD_OUT, self.held_out, list(self._describe_held_out(self.held_out))))
        return stages

    def to_json(self) -> dict[str, Any]:
        """Return this part as `--json` prints it."""
        selection = self.selection
        return {
            "name": self.part.name,
            "question": self.part.question,
            "used_for_selection": self.part.selects,
            "trials": list(map(dataclasses.asdict, self.trials)),
            "comparison": self.comparison and self.comparison.to_json(),
            "champion": selection and selection.champion,
            "selection": selection and dataclasses.asdict(selection) | {"passed": selection.passed},
            "held_out": self.held_out and self.held_out.to_json(),
            "held_out_reused": self.held_out_reused,
            "qualification": list(map(dataclasses.asdict, self.qualification)),
            "qualified": self.qualified,
            "findings": [finding for stage in self.list_stages() for finding in stage.findings],
        }

    def render(self, width: int) -> Iterator[RenderableType]:
        """Yield this part as `drop7 study` prints it, in `width` columns."""
        part = self.part
        if part.name != DEFAULT_PART or part.question:
            yield ""
            yield from render_paragraph(
                width, f"== {part.name}{': ' * bool(part.question)}{part.question}", "bold"
            )
        for role, comparison, findings in self.list_stages():
            yield ""
            yield from render_paragraph(width, ROLE_WARNINGS[role], "bold yellow")
            if comparison:
                yield from render_summary(comparison, width, part.details)
            yield from [""] * bool(findings)
            for finding in findings:
                yield from render_paragraph(width, finding)

    def _describe_trials(self) -> Iterator[str]:
        if not (search := self.part.search):
            return
        statuses = [trial.status for trial in self.trials]
        counts = ", ".join(f"{statuses.count(status):,} {status}" for status in sorted(set(statuses)))
        limit = search.max_ms_per_decision
        condition = f", with a limit of {limit:g} ms a decision" if limit else ""
        yield f"{len(statuses):,} of {search.trials:,} trials{condition}: {counts or 'none'}."
        for trial in rank_trials(self.trials)[:_LISTED_TRIAL_COUNT]:
            time = format_duration(trial.ms_per_decision or 0)
            yield f"  {format_points(trial.mean_score)} at {time} in trial {trial.number}: {trial.spec}"

    def _describe_selection(self) -> Iterator[str]:
        part, selection = self.part, self.selection
        if part.held_out is None:
            yield "This grid has no held_out seeds, so it names no champion."
            return
        if selection is None:
            reason = (
                "some games failed" if self.comparison and self.comparison.failed else "the run is unfinished"
            )
            if part.search and all(trial.status != FEASIBLE for trial in self.trials):
                reason = "no trial is feasible"
            yield f"No champion is chosen: {reason}."
            return
        yield f"Champion{', by luck-adjusted scores' * part.luck}: {selection.champion}."
        if selection.folds and part.points:
            yield (
                f"Leaving out one game at a time, it is selected in {selection.folds_selected:,} of"
                f" {selection.folds:,} folds. Against the baseline it wins {selection.folds_won_on_score:,} on score"
                f" and {selection.folds_won_on_throughput:,} on throughput. Folds share most of their games,"
                " so they are one result."
            )
        if selection.gates:
            yield (
                "It passes its gates:"
                if selection.passed
                else "It stops at the gates, so the held-out seeds stay unplayed:"
            )
            yield from (f"  {gate}" for gate in selection.gates)

    def _describe_held_out(self, held_out: Comparison) -> Iterator[str]:
        if self.qualification:
            yield f"The champion {'qualifies' if self.qualified else 'does not qualify'} on these checks:"
            yield from (f"  {check}" for check in self.qualification)
        if (search := self.part.search) and (limit := search.max_ms_per_decision) and self.selection:
            for policy in held_out.policies:
                if policy.policy == self.selection.champion and policy.ms_per_decision > limit:
                    yield f"Here the champion exceeded the limit, at {policy.ms_per_decision:.3g} ms a decision."
        if self.held_out_reused:
            yield "Another champion has played these seeds in this directory, so they are no longer unseen."


@dataclass(frozen=True, repr=False)
class StudyResult:
    """The results of the parts that were played. Printing it gives the output of `drop7 study`."""

    study: Study
    parts: list[PartResult]
    directory: Path | None

    @property
    def failed(self) -> int:
        """The number of games in which a policy failed."""
        stages = (stage for part in self.parts for stage in part.list_stages())
        trial_failures = sum(trial.failed for part in self.parts for trial in part.trials)
        return trial_failures + sum(stage.comparison.failed for stage in stages if stage.comparison)

    def to_json(self) -> dict[str, Any]:
        """Return the object that `--json` prints."""
        return {
            "title": self.study.title,
            "question": self.study.question,
            "parts": [part.to_json() for part in self.parts],
            "out": self.directory and str(self.directory),
        }

    def render(self, width: int = DEFAULT_WIDTH, first_part: int = 0) -> Iterator[RenderableType]:
        """Yield the parts from the index `first_part` on, after the title if that is 0."""
        if not first_part:
            yield from render_paragraph(width, self.study.title, "bold")
            yield from render_paragraph(width, self.study.question)
        for part in self.parts[first_part:]:
            yield from part.render(width)

    def __repr__(self) -> str:
        return render_to_text(self.render())
