"""The description of a run: its settings, and the identity of the behaviour that played it."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from drop7.errors import InputError, format_truncated
from drop7.game.rulesets import HARDCORE, Ruleset
from drop7.game.rulesets import ruleset as parse_ruleset
from drop7.results.seeds import DEFAULT_MAX_MOVES, format_seed, make_seed_range, validate_max_moves
from drop7.results.stored_json import parse_record

FORMAT = "drop7-run-v1"
MAX_POLICIES = 256


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """The content of manifest.json. Field names are stored keys; those with defaults are absent in older runs."""

    policies: list[str]  # as the user wrote them
    specs: list[str]  # canonical
    labels: list[str] = field(default_factory=list)  # one per policy, or none
    ruleset: str
    max_moves: int
    first_seed: int  # 0 for scripted rounds, whose "seeds" are indices
    games: int  # requested; the limit under `until_decided`
    rounds: list[str]  # ids of scripted rounds
    gauntlets: bool  # whether they are the built-in rounds
    luck: bool
    until_decided: bool
    sequential: bool  # whether the confidence sequence was ever requested
    looks: list[int]  # interim analyses: the game counts at which a verdict was shown
    revisions: dict[str, int] = field(default_factory=dict)  # behaviour revisions; an absent one is 1
    files: dict[str, str]  # digests of weights, user code, programs and rounds
    classes: dict[str, str] = field(default_factory=dict)  # digests of users' subclasses, by policy number
    run_id: str = ""  # random; each games file repeats it
    code: str = ""  # a source digest, which only runs begun before `revisions` have
    version: str
    machine: dict[str, str]
    started: str

    @cached_property
    def rules(self) -> Ruleset:
        """The parsed `ruleset`."""
        return parse_ruleset(self.ruleset)

    @property
    def seeds(self) -> range:
        """The seeds of the requested games."""
        return make_seed_range(self.first_seed, self.games)

    @property
    def display_names(self) -> list[str]:
        """Each policy's label, or its spec as written."""
        return self.labels or self.policies

    def describe_game(self, seed: int) -> str:
        """Return `seed N` or `round ID`."""
        return f"round {format_truncated(self.rounds[seed])}" if self.rounds else f"seed {format_seed(seed)}"

    def is_complete(self, game_count: int) -> bool:
        """Return whether the run is finished after `game_count` games."""
        return game_count >= self.games or (self.until_decided and game_count in self.looks)

    def is_sequential(self, game_count: int) -> bool:
        """Return whether statistics after `game_count` games need the confidence sequence."""
        has_other_analyses = any(size != game_count for size in self.looks)
        return self.sequential or not self.is_complete(game_count) or has_other_analyses

    def get_settings(self) -> dict[str, Any]:
        """Return the options that determine the games, by their names in error messages."""
        return {
            "the policies": self.specs,
            "the level bonus": self.rules.level_bonus,
            "the ruleset": self.ruleset,
            "the rounds": self.rounds,
            "the move cap": self.max_moves,
            "the first seed": format_seed(self.first_seed),
            "--luck": "on" if self.luck else "off",
        }

    def find_mismatch(self, saved: Manifest) -> str | None:
        """Describe the first difference that prevents this run from continuing `saved`."""
        for name, saved_value, value in self._iterate_identity_pairs(saved):
            if saved_value != value:
                return f"{name}: {_format_value(saved_value)} there, but {_format_value(value)} now"
        return None

    def format_command(self, game_count: int) -> str:
        """Return the command that reproduces the statistics after `game_count` games, or finishes the run."""
        is_complete = self.is_complete(game_count)
        target_count = game_count if is_complete else self.games
        options = []
        if not self.rounds:
            options += ["--games", str(target_count), "--seed", format_seed(self.first_seed)]
            options += ["--max-moves", str(self.max_moves)] * (self.max_moves != DEFAULT_MAX_MOVES)
            options += [f"--label={label}" for label in self.labels]
        elif not self.gauntlets:
            for index in range(len(self.rounds)):
                options += ["--round", get_round_file_name(index)]
        rules = self.rules.with_bonus(parse_ruleset(self.rules.name).level_bonus)
        options += ["--ruleset", str(rules)] * (rules != HARDCORE)
        options += ["--level-bonus", str(self.rules.level_bonus)] * (rules != self.rules)
        options += ["--luck"] * self.luck
        if self.until_decided and not is_complete:
            options.append("--until-decided")
        elif not self.rounds and self.is_sequential(target_count):
            options.append("--sequential")
        command = ["drop7", "rounds" if self.rounds else "compare"]
        if any(name.startswith("-") for name in self.policies):  # a name must not be parsed as an option
            return shlex.join([*command, *options, "--", *self.policies])
        return shlex.join([*command, *self.policies, *options])

    def _iterate_identity_pairs(self, saved: Manifest) -> Iterator[tuple[str, Any, Any]]:
        for name, value in self.get_settings().items():
            yield name, saved.get_settings()[name], value
        for name, revision in self.revisions.items():
            yield f"the revision of {name}", saved.revisions.get(name, 1), revision
        renamed = {saved.files[name] for name in saved.files.keys() - self.files.keys()}
        renamed &= {self.files[name] for name in self.files.keys() - saved.files.keys()}
        for name in saved.files | self.files:
            digests = saved.files.get(name), self.files.get(name)
            if not (None in digests and renamed.intersection(digests)):
                yield f"the digest of {name}", *digests


def parse_manifest(content: bytes) -> Manifest:
    """Parse and validate manifest.json."""
    manifest = parse_record(content, Manifest, FORMAT)
    if not 1 <= len(manifest.policies) == len(manifest.specs) <= MAX_POLICIES:
        raise InputError(f"policies and specs must list the same 1 to {MAX_POLICIES} policies")
    if manifest.rounds and manifest.seeds != range(len(manifest.rounds)):
        raise InputError("first_seed and games do not match the rounds")
    validate_labels(manifest.labels, len(manifest.policies))
    validate_max_moves(manifest.max_moves)
    _ = manifest.rules, manifest.seeds  # both properties validate
    return manifest


def validate_labels(labels: Sequence[str], policy_count: int) -> list[str]:
    """Return `labels` as a list: either empty, or one distinct, non-blank text for each policy."""
    if isinstance(labels, str) or not all(isinstance(label, str) and label.strip() for label in labels):
        raise InputError(f"labels must be a list of non-blank strings, got {format_truncated(labels)}")
    if len(labels) not in (0, policy_count):
        raise InputError(f"expected one label for each of the {policy_count} policies, got {len(labels)}")
    if len(set(labels)) < len(labels):
        raise InputError(f"labels must be distinct, got {format_truncated(labels, 200)}")
    return list(labels)


def get_round_file_name(index: int) -> str:
    """Return the name of a run's copy of the scripted round at `index`."""
    return f"round-{index + 1:03}.json"


def _format_value(value: Any) -> str:
    if value in (None, []):
        return "none"
    text = " ".join(value) if isinstance(value, list) else str(value)
    return format_truncated(text[:16] if re.fullmatch(r"\w{64}", text) else text, 200)
