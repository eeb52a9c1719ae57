"""Exports, tables, charts and tuning, on a small and a large run."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from inputs import FIRST_SEED
from timing import measure_peak_megabytes, print_heading, print_row, time_minimum

import drop7

SEARCH = """
seed = {seed}
games = 64
held_out = {{ seed = {held_out_seed}, games = 8 }}
tune = {{ policy = "one-move", trials = {trials}, keys.leaf.height_load = {{ low = -60, high = 0 }} }}
"""


def list_jobs(run):
    """Return a function for each way to write `run` as a file."""

    def bind(write, name, **options):
        return partial(write, run, run / name, overwrite=True, **options)

    return {
        "games, CSV": bind(drop7.export_games, "games.csv"),
        "games, Parquet": bind(drop7.export_games, "games.parquet"),
        "positions, `.npz`": bind(drop7.export_positions, "positions.npz"),
        "positions, Parquet": bind(drop7.export_positions, "positions.parquet"),
        "positions with `one-move`'s values, `.npz`": bind(
            drop7.export_positions, "positions.npz", values="one-move", workers=1
        ),
        "summary table, LaTeX": bind(drop7.write_report, "table.tex"),
        "one chart, SVG": bind(drop7.write_report, "cost.svg", chart="cost"),
        "HTML report": bind(drop7.write_report, "report.html"),
    }


def main(full):
    with TemporaryDirectory() as name:
        for game_count in 10, 50_000 if full else 1000:
            run = Path(name, str(game_count))
            result = drop7.compare(
                "center", "one-move", games=game_count, seed=FIRST_SEED, workers=1, out=run
            )
            position_count = sum(int(games.moves.sum()) for games in result.games)
            print_heading(
                f"{2 * game_count:,} games, {position_count:,} positions", "ms", "Peak MB of arrays"
            )
            for title, job in list_jobs(run).items():
                print_row(title, 1000 * time_minimum(job, 2), measure_peak_megabytes(job))

        print_heading("Tuning `one-move` on 64 games", "ms a trial")
        for trial_count in 10, 100 if full else 20:
            file = Path(name, "search.toml")
            file.write_text(SEARCH.format(seed=FIRST_SEED, held_out_seed=FIRST_SEED + 64, trials=trial_count))
            seconds = time_minimum(partial(drop7.run_study, file, workers=1), 1)
            print_row(f"{trial_count} trials", 1000 * seconds / trial_count)
