"""Export of saved games with a row for each move. It runs a policy only to compute column values on request."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from drop7 import registry
from drop7.engine.bitboard import SIZE
from drop7.errors import InputError, format_truncated, make_unknown_name_error
from drop7.experiments.experiment import Experiment
from drop7.fileio.paths import FilePath
from drop7.game.position_batch import PositionBatch
from drop7.planners.base import Policy
from drop7.reporting.export import get_source_columns, list_runs_with_games
from drop7.reporting.table_files import Categorical, Table, write_table
from drop7.results.games import ENDING_NAMES, Games
from drop7.results.store.reader import SavedRun
from drop7.runners.replay import replay_positions
from drop7.runtime.cancellation import CancelFlag
from drop7.runtime.job import Job
from drop7.runtime.thread_pool import DaemonPool, resolve_worker_count
from drop7.specs import Access

FORMAT = "drop7-positions-v1"

_READ_CHUNK_SIZE = 4096  # games
_BATCH_SIZE = 2**17  # rows, rounded to entire games
_VALUE_TASK_SIZE = 1024  # positions


def export_positions(
    directory: FilePath,
    file: FilePath,
    *,
    policy: str | None = None,
    values: Any = False,
    allow_code: bool = False,
    workers: int | None = None,
    overwrite: bool = False,
) -> int:
    """Write a row for each move of a saved run or study, in constant memory.

    Args:
        directory: The run or study.
        file: The file to write. Its name ends in `.parquet` or `.npz`.
        policy: The spec or label of the only policy to export. The default is all.
        values: True adds each column's value by the policy that played. A spec or policy adds its values.
        allow_code: Whether `values=True` may import code and start programs that the run names.
        workers: The number of threads that compute values. The default is all cores.
        overwrite: Whether to replace an existing file.

    Returns:
        The number of rows.

    Raises:
        InputError: The run cannot be read, the file cannot be written, or the policy that played has changed.
    """
    runs = list_runs_with_games(directory)
    has_labels = any(run.manifest.labels for _, run in runs)
    sources = []
    for entry, run in runs:
        for index, spec in enumerate(run.manifest.specs):
            if policy in (None, spec, run.manifest.policies[index], run.manifest.display_names[index]):
                value_policy = _resolve_value_policy(run, index, values, allow_code)
                sources.append(
                    _Source(get_source_columns(entry, run, index, has_labels), run, index, value_policy)
                )
    if not sources:
        names = dict.fromkeys(name for _, run in runs for name in run.manifest.display_names)
        raise make_unknown_name_error("policy of this run", str(policy), filter(str.isprintable, names))
    with closing(_ValuePool(resolve_worker_count(workers))) as pool:
        tables = (table for source in sources for table in source.iterate_tables(pool))
        return write_table(file, tables, FORMAT, (".parquet", ".npz"), overwrite)


class _ValuePool:
    """Threads that compute column values."""

    def __init__(self, worker_count: int) -> None:
        self._worker_count, self._cancel, self._job = worker_count, CancelFlag(), Job(worker_count)
        self._threads = DaemonPool(worker_count, self._job.adopt_thread)

    def compute_values(self, policy: Policy, positions: PositionBatch) -> np.ndarray:
        """Return float32 [position, column], with NaN where a column has no value."""
        policy.decide_batch(positions[:0])  # compiles on this thread, where Ctrl-C is safe
        size = min(_VALUE_TASK_SIZE, 1 + len(positions) // (4 * self._worker_count))
        futures = [
            self._threads.submit(policy.decide_batch, positions[start : start + size], self._cancel)
            for start in range(0, len(positions), size)
        ]
        return np.concatenate(
            [np.empty((0, SIZE)), *(future.result().values for future in futures)], dtype=np.float32
        )

    def close(self) -> None:
        self._cancel.set()
        self._threads.close()
        self._job.close()


@dataclass(frozen=True)
class _Source:
    """One policy of one run."""

    text_columns: dict[str, str]
    run: SavedRun
    policy_index: int
    value_policy: Policy | None

    def iterate_tables(self, pool: _ValuePool) -> Iterator[Table]:
        for games in self.run.iterate_games(self.policy_index, _READ_CHUNK_SIZE):
            starts = np.flatnonzero(np.diff(games.moves.cumsum() // _BATCH_SIZE, prepend=-1)).tolist()
            for start, stop in zip(starts, [*starts[1:], len(games)], strict=True):
                yield self._build_table(games.get_slice(start, stop), pool)

    def _build_table(self, games: Games, pool: _ValuePool) -> Table:
        positions, points = replay_positions(games, self.run.rounds)
        game_indices = np.repeat(np.arange(len(games)), games.moves)
        moves = np.arange(len(points)) - (games.moves.cumsum() - games.moves)[game_indices]
        seeds = games.seeds[game_indices]
        table: Table = {
            name: Categorical.repeat(text, len(points)) for name, text in self.text_columns.items()
        }
        table |= (
            {"round": Categorical(seeds, self.run.manifest.rounds)} if self.run.rounds else {"seed": seeds}
        )
        table |= {
            "move": moves.astype(np.int32),
            "board": positions.boards,
            "next": positions.next.astype(np.uint8),
            "rise": positions.rise.astype(np.uint8),
            "level": (np.ones_like(moves) if positions.level is None else positions.level).astype(np.int32),
            "column": games.all_columns,
            "points": points,
            "remaining_score": games.scores.cumsum()[game_indices] - points.cumsum() + points,
            "remaining_moves": (games.moves[game_indices] - moves).astype(np.int32),
            "ending": Categorical(games.ending[game_indices], ENDING_NAMES),
        }
        if self.value_policy:
            table["values"] = pool.compute_values(self.value_policy, positions)
        return table


def _resolve_value_policy(run: SavedRun, policy_index: int, values: Any, allow_code: bool) -> Policy | None:
    if values is None or values is False:
        return None
    policy = _restore_policy(run, policy_index, allow_code) if values is True else registry.policy(values)
    policy.check_ruleset(run.manifest.rules)
    return policy.for_analysis()


def _restore_policy(run: SavedRun, policy_index: int, allow_code: bool) -> Policy:
    """Return the policy that played, unless it is untrusted or has changed since."""
    manifest = run.manifest
    spec = manifest.specs[policy_index]
    try:
        policy = registry.policy(spec, access=Access.CODE if allow_code else Access.FILES)
    except registry.CodeAccessError:
        raise InputError(
            f"the values of {format_truncated(spec, 200)} need its code; if you trust this run, add --allow-code"
        ) from None
    experiment = Experiment((spec,), (policy,), manifest.rules, manifest.max_moves, manifest.seeds)
    saved_digests = {
        digest for name, digest in manifest.files.items() if f"(policy {policy_index + 1})" in name
    }
    has_same_files = set(experiment.compute_file_digests().values()) == saved_digests
    has_same_files &= str(policy_index + 1) not in manifest.classes  # a spec cannot name a subclass
    revisions = experiment.list_revisions().items()
    if not has_same_files or any(manifest.revisions.get(name, 1) != revision for name, revision in revisions):
        raise InputError(
            f"{format_truncated(spec, 200)} has changed since it played;"
            " for its present values, name it in --values-from"
        )
    return policy
