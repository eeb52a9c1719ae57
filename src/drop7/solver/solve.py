"""`drop7.solve`: validates its arguments, runs the search in a thread, and handles interrupts."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass

from drop7.errors import InputError
from drop7.game.game import Game
from drop7.runtime.thread_pool import DaemonPool, resolve_worker_count
from drop7.solver.budget import Budget
from drop7.solver.island import compile_kernel
from drop7.solver.schedule import Schedule
from drop7.solver.search import Search
from drop7.specs import make_float_parameter, make_integer_parameter

DEFAULT_SECONDS = 60

_SECONDS = make_float_parameter(0.01, 10_000_000)
_SIMULATIONS = make_integer_parameter(1, 10**15)
_SEED = make_integer_parameter(0, 2**32 - 1)
_PROGRESS_INTERVAL_SECONDS = 0.1
_COMPLETION_SECONDS = 1.0  # for the rest of the game, after an interrupt


@dataclass(frozen=True)
class Solution:
    """The best line that `solve` found.

    Attributes:
        game: A copy of the given game, played to the end of the line.
        seconds: Wall-clock time of the search.
        simulations: Moves simulated.
    """

    game: Game
    seconds: float
    simulations: int

    @property
    def score(self) -> int:
        """The score of the whole game, including the moves that were given."""
        return self.game.score

    @property
    def columns(self) -> list[int]:
        """The columns, 0-6, of the whole game, including the moves that were given."""
        return self.game.columns

    @property
    def finished(self) -> bool:
        """Whether the line continues until the game is over or out of data."""
        return self.game.next is None


class SolveInterrupted(KeyboardInterrupt):
    """Ctrl-C stopped `solve`. The attribute `solution` holds the best line so far."""

    def __init__(self, solution: Solution) -> None:
        super().__init__(f"the best line so far, in this exception's `solution`, scores {solution.score:,}")
        self.solution = solution


def solve(
    game: Game,
    seconds: float | None = None,
    *,
    simulations: int | None = None,
    workers: int | None = None,
    seed: int = 0,
    on_progress: Callable[[float, Game], object] | None = None,
) -> Solution:
    """Search for the highest-scoring way to finish a game whose discs and hidden numbers are known.

    The solver reads the game's whole script, so its scores are not comparable with any policy's.

    Args:
        game: A game with a script, at any move. It is not modified.
        seconds: The wall-clock budget, excluding compilation. Default: 60.
        simulations: A budget in simulated moves instead, with which equal arguments give the same line.
        workers: The number of threads. Default: all cores.
        seed: Seeds the search's random numbers.
        on_progress: Called ten times a second with the fraction of the budget used and the best game so far.

    Returns:
        The best line found.

    Raises:
        InputError: `game` has no script or no move left, or an argument is invalid.
        SolveInterrupted: On Ctrl-C, after about a second in which the line is completed.
    """
    if not isinstance(game, Game) or game.script is None:
        raise InputError(
            "game must be a Game with a script, such as load_round(id).create_game()"
            " or Game(ruleset='sequence', script=load_sequence(path))"
        )
    if game.next is None:
        state = "over" if game.game_over else "out of data"
        raise InputError(f"the game is {state} after {game.moves:,} moves, so there is nothing to solve")
    if seconds is not None and simulations is not None:
        raise InputError("give seconds or simulations, not both")
    seconds = _SECONDS.check("seconds", DEFAULT_SECONDS if seconds is None else seconds)
    simulations = None if simulations is None else _SIMULATIONS.check("simulations", simulations)
    worker_count, seed = resolve_worker_count(workers), _SEED.check("seed", seed)

    compile_kernel()
    budget = Budget(seconds, simulations, worker_count)
    search = Search(game.copy(), Schedule(game, game.script), budget, worker_count, seed)

    def get_solution() -> Solution:
        return Solution(search.best_game, budget.get_elapsed_seconds(), budget.simulation_count)

    def report_progress() -> None:
        if on_progress:
            on_progress(min(1, budget.get_used() / budget.limit), search.best_game)

    # The search has its own thread, so an interrupt never leaves its state half updated.
    pool = DaemonPool(1)
    future = pool.submit(search.run)
    try:
        _wait_for_search(future, report_progress)
    except KeyboardInterrupt:
        with suppress(KeyboardInterrupt):  # a second Ctrl-C skips the completion
            budget.shorten(_COMPLETION_SECONDS)
            _wait_for_search(future, lambda: None)
        raise SolveInterrupted(get_solution()) from None
    finally:
        budget.shorten(0)
        pool.close()
    return get_solution()


def _wait_for_search(future: Future[None], on_poll: Callable[[], None]) -> None:
    """Wait until `future` is done, call `on_poll` at intervals, and raise the search's exception if it failed."""
    while wait([future], _PROGRESS_INTERVAL_SECONDS).not_done:
        on_poll()
    future.result()
