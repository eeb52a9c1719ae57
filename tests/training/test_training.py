"""`drop7 train`, on runs of a few iterations."""

import csv
import dataclasses
import json
import shutil

import numpy as np
import pytest
import safetensors.numpy
from filelock import FileLock

import drop7
from drop7.network.tensor_file import read_tensor_file
from drop7.network.weights import load_weights
from drop7.training.checkpoint import FORMAT
from drop7.training.schedules import POSITIONS_PER_ITERATION as ITERATION
from drop7.training.self_play import generate_examples
from drop7.training.trainer import Budget, Trainer, TrainingConfig

from support.command_line import run_failing_command, run_json_command

POSITIONS = 4 * ITERATION
CLASSIC = drop7.ruleset("classic")


def run_training(directory, positions=POSITIONS, *options):
    return run_json_command("train", "--out", directory, "--positions", positions, "--workers", 1, *options)


def read_tensors(directory):
    return {
        name: array.tobytes()
        for name, array in safetensors.numpy.load_file(directory / "weights.safetensors").items()
    }


@pytest.fixture(scope="module")
def finished_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    run_training(directory)
    return directory


def test_short_run_learns_and_writes_its_curve(finished_run):
    curve = list(csv.DictReader((finished_run / "curve.csv").read_text().splitlines()))
    assert [int(point["positions"]) for point in curve] == list(range(ITERATION, POSITIONS + 1, ITERATION))
    assert (finished_run / "curve.png").read_bytes().startswith(b"\x89PNG")
    games = drop7.play_games(drop7.policy("fast", weights=finished_run / "weights.safetensors"), range(100))
    assert games.moves.mean() > 1.1 * drop7.play_games("random", range(100)).moves.mean()
    command = load_weights(finished_run / "weights.safetensors").provenance["command"]
    assert command == f"drop7 train --positions {POSITIONS} --seed 1 --discount 0.99 --workers 1"


def test_run_with_levels_learns_and_records_its_rulesets(tmp_path):
    run_training(tmp_path, 5 * ITERATION, "--ruleset", "classic", "--ruleset", "normal:gray_share=0.31")
    weights = load_weights(tmp_path / "weights.safetensors")
    assert weights.rulesets == (CLASSIC, drop7.ruleset("normal:gray_share=0.31"))
    assert "--ruleset classic --ruleset normal:gray_share=0.31" in weights.provenance["command"]
    assert weights.calibration["points_curves"][:, 0, 1].min() > 1
    games = drop7.play_games(
        drop7.policy("fast", weights=tmp_path / "weights.safetensors"), range(30), ruleset=CLASSIC
    )
    assert games.moves.mean() > 1.3 * drop7.play_games("random", range(100), ruleset=CLASSIC).moves.mean()
    assert "--ruleset classic" in run_failing_command("train", "--out", tmp_path)


def test_interrupted_run_resumes_to_the_same_weights(finished_run, tmp_path):
    def interrupt(fraction, curve):
        if fraction == 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        drop7.train(tmp_path, positions=POSITIONS, workers=1, checkpoint_seconds=0, progress=interrupt)
    assert not (tmp_path / "weights.safetensors").exists()
    run_training(tmp_path)
    assert read_tensors(tmp_path) == read_tensors(finished_run)


def test_only_a_larger_budget_changes_a_finished_run(finished_run, tmp_path):
    directory = shutil.copytree(finished_run, tmp_path / "copy")
    curve_before = run_training(directory, ITERATION)["curve"]
    assert read_tensors(directory) == read_tensors(finished_run)
    curve_after = run_training(directory, POSITIONS + ITERATION)["curve"]
    assert (curve_after[:-1], curve_after[-1]["positions"]) == (curve_before, POSITIONS + ITERATION)
    assert read_tensors(directory) != read_tensors(finished_run)


@pytest.mark.parametrize(
    ("version", "absent_keys", "parameter_rows", "group_rows"),
    [
        (1, ["rulesets", "discount", "start"], 31_232, 7_002),
        (2, ["rulesets", "discount"], 50_432, None),
        (3, ["rulesets"], 50_432, None),
    ],
)
def test_older_checkpoint_is_continued(
    finished_run, tmp_path, version, absent_keys, parameter_rows, group_rows
):
    file = read_tensor_file(finished_run / "checkpoint.safetensors", [FORMAT])
    recipe = {key: value for key, value in file.metadata["recipe"].items() if key not in absent_keys}
    metadata = file.metadata | {"format": f"drop7-checkpoint-v{version}", "recipe": recipe}
    tensors = {
        name: array[: group_rows if "family" in name else parameter_rows]
        for name, array in file.tensors.items()
    }
    # These formats store a replay example's rise clock as an int32.
    examples = tensors["replay"].view([("board", np.int64, 4), ("rise", np.int32), ("target", np.float32)])
    assert set(np.unique(examples["rise"])) == {1, 2, 3, 4, 5}
    safetensors.numpy.save_file(tensors, tmp_path / "checkpoint.safetensors", {"drop7": json.dumps(metadata)})

    assert run_training(tmp_path)["curve"] == metadata["curve"]
    actual, expected = read_tensors(tmp_path), read_tensors(finished_run)
    if version > 1:
        assert actual == expected
    else:
        assert (actual["cells"], actual["outputs"]) == (expected["cells"], expected["outputs"])
        assert not any(actual["probes"])
        run_training(tmp_path, POSITIONS + ITERATION)
        assert any(read_tensors(tmp_path)["probes"])


