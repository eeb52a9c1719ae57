"""The progress bar, and the instruction that follows an interrupt."""

import dataclasses

import pytest

import drop7
from drop7.cli import comparison_output
from drop7.experiments.compare import Interrupted


@pytest.mark.parametrize(("seed", "instruction"), [("0", "command again."), ("fresh", "command with --out ")])
def test_interrupted_autosaved_run_says_how_to_continue(monkeypatch, capsys, tmp_path, seed, instruction):
    comparison = dataclasses.replace(drop7.compare("center", games=2, workers=1), directory=tmp_path)

    def raise_interrupt(*_, **__):
        raise Interrupted(comparison)

    monkeypatch.setattr(comparison_output, "compare", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        comparison_output.run_and_show(["center"], False, True, seed=seed, out=None)
    assert instruction in capsys.readouterr().err


def test_progress_bar_labels_its_times(monkeypatch, capsys):
    for name, value in {"TTY_COMPATIBLE": "1", "TERM": "xterm", "COLUMNS": "120"}.items():
        monkeypatch.setenv(name, value)
    with comparison_output.show_progress() as callbacks:
        callbacks["progress"](5, 10, True)
    output = capsys.readouterr().err
    assert all(text in output for text in ("5 of 10 games", " elapsed, ", " left"))
