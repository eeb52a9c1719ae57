"""`drop7 d7p`."""

import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

lazy from drop7 import registry
lazy from drop7.d7p import Server


def d7p(
    policy: Annotated[str, typer.Option(metavar="SPEC", help="The policy to serve.")],
    level_bonus: Annotated[int | None, typer.Option(help="The bonus to plan for; 17,000 if unset.")] = None,
) -> None:
    """Serve a policy over the D7P protocol, on standard input and output.

    Example: drop7 d7p --policy open-loop-beam
    """
    responses = sys.stdout.buffer
    with redirect_stdout(sys.stderr):  # output of user code must not be read as a response
        Server(registry.policy(policy, level_bonus)).serve(sys.stdin.buffer, responses)
