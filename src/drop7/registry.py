"""The registry of policies and leaves, and the parsing of their specs. A module is imported on first use."""

import dataclasses
import re
from collections.abc import Mapping
from functools import cache
from pkgutil import resolve_name
from typing import Any

from drop7.errors import InputError, format_truncated, make_unknown_name_error
from drop7.specs import MAX_NESTING_DEPTH, MAX_SPEC_LENGTH, Access, Spec, format_value, join_spec, split_spec
lazy from drop7.evaluators.base import LeafEvaluator
lazy from drop7.planners.base import Policy

BUILT_IN = {
    "policy": {
        "random": "drop7.planners.baselines:Random",
        "center": "drop7.planners.baselines:Center",
        "one-move": "drop7.planners.expectimax.policies:OneMove",
        "expectimax": "drop7.planners.expectimax.policies:Expectimax",
        "open-loop": "drop7.planners.open_loop.policies:OpenLoop",
        "open-loop-beam": "drop7.planners.open_loop.policies:OpenLoopBeam",
        "open-loop-best": "drop7.planners.presets:OpenLoopBest",
        "rollout": "drop7.planners.rollout.policies:Rollout",
        "rollout-best": "drop7.planners.presets:RolloutBest",
        "veto": "drop7.planners.rollout.policies:Veto",
        "determinized": "drop7.planners.open_loop.policies:Determinized",
        "mcts": "drop7.mcts.policy:Mcts",
        "fast": "drop7.planners.selective.fast:Fast",
        "best": "drop7.planners.selective.best:Best",
        "deep": "drop7.planners.selective.best:Deep",
    },
    "leaf": {
        "fair": "drop7.evaluators.heuristic.fair:Fair",
        "fair-fused": "drop7.evaluators.heuristic.fair:FairFused",
        "combined": "drop7.evaluators.heuristic.combined:Combined",
        "recursive": "drop7.evaluators.heuristic.recursive:Recursive",
        "tunneling": "drop7.evaluators.heuristic.tunneling:Tunneling",
        "learned": "drop7.evaluators.learned:Learned",
    },
}

DEFAULT_POLICY = "best"  # gives hints and analyses when the user names no policy

# These import code or start programs, so they need Access.CODE.
EXTERNAL: dict[str, dict[str, str]] = {
    "policy": {
        "python": "drop7.external.python.policy:PythonPolicy",
        "compiled": "drop7.external.python.compiled:CompiledPolicy",
        "d7p": "drop7.external.d7p_client:Engine",
    },
    "leaf": {"python-leaf": "drop7.external.python.leaf:PythonLeaf"},
}
_FUNCTION_SPEC_NAMES = {"policy": "python", "leaf": "python-leaf"}

# The closest built-in specs to the policy ids of drop7-bench. They play other games, so they are not aliases.
BENCH_EQUIVALENTS = {
    "greedy": ("expectimax:depth=1,leaf=combined", "one-move"),
    **{f"expectimax-d{depth}": (f"expectimax:depth={depth},leaf=combined",) for depth in (2, 3, 4)},
    "sparse-d2": ("expectimax:depth=2,strata=5,leaf=combined",),
    "gray-throughput": ("one-move:leaf=tunneling",),
    "rollout-h8": ("rollout:horizon=8,tapes=8",),
    "risk-d2": ("open-loop:scenarios=8,depth=3,risk=0.5",),
    "native-fair-d4-s7": ("expectimax:depth=4",),
    **dict.fromkeys(("rust-fair-d6-s7", "rust-fair-d7-s7"), ("expectimax:depth=6",)),
}

# The shorthand for a user's function: mine.py, mine.py:NAME or package.module:NAME, followed by any keys.
_SHORTHAND = re.compile(
    r"(?:(?P<file>[^=]+?\.py)(?::|$)|(?P<module>[\w.]+):(?=\w+(?:,|$)))(?:(?P<function>\w+)(?:,|$))?(?P<keys>.*)"
)


class CodeAccessError(InputError):
    """A spec would run external code, and its source lacks `Access.CODE`."""


def policy(spec: Any, level_bonus: int | None = None, *, access: Access = Access.CODE, **keys: Any) -> Policy:
    """Return the policy that `spec` describes.

    Args:
        spec: Text such as `open-loop:depth=3,leaf=(tunneling:scale=0.5)`, a `Policy`, or a function from a position
            to a column.
        level_bonus: The bonus to plan for. The default is that of each position's ruleset.
        access: The trust level of the source of `spec`.
        **keys: Values that override the spec's, as in `leaf=function`.

    Raises:
        InputError: A name or key is unknown, a value is out of range, or `access` forbids the spec.
    """
    parsed: Any = parse_spec("policy", spec, access, keys=keys)
    if keys and level_bonus is None:
        level_bonus = getattr(spec, "level_bonus", None)
    return parsed if level_bonus is None else dataclasses.replace(parsed, level_bonus=level_bonus)


