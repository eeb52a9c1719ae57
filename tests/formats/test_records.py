"""Recorded games and Sequence files."""

import json
import random
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drop7 import (
    Correction,
    Game,
    InputError,
    RecordError,
    game_record,
    load_game,
    load_sequence,
    parse_game,
    save_game,
)
from drop7.formats.record_writer import serialize_game
from drop7.formats.rounds import parse_round
from drop7.formats.sequence import parse_sequence

from support.command_line import run_failing_command, run_json_command
from support.engine_cases import (
    get_opening_arguments,
    make_deterministic_settings,
    make_random_script,
    play_randomly,
    positions,
    seeds,
    serialize_history,
)
from support.game_files import BENCH_FORMAT, BENCH_TAPE, FOLLOWED_GAME, GAME_FORMAT, ROUND, ROW, SEQUENCE

CLASSIC = {"ruleset": "drop7-classic-decreasing-v1"}


def make_move_fields(columns, discs):
    return {"columns": columns, "discs": discs, "dropLatentValues": [None] * len(discs)}


def test_reference_tape_replays_and_round_trips():
    game = parse_game(BENCH_TAPE)
    assert [outcome.points for outcome in game.history] == [7, 46, 0, 0, 17000, 0, 0, 0, 0, 0]
    assert game.board == "5000000400000020000003000006200007588909888888888"
    assert (game.game_over, game.level) == (True, 2)
    assert game_record(game, BENCH_FORMAT) == BENCH_TAPE


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ({"format": "drop7-recorded-game-v1"}, "invalid-format"),
        ({"ruleset": "hardcore"}, "invalid-format"),
        ({"columns": [7] * 10}, "invalid-format"),
        ({"columns": [True] * 10}, "invalid-format"),
        ({"columns": ["3"] * 10}, "invalid-format"),
        ({"columns": [3] * 9}, "invalid-format"),
        ({"discs": [8] * 10, "dropLatentValues": [1] * 10}, "invalid-format"),
        (CLASSIC | {"discs": [8] * 10}, "invalid-format"),
        ({"dropLatentValues": [1] * 10}, "invalid-format"),
        ({"dropLatentValues": []}, "invalid-format"),
        ({"coveredRows": []}, "invalid-format"),
        ({"coveredRows": [ROW, ROW[:6]]}, "invalid-format"),
        ({"coveredRows": [ROW, [None] * 7]}, "invalid-format"),
        (make_move_fields([], []), "invalid-format"),
        (make_move_fields([0] * 20001, [1] * 20001), "invalid-format"),
        (make_move_fields([*BENCH_TAPE["columns"], 0], [*BENCH_TAPE["discs"], 1]), "trailing-move"),
        ({"coveredRows": [ROW]}, "invalid-configuration"),
        ({"coveredRows": [ROW] * 3}, "invalid-configuration"),
        (
            make_move_fields(BENCH_TAPE["columns"][:5], BENCH_TAPE["discs"][:5]) | {"coveredRows": [ROW]},
            "invalid-configuration",
        ),
        (make_move_fields(BENCH_TAPE["columns"][:9], BENCH_TAPE["discs"][:9]), "incomplete-game"),
        (CLASSIC | {"columns": [0] * 7, "discs": [8] * 7, "dropLatentValues": [1] * 7}, "illegal-column"),
    ],
)
def test_invalid_tape_gets_its_failure_kind(change, kind):
    with pytest.raises(RecordError, match=f"^{kind}: ") as raised:
        parse_game(BENCH_TAPE | change)
    assert raised.value.kind == kind


def test_game_format_allows_unfinished_games_and_unknown_numbers():
    hidden = [[None, None, None, 1, None, None, None], [None] * 7, ROW]
    unfinished = BENCH_TAPE | make_move_fields(BENCH_TAPE["columns"][:6], BENCH_TAPE["discs"][:6])
    game = parse_game(
        unfinished | {"format": GAME_FORMAT, "ruleset": "hardcore", "coveredRows": hidden, "note": {}}
    )
    assert (game.score, game.moves, game.game_over) == (17053, 6, False)
    with pytest.raises(
        RecordError, match="invalid-configuration: at move 2, wave 1 opens the gray disc in column 4"
    ):
        parse_game(unfinished | {"format": GAME_FORMAT, "coveredRows": [[None] * 7] * 2})


def test_followed_game_with_a_correction_round_trips():
    game = parse_game(FOLLOWED_GAME)
    assert (game.board[28:], game.level, game.rise, game.score) == ("800000988500988888888", 5, 26, 7007)
    assert game_record(game) == FOLLOWED_GAME
    with pytest.raises(InputError, match="holds only finished"):
        game_record(game, BENCH_FORMAT)


@make_deterministic_settings(80)
@given(positions(), seeds, st.integers(0, 60), st.booleans())
def test_any_game_round_trips(position, seed, moves, is_scripted):
    rng = random.Random(seed)
    is_scripted |= not position.ruleset.is_seeded
    disc_source = {"script": make_random_script(rng, position)} if is_scripted else {"seed": seed}
    game = play_randomly(Game(**disc_source, **get_opening_arguments(position)), rng, moves)
    loaded = parse_game(serialize_game(game))
    assert serialize_history(loaded) == serialize_history(game)
    assert game_record(loaded) == game_record(game)


