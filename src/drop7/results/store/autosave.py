"""Automatic saving of a long run that has no output directory."""

import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic

from drop7.errors import Drop7Error
from drop7.formats.rounds import Round
from drop7.results.games import PairedGames
from drop7.results.manifest import Manifest
from drop7.results.store.reader import MANIFEST, SavedRun, get_autosave_directory
from drop7.results.store.writer import Recheck, RunWriter

AUTOSAVE_SECONDS = 60.0


class AutosaveWriter(RunWriter):
    """Continues the latest matching autosaved run, or saves a new one once it has lasted AUTOSAVE_SECONDS.

    Until then only full games files are written, to bound the memory, and `close` deletes them. After an error
    the run goes on unsaved. A finished run is continued only if `reuses_finished_run` is set.
    """

    def __init__(
        self,
        manifest: Manifest,
        rounds: Sequence[Round],
        notify: Callable[[str], None],
        reuses_finished_run: bool,
    ) -> None:
        super().__init__(get_autosave_directory() / manifest.run_id[:12], manifest, rounds)
        self._notify, self._reuses_finished_run = notify, reuses_finished_run
        self._persist_time = monotonic() + AUTOSAVE_SECONDS
        self._is_open = self._is_persistent = self._is_disabled = False

    def get_saved_directory(self) -> Path | None:
        return self.directory if self._is_persistent and not self._is_disabled else None

    def open(self, recheck: Recheck = lambda saved: None) -> None:
        with self._disable_on_error():
            candidates = self._list_runs_with_equal_settings()
            saved = next((run for run in candidates if not self.manifest.find_mismatch(run.manifest)), None)
            if saved is None:
                for run in (run for run in candidates if not run.complete):
                    self._report_mismatch(run, self.manifest.find_mismatch(run.manifest))
            elif saved.complete and not self._reuses_finished_run:
                return
            elif mismatch := recheck(saved):
                self._report_mismatch(saved, mismatch)
            else:
                self.directory = saved.directory
                super().open()
                self._is_open = self._is_persistent = True

    def add(self, block: PairedGames) -> None:
        if not self._is_disabled:
            super().add(block)

    def flush(self) -> None:
        persists = self._is_persistent or monotonic() >= self._persist_time
        if self._is_disabled or not self._is_dirty or not (persists or self._is_segment_full()):
            return
        with self._disable_on_error():
            if not self._is_open:
                super().open()
                self._is_open = True
            super().flush()
            if persists and not self._is_persistent:
                self._is_persistent = True
                self._notify(f"Saving this run in {self.directory}")

    def record_interim_analysis(self, game_count: int) -> None:
        self.flush()
        if self.get_saved_directory():
            with self._disable_on_error():
                super().record_interim_analysis(game_count)

    def close(self) -> None:
        super().close()
        if self._is_open and not self._is_persistent:
            shutil.rmtree(self.directory, ignore_errors=True)

    def _list_runs_with_equal_settings(self) -> list[SavedRun]:
        """Return the readable autosaved runs of the same command, latest first."""
        runs = {}
        for file in get_autosave_directory().glob(f"*/{MANIFEST}"):
            with suppress(OSError, ValueError, LookupError, TypeError):
                if json.loads(file.read_bytes())["specs"] == self.manifest.specs:  # cheaper than validation
                    run = SavedRun(file.parent, for_writing=True)
                    if run.manifest.get_settings() == self.manifest.get_settings():
                        runs[run] = file.stat().st_mtime_ns
        return sorted(runs, key=runs.__getitem__, reverse=True)

    def _report_mismatch(self, run: SavedRun, mismatch: str | None) -> None:
        self._notify(f"A new run begins, and the one in {run.directory} is kept. It differs in {mismatch}")

    @contextmanager
    def _disable_on_error(self) -> Iterator[None]:
        try:
            yield
        except (Drop7Error, OSError) as error:
            self._is_disabled, self._blocks = True, []
            self._notify(f"This run goes on without being saved: {error}")
