from pathlib import Path

import numpy as np
import pytest

import drop7
from drop7.experiments import position_export

from support.command_line import run_failing_command, run_json_command


@pytest.fixture(autouse=True)
def use_empty_directory_and_small_batches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(position_export, "_BATCH_SIZE", 1500)


def load_arrays(file):
    with np.load(file, allow_pickle=False) as archive:
        return dict(archive)


@pytest.mark.parametrize(
    "options",
    [
        {"games": 90, "seed": 2**32 - 90, "max_moves": 30},
        {"games": 4, "ruleset": "classic"},
        {"games": 4, "ruleset": "blitz", "level_bonus": 5},
        {"rounds": drop7.gauntlets()[:2]},
    ],
)
def test_rows_equal_the_scalar_replay(options):
    drop7.compare("center", "random", out="run", **options)
    row_count = run_json_command("export", "run", "positions.npz", "--positions")["positions"]
    arrays, run, expected = load_arrays("positions.npz"), drop7.open_run("run"), []
    for policy in range(2):
        for index in range(run.played):
            game = run.game(policy, index)
            remaining_score = game.score
            for move, outcome in enumerate(game.history):
                before = outcome.before
                row = [policy, run.manifest.seeds[index], move, before.next, before.rise, before.level or 1]
                row += [game.columns[move], outcome.points, remaining_score, game.moves - move]
                expected.append([*row, int(not game.game_over), *map(int, before.board)])
                remaining_score -= outcome.points
    names = ["policy", "round" if run.rounds else "seed", "move", "next", "rise", "level", "column", "points"]
    names += ["remaining_score", "remaining_moves", "ending"]
    assert (
        np.column_stack([*(arrays[name] for name in names), arrays["board"].reshape(-1, 49)]).tolist()
        == expected
    )
    assert arrays["board"].shape == (row_count, 7, 7) and "values" not in arrays
    assert (arrays["format"], arrays["policy_names"].tolist()) == ("drop7-positions-v1", ["center", "random"])


def test_values_come_from_the_player_or_a_named_policy():
    drop7.compare("center", "one-move", labels=["A", "B"], games=3, out="run")
    run_json_command("export", "run", "own.npz", "--positions", "--values", "--policy", "B")
    drop7.export_positions("run", "named.npz", values="one-move", workers=3)
    own, named = load_arrays("own.npz"), load_arrays("named.npz")
    positions = drop7.PositionBatch(named["board"], next=named["next"], rise=named["rise"])
    expected = np.array(
        [drop7.policy("one-move").decide(position).values for position in positions], np.float32
    )
    np.testing.assert_array_equal(named["values"], expected)
    np.testing.assert_array_equal(own["values"], expected[named["policy"] == 1])
    assert np.array_equal(np.isfinite(expected), positions.legal_mask)


def test_code_that_a_run_names_executes_only_with_allow_code():
    source = "open('imported', 'w').close()\ndef leaf(cells, next, rise):\n    return 0.0\n"
    Path("mine.py").write_text(source)
    drop7.compare("one-move:leaf=mine.py", games=1, out="run")
    arguments = "export", "run", "values.npz", "--positions", "--values"
    run_json_command(*arguments, "--allow-code")
    Path("imported").unlink()
    Path("mine.py").write_text(source + "\n")
    run_json_command("export", "run", "positions.npz", "--positions")
    assert "--allow-code" in run_failing_command(*arguments, "--overwrite") and not Path("imported").exists()
    assert "has changed since it played" in run_failing_command(*arguments, "--overwrite", "--allow-code")


def test_parquet_equals_npz_with_games_that_have_no_moves():
    parquet = pytest.importorskip("pyarrow.parquet")
    drop7.compare(lambda position: 9, "center", games=3, workers=1, out="run")
    for name in "positions.npz", "positions.parquet":
        drop7.export_positions("run", name, values="one-move")
    arrays, table = load_arrays("positions.npz"), parquet.read_table("positions.parquet")
    assert table.schema.metadata[b"format"] == b"drop7-positions-v1" and len(table) > 0
    for name, column in table.to_pydict().items():
        expected = arrays[f"{name}_names"][arrays[name]] if f"{name}_names" in arrays else arrays[name]
        np.testing.assert_array_equal(np.ravel(column), expected.ravel())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("p.csv --positions", ".parquet or .npz"),
        ("p.npz", ".csv or .parquet"),
        ("p.parquet --values", "need --positions"),
        ("p.npz --positions --policy centre", "did you mean 'center'"),
        ("p.npz --positions --values-from fest", "did you mean"),
    ],
)
def test_invalid_option_writes_nothing(arguments, cause):
    drop7.compare("center", games=1, out="run")
    assert cause in run_failing_command("export", "run", *arguments.split())
    assert [path.name for path in Path().iterdir()] == ["run"]
