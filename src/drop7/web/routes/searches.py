"""Endpoints that run a policy."""

import secrets
import time
from weakref import WeakKeyDictionary

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import Response

from drop7.analysis.review import resolve_review_policy, review_game
from drop7.analysis.review_summary import summarize_review
from drop7.engine.bitboard import SIZE
from drop7.errors import Cancelled, InputError
from drop7.game.rulesets import Ruleset
from drop7.planners.base import Policy
from drop7.planners.inspection import ScenarioPlanner, TreePlanner
from drop7.planners.rollout.policies import TapePolicy
from drop7.runtime.cancellation import CancelFlag
from drop7.web.decisions import serialize_decision, serialize_scenario, serialize_tree_node, serialize_unit
from drop7.web.game_spec import GameSpec
from drop7.web.limits import (
    MAX_INLINE_COST,
    REDRAW_COUNT,
    check_redraw_cost,
    check_trace_cost,
    resolve_policy,
)
from drop7.web.schemas import Json, ScenarioRequest, SearchRequest, TreeRequest
from drop7.web.search_executor import ProgressCallback, make_json_response

router = APIRouter()

# Handing a search to a thread costs 0.2 ms. These policies run on the event loop instead: they are cheap, and
# their kernels for the listed rulesets are compiled, since they have decided there once.
_inline_rulesets: WeakKeyDictionary[Policy, set[Ruleset]] = WeakKeyDictionary()


async def decide_position(request: Request) -> Response:
    """Return a policy's decision, and the time that it took in `ms`."""
    body = SearchRequest.model_validate_json(await request.body())
    position, policy = body.resolve_search()

    def search(cancel: CancelFlag | None) -> Json:
        start_time = time.perf_counter()
        decision = policy.decide(position, cancel)
        milliseconds = 1000 * (time.perf_counter() - start_time)
        if cancel and policy.cost() <= MAX_INLINE_COST:
            _inline_rulesets.setdefault(policy, set()).add(position.ruleset)
        return (
            serialize_decision(body.parsed_position, decision)
            | _describe_policy(body, policy)
            | {"ms": milliseconds}
        )

    if position.ruleset in _inline_rulesets.get(policy, ()):
        return make_json_response(search(None))
    return await request.app.state.executor.run_search(request, search)


router.add_route("/decide", decide_position, ["POST"])  # a Starlette route: FastAPI's handling costs 0.1 ms


@router.post("/scenario")
async def trace_scenario(body: ScenarioRequest, request: Request) -> Response:
    """Return one sampled scenario of an open-loop plan, or one tape of a rollout."""

    def search(cancel: CancelFlag) -> Json:
        position, policy = body.resolve_search()
        if not isinstance(policy, ScenarioPlanner):
            raise InputError(f"{policy.name} has no scenarios or tapes")
        check_trace_cost(policy)
        options: dict[str, int | None] = {"depth": body.depth} if isinstance(policy, TapePolicy) else {}
        trace = policy.trace_scenario(position, body.columns, body.index, cancel, **options)
        return serialize_scenario(position, trace)

    return await request.app.state.executor.run_search(request, search)


@router.post("/tree")
async def expand_tree(body: TreeRequest, request: Request) -> Response:
    """Return one node of a search tree, with its children."""

    def search(cancel: CancelFlag) -> Json:
        position, policy = body.resolve_search()
        if not isinstance(policy, TreePlanner):
            raise InputError(f"{policy.name} has no search tree")
        node = policy.expand_tree(position, body.path, cancel)
        return serialize_tree_node(node) | _describe_policy(body, policy)

    return await request.app.state.executor.run_search(request, search)


@router.post("/redraw")
async def redraw_decision(body: SearchRequest, request: Request) -> Response:
    """Stream the `counts` of each column over `REDRAW_COUNT` decisions with random values of the key `seed`."""
    position, policy = await run_in_threadpool(body.resolve_search)
    if "seed" not in policy.get_parameters():
        raise InputError(f"{policy.name} has no key seed, so it samples nothing to redraw")
    policy.check_ruleset(position.ruleset)
    check_redraw_cost(policy)

    def search(cancel: CancelFlag, report_progress: ProgressCallback) -> Json:
        counts, seeds = [0] * SIZE, [secrets.randbits(32) for _ in range(REDRAW_COUNT)]
        for decision in policy.decide_with_seeds(position, seeds, cancel):
            if cancel.is_set():
                raise Cancelled("the redraws were cancelled")
            counts[decision.column] += 1
            report_progress({"policy": str(policy), "counts": counts[:]})
        return {"policy": str(policy), "counts": counts}

    return request.app.state.executor.stream_search(request, search)


@router.post("/review")
async def review_moves(body: GameSpec, request: Request) -> Response:
    """Stream the progress of a review, and then `Review.as_dict()` with its `summary` and `display_unit`."""
    game = await run_in_threadpool(body.build_game)
    policy = await run_in_threadpool(lambda: resolve_review_policy(game, resolve_policy("best", True)))

    def search(cancel: CancelFlag, report_progress: ProgressCallback) -> Json:
        def report_moves(move_count: int) -> None:
            report_progress({"done": move_count, "total": game.moves})

        review = review_game(game, policy, progress=report_moves, cancel=cancel)
        unit = serialize_unit(review.unit, review.assumption)
        return review.as_dict() | {"summary": summarize_review(review), "display_unit": unit}

    return request.app.state.executor.stream_search(request, search)


def _describe_policy(body: SearchRequest, policy: Policy) -> Json:
    """Return the spec as it was requested, and as it was searched."""
    return {"policy": body.policy or policy.name, "analysis_policy": str(policy)}
