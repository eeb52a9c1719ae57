"""Loads the kernels that a first visit needs, and tracks whether Numba is compiling."""

import time
from typing import Any

from numba.core import event

from drop7.analysis.review import review_game
from drop7.game.game import Game
from drop7.registry import DEFAULT_POLICY
from drop7.web.limits import get_cost_limit, resolve_policy

_IDLE_SECONDS = 1.0  # a shorter gap between two kernels counts as one compilation


class CompilationListener(event.Listener):
    """A listener for the event "numba:compile"."""

    def __init__(self) -> None:
        self._active_count, self._last_end_time = 0, -_IDLE_SECONDS

    @property
    def is_compiling(self) -> bool:
        """Whether a kernel is being compiled, or one was a moment ago."""
        return self._active_count > 0 or time.monotonic() - self._last_end_time < _IDLE_SECONDS

    def on_start(self, _event: Any) -> None:
        self._active_count += 1

    def on_end(self, _event: Any) -> None:
        self._active_count, self._last_end_time = self._active_count - 1, time.monotonic()


def load_kernels() -> None:
    """Play, hint and review one move, which loads or compiles their kernels."""
    game = Game(0).play([3])
    get_cost_limit()
    resolve_policy(DEFAULT_POLICY, True).decide(game.position)
    review_game(game, "fast")
