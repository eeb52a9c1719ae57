"""The `drop7` command. Command modules import the rest of the package lazily, so that it starts quickly."""

import functools
import gc
import sys
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

import typer

from drop7.errors import Drop7Error
from drop7.runtime.signals import interrupt_on_termination
lazy from drop7.cli.compiling import announce_compilation

COMMANDS = [
    "drop7.cli.commands.compare:compare",
    "drop7.cli.commands.study:study",
    "drop7.cli.commands.report:report",
    "drop7.cli.commands.report:export",
    "drop7.cli.commands.analyze:analyze",
    "drop7.cli.commands.play:play",
    "drop7.cli.commands.replay:replay",
    "drop7.cli.commands.review:review",
    "drop7.cli.commands.serve:serve",
    "drop7.cli.commands.policies:policies",
    "drop7.cli.commands.train:train",
    "drop7.cli.commands.check:check",
    "drop7.cli.commands.d7p:d7p",
    "drop7.cli.commands.rounds:rounds",
    "drop7.cli.commands.solve:solve",
    "drop7.cli.commands.extract:extract",
    "drop7.cli.commands.benchmark:benchmark",
]

INTERRUPTED_STATUS = 130


def build_app() -> typer.Typer:
    """Return the Typer application with all COMMANDS."""
    app = typer.Typer(
        help="A laboratory for planning under chance in Drop7. Try: drop7 compare one-move open-loop-beam",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(lambda: None)
    for name in COMMANDS:
        command = resolve_name(name)
        app.command(short_help=command.__doc__.partition("\n")[0])(_wrap_with_error_reporting(command))
    return app


@interrupt_on_termination()
def main() -> None:
    """Run the command line. The exit status is 0, 1 for an error, 2 for bad usage, or 128 + a signal's number."""
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # a legacy encoding lacks µ and ≥
    try:
        status = build_app()(standalone_mode=False)
    except typer.TyperException as error:
        print(error.format_message(), file=sys.stderr)
        status = error.exit_code
    except KeyboardInterrupt, typer.Abort:
        status = INTERRUPTED_STATUS
    gc.freeze()  # collecting Numba's objects would delay the exit
    sys.exit(status)


def _wrap_with_error_reporting(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        try:
            with announce_compilation():
                command(**arguments)
        except BrokenPipeError:
            raise
        except (Drop7Error, OSError) as error:
            print(f"error: {error}", file=sys.stderr)
            raise typer.Exit(1) from None

    return run
