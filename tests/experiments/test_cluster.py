"""A real scheduler and worker processes on loopback. They start in a directory without the client's files."""

import json
import os
import pickle
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import numpy as np
import pytest

import drop7
from drop7.network.weights import DEFAULT_WEIGHTS_PATH

from support.command_line import run_failing_command, run_json_command
from support.processes import read_pids, wait_until

distributed = pytest.importorskip("distributed")

from drop7.experiments.cluster import client  # noqa: E402
from drop7.experiments.cluster.payload import dump_portably  # noqa: E402


class LoopbackCluster:
    def __init__(self, directory):
        self.directory, self.processes, self.workers = directory, [], []

    def start_scheduler(self, **environment):
        file = self.directory / "scheduler.json"
        self._start_process("scheduler", "--port", "0", "--scheduler-file", file, **environment)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = distributed.Client(self.address, set_as_default=False)

    def set_worker_count(self, count, **environment):
        """Start or kill workers, the newest first."""
        while len(self.workers) < count:
            self.add_worker(**environment)
        while len(self.workers) > count:
            self.workers.pop().kill()
        wait_until(lambda: len(self.client.nthreads()) == count)

    def add_worker(self, **environment):
        """Start a worker without waiting for it."""
        options = "--nthreads", "1", "--no-nanny", "--local-directory", self.directory
        self.workers.append(self._start_process("worker", self.address, *options, **environment))

    def count_executed_tasks(self):
        return self.client.run(lambda dask_worker: dask_worker.state.executed_count)

    def is_busy(self):
        return any(self.client.run(lambda dask_worker: len(dask_worker.state.executing)).values())

    def _start_process(self, *arguments, **environment):
        local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        command = [sys.executable, "-m", "dask", *arguments, *local]
        options = {"cwd": self.directory, "env": os.environ | environment, "stderr": subprocess.DEVNULL}
        self.processes.append(subprocess.Popen(command, **options))
        return self.processes[-1]


@contextmanager
def start_cluster(directory, **environment):
    cluster = LoopbackCluster(directory)
    try:
        cluster.start_scheduler(**environment)
        with cluster.client:
            yield cluster
    finally:
        for process in cluster.processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with start_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def without_package(tmp_path):
    """The environment of a machine on which `import drop7` fails."""
    (tmp_path / "drop7.py").write_text("raise ModuleNotFoundError(\"No module named 'drop7'\")")
    return {"PYTHONPATH": str(tmp_path)}


def assert_equal_games(comparison, expected):
    for games, expected_games in zip(comparison.games, expected.games, strict=True):
        assert np.array_equal(games.table, expected_games.table)
        assert np.array_equal(games.all_columns, expected_games.all_columns)
    assert comparison.differences == expected.differences


def compare_with_late_worker(cluster, policy, **environment):
    def add_worker(_played, _games, from_disk):
        if from_disk:
            cluster.set_worker_count(2, **environment)

    cluster.set_worker_count(1)
    drop7.compare(policy, games=10**6, scheduler=cluster.address, progress=add_worker)


def test_results_equal_those_of_local_run(cluster):
    cluster.set_worker_count(2)
    arguments = "compare", "center", "one-move", "--games", 60
    local, previous_counts = run_json_command(*arguments), cluster.count_executed_tasks()
    assert run_json_command(*arguments, "--scheduler", cluster.address)["differences"] == local["differences"]
    assert all(count > previous_counts[worker] for worker, count in cluster.count_executed_tasks().items())


def test_user_weights_and_code_are_sent_to_workers(cluster, tmp_path, monkeypatch):
    cluster.set_worker_count(2)
    monkeypatch.chdir(tmp_path)
    shutil.copy(DEFAULT_WEIGHTS_PATH, "own.safetensors")  # a relative path, which the workers cannot resolve
    Path("mine.py").write_text("def leaf(cells, next, rise):\n    return -1.0 * cells.sum((-2, -1))\n")
    leaves = "learned:weights=own.safetensors", "mine.py", "mine.py:leaf,batched=true"
    policies = [f"one-move:leaf=({leaf})" for leaf in leaves]
    local = drop7.compare(*policies, games=4, luck=True)
    assert_equal_games(drop7.compare(*policies, games=4, luck=True, scheduler=cluster.address), local)


def test_compiled_planners_run_on_workers(cluster, tmp_path):
    cluster.set_worker_count(1)
    source = (
        "import numpy as np\nfrom drop7.kernels import STATE, get_legal_mask, planner\n@planner\n"
        "def policy(context, state):\n    return int(np.log2(get_legal_mask(np.full(1, state, STATE)[0])))\n"
    )
    (tmp_path / "compiled.py").write_text(source)
    exec(source, notebook := {"__name__": "__main__"})
    policies = f"{tmp_path}/compiled.py:policy,leaf=fair", drop7.policy(notebook["policy"], leaf="fair")
    local = drop7.compare(*policies, games=4)
    assert_equal_games(drop7.compare(*policies, games=4, scheduler=cluster.address), local)


