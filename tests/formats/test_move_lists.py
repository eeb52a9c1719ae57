"""Move lists as text and JSON, drop7-bench's replays and entries, and keys that must not be ignored."""

import json

import pytest

import drop7
from drop7 import InputError, RecordError, Script, load_game, load_round, parse_game
from drop7.formats.rounds import compute_checksum, parse_round
from drop7.formats.sequence import parse_sequence

from support.command_line import run_failing_command, run_json_command
from support.game_files import BENCH_TAPE, FOLLOWED_GAME, ROUND, ROW, SEQUENCE
from support.reference_data import get_reference_path

SCRIPT = Script([5] * 5, [ROW])
COLUMNS = [1, 4, 3, 6, 0]
ENTRY = {"roundId": "gauntlet-02", "columns": [3] * 11 + [2, 3, 3, 2]}


def make_bench_replay():
    game, frames = load_round("gauntlet-02").create_game(), []
    for column in ENTRY["columns"]:
        outcome = game.step(column)
        frames.append({"disc": outcome.disc, "column": column, "score": game.score, "board": game.board})
    totals = {"score": game.score, "moves": game.moves, "checksum": compute_checksum(game)}
    return {"policyId": "mine", "roundId": "gauntlet-02", "discsCleared": 9, **totals, "frames": frames}


@pytest.mark.parametrize(
    "content",
    [
        "2\n5\n4 # my 2nd note\n7\n1",
        "2\r\n5 (cleared)\r\n\r\n4 #level2\r\n7 (x29 chain)\r\n1 // last\r\n".encode("utf-16"),
        "\ufeff 2 5 4 7 1\n",
        "Column\n2,\n5,\n4,\n7,\n1,\n",
        "2;5\t4, 7\r1 # été".encode("cp1252"),
        "25471",
        "2.0\n5.0\n4.0\n7.0\n1.000000000000000000e+00\n",
        "(2, 5, 4, 7, 1)",
        "{2,5,4,7,1};",
        "./drop7display.cgi -seq 2 5 4 7 1 > drop7.html",
        "MAX_SCORE: 14\nMAX_SCORE_PERMUTATION[12]: 2 5 4 7 1\nMAX_CHAIN : 2",
        "task main() {\n unsigned char column_drop[] = {2,5,4,7,1};\n int column_delay[] = {1600,0};\n}",
        "[1, 4, 3, 6, 0]",
        COLUMNS,
        {"columns": COLUMNS, "source": "a blog", "score": 1, "round": None},
    ],
    ids=lambda _: "",
)
def test_every_form_of_a_move_list_gives_the_same_game(content):
    assert parse_game(content, sequence=SCRIPT).columns == COLUMNS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("2\n5\n0\n", "line 3: .* got '0'; plain text counts columns from 1"),
        ("2 5 8", "line 1: .* got '8'"),
        ("1. 4\n2. 5", "line 1: .* got '1.'"),
        ("1,4\n12,5", "line 2: .* got '12'"),
        ("2\nthen\n5", "line 2: .* got 'then'"),
        ("\ncolumn\nNaN\n5", "line 3: .* got 'NaN'"),
        ("# no moves", "holds no column"),
        ("1 " * 30_000, "at most 20,000"),
        ("[2, 5, 4, 7, 1]", r"columns\[3\] .* JSON counts columns from 0"),
        ({"columns": [2, 7]}, "JSON counts columns from 0"),
        ({"Columns": COLUMNS}, "did you mean 'columns'"),
        ({"columns": COLUMNS, "ruleset": "classic"}, "take no Sequence file"),
        ({"columns": COLUMNS, "board": "0004000/8888888"}, "the key 'board'"),
        ({"columns": COLUMNS, "levelBonus": 1}, "the key 'levelBonus'"),
        (ENTRY, "not both"),
        (BENCH_TAPE, "holds its own discs"),
        ("2 5 4 7 1 1", "out of data after 5 moves"),
    ],
    ids=lambda _: "",
)
def test_invalid_move_list_names_the_cause(content, message):
    with pytest.raises(RecordError, match=message):
        parse_game(content, sequence=SCRIPT)


def test_bench_replays_and_entries_name_their_round():
    for record in (ENTRY, make_bench_replay()):
        game = parse_game(json.dumps(record))
        assert (game.score, game.moves, game.game_over) == (34127, 15, True)
    assert parse_game(ENTRY | {"ruleset": "hardcore:level_bonus=0"}).score == 127


