"""Incremental saving of a run. Every file is replaced atomically, so the directory always holds a valid run."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from time import monotonic

from drop7.errors import Drop7Error, InputError
from drop7.fileio.atomic import write_atomically
from drop7.fileio.lock import lock_directory
from drop7.fileio.paths import format_path
from drop7.formats.rounds import Round
from drop7.results.games import PairedGames, join_blocks
from drop7.results.manifest import FORMAT, Manifest, get_round_file_name
from drop7.results.store.reader import MANIFEST, SavedRun, is_run, is_study
from drop7.results.store.segments import get_segment_path, list_segment_starts, serialize_segment
from drop7.results.stored_json import serialize_record

SEGMENT_GAMES, _SEGMENT_MOVES = 2**16, 2**22  # a games file is full at either total over all policies

_FLUSH_INTERVAL_RATIO = 100  # to the duration of the last write, so that saving takes about 1% of a core
_MAX_FLUSH_INTERVAL = 5.0  # seconds

Recheck = Callable[[SavedRun], str | None]  # describes a saved game that is no longer reproduced


class SaveError(Drop7Error):
    """A run cannot be written."""


class RunWriter:
    """Holds the lock of `directory` from `open` to `close`. The last games file is rewritten until it is full."""

    def __init__(self, directory: Path, manifest: Manifest, rounds: Sequence[Round]) -> None:
        self.directory, self.manifest, self._rounds = directory, manifest, rounds
        self.saved: SavedRun | None = None  # the run that is being continued
        self._exit_stack = ExitStack()
        self._blocks: list[PairedGames] = []  # of the last games file
        self._segment_start = self._game_count = self._move_count = 0
        self._next_flush_time, self._is_dirty = 0.0, False

    def get_saved_directory(self) -> Path | None:
        """Return the directory that holds the run after `close`, if any."""
        return self.directory

    def open(self, recheck: Recheck = lambda saved: None) -> None:
        """Lock the directory, and begin a run or continue the one that is there."""
        self._lock_directory()
        if saved := self.find_continuable_run(recheck):
            self._continue_run(saved)
        self._write_manifest()
        for index, scripted_round in enumerate(self._rounds):
            self._write_file(self.directory / get_round_file_name(index), scripted_round.to_json().encode())

    def find_continuable_run(self, recheck: Recheck = lambda saved: None) -> SavedRun | None:
        """Return the run in the directory, without writing. Raise InputError if it has games of another run."""
        if not is_run(self.directory):
            return None
        saved, name = SavedRun(self.directory, for_writing=True), format_path(self.directory)
        if not (mismatch := self.manifest.find_mismatch(saved.manifest) or recheck(saved)):
            return saved
        if not saved.played:
            return None
        if self.manifest.get_settings() != saved.manifest.get_settings():
            raise InputError(f"{name} holds another run, so use another directory. It differs in {mismatch}")
        raise InputError(
            f"{name} was played with other code or files. It differs in {mismatch}\n"
            "Its games are kept, for drop7 report, export and extract. To play new ones, use another directory"
        )

    def add(self, block: PairedGames) -> None:
        """Append games, and flush if that is due."""
        self._buffer_block(block)
        self._is_dirty = True
        if self._is_segment_full() or monotonic() >= self._next_flush_time:
            self.flush()

    def replace_segment(self, start: int, block: PairedGames) -> None:
        """Replace all games of the file that begins at the index `start`."""
        self._write_segment(start, block)
        if start == self._segment_start:
            self._blocks = [block]

    def flush(self) -> None:
        """Write the buffered games."""
        if not self._is_dirty:
            return
        start_time, self._blocks = monotonic(), [join_blocks(self._blocks)]
        self._write_segment(self._segment_start, self._blocks[0])
        interval = min(_FLUSH_INTERVAL_RATIO * (monotonic() - start_time), _MAX_FLUSH_INTERVAL)
        self._is_dirty, self._next_flush_time = False, monotonic() + interval
        self._advance_if_full()

    def record_interim_analysis(self, game_count: int) -> None:
        """Record that a verdict is shown after `game_count` games, so that later ones use the confidence sequence.

        An analysis of fewer games cannot bias a verdict that was already shown, and is not recorded.
        """
        self.flush()
        if game_count > max(self.manifest.looks, default=0):
            self.manifest = dataclasses.replace(self.manifest, looks=[*self.manifest.looks, game_count])
            self._write_manifest()

    def close(self) -> None:
        """Flush, and release the lock."""
        with self._exit_stack:
            self.flush()

    def _lock_directory(self) -> None:
        directory, name = self.directory, format_path(self.directory)
        with self._translate_os_errors():
            if directory.exists() and not directory.is_dir():
                raise InputError(f"{name} is a file, but a run is saved in a directory")
            if is_study(directory):
                raise InputError(f"{name} holds a study, so use another directory")
            self._exit_stack.enter_context(lock_directory(directory, "run.lock", "run"))
        has_run_files = list_segment_starts(directory) or (directory / get_round_file_name(0)).exists()
        if has_run_files and not is_run(directory):
            raise InputError(
                f"{name} holds a run's files but no {MANIFEST}; restore it, or use another directory"
            )

    def _continue_run(self, saved: SavedRun) -> None:
        self.saved, requested, stored = saved, self.manifest, saved.manifest
        extent = requested if requested.games >= saved.played else stored  # a smaller request only reads
        self.manifest = dataclasses.replace(
            stored,
            games=extent.games,
            until_decided=extent.until_decided,
            sequential=stored.sequential or requested.sequential,
            labels=requested.labels or stored.labels,
            run_id=stored.run_id or requested.run_id,
        )
        if saved.segment_starts:
            self._segment_start = saved.segment_starts[-1]
            self._buffer_block(next(saved.blocks(self._segment_start)))
            self._advance_if_full()

    def _buffer_block(self, block: PairedGames) -> None:
        self._blocks.append(block)
        self._game_count += len(block[0])
        self._move_count += sum(len(games.all_columns) for games in block)

    def _is_segment_full(self) -> bool:
        return (
            self._game_count * len(self.manifest.policies) >= SEGMENT_GAMES
            or self._move_count >= _SEGMENT_MOVES
        )

    def _advance_if_full(self) -> None:
        if self._is_segment_full():
            self._segment_start += self._game_count
            self._blocks, self._game_count, self._move_count = [], 0, 0

    def _write_segment(self, start: int, block: PairedGames) -> None:
        self._write_file(
            get_segment_path(self.directory, start), serialize_segment(block, self.manifest.run_id)
        )

    def _write_manifest(self) -> None:
        self._write_file(self.directory / MANIFEST, serialize_record(self.manifest, FORMAT))

    def _write_file(self, file: Path, content: bytes) -> None:
        with self._translate_os_errors():
            write_atomically(file, content)

    @contextmanager
    def _translate_os_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._is_dirty = False
            raise SaveError(
                f"cannot save the run in {format_path(self.directory)}: {error.strerror or error}."
                " The same command continues from whatever was saved"
            ) from None
