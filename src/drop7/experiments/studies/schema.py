"""The syntax of a study file: TOML within size limits, validated by pydantic models."""

import tomllib
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, FiniteFloat, ValidationError, model_validator

from drop7.errors import InputError, make_unknown_name_error
from drop7.results.seeds import DEFAULT_MAX_MOVES
from drop7.results.stored_json import format_field_error

MAX_FILE_BYTES = 2**16
MAX_TRIALS = 1000

_MAX_DOTS_PER_LINE = 1000  # tomllib takes quadratic time and memory in the length of a dotted key


class Table(BaseModel, strict=True, defer_build=True):
    """A TOML table that rejects unknown keys. Fields of type Any are validated as command-line options are."""

    @model_validator(mode="before")
    @classmethod
    def reject_unknown_keys(cls, table: Any) -> Any:
        """Raise InputError, with a suggestion, for the first key of `table` that is not a field."""
        if isinstance(table, dict) and (
            unknown_keys := [key for key in table if key not in cls.model_fields]
        ):
            raise make_unknown_name_error("key", unknown_keys[0], cls.model_fields)
        return table


class SeedsTable(Table):
    """Consecutive seeds. Both keys are required, but a part may inherit them."""

    seed: Any = None
    games: Any = None


class RangeTable(Table):
    """The closed interval in which a search samples a numeric key."""

    low: FiniteFloat
    high: FiniteFloat
    log: bool = False
    step: Annotated[FiniteFloat, Field(gt=0)] | None = None

    @model_validator(mode="after")
    def validate_bounds(self) -> RangeTable:
        """Raise InputError unless the interval is non-empty and suits its scale."""
        if not self.low < self.high:
            raise InputError(f"low must be less than high, got {self.low:g} and {self.high:g}")
        if self.log and (self.low <= 0 or self.step):
            raise InputError("log = true needs low > 0 and no step")
        return self


class TuneTable(Table):
    """A search over the keys of one policy."""

    policy: str
    keys: Annotated[dict[str, Any], Field(min_length=1)]
    trials: Annotated[int, Field(ge=1, le=MAX_TRIALS)]
    max_ms_per_decision: Annotated[FiniteFloat, Field(ge=1e-9)] | None = None
    sampler_seed: Annotated[int, Field(ge=0)] = 0
    label: str | None = None


class PartTable(SeedsTable):
    """One comparison, grid or search."""

    question: str = ""
    baseline: str | None = None
    policies: list[str] = []
    labels: dict[str, str] = {}
    grid: dict[str, Any] | None = None
    tune: TuneTable | None = None
    gates: dict[str, Any] = {}
    held_out: SeedsTable | None = None
    ruleset: str = "hardcore"
    level_bonus: Any = None
    max_moves: Any = DEFAULT_MAX_MOVES
    luck: bool = False
    details: bool = False


class StudyTable(PartTable):
    """The top level of a file. Its keys, except `question`, are the defaults of every part."""

    format: Literal["drop7-study-v1"] = "drop7-study-v1"
    title: str | None = None
    parts: dict[str, PartTable] | None = None


def parse_study_file(content: bytes) -> tuple[str, StudyTable]:
    """Return the text and the top-level table of a study file. Raise InputError if it is invalid."""
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"the file is larger than the limit of {MAX_FILE_BYTES // 2**10} KiB")
    if any(line.count(b".") > _MAX_DOTS_PER_LINE for line in content.split(b"\n")):
        raise InputError(f"a line has more than {_MAX_DOTS_PER_LINE:,} dots")
    try:
        text = content.decode("utf-8-sig")
        table = tomllib.loads(text)
        _reject_oversized_integers(table, "")
    except UnicodeDecodeError:
        raise InputError("a study must be saved as UTF-8") from None
    except RecursionError:
        raise InputError("the TOML is nested too deeply") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"this is not valid TOML: {error}, at {error.doc[error.pos :][:20]!r}") from None
    except InputError:
        raise
    except ValueError:  # Python's limit on the digits of a decimal integer
        raise InputError("this is not valid TOML: an integer has more than 64 bits") from None
    return text, validate_table(StudyTable, table)


def validate_table[Model: Table](model: type[Model], table: dict[str, Any]) -> Model:
    """Return `table` as a `model`. Raise InputError for its first invalid key."""
    try:
        return model.model_validate(table)
    except ValidationError as error:
        details = error.errors()[0]
    if details["type"] != "value_error":
        raise InputError(format_field_error(details))
    path = ".".join(map(str, details["loc"]))
    raise InputError(f"{path}{': ' * bool(path)}{details['ctx']['error']}")


def _reject_oversized_integers(value: Any, key: str) -> None:
    """TOML integers have 64 bits, which tomllib does not enforce."""
    if isinstance(value, dict):
        for item_key, item in value.items():
            _reject_oversized_integers(item, item_key)
    elif isinstance(value, list):
        for item in value:
            _reject_oversized_integers(item, key)
    elif isinstance(value, int) and value.bit_length() > 64:
        raise InputError(f"this is not valid TOML: the integer of the key {key[:60]!r} has more than 64 bits")
