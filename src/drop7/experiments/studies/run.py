"""Plays a study, part by part."""

import dataclasses
import shlex
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from drop7 import registry
from drop7.errors import InputError, format_truncated
from drop7.experiments.compare import Interrupted, compare
from drop7.experiments.experiment import Experiment, resolve_policies, runs_user_code
from drop7.experiments.studies.config import Part, Study, load_study, prefix_errors
from drop7.experiments.studies.results import PartResult, Stage, StudyResult
from drop7.experiments.studies.selection import Gates, check_qualification, select_champion
from drop7.experiments.studies.tuning import Tuner
from drop7.experiments.studies.writer import StudyWriter
from drop7.fileio.paths import FilePath, expand_user_path
from drop7.planners.base import Policy
from drop7.results.comparison import Comparison
from drop7.results.manifest import validate_labels
from drop7.results.store.study_index import (
    COMPARISON,
    DEFAULT_PART,
    HELD_OUT,
    SELECTION,
    TRIAL,
    get_run_name,
    rank_trials,
)
from drop7.specs import Access

# Maps the name of a block of seeds to the `progress` and `notify` arguments of `compare`.
ProgressFactory = Callable[[str], AbstractContextManager[dict[str, Any]]]


class StudyInterrupted(KeyboardInterrupt):
    """Ctrl-C during `run_study`. `result` holds the results so far."""

    def __init__(self, result: StudyResult) -> None:
        super().__init__()
        self.result = result


def run_study(
    study: FilePath,
    *,
    parts: str | Sequence[str] = (),
    games: int | None = None,
    level_bonus: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    out: FilePath | None = None,
    retry_failed: bool = False,
    recheck: bool = True,
    allow_code: bool = False,
    autosave: bool = False,
    keep_games: bool = True,
    progress_factory: ProgressFactory = lambda block_name: nullcontext({}),
    on_part_finished: Callable[[StudyResult], None] = lambda result: None,
) -> StudyResult:
    """Play the comparisons, grids and searches of a study.

    Args:
        study: A shipped study's name, or the path of a TOML file.
        parts: The names of the parts to play. The default is all.
        games: The number of games in every block of seeds, instead of the file's.
        level_bonus: Points for a rise, instead of the file's.
        workers, scheduler, retry_failed, recheck, autosave, keep_games: As for `compare`.
        out: The directory in which to save the study, or to continue it.
        allow_code: Whether the study may import Python files and start programs.
        progress_factory: Gives the progress callbacks for each block of seeds.
        on_part_finished: Called with the results so far after each part.

    Returns:
        A result for each part that was played.

    Raises:
        InputError: The file or a policy is invalid, or `out` holds a study that this one cannot continue.
        KeyboardInterrupt: Ctrl-C. Its attribute `result` holds the results so far.
    """
    loaded, access = load_study(study, games, level_bonus), Access.CODE if allow_code else Access.FILES
    selected_parts = loaded.select_parts([parts] if isinstance(parts, str) else parts)
    writer = None if out is None else StudyWriter(expand_user_path(out), loaded)
    options = {"workers": workers, "scheduler": scheduler, "retry_failed": retry_failed, "recheck": recheck}
    options |= {"autosave": autosave, "keep_games": keep_games, "access": access}
    # Constructing all runners first validates every part before any game is played.
    runners = [_PartRunner(part, writer, progress_factory, options) for part in selected_parts]
    result = StudyResult(loaded, [], writer.directory if writer else None)
    with writer.open(selected_parts) if writer else nullcontext():
        for runner in runners:
            try:
                runner.play(_format_command(loaded, runner.part, games, level_bonus, runner.runs_user_code))
            except KeyboardInterrupt:
                result.parts.append(runner.result)
                on_part_finished(result)
                raise StudyInterrupted(result) from None
            result.parts.append(runner.result)
            on_part_finished(result)
    return result


