"""Versioned JSON for the dataclasses that describe saved runs and studies."""

import dataclasses
import json
import re
from functools import cache
from pathlib import Path
from typing import Any

lazy import pydantic  # 80 ms, which only reading pays

from drop7.errors import InputError, format_truncated
from drop7.fileio.json_input import parse_json_object


def serialize_record(record: Any, format_id: str) -> bytes:
    """Return the dataclass `record` as JSON, with the home directory redacted."""
    text = json.dumps({"format": format_id, **dataclasses.asdict(record)}, indent=2, ensure_ascii=False)
    return f"{redact_home(text)}\n".encode(errors="replace")


def parse_record[Record](content: bytes, record_type: type[Record], format_id: str) -> Record:
    """Parse `content` as the dataclass `record_type`. Raise InputError for a wrong format or field."""
    fields = parse_json_object(content)
    if fields.get("format") != format_id:
        raise InputError(f"format must be '{format_id}', got {format_truncated(fields.get('format'))}")
    adapter = _get_adapter(record_type)  # type: ignore[arg-type]  # classes are hashable
    try:
        return adapter.validate_json(json.dumps(fields), strict=True)
    except pydantic.ValidationError as error:
        raise InputError(format_field_error(error.errors()[0])) from None


def format_field_error(details: Any) -> str:
    """Return one line for an item of pydantic's `ValidationError.errors()`."""
    path = format_truncated(".".join(map(str, details["loc"])), 100)
    if details["type"] == "missing":
        return f"the key {path} is missing"
    requirement = details["msg"].removeprefix("Input ").partition(" or instance of")[0]
    return f"the key {path} {requirement}, got {format_truncated(details['input'])}"


def redact_home(text: str) -> str:
    """Return `text` with the home directory written as `~`."""
    home = Path.home()
    return re.sub(rf"(?<![\w.~-]){re.escape(str(home))}(?![\w.-])", "~", text) if home.name else text


@cache
def _get_adapter(record_type: Any) -> Any:
    return pydantic.TypeAdapter(record_type)
