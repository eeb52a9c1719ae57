"""Options, progress and output shared by the commands that compare policies."""

import shlex
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import Annotated, Any

import typer
lazy from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from drop7.cli.output import make_console, print_json
from drop7.errors import Drop7Error
lazy from drop7.experiments.compare import Interrupted, compare
lazy from drop7.results.comparison import Comparison
lazy from drop7.results.formatting import DEFAULT_WIDTH, UNLIMITED_WIDTH, render_summary
lazy from drop7.results.seeds import FRESH

Workers = Annotated[
    int | None, typer.Option(metavar="K", help="Threads; all cores by default. Results do not depend on it.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Play on the workers of this Dask scheduler.")
]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Save every game here, or continue the run that is here.")
]
RetryFailed = Annotated[bool, typer.Option("--retry-failed", help="Play a saved run's failed games again.")]
Recheck = Annotated[
    bool,
    typer.Option(help="Continue a saved run only if the policies reproduce a sample of its games."),
]
Labels = Annotated[
    list[str] | None,
    typer.Option(
        "--label", metavar="NAME", help="A name for tables and charts; give one for each policy, in order."
    ),
]
Details = Annotated[bool, typer.Option("--details", help="Also show reveals, chains, work and depth.")]

_LOG_INTERVAL = 30  # seconds between progress lines when standard error is not a terminal


def run_and_show(
    policies: list[str],
    details: bool,
    as_json: bool,
    show: Callable[[Comparison, bool, bool], None] | None = None,
    **options: Any,
) -> None:
    """Call `compare` with `options` under a progress bar, and print the result with `show`, even after Ctrl-C."""
    show = show or show_comparison
    try:
        with show_progress() as callbacks:
            options = {"autosave": True, "keep_games": False} | options | callbacks
            comparison = compare(policies, **options)
    except Interrupted as interruption:
        comparison = interruption.comparison
        show(comparison, details, as_json)
        if comparison.directory:
            is_fresh = options.get("seed") == FRESH and not options["out"]
            instruction = f"with --out {shlex.quote(str(comparison.directory))}" if is_fresh else "again"
            print(f"Interrupted. To continue, run the same command {instruction}.", file=sys.stderr)
        else:
            print("Interrupted. With --out DIR, a run can be continued.", file=sys.stderr)
        raise KeyboardInterrupt from None
    show(comparison, details, as_json)
    raise_if_failed(comparison.failed, comparison.directory)


def raise_if_failed(failed: int, directory: Path | None) -> None:
    """Raise the error that gives status 1 if any game `failed`."""
    if failed:
        retry = "; add --retry-failed to play them again" if directory else ""
        raise Drop7Error(f"a policy failed in {failed:,} of the games{retry}")


def show_comparison(comparison: Comparison, details: bool, as_json: bool) -> None:
    """Print `comparison` as JSON or as tables."""
    if as_json:
        print_json(comparison.to_json())
        return
    print_rendered(lambda width: render_summary(comparison, width, details))
    if comparison.directory:
        print(f"\nSaved in {comparison.directory}")


def print_rendered(render: Callable[[int], Iterable[Any]]) -> None:
    """Print the Rich renderables that `render` yields for the terminal's width."""
    console = make_console()
    width, console.width = console.width if console.is_terminal else DEFAULT_WIDTH, UNLIMITED_WIDTH
    for renderable in render(width):
        console.print(renderable)


@contextmanager
def show_progress(label: str = "Playing") -> Iterator[dict[str, Any]]:
    """Yield the `progress` and `notify` arguments of `compare`. Both write to standard error."""
    console = make_console(stderr=True)
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.completed:,} of {task.total:,} games"),
        TimeElapsedColumn(),
        TextColumn("elapsed,"),
        TimeRemainingColumn(),
        TextColumn("left"),
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        speed_estimate_period=3600,
    )
    task, last_log_time = bar.add_task(label, total=0), monotonic()

    def progress(played: int, games: int, from_disk: bool) -> None:
        nonlocal last_log_time
        if from_disk:  # saved games must not count towards the speed
            bar.reset(task, completed=played, total=games)
        bar.update(task, completed=played)
        if console.is_terminal:
            bar.start()  # not sooner: a signal that ends a compilation would leave the cursor hidden
        elif monotonic() > last_log_time + _LOG_INTERVAL and (
            remaining_seconds := bar.tasks[0].time_remaining
        ):
            last_log_time = monotonic()
            console.print(
                f"{label}: {played:,} of {games:,} games, about {remaining_seconds / 60:,.1f} minutes left"
            )

    try:
        yield {"progress": progress, "notify": lambda message: console.print(message, soft_wrap=True)}
    finally:
        if console.is_terminal:
            bar.stop()