def test_zeroed_range_in_a_checkpoint_fails_the_checksum(finished_run, tmp_path):
    content = bytearray((finished_run / "checkpoint.safetensors").read_bytes())
    content[100_000:104_096] = bytes(4096)
    (tmp_path / "checkpoint.safetensors").write_bytes(content)
    assert "checkpoint.safetensors' is corrupt" in run_failing_command("train", "--out", tmp_path)
    assert (tmp_path / "checkpoint.safetensors").read_bytes() == content


def test_io_errors_name_their_file(tmp_path, monkeypatch):
    def fail_fsync(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "file").touch()
    assert str(tmp_path / "file" / "run") in run_failing_command("train", "--out", tmp_path / "file" / "run")
    monkeypatch.setattr("os.fsync", fail_fsync)
    message = run_failing_command("train", "--out", tmp_path / "run")
    assert "checkpoint.safetensors" in message and "No space left" in message


def test_discount_scales_the_targets_and_is_stored(tmp_path):
    def generate_targets(discount):
        return generate_examples(dataclasses.replace(load_weights(), discount=discount), 0, 1, trace_decay=0)[
            "target"
        ]

    assert (generate_targets(0.998) - 0.006) / 0.998 == pytest.approx(
        (generate_targets(0.99) - 0.01) / 0.99, abs=1e-6
    )
    run_training(tmp_path, ITERATION, "--discount", 0.95)
    assert load_weights(tmp_path / "weights.safetensors").discount == 0.95


def test_run_starts_from_shipped_weights_on_several_workers(tmp_path):
    options = "--out", tmp_path, "--positions", 3 * ITERATION, "--workers", 3
    assert (
        run_json_command("train", *options, "--start", "shipped")["curve"][-1]["positions"] == 3 * ITERATION
    )
    # Threads make each run differ, and the curve's 32 games are too few for this bound.
    fast = drop7.policy("fast", weights=tmp_path / "weights.safetensors")
    assert drop7.play_games(fast, range(300)).scores.mean() > 350_000
    trained, shipped = load_weights(tmp_path / "weights.safetensors"), load_weights()
    assert (trained.provenance["started_from"], trained.discount) == (shipped.provenance, shipped.discount)
    assert trained.sum_over_stages("positions") == shipped.sum_over_stages("positions") + 3 * ITERATION
    assert f"--start <weights {shipped.model.compute_digest()}>" in run_failing_command("train", *options)


def test_another_runs_output_is_never_overwritten(finished_run, tmp_path):
    assert "--seed 1" in run_failing_command("train", "--out", finished_run, "--seed", 2)
    assert "--rollout-targets 4" in run_failing_command(
        "train", "--out", finished_run, "--rollout-targets", 4
    )
    assert "--discount 0.99'" in run_failing_command("train", "--out", finished_run, "--discount", 0.998)
    with FileLock(finished_run / "lock"):
        assert "another process" in run_failing_command("train", "--out", finished_run)
    (tmp_path / "weights.safetensors").write_text("user data")
    assert "another directory" in run_failing_command("train", "--out", tmp_path)
    assert (tmp_path / "weights.safetensors").read_text() == "user data"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--minutes", "nan"), "minutes"),
        (("--positions", 0), "positions"),
        (("--seed", -1), "seed"),
        (("--discount", 1), "discount"),
        (("--ruleset", "sequence"), "use normal"),
        (("--ruleset", "classic", "--ruleset", "blitz"), "both classic and blitz"),
    ],
)
def test_invalid_options_are_rejected_before_any_write(tmp_path, options, message):
    assert message in run_failing_command("train", "--out", tmp_path / "run", *options)
    assert not (tmp_path / "run").exists()


def test_self_play_covers_all_levels_and_small_boards():
    examples = generate_examples(load_weights(rules=CLASSIC), 0, 1, trace_decay=0.5)
    disc_counts = np.bitwise_count(np.bitwise_or.reduce(examples["board"], axis=1))
    assert (examples["level"].min(), examples["level"].max()) == (1, 30)
    assert np.all(examples["rise"] <= 31 - examples["level"])
    assert np.mean(disc_counts <= 4) > 0.05


def test_exploration_cuts_traces():
    one_step, traced = (
        generate_examples(load_weights(), 0, 1, trace_decay=decay)["target"] for decay in (0, 0.5)
    )
    assert 0.05 < np.mean(one_step == traced) < 0.13


def test_rollout_targets_follow_the_same_games_further():
    def generate_first_iteration(config, workers=1):
        trainer = Trainer(config)
        list(trainer.run_iterations(Budget(ITERATION), workers))
        return trainer.replay_buffer.examples[0]

    standard, rollout = (
        generate_first_iteration(TrainingConfig(1)),
        generate_first_iteration(TrainingConfig(1, 16), 2),
    )
    assert np.array_equal(standard["board"], rollout["board"])
    # An untrained network overestimates survival, and a longer return corrects more of that.
    one_move, four_moves = (
        generate_first_iteration(TrainingConfig(1, moves))["target"].mean() for moves in (1, 4)
    )
    assert rollout["target"].mean() < 0.9 * min(four_moves, standard["target"].mean())
    assert four_moves < one_move
    assert not np.array_equal(standard["board"], generate_first_iteration(TrainingConfig(2))["board"])
