"""User-defined policies and leaves: function objects, files and modules."""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections import Counter

import numba
import numpy as np
import pytest

import drop7
from drop7.errors import SearchError
from drop7.external.python.leaf import _build_adapter
from drop7.specs import Access

from support.positions import MID_GAME, OPENING, get_played_positions

CENTER = """
def policy(position, first=3):
    return next(column for column in (first, 2, 4, 1, 5, 0, 6, 3) if column in position.legal_columns)
"""
SEEDS = range(24)


def choose_center(position):
    return next(column for column in (3, 2, 4, 1, 5, 0, 6) if column in position.legal_columns)


def assert_plays_like_center(policy, workers):
    games, expected = drop7.play_games(policy, SEEDS, workers), drop7.play_games("center", SEEDS, 1)
    assert games.failures == {}
    assert np.array_equal(games.scores, expected.scores)
    assert np.array_equal(games.all_columns, expected.all_columns)


def test_function_object_is_policy():
    assert_plays_like_center(choose_center, workers=1)
    assert drop7.policy(choose_center).decide(OPENING).column == 3


def test_file_policy_has_keys_and_lists_its_sources(tmp_path):
    (tmp_path / "hélper_of_mine.py").write_text("FIRST = 3\n")
    file = tmp_path / "my policy é.py"
    file.write_bytes(("import hélper_of_mine\n" + CENTER).replace("\n", "\r\n").encode("utf-8-sig"))
    assert_plays_like_center(str(file), workers=1)
    policy = drop7.policy(f"{file}:policy,first=6")
    assert policy.decide(OPENING).column == 6
    assert drop7.policy(str(policy)) == policy
    assert {path.name for path in policy.list_files()} == {file.name, "hélper_of_mine.py"}

    file.write_text("def policy(position):\n    return 1\n")
    assert drop7.policy(str(file)).decide(OPENING).column == 1


def test_module_function_is_policy(tmp_path, monkeypatch):
    (tmp_path / "module_of_mine.py").write_text(CENTER)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    assert drop7.policy("module_of_mine:policy,first=0").decide(OPENING).column == 0


def test_function_of_main_module_runs_in_worker_processes():
    """As in a notebook, the function lives in a `__main__` that no other process can import."""
    cell = f"""
import os, drop7
parent = os.getpid()
{CENTER}
def choose_in_worker(position):
    assert os.getpid() != parent
    return policy(position)
games = drop7.play_games(choose_in_worker, range(24), workers=2)
print(games.failures, games.scores.sum())
"""
    stdout = subprocess.run([sys.executable, "-c", cell], capture_output=True, text=True, check=True).stdout
    assert stdout == f"{{}} {drop7.play_games('center', SEEDS, 1).scores.sum()}\n"


def test_function_digest_covers_code_and_data():
    def get_spec_text(source):
        namespace = {"__name__": "__main__"}
        exec(source, namespace)
        return str(drop7.policy(namespace["policy"]))

    source = "ORDER = [3]\ndef helper(): return ORDER[0]\ndef policy(position): return helper()"
    assert get_spec_text(source) == get_spec_text(source)
    assert (
        len(
            {
                get_spec_text(source),
                get_spec_text(source.replace("[3]", "[4]")),
                get_spec_text(source.replace("[0]", "[-1]")),
            }
        )
        == 3
    )


@pytest.mark.parametrize("ruleset", ["hardcore", "classic"])
def test_policy_receives_every_position_of_its_games(ruleset):
    positions = []
    games = drop7.play_games(
        lambda position: positions.append(position) or choose_center(position), range(9), 1, ruleset=ruleset
    )
    replayed = [drop7.Game(seed, ruleset).play(games.columns(seed).tolist()) for seed in range(9)]
    assert Counter(positions) == Counter(move.before for game in replayed for move in game.history)


def test_policy_receives_public_fields_only():
    positions = []
    drop7.play_games(
        lambda position: positions.append(position) or choose_center(position), [5], 1, max_moves=3
    )
    assert [set(vars(position)) for position in positions] == [
        {"board", "next", "rise", "ruleset", "level"}
    ] * 3
    assert {position.level for position in positions} == {None}


@pytest.mark.parametrize(
    ("get_result", "message"),
    [
        (lambda: 1 / 0, "raised ZeroDivisionError"),
        (lambda: sys.exit(3), "raised SystemExit"),
        (lambda: None, "answered None"),
        (lambda: 7, "answered 7"),
        (lambda: True, "answered True"),
        (lambda: 2.0, "answered 2.0"),
    ],
)
def test_failure_ends_game_and_names_position(get_result, message):
    games = drop7.play_games(lambda position: get_result() if position.rise == 2 else 3, [1, 2], 1)
    assert games.failed.all()
    assert games.moves.tolist() == [3, 3]
    assert message in games.failures[1].cause
    assert str(drop7.Game(1).play([3, 3, 3]).position) == games.failures[1].position


