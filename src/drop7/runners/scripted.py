"""Plays policies on scripted rounds."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from drop7 import registry
from drop7.errors import Cancelled, InputError, format_truncated
from drop7.formats.rounds import Round, gauntlets
from drop7.game.game import Game
from drop7.game.position import write_positions
from drop7.game.rulesets import HARDCORE, Ruleset
from drop7.game.scalar import REVEALS
from drop7.jit.records import allocate_record, get_address
from drop7.planners.base import Policy
from drop7.planners.request import REQUEST
from drop7.results.games import CENSORED, FAILED, FINISHED, GAME_FIELDS, Games
from drop7.results.seeds import MAX_MOVES_LIMIT
from drop7.runners.pool import play_in_threads
from drop7.runtime.cancellation import CancelFlag
from drop7.runtime.job import read_decision_clock

_EFFORT_FIELDS = ("work", "depth", "incomplete")


def play_rounds(
    policy: Any,
    rounds: Sequence[Round] | None = None,
    workers: int | None = None,
    level_bonus: int | None = None,
) -> Games:
    """Play scripted rounds.

    Args:
        policy: A spec, a policy or a function.
        rounds: The rounds. The default is the eight gauntlets.
        workers: The number of threads. The default is all cores.
        level_bonus: Points for a rise. The default is the policy's, or else Hardcore's.

    Returns:
        The games, whose `seeds` are indices into `rounds`. A failure of the policy ends that game only.

    Raises:
        InputError: An argument is invalid, or a round is given twice.
    """
    resolved = registry.policy(policy, level_bonus)
    rules = HARDCORE.with_bonus(resolved.level_bonus)
    rounds = validate_rounds(gauntlets() if rounds is None else rounds)
    max_moves = get_max_round_moves(rounds)
    runner_factory = partial(RoundRunner, rounds, resolved, rules, max_moves)
    return play_in_threads(runner_factory, resolved, rules, range(len(rounds)), max_moves, workers)


def validate_rounds(rounds: Iterable[Round]) -> tuple[Round, ...]:
    """Return `rounds` as a tuple. Raise InputError if it is empty, or repeats a script or an id."""
    rounds_by_script: dict[Any, Round] = {}
    for scripted_round in rounds:
        if not isinstance(scripted_round, Round):
            raise InputError(
                f"{format_truncated(scripted_round)} is not a round; read a file with load_round"
            )
        if duplicate := rounds_by_script.get(scripted_round.script):
            raise InputError(
                f"the round {format_truncated(scripted_round.id)} repeats {format_truncated(duplicate.id)},"
                " so it would count twice"
            )
        if any(scripted_round.id == other.id for other in rounds_by_script.values()):
            raise InputError(f"two different rounds have the id {format_truncated(scripted_round.id)}")
        rounds_by_script[scripted_round.script] = scripted_round
    if not rounds_by_script:
        raise InputError("there are no rounds to play")
    return tuple(rounds_by_script.values())


def get_max_round_moves(rounds: Sequence[Round]) -> int:
    """Return the move cap that truncates none of `rounds`."""
    return min(max(scripted_round.max_moves for scripted_round in rounds), MAX_MOVES_LIMIT)


class RoundRunner:
    """The GameRunner of scripted rounds. Rounds are few, so it steps them from Python."""

    def __init__(self, rounds: Sequence[Round], policy: Policy, rules: Ruleset, max_moves: int) -> None:
        self._rounds, self._policy, self._rules, self._max_moves = rounds, policy, rules, max_moves
        self._kernel, self._request = policy.build_mirrored_kernel(rules), allocate_record(REQUEST)
        self._request_address = get_address(self._request)
        self._initial_cancel = CancelFlag()
        self._request["cancel"] = self._initial_cancel.address
        self._kernel(self._request_address, 0)  # compiles, outside the timed section

    def play(self, seeds: np.ndarray, cancel: CancelFlag) -> Games:
        """Play the rounds at the indices `seeds`. Raise Cancelled once `cancel` is set."""
        self._request["cancel"] = cancel.address
        return Games.join([self._play_round(index, cancel) for index in seeds.tolist()])

    def _play_round(self, index: int, cancel: CancelFlag) -> Games:
        scripted_round, request = self._rounds[index], self._request
        uses_wall_clock = self._policy.uses_wall_clock
        game = Game(ruleset=self._rules, script=scripted_round.script)
        fields, seconds, failures = dict.fromkeys(_EFFORT_FIELDS, 0), 0.0, {}
        while not game.game_over and game.moves < min(scripted_round.max_moves, self._max_moves):
            if cancel.is_set():
                raise Cancelled("the rounds were cancelled")
            write_positions(request, [game.position])
            start_time = read_decision_clock(uses_wall_clock)
            self._kernel(self._request_address, 1)
            seconds += read_decision_clock(uses_wall_clock) - start_time
            if (column := int(request["column"][0])) < 0:
                failures[index] = self._kernel.failures[~column]
                break
            game.step(column)
            for name in _EFFORT_FIELDS:
                fields[name] += request[name][0]
        fields.update(
            seeds=index,
            scores=game.score,
            moves=game.moves,
            clears=sum(outcome.clears for outcome in game.history),
            reveals=sum(outcome.slot_values[REVEALS] for outcome in game.history),
            longest_chain=game.longest_chain,
            ending=FAILED if failures else FINISHED if game.game_over else CENSORED,
        )
        table, columns = np.array([[fields[name]] for name in GAME_FIELDS]), np.array(game.columns, np.uint8)
        return Games(str(self._policy), self._rules, self._max_moves, table, columns, seconds, failures)
