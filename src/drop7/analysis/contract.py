"""The contract that every policy and leaf satisfies, as checks that users can run on their own."""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from drop7 import registry
from drop7.errors import SearchError
from drop7.game.position import Position
from drop7.game.rulesets import HARDCORE, Ruleset
from drop7.game.rulesets import ruleset as resolve_ruleset
from drop7.planners.base import Policy, resolve_terminal_value
from drop7.planners.decision import Decision
from drop7.planners.open_loop.policies import OPEN_LOOP_TERMINAL
from drop7.results.games import replay_game
from drop7.runners.pool import play_games
from drop7.specs import make_float_parameter, make_integer_parameter

MAX_POSITIONS = 100_000

_FIRST_SEED = 0xC0470000
_CONCURRENT_GAME_COUNT = 4

type ClauseCheck = Callable[[], Iterator[str]]  # yields a message for each violation of one clause


@dataclass(frozen=True)
class ContractReport:
    """The result of `check_policy` or `check_leaf`. It is true if no clause was violated.

    Attributes:
        subject: The spec that was checked.
        positions: The number of positions.
        clauses: Each clause that was checked, with its first violation or None. If the first clause is violated,
            the others are not checked.
    """

    subject: str
    positions: int
    clauses: dict[str, str | None]

    @property
    def problems(self) -> dict[str, str]:
        """The violated clauses, each with its first violation."""
        return {clause: violation for clause, violation in self.clauses.items() if violation}

    @property
    def passed(self) -> bool:
        """Whether no clause was violated."""
        return not self.problems

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        verb = "satisfies" if self else "violates"
        lines = [f"  {clause}: {f'NO: {text}' if text else 'yes'}" for clause, text in self.clauses.items()]
        return "\n".join([f"{self.subject} {verb} the contract on {self.positions:,} positions", *lines])


