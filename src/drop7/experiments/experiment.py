"""An experiment: validated policies, rules and seeds, with the identity that a saved run records."""

import dataclasses
import hashlib
import os
import platform
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite.binding import get_host_cpu_name

from drop7 import registry
from drop7.errors import Cancelled, InputError
from drop7.fileio.paths import format_path, translate_os_errors
from drop7.formats.rounds import Round, gauntlets
from drop7.game.rulesets import Ruleset
from drop7.planners.base import Policy
from drop7.results.games import GAME_FIELDS, Games
from drop7.results.manifest import MAX_POLICIES, Manifest, get_round_file_name, validate_labels
from drop7.results.stored_json import redact_home
from drop7.runners.gathering import build_runner
from drop7.runners.pool import GameRunner, compute_chunk_size
from drop7.runners.scripted import RoundRunner
from drop7.runners.seeded import SeededRunner
from drop7.runtime.cancellation import CancelFlag
from drop7.runtime.thread_pool import resolve_worker_count
from drop7.specs import Access, Spec
lazy from drop7.analysis.control_variate import LUCK_REVISION, compute_control_variates
lazy from drop7.external.python.fingerprint import compute_function_digest
lazy from drop7.network.weights import DEFAULT_WEIGHTS_PATH, get_default_weights_path

_MAX_LUCK_CHUNK_SIZE = 64  # games; measuring luck costs far more than a cheap policy does


@dataclass(frozen=True)
class Experiment:
    """Policies that play the same games. Construction raises InputError if they cannot."""

    names: tuple[str, ...]  # the specs as written
    policies: tuple[Policy, ...]
    rules: Ruleset
    max_moves: int
    seeds: range  # or indices into `rounds`
    rounds: tuple[Round, ...] = ()
    luck: bool = False

    def __post_init__(self) -> None:
        if self.luck and self.rounds:
            raise InputError("luck is measured in seeded games only, not in scripted rounds")
        for policy in self.policies:
            policy.check_ruleset(self.rules)

    def list_runner_factories(self) -> list[Callable[[], GameRunner]]:
        """Return a function for each policy that builds a runner for one thread."""
        return [partial(self._build_runner, policy) for policy in self.policies]

    def iterate_chunks(self, played_count: int, worker_count: int) -> Iterator[range]:
        """Yield the seeds after the first `played_count`. Chunks grow from one game, so results come early."""
        seeds, start = self.seeds[played_count:], 0
        max_size = min(
            compute_chunk_size(policy, len(seeds), self.max_moves, worker_count) for policy in self.policies
        )
        while start < len(seeds):
            size = min(
                1 + start // (4 * worker_count), max_size, _MAX_LUCK_CHUNK_SIZE if self.luck else max_size
            )
            yield seeds[start : start + size]
            start += size

    def iterate_parts(self) -> Iterator[Spec]:
        """Yield the policies and all specs nested in them."""
        return (part for policy in self.policies for part in policy.iterate_parts())

    def list_revisions(self) -> dict[str, int]:
        """Return the behaviour revision of the ruleset, of every policy and leaf, and of luck."""
        revisions = {
            f"{part.family} {part.name}": part.revision for part in [self.rules, *self.iterate_parts()]
        }
        return revisions | ({"luck": LUCK_REVISION} if self.luck else {})

    def compute_file_digests(self) -> dict[str, str]:
        """Return the digests of the rounds, weights, user code and programs, by their names in a manifest."""
        digests = {
            get_round_file_name(index): hashlib.sha256(scripted_round.to_json().encode()).hexdigest()
            for index, scripted_round in enumerate(self.rounds)
        }
        for number, policy in enumerate(self.policies, 1):
            files = (
                self._resolve_file(file) for part in policy.iterate_parts() for file in part.list_files()
            )
            for file in dict.fromkeys(files):
                key = f"{file.name} (policy {number})"
                while key in digests:
                    key += "'"
                digests[key] = compute_file_digest(file)
        if self.luck:
            weights_path = get_default_weights_path(self.rules)
            digests[f"{weights_path.name} (luck)"] = compute_file_digest(weights_path)
        return digests

    def compute_class_digests(self) -> dict[str, str]:
        """Return a digest of the user's subclasses in each policy that has any, by the policy's number from 1."""
        digests = {}
        for number, policy in enumerate(self.policies, 1):
            if classes := [type(part) for part in policy.iterate_parts() if _has_user_class(part)]:
                digests[str(number)] = "".join(map(compute_function_digest, classes))
        return digests

    def _resolve_file(self, file: Path) -> Path:
        """Return the file that is really read. In `list_files`, DEFAULT_WEIGHTS_PATH stands for any shipped weights."""
        is_shipped = file.suffix == ".safetensors" and file == DEFAULT_WEIGHTS_PATH  # the import is slow
        return get_default_weights_path(self.rules) if is_shipped else file

    def build_manifest(
        self, until_decided: bool = False, sequential: bool = False, labels: Sequence[str] = ()
    ) -> Manifest:
        """Return the manifest of a new run. The arguments are those of `compare`."""
        return Manifest(
            policies=[redact_home(name) for name in self.names],
            specs=[redact_home(str(policy)) for policy in self.policies],
            labels=validate_labels(labels, len(self.policies)),
            ruleset=self.rules.id,
            max_moves=self.max_moves,
            first_seed=self.seeds.start,
            games=len(self.seeds),
            rounds=[scripted_round.id for scripted_round in self.rounds],
            gauntlets=bool(self.rounds) and list(self.rounds) == gauntlets(),
            luck=self.luck,
            until_decided=until_decided,
            sequential=sequential or until_decided,
            looks=[],
            revisions=self.list_revisions(),
            files=self.compute_file_digests(),
            classes=self.compute_class_digests(),
            run_id=os.urandom(16).hex(),
            version=version("drop7-lab"),
            machine={
                "system": f"{platform.system()} {platform.machine()}",
                "processor": get_host_cpu_name(),
                "cores": str(resolve_worker_count(None)),
                "python": platform.python_version(),
                "numba": version("numba"),
            },
            started=datetime.now(UTC).isoformat(timespec="seconds"),
        )

    def _build_runner(self, policy: Policy) -> GameRunner:
        if self.rounds:
            return build_runner(
                partial(RoundRunner, self.rounds, policy, self.rules, self.max_moves), policy, self.rules
            )
        runner = build_runner(partial(SeededRunner, policy, self.rules, self.max_moves), policy, self.rules)
        return _LuckRunner(runner, self.rules) if self.luck else runner


