"""The decorator of the API's functions, which checks their argument types at compile time."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core.errors import TypingError
from numba.extending import overload

ARGUMENT_ERROR = "Wrong argument type: "  # starts the message, which Numba embeds in a far longer one


def _is_named_tuple(kind: Any, name: str) -> bool:
    return isinstance(kind, types.BaseNamedTuple) and kind.instance_class.__name__ == name


def _is_vector(kind: Any, annotation: str) -> bool:
    return isinstance(kind, types.Array) and kind.ndim == 1 and _TYPE_CHECKS[annotation][1](kind.dtype)


# For each annotation: its description, and a predicate on Numba types.
_TYPE_CHECKS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "Context": ("the planner's context", lambda kind: _is_named_tuple(kind, "Context")),
    "State": ("a state", lambda kind: _is_named_tuple(kind, "State")),
    "int": ("an integer", lambda kind: isinstance(kind, types.Integer)),
    "float": ("a number", lambda kind: isinstance(kind, types.Integer | types.Float)),
    "None": ("None", lambda kind: kind == types.none),
    "StateArray": ("a 1-D array of states", lambda kind: _is_vector(kind, "State")),
    "IntegerArray": ("a 1-D array of integers", lambda kind: _is_vector(kind, "int")),
}


def api_function[Function: Callable[..., Any]](*, allocates: bool = False) -> Callable[[Function], Function]:
    """Return a decorator that makes a function callable from compiled code, with the types that it annotates.

    The function may create arrays only with `allocates`; otherwise it is inlined and counts no references.
    """

    def decorate(function: Function) -> Function:
        options = {"_nrt": allocates, "forceinline": not allocates, "error_model": "numpy"}

        @overload(function, strict=False, jit_options=options)
        def select_implementation(*arguments: Any, **keywords: Any) -> Any:
            _check_arguments(function.__name__, _get_signature(function), arguments, keywords)
            return function

        return function

    return decorate


def _get_signature(function: Callable[..., Any]) -> inspect.Signature:
    return inspect.signature(function, annotation_format=Format.STRING)


def _check_arguments(name: str, signature: inspect.Signature, arguments: Any, keywords: Any) -> None:
    try:
        bound = signature.bind(*arguments, **keywords).arguments
    except TypeError as error:
        raise TypingError(f"{ARGUMENT_ERROR}{name}({', '.join(signature.parameters)}): {error}") from None
    for parameter, kind in bound.items():
        checks = [_TYPE_CHECKS[option] for option in signature.parameters[parameter].annotation.split(" | ")]
        if not any(accepts(kind) for _, accepts in checks):
            expected = " or ".join(description for description, _ in checks)
            raise TypingError(f"{ARGUMENT_ERROR}{name} takes {expected} as `{parameter}`, not {kind}")