def check_policy(
    policy: Any, *, positions: int = 64, ruleset: Ruleset | str = HARDCORE, mirror: bool = True
) -> ContractReport:
    """Check that a policy is legal, deterministic, blind (a function of the position alone) and mirror-consistent.

    A policy with `max_ms` depends on the clock by design, so only its legality is checked.

    Args:
        policy: Anything that `drop7.policy` accepts.
        positions: The number of positions to check, at most 100,000.
        ruleset: A seeded ruleset or its spec.
        mirror: Whether to require mirror consistency. It is never required of `center`.

    Returns:
        The first violation of each clause. An exception in a user's function counts as a violation.

    Raises:
        InputError: An argument is invalid, or the policy does not support `ruleset`.
    """
    subject = registry.policy(policy)
    rules = resolve_ruleset(ruleset).with_bonus(subject.level_bonus)
    sample = sample_positions(positions, rules)
    expected: dict[Position, Decision] = {}

    def check_legality() -> Iterator[str]:
        for position in sample:
            expected[position] = decision = subject.decide(position)
            valued_columns = {column for column, value in enumerate(decision.values) if value is not None}
            if decision.column not in position.legal_columns:
                yield f"it chose a full column (index {decision.column}), at {position}"
            if not valued_columns <= set(position.legal_columns):
                yield f"it gave a value to a full column, at {position}"

    def check_determinism() -> Iterator[str]:
        for position in sample:
            first, second = subject.decide(position), subject.decide(position)
            yield from _compare_decisions(first, second, "in a second call", position)

    def check_blindness() -> Iterator[str]:
        copy = dataclasses.replace(subject)
        for position in reversed(sample):
            yield from _compare_decisions(
                expected[position], copy.decide(position), "after other positions", position
            )
        yield from _compare_with_games(subject, rules, -(-len(sample) // _CONCURRENT_GAME_COUNT))

    def check_mirror_consistency() -> Iterator[str]:
        for position in sample:
            if position.mirrored() == position:
                continue
            actual = subject.decide(position.mirrored()).mirrored()
            yield from _compare_decisions(
                expected[position], actual, "for the mirror image (mirrored back)", position
            )

    checks: dict[str, ClauseCheck] = {"legal": check_legality}
    if subject.is_reproducible:
        checks |= {"deterministic": check_determinism, "blind": check_blindness}
        if mirror and subject.name != "center":
            checks["mirror-consistent"] = check_mirror_consistency
    return _run_checks(str(subject), len(sample), checks)


def check_leaf(
    leaf: Any, *, positions: int = 2000, ruleset: Ruleset | str = HARDCORE, terminal: float | None = None
) -> ContractReport:
    """Check that a leaf is finite, deterministic and blind, and values no live position below death.

    Args:
        leaf: Anything that `drop7.leaf` accepts.
        positions: The number of positions to check, at most 100,000.
        ruleset: A seeded ruleset or its spec.
        terminal: The value of death; unset, the highest default of any planner with this leaf.

    Returns:
        The first violation of each clause. An exception in a user's function counts as a violation.

    Raises:
        InputError: An argument is invalid, or the leaf does not support `ruleset`.
    """
    subject = registry.leaf(leaf)
    terminal_value = resolve_terminal_value(terminal, subject, OPEN_LOOP_TERMINAL)
    terminal_value = make_float_parameter(-1e15, 1e15).check("terminal", terminal_value)
    sample = sample_positions(positions, resolve_ruleset(ruleset))
    expected = np.empty(len(sample))

    def check_finiteness() -> Iterator[str]:
        expected[:] = subject.evaluate(sample)
        for index in np.flatnonzero(~np.isfinite(expected)):
            yield f"it gave {expected[index]}, at {sample[index]}"

    def compare_values(actual: np.ndarray, condition: str) -> Iterator[str]:
        for index in np.flatnonzero(actual != expected):
            yield f"it gave {expected[index]} but {actual[index]} {condition}, at {sample[index]}"

    def check_minimum() -> Iterator[str]:
        if (minimum := expected.min()) < terminal_value:
            yield (
                f"it gave {minimum:,.0f} to the live position {sample[expected.argmin()]}, and death is worth"
                f" {terminal_value:,.0f}, so a search would prefer death; raise its values or lower the key terminal"
            )

    def evaluate_in_reverse() -> np.ndarray:
        return dataclasses.replace(subject).evaluate(sample[::-1])[::-1]  # a copy has no cached values

    checks: dict[str, ClauseCheck] = {
        "finite": check_finiteness,
        "deterministic": lambda: compare_values(subject.evaluate(sample), "in a second call"),
        "blind": lambda: compare_values(evaluate_in_reverse(), "after other positions"),
        "above death": check_minimum,
    }
    return _run_checks(str(subject), len(sample), checks)


def sample_positions(count: int, rules: Ruleset = HARDCORE) -> list[Position]:
    """Return a fixed sample of `count` positions from games of `center` and `random`. Half are close to death."""
    count = make_integer_parameter(1, MAX_POSITIONS).check("the number of positions", count)
    seeds, sample = range(_FIRST_SEED, _FIRST_SEED + -(-count // 8)), []
    games_by_policy = [play_games(policy, seeds, 1, ruleset=rules) for policy in ("center", "random")]
    for index in range(len(seeds)):
        for games in games_by_policy:
            history = [move.before for move in replay_game(games, index).history]
            sample += [history[-1], history[index % len(history)]]
            sample += [history[-2 - index % 3 :][0], history[len(history) * 2 // 3]]
    return sample[:count]


def _run_checks(subject: str, position_count: int, checks: dict[str, ClauseCheck]) -> ContractReport:
    clauses: dict[str, str | None] = {}
    for clause, check in checks.items():
        try:
            clauses[clause] = next(check(), None)
        except SearchError as error:
            clauses[clause] = str(error)
        if next(iter(clauses.values())):  # the other clauses use the first one's results
            break
    return ContractReport(subject, position_count, clauses)


def _compare_decisions(
    expected: Decision, actual: Decision, condition: str, position: Position
) -> Iterator[str]:
    if expected.column != actual.column:
        yield f"it chose column index {expected.column}, but {actual.column} {condition}, at {position}"
    if tuple(expected.values) != tuple(actual.values):
        yield f"it gave other values {condition}, at {position}"


def _compare_with_games(policy: Policy, rules: Ruleset, max_moves: int) -> Iterator[str]:
    """Yield each move of some seeded games that differs from `policy`'s decision for the bare position."""
    seeds = range(_FIRST_SEED, _FIRST_SEED + _CONCURRENT_GAME_COUNT)
    games = play_games(policy, seeds, 1, ruleset=rules, max_moves=max_moves)
    yield from games.failures.values()
    for index in range(len(games)):
        for move in replay_game(games, index).history:
            if (column := policy.decide(move.before).column) != move.column:
                yield f"it played column index {move.column} in a game, but {column} outside it, at {move.before}"