def test_hang_and_crash_each_fail_one_game():
    openings = {drop7.Game(seed).position: seed for seed in range(20)}
    (hang_position, first), (crash_position, second), (_, third) = list(openings.items())[:3]

    def hang_or_crash(position):
        if position == hang_position:
            time.sleep(60)
        if position == crash_position:
            os._exit(9)
        return choose_center(position)

    games = drop7.play_games(drop7.policy(hang_or_crash, deadline_ms=1500), [first, second, third], 1)
    assert games.failed.tolist() == [True, True, False]
    assert "no answer within 1,500 ms" in games.failures[first]
    assert "exited with status 9" in games.failures[second]
    assert games.scores[2] == drop7.play_games("center", [third], 1).scores[0]


def test_transient_crash_is_failure(tmp_path):
    (tmp_path / "mine.py").write_text("""
import itertools, os, pathlib
calls, marker = itertools.count(), pathlib.Path(__file__).with_name("crashed")
def policy(position):
    if next(calls) == 2 and not marker.exists():
        marker.write_text(str(position))
        os._exit(9)
    return position.legal_columns[0]
""")
    games = drop7.play_games(str(tmp_path / "mine.py"), range(8), 1)
    assert games.failed.nonzero()[0].tolist() == [2]
    assert games.failures[2].endswith(f"exited with status 9, at {(tmp_path / 'crashed').read_text()}")


def test_deadline_applies_to_each_move_of_request():
    def choose_slowly(position):
        time.sleep(0.1)
        return 3

    games = drop7.play_games(drop7.policy(choose_slowly, deadline_ms=700), range(10), 1, max_moves=1)
    assert games.failures == {} and games.all_columns.tolist() == [3] * 10


@pytest.mark.parametrize(
    ("source", "keys", "message"),
    [
        ("def policy(position:", "", "SyntaxError"),
        ("def choose(position): return 3", "", "it has: choose"),
        ("def policy(board, disc): return 3", "", r"called as policy\(position\)"),
        (CENTER, ":frist=2", "did you mean 'first'"),
        (CENTER, ":first=0.5", "an integer"),
    ],
)
def test_invalid_file_error_names_cause(tmp_path, source, keys, message):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(drop7.InputError, match=message):
        drop7.policy(f"{tmp_path / 'mine.py'}{keys}")


@pytest.mark.parametrize("spec", ["{}", "one-move:leaf={}", "rollout:continuation=({})", "d7p:command={}"])
def test_python_spec_requires_code_access(tmp_path, spec):
    file = tmp_path / "mine.py"
    file.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(drop7.InputError, match="external code"):
        drop7.policy(spec.format(file), access=Access.FILES)
    assert not (tmp_path / "ran").exists()


def penalize_height(cells, next, rise, weight=100.0, power=2):
    total = 0.0
    for row in range(7):
        for column in range(7):
            total += (cells[row, column] > 0) * (7 - row) ** power + (cells[row, column] == next)
    return rise - weight * total


compiled_penalize_height = numba.njit(penalize_height)


def test_leaf_receives_cells_disc_and_clock():
    positions = get_played_positions(70)
    expected = [
        penalize_height(np.array(list(position.board), np.uint8).reshape(7, 7), position.next, position.rise)
        for position in positions
    ]
    assert drop7.leaf(penalize_height).evaluate(positions).tolist() == expected
    assert drop7.leaf(compiled_penalize_height).evaluate(positions).tolist() == expected


@pytest.mark.parametrize(
    "planner",
    [
        "one-move",
        "expectimax:depth=2,strata=2",
        "open-loop:scenarios=2,depth=2",
        "rollout:horizon=2,tail=1,tapes=2",
    ],
)
def test_python_and_numba_leaves_give_equal_values(planner):
    plain, compiled = (
        drop7.policy(planner, leaf=leaf).decide(MID_GAME)
        for leaf in (penalize_height, compiled_penalize_height)
    )
    assert plain.values == compiled.values != drop7.policy(planner).decide(MID_GAME).values


def test_numeric_keys_of_numba_leaf_need_no_compilation():
    drop7.leaf(compiled_penalize_height).evaluate([OPENING])
    miss_count = _build_adapter.cache_info().misses
    values = [
        drop7.leaf(compiled_penalize_height, weight=weight, power=1).evaluate([OPENING])[0]
        for weight in (1, 2.5)
    ]
    assert values == [5 - 7, 5 - 17.5]
    assert _build_adapter.cache_info().misses == miss_count


def fail_leaf(cells, next, rise, fault=0):
    if fault == 0:
        raise ValueError("bad value")
    return np.nan if fault == 1 else np.inf


@pytest.mark.parametrize("function", [fail_leaf, numba.njit(fail_leaf)], ids=["python", "numba"])
@pytest.mark.parametrize(
    ("fault", "message"), [(0, "ValueError: bad value"), (1, "returned nan"), (2, "returned inf")]
)
def test_leaf_error_stops_search(function, fault, message):
    policy = drop7.policy("expectimax:depth=2", leaf=drop7.leaf(function, fault=fault))
    with pytest.raises(SearchError, match=f"{message}.* at [0-9/]+ next="):
        policy.decide(OPENING)
    with pytest.raises(SearchError, match=message):
        drop7.play_games(policy, range(2), 2)


