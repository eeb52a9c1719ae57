"""Size-limited reading of users' files, and strict parsing of JSON objects."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any
lazy from difflib import get_close_matches

from drop7.errors import InputError, format_truncated
from drop7.fileio.paths import FilePath, expand_user_path, format_path, translate_os_errors

MAX_FILE_BYTES = 4 * 2**20
MAX_KEYS = 1000
_MISSPELLING_SIMILARITY = 0.75  # difflib's ratio for one wrong or transposed letter in four

type JsonContent = str | bytes | dict[str, Any]  # JSON text, or the object that it decodes to


def read_file[Content](path: FilePath, parse: Callable[[bytes], Content]) -> Content:
    """Return `parse` of the file's bytes, of which at most MAX_FILE_BYTES + 1 are read. Every error names `path`."""
    with translate_os_errors("read", path), expand_user_path(path).open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    try:
        return parse(content)
    except InputError as error:
        error.args = (f"{format_path(path)}: {error}",)
        raise


def decode_text(content: str | bytes) -> str:
    """Return `content` as text with no byte-order mark. Raises `InputError` if it exceeds MAX_FILE_BYTES."""
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"the file is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")
    if isinstance(content, str):
        return content.removeprefix("\ufeff")
    return content.decode(json.detect_encoding(content), "replace")


def parse_json(content: str | bytes) -> Any:
    """Return the JSON value in `content`. Raises `InputError` for invalid JSON or a duplicate key."""
    text = decode_text(content)
    try:
        return json.loads(text, object_pairs_hook=_build_object, parse_float=_parse_number)
    except RecursionError:
        raise InputError("the JSON is nested too deeply") from None
    except json.JSONDecodeError as error:
        excerpt = text[error.pos : error.pos + 20]
        location = format_truncated(excerpt) if excerpt else "the end of the file"
        raise InputError(f"this is not valid JSON: {error}, at {location}") from None
    except ValueError as error:
        raise InputError(f"this is not valid JSON: {error}") from None


def parse_json_object(content: JsonContent) -> dict[str, Any]:
    """Return the one JSON object in `content`, or raise `InputError`. A dictionary is returned unchanged."""
    value = parse_json(content) if isinstance(content, str | bytes) else content
    if not isinstance(value, dict):
        raise InputError("the file must hold one JSON object")
    return value


def get_required(content: Mapping[str, Any], key: str) -> Any:
    """Return `content[key]`, or raise an `InputError` that names the missing `key`."""
    if key not in content:
        raise InputError(f"the key '{key}' is missing")
    return content[key]


def normalize_key(key: object) -> str:
    """Return `key` in lower case, without separators, so that `level_bonus` and `levelBonus` are equal."""
    return re.sub(r"[\W_]", "", str(key)[:100]).casefold()


def check_keys(content: Mapping[str, Any], known_keys: Iterable[str]) -> None:
    """Raise `InputError` if a key of `content` misspells one of `known_keys`. Other unknown keys are allowed.

    A misspelling differs from a known key only in case or separators, or is similar to one that is absent.
    """
    if len(content) > MAX_KEYS:
        raise InputError(f"the object has {len(content):,} keys, and the limit is {MAX_KEYS:,}")
    spellings = {normalize_key(key): key for key in known_keys}
    absent_keys = [normalized for normalized, key in spellings.items() if key not in content]
    for key in content:
        normalized = normalize_key(key)
        if normalized not in spellings:
            normalized = "".join(get_close_matches(normalized, absent_keys, 1, _MISSPELLING_SIMILARITY))
        if spellings.get(normalized, key) != key:
            raise InputError(f"unknown key {format_truncated(key)}; did you mean '{spellings[normalized]}'?")


def _parse_number(text: str) -> float:
    """JSON has one number type, so 4.0 is parsed as 4."""
    number = float(text)
    return int(number) if number.is_integer() else number


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content = dict(pairs)
    if len(content) < len(pairs):
        [(duplicate_key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {format_truncated(duplicate_key)} is given twice")
    return content
