"""Specs: policies, leaves and rulesets as frozen values, written `name` or `name:key=value,...`.

A spec is a dataclass whose keys are declared with the `*_field` functions. In text, a nested spec is enclosed in
parentheses, and a value that contains commas, parentheses or spaces in double quotes.
"""

import dataclasses
import numbers
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any, ClassVar, Self

from drop7.errors import InputError, format_truncated, make_unknown_name_error

MAX_SPEC_LENGTH = 4096
MAX_NESTING_DEPTH = 8


class Access(IntEnum):
    """The trust level of a spec's source."""

    BUILT_IN = 0  # may not name files: a request from a browser
    FILES = 1  # may name data files: a third party's study
    CODE = 2  # may import code and start programs: the user


Resolver = Callable[[str, str], "Spec"]  # parses a nested spec from its family and text


@dataclass(frozen=True)
class Parameter:
    """The type, range and documentation of one key or argument."""

    description: str
    allowed: str  # the valid values, as they follow "must be" in a message
    accepts: Callable[[Any], bool]
    convert: Callable[[Any], Any]  # from text, or from an accepted value to its plain type
    family: str | None = None  # of a nested spec
    required_access: Access = Access.BUILT_IN

    def check(self, name: str, argument: Any) -> Any:
        """Return `argument`, a value or its text, converted. Raises an `InputError` that names `name`."""
        try:
            value = self.convert(argument) if isinstance(argument, str) else argument
            if self.accepts(value):
                return self.convert(value)
        except ValueError, KeyError, OverflowError:
            pass
        raise InputError(f"{name} must be {self.allowed}, got {format_truncated(argument)}")


def parse_integer(value: Any) -> int:
    """Return `value`, a number or decimal or hexadecimal text, as an int."""
    if isinstance(value, str):
        return int(value, 16 if "x" in value.lower() else 10)
    return int(value)


def make_integer_parameter(low: int, high: int, description: str = "") -> Parameter:
    """Return a parameter for integers from `low` to `high`, inclusive."""

    def accepts(value: Any) -> bool:
        return isinstance(value, numbers.Integral) and type(value) is not bool and low <= int(value) <= high

    return Parameter(description, f"an integer from {low:,} to {high:,}", accepts, parse_integer)


def integer_field(default: int | None, low: int, high: int, description: str) -> Any:
    """Declare a key for integers from `low` to `high`, inclusive."""
    return parameter_field(default, make_integer_parameter(low, high, description))


def make_float_parameter(low: float, high: float, description: str = "") -> Parameter:
    """Return a parameter for finite numbers from `low` to `high`, inclusive."""

    def accepts(value: Any) -> bool:
        return isinstance(value, numbers.Real) and type(value) is not bool and low <= float(value) <= high

    return Parameter(description, f"a number from {low:g} to {high:g}", accepts, float)


def float_field(default: float | None, low: float, high: float, description: str) -> Any:
    """Declare a key for numbers from `low` to `high`, inclusive."""
    return parameter_field(default, make_float_parameter(low, high, description))


def boolean_field(default: bool, description: str) -> Any:
    """Declare a key for true or false."""
    literals = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}
    parameter = Parameter(
        description,
        "true or false",
        lambda value: value in (0, 1),
        lambda value: literals[str(value).lower()],
    )
    return parameter_field(default, parameter)


def path_field(description: str) -> Any:
    """Declare an optional key for a file path. It requires `Access.FILES`."""

    def accepts(value: Any) -> bool:
        return isinstance(value, str | Path) and value != "" and "\0" not in str(value)

    return parameter_field(
        None, Parameter(description, "a file path", accepts, os.fspath, required_access=Access.FILES)
    )


def spec_field(family: str, default: Spec | None, description: str) -> Any:
    """Declare a key for a nested spec of `family`."""

    def accepts(value: Any) -> bool:
        return isinstance(value, Spec) and value.family == family

    return parameter_field(
        default, Parameter(description, f"a {family}", accepts, lambda value: value, family)
    )


def override_default(base: type[Spec], name: str, default: Any) -> Any:
    """Declare the key `name` of `base` again, with another `default`."""
    return parameter_field(default, base.get_parameters()[name][0])


def parameter_field(default: Any, parameter: Parameter) -> Any:
    """Declare a key that `parameter` validates."""
    return dataclasses.field(default=default, metadata={"key": parameter})


