"""Read access to a saved run. No policy is parsed, so no code is imported, started or loaded."""

import bisect
import dataclasses
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from platformdirs import user_data_path

from drop7.errors import InputError, make_unknown_name_error
from drop7.fileio.json_input import read_file
from drop7.fileio.paths import FilePath, expand_user_path, format_path
from drop7.formats.rounds import Round, load_round
from drop7.game.game import Game
from drop7.results.accumulator import DEFAULT_GAIN, ComparisonAccumulator
from drop7.results.comparison import Comparison
from drop7.results.games import Games, PairedGames, join_blocks, replay_game, slice_block
from drop7.results.manifest import get_round_file_name, parse_manifest
from drop7.results.store.segments import (
    get_segment_path,
    list_segment_starts,
    make_segment_error,
    read_segment,
)
from drop7.specs import make_integer_parameter

MANIFEST, STUDY_INDEX = "manifest.json", "study.json"


def get_autosave_directory() -> Path:
    """Return the directory under which long runs without `out` are saved."""
    return user_data_path("drop7-lab") / "runs"


def is_run(directory: Path) -> bool:
    """Return whether `directory` holds a run's manifest."""
    return (directory / MANIFEST).is_file()


def is_study(directory: Path) -> bool:
    """Return whether `directory` holds a study's index."""
    return (directory / STUDY_INDEX).is_file()


def open_run(directory: FilePath) -> SavedRun:
    """Open a saved run for reading. This executes nothing that the run names.

    Args:
        directory: The run's directory, as given to `--out`.

    Raises:
        InputError: If it holds no run, or a file is missing, corrupt or from another run.
    """
    return SavedRun(expand_user_path(directory))


