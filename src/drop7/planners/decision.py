"""What a policy returns: the chosen column, the value of each column, and the planner's details."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Any, ClassVar

import numpy as np

from drop7.engine.bitboard import SIZE
from drop7.errors import InputError, format_truncated

type ColumnValues = tuple[float | None, ...]  # one entry for each column; None where there is no value
type ColumnTable = dict[str, list[str]]  # for each heading, the text of one cell for each column


@dataclass(frozen=True)
class Forecast:
    """The expected rest of the game after each column, in units that a player knows.

    Attributes:
        assumption: Whose play is assumed. It completes the phrase "assuming ...".
        life: The expected number of further moves, if the planner estimates it.
        points: The expected further points, the move's own included, if the planner estimates them.
    """

    assumption: str
    life: ColumnValues | None = None
    points: ColumnValues | None = None


@dataclass(frozen=True)
class Explanation:
    """Text about a decision, for people. Its columns count from 1.

    Attributes:
        table: Cells to show beside each column's value.
        notes: Complete sentences.
        appendix: A second table, too wide to share the first one's rows.
    """

    table: ColumnTable = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    appendix: ColumnTable = field(default_factory=dict)


@dataclass(frozen=True)
class Details:
    """The base of each planner's `Decision.details`. Subclasses convert themselves to plain data."""

    kind: ClassVar[str] = "values"

    def as_dict(self) -> dict[str, Any]:
        """Return the public fields as JSON-compatible data."""
        values = {key.name: getattr(self, key.name) for key in dataclasses.fields(self)}
        return {
            name: value.as_dict() if isinstance(value, Details) else value
            for name, value in values.items()
            if not name.startswith("_")
        }

    def summarize(self) -> dict[str, Any]:
        """Return JSON-compatible data of bounded size for a display. Its entry `kind` names its layout."""
        return {"kind": self.kind}

    def explain(self, decision: Decision) -> Explanation:
        """Return what these details add to the values of `decision`."""
        moves = f"{decision.depth} move{'s' * (decision.depth > 1)}"
        return Explanation(notes=[f"It looked {moves} ahead."] if decision.depth else [])

    def explain_missing_value(self, column: int) -> str | None:
        """Return a sentence on why the legal `column` has no value, or None if there is no specific reason."""
        return None

    def compute_forecast(self, decision: Decision) -> Forecast | None:
        """Return the forecast for each column that has a value in `decision`, if the planner makes one."""
        return None


@dataclass(frozen=True)
class Decision:
    """A policy's result for one position. Only `column` is required.

    Attributes:
        column: The chosen column, 0-6.
        values: The value of each column, in points; None where there is no comparable value. The argument may be
            any sequence of seven, with None, NaN or -inf for no value, or a mapping from columns to values.
        work: The size of the search, in the planner's own units.
        depth: The number of moves looked ahead.
        complete: False if a limit such as `max_ms` stopped the search early.
        details: A planner-specific dataclass; for built-in planners, a subclass of `Details`.

    Raises:
        InputError: `values` is not of that form.
    """

    column: int
    values: ColumnValues = (None,) * SIZE
    work: int = 0
    depth: int = 0
    complete: bool = True
    details: Any = None

    def __post_init__(self) -> None:
        # Plain Python types, so that decisions compare with `==` and serialize to JSON.
        vars(self).update(
            values=_normalize_values(self.values),
            work=int(self.work),
            depth=int(self.depth),
            complete=bool(self.complete),
        )

    @property
    def forecast(self) -> Forecast | None:
        """The expected further moves or points after each column, or None if the planner has no estimate."""
        return self.details.compute_forecast(self) if isinstance(self.details, Details) else None

    def mirrored(self) -> Decision:
        """Return the equivalent decision for the mirror image of the position, without details."""
        return dataclasses.replace(
            self, column=SIZE - 1 - self.column, values=self.values[::-1], details=None
        )


@dataclass(frozen=True, eq=False)
class Decisions:
    """A policy's results for a batch of n positions. See `Decision` for the meaning of each array.

    Attributes:
        columns: int64 [n].
        values: float64 [n, 7]; NaN where there is no comparable value.
        work: int64 [n].
        depth: int64 [n].
        complete: bool [n].
    """

    columns: np.ndarray
    values: np.ndarray
    work: np.ndarray
    depth: np.ndarray
    complete: np.ndarray

    def __len__(self) -> int:
        return len(self.columns)


def _normalize_values(values: Any) -> ColumnValues:
    entries = (None,) * SIZE if values is None else values
    if isinstance(entries, Mapping):
        entries = [entries.get(column) for column in range(SIZE)] if set(entries) <= set(range(SIZE)) else ()
    try:
        result = tuple([float(value) if value is not None and value > -inf else None for value in entries])
    except TypeError, ValueError:
        result = ()
    if len(result) != SIZE or inf in result:
        raise InputError(
            f"values must hold a finite number or None for each of 7 columns, got {format_truncated(values)}"
        )
    return result
