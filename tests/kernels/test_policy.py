"""A compiled planner works wherever a built-in policy does."""

import pickle
import signal
import subprocess
import sys
import threading

import cloudpickle
import numba
import numpy as np
import pytest

import drop7
from drop7.errors import Cancelled, SearchError
from drop7.kernels import get_legal_mask, is_time_up, planner, play_move, set_column_value
from drop7.runtime.cancellation import CancelFlag

from support.command_line import run_command, run_json_command
from support.fingerprints import get_positions
from support.positions import MID_GAME

SOURCE = """
from drop7.kernels import evaluate_leaf, get_legal_mask, planner, play_move, set_column_value


@planner
def choose_column(context, state, sample_count=7):
    best_column, best_value = -1, -1e18
    for column in range(7):
        if get_legal_mask(state) >> column & 1:
            total = 0.0
            for seed in range(sample_count):
                child, points, game_over = play_move(context, state, column, seed)
                total += points + evaluate_leaf(context, child)
            set_column_value(context, column, total / sample_count)
            if total > best_value:
                best_column, best_value = column, total
    return best_column
"""


@pytest.fixture(scope="module")
def source_file(tmp_path_factory):
    file = tmp_path_factory.mktemp("planner") / "mine.py"
    file.write_text(SOURCE)
    return file


@pytest.fixture(scope="module")
def spec(source_file):
    return f"{source_file}:choose_column"


def run_notebook_cell(source, namespace):
    exec(compile(source, "<cell>", "exec"), namespace)
    return namespace


def count_discs(cells, next, rise):
    return -float((cells > 0).sum())


@pytest.mark.parametrize("leaf", ["learned", "fair:height_load=-25", count_discs, numba.njit(count_discs)])
def test_any_leaf_gives_the_values_of_the_python_api(spec, leaf):
    policy = drop7.policy(spec, leaf=leaf, sample_count=3, mirror=False)
    positions = drop7.PositionBatch.from_positions([MID_GAME] * 3)
    for column, value in enumerate(policy.decide(MID_GAME).values):
        outcomes = drop7.simulate_batch(positions, column, seeds=np.arange(3))
        assert value == pytest.approx(
            np.mean(outcomes.points + drop7.leaf(leaf).evaluate(outcomes.positions))
        )
    assert drop7.policy(str(policy)) == policy


def test_a_batched_leaf_is_gathered_across_games_and_its_errors_propagate(spec):
    batch_sizes = []

    def count_in_batch(cells, next, rise, fails=False):
        batch_sizes.append(len(cells))
        if fails and len(batch_sizes) > 3:
            raise KeyError("broken")
        return -1.0 * (cells > 0).sum((1, 2))

    def play(leaf):
        return drop7.play_games(drop7.policy(spec, leaf=leaf, sample_count=1), range(20), 1, max_moves=5)

    assert (
        play(drop7.leaf(count_in_batch, batched=True)).all_columns.tolist()
        == play(count_discs).all_columns.tolist()
    )
    assert max(batch_sizes) > 1
    with pytest.raises(SearchError, match=r"^the leaf count_in_batch raised KeyError"):
        play(drop7.leaf(count_in_batch, batched=True, fails=True))


def test_keys_can_be_integers_floats_booleans_and_strings():
    @planner
    def echo_keys(context, state, count=1, weight=0.5, *, doubled=False, side="left", offsets=(1, 2)):
        set_column_value(context, 3, count + weight * (1 + doubled) + offsets[1])
        return 0 if side == "left" else 6

    policy = drop7.policy(echo_keys, leaf="fair", mirror=False)
    assert (policy.decide(MID_GAME).column, policy.decide(MID_GAME).values[3]) == (0, 3.5)
    decision = drop7.policy(f"{policy},count=10,weight=0.25,doubled=true,side=right").decide(MID_GAME)
    assert (decision.column, decision.values[3]) == (6, 12.5)


@pytest.mark.parametrize("ruleset", ["hardcore", "normal"])
def test_games_do_not_depend_on_the_threads_and_keep_the_contract(spec, ruleset):
    policy = drop7.policy(spec, leaf="fair")
    serial, parallel = (drop7.play_games(policy, range(12), workers, ruleset=ruleset) for workers in (1, 3))
    assert serial.all_columns.tolist() == parallel.all_columns.tolist()
    assert drop7.check_policy(policy, positions=16, ruleset=ruleset)


def test_commands_accept_it(spec):
    assert run_command("check", spec, "--positions", 8).exit_code == 0
    analysis = run_json_command("analyze", MID_GAME.board, "--next", 4, "--rise", 5, "--policy", spec)
    assert analysis["values"] == list(drop7.policy(spec).decide(MID_GAME).values)


def test_it_is_served_over_d7p(spec):
    command = f"{sys.executable} -m drop7 d7p --policy {spec},leaf=fair"
    served = drop7.play_games(drop7.policy("d7p", command=command), [1], workers=1)
    assert not served.failures
    assert served.all_columns.tolist() == drop7.play_games(f"{spec},leaf=fair", [1]).all_columns.tolist()


