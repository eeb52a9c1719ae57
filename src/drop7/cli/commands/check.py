"""`drop7 check`."""

import sys
from contextlib import redirect_stdout
from typing import Annotated, Any

import typer

from drop7.cli.output import AsJson, RulesetSpec, print_json
from drop7.errors import InputError
lazy from drop7.analysis.contract import check_leaf, check_policy


def check(
    spec: Annotated[str, typer.Argument(help="A policy, such as mine.py:choose; with --leaf, a leaf.")],
    leaf: Annotated[bool, typer.Option("--leaf", help="Check a leaf.")] = False,
    positions: Annotated[
        int | None, typer.Option(help="The number of positions; unset, 64, or 2,000 for a leaf.")
    ] = None,
    ruleset: RulesetSpec = "hardcore",
    mirror: Annotated[bool, typer.Option(help="Require a policy to treat mirror images alike.")] = True,
    terminal: Annotated[float | None, typer.Option(help="The value of death, for a leaf.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check that a policy or leaf satisfies the contract.

    The exit status is 1 if it does not.

    Example: drop7 check mine.py:choose
    """
    if (leaf and not mirror) or (not leaf and terminal is not None):
        raise InputError("--terminal requires --leaf, and --no-mirror requires a policy")
    options: dict[str, Any] = {"ruleset": ruleset} | ({} if positions is None else {"positions": positions})
    with redirect_stdout(sys.stderr):  # keeps the output of user code out of the report
        if leaf:
            report = check_leaf(spec, terminal=terminal, **options)
        else:
            report = check_policy(spec, mirror=mirror, **options)
    if as_json:
        print_json({"passed": report.passed, **vars(report)})
    else:
        print(report)
    if not report:
        raise typer.Exit(1)
