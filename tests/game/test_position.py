"""Validation, text and SVG of positions, and rulesets."""

import re
from contextlib import suppress
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

import drop7
from drop7 import InputError, Position
from drop7.game.rulesets import RULESETS

from support.engine_cases import make_deterministic_settings, positions, rulesets

BOARD = "0" * 28 + "0005000" + "0046900" + "8888888"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("0005000/8880888", 1, 5), "column 4, row 2 from the bottom, is floating"),
        (("0002000/8888888", 1, 5), "should already have popped"),
        (("8" * 49, 1, 5), "full"),
        ((BOARD, 8, 5), "Normal mode"),
        ((BOARD, 1, 6), "Normal mode"),
        ((BOARD, 0, 5), "the next disc"),
        ((BOARD, True, 5), "the next disc"),
        ((BOARD, 1, 0), "the rise clock"),
        ((BOARD, 1, float("nan")), "the rise clock"),
        ((BOARD, 1, 30, "classic", 2), "from 1 to 29"),
        ((BOARD, 1, 5, "hardcore", 2), "no level"),
        ((BOARD, 1, 5, "clasic"), "did you mean 'classic'"),
        ((BOARD, 1, 5, "classic:opening=0000007/0000000"), "a settled board"),
    ],
)
def test_invalid_position_names_the_cause(arguments, message):
    with pytest.raises(InputError, match=re.escape(message)):
        Position(*arguments)


def test_text_omits_empty_rows_and_defaults():
    assert str(Position(BOARD, 4, 5)) == "0005000/0046900/8888888 next=4 rise=5"
    assert str(Position("0" * 49, 8, 9, "classic", 3)) == "0000000 next=8 rise=9 level=3 ruleset=classic"


@make_deterministic_settings(150)
@given(positions())
def test_positions_round_trip(position):
    assert Position.parse(str(position)) == position
    assert position.mirrored().mirrored() == position


@make_deterministic_settings(250)
@given(
    positions(), st.integers(0, 150), st.integers(0, 3), st.text('0189./ =,:()"-x\n') | st.text(max_size=3)
)
def test_mutated_text_raises_only_input_error(position, offset, removed_count, replacement):
    text = str(position)
    offset %= len(text)
    with suppress(InputError):
        parsed = Position.parse(text[:offset] + replacement + text[offset + removed_count :])
        assert Position.parse(str(parsed)) == parsed


def test_positions_and_games_render_as_svg():
    def get_labels(value):
        return [node.text for node in ElementTree.fromstring(value._repr_svg_()).findall(".//{*}text")]

    assert get_labels(Position(BOARD, 4, 1)) == ["rises after this drop", *"4546", *"1234567"]
    assert get_labels(drop7.Game(42).play([3])) == ["0 points, rises in 4 drops", *"53", *"1234567"]


def test_ruleset_ids():
    ids = [drop7.ruleset(name).id for name in ("hardcore", "classic", "sequence", "classic:least_drops=5")]
    assert ids[:3] == ["drop7-hardcore-5-v1", "drop7-classic-decreasing-v1", "drop7-sequence-v1"]
    assert ids[3] == "drop7-classic-decreasing-v1:least_drops=5"
    assert drop7.ruleset("hardcore:opening=......./8888888").id == ids[0]


@make_deterministic_settings(30)
@given(rulesets())
def test_rulesets_round_trip(rule_pair):
    rules = rule_pair[0]
    assert drop7.ruleset(rules.id) == drop7.ruleset(str(rules)) == rules


def test_sequence_has_no_seeded_games_and_is_planned_as_normal():
    position = Position(BOARD, 8, 28, "sequence:level_bonus=5", 3)
    assert position.for_planning() == Position(BOARD, 8, 28, "normal:level_bonus=5", 3)
    assert drop7.policy("center").decide(position).column == 3
    with pytest.raises(InputError, match="no seeded games"):
        drop7.play_games("center", [1], ruleset="sequence")
    with pytest.raises(InputError, match="no seeded games"):
        drop7.Game(1, "sequence")


def test_normal_differs_from_classic_from_level_27():
    normal, classic = drop7.ruleset("normal"), drop7.ruleset("classic")
    assert [normal.get_level_length(level) for level in (1, 26, 27, 99)] == [30, 5, 5, 5]
    assert [classic.get_level_length(level) for level in (1, 26, 27, 99)] == [30, 5, 4, 1]
    assert (normal.id, drop7.ruleset("blitz").id) == ("drop7-normal-v1", "drop7-blitz-v1")
    assert [name for name in RULESETS if drop7.ruleset(name).is_hardcore] == ["hardcore", "blitz"]


def test_keys_of_a_position_may_come_in_any_order():
    assert Position.parse("[[8 8 8 8 8 8 8]]\nruleset=classic rise=9 next=8") == Position(
        "8888888", 8, 9, "classic"
    )
    with pytest.raises(InputError, match="given twice"):
        Position.parse("8888888 next=1 rise=5 next=2")
