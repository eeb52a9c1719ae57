"""Read access to a study's directory: a saved run for each block of seeds, and an index of their roles."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from drop7.errors import InputError, format_truncated
from drop7.fileio.json_input import read_file
from drop7.fileio.paths import FilePath, expand_user_path, format_path
from drop7.results.store.reader import STUDY_INDEX, SavedRun, is_run, is_study
from drop7.results.stored_json import parse_record

FORMAT = "drop7-study-run-v1"
DEFAULT_PART = "main"  # the name of the only part of a file without `parts`
PART_NAME = re.compile(r"[\w-]{1,64}")  # also a directory name

COMPARISON, TRIAL, SELECTION, HELD_OUT = "comparison", "trial", "selection", "held-out"
ROLE_WARNINGS = {
    COMPARISON: "",
    TRIAL: "Used for selection: this is one trial of a search, so its score is no result.",
    SELECTION: "Used for selection: the highest of these scores is biased upwards, so it is no result.",
    HELD_OUT: "Held-out seeds, which had no part in the selection: this is the champion's result.",
}
# Values of `Trial.status`.
UNFINISHED, FEASIBLE, TOO_SLOW, FAILED, INVALID = "unfinished", "feasible", "too slow", "failed", "invalid"


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One point that a search has tried."""

    number: int  # from 1
    spec: str
    settings: dict[str, bool | int | float | str]  # the values of the tuned keys
    status: str
    mean_score: float | None = None  # None unless all games were played
    ms_per_decision: float | None = None
    failed: int = 0  # games
    run_id: str = ""  # empty if it has no saved run


@dataclass(frozen=True)
class Entry:
    """One block of seeds. Field names are stored keys; those with defaults are absent in older studies."""

    part: str
    role: str
    champion: int  # from 1: its index in a grid's run, or its trial's number; 0 if the block depends on none
    question: str
    gates: str
    command: str  # plays this part again
    findings: list[str]
    run_id: str | None = None  # empty until the run has begun
    search: str = ""  # the definition of a search, which cannot change
    trials: list[Trial] = field(default_factory=list)

    @property
    def run_name(self) -> str:
        """The subdirectory of this block's run."""
        return get_run_name(self.part, self.role, self.champion)

    def get_keys(self) -> dict[str, str]:
        """Return the columns that identify this block in a table."""
        return {"part": self.part, "block": self.role}


@dataclass(frozen=True)
class Index:
    """The content of study.json."""

    name: str
    title: str
    question: str
    text: str  # of the study file
    entries: list[Entry]

    def list_entries_with_trials(self) -> list[Entry]:
        """Return the entries, each after one for every trial of it that has a saved run."""
        entries = []
        for entry in self.entries:
            for trial in (trial for trial in entry.trials if trial.run_id):
                entries.append(
                    Entry(entry.part, TRIAL, trial.number, "", "", entry.command, [], trial.run_id)
                )
            entries.append(entry)
        return entries


def rank_trials(trials: list[Trial]) -> list[Trial]:
    """Return the first feasible trial of each spec, by decreasing score. Ties go to the earlier trial."""
    distinct = {trial.spec: trial for trial in reversed(trials) if trial.status == FEASIBLE}
    return sorted(distinct.values(), key=lambda trial: (-(trial.mean_score or 0), trial.number))


def get_run_name(part: str, role: str, champion: int) -> str:
    """Return the subdirectory of a block. Each champion has its own, since extending a study can change it."""
    return f"{part}.{role}-{champion}" if champion else part


def read_index(directory: Path) -> Index:
    """Return the validated index of the study in `directory`."""
    return read_file(directory / STUDY_INDEX, _parse_index)


def list_saved_runs(directory: FilePath) -> tuple[Index | None, list[tuple[Entry | None, SavedRun]]]:
    """Return a study's index with the runs that it has begun, or no index and the run in `directory`.

    Raises:
        InputError: If a run that the study has begun is missing, incomplete on disk, or replaced by another.
    """
    path = expand_user_path(directory)
    if not is_study(path):
        return None, [(None, SavedRun(path))]
    index, runs = read_index(path), list[tuple[Entry | None, SavedRun]]()
    for entry in index.list_entries_with_trials():
        run_directory = path / entry.run_name
        if entry.run_id == "" and not (is_run(run_directory) or any(run_directory.glob("games-*"))):
            continue
        try:
            run = SavedRun(run_directory)
            if entry.run_id and entry.run_id != run.manifest.run_id:
                raise InputError(f"{format_path(run_directory)} holds another run")
        except InputError as error:
            raise InputError(f"the study's part '{entry.part}' is missing or corrupt: {error}") from None
        runs.append((entry, run))
    return index, runs


def describe_unfinished_runs(directory: FilePath) -> list[str]:
    """Return a sentence for each run of `directory` that is unfinished or has not begun."""
    index, runs = list_saved_runs(directory)
    sentences = [
        f"The run {format_path(run.directory)} is unfinished: {run.played:,} of {run.manifest.games:,} games."
        for _, run in runs
        if not run.complete
    ]
    begun_names = {run.directory.name for _, run in runs}
    pending = [entry for entry in index.entries if entry.run_name not in begun_names] if index else []
    return sentences + [
        f"The {entry.role} block of the part '{entry.part}' has no games." for entry in pending
    ]


def get_study_warning(run_directory: Path) -> str | None:
    """Return the warning for the role of `run_directory` in the study that contains it, if there is one."""
    path = run_directory.resolve()
    if is_run(path) and is_study(path.parent):
        with suppress(InputError):
            for entry in read_index(path.parent).list_entries_with_trials():
                if entry.run_name == path.name:
                    return ROLE_WARNINGS[entry.role] or None
    return None


def _parse_index(content: bytes) -> Index:
    index = parse_record(content, Index, FORMAT)
    for entry in index.entries:
        if not PART_NAME.fullmatch(entry.part) or entry.role not in ROLE_WARNINGS:
            raise InputError(
                f"an entry cannot have the part {format_truncated(entry.part)}"
                f" and the role {format_truncated(entry.role)}"
            )
    return index
