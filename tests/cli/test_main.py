"""The start-up of the command line."""

import subprocess
import sys


def test_help_imports_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "drop7", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in modules and not modules & {"numba", "numpy"}