class _PartRunner:
    """Plays one part. `result` is kept current, so it is also valid after an interrupt."""

    def __init__(
        self,
        part: Part,
        writer: StudyWriter | None,
        progress_factory: ProgressFactory,
        options: dict[str, Any],
    ) -> None:
        self.part, self.result = part, PartResult(part)
        self._writer, self._progress_factory, self._options = writer, progress_factory, options
        self._command, self._champion_number, self._labels = "", 0, dict(part.labels)
        self._specs: dict[Policy, str] = {}  # a policy that is named twice plays once, under its first spec

        prefix = f"parts.{part.name}." * (part.name != DEFAULT_PART)
        self._fixed_specs = self._add_specs(f"{prefix}policies", part.policies)
        self._candidate_specs = self._add_specs(f"{prefix}grid", part.points)
        with prefix_errors(f"{prefix}tune"):
            self._tuner = Tuner(part, part.search, self._parse_policy) if part.search else None
        with prefix_errors(f"the part '{part.name}'" if prefix else ""):
            if specs := list(self._specs.values()):
                resolve_policies(specs, part.rules, part.rules.level_bonus, options["access"])
            labels = [self._labels.get(spec, spec) for spec in specs]
            labels += [part.search.label] if part.search and part.search.label is not None else []
            validate_labels(labels, len(labels))
        self.runs_user_code = any(
            map(runs_user_code, [*self._specs, *(self._tuner.policies if self._tuner else [])])
        )

    def play(self, command: str) -> None:
        """Play the part. `command` is recorded as the way to play it again."""
        part, role, self._command = self.part, SELECTION if self.part.selects else COMPARISON, command
        if self._writer:
            self.result.trials.extend(self._writer.begin_part(part, command, role))
        try:
            if self._tuner is None or self._run_search(self._tuner):
                comparison = self._play_block(list(self._specs.values()), part.seeds, role)
                if part.held_out and not comparison.failed:
                    self._evaluate_on_held_out(comparison, part.held_out)
        except KeyboardInterrupt:
            self._record_result()
            raise
        self._record_result()

    def play_pilot(self, spec: str, game_count: int, max_moves: int) -> Comparison:
        """Play the first games of a trial for their time only, without saving them."""
        options = {"max_moves": max_moves, "luck": False, "autosave": False}
        return self._compare([spec], self.part.seeds[:game_count], "pilot", options)

    def play_trial(self, spec: str, number: int) -> Comparison:
        """Play or continue the run of the trial `number`."""
        options = {"out": self._get_run_directory(TRIAL, number), "keep_games": False}
        return self._compare([spec], self.part.seeds, f"{TRIAL} {number}", options)

    def _add_specs(self, key: str, specs: list[str]) -> list[str]:
        """Validate `specs`, and return the distinct specs under which they play."""
        played_specs = []
        for spec in specs:
            with prefix_errors(f"{key}: {format_truncated(spec, 200)}"):
                played_specs.append(self._specs.setdefault(self._parse_policy(spec), spec))
        return list(dict.fromkeys(played_specs))

    def _parse_policy(self, spec: str) -> Policy:
        part = self.part
        try:
            policy = registry.policy(spec, access=self._options["access"])
        except registry.CodeAccessError:
            raise InputError("it runs external code; if you trust this study, add --allow-code") from None
        Experiment(
            (spec,), (policy,), part.rules, part.max_moves, part.seeds, luck=part.luck
        ).compute_file_digests()
        return policy

    def _run_search(self, tuner: Tuner) -> bool:
        """Run the trials, and make the best the only candidate. Return False if none is feasible."""
        tuner.run_trials(self.result.trials, self, self._record_result)
        if not (ranking := rank_trials(self.result.trials)):
            return False
        self._champion_number = ranking[0].number
        self._candidate_specs = self._add_specs("tune", [ranking[0].spec])
        if self.part.search and self.part.search.label:
            self._labels.setdefault(self._candidate_specs[0], self.part.search.label)
        self._record_result()
        return True

    def _evaluate_on_held_out(self, comparison: Comparison, seeds: range) -> None:
        part, specs = self.part, list(self._specs.values())
        candidates = {spec: comparison.games[specs.index(spec)] for spec in self._candidate_specs}
        selection = select_champion(comparison.games[0], candidates, part.gates)
        self.result = dataclasses.replace(self.result, selection=selection)
        if not selection.passed:
            return
        self._champion_number = self._champion_number or specs.index(selection.champion) + 1
        is_reused = bool(self._writer and self._writer.has_other_champion(part, self._champion_number))
        self.result = dataclasses.replace(self.result, held_out_reused=is_reused)
        self._record_result(Stage(HELD_OUT, None, []))
        finalists = list(dict.fromkeys([specs[0], *self._fixed_specs, selection.champion]))
        held_out = self._play_block(finalists, seeds, HELD_OUT)
        if part.gates != Gates() and not held_out.failed:
            champion = held_out.games[finalists.index(selection.champion)]
            self.result.qualification.extend(check_qualification(held_out.games[0], champion, part.gates))

    def _play_block(self, specs: list[str], seeds: range, role: str) -> Comparison:
        """Play a comparison, and store it in `result` even if it is interrupted."""
        labels = [self._labels.get(spec, spec) for spec in specs]
        options = {
            "labels": labels if labels != specs else (),
            "out": self._get_run_directory(role, self._champion_number),
            "keep_games": self._options["keep_games"] or self.part.held_out is not None,
        }
        try:
            comparison = self._compare(specs, seeds, role, options)
        except Interrupted as interruption:
            self._store_comparison(interruption.comparison, role)
            raise
        self._store_comparison(comparison, role)
        return comparison

    def _store_comparison(self, comparison: Comparison, role: str) -> None:
        changes: dict[str, Any] = {"held_out" if role == HELD_OUT else "comparison": comparison}
        self.result = dataclasses.replace(self.result, **changes)

    def _compare(
        self, specs: list[str], seeds: range, block_name: str, options: dict[str, Any]
    ) -> Comparison:
        part = self.part
        settings: dict[str, Any] = {"ruleset": part.rules, "max_moves": part.max_moves, "luck": part.luck}
        settings |= self._options | options
        with self._progress_factory(
            block_name if part.name == DEFAULT_PART else f"{part.name}, {block_name}"
        ) as callbacks:
            return compare(specs, games=len(seeds), seed=seeds.start, **settings, **callbacks)

    def _get_run_directory(self, role: str, number: int) -> Path | None:
        return self._writer.directory / get_run_name(self.part.name, role, number) if self._writer else None

    def _record_result(self, *upcoming: Stage) -> None:
        if self._writer:
            stages = [*self.result.list_stages(), *upcoming]
            self._writer.record_part(
                self.part, self._command, stages, self._champion_number, self.result.trials
            )


def _format_command(
    study: Study, part: Part, games: int | None, level_bonus: int | None, allow_code: bool
) -> str:
    name = Path(study.source).name
    words = ["drop7", "study", f"./{name}" if name.startswith("-") else name]
    words += [f"--part={part.name}"] * (len(study.parts) > 1)
    words += ["--games", str(games)] * (games is not None)
    words += ["--level-bonus", str(level_bonus)] * (level_bonus is not None)
    return shlex.join(words + ["--allow-code"] * allow_code)