def leaf(spec: Any, *, access: Access = Access.CODE, **keys: Any) -> LeafEvaluator:
    """Return the leaf evaluator that `spec` describes.

    Args:
        spec: Text such as `fair:height_load=-25`, a leaf, or a function `f(cells, next, rise)`.
        access: The trust level of the source of `spec`.
        **keys: Values that override the spec's.

    Raises:
        InputError: A name or key is unknown, a value is out of range, or `access` forbids the spec.
    """
    if type(spec) is str and spec in BUILT_IN["leaf"] and not keys:
        return _get_default_leaf(spec)
    parsed: Any = parse_spec("leaf", spec, access, keys=keys)
    return parsed


@cache
def _get_default_leaf(name: str) -> Any:
    """Return one shared instance for `name`, so that `leaf(name).evaluate(...)` in a loop reuses its kernel."""
    return get_spec_class("leaf", name)()


def parse_spec(
    family: str, spec: Any, access: Access, depth: int = 0, keys: Mapping[str, Any] | None = None
) -> Spec:
    """Return the `family` spec for `spec`, with `keys` overridden. `depth` is its nesting depth."""

    def resolve(nested_family: str, nested_spec: Any) -> Spec:
        return parse_spec(nested_family, nested_spec, access, depth + 1)

    if isinstance(spec, Spec) and spec.family == family:
        if not keys:
            return spec
        if (function := getattr(spec, "function_object", None)) is not None:  # its digest may not be unique
            return parse_spec(family, function, access, depth, {**spec.get_settings(), **keys})
        return get_spec_class(family, spec.name).from_text({**spec.get_settings(), **keys}, access, resolve)
    if callable(spec) and access >= Access.CODE:
        function_spec_class: Any = get_spec_class(family, _FUNCTION_SPEC_NAMES[family])
        return function_spec_class.from_function(spec, keys or {}, resolve)
    if not isinstance(spec, str):
        raise InputError(f"a {family} must be a spec or a function, got {format_truncated(spec)}")
    if depth > MAX_NESTING_DEPTH:
        raise InputError(f"specs can be nested at most {MAX_NESTING_DEPTH} deep")
    name, texts = split_spec(expand_shorthand(family, spec))
    texts |= keys or {}
    if name in EXTERNAL[family] and access < Access.CODE:
        raise CodeAccessError(f"the {family} '{name}' runs external code, which is not allowed here")
    return get_spec_class(family, name).from_text(texts, access, resolve)


def expand_shorthand(family: str, spec: str) -> str:
    """Return `spec` with any shorthand for a file or module rewritten as keys. Nothing is imported."""
    match = len(spec) <= MAX_SPEC_LENGTH and _SHORTHAND.fullmatch(spec.strip())
    if not match or match["module"] in list_names(family):
        return spec
    location = {key: match[key] for key in ("file", "module", "function") if match[key]}
    return ",".join(filter(None, [join_spec(_FUNCTION_SPEC_NAMES[family], location), match["keys"]]))


def get_spec_class(family: str, name: str) -> type[Spec]:
    """Import and return the class of the `family` spec `name`, or raise `InputError`."""
    class_paths = BUILT_IN[family] | EXTERNAL[family]
    if family == "policy" and (specs := BENCH_EQUIVALENTS.get(name.lower())):
        raise InputError(
            f"'{name}' is a policy of drop7-bench; the closest here is {' or '.join(map(repr, specs))}"
        )
    if name not in class_paths:
        raise make_unknown_name_error(family, name, class_paths)
    return resolve_name(class_paths[name])


def list_names(family: str) -> list[str]:
    """Return the names of all specs of `family`."""
    return [*BUILT_IN[family], *EXTERNAL[family]]


def describe_spec(family: str, name: str) -> dict[str, Any]:
    """Return the summary and the keys of the `family` spec `name`, as JSON data. Defaults are in spec syntax."""
    spec_class = get_spec_class(family, name)
    keys = [
        {
            "key": key_name,
            "default": None if default is None else format_value(default),
            "allowed": parameter.allowed,
            "meaning": parameter.description,
        }
        for key_name, (parameter, default) in spec_class.get_parameters().items()
    ]
    return {"name": name, "summary": (spec_class.__doc__ or "").partition("\n")[0], "keys": keys}
