"""The limit of a search, in seconds or in simulated moves."""

import time

_MAX_CALL_SECONDS = 0.1  # kernels return this often, so that an interrupt takes effect
_NOMINAL_SIMULATIONS_PER_SECOND = 20_000_000  # of one worker; it selects the number of islands, not the pace
_UNLIMITED = 2**60


class Budget:
    """A limit in wall-clock `seconds` from now or, if `simulations` is given, in simulated moves.

    Attributes:
        limit: The whole budget, in its unit. Another thread may lower it with `shorten`.
        simulation_count: Moves simulated so far, which the search adds to.
    """

    def __init__(self, seconds: float, simulations: int | None, worker_count: int) -> None:
        self.limit, self.simulation_count = simulations or seconds, 0
        self._is_timed, self._worker_count, self._start_time = (
            simulations is None,
            worker_count,
            time.monotonic(),
        )

    def get_elapsed_seconds(self) -> float:
        """Return the wall-clock seconds since the budget was created."""
        return time.monotonic() - self._start_time

    def get_used(self) -> float:
        """Return the amount that has been used, in the unit of `limit`."""
        return self.get_elapsed_seconds() if self._is_timed else self.simulation_count

    def estimate_simulations(self, amount: float) -> float:
        """Return about how many moves all workers simulate with `amount` of the budget."""
        return amount * (self._worker_count * _NOMINAL_SIMULATIONS_PER_SECOND if self._is_timed else 1)

    def shorten(self, seconds: float) -> None:
        """Lower `limit` so that at most about `seconds` remain."""
        remaining = (
            seconds if self._is_timed else seconds * self._worker_count * _NOMINAL_SIMULATIONS_PER_SECOND
        )
        self.limit = min(self.limit, self.get_used() + remaining)

    def get_call_limits(self, amount: float, island_count: int) -> tuple[int, int]:
        """Return `duration_ns` and `max_simulations` for each of `island_count` calls that use up to `amount`."""
        if self._is_timed:
            calls_per_worker = -(-island_count // self._worker_count)
            return int(min(amount, _MAX_CALL_SECONDS) * 1e9 / calls_per_worker), _UNLIMITED
        max_amount = _MAX_CALL_SECONDS * self._worker_count * _NOMINAL_SIMULATIONS_PER_SECOND
        return _UNLIMITED, int(min(amount, max_amount) / island_count)
