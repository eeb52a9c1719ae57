"""The base of specs that wrap a user's function: where the function comes from, and its keys."""

import dataclasses
import functools
import inspect
import numbers
import re
from annotationlib import Format
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self
from weakref import WeakValueDictionary

import numpy as np

from drop7.errors import InputError, format_truncated, make_unknown_name_error
from drop7.external.python.fingerprint import compute_function_digest
from drop7.external.python.loading import SourceFile, list_module_files, load_module, read_source
from drop7.specs import (
    Access,
    Parameter,
    Resolver,
    Spec,
    boolean_field,
    make_float_parameter,
    make_integer_parameter,
    parameter_field,
    path_field,
)

type Function = Callable[..., Any]
type KeyValue = bool | int | float | str

_MAX_FLOAT = 1e300
_KEY_PARAMETERS: dict[type, Parameter] = {
    bool: boolean_field(False, "").metadata["key"],
    int: dataclasses.replace(
        make_integer_parameter(-(2**63), 2**63 - 1),
        allowed="an integer (to allow fractions, write its default as a float)",
    ),
    float: make_float_parameter(-_MAX_FLOAT, _MAX_FLOAT),
    str: Parameter("", "a string", lambda value: isinstance(value, str), str),
}
# A function's own parameter with this name takes the key over, since many models have one.
_OVERRIDABLE_KEY = "batch_size"

# Function objects by the value of their key `function`, which is NAME@DIGEST.
_function_objects: WeakValueDictionary[str, Function] = WeakValueDictionary()


def _name_field(description: str, pattern: str) -> Any:
    def accepts(text: Any) -> bool:
        return isinstance(text, str) and bool(re.fullmatch(pattern, text))

    return parameter_field(
        None, Parameter(description, "a Python name", accepts, str, required_access=Access.CODE)
    )