def test_ctrl_c_cancels_running_tasks(cluster):
    def interrupt_when_busy():
        wait_until(cluster.is_busy)
        time.sleep(0.5)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    def start_thread(*_):
        threading.Thread(target=interrupt_when_busy, daemon=True).start()

    cluster.set_worker_count(2)
    with pytest.raises(KeyboardInterrupt):
        drop7.compare(
            "expectimax:depth=5", scheduler=cluster.address, progress=start_thread
        )  # runs for hours
    wait_until(lambda: not cluster.is_busy())


def test_terminated_client_cancels_running_tasks(cluster):
    cluster.set_worker_count(2)
    script = f"import drop7; drop7.compare('expectimax:depth=5', scheduler={cluster.address!r})"
    with subprocess.Popen([sys.executable, "-c", script]) as process:
        try:
            wait_until(cluster.is_busy)
            time.sleep(1)
            assert cluster.is_busy()
        finally:
            process.terminate()
    wait_until(lambda: not cluster.is_busy())


def test_worker_killed_during_run_loses_no_game(cluster):
    def kill_worker(played, *_):
        if played > 10 and len(cluster.workers) == 2:
            cluster.set_worker_count(1)

    cluster.set_worker_count(2)
    result = drop7.compare("center", "one-move", games=300, scheduler=cluster.address, progress=kill_worker)
    assert len(cluster.workers) == 1
    assert_equal_games(result, drop7.compare("center", "one-move", games=300))


def test_worker_without_package_is_named_even_if_it_joins_late(cluster, without_package):
    with pytest.raises(drop7.InputError, match=r"worker tcp://127\.0\.0\.1:\d+ cannot import Drop7 lab"):
        compare_with_late_worker(cluster, "center", **without_package)
    assert "cannot import Drop7 lab" in run_failing_command(
        "compare", "center", "--scheduler", cluster.address
    )
    cluster.set_worker_count(1)


def test_worker_with_other_behaviour_is_rejected(cluster, tmp_path):
    shutil.copytree(Path(drop7.__file__).parent, tmp_path / "drop7")
    with (tmp_path / "drop7/planners/baselines.py").open("a") as source:
        print("Random.revision += 1", file=source)
        print("Center.build_kernel = lambda _, rules: Random().build_kernel(rules)", file=source)
    with pytest.raises(drop7.InputError, match="has different Drop7 lab code, which plays differently"):
        compare_with_late_worker(cluster, "center", PYTHONPATH=str(tmp_path))
    with pytest.raises(
        drop7.InputError, match=r"has different Drop7 lab code \(revision \d+ of policy random"
    ):
        drop7.compare("random", scheduler=cluster.address)
    cluster.set_worker_count(1)


def test_scheduler_without_package_is_named(tmp_path, without_package):
    with start_cluster(tmp_path, **without_package) as cluster:
        message = run_failing_command("compare", "center", "--scheduler", cluster.address)
    assert f"the scheduler {cluster.address} cannot import Drop7 lab" in message


def test_game_finishes_after_more_worker_deaths_than_dask_allows(tmp_path, monkeypatch):
    """With allowed-failures at 0, Dask gives a task up at the first death, as it does at the fourth by default."""
    pid_file = tmp_path / "pids"

    def kill_worker(cells, next, rise, deaths=2):
        if len(pid_file.read_text().split()) < deaths:
            with pid_file.open("a") as stream:
                print(os.getpid(), file=stream)
            os._exit(1)
        return 0

    pid_file.touch()
    with start_cluster(tmp_path, DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES="0") as cluster:
        options = {"games": 1, "max_moves": 3, "scheduler": cluster.address}
        options["notify"] = lambda _message: cluster.add_worker()  # at the start, and after each death
        comparison = drop7.compare(drop7.policy("one-move", leaf=kill_worker), **options)
        assert len(read_pids(pid_file)) == 2 and comparison.games[0].moves.tolist() == [3]

        monkeypatch.setattr(client, "MAX_WORKER_DEATHS", 1)
        with pytest.raises(drop7.Drop7Error, match="workers died while playing the same games"):
            drop7.compare(drop7.policy("one-move", leaf=drop7.leaf(kill_worker, deaths=99)), **options)


def test_paths_are_pickled_without_their_platform_class():
    path = Path("models", "mine.npy")
    content = dump_portably([lambda: path, PurePosixPath("a")])
    assert type(path).__name__.encode() not in content.replace(b"PurePosixPath", b"")
    function, pure_path = pickle.loads(content)
    assert (function(), pure_path) == (path, PurePosixPath("a"))


@pytest.mark.parametrize("address", ["", "no-such-protocol://", "host:port"])
def test_invalid_address_is_named(address):
    assert "cannot reach a Dask scheduler" in run_failing_command("compare", "center", "--scheduler", address)


def test_client_that_fails_to_start_prints_no_traceback():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tls://127.0.0.1:{reserved.getsockname()[1]}"  # with no certificates
        command = [sys.executable, "-m", "drop7", "compare", "center", "--scheduler", address]
        (line,) = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    assert "cannot reach a Dask scheduler" in line
