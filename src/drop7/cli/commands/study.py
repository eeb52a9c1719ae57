"""`drop7 study`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from drop7.cli.comparison_output import (
    Recheck,
    RetryFailed,
    Scheduler,
    Workers,
    print_rendered,
    raise_if_failed,
    show_progress,
)
from drop7.cli.output import AsJson, make_console, make_table, print_json
lazy from drop7.experiments.studies.config import SHIPPED_STUDY_DIRECTORY, list_shipped_studies, load_study
lazy from drop7.experiments.studies.results import StudyResult
lazy from drop7.experiments.studies.run import StudyInterrupted, run_study
lazy from drop7.results.store.study_index import DEFAULT_PART


def study(
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="FILE|NAME", help="A TOML file or a shipped study. Without one, they are listed."
        ),
    ] = None,
    parts: Annotated[
        list[str] | None, typer.Option("--part", metavar="NAME", help="Play only this part. May be repeated.")
    ] = None,
    games: Annotated[
        int | None, typer.Option(metavar="N", help="Play this many games in every block.")
    ] = None,
    level_bonus: Annotated[
        int | None, typer.Option(metavar="B", help="Replace the study's points for a rise.")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Save every game here, or continue the study that is here."),
    ] = None,
    retry_failed: RetryFailed = False,
    recheck: Recheck = True,
    allow_code: Annotated[
        bool, typer.Option("--allow-code", help="Let the study import Python files and start programs.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run a study: comparisons, grids and tuning, with champions reported on held-out seeds.

    Example: drop7 study rollout-grid --out runs/rollout
    """
    if source is None:
        return _list_studies(as_json)
    try:
        result = run_study(
            source,
            parts=parts or (),
            games=games,
            level_bonus=level_bonus,
            workers=workers,
            scheduler=scheduler,
            out=out,
            retry_failed=retry_failed,
            recheck=recheck,
            allow_code=allow_code,
            autosave=True,
            keep_games=False,
            progress_factory=show_progress,
            on_part_finished=lambda result: None if as_json else _print_last_part(result),
        )
    except StudyInterrupted as interruption:
        if as_json:
            print_json(interruption.result.to_json())
        comparison = interruption.result.parts[-1].list_stages()[-1].comparison
        is_saved = out or (comparison and comparison.directory)
        instruction = (
            "To continue, run the same command again"
            if is_saved
            else "With --out DIR, a study can be continued"
        )
        print(f"Interrupted. {instruction}.", file=sys.stderr)
        raise KeyboardInterrupt from None
    if as_json:
        print_json(result.to_json())
    elif result.directory:
        print(f"\nSaved in {result.directory}")
    raise_if_failed(result.failed, result.directory)


def _print_last_part(result: StudyResult) -> None:
    print_rendered(lambda width: result.render(width, len(result.parts) - 1))


def _list_studies(as_json: bool) -> None:
    studies = [
        (loaded, [part.name for part in loaded.parts]) for loaded in map(load_study, list_shipped_studies())
    ]
    if as_json:
        rows = [
            {"name": loaded.source, "title": loaded.title, "question": loaded.question, "parts": parts}
            for loaded, parts in studies
        ]
        return print_json({"studies": rows})
    table = make_table("Study", "Title", "Parts", text_columns=3)
    for loaded, parts in studies:
        table.add_row(loaded.source, loaded.title, "" if parts == [DEFAULT_PART] else ", ".join(parts))
    make_console().print(table)
    print(f"\nTheir files, to read or copy, are in {SHIPPED_STUDY_DIRECTORY}")