def resolve_policies(
    specs: Sequence[Any], rules: Ruleset, level_bonus: int | None, access: Access
) -> tuple[tuple[str, ...], tuple[Policy, ...], Ruleset]:
    """Return the names and policies of `specs`, and `rules` with the one level bonus that all of them use."""
    if not 1 <= len(specs) <= MAX_POLICIES:
        raise InputError(f"a comparison takes 1 to {MAX_POLICIES} policies, got {len(specs):,}")
    policies = tuple(registry.policy(spec, level_bonus, access=access) for spec in specs)
    bonuses = {policy.level_bonus for policy in policies} - {None}
    if len(bonuses) > 1:
        raise InputError("the policies have different level bonuses; pass level_bonus to choose one")
    names = tuple(
        spec.strip() if isinstance(spec, str) and spec.isprintable() else str(policy)
        for spec, policy in zip(specs, policies, strict=True)
    )
    return names, policies, rules.with_bonus(bonuses.pop() if bonuses else None)


def runs_user_code(policy: Policy) -> bool:
    """Return whether any part of `policy` is a user's function, class or program."""
    return any(
        _has_user_class(part) or part.name not in registry.BUILT_IN[part.family]
        for part in policy.iterate_parts()
    )


def compute_file_digest(file: Path) -> str:
    """Return the SHA-256 of `file`."""
    if not file.is_file():
        raise InputError(f"there is no file {format_path(file)}")
    with translate_os_errors("read", file), file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _has_user_class(spec: Spec) -> bool:
    return not type(spec).__module__.startswith("drop7.")


class _LuckRunner:
    """Also computes each game's control variate, on the same worker and outside the policy's time."""

    def __init__(self, runner: GameRunner, rules: Ruleset) -> None:
        self._runner = runner
        one_move = np.array([[name == "moves"] for name in GAME_FIELDS], np.int64)
        compute_control_variates(Games("", rules, 1, one_move, np.zeros(1, np.uint8), 0, {}))  # compiles

    def play(self, seeds: np.ndarray, cancel: CancelFlag) -> Games:
        games, luck = self._runner.play(seeds, cancel), np.zeros(len(seeds), np.int64)
        for index in range(len(games)):
            if cancel.is_set():
                raise Cancelled("the games were cancelled")
            luck[index] = round(compute_control_variates(games.get_slice(index, index + 1))[0])
        return dataclasses.replace(games, luck=luck)