@dataclass(frozen=True, kw_only=True)
class FunctionSpec(Spec):
    """A spec of a function in a file, in a module, or given as an object.

    Beside the declared keys, each further parameter of the function is a key if its default is a boolean, a number
    or a string. A subclass sets `argument_names` and may declare keys of its own, nested specs included.
    """

    argument_names: ClassVar[tuple[str, ...]]  # of the positional arguments that the function is called with

    file: str | None = path_field("the Python file that defines the function")
    module: str | None = _name_field("the importable module that defines the function", r"\w+(\.\w+)*")
    function: str | None = _name_field("the function's name; unset, policy or leaf", r"\w+(@[0-9a-f]+)?")

    overrides: tuple[tuple[str, KeyValue], ...] = ()  # the function's keys that differ from their defaults
    source: SourceFile | None = dataclasses.field(default=None, repr=False)
    function_object: Function | None = dataclasses.field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.file and not (self.source and self.source.name == str(self.file)):
            object.__setattr__(self, "source", read_source(str(self.file)))
        if not (self.file or self.module) and self.function_object is None:
            object.__setattr__(self, "function_object", _get_function_object(self.name, self.function))
        super().__post_init__()
        keys, given = self.get_function_keys(), dict(self.overrides)
        if unknown_keys := [name for name in given if name not in keys]:
            raise make_unknown_name_error(
                f"{self.function_name} key", unknown_keys[0], [*keys, *self.get_parameters()]
            )
        values = {name: key.check(name, given.get(name, default)) for name, (key, default) in keys.items()}
        overrides = tuple((name, value) for name, value in values.items() if value != keys[name][1])
        object.__setattr__(self, "overrides", overrides)

    @classmethod
    def from_function(
        cls, function: Function, keys: Mapping[str, Any], resolve: Resolver | None = None
    ) -> Self:
        """Return the spec of the object `function` with `keys`. Its text holds a digest of the function."""
        name = re.sub(r"\W", "", getattr(function, "__name__", type(function).__name__))
        identifier = f"{name}@{compute_function_digest(function)}"
        if not hasattr(function, "__weakref__") and not inspect.isroutine(function):
            function = functools.partial(function)  # which supports weak references
        _function_objects[identifier] = function
        return cls.from_text({**keys, "function": identifier}, Access.CODE, resolve)

    @classmethod
    def from_text(cls, given: Mapping[str, Any], access: Access, resolve: Resolver | None = None) -> Self:
        """Load the function that `given` names, and return a spec of the class that suits it."""
        if access < Access.CODE:
            raise InputError(f"{cls.name} runs external code, which is not allowed here")
        location = {
            name: key.check(f"{cls.name}: {name}", given[name])
            for name, (key, _) in FunctionSpec.get_parameters().items()
            if given.get(name) is not None
        }
        if "file" in location and "module" in location:
            raise InputError(f"{cls.name} takes a file or a module, not both")
        source = read_source(location["file"]) if "file" in location else None
        if origin := source or location.get("module"):
            function = _get_function(origin, location.get("function", cls.family))
        else:
            function = _get_function_object(cls.name, location.get("function"))
        spec_class = cls.select_class(function)
        keys, function_keys = spec_class.get_parameters(), spec_class._inspect_keys(function, "the function")
        fields = {name: value for name, value in given.items() if name in keys and name not in function_keys}
        overrides = tuple((name, value) for name, value in given.items() if name not in fields)
        for name, value in fields.items():
            if (family := keys[name][0].family) and resolve:
                fields[name] = resolve(family, value)
        return spec_class(**fields, overrides=overrides, source=source)

    @classmethod
    def select_class(cls, function: Function) -> Any:
        """Return the spec class for `function`. An override can route a kind of function to a class of its own."""
        return cls

    @property
    def function_name(self) -> str:
        """The function's name, without a digest."""
        return (self.function or self.family).partition("@")[0]

    def load_function(self) -> Function:
        """Return the function as the user defined it."""
        if self.function_object is not None:
            return self.function_object
        return _get_function(self.source or str(self.module), self.function_name)

    def bind_function(self) -> Function:
        """Return the function with its keys bound as keyword arguments."""
        function = self.load_function()
        return functools.partial(function, **dict(self.overrides)) if self.overrides else function

    def get_function_keys(self) -> dict[str, tuple[Parameter, KeyValue]]:
        """Return the function's own keys, each with its default, in the order of its signature."""
        return self._inspect_keys(self.load_function(), self.function_name)

    def get_key_values(self) -> dict[str, KeyValue]:
        """Return the value of each of the function's own keys, in the order of its signature."""
        defaults = {name: default for name, (_, default) in self.get_function_keys().items()}
        return defaults | dict(self.overrides)

    def get_settings(self) -> dict[str, Any]:
        return super().get_settings() | dict(self.overrides)

    def list_files(self) -> tuple[Path, ...]:
        if self.function_object is not None:
            return ()
        return list_module_files(load_module(self.source or str(self.module)))

    @classmethod
    def _inspect_keys(cls, function: Function, function_name: str) -> dict[str, tuple[Parameter, KeyValue]]:
        function_name = getattr(function, "__name__", function_name)
        try:
            signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
            positional = signature.bind(*cls.argument_names).arguments
        except TypeError, ValueError:
            raise InputError(
                f"a {cls.family} is called as {function_name}({', '.join(cls.argument_names)});"
                " any further parameters need defaults"
            ) from None
        reserved_names = {*cls.get_parameters(), "level_bonus", "access"} - {_OVERRIDABLE_KEY}
        keys = {}
        for name, parameter in signature.parameters.items():
            if name in positional or (key_type := _get_key_type(parameter)) is None:
                continue
            if name not in reserved_names:
                keys[name] = _KEY_PARAMETERS[key_type], key_type(parameter.default)
            elif key_type in (int, float):
                raise InputError(f"rename the parameter '{name}' of {function_name}: that key is reserved")
        return keys


def _get_key_type(parameter: inspect.Parameter) -> type | None:
    """Return the type of the key that `parameter` declares, or None if it declares no key."""
    default = parameter.default
    if parameter.kind == parameter.POSITIONAL_ONLY:
        return None
    if isinstance(default, bool | np.bool_):
        return bool
    if type(default) is str:
        return str
    if not isinstance(default, numbers.Real) or not abs(float(default)) <= _MAX_FLOAT:
        return None
    is_integer = isinstance(default, numbers.Integral) and parameter.annotation not in (float, "float")
    return int if is_integer else float


def _get_function(origin: SourceFile | str, name: str) -> Function:
    """Return the function `name` of `origin`, a file or the name of a module."""
    module = load_module(origin)
    if callable(function := getattr(module, name, None)):
        return function
    defined_names = [
        attribute
        for attribute, value in vars(module).items()
        if callable(value) and getattr(value, "__module__", None) == module.__name__
    ]
    raise InputError(
        f"{format_truncated(getattr(origin, 'name', origin), 200)} has no function {format_truncated(name)};"
        f" name one as in mine.py:NAME (it has: {', '.join(defined_names) or 'none'})"
    )


def _get_function_object(spec_name: str, identifier: str | None) -> Function:
    if identifier is None or "@" not in identifier:
        raise InputError(f"{spec_name} needs a file or a module, as in {spec_name}:file=mine.py")
    if (function := _function_objects.get(identifier)) is None:
        raise InputError(
            f"the function {format_truncated(identifier.partition('@')[0])} was passed as an object in another"
            " process; pass it again here, or name its file"
        )
    return function
