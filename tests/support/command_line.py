"""Runs the `drop7` command inside the test process."""

import json

from typer.testing import CliRunner

from drop7.cli.main import build_app


def run_command(*arguments, input_text=None):
    return CliRunner().invoke(build_app(), list(map(str, arguments)), input_text, catch_exceptions=False)


def run_json_command(*arguments):
    result = run_command(*arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def run_failing_command(*arguments):
    """Assert that the command rejects `arguments` with a short message, and return that message."""
    result = run_command(*arguments)
    assert result.exit_code != 0
    assert not result.stdout
    assert 1 <= len([line for line in result.stderr.splitlines() if not line.startswith("Compiling")]) <= 2
    return result.stderr