@dataclass(frozen=True, kw_only=True)
class Spec:
    """Subclasses are `@dataclass(frozen=True, kw_only=True)`; their docstring's first line is shown to users."""

    family: ClassVar[str]
    name: ClassVar[str]
    revision: ClassVar[int] = 1  # incremented when equal settings start to play differently

    def __post_init__(self) -> None:
        for name, (parameter, default) in self.get_parameters().items():
            value = getattr(self, name)
            if value is not None or default is not None:
                object.__setattr__(self, name, parameter.check(f"{self.name}: {name}", value))

    @classmethod
    def get_parameters(cls) -> dict[str, tuple[Parameter, Any]]:
        """Return each key's parameter and default. A default of None means that the key is optional."""
        fields = dataclasses.fields(cls)
        return {field.name: (field.metadata["key"], field.default) for field in fields if field.metadata}

    @classmethod
    def from_text(cls, texts: Mapping[str, str], access: Access, resolve: Resolver | None = None) -> Self:
        """Return the spec whose keys have these `texts`. Raises `InputError` for a key that `access` forbids."""
        keys, values = cls.get_parameters(), dict[str, Any](texts)
        for name, text in texts.items():
            if name not in keys:
                raise make_unknown_name_error(f"{cls.name} key", name, keys)
            parameter = keys[name][0]
            if parameter.required_access > access:
                raise InputError(
                    f"{cls.name}: {name} is not allowed here, since it names a file or a program"
                )
            if parameter.family and resolve:
                values[name] = resolve(parameter.family, text)
        return cls(**values)

    def get_settings(self) -> dict[str, Any]:
        """Return the values of the keys that differ from their defaults."""
        values = {
            name: (getattr(self, name), default) for name, (_, default) in self.get_parameters().items()
        }
        return {name: value for name, (value, default) in values.items() if value != default}

    def iterate_parts(self) -> Iterator[Spec]:
        """Yield this spec and, recursively, its nested specs."""
        yield self
        for name in self.get_parameters():
            if isinstance(value := getattr(self, name), Spec):
                yield from value.iterate_parts()

    def list_files(self) -> tuple[Path, ...]:
        """Return the files (weights, source) that this spec reads, excluding those of nested specs."""
        return ()

    def __getstate__(self) -> dict[str, Any]:
        """Return the fields alone, without cached kernels, which cannot be pickled."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def __str__(self) -> str:
        return join_spec(self.name, self.get_settings())


def join_spec(name: str, settings: Mapping[str, Any]) -> str:
    """Return the text of the spec `name` with these `settings`; the inverse of `split_spec`."""
    pairs = ",".join(f"{key}={format_value(value)}" for key, value in settings.items())
    return f"{name}:{pairs}" if pairs else name


def format_value(value: Any) -> str:
    """Return `value` as a spec writes it, with any parentheses or quotes."""
    if isinstance(value, Spec):
        return f"({value})" if ":" in str(value) else str(value)
    if isinstance(value, str):
        return value if re.fullmatch(r'[^,()"\s]+', value) else '"' + value.replace('"', '""') + '"'
    return repr(value).lower().removesuffix(".0")


def split_spec(text: str) -> tuple[str, dict[str, str]]:
    """Return the name in `text`, and the unquoted text of each key's value. Raises `InputError` on bad syntax."""
    if len(text) > MAX_SPEC_LENGTH:
        raise InputError(f"a spec can be at most {MAX_SPEC_LENGTH:,} characters long")
    name, _, rest = text.partition(":")
    texts: dict[str, str] = {}
    for pair in _split_top_level(rest) if rest.strip() else []:
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not (key and equals and value):
            raise InputError(f"expected key=value, got {format_truncated(pair)} in {format_truncated(text)}")
        if key in texts:
            raise InputError(
                f"the key {format_truncated(key)} is given twice; enclose a nested spec in parentheses"
            )
        if value[0] + value[-1] == '""':
            texts[key] = value[1:-1].replace('""', '"')
        else:
            texts[key] = value[1:-1] if value[0] + value[-1] == "()" else value
    return name.strip(), texts


def _split_top_level(text: str) -> list[str]:
    """Split `text` at the commas that are outside parentheses and quotes."""
    parts, depth = [""], 0
    for token in re.findall(r'"[^"]*"|[^",()]+|.', text, re.DOTALL):
        depth += (token == "(") - (token == ")")
        if depth > MAX_NESTING_DEPTH:
            raise InputError(f"specs can be nested at most {MAX_NESTING_DEPTH} deep")
        if depth < 0 or token == '"':
            break
        if token == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += token
    else:
        if depth == 0:
            return parts
    raise InputError(f"unbalanced parentheses or quotes in {format_truncated(text)}")
