"""Endpoints that describe the server: its menus and limits, and whether it is busy."""

from functools import cache

from fastapi import APIRouter, Request

from drop7 import registry
from drop7.errors import InputError
from drop7.formats.rounds import GAUNTLET_IDS, get_gauntlet
from drop7.game.rulesets import RULESETS, Ruleset
from drop7.planners.base import Policy
from drop7.specs import Access
from drop7.web.library import LOCAL_USER
from drop7.web.limits import MAX_BODY_BYTES, REDRAW_COUNT
from drop7.web.schemas import Json
from drop7.web.snapshots import serialize_rules

router = APIRouter()


@router.get("/setup")
def get_setup(request: Request) -> Json:
    """Return what a page needs once: the menus, the limits, and what this client may see."""
    has_runs = request.app.state.runs_directory is not None
    return _build_menus() | {"has_runs": has_runs, "is_guest": request.state.user != LOCAL_USER}


@router.get("/status")
async def get_status(request: Request) -> Json:
    """Return whether kernels are compiling, and the number of pending searches."""
    state = request.app.state
    return {"compiling": state.compilation_listener.is_compiling, "searches": state.executor.pending_count}


@cache
def _build_menus() -> Json:
    rulesets = [ruleset_class() for ruleset_class in RULESETS.values()]
    return {
        "policies": [_describe_policy(name, rulesets) for name in registry.BUILT_IN["policy"]],
        "leaves": list(registry.BUILT_IN["leaf"]),
        "modes": [serialize_rules(rules, 1) for rules in rulesets],
        "default_policy": registry.DEFAULT_POLICY,
        "rounds": [{"id": round_id, "name": get_gauntlet(round_id).name} for round_id in GAUNTLET_IDS],
        "redraw_count": REDRAW_COUNT,
        "max_body_bytes": MAX_BODY_BYTES,
    }


def _describe_policy(name: str, rulesets: list[Ruleset]) -> Json:
    """Return the menu entry of the policy `name`, with the keys that a browser may set."""
    policy, entry = registry.policy(name), registry.describe_spec("policy", name)
    parameters = {key: parameter for key, (parameter, _) in policy.get_parameters().items()}
    keys = [
        key | {"family": parameter.family, "description": parameter.description}
        for key in entry["keys"]
        if (parameter := parameters[key["key"]]).required_access == Access.BUILT_IN
    ]
    modes = [rules.name for rules in rulesets if _supports_ruleset(policy, rules)]
    return entry | {"keys": keys, "view": policy.view, "modes": modes}


def _supports_ruleset(policy: Policy, rules: Ruleset) -> bool:
    try:
        policy.check_ruleset(rules.planning_ruleset)
    except InputError:
        return False
    return True
