"""Timings of the engine and the planners through the public API, beside those of drop7-bench."""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any

from drop7 import registry
from drop7.errors import InputError
from drop7.fileio.json_input import MAX_FILE_BYTES, get_required, parse_json_object, read_file
from drop7.fileio.paths import FilePath
from drop7.game.game import Game
from drop7.game.position import Position
from drop7.planners.base import Policy
from drop7.runners.pool import play_games

CENTER_SEEDS = range(0xA5277000, 0xA5277000 + 32_768)
_POSITION_SEEDS = range(0xA5270000, 0xA5270000 + 21)


@dataclass(frozen=True)
class Workload:
    """A benchmark row: the policy, its fastest peer, and the peer's and the target time in yards."""

    policy: str
    peer: str
    peer_yards: float
    target_yards: float


# A yard is the CPU time of the calibration program, benchmarks/yardstick.c: 0.154 s where the peers were measured.
WORKLOADS = (
    Workload("center", "Rust", 0.457, 0.091),
    Workload("expectimax:depth=3,strata=7", "Rust", 0.213, 0.0142),
    Workload("expectimax:depth=4,strata=7", "Rust", 6.59, 0.39),
    Workload("rollout:horizon=16,tail=0", "C++", 0.0597, 0.0024),
    Workload("open-loop:leaf=combined", "TypeScript", 0.480, 0.0032),
    Workload("open-loop:leaf=tunneling", "TypeScript", 0.524, 0.0035),
    Workload("open-loop:leaf=recursive", "TypeScript", 0.807, 0.009),
    Workload("open-loop-beam", "TypeScript", 0.0789, 0.0006),
)


@dataclass(frozen=True)
class Timing:
    """The measurement of one workload."""

    workload: Workload
    seconds: float  # CPU time: of all the games for `center`, otherwise of one decision
    fingerprint: str  # a digest of every column and value


def time_workloads(positions: Sequence[Position], repeats: int) -> Iterator[Timing]:
    """Yield each workload's median time over `repeats` runs on `positions`, after one warm-up run."""
    for workload in WORKLOADS:
        policy, plays_games = registry.policy(workload.policy), workload.policy == "center"
        job: Callable[[], Any] = _play_center if plays_games else partial(_decide_all, policy, positions)
        result = job()
        seconds = median(_measure_cpu_seconds(job) for _ in range(repeats))
        yield Timing(workload, seconds / (1 if plays_games else len(positions)), compute_fingerprint(result))


def sample_mid_game_positions() -> list[Position]:
    """Return 21 positions from games of one-move on fixed seeds, from 25% to 75% of the way through."""
    games, positions = play_games("one-move", _POSITION_SEEDS, workers=1), []
    for index, seed in enumerate(_POSITION_SEEDS):
        game, columns = Game(seed), games.columns(index).tolist()
        for column in columns[: len(columns) * (10 + index) // 40]:
            game.step(column)
        positions.append(game.position)
    return positions


def load_positions(path: FilePath) -> list[Position]:
    """Read a JSON Lines file of objects with `board`, `next` and `rise`. Raises InputError if it is invalid."""
    return read_file(path, _parse_positions)


def _parse_positions(content: bytes) -> list[Position]:
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"the file is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")
    positions = []
    for number, line in enumerate(content.splitlines(), 1):
        try:
            if line.strip():
                entry = parse_json_object(line)
                positions.append(Position(*[get_required(entry, key) for key in ("board", "next", "rise")]))
        except InputError as error:
            raise InputError(f"line {number}: {error}") from None
    if not positions:
        raise InputError("the file holds no positions")
    return positions


def compute_fingerprint(result: Any) -> str:
    """Return a short digest of the repr of `result`."""
    return hashlib.sha256(repr(result).encode()).hexdigest()[:12]


def _play_center() -> list[bytes]:
    games = play_games("center", CENTER_SEEDS, workers=1)
    return [games.scores.tobytes(), games.all_columns.tobytes()]


def _decide_all(policy: Policy, positions: Sequence[Position]) -> list[Any]:
    return [(decision.column, decision.values) for decision in map(policy.decide, positions)]


def _measure_cpu_seconds(job: Callable[[], Any]) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start
