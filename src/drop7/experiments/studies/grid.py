"""Grids and search spaces over a policy's keys. Specs stay text here, so no policy's code is imported."""

from collections.abc import Iterator, Mapping
from itertools import product
from math import prod
from typing import Any

from drop7 import registry
from drop7.errors import InputError, format_truncated, make_unknown_name_error
from drop7.specs import MAX_NESTING_DEPTH, format_value, split_spec

MAX_GRID_POINTS = 200


def expand_grid(grid: Mapping[str, Any]) -> list[str]:
    """Return the spec `policy` with every combination of the other keys' values. The last key varies fastest."""
    axes = flatten_axes(grid)
    if not all(isinstance(spec, str) for spec in axes.get("policy", [None])):
        raise InputError('it needs the policy whose keys it varies, as in policy = "rollout"')
    if (size := prod(map(len, axes.values()))) > MAX_GRID_POINTS:
        raise InputError(f"it has {min(size, 10**15):,} points or more, and the limit is {MAX_GRID_POINTS}")
    points = (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
    return [apply_settings(settings.pop("policy"), settings) for settings in points]


def flatten_axes(table: Mapping[str, Any], allows_ranges: bool = False) -> dict[str, Any]:
    """Return a list of values for each dotted key of `table`; with `allows_ranges`, or a table with `low`/`high`."""
    axes: dict[str, Any] = {}
    for name, axis in _iterate_axes(table, "", allows_ranges):
        if name in axes:
            raise InputError(f"the key {format_truncated(name)} is given twice")
        axes[name] = axis
    return axes


def apply_settings(spec: str, settings: Mapping[str, Any]) -> str:
    """Return the policy `spec` with each dotted key of `settings` set."""
    for name in sorted(settings, key=lambda name: name.count(".")):  # a nested spec before its own keys
        spec = _set_key("policy", spec, name.split("."), settings[name])
    return spec


def _iterate_axes(table: Mapping[str, Any], prefix: str, allows_ranges: bool) -> Iterator[tuple[str, Any]]:
    """TOML parses `leaf.scale = [...]` as a nested table."""
    for key, axis in table.items():
        name, values = prefix + key, axis if isinstance(axis, list) else [axis]
        if name.count(".") > MAX_NESTING_DEPTH:
            raise InputError(f"keys can be nested at most {MAX_NESTING_DEPTH} deep")
        if not all(word.isidentifier() for word in name.split(".")):
            raise InputError(f"{format_truncated(name)} cannot be a policy's key")
        if isinstance(axis, dict) and any(
            isinstance(axis.get(bound), int | float) for bound in ("low", "high")
        ):
            if allows_ranges:
                yield name, axis
                continue
            if axis.keys() >= {"low", "high"}:
                raise InputError(
                    f"{name} is a range, which only `tune` searches; a grid takes a list of values"
                )
        if isinstance(axis, dict):
            yield from _iterate_axes(axis, f"{name}.", allows_ranges)
        elif values and all(isinstance(value, str | int | float) for value in values):
            yield name, values
        else:
            raise InputError(
                f"{name} must be a list of numbers, specs or booleans, got {format_truncated(axis)}"
            )


def _set_key(family: str, spec: str, path: list[str], value: Any) -> str:
    name, settings = split_spec(registry.expand_shorthand(family, spec))
    parameters, (key, *nested_path) = registry.get_spec_class(family, name).get_parameters(), path
    if nested_path:
        if key not in parameters:
            raise make_unknown_name_error(f"{name} key", key, parameters)
        nested_family, nested_spec = parameters[key][0].family, settings.get(key, parameters[key][1])
        if nested_family is None:
            raise InputError(f"{name}'s {key} has no keys of its own")
        if nested_spec is None:
            raise InputError(f"{name}'s {key} is unset, so name one before varying its keys")
        value = _set_key(nested_family, str(nested_spec), nested_path, value)

    def format_setting(key: str, value: Any) -> str:
        if not (key in parameters and parameters[key][0].family and isinstance(value, str)):
            return format_value(value)
        if value.startswith("(") and value.endswith(")"):
            return value
        return f"({value})" if ":" in value else format_value(value)

    pairs = (settings | {key: value}).items()
    return f"{name}:" + ",".join(f"{key}={format_setting(key, value)}" for key, value in pairs)
