"""`drop7 report` and `drop7 export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from drop7.cli.comparison_output import Labels, Workers
from drop7.cli.output import AsJson, print_json
from drop7.errors import InputError
lazy from drop7.experiments.position_export import export_positions
lazy from drop7.reporting.export import export_games
lazy from drop7.reporting.report import write_report
lazy from drop7.results.store.study_index import describe_unfinished_runs

SavedDirectory = Annotated[Path, typer.Argument(metavar="DIR", help="A saved run or study.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")]


def report(
    directory: SavedDirectory,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A page (.html), a summary table (.md, .tex, .csv) or charts (.svg, .pdf). Default: DIR/report.html.",
        ),
    ] = None,
    chart: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="differences, scores, survival or cost. A PDF has all by default."),
    ] = None,
    labels: Labels = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Write a saved run or study as an HTML page, or as a table or chart for a paper.

    Example: drop7 report my-run --out cost.pdf --chart cost
    """
    file = write_report(directory, out, chart=chart, labels=labels or (), overwrite=overwrite)
    _print_result(directory, file, {}, as_json)


def export(
    directory: SavedDirectory,
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", help="Games go to .csv or .parquet, and positions to .parquet or .npz."
        ),
    ],
    positions: Annotated[
        bool, typer.Option("--positions", help="Write a row for each move, not for each game.")
    ] = False,
    policy: Annotated[
        str | None, typer.Option(help="Export only the positions of this spec or label.")
    ] = None,
    values: Annotated[
        bool, typer.Option("--values", help="Add the value of each column, by the policy that played.")
    ] = False,
    values_from: Annotated[
        str | None, typer.Option(metavar="POLICY", help="Add the value of each column, by this policy.")
    ] = None,
    allow_code: Annotated[
        bool,
        typer.Option(
            "--allow-code", help="Let --values import Python files and start programs that the run names."
        ),
    ] = False,
    workers: Workers = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Write the games or positions of a saved run or study as a table.

    Example: drop7 export my-run positions.npz --positions --values
    """
    if positions:
        row_count = export_positions(
            directory,
            file,
            policy=policy,
            values=values_from or values,
            allow_code=allow_code,
            workers=workers,
            overwrite=overwrite,
        )
        counts = {"positions": row_count}
    elif values or (policy, values_from) != (None, None):
        raise InputError("--policy, --values and --values-from need --positions")
    else:
        counts = {"games": export_games(directory, file, overwrite)}
    _print_result(directory, file, counts, as_json)


def _print_result(directory: Path, file: Path, counts: dict[str, int], as_json: bool) -> None:
    for warning in (warnings := describe_unfinished_runs(directory)):
        print(warning, file=sys.stderr)
    if as_json:
        print_json({"file": str(file), **counts, "warnings": warnings})
    else:
        totals = "".join(
            f": {count:,} {name[:-1] if count == 1 else name}." for name, count in counts.items()
        )
        print(f"Wrote {file}{totals}")
