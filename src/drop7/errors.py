"""Exception types, and helpers that format their messages."""

from collections.abc import Iterable
lazy from difflib import get_close_matches


class Drop7Error(Exception):
    """Base class of this package's errors. The message is one line, written for the user."""


class InputError(Drop7Error, ValueError):
    """A board, spec, argument or file is invalid."""


class SearchError(Drop7Error):
    """A search or an external policy failed."""


class Cancelled(Drop7Error):
    """The job's cancel flag was set. A cancelled search returns no move."""


def format_truncated(value: object, limit: int = 60) -> str:
    """Return the repr of `value` on one line, truncated to `limit` characters."""
    try:
        text = repr(value)
    except ValueError:  # an integer exceeds sys.get_int_max_str_digits()
        text = hex(value) if isinstance(value, int) else f"a {type(value).__name__} with an oversized integer"
    if "\n" in text:
        text = " ".join(text.split())
    return text if len(text) <= limit else f"{text[:limit]}..."


def make_unknown_name_error(kind: str, name: str, known_names: Iterable[str]) -> InputError:
    """Return the error for an unknown `name` of this `kind`, with the closest of `known_names` as a suggestion."""
    names = list(known_names)
    matches = get_close_matches(str(name).lower(), names, n=1, cutoff=0.5)
    hint = f"did you mean '{matches[0]}'?" if matches else f"known: {', '.join(names) or 'none'}"
    return InputError(f"unknown {kind} {format_truncated(name)}; {hint}")
