import dataclasses
import hashlib
import json
import shlex

import pytest

import drop7
from drop7.formats.rounds import compute_checksum

from support.command_line import run_command, run_failing_command, run_json_command
from support.reference_data import read_reference_lines

# The reference data's name for each of our fields.
FIELDS = {"clears": "popped", "reveals": "revealed"} | {
    name: name
    for name in ("columns", "score", "moves", "censored", "final_board", "longest_chain", "checksum")
}


def compute_digest(values):
    return hashlib.sha256(json.dumps(values, separators=(",", ":")).encode()).hexdigest()


def test_gauntlets_match_drop7_bench():
    for actual, line in zip(drop7.gauntlets(), read_reference_lines("scripted-games"), strict=True):
        assert (actual.id, actual.origin, actual.max_moves) == (
            line["id"],
            line["generator_seed_hex"],
            line["maximum_moves"],
        )
        assert compute_digest(actual.script.discs) == line["discs_sha256"]
        assert compute_digest(actual.script.rows) == line["latent_rows_sha256"]
        greedy = line["games"]["greedy"]
        game = drop7.Game(script=actual.script).play(greedy["columns"])
        assert (game.score, compute_checksum(game)) == (greedy["score"], greedy["checksum"])


def test_open_loop_matches_drop7_bench_games():
    lines = read_reference_lines("scripted-games")
    for row, line in zip(run_json_command("rounds", "open-loop-beam")["results"], lines, strict=True):
        assert {actual: row[actual] for actual in FIELDS} == {
            actual: line["games"]["open-loop-beam"][reference_name]
            for actual, reference_name in FIELDS.items()
        }


def test_saved_rounds_and_games_round_trip(tmp_path):
    output = run_json_command("rounds", "center", "one-move", "--save", tmp_path)
    assert (tmp_path / "gauntlet-01.json").stat().st_size == 10_874
    assert drop7.load_round(tmp_path / "gauntlet-03.json") == drop7.gauntlets()[2]
    assert (
        compute_checksum(drop7.load_game(tmp_path / "gauntlet-08.policy-2.json"))
        == output["results"][-1]["checksum"]
    )
    assert output["policies"][1]["mean_score"] == drop7.play_rounds("one-move", workers=1).scores.mean()
    assert output["results"][-1]["checksum"] in run_command("rounds", "center", "one-move").stdout


def test_user_rounds_are_censored_saved_and_rerun(tmp_path, monkeypatch):
    short = dataclasses.replace(drop7.gauntlets()[0], id="short", max_moves=12)
    file = tmp_path / "short.json"
    file.write_text(json.dumps(json.loads(short.to_json()), indent=1), "utf-8-sig", newline="\r\n")
    output = run_json_command(
        "rounds", "one-move", "--round", file, "--out", tmp_path / "run", "--save", tmp_path
    )
    (row,) = output["results"]
    assert (row["moves"], row["censored"], output["policies"][0]["lower_bound"]) == (12, True, True)
    file.unlink()
    monkeypatch.chdir(tmp_path / "run")
    saved = drop7.open_run(".")
    assert compute_checksum(saved.game(0, 0)) == row["checksum"]
    assert run_json_command("extract", ".", file, "--game", "short")["score"] == row["score"]
    assert run_json_command(*shlex.split(saved.command)[1:])["results"] == [row]


def test_failure_ends_a_round_with_its_score_so_far():
    result = drop7.compare("center", lambda position: 3, rounds=drop7.gauntlets(), workers=1)
    games, (failure,) = result.games[1], result.policies[1].failures
    assert "full column" in failure.cause and failure.games == games.failed.sum() > 0
    index = failure.first_seed
    game = drop7.Game(script=drop7.gauntlets()[index].script).play([3] * games.moves[index])
    assert 3 not in game.position.legal_columns and game.score == games.scores[index]
    assert result.differences[0].verdict == "withheld" and f"gauntlet-0{index + 1}" in str(result)


@pytest.mark.parametrize(
    "change",
    [
        {"format": "other"},
        {"id": "-a"},
        {"name": ""},
        {"maximumMoves": 0},
        {"discs": [8]},
        {"latentRows": [[1] * 7]},
    ],
)
def test_invalid_round_error_names_its_key(tmp_path, change):
    (tmp_path / "bad.json").write_text(json.dumps(json.loads(drop7.gauntlets()[0].to_json()) | change))
    message = run_failing_command("rounds", "center", "--round", tmp_path / "bad.json")
    assert "bad.json" in message and next(iter(change)) in message


def test_duplicate_round_is_rejected():
    with pytest.raises(drop7.InputError, match="would count twice"):
        drop7.play_rounds("center", drop7.gauntlets()[:1] * 2)