def test_it_can_be_the_continuation_of_a_rollout():
    @planner
    def choose_central_column(context, state):
        for column in (3, 2, 4, 1, 5, 0, 6):
            if get_legal_mask(state) >> column & 1:
                return column
        return -1

    compiled = drop7.policy("rollout", continuation=drop7.policy(choose_central_column, mirror=False))
    for position in get_positions("hardcore"):
        assert (
            compiled.decide(position).values
            == drop7.policy("rollout:continuation=center").decide(position).values
        )


def test_a_saved_run_continues_until_the_file_is_edited(source_file, spec, tmp_path):
    drop7.compare(f"{spec},leaf=fair", games=2, out=tmp_path / "run")
    continued = drop7.compare(f"{spec},leaf=fair", games=4, out=tmp_path / "run")
    assert len(continued.games[0]) == 4
    source_file.write_text(SOURCE.replace("total > best_value", "total >= best_value"))
    try:
        with pytest.raises(drop7.InputError, match=r"mine\.py"):
            drop7.compare(f"{spec},leaf=fair", games=6, out=tmp_path / "run")
    finally:
        source_file.write_text(SOURCE)


def test_a_planner_from_a_notebook_can_be_sent_to_another_process():
    policy = drop7.policy(run_notebook_cell(SOURCE, {"__name__": "__main__"})["choose_column"], leaf="fair")
    expected = policy.decide(MID_GAME)
    script = (
        "import pickle, sys; policy, position = pickle.load(sys.stdin.buffer);"
        "pickle.dump(policy.decide(position), sys.stdout.buffer)"
    )
    payload = cloudpickle.dumps((policy, MID_GAME))
    output = subprocess.run([sys.executable, "-c", script], input=payload, stdout=subprocess.PIPE, check=True)
    assert pickle.loads(output.stdout) == expected


def test_redefining_a_helper_in_a_notebook_takes_effect():
    cell = "@planner\ndef choose_column(context, state):\n    return get_column()"
    namespace = run_notebook_cell(cell, {"__name__": "__main__", "planner": planner})
    for column in (2, 5):
        namespace["get_column"] = numba.njit(eval(f"lambda: {column}"))
        policy = drop7.policy(namespace["choose_column"], leaf="fair", mirror=False)
        assert policy.decide(MID_GAME).column == column


def test_a_planner_can_print_recurse_and_call_python_and_other_planners(capsys):
    @numba.njit
    def add_one(number):
        return number + 1

    @planner
    def count_moves(context, state, depth=2):
        if depth == 0:
            return 0
        path = [state, play_move(context, state, 3, 0)[0]]
        return 1 + count_moves(context, path[-1], depth - 1)

    @planner
    def combine(context, state):
        print(state)
        column = add_one(count_moves(context, state))
        with numba.objmode(result="int64"):
            result = add_one(column)
        return result

    assert drop7.policy(combine, leaf="fair", mirror=False).decide(MID_GAME).column == 4
    assert capsys.readouterr().out == f"{MID_GAME}\n"


@planner
def search_until_stopped(context, state, move_count=2**62, polls=True):
    for seed in range(move_count):
        if polls and is_time_up(context):
            break
        play_move(context, state, 3, seed)
    return 3


def test_max_ms_stops_a_planner_that_polls():
    decision = drop7.policy(search_until_stopped, leaf="fair", max_ms=5).decide(MID_GAME)
    assert (decision.column, decision.complete) == (3, False)
    assert (
        drop7.policy(search_until_stopped, leaf="fair", max_ms=60_000, move_count=9).decide(MID_GAME).complete
    )


def test_max_ms_is_an_error_for_a_planner_that_ignores_it():
    policy = drop7.policy(search_until_stopped, leaf="fair", max_ms=1, move_count=1_000_000, polls=False)
    with pytest.raises(SearchError, match="ran past max_ms without calling is_time_up"):
        policy.decide(MID_GAME)


@pytest.mark.parametrize("polls", [False, True])
def test_a_cancelled_planner_yields_no_move(polls):
    cancel = CancelFlag()
    threading.Timer(0.05, cancel.set).start()
    with pytest.raises(Cancelled):
        drop7.policy(search_until_stopped, leaf="fair", polls=polls).decide(MID_GAME, cancel)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGINT to one thread")
@pytest.mark.parametrize(
    "run",
    [lambda policy: policy.decide(MID_GAME), lambda policy: drop7.play_games(policy, range(2), workers=1)],
    ids=["decide", "play_games"],
)
def test_ctrl_c_interrupts_a_planner_that_never_returns(run):
    policy = drop7.policy(search_until_stopped, leaf="fair", polls=False)
    drop7.policy(policy, move_count=0).decide(MID_GAME)  # compiles it
    threading.Timer(0.3, signal.pthread_kill, (threading.main_thread().ident, signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        run(policy)
