"""Export of a saved run or study with a row for each game."""

from collections.abc import Iterator

import numpy as np

from drop7.errors import InputError
from drop7.fileio.paths import FilePath, format_path
from drop7.reporting.table_files import Categorical, DigitLists, Table, write_table
from drop7.results.games import ENDING_NAMES, GAME_FIELDS
from drop7.results.store.reader import SavedRun
from drop7.results.store.study_index import Entry, list_saved_runs

FORMAT = "drop7-games-v1"

_COLUMN_NAMES = {"seeds": "seed", "scores": "score"}
_BATCH_SIZE = 2**15  # games


def export_games(directory: FilePath, file: FilePath, overwrite: bool = False) -> int:
    """Write a row for each game, ordered by block, policy and seed, in constant memory.

    Args:
        directory: A saved run or study.
        file: The file to write. Its name ends in `.csv` or `.parquet`.
        overwrite: Whether to replace an existing file.

    Returns:
        The number of rows.

    Raises:
        InputError: A run is missing, corrupt or empty, or the file cannot be written.
    """
    return write_table(
        file, _iterate_tables(list_runs_with_games(directory)), FORMAT, (".csv", ".parquet"), overwrite
    )


def list_runs_with_games(directory: FilePath) -> list[tuple[Entry | None, SavedRun]]:
    """Return the runs of `directory` that have games. Raise InputError if there is none."""
    if not (runs := [(entry, run) for entry, run in list_saved_runs(directory)[1] if run.played]):
        raise InputError(f"{format_path(directory)} holds no games yet")
    return runs


def get_source_columns(
    entry: Entry | None, run: SavedRun, policy_index: int, has_labels: bool
) -> dict[str, str]:
    """Return the text columns that identify one policy's games."""
    manifest = run.manifest
    columns = (entry.get_keys() if entry else {}) | {"policy": manifest.policies[policy_index]}
    columns |= {"label": manifest.display_names[policy_index]} if has_labels else {}
    return columns | {"ruleset": manifest.ruleset}


def _iterate_tables(runs: list[tuple[Entry | None, SavedRun]]) -> Iterator[Table]:
    has_luck = any(run.manifest.luck for _, run in runs)
    has_labels = any(run.manifest.labels for _, run in runs)
    for entry, run in runs:
        for policy_index in range(len(run.manifest.policies)):
            text_columns = get_source_columns(entry, run, policy_index, has_labels)
            for games in run.iterate_games(policy_index, _BATCH_SIZE):
                table: Table = {
                    name: Categorical.repeat(text, len(games)) for name, text in text_columns.items()
                }
                table |= {
                    _COLUMN_NAMES.get(name, name): row
                    for name, row in zip(GAME_FIELDS, games.table, strict=True)
                }
                if run.manifest.rounds:
                    table["round"] = Categorical(table.pop("seed"), run.manifest.rounds)
                if has_luck:
                    table["luck"] = (
                        np.ma.masked_all(len(games), np.int64) if games.luck is None else games.luck
                    )
                messages = [games.failures[seed] for seed in games.seeds[games.failed].tolist()]
                table["ending"] = Categorical(games.ending, ENDING_NAMES)
                table["failure"] = Categorical(games.failed.cumsum() * games.failed, ["", *messages])
                table["columns"] = DigitLists(np.r_[0, games.moves.cumsum()], games.all_columns)
                yield table
