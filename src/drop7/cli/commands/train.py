"""`drop7 train`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
lazy from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from drop7.cli.output import AsJson, make_console, print_json
lazy from drop7.specs import format_value
lazy from drop7.training import run
lazy from drop7.training.checkpoint import CurvePoint


def train(
    out: Annotated[Path, typer.Option(help="The run's directory.")] = Path("drop7-training"),
    minutes: Annotated[
        float | None, typer.Option(help="The whole run's budget in time. With no budget, 10.")
    ] = None,
    positions: Annotated[
        int | None, typer.Option(help="The whole run's budget in positions of self-play.")
    ] = None,
    ruleset: Annotated[
        list[str] | None,
        typer.Option(
            help="The ruleset to train for; by default that of --start, or else hardcore."
            " Repeat it for up to four, of which the first gets 80% of the positions."
        ),
    ] = None,
    seed: Annotated[
        str, typer.Option(help="Seeds the initial weights and all randomness in self-play.")
    ] = "1",
    rollout_targets: Annotated[
        int, typer.Option(help="Learn from rollout returns over this many moves; 0 for none.")
    ] = 0,
    start: Annotated[
        str | None,
        typer.Option(help="Start from a weights file, or from 'shipped', not from random weights."),
    ] = None,
    discount: Annotated[
        float | None,
        typer.Option(help="The discount factor per move. By default that of --start, or else 0.99."),
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(help="Threads; all cores by default. With 1 and --positions, a run repeats exactly."),
    ] = None,
    checkpoint_seconds: Annotated[float, typer.Option(help="The time between checkpoints.")] = 60,
    as_json: AsJson = False,
) -> None:
    """Train the network by self-play.

    The same command resumes an interrupted run, and a larger budget continues a finished one.

    Example: drop7 train --minutes 10 --out my-network
    """
    stderr, printed_count = make_console(stderr=True), 0
    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with Progress(*columns, console=stderr, transient=True, disable=not stderr.is_terminal) as progress:
        task = progress.add_task("Starting", total=1)

        def report_progress(fraction: float, curve: list[CurvePoint]) -> None:
            nonlocal printed_count
            progress.update(
                task, completed=fraction, description="Training" if fraction < 1 else "Calibrating"
            )
            for point in curve[printed_count:]:
                stderr.print(_format_point(point))
            printed_count = len(curve)

        result = run.train(
            out,
            minutes=minutes,
            positions=positions,
            ruleset=ruleset or None,
            seed=seed,
            rollout_targets=rollout_targets,
            start=start,
            discount=discount,
            workers=workers,
            checkpoint_seconds=checkpoint_seconds,
            progress=report_progress,
        )

    weights = str(result.weights)
    if as_json:
        print_json({"weights": weights, "curve": [asdict(point) for point in result.curve]})
    else:
        print(_format_point(result.curve[-1]))
        print(f"The weights, the learning curve and the calibration plot are in {result.weights.parent}.")
        print(f"To play with them: fast:weights={format_value(weights)}, or the same key on best")


def _format_point(point: CurvePoint) -> str:
    return (
        f"After {point.positions:,} positions and {point.seconds / 60:.1f} minutes, fast scores"
        f" {point.mean_score:,.0f} ± {1.96 * point.se:,.0f} (95%, {point.games:,} games)."
    )