class SavedRun:
    """A snapshot of a run, which may still be in progress. A `policy` argument is an index, a spec or a label.

    Attributes:
        manifest: The run's settings.
        played: The number of saved games of each policy.
    """

    def __init__(self, directory: Path, *, for_writing: bool = False) -> None:
        """Open `directory`. Only with `for_writing` may games that the run has reported be missing at its end."""
        if not is_run(directory):
            reason = f"it has no {MANIFEST}" if directory.is_dir() else "there is no such directory"
            if is_study(directory):
                reason = "it is a study, whose runs are its subdirectories"
            raise InputError(f"{format_path(directory)} is not a saved run: {reason}")
        self.directory, self.manifest = directory, read_file(directory / MANIFEST, parse_manifest)
        self.segment_starts, self.played = list_segment_starts(directory), 0
        for start in self.segment_starts[-1:]:
            self.played = start + len(read_segment(directory, start, self.manifest, [0])[0])
        if self.played and self.segment_starts[0]:
            raise make_segment_error(get_segment_path(directory, 0), "is missing")
        if self.played < (reported := max(self.manifest.looks, default=0)) and not for_writing:
            raise InputError(
                f"{format_path(directory)} has {self.played:,} of its {reported:,} games: a games"
                " file is missing. Restore it, or rerun the run's command, which replays those games"
            )

    def __repr__(self) -> str:
        return f"<saved run of {', '.join(self.manifest.policies)}: {self.played:,} games each>"

    @property
    def complete(self) -> bool:
        """Whether the run is finished."""
        return self.manifest.is_complete(self.played)

    @property
    def command(self) -> str:
        """The command that plays this run again. It names no host and no home directory."""
        return self.manifest.format_command(self.played)

    @cached_property
    def rounds(self) -> list[Round]:
        """The scripted rounds; empty for seeded games."""
        names = map(get_round_file_name, range(len(self.manifest.rounds)))
        return [load_round(self.directory / name) for name in names]

    def blocks(
        self, start: int = 0, stop: int | None = None, policy_indices: Sequence[int] | None = None
    ) -> Iterator[PairedGames]:
        """Yield the games at indices `start` to `stop`, a few megabytes at a time, as a `Games` for each policy.

        Raises:
            InputError: If a games file is missing, corrupt or from another run.
        """
        stop, starts = self.played if stop is None else min(stop, self.played), self.segment_starts
        policy_indices = policy_indices or range(len(self.manifest.policies))
        for index in range(max(bisect.bisect_right(starts, start) - 1, 0), len(starts)):
            if max(first := starts[index], start) >= stop:
                return
            block = read_segment(self.directory, first, self.manifest, policy_indices)
            end = first + len(block[0])
            next_start = starts[index + 1] if index + 1 < len(starts) else end
            if end < min(next_start, stop):
                raise make_segment_error(get_segment_path(self.directory, end), "is missing")
            if end > next_start:
                raise make_segment_error(
                    get_segment_path(self.directory, next_start), "belongs to another run"
                )
            yield slice_block(block, max(start - first, 0), stop - first)

    def iterate_games(self, policy_index: int, chunk_size: int) -> Iterator[Games]:
        """Yield one policy's games in chunks of `chunk_size`, however the files divide them."""
        pending: list[Games] = []
        for (games,) in self.blocks(policy_indices=[policy_index]):
            games = Games.join([*pending, games])
            end = len(games) - len(games) % chunk_size
            yield from (games.get_slice(start, start + chunk_size) for start in range(0, end, chunk_size))
            pending = [games.get_slice(end, len(games))]
        yield from filter(len, pending)

    def games(self, policy: int | str = 0) -> Games:
        """Return all games of `policy`."""
        blocks = self.blocks(0, self.require_games(), [self.get_policy_index(policy)])
        return Games.join([games for (games,) in blocks])

    def game(self, policy: int | str, index: int) -> Game:
        """Return the game of `policy` with the seed `manifest.first_seed + index`, with its history."""
        games = self._read_game(policy, index)
        game = replay_game(games, 0, self.rounds)
        if game.score != games.scores[0]:
            raise InputError(f"the saved score is {games.scores[0]:,}, but the columns give {game.score:,}")
        return game

    def get_stop_reason(self, policy: int | str, index: int) -> str | None:
        """Return a sentence that says why the game at `index` stops, or None if it is over."""
        games = self._read_game(policy, index)
        if games.failures:
            return f"The policy failed: {games.failures[int(games.seeds[0])]}"
        return (
            f"The game was still alive at the cap of {games.moves[0]:,} moves." if games.censored[0] else None
        )

    def comparison(self, gain: float | str = DEFAULT_GAIN, keep_games: bool = False) -> Comparison:
        """Return the statistics that `compare` gave. The arguments are those of `compare`."""
        accumulator, kept_blocks = ComparisonAccumulator(len(self.manifest.policies)), []
        for block in self.blocks():
            accumulator.add(block)
            kept_blocks += [block] * keep_games
        comparison = accumulator.build_comparison(self.manifest, gain)
        return dataclasses.replace(comparison, games=join_blocks(kept_blocks), directory=self.directory)

    def get_policy_index(self, policy: int | str) -> int:
        """Return the index of `policy`, or raise InputError."""
        manifest = self.manifest
        if not isinstance(policy, str):
            return make_integer_parameter(0, len(manifest.policies) - 1).check("the policy's index", policy)
        for names in manifest.labels, manifest.policies, manifest.specs:
            if policy in names:
                return names.index(policy)
        known_names = filter(str.isprintable, manifest.labels + manifest.policies)
        raise make_unknown_name_error("policy of this run", policy, known_names)

    def require_games(self) -> int:
        """Return `played`, or raise InputError if it is 0."""
        if not self.played:
            raise InputError(f"{format_path(self.directory)} holds no games yet")
        return self.played

    def _read_game(self, policy: int | str, index: int) -> Games:
        policy_index = self.get_policy_index(policy)
        index = make_integer_parameter(0, self.require_games() - 1).check("the game's index", index)
        return next(self.blocks(index, index + 1, [policy_index]))[0]
