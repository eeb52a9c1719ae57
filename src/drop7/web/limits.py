"""Limits on what a browser may request."""

from functools import cache, lru_cache
from typing import Any

from drop7 import registry
from drop7.errors import InputError
from drop7.fileio.json_input import MAX_FILE_BYTES
from drop7.planners.base import Policy
from drop7.specs import Access

MAX_BODY_BYTES = MAX_FILE_BYTES
MAX_GAME_MOVES = 5000
MAX_RUNNING_SEARCHES = 8
MAX_PENDING_SEARCHES = 64  # running or queued
REDRAW_COUNT = 100

# Costs are those of `Policy.cost()`: engine moves for one decision, in the worst case.
MAX_INLINE_COST = 1e7  # about 0.2 s
_BASE_COST_LIMIT = 1e9
_REDRAW_COST_FACTOR = 5  # all the redraws of a request may cost this many times the limit of one decision


@lru_cache(maxsize=16)  # a policy reuses its working memory between decisions
def resolve_policy(spec: str, for_analysis: bool = False) -> Policy:
    """Return the built-in policy `spec`, or its analysis variant.

    Raises:
        InputError: `spec` is invalid, names a file or user code, or exceeds the cost limit.
    """
    policy = registry.policy(spec, access=Access.BUILT_IN)
    policy = policy.for_analysis() if for_analysis else policy
    _check_cost(f"one decision of {policy}", policy.cost(), get_cost_limit())
    return policy


def check_redraw_cost(policy: Policy) -> None:
    """Raise InputError if `REDRAW_COUNT` decisions of `policy` could exceed the limit."""
    limit = _REDRAW_COST_FACTOR * get_cost_limit()
    _check_cost(f"{REDRAW_COUNT} redraws of {policy}", REDRAW_COUNT * policy.cost(), limit)


def check_trace_cost(policy: Policy) -> None:
    """Raise InputError if `trace_scenario` of `policy`, which `max_ms` does not stop, could exceed the limit."""
    _check_cost(f"a replay of {policy}, which ignores max_ms,", policy.estimate_cost(), get_cost_limit())


def check_move_count(moves: Any) -> None:
    """Raise InputError if `moves` is a list longer than `MAX_GAME_MOVES`."""
    if isinstance(moves, list) and len(moves) > MAX_GAME_MOVES:
        raise InputError(
            f"the game has {len(moves):,} moves, and the playground's limit is {MAX_GAME_MOVES:,}"
        )


@cache
def get_cost_limit() -> float:
    """Return the cost limit of one decision, which admits every built-in policy with its default settings."""
    policies = [registry.policy(name) for name in registry.BUILT_IN["policy"]]
    return max(_BASE_COST_LIMIT, *[max(policy.cost(), policy.for_analysis().cost()) for policy in policies])


def _check_cost(description: str, cost: float, limit: float) -> None:
    if cost > limit:
        raise InputError(
            f"{description} could cost {cost:.1e} engine moves, and the playground's limit is {limit:.0e};"
            " choose smaller settings, or use the command line"
        )
