"""`drop7 compare`."""

from typing import Annotated

import typer

from drop7.cli.comparison_output import (
    Details,
    Labels,
    Out,
    Recheck,
    RetryFailed,
    Scheduler,
    Workers,
    run_and_show,
)
from drop7.cli.output import AsJson, LevelBonus, RulesetSpec


def compare(
    policies: Annotated[
        list[str],
        typer.Argument(metavar="POLICY", help="Each is compared with the first. See drop7 policies."),
    ],
    games: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Games for each policy. Default: 100, or at most 10,000 until decided."
        ),
    ] = None,
    seed: Annotated[
        str, typer.Option(metavar="S", help="The first seed, decimal or hexadecimal; or fresh, to draw one.")
    ] = "0",
    level_bonus: LevelBonus = None,
    ruleset: RulesetSpec = "hardcore",
    max_moves: Annotated[
        int | None, typer.Option(metavar="N", help="A game still alive then is censored. Default: 2,000.")
    ] = None,
    luck: Annotated[
        bool,
        typer.Option("--luck", help="Also adjust the scores for measured luck, which narrows the intervals."),
    ] = False,
    until_decided: Annotated[
        bool,
        typer.Option("--until-decided", help="Stop once every difference is decided; --games is the cap."),
    ] = False,
    sequential: Annotated[
        bool, typer.Option("--sequential", help="Use the intervals of --until-decided, but play every game.")
    ] = False,
    gain: Annotated[
        str, typer.Option(help="Estimate the games needed to detect this gain, in points or per cent.")
    ] = "5%",
    labels: Labels = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    out: Out = None,
    retry_failed: RetryFailed = False,
    recheck: Recheck = True,
    details: Details = False,
    as_json: AsJson = False,
) -> None:
    """Play policies on the same seeded games, and say which is better.

    Ctrl-C prints the statistics so far. A run of over a minute saves itself, and the same command resumes it.

    Example: drop7 compare one-move open-loop-beam rollout --games 100
    """
    run_and_show(
        policies,
        details,
        as_json,
        labels=labels or (),
        games=games,
        seed=seed,
        level_bonus=level_bonus,
        ruleset=ruleset,
        max_moves=max_moves,
        luck=luck,
        until_decided=until_decided,
        sequential=sequential,
        gain=gain,
        workers=workers,
        scheduler=scheduler,
        out=out,
        retry_failed=retry_failed,
        recheck=recheck,
    )