@make_deterministic_settings(20)
@given(seeds, st.sampled_from(["hardcore", "classic"]))
def test_seeded_games_round_trip_in_the_bench_format(seed, rules):
    game = play_randomly(Game(seed, rules), random.Random(seed))
    assert serialize_history(parse_game(serialize_game(game, BENCH_FORMAT))) == serialize_history(game)


@make_deterministic_settings(16)
@given(seeds, st.sampled_from(["hardcore", "classic"]))
def test_followed_game_round_trips_with_missed_reveals(seed, rules):
    rng = random.Random(seed)
    played, followed = play_randomly(Game(seed, rules), rng), Game.followed(rules)
    for outcome in played.history:
        reveals, correction = outcome.reveals, None
        if rng.random() < 0.3:
            reveals = reveals[: rng.randint(0, len(reveals))]
            correction = Correction(outcome.board, outcome.game_over)
        entered = followed.follow(outcome.disc, outcome.column, reveals, correction)
        assert (entered.board, entered.rise, entered.level) == (outcome.board, outcome.rise, outcome.level)
        assert (
            entered.points == outcome.points
            if reveals == outcome.reveals
            else entered.points <= outcome.points
        )
        if rng.random() < 0.05:
            followed = parse_game(serialize_game(followed))
    assert followed.game_over
    assert serialize_history(parse_game(serialize_game(followed))) == serialize_history(followed)


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 9) | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=8) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=8,
)
FILES = st.sampled_from(
    [
        (parse_game, BENCH_TAPE),
        (parse_game, FOLLOWED_GAME),
        (parse_sequence, SEQUENCE),
        (parse_round, ROUND),
        (
            parse_game,
            {
                "roundId": "gauntlet-02",
                "frames": [{"column": 3, "disc": 2}],
                "score": 7,
                "board": "8888888",
                "mode": "",
                "ruleset": "hardcore",
                "level_bonus": 17000,
            },
        ),
    ]
)


@make_deterministic_settings(500)
@given(FILES, seeds, JSON_VALUES)
def test_mutated_values_raise_only_input_error(file, seed, replacement):
    (parse, valid), rng = file, random.Random(seed)
    parse(valid)
    container = mutated = json.loads(json.dumps(valid))
    while True:
        key = rng.choice(list(container) if isinstance(container, dict) else range(len(container)))
        if not isinstance(container[key], list | dict) or rng.random() < 0.4:
            break
        container = container[key]
    container[key] = replacement
    if rng.random() < 0.15:
        del container[key]
    with suppress(InputError):
        parse(json.dumps(mutated))


@make_deterministic_settings(300)
@given(FILES, st.integers(0, 500), st.integers(0, 4), st.binary(max_size=3))
def test_mutated_bytes_raise_only_input_error(file, offset, removed_count, replacement):
    parse, valid = file[0], json.dumps(file[1]).encode()
    offset %= len(valid)
    with suppress(InputError):
        parse(valid[:offset] + replacement + valid[offset + removed_count :])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encoding_and_line_endings_do_not_matter(tmp_path, encoding):
    path = tmp_path / "ma partie d'été [1].json"
    path.write_text(json.dumps(BENCH_TAPE, indent=1) + "\n\n", encoding, newline="\r\n")
    replayed = run_json_command("replay", path)
    assert (replayed["score"], replayed["moves"], replayed["game_over"]) == (17053, 10, True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not valid JSON"),
        ("[]", "holds moves but no discs"),
        ("[" * 10**6, "nested too deeply"),
        (" " * 5 * 2**20, "larger than the limit"),
        ('{"columns": [], "columns": []}', "'columns' is given twice"),
        (json.dumps(BENCH_TAPE | {"coveredRows": [ROW]}), "invalid-configuration"),
    ],
    ids=range(6),
)
def test_error_names_the_invalid_file(tmp_path, text, message):
    (tmp_path / "bad.json").write_text(text)
    message = run_failing_command("replay", tmp_path / "bad.json")
    assert message in message
    assert "bad.json" in message


def test_save_is_atomic(tmp_path):
    path = tmp_path / "game.json"
    save_game(Game(1).play([1, 2]), path)
    with pytest.raises(InputError, match="holds only finished"):
        save_game(Game(1), path, BENCH_FORMAT)
    with pytest.raises(InputError, match="cannot write"):
        save_game(Game(1), tmp_path / "absent" / "game.json")
    assert load_game(path).columns == [1, 2]
    assert list(tmp_path.iterdir()) == [path]


def test_sequence_file_with_other_level_lengths_is_rejected(tmp_path):
    (tmp_path / "discs.json").write_text(json.dumps(SEQUENCE | {"dropsPerLevel": [30, 30]}))
    with pytest.raises(InputError, match="level 2 30 drops, but Sequence has 29"):
        load_sequence(tmp_path / "discs.json")


def test_file_name_may_start_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_game(Game(1).play([1, 2]), "~game.json")
    assert load_game("~game.json").columns == [1, 2]