@pytest.mark.parametrize("name", ["bench-replay.json", "competition-columns.json"])
def test_reference_bench_files(name):
    assert load_game(get_reference_path(f"faults/{name}")).score == 34127


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"score": 5}, "score is 5, but the replay gives 34127"),
        ({"roundId": "gauntlet-03", "frames": [{"column": 3, "disc": 0}]}, r"frames\[0\].disc is 0"),
        ({"roundId": "mine"}, "not built in; give it with --round FILE"),
        ({"roundId": ["../mine.json"]}, "not built in"),
        ({"frames": [3]}, "list of objects"),
        ({"ruleset": "blitz"}, "needs the ruleset 'hardcore'"),
    ],
)
def test_bench_replay_that_does_not_reproduce_is_rejected(change, message):
    with pytest.raises(RecordError, match=message):
        parse_game(make_bench_replay() | change)


def test_replay_command_takes_a_round_by_id_or_file(tmp_path):
    moves, round_file = tmp_path / "moves.txt", tmp_path / "round.json"
    moves.write_text(" ".join(str(column + 1) for column in ENTRY["columns"]))
    round_file.write_text(drop7.gauntlets()[1].to_json())
    for name in ("gauntlet-02", round_file):
        result = run_json_command("replay", moves, "--round", name)
        assert result["score"] == 34127
    assert "--sequence FILE or --round" in run_failing_command("replay", moves)
    assert "gauntlet-01 to gauntlet-08" in run_failing_command("replay", moves, "--round", "gauntlet-2")
    moves.write_text(json.dumps(result))
    assert run_json_command("replay", moves, "--round", "gauntlet-02") == result
    moves.write_text(json.dumps(ENTRY))
    assert "belong to the round" in run_failing_command("replay", moves, "--round", "gauntlet-01")


def test_round_ends_at_its_move_limit():
    with pytest.raises(RecordError, match="out of data after 2 moves"):
        parse_game("1 2 3", round=parse_round(ROUND | {"discs": [5] * 9}))


OUR_TAPE = BENCH_TAPE | {"format": "drop7-game-v1"}
CORRECTION = FOLLOWED_GAME["corrections"][0]


@pytest.mark.parametrize(
    ("parse", "record", "key", "value"),
    [
        *((parse_game, OUR_TAPE, key, 2) for key in ("Rise", "RISE", "rise ", "rsie", "rise_clock", "lvl")),
        *(
            (parse_game, OUR_TAPE, key, "0004000/8888888")
            for key in ("Board", "borad", "startBoard", "opening")
        ),
        *((parse_game, OUR_TAPE, key, [1]) for key in ("correction", "board_latent_values", "Columns")),
        (parse_game, OUR_TAPE, "rules", {"level_bonus": 1}),
        (parse_game, OUR_TAPE, "mode", "Classic"),
        (parse_game, BENCH_TAPE, "rise", 2),
        (parse_game, BENCH_TAPE, "corrections", [CORRECTION]),
        (parse_round, ROUND, "ruleset", "classic"),
        (parse_round, ROUND, "maximum_moves", 1),
        (parse_sequence, SEQUENCE, "drops_per_level", [5]),
        *(
            (parse, record, key, value)
            for parse, record in [
                (parse_game, OUR_TAPE),
                (parse_game, BENCH_TAPE),
                (parse_round, ROUND),
                (parse_sequence, SEQUENCE),
            ]
            for key, value in {
                "level_bonus": 1,
                "blockedRisePays": True,
                "gray_share": 0.3,
                "Level": 9,
            }.items()
        ),
    ],
)
def test_key_that_would_be_ignored_is_named(parse, record, key, value):
    with pytest.raises(InputError, match=f"key '{key}'"):
        parse(record | {key: value})


@pytest.mark.parametrize("key", ["game_over", "latentValue", "hidden"])
def test_misspelled_key_of_a_correction_is_named(key):
    correction = {"move": 0, "board": CORRECTION["board"], key: True}
    with pytest.raises(RecordError, match=rf"corrections\[0\]: .*key '{key}'"):
        parse_game(FOLLOWED_GAME | {"corrections": [correction]})


def test_annotations_and_true_statements_are_accepted():
    notes = dict.fromkeys(
        ["note", "comment", "score", "seed", "date", "player", "source", "result", "moves"], 1
    )
    notes |= {"level_bonus": 17000, "mode": "Blitz", "name": "x", "$schema": "x"}
    assert parse_game(OUR_TAPE | notes).score == parse_game(BENCH_TAPE | notes | {"level": 2}).score == 17053
    assert parse_round(ROUND | notes | {"ruleset": "hardcore"}).id == ROUND["id"]
    assert parse_sequence(SEQUENCE | {"levels": 71, "ruleset": "sequence"}).discs == (2, 8, 5)
