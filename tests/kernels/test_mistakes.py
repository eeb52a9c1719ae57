"""A mistake in a compiled planner raises an error that names it, and never crashes the process."""

import re
from types import ModuleType

import numba
import numpy as np
import pytest

import drop7
from drop7.errors import SearchError
from drop7.kernels import (
    STATE,
    evaluate_leaf,
    evaluate_leaves,
    get_cells,
    get_legal_mask,
    planner,
    play_move,
    play_moves,
    record_node,
    replace_next_disc,
    set_column_value,
)

from support.positions import MID_GAME

FULL_FIRST_COLUMN = drop7.Position("8000000/8000000/8000000/8000000/8000000/8000000/8888888", 4, 1)
MISTAKES = [
    "returned column -1, which is not in the range 0-6",
    "returned column 7, which is not in the range 0-6",
    "returned the full column 0",
    "played column 64, which is not in the range 0-6",
    "played column -1, which is not in the range 0-6",
    "played the full column 0 on 8000000/",
    "played the full column 0 on 8000000/",
    "played a move after the game was over",
    "called replace_next_disc after the game was over",
    "passed the disc 8, which this ruleset never deals",
    "passed an invalid state",
    "passed an invalid state",
    "passed arrays of different lengths",
    "set a value for column 0, which is not a legal column",
    "raised ValueError: invalid index 14",
    "raised ZeroDivisionError",
    "raised IndexError",
    "raised IndexError",
    "raised IndexError",
    "recursed too deeply",
    "passed the parent 5 to record_node",
]


@numba.njit
def read_element(array, index):
    return array[index]


@numba.njit("int64(int64[::1], int64)")
def read_typed_element(array, index):
    return array[index]


@numba.njit
def recurse(context, state, depth):
    if depth < 0:
        return 0.0
    play_move(context, state, 3, depth)
    return np.sqrt(1.0 + recurse(context, state, depth + 1))


@planner
def make_mistake(context, state, mistake=-1):
    if mistake in (0, 1, 2):
        return (-1, 7, 0)[mistake]
    finished, _, _ = play_move(context, state, 3, 0)
    if mistake in (3, 4, 5):
        play_move(context, state, (64, -1, 0)[mistake - 3], 0)
    elif mistake == 6:
        play_moves(context, state, np.arange(7), 0)
    elif mistake == 7:
        play_move(context, finished, 3, 0)
    elif mistake in (8, 9):
        replace_next_disc(context, finished if mistake == 8 else state, 1 if mistake == 8 else 8)
    elif mistake == 10:
        evaluate_leaf(context, np.zeros(1, STATE)[0])
    elif mistake == 11:
        evaluate_leaves(context, np.zeros(3, STATE))
    elif mistake == 12:
        play_moves(context, state, np.full(2, 3), np.arange(3))
    elif mistake == 13:
        set_column_value(context, 0, 1.0)
    elif mistake == 14:
        raise ValueError("invalid index " + str(mistake))
    elif mistake == 15:
        return 3 // (mistake - 15)
    elif mistake == 16:
        get_cells(state)[mistake << 40, 0] = 1
    elif mistake == 17:
        return read_element(np.arange(3), mistake << 40)
    elif mistake == 18:
        return read_typed_element(np.arange(3), mistake << 40)
    elif mistake == 19:
        return int(recurse(context, state, mistake))
    elif mistake == 20:
        record_node(context, 5, state)
    return 3


@pytest.mark.parametrize(("mistake", "message"), list(enumerate(MISTAKES)))
def test_a_mistake_at_run_time_names_its_cause_and_the_position(mistake, message):
    assert read_element(np.arange(3), 1) == 1  # so a version without bounds checks exists already
    policy = drop7.policy(make_mistake, leaf="fair", mirror=False, mistake=mistake)
    expected = f"^the planner make_mistake {re.escape(message)}.*, while deciding {FULL_FIRST_COLUMN}$"
    with pytest.raises(SearchError, match=expected):
        policy.expand_tree(FULL_FIRST_COLUMN) if "record_node" in message else policy.decide(
            FULL_FIRST_COLUMN
        )


def test_a_mistake_stops_games_and_rollouts():
    policy = drop7.policy(make_mistake, leaf="fair", mistake=1)
    with pytest.raises(SearchError, match="returned column 7"):
        drop7.play_games(policy, range(4), workers=2)
    with pytest.raises(SearchError, match="returned column 7"):
        drop7.policy("rollout", continuation=policy).decide(MID_GAME)
    assert "returned column 7" in drop7.check_policy(policy, positions=2).problems["legal"]


def test_a_helper_in_another_module_has_bounds_checks():
    package = ModuleType("package")
    package.helpers = ModuleType("package.helpers")
    package.helpers.read_element, package.helpers.package = read_element, package

    @planner
    def read_far_element(context, state):
        return package.helpers.read_element(np.arange(3), state.rise << 40)

    with pytest.raises(SearchError, match="raised IndexError"):
        drop7.policy(read_far_element, leaf="fair").decide(MID_GAME)


def test_an_error_of_the_leaf_is_not_blamed_on_the_planner():
    def broken_leaf(cells, next, rise):
        raise KeyError(next)

    with pytest.raises(SearchError, match=r"^the leaf broken_leaf raised KeyError"):
        drop7.policy("mcts", leaf=broken_leaf).decide(MID_GAME)


def return_float(context, state):
    return 3.0


def return_nothing_sometimes(context, state):
    if get_legal_mask(state) & 8:
        return 3


def pass_float_column(context, state):
    play_move(context, state, 3.5, 0)
    return 3


def pass_tuple_as_state(context, state):
    evaluate_leaf(context, play_move(context, state, 3, 0))
    return 3


def omit_context(context, state):
    play_move(state, 3, 0)
    return 3


def call_python(context, state):
    return return_float(context, state)


def use_import(context, state):
    import math

    return math.floor(3.5)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (return_float, "must return an integer column on every path, not float64$"),
        (return_nothing_sometimes, "must return an integer column on every path"),
        (
            pass_float_column,
            r"play_move takes an integer as `column`, not float64 \(.*test_mistakes.py, line \d+\)",
        ),
        (pass_tuple_as_state, "evaluate_leaf takes a state as `state`, not Tuple"),
        (omit_context, r"play_move\(context, state, column, seed, sample\): missing a required argument"),
        (call_python, r"Untyped global name 'return_float'.*test_mistakes.py, line \d+"),
        (use_import, "unsupported opcode"),
    ],
)
def test_a_compilation_error_is_one_line(function, message):
    with pytest.raises(
        drop7.InputError, match=f"^Numba cannot compile the planner {function.__name__}: .*{message}"
    ):
        drop7.policy(planner(function), leaf="fair").decide(MID_GAME)


def test_an_invalid_declaration_raises_input_error():
    with pytest.raises(drop7.InputError, match=r"called as <lambda>\(context, state\)"):
        drop7.policy(planner(lambda state: 3))
    with pytest.raises(drop7.InputError, match=r"decorated with drop7\.kernels\.planner"):
        drop7.policy("compiled:module=math,function=floor")
    with pytest.raises(drop7.InputError, match="@planner takes a function"):
        planner(3)
