"""The index of a study's directory, and the checks that keep different studies apart."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from drop7.errors import InputError, format_truncated
from drop7.experiments.studies.config import Part, Study
from drop7.experiments.studies.results import Stage
from drop7.fileio.atomic import write_atomically
from drop7.fileio.json_input import read_file
from drop7.fileio.lock import lock_directory
from drop7.fileio.paths import format_path
from drop7.results.manifest import parse_manifest
from drop7.results.seeds import format_seed
from drop7.results.store.reader import MANIFEST, STUDY_INDEX, SavedRun, is_run, is_study
from drop7.results.store.study_index import (
    FORMAT,
    HELD_OUT,
    SELECTION,
    Entry,
    Index,
    Trial,
    get_run_name,
    read_index,
)
from drop7.results.stored_json import redact_home, serialize_record


class StudyWriter:
    """Maintains study.json. It keeps the entries of other parts, so parts can be played at different times."""

    def __init__(self, directory: Path, study: Study) -> None:
        self.directory, self._study = directory, study
        self._index = Index(Path(study.source).stem, study.title, study.question, redact_home(study.text), [])

    @contextmanager
    def open(self, parts: list[Part]) -> Iterator[None]:
        """Lock the directory. Raise InputError if `parts` cannot continue what it holds."""
        name = format_path(self.directory)
        if self.directory.is_file() or is_run(self.directory):
            raise InputError(f"{name} is a file or holds a run's {MANIFEST}, so use another directory")
        with lock_directory(self.directory, "study.lock", "study"):
            if is_study(self.directory):
                saved = read_index(self.directory)
                if mismatch := self._find_mismatch(saved, parts):
                    raise InputError(
                        f"{name} holds another study, so use another directory. It differs in {mismatch}"
                    )
                self._index = dataclasses.replace(self._index, entries=saved.entries)
                for part in parts:
                    self._validate_extent(part)
            yield

    def begin_part(self, part: Part, command: str, role: str) -> list[Trial]:
        """List `part` before it is played, so that a report finds it after a crash. Return its saved trials."""
        entries = [entry for entry in self._index.entries if entry.part == part.name]
        if not entries:
            self.record_part(part, command, [Stage(role, None, [])], 0, [])
        elif missing := [entry for entry in entries if not is_run(self.directory / entry.run_name)]:
            self._write_entries(
                part,
                [dataclasses.replace(entry, run_id="") if entry in missing else entry for entry in entries],
            )
        return [trial for entry in entries for trial in entry.trials]

    def record_part(
        self, part: Part, command: str, stages: list[Stage], champion: int, trials: list[Trial]
    ) -> None:
        """Replace the entries of `part` with one for each of `stages`."""
        entries = []
        for role, _, findings in stages:
            number = champion if role == HELD_OUT or part.search else 0
            run_directory = self.directory / get_run_name(part.name, role, number)
            run_id = (
                (read_file(run_directory / MANIFEST, parse_manifest).run_id or None)
                if is_run(run_directory)
                else ""
            )
            entry = Entry(part.name, role, number, part.question, str(part.gates), command, findings, run_id)
            entries.append(
                dataclasses.replace(entry, search=_describe_search(part), trials=list(trials))
                if role == SELECTION
                else entry
            )
        self._write_entries(part, entries)

    def has_other_champion(self, part: Part, champion: int) -> bool:
        """Return whether the held-out seeds of `part` have a run of any other than `champion`."""
        own_name = get_run_name(part.name, HELD_OUT, champion)
        return any(path.name != own_name for path in self.directory.glob(f"{part.name}.{HELD_OUT}-*"))

    def _write_entries(self, part: Part, entries: list[Entry]) -> None:
        order = {study_part.name: index for index, study_part in enumerate(self._study.parts)}
        entries = [entry for entry in self._index.entries if entry.part != part.name] + entries
        entries.sort(key=lambda entry: order.get(entry.part, len(order)))
        self._index = dataclasses.replace(self._index, entries=entries)
        write_atomically(self.directory / STUDY_INDEX, serialize_record(self._index, FORMAT))

    def _validate_extent(self, part: Part) -> None:
        """Reject other seeds, fewer games and fewer trials: their findings would stand beside the saved runs."""
        for entry in self._index.list_entries_with_trials():
            if entry.part != part.name:
                continue
            if part.search and len(entry.trials) > part.search.trials:
                raise InputError(
                    f"the part '{part.name}' has {len(entry.trials):,} saved trials; ask for at least as many"
                )
            seeds = part.held_out if entry.role == HELD_OUT else part.seeds
            path = self.directory / entry.run_name
            if not is_run(path) or not (saved := SavedRun(path, for_writing=True)).played:
                continue
            if not seeds or seeds.start != saved.manifest.first_seed:
                raise InputError(
                    f"{format_path(path)} holds games from the first seed {format_seed(saved.manifest.first_seed)},"
                    " which the study no longer plays there; use another directory"
                )
            if saved.played > len(seeds):
                raise InputError(
                    f"{format_path(path)} holds {saved.played:,} games of each policy, and a study cannot go back"
                    f" to {len(seeds):,}; ask for at least as many, or use another directory"
                )

    def _find_mismatch(self, saved: Index, parts: list[Part]) -> str | None:
        """Each run checks its own settings. Gates and searches are frozen here: they must not follow the scores."""
        pairs = [("the name", saved.name, self._index.name)]
        parts_by_name = {part.name: part for part in parts}
        for entry in saved.entries:
            if (part := parts_by_name.get(entry.part)) and (
                entry.trials or is_run(self.directory / entry.run_name)
            ):
                pairs.append(("the gates", entry.gates, str(part.gates)))
                if entry.role != HELD_OUT:
                    pairs.append(("the search", entry.search, _describe_search(part)))
        for name, saved_value, value in pairs:
            if saved_value != value:
                return f"{name}: {format_truncated(saved_value, 200)} there, but {format_truncated(value, 200)} now"
        return None


def _describe_search(part: Part) -> str:
    return part.search.model_dump_json(exclude={"trials", "label"}) if part.search else ""
