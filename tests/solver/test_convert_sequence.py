"""The example script converts C source in the layout of Drop7-Sequence-Mode."""

import runpy
import sys
from pathlib import Path

import pytest

import drop7

SCRIPT_PATH = Path(__file__).parents[2] / "examples" / "convert_sequence.py"
SOURCE = """
int levelup_disc[5][7] = {{0, 0, 0, 0, 0, 0, 0},
    {21, 22, 23, 24, 25, 26, 27}, // L1
    {27, 27, 21, 21, 24, 24, 22}, // L2
    // {23, 23, ?, ?, ?, ?, ?}, // L3
    {0, 0, 0, 0, 0, 0, 0}};
int future_disc[9] = {
    // Level 1
    7, 23, 1, 27,
/*
    // Level 2
    4, ?, 5
    */
};
int get_disc(int index) { return future_disc[index]; }
"""


def run_script(monkeypatch, directory, source):
    (directory / "drop7core.c").write_text(source, newline="")
    monkeypatch.setattr(sys, "argv", ["convert", str(directory), str(directory / "sequence.json")])
    runpy.run_path(str(SCRIPT_PATH), run_name="__main__")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_arrays_become_a_sequence_file(monkeypatch, tmp_path, newline):
    run_script(monkeypatch, tmp_path, SOURCE.replace("\n", newline))
    rows = [[1, 2, 3, 4, 5, 6, 7], [7, 7, 1, 1, 4, 4, 2]]
    expected = drop7.Script([7, 8, 1, 8], rows, [None, 3, None, 7])
    assert drop7.load_sequence(tmp_path / "sequence.json") == expected


@pytest.mark.parametrize(
    ("source", "message"),
    [("int x;", "no array future_disc"), (SOURCE.replace("21, 22, ", ""), "coveredRows")],
)
def test_other_source_is_rejected_and_writes_nothing(monkeypatch, tmp_path, source, message):
    with pytest.raises(SystemExit, match=message):
        run_script(monkeypatch, tmp_path, source)
    assert not (tmp_path / "sequence.json").exists()
