"""Reference data from drop7-bench and the shipped game. It lies outside the repository, and tests skip without it."""

import json
import os
from pathlib import Path

import pytest

REFERENCE_DIRECTORY = Path(os.environ.get("DROP7_REFERENCE_DATA", Path(__file__).parents[3] / "shared"))


def get_reference_path(name):
    if not (REFERENCE_DIRECTORY / name).exists():
        pytest.skip(f"the reference data {name} is absent; set DROP7_REFERENCE_DATA to its directory")
    return REFERENCE_DIRECTORY / name


def read_reference_lines(name):
    return [
        json.loads(line) for line in get_reference_path(f"reference/{name}.jsonl").read_text().splitlines()
    ]