SIDED = """
def policy(position, side="left", edge=False, batch_size=0, mirror=True):
    columns = position.legal_columns[:: -1 if side == "right, then" else 1]
    return columns[0 if edge else min(1 + batch_size, len(columns) - 1)]
"""


def test_string_and_boolean_keys_reach_function_and_round_trip(tmp_path):
    (tmp_path / "mine.py").write_text(SIDED)
    spec = f"{tmp_path / 'mine.py'}:policy"
    policy = drop7.policy(f'{spec},side="right, then",edge=true')
    assert policy == drop7.policy(str(policy)) == drop7.policy(spec, side="right, then", edge=True)
    assert policy.decide(OPENING).column == drop7.play_games(policy, [0], 1, max_moves=1).all_columns[0] == 6
    assert drop7.policy(f"{spec},side=left,edge=no") == drop7.policy(spec)
    assert drop7.policy(str(drop7.policy(spec, side=""))).get_key_values()["side"] == ""
    for keys, message in ({"edge": "maybe"}, "edge must be true or false"), ({"side": 3}, "must be a string"):
        with pytest.raises(drop7.InputError, match=message):
            drop7.policy(spec, **keys)


def test_function_keeps_its_own_batch_size_parameter(tmp_path):
    (tmp_path / "mine.py").write_text(SIDED)
    assert drop7.policy(f"{tmp_path / 'mine.py'}:batch_size=2").decide(OPENING).column == 3


def test_numba_leaf_takes_string_and_boolean_keys():
    @numba.njit
    def select(cells, next, rise, field="next", negate=False):
        return (next if field == "next" else rise) * (-1 if negate else 1)

    leaves = drop7.leaf(select), drop7.leaf(select, field="rise", negate=True)
    assert [leaf.evaluate([OPENING])[0] for leaf in leaves] == [4, -5]


@pytest.mark.parametrize("workers", [1, 2])
def test_mirror_key_makes_policy_mirror_consistent(workers):
    policy = drop7.policy(lambda position: position.legal_columns[0], mirror=True)
    assert policy.decide(MID_GAME).column == 6 - policy.decide(MID_GAME.mirrored()).column
    game = drop7.Game(3)
    for column in drop7.play_games(policy, [3], workers).columns(0).tolist():
        assert column == policy.decide(game.position).column
        game.step(column)


def test_pickled_file_policy_holds_no_platform_specific_path(tmp_path):
    (tmp_path / "mine.py").write_text(CENTER)
    assert b"pathlib" not in pickle.dumps(drop7.policy(str(tmp_path / "mine.py")))


def test_decide_batch_keeps_values_of_returned_decisions():
    policy = drop7.policy(lambda position: drop7.Decision(position.next, values=(None, *range(6))))
    decisions = policy.decide_batch([OPENING, MID_GAME])
    assert decisions.columns.tolist() == [4, 4]
    assert np.array_equal(decisions.values, [[np.nan, *range(6)]] * 2, equal_nan=True)


def test_package_installed_outside_site_packages_is_not_user_code(tmp_path):
    """Hashing a library as large as PyTorch would take minutes."""
    (tmp_path / "vendored-1.0.dist-info").mkdir()
    (tmp_path / "vendored-1.0.dist-info/RECORD").write_text("vendored_library.py,,\n")
    for name in "vendored_library.py", "own_helper.py":
        (tmp_path / name).touch()
    (tmp_path / "mine.py").write_text("import own_helper, vendored_library\n" + CENTER)
    assert {path.name for path in drop7.policy(str(tmp_path / "mine.py")).list_files()} == {
        "mine.py",
        "own_helper.py",
    }


@pytest.mark.parametrize("order", ["C", "F"])
def test_function_digest_covers_array_values(order):
    arrays = [np.full((2, 3), value, order=order) for value in (1.0, 1.0, 2.0)]
    specs = [str(drop7.policy(lambda position, array=array: 3)) for array in arrays]
    assert specs[0] == specs[1] != specs[2]


def test_overriding_key_keeps_function_whose_state_cannot_be_hashed():
    policies = [drop7.policy(lambda position, lock=lock: 3) for lock in (threading.Lock(), threading.Lock())]
    assert str(policies[0]) == str(policies[1])
    assert drop7.policy(policies[0], mirror=True).function_object is policies[0].function_object


def test_function_digest_covers_tensor_values_but_not_addresses():
    torch = pytest.importorskip("torch")
    tensors = [torch.full((3,), value, requires_grad=True) for value in (1.0, 1.0, 2.0)]
    specs = [str(drop7.policy(lambda position, tensor=tensor: 3)) for tensor in tensors]
    assert specs[0] == specs[1] != specs[2]
